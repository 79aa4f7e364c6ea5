//! How many rows to read at a time, so that each query takes about a second.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::diff::plan::Plan;
use crate::diff::reader::Reader;
use crate::model::{Error, ErrorKind, Result};

const QUERY_TIME: Duration = Duration::from_secs(1);
pub(crate) const FIRST_ROWS: u64 = if cfg!(test) { 40 } else { 50_000 };
const MOST_ROWS: u64 = if cfg!(test) { 80 } else { 4_000_000 };
/// A query that times out on so few rows is not slow because of their number.
pub(crate) const FEWEST_ROWS: u64 = if cfg!(test) { 10 } else { 100 };
/// How many times larger, or after a timeout smaller, the next chunk may be.
const STEP: u64 = 8;

/// How many rows to put into the next chunk, by how long the last ones took.
pub(crate) struct Pace {
    rows: AtomicU64,
    most: AtomicU64,
    query_time: Duration,
    timed_out: AtomicBool,
}

impl Pace {
    /// `most` keeps every connection busy until the end.
    pub(crate) fn new(statement_timeout: Duration, most: Option<u64>) -> Self {
        let most = most.unwrap_or(MOST_ROWS).clamp(FIRST_ROWS, MOST_ROWS);
        Self {
            rows: FIRST_ROWS.into(),
            most: most.into(),
            query_time: QUERY_TIME.min(statement_timeout / 4),
            timed_out: false.into(),
        }
    }

    /// For both sides of a run over so many rows.
    pub(crate) fn of(plan: &Plan, rows: Option<u64>) -> Self {
        let timeouts = (plan.searchers.iter()).map(|reader| reader.database.statement_timeout());
        Self::new(
            timeouts.min().unwrap_or(QUERY_TIME),
            rows.map(|rows| rows / (2 * plan.threads as u64)),
        )
    }

    pub(super) fn rows(&self) -> u64 {
        self.rows
            .load(Relaxed)
            .min(self.most.load(Relaxed))
            .max(FEWEST_ROWS)
    }

    pub(crate) fn has_timed_out(&self) -> bool {
        self.timed_out.load(Relaxed)
    }

    pub(crate) fn record(&self, rows: u64, took: Duration) {
        let fitting = rows as f64 * self.query_time.div_duration_f64(took);
        self.rows
            .store((fitting as u64).min(rows.saturating_mul(STEP)), Relaxed);
    }

    /// Makes an attempt on as many rows as fit now, and after a timeout another on fewer.
    pub(crate) async fn shrinking<T, F>(&self, attempt: impl Fn(u64) -> F) -> Result<T>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        loop {
            let Failure { error, rows } = match attempt(self.rows()).await {
                Ok(done) => return Ok(done),
                Err(failure) => failure,
            };
            if error.kind() != ErrorKind::Timeout || rows <= FEWEST_ROWS {
                return Err(error);
            }
            tracing::info!(rows, "a chunk timed out and is split");
            self.timed_out.store(true, Relaxed);
            self.most.fetch_min(rows / STEP, Relaxed);
        }
    }

    /// Calls `read_next`, on so many connections at once, until it finds nothing left. It must put back a
    /// chunk that timed out.
    pub(crate) async fn read_all<F>(
        &self,
        threads: usize,
        read_next: impl Fn(u64) -> F,
    ) -> Result<()>
    where
        F: Future<Output = Result<bool, Failure>>,
    {
        let worker = async || {
            while self.shrinking(&read_next).await? {}
            Ok(())
        };
        let workers = (0..threads).map(|_| worker());
        futures::future::try_join_all(workers).await.map(drop)
    }
}

/// Why an attempt failed.
pub(crate) struct Failure {
    pub error: Error,
    /// How many rows it was to read; zero if it cannot be made smaller.
    pub rows: u64,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, rows: 0 }
    }
}

/// Whether an index narrows the scan to so few rows that cutting would cost more than it saves.
pub(crate) fn is_short(reader: &Reader) -> bool {
    reader.estimate.is_some_and(|estimate| {
        estimate.examined < estimate.total / 2 && estimate.examined <= 4 * FIRST_ROWS
    })
}
