//! A report as JSON, CSV, Markdown, HTML or JUnit, and the wording that these share with the terminal.

mod brief;
mod csv;
mod destination;
mod earlier;
mod files;
mod html;
mod markdown;
mod page;
mod whole;

use console::truncate_str;
use indicatif::{DecimalBytes, HumanCount};
use serde::Serialize;

pub(super) use self::brief::{
    describe_causes, describe_columns, describe_counts, describe_difference, grouped_notes,
};
pub(super) use self::destination::{Destination, Format};
pub(super) use self::earlier::{is_report, is_stream, remove_stale, replaceable, start_of};
pub(super) use self::files::{Draft, Files};
pub(super) use self::html::for_notebook;
pub(super) use self::whole::{Examined, Gate, Whole, samples_for_each};
use crate::diagnose::Diagnosis;
use crate::diff::Diff;
use crate::model::{Cells, ColumnCounts, Difference, Outcome, Report, Side, Sides};
use crate::text;

/// Longer values are cut short in a table.
pub(super) const WIDEST_CELL: usize = 40;
const CAUSES_SHOWN: usize = 12;

/// What was compared. The URLs hold no password, and are empty where a name says it all.
#[derive(Clone)]
pub(super) struct Subject {
    pub urls: Sides<String>,
    pub tables: Sides<String>,
}

impl Subject {
    pub fn of(Diff { tables, .. }: &Diff) -> Self {
        Self {
            urls: Sides::from_fn(|side| tables[side].database().redacted_url().to_owned()),
            tables: Sides::from_fn(|side| tables[side].relation.name().to_owned()),
        }
    }
}

/// A copy with at most this many samples.
pub(super) fn abridged(report: &Report, samples: usize) -> Report {
    let mut report = report.clone();
    report.truncated |= report.differences.len() > samples;
    report.differences.truncate(samples);
    report
}

pub(super) fn json(value: &impl Serialize) -> String {
    let document =
        serde_json::to_string_pretty(value).expect("reports and records have only string keys");
    format!("{}\n", text::json(&document))
}

/// The verdict in one line.
pub(super) fn headline(report: &Report) -> String {
    let rows = report.rows;
    let compared = text::counted(rows.unchanged + rows.different(), "row", "rows");
    match report.outcome {
        Outcome::Equal if rows.unchanged == 0 => "Equal: no rows were compared".to_owned(),
        Outcome::Equal => format!("Equal: {compared}"),
        Outcome::Different if rows.different() == 0 => {
            let absent = report.absent_columns.len() as u64;
            let columns = text::counted(absent, "column", "columns");
            format!("Different: the target lacks {columns}")
        }
        Outcome::Different => format!(
            "Different: {} of {compared} ({})",
            HumanCount(rows.different()),
            text::percent(report.difference_ratio)
        ),
        Outcome::Incomplete => format!("Incomplete: {}", why_incomplete(report)),
    }
}

pub(super) fn why_incomplete(Report { rows, .. }: &Report) -> String {
    let examined = text::counted(rows.examined(), "row", "rows");
    match (rows.different(), rows.unverified, rows.in_flight) {
        (0, 0, 0) => "the comparison stopped early".to_owned(),
        (0, _, 1..) if rows.unchanged == 0 => {
            "rows are in flight, and none was seen equal".to_owned()
        }
        (0, unverified @ 1.., _) => {
            let unverified = HumanCount(unverified);
            format!("{unverified} of {examined} could not be verified")
        }
        (different, ..) => format!(
            "at least {}",
            text::counted(different, "row differs", "rows differ")
        ),
    }
}

/// Why the rows differ, as many lines as fit beside the rest.
pub(super) fn causes(report: &Report) -> impl Iterator<Item = String> + use<> {
    Diagnosis::of(report).lines(CAUSES_SHOWN).into_iter()
}

