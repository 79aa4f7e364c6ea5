//! Which parts of a dataset a read can do without, by what is on record of their values.

use chrono_tz::Tz;

use crate::arrow::cell;
use crate::connect::{Between, Field};
use crate::lake::{Bounds, Dataset};
use crate::model::{Column, ColumnType, Conversion, Result, Timestamp, Value};

/// A column of the update time, and what is too old for the scan.
pub(super) struct Window {
    /// The column's place in the dataset.
    pub at: usize,
    column: Column,
    conversion: Option<Conversion>,
    cutoff: Timestamp,
}

impl Window {
    pub(super) fn new(
        dataset: &dyn Dataset,
        (column, cutoff): &(Column, Timestamp),
    ) -> Result<Self> {
        Ok(Self {
            at: column.place_in(dataset)?,
            conversion: Conversion::new(column, ColumnType::INSTANT, false),
            column: column.clone(),
            cutoff: *cutoff,
        })
    }

    /// `None` if it is not too old. What is NULL, or no time at all, never is.
    pub(super) fn too_old(&self, times: &dyn arrow::array::Array, row: usize) -> Option<Timestamp> {
        let is_miscounted =
            |it: Timestamp| self.is_counted() && Timestamp::MISCOUNTED.contains(&it.as_nanos());
        match Conversion::convert(self.conversion.as_ref(), cell(&self.column, times, row)) {
            Value::Instant(updated) if updated < self.cutoff && !is_miscounted(updated) => {
                Some(updated)
            }
            _ => None,
        }
    }

    fn is_counted(&self) -> bool {
        self.column.style.unit.is_some()
    }

    pub(super) fn may_hold(&self, bounds: Option<Bounds>) -> bool {
        let Some(bounds) = bounds.filter(|it| !it.may_be_null) else {
            return true;
        };
        let [Some(oldest), Some(newest)] = [0, 1].map(|end| self.too_old(&bounds.ends, end)) else {
            return true;
        };
        let kind = self.column.kind;
        // A reading that the clock skipped counts as later than the next ones that it showed.
        let may_go_back =
            kind != ColumnType::Date && self.column.local_zone().is_some_and(|it| it != Tz::UTC);
        let is_safely_old =
            !may_go_back || newest.plus(Timestamp::LONGEST_CLOCK_CHANGE) < self.cutoff;
        let is_in_order = kind.is_point_in_time() && is_safely_old
            || kind == ColumnType::Integer
                && self.is_counted()
                && oldest.as_nanos() >= Timestamp::MISCOUNTED.end;
        !is_in_order && !bounds.is_constant()
    }
}

/// The values of one of the key's columns in one part, as they are compared.
pub(super) struct KeyBounds {
    low: Value,
    high: Value,
    may_be_null: bool,
}

impl KeyBounds {
    /// `None` where they are not in the order in which they are stored.
    pub(super) fn new(
        Field {
            column, conversion, ..
        }: &Field,
        bounds: Bounds,
    ) -> Option<Self> {
        let is_in_order = match column.kind {
            _ if conversion.is_some() || column.loose => false,
            ColumnType::Timestamp { zoned, .. } => zoned || column.zone == Tz::UTC,
            ColumnType::Uuid => !bounds.ends.data_type().is_string(),
            ColumnType::Decimal => bounds.ends.data_type().is_numeric(),
            kind => kind.is_textual() || matches!(kind, ColumnType::Integer | ColumnType::Date),
        };
        let end = |row| Conversion::convert(conversion.as_ref(), cell(column, &bounds.ends, row));
        (is_in_order || bounds.is_constant()).then(|| Self {
            low: end(0),
            high: end(1),
            may_be_null: bounds.may_be_null,
        })
    }

    /// Whether a value may lie between these two, both included. NULL comes first.
    pub(super) fn overlaps(&self, [low, high]: [&Value; 2]) -> bool {
        self.may_be_null && low.is_null() || *low <= self.high && self.low <= *high
    }

    pub(super) fn may_hold_any(&self, sorted: &[&Value]) -> bool {
        let next = sorted.get(sorted.partition_point(|value| **value < self.low));
        (sorted.first().into_iter().chain(next)).any(|value| self.overlaps([value; 2]))
    }

    pub(super) fn may_lie(&self, Between { after, up_to }: &Between) -> bool {
        let from = after.as_ref().unwrap_or(&Value::Null);
        self.overlaps([from, up_to.as_ref().unwrap_or(&self.high)])
    }
}
