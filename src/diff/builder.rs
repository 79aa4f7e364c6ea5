//! What to compare, and how.

use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;

use super::explain::{Prompt, explain};
use super::plan::Plan;
use super::{Inspection, Materialize, Run};
use crate::connect::{ExplainedQuery, QueryGate, RunSlot, Table};
use crate::model::{Algorithm, Key, Report, Result, Sides, Tolerance};

/// A comparison of two tables, ready to be run any number of times.
///
/// With no settings it compares every column of the source, by the primary key. Columns are
/// named as in the source; case and underscores need not match where that leaves no doubt.
#[derive(Clone)]
#[must_use]
pub struct Diff {
    pub(crate) tables: Sides<Table>,
    pub(crate) settings: Settings,
}

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub key: Vec<String>,
    pub columns: Vec<String>,
    pub ignore: Vec<String>,
    pub renames: Vec<(String, String)>,
    pub tolerances: Vec<(String, Tolerance)>,
    pub case_sensitive: bool,
    pub filter: Option<String>,
    pub visible_rows_only: bool,
    pub update_column: Option<String>,
    pub min_age: Option<Duration>,
    pub max_age: Option<Duration>,
    pub algorithm: Algorithm,
    pub bisection_factor: Option<u32>,
    pub bisection_threshold: Option<u64>,
    pub threads: Option<usize>,
    pub recheck: Duration,
    pub slot: Weak<RunSlot>,
    pub young_rows: YoungRows,
    pub max_unverified: Option<f64>,
    pub limit: Option<u64>,
    pub samples: usize,
    pub materialize: Option<Materialize>,
    pub repairable: bool,
    pub gate: Option<Arc<dyn QueryGate>>,
    pub keys_only: bool,
    pub watched: Arc<[Key]>,
    pub expected_rate: Option<f64>,
}

/// What becomes of a differing row that was written within the minimum age.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum YoungRows {
    /// It is in flight.
    #[default]
    Excused,
    /// It is watched until it is right or confirmed, and is unverified if that takes longer.
    Watched { at_most: Duration },
    /// The target is finished, so it is in flight only if the target lacks the write.
    #[cfg_attr(not(feature = "lake"), allow(dead_code))]
    NeverCopied,
}

impl Settings {
    pub(crate) const MAX_UNVERIFIED: f64 = 0.01;
    /// How many differing rows a report holds unless it is told otherwise.
    pub(crate) const SAMPLES: usize = 1000;
}

fn strings(items: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    items.into_iter().map(Into::into).collect()
}

impl Diff {
    /// Compares `target`, the copy, with `source`, the original.
    pub fn new(source: Table, target: Table) -> Self {
        let settings = Settings {
            samples: Settings::SAMPLES,
            ..Settings::default()
        };
        Self::with_settings(Sides::new(source, target), settings)
    }

    pub(crate) fn with_settings(tables: Sides<Table>, settings: Settings) -> Self {
        Self { tables, settings }
    }

    fn with(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self
    }

    /// The columns by which rows pair up.
    ///
    /// The default is the primary key, a unique index, a column named `id`, or else the whole row.
    pub fn key(self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with(|settings| settings.key = strings(columns))
    }

    /// Compares only these columns, beside the key and the update column. `%` is a wildcard.
    pub fn columns(self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with(|settings| settings.columns = strings(patterns))
    }

    /// Leaves these columns out. `%` is a wildcard.
    pub fn ignore(self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with(|settings| settings.ignore = strings(patterns))
    }

    /// Pairs a column of the source with one of another name in the target.
    pub fn rename(self, source: impl Into<String>, target: impl Into<String>) -> Self {
        self.with(|settings| settings.renames.push((source.into(), target.into())))
    }

    /// Lets a column's values be this far apart.
    pub fn tolerance(self, column: impl Into<String>, tolerance: Tolerance) -> Self {
        self.with(|settings| settings.tolerances.push((column.into(), tolerance)))
    }

    /// Compares only the keys that meet this SQL condition on at least one side.
    pub fn filter(self, sql: impl Into<String>) -> Self {
        self.with(|settings| settings.filter = Some(sql.into()))
    }

    /// Compares the rows that row-level security shows. Without this, it is an error that it applies.
    pub fn visible_rows_only(self) -> Self {
        self.with(|settings| settings.visible_rows_only = true)
    }

    /// The column that says when a row was last changed.
    pub fn update_column(self, name: impl Into<String>) -> Self {
        self.with(|settings| settings.update_column = Some(name.into()))
    }

