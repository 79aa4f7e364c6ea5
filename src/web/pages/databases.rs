//! Each entry under `databases`, with how its tables stand.

use maud::{Markup, html};

use super::parts::{Tone, age, card, folded, health_badge, nothing, route};
use super::search;
use super::view::View;
use crate::config::RunKind;
use crate::monitor::{DatabaseStatus, Health, Time, page_of};
use crate::text::{counted, line, thousands};

/// Set while a listing fails or has no result, since a table may then go unseen.
pub(super) fn headline(all: &[DatabaseStatus], now: Time) -> Option<(Tone, String)> {
    let (health, name) = (all
        .iter()
        .map(|it| (it.listing.health(now), &it.listing.pair.name)))
    .min()?;
    let name = line(name);
    match health {
        Health::Ok => None,
        Health::Pending => Some((
            health.into(),
            format!("The tables of {name} are not listed yet"),
        )),
        _ => Some((
            health.into(),
            format!("The tables of {name} cannot be listed"),
        )),
    }
}

pub(super) fn summary(all: &[DatabaseStatus], view: &View, now: Time) -> Markup {
    let mut all = Vec::from_iter(all);
    all.sort_by_key(|it| it.health(now));
    let row = |database: &DatabaseStatus| {
        let DatabaseStatus { listing, tables } = database;
        let name = &listing.pair.name;
        let retyped = tables
            .iter()
            .filter_map(|it| Some(it.figures()?.retyped_columns.len() as u64))
            .sum();
        html! { tr data-key=(name) {
            td { (health_badge(database.health(now))) }
            td {
                a href=(search::link("database", name, view)) { b { (line(name)) } }
                small { (route(&listing.pair)) }
            }
            td.wide {
                (counted(tables.len() as u64, "table", "tables"))
                @for (health, count) in database.counts(now) {
                    @if count > 0 {
                        " · " span.ink.(Tone::from(health)) { (thousands(count as u64)) " " (health.as_str()) }
                    }
                }
                @if retyped > 0 { small { (counted(retyped, "column is", "columns are")) " retyped" } }
                @for (_, error) in listing.errors() { small.warning.ink { (folded(&format!("The listing fails: {error}"))) } }
            }
            td.number data-label="Last listed" {
                a href=(view.away(&page_of(name))) { @match listing.last_success(RunKind::Scheduled) {
                    Some(time) => { (age(time, now)) " ago" },
                    None => (nothing()),
                } }
            }
        } }
    };
    let table = html! { table.stacked {
        thead { tr { th { "Status" } th { "Database" } th { "Tables" } th.number { "Last listed" } } }
        tbody { @for database in &all { (row(database)) } }
    } };
    html! { @if !all.is_empty() { (card("databases", "Databases", html! {}, table)) } }
}
