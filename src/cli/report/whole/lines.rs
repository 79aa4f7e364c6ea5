//! Every finding as a line with a weight. The verdict is the heaviest, so no format can show one without its reason.

use anyhow::bail;

use super::{Cause, Compared, Gate, Whole};
use crate::cli::Verdict;
use crate::cli::report::describe_counts;
use crate::model::Outcome;
use crate::text::counted;

/// The worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Status {
    Missing,
    Different,
    Failed,
    Unverified,
    Structure,
    Extra,
    NotCompared,
    Excluded,
    Passed,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Weight {
    Fails,
    Doubts,
    /// It is there to be read, and changes no verdict.
    Shown,
    Passes,
}

pub(super) struct Line<'a> {
    pub status: Status,
    pub weight: Weight,
    pub table: &'a str,
    pub text: String,
    /// Set if the line stands for a comparison that has ended.
    pub compared: Option<&'a Compared>,
}

impl Status {
    pub fn word(self, gate: Gate) -> &'static str {
        match (self, gate) {
            (Self::Missing, _) => "missing",
            (Self::Different, Gate::Slo) => "breached",
            (Self::Different, _) => "different",
            (Self::Failed, _) => "failed",
            (Self::Unverified, _) => "unverified",
            (Self::Structure, _) => "structure",
            (Self::Extra, Gate::Unchanged) => "new",
            (Self::Extra, _) => "extra",
            (Self::NotCompared, _) => "not compared",
            (Self::Excluded, _) => "excluded",
            (Self::Passed, Gate::Slo) => "ok",
            (Self::Passed, _) => "equal",
        }
    }

    /// What a headline says of one such line, and of several.
    fn phrases(self, gate: Gate) -> [&'static str; 2] {
        match (self, gate) {
            (Self::Missing, _) => ["table is missing", "tables are missing"],
            (Self::Different, Gate::Slo) => ["table misses its SLO", "tables miss their SLO"],
            (Self::Different, Gate::Unchanged) => ["model differs", "models differ"],
            (Self::Unverified, Gate::Unchanged) => [
                "model could not be verified",
                "models could not be verified",
            ],
            (Self::Extra, Gate::Unchanged) => ["model is new", "models are new"],
            (Self::Failed, Gate::Unchanged) => [
                "model could not be compared",
                "models could not be compared",
            ],
            (Self::Different, _) => ["table differs", "tables differ"],
            (Self::Failed, _) => [
                "table could not be compared",
                "tables could not be compared",
            ],
            (Self::Unverified, _) => [
                "table could not be verified",
                "tables could not be verified",
            ],
            (Self::Structure, _) => ["fault in the structure", "faults in the structure"],
            (Self::Extra, _) => [
                "table is only in the target",
                "tables are only in the target",
            ],
            _ => ["thing was not compared", "things were not compared"],
        }
    }
}

impl Weight {
    pub fn outcome(self) -> Outcome {
        match self {
            Self::Fails => Outcome::Different,
            Self::Doubts => Outcome::Incomplete,
            Self::Shown | Self::Passes => Outcome::Equal,
        }
    }
}

impl Compared {
    pub(super) fn status(&self) -> Status {
        match (&self.error, self.is_wrong, self.is_in_doubt) {
            (Some(_), ..) => Status::Failed,
            (_, true, _) => Status::Different,
            (.., true) => Status::Unverified,
            _ => Status::Passed,
        }
    }
}

