//! The runs that read no rows: a database's listing, and those of a table that the target lacks.

use std::time::Duration;

use tokio::time::sleep;

use super::status::Status;
use crate::config::{Config, DatabasePair, Pair, Role, RunKind};
use crate::discover::KnownTable;
use crate::model::{Outcome, Report, Result};
use crate::monitor::{Fleet, Time, after};

/// A listing that is this young serves every pair that wants one.
pub(super) const FRESH: Duration = Duration::from_secs(1);
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// How often a table that may only be late is looked for within its allowance.
const LOOKS: u32 = 4;

pub(super) async fn list(
    database: &DatabasePair,
    config: &Config,
    known: &[KnownTable],
    started: Time,
) -> Result<(Report, Option<Vec<KnownTable>>)> {
    let allowance = |pair: &Pair| pair.comparison.allowance();
    let shows_values = database.patterns().any(|it| it.keep_values);
    let (inventory, tables) = database
        .listed(config, known, started, allowance, shows_values)
        .await?;
    let report = Report {
        format: 1,
        outcome: Outcome::Equal,
        notes: inventory.notes(),
        ..Report::default()
    };
    Ok((report, Some(tables)))
}

/// Asks for a listing of the pair's database, unless one has begun just before `time`. Returns the one that has.
pub(super) fn refresh(pair: &Pair, fleet: &Fleet, time: Time) -> Option<Status> {
    let listing = fleet.status(pair.database.as_ref()?)?;
    let last = listing.last_counted.get(&RunKind::Scheduled);
    if last.is_some_and(|last| after(*last, FRESH) >= time) {
        return Some(listing);
    }
    if listing.active.is_empty() {
        fleet.request_run(&listing.pair.name, RunKind::Scheduled);
    }
    None
}

/// Only a listing can find the table. If it does, this run ends with its pair's role, and says nothing.
pub(super) async fn of_missing_table(
    Status { pair, state, .. }: &Status,
    fleet: &Fleet,
    started: Time,
) -> Report {
    let is_missing = |listing: Status| {
        let Role::Listing(database) = &listing.pair.role else {
            return false;
        };
        let mut missing = listing
            .state
            .tables
            .iter()
            .flatten()
            .filter(|it| it.is_overdue);
        missing.any(|it| database.pair_name(&it.name) == pair.name)
    };
    // Its first run comes straight from a listing.
    let was_missing = state.figures.as_ref().is_some_and(|it| it.absent_table);
    while was_missing && !refresh(pair, fleet, started).is_some_and(is_missing) {
        sleep(LOOK_EVERY).await;
    }
    Report {
        format: 1,
        outcome: Outcome::Different,
        // It keeps the key, and with it the ledger.
        key: state.key.clone(),
        notes: vec!["the target lacks this table".to_owned()],
        ..Report::default()
    }
}

impl Status {
    /// A table is a breach only if every listing up to the end of its allowance lacks it, and the schedule may be slow.
    pub(super) fn needs_a_listing(&self, now: Time) -> bool {
        let (Role::Listing(database), Some(&last)) =
            (&self.pair.role, self.last_counted.get(&RunKind::Scheduled))
        else {
            return false;
        };
        let is_due = |table: &KnownTable| {
            let since = table.missing_since.filter(|_| !table.is_overdue)?;
            let allowance = database.pattern_for(&table.name).comparison.allowance();
            let (deadline, next) = (
                after(since, allowance),
                after(last, FRESH.max(allowance / LOOKS)),
            );
            Some(next <= now || last < deadline && deadline <= now)
        };
        self.active.is_empty()
            && self
                .state
                .tables
                .iter()
                .flatten()
                .any(|it| is_due(it) == Some(true))
    }
}
