//! The keys that were written, in bounded memory.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use hashbrown::HashSet;

use crate::connect::Field;
use crate::model::{Conversion, Key, Value};

/// For the waiting keys of all pairs together.
const MOST_WEIGHT: usize = 32 << 20;
static WEIGHT: AtomicUsize = AtomicUsize::new(0);

#[derive(Default)]
pub(crate) struct KeySet {
    keys: HashSet<Key>,
    weight: usize,
}

impl KeySet {
    /// False if there is no room for the key, or if the set has `most` already.
    #[must_use]
    pub(crate) fn insert(&mut self, key: Key, most: usize) -> bool {
        let weight = Value::weight(&key.0);
        if self.keys.len() >= most || WEIGHT.load(Relaxed) + weight > MOST_WEIGHT {
            return self.keys.contains(&key);
        }
        if self.keys.insert(key) {
            self.weight += weight;
            WEIGHT.fetch_add(weight, Relaxed);
        }
        true
    }

    pub(crate) fn len(&self) -> usize {
        self.keys.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    pub(crate) fn take(&mut self) -> impl Iterator<Item = Key> + use<> {
        WEIGHT.fetch_sub(std::mem::take(&mut self.weight), Relaxed);
        std::mem::take(&mut self.keys).into_iter()
    }
}

impl Drop for KeySet {
    fn drop(&mut self) {
        WEIGHT.fetch_sub(self.weight, Relaxed);
    }
}

/// What has happened to a table.
#[derive(Default)]
pub(crate) struct Changes {
    pub keys: KeySet,
    /// With more, a scan is cheaper.
    pub most_keys: usize,
    /// Inserts less deletes.
    pub added_rows: i64,
    /// Why any row may have changed. No keys are kept then.
    pub doubt: Option<String>,
    /// Its keys may no longer be what the feed takes them for.
    pub is_altered: bool,
}

impl Changes {
    pub(crate) const TOO_MANY: &str = "more rows changed than are worth looking up";

    pub(crate) fn up_to(most_keys: usize) -> Self {
        Self {
            most_keys,
            ..Self::default()
        }
    }

    pub(crate) fn add(&mut self, key: Key) {
        if self.doubt.is_none() && !self.keys.insert(key, self.most_keys) {
            self.doubt(Self::TOO_MANY);
        }
    }

    /// Takes a key as its table stores it, part by part. `None` is a part that the log does not tell.
    pub(in crate::connect) fn add_stored(
        &mut self,
        key: &[Field],
        stored: impl Fn(usize) -> Option<Value>,
    ) {
        let mut parts = Vec::with_capacity(key.len());
        for (at, field) in key.iter().enumerate() {
            let Some(part) = stored(at) else {
                return self.doubt("the log has a change without its key");
            };
            parts.push(Conversion::convert(field.conversion.as_ref(), part));
        }
        self.add(Key(parts));
    }

    pub(crate) fn doubt(&mut self, why: impl Into<String>) {
        self.keys = KeySet::default();
        self.doubt.get_or_insert_with(|| why.into());
    }

    pub(crate) fn alter(&mut self) {
        self.is_altered = true;
        self.doubt("the table was altered or emptied");
    }

    /// The table may have grown since its limit was set.
    pub(crate) fn take(&mut self, most_keys: Option<usize>) -> Self {
        std::mem::replace(self, Self::up_to(most_keys.unwrap_or(self.most_keys)))
    }
}
