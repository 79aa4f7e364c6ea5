//! The error budget: the time in which a pair was breached or stale.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::Slo;
use crate::monitor::{Time, after, elapsed};

/// The state is written at every run, so a pair that flaps must not grow it without end.
const MAX_OUTAGES: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Budget {
    first_run: Option<Time>,
    /// Start and end, oldest first.
    outages: Vec<(Time, Time)>,
    bad_since: Option<Time>,
    /// The end of the last silence.
    #[serde(default)]
    excused_until: Option<Time>,
}

impl Budget {
    pub fn note_run(&mut self, now: Time) {
        self.first_run.get_or_insert(now);
    }

    /// Every time that it holds.
    pub fn times(&mut self) -> impl Iterator<Item = &mut Time> {
        let outages = self
            .outages
            .iter_mut()
            .flat_map(|(start, end)| [start, end]);
        outages
            .chain(&mut self.first_run)
            .chain(&mut self.bad_since)
            .chain(&mut self.excused_until)
    }

    /// Takes a silence out of the time that is bad since `bad_since`. [`Budget::account`] must follow.
    pub fn excuse(&mut self, bad_since: Option<Time>, window: Duration, [start, end]: [Time; 2]) {
        if let Some(since) = bad_since.filter(|&since| since < start) {
            self.account(Some(since), window, start);
        }
        self.account(None, window, start);
        self.excused_until = Some(end);
    }

    /// Records how the pair stands now. `bad_since` lies in the past when the daemon was down at the time.
    pub fn account(&mut self, bad_since: Option<Time>, window: Duration, now: Time) {
        let Some(first_run) = self.first_run else {
            return;
        };
        match (self.bad_since, bad_since) {
            (None, Some(since)) => {
                let accounted_until = self.outages.last().map_or(first_run, |&(_, end)| end);
                self.bad_since = Some(since.max(accounted_until)).max(self.excused_until);
            }
            (Some(since), None) => {
                self.bad_since = None;
                self.outages.retain(|&(_, end)| elapsed(end, now) < window);
                self.outages.extend((since < now).then_some((since, now)));
                self.join_closest_outages();
            }
            _ => {}
        }
    }

    /// The share of the budget that is left, from 0 to 1. `None` before the first run.
    pub fn remaining(&self, slo: &Slo, now: Time) -> Option<f64> {
        self.burn_rate(slo, slo.window, now)
            .map(|rate| (1.0 - rate).max(0.0))
    }

    /// How fast the budget went over the last `period`: at 1, it lasts exactly one window.
    pub fn burn_rate(&self, slo: &Slo, period: Duration, now: Time) -> Option<f64> {
        self.first_run?;
        let outages = self
            .outages
            .iter()
            .copied()
            .chain(self.bad_since.map(|since| (since, now)));
        let bad: Duration = outages
            .map(|(start, end)| {
                elapsed(start, now)
                    .min(period)
                    .saturating_sub(elapsed(end, now))
            })
            .sum();
        Some(bad.div_duration_f64(period) / slo.objective.complement().ratio())
    }

    /// Moves one outage up against its neighbour, which keeps the total. The newer half stays exact.
    fn join_closest_outages(&mut self) {
        if self.outages.len() <= MAX_OUTAGES {
            return;
        }
        let span = |&first: &usize| self.outages[first + 1].1 - self.outages[first].0;
        if let Some(first) = (0..MAX_OUTAGES / 2).min_by_key(span) {
            let (start, end) = self.outages.remove(first + 1);
            self.outages[first].1 = after(self.outages[first].1, elapsed(start, end));
        }
    }
}
