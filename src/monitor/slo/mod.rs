//! Whether a pair's figures are within its SLO.

pub(super) mod budget;
pub(super) mod figures;
pub(super) mod past;
pub(super) mod pipeline;
pub(super) mod rebuilding;

use std::fmt;

use crate::alert::Sizes;
use crate::config::{Pair, Share};
use crate::text::{counted, percent, thousands};
use figures::Figures;

/// One way in which the SLO is missed. It displays as a phrase that says by how much.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Breach {
    AbsentTable,
    AbsentColumns(Vec<String>),
    TooFewRows {
        rows: u64,
        required: u64,
    },
    HardDeletes {
        open: u64,
        allowed: u64,
    },
    Difference {
        in_window: bool,
        different: u64,
        total: u64,
        allowed: Share,
    },
}

/// Empty when the pair is within its SLO.
pub(crate) fn breaches(pair: &Pair, figures: &Figures) -> Vec<Breach> {
    if figures.absent_table {
        return vec![Breach::AbsentTable];
    }
    let slo = &pair.slo;
    let mut breaches = Vec::new();
    if !figures.absent_columns.is_empty() {
        breaches.push(Breach::AbsentColumns(figures.absent_columns.clone()));
    }
    if let Some(rows) = source_rows(pair, figures).filter(|&rows| rows < slo.min_rows) {
        breaches.push(Breach::TooFewRows {
            rows,
            required: slo.min_rows,
        });
    }
    if let Some(allowed) = slo
        .max_hard_deletes
        .filter(|&allowed| figures.hard_deletes > allowed)
    {
        breaches.push(Breach::HardDeletes {
            open: figures.hard_deletes,
            allowed,
        });
    }
    for (in_window, scope) in [(false, &figures.full), (true, &figures.window)] {
        let Some(scope) = scope else { continue };
        let (different, total) = (scope.different.rows.total(), scope.total());
        if different >= slo.min_different_rows
            && slo.max_difference.is_exceeded_by(different, total)
        {
            breaches.push(Breach::Difference {
                in_window,
                different,
                total,
                allowed: slo.max_difference,
            });
        }
    }
    breaches
}

/// How bad these breaches are, so that an alert can tell when they have grown.
pub(crate) fn sizes(breaches: &[Breach]) -> Sizes {
    let mut sizes = Vec::new();
    for breach in breaches {
        match *breach {
            Breach::AbsentTable => sizes.push(("absent table".into(), 1)),
            Breach::AbsentColumns(ref names) => {
                sizes.extend(names.iter().map(|it| (format!("absent column {it}"), 1)))
            }
            Breach::TooFewRows { rows, required } => {
                sizes.push(("rows short of min_rows".into(), required - rows))
            }
            Breach::HardDeletes { open, .. } => sizes.push(("hard deletes".into(), open)),
            Breach::Difference { different, .. } => {
                sizes.push(("differing rows".into(), different))
            }
        }
    }
    // Of the two scopes, the larger stays.
    sizes.sort();
    Sizes::from_iter(sizes)
}

/// More rows are unverified than the SLO allows. It displays as a phrase that says by how much.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Unverified {
    in_window: bool,
    rows: u64,
    total: u64,
    allowed: Share,
}

impl Unverified {
    pub const WAYS_OUT: &str = "give the pair a key and an update_column with fractions of a second, \
        ignore the columns that never hold still, or raise slo.max_unverified";
}

pub(crate) fn unverified(pair: &Pair, figures: &Figures) -> Option<Unverified> {
    let shares = figures.scopes().map(|(name, scope)| Unverified {
        in_window: name == "window",
        rows: scope.unverified,
        total: scope.total(),
        allowed: pair.slo.max_unverified,
    });
    shares
        .filter(|it| it.allowed.is_exceeded_by(it.rows, it.total))
        .last()
}

impl fmt::Display for Unverified {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "{} of {}{} {} unverified ({}), more than the {} allowed",
            thousands(self.rows),
            counted(self.total, "row", "rows"),
            if self.in_window { " in the window" } else { "" },
            if self.rows == 1 { "is" } else { "are" },
            percent(self.rows as f64 / self.total as f64),
            self.allowed,
        )
    }
}

/// A quiet window is not an empty table, so a pair that counts its whole table is judged by that count.
fn source_rows(pair: &Pair, figures: &Figures) -> Option<u64> {
    if pair.has_sweeps() && figures.full.is_none() {
        return None;
    }
    figures.scopes().map(|(_, scope)| scope.source_rows).max()
}

impl fmt::Display for Breach {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::AbsentTable => formatter.write_str("the target lacks this table"),
            Self::AbsentColumns(ref columns) => {
                let plural = if columns.len() == 1 { "" } else { "s" };
                let columns = columns.join(", ");
                write!(formatter, "the target lacks the column{plural} {columns}")
            }
            Self::TooFewRows { rows, required } => {
                let [rows, required] = [rows, required].map(thousands);
                write!(
                    formatter,
                    "the source has {rows} of the {required} rows required"
                )
            }
            Self::HardDeletes { open, allowed } => {
                let open = counted(open, "hard delete", "hard deletes");
                write!(formatter, "{open}, with {} allowed", thousands(allowed))
            }
            Self::Difference {
                in_window,
                different,
                total,
                allowed,
            } => write!(
                formatter,
                "{} of {} rows{} {} ({}), {} more than the {allowed} allowed",
                thousands(different),
                thousands(total),
                if in_window { " in the window" } else { "" },
                if different == 1 { "differs" } else { "differ" },
                percent(different as f64 / total as f64),
                thousands(different - allowed.of(total)),
            ),
        }
    }
}
