//! A pair's differing keys, and how runs and looks change them.
//!
//! A run finds keys, and `looks` decides what they are. A sweep runs beside the windowed runs and may end long
//! after it read a row. So whatever a run says of a key yields to anything that was learnt after that run began.

mod accepted;
mod columns;
mod entry;
mod leads;
mod line;
mod listing;
mod looks;
mod overflow;
mod untracked;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

pub(crate) use accepted::Choice;
pub(crate) use columns::ColumnNames;
pub(crate) use entry::{Entry, Sighting};
pub(crate) use leads::Leads;
use line::Line;
pub(crate) use listing::{Filter, Listed, ListedDifference, Listing, Shelf};
use overflow::Overflow;
pub(crate) use untracked::Untracked;

use super::slo::figures::Differences;
use super::{Time, elapsed, moment};
use crate::config::{Pair, RunKind};
use crate::model::{Key, Result};
use crate::store::{Batch, DifferenceRow};
use crate::verdict::{Pace, Standing};

/// Entries go by the digest of their key.
#[derive(Default)]
pub(crate) struct Ledger {
    entries: BTreeMap<String, Entry>,
    overflow: Overflow,
    pub pace: Pace,
    /// When the next look was meant to begin.
    look_due: Option<Time>,
    /// The longest lags that looks have shown since the main schedule's last run, and after the one before.
    lags: [Duration; 2],
    has_had_a_run: bool,
    /// As the last run found it.
    pub whole_row_key: bool,
    pub news: News,
}

/// What has happened since the ledger was last saved.
#[derive(Default)]
pub(crate) struct News {
    pub has_verdicts: bool,
    pub hard_deletes: u64,
    pub resolved: Vec<(String, Entry)>,
}

/// One run's sightings, gathered in bounded memory.
pub(crate) struct Sightings {
    pub kind: RunKind,
    pub started: Time,
    /// The entries that this run reads for certain, so that silence about one means that it agrees.
    /// True for a witness.
    covered: HashMap<String, bool>,
    again: HashMap<String, Sighting>,
    new: Vec<(String, Sighting)>,
    max_new: usize,
    line: Line,
    /// It was handed keys that the ledger lacks, which enter although no scan brought them up.
    pub has_given_keys: bool,
    pub leads: Leads,
}

/// Rows by their standing.
#[derive(Default)]
pub(crate) struct Standings {
    pub confirmed: Differences,
    pub unverified: u64,
    pub in_flight: u64,
    pub accepted: u64,
}

impl Sightings {
    /// They say nothing of any entry.
    pub fn new(kind: RunKind, started: Time, max_new: usize) -> Self {
        Self {
            kind,
            started,
            covered: HashMap::new(),
            again: HashMap::new(),
            new: Vec::new(),
            max_new,
            line: Line::default(),
            has_given_keys: false,
            leads: Leads::default(),
        }
    }

    pub fn add(&mut self, sighting: Sighting) -> Result<()> {
        let id = sighting.key.digest();
        let is_met = sighting.in_scan || self.has_given_keys;
        let is_sample = self.leads.meet_again(&id);
        if sighting.in_scan && self.covered.get(&id) != Some(&false) {
            self.leads.add(&id, &sighting, self.max_new);
        }
        match self.covered.get(&id) {
            Some(&is_witness) => {
                if is_witness && is_met {
                    self.line.push(&id, &sighting)?;
                }
                self.again.insert(id, sighting);
            }
            None if self.new.len() < self.max_new && !is_sample => self.new.push((id, sighting)),
            None => self.line.push(&id, &sighting)?,
        }
        Ok(())
    }

    /// Takes over the leads of a run that was cut short, and names their keys, which must be read again.
    pub fn resume(&mut self, leads: Leads) -> Vec<Key> {
        (self.leads, self.has_given_keys) = (leads.resumed(), true);
        self.leads.keys()
    }
}

impl Ledger {
    /// The entries must have been [`Entry::restored`].
    pub fn restore(mut entries: BTreeMap<String, Entry>, untracked: Untracked) -> Self {
        entries.retain(|_, entry| entry.witness_for.is_none() || untracked.round.is_some());
        let watched = entries.iter().filter(|(_, it)| it.watch.wants_looks());
        Self {
            look_due: watched.map(|(_, entry)| entry.last_seen).max(),
            entries,
            overflow: Overflow::new(untracked),
            ..Self::default()
        }
    }

