//! What people decide about a pair: to silence it, or to accept some of its differences.

use std::time::Duration;

use chrono::{NaiveDate, NaiveTime, SubsecRound};
use serde::{Deserialize, Serialize};

use super::PairMonitor;
use super::state::PairState;
use crate::config::{LONGEST_DURATION, Pair, RunKind, Schedule, positive_duration};
use crate::model::format_age;
use crate::monitor::ledger::{Choice, Ledger};
use crate::monitor::{Fleet, Time, after, page_of};
use crate::store::{Batch, Topic, new_id};
use crate::text::counted;

/// They are written with the pair's state, at every run.
const MOST_DECISIONS: usize = 500;
const LONGEST_TEXT: usize = 1_000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum DecisionKind {
    Silence,
    Acceptance,
}

/// It is stored, and its JSON form is part of the API.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Decision {
    pub id: String,
    pub kind: DecisionKind,
    pub by: String,
    pub reason: String,
    pub since: Time,
    pub until: Time,
    /// For a silence that recurs: when each begins, and how long it lasts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schedule: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub for_seconds: Option<u64>,
    /// The rows that an acceptance covers now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rows: Option<u64>,
}

/// A decision as it is asked for.
#[derive(Serialize, Deserialize)]
pub(crate) struct Terms {
    pub by: String,
    pub reason: String,
    pub length: String,
    /// With both, it is a silence of that `length` at each turn of the schedule.
    pub schedule: Option<String>,
    pub until: Option<String>,
}

/// Commands leave these in the state.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Order {
    Make {
        decision: Decision,
        choice: Box<Choice>,
        /// Differences that are newer are not accepted.
        seen: Time,
    },
    End(DecisionKind, String),
    List(DecisionKind),
}

#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Refusal {
    #[error("{0}")]
    Unknown(String),
    #[error("{0}")]
    Impossible(String),
    #[error("{0}")]
    NotStored(String),
}

impl Terms {
    pub fn decision(self, kind: DecisionKind, now: Time) -> Result<Decision, String> {
        let text = |name: &str, text: &str| match text.trim() {
            "" => Err(format!("`{name}` must not be empty")),
            long if long.len() > LONGEST_TEXT => {
                Err(format!("`{name}` has more than {LONGEST_TEXT} bytes"))
            }
            text => Ok(text.to_owned()),
        };
        let length = text("for", &self.length)?;
        let length = positive_duration(&length).map_err(|cause| format!("`for`: {cause}"))?;
        let now = now.trunc_subsecs(3);
        let until = match (&self.schedule, &self.until) {
            (None, None) => after(now, length),
            (Some(schedule), Some(until)) => {
                Schedule::by_the_clock(schedule, chrono_tz::UTC)?;
                end_of(until.trim(), now)?
            }
            _ => return Err("a silence that recurs needs both `schedule` and `until`".to_owned()),
        };
        Ok(Decision {
            id: new_id(),
            kind,
            by: text("by", &self.by)?,
            reason: text("reason", &self.reason)?,
            since: now,
            until,
            for_seconds: self.schedule.as_ref().map(|_| length.as_secs().max(1)),
            schedule: self.schedule,
            rows: None,
        })
    }
}

impl Decision {
    /// What it does, in a few words.
    pub fn summary(&self, now: Time) -> String {
        let what = match (self.rows, self.schedule.as_ref().zip(self.for_seconds)) {
            _ if self.until <= now => "it has ended at".to_owned(),
            (Some(rows), _) => format!("{} accepted until", counted(rows, "row", "rows")),
            (_, Some((schedule, seconds))) => {
                format!(
                    "silenced for {} at `{schedule}` until",
                    format_age(Duration::from_secs(seconds))
                )
            }
            (None, None) => "silenced until".to_owned(),
        };
        format!("{what} {}", self.until.format("%F %T UTC"))
    }
}

