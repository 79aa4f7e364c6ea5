//! The rules that a user may name for a column, and which then apply to both of its sides.

use std::fmt;
use std::str::FromStr;

use super::{ColumnType, Error, Result, Unit, Value};

/// A difference in a column's values that does not count.
///
/// ```
/// assert_eq!("trim".parse::<rowdrift::Normalization>()?, rowdrift::Normalization::Trim);
/// # Ok::<(), rowdrift::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Normalization {
    /// White space at either end of a text.
    Trim,
    /// Upper and lower case.
    Lower,
    /// Empty text is NULL.
    EmptyAsNull,
    /// The order of a list's elements.
    Unordered,
    /// Text is read as a number.
    Number,
    /// Text is read as a timestamp.
    Instant,
    /// Text is read as JSON.
    Json,
    /// Text is read as bytes in Base64.
    Base64,
    /// Numbers count seconds since 1970, or since midnight.
    EpochS,
    /// Numbers count milliseconds.
    EpochMs,
    /// Numbers count microseconds.
    EpochUs,
    /// Numbers count nanoseconds.
    EpochNs,
    /// Numbers count days.
    EpochDays,
}

impl Normalization {
    pub(crate) const NAMED: [(&str, Self); 13] = [
        ("trim", Self::Trim),
        ("lower", Self::Lower),
        ("empty_as_null", Self::EmptyAsNull),
        ("unordered", Self::Unordered),
        ("number", Self::Number),
        ("instant", Self::Instant),
        ("json", Self::Json),
        ("base64", Self::Base64),
        ("epoch_s", Self::EpochS),
        ("epoch_ms", Self::EpochMs),
        ("epoch_us", Self::EpochUs),
        ("epoch_ns", Self::EpochNs),
        ("epoch_days", Self::EpochDays),
    ];

    pub(crate) fn unit(self) -> Option<Unit> {
        Some(match self {
            Self::EpochS => Unit::Seconds,
            Self::EpochMs => Unit::Millis,
            Self::EpochUs => Unit::Micros,
            Self::EpochNs => Unit::Nanos,
            Self::EpochDays => Unit::Days,
            _ => return None,
        })
    }
}

impl FromStr for Normalization {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut named = Self::NAMED.into_iter();
        let found = named.find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
        found.map(|(_, rule)| rule).ok_or_else(|| {
            let known = Self::NAMED.map(|(name, _)| name).join(", ");
            Error::invalid(format!("{text:?} is not a rule; the rules are {known}"))
        })
    }
}

impl fmt::Display for Normalization {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::NAMED[*self as usize].0)
    }
}

/// The rules of one column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Normalize {
    pub trim: bool,
    pub lower: bool,
    pub empty_as_null: bool,
    pub unordered: bool,
    /// The one rule that says what the column holds.
    pub holds: Option<Normalization>,
}

impl Normalize {
    pub(crate) fn add(&mut self, rule: Normalization) -> Result<()> {
        match (rule, self.holds) {
            (Normalization::Trim, _) => self.trim = true,
            (Normalization::Lower, _) => self.lower = true,
            (Normalization::EmptyAsNull, _) => self.empty_as_null = true,
            (Normalization::Unordered, _) => self.unordered = true,
            (_, Some(other)) if other != rule => {
                return Err(Error::invalid(format!(
                    "the rules {other} and {rule} contradict each other"
                )));
            }
            _ => self.holds = Some(rule),
        }
        Ok(())
    }

    pub(crate) fn unit(self) -> Option<Unit> {
        self.holds?.unit()
    }

    /// The type that the rules make of text.
    pub(super) fn kind(self) -> Option<ColumnType> {
        Some(match self.holds {
            None => return self.unordered.then_some(ColumnType::Json),
            Some(Normalization::Number) => ColumnType::Decimal,
            Some(Normalization::Json) => ColumnType::Json,
            Some(Normalization::Base64) => ColumnType::Binary,
            Some(_) => ColumnType::INSTANT,
        })
    }

    /// Whether two texts that differ can become one.
    pub(crate) fn edits_text(self) -> bool {
        self.trim || self.lower || self.empty_as_null
    }

    /// Each step does at least what any engine's function of the same name does, so a server may take it first.
    pub(super) fn edit(self, mut text: &str) -> Value {
        if self.trim {
            text = text.trim_matches(|c: char| c.is_whitespace() || ('\x1c'..='\x1f').contains(&c));
        }
        match text {
            "" if self.empty_as_null => Value::Null,
            // Libraries disagree on a final sigma and on the dotted capital I.
            _ if self.lower => {
                let lower = text.to_lowercase().replace('ς', "σ");
                Value::Text(lower.replace("i\u{307}", "i").into())
            }
            _ => Value::Text(text.into()),
        }
    }
}
