//! Counting findings into a report, and handing them to whoever listens.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;

use super::finding::{Finding, Standing};
use super::materialize::Materialized;
use super::plan::Plan;
use super::run::Progress;
use crate::model::{Algorithm, ColumnCounts, Cost, Difference, Outcome, Report, RowCounts};

pub(super) struct Tally {
    plan: Arc<Plan>,
    progress: Progress,
    rows: RowCounts,
    /// For each compared cell.
    mismatching: Vec<u64>,
    samples: Vec<Difference>,
    repeated_keys: u64,
    pub materialized: Option<Materialized>,
    unpublished: Vec<Finding>,
    listener: mpsc::Sender<Vec<Finding>>,
}

impl Tally {
    pub(super) fn new(
        plan: Arc<Plan>,
        progress: Progress,
        listener: mpsc::Sender<Vec<Finding>>,
    ) -> Self {
        Self {
            rows: RowCounts::default(),
            mismatching: vec![0; plan.layout.compared_width],
            samples: Vec::new(),
            repeated_keys: 0,
            materialized: plan.settings.materialize.clone().map(Materialized::new),
            unpublished: Vec::new(),
            listener,
            progress,
            plan,
        }
    }

    fn rows_to_limit(&self) -> u64 {
        self.plan.settings.limit.map_or(u64::MAX, |limit| {
            limit.saturating_sub(self.rows.different())
        })
    }

    pub(super) fn has_reached_limit(&self) -> bool {
        self.rows_to_limit() == 0
    }

    pub(super) fn add_unchanged(&mut self, rows: u64) {
        self.rows.unchanged += rows;
        self.rows.source += rows;
        self.rows.target += rows;
    }

    /// Takes a judged suspect, also one that turned out to be equal.
    pub(super) fn add(&mut self, mut finding: Finding) {
        if self.has_reached_limit() {
            return;
        }
        if finding.in_scan() {
            let differing = finding
                .mismatches
                .iter()
                .filter(|mismatch| mismatch.rows.source.is_some())
                .count();
            let equal = finding.suspect.rows.source.len() - differing;
            self.add_unchanged(equal.saturating_sub(finding.suspect.counted()) as u64);
            if finding.standing() == Standing::Settled {
                finding
                    .mismatches
                    .truncate(self.rows_to_limit().try_into().unwrap_or(usize::MAX));
            }
            self.count(&finding);
        }
        if !finding.mismatches.is_empty() && !self.listener.is_closed() {
            self.unpublished.push(finding);
        }
    }

    fn count(&mut self, finding: &Finding) {
        let is_settled = finding.standing() == Standing::Settled;
        for mismatch in &finding.mismatches {
            self.rows.source += u64::from(mismatch.rows.source.is_some());
            self.rows.target += u64::from(mismatch.rows.target.is_some());
            if is_settled {
                self.rows.count(mismatch.kind());
                mismatch
                    .columns
                    .iter()
                    .for_each(|at| self.mismatching[*at] += 1);
            } else {
                self.rows.in_flight += 1;
            }
        }
        if is_settled && !finding.mismatches.is_empty() {
            self.repeated_keys += u64::from(finding.suspect.rows.iter().any(|rows| rows.len() > 1));
            self.samples.extend(
                finding
                    .differences()
                    .take(self.plan.settings.samples - self.samples.len()),
            );
            self.materialized
                .iter_mut()
                .for_each(|materialized| materialized.add(finding));
        }
    }

    /// Waits for a slow listener. One that has left still gets its report.
    pub(super) async fn publish(&mut self) {
        self.progress.set_differences(self.rows.different());
        if !self.unpublished.is_empty() {
            let _ = self
                .listener
                .send(std::mem::take(&mut self.unpublished))
                .await;
        }
        tokio::task::yield_now().await;
    }

    pub(super) fn into_report(
        self,
        algorithm: Algorithm,
        took: Duration,
        more_notes: Vec<String>,
    ) -> Report {
        let (rows, stopped) = (self.rows, self.has_reached_limit());
        let inspection = self.plan.inspection();
        let mut notes = [inspection.notes, inspection.warnings, more_notes].concat();
        match self.repeated_keys {
            0 => {}
            1 => notes.push("1 differing key has duplicate rows".to_owned()),
            keys => notes.push(format!("{keys} differing keys have duplicate rows")),
        }
        if stopped {
            notes.push(format!(
                "stopped at the limit of {} differing rows, so the counts are lower bounds",
                rows.different()
            ));
        }
        let column = |(name, mismatching): (String, &u64)| ColumnCounts {
            name,
            matching: rows.unchanged + rows.changed - mismatching,
            mismatching: *mismatching,
        };
        let usage = self
            .plan
            .readers
            .iter()
            .map(|reader| reader.context.usage())
            .collect::<Vec<_>>();
        Report {
            format: 1,
            outcome: match (
                stopped,
                rows.different() + inspection.absent_columns.len() as u64,
            ) {
                (true, _) => Outcome::Incomplete,
                (false, 0) => Outcome::Equal,
                (false, _) => Outcome::Different,
            },
            columns: inspection
                .columns
                .into_iter()
                .zip(&self.mismatching[inspection.key.len()..])
                .map(column)
                .collect(),
            key: inspection.key,
            rows,
            difference_ratio: rows.ratio(),
            absent_columns: inspection.absent_columns,
            window: self.plan.window.cutoffs(),
            truncated: rows.different() > self.samples.len() as u64,
            differences: self.samples,
            notes,
            cost: Cost {
                seconds: took.as_secs_f64(),
                queries: usage.iter().map(|usage| usage.queries).sum(),
                rows_fetched: usage.iter().map(|usage| usage.rows).sum(),
                bytes_fetched: usage.iter().map(|usage| usage.bytes).sum(),
                algorithm,
            },
        }
    }
}
