//! The report as lines of text, with the verdict last, where a terminal leaves it in sight.

use console::style;

use super::Whole;
use super::lines::{Line, Status, Weight};
use crate::cli::report::{describe_causes, describe_columns, describe_difference, grouped_notes};
use crate::model::Outcome;
use crate::text::{self, thousands};

/// Of the tables that pass. Half as many are shown of each kind of line that changes no verdict.
const MOST_SHOWN: usize = 24;

impl Whole {
    /// With up to `samples` differing rows for each table.
    pub fn terminal(&self, samples: usize) -> String {
        let notes = grouped_notes(
            self.tables.iter().map(|it| (it.name.as_str(), &it.report)),
            "tables",
        );
        self.list(&self.lines(), samples) + &notes + &self.last_line()
    }

    /// The lines that no comparison has printed already.
    pub fn findings(&self) -> String {
        let mut lines = self.lines();
        lines.retain(|it| {
            let is_table = it.compared.is_some() || it.status == Status::Failed;
            !is_table && (it.weight != Weight::Shown || it.status == Status::Structure)
        });
        self.list(&lines, 0)
    }

    pub fn last_line(&self) -> String {
        let headline = style(self.headline()).bold();
        match self.outcome() {
            Outcome::Equal => format!("{}\n", headline.green()),
            Outcome::Different => format!("{}\n", headline.red()),
            Outcome::Incomplete => format!("{}\n", headline.yellow()),
        }
    }

    fn list(&self, lines: &[Line], samples: usize) -> String {
        let mut out = String::new();
        for same in lines.chunk_by(|a, b| (a.status, a.weight) == (b.status, b.weight)) {
            let word = same[0].status.word(self.gate);
            let (label, most) = match same[0].weight {
                Weight::Fails => (style(word.to_uppercase()).red().bold(), usize::MAX),
                Weight::Doubts => (style(word.to_uppercase()).yellow().bold(), usize::MAX),
                Weight::Shown => (style(word.to_owned()).dim(), MOST_SHOWN / 2),
                Weight::Passes => (style(word.to_owned()).green(), MOST_SHOWN),
            };
            for line in same.iter().take(most) {
                let (table, text) = (style(text::line(line.table)).bold(), text::line(&line.text));
                out += &format!("{label:<12} {table}: {text}\n");
                for detail in line.details(samples) {
                    out += &format!("  {}\n", text::line(detail.trim_end()));
                }
            }
            if let more @ 1.. = same.len().saturating_sub(most) {
                out += &format!(
                    "{label:<12} and {} more; --report lists them all\n",
                    thousands(more as u64)
                );
            }
        }
        out
    }
}

impl Line<'_> {
    /// What is wrong with a table, and its first differing rows.
    pub(super) fn details(&self, samples: usize) -> Vec<String> {
        let Some(compared) = self.compared else {
            return Vec::new();
        };
        let report = &compared.report;
        let rows = report
            .differences
            .iter()
            .take(samples)
            .map(|it| describe_difference(report, it));
        let reasons = compared.reasons.iter().cloned();
        describe_causes(report)
            .chain(reasons)
            .chain(describe_columns(report))
            .chain(rows)
            .collect()
    }
}
