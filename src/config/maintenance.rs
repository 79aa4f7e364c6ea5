//! Silences that come back on a schedule.

use std::time::Duration;

use chrono::{DateTime, Utc};
use chrono_tz::Tz;

use super::problem::Problem;
use super::text::{self, Reader};
use super::{Schedule, file};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Maintenance {
    pub schedule: Schedule,
    pub length: Duration,
    pub by: Option<String>,
    pub reason: Option<String>,
}

impl Maintenance {
    /// The start and end of the first one that is not over at `time`.
    pub fn next(&self, time: DateTime<Utc>) -> Option<[DateTime<Utc>; 2]> {
        let start = self.schedule.turn_after(time - self.length);
        let end = start.checked_add_signed(chrono::TimeDelta::from_std(self.length).ok()?)?;
        Some([start, end])
    }
}

pub(super) fn validate(
    section: &file::Maintenance,
    timezone: Tz,
    reader: &Reader,
) -> Result<Maintenance, Problem> {
    let timezone = reader
        .optional(&section.timezone, text::timezone)?
        .unwrap_or(timezone);
    Ok(Maintenance {
        schedule: reader.read(&section.schedule, |text| {
            Schedule::by_the_clock(text, timezone)
        })?,
        length: reader.read(&section.r#for, text::positive_duration)?,
        by: reader.optional(&section.by, text::non_empty)?,
        reason: reader.optional(&section.reason, text::non_empty)?,
    })
}
