//! A pair's silences, maintenance windows and acceptances, and the forms that make and end them.

use std::time::Duration;

use maud::{Markup, html};

use super::parts::{self, Tone, ahead, badge, card, folded, moment, pager};
use super::view::View;
use crate::model::format_age;
use crate::monitor::{Decision, DecisionKind, Status, Time, page_of};
use crate::store::Topic;
use crate::text::{counted, line};
use crate::web::api::Leading;
use crate::web::problem::Problem;

const ENDED_PER_PAGE: usize = 5;

pub(super) fn notice(Status { pair, state, .. }: &Status, now: Time) -> Markup {
    html! {
        @if let Some(until) = state.silenced_until(pair, now) {
            (parts::notice(Tone::Unknown, "Silenced", html! { p {
                "No alert is sent and no budget is spent until " (moment(until)) ". " a href="#decisions" { "See who and why" }
            } }))
        }
    }
}

pub(super) async fn list(
    fleet: &Leading,
    status: &Status,
    view: &View,
    now: Time,
) -> Result<Markup, Problem> {
    let (Status { pair, state, .. }, page) = (status, page_of(&status.pair.name));
    let (ended, older) = fleet
        .past(
            &page,
            Topic::Decision,
            view.get("decisions"),
            ENDED_PER_PAGE,
        )
        .await?;
    let (once, again, route) = (
        view.draft("silence"),
        view.draft("maintenance"),
        format!("{page}/silences"),
    );
    let body = html! {
        ul.events {
            @for decision in state.decisions.iter().rev() { (row(decision, &page, view, now)) }
            @for window in &pair.maintenance {
                li {
                    div {
                        p { (badge(Tone::Unknown, "Maintenance")) " " (format_age(window.length)) " at " code { (window.schedule) } }
                        @if let Some(reason) = &window.reason { (folded(reason)) }
                        small {
                            @if let Some(by) = &window.by { (line(by)) " · " } "in the configuration"
                            @if let Some([start, _]) = window.next(now) { " · " (ahead(start, now)) }
                        }
                    }
                }
            }
            @for (_, decision) in &ended { (row(decision, &page, view, now)) }
        }
        (pager(html! {}, view.pages("decisions", older)))
        (once.render(&route, html! { (once.who_and_why()) (once.input("for", "For", "2h")) button.primary { "Silence" } }))
        details.more open[again.is_typed()] {
            summary { "Add a maintenance window" }
            (again.render(&route, html! {
                (again.who_and_why()) (again.input("schedule", &format!("Starts at (cron, {})", pair.timezone), "0 2 * * 0"))
                (again.input("for", "Lasts", "2h")) (again.input("until", "Recurs until", "90d, or a date"))
                button.primary { "Add" }
            }))
        }
    };
    let aside = html! { "Runs go on during a silence" };
    Ok(card("decisions", "Silences and acceptances", aside, body))
}

fn row(decision: &Decision, page: &str, view: &View, now: Time) -> Markup {
    let has_ended = decision.until <= now;
    let (name, route) = match decision.kind {
        DecisionKind::Acceptance => ("Accepted", "accepted"),
        DecisionKind::Silence if decision.schedule.is_some() => ("Maintenance", "silences"),
        DecisionKind::Silence => ("Silence", "silences"),
    };
    html! {
        li.ended[has_ended] data-key=(decision.id) {
            div {
                p {
                    (badge(if has_ended { Tone::Unknown } else { Tone::Warning }, name)) " "
                    @if let Some(rows) = decision.rows { (counted(rows, "row", "rows")) ", " }
                    @if let Some((schedule, seconds)) = decision.schedule.as_ref().zip(decision.for_seconds) {
                        (format_age(Duration::from_secs(seconds))) " at " code { (line(schedule)) } ", "
                    }
                    @if has_ended { "ended " (moment(decision.until)) } @else { "ends " (ahead(decision.until, now)) }
                }
                (folded(&decision.reason))
                small { (line(&decision.by)) " · " (moment(decision.since)) }
            }
            @if !has_ended { (view.button(&format!("{page}/{route}/{}", decision.id), html! { button { "End" } })) }
        }
    }
}
