//! A pair's differing keys by what has become of them, and the forms that accept and repair them.

use maud::{Markup, html};

use super::parts::{age, ahead, card, pager};
use super::values;
use super::view::{Form, View, hidden, query, with_query};
use crate::model::Kind;
use crate::monitor::{
    Filter, Listed, ListedDifference, Listing, Shelf, Status, Time, check_command, page_of,
    why_no_script,
};
use crate::text::{cell, counted, line, thousands};
use crate::web::api::{Leading, paging};
use crate::web::problem::Problem;

const ROWS_PER_PAGE: usize = 20;
/// Each with its name in an address, its tab, and the heading of its last column.
const SHELVES: [(Shelf, &str, &str, &str); 5] = [
    (Shelf::Open, "open", "Open", "Open for"),
    (Shelf::InFlight, "in_flight", "In flight", "Counts"),
    (Shelf::Unverified, "unverified", "Unverified", "Seen for"),
    (Shelf::Accepted, "accepted", "Accepted", "Open for"),
    (Shelf::Resolved, "resolved", "Resolved", "Resolved"),
];

/// This list with nothing but these parameters.
pub(super) fn link(view: &View, parameters: &[(&str, &str)]) -> String {
    let cleared = ["state", "kind", "column", "key", "rows"].map(|name| (name, ""));
    view.link("rows", &[&cleared, parameters].concat())
}

pub(super) async fn list(
    fleet: &Leading,
    status: &Status,
    view: &View,
    now: Time,
) -> Result<Markup, Problem> {
    let text = |name| view.get(name).map(str::to_owned);
    let filter = Filter {
        kind: view.choice("kind")?,
        column: text("column"),
        key: text("key"),
    };
    let list = async |shelf, cursor| {
        let listing = Listing {
            shelf,
            filter: filter.clone(),
            after: paging::place(cursor)?,
            limit: ROWS_PER_PAGE,
        };
        Ok::<_, Problem>(fleet.0.differences(status, listing).await?)
    };
    let asked = view.choice("state")?;
    let mut shelf = asked.unwrap_or_default();
    let mut listed = list(shelf, view.get("rows")).await?;
    if listed.differences.is_empty() && listed.total(shelf) > 0 {
        listed = list(shelf, None).await?;
    }
    // Whoever searches for a key does not know what has become of it.
    if asked.is_none() && listed.total(shelf) == 0 {
        let elsewhere = listed.totals.keys().next().copied();
        if let Some(other) = elsewhere
            .filter(|it| *it != Shelf::Accepted || filter.key.is_some())
            .or(filter.key.as_ref().map(|_| Shelf::Resolved))
        {
            (shelf, listed) = (other, list(other, None).await?);
        }
    }

    let (_, state, _, last_column) = SHELVES[shelf as usize];
    let (form, total) = (view.draft("accept"), listed.total(shelf) as u64);
    let page = |cursor: &str| view.link("rows", &[("state", state), ("rows", cursor)]);
    let next = listed
        .next
        .as_ref()
        .map(|place| page(&paging::cursor(place)));
    let position = html! {
        @if total > 0 { (listed.skipped + 1) "–" (listed.skipped + listed.differences.len()) " of " (thousands(total)) }
    };
    let chosen = ["kind", "column", "key"].map(|name| (name, view.get(name).unwrap_or_default()));
    let file = format!("{}/differences.csv", page_of(&status.pair.name));
    let file = with_query(
        &form.action(&file),
        &query(chosen.into_iter().chain([("state", state)])),
    );
    let body = html! {
        div.tools {
            (tabs(shelf, &listed, view))
            @for (name, value) in chosen[..2].iter().filter(|it| !it.1.is_empty()) {
                a.chip href=(view.link("rows", &[(name, ""), ("rows", "")])) title="Show all again" data-key=(name) {
                    @if *name == "kind" && *value == "extra" { "hard deletes" } @else { (name) " " (line(value)) } " ✕"
                }
            }
            (view.search(["key", "rows"], "Find a key"))
            @if !listed.differences.is_empty() { a.button #download href=(file) { "Download" } }
        }
        @if listed.differences.is_empty() {
            p.empty { (nothing_listed(status, shelf, &filter, listed.next.is_some())) }
        } @else {
            table.differences {
                thead { tr {
                    th { "Key" } th { "Kind" }
                    th { @if status.pair.keep_values { (values::heading()) } @else { "Columns" } }
                    th.number { (last_column) }
                } }
                tbody { @for difference in &listed.differences { (row(difference, status, (shelf == Shelf::Open).then_some(&form), now)) } }
            }
        }
        (pager(position, [("First", view.get("rows").map(|_| page(""))), ("Next", next)]))
        (accept(&form, status, chosen, if shelf == Shelf::Open { total } else { 0 }, now))
        @if shelf == Shelf::Open && total > 0 { (repair(fleet, status, view)) }
    };
    let aside = html! {
        @if let Some(time) = status.outdated_since(now) { span.warning.ink { "As of " (age(time, now)) " ago. " } }
        @if status.state.has_untracked() { "More differ than " code { "max_tracked_keys" } " lets this list keep." }
    };
    Ok(card("rows", "Differences", aside, body))
}

fn tabs(current: Shelf, listed: &Listed, view: &View) -> Markup {
    html! {
        nav.segments aria-label="Differences" {
            @for (shelf, state, name, _) in SHELVES {
                @if shelf != Shelf::Unverified || shelf == current || listed.total(shelf) > 0 {
                    a href=(view.link("rows", &[("state", state), ("rows", "")])) data-key=(state)
                        aria-current=[(shelf == current).then_some("true")] {
                        (name) @if shelf != Shelf::Resolved { " " b { (thousands(listed.total(shelf) as u64)) } }
                    }
                }
            }
        }
    }
}

fn nothing_listed(status: &Status, shelf: Shelf, filter: &Filter, has_more: bool) -> &'static str {
    match shelf {
        _ if has_more => "None among these. The next page searches older ones.",
        _ if status.figures().is_none() => "No result yet.",
        _ if status.state.has_untracked() => "None among the tracked keys.",
        _ if *filter != Filter::default() => "No difference matches.",
        Shelf::Open => "No difference is open.",
        Shelf::InFlight | Shelf::Unverified | Shelf::Accepted | Shelf::Resolved => "None.",
    }
}

