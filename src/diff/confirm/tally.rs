//! Counting findings into a report, and handing them to whoever listens.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;

use super::finding::Finding;
use crate::compare::{Keyed, Totals};
use crate::diagnose::{Agreeing, Disclosure, Evidence, Origin};
use crate::diff::materialize::Materialized;
use crate::diff::plan::Plan;
use crate::diff::{Bookmark, Event, Progress};
use crate::model::{Algorithm, Cost, Difference, Key, Outcome, Report, RowCounts, Sides};
use crate::verdict::Standing;

/// More would say little more about so few differences, and the daemon keeps them between runs.
const AGREEING_PER_CASE: usize = 100;
/// The memory of the findings that are handed on together.
const PUBLISHED_WEIGHT: usize = if cfg!(test) { 1 << 11 } else { 2 << 20 };
/// The samples end once they take so much memory.
const SAMPLES_WEIGHT: usize = 24 << 20;

pub(crate) struct Tally {
    plan: Arc<Plan>,
    pub progress: Progress,
    totals: Totals,
    evidence: Evidence,
    pub agreeing: Agreeing,
    /// The cells in which unverified rows differed.
    busy_cells: BTreeSet<usize>,
    pub materialized: Option<Materialized>,
    is_blank: bool,
    unpublished: Vec<Event>,
    unpublished_weight: usize,
    samples_weight: usize,
    listener: mpsc::Sender<Vec<Event>>,
}

impl Tally {
    pub(crate) fn new(
        plan: Arc<Plan>,
        progress: Progress,
        listener: mpsc::Sender<Vec<Event>>,
    ) -> Self {
        Self {
            totals: Totals {
                mismatching: vec![0; plan.layout.compared_width],
                ..Totals::default()
            },
            materialized: plan.purpose.materialize.clone().map(Materialized::new),
            evidence: Evidence::default(),
            agreeing: Agreeing::default(),
            busy_cells: BTreeSet::new(),
            is_blank: true,
            unpublished: Vec::new(),
            unpublished_weight: 0,
            samples_weight: 0,
            listener,
            progress,
            plan,
        }
    }

    fn rows_to_limit(&self) -> u64 {
        self.plan.options.limit.map_or(u64::MAX, |limit| {
            limit.saturating_sub(self.totals.rows.different())
        })
    }

    pub(crate) fn has_reached_limit(&self) -> bool {
        self.rows_to_limit() == 0
    }

    /// Whether it has been handed no row at all.
    pub(crate) fn is_blank(&self) -> bool {
        self.is_blank && self.totals.rows.examined() == 0
    }

    /// Takes over what an earlier run had counted.
    pub(crate) fn start_from(&mut self, rows: RowCounts) {
        self.totals.rows = rows;
        self.progress.add_rows(rows.examined());
    }

    /// A key that is the whole row is row data, which a bookmark must not hold.
    pub(crate) async fn reach(&mut self, place: &Key) {
        if self.plan.purpose.stores_keys && !self.plan.layout.whole_row_key {
            let bookmark = Bookmark::new(&self.plan, place, self.totals.rows);
            self.unpublished.push(Event::Reached(bookmark));
            self.publish().await;
        }
    }

    pub(crate) fn add_unchanged(&mut self, rows: u64) {
        self.totals.rows.unchanged += rows;
        self.totals.rows.source += rows;
        self.totals.rows.target += rows;
    }

    /// Takes a judged suspect, also one that turned out to be equal.
    pub(crate) async fn add(&mut self, finding: Finding) {
        self.unpublished_weight += finding.suspect.weight();
        self.take(finding);
        if self.unpublished_weight >= PUBLISHED_WEIGHT {
            self.publish().await;
        }
    }

    fn take(&mut self, mut finding: Finding) {
        self.is_blank = false;
        if self.has_reached_limit() {
            return;
        }
        if finding.in_scan() {
            let mismatches = finding.mismatches.iter();
            let differing = mismatches.filter(|it| it.rows.source.is_some()).count();
            let equal = finding.suspect.rows.source.len() - differing;
            self.add_unchanged(equal.saturating_sub(finding.suspect.counted()) as u64);
            if finding.standing() == Standing::Confirmed {
                finding
                    .mismatches
                    .truncate(self.rows_to_limit().try_into().unwrap_or(usize::MAX));
            }
            self.count(&finding);
        }
        let origin = Origin {
            is_unconfirmed: finding.standing() != Standing::Confirmed,
            is_outside_scan: !finding.in_scan(),
            ..Origin::default()
        };
        if origin.is_reported() || self.plan.purpose.keeps_evidence {
            finding.add_to(&mut self.evidence, origin);
        }
        if !finding.mismatches.is_empty() && !self.listener.is_closed() {
            self.unpublished.push(Event::Found(Box::new(finding)));
        }
    }

