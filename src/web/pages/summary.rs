//! The figures at the top of a pair's page, what is wrong with them, and the settings behind them.

use std::time::Duration;

use maud::{Markup, html};

use super::differences::link;
use super::parts::{self, Tone, age, ahead, bar, card, fact, nothing, notice};
use super::view::View;
use crate::config::{Role, RunKind};
use crate::model::format_age;
use crate::monitor::{Breach, Health, Mode, Status, Time, Unverified, elapsed, unverified};
use crate::secret::without_secret_strings;
use crate::text::{counted, line, lines, percent, thousands};

const COLUMNS_SHOWN: usize = 8;

pub(super) fn notices(status: &Status, now: Time) -> Markup {
    let Status { pair, state, .. } = status;
    html! {
        @if let Some(since) = state.breached_since {
            @let breaches = status.breaches();
            div.notice.bad #breach {
                strong { "Breached for " (age(since, now)) }
                @for breach in &breaches { p.sentence { (line(&breach.to_string())) "." } }
                @if state.in_doubt_since.is_some() {
                    p { "The confirmed rows are within the SLO again. The breach stands until the rows in flight are seen to arrive." }
                } @else if breaches.is_empty() {
                    p { "The pair was changed, or its state damaged, while breached. The breach stands until the whole table has been compared anew." }
                }
            }
        }
        @if let Some(figures) = &state.figures {
            @if let Some(unverified) = unverified(pair, figures) {
                @let busy = Vec::from_iter(figures.busy.worst_columns(COLUMNS_SHOWN).into_iter().map(|(name, _)| name));
                (notice(Tone::Warning, "Unverified", html! {
                    p {
                        (unverified) ". The copy may well be right, but these rows were never seen equal."
                        @if !busy.is_empty() { " They last differed in " (line(&busy.join(", "))) "." }
                    }
                    p.sentence { (Unverified::WAYS_OUT) "." }
                }))
            }
        }
        @for (kind, error) in status.errors() {
            (notice(Tone::Warning, &format!("The last {} failed", kind.noun()), html! { pre { (lines(error)) } }))
        }
        @for kind in status.stale_runs(now) {
            (notice(Tone::Warning, "Stale", html! { p {
                "No " (kind.noun()) " has succeeded "
                @match status.last_success(kind) {
                    Some(time) => { "for " (age(time, now)) ", so the figures may no longer be true." },
                    None => "yet.",
                }
            } }))
        }
        @if status.health(now) == Health::Pending {
            (notice(Tone::Unknown, "No result yet", html! { p {
                @match state.in_doubt_since {
                    _ if pair.role == Role::Awaited => {
                        "The target lacks this table. That is a breach after " (format_age(pair.comparison.allowance())) "."
                    },
                    Some(_) => "The first run's rows in flight could still breach the SLO.",
                    None => @match state.following.as_ref().and_then(|it| it.doubt.as_ref()) {
                        Some(why) => { "It waits for a full pass, because " (line(why)) "." },
                        None => "No run has finished under the present settings.",
                    },
                }
            } }))
        }
        @if let Some(mode) = status.mode().filter(|mode| *mode != Mode::BothSides) {
            (notice(if mode == Mode::Sweeps { Tone::Warning } else { Tone::Unknown }, "Not every change is followed", html! {
                p.sentence { (mode.consequence()) "." }
                @for (side, lack) in status.covers().filter_map(|(side, cover)| Some((side, cover.lack()?))) {
                    pre { (side) ": " (lines(&lack.to_string())) }
                }
            }))
        }
        @if pair.comparison.options.max_age.is_some() && !pair.has_sweeps() {
            (notice(Tone::Unknown, "Older rows are not compared", html! { p {
                "The deletion of a row older than " code { "max_age" } " goes unseen without a "
                code { "key_sweep" } " or a " code { "sweep" } "."
            } }))
        }
    }
}

