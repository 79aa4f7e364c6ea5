//! Dates, timestamps and times of day. Those without a zone are in UTC.

use arrow::datatypes::DataType;

use super::{Criteria, Operand};
use crate::arrow::nanos_in;
use crate::model::{Amount, Rule, Sides};
use crate::reconcile::spark::types::is_count;

pub(super) fn criteria(rule: &Rule, cells: &Sides<Operand<'_>>) -> Option<Criteria> {
    let nanos = Sides::from_fn(|side| nanos(&cells[side].sql, cells[side].stored)).both()?;
    let mut criteria = Criteria::identical(match cells.source.stored == cells.target.stored {
        true => Sides::from_fn(|side| cells[side].sql.clone()),
        false => nanos.clone(),
    });
    if let Some((side, digits)) = rule.coarser {
        let step = 10_i64.pow(9 - u32::from(digits.min(9)));
        if unit(cells[side.other()].stored)? < step {
            // The coarser is a multiple of the step: the one below the finer, or the nearest.
            let ahead = format!("{} - {}", nanos[side.other()], nanos[side]);
            criteria =
                criteria.allowing(&format!("{ahead} BETWEEN -{} AND {}", step / 2, step - 1));
        }
    }
    if let Some(Amount::Time(most)) = rule.tolerance()
        && !most.is_zero()
    {
        let ahead = format!("{} - {}", nanos.source, nanos.target);
        let most = most.as_nanos();
        criteria = criteria.allowing(&format!("{ahead} BETWEEN -{most} AND {most}"));
    }
    Some(criteria)
}

/// The nanoseconds between one value of a type and the next.
fn unit(stored: &DataType) -> Option<i64> {
    use DataType::{Date32, Time32, Time64, Timestamp};
    Some(match stored {
        Date32 => 86_400_000_000_000,
        Time32(unit) | Time64(unit) | Timestamp(unit, _) => nanos_in(*unit),
        _ => return None,
    })
}

/// Since 1970 or since midnight. The infinities of dates and of timestamps become the same.
pub(super) fn nanos(sql: &str, stored: &DataType) -> Option<String> {
    let scaled = |count: &str, unit: i64| {
        format!("CAST(CAST({count} AS decimal(19, 0)) * {unit}BD AS decimal(34, 0))")
    };
    let (count, unit, end) = match stored {
        _ if is_count(stored) => return Some(scaled(sql, unit(stored)?)),
        DataType::Date32 => (format!("unix_date({sql})"), unit(stored)?, i32::MAX.into()),
        DataType::Timestamp(..) => (
            format!("unix_micros(CAST({sql} AS timestamp))"),
            1_000,
            i64::MAX,
        ),
        _ => return None,
    };
    let infinity = 10_i128.pow(32);
    Some(format!(
        "CASE {count} WHEN {end} THEN {infinity}BD WHEN -{end} THEN -{infinity}BD ELSE {} END",
        scaled(&count, unit)
    ))
}
