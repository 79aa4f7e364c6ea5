//! One schedule of one pair: a task that runs it at each turn, and never twice at once.

use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use tokio_util::sync::CancellationToken;

use super::timer::{Timer, Turn};
use crate::config::{RunKind, Schedule};
use crate::monitor::daemon::fleet::Fleet;
use crate::monitor::pair::PairMonitor;
use crate::monitor::{Time, after};

const START_UP_STEP: Duration = Duration::from_millis(100);
const LONGEST_START_UP: Duration = Duration::from_secs(300);

pub(crate) struct Lane {
    pub monitor: Arc<PairMonitor>,
    pub kind: RunKind,
    pub schedule: Schedule,
    pub fleet: Arc<Fleet>,
    pub timer: Arc<Timer>,
}

impl Lane {
    pub async fn run(self, first_turn: Time, stop: CancellationToken) {
        let mut turn = Turn::at(first_turn);
        loop {
            self.monitor.note_next_turn(self.kind, turn.time);
            // A run at start-up or on request stands in for the next turn, if it lasts until then.
            let mut stands_in = tokio::select! {
                biased;
                () = stop.cancelled() => return,
                () = self.timer.until(turn) => {
                    let taken = turn.time;
                    turn = self.following(taken);
                    !self.schedule.has_turn_at(taken)
                }
                () = self.monitor.bell(self.kind).notified() => true,
            };
            // Boxed, so that a thousand lanes that wait do not each hold the space of a run.
            let mut run = Box::pin(self.monitor.run(self.kind, &self.fleet, &stop));
            loop {
                self.monitor.note_next_turn(self.kind, turn.time);
                tokio::select! {
                    biased;
                    () = &mut run => break,
                    () = self.timer.until(turn) => {
                        if !std::mem::take(&mut stands_in) {
                            self.skip();
                        }
                        turn = self.following(turn.time);
                    }
                }
            }
        }
    }

    /// Turns that passed while the machine slept are not made up for, and a clock that was set back is followed.
    fn following(&self, turn: Time) -> Turn {
        let (next, now) = (self.schedule.turn_after(turn), Utc::now());
        Turn::at(if (turn..next).contains(&now) {
            next
        } else {
            self.schedule.turn_after(now)
        })
    }

    fn skip(&self) {
        self.monitor.count_skipped_turn(self.kind);
        let pair = &self.monitor.status().pair.name;
        tracing::warn!(
            pair,
            run = self.kind.as_str(),
            "turn skipped: the previous run is still going"
        );
    }
}

/// Hands out first turns, so that the pairs that are due at start-up do not all begin at once.
pub(crate) struct StartUp {
    now: Time,
    started: u32,
}

impl StartUp {
    pub fn at(now: Time) -> Self {
        Self { now, started: 0 }
    }

    /// `stored` is the turn that follows the pair's stored result, if it has one.
    pub fn first_turn(&mut self, schedule: &Schedule, stored: Option<Time>) -> Time {
        let regular = schedule.turn_after(self.now);
        if let Some(turn) = stored.filter(|&turn| turn > self.now) {
            return turn.min(regular);
        }
        let span = schedule
            .period(self.now)
            .clamp(START_UP_STEP, LONGEST_START_UP);
        let delay = (START_UP_STEP * self.started).as_millis() % span.as_millis();
        self.started += 1;
        after(self.now, Duration::from_millis(delay as u64)).min(regular)
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;

    fn schedule(text: &str) -> Schedule {
        Schedule::parse(text, chrono_tz::UTC).unwrap()
    }

    #[test]
    fn a_thousand_pairs_start_spread_over_their_period() {
        let (mut start_up, schedule) = (StartUp::at(Time::UNIX_EPOCH), schedule("every 1m"));
        let mut per_second = [0; 60];
        for _ in 0..1_000 {
            per_second[start_up.first_turn(&schedule, None).timestamp() as usize] += 1;
        }
        assert!(
            per_second.iter().all(|starts| (10..=20).contains(starts)),
            "{per_second:?}"
        );
    }

    #[test]
    fn a_pair_runs_at_start_up_only_if_a_turn_has_passed_since_its_result() {
        let (now, hourly) = (
            Time::UNIX_EPOCH + TimeDelta::minutes(90),
            schedule("@hourly"),
        );
        let first_turn = |result_at| {
            let stored = hourly.turn_after(Time::UNIX_EPOCH + TimeDelta::minutes(result_at));
            StartUp::at(now).first_turn(&hourly, Some(stored))
        };
        assert_eq!(first_turn(59), now);
        assert_eq!(first_turn(61), now + TimeDelta::minutes(30));
    }
}
