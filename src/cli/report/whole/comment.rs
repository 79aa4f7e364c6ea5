//! The report on dbt's models, as one comment on a pull request.

use super::lines::{Line, Status, Weight};
use super::{Cause, Compared, Whole};
use crate::cli::report::markdown::{self, plain};
use crate::model::RowCounts;
use crate::text::{counted, some_of, thousands};

/// GitHub refuses a comment of more than 65,536 characters.
const MOST_BYTES: usize = 60_000;
const NAMES_SHOWN: usize = 50;
const TABLE: &str = "\n| Model | Result | Rows in production | Rows now | Changed | Removed | Added |\n|---|---|--:|--:|--:|--:|--:|\n";
const SIDES: &str = "\nThe source is production, and the target is this build.\n";
const LEFT_OUT: &str = "\nMore is left out to fit a comment. `--report` writes it all.\n";
/// The settings that are the same for each model of a run, and do not belong in public.
const PRIVATE: [&str; 2] = ["source", "target"];

impl Whole {
    pub fn comment(&self) -> String {
        let lines = self.lines();
        if lines.is_empty() {
            return "### No model was built, so nothing was compared\n".to_owned();
        }
        let changed = Vec::from_iter(lines.iter().filter(|it| it.weight <= Weight::Doubts));
        let table = (!changed.is_empty()).then(|| TABLE.to_owned());
        let rows = changed.iter().map(|line| self.row(line));
        let sections = changed.iter().map(|line| self.section(line));
        let has_sides = changed.iter().any(|it| it.compared.is_some());
        let pieces = table
            .into_iter()
            .chain(rows)
            .chain([self.remarks(&lines)])
            .chain(sections)
            .chain(has_sides.then(|| SIDES.to_owned()));
        let mut out = format!("### {}\n", self.headline());
        let mut is_whole = true;
        for piece in pieces {
            // One model with very many changes must not crowd out the others.
            let fits = out.len() + piece.len() <= MOST_BYTES;
            out.extend(fits.then_some(piece));
            is_whole &= fits;
        }
        out + if is_whole { "" } else { LEFT_OUT }
    }

    fn row(&self, line: &Line) -> String {
        let counts = line.compared.map(|it| {
            let RowCounts {
                source,
                target,
                changed,
                missing,
                extra,
                ..
            } = it.report.rows;
            [source, target, changed, missing, extra].map(thousands)
        });
        let (name, status) = (plain(line.table), line.status.word(self.gate));
        format!(
            "| {name} | {status} | {} |\n",
            counts.unwrap_or_default().join(" | ")
        )
    }

    /// What is said of several models at once.
    fn remarks(&self, lines: &[Line]) -> String {
        let mut remarks = indexmap::IndexMap::<String, Vec<&str>>::new();
        let mut say = |what: &str, model| remarks.entry(what.to_owned()).or_default().push(model);
        for line in lines.iter().filter(|it| it.status == Status::Passed) {
            say("As in production", line.table);
        }
        for table in self.tables.iter().filter(|it| it.error.is_none()) {
            if !table.has_key {
                say(
                    "No key, so whole rows were compared, and a changed row counts as removed and added",
                    &table.name,
                );
            }
            if table.report.rows == RowCounts::default() {
                say("Empty on both sides", &table.name);
            }
            let settings = self.settings.iter().chain(&table.settings);
            for (label, value) in settings.filter(|it| it.0 != "key" && !PRIVATE.contains(&&*it.0))
            {
                say(&format!("With {label} {value}"), &table.name);
            }
        }
        for gap in self.gaps.iter().filter(|it| it.cause == Cause::Remark) {
            say(&gap.reason, &gap.table);
        }
        let line = |(what, names): (String, Vec<&str>)| {
            format!(
                "- {}: {}\n",
                plain(&what),
                plain(&some_of(&names, NAMES_SHOWN))
            )
        };
        String::from("\n") + &String::from_iter(remarks.into_iter().map(line))
    }

    fn section(&self, line: &Line) -> String {
        let heading = format!("\n#### {}\n\n", plain(line.table));
        match line.compared {
            Some(compared) => heading + &changes(compared),
            None => heading + &plain(&line.text) + "\n",
        }
    }
}

fn changes(
    Compared {
        report,
        reasons,
        has_key,
        ..
    }: &Compared,
) -> String {
    let reasons = reasons
        .iter()
        .map(|it| format!("- **Change:** {}\n", plain(it)));
    let mut out = String::from_iter(reasons) + &markdown::causes(report);
    if *has_key {
        out += &format!("- **Key:** {}\n", plain(&report.key.join(", ")));
    }
    out += &markdown::columns(report);
    if !report.differences.is_empty() {
        let rows = counted(
            report.differences.len() as u64,
            "differing row",
            "differing rows",
        );
        let table = markdown::differences(report);
        out += &format!("\n<details><summary>{rows}</summary>\n{table}\n</details>\n");
    }
    out
}
