//! As much of a type as says whether a cast changes a value, and whether a division drops the remainder.

use crate::model::ColumnType;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Sort {
    Truth,
    Whole,
    Fraction,
    Text,
    Date,
    Instant,
    Json,
    Uuid,
    Unknown,
}

impl Sort {
    pub fn of(kind: ColumnType) -> Self {
        match kind {
            ColumnType::Boolean => Self::Truth,
            ColumnType::Integer => Self::Whole,
            ColumnType::Decimal | ColumnType::Float32 | ColumnType::Float64 => Self::Fraction,
            ColumnType::Text { .. } => Self::Text,
            ColumnType::Date => Self::Date,
            ColumnType::Timestamp { .. } => Self::Instant,
            ColumnType::Json => Self::Json,
            ColumnType::Uuid => Self::Uuid,
            _ => Self::Unknown,
        }
    }

    pub fn named(type_name: &str) -> Self {
        match type_name {
            "boolean" => Self::Truth,
            "integer" | "int" | "smallint" | "bigint" | "signed" | "unsigned" => Self::Whole,
            "numeric" | "decimal" | "double" | "float" | "real" => Self::Fraction,
            "text" | "character" | "char" | "varchar" | "bpchar" => Self::Text,
            "date" => Self::Date,
            "timestamp" | "timestamptz" | "datetime" => Self::Instant,
            "json" | "jsonb" => Self::Json,
            "uuid" => Self::Uuid,
            _ => Self::Unknown,
        }
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Whole | Self::Fraction)
    }

    /// PostgreSQL casts a value to what its operator takes, and other engines do that in silence.
    pub fn widens_to(self, to: Self) -> bool {
        match (self, to) {
            (_, Self::Unknown) => false,
            (Self::Truth, Self::Whole)
            | (Self::Whole | Self::Unknown, Self::Fraction)
            | (Self::Date | Self::Unknown, Self::Instant)
            | (Self::Uuid | Self::Json | Self::Unknown, Self::Text) => true,
            _ => self == to,
        }
    }

    pub fn common(sorts: impl Iterator<Item = Self>) -> Self {
        let common = sorts.reduce(|one, other| match (one, other) {
            (Self::Fraction, _) | (_, Self::Fraction) => Self::Fraction,
            _ if one == other => one,
            _ => Self::Unknown,
        });
        common.unwrap_or(Self::Unknown)
    }
}
