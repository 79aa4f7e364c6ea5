//! The types in which Spark reads Parquet without changing a value.

use arrow::datatypes::{DataType, Field, TimeUnit};
use chrono_tz::Tz;

use crate::arrow::column;
use crate::connect::engines::spark::quote;
use crate::model::ColumnType;

/// Spark's name for a column's type; `None` if it has none.
pub(super) fn name(stored: &DataType) -> Option<String> {
    use DataType as T;
    let name = match stored {
        T::Boolean => "boolean",
        T::Int8 => "tinyint",
        T::Int16 | T::UInt8 => "smallint",
        T::Int32 | T::UInt16 | T::Time32(_) => "int",
        T::Int64 | T::UInt32 | T::Time64(_) | T::Timestamp(TimeUnit::Nanosecond, _) => "bigint",
        T::Float32 => "float",
        T::Float64 => "double",
        _ if stored.is_string() => "string",
        _ if stored.is_binary() => "binary",
        T::Date32 => "date",
        T::Timestamp(TimeUnit::Millisecond | TimeUnit::Microsecond, Some(_)) => "timestamp",
        T::Timestamp(TimeUnit::Millisecond | TimeUnit::Microsecond, None) => "timestamp_ntz",
        T::List(item) => return Some(format!("array<{}>", nested_name(item)?)),
        T::Struct(members) => {
            let member = |it: &Field| Some(format!("{}: {}", quote(it.name()), nested_name(it)?));
            let members: Vec<_> = members.iter().map(|it| member(it)).collect::<Option<_>>()?;
            return Some(format!("struct<{}>", members.join(", ")));
        }
        T::Map(..) => {
            let (key, value) = entry(stored)?;
            let (key, value) = (nested_name(key)?, nested_name(value)?);
            return Some(format!("map<{key}, {value}>"));
        }
        _ => return Digits::of(stored).map(Digits::name),
    };
    Some(name.to_owned())
}

/// What a member means beyond its type would not come back from Spark.
fn nested_name(member: &Field) -> Option<String> {
    let stored = member.data_type();
    let is_plain = match column(member, Tz::UTC).kind {
        ColumnType::Uuid | ColumnType::Other => false,
        ColumnType::Json => stored.is_nested(),
        _ => !is_count(stored),
    };
    name(stored).filter(|_| is_plain)
}

/// The key and value of a map.
pub(super) fn entry(map: &DataType) -> Option<(&Field, &Field)> {
    match map {
        DataType::Map(entries, _) if let DataType::Struct(parts) = entries.data_type() => {
            Some((parts.first()?.as_ref(), parts.get(1)?.as_ref()))
        }
        _ => None,
    }
}

pub(super) fn holds_map(stored: &DataType) -> bool {
    match stored {
        DataType::List(item) => holds_map(item.data_type()),
        DataType::Struct(members) => members.iter().any(|it| holds_map(it.data_type())),
        _ => matches!(stored, DataType::Map(..)),
    }
}

/// Whether Spark has no type for this time, and reads the count of its unit.
pub(super) fn is_count(stored: &DataType) -> bool {
    use DataType::{Time32, Time64, Timestamp};
    matches!(
        stored,
        Time32(_) | Time64(_) | Timestamp(TimeUnit::Nanosecond, _)
    )
}

/// The digits that an exact number can have before and after its point.
#[derive(Clone, Copy)]
pub(super) struct Digits {
    pub whole: u8,
    pub scale: u8,
}

impl Digits {
    pub(super) const MOST: u8 = 38;

    pub(super) fn of(stored: &DataType) -> Option<Self> {
        use DataType as T;
        let (precision, scale) = match *stored {
            T::Boolean => (1, 0),
            T::UInt64 => (20, 0),
            _ if stored.is_integer() => (19, 0),
            T::Decimal32(precision, scale)
            | T::Decimal64(precision, scale)
            | T::Decimal128(precision, scale)
            | T::Decimal256(precision, scale) => (precision, u8::try_from(scale).ok()?),
            _ => return None,
        };
        let whole = precision.checked_sub(scale)?;
        (precision <= Self::MOST).then_some(Self { whole, scale })
    }

    /// Enough for both, which may be more than Spark has.
    pub(super) fn with(self, other: Self) -> Self {
        Self {
            whole: self.whole.max(other.whole),
            scale: self.scale.max(other.scale),
        }
    }

    pub(super) fn precision(self) -> u8 {
        self.whole + self.scale
    }

    /// Past Spark's limit it keeps the scale.
    pub(super) fn name(self) -> String {
        let precision = self.precision().min(Self::MOST);
        format!("decimal({precision}, {})", self.scale)
    }
}
