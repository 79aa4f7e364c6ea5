//! The keys for which the ledger has no room.
//!
//! A run's keys wait in a line on disk, in the order of their digests. Those at its head are watched like any
//! entry, as witnesses, and each that proves right makes way for more. So a few wrong keys are found among any
//! number in flight. Once enough have proved wrong, the rest of the line is judged like those that were drawn.
//! That is a round. One is under way at a time, and its witnesses are stored, so it outlasts a restart.

use super::line::{KINDS, Line, Lines, Round, place_of};
use super::untracked::{Found, Untracked};
use super::{Entry, Ledger, Sighting, Standings};
use crate::compare::Sorted;
use crate::config::{Pair, RunKind};
use crate::model::Result;
use crate::monitor::slo::figures::Differences;
use crate::monitor::{Time, after, moment};

/// So many wrong keys of a kind stand for the rest of their line.
pub(super) const WITNESSES: u64 = if cfg!(test) { 20 } else { 200 };
/// More are drawn at once as more prove right, up to this many.
const MOST_EXTRA_WITNESSES: u64 = 25 * WITNESSES;

#[derive(Default)]
pub(crate) struct Overflow {
    pub untracked: Untracked,
    /// Those of the round under way. A restart loses them.
    lines: Lines,
    /// The latest round of each kind of run that is yet to begin, oldest first.
    queue: Vec<(Round, Lines)>,
}

/// What has become of a group's witnesses, apart from those that proved right.
#[derive(Default)]
struct Hearing {
    in_flight: u64,
    wrong: u64,
    /// Those of the wrong ones that were confirmed as what the run took them for.
    borne_out: u64,
    confirmed: Differences,
    unverified_rows: u64,
    /// One is unverified only because a restart has lost its key.
    lacks_looks: bool,
}

impl Overflow {
    pub fn new(untracked: Untracked) -> Self {
        Self {
            untracked,
            ..Self::default()
        }
    }

    pub fn start_over(&mut self, now: Time) {
        let queued = self.queue.iter_mut().map(|(round, _)| round);
        for round in queued.chain(&mut self.untracked.round) {
            (round.during, round.since) = ([now; 2], now);
        }
        self.untracked
            .unjudged
            .values_mut()
            .for_each(|since| *since = now);
    }
}

impl Ledger {
    /// Lines up a run's keys, and says whether it has any.
    pub(crate) fn queue(
        &mut self,
        pair: &Pair,
        (run, line): (RunKind, Line),
        during: [Time; 2],
    ) -> Result<bool> {
        let has_keys = line.groups.iter().any(|group| group.keys > 0);
        let mut lines = Lines::default();
        for (sorted, keys) in lines.iter_mut().zip(line.keys) {
            *sorted = Some(keys.sorted()?);
        }
        let Overflow {
            untracked,
            queue,
            lines: present,
        } = &mut self.overflow;
        let place = queue.iter().position(|(queued, _)| queued.run == run);
        // It takes over the clock of a line that was still waiting, or was lost.
        let is_under_way =
            present[0].is_some() && untracked.round.as_ref().is_some_and(|it| it.run == run);
        let earlier = untracked
            .unjudged
            .remove(&run)
            .filter(|_| place.is_some() || !is_under_way);
        let round = Round {
            run,
            during,
            since: earlier
                .filter(|_| has_keys)
                .map_or(during[1], |it| it.min(during[1])),
            groups: line.groups,
        };
        untracked
            .unjudged
            .extend(has_keys.then_some((run, round.since)));
        match place {
            Some(place) => queue[place] = (round, lines),
            None => queue.push((round, lines)),
        }
        self.limit_to_the_queue(pair);
        self.advance_rounds(pair, during[1]);
        Ok(has_keys)
    }

    pub fn drop_what_no_run_will_refresh(&mut self, pair: &Pair) {
        (self.overflow.queue).retain(|(round, _)| pair.schedules.contains_key(&round.run));
        self.overflow.untracked.drop_what_no_run_will_refresh(pair);
    }

    /// No more can be wrong than a later run has seen to differ.
    fn limit_to_the_queue(&mut self, pair: &Pair) {
        let has_aged = self.has_aged_out_of_the_window(pair);
        let Overflow {
            untracked, queue, ..
        } = &mut self.overflow;
        for (round, _) in queue {
            let (seen, mut found) = (round.rows([0; 3]), untracked.known_to(pair, round.run));
            let mut lower = found.confirmed.clone();
            lower.lower_to(&seen);
            // If any kind has grown, the same rows may differ in another way now, as during a reload.
            if lower.rows == seen.rows {
                found.confirmed = lower;
            }
            found.unverified = found.unverified.min(seen.rows.total());
            untracked.replace(
                pair,
                (round.run, round.during),
                found,
                &Differences::default(),
                has_aged,
            );
        }
    }

