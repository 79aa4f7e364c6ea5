//! The audits on the overview, and an audit's own page: with its history.

use std::sync::Arc;

use axum::extract::{Path, State};
use chrono::Utc;
use maud::{Markup, html};

use super::layout::Page;
use super::parts::{Tone, age, badge, card, folded, moment, nothing, notice, pager};
use super::view::View;
use super::{holds, past};
use crate::monitor::{AuditStatus, Daemon, Time, page_of_audit};
use crate::text::{counted, line, thousands};
use crate::wap::{CheckResult, Outcome, Record};
use crate::web::api::Leading;
use crate::web::problem::Problem;

const HOLDS_NAMED: usize = 3;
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
pub(super) fn summary(all: &[AuditStatus], view: &View, now: Time) -> Markup {
    let mut all = Vec::from_iter(all);
    all.sort_by_key(|status| (status.holds.is_empty(), status.turns.error.is_none()));
    let row = |status: &AuditStatus| {
        let audit = &status.audit;
        html! { tr data-key=(audit.name) {
            td { (state(status)) }
            td {
                a href=(view.away(&page_of_audit(&audit.name))) { b { (line(&audit.name)) } }
                small { (line(&audit.connection)) ":" (line(&audit.table)) }
            }
            td.wide {
                @for (_, hold) in status.holds.iter().take(HOLDS_NAMED) {
                    div { code { (line(&hold.subject())) } small { (folded(&hold.explanation())) } }
                }
                @if status.holds.len() > HOLDS_NAMED { small { "and " (status.holds.len() - HOLDS_NAMED) " more" } }
                @if let Some(error) = &status.turns.error { small.warning.ink { (folded(&format!("auto_publish fails: {error}"))) } }
            }
            td.number data-label="Last published" { @match status.last_published() {
                Some(time) => { (age(time, now)) " ago" },
                None => (nothing()),
            } }
        } }
    };
    let table = html! { table.stacked {
        thead { tr { th { "Status" } th { "Audit" } th { "Held writes" } th.number { "Last published" } } }
        tbody { @for status in &all { (row(status)) } }
    } };
    html! { @if !all.is_empty() { (card("audits", "Audits", html! {}, table)) } }
}

pub(in crate::web) async fn audit(
    State(daemon): State<Arc<Daemon>>,
    fleet: Leading,
    Path(name): Path<String>,
    view: View,
) -> Result<Page, Problem> {
    let (status, now) = (fleet.audit(&name)?, Utc::now());
    let (records, older) = fleet
        .history(&name, view.get("history"), RECORDS_PER_PAGE)
        .await?;
    let (audit, can_act) = (&status.audit, daemon.config().api_token.is_some());
    let alerts = past::notifications(&fleet, ("audit", &name, &audit.labels), &view).await?;
    let body = html! {
        div {
            a.back href=(view.overview()) { "← Overview" }
            div.title { h1 { (line(&name)) } (state(&status)) }
            p.muted {
                (line(&audit.connection)) ":" (line(&audit.table))
                @if let Some(automatic) = &audit.auto_publish { " · published " (automatic.schedule) }
                @for (name, value) in &audit.labels { " " span.chip { (name) "=" (line(value)) } }
            }
        }
        @if let Some(error) = &status.turns.error {
            (notice(Tone::Warning, "The last turn of auto_publish failed", html! { p { (line(error)) } }))
        }
        (holds::list(&status, &fleet.0.audits.statuses(), can_act, &view, now))
        (card("history", "History", html! {}, html! { (history(&records)) (pager(html! {}, view.pages("history", older))) }))
        (alerts)
    };
    Ok(Page::of(&daemon, &view, &name, body))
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
            table.stacked {
                thead { tr { th { "Time" } th { "Write" } th { "Outcome" } th { "By" } th { "Why" } } }
                tbody { @for record in records { tr {
                    td { (moment(record.time)) }
                    td { code { (line(&record.subject())) } }
                    td { (badge(tone(record), &record.outcome.as_str().replace('_', " "))) }
                    td { (line(record.by.as_deref().unwrap_or_default())) }
                    td.wide { (folded(&record.explanation())) }
                } } }
            }
        }
    }
}
