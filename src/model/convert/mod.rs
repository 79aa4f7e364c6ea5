//! Bringing one side's values into the type in which a pair of columns is compared.

mod text;

use std::sync::Arc;

use chrono_tz::Tz;

use super::epoch::infinity;
use super::nested::Nested;
use super::number::float_printed_as;
use super::{
    Column, ColumnType, Family, Interval, Members, Normalization, Side, Style, Timestamp, Unit,
    Value, json, literal,
};

/// What happens to each value of a column as it is read.
///
/// A value that does not fit the type stays text, and so equals nothing but the same text.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Conversion {
    pub into: ColumnType,
    pub style: Style,
    pub(super) family: Option<Family>,
    /// Set where an engine's own text for a list or struct may come in place of its JSON.
    pub(super) literals: Option<Box<Members>>,
    pub(super) nested: Option<(Arc<Nested>, Side)>,
    zone: Tz,
    /// Keys pair by identity, so every spelling of one number must become one value.
    key: bool,
    /// The text stands for a value of any type, as in a CSV file, so bytes may be in hexadecimal.
    is_spelt: bool,
    /// The column holds only text, so any bytes in it are text that is not UTF-8.
    is_text: bool,
    /// Any cell may hold a value of any kind.
    is_loose: bool,
    /// Nothing says what the column holds, so only a date with a time of day is read.
    pub(super) only_timestamps: bool,
}

impl Conversion {
    /// `None` if the column's values are of that type already.
    pub(crate) fn new(column: &Column, into: ColumnType, key: bool) -> Option<Self> {
        let Style {
            normalize,
            padded_to,
            has_leading_zeros,
            ..
        } = column.style;
        let is_edited = normalize.edits_text() || normalize.unordered;
        let needed = column.loose
            || match (column.kind, into) {
                (from, into) if from.is_textual() => {
                    !into.is_textual() || is_edited || padded_to.is_some() || has_leading_zeros
                }
                (ColumnType::Json | ColumnType::Other | ColumnType::Binary, _) if is_edited => true,
                (ColumnType::Date, ColumnType::Timestamp { .. })
                | (ColumnType::Binary, ColumnType::Uuid) => true,
                (from, into) if from.is_number() && into.is_temporal() => true,
                (from, into) => key && from.is_float() && from != into,
            };
        needed.then(|| Self::of(column, into, key))
    }

    pub(super) fn of(column: &Column, into: ColumnType, key: bool) -> Self {
        Self {
            style: column.style.clone(),
            key,
            is_spelt: column.is_untyped_text() || column.style.has_literals,
            is_text: column.kind.is_text() && !column.loose,
            is_loose: column.loose,
            ..Self::of_text(into, column.zone)
        }
    }

    /// For text as a database writes it, outside the key.
    pub(super) fn of_text(into: ColumnType, zone: Tz) -> Self {
        Self {
            into,
            style: Style::default(),
            family: None,
            literals: None,
            nested: None,
            zone,
            key: false,
            is_spelt: true,
            is_text: false,
            is_loose: false,
            only_timestamps: false,
        }
    }

    /// Whether two stored keys of this column can become one, as a UUID's upper and lower case do.
    pub(crate) fn can_merge(&self, column: &Column) -> bool {
        column.loose
            || self.has_many_spellings()
            || (column.kind.is_textual()
                && !matches!(self.into, ColumnType::Integer | ColumnType::Binary))
    }

    /// Whether it does nothing to text but drop the padding of the other side's `CHAR`.
    pub(crate) fn only_unpads(&self) -> bool {
        let mut rest = self.clone();
        rest.style.padded_to.take().is_some() && self.into.is_text() && !rest.has_many_spellings()
    }

    /// Whether a value can be stored in ways that its type alone does not tell.
    pub(crate) fn has_many_spellings(&self) -> bool {
        let Style {
            normalize,
            padded_to,
            bits,
            has_leading_zeros,
            ..
        } = self.style;
        normalize.edits_text()
            || normalize.holds == Some(Normalization::Base64)
            || self.into == ColumnType::Json
            || self.style.has_literals
            || self.family.is_some()
            || self.style.notation.is_some()
            || padded_to.or(bits).is_some()
            || has_leading_zeros
            || self.into.is_temporal() && self.is_text
    }

    #[inline]
    pub(crate) fn convert(conversion: Option<&Self>, value: Value) -> Value {
        match conversion {
            Some(conversion) => conversion.apply(value),
            None => value,
        }
    }

