//! An audit's held writes, each with its checks and the actions that can work on it.

use maud::{Markup, html};

use super::parts::{Tone, age, badge, card, folded, pager};
use super::view::{View, hidden};
use crate::config::digest;
use crate::monitor::{AuditStatus, Time, page_of_audit};
use crate::text::{cell, line};
use crate::wap::{CheckResult, Record, Status, Write};

const HOLDS_PER_PAGE: usize = 20;

pub(super) fn list(
    status: &AuditStatus,
    all: &[AuditStatus],
    can_act: bool,
    view: &View,
    now: Time,
) -> Markup {
    let pages = status.holds.len().div_ceil(HOLDS_PER_PAGE).max(1);
    let page = view
        .get("holds")
        .and_then(|it| it.parse().ok())
        .unwrap_or(1)
        .clamp(1, pages);
    let link = |page: usize| {
        (1..=pages)
            .contains(&page)
            .then(|| view.link("holds", &[("holds", &page.to_string())]))
    };
    let position = html! { "Page " (page) " of " (pages) ", oldest first" };
    html! {
        div.stack #holds {
            @if pages > 1 { div.card { (pager(position, [("Previous", link(page - 1)), ("Next", link(page + 1))])) } }
            @for (since, record) in status.holds.iter().skip((page - 1) * HOLDS_PER_PAGE).take(HOLDS_PER_PAGE) {
                @let id = format!("hold-{}", digest(&record.subject(), 8));
                @let aside = html! { @if let Some(snapshot) = &record.snapshot { "snapshot " (snapshot) " · " } "for " (age(*since, now)) };
                (card(&id, &line(&format!("Held: {}", record.subject())), aside, html! {
                    @if let Some(reason) = &record.reason { p.check.sentence { (line(reason)) "." } }
                    @for check in &record.checks { (result(check)) }
                    @match &record.write {
                        Some(write) if can_act => (actions(&id, record, write, all, view)),
                        _ => p.check.muted { "Set " code { "api_token" } " to decide here, or use " code { "rowdrift wap" } "." },
                    }
                }))
            }
        }
    }
}

fn actions(id: &str, hold: &Record, write: &Write, all: &[AuditStatus], view: &View) -> Markup {
    let partners = all
        .iter()
        .filter(|it| hold.together_with.contains(&it.audit.name));
    let holds = partners.flat_map(|partner| partner.holds.iter().map(|(_, record)| record));
    let partners = Vec::from_iter(holds.filter(|record| record.is_about(write)));
    let failed = Vec::from_iter(partners.iter().filter(|it| !it.failures().is_empty()));
    let may_pass = !hold.refused && !partners.iter().any(|it| it.refused);
    let may_approve = may_pass && failed.is_empty() && !hold.checks.is_empty();
    let name = format!("{id}-form");
    let (form, route) = (view.draft(&name), |action| {
        format!("{}/{action}", page_of_audit(&hold.audit))
    });
    html! {
        @if !partners.is_empty() {
            p.check {
                "It is published together with"
                @for partner in &partners { " " a.chip href=(view.away(&page_of_audit(&partner.audit))) { (line(&partner.audit)) } } ". "
                @if !failed.is_empty() && !hold.failures().is_empty() {
                    "Several have failed, so name them all in one " code { "rowdrift wap approve" } "."
                } @else if !failed.is_empty() { "Approve it where it failed." }
            }
        }
        (form.render(&route("discard"), html! {
            (hidden(write.parts().0, write.parts().1))
            input type="hidden" name="snapshot" value=[&hold.snapshot] data-seen;
            input type="hidden" name="failures" value=(hold.failures()) data-seen;
            (form.who_and_why())
            // Enter would press the first button, and none of these is the obvious one.
            button hidden disabled {}
            @if may_approve { button.primary formaction=(form.action(&route("approve"))) data-key="approve" { "Approve and publish" } }
            @if may_pass {
                button formaction=(form.action(&route("check"))) formnovalidate data-key="check" { "Check again, and publish if it passes" }
            }
            button.danger data-key="discard" { "Discard" }
        }))
    }
}

fn result(check: &CheckResult) -> Markup {
    let tone = match check.status {
        Status::Passed => Tone::Good,
        _ if check.holds() => Tone::Bad,
        _ => Tone::Warning,
    };
    html! {
        div.check {
            p { (badge(tone, check.verdict())) " " b { (line(&check.name)) } " " span.muted { (line(&check.detail)) } }
            @if !check.rows.is_empty() {
                div.scroll { table.stacked {
                    thead { tr { @for name in &check.columns { th { (line(name)) } } } }
                    tbody { @for row in &check.rows { tr { @for (value, name) in row.iter().zip(&check.columns) {
                        td data-label=(line(name)) { code.null[value.is_none()] { (folded(&cell(value.as_deref()))) } }
                    } } } }
                } }
            }
        }
    }
}
