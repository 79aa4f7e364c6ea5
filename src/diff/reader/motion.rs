//! What a run has learnt of rows that moved while a table was read in slices.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

use foldhash::quality::FixedState;
use hashbrown::HashSet;

use crate::model::{Row, Value, lock};

/// Bounds the memory. Keys that share a hash only cost a lookup.
const HASHES: u64 = 1 << 20;

#[derive(Default)]
pub(crate) struct Motion {
    /// Hashes of the keys whose rows were written meanwhile, and so may have come in two versions.
    late_keys: Mutex<HashSet<u32>>,
    reorderings: AtomicU32,
}

fn hash(key: &[Value]) -> u32 {
    (FixedState::default().hash_one(key) % HASHES) as u32
}

impl Motion {
    fn late_keys(&self) -> MutexGuard<'_, HashSet<u32>> {
        lock(&self.late_keys)
    }

    pub(crate) fn note_late(&self, keys: impl Iterator<Item = Row>) {
        self.late_keys().extend(keys.map(|key| hash(&key)));
    }

    pub(crate) fn has_late_keys(&self) -> bool {
        !self.late_keys().is_empty()
    }

    /// Whether several rows under this key may be versions of one.
    pub(crate) fn may_repeat(&self, key: &[Value]) -> bool {
        self.late_keys().contains(&hash(key))
    }

    pub(crate) fn note_reordering(&self) {
        self.reorderings.fetch_add(1, Relaxed);
    }

    /// How many passes over the table were in vain.
    pub(crate) fn reorderings(&self) -> u32 {
        self.reorderings.load(Relaxed)
    }
}
