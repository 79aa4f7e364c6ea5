//! All pairs, worst first.

use std::sync::Arc;

use axum::extract::State;
use chrono::Utc;
use maud::{Markup, html};

use super::layout::Page;
use super::parts::{
    self, Tone, age, badge, bar, card, folded, health_badge, health_name, nothing, pager, route,
};
use super::view::View;
use super::{audits, chart, databases, pipeline, search};
use crate::config::{Role, RunKind};
use crate::monitor::{Breach, Daemon, Health, Status, Time, page_of, unverified};
use crate::text::{counted, line, percent, some_of, thousands};
use crate::web::api::Leading;
use crate::web::problem::Problem;

/// A browser lays out this many at once, however large the fleet.
const PAIRS_PER_PAGE: usize = 100;
const RETYPED_NAMED: usize = 3;

pub(in crate::web) async fn overview(
    State(daemon): State<Arc<Daemon>>,
    Leading(fleet): Leading,
    view: View,
) -> Result<Page, Problem> {
    let (all, now, wanted) = (fleet.statuses(), Utc::now(), view.choice("status")?);
    let mut found = Vec::from_iter(&all);
    found.retain(|status| {
        view.get("q")
            .is_none_or(|words| search::matches(words, &status.pair))
    });
    let tabs = tabs(&found, wanted, &view, now);
    found.retain(|status| wanted.is_none_or(|health| status.is(health, now)));
    found.sort_by_cached_key(|status| rank(status, now));

    let pages = found.len().div_ceil(PAIRS_PER_PAGE).max(1);
    let page = view.get("page").map_or(Ok(1), str::parse::<usize>);
    let page = page
        .map_err(|_| Problem::bad_request("page is not a number"))?
        .clamp(1, pages);
    let skipped = (page - 1) * PAIRS_PER_PAGE;
    let shown = &found[skipped..found.len().min(skipped + PAIRS_PER_PAGE)];
    let link = |page: usize| {
        (1..=pages)
            .contains(&page)
            .then(|| view.link("", &[("page", &page.to_string())]))
    };
    let position =
        html! { (skipped + 1) "–" (skipped + shown.len()) " of " (thousands(found.len() as u64)) };
    let pairs = html! {
        @if shown.is_empty() { p.empty { "No pair matches." } } @else { (table(shown, &view, now)) }
        (pager(position, [("Previous", link(page - 1)), ("Next", link(page + 1))]))
    };

    let audits = fleet.audits.statuses();
    let databases = fleet.databases(&all);
    let others = databases::headline(&databases, now)
        .into_iter()
        .chain(audits::headline(&audits));
    let (tone, headline) = match (headline(&all, now), others.min_by_key(|(tone, _)| *tone)) {
        (of_pairs, Some(other)) if all.is_empty() || other.0 < of_pairs.0 => other,
        (of_pairs, _) => of_pairs,
    };
    let body = html! {
        div.heading {
            div { h1.headline.(tone) { (headline) } (remarks(&all, now)) }
            @if !all.is_empty() { (view.search(["q", "page"], "Filter by name, table or label")) }
        }
        (audits::summary(&audits, &view, now))
        (databases::summary(&databases, &view, now))
        @if !all.is_empty() {
            (tabs)
            (pipeline::of_pairs(shown, &all, &view, now))
            (card("pairs", "Pairs", html! { "Worst first" }, pairs))
        }
    };
    Ok(Page::of(&daemon, &view, &headline, body))
}

