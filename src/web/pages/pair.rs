//! One pair: its state, history, open differences and runs.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, Query, State};
use chrono::Utc;
use maud::{Markup, html};
use serde::Deserialize;

use super::layout::{Page, REFRESH_SECONDS};
use super::parts::{card, health_badge, health_name, route, run_name};
use super::{chart, differences, link_with, path_of, pipeline, runs, summary};
use crate::config::{Pair, RunKind};
use crate::model::Kind;
use crate::monitor::{Daemon, Listing, Status, Time, check_command};
use crate::store::RunSelection;
use crate::text::line;
use crate::web::api::{Leading, paging};
use crate::web::problem::Problem;

const DIFFERENCES_PER_PAGE: usize = 20;
const RUNS_PER_PAGE: usize = 10;
/// The chart opens on the shortest range that holds this many turns.
const TURNS_IN_VIEW: u32 = 50;
const RANGES: [(&str, Duration); 4] = [
    ("1h", Duration::from_hours(1)),
    ("24h", Duration::from_hours(24)),
    ("7d", Duration::from_hours(7 * 24)),
    ("30d", Duration::from_hours(30 * 24)),
];

/// The chart's range, and a cursor for each list.
#[derive(Deserialize)]
pub(in crate::web) struct View {
    range: Option<String>,
    rows: Option<String>,
    deletes: Option<String>,
    pub(super) runs: Option<String>,
}

impl View {
    /// This view with one parameter changed, scrolled to the section of that name.
    pub(super) fn link(&self, changed: &str, value: &str) -> String {
        let parameters = [
            ("range", &self.range),
            ("rows", &self.rows),
            ("deletes", &self.deletes),
            ("runs", &self.runs),
        ]
        .map(|(name, old)| match name == changed {
            true => (name, value),
            false => (name, old.as_deref().unwrap_or_default()),
        });
        format!("{}#{changed}", link_with(&parameters))
    }
}

pub(in crate::web) async fn pair(
    State(daemon): State<Arc<Daemon>>,
    fleet: Leading,
    Path(name): Path<String>,
    Query(view): Query<View>,
) -> Result<Page, Problem> {
    let (status, now) = (fleet.status(&name)?, Utc::now());
    let list = async |kinds: &[Kind], cursor: &Option<String>| {
        let listing = Listing {
            kinds: kinds.to_vec(),
            after: paging::place(cursor.as_deref())?,
            limit: DIFFERENCES_PER_PAGE,
        };
        let open = fleet.0.open_differences(&name, &listing).await;
        open.ok_or_else(|| Problem::no_such_pair(&name))
    };
    let rows = list(&[Kind::Changed, Kind::Missing], &view.rows).await?;
    let deletes = list(&[Kind::Extra], &view.deletes).await?;
    let (past, older) = fleet
        .runs(&name, view.runs.as_deref(), RUNS_PER_PAGE)
        .await?;
    let history = history(&fleet, &status.pair, &view, now).await?;

    let pair = &status.pair;
    let command = check_command(pair, status.figures(), &daemon.config().path);
    let body = html! {
        (heading(&status, now))
        div.stack #notices { (summary::notices(&status, now)) (runs::progress(&status, now)) }
        (summary::tiles(&status, now))
        @if let Some(name) = &pair.pipeline { (pipeline::of_pair(name, &fleet.0.statuses(), now)) }
        div.split { (history) (summary::columns(&status)) }
        (differences::list(("rows", "Changed and missing rows"), &status, &rows, &view, now))
        (differences::list(("deletes", "Hard deletes"), &status, &deletes, &view, now))
        (command_card(&command))
        (runs::recent(&past, older, &view, now))
        (summary::settings(&status, runs::latest_notes(&past), now))
    };
    let title = format!("{name}: {}", health_name(status.health(now)));
    let seconds = if status.active.is_empty() {
        REFRESH_SECONDS
    } else {
        1
    };
    Ok(Page::new(&title, "../", body)
        .of(&daemon)
        .refreshed_every(seconds))
}

fn heading(status: &Status, now: Time) -> Markup {
    let pair = &status.pair;
    html! {
        div.heading {
            div {
                a.back href="../" { "← All pairs" }
                div.title { h1 { (line(&pair.name)) } (health_badge(status.health(now))) }
                p.muted {
                    (route(pair))
                    @for (name, value) in &pair.labels { " " span.chip { (name) "=" (line(value)) } }
                }
            }
            form.actions method="post" {
                @for &kind in pair.schedules.keys() {
                    button.sentence.primary[kind == RunKind::Scheduled] disabled[status.active.contains_key(&kind)]
                        formaction={ "../api/v1/" (path_of(&pair.name)) "/run?run=" (kind.as_str()) } {
                        (run_name(kind)) " now"
                    }
                }
            }
        }
    }
}

async fn history(fleet: &Leading, pair: &Pair, view: &View, now: Time) -> Result<Markup, Problem> {
    let period = pair.schedules[&RunKind::Scheduled].period(now);
    let asked = RANGES
        .iter()
        .find(|(name, _)| view.range.as_deref() == Some(name));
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
                a href=(view.link("range", name)) aria-current=[(name == chosen).then_some("true")] { (name) }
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
