//! Counts the differences for which the ledger has no room.
//!
//! They need `min_age` applied too, or a million rows in flight would raise a false alarm, and a million
//! deletes would never be confirmed. So each gets sixteen bytes: a fingerprint of its key and its target
//! row, and the time at which that was first seen.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use super::entry::Sighting;
use super::figures::{Counts, Tally};
use crate::diff::Standing;
use crate::model::Kind;

/// 16 MB. Differences beyond these are judged like the majority of these.
const MAX_FINGERPRINTS: usize = 1_000_000;
const LONG_AGO: i64 = 0;

/// Fingerprints in order, each with the millisecond at which it was first seen. They are not stored.
#[derive(Clone, Default)]
pub(super) struct Fingerprints(Arc<Vec<(u64, i64)>>);

pub(super) struct Overflow {
    min_age: Duration,
    /// From every kind of run: a nightly sweep must know what the hourly key sweeps have seen.
    earlier: Vec<Fingerprints>,
    /// Rows that were confirmed before a restart lost their fingerprints. So many of each kind are confirmed unseen,
    /// since the restart would otherwise resolve their alert.
    on_trust: Counts,
    seen: Vec<(u64, i64)>,
    confirmed: Tally,
    confirmed_by_fingerprint: usize,
    in_flight: u64,
    unremembered: Tally,
}

/// What a run found beyond the ledger.
pub(super) struct Overflowed {
    pub confirmed: Tally,
    pub in_flight: u64,
    pub fingerprints: Fingerprints,
}

impl Overflow {
    pub fn new(min_age: Duration, earlier: Vec<Fingerprints>, on_trust: Counts) -> Self {
        Self {
            min_age,
            on_trust,
            earlier,
            seen: Vec::new(),
            confirmed: Tally::default(),
            confirmed_by_fingerprint: 0,
            in_flight: 0,
            unremembered: Tally::default(),
        }
    }

    pub fn add(&mut self, sighting: &Sighting) {
        let tally = if sighting.proves_its_age(self.min_age) {
            self.use_trust(sighting);
            &mut self.confirmed
        } else if self.seen.len() == MAX_FINGERPRINTS {
            &mut self.unremembered
        } else {
            let first_seen = self.first_seen(sighting);
            self.seen.push((
                fingerprint(sighting),
                first_seen.unwrap_or(sighting.seen_at.timestamp_millis()),
            ));
            if !self.has_aged(first_seen, sighting) {
                self.in_flight += sighting.rows.total();
                return;
            }
            self.confirmed_by_fingerprint += 1;
            &mut self.confirmed
        };
        tally.add(sighting.kind, sighting.rows, &sighting.columns);
    }

    /// Whether a key that now moves into the ledger has already waited out `min_age` here.
    pub fn vouches_for(&mut self, sighting: &Sighting) -> bool {
        let first_seen = self.first_seen(sighting);
        self.has_aged(first_seen, sighting)
    }

    pub fn finish(mut self) -> Overflowed {
        if self.confirmed_by_fingerprint * 2 > self.seen.len() {
            self.confirmed.absorb(&self.unremembered);
        } else {
            self.in_flight += self.unremembered.rows.total();
        }
        self.seen.sort_unstable();
        self.seen.shrink_to_fit();
        Overflowed {
            confirmed: self.confirmed,
            in_flight: self.in_flight,
            fingerprints: Fingerprints(Arc::new(self.seen)),
        }
    }

    fn first_seen(&mut self, sighting: &Sighting) -> Option<i64> {
        if sighting.standing == Standing::Moving {
            return None;
        }
        if self.use_trust(sighting) {
            return Some(LONG_AGO);
        }
        let wanted = fingerprint(sighting);
        let times = self.earlier.iter().filter_map(|Fingerprints(seen)| {
            let place = seen
                .binary_search_by_key(&wanted, |(fingerprint, _)| *fingerprint)
                .ok()?;
            Some(seen[place].1)
        });
        times.min()
    }

    /// Whether any was left for this kind of difference.
    fn use_trust(&mut self, sighting: &Sighting) -> bool {
        let left = match sighting.kind {
            Kind::Changed => &mut self.on_trust.changed,
            Kind::Missing => &mut self.on_trust.missing,
            Kind::Extra => &mut self.on_trust.extra,
        };
        std::mem::replace(left, left.saturating_sub(sighting.rows.total())) > 0
    }

    fn has_aged(&self, first_seen: Option<i64>, sighting: &Sighting) -> bool {
        first_seen.is_some_and(|seen| {
            sighting.run_started.timestamp_millis() - seen >= self.min_age.as_millis() as i64
        })
    }
}

fn fingerprint(sighting: &Sighting) -> u64 {
    let mut hasher = DefaultHasher::new();
    (&sighting.key, sighting.target_digest).hash(&mut hasher);
    hasher.finish()
}
