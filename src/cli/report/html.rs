//! The report as one page that needs no other file and runs no script.

use indicatif::HumanCount;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Subject, page};
use crate::model::{Difference, Report};
use crate::text;

const STYLE: &str = include_str!("report.css");

pub(super) fn html(subject: &Subject, report: &Report) -> String {
    let (table, headline) = (text::line(&subject.tables.source), super::headline(report));
    document(&format!("{table} – {headline}"), body(subject, report))
}

pub(in crate::cli) fn for_notebook(subject: &Subject, report: &Report) -> String {
    fragment(body(subject, report))
}

fn body(subject: &Subject, report: &Report) -> Markup {
    html! {
        h1.(report.outcome) { (super::headline(report)) }
        (causes(report))
        ul.counts {
            @for (label, count) in super::row_counts(report) {
                li.zero[count == 0] { strong { (HumanCount(count)) } " " (label) }
            }
        }
        dl {
            @for (label, fact) in page::facts(subject, report) {
                dt { (label) } dd { (text::line(&fact)) }
            }
            @for remark in super::remarks(report) {
                dt { "Note" } dd { (text::line(&remark)) }
            }
        }
        (rows(report))
    }
}

/// A part of somebody else's page. The style is nested, so that it reaches nothing outside.
pub(super) fn fragment(body: Markup) -> String {
    // A notebook would read what stands between two dollar signs as a formula.
    let part = html! {
        div.rowdrift.tex2jax_ignore.mathjax_ignore {
            style { ".rowdrift {" (PreEscaped(STYLE)) "}" }
            div.fragment { (body) }
        }
    };
    part.into_string()
}

pub(super) fn document(title: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (title) }
                style { (PreEscaped(STYLE)) }
            }
            body { (body) }
        }
    };
    page.into_string() + "\n"
}

pub(super) fn causes(report: &Report) -> Markup {
    html! { @for cause in super::causes(report) { p.cause { strong { "Cause: " } (text::line(&cause)) } } }
}

/// The columns and the rows that differ.
pub(super) fn rows(report: &Report) -> Markup {
    html! { (columns(report)) (differences(report)) }
}

fn columns(report: &Report) -> Markup {
    let columns = super::differing_columns(report);
    html! {
        @if !columns.is_empty() {
            h2 { "Columns that differ" }
            table {
                thead { tr { th { "Column" } @for heading in page::column_headings(report) { th.number { (heading) } } } }
                tbody {
                    @for column in columns {
                        tr {
                            td { (text::line(&column.name)) }
                            @for figure in page::column_figures(report, column) { td.number { (figure) } }
                        }
                    }
                }
            }
        }
    }
}

fn differences(report: &Report) -> Markup {
    html! {
        @if !report.differences.is_empty() {
            h2 { "Differences" }
            table.differences {
                thead { tr { @for name in ["Kind", "Key", "Column", "Source", "Target"] { th { (name) } } } }
                @for row in &report.differences { (difference(report, row)) }
            }
        }
        @if let Some(truncation) = page::truncation(report) { p { (truncation) } }
    }
}

fn difference(report: &Report, row: &Difference) -> Markup {
    let values = page::values(report, row);
    html! {
        tbody {
            @for (index, (column, sides)) in values.iter().enumerate() {
                tr {
                    @if index == 0 {
                        td rowspan=(values.len()) { (row.kind) }
                        td rowspan=(values.len()) { code { (super::describe_key(row)) } }
                    }
                    td { (text::line(column)) }
                    td { @if let Some(value) = &sides.source { code.source { (value) } } }
                    td { @if let Some(value) = &sides.target { code.target { (value) } } }
                }
            }
        }
    }
}
