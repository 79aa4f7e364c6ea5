//! Two databases whose tables are compared, and the pair that each table becomes.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};

use super::{Config, Pair, Role, RunKind, Schedule, Slo, digest, text};
use crate::connect::{Database, Relation};
use crate::discover::{Inventory, KnownTable, Scope, discover};
use crate::model::{Error, Match, Result, Sides, find_name, loosely};

/// Leaves room for a digest within the 200 bytes that a name may have.
const LONGEST_NAME: usize = 190;

#[derive(Debug, PartialEq)]
pub(crate) struct DatabasePair {
    pub name: String,
    pub scope: Scope,
    pub discover: Schedule,
    /// The settings of a table that has no override.
    pub usual: Pair,
    /// Each with the source's name, under that name without its case and underscores.
    pub overrides: BTreeMap<String, Vec<(String, Pair)>>,
}

impl DatabasePair {
    /// The settings of its pairs, which lack only their tables.
    pub fn patterns(&self) -> impl Iterator<Item = &Pair> {
        [&self.usual]
            .into_iter()
            .chain(self.overrides.values().flatten().map(|(_, pair)| pair))
    }

    pub fn pattern_for(&self, table: &str) -> &Pair {
        let alike = self
            .overrides
            .get(&loosely(table))
            .map_or(&[][..], Vec::as_slice);
        match find_name(table, alike.iter().map(|(name, _)| name.as_str())) {
            Match::One(at) => &alike[at].1,
            _ => &self.usual,
        }
    }

    /// A table's name in full, unless that could not be a pair's. It never depends on the other tables.
    pub fn pair_name(&self, table: &str) -> String {
        let name = format!("{}.{table}", self.name);
        text::name(&name).unwrap_or_else(|_| {
            let tidy = name.replace(|c: char| c == '/' || c.is_control(), "_");
            format!(
                "{}-{}",
                &tidy[..tidy.floor_char_boundary(LONGEST_NAME)],
                digest(table, 4)
            )
        })
    }

    /// A reload may have excluded a table since it was listed.
    pub fn pairs<'a>(&self, tables: impl IntoIterator<Item = &'a KnownTable>) -> Vec<Pair> {
        let watched = tables
            .into_iter()
            .filter(|it| !it.is_retired && !self.scope.excludes_name(&it.name));
        watched.map(|table| self.pair(table)).collect()
    }

    fn pair(&self, table: &KnownTable) -> Pair {
        let named = |text: &String| {
            Relation::Listed(if text.is_empty() { &table.name } else { text }.clone())
        };
        let mut pair = self.pattern_for(&table.name).clone();
        pair.name = self.pair_name(&table.name);
        pair.comparison.source.relation = named(&table.source);
        pair.comparison.target.relation = named(&table.target);
        pair.role = match (&table.doubt, table.missing_since) {
            (Some(doubt), _) => Role::Unclear(doubt.clone()),
            (None, Some(_)) if table.is_overdue => Role::Missing,
            (None, Some(_)) => Role::Awaited,
            (None, None) => Role::Comparing,
        };
        pair
    }

    /// A pair that fails, for a command that could not list the databases.
    pub fn unlisted(&self, error: &Error) -> Pair {
        Pair {
            role: Role::Unclear(error.to_string()),
            ..self.usual.clone()
        }
    }

    /// The pair whose runs list the two databases.
    pub fn listing(self: &Arc<Self>) -> Pair {
        let mut pair = self.usual.clone();
        for side in [&mut pair.comparison.source, &mut pair.comparison.target] {
            side.options = Default::default();
        }
        pair.comparison.options = Default::default();
        Pair {
            follows: false,
            schedules: [(RunKind::Scheduled, self.discover.clone())].into(),
            slo: Slo {
                min_rows: 0,
                stale_after: None,
                ..pair.slo
            },
            role: Role::Listing(self.clone()),
            ..pair
        }
    }

    pub fn databases(&self, config: &Config) -> Sides<Database> {
        let [source, target] = self.usual.comparison.sides();
        Sides::new(source, target).map(|side| config.connections[&side.connection].database.clone())
    }

    /// For a command, which has no memory of how long a table has been missing.
    pub async fn listed_once(&self, config: &Config) -> Result<(Inventory, Vec<KnownTable>)> {
        self.listed(config, &[], Utc::now(), |_| Duration::ZERO, true)
            .await
    }

    /// Lists both databases, and brings the `known` tables up to date. If the caller `shows_values`, a mask
    /// that fits nothing is an error.
    pub async fn listed(
        &self,
        config: &Config,
        known: &[KnownTable],
        started: DateTime<Utc>,
        allowance: impl Fn(&Pair) -> Duration,
        shows_values: bool,
    ) -> Result<(Inventory, Vec<KnownTable>)> {
        let mut inventory = discover(&self.databases(config), &self.scope).await?;
        let sources = inventory
            .tables
            .iter()
            .filter(|it| it.sides.source.is_some());
        let used = HashSet::<_>::from_iter(sources.map(|it| &self.pattern_for(&it.name).name));
        let unused = self
            .overrides
            .values()
            .flatten()
            .filter(|(_, pair)| !used.contains(&pair.name));
        let doubt = |(name, _): &(String, Pair)| {
            (
                name.clone(),
                "it has an override, but no table of the source goes by this name".to_owned(),
            )
        };
        if shows_values {
            let masks = &self.usual.comparison.options.mask;
            if let Some((name, _)) = unused
                .clone()
                .find(|(_, it)| it.comparison.options.mask != *masks)
            {
                return Err(Error::invalid(format!(
                    "the override of {name} has a mask, but no table of the source goes by this name"
                )));
            }
            inventory
                .require_masked(&self.databases(config), masks)
                .await?;
        }
        inventory.doubts.extend(unused.map(doubt));
        let tables = inventory.update(known, [started, Utc::now()], |table| {
            allowance(self.pattern_for(table))
        });
        match self.pairs(&tables).is_empty() {
            true => Err(Error::invalid(
                "`tables` and `exclude` leave no table to compare",
            )),
            false => Ok((inventory, tables)),
        }
    }
}

impl Config {
    /// The database whose tables have such names.
    pub fn database_of(&self, pair: &str) -> Option<&Arc<DatabasePair>> {
        let is_own = |it: &&Arc<DatabasePair>| {
            pair.strip_prefix(&it.name)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        self.databases.iter().find(is_own)
    }
}