fn row(listed: &ListedDifference, status: &Status, form: Option<&Form>, now: Time) -> Markup {
    let ListedDifference {
        id,
        difference,
        counts,
        ..
    } = listed;
    let decision = status
        .state
        .decisions
        .iter()
        .find(|it| Some(&it.id) == listed.accepted.as_ref());
    html! {
        // A row that changes is a new one, and loses its tick.
        tr data-key={ (id) (listed.revised_at.unwrap_or(listed.since).timestamp_millis()) } {
            td.key { label {
                @if let Some(form) = form { input type="checkbox" name="ids" value=(id) form=(form.id) checked[form.has("ids", id)]; }
                @for (at, (column, part)) in status.state.key.iter().zip(&difference.key).enumerate() {
                    @if at > 0 { ", " } code { span.muted { (line(column)) "=" } (cell(part.as_deref())) }
                }
                @if difference.key.is_empty() { code { span.muted { "row digest " } (id) } }
            } }
            td.kind {
                span.chip { (counts.name(difference.kind)) }
                @if listed.rows > 1 { small { (counted(listed.rows, "row", "rows")) } }
            }
            td.values {
                @if difference.kind == Kind::Changed {
                    @if counts.extra > 0 { p { "The target has " (counted(counts.extra, "copy", "copies")) " too many." } }
                    @if counts.missing > 0 { p { "The target has " (counted(counts.missing, "copy", "copies")) " too few." } }
                }
                (values::side_by_side(difference))
                @if let Some(decision) = decision { small { "Accepted by " (line(&decision.by)) ": " (line(&decision.reason)) } }
            }
            td.number.age {
                @match (listed.resolved, listed.counts_from) {
                    (Some(time), _) => { (age(time, now)) " ago" small { "after " (age(listed.since, time)) } },
                    (_, Some(time)) if time <= now => "at a recheck",
                    (_, Some(time)) => { (ahead(time, now)) small { "unless it arrives" } },
                    (None, None) => (age(listed.since, now)),
                }
            }
        }
    }
}

fn accept(
    form: &Form,
    status: &Status,
    chosen: [(&str, &str); 3],
    total: u64,
    now: Time,
) -> Markup {
    let any = if total > 0 { "1" } else { "" };
    let shown = query(chosen.into_iter().chain([("any", any)]));
    let fields = html! {
        @for (name, value) in chosen { (hidden(if name == "key" { "search" } else { name }, value)) }
        (hidden("seen", &now.to_rfc3339())) (hidden("ids", ""))
        (form.who_and_why()) (form.input("for", "For", "30d"))
        button.primary { "Accept the " span.ticks {} "ticked" }
        button name="all_seen" value=(now.to_rfc3339()) data-seen data-key=(shown) {
            "Accept all " (thousands(total))
        }
    };
    html! {
        // It is never left out, or a search would take away what has been typed.
        details.more hidden[total == 0] open[form.is_typed()] {
            summary { "Accept differences" }
            p.hint { "An accepted row leaves the figures. It counts again when it differs in another way, or the time is up." }
            (form.render(&format!("{}/accepted", page_of(&status.pair.name)), fields))
        }
    }
}

fn repair(fleet: &Leading, Status { pair, .. }: &Status, view: &View) -> Markup {
    let config = fleet.0.config();
    let target = &config.connections[&pair.comparison.target.connection].database;
    let (form, route) = (
        view.draft("repair"),
        format!("{}/repair", page_of(&pair.name)),
    );
    html! {
        @if target.edits().is_ok() {
            details.more #repairing {
                summary { "Repair differences" }
                @if let Some(reason) = why_no_script(pair) {
                    p.hint { (reason) ". This command writes one for all differences, accepted ones too." }
                    div.command {
                        code #repair-command { (check_command(pair, None, &config.path)) " --repair-sql repair.sql" }
                        button type="button" data-copy="repair-command" { "Copy" }
                    }
                } @else {
                    p.hint { "This reads all open rows again, and writes SQL for you to review and run on the target." }
                    (form.render(&route, html! { button.primary { "Download the script" } }))
                }
            }
        }
    }
}
