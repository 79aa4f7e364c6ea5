//! From a comparison's settings to the diff engine's.

use super::{Comparison, Side, Source};
use crate::config::Config;
use crate::connect::Table;
use crate::diff::Diff;

impl Comparison {
    /// The engine, set up to compare the source with `target`.
    pub fn diff_against(&self, target: Table, config: &Config) -> Diff {
        let mut diff = Diff::new(self.source.table(config), target)
            .key(&self.key)
            .columns(&self.columns)
            .ignore(&self.ignore)
            .recheck(self.recheck);
        for (source, target) in &self.rename {
            diff = diff.rename(source, target);
        }
        for (column, tolerance) in &self.tolerance {
            diff = diff.tolerance(column, tolerance.clone());
        }
        if self.visible_rows_only {
            diff = diff.visible_rows_only();
        }
        diff = with(diff, self.filter.as_ref(), Diff::filter);
        diff = with(diff, self.update_column.as_ref(), Diff::update_column);
        diff = with(
            diff,
            Some(self.min_age).filter(|age| !age.is_zero()),
            Diff::min_age,
        );
        diff = with(diff, self.max_age, Diff::max_age);
        diff = with(diff, self.algorithm, Diff::algorithm);
        diff = with(
            diff,
            self.bisection_factor.map(|parts| parts as u32),
            Diff::bisection_factor,
        );
        diff = with(
            diff,
            self.bisection_threshold.map(|rows| rows as u64),
            Diff::bisection_threshold,
        );
        with(diff, self.threads, Diff::threads)
    }
}

fn with<T>(diff: Diff, setting: Option<T>, apply: fn(Diff, T) -> Diff) -> Diff {
    match setting {
        Some(setting) => apply(diff, setting),
        None => diff,
    }
}

impl Side {
    pub fn table(&self, config: &Config) -> Table {
        let database = &config.connections[&self.connection].database;
        let table = match &self.source {
            Source::Table(name) => database.table(name),
            Source::Query(sql) => database.query(sql),
        };
        match &self.filter {
            Some(filter) => table.filter(filter),
            None => table,
        }
    }
}