/// What the rows and counts alone do not tell.
pub(super) fn remarks(report: &Report) -> impl Iterator<Item = String> {
    let absent = (report.absent_columns.iter()).map(|name| {
        format!(
            "the target has no column {name}; pair it with --rename, or leave it out with --ignore"
        )
    });
    let in_flight = (report.rows.in_flight > 0).then(|| {
        let rows = text::counted(report.rows.in_flight, "row is", "rows are");
        format!("{rows} in flight: too young to count")
    });
    let unverified = (report.rows.unverified > 0).then(|| {
        let rows = text::counted(report.rows.unverified, "row is", "rows are");
        format!("{rows} unverified: never seen equal, but too busy to be shown wrong")
    });
    absent
        .chain(in_flight)
        .chain(unverified)
        .chain(report.notes.iter().cloned())
}

pub(super) fn describe_side(subject: &Subject, report: &Report, side: Side) -> String {
    let rows = Sides::new(report.rows.source, report.rows.target)[side];
    let rows = text::counted(rows, "row", "rows");
    match subject.urls[side].as_str() {
        "" => format!("{}, {rows}", subject.tables[side]),
        url => format!("{} in {url}, {rows}", subject.tables[side]),
    }
}

pub(super) fn describe_window(report: &Report) -> Option<String> {
    let window = &report.window;
    let oldest = (window.max_age_cutoff.iter()).map(|time| format!("updated since {time}"));
    let newest = (window.min_age_cutoff.iter()).map(|time| format!("in flight after {time}"));
    let limits: Vec<_> = oldest.chain(newest).collect();
    (!limits.is_empty()).then(|| limits.join(", "))
}

pub(super) fn describe_cost(report: &Report) -> String {
    let cost = &report.cost;
    if cost.queries == 0 {
        let rows = text::counted(cost.rows_fetched, "row", "rows");
        return format!("{:.2}s, {rows} read", cost.seconds);
    }
    let billed = match cost.bytes_billed {
        0 => String::new(),
        bytes => format!(", {} billed", DecimalBytes(bytes)),
    };
    format!(
        "{:.2}s with {}, {}, {} and {} fetched{billed}",
        cost.seconds,
        cost.algorithm,
        text::counted(cost.queries, "query", "queries"),
        text::counted(cost.rows_fetched, "row", "rows"),
        DecimalBytes(cost.bytes_fetched),
    )
}

pub(super) fn row_counts(report: &Report) -> impl Iterator<Item = (&'static str, u64)> {
    let rows = report.rows;
    [
        ("changed", rows.changed),
        ("missing", rows.missing),
        ("extra", rows.extra),
        ("in flight", rows.in_flight),
        ("unverified", rows.unverified),
        ("unchanged", rows.unchanged),
    ]
    .into_iter()
    .filter(|&(label, count)| count > 0 || label != "unverified")
}

/// The columns in which any row differs, the worst first.
pub(super) fn differing_columns(report: &Report) -> Vec<&ColumnCounts> {
    let mut columns = Vec::from_iter(report.columns.iter().filter(|c| c.mismatching > 0));
    columns.sort_by_key(|column| std::cmp::Reverse(column.mismatching));
    columns
}

pub(super) fn describe_retyped(report: &Report) -> impl Iterator<Item = String> {
    (report.retyped_columns.iter())
        .map(|column| format!("{}: {} → {}", column.name, column.source, column.target))
}

pub(super) fn describe_key(difference: &Difference) -> String {
    let parts = difference
        .key
        .iter()
        .map(|part| text::cell(part.as_deref()));
    Vec::from_iter(parts).join(", ")
}

/// One side's value in a column, for people to read.
pub(super) fn cell(cells: &Option<Cells>, column: &str) -> String {
    text::cell(cells.as_ref().and_then(|it| it.get(column)?.as_deref()))
}

/// The two values of one of a column's samples, cut short around the place where they part.
pub(super) fn sample_values(column: &ColumnCounts, row: &Difference) -> Sides<String> {
    let [mut source, mut target] = [&row.source, &row.target].map(|it| cell(it, &column.name));
    text::skip_common_start(&mut source, &mut target, WIDEST_CELL);
    Sides::new(source, target).map(|value| truncate_str(&value, WIDEST_CELL, "…").into_owned())
}
