//! Looks at the keys that have no verdict, between runs. The caller reads the rows.

use std::time::Duration;

use super::{Entry, Ledger, Sighting};
use crate::config::Pair;
use crate::model::{Key, Row, Sides};
use crate::monitor::{Time, after, moment};
use crate::verdict::{Look, Pace, Standing, Step, Watch, hash, is_sampled};

/// However short the allowance, a look that is only this late follows on from the last.
const SHORTEST_BREAK: Duration = Duration::from_secs(2);

impl Ledger {
    pub fn wants_looks(&self) -> bool {
        self.entries.values().any(|entry| entry.watch.wants_looks())
    }

    /// What to read now, with the keys in order.
    pub fn begin_look(&mut self, pair: &Pair, costly: Sides<bool>, now: Time) -> (Step, Vec<Key>) {
        let allowance = pair.comparison.allowance();
        let longest_break = SHORTEST_BREAK.max(allowance / 4);
        let is_after_a_break = self
            .look_due
            .is_some_and(|due| now > after(due, longest_break));
        let mut watched = Vec::new();
        for (id, entry) in self
            .entries
            .iter_mut()
            .filter(|(_, it)| it.watch.wants_looks())
        {
            if is_after_a_break {
                entry.watch.interrupt();
            }
            match &entry.key {
                Some(key) if entry.watch.wants_looks() => watched.push((id, key)),
                // The first run after a restart brings back most keys that were stored as digests.
                None if self.has_had_a_run => {
                    entry.watch.miss(moment(now), allowance);
                    if entry.watch.standing() != Standing::InFlight {
                        entry.watch = Watch::resting(entry.watch.standing());
                    }
                }
                _ => {}
            }
        }
        let keys = watched.len() as u64;
        let step = self.pace.step(keys, costly, moment(now));
        watched.retain(|(id, ..)| step.takes_all || is_sampled(hash(id), keys));
        watched.sort_unstable_by_key(|&(_, key)| key);
        (
            step,
            watched.into_iter().map(|(_, key)| key.clone()).collect(),
        )
    }

    /// Takes in one key's rows, which have these `columns`. `describe` says how such rows differ.
    pub fn see(
        &mut self,
        id: &str,
        look: &Look<'_>,
        columns: &[String],
        describe: impl Fn(&Sides<Vec<Row>>) -> Sighting,
    ) {
        let [started, ended] = look.during;
        let is_current = |entry: &&mut Entry| {
            let last_seen = moment(entry.last_seen);
            entry.watch.wants_looks() && !(started < last_seen && last_seen <= ended)
        };
        let Some(entry) = self.entries.get_mut(id).filter(is_current) else {
            return;
        };
        let (before, counted) = (entry.standing(), entry.counts());
        let stirred = match entry.accepted {
            Some(_) => entry.look_at_accepted(look, columns, &describe),
            None => entry.watch.look(look),
        };
        let verdict = (!entry.watch.wants_looks()).then(|| entry.standing());
        self.pace.note(stirred, verdict);
        if verdict == Some(Standing::Right) {
            if let Some((id, entry)) = self.entries.remove_entry(id) {
                self.resolve(id, entry);
            }
            return;
        }
        entry.last_seen = after(Time::UNIX_EPOCH, started);
        entry.is_saved = false;
        self.lags[0] = self.lags[0].max(entry.lag());
        if verdict.is_none() {
            self.news.has_verdicts |= entry.witness_for.is_none() && before != entry.standing();
            return;
        }
        let described = (before, entry.kind, entry.rows);
        // One that has vanished is known only as it was.
        if look.rows.iter().any(|rows| !rows.is_empty())
            && (entry.accepted.is_none() || !entry.is_open())
        {
            entry.describe(describe(look.rows), look.allowance);
        }
        if entry.is_open() {
            entry.confirmed_at.get_or_insert(entry.last_seen);
        }
        if entry.witness_for.is_none() {
            self.news.has_verdicts |= counted != entry.counts()
                || described != (entry.standing(), entry.kind, entry.rows);
            self.news.hard_deletes += u64::from(entry.count_hard_delete());
        }
    }

    /// Returns how long to wait before the next look.
    pub fn end_look(
        &mut self,
        pair: &Pair,
        step: Step,
        costly: Sides<bool>,
        [started, now]: [Time; 2],
    ) -> Duration {
        self.advance_rounds(pair, now);
        let during = [started, now].map(moment);
        let pause = self
            .pace
            .pause(step, during, costly, pair.comparison.allowance());
        self.look_due = self.wants_looks().then(|| after(now, pause));
        pause
    }

    /// A look could not be made.
    pub fn miss_look(&mut self, pair: &Pair, now: Time) {
        for entry in self.entries.values_mut() {
            entry.watch.miss(moment(now), pair.comparison.allowance());
        }
        self.advance_rounds(pair, now);
    }

    /// The clock has been set. The time that it skipped was no chance for a row to be copied.
    pub fn start_over(&mut self, now: Time) {
        for entry in self.entries.values_mut() {
            entry.watch.start_over(moment(now));
        }
        self.overflow.start_over(now);
        (self.pace, self.look_due) = (Pace::default(), None);
    }
}
