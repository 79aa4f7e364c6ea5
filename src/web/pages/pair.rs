//! One pair: its state, differences, history and runs.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, State};
use chrono::Utc;
use maud::{Markup, html};

use super::layout::Page;
use super::parts::{badge, card, health_badge, health_name_of, route};
use super::view::View;
use super::{chart, decisions, differences, past, pipeline, runs, search, summary};
use crate::config::{Pair, Role, RunKind};
use crate::monitor::{Daemon, Health, Status, Time, check_command, page_of};
use crate::store::RunSelection;
use crate::text::line;
use crate::web::api::Leading;
use crate::web::problem::Problem;

const RUNS_PER_PAGE: usize = 10;
/// The chart opens on the shortest range that holds this many turns.
const TURNS_IN_VIEW: u32 = 50;
const RANGES: [(&str, Duration); 4] = [
    ("1h", Duration::from_hours(1)),
    ("24h", Duration::from_hours(24)),
    ("7d", Duration::from_hours(7 * 24)),
    ("30d", Duration::from_hours(30 * 24)),
];

pub(in crate::web) async fn pair(
    State(daemon): State<Arc<Daemon>>,
    fleet: Leading,
    Path(name): Path<String>,
    view: View,
) -> Result<Page, Problem> {
    let (status, now) = (fleet.status(&name)?, Utc::now());
    let (pair, view) = (&status.pair, &view);
    let rows = differences::list(&fleet, &status, view, now).await?;
    let (recent, older) = fleet.runs(&name, view.get("runs"), RUNS_PER_PAGE).await?;
    let history = history(&fleet, pair, view, now).await?;
    let decisions = decisions::list(&fleet, &status, view, now).await?;
    let breaches = past::breaches(&fleet, &status, view, now).await?;
    let alerts = past::notifications(&fleet, ("pair", &name, &pair.labels), view).await?;

    let command = check_command(pair, status.figures(), &daemon.config().path);
    let body = html! {
        (heading(&status, view, now))
        div.stack #notices { (summary::notices(&status, now)) (decisions::notice(&status, now)) }
        (summary::causes(&status, view))
        @if !pair.is_listing() { (summary::tiles(&status, view, now)) }
        (runs::progress(&status, view, now))
        @if let Some(name) = &pair.pipeline { (pipeline::of_pair(name, &fleet.0.statuses(), view, now)) }
        @if !pair.is_listing() {
            div.split { (history) (summary::columns(&status, view)) }
            (rows)
        }
        (command_card(&command))
        (decisions)
        @if pair.is_listing() { (alerts) } @else { div.halves { (breaches) (alerts) } }
        (runs::recent(pair, &recent, older, view, now))
        (summary::settings(&status, runs::latest_notes(&recent), now))
    };
    let title = format!("{name}: {}", health_name_of(pair, status.health(now)));
    let page = Page::of(&daemon, view, &title, body);
    Ok(if status.active.is_empty() {
        page
    } else {
        page.refreshed_every(1)
    })
}

fn heading(status: &Status, view: &View, now: Time) -> Markup {
    let (pair, health) = (&status.pair, status.health(now));
    html! {
        div.heading {
            div {
                a.back href=(view.overview()) { "← All pairs" }
                div.title {
                    h1 { @if pair.is_listing() { "The listing of " } (line(&pair.name)) }
                    (badge(health.into(), health_name_of(pair, health)))
                    @if health != Health::Failing && status.is(Health::Failing, now) { (health_badge(Health::Failing)) }
                }
                p.muted { (route(pair)) (search::labels(&pair.labels, view)) }
            }
            div.actions {
                @for &kind in pair.schedules.keys().filter(|_| pair.role != Role::Awaited) {
                    (view.button(&format!("{}/run?run={}", page_of(&pair.name), kind.as_str()), html! {
                        button.sentence.primary[kind == RunKind::Scheduled] disabled[status.cancels.contains_key(&kind)] {
                            (kind.noun()) " now"
                        }
                    }))
                }
                a.button href="#decisions" { "Silence" }
            }
        }
    }
}

async fn history(fleet: &Leading, pair: &Pair, view: &View, now: Time) -> Result<Markup, Problem> {
    let period = pair.schedules[&RunKind::Scheduled].period(now);
    let asked = RANGES
        .iter()
        .find(|(name, _)| view.get("range") == Some(name));
    let fitting = || {
        RANGES
            .iter()
            .find(|(_, length)| *length / TURNS_IN_VIEW >= period)
    };
    let &(chosen, length) = asked.or_else(fitting).unwrap_or(&RANGES[RANGES.len() - 1]);
    let selection = RunSelection {
        since: Some(now - length),
        ..RunSelection::default()
    };
    let runs = fleet.0.runs(&pair.name, selection).await?;
    let ranges = html! {
        nav.segments aria-label="Range" {
            @for (name, _) in RANGES {
                a href=(view.link("range", &[("range", name)])) aria-current=[(name == chosen).then_some("true")] { (name) }
            }
        }
    };
    let chart = chart::history(&runs, pair, now);
    Ok(card("range", "Difference over time", ranges, chart))
}

fn command_card(command: &str) -> Markup {
    let body = html! {
        div.command { code #check { (command) } button type="button" data-copy="check" { "Copy" } }
    };
    let aside = html! { "Compares the tables now, and prints the values" };
    card("command", "See the rows", aside, body)
}
