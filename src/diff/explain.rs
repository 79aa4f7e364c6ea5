//! Showing queries before they run, or instead of running them.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::Mutex;

use super::Diff;
use super::plan::Plan;
use super::run::Progress;
use super::search::{Method, Search, choose};
use super::split::Chunks;
use crate::connect::{ExplainedQuery, QueryGate};
use crate::model::{Error, ErrorKind, Result};

type Ask = dyn Fn(&ExplainedQuery) -> bool + Send + Sync;

/// Asks about one query at a time, on a thread that may block. A refusal ends the run, and it asks no more.
pub(crate) struct Prompt(Mutex<Option<Arc<Ask>>>);

impl Prompt {
    pub(crate) fn new(ask: impl Fn(&ExplainedQuery) -> bool + Send + Sync + 'static) -> Self {
        Self(Mutex::new(Some(Arc::new(ask))))
    }
}

#[async_trait]
impl QueryGate for Prompt {
    async fn admits(&self, query: ExplainedQuery) -> Result<bool> {
        let mut turn = self.0.lock().await;
        if let Some(ask) = turn.clone()
            && tokio::task::spawn_blocking(move || ask(&query))
                .await
                .is_ok_and(|approved| approved)
        {
            return Ok(true);
        }
        *turn = None;
        Err(Error::new(ErrorKind::Interrupted, "a query was declined"))
    }
}

/// Notes each query, and lets none run.
#[derive(Default)]
struct Recorder(Mutex<Vec<ExplainedQuery>>);

#[async_trait]
impl QueryGate for Recorder {
    async fn admits(&self, query: ExplainedQuery) -> Result<bool> {
        self.0.lock().await.push(query);
        Ok(false)
    }
}

/// Searches tables that seem empty. What that "finds" is thrown away.
pub(crate) async fn explain(mut diff: Diff) -> Result<Vec<ExplainedQuery>> {
    let recorder = Arc::new(Recorder::default());
    diff.purpose.gate = Some(recorder.clone());
    let plan = Arc::new(Plan::new(diff).await?);
    let (method, _) = choose(&plan).await?;
    // Checksums of nothing agree, so the query that fetches rows would never come up.
    let fetch = matches!(method, Method::Checksums(_)).then_some(Method::Stream);
    for method in [method].into_iter().chain(fetch) {
        let chunks = Chunks::new(&plan, method.in_warehouse()).await?;
        let mut search = Search::start(Arc::clone(&plan), method, chunks, Progress::default());
        search.next().await?;
        if plan.layout.columns[0].iter().any(|column| column.nullable) {
            // The first chunk may have been that of the NULL keys.
            search.next().await?;
        }
    }
    let mut queries: Vec<ExplainedQuery> = Vec::new();
    for query in recorder.0.lock().await.drain(..) {
        let is_same = |seen: &ExplainedQuery| seen.side == query.side && seen.sql == query.sql;
        if !queries.iter().any(is_same) {
            queries.push(query);
        }
    }
    queries.sort_by(|a, b| a.side.cmp(&b.side));
    Ok(queries)
}
