//! What is wrong with a configuration, and where.

use std::fmt;
use std::path::{Path, PathBuf};

use serde_saphyr::Location;

use crate::model::nearest;

/// A complaint that does not yet know its file.
#[derive(Debug)]
pub(super) struct Problem {
    /// Line and column, counted from 1.
    place: Option<(u64, u64)>,
    message: String,
}

impl Problem {
    pub fn at(location: Location, message: impl Into<String>) -> Self {
        let place = (location.line() > 0).then(|| (location.line(), location.column()));
        Self {
            place,
            message: message.into(),
        }
    }

    pub fn anywhere(message: impl Into<String>) -> Self {
        Self::at(Location::UNKNOWN, message)
    }

    pub fn in_file(self, path: &Path) -> ConfigError {
        ConfigError {
            path: path.to_owned(),
            problem: self,
        }
    }
}

/// Prints as `file:line:column: cause`. It never quotes the line, which may hold a password.
#[derive(Debug, thiserror::Error)]
pub(crate) struct ConfigError {
    path: PathBuf,
    problem: Problem,
}

impl fmt::Display for ConfigError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}", self.path.display())?;
        if let Some((line, column)) = self.problem.place {
            write!(formatter, ":{line}:{column}")?;
        }
        write!(formatter, ": {}", self.problem.message)
    }
}

/// The end of a sentence about an unknown name: the nearest known one, or else all of them.
pub(crate) fn suggestion(name: &str, known: &[&str]) -> String {
    match nearest(name, known.iter().copied()) {
        Some(nearest) => format!("; did you mean `{nearest}`?"),
        None if known.is_empty() || known.len() > 40 => String::new(),
        None => format!("; expected one of {}", known.join(", ")),
    }
}
