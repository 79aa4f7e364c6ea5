//! The one error type of the library.

use std::fmt::Display;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why no verdict could be given. It displays as one sentence and never holds a secret.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting is malformed, or does not fit the tables.
    Invalid,
    /// A database could not be reached, or the connection broke.
    Connection,
    /// A database refused the account, or the account lacks a privilege.
    Denied,
    /// A table or column does not exist.
    NotFound,
    /// A query ran past its time limit.
    Timeout,
    /// A database rejected a query, or answered in a way that cannot be read.
    Query,
    /// A local file could not be read or written.
    Io,
    /// The comparison was stopped before it ended.
    Interrupted,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { kind, message }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// Puts the place in front: `source: cannot connect to ...`.
    pub(crate) fn at(self, place: impl Display) -> Self {
        Self::new(self.kind, format!("{place}: {}", self.message))
    }

    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}
