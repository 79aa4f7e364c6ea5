//! A pair's breaches, and the alerts about a pair or an audit with what became of them.

use maud::{Markup, html};

use super::parts::{Tone, age, badge, card, folded, moment, pager};
use super::view::View;
use crate::alert::Delivery;
use crate::config::Labels;
use crate::model::lock;
use crate::monitor::{BreachRecord, Status, Time, page_of};
use crate::store::Topic;
use crate::text::{line, segment, thousands};
use crate::web::api::Leading;
use crate::web::problem::Problem;

const PER_PAGE: usize = 5;

pub(super) async fn breaches(
    fleet: &Leading,
    status: &Status,
    view: &View,
    now: Time,
) -> Result<Markup, Problem> {
    let (page, cursor) = (page_of(&status.pair.name), view.get("breaches"));
    let (past, older) = fleet
        .past::<BreachRecord>(&page, Topic::Breach, cursor, PER_PAGE)
        .await?;
    let open = status
        .state
        .breach
        .iter()
        .filter(|_| cursor.is_none())
        .map(|it| &it.record);
    let all = Vec::from_iter(open.chain(past.iter().map(|(_, record)| record)));
    let body = html! {
        @if all.is_empty() { p.empty { "None on record." } }
        ul.events { @for breach in all { li data-key=(breach.since) { div {
            p {
                @if breach.ended.is_some() { (badge(Tone::Unknown, "Ended")) } @else { (badge(Tone::Bad, "Open")) }
                " " (moment(breach.since)) ", for " (age(breach.since, breach.ended.unwrap_or(now)))
            }
            @for sentence in &breach.breaches { div.sentence { (folded(sentence)) } }
            @if breach.rows.total() > 0 {
                small {
                    (thousands(breach.rows.changed)) " changed, " (thousands(breach.rows.missing)) " missing, "
                    (thousands(breach.rows.extra)) " extra"
                    @for (column, rows) in &breach.columns { " · " code { (line(column)) } " " (thousands(*rows)) }
                }
            }
            @if let Some(ending) = &breach.ending { p { "How it ended: " (ending) "." } }
        } } } }
        (pager(html! {}, view.pages("breaches", older)))
    };
    Ok(card(
        "breaches",
        "Breaches",
        html! { "Each at its worst" },
        body,
    ))
}

/// `kind` is `pair` or `audit`.
pub(super) async fn notifications(
    fleet: &Leading,
    (kind, name, labels): (&str, &String, &Labels),
    view: &View,
) -> Result<Markup, Problem> {
    let (all, older) = fleet
        .notifications(
            &format!("{kind}s/{}", segment(name)),
            view.get("alerts"),
            PER_PAGE,
        )
        .await?;
    let (receivers, config) = (fleet.0.deliveries(), fleet.0.config());
    let is_heard = config
        .receivers
        .iter()
        .any(|it| it.could_match(kind, name, labels));
    let body = html! {
        @if all.is_empty() { p.empty { "None on record." } }
        ul.events { @for (time, message) in &all { li { div {
            p {
                (match message.delivery {
                    Delivery::Waiting => badge(Tone::Warning, "Not delivered yet"),
                    Delivery::Delivered => badge(Tone::Good, "Delivered"),
                    Delivery::Shortened => badge(Tone::Good, "Delivered without details"),
                    Delivery::Dropped => badge(Tone::Bad, "Never delivered"),
                })
                " to " b { (line(&message.receiver)) } ", " (moment(*time))
            }
            div { (folded(&message.summary)) }
            @if let Some(update) = &message.update { div { (folded(update)) } }
            small { (message.alert) " · " (message.status) }
            @let receiver = receivers.get(&message.receiver).filter(|_| message.delivery == Delivery::Waiting);
            @if let Some(error) = receiver.and_then(|it| lock(&it.error).clone()) { small.warning.ink.sentence { (line(&error)) } }
        } } } }
        (pager(html! {}, view.pages("alerts", older)))
    };
    let aside = html! { @if !is_heard { span.warning.ink { "No receiver takes this " (kind) "'s alerts" } } };
    Ok(card("alerts", "Alerts", aside, body))
}
