//! One run of the past.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use indicatif::DecimalBytes;
use maud::{Markup, html};

use super::layout::Page;
use super::parts::{Tone, card, fact, moment, notice};
use super::runs::outcome;
use super::view::{View, with_query};
use crate::config::RunKind;
use crate::model::format_age;
use crate::monitor::{Daemon, RunDetail, RunRecord, Time, elapsed, page_of};
use crate::text::{counted, line, lines, percent, thousands};
use crate::web::api::Leading;
use crate::web::problem::Problem;

pub(in crate::web) async fn run(
    State(daemon): State<Arc<Daemon>>,
    fleet: Leading,
    Path((pair, kind, started)): Path<(String, RunKind, i64)>,
    view: View,
) -> Result<Page, Problem> {
    let status = fleet.status(&pair)?;
    let run = fleet
        .run(
            &pair,
            kind,
            Time::from_timestamp_millis(started).unwrap_or_default(),
        )
        .await?;
    let run = run.ok_or_else(|| {
        Problem::new(
            StatusCode::NOT_FOUND,
            "there is no such run, or it is older than `retention`",
        )
    })?;
    let title = format!("A {} of {pair}", kind.noun());
    let body = html! {
        div {
            a.back href={ (with_query(&format!("{}{}", view.root, page_of(&pair)), &view.query(&[]))) "#runs" } { "← " (line(&pair)) }
            div.title { h1 { (line(&title)) } (outcome(&status.pair, &run)) }
            p.muted { "Started " (moment(run.started)) ", and took " (format_age(elapsed(run.started, run.finished))) }
        }
        @match &run.detail {
            RunRecord::Failed { error } => (notice(Tone::Warning, "It changed no figure", html! { pre { (lines(error)) } })),
            RunRecord::Succeeded(detail) => (details(detail)),
        }
    };
    Ok(Page::of(&daemon, &view, &title, body))
}

fn details(detail: &RunDetail) -> Markup {
    let RunDetail {
        report,
        cost,
        confirmed,
        ..
    } = detail;
    let counts = |counts: &[(&str, u64)]| html! { @for (name, count) in counts { (fact(name, thousands(*count))) } };
    let rows = report.rows;
    let seen = html! {
        dl.facts {
            (counts(&[
                ("rows in the source", rows.source), ("rows in the target", rows.target), ("equal", rows.unchanged),
                ("changed", rows.changed), ("missing", rows.missing), ("extra", rows.extra),
                ("too young to judge", rows.in_flight),
            ]))
            (fact("key", line(&report.key.join(", "))))
        }
        ul.columns {
            @for name in &report.absent_columns { li { code { (line(name)) } span.bad.ink { "not in the target" } } }
            @for column in &report.columns { li { code { (line(&column.name)) } span { (counted(column.mismatching, "row", "rows")) } } }
        }
        ul.notes { @for note in &report.notes { li { "Note: " (line(note)) "." } } }
    };
    let judged = html! { dl.facts {
        (fact("difference", percent(detail.difference_ratio)))
        (counts(&[
            ("changed", confirmed.changed), ("missing", confirmed.missing), ("extra", confirmed.extra),
            ("in flight", detail.in_flight), ("unverified", detail.unverified), ("accepted", detail.accepted),
            ("resolved", detail.resolved as u64),
        ]))
    } };
    let spent = html! { dl.facts {
        (fact("algorithm", cost.algorithm.to_string()))
        (counts(&[("queries", cost.queries), ("rows fetched", cost.rows_fetched)]))
        (fact("fetched", DecimalBytes(cost.bytes_fetched).to_string()))
        @if cost.bytes_billed > 0 { (fact("billed", DecimalBytes(cost.bytes_billed).to_string())) }
    } };
    html! {
        (card("seen", "What it saw", html! { @match &*detail.scope { "window" => "In the window", "changes" => "Among the keys that changed", _ => "In the whole table" } }, seen))
        (card("judged", "The pair after its rechecks", html! {}, judged))
        (card("cost", "What it cost", html! {}, spent))
    }
}
