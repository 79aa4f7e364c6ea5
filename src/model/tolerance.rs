//! How far apart two values may be and still count as equal.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use bigdecimal::{BigDecimal, Signed};

use super::{ColumnType, Error, Value, format_age, parse_age};

/// How far apart two values may be: an amount (`0.01`), a share of the source's value (`0.1%`)
/// or a length of time (`2s`). Exactly that far apart is within it.
///
/// ```
/// let cent: rowdrift::Tolerance = "0.01".parse()?;
/// # Ok::<(), rowdrift::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tolerance(pub(crate) Amount);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Amount {
    Absolute(BigDecimal),
    Percent(BigDecimal),
    Time(Duration),
}

impl Tolerance {
    pub(super) fn fits(&self, kind: ColumnType) -> bool {
        match self.0 {
            Amount::Absolute(_) | Amount::Percent(_) => {
                kind.is_number() || kind == ColumnType::Untyped
            }
            Amount::Time(_) => kind.is_point_in_time() || matches!(kind, ColumnType::Time { .. }),
        }
    }

    /// `0s`, which also turns off the allowance for a coarser clock.
    pub(super) fn demands_exact_time(&self) -> bool {
        self.0 == Amount::Time(Duration::ZERO)
    }

    pub(super) fn allows(&self, source: &Value, target: &Value) -> bool {
        let numbers = || source.to_big().zip(target.to_big());
        match &self.0 {
            Amount::Absolute(most) => numbers().is_some_and(|(a, b)| (a - b).abs() <= *most),
            Amount::Percent(most) => {
                numbers().is_some_and(|(a, b)| (&a - b).abs() * 100 <= a.abs() * most)
            }
            Amount::Time(most) => match (source, target) {
                (Value::Instant(a), Value::Instant(b)) | (Value::Date(a), Value::Date(b)) => {
                    a.as_nanos().abs_diff(b.as_nanos()) <= most.as_nanos()
                }
                (Value::Time(a), Value::Time(b)) => u128::from(a.abs_diff(*b)) <= most.as_nanos(),
                _ => false,
            },
        }
    }
}

impl FromStr for Tolerance {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let number = |text: &str| {
            Value::spelt_number(text.trim())?
                .to_big()
                .filter(|number| !number.is_negative())
        };
        let amount = match text.trim().strip_suffix('%') {
            Some(percent) => number(percent).map(Amount::Percent),
            None => number(text)
                .map(Amount::Absolute)
                .or_else(|| parse_age(text).ok().map(Amount::Time)),
        };
        amount.map(Self).ok_or_else(|| {
            Error::invalid(format!("{text:?} is not a tolerance; write an amount (0.01), a percentage (0.1%) or a time (2s)"))
        })
    }
}

impl fmt::Display for Tolerance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Amount::Absolute(amount) => f.write_str(&amount.to_plain_string()),
            Amount::Percent(percent) => write!(f, "{}%", percent.to_plain_string()),
            Amount::Time(time)
                if time.as_secs() >= 60
                    && parse_age(&format_age(*time)).is_ok_and(|read| read == *time) =>
            {
                f.write_str(&format_age(*time))
            }
            Amount::Time(time) => {
                let seconds = format!("{}.{:09}", time.as_secs(), time.subsec_nanos());
                write!(
                    f,
                    "{}s",
                    seconds.trim_end_matches('0').trim_end_matches('.')
                )
            }
        }
    }
}
