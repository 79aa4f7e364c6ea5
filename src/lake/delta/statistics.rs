//! What the log says of the values in a data file.

use std::collections::HashMap;

use arrow::datatypes::{DataType, TimeUnit};
use chrono_tz::Tz;
use compact_str::CompactString;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::lake::Bounds;
use crate::model::Timestamp;

/// Writers cut text to so many characters, and not all of them then raise the upper end.
const LONGEST_TEXT: usize = 32;
const DAY_IN_NANOS: i128 = 86_400_000_000_000;

/// Writers may leave out any of it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Stats<'a> {
    pub num_records: Option<u64>,
    #[serde(borrow)]
    min_values: HashMap<String, &'a RawValue>,
    #[serde(borrow)]
    max_values: HashMap<String, &'a RawValue>,
    #[serde(borrow)]
    null_count: HashMap<String, &'a RawValue>,
}

/// The bounds of one column, in little memory.
pub(super) struct Recorded {
    ends: Ends,
    may_be_null: bool,
}

enum Ends {
    Counts([i64; 2]),
    Texts(Box<[CompactString; 2]>),
}

impl Stats<'_> {
    pub(super) fn of(&self, name: &str, kind: &DataType) -> Option<Recorded> {
        let [low, high] =
            [self.min_values.get(name)?, self.max_values.get(name)?].map(|it| it.get());
        let text = |json| serde_json::from_str::<CompactString>(json).ok();
        let time = |json, nanos: i128| {
            let time = Timestamp::parse(&text(json)?, Tz::UTC)?.as_nanos();
            // Before 1970, writers disagree on calendars and on which way to cut.
            i64::try_from(time / nanos).ok().filter(|_| time >= 0)
        };
        let ends = match kind {
            _ if kind.is_integer() => Ends::Counts([low.parse().ok()?, high.parse().ok()?]),
            DataType::Date32 => Ends::Counts([time(low, DAY_IN_NANOS)?, time(high, DAY_IN_NANOS)?]),
            // They are cut to the millisecond.
            DataType::Timestamp(TimeUnit::Microsecond, _) => {
                Ends::Counts([time(low, 1_000)?, time(high, 1_000)?.checked_add(999)?])
            }
            _ if kind.is_string() => Ends::Texts(Box::new([
                text(low)?,
                text(high).filter(|it| it.len() < LONGEST_TEXT)?,
            ])),
            _ => return None,
        };
        let may_be_null = self.null_count.get(name).is_none_or(|it| it.get() != "0");
        Some(Recorded { ends, may_be_null })
    }
}

impl Recorded {
    pub(super) fn bounds(&self, kind: &DataType) -> Option<Bounds> {
        match &self.ends {
            Ends::Counts(ends) => Bounds::of_counts(*ends, kind, self.may_be_null),
            Ends::Texts(ends) => Bounds::of_bytes(
                ends.each_ref().map(|it| it.as_bytes()),
                kind,
                self.may_be_null,
            ),
        }
    }
}
