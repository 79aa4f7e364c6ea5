//! When a pair is silenced, by somebody's decision or by its `maintenance`.

use std::time::Duration;

use super::decisions::{Decision, DecisionKind};
use super::state::PairState;
use crate::config::{Maintenance, Pair, RunKind, Schedule};
use crate::monitor::{Time, after};

/// Figures from within a silence may only show the work that it was for. So alerts wait for a run, but no longer than this.
const WAIT_FOR_A_RUN: Duration = Duration::from_secs(300);
/// Silences that follow on from each other may never end.
const MOST_JOINED: usize = 100;

impl Decision {
    /// The start and end of its first silence that is not over at `time`.
    fn next_silence(&self, pair: &Pair, time: Time) -> Option<[Time; 2]> {
        let [start, end] = match self.schedule.as_ref().zip(self.for_seconds) {
            None => [self.since, self.until],
            Some((schedule, seconds)) => Maintenance {
                schedule: Schedule::by_the_clock(schedule, pair.timezone).ok()?,
                length: Duration::from_secs(seconds),
                by: None,
                reason: None,
            }
            .next(time.max(self.since))?,
        };
        let [start, end] = [start.max(self.since), end.min(self.until)];
        (start.max(time) < end).then_some([start, end])
    }
}

impl PairState {
    /// The start and end of the first silence that is not over at `time`.
    pub fn next_silence(&self, pair: &Pair, time: Time) -> Option<[Time; 2]> {
        let decided =
            (self.decisions(DecisionKind::Silence)).filter_map(|it| it.next_silence(pair, time));
        decided
            .chain(pair.maintenance.iter().filter_map(|it| it.next(time)))
            .min()
    }

    /// `None` unless it is silenced now.
    pub fn silenced_until(&self, pair: &Pair, now: Time) -> Option<Time> {
        let end = |&time: &Time| {
            (self.next_silence(pair, time)).and_then(|[start, end]| (start <= time).then_some(end))
        };
        std::iter::successors(end(&now), end)
            .take(MOST_JOINED)
            .last()
    }

    /// Charges the budget for the time since the last call, but for its silences.
    pub(super) fn charge_budget(&mut self, pair: &Pair, mut bad_since: Option<Time>, now: Time) {
        let mut time = self
            .charged_until
            .replace(now)
            .map_or(now, |time| time.min(now));
        while let Some([start, end]) = self
            .next_silence(pair, time)
            .filter(|[start, _]| *start <= now)
        {
            self.budget
                .excuse(bad_since, pair.slo.window, [start.max(time), end.min(now)]);
            if end > now {
                bad_since = None;
                break;
            }
            time = end;
        }
        self.budget.account(bad_since, pair.slo.window, now);
    }

    /// Notes whether it is silenced, and returns when that may change.
    pub(super) fn follow_silences(
        &mut self,
        pair: &Pair,
        now: Time,
    ) -> impl Iterator<Item = Time> + use<> {
        let next = self.next_silence(pair, now);
        let was_silenced = std::mem::replace(
            &mut self.is_silenced,
            next.is_some_and(|[start, _]| start <= now),
        );
        if was_silenced && !self.is_silenced && self.firing.alerts().next().is_some() {
            self.awaited_runs = self
                .runs_that_would_tell(pair, now)
                .map(|kind| (kind, now))
                .collect();
            self.firing.end_silence();
        }
        let end_of_wait = |since: &Time| after(*since, WAIT_FOR_A_RUN);
        self.awaited_runs
            .retain(|_, since| (*since..end_of_wait(since)).contains(&now));
        next.into_iter()
            .flatten()
            .chain(self.awaited_runs.values().next().map(end_of_wait))
    }

    /// Only a sweep ends its own staleness, or clears the rows beyond the ledger's cap.
    fn runs_that_would_tell(&self, pair: &Pair, now: Time) -> impl Iterator<Item = RunKind> {
        let beyond = self.untracked.at_least().rows;
        let sweep = match beyond.changed == 0 && pair.schedules.contains_key(&RunKind::KeySweep) {
            true => RunKind::KeySweep,
            false => pair.widest_run(),
        };
        let sweep = (beyond.total() > 0 && pair.is_windowed(RunKind::Scheduled)).then_some(sweep);
        (self.overdue(pair, now).map(|(kind, _)| kind))
            .chain(sweep)
            .chain([RunKind::Scheduled])
    }

    /// A run that began then has ended, in whatever way.
    pub(super) fn note_run_after_silence(&mut self, kind: RunKind, started: Time) {
        self.awaited_runs
            .retain(|awaited, since| *awaited != kind || started < *since);
    }

    pub fn may_alert(&self) -> bool {
        !self.is_silenced && self.awaited_runs.is_empty()
    }
}
