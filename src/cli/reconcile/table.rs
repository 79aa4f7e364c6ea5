//! The answer for people: a table of the columns, worst first, and then the verdict.

use console::{Alignment, Style, measure_text_width, pad_str, style};

use crate::cli::diff::verdict_with;
use crate::cli::report::{self, Subject};
use crate::compare::not_compared;
use crate::model::{ColumnCounts, Kind, Report, Side, Sides};
use crate::text::{self, thousands};

const HEADER: [&str; 7] = [
    "column",
    "matching",
    "mismatching",
    "match",
    "was NULL",
    "now NULL",
    "largest gap",
];
/// These always have a figure. The others are shown if any column has one.
const FIXED_CELLS: usize = 4;
/// More columns without a mismatch would push those with one off the screen.
const EQUAL_COLUMNS_ON_SCREEN: usize = 12;
/// The worst columns show all their samples, and the rest one each.
const WORST_COLUMNS: usize = 5;
const SAMPLE_KEYS: usize = 5;

pub(super) fn render(subject: &Subject, report: &Report) -> String {
    let causes = report::describe_causes(report).map(|it| format!("{}\n", text::line(&it)));
    let causes = String::from_iter(causes);
    let gap = if causes.is_empty() { "" } else { "\n" };
    causes + gap + &columns(report) + &verdict_with(report, &facts(subject, report))
}

fn columns(report: &Report) -> String {
    let mut shown = report::differing_columns(report);
    let equal = Vec::from_iter(report.columns.iter().filter(|it| it.mismatching == 0));
    let is_folded = console::user_attended() && equal.len() > EQUAL_COLUMNS_ON_SCREEN;
    if !is_folded {
        shown.extend(&equal);
    }
    let rows = Vec::from_iter(shown.iter().map(|column| cells(column)));
    let widths = Vec::from_iter(HEADER.iter().enumerate().filter_map(|(at, heading)| {
        let widest = rows.iter().map(|row| measure_text_width(&row[at])).max()?;
        (at < FIXED_CELLS || widest > 0).then_some((at, widest.max(heading.len())))
    }));
    let line = |cells: &[String], paint: Style| {
        let padded = widths.iter().map(|&(at, width)| {
            let side = if at == 0 {
                Alignment::Left
            } else {
                Alignment::Right
            };
            pad_str(&cells[at], width, side, None)
        });
        format!(
            "{}\n",
            paint.apply_to(Vec::from_iter(padded).join("  ").trim_end())
        )
    };
    let mut out = String::new();
    if !rows.is_empty() {
        out += &line(&HEADER.map(str::to_owned), Style::new().bold());
    }
    for (rank, (column, row)) in shown.iter().zip(&rows).enumerate() {
        let paint = match column.mismatching {
            0 => Style::new(),
            _ => Style::new().red(),
        };
        out += &line(row, paint);
        let samples = if rank < WORST_COLUMNS { usize::MAX } else { 1 };
        for sample in column.samples.iter().take(samples) {
            let Sides { source, target } = report::sample_values(column, sample);
            let key = style(format!("{}:", report::describe_key(sample))).dim();
            out += &format!("  {key} {source} → {target}\n");
        }
    }
    if is_folded {
        let other = if rows.is_empty() { "" } else { " other" };
        out += &format!("{}{other} columns have no mismatch\n", equal.len());
    }
    if !out.is_empty() {
        out.push('\n');
    }
    out
}

fn cells(column: &ColumnCounts) -> [String; HEADER.len()] {
    let nulls = |rows: Option<u64>| rows.filter(|rows| *rows > 0).map(thousands);
    [
        text::line(&column.name).into_owned(),
        thousands(column.matching),
        thousands(column.mismatching),
        share(column.matching, column.matching + column.mismatching),
        nulls(column.null_in_source).unwrap_or_default(),
        nulls(column.null_in_target).unwrap_or_default(),
        column.largest_gap.clone().unwrap_or_default(),
    ]
}

fn share(part: u64, all: u64) -> String {
    match all {
        0 => "-".to_owned(),
        _ => text::percent(part as f64 / all as f64),
    }
}

fn facts(subject: &Subject, report: &Report) -> Vec<(&'static str, String)> {
    let rows = report.rows;
    let paired = text::counted(rows.unchanged + rows.changed, "row", "rows");
    let changed = thousands(rows.changed);
    let dropped = lone_rows(report, Kind::Missing, rows.missing, rows.source);
    let added = lone_rows(report, Kind::Extra, rows.extra, rows.target);
    let mut facts = vec![
        ("old", report::describe_side(subject, report, Side::Source)),
        ("new", report::describe_side(subject, report, Side::Target)),
        ("key", report.key.join(", ")),
        ("in both", format!("{paired}, {changed} changed")),
        ("dropped", dropped),
        ("added", added),
    ];
    for name in &report.absent_columns {
        let advice = "pair it with --rename, or leave it out with --ignore";
        facts.push(("column", format!("{name} was removed; {advice}")));
    }
    let said = not_compared(&report.added_columns, Side::Target);
    for name in &report.added_columns {
        facts.push(("column", format!("{name} was added, and not compared")));
    }
    facts.extend(report::describe_retyped(report).map(|column| ("retyped", column)));
    facts.push(("cost", report::describe_cost(report)));
    let notes = report
        .notes
        .iter()
        .filter(|note| said.as_ref() != Some(note));
    facts.extend(notes.map(|note| ("note", note.clone())));
    facts
}

/// `2 rows (0.1%): 7; 9`, with the keys that are among the report's samples.
fn lone_rows(report: &Report, kind: Kind, count: u64, all: u64) -> String {
    let mut fact = text::counted(count, "row", "rows");
    if count > 0 {
        fact += &format!(" ({})", share(count, all));
    }
    let samples = report.differences.iter().filter(|row| row.kind == kind);
    let keys = Vec::from_iter(samples.take(SAMPLE_KEYS).map(report::describe_key));
    if !keys.is_empty() {
        let more = if count > keys.len() as u64 {
            "; …"
        } else {
            ""
        };
        fact += &format!(": {}{more}", keys.join("; "));
    }
    fact
}
