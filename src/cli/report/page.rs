//! What the Markdown and the HTML report both hold.

use indicatif::HumanCount;

use super::{
    Subject, describe_cost, describe_key, describe_retyped, describe_side, describe_window,
    sample_values,
};
use crate::model::{Cells, ColumnCounts, Difference, Report, Side, Sides};
use crate::text;

/// The facts at the top of a page.
pub(super) fn facts(subject: &Subject, report: &Report) -> Vec<(&'static str, String)> {
    let mut facts = vec![
        ("Source", describe_side(subject, report, Side::Source)),
        ("Target", describe_side(subject, report, Side::Target)),
        ("Key", report.key.join(", ")),
    ];
    facts.extend(describe_retyped(report).map(|column| ("Retyped", column)));
    facts.extend(describe_window(report).map(|window| ("Window", window)));
    facts.push(("Cost", describe_cost(report)));
    facts
}

/// Says that a page lists only some of the differences, if so.
pub(super) fn truncation(report: &Report) -> Option<String> {
    report.truncated.then(|| {
        let listed = HumanCount(report.differences.len() as u64);
        let all = HumanCount(report.rows.different());
        format!("These are the first {listed} of {all}. A CSV report lists them all.")
    })
}

/// The columns that a difference has values for, in the table's order, with each side's value.
/// If there are none, a blank one stands in, so that the row still gets its line.
pub(super) fn values<'a>(
    report: &'a Report,
    row: &Difference,
) -> Vec<(&'a str, Sides<Option<String>>)> {
    let value =
        |cells: &Option<Cells>, name: &str| Some(text::cell(cells.as_ref()?.get(name)?.as_deref()));
    let mut values = Vec::new();
    for ColumnCounts { name, .. } in &report.columns {
        let sides = Sides::new(value(&row.source, name), value(&row.target, name));
        if sides.iter().any(Option::is_some) {
            values.push((name.as_str(), sides));
        }
    }
    if values.is_empty() {
        values.push(Default::default());
    }
    values
}

/// The headings of a page's figures for each column. Only `reconcile` has more than the first two.
pub(super) fn column_headings(report: &Report) -> &'static [&'static str] {
    const ALL: [&str; 6] = [
        "Rows",
        "Share",
        "NULL in source",
        "NULL in target",
        "Largest gap",
        "Sample",
    ];
    let has_details = (report.columns.iter()).any(|column| column.null_in_source.is_some());
    if has_details { &ALL } else { &ALL[..2] }
}

/// The figures under [`column_headings`].
pub(super) fn column_figures(report: &Report, column: &ColumnCounts) -> Vec<String> {
    let compared = (column.matching + column.mismatching).max(1);
    let count = |rows: Option<u64>| HumanCount(rows.unwrap_or(0)).to_string();
    let sample = column.samples.first().map(|row| {
        let Sides { source, target } = sample_values(column, row);
        format!("{}: {source} → {target}", describe_key(row))
    });
    let mut figures = vec![
        count(Some(column.mismatching)),
        text::percent(column.mismatching as f64 / compared as f64),
        count(column.null_in_source),
        count(column.null_in_target),
        column.largest_gap.clone().unwrap_or_default(),
        sample.unwrap_or_default(),
    ];
    figures.truncate(column_headings(report).len());
    figures
}
