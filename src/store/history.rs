//! Reads the past: runs, resolved differences, and all else that a pair or an audit has been through.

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

/// What a record of history is of.
#[derive(Clone, Copy)]
pub(crate) enum Topic {
    Breach,
    /// A silence or an acceptance that has ended.
    Decision,
    /// A message that has left its queue.
    Notification,
}

impl Topic {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Breach => "breach",
            Self::Decision => "decision",
            Self::Notification => "notification",
        }
    }
}

/// A record, with its time and id.
pub(crate) type Past<T> = ((DateTime<Utc>, String), T);

impl Store {
    /// What [`super::Batch::note`] wrote, newest first.
    pub async fn history<T: DeserializeOwned>(
        &self,
        subject: &str,
        topic: Topic,
        after: Option<(DateTime<Utc>, String)>,
        limit: usize,
    ) -> Result<Vec<Past<T>>> {
        let condition = format!("topic = '{}' AND subject", topic.as_str());
        self.past(
            ["rowdrift_history", &condition, "recorded_at"],
            subject,
            after,
            limit,
        )
        .await
    }

    /// A pair's resolved differences, newest first.
    pub async fn resolved<T: DeserializeOwned>(
        &self,
        pair: &str,
        after: Option<(DateTime<Utc>, String)>,
        limit: usize,
    ) -> Result<Vec<Past<T>>> {
        self.past(
            ["rowdrift_differences", "pair", "resolved_at"],
            pair,
            after,
            limit,
        )
        .await
    }

    async fn past<T: DeserializeOwned>(
        &self,
        [table, owned_by, time]: [&str; 3],
        owner: &str,
        after: Option<(DateTime<Utc>, String)>,
        limit: usize,
    ) -> Result<Vec<Past<T>>> {
        let (before, id) = after.unwrap_or((DateTime::<Utc>::MAX_UTC, String::new()));
        let select = Statement::new(format!(
            "SELECT {time}, id, detail FROM {table} WHERE {owned_by} = $1 AND {time} <= $2 \
             AND ({time} < $2 OR id < $3) ORDER BY {time} DESC, id DESC LIMIT {limit}"
        ));
        let rows = self
            .run(vec![select.bind(owner).bind(before).bind(&*id)])
            .await?;
        let record = |row: &Row| Ok(((row.time(0)?, row.text(1)?), row.json(2)?));
        Ok(skip_damaged(table, owner, rows.iter().map(record)))
    }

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