impl Whole {
    /// The worst first.
    pub(super) fn lines(&self) -> Vec<Line<'_>> {
        let at_cutover = |weight| {
            if self.gate == Gate::Cutover {
                weight
            } else {
                Weight::Shown
            }
        };
        let line = |status, weight, table, text: &str| Line {
            status,
            weight,
            table,
            text: text.to_owned(),
            compared: None,
        };
        let missing = self
            .missing
            .iter()
            .map(|it| line(Status::Missing, Weight::Fails, it, "the target lacks it"));
        let extra = self.extra.iter().map(|(name, text)| match self.gate {
            Gate::Unchanged => line(Status::Extra, Weight::Fails, name, text),
            _ => line(Status::Extra, at_cutover(Weight::Fails), name, text),
        });
        let tables = self
            .tables
            .iter()
            .filter(|it| it.error.is_none())
            .map(|it| {
                let weight = match it.status() {
                    Status::Passed => Weight::Passes,
                    Status::Different => Weight::Fails,
                    _ => Weight::Doubts,
                };
                Line {
                    compared: Some(it),
                    ..line(
                        it.status(),
                        weight,
                        &it.name,
                        &describe_counts(it.report.rows),
                    )
                }
            });
        let flaws = self.flaws.iter().map(|(table, flaw)| {
            let weight = if flaw.counts() {
                at_cutover(Weight::Fails)
            } else {
                Weight::Shown
            };
            let remark = match weight {
                _ if flaw.waived => " (waived)".to_owned(),
                // The kind is what a waiver names.
                Weight::Fails => format!(" ({})", flaw.kind),
                _ => String::new(),
            };
            line(
                Status::Structure,
                weight,
                table,
                &format!("{}{remark}", flaw.text),
            )
        });
        let gaps = self.gaps.iter().map(|gap| {
            let (status, weight) = match gap.cause {
                Cause::Excluded => (Status::Excluded, Weight::Shown),
                Cause::Unpaired => (Status::NotCompared, at_cutover(Weight::Fails)),
                Cause::Unread => (Status::NotCompared, at_cutover(Weight::Doubts)),
                Cause::Remark => (Status::NotCompared, Weight::Shown),
                Cause::Doubt if self.gate == Gate::Slo => (Status::NotCompared, Weight::Shown),
                Cause::Doubt => (Status::NotCompared, Weight::Doubts),
                Cause::Failure | Cause::Unfit => (Status::Failed, Weight::Doubts),
            };
            let column = gap
                .column
                .as_ref()
                .map_or(String::new(), |it| format!("the column {it}: "));
            line(status, weight, &gap.table, &(column + &gap.reason))
        });
        let mut lines = Vec::from_iter(missing.chain(tables).chain(extra).chain(flaws).chain(gaps));
        lines.sort_by_key(|it| (it.weight.max(Weight::Doubts), it.status));
        lines
    }

    pub(super) fn outcome(&self) -> Outcome {
        let heaviest = self.lines().iter().map(|it| it.weight).min();
        // A change may well touch no model.
        let of_nothing = if self.gate == Gate::Unchanged {
            Weight::Shown
        } else {
            Weight::Doubts
        };
        heaviest.unwrap_or(of_nothing).outcome()
    }

    /// A pair that is within its SLO need not be equal.
    pub(super) fn outcome_of_rows(&self) -> Outcome {
        let has = |outcome| self.tables.iter().any(|it| it.report.outcome == outcome);
        let worst = [Outcome::Different, Outcome::Incomplete].into_iter();
        let mut worst = worst.filter(|it| *it == self.outcome() || has(*it));
        worst.next().unwrap_or(Outcome::Equal)
    }

    /// The verdict in one line.
    pub(super) fn headline(&self) -> String {
        let outcome = self.outcome();
        let word = match (self.gate, outcome) {
            (Gate::Cutover, Outcome::Equal) => "Go",
            (Gate::Cutover, _) => "No go",
            (Gate::Slo, Outcome::Equal) => "Within the SLO",
            (Gate::Slo, Outcome::Different) => "Breached",
            (_, Outcome::Equal) => "Equal",
            (_, Outcome::Different) => "Different",
            (_, Outcome::Incomplete) => "Incomplete",
        };
        if outcome != Outcome::Equal {
            return format!("{word}: {}", self.count(|it| it.weight <= Weight::Doubts));
        }
        if self.tables.is_empty() {
            return "No model was built, so nothing was compared".to_owned();
        }
        let rows = self
            .tables
            .iter()
            .map(|it| it.report.rows.unchanged + it.report.rows.different());
        let [one, many] = match self.gate {
            Gate::Unchanged => ["model", "models"],
            _ => ["table", "tables"],
        };
        let (tables, rows) = (
            counted(self.tables.len() as u64, one, many),
            counted(rows.sum(), "row", "rows"),
        );
        let all = match self.gate {
            Gate::Cutover => {
                format!("no difference in {tables} with {rows}, and the structure holds")
            }
            _ => format!("{tables} with {rows}"),
        };
        let excluded = self.gaps.iter().filter(|it| it.cause == Cause::Excluded);
        let columns = excluded.clone().filter(|it| it.column.is_some()).count();
        let counts = [
            (excluded.count() - columns, one, many),
            (columns, "column", "columns"),
        ];
        let excluded = counts
            .into_iter()
            .filter(|it| it.0 > 0)
            .map(|(count, one, many)| counted(count as u64, one, many));
        let excluded = Some(Vec::from_iter(excluded).join(" and ")).filter(|it| !it.is_empty());
        let waived = self.flaws.iter().filter(|(_, it)| it.waived).count() as u64;
        let waived = (waived > 0).then(|| counted(waived, "finding waived", "findings waived"));
        match Vec::from_iter(
            excluded
                .map(|it| it + " excluded")
                .into_iter()
                .chain(waived),
        )
        .join(", ")
        {
            apart if apart.is_empty() => format!("{word}: {all}"),
            apart => format!("{word}: {all} ({apart})"),
        }
    }

    fn count(&self, is_counted: impl Fn(&Line) -> bool) -> String {
        let lines = Vec::from_iter(self.lines().into_iter().filter(is_counted));
        let phrase = |same: &[Line]| {
            let [one, many] = same[0].status.phrases(self.gate);
            counted(same.len() as u64, one, many)
        };
        Vec::from_iter(lines.chunk_by(|a, b| a.status == b.status).map(phrase)).join(", ")
    }

    /// As in `check`, a table that could not be compared makes it an error, whatever the others show.
    pub fn verdict(&self) -> anyhow::Result<Verdict> {
        let failed = self.count(|it| it.status == Status::Failed);
        match self.outcome() {
            _ if !failed.is_empty() => bail!(failed),
            Outcome::Equal => Ok(Verdict::Pass),
            Outcome::Different => Ok(Verdict::Fail),
            Outcome::Incomplete => bail!(
                "there is no verdict: {}",
                self.count(|it| it.weight == Weight::Doubts)
            ),
        }
    }
}
