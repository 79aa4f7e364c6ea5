//! All pairs, worst first.

use std::sync::Arc;

use axum::extract::{Query, State};
use chrono::Utc;
use maud::{Markup, html};
use serde::Deserialize;

use super::layout::{Page, REFRESH_SECONDS};
use super::parts::{
    self, Tone, age, bar, health_badge, health_name, nothing, pager, route, run_name,
};
use super::{audits, chart, link_with, path_of, pipeline};
use crate::config::RunKind;
use crate::monitor::{Daemon, Health, Status, Time, unverified};
use crate::text::{counted, line, percent, shorten, thousands};
use crate::web::api::Leading;

/// A browser lays out this many at once, however large the fleet.
const PAIRS_PER_PAGE: usize = 100;
const REASON_LIMIT: usize = 200;

#[derive(Deserialize)]
pub(in crate::web) struct Filter {
    #[serde(default)]
    q: String,
    status: Option<Health>,
    page: Option<usize>,
}

impl Filter {
    fn link(&self, status: Option<Health>, page: usize) -> String {
        let page = if page > 1 {
            page.to_string()
        } else {
            String::new()
        };
        let status = status.map_or("", Health::as_str);
        link_with(&[("q", &self.q), ("status", status), ("page", &page)])
    }

    /// Each word must be in the pair's name, its tables or a `label=value`.
    fn matches(&self, Status { pair, .. }: &Status) -> bool {
        if self.q.is_empty() {
            return true;
        }
        let [source, target] = pair.comparison.sides();
        let mut text = format!("{} {source} {target}", pair.name);
        for (name, value) in &pair.labels {
            text += &format!(" {name}={value}");
        }
        let (text, words) = (text.to_lowercase(), self.q.to_lowercase());
        words.split_whitespace().all(|word| text.contains(word))
    }
}

pub(in crate::web) async fn overview(
    State(daemon): State<Arc<Daemon>>,
    Leading(fleet): Leading,
    Query(filter): Query<Filter>,
) -> Page {
    let (all, now) = (fleet.statuses(), Utc::now());
    let mut found: Vec<&Status> = all.iter().filter(|status| filter.matches(status)).collect();
    let tabs = tabs(&found, &filter, now);
    if let Some(wanted) = filter.status {
        found.retain(|status| status.health(now) == wanted);
    }
    found.sort_by_cached_key(|status| rank(status, now));

    let pages = found.len().div_ceil(PAIRS_PER_PAGE).max(1);
    let page = filter.page.unwrap_or(1).clamp(1, pages);
    let skipped = (page - 1) * PAIRS_PER_PAGE;
    let shown = &found[skipped..found.len().min(skipped + PAIRS_PER_PAGE)];
    let link = |page| {
        (1..=pages)
            .contains(&page)
            .then(|| filter.link(filter.status, page))
    };
    let position =
        html! { (skipped + 1) "–" (skipped + shown.len()) " of " (thousands(found.len() as u64)) };

    let audits = fleet.audits.statuses();
    let (tone, headline) = match (headline(&all, now), audits::headline(&audits)) {
        (of_pairs, Some(of_audits)) if all.is_empty() || of_audits.0 < of_pairs.0 => of_audits,
        (of_pairs, _) => of_pairs,
    };
    let body = html! {
        div { h1.headline.(tone) { (headline) } (in_flight(&all)) }
        (audits::summary(&audits, now))
        @if !all.is_empty() {
            (tabs)
            section.card #pairs {
                header { h2 { "Pairs" } (search(&filter)) }
                @if shown.is_empty() {
                    p.empty { "No pair matches." }
                } @else {
                    (table(shown, now))
                }
                (pager(position, [("Previous", link(page - 1)), ("Next", link(page + 1))]))
            }
        }
        (pipeline::of_pairs(shown, &all, now))
    };
    Page::new(&headline, "./", body)
        .of(&daemon)
        .refreshed_every(REFRESH_SECONDS)
}

/// Among pairs of one health, the one furthest over its own threshold comes first.
fn rank(status: &Status, now: Time) -> impl Ord + use<> {
    let figures = status.figures();
    let threshold = status.pair.slo.max_difference.ratio().max(1e-15);
    let load = figures.map_or(0.0, |figures| figures.worst_ratio() / threshold);
    let budget = status.state.budget.remaining(&status.pair.slo, now);
    // The bits of floats that are not negative sort as the floats do.
    let worst = (
        load.to_bits(),
        figures.map(|figures| (figures.hard_deletes, figures.in_flight)),
    );
    (
        status.health(now),
        std::cmp::Reverse(worst),
        budget.map(f64::to_bits),
    )
}

fn headline(all: &[Status], now: Time) -> (Tone, String) {
    let Some(worst) = all.iter().map(|status| status.health(now)).min() else {
        return (Tone::Unknown, "No pair is configured".to_owned());
    };
    let count = all
        .iter()
        .filter(|status| status.health(now) == worst)
        .count();
    let (one, many) = match worst {
        Health::Breached => ("breaches its SLO", "breach their SLO"),
        Health::Failing => ("is failing to run", "are failing to run"),
        Health::Stale => ("is stale", "are stale"),
        Health::Unverified => ("cannot be verified", "cannot be verified"),
        Health::Pending => ("has no result yet", "have no result yet"),
        Health::Ok => ("is within its SLO", "are within their SLO"),
    };
    let pairs = counted(all.len() as u64, "pair", "pairs");
    let subject = match all.len() {
        1 => line(&all[0].pair.name).into_owned(),
        total if total == count => format!("All {pairs}"),
        _ => format!("{} of {pairs}", thousands(count as u64)),
    };
    let predicate = if count == 1 { one } else { many };
    (worst.into(), format!("{subject} {predicate}"))
}

