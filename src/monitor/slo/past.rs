//! The record of a breach: what was wrong at its worst, and how it ended.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::figures::{Counts, Figures};
use super::{Breach, sizes};
use crate::config::{Pair, digest};
use crate::monitor::Time;
use crate::text::counted;

const COLUMNS_KEPT: usize = 10;

/// It is stored, and its JSON form is part of the API. It holds no key and no value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct BreachRecord {
    pub since: Time,
    pub ended: Option<Time>,
    pub ending: Option<String>,
    pub breaches: Vec<String>,
    #[serde(flatten)]
    pub rows: Counts,
    pub columns: BTreeMap<String, u64>,
}

/// A breach that has not ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct OpenBreach {
    pub record: BreachRecord,
    /// The largest of each of its [`sizes`], with the sentence that said so.
    worst: BTreeMap<String, (u64, String)>,
    /// What [`OpenBreach::end`] compares with.
    settings: String,
    accepted: u64,
}

impl OpenBreach {
    pub fn new(pair: &Pair, figures: &Figures, since: Time) -> Self {
        Self {
            record: BreachRecord {
                since,
                ended: None,
                ending: None,
                breaches: Vec::new(),
                rows: Counts::default(),
                columns: BTreeMap::new(),
            },
            worst: BTreeMap::new(),
            settings: settings(pair),
            accepted: figures.accepted,
        }
    }

    pub fn follow(&mut self, breaches: &[Breach], figures: &Figures) {
        for breach in breaches {
            for (name, size) in sizes(std::slice::from_ref(breach)) {
                if self.worst.get(&name).is_none_or(|(worst, _)| size > *worst) {
                    self.worst.insert(name, (size, breach.to_string()));
                }
            }
        }
        let record = &mut self.record;
        record.breaches = self.worst.values().map(|(_, text)| text.clone()).collect();
        record.breaches.dedup();
        for (_, scope) in figures.scopes() {
            if scope.different.rows.total() >= record.rows.total().max(1) {
                let columns = scope.different.worst_columns(COLUMNS_KEPT).into_iter();
                record.columns = columns
                    .map(|(name, rows)| (name.to_owned(), rows))
                    .collect();
                record.rows = scope.different.rows;
            }
        }
        self.accepted = self.accepted.min(figures.accepted);
    }

    pub fn end(self, pair: &Pair, figures: &Figures, now: Time) -> BreachRecord {
        let left = figures
            .scopes()
            .map(|(_, it)| it.different.rows.total())
            .max()
            .unwrap_or(0);
        let rows = |count: u64, one, many| (count > 0).then(|| counted(count, one, many));
        let remarks = [
            rows(
                figures.accepted.saturating_sub(self.accepted),
                "row was accepted",
                "rows were accepted",
            ),
            (self.settings != settings(pair))
                .then(|| "the pair's settings were changed".to_owned()),
            rows(
                figures.unverified,
                "row is unverified",
                "rows are unverified",
            ),
            rows(left, "row still differs", "rows still differ"),
        ];
        let remarks = Vec::from_iter(remarks.into_iter().flatten()).join(", ");
        self.end_as(
            if remarks.is_empty() {
                "it was repaired"
            } else {
                &remarks
            },
            now,
        )
    }

    pub fn end_as(self, ending: &str, now: Time) -> BreachRecord {
        BreachRecord {
            ended: Some(now),
            ending: Some(ending.to_owned()),
            ..self.record
        }
    }
}

/// A digest of all that decides whether the same tables breach.
fn settings(pair: &Pair) -> String {
    let (slo, comparison) = (&pair.slo, pair.comparison.stored_form());
    let counts = serde_json::json!([slo.max_hard_deletes, slo.min_different_rows, slo.min_rows]);
    digest(&format!("{} {counts} {comparison}", slo.max_difference), 12)
}
