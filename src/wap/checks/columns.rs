//! `not_null` and `freshness`. Both read only the files that the manifests leave in doubt.

use std::cmp::Reverse;
use std::time::Duration;

use arrow::array::{Array, AsArray, Int64Array};
use arrow::compute::{cast, max};
use arrow::datatypes::{DataType, Int64Type};
use chrono::Utc;
use indicatif::HumanCount;

use super::rows::{batches, find_column, shown};
use super::{CheckFinding, Offenders, Subject};
use crate::arrow::{cell, column};
use crate::lake::{Dataset, stoppable};
use crate::model::{Error, Result, Value, format_age};

const DAY: Duration = Duration::from_secs(86_400);
/// A file with more stands for its rows, which are then not read.
const MOST_NULLS_READ: u64 = 1_000;

pub(super) async fn not_null(
    names: &[String],
    subject: &Subject<'_>,
    mut offenders: Offenders,
) -> Result<CheckFinding> {
    let scan = subject.tables.staged().await?;
    let (samples, zone) = (subject.audit.samples, subject.zone());
    let columns = names.iter().map(|name| find_column(&scan, name));
    let columns = columns.collect::<Result<Vec<_>>>()?;
    stoppable(move |stop| {
        let names = scan.column_names();
        let (mut nulls, every_column) = (vec![0; columns.len()], Vec::from_iter(0..names.len()));
        for part in 0..scan.parts() {
            if columns.iter().all(|at| scan.has_no_null(part, *at)) {
                continue;
            }
            let before: u64 = nulls.iter().sum();
            for batch in batches(&scan, part, &columns, stop)? {
                for (count, array) in nulls.iter_mut().zip(batch?.columns()) {
                    *count += array.null_count() as u64;
                }
            }
            let in_file = nulls.iter().sum::<u64>() - before;
            let wanted = if in_file > MOST_NULLS_READ {
                samples
            } else {
                in_file as usize
            };
            let mut rows = Vec::new();
            let mut all = batches(&scan, part, &every_column, stop)?;
            while rows.len() < wanted
                && let Some(batch) = all.next().transpose()?
            {
                let offends =
                    |row: &usize| columns.iter().any(|at| batch.column(*at).is_null(*row));
                let offending = (0..batch.num_rows())
                    .filter(offends)
                    .take(wanted - rows.len());
                rows.extend(offending.map(|row| shown(&batch, row, zone)));
            }
            match in_file > MOST_NULLS_READ {
                true => offenders.add(scan.path(part), in_file, rows),
                false => rows.into_iter().for_each(|row| offenders.add_row(row)),
            }
        }
        let found = columns.iter().zip(nulls).filter(|(_, count)| *count > 0);
        let found =
            found.map(|(at, count)| format!("{} NULL in {}", HumanCount(count), names[*at]));
        Ok(match Vec::from_iter(found).join(", ") {
            found if found.is_empty() => CheckFinding::new(true, "no NULL"),
            found => offenders.finding(false, found, names),
        })
    })
    .await
}

pub(super) async fn freshness(
    name: &str,
    max_age: Duration,
    subject: &Subject<'_>,
) -> Result<CheckFinding> {
    let (scan, zone) = (subject.tables.staged().await?, subject.zone());
    let at = find_column(&scan, name)?;
    let field = scan.schema().field(at).clone();
    let kind = field.data_type().clone();
    if !matches!(kind, DataType::Timestamp(..) | DataType::Date32) {
        return Err(Error::invalid(format!(
            "{name} is neither a timestamp nor a date"
        )));
    }
    let unconvertible = |error| Error::invalid(format!("{error}"));
    let newest = stoppable(move |stop| {
        // A bound need not be reached, and the row that reaches it may be deleted.
        let bound = |part| scan.upper_bound(part, at).unwrap_or(i64::MAX);
        let (mut parts, mut newest) = (Vec::from_iter(0..scan.parts()), None);
        parts.sort_by_key(|part| Reverse(bound(*part)));
        for part in parts {
            if newest >= Some(bound(part)) {
                break;
            }
            for batch in batches(&scan, part, &[at], stop)? {
                let numbers = cast(batch?.column(0), &DataType::Int64).map_err(unconvertible)?;
                newest = newest.max(max(numbers.as_primitive::<Int64Type>()));
            }
        }
        Ok(newest)
    });
    let newest = cast(&Int64Array::from(vec![newest.await?]), &kind).map_err(unconvertible)?;
    let lasts = if kind == DataType::Date32 {
        DAY
    } else {
        Duration::ZERO
    };
    let newest = match cell(&column(&field, zone), &newest, 0) {
        Value::Instant(time) => time,
        Value::Date(day) => day.read_in(zone).unwrap_or(day),
        Value::Null => return Ok(CheckFinding::new(false, format!("{name} has no value"))),
        other => return Err(Error::invalid(format!("{other} is no time in {zone}"))),
    };
    let now = i128::from(Utc::now().timestamp_micros()) * 1_000;
    // A row of today may be a second old.
    let age = now.saturating_sub(newest.plus(lasts).as_nanos());
    let lead = newest.as_nanos().saturating_sub(now);
    // One row far in the future would otherwise pass this check until then.
    let (distance, side) = if lead > 0 {
        (lead, "in the future")
    } else {
        (age.max(0), "old")
    };
    let seconds = (distance / 1_000_000_000).try_into().unwrap_or(u64::MAX);
    let found = format!(
        "the newest row is {} {side}",
        format_age(Duration::from_secs(seconds))
    );
    Ok(if distance as u128 <= max_age.as_nanos() {
        CheckFinding::new(true, found)
    } else {
        let limit = format_age(max_age);
        // Measured from a fixed time, since the same rows grow older while they wait for an approver.
        let seconds = (newest.as_nanos() / 1_000_000_000).clamp(-(1 << 40), 1 << 40);
        let by = (1 << 41) + if lead > 0 { seconds } else { -seconds };
        CheckFinding::new(false, format!("{found}, beyond the max_age of {limit}"))
            .missing(side, by as u64)
    })
}
