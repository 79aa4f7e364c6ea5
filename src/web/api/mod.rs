//! The JSON API.

pub(super) mod audits;
mod bodies;
pub(super) mod paging;

use std::sync::Arc;

use axum::Json;
use axum::extract::{FromRequestParts, Path, Query};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use chrono::Utc;
use serde::Deserialize;
use serde_json::json;

use super::pages;
use super::problem::{Problem, wants_page};
use crate::config::RunKind;
use crate::model::Kind;
use crate::monitor::{Daemon, Fleet, Health, Listing, RunRecord, Status, Time};
use crate::store::{RunSelection, StoredRun};

/// The pairs of a daemon that leads. Any other has no figures, and must not answer with an empty list.
pub(super) struct Leading(pub Arc<Fleet>);

impl FromRequestParts<Arc<Daemon>> for Leading {
    type Rejection = Problem;

    async fn from_request_parts(_: &mut Parts, daemon: &Arc<Daemon>) -> Result<Self, Problem> {
        daemon.fleet().map(Self).ok_or_else(|| {
            let reason = if daemon.is_ready() {
                "this daemon is standing by; the one that holds the state has the figures"
            } else {
                "this daemon is starting, or cannot reach its state"
            };
            Problem::new(StatusCode::SERVICE_UNAVAILABLE, reason)
        })
    }
}

impl Leading {
    pub fn status(&self, pair: &str) -> Result<Status, Problem> {
        self.0
            .status(pair)
            .ok_or_else(|| Problem::no_such_pair(pair))
    }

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
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PairListQuery {
    status: Option<Health>,
    limit: Option<usize>,
    cursor: Option<String>,
}

pub(super) async fn pairs(
    Leading(fleet): Leading,
    Query(query): Query<PairListQuery>,
) -> Result<Response, Problem> {
    let (limit, now) = (paging::limit(query.limit)?, Utc::now());
    let after: Option<String> = paging::place(query.cursor.as_deref())?;
    let mut statuses = fleet.statuses();
    statuses.retain(|status| Some(&status.pair.name) > after.as_ref());
    if let Some(wanted) = query.status {
        statuses.retain(|status| status.health(now) == wanted);
    }
    statuses.sort_unstable_by(|a, b| a.pair.name.cmp(&b.pair.name));
    let next = paging::cut(&mut statuses, limit, |status| status.pair.name.clone());
    let pairs = Vec::from_iter(statuses.iter().map(|status| bodies::pair(status, now)));
    Ok(Json(bodies::PairList { pairs, next }).into_response())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RunsQuery {
    limit: Option<usize>,
    cursor: Option<String>,
}

pub(super) async fn runs(
    fleet: Leading,
    Path(pair): Path<String>,
    Query(query): Query<RunsQuery>,
) -> Result<Json<bodies::Runs>, Problem> {
    fleet.status(&pair)?;
    let limit = paging::limit(query.limit)?;
    let (runs, next) = fleet.runs(&pair, query.cursor.as_deref(), limit).await?;
    let runs = runs.into_iter().map(bodies::run).collect();
    Ok(Json(bodies::Runs { runs, next }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DifferencesQuery {
    kind: Option<Kind>,
    limit: Option<usize>,
    cursor: Option<String>,
}

pub(super) async fn differences(
    fleet: Leading,
    Path(pair): Path<String>,
    Query(query): Query<DifferencesQuery>,
) -> Result<Json<bodies::Differences>, Problem> {
    let all = || vec![Kind::Changed, Kind::Missing, Kind::Extra];
    let listing = Listing {
        kinds: query.kind.map_or_else(all, |kind| vec![kind]),
        after: paging::place(query.cursor.as_deref())?,
        limit: paging::limit(query.limit)?,
    };
    let open = fleet.0.open_differences(&pair, &listing).await;
    let (open, status) = (open.unwrap_or_default(), fleet.status(&pair)?);
    Ok(Json(bodies::Differences {
        status: status.health(Utc::now()),
        key: status.state.key.clone(),
        total: open.total,
        truncated: status.state.has_untracked(),
        next: paging::after_differences(&open),
        differences: open.listed,
    }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RunRequest {
    run: Option<RunKind>,
}

pub(super) async fn request_run(
    Leading(fleet): Leading,
    Path(pair): Path<String>,
    Query(request): Query<RunRequest>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let kind = request.run.unwrap_or(RunKind::Scheduled);
    if !fleet.request_run(&pair, kind) {
        let error = format!("there is no pair {pair} with {} runs", kind.as_str());
        return Err(Problem::new(StatusCode::NOT_FOUND, error));
    }
    if wants_page(&headers) {
        return Ok(Redirect::to(&format!("../../../../{}", pages::path_of(&pair))).into_response());
    }
    let body = json!({"pair": pair, "run": kind});
    Ok((StatusCode::ACCEPTED, Json(body)).into_response())
}
