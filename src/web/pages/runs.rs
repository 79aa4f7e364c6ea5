//! The runs under way, and those of the past.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use indicatif::DecimalBytes;
use maud::{Markup, html};

use super::parts::{Tone, age, badge, bar, card, folded, health_name_of, pager};
use super::view::{View, with_query};
use crate::config::{Pair, RunKind};
use crate::model::format_age;
use crate::monitor::{Activity, Health, RunRecord, Status, Time, elapsed, page_of};
use crate::store::StoredRun;
use crate::text::{counted, percent, thousands};

/// A notice for every short run would make the page jump.
const SHORTEST_SHOWN: Duration = Duration::from_secs(1);

pub(super) fn progress(status: &Status, view: &View, now: Time) -> Markup {
    let shown = status.active.iter().filter(|(_, activity)| match activity {
        Activity::Waiting => true,
        Activity::Running { started, .. } => elapsed(*started, now) >= SHORTEST_SHOWN,
    });
    html! {
        @for (&kind, activity) in shown {
            @let is_reading = status.cancels.contains_key(&kind);
            div.notice.progress.with-action role="status" data-key=(kind.as_str()) {
                div { @match activity {
                    Activity::Waiting => strong { "A " (kind.noun()) " is waiting for its turn" },
                    Activity::Running { started, progress, suspects } => {
                        @let compared = progress.rows_compared();
                        // The total is the engines' estimate, and of no use once it is passed.
                        @let expected = progress.rows_expected().filter(|&rows| is_reading && rows >= compared.max(1));
                        strong { "A " (kind.noun()) " has been under way for " (age(*started, now)) }
                        p {
                            (counted(compared, "row", "rows")) " compared"
                            @if let Some(expected) = expected { " of about " (thousands(expected)) }
                            ", " (thousands(suspects.load(Relaxed))) " seen to differ"
                            @if is_reading { " so far" } @else { ". The new ones count once their recheck confirms them." }
                        }
                        @if let Some(expected) = expected { (bar(compared as f64 / expected as f64)) }
                    },
                } }
                @if is_reading {
                    (view.button(&format!("{}/cancel?run={}", page_of(&status.pair.name), kind.as_str()), html! { button { "Cancel" } }))
                }
            }
        }
    }
}

pub(super) fn latest_notes(runs: &[StoredRun<RunRecord>]) -> &[String] {
    let mut reports = runs.iter().filter_map(|run| match &run.detail {
        RunRecord::Succeeded(detail) if run.run != RunKind::KeySweep.as_str() => {
            Some(&detail.report)
        }
        _ => None,
    });
    reports.next().map_or(&[], |report| &report.notes)
}

pub(super) fn recent(
    pair: &Pair,
    runs: &[StoredRun<RunRecord>],
    older: Option<String>,
    view: &View,
    now: Time,
) -> Markup {
    let body = html! {
        @if !runs.is_empty() {
            div.scroll { table.runs {
                thead { tr {
                    th { "Started" } th { "Run" } th { "Outcome" }
                    th.number { "Took" }
                    @if pair.is_listing() { th colspan="5" {} } @else {
                        @for name in ["Rows", "Differ", "Ratio", "Queries", "Fetched"] { th.number { (name) } }
                    }
                } }
                tbody { @for run in runs { (row(pair, run, view, now)) } }
            } }
        }
        (pager(html! {}, view.pages("runs", older)))
    };
    let aside = html! { @if runs.is_empty() { "None" } };
    card("runs", "Recent runs", aside, body)
}

pub(super) fn outcome(pair: &Pair, run: &StoredRun<RunRecord>) -> Markup {
    match &run.detail {
        RunRecord::Failed { .. } if run.outcome == "cancelled" => badge(Tone::Unknown, "Cancelled"),
        RunRecord::Failed { .. } if run.outcome == "timeout" => badge(Tone::Warning, "Timed out"),
        RunRecord::Failed { .. } => badge(Tone::Warning, "Failed"),
        RunRecord::Succeeded(detail) if detail.breached => badge(Tone::Bad, "Breached"),
        RunRecord::Succeeded(detail) if detail.is_unverified => badge(Tone::Warning, "Unverified"),
        RunRecord::Succeeded(detail) if detail.is_pending => badge(Tone::Unknown, "No result"),
        RunRecord::Succeeded(_) => badge(Tone::Good, health_name_of(pair, Health::Ok)),
    }
}

fn row(pair: &Pair, run: &StoredRun<RunRecord>, view: &View, now: Time) -> Markup {
    let page = format!(
        "{}{}/runs/{}/{}",
        view.root,
        page_of(&pair.name),
        run.run,
        run.started.timestamp_millis()
    );
    html! {
        tr data-key=(page) {
            td { a href=(with_query(&page, &view.query(&[]))) { (age(run.started, now)) " ago" } }
            td { (run.run.replace('_', " ")) }
            td.outcome { (outcome(pair, run)) }
            td.number { (format_age(elapsed(run.started, run.finished))) }
            @match &run.detail {
                RunRecord::Failed { error } => td.error colspan="5" { (folded(error)) },
                RunRecord::Succeeded(_) if pair.is_listing() => td colspan="5" {},
                RunRecord::Succeeded(detail) => {
                    td.number data-label="Rows" { (thousands(detail.source_rows)) }
                    td.number data-label="Differ" { (thousands(detail.confirmed.total())) }
                    td.number data-label="Ratio" { (percent(detail.difference_ratio)) }
                    td.number data-label="Queries" title=(detail.cost.algorithm) { (thousands(detail.cost.queries)) }
                    td.number data-label="Fetched" title=(counted(detail.cost.rows_fetched, "row", "rows")) {
                        (DecimalBytes(detail.cost.bytes_fetched))
                    }
                },
            }
        }
    }
}