    pub(crate) fn apply(&self, value: Value) -> Value {
        let value = self.edited(&value).unwrap_or(value);
        let value = self.converted(&value).unwrap_or(value);
        match (&value, self.into) {
            (Value::Json(document), _) => self.document(document).unwrap_or(value),
            _ if !self.key => value,
            (Value::Float32(_), ColumnType::Float32) => value,
            (Value::Float32(number), ColumnType::Float64) => Value::float64(f64::from(*number)),
            (Value::Float64(_), ColumnType::Float64) => value,
            (Value::Int(_) | Value::Decimal(_) | Value::Float64(_), ColumnType::Float32) => {
                float_printed_as(&value).map_or(value, Value::float32)
            }
            (Value::Int(_) | Value::Decimal(_), ColumnType::Float64) => {
                float_printed_as(&value).map_or(value, Value::float64)
            }
            (Value::Float32(_) | Value::Float64(_), _) => value
                .shortest_decimal()
                .or_else(|| value.as_float().map(Value::float64))
                .unwrap_or(value),
            _ => value,
        }
    }

    fn converted(&self, value: &Value) -> Option<Value> {
        match (value, self.into) {
            (Value::Null, _) => None,
            (Value::Text(text), _) if self.only_timestamps => {
                let text = Some(text).filter(|it| it.contains(':'))?;
                let in_notation = || {
                    Timestamp::parse(&self.style.notation.as_ref()?.any_moment(text)?, self.zone)
                };
                Timestamp::parse(text, self.zone)
                    .or_else(in_notation)
                    .map(Value::Instant)
            }
            _ if self.only_timestamps => None,
            _ if let Some(time) = self.counted(value) => Some(time),
            _ if let Some(family) = self.family => Some(Value::Text(family.spell(value)?.into())),
            (Value::Text(text), _) => self.read(text),
            (Value::Date(midnight), ColumnType::Timestamp { .. }) => {
                Some(Value::local_time(*midnight, self.zone))
            }
            // A lookup by the UUID's digits would not find such text again.
            (Value::Bytes(bytes), ColumnType::Uuid) if !self.is_text => {
                bytes[..].try_into().ok().map(Value::Uuid)
            }
            (Value::Bytes(_), ColumnType::Binary | ColumnType::Untyped) => None,
            (Value::Bytes(bytes), _) => {
                let text = str::from_utf8(bytes).ok()?;
                Some(self.parse(text).unwrap_or_else(|| Value::Text(text.into())))
            }
            (Value::Int(_) | Value::Float64(_), ColumnType::Json) => {
                Some(Value::json(&value.to_string()))
            }
            (Value::Int(_) | Value::Float64(_), into)
                if self.is_loose && !into.is_number() && into != ColumnType::Untyped =>
            {
                Some(Value::Text(value.to_string().into()))
            }
            _ => None,
        }
    }

    /// The time that a number stands for.
    fn counted(&self, value: &Value) -> Option<Value> {
        if !self.into.is_temporal() && self.family != Some(Family::Interval) {
            return None;
        }
        let (spelt, unit) = (|text| Value::spelt_number(text), self.style.unit);
        let count = match (value, &self.style.notation) {
            (Value::Text(text), Some(notation)) if unit.is_some() => {
                &notation.count(text, self.into)?
            }
            (Value::Text(text), None) if unit.is_some() => &spelt(text)?,
            _ => value,
        };
        if let (ColumnType::Timestamp { .. }, Some(end)) = (self.into, infinity(count)) {
            return Some(Value::Instant(end));
        }
        // No unit is known for a column that was empty when the run began.
        let unit = unit.unwrap_or_else(|| match self.into {
            ColumnType::Date
                if Unit::Nanos
                    .read(count)
                    .is_some_and(|it| it.abs() < 3_000_000) =>
            {
                Unit::Days
            }
            into if into.is_point_in_time() => Unit::by_size(count),
            _ => Unit::Micros,
        });
        let nanos = unit.read(count)?;
        Some(match (self.into, Timestamp::from_nanos(nanos)?) {
            (ColumnType::Other, _) => Value::Text(Interval::of(nanos).to_string().into()),
            (ColumnType::Time { .. }, _) => Value::Time(nanos.try_into().ok()?),
            (ColumnType::Date, midnight) if midnight.is_midnight() => Value::Date(midnight),
            // Days are on a calendar, whereas seconds count the same everywhere.
            (_, reading) if unit.digits().is_none() => Value::local_time(reading, self.zone),
            (_, instant) => Value::Instant(instant),
        })
    }

    /// A document with its members converted, and under the user's rules.
    fn document(&self, document: &str) -> Option<Value> {
        let normalize = self.style.normalize;
        // PostgreSQL sends its own text for what JSON cannot show.
        let own = self.literals.as_ref().filter(|_| {
            document.starts_with('"') && !self.is_text && !self.is_spelt && !self.is_loose
        });
        let own = own.and_then(|members| {
            literal::read(&serde_json::from_str::<String>(document).ok()?, members)
        });
        let mut changed = own.and_then(|it| json::canonical(&it));
        if let Some((nested, side)) = &self.nested {
            changed =
                json::canonical(&nested.convert(*side, changed.as_deref().unwrap_or(document)));
        }
        if normalize.edits_text() || normalize.unordered {
            changed = json::canonical(&json::normalized(
                changed.as_deref().unwrap_or(document),
                normalize,
            ));
        }
        Some(Value::Json(changed?.into()))
    }
}