pub(super) fn tiles(status: &Status, view: &View, now: Time) -> Markup {
    let Status { pair, state, .. } = status;
    let (figures, breaches) = (state.figures.as_ref(), status.breaches());
    let max_age = pair.comparison.options.max_age;
    // A followed pair reads its window only for a side without a feed.
    let max_age =
        max_age.filter(|_| !matches!(status.mode(), Some(Mode::BothSides | Mode::Sweeps)));
    let window = max_age.map(|age| (true, format!("Last {}", format_age(age))));
    let full = (window.is_none() || pair.has_sweeps()).then(|| (false, "Whole table".to_owned()));
    let (outdated, shelf) = (status.outdated_since(now), |state| {
        link(view, &[("state", state)])
    });
    let too_many_deletes = breaches
        .iter()
        .any(|breach| matches!(breach, Breach::HardDeletes { .. }));
    html! {
        @if let Some(time) = outdated { p.warning.ink #as-of { "These figures are from " (age(time, now)) " ago, and may no longer be true." } }
        div.tiles.outdated[outdated.is_some()] {
            @for (windowed, label) in window.into_iter().chain(full) {
                @let scope = figures.and_then(|figures| if windowed { &figures.window } else { &figures.full }.as_ref());
                @let is_over = breaches.iter().any(|breach| matches!(breach, Breach::Difference { in_window, .. } if *in_window == windowed));
                (tile(&label, shelf("open"), scope.map(|scope| percent(scope.ratio())), is_over, html! {
                    @match scope {
                        Some(scope) if scope.total() == 0 => "nothing compared",
                        Some(scope) => {
                            (thousands(scope.different.rows.total())) " of " (counted(scope.total(), "row", "rows"))
                            @if let Some(covers) = status.coverage("full", scope).filter(|_| !windowed) { " · " (covers) }
                            " · limit " (pair.slo.max_difference)
                        },
                        None => "not compared yet",
                    }
                }))
            }
            (tile("Hard deletes", link(view, &[("kind", "extra")]), figures.map(|figures| thousands(figures.hard_deletes)), too_many_deletes, html! {
                @match figures.and_then(|figures| figures.oldest_hard_delete) {
                    Some(oldest) => { "the oldest for " (age(oldest, now)) },
                    None => "rows only in the target",
                }
            }))
            (tile("In flight", shelf("in_flight"), figures.map(|figures| thousands(figures.in_flight)), false, html! {
                @match figures.map_or(0, |figures| figures.observed_lag.as_secs()) {
                    0 => "different, but not yet known to be late",
                    lag => { "the target was seen " (format_age(Duration::from_secs(lag))) " behind" },
                }
            }))
            @if let Some(rows @ 1..) = figures.map(|figures| figures.unverified) {
                (tile("Unverified", shelf("unverified"), Some(thousands(rows)), false, html! { "never seen equal · limit " (pair.slo.max_unverified) }))
            }
            @if let Some(rows @ 1..) = figures.map(|figures| figures.accepted) {
                (tile("Accepted", shelf("accepted"), Some(thousands(rows)), false, html! { "different, and in no other figure" }))
            }
            (tile("Verified up to", "#settings".to_owned(), state.verified.up_to.map(|time| format_age(Duration::from_secs(elapsed(time, now).as_secs())) + " ago"), false, html! {
                @match state.verified.up_to {
                    Some(time) => { "every change before " (time.format("%F %T UTC")) " was compared" },
                    None => "no full pass has its verdict yet",
                }
            }))
            @let budget = state.budget.remaining(&pair.slo, now).map(parts::budget);
            @let is_spent = budget.as_ref().is_some_and(|(tone, _)| *tone == Tone::Bad);
            (tile("Error budget left", "#breaches".to_owned(), budget.map(|(_, left)| left), is_spent, html! {
                "objective " (pair.slo.objective) " over " (format_age(pair.slo.window))
            }))
        }
    }
}

fn tile(label: &str, link: String, figure: Option<String>, is_bad: bool, detail: Markup) -> Markup {
    html! {
        a.tile href=(link) data-key=(label) {
            span.label { (label) }
            span.figure.bad.ink[is_bad] { @match figure { Some(figure) => (figure), None => (nothing()) } }
            small { (detail) }
        }
    }
}

/// Why the open differences differ. Without a cause there is no card.
pub(super) fn causes(status: &Status, view: &View) -> Markup {
    let Some(diagnosis) =
        (status.figures().map(|it| it.shown_diagnosis())).filter(|it| !it.causes.is_empty())
    else {
        return html! {};
    };
    let aside = html! {
        @if diagnosis.unexplained_rows > 0 { "No cause found for " (counted(diagnosis.unexplained_rows, "row", "rows")) }
    };
    let differs = status
        .figures()
        .map(|it| it.open().columns)
        .unwrap_or_default();
    let body = html! {
        ul.causes {
            @for cause in &diagnosis.causes {
                li {
                    code.chip { (cause.kind) }
                    span { (line(&cause.text)) }
                    @if let Some(column) = cause.column.as_ref().filter(|it| differs.contains_key(*it)) {
                        a href=(link(view, &[("column", column)])) { "Rows" }
                    }
                }
            }
        }
    };
    card("causes", "Why rows differ", aside, body)
}

pub(super) fn columns(status: &Status, view: &View) -> Markup {
    let figures = status.figures();
    // The full scope holds every open difference.
    let different = figures.and_then(|figures| Some(&figures.scopes().last()?.1.different));
    let worst = different
        .map(|it| it.worst_columns(usize::MAX))
        .unwrap_or_default();
    let (first, rest) = worst.split_at(COLUMNS_SHOWN.min(worst.len()));
    let absent = figures.map_or(&[][..], |figures| &figures.absent_columns);
    let retyped = figures.map_or(&[][..], |figures| &figures.retyped_columns);
    let most = worst.first().map_or(1, |&(_, rows)| rows.max(1));
    let has_read_columns = [RunKind::Scheduled, RunKind::Sweep]
        .iter()
        .any(|&kind| status.last_success(kind).is_some());
    let bars = |columns: &[(&str, u64)]| {
        html! {
            @for &(name, rows) in columns {
                li data-key=(name) {
                    a href=(link(view, &[("column", name)])) { code { (line(name)) } }
                    span { (counted(rows, "row", "rows")) } (bar(rows as f64 / most as f64))
                }
            }
        }
    };
    let body = html! {
        @if worst.is_empty() && absent.is_empty() {
            p.empty { @if different.is_some() && has_read_columns { "No column has a confirmed difference." } @else { "No result yet." } }
        } @else {
            ul.columns {
                @for name in absent { li { code { (line(name)) } span.bad.ink { "not in the target" } } }
                (bars(first))
            }
            @if !rest.is_empty() { details.more { summary { (rest.len()) " more" } ul.columns { (bars(rest)) } } }
        }
        @if !retyped.is_empty() {
            ul.columns #retyped { @for column in retyped {
                li { code { (line(&column.name)) } span.warning.ink { "retyped: " (line(&column.source)) " → " (line(&column.target)) } }
            } }
        }
    };
    card("columns", "Differing columns", html! {}, body)
}

