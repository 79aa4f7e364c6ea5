//! Values, column types, equality, keys and the report. No I/O.

mod abridged;
mod age;
mod capacity;
mod column;
mod convert;
mod epoch;
mod error;
mod family;
mod json;
mod key;
mod literal;
mod names;
mod nested;
mod normalize;
mod notation;
mod number;
mod order;
mod packed;
mod pairing;
#[cfg(test)]
mod properties;
mod report;
mod rule;
mod sides;
#[cfg(any(feature = "lake", feature = "warehouses"))]
mod size;
mod study;
mod style;
mod time;
mod tolerance;
mod value;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use age::parse_age;
pub use error::{Error, ErrorKind, Result};
pub use normalize::Normalization;
pub use report::{
    Algorithm, Cause, CauseKind, Cells, ColumnCounts, Cost, Difference, Kind, Outcome, Report,
    RetypedColumn, RowCounts, Window,
};
pub use tolerance::Tolerance;

pub(crate) use age::format_age;
pub(crate) use column::{Column, ColumnType, Members};
pub(crate) use convert::Conversion;
pub(crate) use epoch::Unit;
pub(crate) use family::{Family, Interval};
pub(crate) use json::member as json_member;
pub(crate) use key::Key;
pub(crate) use names::{Match, find_name, fits, loosely, nearest, parse_zone, unknown_parameter};
pub(crate) use normalize::Normalize;
pub(crate) use notation::{Notation, Order};
pub(crate) use number::float_equals;
pub(crate) use order::LogOrder;
pub(crate) use packed::{Packed, PackedRow, Packer};
pub(crate) use pairing::{MOST_PAIRS_TRIED, Mismatch, pair_rows, rows_equal};
pub(crate) use rule::Rule;
pub(crate) use sides::{Side, Sides};
#[cfg(any(feature = "lake", feature = "warehouses"))]
pub(crate) use size::parse_size;
pub(crate) use study::Study;
pub(crate) use style::Style;
pub(crate) use time::{Civil, Timestamp, format_time, parse_time};
pub(crate) use tolerance::Amount;
pub(crate) use value::{Row, Value};

/// A panic ends the work that a lock belongs to, so one that is poisoned needs no care.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
