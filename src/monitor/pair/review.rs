//! Which of a pair's alerts fire at a given moment.

use std::collections::BTreeSet;
use std::time::Duration;

use super::message::Message;
use super::state::PairState;
use crate::alert::Sizes;
use crate::config::{BREACHED, Config, Pair, RunKind, STALE, UNVERIFIED};
use crate::monitor::slo::past::OpenBreach;
use crate::monitor::slo::sizes;
use crate::monitor::{Time, Upstream, after, page_of, unverified};
use crate::store::{Batch, Topic};
use crate::text::counted;

/// How long an alert waits for the earlier hops of its pipeline, which were asked to run, and how often it asks.
const WAIT_FOR_UPSTREAM: Duration = Duration::from_secs(10);
const ASK_UPSTREAM_EVERY: Duration = Duration::from_millis(500);

pub(crate) struct Review<'a> {
    pub pair: &'a Pair,
    pub config: &'a Config,
    /// When this daemon took the pair on, and which of its schedules it has tried since.
    pub watched_since: Time,
    pub attempted: &'a BTreeSet<RunKind>,
    /// Asked of a breached pair.
    pub upstream: &'a dyn Fn(&PairState) -> Upstream,
}

impl Review<'_> {
    /// Judges the pair, and queues what its receivers need to hear.
    /// Returns the next moment at which the passing of time alone changes the answer.
    pub fn apply(&self, state: &mut PairState, batch: &mut Batch, now: Time) -> Time {
        state.judge(self.pair, now);
        let mut moments: Vec<Time> = state
            .stale_times(self.pair, Time::MIN_UTC)
            .map(|(_, time)| time)
            .collect();
        moments.extend(self.review_breach(state, batch, now));
        moments.extend(self.review_unverified(state, batch, now));
        moments.extend(self.review_staleness(state, batch, now));
        moments.extend(state.follow_silences(self.pair, now));
        if state.may_alert() {
            moments.extend(state.firing.tell(&self.config.receivers, batch, now));
        }
        state.file_decisions(self.pair, batch, now);
        moments.extend(state.decisions.iter().map(|decision| decision.until));
        let ahead = moments.into_iter().filter(|&moment| moment > now);
        ahead.min().unwrap_or(Time::MAX_UTC)
    }

    fn review_breach(&self, state: &mut PairState, batch: &mut Batch, now: Time) -> Option<Time> {
        let name = &self.pair.name;
        let Some(since) = state.breached_since else {
            // With no result there is no ground to resolve.
            let figures = state.figures.as_ref()?;
            let mut summary = match figures.unverified {
                0 => format!("{name} is within its SLO again"),
                rows => format!(
                    "{name} is no longer shown to breach its SLO, but has {}",
                    counted(rows, "unverified row", "unverified rows")
                ),
            };
            if figures.accepted > 0 {
                summary += &format!(
                    ", apart from {}",
                    counted(figures.accepted, "accepted row", "accepted rows")
                );
            }
            if let Some(breach) = state.breach.take() {
                batch.note(
                    &page_of(name),
                    Topic::Breach,
                    &breach.end(self.pair, figures, now),
                    now,
                );
            }
            state.firing.resolve(BREACHED, summary, batch, now);
            return None;
        };
        let figures = state.figures.clone().unwrap_or_default();
        let breaches = state.breaches(self.pair);
        let record = state
            .breach
            .get_or_insert_with(|| OpenBreach::new(self.pair, &figures, since));
        record.follow(&breaches, &figures);
        let (upstream, is_firing) = ((self.upstream)(state), state.firing.contains(BREACHED));
        let mut due = after(since, self.pair.slo.alert_after);
        if matches!(upstream, Upstream::Unknown(_)) && !is_firing {
            due = due.max(after(since, WAIT_FOR_UPSTREAM).min(after(now, ASK_UPSTREAM_EVERY)));
        }
        // There are none while a ledger is rebuilt or a recovery is in doubt, and the alert then stands as it is.
        let is_lost = !is_firing && state.has_lost_its_alert();
        if (is_lost || !breaches.is_empty()) && (due <= now || is_firing) {
            let alert = self
                .message(state, now)
                .breached(&breaches, &figures, &upstream, since);
            state.firing.raise(alert, sizes(&breaches));
        } else if !state.has_lost_its_alert() {
            state.firing.withdraw_if_held_back(BREACHED);
        }
        Some(due)
    }

    fn review_unverified(
        &self,
        state: &mut PairState,
        batch: &mut Batch,
        now: Time,
    ) -> Option<Time> {
        let name = &self.pair.name;
        let figures = state.figures.as_ref()?;
        let Some((since, unverified)) = state.unverified_since.zip(unverified(self.pair, figures))
        else {
            let summary = format!("{name} has no more unverified rows than its SLO allows");
            state.firing.resolve(UNVERIFIED, summary, batch, now);
            return None;
        };
        let due = after(since, self.pair.slo.alert_after);
        // Beside a breach it would be noise.
        if due <= now && state.breached_since.is_none() || state.firing.contains(UNVERIFIED) {
            let alert = self
                .message(state, now)
                .unverified(&unverified, figures, since);
            let sizes = [("unverified rows".to_owned(), figures.unverified)];
            state.firing.raise(alert, sizes.into());
        }
        Some(due)
    }

    fn review_staleness(
        &self,
        state: &mut PairState,
        batch: &mut Batch,
        now: Time,
    ) -> Option<Time> {
        let name = &self.pair.name;
        let stale = Vec::from_iter(state.overdue(self.pair, now));
        let Some(since) = stale.iter().map(|&(_, time)| time).min() else {
            if state.stale_runs.is_empty() {
                let summary = format!("{name} has fresh results again");
                state.firing.resolve(STALE, summary, batch, now);
            }
            return None;
        };
        // After the daemon's own downtime, the run that ends the staleness is seconds away. It gets its chance.
        let kinds: Vec<RunKind> = stale.into_iter().map(|(kind, _)| kind).collect();
        let chances = state
            .stale_times(self.pair, self.watched_since)
            .filter(|(kind, _)| kinds.contains(kind));
        let has_tried = |kind| self.attempted.contains(&kind);
        let chances = chances.map(|(kind, time)| if has_tried(kind) { now } else { time });
        let due = chances.min()?;
        if due <= now || state.firing.contains(STALE) {
            state.stale_runs.extend(&kinds);
            let alert = self.message(state, now).stale(&kinds, since);
            let sizes = kinds
                .iter()
                .map(|kind| (format!("stale {}", kind.noun()), 1));
            state.firing.raise(alert, Sizes::from_iter(sizes));
        }
        Some(due)
    }

    fn message<'a>(&'a self, state: &'a PairState, now: Time) -> Message<'a> {
        Message {
            pair: self.pair,
            state,
            config_path: &self.config.path,
            now,
        }
    }
}