fn end_of(until: &str, now: Time) -> Result<Time, String> {
    let day = || {
        until
            .parse()
            .ok()
            .map(|day: NaiveDate| day.and_time(NaiveTime::MIN).and_utc())
    };
    let end = (until.parse().ok().or_else(day))
        .or_else(|| Some(after(now, positive_duration(until).ok()?)));
    end.filter(|&end| end > now && end < after(now, LONGEST_DURATION)).ok_or_else(|| {
        format!("`until`: `{until}` is not within the next 100 years; write a duration such as 90d, or a date such as 2040-01-31")
    })
}

impl PairState {
    pub fn decisions(&self, kind: DecisionKind) -> impl Iterator<Item = &Decision> {
        self.decisions.iter().filter(move |it| it.kind == kind)
    }

    /// Lets the rows count again whose acceptance has ended. One that has no rows left ends too.
    pub(super) fn follow_acceptances(&mut self, ledger: &mut Ledger, now: Time) {
        let rows = ledger.keep_accepted(|id| {
            self.decisions
                .iter()
                .any(|it| it.id == id && it.until > now)
        });
        for decision in self
            .decisions
            .iter_mut()
            .filter(|it| it.kind == DecisionKind::Acceptance)
        {
            match rows.get(&decision.id) {
                Some(&rows) => decision.rows = Some(rows),
                None => decision.until = decision.until.min(now),
            }
        }
    }

    /// Moves the decisions that have ended into the pair's history.
    pub(super) fn file_decisions(&mut self, pair: &Pair, batch: &mut Batch, now: Time) {
        for ended in self.decisions.extract_if(.., |it| it.until <= now) {
            batch.note(&page_of(&pair.name), Topic::Decision, &ended, now);
        }
    }
}

impl PairMonitor {
    /// Returns the decisions that the order is about, once they are stored.
    pub async fn carry_out(&self, order: Order, fleet: &Fleet) -> Result<Vec<Decision>, Refusal> {
        let mut working = self.working.lock().await;
        let ((pair, mut state), now) = (self.copy_state(), working.now());
        let mut decision = match order {
            Order::List(kind) => return Ok(state.decisions(kind).cloned().collect()),
            Order::End(kind, id) => {
                let found = state
                    .decisions
                    .iter_mut()
                    .find(|it| (it.kind, &it.id) == (kind, &id));
                let unknown = || {
                    Refusal::Unknown(format!(
                        "the id {id} is not in force for {}; it may have ended already",
                        pair.name
                    ))
                };
                let decision = found.ok_or_else(unknown)?;
                decision.until = decision.until.min(now);
                decision.clone()
            }
            Order::Make {
                decision,
                choice,
                seen,
            } => {
                // A daemon may have stopped between carrying it out and saying so.
                state.decisions.retain(|it| it.id != decision.id);
                if state.decisions.len() >= MOST_DECISIONS {
                    let limit =
                        format!("a pair has at most {MOST_DECISIONS} silences and acceptances");
                    return Err(Refusal::Impossible(limit));
                }
                if decision.kind == DecisionKind::Acceptance {
                    let accepted = working
                        .ledger
                        .accept(&choice, &state.key, seen, &decision.id);
                    accepted.map_err(Refusal::Impossible)?;
                    if working.ledger.lacks_accepted_values() {
                        self.request_run(RunKind::Scheduled);
                    }
                }
                state.decisions.push(decision.clone());
                decision
            }
        };
        let published = self.publish(&pair, state, &mut working, Batch::default(), fleet, now);
        published
            .await
            .map_err(|error| Refusal::NotStored(format!("{error:#}")))?;
        if let Some(stored) = self
            .status()
            .state
            .decisions
            .iter()
            .find(|it| it.id == decision.id)
        {
            decision.rows = stored.rows;
        }
        let Decision {
            id,
            by,
            reason,
            until,
            rows,
            ..
        } = &decision;
        let what = match (decision.kind, *until > now) {
            (DecisionKind::Silence, true) => "silenced",
            (DecisionKind::Silence, false) => "silence ended",
            (DecisionKind::Acceptance, true) => "differences accepted",
            (DecisionKind::Acceptance, false) => "acceptance ended",
        };
        tracing::info!(pair = pair.name, id, by, reason, %until, rows, "{what}");
        Ok(vec![decision])
    }
}
