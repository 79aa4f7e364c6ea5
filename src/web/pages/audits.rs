//! The audits on the overview, and an audit's own page: its held writes and its history.

use std::sync::Arc;

use axum::extract::{Path, Query, State};
use chrono::Utc;
use maud::{Markup, html};
use serde::Deserialize;

use super::layout::{Page, REFRESH_SECONDS};
use super::parts::{Tone, age, badge, card, nothing, notice, pager};
use super::{link_with, path_of_audit};
use crate::monitor::{AuditStatus, Daemon, Time};
use crate::text::{cell, counted, line, thousands};
use crate::wap::{CheckResult, Outcome, Record, Status};
use crate::web::api::Leading;
use crate::web::problem::Problem;

const HOLDS_SHOWN: usize = 20;
const RECORDS_PER_PAGE: usize = 50;

fn state(status: &AuditStatus) -> Markup {
    match status.holds.len() as u64 {
        0 if status.turns.error.is_some() => badge(Tone::Warning, "Failing"),
        0 => badge(Tone::Good, "Nothing held"),
        held => badge(Tone::Bad, &format!("{} held", thousands(held))),
    }
}

/// What the overview leads with, unless its pairs have something as bad to say.
pub(super) fn headline(all: &[AuditStatus]) -> Option<(Tone, String)> {
    let held: usize = all.iter().map(|status| status.holds.len()).sum();
    let failing = all.iter().filter(|it| it.turns.error.is_some()).count();
    Some(match (all.len(), held as u64, failing as u64) {
        (0, ..) => return None,
        (_, 0, 0) => (Tone::Good, "No write is held".to_owned()),
        (_, 0, failing) => (
            Tone::Warning,
            counted(failing, "audit is failing", "audits are failing"),
        ),
        (_, held, _) => (Tone::Bad, counted(held, "write is held", "writes are held")),
    })
}

/// Those that hold a write come first.
pub(super) fn summary(all: &[AuditStatus], now: Time) -> Markup {
    let mut all = Vec::from_iter(all);
    all.sort_by_key(|status| (status.holds.is_empty(), status.turns.error.is_none()));
    let row = |status: &AuditStatus| {
        let audit = &status.audit;
        html! { tr {
            td { (state(status)) }
            td {
                a href=(path_of_audit(&audit.name)) { b { (line(&audit.name)) } }
                small { (line(&audit.connection)) ":" (line(&audit.table)) }
            }
            td { @for (_, hold) in status.holds.iter().take(3) {
                p { code { (line(&hold.subject())) } small { (line(&hold.explanation())) } }
            } }
            td.number { @match status.last_published() {
                Some(time) => { (age(time, now)) " ago" },
                None => (nothing()),
            } }
        } }
    };
    let table = html! { div.scroll { table {
        thead { tr { th { "Status" } th { "Audit" } th { "Held writes" } th.number { "Last published" } } }
        tbody { @for status in &all { (row(status)) } }
    } } };
    html! { @if !all.is_empty() { (card("audits", "Audits", html! {}, table)) } }
}

#[derive(Deserialize)]
pub(in crate::web) struct View {
    history: Option<String>,
}

pub(in crate::web) async fn audit(
    State(daemon): State<Arc<Daemon>>,
    fleet: Leading,
    Path(name): Path<String>,
    Query(view): Query<View>,
) -> Result<Page, Problem> {
    let (status, now) = (fleet.audit(&name)?, Utc::now());
    let cursor = view.history.as_deref();
    let (records, next) = fleet.history(&name, cursor, RECORDS_PER_PAGE).await?;
    let links = [
        ("Newest", cursor.map(|_| link_with(&[]))),
        ("Older", next.map(|next| link_with(&[("history", &next)]))),
    ];
    let (audit, can_approve) = (&status.audit, daemon.config().api_token.is_some());
    let body = html! {
        div {
            a.back href="../" { "← Overview" }
            div.title { h1 { (line(&name)) } (state(&status)) }
            p.muted {
                (line(&audit.connection)) ":" (line(&audit.table))
                @if let Some(automatic) = &audit.auto_publish { " · published " (automatic.schedule) }
            }
        }
        div.stack {
            @if let Some(error) = &status.turns.error {
                (notice(Tone::Warning, "The last turn failed", html! { p { (line(error)) } }))
            }
        }
        div.stack {
            @for (since, record) in status.holds.iter().take(HOLDS_SHOWN) {
                (hold(record, age(*since, now), can_approve))
            }
            @if status.holds.len() > HOLDS_SHOWN {
                p.muted { "These are the oldest. " code { "rowdrift wap list" } " shows all." }
            }
        }
        (card("history", "History", html! {}, html! { (history(&records)) (pager(html! {}, links)) }))
    };
    let page = Page::new(&name, "../", body).of(&daemon);
    Ok(page.refreshed_every(REFRESH_SECONDS))
}

fn hold(record: &Record, held_for: Markup, can_approve: bool) -> Markup {
    let snapshot = record.snapshot.as_deref().unwrap_or_default();
    let body = html! {
        @if let Some(reason) = &record.reason { p.check.sentence { (line(reason)) } }
        @for check in &record.checks { (result(check)) }
        @if let (Some(write), true) = (&record.write, can_approve) {
            form.approval method="post" action={ "../api/v1/" (path_of_audit(&record.audit)) "/approve" } {
                input type="hidden" name=(write.parts().0) value=(write.parts().1);
                input type="hidden" name="snapshot" value=(snapshot);
                input type="hidden" name="failures" value=(record.failures());
                input name="by" placeholder="Your name" aria-label="Your name" required;
                input name="reason" placeholder="Why it may be published" aria-label="Reason" required;
                button.primary { "Approve and publish" }
            }
        } @else {
            p.check.muted { "Set " code { "api_token" } " to approve here, or use " code { "rowdrift wap approve" } "." }
        }
    };
    // By its id, a refresh keeps what has been typed with the write that it was typed for.
    let id = format!("hold-{snapshot}");
    let title = format!("Held: {}", record.subject());
    let aside = html! { "snapshot " (snapshot) " · for " (held_for) };
    card(&id, &line(&title), aside, body)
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
                div.scroll { table {
                    thead { tr { @for name in &check.columns { th { (line(name)) } } } }
                    tbody { @for row in &check.rows { tr { @for value in row {
                        td { code.null[value.is_none()] { (cell(value.as_deref())) } }
                    } } } }
                } }
            }
        }
    }
}

fn history(records: &[Record]) -> Markup {
    let tone = |record: &Record| match record.outcome {
        Outcome::Held | Outcome::Failed => Tone::Bad,
        Outcome::Passed if record.checks.iter().any(CheckResult::warns) => Tone::Warning,
        Outcome::Passed | Outcome::Published => Tone::Good,
        Outcome::Approved | Outcome::RolledBack => Tone::Warning,
        Outcome::Discarded | Outcome::Unchanged => Tone::Unknown,
    };
    html! {
        @if records.is_empty() { p.empty { "No write has been audited yet." } } @else {
            div.scroll { table {
                thead { tr { th { "Time" } th { "Write" } th { "Outcome" } th { "By" } th { "Why" } } }
                tbody { @for record in records { tr {
                    td { (record.time.format("%F %T")) }
                    td { code { (line(&record.subject())) } }
                    td { (badge(tone(record), &record.outcome.as_str().replace('_', " "))) }
                    td { (line(record.by.as_deref().unwrap_or_default())) }
                    td { (line(&record.explanation())) }
                } } }
            } }
        }
    }
}
