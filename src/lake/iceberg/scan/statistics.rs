//! What a manifest says of the values in a data file.

use std::collections::HashMap;

use arrow::datatypes::DataType;
use chrono::{DateTime, Months, TimeDelta};
use iceberg::spec::{Datum, NestedFieldRef, PrimitiveLiteral, Transform};

use super::file::File;
use crate::arrow::nanos_in;
use crate::lake::Bounds;

/// A writer may keep no bounds of a column, but its partition always says something.
pub(super) fn bounds(file: &File, column: &NestedFieldRef, kind: &DataType) -> Option<Bounds> {
    recorded(file, column, kind)
        .or_else(|| Bounds::of_constant(&file.partition_value(column).ok()??, kind))
        .or_else(|| of_period(file, column, kind))
}

pub(super) fn has_no_null(file: &File, column: &NestedFieldRef) -> bool {
    let nulls = file.entry.file().null_value_counts();
    column.field_type.is_primitive() && nulls.get(&column.id) == Some(&0)
}

/// A date that has since become a timestamp is counted in another unit, and so has none.
pub(super) fn bound<'a>(
    bounds: &'a HashMap<i32, Datum>,
    column: &NestedFieldRef,
) -> Option<&'a PrimitiveLiteral> {
    let bound = bounds.get(&column.id)?;
    (column.field_type.as_primitive_type() == Some(bound.data_type())).then(|| bound.literal())
}

pub(super) fn count(value: &PrimitiveLiteral) -> Option<i64> {
    match value {
        PrimitiveLiteral::Int(number) => Some((*number).into()),
        PrimitiveLiteral::Long(number) => Some(*number),
        PrimitiveLiteral::Int128(unscaled) => (*unscaled).try_into().ok(),
        _ => None,
    }
}

fn recorded(file: &File, column: &NestedFieldRef, kind: &DataType) -> Option<Bounds> {
    let (listed, may_be_null) = (file.entry.file(), !has_no_null(file, column));
    match (
        bound(listed.lower_bounds(), column)?,
        bound(listed.upper_bounds(), column)?,
    ) {
        // PyIceberg's bounds of text leave out a row group that has a very long value.
        (PrimitiveLiteral::String(low), PrimitiveLiteral::String(high)) => {
            listed.split_offsets().filter(|groups| groups.len() == 1)?;
            Bounds::of_bytes([low.as_bytes(), high.as_bytes()], kind, may_be_null)
        }
        // UUIDs are left out, since Java's writer has sorted them as if they had a sign.
        (low, high) => Bounds::of_counts([count(low)?, count(high)?], kind, may_be_null),
    }
}

/// The hour, day, month or year of the file's partition.
fn of_period(file: &File, column: &NestedFieldRef, kind: &DataType) -> Option<Bounds> {
    let unit = match kind {
        DataType::Timestamp(unit, _) => nanos_in(*unit),
        DataType::Date32 => TimeDelta::days(1).num_nanoseconds()?,
        _ => return None,
    };
    let (fields, (_, values)) = (
        file.entry.written_as.partition_spec.fields(),
        file.entry.partition().ok()?,
    );
    let mut own = fields
        .iter()
        .zip(&values)
        .filter(|(field, _)| field.source_id == column.id);
    own.find_map(|(field, value)| {
        // Early writers put some times before 1970 into the wrong period.
        let period = u32::try_from(count(value.as_ref()?)?)
            .ok()
            .filter(|it| *it > 0)?;
        let start = |period: u32| {
            let start = match field.transform {
                Transform::Hour => DateTime::from_timestamp(i64::from(period) * 3_600, 0),
                Transform::Day => DateTime::from_timestamp(i64::from(period) * 86_400, 0),
                Transform::Month => DateTime::UNIX_EPOCH.checked_add_months(Months::new(period)),
                Transform::Year => {
                    DateTime::UNIX_EPOCH.checked_add_months(Months::new(period.checked_mul(12)?))
                }
                _ => None,
            };
            Some(start?.timestamp_nanos_opt()? / unit)
        };
        Bounds::of_counts(
            [start(period)?, start(period.checked_add(1)?)? - 1],
            kind,
            false,
        )
    })
}
