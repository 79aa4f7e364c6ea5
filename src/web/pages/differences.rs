//! The lists of open differences and hard deletes.

use maud::{Markup, html};

use super::pair::View;
use super::parts::{age, card, pager};
use crate::model::{Cells, Difference, Kind};
use crate::monitor::{OpenDifference, OpenDifferences, Status, Time};
use crate::text::{cell, counted, line, thousands};
use crate::web::api::paging;

/// Of a row that only one side has, the rest of the columns are folded away.
const CELLS_SHOWN: usize = 4;

pub(super) fn list(
    (id, title): (&str, &str),
    status: &Status,
    open: &OpenDifferences,
    view: &View,
    now: Time,
) -> Markup {
    let is_partial = status.state.has_untracked();
    let count = html! {
        @match open.total as u64 {
            _ if status.state.figures.is_none() => "No result yet",
            0 if is_partial => "None among the tracked keys",
            0 => "None open",
            keys => { (counted(keys, "key", "keys")) ", oldest first" },
        }
        @if is_partial { " · more differ than " code { "max_tracked_keys" } " keeps" }
    };
    let first = (open.skipped > 0).then(|| view.link(id, ""));
    let next = paging::after_differences(open).map(|cursor| view.link(id, &cursor));
    let position = html! {
        @if !open.listed.is_empty() {
            (open.skipped + 1) "–" (open.skipped + open.listed.len()) " of " (thousands(open.total as u64))
        }
    };
    let body = html! {
        @if !open.listed.is_empty() {
            table.differences {
                thead { tr {
                    th { "Key" } th { "Kind" }
                    th { @if status.pair.keep_values { (side_by_side_heading()) } @else { "Columns" } }
                    th.number { "Open for" }
                } }
                tbody { @for difference in &open.listed { (row(difference, &status.state.key, now)) } }
            }
        }
        (pager(position, [("First", first), ("Next", next)]))
    };
    card(id, title, count, body)
}

fn side_by_side_heading() -> Markup {
    html! { div.cell { span { "Column" } span { "Source" } span { "Target" } } }
}

fn row(open: &OpenDifference, key_columns: &[String], now: Time) -> Markup {
    let difference = &open.difference;
    html! {
        tr {
            td.key {
                @for (column, part) in key_columns.iter().zip(&difference.key) {
                    code { span.muted { (line(column)) "=" } (cell(part.as_deref())) } " "
                }
                @if difference.key.is_empty() { code { span.muted { "row digest " } (open.id) } }
            }
            td.kind {
                span.chip { @if difference.kind == Kind::Extra { "hard delete" } @else { (difference.kind) } }
                @if open.rows > 1 { small { (counted(open.rows, "row", "rows")) } }
            }
            td.values { (values(difference)) }
            td.number.age { (age(open.since, now)) }
        }
    }
}

fn values(difference: &Difference) -> Markup {
    let (source, target) = (difference.source.as_ref(), difference.target.as_ref());
    let Some(cells) = source.or(target) else {
        return html! { @for column in &difference.columns { code.chip { (line(column)) } " " } };
    };
    let side_by_side = |column: &String| {
        html! {
            div.cell {
                code.muted { (line(column)) }
                (value(source, column, "source"))
                (value(target, column, "target"))
            }
        }
    };
    html! {
        @for column in cells.keys().take(CELLS_SHOWN) { (side_by_side(column)) }
        @if cells.len() > CELLS_SHOWN {
            details {
                summary { (counted((cells.len() - CELLS_SHOWN) as u64, "more column", "more columns")) }
                @for column in cells.keys().skip(CELLS_SHOWN) { (side_by_side(column)) }
            }
        }
    }
}

fn value(cells: Option<&Cells>, column: &str, side: &str) -> Markup {
    html! {
        span {
            @match cells.and_then(|cells| cells.get(column)) {
                Some(value) => code.value.(side).null[value.is_none()] title=(side) { (cell(value.as_deref())) },
                None => span.faint { "no row" },
            }
        }
    }
}
