//! What may have been done to one value to make the other. A sign is a fact about two cells, and not yet a cause.

pub(super) mod numbers;
pub(super) mod texts;
pub(super) mod times;

use std::borrow::Cow;

use super::evidence::shortened;
use crate::model::{CauseKind, Normalization, Sides, Timestamp, Value};
use numbers::{Limit, Number};
use texts::{Encoding, Removed};

/// Where several fit the same cells, the first is named.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Sign {
    Whitespace {
        is_at_ends: bool,
    },
    Case,
    /// The rule that reads both alike.
    Spelling(Normalization),
    LeadingZeros,
    Encoded(Encoding),
    Removed(Removed),
    CutAt(Removed),
    /// The target holds the source's value of another column.
    ValueOf(usize),
    /// The nearest float of so many bits.
    Float(u8),
    Rounded(Place, Rounding),
    /// Off by a multiple of 2 to this power.
    Wrapped(u8),
    Clamped(Limit),
    MadeTrue,
    /// One side shows the other's instants on the clock of a zone, by its name.
    Zoned {
        is_target: bool,
        zone: &'static str,
    },
    /// By so many nanoseconds.
    Shifted(i128),
    /// A time that was counted in a unit of 10 to this power times its own.
    Miscounted(i8),
    Scaled(Number),
    CutToCharacters(usize),
    CutToBytes(usize),
    Nulled,
    NullReplaced(Value),
    Constant(Value),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Place {
    Decimals(u32),
    SignificantDigits(u32),
    PowerOfTen(u32),
    /// An index into [`times::UNITS`].
    TimeUnit(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Rounding {
    Cut,
    Nearest,
}

impl Sign {
    pub(super) fn kind(&self) -> CauseKind {
        match self {
            Self::Whitespace { .. } => CauseKind::Whitespace,
            Self::Case => CauseKind::Case,
            Self::Spelling(_) | Self::LeadingZeros => CauseKind::Spelling,
            Self::Encoded(_) => CauseKind::Encoding,
            Self::Removed(_) | Self::CutAt(_) => CauseKind::CharactersRemoved,
            Self::ValueOf(_) => CauseKind::ColumnsSwapped,
            Self::Float(_) => CauseKind::FloatPrecision,
            Self::Rounded(..) => CauseKind::Rounded,
            Self::Wrapped(_) | Self::Clamped(_) | Self::MadeTrue => CauseKind::Wrapped,
            Self::Shifted(_) | Self::Zoned { .. } => CauseKind::TimeShift,
            Self::Miscounted(_) | Self::Scaled(_) => CauseKind::Scaled,
            Self::CutToCharacters(_) | Self::CutToBytes(_) => CauseKind::Truncated,
            Self::Nulled => CauseKind::Nulled,
            Self::NullReplaced(_) => CauseKind::NullReplaced,
            Self::Constant(_) => CauseKind::Constant,
        }
    }

    /// Whether one row shows it beyond doubt, since no other change looks like it.
    pub(super) fn is_telling(&self) -> bool {
        match self {
            Self::Wrapped(bits) | Self::Clamped(Limit::Bits(bits)) => *bits > 16,
            Self::Constant(value) => is_toast_placeholder(value),
            Self::Miscounted(_) => true,
            _ => *self < Self::ValueOf(0),
        }
    }

    /// Whether it is known to leave this value as it is.
    pub(super) fn spares(&self, value: &Value) -> bool {
        match self {
            Self::Nulled => value.is_null(),
            Self::Constant(constant) => shortened(value) == *constant,
            Self::Zoned { zone, .. } => match (&*typed(value), zone.parse()) {
                (Value::Instant(time), Ok(zone)) => times::is_zoned((*time, *time), true, zone),
                _ => value.is_null(),
            },
            _ => false,
        }
    }

    /// Whether it is named only if it fits clearly more cells than the others. It also fits those of narrower signs.
    pub(super) fn is_broad(&self) -> bool {
        matches!(
            self,
            Self::Constant(_)
                | Self::Scaled(_)
                | Self::Rounded(Place::SignificantDigits(_) | Place::PowerOfTen(_), _)
        )
    }
}

/// What Debezium sends for a large value that an update has left as it was.
pub(super) fn is_toast_placeholder(value: &Value) -> bool {
    texts::bytes(value).is_some_and(|it| it == b"__debezium_unavailable_value")
}

/// Every sign that two differing values show.
pub(super) fn between(source: &Value, target: &Value) -> Vec<Sign> {
    if target.is_null() {
        return vec![Sign::Nulled];
    } else if source.is_null() {
        return vec![Sign::NullReplaced(shortened(target))];
    }
    let mut signs = vec![Sign::Constant(shortened(target))];
    texts::signs(source, target, &mut signs);
    let (source, target) = (&*typed(source), &*typed(target));
    if source == target {
        signs.push(Sign::Spelling(match source {
            Value::Instant(_) => Normalization::Instant,
            Value::Json(_) => Normalization::Json,
            _ => Normalization::Number,
        }));
    } else {
        numbers::signs(source, target, &mut signs);
        times::signs(source, target, &mut signs);
    }
    signs
}

/// Whether a sign that is believed also fits two values that were too coarse to show it.
pub(super) fn also_fits(sign: &Sign, values: &Sides<Value>) -> bool {
    matches!(sign, Sign::Scaled(factor) if numbers::is_scaled(&typed(&values.source), &typed(&values.target), *factor))
}

/// Text as the number, time or document that it spells, as where two CSV files meet.
pub(super) fn typed(value: &Value) -> Cow<'_, Value> {
    let read = |text: &str| match text.as_bytes().first()? {
        b'{' | b'[' => Some(Value::json(text)),
        b'0'..=b'9' if text.len() >= 10 && text.as_bytes()[4] == b'-' => {
            Timestamp::parse(text, chrono_tz::UTC).map(Value::Instant)
        }
        _ => Value::spelt_number(text).filter(|_| text.len() <= 64),
    };
    match value {
        Value::Text(text) => read(text).map_or(Cow::Borrowed(value), Cow::Owned),
        _ => Cow::Borrowed(value),
    }
}

pub(super) fn is_time(value: &Value) -> bool {
    matches!(*typed(value), Value::Instant(_) | Value::Date(_))
}

/// `start`, moved as far as another cell has moved from its source to its target.
pub(super) fn moved_like(start: &Value, other: &Sides<Value>) -> Option<Value> {
    let values = [start, &other.source, &other.target].map(typed);
    if let [Some(start), Some(from), Some(to)] = values.each_ref().map(|it| times::nanos(it)) {
        return Timestamp::from_nanos(start + to - from).map(Value::Instant);
    }
    let [start, from, to] = values.map(|it| it.to_big());
    Value::from_big(&(start? + to? - from?))
}
