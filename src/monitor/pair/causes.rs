//! Why a pair's open differences differ. Runs and looks bring the evidence, and the ledger says which of it counts.

use std::collections::{BTreeMap, HashMap};

use crate::compare::{RowLayout, Totals};
use crate::config::{Pair, RunKind};
use crate::diagnose::{Case, Diagnosis, Disclosure, Evidence, Origin};
use crate::diff::Finding;
use crate::model::RowCounts;
use crate::monitor::ledger::Ledger;
use crate::monitor::slo::figures::{Differences, Figures};

/// A wide table could otherwise store a thousand with each run.
pub(super) const MOST_CAUSES: usize = 20;

/// It holds values, so it is never stored. After a restart the stored diagnosis stands until runs replace it.
#[derive(Default)]
pub(super) struct Causes {
    /// Each schedule's last, since only its own agreeing rows are a measure for what a run finds.
    runs: BTreeMap<RunKind, RunEvidence>,
    /// What the last diagnosis was of, unless evidence has come since.
    diagnosed: Option<Differences>,
}

pub(crate) struct RunEvidence {
    pub layout: RowLayout,
    pub evidence: Evidence,
    pub rows: RowCounts,
}

impl Causes {
    pub fn take_run(&mut self, kind: RunKind, evidence: Option<RunEvidence>) {
        self.runs.remove(&kind);
        self.runs.extend(evidence.map(|it| (kind, it)));
        self.diagnosed = None;
    }

    /// A row that was missing while it was in flight may have arrived wrong.
    pub fn take_look(&mut self, finding: &Finding) {
        let layout = &finding.plan.layout;
        for run in self
            .runs
            .values_mut()
            .filter(|it| it.layout.columns == layout.columns)
        {
            let unseen = Origin {
                is_outside_scan: true,
                ..Origin::default()
            };
            let origin = run.evidence.forget(&finding.suspect.key).unwrap_or(unseen);
            finding.add_to(&mut run.evidence, origin);
            run.evidence.settle();
        }
        self.diagnosed = None;
    }

    pub fn follow(
        &mut self,
        pair: &Pair,
        ledger: &Ledger,
        figures: &mut Figures,
        before: Option<Differences>,
    ) {
        let open = figures.open();
        if open.rows.total() + figures.in_flight + figures.unverified + figures.accepted == 0 {
            self.runs.clear();
        }
        if self.diagnosed.as_ref() == Some(&open) {
            return;
        }
        // After a restart, a window's run cannot locate what a sweep had found.
        let stands = before.as_ref() == Some(&open) && !figures.diagnosis.causes.is_empty();
        let awaits_a_sweep = self.runs.len() < pair.schedules.len();
        match self.diagnose(ledger, &open, Disclosure::Keys) {
            Some(new)
                if stands
                    && awaits_a_sweep
                    && new.unexplained_rows > figures.diagnosis.unexplained_rows => {}
            Some(diagnosis) => {
                figures.diagnosis = diagnosis;
                figures.full_diagnosis = pair
                    .keep_values
                    .then(|| self.diagnose(ledger, &open, Disclosure::Values))
                    .flatten();
            }
            None if stands => {}
            None => figures.forget_causes(),
        }
        self.diagnosed = Some(open);
    }

    fn diagnose(
        &self,
        ledger: &Ledger,
        open: &Differences,
        disclosure: Disclosure,
    ) -> Option<Diagnosis> {
        if open.rows.total() == 0 {
            return None;
        }
        let entries = ledger
            .entries()
            .filter_map(|(_, it)| Some((Evidence::rank(&it.key.as_ref()?.0[..]), it.counts())));
        let counts = HashMap::<u64, bool>::from_iter(entries);
        let untracked = RowCounts::from(ledger.untracked().at_least().rows);
        let is_open = |case: &Case| {
            (counts.get(&case.origin.key_rank).copied()).unwrap_or(untracked.of(case.kind) > 0)
        };
        // The run that saw the most of them, and of those the one that found the most by itself.
        let reach = |run: &&RunEvidence| {
            let cases = run.evidence.cases().filter(|it| is_open(it));
            let rows = cases.map(|it| {
                run.evidence.stands_for(it) as u64 * if it.origin.is_outside_scan { 2 } else { 3 }
            });
            (
                rows.sum::<u64>(),
                run.evidence.agreeing.first().map(Vec::len),
            )
        };
        let run = self
            .runs
            .values()
            .max_by_key(reach)
            .filter(|it| reach(it).0 > 0)?;
        let mismatching = |at| open.columns.get(run.layout.name(at)).copied().unwrap_or(0);
        let totals = Totals {
            rows: RowCounts {
                source: run.rows.source,
                target: run.rows.target,
                unchanged: run.rows.unchanged,
                ..open.rows.into()
            },
            mismatching: (0..run.layout.compared_width).map(mismatching).collect(),
            ..Totals::default()
        };
        let mut diagnosis = run
            .evidence
            .diagnose(&run.layout, &totals, disclosure, is_open);
        diagnosis.causes.truncate(MOST_CAUSES);
        Some(diagnosis)
    }
}
