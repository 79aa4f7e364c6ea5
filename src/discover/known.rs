//! The tables that a daemon remembers from one listing to the next.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Basis, Fate, Found, Inventory};
use crate::model::Side;

type Time = DateTime<Utc>;

/// Stored as JSON: a field may be added, but not renamed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct KnownTable {
    pub name: String,
    /// The texts that mean it on each side. One that is gone keeps its last, and one that never was there has none.
    pub source: String,
    pub target: String,
    /// Since when every listing has shown that the target lacks it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing_since: Option<Time>,
    /// A listing has shown that after the lag which the copy is allowed.
    pub is_overdue: bool,
    /// Why it cannot be compared, if it has several partners or its name fits no table.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doubt: Option<String>,
    /// Both sides have dropped it, but `tables` still names it. It has no pair.
    pub is_retired: bool,
}

impl KnownTable {
    fn missing(
        self,
        earlier: Option<&Self>,
        [started, ended]: [Time; 2],
        allowance: Duration,
    ) -> Self {
        let since = earlier
            .and_then(|it| it.missing_since)
            .map_or(ended, |it| it.min(ended));
        Self {
            missing_since: Some(since),
            is_overdue: earlier.is_some_and(|it| it.is_overdue)
                || allowance.is_zero()
                || since + allowance <= started,
            ..self
        }
    }
}

impl Inventory {
    /// The tables to watch from now on, by name. `allowance` is the lag that a table may have.
    pub fn update(
        &self,
        known: &[KnownTable],
        during: [Time; 2],
        allowance: impl Fn(&str) -> Duration,
    ) -> Vec<KnownTable> {
        let mut before = BTreeMap::from_iter(known.iter().map(|it| (&it.name, it)));
        let held = HashSet::<_>::from_iter(known.iter().map(|it| it.target.as_str()));
        let mut now = BTreeMap::new();
        for found in self.tables.iter().filter(|it| it.sides.source.is_some()) {
            let earlier = before.remove(&found.name).filter(|it| !it.is_retired);
            let table = KnownTable {
                name: found.name.clone(),
                source: found.written(Side::Source).to_owned(),
                target: earlier.map(|it| it.target.clone()).unwrap_or_default(),
                ..KnownTable::default()
            };
            let table = match &found.fate {
                Fate::Paired if found.may_replace(&table.target, &held) => KnownTable {
                    target: found.written(Side::Target).to_owned(),
                    ..table
                },
                Fate::Unclear(doubt) => KnownTable {
                    doubt: Some(doubt.clone()),
                    ..table
                },
                // No pipeline copies views, so only one that the target has had can be lost.
                Fate::Missing if earlier.is_none() && found.is_view() => continue,
                Fate::Paired | Fate::Missing => {
                    table.missing(earlier, during, allowance(&found.name))
                }
                Fate::Extra | Fate::Excluded(_) => continue,
            };
            now.insert(table.name.clone(), table);
        }
        // What is left has gone from the source. It retires once it is known to be gone from the target too.
        let taken = HashSet::<_>::from_iter(now.values().map(|it| it.target.clone()));
        let extra = self.tables.iter().filter(|it| it.fate == Fate::Extra);
        let extra = BTreeMap::from_iter(extra.map(|it| (&it.name, it.written(Side::Target))));
        for table in before
            .values()
            .filter(|it| !it.is_retired && !it.source.is_empty())
        {
            let target = extra.get(&table.name).map_or(&*table.target, |it| it);
            let is_held = self.targets.contains(target) && !taken.contains(target);
            if !is_held && !self.targets.is_empty() {
                continue;
            }
            // Its runs fail from now on, unless it stays a breach.
            let is_overdue = table.is_overdue && !is_held;
            let table = KnownTable {
                target: target.to_owned(),
                missing_since: table.missing_since.filter(|_| is_overdue),
                is_overdue,
                ..KnownTable::clone(table)
            };
            now.insert(table.name.clone(), table);
        }
        for (name, doubt) in self
            .unmatched
            .iter()
            .filter(|(name, _)| !name.contains('%'))
        {
            let is_retired = before
                .get(name)
                .is_some_and(|it| it.is_retired || !it.source.is_empty());
            now.entry(name.clone()).or_insert_with(|| KnownTable {
                name: name.clone(),
                doubt: Some(doubt.clone()),
                is_retired,
                ..KnownTable::default()
            });
        }
        now.into_values().collect()
    }
}

impl Found {
    /// A name alone cannot move a table from the copy that it had, nor give it the copy of another.
    fn may_replace(&self, earlier: &str, held: &HashSet<&str>) -> bool {
        let partner = self.written(Side::Target);
        self.basis == Basis::Schema
            || partner == earlier
            || earlier.is_empty() && !held.contains(partner)
    }
}
