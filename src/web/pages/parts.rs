//! What pages are built from.

use std::time::Duration;

use maud::{Markup, Render, html};

use crate::config::Pair;
use crate::model::format_age;
use crate::monitor::{Health, Time, elapsed};
use crate::text::{line, shorten};

/// A colour with a meaning. It is a class, which sets the colours of everything inside. Worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tone {
    Bad,
    Warning,
    Unknown,
    Good,
}

impl Render for Tone {
    fn render_to(&self, out: &mut String) {
        out.push_str(match self {
            Self::Bad => "bad",
            Self::Warning => "warning",
            Self::Unknown => "unknown",
            Self::Good => "good",
        });
    }
}

impl From<Health> for Tone {
    fn from(health: Health) -> Self {
        match health {
            Health::Breached => Self::Bad,
            Health::Failing | Health::Stale | Health::Unverified => Self::Warning,
            Health::Pending => Self::Unknown,
            Health::Ok => Self::Good,
        }
    }
}

pub(super) fn health_name(health: Health) -> &'static str {
    match health {
        Health::Breached => "Breached",
        Health::Failing => "Failing",
        Health::Stale => "Stale",
        Health::Unverified => "Unverified",
        Health::Pending => "No result",
        Health::Ok => "Within SLO",
    }
}

pub(super) fn badge(tone: Tone, text: &str) -> Markup {
    html! { span.badge.(tone) { (text) } }
}

pub(super) fn health_badge(health: Health) -> Markup {
    badge(health.into(), health_name(health))
}

/// A listing compares no rows, so it is within no SLO.
pub(super) fn health_name_of(pair: &Pair, health: Health) -> &'static str {
    match health {
        Health::Ok if pair.is_listing() => "Listed",
        _ => health_name(health),
    }
}

pub(super) fn notice(tone: Tone, title: &str, body: Markup) -> Markup {
    html! { div.notice.(tone) data-key=(title) { strong { (title) } (body) } }
}

/// A section with a heading, and something small to the right of it.
pub(super) fn card(id: &str, title: &str, aside: Markup, body: Markup) -> Markup {
    html! {
        section.card id=(id) {
            header { h2 { (title) } div.aside { (aside) } }
            (body)
        }
    }
}

/// A bar filled to `share`. It is SVG because the policy allows no `style` attribute.
pub(super) fn bar(share: f64) -> Markup {
    html! {
        svg.bar aria-hidden="true" {
            rect width={ (format!("{:.1}", share.clamp(0.0, 1.0) * 100.0)) "%" } height="100%" {}
        }
    }
}

/// Links to the first and the next page of a list, where there are such.
pub(super) fn pager(position: Markup, links: [(&str, Option<String>); 2]) -> Markup {
    html! {
        @if links.iter().any(|(_, link)| link.is_some()) {
            nav.pager {
                span { (position) }
                @for (name, link) in links {
                    @if let Some(link) = link { a.button href=(link) data-key=(name) { (name) } }
                }
            }
        }
    }
}

pub(super) fn route(pair: &Pair) -> Markup {
    let [source, target] = pair.comparison.sides().map(ToString::to_string);
    html! { (line(&source)) span.arrow { " → " } (line(&target)) }
}

/// Rounded down, so that a budget that has been touched never reads as whole.
pub(super) fn budget(remaining: f64) -> (Tone, String) {
    let tone = match remaining {
        ..=0.0 => Tone::Bad,
        ..0.25 => Tone::Warning,
        _ => Tone::Good,
    };
    (tone, format!("{}%", (remaining * 100.0).floor()))
}

/// `5m12s`, with the moment itself under the pointer.
pub(super) fn age(time: Time, now: Time) -> Markup {
    let age = Duration::from_secs(elapsed(time, now).as_secs());
    html! {
        time datetime=(time.format("%FT%TZ")) title=(time.format("%F %T UTC")) { (format_age(age)) }
    }
}

/// `in 5m12s`, or `now`.
pub(super) fn ahead(time: Time, now: Time) -> Markup {
    html! {
        time datetime=(time.format("%FT%TZ")) title=(time.format("%F %T UTC")) {
            @match elapsed(now, time).as_secs() {
                0 => "now",
                seconds => { "in " (format_age(Duration::from_secs(seconds))) },
            }
        }
    }
}

pub(super) fn moment(time: Time) -> Markup {
    html! { time datetime=(time.format("%FT%TZ")) { (time.format("%F %T")) } }
}

/// A text whose end is folded away if it is long.
pub(super) fn folded(text: &str) -> Markup {
    const SHOWN: usize = 200;
    html! {
        @if text.len() <= SHOWN { (line(text)) } @else {
            details.fold { summary { span { (line(&shorten(text, SHOWN))) } } (line(text)) }
        }
    }
}

pub(super) fn fact(name: &str, value: impl Render) -> Markup {
    html! { div { dt.sentence { (name) } dd { (value) } } }
}

pub(super) fn nothing() -> Markup {
    html! { span.faint { "–" } }
}
