//! The differing keys that a run has met so far, as they are stored with its bookmark.
//!
//! The run that goes on reads them again. Beyond the ledger's cap they are only counted, and a sample stands for them.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::Sighting;
use super::line::{Group, Line, place_of};
use super::overflow::WITNESSES;
use crate::model::Key;

/// Stored as JSON: a field may be added, but not renamed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Leads {
    keys: Vec<String>,
    /// By kind.
    rest: [Rest; 3],
    /// The rest as this run took it over.
    #[serde(skip)]
    inherited: [Inherited; 3],
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Rest {
    counts: Group,
    /// The keys with the lowest digests, by those.
    sample: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Inherited {
    counts: Group,
    /// Whether each key of the sample still differs.
    sample: HashMap<String, bool>,
}

impl Leads {
    pub(super) fn add(&mut self, id: &str, sighting: &Sighting, most_keys: usize) {
        if self.keys.len() < most_keys {
            return self.keys.push(sighting.key.encode());
        }
        let Rest { counts, sample } = &mut self.rest[place_of(sighting.kind)];
        counts.keys += 1;
        (counts.rows).add(sighting.kind, sighting.rows, &sighting.columns.names());
        let is_full = sample.len() as u64 >= WITNESSES;
        if !is_full
            || sample
                .last_key_value()
                .is_some_and(|(last, _)| id < last.as_str())
        {
            sample.insert(id.to_owned(), sighting.key.encode());
        }
        if sample.len() as u64 > WITNESSES {
            sample.pop_last();
        }
    }

    /// Without what only the running one needs.
    pub fn to_store(&self) -> Self {
        Self {
            keys: self.keys.clone(),
            rest: self.rest.clone(),
            ..Self::default()
        }
    }

    pub(super) fn resumed(self) -> Self {
        let inherited = self.rest.each_ref().map(|rest| Inherited {
            counts: rest.counts.clone(),
            sample: rest.sample.keys().map(|id| (id.clone(), false)).collect(),
        });
        Self { inherited, ..self }
    }

    fn stored_keys(&self) -> impl Iterator<Item = &String> {
        let samples = self.rest.iter().flat_map(|rest| rest.sample.values());
        self.keys.iter().chain(samples)
    }

    pub fn is_readable(&self) -> bool {
        self.stored_keys().all(|key| Key::decode(key).is_ok())
    }

    pub(super) fn keys(&self) -> Vec<Key> {
        self.stored_keys()
            .flat_map(|key| Key::decode(key))
            .collect()
    }

    /// Whether the key stands for others, and so must wait in the line where they are counted.
    pub(super) fn meet_again(&mut self, id: &str) -> bool {
        let mut samples = self.inherited.iter_mut().map(|it| &mut it.sample);
        let differs = samples.find_map(|sample| sample.get_mut(id));
        differs.map(|differs| *differs = true).is_some()
    }

    /// Counts the keys that were not stored, in the share in which their sample still differs.
    pub(super) fn add_the_unread(&self, line: &mut Line) {
        for (group, Inherited { counts, sample }) in line.groups.iter_mut().zip(&self.inherited) {
            let differing = sample.values().filter(|differs| **differs).count() as u64;
            let unread = counts.keys.saturating_sub(sample.len() as u64);
            let keys = unread * differing / sample.len().max(1) as u64;
            group.keys += keys;
            if keys > 0 {
                group.rows.absorb(&counts.rows.scaled(keys, counts.keys));
            }
        }
    }
}