/// Of two breaches, the one with more of its table wrong comes first. Of other pairs, the one nearer to its limit.
fn rank(status: &Status, now: Time) -> impl Ord + use<> {
    let figures = status.figures();
    let ratio = figures.map_or(0.0, |figures| figures.worst_ratio());
    let share = |breach: &Breach| match *breach {
        Breach::AbsentTable | Breach::AbsentColumns(_) => 1.0,
        Breach::TooFewRows { rows, required } => 1.0 - rows as f64 / required as f64,
        Breach::HardDeletes { .. } | Breach::Difference { .. } => ratio,
    };
    let wrong = status.breaches().iter().map(share).fold(0.0, f64::max);
    let load = ratio / status.pair.slo.max_difference.ratio().max(1e-15);
    let budget = status.state.budget.remaining(&status.pair.slo, now);
    // The bits of floats that are not negative sort as the floats do.
    let worst = (
        wrong.to_bits(),
        load.to_bits(),
        figures.map(|it| (it.hard_deletes, it.in_flight)),
    );
    (
        status.health(now),
        status.state.is_silenced,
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

/// What the headline leaves out. Until the allowance has passed, a copy that was wrong from the start has no confirmed difference either.
fn remarks(all: &[Status], now: Time) -> Markup {
    let sum = |count: &dyn Fn(&Status) -> u64| all.iter().map(count).sum::<u64>();
    let is_any_breached = all.iter().any(|it| it.health(now) == Health::Breached);
    let remarks = [
        (
            sum(&|it| (is_any_breached && it.is(Health::Failing, now)).into()),
            ["pair is", "pairs are"],
            "failing to run",
        ),
        (
            sum(&|it| it.state.is_silenced.into()),
            ["pair is", "pairs are"],
            "silenced",
        ),
        (
            sum(&|it| it.figures().map_or(0, |it| it.accepted)),
            ["differing row is", "differing rows are"],
            "accepted",
        ),
        (
            sum(&|it| it.figures().map_or(0, |it| it.in_flight)),
            ["row is", "rows are"],
            "in flight: different, but not yet known to be late",
        ),
    ];
    html! {
        p.muted.subline {
            @for (count, [one, many], rest) in remarks {
                @if count > 0 { (counted(count, one, many)) " " (rest) ". " }
            }
        }
    }
}

fn tabs(found: &[&Status], wanted: Option<Health>, view: &View, now: Time) -> Markup {
    let current = |status| (wanted == status).then_some("true");
    let link = |status| view.link("", &[("status", status), ("page", "")]);
    html! {
        nav.tiles.tabs aria-label="Filter by status" {
            a.tile href=(link("")) aria-current=[current(None)] {
                span.label { "All" } span.figure { (thousands(found.len() as u64)) }
            }
            @for health in Health::ALL {
                @let count = found.iter().filter(|status| status.is(health, now)).count();
                a.tile.(Tone::from(health)).none[count == 0] href=(link(health.as_str())) aria-current=[current(Some(health))] {
                    span.label { (health_name(health)) } span.figure.ink { (thousands(count as u64)) }
                }
            }
        }
    }
}

fn table(shown: &[&Status], view: &View, now: Time) -> Markup {
    html! {
        table.pairs {
            thead { tr {
                th { "Status" } th { "Pair" } th.number { "Difference" } th { "Trend" }
                th.number { "Hard deletes" } th { "Error budget" } th.number { "Last success" }
            } }
            tbody { @for status in shown { (row(status, view, now)) } }
        }
    }
}

fn row(status: &Status, view: &View, now: Time) -> Markup {
    let Status { pair, state, .. } = status;
    let (health, figures) = (status.health(now), state.figures.as_ref());
    let is_outdated =
        status.outdated_since(now).is_some() || !matches!(health, Health::Ok | Health::Breached);
    html! {
        tr.(Tone::from(health)).outdated[is_outdated] data-key=(pair.name) {
            td.status {
                (health_badge(health))
                @if health != Health::Failing && status.is(Health::Failing, now) { (health_badge(Health::Failing)) }
                @if state.is_silenced { (badge(Tone::Unknown, "Silenced")) }
            }
            td.name {
                a href=(view.away(&page_of(&pair.name))) { (line(&pair.name)) }
                small { (route(pair)) (search::labels(&pair.labels, view)) }
                @for (tone, reason) in reasons(status, now) {
                    small.ink.(tone).sentence { (folded(&reason)) }
                }
            }
            td.number.ratio data-label="Difference" {
                @match figures {
                    Some(figures) if figures.absent_table => (nothing()),
                    Some(figures) => b.ink[health == Health::Breached && !is_outdated] { (percent(figures.worst_ratio())) },
                    None => (nothing()),
                }
                @if let Some(time) = status.outdated_since(now) { small.warning.ink { "as of " (age(time, now)) " ago" } }
                small { "limit " (pair.slo.max_difference) }
                @let widest = figures.and_then(|figures| figures.scopes().last());
                @if let Some(covers) = widest.and_then(|(name, scope)| status.coverage(name, scope)) { small { (covers) } }
                @if let Some(rows @ 1..) = figures.map(|figures| figures.in_flight) {
                    small.ink.in-flight { (thousands(rows)) " in flight" }
                }
                @if let Some(rows @ 1..) = figures.map(|figures| figures.unverified) {
                    small.ink.in-flight { (thousands(rows)) " unverified" }
                }
                @if let Some(rows @ 1..) = figures.map(|figures| figures.accepted) { small { (thousands(rows)) " accepted" } }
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

/// The first breach, the first reason to doubt the figures, and the first thing to know besides.
fn reasons(status: &Status, now: Time) -> impl Iterator<Item = (Tone, String)> {
    let breach = status.breaches().into_iter().next();
    let error = status.errors().next();
    let error = error.map(|(kind, error)| format!("the last {} failed: {error}", kind.noun()));
    let overdue = || {
        let kind = status
            .is_stale(now)
            .then(|| status.stale_runs(now).next())??;
        Some(format!("a successful {} is overdue", kind.noun()))
    };
    let too_busy = || Some(unverified(&status.pair, status.figures()?)?.to_string());
    let breach = breach.map(|breach| (Tone::Bad, breach.to_string()));
    let doubt = error.or_else(overdue).or_else(too_busy);
    let doubt = doubt.map(|doubt| (Tone::Warning, doubt));
    let is_awaited = status.pair.role == Role::Awaited;
    let awaited =
        is_awaited.then(|| "the target lacks this table, which may only be late".to_owned());
    let retyped = status
        .figures()
        .into_iter()
        .flat_map(|it| &it.retyped_columns);
    let retyped = Vec::from_iter(retyped.map(|it| it.name.as_str()));
    let retyped =
        (!retyped.is_empty()).then(|| format!("retyped: {}", some_of(&retyped, RETYPED_NAMED)));
    let remark = awaited.or(retyped).map(|remark| (Tone::Unknown, remark));
    breach.into_iter().chain(doubt).chain(remark)
}
