//! Columns as a catalog describes them.

use chrono_tz::Tz;

use super::Timestamp;

/// A column of one side.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Column {
    pub name: String,
    pub kind: ColumnType,
    /// The engine's own name for the type, without lengths.
    pub type_name: String,
    pub nullable: bool,
    /// The engine computes it, so a repair cannot write it.
    pub generated: bool,
    /// The type is only a guide: any cell may hold a value of any kind.
    pub loose: bool,
    /// The engine's name for the collation, where a lookup needs it.
    pub collation: Option<String>,
    /// The server refuses a query that holds a character which this column's encoding lacks.
    pub narrow_encoding: bool,
    /// Its text is any bytes, which the server sends as text only if they are UTF-8.
    pub any_bytes: bool,
    /// It is read as a number, unless the other side keeps the bits with their length.
    pub is_bit_string: bool,
    /// A list or struct with JSON documents somewhere inside.
    pub holds_json: bool,
    /// Why different values of it may read alike, and what to do about that.
    pub lossy: Option<&'static str>,
    /// The zone in which values without one are read.
    pub zone: Tz,
    /// The types of the timestamps and times inside a list, struct or map, where they are known.
    pub inner_times: Vec<ColumnType>,
    /// The type of a list's elements, where they are known to be floats.
    pub float_elements: Option<ColumnType>,
}

/// What a column holds, as far as equality cares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ColumnType {
    Boolean,
    Integer,
    Decimal,
    Float32,
    Float64,
    /// `padded` is `CHAR(n)`, whose trailing spaces are not data.
    Text {
        padded: bool,
    },
    Binary,
    Uuid,
    /// Also arrays, structs and maps.
    Json,
    Date,
    /// `digits` is the declared fraction of a second.
    Timestamp {
        digits: Option<u8>,
        zoned: bool,
    },
    Time {
        digits: Option<u8>,
    },
    /// A column that declares nothing, and so takes the other side's type.
    Untyped,
    /// Comparable only with the same type of the same engine, by its text form.
    Other,
}

impl Column {
    /// A nullable column in UTC, of which nothing else is known.
    pub(crate) fn new(
        name: impl Into<String>,
        kind: ColumnType,
        type_name: impl Into<String>,
    ) -> Self {
        Self {
            name: name.into(),
            kind,
            type_name: type_name.into(),
            nullable: true,
            generated: false,
            loose: false,
            collation: None,
            narrow_encoding: false,
            any_bytes: false,
            is_bit_string: false,
            holds_json: false,
            lossy: None,
            zone: Tz::UTC,
            inner_times: Vec::new(),
            float_elements: None,
        }
    }

    /// This column as it is read when it is compared with `other`.
    pub(crate) fn against(&self, other: &Self) -> Self {
        let keeps_length =
            other.is_bit_string || other.kind.is_text() || other.kind == ColumnType::Untyped;
        Self {
            kind: if self.is_bit_string && keeps_length {
                ColumnType::TEXT
            } else {
                self.kind
            },
            ..self.clone()
        }
    }

    /// Whether timestamps without a zone are known to be inside its lists, structs or maps.
    pub(crate) fn has_clocks_inside(&self) -> bool {
        let is_local =
            |kind: &ColumnType| matches!(kind, ColumnType::Timestamp { zoned: false, .. });
        self.inner_times.iter().any(is_local)
    }

    /// The zone that this column's values depend on; `None` if they are instants already.
    pub(crate) fn local_zone(&self) -> Option<Tz> {
        (!matches!(self.kind, ColumnType::Timestamp { zoned: true, .. })).then_some(self.zone)
    }

    /// An instant as this column would store it: on the clock of its zone, if it has one.
    pub(crate) fn clock_reading(&self, instant: Timestamp) -> Timestamp {
        self.local_zone()
            .map_or(instant, |zone| instant.shown_in(zone))
    }
}

impl ColumnType {
    pub(crate) const TEXT: Self = Self::Text { padded: false };
    pub(crate) const INSTANT: Self = Self::Timestamp {
        digits: None,
        zoned: true,
    };

    pub(crate) fn is_number(self) -> bool {
        matches!(self, Self::Boolean | Self::Integer | Self::Decimal) || self.is_float()
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::Float32 | Self::Float64)
    }

    pub(crate) fn is_text(self) -> bool {
        matches!(self, Self::Text { .. })
    }

    pub(crate) fn is_point_in_time(self) -> bool {
        matches!(self, Self::Date | Self::Timestamp { .. })
    }

    /// The declared fraction of a second.
    pub(crate) fn second_digits(self) -> Option<u8> {
        match self {
            Self::Timestamp { digits, .. } | Self::Time { digits } => digits,
            _ => None,
        }
    }
}