    fn has_aged_out_of_the_window(&self, pair: &Pair) -> bool {
        let aged = (self.entries()).filter(|(_, it)| it.is_open() && it.in_window == Some(false));
        aged.count() * 2 > pair.max_tracked_keys
    }

    /// Draws witnesses, and ends the rounds that need no more.
    pub(crate) fn advance_rounds(&mut self, pair: &Pair, now: Time) {
        loop {
            let mut round = match self.overflow.untracked.round.take() {
                Some(round) => round,
                None if self.overflow.queue.is_empty() => return,
                None => {
                    let (round, lines) = self.overflow.queue.remove(0);
                    self.overflow.lines = lines;
                    round
                }
            };
            for (at, hearing) in self.hearings().iter().enumerate() {
                if hearing.wrong < WITNESSES {
                    self.draw(pair, &mut round, at, hearing.in_flight + hearing.wrong, now);
                }
            }
            let hearings = self.hearings();
            if hearings.iter().any(|hearing| hearing.in_flight > 0) {
                self.overflow.untracked.round = Some(round);
                return;
            }
            self.conclude(pair, &round, hearings);
            self.limit_to_the_queue(pair);
        }
    }

    fn hearings(&self) -> [Hearing; 3] {
        let mut hearings = <[Hearing; 3]>::default();
        for entry in self.entries.values() {
            let Some(kind) = entry.witness_for else {
                continue;
            };
            let hearing = &mut hearings[place_of(kind)];
            if entry.is_open() {
                entry.add_to(&mut hearing.confirmed);
            } else if entry.watch.wants_looks() {
                hearing.in_flight += 1;
                continue;
            } else {
                hearing.unverified_rows += entry.rows.total();
                hearing.lacks_looks |= entry.key.is_none();
            }
            hearing.wrong += 1;
            hearing.borne_out += u64::from(entry.is_open() && entry.kind == kind);
        }
        hearings
    }

    fn draw(&mut self, pair: &Pair, round: &mut Round, at: usize, mut witnesses: u64, now: Time) {
        let (kind, group) = (KINDS[at], &mut round.groups[at]);
        let wanted = WITNESSES
            + group
                .drawn
                .saturating_sub(witnesses)
                .min(MOST_EXTRA_WITNESSES);
        // A line that cannot be read is as good as lost.
        while (witnesses < wanted || self.entries.len() < pair.max_tracked_keys)
            && let Some(Ok(Some(waiting))) = self.overflow.lines[at].as_mut().map(Sorted::next)
        {
            let id = waiting.id.to_string();
            if self.entries.contains_key(&id) {
                let mut own = Differences::default();
                own.add(kind, waiting.rows, &waiting.columns.names());
                group.rows.deduct(&own);
                group.keys -= 1;
                continue;
            }
            let sighting = Sighting {
                key: waiting.key,
                kind,
                rows: waiting.rows,
                columns: waiting.columns,
                values: None,
                in_scan: true,
                row_digest: 0,
                difference_digest: None,
                seen_at: round.during[1],
            };
            let mut entry = Entry::new(sighting, self.whole_row_key, now);
            (entry.witness_for, entry.in_window) = (Some(kind), Some(pair.is_windowed(round.run)));
            self.entries.insert(id, entry);
            (group.drawn, witnesses) = (group.drawn + 1, witnesses + 1);
            self.pace.welcome(moment(now));
        }
    }

    fn conclude(&mut self, pair: &Pair, round: &Round, hearings: [Hearing; 3]) {
        let (mut found, mut is_complete) = (Found::default(), true);
        for (group, hearing) in round.groups.iter().zip(hearings) {
            // Otherwise the line was lost, and too few are wrong to say anything of it.
            let speaks_for_all = group.drawn == group.keys || hearing.wrong >= WITNESSES / 4;
            let keys = if speaks_for_all {
                group.keys
            } else {
                group.drawn
            };
            is_complete &= speaks_for_all && !hearing.lacks_looks;
            found.confirmed.absorb(
                &match group.drawn < keys && hearing.borne_out == group.drawn {
                    true => group.rows.clone(),
                    false => hearing.confirmed.scaled(keys, group.drawn),
                },
            );
            found.unverified += (hearing.unverified_rows * keys).div_ceil(group.drawn.max(1));
        }
        let (before, has_aged) = (
            self.untracked().at_least(),
            self.has_aged_out_of_the_window(pair),
        );
        if !is_complete {
            let known = self.untracked().known_to(pair, round.run);
            let not_right = found.confirmed.rows.total() + found.unverified;
            found.confirmed.raise_to(&known.confirmed);
            let unverified = not_right.saturating_sub(found.confirmed.rows.total());
            found.unverified = unverified.max(known.unverified);
        }
        let entered = self.dismiss_witnesses(pair, round.run, has_aged);
        found.confirmed.deduct(&entered.confirmed);
        found.unverified = found.unverified.saturating_sub(entered.unverified);

        let Overflow {
            untracked,
            queue,
            lines,
        } = &mut self.overflow;
        let had_lines = std::mem::take(lines)[0].is_some();
        untracked.replace(
            pair,
            (round.run, round.during),
            found,
            &entered.confirmed,
            has_aged,
        );
        let is_the_latest = queue.iter().all(|(queued, _)| queued.run != round.run);
        if had_lines && is_the_latest {
            untracked.unjudged.remove(&round.run);
        }
        // Beyond the cap only growth can be told, and a key that moves into the ledger is not a new delete.
        let hard_deletes = untracked.at_least().hard_deletes + entered.confirmed.hard_deletes;
        self.news.hard_deletes += hard_deletes.saturating_sub(before.hard_deletes);
        self.news.has_verdicts = true;
    }

