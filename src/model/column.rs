//! Columns as a catalog describes them.

use chrono_tz::Tz;

use super::{Family, Style, Timestamp};

/// A column of one side.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Column {
    pub name: String,
    /// The user's SQL that stands in for it.
    pub expression: Option<String>,
    pub kind: ColumnType,
    /// The engine's own name for the type, without lengths.
    pub type_name: String,
    /// The type with its lengths or labels, where the catalog says more than its name does.
    pub declared: Option<String>,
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
    /// The length of every value, in bits or in characters with their padding.
    pub width: Option<u32>,
    /// Its numbers are written with leading zeros: a `ZEROFILL` column, or the name of a partition.
    pub is_zero_filled: bool,
    /// Why different values of it may read alike, and what to do about that.
    pub lossy: Option<&'static str>,
    /// The zone in which values without one are read.
    pub zone: Tz,
    /// What a list, struct or map holds, where that is known.
    pub members: Option<Box<Members>>,
    pub style: Style,
}

/// The parts of a nested type, each described as a column would be.
#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "a column holds it in a box")]
pub(crate) enum Members {
    List(Column),
    /// The keys and the values.
    Map(Column, Column),
    Struct(Vec<Column>),
}

impl Members {
    /// What an object holds under this name.
    pub(super) fn named(&self, name: &str) -> Option<&Column> {
        match self {
            Self::List(_) => None,
            Self::Map(_, values) => Some(values),
            Self::Struct(fields) => fields.iter().find(|field| field.name == name),
        }
    }

    /// What stands here for the member at this place of another type's.
    pub(super) fn partner(&self, other: &Self, at: usize) -> Option<&Column> {
        match (self, other) {
            (Self::List(_), Self::List(_)) | (Self::Map(..), Self::Map(..)) => Some(self.all()[at]),
            (_, Self::Struct(fields)) => self.named(&fields[at].name),
            _ => None,
        }
    }

    pub(crate) fn all(&self) -> Vec<&Column> {
        match self {
            Self::List(element) => vec![element],
            Self::Map(keys, values) => vec![keys, values],
            Self::Struct(fields) => fields.iter().collect(),
        }
    }

    pub(super) fn all_mut(&mut self) -> Vec<&mut Column> {
        match self {
            Self::List(element) => vec![element],
            Self::Map(keys, values) => vec![keys, values],
            Self::Struct(fields) => fields.iter_mut().collect(),
        }
    }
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
    /// Read as the engine's own text for it. A [`Family`] says more of some.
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
            expression: None,
            kind,
            type_name: type_name.into(),
            declared: None,
            nullable: true,
            generated: false,
            loose: false,
            collation: None,
            narrow_encoding: false,
            any_bytes: false,
            is_bit_string: false,
            width: None,
            is_zero_filled: false,
            lossy: None,
            zone: Tz::UTC,
            members: None,
            style: Style::default(),
        }
    }

    /// How a query refers to its value. The line break ends a comment at the end of the user's text.
    pub(crate) fn sql(&self, quote: impl FnOnce(&str) -> String) -> String {
        (self.expression.as_ref()).map_or_else(|| quote(&self.name), |sql| format!("({sql}\n)"))
    }

    pub(crate) fn family(&self) -> Option<Family> {
        (self.kind == ColumnType::Other).then(|| Family::of(&self.type_name))?
    }

    /// Whether it is a list or struct with JSON documents somewhere inside.
    pub(crate) fn holds_json(&self) -> bool {
        let is_json =
            |it: &Column| it.kind == ColumnType::Json && it.members.is_none() || it.holds_json();
        self.members.iter().flat_map(|it| it.all()).any(is_json)
    }

    /// Whether it holds JSON itself, and no list or struct that is only read as JSON.
    pub(crate) fn is_document(&self) -> bool {
        let name = self.type_name.to_lowercase();
        // MariaDB's is a text column with a check.
        name.starts_with("json") && !name.ends_with(']') && self.kind != ColumnType::Other
            || name == "longtext" && self.kind == ColumnType::Json
    }

    /// Whether it tells `10.00` from `10`.
    pub(crate) fn keeps_any_scale(&self) -> bool {
        !self.loose && self.declaration() == "numeric"
    }

    /// Whether it is a column of a text file or the name of a partition.
    pub(crate) fn is_untyped_text(&self) -> bool {
        self.kind == ColumnType::Untyped && !self.loose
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

    /// Whether its values come as text that may spell anything.
    pub(crate) fn is_textual(self) -> bool {
        self.is_text() || self == Self::Untyped
    }

    /// Whether its values are quantities, as a boolean's are not.
    pub(crate) fn is_quantity(self) -> bool {
        self.is_number() && self != Self::Boolean
    }

    pub(crate) fn is_temporal(self) -> bool {
        self.is_point_in_time() || matches!(self, Self::Time { .. })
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