    /// The lag that the copy is allowed: a row is in flight if the target lacks a write that is
    /// younger than this. Without an update column, no row is known to be young.
    pub fn min_age(self, age: Duration) -> Self {
        self.with(|settings| settings.min_age = Some(age))
    }

    /// Leaves out the keys whose update column is older than this on both sides.
    pub fn max_age(self, age: Duration) -> Self {
        self.with(|settings| settings.max_age = Some(age))
    }

    /// How differences are searched for.
    pub fn algorithm(self, algorithm: Algorithm) -> Self {
        self.with(|settings| settings.algorithm = algorithm)
    }

    /// Into how many parts a differing segment is split; at least 2. The default adapts.
    pub fn bisection_factor(self, parts: u32) -> Self {
        self.with(|settings| settings.bisection_factor = Some(parts))
    }

    /// The number of rows at which a differing segment is fetched. The default adapts.
    pub fn bisection_threshold(self, rows: u64) -> Self {
        self.with(|settings| settings.bisection_threshold = Some(rows))
    }

    /// How many connections to use on each side. The default is all that both databases allow.
    pub fn threads(self, count: usize) -> Self {
        self.with(|settings| settings.threads = Some(count))
    }

    /// Watches each difference, and counts it only if it lasts this long. Zero, the default, is off.
    pub fn recheck(self, wait: Duration) -> Self {
        self.with(|settings| settings.recheck = wait)
    }

    /// The share of rows, from 0 to 1, that a recheck may leave unverified. With more, an outcome that
    /// would be equal is incomplete. The default is 0.01.
    pub fn max_unverified(self, share: f64) -> Self {
        self.with(|settings| settings.max_unverified = Some(share))
    }

    /// Stops after this many differing rows, with an incomplete report.
    pub fn limit(self, rows: u64) -> Self {
        self.with(|settings| settings.limit = Some(rows))
    }

    /// How many differing rows the report holds. The default is 1,000.
    pub fn samples(self, rows: usize) -> Self {
        self.with(|settings| settings.samples = rows)
    }

    pub(crate) fn young_rows(self, young_rows: YoungRows) -> Self {
        self.with(|settings| settings.young_rows = young_rows)
    }

    pub(crate) fn materialize(self, into: Materialize) -> Self {
        self.with(|settings| settings.materialize = Some(into))
    }

    /// Needed before findings can go into a [`super::RepairScript`].
    pub(crate) fn repairable(self) -> Self {
        self.with(|settings| settings.repairable = true)
    }

    /// Asks before each query that reads a table, one at a time, on a thread that may block.
    /// `false` ends the run.
    pub(crate) fn approve(
        self,
        ask: impl Fn(&ExplainedQuery) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.with(|settings| settings.gate = Some(Arc::new(Prompt::new(ask))))
    }

    /// The search compares keys alone. What it finds is then read in full.
    pub(crate) fn keys_only(self) -> Self {
        self.with(|settings| settings.keys_only = true)
    }

    /// These keys are compared in full whatever the window. One that yields no finding was read
    /// equal, or is gone from both sides.
    pub(crate) fn watch(self, keys: Vec<Key>) -> Self {
        self.with(|settings| settings.watched = keys.into())
    }

    /// The share of rows that differed last time, by which buckets are sized.
    pub(crate) fn expected_rate(self, ratio: f64) -> Self {
        self.with(|settings| settings.expected_rate = Some(ratio))
    }

    /// Compares the tables. Dropping the future cancels its queries.
    pub async fn run(&self) -> Result<Report> {
        self.start().finish().await
    }

    /// Starts comparing the tables, so that differences can be read as they are found.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime.
    pub fn start(&self) -> Run {
        Run::start(self.clone(), None)
    }

    /// Starts in one of a limited number of slots, which is given up before the recheck, or at a locked table.
    pub(crate) fn start_in(&self, slot: OwnedSemaphorePermit) -> Run {
        Run::start(self.clone(), Some(slot))
    }

    /// The queries with which a run would begin, and their plans. It reads no rows.
    pub async fn explain(&self) -> Result<Vec<ExplainedQuery>> {
        explain(self.clone()).await
    }

    /// Checks the settings against the catalogs. It reads no rows.
    pub(crate) async fn inspect(&self) -> Result<Inspection> {
        Ok(Plan::new(self.clone()).await?.inspection())
    }
}

impl fmt::Debug for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Diff")
            .field("source", &self.tables.source)
            .field("target", &self.tables.target)
            .finish_non_exhaustive()
    }
}
