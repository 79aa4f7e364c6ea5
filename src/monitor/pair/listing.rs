//! The runs that read no rows: a database's listing, and those of a table that the target lacks.

use super::status::Status;
use crate::config::{Config, DatabasePair, Pair, Role, RunKind};
use crate::discover::KnownTable;
use crate::model::{Outcome, Report, Result};
use crate::monitor::Time;

pub(super) async fn list(
    database: &DatabasePair,
    config: &Config,
    known: &[KnownTable],
    started: Time,
) -> Result<(Report, Option<Vec<KnownTable>>)> {
    let allowance = |pair: &Pair| pair.comparison.allowance();
    let (inventory, tables) = database.listed(config, known, started, allowance).await?;
    let report = Report {
        format: 1,
        outcome: Outcome::Equal,
        notes: inventory.notes(),
        ..Report::default()
    };
    Ok((report, Some(tables)))
}

/// It keeps the key, and with it the ledger.
pub(super) fn of_missing_table(key: &[String]) -> Report {
    Report {
        format: 1,
        outcome: Outcome::Different,
        key: key.to_vec(),
        notes: vec!["the target lacks this table".to_owned()],
        ..Report::default()
    }
}

impl Status {
    /// A table is a breach only if a listing from after its allowance still lacks it, and the next may be hours away.
    pub(super) fn needs_a_listing(&self, now: Time) -> bool {
        let Role::Listing(database) = &self.pair.role else {
            return false;
        };
        let awaited = self
            .state
            .tables
            .iter()
            .flatten()
            .filter(|it| !it.is_overdue);
        let mut deadlines = awaited.filter_map(|it| {
            Some(it.missing_since? + database.pattern_for(&it.name).comparison.allowance())
        });
        let last = self.last_counted.get(&RunKind::Scheduled);
        self.active.is_empty()
            && deadlines.any(|it| it <= now && last.is_some_and(|last| *last < it))
    }
}
