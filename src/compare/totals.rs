//! From counts to a report.

use super::RowLayout;
use crate::model::{ColumnCounts, Cost, Difference, Outcome, Report, RowCounts};

/// What a comparison has counted.
#[derive(Default)]
pub(crate) struct Totals {
    pub rows: RowCounts,
    /// For each compared cell.
    pub mismatching: Vec<u64>,
    pub samples: Vec<Difference>,
    /// The differing keys that have several rows on a side.
    pub repeated_keys: u64,
}

impl Totals {
    /// The report of a comparison that ran to its end.
    pub(crate) fn into_report(
        self,
        layout: &RowLayout,
        mut notes: Vec<String>,
        cost: Cost,
    ) -> Report {
        notes.splice(..0, layout.spelling_notes(&self.samples));
        match self.repeated_keys {
            0 => {}
            1 => notes.push("1 differing key has duplicate rows".to_owned()),
            keys => notes.push(format!("{keys} differing keys have duplicate rows")),
        }
        let rows = self.rows;
        let column = |at: usize| ColumnCounts {
            name: layout.name(at).to_owned(),
            matching: rows.unchanged + rows.changed - self.mismatching[at],
            mismatching: self.mismatching[at],
            ..ColumnCounts::default()
        };
        Report {
            format: 1,
            outcome: if rows.different() == 0 && layout.absent.is_empty() {
                Outcome::Equal
            } else {
                Outcome::Different
            },
            key: layout.names(0..layout.key_width),
            rows,
            difference_ratio: rows.ratio(),
            columns: (layout.key_width..layout.compared_width)
                .map(column)
                .collect(),
            absent_columns: layout.absent.clone(),
            added_columns: layout.added.clone(),
            retyped_columns: layout.retyped(),
            truncated: rows.different() > self.samples.len() as u64,
            differences: self.samples,
            notes,
            cost,
            ..Report::default()
        }
    }
}
