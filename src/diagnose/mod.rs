//! Says why rows differ. It reads no table: it works on the [`Evidence`] that a comparison gathers on its way.
//!
//! A cause is a claim that has been tested on the rows, and that chance does not explain. No cause is better
//! than a wrong one.

mod agreeing;
mod chance;
mod columns;
mod evidence;
mod lone_rows;
mod places;
mod signs;
mod stretch;
mod values;
mod wording;

use std::cmp::Reverse;
use std::fmt;

use serde::{Deserialize, Serialize};

pub(crate) use agreeing::Agreeing;
pub(crate) use evidence::{Case, Evidence, Origin};
#[cfg(feature = "lake")]
pub(crate) use evidence::{Context, fill};

use crate::compare::{RowLayout, Totals};
use crate::model::{Cause, CauseKind, ColumnType, Kind, Report, Side, Value};
use crate::text::counted;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Diagnosis {
    pub causes: Vec<Cause>,
    pub unexplained_rows: u64,
}

impl Diagnosis {
    pub(crate) fn of(report: &Report) -> Self {
        Self {
            causes: report.causes.clone(),
            unexplained_rows: report.unexplained_rows,
        }
    }

    /// The first `most` causes, and what is left. Empty if no cause was found.
    pub(crate) fn lines(&self, most: usize) -> Vec<String> {
        let mut lines = Vec::from_iter(self.causes.iter().take(most).map(|it| it.text.clone()));
        if let more @ 1.. = self.causes.len() - lines.len() {
            lines.push(format!(
                "and {}",
                counted(more as u64, "more cause", "more causes")
            ));
        }
        if self.unexplained_rows > 0 && !lines.is_empty() {
            let is_sampled = self.causes.iter().any(|it| it.sampled);
            lines.push(format!(
                "none found for {}",
                Count {
                    rows: self.unexplained_rows,
                    is_sampled
                }
            ));
        }
        lines
    }

    pub(crate) fn add_to(self, report: &mut Report) {
        (report.causes, report.unexplained_rows) = (self.causes, self.unexplained_rows);
    }
}

/// The most that a cause's text may name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Disclosure {
    /// Offsets, factors and lengths.
    Figures,
    /// Also keys, and when rows were written.
    Keys,
    Values,
}

impl Disclosure {
    /// A report without samples holds no key and no value.
    pub(crate) fn with_samples(samples: usize) -> Self {
        if samples == 0 {
            Self::Figures
        } else {
            Self::Values
        }
    }
}

/// A diagnosis in the making.
struct Inquiry<'a> {
    layout: &'a RowLayout,
    totals: &'a Totals,
    evidence: &'a Evidence,
    disclosure: Disclosure,
    /// In the order of their keys.
    leads: Vec<Lead<'a>>,
    /// For each column, the leads that differ in it: how many, and their weight.
    in_columns: Vec<(usize, f64)>,
    causes: Vec<Cause>,
}

/// A case, and what is known of it so far.
struct Lead<'a> {
    case: &'a Case,
    /// How many rows it stands for.
    weight: f64,
    /// The differing columns that have no cause yet.
    open: Vec<usize>,
    is_explained: bool,
    /// False if it has a fault that hit every row which could show it.
    needs_place: bool,
}

#[derive(Clone, Copy)]
struct Count {
    rows: u64,
    is_sampled: bool,
}

impl Evidence {
    /// Explains the rows that `totals` counts, by the cases that are `among` them.
    pub(crate) fn diagnose(
        &self,
        layout: &RowLayout,
        totals: &Totals,
        disclosure: Disclosure,
        among: impl Fn(&Case) -> bool,
    ) -> Diagnosis {
        let lead = |case| Lead {
            case,
            weight: self.stands_for(case),
            open: case.cells.iter().map(|it| it.at).collect(),
            is_explained: false,
            needs_place: true,
        };
        let mut leads = Vec::from_iter(
            self.cases()
                .filter(|it| totals.rows.of(it.kind) > 0 && among(it))
                .map(lead),
        );
        leads.sort_unstable_by_key(|it| (&it.case.row, it.case.kind));
        let mut in_columns = vec![(0, 0.0); layout.compared_width];
        for (lead, at) in leads
            .iter()
            .flat_map(|lead| lead.open.iter().map(move |at| (lead, *at)))
        {
            in_columns[at] = (in_columns[at].0 + 1, in_columns[at].1 + lead.weight);
        }
        let inquiry = Inquiry {
            layout,
            totals,
            evidence: self,
            disclosure,
            leads,
            in_columns,
            causes: Vec::new(),
        };
        inquiry.conclude()
    }
}

