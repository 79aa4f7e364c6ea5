//! The tables that a daemon remembers from one listing to the next.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Fate, Found, Inventory};
use crate::model::Side;

type Time = DateTime<Utc>;

/// Stored as JSON: a field may be added, but not renamed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct KnownTable {
    pub name: String,
    /// The texts that mean it on each side. One that is gone keeps its last.
    pub source: String,
    pub target: String,
    /// Since when every listing has shown that the target lacks it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing_since: Option<Time>,
    /// A listing has shown that after the lag which the copy is allowed.
    pub is_overdue: bool,
    /// Why it has no partner, if there are several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doubt: Option<String>,
}

impl Inventory {
    /// The tables to watch from now on, by name. `allowance` is the lag that a table may have.
    pub fn update(
        &self,
        known: &[KnownTable],
        [started, ended]: [Time; 2],
        allowance: impl Fn(&str) -> Duration,
    ) -> Vec<KnownTable> {
        let mut before = BTreeMap::from_iter(known.iter().map(|it| (&it.name, it)));
        let mut now = Vec::new();
        for found in self.tables.iter().filter(|it| it.sides.source.is_some()) {
            let earlier = before.remove(&found.name);
            let mut table = KnownTable {
                name: found.name.clone(),
                source: found.written(Side::Source).to_owned(),
                target: earlier.map_or(&found.name, |it| &it.target).clone(),
                ..KnownTable::default()
            };
            match &found.fate {
                Fate::Paired => found.written(Side::Target).clone_into(&mut table.target),
                Fate::Unclear(doubt) => table.doubt = Some(doubt.clone()),
                // No pipeline copies views, so only one that the target has had can be lost.
                Fate::Missing if earlier.is_some() || !found.is_view() => {
                    let since = earlier
                        .and_then(|it| it.missing_since)
                        .map_or(ended, |it| it.min(ended));
                    let allowance = allowance(&found.name);
                    table.missing_since = Some(since);
                    table.is_overdue = earlier.is_some_and(|it| it.is_overdue)
                        || allowance.is_zero()
                        || since + allowance <= started;
                }
                _ => continue,
            }
            now.push(table);
        }
        // What is left has gone from the source. It retires once it is known to be gone from the target too.
        let extra = self.tables.iter().filter(|it| it.fate == Fate::Extra);
        let extra = HashSet::<_>::from_iter(extra.map(|it: &Found| it.written(Side::Target)));
        let stays = |it: &&KnownTable| self.is_target_empty || extra.contains(&*it.target);
        now.extend(before.into_values().filter(stays).cloned());
        now.sort_by(|a, b| a.name.cmp(&b.name));
        now
    }
}
