//! From a scalar to a value: the reader, and the parsers that several sections share.

use std::cell::Cell;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use chrono_tz::Tz;

use super::file::Text;
use super::problem::Problem;
use super::typing;
use super::variables::{Environment, expand_from};
use crate::model::{parse_age, parse_zone};
use crate::secret::Secret;

/// Longer durations are typing errors, and would overflow date arithmetic.
pub(crate) const LONGEST_DURATION: Duration = Duration::from_secs(100 * 366 * 86_400);
/// Every pair gets a copy of the defaults, so a small file could fill any memory.
const MOST_BYTES_READ: usize = 256 << 20;

/// The surroundings in which a file's values are read.
pub(super) struct Reader<'a> {
    environment: Environment<'a>,
    /// Where relative paths start.
    pub folder: &'a Path,
    bytes_read: Cell<usize>,
}

impl<'a> Reader<'a> {
    pub fn new(environment: Environment<'a>, folder: &'a Path) -> Self {
        Self {
            environment,
            folder,
            bytes_read: Cell::new(0),
        }
    }

    /// Expands and parses a scalar, and blames its place for any failure.
    pub fn read<T>(
        &self,
        text: &Text,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<T, Problem> {
        expand_from(&text.value, self.environment)
            .and_then(|expanded| self.count(&expanded).and_then(|()| parse(&expanded)))
            .map_err(|cause| blame(text, cause + typing::hint_for_value(&text.value)))
    }

    fn count(&self, value: &str) -> Result<(), String> {
        self.bytes_read
            .update(|bytes| bytes + size_of::<String>() + value.len());
        match self.bytes_read.get() {
            ..=MOST_BYTES_READ => Ok(()),
            _ => Err(format!(
                "with variables filled in and defaults copied to each pair, the settings are larger than {} MiB",
                MOST_BYTES_READ >> 20
            )),
        }
    }

    pub fn each<'t, T>(
        &self,
        texts: impl IntoIterator<Item = &'t Text>,
        parse: fn(&str) -> Result<T, String>,
    ) -> Result<Vec<T>, Problem> {
        texts.into_iter().map(|it| self.read(it, parse)).collect()
    }

    pub fn optional<'t, T>(
        &self,
        text: impl Into<Option<&'t Text>>,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<Option<T>, Problem> {
        text.into().map(|text| self.read(text, parse)).transpose()
    }

    pub fn or_default<'t, T>(
        &self,
        text: impl Into<Option<&'t Text>>,
        default: &str,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<T, Problem> {
        match text.into() {
            Some(text) => self.read(text, parse),
            None => parse(default).map_err(Problem::anywhere),
        }
    }
}

pub(super) fn blame(text: &Text, cause: impl Into<String>) -> Problem {
    Problem::at(text.defined, cause)
}

pub(super) fn is_identifier(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || character == '_')
}

pub(super) fn non_empty(text: &str) -> Result<String, String> {
    if text.trim().is_empty() {
        Err("this value must not be empty".into())
    } else {
        Ok(text.to_owned())
    }
}

/// A secret made with `echo` ends in a line break that is no part of it.
pub(super) fn secret(text: &str) -> Result<Secret, String> {
    non_empty(text).map(|text| Secret::from(text.trim()))
}

/// A name that can be one segment of a URL's path, an argument of a command and part of a PagerDuty key.
pub(super) fn name(text: &str) -> Result<String, String> {
    if text.len() > 200
        || text.starts_with(['-', '.'])
        || text.contains(|c: char| c == '/' || c.is_control())
    {
        return Err(
            "a name has at most 200 bytes, holds no `/`, and does not start with `-` or `.`".into(),
        );
    }
    non_empty(text)
}

pub(super) fn count(text: &str) -> Result<u64, String> {
    text.trim()
        .replace('_', "")
        .parse()
        .map_err(|_| format!("`{text}` is not a whole number"))
}

pub(super) fn positive(text: &str) -> Result<usize, String> {
    match count(text)? {
        number @ 1..=100_000_000 => Ok(number as usize),
        _ => Err(format!("`{text}` is not between 1 and 100000000")),
    }
}

pub(super) fn boolean(text: &str) -> Result<bool, String> {
    text.to_lowercase()
        .parse()
        .map_err(|_| format!("`{text}` is neither true nor false"))
}

pub(super) fn duration(text: &str) -> Result<Duration, String> {
    match parse_age(text).map_err(|error| error.to_string())? {
        duration if duration > LONGEST_DURATION => {
            Err(format!("`{text}` is longer than 100 years"))
        }
        duration => Ok(duration),
    }
}

pub(crate) fn positive_duration(text: &str) -> Result<Duration, String> {
    match duration(text)? {
        Duration::ZERO => Err("this duration must be longer than zero".into()),
        duration => Ok(duration),
    }
}

pub(super) fn timezone(text: &str) -> Result<Tz, String> {
    parse_zone(text).map_err(|error| error.to_string())
}

pub(super) fn parsed<T: FromStr<Err: ToString>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|error: T::Err| error.to_string())
}
