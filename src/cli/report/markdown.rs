//! The report as Markdown, for a pull request or a ticket.

use indicatif::HumanCount;

use super::{Subject, page};
use crate::model::Report;
use crate::text;

pub(super) fn markdown(subject: &Subject, report: &Report) -> String {
    let mut out = format!("# {}\n\n{}", super::headline(report), causes(report));
    for (label, fact) in page::facts(subject, report) {
        out += &format!("- **{label}:** {}\n", plain(&fact));
    }
    for remark in super::remarks(report) {
        out += &format!("- **Note:** {}\n", plain(&remark));
    }

    out += "\n## Rows\n\n| Kind | Rows |\n|---|--:|\n";
    for (label, count) in super::row_counts(report) {
        out += &format!("| {label} | {} |\n", HumanCount(count));
    }
    out + &rows(report, "##")
}

pub(super) fn causes(report: &Report) -> String {
    let causes = super::causes(report).map(|it| format!("- **Cause:** {}\n", plain(&it)));
    causes.collect()
}

/// The columns and the rows that differ, under headings of this `level`.
pub(super) fn rows(report: &Report, level: &str) -> String {
    let section = |heading: &str, table: String| match table.is_empty() {
        true => table,
        false => format!("\n{level} {heading}\n{table}"),
    };
    let truncation = page::truncation(report).map(|it| format!("\n{it}\n"));
    section("Columns that differ", columns(report))
        + &section("Differences", differences(report))
        + &truncation.unwrap_or_default()
}

pub(super) fn columns(report: &Report) -> String {
    let mut out = String::new();
    let columns = super::differing_columns(report);
    if !columns.is_empty() {
        let headings = page::column_headings(report);
        let (names, rule) = (headings.join(" | "), "--:|".repeat(headings.len()));
        out += &format!("\n| Column | {names} |\n|---|{rule}\n");
    }
    for column in columns {
        let figures = page::column_figures(report, column);
        let figures = Vec::from_iter(figures.iter().map(|figure| plain(figure)));
        out += &format!("| {} | {} |\n", plain(&column.name), figures.join(" | "));
    }
    out
}

pub(super) fn differences(report: &Report) -> String {
    let mut out = String::new();
    if !report.differences.is_empty() {
        out += "\n| Kind | Key | Column | Source | Target |\n|---|---|---|---|---|\n";
    }
    for row in &report.differences {
        let mut lead = format!("{} | {}", row.kind, plain(&super::describe_key(row)));
        for (column, sides) in page::values(report, row) {
            let sides = sides.map(|value| plain(&value.unwrap_or_default()));
            let (column, source, target) = (plain(column), sides.source, sides.target);
            out += &format!("| {lead} | {column} | {source} | {target} |\n");
            lead = " | ".to_owned();
        }
    }
    out
}

/// Text that renders as itself in a line or a table's cell: no markup, link, image or mention.
pub(super) fn plain(text: &str) -> String {
    let text = text::line(text);
    let mut out = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
        let is_markup = match c {
            '_' => {
                !(before.ends_with(char::is_alphanumeric)
                    && after.starts_with(char::is_alphanumeric))
            }
            ':' => after.starts_with("//"),
            '.' => before.ends_with("www"),
            _ => "\\`*[]|~$@#!".contains(c),
        };
        match c {
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '&' => out.push_str("&amp;"),
            _ if is_markup => out.extend(['\\', c]),
            _ => out.push(c),
        }
    }
    out
}
