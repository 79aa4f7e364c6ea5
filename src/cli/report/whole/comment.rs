//! The report on dbt's models, as one comment on a pull request.

use super::lines::{Line, Status, Weight};
use super::{Cause, Compared, Gap, Whole};
use crate::cli::report::abridged;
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
    /// With as many of the samples as fit.
    pub fn comment(&self) -> String {
        let mut comments = [100, 10, 1]
            .into_iter()
            .map(|samples| self.comment_with(samples));
        let whole = comments.find(|it| !it.ends_with(LEFT_OUT));
        whole.unwrap_or_else(|| self.comment_with(0))
    }

    fn comment_with(&self, samples: usize) -> String {
        let lines = self.lines();
        let changed = Vec::from_iter(lines.iter().filter(|it| it.weight <= Weight::Doubts));
        let table = (!changed.is_empty()).then(|| TABLE.to_owned());
        let rows = changed.iter().map(|line| self.row(line));
        let sections = changed.iter().map(|line| self.section(line, samples));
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

    fn section(&self, line: &Line, samples: usize) -> String {
        let is_failure = |it: &Gap| it.table == line.table && it.cause == Cause::Failure;
        let text = match line.compared {
            Some(compared) => changes(compared, samples),
            // A database's error may quote a value or an address.
            None if self.gaps.iter().any(is_failure) => {
                "The log of `rowdrift dbt` says why.\n".to_owned()
            }
            None => plain(&line.text) + "\n",
        };
        match text.is_empty() {
            true => text,
            false => format!("\n#### {}\n\n{text}", plain(line.table)),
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
    samples: usize,
) -> String {
    let report = &abridged(report, samples);
    let reasons = reasons
        .iter()
        .map(|it| format!("- **Found:** {}\n", plain(it)));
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
