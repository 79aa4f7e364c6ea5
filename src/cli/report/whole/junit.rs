//! The report as JUnit XML, for a CI server. A test case fails exactly where the verdict does.

use std::time::Duration;

use maud::html;

use super::lines::{Line, Status, Weight};
use super::{Compared, Gate, Whole};
use crate::cli::report::Subject;
use crate::model::Report;
use crate::text;

const ROWS_SHOWN: usize = 20;

/// For a single comparison.
pub(in crate::cli::report) fn of_one(subject: &Subject, report: &Report) -> String {
    let mut whole = Whole::new(Gate::Equality);
    whole.during[0] -= Duration::from_secs_f64(report.cost.seconds);
    let name = subject.tables.source.clone();
    whole
        .tables
        .push(Compared::new(name, subject.clone(), report.clone()));
    junit(&whole)
}

pub(super) fn junit(whole: &Whole) -> String {
    let (lines, [started, _]) = (whole.lines(), whole.times());
    let count = |weight| lines.iter().filter(|it| it.weight == weight).count();
    let seconds = (whole.during[1] - whole.during[0]).as_seconds_f64();
    let suites = html! {
        testsuites name="rowdrift" tests=(lines.len()) failures=(count(Weight::Fails)) errors=(count(Weight::Doubts)) {
            testsuite name="rowdrift" tests=(lines.len()) failures=(count(Weight::Fails)) errors=(count(Weight::Doubts))
                skipped=(count(Weight::Shown)) timestamp=(started.trim_end_matches('Z')) time=(format!("{seconds:.3}")) {
                properties {
                    @for (name, value) in whole.facts() { property name=(text::line(&name)) value=(text::line(&value)) {} }
                    property name="verdict" value=(whole.headline()) {}
                }
                @for line in &lines {
                    @let (kind, message) = (line.status.word(whole.gate), text::line(&line.text));
                    @let details = Vec::from_iter(line.details(ROWS_SHOWN).iter().map(|it| text::line(it).into_owned())).join("\n");
                    @let seconds = line.compared.map_or(0.0, |it| it.report.cost.seconds);
                    "\n" testcase classname=(class(line)) name=(name(line)) time=(format!("{seconds:.3}")) {
                        @match line.weight {
                            Weight::Fails => failure type=(kind) message=(message) { (details) },
                            Weight::Doubts => error type=(kind) message=(message) { (details) },
                            Weight::Shown => skipped message=(message) {},
                            Weight::Passes => system-out { (message) },
                        }
                    }
                }
            }
        }
    };
    // XML has no way to write these two.
    let suites = suites
        .into_string()
        .replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{suites}\n")
}

fn class(line: &Line) -> &'static str {
    match line.status {
        Status::Structure => "structure",
        Status::NotCompared | Status::Excluded => "not compared",
        _ => "tables",
    }
}

/// A CI server follows a case by its name, so a table's stays the same whatever is found.
fn name(line: &Line) -> String {
    match class(line) {
        "tables" => text::line(line.table).into_owned(),
        _ => text::line(&format!("{}: {}", line.table, line.text)).into_owned(),
    }
}
