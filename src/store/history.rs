//! Reads the runs of the past.

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::de::DeserializeOwned;

use super::backend::{Row, Statement};
use super::damage::skip_damaged;
use super::{MAX_RUNS_PER_PAIR, Store};

/// What [`super::Batch::save_run`] wrote.
pub(crate) struct StoredRun<T> {
    pub run: String,
    pub started: DateTime<Utc>,
    pub finished: DateTime<Utc>,
    pub outcome: String,
    pub detail: T,
}

/// Which of a pair's runs to read, newest first.
#[derive(Default)]
pub(crate) struct RunSelection {
    /// The start and kind of the last run already read. A sweep may start in the same millisecond as another run.
    pub after: Option<(DateTime<Utc>, String)>,
    pub since: Option<DateTime<Utc>>,
    pub limit: Option<usize>,
}

impl Store {
    pub async fn runs<T: DeserializeOwned>(
        &self,
        pair: &str,
        selection: RunSelection,
    ) -> Result<Vec<StoredRun<T>>> {
        let (before, run) = selection
            .after
            .unwrap_or((DateTime::<Utc>::MAX_UTC, String::new()));
        let limit = selection
            .limit
            .map_or(MAX_RUNS_PER_PAIR, |runs| runs as i64);
        let statement = Statement::new(
            "SELECT run, started_at, finished_at, outcome, detail FROM rowdrift_runs \
             WHERE pair = $1 AND started_at BETWEEN $2 AND $3 AND (started_at < $3 OR run < $4) \
             ORDER BY started_at DESC, run DESC LIMIT $5",
        )
        .bind(pair)
        .bind(selection.since.unwrap_or(DateTime::<Utc>::MIN_UTC))
        .bind(before)
        .bind(run.as_str())
        .bind(limit);
        let rows = self.run(vec![statement]).await?;
        let runs = rows.iter().map(stored_run);
        Ok(skip_damaged("rowdrift_runs", pair, runs))
    }
}

fn stored_run<T: DeserializeOwned>(row: &Row) -> Result<StoredRun<T>> {
    Ok(StoredRun {
        run: row.text(0)?,
        started: row.time(1)?,
        finished: row.time(2)?,
        outcome: row.text(3)?,
        detail: row.json(4)?,
    })
}