/// `notes` are those of the last comparison.
pub(super) fn settings(status: &Status, notes: &[String], now: Time) -> Markup {
    let Status { pair, state, .. } = status;
    let body = html! {
        dl.facts {
            @for (&kind, schedule) in &pair.schedules {
                div {
                    dt.sentence { @if pair.is_listing() { "listings" } @else { (kind.noun()) "s" } }
                    dd {
                        (schedule)
                        small { @match status.last_success(kind) {
                            Some(time) => { "last success " (age(time, now)) " ago" },
                            None => "no success yet",
                        } }
                        @if let Some(&turn) = status.next_turns.get(&kind) { small { "next " (ahead(turn, now)) } }
                    }
                }
            }
            @if let Some(mode) = status.mode() { (fact("follows", mode.consequence())) }
            @if !state.key.is_empty() { (fact("key", line(&state.key.join(", ")))) }
            @if let Some(column) = &pair.comparison.options.update_column { (fact("update column", line(column))) }
            @if !pair.is_listing() { (fact("lag allowed", format_age(pair.comparison.allowance()))) }
            @if let Some(limit) = pair.slo.max_hard_deletes { (fact("hard deletes allowed", thousands(limit))) }
        }
        dl.sql {
            @for (name, side) in ["source", "target"].into_iter().zip(pair.comparison.sides()) {
                @if let Some(query) = &side.query_as_written { (sql(&format!("the {name}'s query"), query)) }
                @if let Some(filter) = &side.options.filter { (sql(&format!("the {name}'s filter"), filter)) }
                // An expression may hold a salt, so only its column is named.
                @for (column, _) in &side.options.expressions { (sql(&format!("computed in the {name}"), column)) }
                @if !side.options.latest_by.is_empty() { (sql(&format!("the {name}'s latest rows, by"), &side.options.latest_by.join(", "))) }
            }
            @if let Some(filter) = &pair.comparison.options.filter { (sql("the filter of both sides", filter)) }
        }
        @if !notes.is_empty() { ul.notes { @for note in notes { li { "Note: " (line(note)) "." } } } }
    };
    card("settings", "Settings", html! {}, body)
}

/// A query that reaches another server, as through `dblink`, may hold its password.
fn sql(name: &str, text: &str) -> Markup {
    fact(
        name,
        html! { pre { (lines(&without_secret_strings(text))) } },
    )
}
