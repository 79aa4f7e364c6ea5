//! Putting a report together.

use super::gap::has_gap;
use super::plan::Plan;
use super::retyped;
use super::samples::ColumnFindings;
use crate::compare::{RowPair, Totals};
use crate::diagnose::{Disclosure, Evidence, Origin};
use crate::model::{Cost, Difference, Report, Row, RowCounts, Sides};

/// What was found in bulk, and then row by row.
pub(super) struct ReportBuilder<'a> {
    plan: &'a Plan,
    pub rows: RowCounts,
    /// The differing keys that have several rows on a side.
    pub repeated_keys: u64,
    pub evidence: Evidence,
    /// For each compared cell.
    columns: Vec<ColumnFindings>,
    differences: Vec<(Row, Difference)>,
    /// How many of those were added row by row.
    sampled: usize,
}

impl<'a> ReportBuilder<'a> {
    pub(super) fn new(
        plan: &'a Plan,
        rows: RowCounts,
        columns: Vec<ColumnFindings>,
        differences: Vec<(Row, Difference)>,
    ) -> Self {
        Self {
            plan,
            rows,
            repeated_keys: 0,
            evidence: Evidence::default(),
            columns,
            differences,
            sampled: 0,
        }
    }

    /// Counts one more differing row, whose key may be `on_both_sides`. They must come in the order of their keys.
    pub(super) fn add(&mut self, pair: &RowPair<'_>, on_both_sides: bool) {
        let layout = &self.plan.layout;
        let key = pair.key(layout.key_width);
        self.rows.count(pair.kind);
        let origin = Origin {
            is_duplicate: on_both_sides,
            ..Origin::default()
        };
        (self.evidence).add(layout, pair, self.rows.different() as usize, origin);
        if self.sampled < self.plan.samples {
            (self.differences).push((key.to_vec(), pair.difference(layout)));
            self.sampled += 1;
        }
        if let Some((source, target)) = pair.source.zip(pair.target) {
            for &at in pair.differing {
                let values = Sides::new(&source[at], &target[at]);
                self.columns[at].add(key, values, has_gap(&layout.rules[at]));
            }
        }
    }

    pub(super) fn into_report(mut self, cost: Cost) -> Report {
        let (plan, mut rows) = (self.plan, self.rows);
        rows.source = rows.unchanged + rows.changed + rows.missing;
        rows.target = rows.unchanged + rows.changed + rows.extra;
        self.differences.sort_by(|(a, _), (b, _)| a.cmp(b));
        let differences = self.differences.into_iter().take(plan.samples);
        let totals = Totals {
            rows,
            mismatching: self.columns.iter().map(|it| it.mismatching).collect(),
            samples: differences.map(|(_, difference)| difference).collect(),
            repeated_keys: self.repeated_keys,
        };
        self.evidence.settle();
        let diagnosis = (self.evidence).diagnose(
            &plan.layout,
            &totals,
            Disclosure::with_samples(plan.samples),
            |_| true,
        );
        let mut report = totals.into_report(&plan.layout, plan.notes(), cost);
        diagnosis.add_to(&mut report);
        report.retyped_columns = retyped::columns(plan);
        for (at, counts) in plan.values().zip(&mut report.columns) {
            std::mem::take(&mut self.columns[at]).describe(plan, at, counts);
        }
        report
    }
}
