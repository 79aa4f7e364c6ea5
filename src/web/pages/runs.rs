//! The runs under way, and those of the past.

use std::time::Duration;

use indicatif::DecimalBytes;
use maud::{Markup, html};

use super::pair::View;
use super::parts::{Tone, age, badge, bar, card, pager, run_name};
use crate::config::RunKind;
use crate::model::format_age;
use crate::monitor::{Activity, RunRecord, Status, Time, elapsed};
use crate::store::StoredRun;
use crate::text::{counted, lines, percent, thousands};

/// A notice for every short run would make the page jump.
const SHORTEST_SHOWN: Duration = Duration::from_secs(1);

pub(super) fn progress(status: &Status, now: Time) -> Markup {
    let shown = status.active.iter().filter(|(_, activity)| match activity {
        Activity::Waiting => true,
        Activity::Running { started, .. } => elapsed(*started, now) >= SHORTEST_SHOWN,
    });
    html! {
        @for (&kind, activity) in shown {
            div.notice.progress role="status" {
                @match activity {
                    Activity::Waiting => strong { "A " (run_name(kind)) " is waiting for its turn" },
                    Activity::Running { started, progress } => {
                        @let compared = progress.rows_compared();
                        // The total is the engines' estimate, and of no use once it is passed.
                        @let expected = progress.rows_expected().filter(|&rows| rows >= compared.max(1));
                        strong { "A " (run_name(kind)) " has been under way for " (age(*started, now)) }
                        p {
                            (counted(compared, "row", "rows")) " compared"
                            @if let Some(expected) = expected { " of about " (thousands(expected)) }
                            ", " (counted(progress.differences(), "differs", "differ")) " so far"
                        }
                        @if let Some(expected) = expected { (bar(compared as f64 / expected as f64)) }
                    },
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
    runs: &[StoredRun<RunRecord>],
    older: Option<String>,
    view: &View,
    now: Time,
) -> Markup {
    let links = [
        ("Newest", view.runs.as_ref().map(|_| view.link("runs", ""))),
        ("Older", older.map(|cursor| view.link("runs", &cursor))),
    ];
    let body = html! {
        @if !runs.is_empty() {
            div.scroll { table.runs {
                thead { tr {
                    th { "Started" } th { "Run" } th { "Outcome" }
                    @for name in ["Took", "Rows", "Differ", "Ratio", "Queries", "Fetched"] { th.number { (name) } }
                } }
                tbody { @for run in runs { (row(run, now)) } }
            } }
        }
        (pager(html! {}, links))
    };
    let aside = html! { @if runs.is_empty() { "None" } };
    card("runs", "Recent runs", aside, body)
}

fn row(run: &StoredRun<RunRecord>, now: Time) -> Markup {
    let outcome = match &run.detail {
        RunRecord::Failed { .. } if run.outcome == "timeout" => badge(Tone::Warning, "Timed out"),
        RunRecord::Failed { .. } => badge(Tone::Warning, "Failed"),
        RunRecord::Succeeded(detail) if detail.breached => badge(Tone::Bad, "Breached"),
        RunRecord::Succeeded(detail) if detail.is_unverified => badge(Tone::Warning, "Unverified"),
        RunRecord::Succeeded(_) => badge(Tone::Good, "Within SLO"),
    };
    html! {
        tr {
            td { (age(run.started, now)) " ago" }
            td { (run.run.replace('_', " ")) }
            td.outcome { (outcome) }
            td.number { (format_age(elapsed(run.started, run.finished))) }
            @match &run.detail {
                RunRecord::Failed { error } => td.error colspan="5" { pre { (lines(error)) } },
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