/// Until the allowance has passed, a copy that was wrong from the start has no confirmed difference either.
fn in_flight(all: &[Status]) -> Markup {
    let figures = all.iter().filter_map(Status::figures);
    let rows: u64 = figures.map(|figures| figures.in_flight).sum();
    html! {
        @if rows > 0 {
            p.muted.subline {
                (counted(rows, "row is", "rows are")) " in flight: different, but not yet known to be late."
            }
        }
    }
}

fn tabs(found: &[&Status], filter: &Filter, now: Time) -> Markup {
    let current = |status| (filter.status == status).then_some("true");
    html! {
        nav.tiles.tabs aria-label="Filter by status" {
            a.tile href=(filter.link(None, 1)) aria-current=[current(None)] {
                span.label { "All" } span.figure { (thousands(found.len() as u64)) }
            }
            @for health in Health::ALL {
                @let count = found.iter().filter(|status| status.health(now) == health).count();
                a.tile.(Tone::from(health)).none[count == 0] href=(filter.link(Some(health), 1))
                    aria-current=[current(Some(health))] {
                    span.label { (health_name(health)) } span.figure.ink { (thousands(count as u64)) }
                }
            }
        }
    }
}

fn search(filter: &Filter) -> Markup {
    html! {
        form #search role="search" {
            input type="search" name="q" value=(filter.q) aria-label="Filter pairs" autocomplete="off"
                placeholder="Filter by name, table or label";
            @if let Some(status) = filter.status { input type="hidden" name="status" value=(status.as_str()); }
        }
    }
}

fn table(shown: &[&Status], now: Time) -> Markup {
    html! {
        table.pairs {
            thead { tr {
                th { "Status" } th { "Pair" } th.number { "Difference" } th { "Trend" }
                th.number { "Hard deletes" } th { "Error budget" } th.number { "Last success" }
            } }
            tbody { @for status in shown { (row(status, now)) } }
        }
    }
}

fn row(status: &Status, now: Time) -> Markup {
    let Status { pair, state, .. } = status;
    let (health, figures) = (status.health(now), state.figures.as_ref());
    let is_outdated = status.is_stale(now) || !matches!(health, Health::Ok | Health::Breached);
    html! {
        tr.(Tone::from(health)).outdated[is_outdated] {
            td.status { (health_badge(health)) }
            td.name {
                a href=(path_of(&pair.name)) { (line(&pair.name)) }
                small { (route(pair)) }
                @for (tone, reason) in reasons(status, now) {
                    small.ink.(tone).sentence { (line(&shorten(&reason, REASON_LIMIT))) }
                }
            }
            td.number.ratio data-label="Difference" {
                @match figures {
                    Some(figures) => b.ink[health == Health::Breached] { (percent(figures.worst_ratio())) },
                    None => (nothing()),
                }
                small { "limit " (pair.slo.max_difference) }
                @let widest = figures.and_then(|figures| figures.scopes().last());
                @if let Some(covers) = widest.and_then(|(name, scope)| status.coverage(name, scope)) { small { (covers) } }
                @if let Some(rows @ 1..) = figures.map(|figures| figures.in_flight) {
                    small.ink.in-flight { (thousands(rows)) " in flight" }
                }
                @if let Some(rows @ 1..) = figures.map(|figures| figures.unverified) {
                    small.ink.in-flight { (thousands(rows)) " unverified" }
                }
            }
            td.trend { (chart::sparkline(&state.trend, pair.slo.max_difference.ratio())) }
            td.number data-label="Hard deletes" {
                @match figures.map(|figures| figures.hard_deletes) {
                    Some(0) => span.faint { "0" },
                    Some(rows) => b { (thousands(rows)) },
                    None => (nothing()),
                }
            }
            td data-label="Budget" {
                @if let Some(remaining) = state.budget.remaining(&pair.slo, now) {
                    @let (tone, left) = parts::budget(remaining);
                    // A full green bar beside a pair that has no fresh result would read as health.
                    @let tone = if is_outdated && tone == Tone::Good { Tone::Unknown } else { tone };
                    span.budget.(tone) { (bar(remaining)) (left) }
                } @else { (nothing()) }
            }
            td.number data-label="Last success" {
                span.warning.ink[status.is_stale(now)] {
                    @match status.last_success(RunKind::Scheduled) {
                        Some(time) => { (age(time, now)) " ago" },
                        None => "never",
                    }
                }
                @if !status.active.is_empty() { small { "running" } }
            }
        }
    }
}

/// The first breach, and the first reason to doubt the figures.
fn reasons(status: &Status, now: Time) -> impl Iterator<Item = (Tone, String)> {
    let breach = status.breaches().into_iter().next();
    let error = status.errors().next();
    let error = error.map(|(kind, error)| format!("the last {} failed: {error}", run_name(kind)));
    let overdue = || {
        let kind = status
            .is_stale(now)
            .then(|| status.stale_runs(now).next())??;
        Some(format!("a successful {} is overdue", run_name(kind)))
    };
    let too_busy = || Some(unverified(&status.pair, status.figures()?)?.to_string());
    let breach = breach.map(|breach| (Tone::Bad, breach.to_string()));
    let doubt = error.or_else(overdue).or_else(too_busy);
    let doubt = doubt.map(|doubt| (Tone::Warning, doubt));
    breach.into_iter().chain(doubt)
}
