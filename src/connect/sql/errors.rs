//! Driver errors as plain sentences.

use sqlx::error::DatabaseError;

use crate::model::{Column, Error, ErrorKind};

/// Quotes the server where it spoke; `classify` knows the engine's error codes.
pub(crate) fn translate(
    error: sqlx::Error,
    classify: fn(&dyn DatabaseError) -> ErrorKind,
) -> Error {
    match error {
        sqlx::Error::Database(error) => {
            Error::new(classify(error.as_ref()), error.message().replace('\n', " "))
        }
        sqlx::Error::Io(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => {
            Error::new(ErrorKind::Connection, "the server closed the connection")
        }
        sqlx::Error::Io(error) => Error::new(ErrorKind::Connection, error.to_string()),
        sqlx::Error::Tls(error) => {
            Error::new(ErrorKind::Connection, format!("TLS failed: {error}"))
        }
        sqlx::Error::Protocol(message) => Error::new(ErrorKind::Connection, message),
        sqlx::Error::Configuration(error) => Error::invalid(error.to_string()),
        other => Error::new(ErrorKind::Query, other.to_string()),
    }
}

/// The wait for a lock on `what` has run out.
pub(crate) fn locked(what: &str) -> Error {
    Error::new(ErrorKind::Locked, format!("{what} is locked"))
}

/// Row-level security applies to `what`. `bypass` says how an account gets past it.
pub(crate) fn hidden_rows(what: &str, bypass: &str) -> Error {
    let message = format!(
        "row-level security may hide rows ({what}); {bypass}, \
         or compare only what it shows with --visible-rows-only or `visible_rows_only: true`"
    );
    Error::new(ErrorKind::Denied, message)
}

/// The server sent something else than `expected`.
pub(crate) fn unreadable(expected: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::Query,
        format!("the server's answer cannot be read as {expected}"),
    )
}

/// The server sent a cell that is no value of the column's type.
pub(crate) fn unreadable_cell(column: &Column) -> Error {
    unreadable(format!("{} in column {:?}", column.type_name, column.name))
}
