//! Arrow's types and values as the model's.

mod cell;
mod nested;
mod panics;

use arrow::datatypes::{DataType, Field, TimeUnit};
use chrono_tz::Tz;

use crate::model::{Column, ColumnType};

pub(crate) use cell::cell;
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
    let (kind, name) = match (Meaning::of(field), describe(field.data_type())) {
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
    Column {
        nullable: field.is_nullable(),
        zone,
        inner_times: inner_times(field.data_type()),
        ..Column::new(field.name(), kind, name)
    }
}

fn inner_times(stored: &DataType) -> Vec<ColumnType> {
    use DataType::{FixedSizeList, LargeList, LargeListView, List, ListView, Map, Struct};
    let mut members = match stored {
        Struct(members) => Vec::from_iter(members.iter()),
        List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | FixedSizeList(item, _)
        | Map(item, _) => vec![item],
        _ => Vec::new(),
    };
    if matches!(stored, Struct(_)) {
        members.sort_by_key(|member| member.name());
    }
    let times = members
        .into_iter()
        .map(|member| match describe(member.data_type()).0 {
            kind if kind.second_digits().is_some() => vec![kind],
            _ => inner_times(member.data_type()),
        });
    times.flatten().collect()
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