    /// Keeps as many as there is room for as entries, and counts those.
    fn dismiss_witnesses(&mut self, pair: &Pair, run: RunKind, has_aged: bool) -> Standings {
        let mut room = pair.max_tracked_keys.saturating_sub(self.entries().count());
        let (untracked, mut entered) = (&self.overflow.untracked, Standings::default());
        self.entries.retain(|_, entry| {
            if entry.witness_for.take().is_none() {
                return true;
            }
            if room == 0 || untracked.may_hold(pair, run, entry.kind, has_aged) {
                return false;
            }
            room -= 1;
            entry.is_saved = false;
            entry.count_hard_delete();
            match entry.is_open() {
                true => entry.add_to(&mut entered.confirmed),
                false => entered.unverified += entry.rows.total(),
            }
            true
        });
        entered
    }

    /// What is counted of the rows that a run of this kind meets. Confirmed witnesses do not wait for their round's end.
    fn counted(&self, pair: &Pair, run: RunKind) -> Found {
        let (mut found, mut witnessed) =
            (self.untracked().known_to(pair, run), Differences::default());
        if (self.untracked().round.iter()).any(|round| round.run == run || !pair.is_windowed(run)) {
            (self.hearings().iter()).for_each(|hearing| witnessed.absorb(&hearing.confirmed));
        }
        found.confirmed.raise_to(&witnessed);
        found
    }

    /// Each round with those of its rows that are neither seen right nor counted already.
    pub(crate) fn rounds<'a>(
        &'a self,
        pair: &'a Pair,
    ) -> impl Iterator<Item = (&'a Round, Differences)> {
        let current = self.untracked().round.iter().map(|round| {
            let hearings = self.hearings();
            let left = |at: usize| hearings[at].in_flight + hearings[at].wrong;
            (
                round,
                std::array::from_fn(|at| round.groups[at].drawn.saturating_sub(left(at))),
            )
        });
        let queued = self.overflow.queue.iter().map(|(round, _)| (round, [0; 3]));
        current.chain(queued).map(|(round, right)| {
            let (mut rows, known) = (round.rows(right), self.counted(pair, round.run));
            rows.deduct(&known.confirmed);
            let total = rows.rows.total();
            (
                round,
                rows.scaled(total.saturating_sub(known.unverified), total),
            )
        })
    }

    pub(crate) fn in_line_since(&self, pair: &Pair, time: Time) -> Differences {
        let mut most = Differences::default();
        for (_, rows) in self.rounds(pair).filter(|(round, _)| round.since <= time) {
            most.raise_to(&rows);
        }
        most
    }

    /// Rounds may hold the same keys, so the largest is all that is certain.
    pub(crate) fn standings_beyond_the_cap(
        &self,
        pair: &Pair,
        only_window: bool,
        now: Time,
    ) -> Standings {
        let found = match only_window {
            true => self.counted(pair, RunKind::Scheduled),
            false => self.counted(pair, RunKind::Sweep),
        };
        let (mut waiting, mut overdue) = (0, 0);
        for (round, rows) in self.rounds(pair) {
            if only_window && round.run != RunKind::Scheduled {
                continue;
            }
            waiting = rows.rows.total().max(waiting);
            let allowance = pair.comparison.allowance();
            // Right after a start, the witnesses have not had their looks.
            if self.has_had_a_run && !allowance.is_zero() && now > after(round.since, allowance * 2)
            {
                overdue = rows.rows.total().max(overdue);
            }
        }
        Standings {
            confirmed: found.confirmed,
            unverified: found.unverified + overdue,
            in_flight: waiting - overdue,
            accepted: 0,
        }
    }
}
