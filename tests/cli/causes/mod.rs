//! Why rows differ.

mod examples;
mod pipelines;
mod planted;
mod plants;
mod table;

use rowdrift::Report;

use crate::common::Scratch;
use crate::fixture::diff;

fn diagnosed(source: &Scratch, target: &Scratch, flags: &[&str]) -> Report {
    let arguments = [
        source.url(),
        "orders",
        target.url(),
        "orders",
        "--report",
        "-",
    ];
    diff(&[&arguments, flags].concat()).report()
}

fn texts(report: &Report) -> Vec<&str> {
    report.causes.iter().map(|it| &*it.text).collect()
}

/// Just these causes, in order: each by its kind, its rows and a part of its text.
#[track_caller]
fn assert_causes(report: &Report, expected: &[(&str, u64, &str)]) {
    let fits = report
        .causes
        .iter()
        .zip(expected)
        .all(|(cause, (kind, rows, text))| {
            cause.kind.to_string() == *kind && cause.rows == *rows && cause.text.contains(text)
        });
    assert!(
        fits && report.causes.len() == expected.len(),
        "{:#?}",
        report.causes
    );
}
