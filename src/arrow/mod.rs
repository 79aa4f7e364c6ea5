//! Arrow's types and values as the model's.

mod cell;
mod nested;
#[cfg(feature = "lake")]
mod packing;
mod panics;

use arrow::datatypes::{DataType, Field, TimeUnit};
use chrono_tz::Tz;

use crate::model::{Column, ColumnType, Members, Notation, Order, Style};

pub(crate) use cell::cell;
#[cfg(feature = "lake")]
pub(crate) use packing::Packing;
pub(crate) use panics::caught;

const EXTENSION: &str = "ARROW:extension:name";

/// What a field means beyond its Arrow type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Meaning {
    Uuid,
    Json,
    /// Text from a CSV file or a folder's name, which may spell a value of any type.
    Untyped,
    /// Parquet's months, days and milliseconds, as 12 bytes.
    Interval,
    /// Stored to the nanosecond, though held in microseconds because no value has more.
    Nanoseconds,
}

impl Meaning {
    const ALL: [Self; 5] = [
        Self::Uuid,
        Self::Json,
        Self::Untyped,
        Self::Interval,
        Self::Nanoseconds,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Uuid => "arrow.uuid",
            Self::Json => "arrow.json",
            Self::Untyped => "rowdrift.untyped",
            Self::Interval => "rowdrift.interval",
            Self::Nanoseconds => "rowdrift.nanoseconds",
        }
    }

    /// A query may have cast the field and left its metadata, so the type must fit too.
    pub(crate) fn of(field: &Field) -> Option<Self> {
        let name = field.metadata().get(EXTENSION)?;
        let meaning = Self::ALL
            .into_iter()
            .find(|meaning| meaning.name() == name)?;
        let stored = field.data_type();
        let fits = match meaning {
            Self::Uuid => *stored == DataType::FixedSizeBinary(16) || stored.is_string(),
            Self::Json | Self::Untyped => stored.is_string(),
            Self::Interval => *stored == DataType::FixedSizeBinary(12),
            Self::Nanoseconds => matches!(stored, DataType::Timestamp(TimeUnit::Microsecond, _)),
        };
        fits.then_some(meaning)
    }

    pub(crate) fn mark(self, mut field: Field) -> Field {
        field
            .metadata_mut()
            .insert(EXTENSION.to_owned(), self.name().to_owned());
        field
    }
}

pub(crate) fn untyped_field(name: &str) -> Field {
    Meaning::Untyped.mark(Field::new(name, DataType::Utf8View, true))
}

/// The column that a field is. Timestamps without a zone are read in `zone`.
pub(crate) fn column(field: &Field, zone: Tz) -> Column {
    let said = |key: &str| field.metadata().get(key).map(String::as_str);
    let (kind, name) = match (Meaning::of(field), describe(field.data_type())) {
        (Some(meaning), _) if let Some(held) = said("rowdrift.json") => {
            let kind = match (meaning, held) {
                (Meaning::Json, _) => ColumnType::Json,
                (_, "number") => ColumnType::Decimal,
                _ => ColumnType::Untyped,
            };
            (kind, format!("JSON {held}"))
        }
        (Some(Meaning::Uuid), _) => (ColumnType::Uuid, "uuid".to_owned()),
        (Some(Meaning::Json), _) => (ColumnType::Json, "json".to_owned()),
        (Some(Meaning::Untyped), _) => (ColumnType::Untyped, "untyped text".to_owned()),
        (Some(Meaning::Interval), _) => (ColumnType::Other, "interval".to_owned()),
        (Some(Meaning::Nanoseconds), (ColumnType::Timestamp { zoned, .. }, name)) => (
            ColumnType::Timestamp {
                digits: Some(9),
                zoned,
            },
            name,
        ),
        (_, described) => described,
    };
    let notation = Notation {
        has_decimal_comma: said("rowdrift.decimal").map(|it| it == "comma"),
        order: said("rowdrift.dates").map(|it| {
            if it == "day-first" {
                Order::DayFirst
            } else {
                Order::MonthFirst
            }
        }),
        has_points: said("rowdrift.decimal").is_some(),
        currency: None,
    };
    Column {
        nullable: field.is_nullable(),
        declared: match field.data_type() {
            DataType::Decimal32(digits, scale)
            | DataType::Decimal64(digits, scale)
            | DataType::Decimal128(digits, scale)
            | DataType::Decimal256(digits, scale) => Some(format!("{name}({digits},{scale})")),
            _ => None,
        },
        zone,
        is_zero_filled: said("rowdrift.partition").is_some(),
        members: members(field.data_type(), zone).map(Box::new),
        style: Style {
            notation: (kind == ColumnType::Untyped).then_some(notation),
            ..Style::default()
        },
        ..Column::new(field.name(), kind, name)
    }
}

fn members(stored: &DataType, zone: Tz) -> Option<Members> {
    use DataType::{FixedSizeList, LargeList, LargeListView, List, ListView, Map, Struct};
    let member = |field: &Field| column(field, zone);
    Some(match stored {
        List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | FixedSizeList(item, _) => Members::List(member(item)),
        Struct(fields) => Members::Struct(fields.iter().map(|it| member(it)).collect()),
        Map(entries, _) if let Struct(parts) = entries.data_type() => {
            Members::Map(member(parts.first()?), member(parts.get(1)?))
        }
        _ => return None,
    })
}

fn describe(stored: &DataType) -> (ColumnType, String) {
    use DataType as Arrow;
    let digits = |unit: &TimeUnit| Some(9 - nanos_in(*unit).ilog10() as u8);
    let (kind, name) = match stored {
        Arrow::Dictionary(_, values) => return describe(values),
        Arrow::RunEndEncoded(_, values) => return describe(values.data_type()),
        _ if stored.is_integer() => {
            return (ColumnType::Integer, stored.to_string().to_lowercase());
        }
        _ if stored.is_string() => (ColumnType::TEXT, "string"),
        Arrow::Null => (ColumnType::Untyped, "null"),
        Arrow::Boolean => (ColumnType::Boolean, "boolean"),
        Arrow::Float16 | Arrow::Float32 => (ColumnType::Float32, "float"),
        Arrow::Float64 => (ColumnType::Float64, "double"),
        _ if stored.is_numeric() => (ColumnType::Decimal, "decimal"),
        Arrow::Binary | Arrow::LargeBinary | Arrow::BinaryView | Arrow::FixedSizeBinary(_) => {
            (ColumnType::Binary, "binary")
        }
        Arrow::Date32 | Arrow::Date64 => (ColumnType::Date, "date"),
        Arrow::Timestamp(unit, zone) => (
            ColumnType::Timestamp {
                digits: digits(unit),
                zoned: zone.is_some(),
            },
            if zone.is_some() {
                "timestamptz"
            } else {
                "timestamp"
            },
        ),
        Arrow::Time32(unit) | Arrow::Time64(unit) => (
            ColumnType::Time {
                digits: digits(unit),
            },
            "time",
        ),
        Arrow::Struct(_) => (ColumnType::Json, "struct"),
        Arrow::Map(..) => (ColumnType::Json, "map"),
        Arrow::Union(..) => (ColumnType::Json, "union"),
        Arrow::Duration(_) => (ColumnType::Other, "duration"),
        _ if stored.is_nested() => (ColumnType::Json, "list"),
        _ => (ColumnType::Other, "interval"),
    };
    (kind, name.to_owned())
}

pub(crate) fn nanos_in(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}
