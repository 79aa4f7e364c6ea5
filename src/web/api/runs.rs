//! The routes that list, start and cancel runs.

use std::time::Duration;

use axum::Json;
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use chrono::Utc;
use serde::Deserialize;
use serde_json::{Value, json};

use super::paging::{self, Paged};
use super::{Leading, bodies};
use crate::config::RunKind;
use crate::monitor::{RunRecord, Time};
use crate::store::{RunSelection, StoredRun};
use crate::web::problem::Problem;

const LOOK_EVERY: Duration = Duration::from_millis(100);
/// Between two runs, a pair is idle for a moment.
const IDLE_LOOKS: u32 = 30;

impl Leading {
    /// Newest first, with the cursor of the next page.
    pub async fn runs(
        &self,
        pair: &str,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<(Vec<StoredRun<RunRecord>>, Option<String>), Problem> {
        let after: Option<(Time, RunKind)> = paging::place(cursor)?;
        let selection = RunSelection {
            after: after.map(|(started, kind)| (started, kind.as_str().to_owned())),
            since: None,
            limit: Some(limit + 1),
        };
        let mut runs = self.0.runs(pair, selection).await?;
        let next = paging::cut(&mut runs, limit, |run| (run.started, run.run.clone()));
        Ok((runs, next))
    }

    pub async fn run(
        &self,
        pair: &str,
        kind: RunKind,
        started: Time,
    ) -> Result<Option<StoredRun<RunRecord>>, Problem> {
        let selection = RunSelection {
            after: Some((started, format!("{}z", kind.as_str()))),
            since: Some(started),
            limit: Some(1),
        };
        Ok(self
            .0
            .runs(pair, selection)
            .await?
            .pop()
            .filter(|run| run.run == kind.as_str()))
    }

    /// Waits for a run that began after `asked`, and for its rechecks.
    async fn result(&self, pair: &str, kind: RunKind, asked: Time) -> Result<Value, Problem> {
        let mut idle_looks = 0;
        while idle_looks < IDLE_LOOKS {
            tokio::time::sleep(LOOK_EVERY).await;
            let status = self.status(pair)?;
            let Some(&started) = status.last_counted.get(&kind).filter(|it| **it >= asked) else {
                idle_looks = if status.active.contains_key(&kind) {
                    0
                } else {
                    idle_looks + 1
                };
                continue;
            };
            // A run is counted early if the next one ends first. The newest then has the verdicts of both.
            let (options, schedule) = (
                &status.pair.comparison.options,
                status.state.schedules.get(&kind),
            );
            let has_succeeded = schedule
                .and_then(|it| it.last_success.as_ref())
                .map(|it| it.started);
            let is_decided = schedule.is_none_or(|it| it.decided_from >= Some(asked));
            if has_succeeded >= Some(asked)
                && !is_decided
                && options.min_age <= Some(options.recheck)
            {
                continue;
            }
            let Some(run) = self
                .run(pair, kind, has_succeeded.unwrap_or(started).max(started))
                .await?
            else {
                break;
            };
            let mut body = json!(bodies::run(run));
            (body["pair"], body["status"]) = (json!(pair), json!(status.health(Utc::now())));
            return Ok(body);
        }
        Err(Problem::conflict(format!(
            "the {} of {pair} was cut short, and has no result",
            kind.noun()
        )))
    }
}

pub(super) async fn list(
    fleet: Leading,
    Path(pair): Path<String>,
    Query(query): Query<Paged>,
) -> Result<Json<Value>, Problem> {
    fleet.status(&pair)?;
    let limit = paging::limit(query.limit)?;
    let (runs, next) = fleet.runs(&pair, query.cursor.as_deref(), limit).await?;
    let runs = Vec::from_iter(runs.into_iter().map(bodies::run));
    Ok(Json(json!({"runs": runs, "next": next})))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Which {
    run: Option<RunKind>,
    #[serde(default)]
    wait: bool,
}

type Started = Result<(StatusCode, Json<Value>), Problem>;

pub(super) async fn start(
    fleet: Leading,
    Path(pair): Path<String>,
    Query(which): Query<Which>,
) -> Started {
    let (status, mut runs) = start_all(&fleet, &format!("pair {pair}"), vec![pair], &which).await?;
    Ok((status, Json(runs.remove(0))))
}

pub(super) async fn start_pipeline(
    fleet: Leading,
    Path(name): Path<String>,
    Query(which): Query<Which>,
) -> Started {
    let config = fleet.0.config();
    let hops = config
        .pairs
        .iter()
        .filter(|pair| pair.pipeline.as_ref() == Some(&name));
    let hops = hops.map(|hop| hop.name.clone()).collect();
    let (status, runs) = start_all(&fleet, &format!("pipeline {name}"), hops, &which).await?;
    Ok((status, Json(json!({"pipeline": name, "runs": runs}))))
}

/// Starts those of the pairs that have such a run, and fails if none has.
async fn start_all(
    fleet: &Leading,
    what: &str,
    mut pairs: Vec<String>,
    which: &Which,
) -> Result<(StatusCode, Vec<Value>), Problem> {
    let (kind, asked) = (which.run.unwrap_or(RunKind::Scheduled), Utc::now());
    pairs.retain(|pair| fleet.0.request_run(pair, kind));
    if pairs.is_empty() {
        let error = format!("there is no {what} with {} runs", kind.as_str());
        return Err(Problem::new(StatusCode::NOT_FOUND, error));
    }
    if !which.wait {
        return Ok((
            StatusCode::ACCEPTED,
            pairs
                .iter()
                .map(|pair| json!({"pair": pair, "run": kind}))
                .collect(),
        ));
    }
    let results = pairs.iter().map(|pair| fleet.result(pair, kind, asked));
    Ok((
        StatusCode::OK,
        futures::future::try_join_all(results).await?,
    ))
}

pub(super) async fn cancel(
    fleet: Leading,
    Path(pair): Path<String>,
    Query(which): Query<Which>,
) -> Started {
    let monitor = fleet
        .0
        .monitor(&pair)
        .ok_or_else(|| Problem::no_such_pair(&pair))?;
    let kind = which.run.unwrap_or(RunKind::Scheduled);
    if !monitor.cancel_run(kind) {
        return Err(Problem::conflict(format!(
            "no {} of {pair} is waiting or reading the tables",
            kind.noun()
        )));
    }
    Ok((
        StatusCode::ACCEPTED,
        Json(json!({"pair": pair, "run": kind})),
    ))
}
