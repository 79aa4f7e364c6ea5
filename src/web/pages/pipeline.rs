//! A pipeline as a row of stages, with the state of each hop between them.

use indexmap::IndexMap;
use maud::{Markup, html};

use super::parts::{Tone, card, health_name};
use super::path_of;
use crate::config::NamedSide;
use crate::monitor::{Health, Status, Time, Upstream};
use crate::text::{line, percent};

/// The pipelines that the `shown` pairs are hops of, each in full.
pub(super) fn of_pairs(shown: &[&Status], all: &[Status], now: Time) -> Markup {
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
    let body = html! { @for (name, hops) in &pipelines { (pipeline(name, hops, "", now)) } };
    html! { @if !pipelines.is_empty() { (card("pipelines", "Pipelines", html! {}, body)) } }
}

/// The pipeline of one pair, for that pair's page.
pub(super) fn of_pair(name: &str, all: &[Status], now: Time) -> Markup {
    let is_hop = |status: &&Status| status.pair.pipeline.as_deref() == Some(name);
    let hops: Vec<&Status> = all.iter().filter(is_hop).collect();
    let body = pipeline(name, &hops, "../", now);
    card("pipelines", "Pipeline", html! {}, body)
}

fn pipeline(name: &str, hops: &[&Status], root: &str, now: Time) -> Markup {
    let healths: Vec<Health> = hops.iter().map(|hop| hop.health(now)).collect();
    let first_breach = Upstream::of_first_breach(hops, now);
    let is_first = |at: usize| first_breach == Some((at, Upstream::Clear));
    html! {
        div.pipeline {
            h3 { (line(name)) }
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
                @if let Some(first) = hops.first() { (stage(&first.pair.comparison.source)) }
                @for (at, (hop, &health)) in hops.iter().zip(&healths).enumerate() {
                    div.hop.(Tone::from(health)).first[is_first(at)] {
                        a.badge href={ (root) (path_of(&hop.pair.name)) } title=(line(&hop.pair.name)) {
                            (health_name(health))
                            @if let (Health::Breached, Some(figures)) = (health, &hop.state.figures) {
                                " · " (percent(figures.worst_ratio()))
                            }
                        }
                    }
                    (stage(&hop.pair.comparison.target))
                }
            }
        }
    }
}

fn stage(side: &NamedSide) -> Markup {
    html! { div.stage { b { (line(side.table_name())) } small { (line(&side.connection)) } } }
}
