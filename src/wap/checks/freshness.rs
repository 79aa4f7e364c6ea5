//! `freshness`. It reads only the files whose bounds may hold the newest row.

use std::cmp::Reverse;
use std::time::Duration;

use arrow::array::{AsArray, Int64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, TimeUnit};
use chrono::Utc;

use super::rows::{batches, find_column};
use super::{CheckFinding, Subject};
use crate::arrow::{cell, column};
use crate::lake::{Dataset, stoppable};
use crate::model::{Error, Result, Value, format_age};
use crate::wap::offence::Offence;

const DAY: Duration = Duration::from_secs(86_400);

pub(super) async fn freshness(
    name: &str,
    max_age: Duration,
    subject: &Subject<'_>,
) -> Result<CheckFinding> {
    let (scan, zone) = (subject.tables.staged().await?, subject.zone());
    let at = find_column(&scan, name)?;
    let field = scan.schema().field(at).clone();
    let kind = field.data_type().clone();
    let (nanos_per_unit, lasts) = match kind {
        DataType::Timestamp(TimeUnit::Nanosecond, _) => (1, Duration::ZERO),
        DataType::Timestamp(TimeUnit::Microsecond, _) => (1_000, Duration::ZERO),
        // A row of today may be a second old.
        DataType::Date32 => (DAY.as_nanos() as i128, DAY),
        _ => {
            return Err(Error::invalid(format!(
                "{name} is neither a timestamp nor a date"
            )));
        }
    };
    let unconvertible = |error| Error::invalid(format!("{error}"));
    let nanos = |number: i64| {
        let value = cast(&Int64Array::from(vec![number]), &kind).map_err(unconvertible)?;
        match cell(&column(&field, zone), &value, 0) {
            Value::Instant(time) => Ok(time.as_nanos()),
            Value::Date(day) => Ok(day.read_in(zone).unwrap_or(day).as_nanos()),
            other => Err(Error::invalid(format!("{other} is no time in {zone}"))),
        }
    };
    let (now, longest) = (
        i128::from(Utc::now().timestamp_micros()) * 1_000,
        max_age.as_nanos() as i128,
    );
    let in_utc = (now + longest) / nanos_per_unit;
    // As a local time it may fall into the hour that the clocks skip, which the day before does not.
    let guesses = [in_utc, in_utc - DAY.as_nanos() as i128 / nanos_per_unit];
    let offset_at = |guess: i128| Some(nanos(guess as i64).ok()? - guess * nanos_per_unit);
    let offset = guesses.into_iter().find_map(offset_at).unwrap_or(0);
    let horizon = ((now + longest - offset) / nanos_per_unit) as i64;

    // Rows far in the future are a fault of their own, and must not hide that the others are old.
    let (newest, furthest, ahead) = stoppable(move |stop| {
        // A bound need not be reached, and the row that reaches it may be deleted.
        let bound = |part| scan.upper_bound(part, at).unwrap_or(i64::MAX);
        let (mut parts, mut newest, mut furthest, mut ahead) = (
            Vec::from_iter(0..scan.parts()),
            None,
            None,
            Offence::default(),
        );
        parts.sort_by_key(|part| Reverse(bound(*part)));
        for part in parts {
            if newest >= Some(bound(part)) {
                break;
            }
            for batch in batches(&scan, part, &[at], stop)? {
                let numbers = cast(batch?.column(0), &DataType::Int64).map_err(unconvertible)?;
                for number in numbers.as_primitive::<Int64Type>().iter().flatten() {
                    match number > horizon {
                        true => {
                            furthest = furthest.max(Some(number));
                            ahead.add(&number.to_string(), 1, &[]);
                        }
                        false => newest = newest.max(Some(number)),
                    }
                }
            }
        }
        Ok((newest, furthest, ahead))
    })
    .await?;

    let seconds = |nanos: i128| (nanos / 1_000_000_000).clamp(0, 1 << 40) as u64;
    let (mut finding, mut facts) = (CheckFinding::new(true, ""), Vec::new());
    let mut tell = |subject, distance, side| {
        let found = format!(
            "{subject} is {} {side}",
            format_age(Duration::from_secs(seconds(distance)))
        );
        facts.push(match distance > longest {
            true => format!("{found}, beyond the max_age of {}", format_age(max_age)),
            false => found,
        });
    };
    if let Some(furthest) = furthest.map(nanos).transpose()? {
        tell("the newest row", furthest - now, "in the future");
        (finding.passed, finding.offence) = (false, ahead);
    }
    // Named after the write, since an approval of one that is old says nothing of the next.
    let old = format!("old in {}", subject.candidate.basis.staged);
    let which = if furthest.is_some() {
        "the newest of the others"
    } else {
        "the newest row"
    };
    match newest.map(nanos).transpose()? {
        Some(newest) if newest > now => tell(which, newest - now, "in the future"),
        Some(newest) => {
            let age = now - newest - lasts.as_nanos() as i128;
            tell(which, age, "old");
            if age > longest {
                // Measured from a fixed time, since the same rows grow older while they wait for an approver.
                finding = finding.missing(&old, (1 << 41) - seconds(newest));
            }
        }
        None => {
            facts.push(format!(
                "{name} has no {}value",
                if furthest.is_some() { "other " } else { "" }
            ));
            finding = finding.missing(&old, 1 << 41);
        }
    }
    Ok(CheckFinding {
        detail: facts.join("; "),
        ..finding
    })
}