impl<'a> Inquiry<'a> {
    fn conclude(mut self) -> Diagnosis {
        if !self.leads.is_empty() && !self.explain_empty_target() {
            self.explain_columns();
            self.explain_duplicates();
            self.explain_twins();
            let groups = [
                (Kind::Missing, false),
                (Kind::Changed, false),
                (Kind::Changed, true),
            ];
            let groups =
                groups.map(|group| self.leads_where(|it| (it.case.kind, it.is_explained) == group));
            groups.into_iter().for_each(|group| self.locate(group));
            let deleted = self.explain_hard_deletes();
            self.locate(deleted);
            self.explain_silent_writes();
        }
        let explained = [Kind::Changed, Kind::Missing, Kind::Extra].map(|kind| {
            let leads = self.leads_where(|it| it.case.kind == kind && it.is_explained);
            self.count(&leads, kind).rows
        });
        self.causes.sort_by_key(|cause| Reverse(cause.rows));
        Diagnosis {
            unexplained_rows: self.totals.rows.different() - explained.iter().sum::<u64>(),
            causes: self.causes,
        }
    }

    fn claim(&mut self, kind: CauseKind, column: Option<usize>, count: Count, text: String) {
        self.causes.push(Cause {
            kind,
            column: column.map(|at| self.layout.name(at).to_owned()),
            rows: count.rows,
            sampled: count.is_sampled,
            text,
        });
    }

    fn leads_where(&self, test: impl Fn(&Lead<'_>) -> bool) -> Vec<usize> {
        (0..self.leads.len())
            .filter(|lead| test(&self.leads[*lead]))
            .collect()
    }

    fn mark_explained(&mut self, leads: &[usize]) {
        leads
            .iter()
            .for_each(|lead| self.leads[*lead].is_explained = true);
    }

    /// How many rows these leads of one kind stand for.
    fn count(&self, leads: &[usize], kind: Kind) -> Count {
        let all = self.leads.iter().filter(|it| it.case.kind == kind);
        let all = all.fold((0, 0.0), |(leads, weight), it| {
            (leads + 1, weight + it.weight)
        });
        self.share(leads, all, self.totals.rows.of(kind))
    }

    /// The same, for leads that differ in one column.
    fn count_in_column(&self, leads: &[usize], at: usize) -> Count {
        self.share(leads, self.in_columns[at], self.totals.mismatching[at])
    }

    fn share(&self, leads: &[usize], (kept, weight): (usize, f64), rows: u64) -> Count {
        let own = leads
            .iter()
            .map(|lead| self.leads[*lead].weight)
            .sum::<f64>();
        Count {
            rows: (own / weight.max(1.0) * rows as f64).round() as u64,
            is_sampled: kept as u64 != rows,
        }
    }

    /// The column's values in the rows that agree.
    fn usual(&self, at: usize) -> impl Iterator<Item = &'a Value> + use<'a> {
        (self.evidence.agreeing.iter()).filter_map(move |row| row.get(at)?.as_ref())
    }

    /// Whether the target's column is a boolean, by its type or by its values.
    fn is_flag(&self, at: usize) -> bool {
        self.layout.columns[at].target.kind == ColumnType::Boolean
            || self
                .usual(at)
                .all(|it| matches!(*signs::typed(it), Value::Int(0 | 1) | Value::Null))
                && self.usual(at).any(|it| *signs::typed(it) == Value::Int(0))
    }

    fn is_time(&self, at: usize) -> bool {
        let own = self.leads.iter().filter_map(|it| it.value(at));
        let first = self.usual(at).chain(own).find(|it| !it.is_null());
        first.is_some_and(signs::is_time)
    }

    fn may_show(&self, at: usize, needed: Disclosure) -> bool {
        self.disclosure >= needed && !self.layout.masked.contains(&at)
    }
}

impl<'a> Lead<'a> {
    fn value(&self, at: usize) -> Option<&'a Value> {
        let known = self.case.row.get(at).and_then(Option::as_ref);
        known.or_else(|| Some(&self.case.cell(at)?.values.source))
    }

    /// The only side that has the row.
    fn side(&self) -> Option<Side> {
        match self.case.kind {
            Kind::Changed => None,
            Kind::Missing => Some(Side::Source),
            Kind::Extra => Some(Side::Target),
        }
    }
}

impl Count {
    fn times(self, factor: u64) -> Self {
        Self {
            rows: self.rows * factor,
            ..self
        }
    }

    /// `1,000 missing rows`.
    fn of(self, kind: Kind) -> String {
        self.to_string()
            .replacen(" row", &format!(" {kind} row"), 1)
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let basis = if self.is_sampled {
            " (from a sample)"
        } else {
            ""
        };
        write!(f, "{}{basis}", counted(self.rows, "row", "rows"))
    }
}
