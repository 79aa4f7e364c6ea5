//! The library's way to set up a comparison.

use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;

use super::explain::{Prompt, explain};
use super::plan::Plan;
use super::{Bookmark, Inspection, Materialize, QuietRuns, Run};
use crate::compare::Options;
use crate::connect::{ExplainedQuery, QueryGate, RunSlot, Table};
use crate::diagnose::Disclosure;
use crate::model::{Algorithm, Key, Normalization, Report, Result, Sides, Tolerance};

/// A comparison of two tables, ready to be run any number of times.
///
/// With no settings it compares every column of the source, by the primary key. Columns are
/// named as in the source; case and underscores need not match where that leaves no doubt.
#[derive(Clone)]
#[must_use]
pub struct Diff {
    pub(crate) tables: Sides<Table>,
    pub(crate) options: Options,
    pub(crate) purpose: Purpose,
}

/// What the command, daemon or audit that starts a run needs of it, beyond the user's options.
#[derive(Clone, Default)]
pub(crate) struct Purpose {
    pub young_rows: YoungRows,
    pub materialize: Option<Materialize>,
    /// Needed before findings can go into a repair.
    pub repairable: bool,
    /// Findings are shown with all their cells, also those that are equal.
    pub shows_whole_rows: bool,
    /// The keys of findings are stored, so none may be masked.
    pub stores_keys: bool,
    /// What the causes may name, where the number of samples does not say.
    pub disclosure: Option<Disclosure>,
    /// The evidence covers the rows in flight too, and is left in the [`super::Progress`].
    pub keeps_evidence: bool,
    /// Only the catalogs are asked.
    pub reads_no_rows: bool,
    pub gate: Option<Arc<dyn QueryGate>>,
    /// The search compares keys alone. What it finds is then read in full.
    pub keys_only: bool,
    /// These keys are compared in full whatever the window. One that yields no finding was read
    /// equal, or is gone from both sides.
    pub watched: Arc<[Key]>,
    /// So are these, where they meet the shared filter.
    pub changed: Arc<[Key]>,
    /// Only the watched and the changed keys are read.
    pub skips_search: bool,
    /// A plan of the same comparison, whose tables are known not to have been altered.
    pub known_plan: Option<Arc<Plan>>,
    /// An earlier try was, so the tables are read in an order that has bookmarks even if that is slower.
    pub was_cut_short: bool,
    /// The search goes on from here, if it can.
    pub bookmark: Option<Bookmark>,
    /// The share of rows that differed last time, by which buckets are sized.
    pub expected_rate: Option<f64>,
    /// Shared by the runs that read all rows of one pair.
    pub quiet_runs: Option<Arc<QuietRuns>>,
    pub slot: Weak<RunSlot>,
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
    NeverCopied,
}

fn strings(items: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    items.into_iter().map(Into::into).collect()
}

impl Diff {
    /// Compares `target`, the copy, with `source`, the original.
    pub fn new(source: Table, target: Table) -> Self {
        Self::with_options(Sides::new(source, target), Options::default())
    }

    pub(crate) fn with_options(tables: Sides<Table>, options: Options) -> Self {
        Self {
            tables,
            options,
            purpose: Purpose::default(),
        }
    }

    pub(crate) fn storing_keys(mut self) -> Self {
        self.purpose.stores_keys = true;
        self
    }

    fn with(mut self, change: impl FnOnce(&mut Options)) -> Self {
        change(&mut self.options);
        self
    }

    /// The columns by which rows pair up.
    ///
    /// The default is the primary key, a unique index, a column named `id`, or else the whole row.
    pub fn key(self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with(|options| options.key = strings(columns))
    }

    /// Compares only these columns, beside the key and the update column. `%` is a wildcard.
    pub fn columns(self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with(|options| options.columns = strings(patterns))
    }

    /// Leaves these columns out. `%` is a wildcard.
    pub fn ignore(self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with(|options| options.ignore = strings(patterns))
    }

    /// Pairs a column of the source with one of another name in the target.
    pub fn rename(self, source: impl Into<String>, target: impl Into<String>) -> Self {
        self.with(|options| options.rename.push((source.into(), target.into())))
    }

    /// Lets a column's values be this far apart.
    pub fn tolerance(self, column: impl Into<String>, tolerance: Tolerance) -> Self {
        self.with(|options| options.tolerance.push((column.into(), tolerance)))
    }

    /// Applies a rule to both sides of a column. `%` is a wildcard.
    pub fn normalize(self, column: impl Into<String>, rule: Normalization) -> Self {
        self.with(|options| options.normalize.push((column.into(), rule)))
    }

    /// Compares these columns, and shows `***` for their values. `%` is a wildcard.
    pub fn mask(self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with(|options| options.mask = strings(patterns))
    }

    /// Compares only the keys that meet this SQL condition on at least one side.
    pub fn filter(self, sql: impl Into<String>) -> Self {
        self.with(|options| options.filter = Some(sql.into()))
    }

    /// Compares the rows that row-level security shows. Without this, it is an error that it applies.
    pub fn visible_rows_only(self) -> Self {
        self.with(|options| options.visible_rows_only = true)
    }

    /// The column that says when a row was last changed.
    pub fn update_column(self, name: impl Into<String>) -> Self {
        self.with(|options| options.update_column = Some(name.into()))
    }

    /// The lag that the copy is allowed: a row is in flight if the target lacks a write that is
    /// younger than this. Without an update column, no row is known to be young.
    pub fn min_age(self, age: Duration) -> Self {
        self.with(|options| options.min_age = Some(age))
    }

    /// Leaves out the keys whose update column is older than this on both sides.
    pub fn max_age(self, age: Duration) -> Self {
        self.with(|options| options.max_age = Some(age))
    }

    /// How differences are searched for.
    pub fn algorithm(self, algorithm: Algorithm) -> Self {
        self.with(|options| options.algorithm = Some(algorithm))
    }

    /// Into how many parts a differing segment is split; at least 2. The default adapts.
    pub fn bisection_factor(self, parts: u32) -> Self {
        self.with(|options| options.bisection_factor = Some(parts))
    }

    /// The number of rows at which a differing segment is fetched. The default adapts.
    pub fn bisection_threshold(self, rows: u64) -> Self {
        self.with(|options| options.bisection_threshold = Some(rows))
    }

    /// How many connections to use on each side. The default is all that both databases allow.
    pub fn threads(self, count: usize) -> Self {
        self.with(|options| options.threads = Some(count))
    }

    /// Watches each difference, and counts it only if it lasts this long. Zero, the default, is off.
    pub fn recheck(self, wait: Duration) -> Self {
        self.with(|options| options.recheck = wait)
    }

    /// The share of rows, from 0 to 1, that a recheck may leave unverified. With more, an outcome that
    /// would be equal is incomplete. The default is 0.01.
    pub fn max_unverified(self, share: f64) -> Self {
        self.with(|options| options.max_unverified = Some(share))
    }

    /// Stops after this many differing rows, with an incomplete report.
    pub fn limit(self, rows: u64) -> Self {
        self.with(|options| options.limit = Some(rows))
    }

    /// How many differing rows the report holds. The default is 1,000.
    pub fn samples(self, rows: usize) -> Self {
        self.with(|options| options.samples = Some(rows))
    }

    /// Asks before each query that reads a table.
    pub(crate) fn approve(
        mut self,
        ask: impl Fn(&ExplainedQuery) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.purpose.gate = Some(Arc::new(Prompt::new(ask)));
        self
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
        let mut diff = self.clone();
        diff.purpose.reads_no_rows = true;
        Ok(Plan::new(diff).await?.inspection())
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
