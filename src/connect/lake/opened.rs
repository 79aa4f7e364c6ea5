//! A dataset as one run sees it, with the run's filters.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use chrono_tz::Tz;

use crate::connect::{Slice, TableInfo};
use crate::lake::{Dataset, Filter};
use crate::model::{Error, Result, lock};

pub(super) struct Opened {
    pub dataset: Arc<dyn Dataset>,
    pub zone: Tz,
    /// Each is compiled once, so that `now()` is the same in every read.
    filters: Mutex<HashMap<String, Filter>>,
}

impl Opened {
    pub(super) fn new(dataset: Arc<dyn Dataset>, zone: Tz) -> Self {
        Self {
            dataset,
            zone,
            filters: Mutex::default(),
        }
    }

    pub(super) fn of(table: &TableInfo) -> Result<&Self> {
        let opened = table.opened.as_deref();
        opened
            .and_then(|opened| opened.downcast_ref())
            .ok_or_else(|| Error::invalid("the table was described by another engine"))
    }

    pub(super) fn filter(&self, sql: Option<&String>) -> Result<Option<Filter>> {
        let Some(sql) = sql else {
            return Ok(None);
        };
        let mut filters = lock(&self.filters);
        if !filters.contains_key(sql) {
            let filter = Filter::new(sql, &self.dataset.schema(), self.zone)?;
            filters.insert(sql.clone(), filter);
        }
        Ok(filters.get(sql).cloned())
    }

    /// The bounds of a slice are numbers of parts.
    pub(super) fn within(&self, slice: &Slice) -> Range<usize> {
        let after = |bound| Slice::page(bound).map(|part| part as usize + 1);
        after(&slice.after).unwrap_or(0)..after(&slice.up_to).unwrap_or(self.dataset.parts())
    }

    /// The part that holds the last of a slice's first `rows` rows, if more parts follow.
    pub(super) fn cut(&self, slice: &Slice, mut rows: u64) -> Option<usize> {
        let parts = self.within(slice);
        (parts.start..parts.end.saturating_sub(1)).find(|part| {
            rows = rows.saturating_sub(self.dataset.rows(*part).unwrap_or(u64::MAX));
            rows == 0
        })
    }
}
