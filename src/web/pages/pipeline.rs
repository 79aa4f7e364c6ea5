//! A pipeline as a row of stages, with the state of each hop between them.

use indexmap::IndexMap;
use maud::{Markup, html};

use super::parts::{Tone, age, card, health_name};
use super::view::View;
use crate::config::{NamedSide, RunKind};
use crate::model::format_age;
use crate::monitor::{Health, Status, Time, Upstream, page_of};
use crate::text::{counted, line, percent, segment};

/// The rest are folded away, so that the pairs stay in sight.
const PIPELINES_SHOWN: usize = 3;

/// The pipelines that the `shown` pairs are hops of, in their order and each in full.
pub(super) fn of_pairs(shown: &[&Status], all: &[Status], view: &View, now: Time) -> Markup {
    let names = shown
        .iter()
        .filter_map(|status| status.pair.pipeline.as_ref());
    let mut pipelines: IndexMap<_, Vec<&Status>> = names.map(|name| (name, Vec::new())).collect();
    for status in all {
        let pipeline = status.pair.pipeline.as_ref();
        if let Some(hops) = pipeline.and_then(|name| pipelines.get_mut(name)) {
            hops.push(status);
        }
    }
    let mut drawn = pipelines
        .iter()
        .map(|(name, hops)| pipeline(name, hops, view, now));
    let body = html! {
        @for pipeline in drawn.by_ref().take(PIPELINES_SHOWN) { (pipeline) }
        @if let more @ 1.. = drawn.len() as u64 {
            details.more { summary { (counted(more, "more pipeline", "more pipelines")) } @for pipeline in drawn { (pipeline) } }
        }
    };
    html! { @if !pipelines.is_empty() { (card("pipelines", "Pipelines", html! {}, body)) } }
}

/// The pipeline of one pair, for that pair's page.
pub(super) fn of_pair(name: &str, all: &[Status], view: &View, now: Time) -> Markup {
    let is_hop = |status: &&Status| status.pair.pipeline.as_deref() == Some(name);
    let hops: Vec<&Status> = all.iter().filter(is_hop).collect();
    let body = pipeline(name, &hops, view, now);
    card("pipelines", "Pipeline", html! {}, body)
}

fn pipeline(name: &str, hops: &[&Status], view: &View, now: Time) -> Markup {
    let healths: Vec<Health> = hops.iter().map(|hop| hop.health(now)).collect();
    let first_breach = Upstream::of_first_breach(hops, now);
    let is_first = |at: usize| first_breach == Some((at, Upstream::Clear));
    html! {
        div.pipeline data-key=(name) {
            h3 { (line(name)) }
            (view.button(&format!("pipelines/{}/run", segment(name)), html! { button { "Run every hop" } }))
            p.muted {
                @match &first_breach {
                    Some((at, Upstream::Unknown(earlier))) => {
                        "Rows go wrong at " b.bad.ink { (line(&hops[*at].pair.name)) }
                        " or before it: " (line(earlier)) " has no verdict since this began."
                    },
                    Some((at, _)) => { "Rows first go wrong at " b.bad.ink { (line(&hops[*at].pair.name)) } "." },
                    None if healths.iter().any(|&health| health != Health::Ok) => "Not every hop has a fresh result.",
                    None => "Every hop is within its SLO.",
                }
            }
            div.hops {
                @if let Some(first) = hops.first() { (stage(&first.pair.stages[0], &first.pair.comparison.source)) }
                @for (at, (hop, &health)) in hops.iter().zip(&healths).enumerate() {
                    div.hop.(Tone::from(health)).first[is_first(at)] {
                        a.badge href=(view.away(&page_of(&hop.pair.name))) title=(line(&hop.pair.name)) {
                            (health_name(health))
                            @if let (Health::Breached, Some(figures)) = (health, &hop.state.figures) {
                                " · " (percent(figures.worst_ratio()))
                            }
                        }
                        small {
                            @match hop.outdated_since(now) {
                                _ if !hop.active.is_empty() => "running",
                                Some(time) => span.warning.ink { "as of " (age(time, now)) " ago" },
                                None => (hop.pair.schedules[&RunKind::Scheduled]),
                            }
                            @if let Some(lag) = hop.pair.comparison.options.min_age { " · may lag " (format_age(lag)) }
                        }
                    }
                    (stage(&hop.pair.stages[1], &hop.pair.comparison.target))
                }
            }
        }
    }
}

fn stage(name: &str, side: &NamedSide) -> Markup {
    html! { div.stage { b { (line(name)) } small { (line(&side.to_string())) } } }
}
