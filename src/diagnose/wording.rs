//! What is said of a sign: the figure, the likely reason, and the setting that would accept it.

use super::signs::numbers::Limit;
use super::signs::texts::{Encoding, Removed};
use super::signs::times::{DAY, HOUR, MINUTE, SECOND, UNITS, is_offset_of_a_zone};
use super::signs::{Place, Rounding, Sign, is_toast_placeholder, typed};
use super::values::Clue;
use super::{Count, Disclosure, Inquiry};
use crate::model::{ColumnType, Sides, Value};
use crate::text::{cell, counted, shell_word, shorten, thousands};

const LONGEST_SHOWN: usize = 60;

impl Inquiry<'_> {
    /// `None` where no value of the column may be shown.
    pub(super) fn shown(&self, at: usize, value: &Value) -> Option<String> {
        let is_boolean = self.layout.columns[at].target.kind == ColumnType::Boolean;
        let shown = match &*typed(value) {
            Value::Int(flag @ (0 | 1)) if is_boolean => (*flag == 1).to_string(),
            Value::Text(text) => format!("{:?}", shorten(text, LONGEST_SHOWN)),
            _ => shorten(&cell(value.shown().as_deref()), LONGEST_SHOWN),
        };
        (self.may_show(at, Disclosure::Values) || value.is_null()).then_some(shown)
    }

    pub(super) fn describe(
        &self,
        at: usize,
        sign: &Sign,
        clues: &[Clue<'_>],
        count: Count,
    ) -> String {
        let name = self.layout.name(at);
        let (what, reason) = self.what_and_why(at, sign, clues);
        let advice = match self.setting(at, sign, clues) {
            Some(setting) if matches!(sign, Sign::Zoned { .. }) => {
                format!(" If that holds for all times, add {setting}")
            }
            Some(setting) => format!(" To accept that, add {setting}"),
            None => String::new(),
        };
        format!("{name} {what} in {count}: {reason}?{advice}")
    }

    fn what_and_why(&self, at: usize, sign: &Sign, clues: &[Clue<'_>]) -> (String, &'static str) {
        let said = |what: &str, reason| (what.to_owned(), reason);
        let one = |value| {
            self.shown(at, value)
                .unwrap_or_else(|| "one fixed value".to_owned())
        };
        match sign {
            Sign::Whitespace { .. } => said(
                "differs only in white space",
                "padding, trimming or line ends",
            ),
            Sign::Case => said(
                "differs only in upper and lower case",
                "a step that changes case",
            ),
            Sign::LeadingZeros => said(
                "differs only in leading zeros",
                "text that was taken for a number",
            ),
            Sign::Spelling(_) => said("is only spelt otherwise", "two exporters"),
            Sign::Encoded(Encoding::Latin1 { is_target: true }) => said(
                "is UTF-8 read as Latin-1 in the target",
                "the character set of a connection",
            ),
            Sign::Encoded(Encoding::Latin1 { .. }) => said(
                "is Latin-1 in the target, or UTF-8 read as Latin-1 in the source,",
                "the character set of a connection",
            ),
            Sign::Encoded(Encoding::Replaced) => said(
                "has ? or U+FFFD in place of characters beyond ASCII",
                "a character set that lacks them",
            ),
            Sign::Encoded(Encoding::Base64) => {
                said("is in Base64 in the target", "bytes that went through JSON")
            }
            Sign::Encoded(Encoding::Base64Decimal) => said(
                "holds the number's bytes in Base64",
                "Debezium's decimal.handling.mode",
            ),
            Sign::Encoded(Encoding::Hexadecimal) => said(
                "is in hexadecimal in the target",
                "bytes that were loaded as text",
            ),
            Sign::Removed(class @ (Removed::Backslashes | Removed::Quotes)) => (
                format!("differs only in {}", characters(*class).0),
                characters(*class).1,
            ),
            Sign::Removed(class) => (
                format!("has lost its {}", characters(*class).0),
                characters(*class).1,
            ),
            Sign::CutAt(class) => (
                format!("ends before the first of its {}", characters(*class).0),
                characters(*class).1,
            ),
            Sign::ValueOf(other) => (
                format!("holds the source's {}", self.layout.name(*other)),
                "a load by position",
            ),
            Sign::Float(bits) => (
                format!("is the nearest {bits}-bit float"),
                "a float on the way",
            ),
            Sign::Rounded(place, rounding) => {
                let verb = if *rounding == Rounding::Cut {
                    "cut"
                } else {
                    "rounded"
                };
                let place = match *place {
                    Place::Decimals(0) => "whole numbers".to_owned(),
                    Place::Decimals(places) => {
                        counted(places.into(), "decimal place", "decimal places")
                    }
                    Place::PowerOfTen(power) => format!("multiples of {}", power_of_ten(power)),
                    Place::SignificantDigits(digits) => {
                        counted(digits.into(), "significant digit", "significant digits")
                    }
                    Place::TimeUnit(unit) => format!("whole {}", UNITS[unit].1),
                };
                (
                    format!("is {verb} to {place}"),
                    "a narrower type on the way",
                )
            }
            Sign::Wrapped(bits) => (
                format!("is off by a multiple of 2^{bits}"),
                "unsigned into signed, or an integer that is too narrow",
            ),
            Sign::Clamped(Limit::Bits(bits)) => (
                format!("stops at the limit of an integer of {bits} bits"),
                "a type that is too narrow",
            ),
            Sign::Clamped(Limit::Digits(digits)) => (
                format!("stops at the limit of a number of {digits} digits"),
                "a type that is too narrow",
            ),
            Sign::Clamped(Limit::Zero) => said("has lost its negative values", "an unsigned type"),
            Sign::MadeTrue => said(
                "is true in place of a number other than 0 or 1",
                "tinyint(1) taken for a boolean",
            ),
            Sign::Shifted(offset) => {
                let is_zone = is_offset_of_a_zone(*offset) || offset.abs() == DAY;
                let reason = if is_zone {
                    "a time zone"
                } else {
                    "another clock or epoch"
                };
                (
                    format!(
                        "is {} {} in the target",
                        length_of_time(*offset),
                        direction(*offset)
                    ),
                    reason,
                )
            }
            Sign::Zoned { zone, .. } => {
                let offsets =
                    clues
                        .iter()
                        .flat_map(|it| it.cell.signs())
                        .filter_map(|it| match it {
                            Sign::Shifted(offset) => Some(*offset),
                            _ => None,
                        });
                let [least, most] = [Iterator::min_by_key, Iterator::max_by_key]
                    .map(|end| end(offsets.clone(), |it: &i128| it.abs()).unwrap_or(0));
                let mut lengths = Vec::from([least, most].map(length_of_time));
                lengths.dedup();
                let lengths = lengths.join(" or ");
                (
                    format!(
                        "is {lengths} {} in the target, as the clocks of {zone} are from UTC,",
                        direction(most)
                    ),
                    "a time zone",
                )
            }
            Sign::Miscounted(power) => {
                let (times, direction) = (
                    power_of_ten(power.unsigned_abs().into()),
                    if *power > 0 {
                        "further from"
                    } else {
                        "nearer to"
                    },
                );
                (
                    format!("is {times} times {direction} 1970 in the target"),
                    "an epoch in another unit",
                )
            }
            Sign::Scaled(factor) => match (factor.digits, factor.exponent) {
                (1, power @ 1..) => (
                    format!(
                        "is multiplied by {} in the target",
                        power_of_ten(power.unsigned_abs())
                    ),
                    "another unit",
                ),
                (1, power) => (
                    format!(
                        "is divided by {} in the target",
                        power_of_ten(power.unsigned_abs())
                    ),
                    "another unit",
                ),
                _ => (
                    format!("is multiplied by {factor} in the target"),
                    "another unit",
                ),
            },
            Sign::CutToCharacters(length) => (
                format!(
                    "is cut at {}",
                    counted(*length as u64, "character", "characters")
                ),
                "a narrow column",
            ),
            Sign::CutToBytes(length) => (
                format!("is cut at {}", counted(*length as u64, "byte", "bytes")),
                "a narrow column, or a limit on large values",
            ),
            Sign::Nulled if self.is_about_empty_text(at, clues) => said(
                "is NULL in place of empty text",
                "a step that cannot tell them apart",
            ),
            Sign::Nulled => said(
                "is NULL in the target",
                "a column that was never backfilled, or values that did not convert",
            ),
            Sign::NullReplaced(value) => {
                (format!("is {} in place of NULL", one(value)), "a default")
            }
            Sign::Constant(value) if is_toast_placeholder(value) => said(
                "holds Debezium's placeholder",
                "an unchanged TOAST value, without REPLICA IDENTITY FULL",
            ),
            Sign::Constant(value) => (
                format!("is {} in the target", one(value)),
                "a placeholder, or a column that was never backfilled",
            ),
        }
    }

    fn setting(&self, at: usize, sign: &Sign, clues: &[Clue<'_>]) -> Option<String> {
        let (name, columns) = (self.layout.name(at), &self.layout.columns[at]);
        let flag = |flag: &str, value: &dyn std::fmt::Display| {
            Some(format!("--{flag} {}={value}", shell_word(name)))
        };
        let rule = |rule: &dyn std::fmt::Display| flag("normalize", rule);
        let is_text = columns.iter().all(|it| it.kind.is_textual());
        let takes_tolerance = at >= self.layout.key_width
            && (!is_text || columns.iter().any(|it| it.is_untyped_text()));
        let tolerance = |amount: &str| flag("tolerance", &amount).filter(|_| takes_tolerance);
        let is_lowered = |it: &Clue<'_>| match &it.cell.values {
            Sides {
                source: Value::Text(a),
                target: Value::Text(b),
            } => a.to_lowercase() == b.to_lowercase(),
            _ => false,
        };
        match sign {
            Sign::Whitespace { is_at_ends: true } => rule(&"trim"),
            Sign::Case if clues.iter().all(is_lowered) => rule(&"lower"),
            Sign::Spelling(holds) if is_text => rule(holds),
            Sign::Encoded(Encoding::Base64) if !is_text => rule(&"base64"),
            Sign::Nulled | Sign::NullReplaced(_) if self.is_about_empty_text(at, clues) => {
                rule(&"empty_as_null")
            }
            Sign::Float(32) => tolerance("0.00002%"),
            Sign::Float(_) => tolerance("0.00000000000003%"),
            Sign::Rounded(Place::Decimals(places), _) => tolerance(&plain_power(-(*places as i32))),
            Sign::Rounded(Place::PowerOfTen(power), _) => tolerance(&plain_power(*power as i32)),
            Sign::Rounded(Place::SignificantDigits(digits), _) => {
                tolerance(&format!("{}%", plain_power(3 - *digits as i32)))
            }
            Sign::Rounded(Place::TimeUnit(unit), _) => {
                tolerance(["1d", "1h", "1m", "1s", "1ms", "1ms"][*unit])
            }
            Sign::Zoned { is_target, zone } => {
                let (side, column) = if *is_target {
                    ("target", &columns.target)
                } else {
                    ("source", &columns.source)
                };
                (column.local_zone() == Some(chrono_tz::UTC))
                    .then(|| format!("--{side}-timezone {zone}"))
            }
            _ => None,
        }
    }

    fn is_about_empty_text(&self, at: usize, clues: &[Clue<'_>]) -> bool {
        let mut values = clues.iter().flat_map(|it| it.cell.values.iter());
        self.may_show(at, Disclosure::Values)
            && values.all(|it| it.is_null() || *it == Value::Text("".into()))
    }
}

/// Their name, and why they get lost.
fn characters(class: Removed) -> (&'static str, &'static str) {
    match class {
        Removed::Nuls => (
            "NUL characters",
            "PostgreSQL's text, which cannot hold them",
        ),
        Removed::Backslashes => ("backslashes", "escaping"),
        Removed::Quotes => ("quotes", "escaping"),
        Removed::FourByte => ("4-byte characters", "utf8mb3"),
        Removed::NonAscii => ("characters beyond ASCII", "a character set that lacks them"),
        Removed::Controls => ("control characters", "a step that cleans text"),
    }
}

fn direction(offset: i128) -> &'static str {
    if offset > 0 { "later" } else { "earlier" }
}

fn power_of_ten(power: u32) -> String {
    10_u64
        .checked_pow(power)
        .map_or_else(|| format!("10^{power}"), thousands)
}

/// As a setting takes it: `0.01`.
fn plain_power(power: i32) -> String {
    bigdecimal::BigDecimal::new(1.into(), (-power).into()).to_plain_string()
}

/// `5 h 30 min`, exactly.
pub(super) fn length_of_time(nanos: i128) -> String {
    let (mut rest, mut parts) = (nanos.abs(), Vec::new());
    for (unit, name) in [(DAY, "d"), (HOUR, "h"), (MINUTE, "min")] {
        parts.extend((rest >= unit).then(|| format!("{} {name}", thousands((rest / unit) as u64))));
        rest %= unit;
    }
    parts.extend(
        (rest > 0 || parts.is_empty()).then(|| format!("{} s", rest as f64 / SECOND as f64)),
    );
    parts.join(" ")
}

/// `20,001`, or `(7, eu)`.
pub(super) fn key_text(key: &[Value]) -> String {
    let part = |value: &Value| shorten(&cell(value.shown().as_deref()), LONGEST_SHOWN);
    match key {
        [Value::Int(number @ 0..)] => thousands(*number as u64),
        [only] => part(only),
        _ => format!("({})", Vec::from_iter(key.iter().map(part)).join(", ")),
    }
}
