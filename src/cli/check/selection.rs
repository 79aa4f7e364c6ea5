//! Which pairs `check` compares, and what that leaves out.

use anyhow::bail;

use super::coverage::Listed;
use crate::cli::report::Whole;
use crate::config::{Config, DatabasePair, Pair, suggestion};
use crate::discover::Fate;
use crate::model::Side;

pub(super) const NOT_ASKED_FOR: &str = "not among the pairs that were asked for";

#[derive(Default)]
pub(super) struct Selection {
    pub listed: Listed,
    pub pairs: Vec<Pair>,
    /// What the listings say of tables that became no pair.
    pub notes: Vec<String>,
}

/// Lists the databases that `names` reach into, or all if there are none. What is no pair goes into `whole`.
pub(super) async fn select(
    config: &Config,
    names: &[String],
    whole: &mut Whole,
) -> anyhow::Result<Selection> {
    let is_named = |name: &str| names.is_empty() || names.iter().any(|it| it == name);
    let mut known = Vec::new();
    let mut selection = Selection::default();
    for pair in &config.pairs {
        known.extend([&pair.name].into_iter().chain(&pair.pipeline).cloned());
        match is_named(&pair.name) || pair.pipeline.as_deref().is_some_and(is_named) {
            true => selection.pairs.push(Pair::clone(pair)),
            false => whole.add_excluded(pair.name.clone(), NOT_ASKED_FOR),
        }
    }
    for database in &config.databases {
        known.push(database.name.clone());
        let own = names
            .iter()
            .filter(|name| config.database_of(name) == Some(database));
        if names.is_empty() || own.clone().next().is_some() {
            let is_wanted =
                |table: &str| is_named(&database.name) || is_named(&database.pair_name(table));
            match selection.add(config, database, is_wanted, whole).await {
                Some(found) => known.extend(found),
                None => known.extend(own.cloned()),
            }
        } else {
            whole.add_excluded(database.name.clone(), NOT_ASKED_FOR);
        }
    }
    let known = Vec::from_iter(known.iter().map(String::as_str));
    if known.is_empty() {
        bail!("the configuration has no pair to check; `rowdrift wap` runs its audits");
    }
    if let Some(unknown) = names.iter().find(|name| !known.contains(&name.as_str())) {
        let hint = match config.databases.first() {
            Some(database) if config.pairs.is_empty() && !unknown.contains('.') => {
                format!("; a table is named as in `{}`", database.pair_name(unknown))
            }
            _ => suggestion(unknown, &known),
        };
        bail!("there is no pair named `{unknown}`{hint}");
    }
    Ok(selection)
}

impl Selection {
    /// Returns the names of all the database's pairs, unless it could not be listed.
    async fn add(
        &mut self,
        config: &Config,
        database: &DatabasePair,
        is_wanted: impl Fn(&str) -> bool,
        whole: &mut Whole,
    ) -> Option<Vec<String>> {
        let (mut inventory, tables) = match database.listed_once(config).await {
            Ok(listed) => listed,
            Err(error) => {
                self.pairs.push(database.unlisted(&error));
                return None;
            }
        };
        for found in inventory
            .tables
            .iter_mut()
            .chain(&mut inventory.sequences)
            .chain(&mut inventory.other_files)
        {
            for (side, own) in Side::BOTH
                .into_iter()
                .zip(database.usual.comparison.sides())
            {
                let listed = self.listed.entry(own.connection.clone()).or_default();
                listed.insert(found.written(side).to_owned());
            }
            if !is_wanted(&found.name) && !matches!(found.fate, Fate::Excluded(_)) {
                found.fate = Fate::Excluded(NOT_ASKED_FOR.to_owned());
            }
        }
        inventory.doubts.retain(|(name, _)| is_wanted(name));
        // As a pair that fails, it is in the report already.
        inventory
            .tables
            .retain(|it| !matches!(it.fate, Fate::Unclear(_)));
        let prefix = format!("{}.", database.name);
        (whole.add_inventory(
            &prefix,
            &database.databases(config),
            &database.scope,
            &inventory,
        ))
        .await;
        let notes = inventory.notes().into_iter();
        self.notes
            .extend(notes.map(|note| format!("{}: {note}", database.name)));
        let wanted = tables.iter().filter(|it| is_wanted(&it.name));
        self.pairs.extend(database.pairs(wanted));
        Some(
            tables
                .iter()
                .map(|it| database.pair_name(&it.name))
                .collect(),
        )
    }
}
