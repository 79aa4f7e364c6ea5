//! A report in a few lines, for where many follow one another.

use indexmap::IndexMap;

use super::{cell, differing_columns};
use crate::model::{Difference, Kind, Report, RowCounts};
use crate::monitor::describe_key;
use crate::text::{self, counted, percent, shorten, thousands};

const VALUE_LIMIT: usize = 60;
const NAMES_SHOWN: usize = 3;

pub(in crate::cli) fn describe_counts(rows: RowCounts) -> String {
    let compared = counted(rows.unchanged + rows.different(), "row", "rows");
    let mut result = match rows.different() {
        0 if rows.unchanged == 0 => "nothing compared".to_owned(),
        0 => format!("no difference in {compared}"),
        _ => {
            let [changed, missing, extra] = [rows.changed, rows.missing, rows.extra].map(thousands);
            format!(
                "{changed} changed, {missing} missing, {extra} extra of {compared} ({})",
                percent(rows.ratio())
            )
        }
    };
    for (count, what) in [
        (rows.in_flight, "in flight"),
        (rows.unverified, "unverified"),
    ] {
        result.extend((count > 0).then(|| format!("; {} {what}", thousands(count))));
    }
    result
}

pub(in crate::cli) fn describe_causes(report: &Report) -> impl Iterator<Item = String> {
    super::causes(report).map(|cause| format!("cause:   {cause}"))
}

pub(in crate::cli) fn describe_columns(report: &Report) -> Option<String> {
    let columns = differing_columns(report).into_iter().map(|column| {
        let rows = counted(column.mismatching, "row", "rows");
        format!("{} ({rows})", column.name)
    });
    let columns = Vec::from_iter(columns).join(", ");
    (!columns.is_empty()).then(|| format!("columns: {columns}"))
}

pub(in crate::cli) fn describe_difference(report: &Report, difference: &Difference) -> String {
    let kind = difference.kind.to_string();
    let key = describe_key(&report.key, &difference.key);
    format!("{kind:8} {key}  {}", values(difference))
}

/// `amount: 1.5 -> 2` for a changed row, and `amount: 3` for one that a side lacks.
fn values(difference: &Difference) -> String {
    let short = |cell: String| shorten(&cell, VALUE_LIMIT);
    let Difference { source, target, .. } = difference;
    let cells: Vec<String> = if difference.kind == Kind::Changed {
        let change = |column: &String| {
            let (mut old, mut new) = (cell(source, column), cell(target, column));
            text::skip_common_start(&mut old, &mut new, VALUE_LIMIT);
            format!("{column}: {} -> {}", short(old), short(new))
        };
        difference.columns.iter().map(change).collect()
    } else {
        let side = if source.is_some() { source } else { target };
        side.iter()
            .flatten()
            .map(|(column, _)| format!("{column}: {}", short(cell(side, column))))
            .collect()
    };
    cells.join(", ")
}

/// Each note once, with the reports that have it. One pipeline gives all its tables the same notes.
pub(in crate::cli) fn grouped_notes<'a>(
    reports: impl Iterator<Item = (&'a str, &'a Report)>,
    noun: &str,
) -> String {
    let mut notes = IndexMap::<&str, Vec<&str>>::new();
    for (name, report) in reports {
        for note in &report.notes {
            notes.entry(note).or_default().push(name);
        }
    }
    let line = |(note, names): (&str, Vec<&str>)| {
        let mut whose = text::some_of(&names, NAMES_SHOWN);
        whose.extend((names.len() > NAMES_SHOWN + 1).then(|| format!(" {noun}")));
        format!("note: {}: {}\n", text::line(&whose), text::line(note))
    };
    notes.into_iter().map(line).collect()
}