    /// The keys that count for themselves, which witnesses do not.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &Entry)> {
        let own = self
            .entries
            .iter()
            .filter(|(_, it)| it.witness_for.is_none());
        own.map(|(id, entry)| (id.as_str(), entry))
    }

    #[cfg(test)]
    pub fn clone_entries(&self) -> Vec<(String, Entry)> {
        self.entries.clone().into_iter().collect()
    }

    /// Whether the key is confirmed as it stands.
    pub fn has_settled(&self, key: &Key) -> bool {
        let entry = self.entries.get(&key.digest());
        entry.is_some_and(|it| it.witness_for.is_none() && it.is_open() && !it.watch.wants_looks())
    }

    pub fn untracked(&self) -> &Untracked {
        &self.overflow.untracked
    }

    pub fn observed_lag(&self) -> Duration {
        self.lags[0].max(self.lags[1])
    }

    /// The rows of the whole table, or of the window.
    pub fn standings(&self, pair: &Pair, only_window: bool, now: Time) -> Standings {
        let mut standings = self.standings_beyond_the_cap(pair, only_window, now);
        for (_, entry) in self.entries() {
            match entry.standing() {
                _ if only_window && entry.in_window != Some(true) => {}
                Standing::Confirmed if !entry.counts() => standings.accepted += entry.rows.total(),
                Standing::Confirmed => entry.add_to(&mut standings.confirmed),
                Standing::Unverified => standings.unverified += entry.rows.total(),
                Standing::InFlight | Standing::Right => standings.in_flight += entry.rows.total(),
            }
        }
        standings
    }

    /// What would be added to the confirmed rows if all that were in flight at `time`, and still are, proved wrong.
    pub fn in_flight_since(&self, pair: &Pair, time: Time) -> Differences {
        let mut tally = self.in_line_since(pair, time);
        for (_, entry) in self.entries() {
            if entry.standing() == Standing::InFlight && entry.first_seen <= time {
                entry.add_to(&mut tally);
            }
        }
        tally
    }

    /// Whether looks that began by `time` may still change the confirmed rows.
    pub fn is_deciding(&self, pair: &Pair, time: Time) -> bool {
        let is_awaited = |entry: &Entry| {
            entry.standing() != Standing::Unverified && entry.watch.began_by(moment(time))
        };
        self.entries().any(|(_, entry)| is_awaited(entry))
            || self.rounds(pair).any(|(round, _)| round.since <= time)
    }

    /// Begins a run, and names the keys that it must read whatever its window.
    pub fn begin_run(&self, pair: &Pair, kind: RunKind, started: Time) -> (Sightings, Vec<Key>) {
        let is_covered = |entry: &Entry| {
            // A row that was in flight is young, so the window still holds it.
            let age = elapsed(entry.first_seen, started) + pair.comparison.allowance();
            let is_passing = entry.confirmed_at.is_none()
                && entry.in_window == Some(true)
                && pair.comparison.options.max_age > Some(age);
            entry.key.is_some() || !pair.is_windowed(kind) || is_passing
        };
        let covered = self.entries.iter().filter(|(_, entry)| is_covered(entry));
        let sightings = Sightings {
            covered: (covered.map(|(id, it)| (id.clone(), it.witness_for.is_some()))).collect(),
            ..Sightings::new(kind, started, pair.max_tracked_keys)
        };
        let keys = self.entries.values().filter_map(|entry| entry.key.clone());
        (sightings, keys.collect())
    }

    /// Takes in a run that succeeded.
    pub fn merge(&mut self, mut sightings: Sightings, pair: &Pair, now: Time) -> Result<()> {
        let is_newer =
            |entry: &Entry| sightings.started < entry.last_seen && entry.last_seen <= now;
        let is_windowed = pair.is_windowed(sightings.kind);
        let agrees = |id: &String, entry: &mut Entry| {
            // Silence says nothing of a row that may have vanished.
            if entry.watch.needs_arrival() && entry.key.is_some() {
                return false;
            }
            if is_windowed {
                entry.in_window = Some(false);
            }
            sightings.covered.contains_key(id)
                && !sightings.again.contains_key(id)
                && !is_newer(entry)
        };
        for (id, entry) in Vec::from_iter(self.entries.extract_if(.., agrees)) {
            self.resolve(id, entry);
        }

        // A key that may be counted beyond the cap enters only when that count is made anew.
        let room = match self.untracked().at_least().rows.total() {
            0 => pair.max_tracked_keys,
            _ => 0,
        };
        // A key may have waited in a line already. It keeps that clock, but gets one allowance of looks.
        let waiting_since = self.untracked().unjudged.get(&sightings.kind);
        let waited = waiting_since.map_or(Duration::ZERO, |since| elapsed(*since, now));
        let since = now - waited.min(pair.comparison.allowance());
        let mut has_new_work = false;
        for (id, sighting) in sightings.again.into_iter().chain(sightings.new) {
            let (in_scan, is_in_line) =
                (sighting.in_scan, sightings.covered.get(&id) == Some(&true));
            let has_room = self.entries.len() < room;
            let entry = match self.entries.get_mut(&id) {
                Some(entry) => {
                    if entry.witness_for.is_some() && !is_in_line {
                        sightings.line.push(&id, &sighting)?;
                    }
                    // More looks at an unverified witness would keep its round from ending.
                    let may_reopen = entry.witness_for.is_none() || entry.is_open();
                    let was_watched = entry.watch.wants_looks();
                    if entry.accepted.is_some() {
                        if !is_newer(entry) {
                            entry.review_acceptance(&sighting, now);
                        }
                    } else if may_reopen && !entry.watch.stands_on(sighting.row_digest) {
                        entry.watch.begin(moment(now));
                        // After a restart, nothing else shows that its values have changed.
                        if entry.difference_digest.is_none() {
                            entry.revised_at = Some(now);
                        }
                    }
                    has_new_work |= entry.watch.wants_looks() && !was_watched;
                    has_new_work |= entry.key.is_none();
                    if !is_newer(entry) {
                        entry.describe(sighting, pair.comparison.allowance());
                    }
                    entry
                }
                None if is_in_line || !in_scan && !sightings.has_given_keys => continue,
                None if has_room => {
                    has_new_work = true;
                    self.entries.entry(id).or_insert(Entry::new(
                        sighting,
                        self.whole_row_key,
                        since,
                    ))
                }
                None => {
                    sightings.line.push(&id, &sighting)?;
                    continue;
                }
            };
            if is_windowed {
                (entry.in_window, entry.is_saved) = (Some(in_scan), false);
            }
        }

        sightings.leads.add_the_unread(&mut sightings.line);
        has_new_work |= self.queue(
            pair,
            (sightings.kind, sightings.line),
            [sightings.started, now],
        )?;
        if has_new_work {
            self.pace.welcome(moment(now));
            self.pace.hurry();
        }
        if sightings.kind == RunKind::Scheduled {
            self.lags = [Duration::ZERO, self.lags[0]];
        }
        self.has_had_a_run = true;
        Ok(())
    }

    /// Rows that vanished unverified stand for their successors until a later run's have their verdict.
    pub fn forget_vanished_before(&mut self, time: Time) {
        (self.entries)
            .retain(|_, it| it.witness_for.is_some() || !it.watch.vanished_before(moment(time)));
    }

    /// Whether a restart has lost keys beyond the cap that no run has found again yet.
    pub fn has_lost_keys(&self) -> bool {
        !self.has_had_a_run && !self.untracked().unjudged.is_empty()
    }

    fn resolve(&mut self, id: String, entry: Entry) {
        if entry.witness_for.is_none() && entry.confirmed_at.is_some() {
            self.news.has_verdicts = true;
            self.news.resolved.push((id, entry));
        }
    }

    /// Limits what is stored to what the pair allows: a key that is the whole row is row data too.
    pub fn redact(&mut self, keep_values: bool, whole_row_key: bool) {
        let may_store_key = keep_values || !whole_row_key;
        let resolved = self.news.resolved.iter_mut().map(|(_, entry)| entry);
        for entry in self.entries.values_mut().chain(resolved) {
            let key = entry.key.as_ref().filter(|_| may_store_key);
            entry.stored_key =
                key.map(|key| entry.stored_key.take().unwrap_or_else(|| key.encode()));
            entry.values.take_if(|_| !keep_values);
        }
    }

    /// Writes what has changed. [`Ledger::mark_saved`] follows once the batch is committed.
    pub fn save(&self, pair: &str, batch: &mut Batch, now: Time) {
        batch.clear_pending(pair);
        let resolved = self
            .news
            .resolved
            .iter()
            .map(|(id, it)| (id, it, Some(now)));
        let unresolved = self.entries.iter().map(|(id, entry)| (id, entry, None));
        for (id, entry, resolved_at) in unresolved.chain(resolved) {
            // A witness leaves no history.
            let confirmed_at = entry.confirmed_at.filter(|_| entry.witness_for.is_none());
            if !entry.is_saved || confirmed_at.is_none() || resolved_at.is_some() {
                let row = DifferenceRow {
                    pair,
                    id,
                    kind: &entry.kind.to_string(),
                    first_seen: entry.first_seen,
                    last_seen: entry.last_seen,
                    confirmed_at,
                    resolved_at,
                };
                batch.save_difference(row, entry.clone());
            }
        }
    }

    pub fn mark_saved(&mut self) {
        self.news = News::default();
        self.entries.values_mut().for_each(|it| it.is_saved = true);
    }

    pub fn mark_all_unsaved(&mut self) {
        self.entries.values_mut().for_each(|it| it.is_saved = false);
    }
}
