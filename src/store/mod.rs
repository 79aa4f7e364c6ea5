//! The daemon's memory, in SQLite or PostgreSQL.
//!
//! An open [`Store`] is also the right to run: only one exists per database at a time. It keeps what it is
//! given as JSON, beside the columns that it searches by, and knows nothing of what the JSON means.

mod backend;
mod batch;
mod damage;
mod history;
mod journal;
mod outbox;
mod requests;
mod schema;
mod turn;

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

pub(crate) use batch::{Batch, DifferenceRow};
pub(crate) use history::{Past, RunSelection, StoredRun, Topic};
pub(crate) use journal::{Event, Journal, Place, Total};
pub(crate) use outbox::Queued;
pub(crate) use turn::in_turn;

use crate::config::StateLocation;
use backend::{Backend, Row, Statement};
use damage::{RecordTable, Records};

/// A pair that runs every few seconds would otherwise fill the disk well within the retention.
const MAX_RUNS_PER_PAIR: i64 = 10_000;
/// However short the retention, an alert outlasts a weekend on which its receiver is down.
pub(crate) const SHORTEST_KEEPING: Duration = Duration::from_hours(3 * 24);
const HEARTBEAT: Duration = Duration::from_secs(1);

pub(crate) struct Store {
    backend: Mutex<Backend>,
    lost: CancellationToken,
    last_message_id: AtomicI64,
    last_commit_failed: AtomicBool,
}

impl Store {
    /// Takes the store and brings its schema up to date, or returns `None` while another daemon has it.
    pub async fn acquire(location: &StateLocation) -> Result<Option<Self>> {
        let failed = || cannot_use(location);
        let Some(mut backend) = Backend::acquire(location).await.with_context(failed)? else {
            return Ok(None);
        };
        schema::migrate(&mut backend).await.with_context(failed)?;
        let newest = Statement::new("SELECT COALESCE(MAX(id), 0) FROM rowdrift_outbox");
        let newest = backend.run(vec![newest]).await?;
        let newest = newest
            .first()
            .context("the outbox has no count")?
            .integer(0)?;
        Ok(Some(Self {
            backend: Mutex::new(backend),
            lost: CancellationToken::new(),
            last_message_id: AtomicI64::new(newest),
            last_commit_failed: AtomicBool::new(false),
        }))
    }

    /// Returns when this daemon can no longer be sure that it is the only one.
    pub async fn until_lost(&self) {
        while let Some(()) = self.lost.run_until_cancelled(sleep(HEARTBEAT)).await {
            let Some(mut backend) = self.lost.run_until_cancelled(self.backend.lock()).await else {
                return;
            };
            if let Err(error) = backend.confirm_lock().await {
                tracing::error!("lost the state store: {error:#}");
                self.lost.cancel();
            }
        }
    }

    /// Writes all of the batch or none of it.
    pub async fn commit(&self, batch: Batch) -> Result<()> {
        let statements =
            batch.into_statements(|| self.last_message_id.fetch_add(1, Ordering::Relaxed) + 1);
        let result = self.run(statements).await;
        self.last_commit_failed
            .store(result.is_err(), Ordering::Relaxed);
        result.map(drop).context("cannot write the state")
    }

    pub fn takes_writes(&self) -> bool {
        !self.last_commit_failed.load(Ordering::Relaxed)
    }

    /// The state of every pair.
    pub async fn pairs<T: DeserializeOwned>(&self) -> Result<Records<T>> {
        self.states("rowdrift_pairs", "pair").await
    }

    /// What [`Batch::save_audit_alerts`] wrote, by the audit's name.
    pub async fn audit_alerts<T: DeserializeOwned>(&self) -> Result<Records<T>> {
        self.states("rowdrift_wap_alerts", "audit").await
    }

    async fn states<T: DeserializeOwned>(
        &self,
        table: &'static str,
        name: &'static str,
    ) -> Result<Records<T>> {
        let table = RecordTable {
            table,
            name,
            record: "state",
            condition: "$1 = ''",
            owner: "",
        };
        self.records(table, "", Ok).await
    }

    /// A pair's differences that are not resolved.
    pub async fn unresolved<T: DeserializeOwned>(
        &self,
        pair: &str,
        complete: impl Fn(T) -> Result<T>,
    ) -> Result<Records<T>> {
        let table = RecordTable {
            table: "rowdrift_differences",
            name: "id",
            record: "detail",
            condition: "pair = $1 AND resolved_at IS NULL",
            owner: pair,
        };
        self.records(table, "", complete).await
    }

    /// Deletes history from before `cutoff`, and all of any pair that is not `watched` and was last touched then.
    pub async fn prune(&self, cutoff: DateTime<Utc>, watched: impl Fn(&str) -> bool) -> Result<()> {
        let before = cutoff.min(Utc::now() - SHORTEST_KEEPING);
        let old = [
            ("damaged WHERE found_at", before),
            ("history WHERE recorded_at", cutoff),
            ("requests WHERE answer IS NOT NULL AND made_at", before),
        ];
        let delete =
            |(rows, time)| Statement::new(format!("DELETE FROM rowdrift_{rows} < $1")).bind(time);
        self.run(old.map(delete)).await?;
        let pairs = Statement::new("SELECT pair, updated_at FROM rowdrift_pairs");
        for row in self.run(vec![pairs]).await? {
            let pair = row.text(0)?;
            let of_pair = |sql: &str| Statement::new(sql).bind(pair.as_str());
            // A transaction per pair, so that results can be written in between.
            let statements = if !watched(&pair) && row.integer(1)? < cutoff.timestamp_millis() {
                let tables = ["rowdrift_runs", "rowdrift_differences", "rowdrift_pairs"];
                tables.map(|table| of_pair(&format!("DELETE FROM {table} WHERE pair = $1")))
            } else {
                [
                    of_pair("DELETE FROM rowdrift_differences WHERE pair = $1 AND resolved_at < $2").bind(cutoff),
                    of_pair("DELETE FROM rowdrift_runs WHERE pair = $1 AND started_at < $2").bind(cutoff),
                    of_pair(
                        "DELETE FROM rowdrift_runs WHERE pair = $1 AND started_at <= (SELECT started_at \
                         FROM rowdrift_runs WHERE pair = $1 ORDER BY started_at DESC LIMIT 1 OFFSET $2)",
                    )
                    .bind(MAX_RUNS_PER_PAIR),
                ]
            };
            self.run(statements).await?;
        }
        Ok(())
    }

    /// Gives the store up, so that a standby can take it at once.
    pub async fn close(&self) {
        self.lost.cancel();
        self.backend.lock().await.close().await;
    }

    async fn run(
        &self,
        statements: impl IntoIterator<Item = Statement, IntoIter: Send> + Send,
    ) -> Result<Vec<Row>> {
        let mut backend = self.backend.lock().await;
        let result = backend.run(statements).await;
        if backend.is_closed() {
            self.lost.cancel();
        }
        result
    }
}

/// A name for a record that has no other.
pub(crate) fn new_id() -> String {
    format!("{:012x}", fastrand::u64(..1 << 48))
}

fn cannot_use(location: &StateLocation) -> String {
    match location {
        StateLocation::Sqlite(path) => format!("cannot use the state in {}", path.display()),
        StateLocation::Postgres(_) => "cannot use the state in PostgreSQL".to_owned(),
    }
}

/// Whether trying the store again is pointless, because a newer rowdrift has written it.
pub(crate) fn is_too_new(error: &anyhow::Error) -> bool {
    error.is::<schema::TooNew>()
}

#[cfg(test)]
mod tests;