    fn count(&mut self, finding: &Finding) {
        let is_confirmed = finding.standing() == Standing::Confirmed;
        for mismatch in &finding.mismatches {
            self.totals.rows.source += u64::from(mismatch.rows.source.is_some());
            self.totals.rows.target += u64::from(mismatch.rows.target.is_some());
            if is_confirmed {
                self.totals.rows.count(mismatch.kind());
                for at in &mismatch.columns {
                    self.totals.mismatching[*at] += 1;
                }
            } else if finding.standing() == Standing::Unverified {
                self.totals.rows.unverified += 1;
                self.busy_cells.extend(&mismatch.columns);
            } else {
                self.totals.rows.in_flight += 1;
            }
        }
        if is_confirmed && !finding.mismatches.is_empty() {
            self.totals.repeated_keys +=
                u64::from(finding.suspect.rows.iter().any(|rows| rows.len() > 1));
            let mut differences = finding.differences();
            while self.totals.samples.len() < self.plan.options.samples()
                && self.samples_weight < SAMPLES_WEIGHT
                && let Some(difference) = differences.next()
            {
                self.samples_weight += weight(&difference);
                self.totals.samples.push(difference);
            }
            if let Some(materialized) = &mut self.materialized {
                materialized.add(finding);
            }
        }
    }

    /// Waits for a slow listener. One that has left still gets its report.
    pub(crate) async fn publish(&mut self) {
        self.unpublished_weight = 0;
        self.progress.set_differences(self.totals.rows.different());
        if !self.unpublished.is_empty() {
            let events = std::mem::take(&mut self.unpublished);
            let _ = self.listener.send(events).await;
        }
        tokio::task::yield_now().await;
    }

    pub(crate) fn into_report(
        mut self,
        algorithm: Algorithm,
        took: Duration,
        more_notes: Vec<String>,
    ) -> Report {
        let inspection = self.plan.inspection();
        let notes = [inspection.notes, inspection.warnings, more_notes].concat();
        let usage = Sides::from_fn(|side| self.plan.readers[side].context.usage());
        let cost = Cost {
            seconds: took.as_secs_f64(),
            queries: usage.iter().map(|usage| usage.queries).sum(),
            rows_fetched: usage.iter().map(|usage| usage.rows).sum(),
            bytes_fetched: usage.iter().map(|usage| usage.bytes).sum(),
            bytes_billed: usage.iter().map(|usage| usage.billed_bytes).sum(),
            algorithm,
        };
        let stopped = self.has_reached_limit();
        let (layout, purpose) = (&self.plan.layout, &self.plan.purpose);
        self.evidence.settle();
        self.evidence.agreeing =
            (self.agreeing).into_rows(AGREEING_PER_CASE * self.evidence.cases().count());
        self.evidence.is_partial = stopped;
        let disclosure =
            (purpose.disclosure).unwrap_or(Disclosure::with_samples(self.plan.options.samples()));
        let diagnosis = (self.evidence).diagnose(layout, &self.totals, disclosure, |it| {
            it.origin.is_reported()
        });
        if purpose.keeps_evidence {
            self.progress.leave_evidence(self.evidence);
        }
        let mut report = self.totals.into_report(layout, notes, cost);
        diagnosis.add_to(&mut report);
        report.window = self.plan.window.cutoffs();
        if !self.busy_cells.is_empty() {
            let columns = self.plan.layout.names(self.busy_cells).join(", ");
            (report.notes).push(format!("the unverified rows last differed in {columns}"));
        }
        let (rows, max_unverified) = (report.rows, self.plan.options.max_unverified());
        let is_in_doubt = rows.in_flight > 0 && rows.unchanged == 0
            || rows.unverified as f64 / rows.examined().max(1) as f64 > max_unverified;
        if is_in_doubt && report.outcome == Outcome::Equal {
            report.outcome = Outcome::Incomplete;
        }
        if stopped {
            report.outcome = Outcome::Incomplete;
            report.notes.push(format!(
                "stopped at the limit of {} differing rows, so the counts are lower bounds",
                report.rows.different()
            ));
        }
        report
    }
}

/// About how much memory it takes.
fn weight(difference: &Difference) -> usize {
    let cells = difference.source.iter().chain(&difference.target).flatten();
    let cell = |(name, value): (&String, &Option<String>)| {
        4 * size_of::<String>() + 2 * name.len() + value.as_ref().map_or(0, String::len)
    };
    let key = difference.key.iter().flatten().map(String::len);
    cells.map(cell).chain(key).sum()
}
