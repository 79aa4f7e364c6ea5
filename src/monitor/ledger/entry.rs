//! One differing key over time.

use std::time::Duration;

use serde::{Deserialize, Serialize, Serializer};

use super::ColumnNames;
use super::accepted::Accepted;
use crate::model::{Difference, Key, Kind, Result};
use crate::monitor::slo::figures::{Counts, Differences};
use crate::monitor::{Time, elapsed, moment};
use crate::verdict::{Standing, Watch};

/// How one key was seen to differ.
#[derive(Clone, Debug)]
pub(crate) struct Sighting {
    pub key: Key,
    pub kind: Kind,
    pub rows: Counts,
    pub columns: ColumnNames,
    pub values: Option<Difference>,
    /// False for a key that was read only because the ledger has it.
    pub in_scan: bool,
    pub row_digest: u64,
    /// Of the values that differ. Unknown for a key from beyond the cap.
    pub difference_digest: Option<String>,
    pub seen_at: Time,
}

/// A key in the ledger. It is stored as JSON: a field may be added, but not renamed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// Unknown after a restart where only a digest may be stored.
    #[serde(skip)]
    pub key: Option<Key>,
    #[serde(rename = "key")]
    pub stored_key: Option<String>,
    pub kind: Kind,
    pub rows: Counts,
    pub columns: ColumnNames,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub values: Option<Difference>,
    pub first_seen: Time,
    pub last_seen: Time,
    /// When it was first confirmed. It may have become unverified since.
    pub confirmed_at: Option<Time>,
    counted_as_hard_delete: bool,
    /// Since when the source has lacked the key.
    deleted_since: Option<Time>,
    /// More rows than are counted have differed under this key since then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    growth: Option<(Time, Counts)>,
    #[serde(default, serialize_with = "without_values")]
    pub watch: Watch,
    /// Whether the last windowed run had it in its window. State of schema 2 does not say.
    #[serde(default)]
    pub in_window: Option<bool>,
    /// Set while it is watched only as one of the keys of this kind beyond the cap.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) witness_for: Option<Kind>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) accepted: Option<Accepted>,
    /// Stored only once it is accepted, since a short value can be guessed from its digest.
    #[serde(skip)]
    pub(super) difference_digest: Option<String>,
    /// When it was last seen to differ in another way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) revised_at: Option<Time>,
    /// How state of schema 2 marks a confirmed key whose evidence has lapsed.
    #[serde(default, skip_serializing)]
    catching_up: bool,
    #[serde(skip)]
    pub(crate) is_saved: bool,
}

fn without_values<S: Serializer>(watch: &Watch, serializer: S) -> Result<S::Ok, S::Error> {
    watch.without_values().serialize(serializer)
}

impl Entry {
    /// A key in flight, which is watched from `since` on.
    pub(crate) fn new(sighting: Sighting, whole_row_key: bool, since: Time) -> Self {
        let mut watch = match whole_row_key && sighting.kind == Kind::Missing {
            true => Watch::awaiting_arrival(),
            false => Watch::default(),
        };
        watch.begin(moment(since));
        Self {
            key: Some(sighting.key),
            stored_key: None,
            kind: sighting.kind,
            rows: sighting.rows,
            columns: sighting.columns,
            values: sighting.values,
            first_seen: sighting.seen_at,
            last_seen: sighting.seen_at,
            confirmed_at: None,
            counted_as_hard_delete: false,
            deleted_since: (sighting.kind == Kind::Extra).then_some(sighting.seen_at),
            growth: None,
            watch,
            in_window: Some(false),
            witness_for: None,
            accepted: None,
            difference_digest: sighting.difference_digest,
            revised_at: None,
            catching_up: false,
            is_saved: false,
        }
    }

    /// Completes one that was read from the store.
    pub fn restored(mut self, now: Time) -> Result<Self> {
        self.key = self.stored_key.as_deref().map(Key::decode).transpose()?;
        self.is_saved = true;
        // State of schema 2 has no watch.
        if self.standing() == Standing::InFlight {
            match (self.confirmed_at, self.catching_up) {
                (None, _) => self.watch.begin(moment(now)),
                (Some(_), false) => self.watch = Watch::resting(Standing::Confirmed),
                (Some(_), true) => self.watch = Watch::resting(Standing::Unverified),
            }
        }
        if self.last_seen > now {
            self.watch.start_over(moment(now));
        }
        Ok(self)
    }

    pub fn standing(&self) -> Standing {
        self.watch.standing()
    }

    pub fn is_open(&self) -> bool {
        self.standing() == Standing::Confirmed
    }

    /// Whether it is in the pair's figures as a difference.
    pub fn counts(&self) -> bool {
        self.is_open() && self.accepted.is_none()
    }

    pub fn is_hard_delete(&self) -> bool {
        self.is_open() && self.kind == Kind::Extra
    }

    /// When it began to be what it is: a hard delete may have been another difference before.
    pub fn since(&self) -> Time {
        let deleted = self.deleted_since.filter(|_| self.is_hard_delete());
        deleted.unwrap_or(self.first_seen)
    }

    pub fn lag(&self) -> Duration {
        self.watch.lag(moment(self.last_seen))
    }

    /// `None` where only its digest may be stored.
    pub fn shown_key(&self) -> Option<Vec<Option<String>>> {
        self.stored_key.as_ref()?;
        self.key.as_ref().map(Key::parts)
    }

    pub fn add_to(&self, tally: &mut Differences) {
        tally.add(self.kind, self.rows, &self.columns.names());
    }

    /// True the first time that it is called on a hard delete.
    pub(crate) fn count_hard_delete(&mut self) -> bool {
        self.is_hard_delete() && !std::mem::replace(&mut self.counted_as_hard_delete, true)
    }

    /// Takes in how the key differs now.
    pub(crate) fn describe(&mut self, sighting: Sighting, allowance: Duration) {
        let is_deleted = sighting.kind == Kind::Extra;
        self.deleted_since = is_deleted.then(|| self.deleted_since.unwrap_or(sighting.seen_at));
        self.key.get_or_insert(sighting.key);
        self.last_seen = sighting.seen_at;
        self.is_saved = false;
        // What was confirmed or accepted stands until the looks say otherwise: a delete on top of it may be in flight.
        let stands = if self.is_open() {
            self.watch.wants_looks()
        } else {
            self.accepted.is_some()
        };
        if !stands {
            let before = std::mem::replace(&mut self.difference_digest, sighting.difference_digest);
            if before.is_some() && before != self.difference_digest
                || self.columns != sighting.columns
            {
                self.revised_at = Some(sighting.seen_at);
            }
            self.kind = sighting.kind;
            self.count_rows((sighting.seen_at, sighting.rows), allowance);
            (self.columns, self.values) = (sighting.columns, sighting.values);
        }
    }

    /// More duplicates under a confirmed key get their allowance like any other row.
    fn count_rows(&mut self, (now, rows): (Time, Counts), allowance: Duration) {
        if !self.is_open() || rows.total() <= self.rows.total() {
            (self.rows, self.growth) = (rows, None);
            return;
        }
        let (since, then) = *self.growth.get_or_insert((now, rows));
        if elapsed(since, now) >= allowance {
            self.rows = std::cmp::min_by_key(rows, then, |counts| counts.total());
            self.growth = Some((now, rows)).filter(|_| rows != self.rows);
        }
    }
}
