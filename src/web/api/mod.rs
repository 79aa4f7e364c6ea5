//! The JSON API.

mod audits;
mod bodies;
mod decisions;
mod differences;
mod history;
pub(super) mod paging;
mod repair;
mod runs;

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, Query};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use chrono::Utc;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::problem::Problem;
use crate::monitor::{Daemon, DecisionKind, Fleet, Health, Status};

pub(super) fn routes() -> Router<Arc<Daemon>> {
    let decisions = |make, kind: DecisionKind| {
        Router::new()
            .route("/", get(decisions::list).merge(make))
            // A form cannot send DELETE.
            .route("/{id}", post(decisions::end).delete(decisions::end))
            .layer(Extension(kind))
    };
    let of_pair = Router::new()
        .route("/", get(pair))
        .route("/runs", get(runs::list))
        .route("/run", post(runs::start))
        .route("/cancel", post(runs::cancel))
        .route("/differences", get(differences::list))
        .route("/differences.csv", get(differences::download))
        .route("/repair", post(repair::download))
        .route("/breaches", get(history::breaches))
        .route("/notifications", get(history::notifications))
        .nest(
            "/silences",
            decisions(post(decisions::silence), DecisionKind::Silence),
        )
        .nest(
            "/accepted",
            decisions(post(decisions::accept), DecisionKind::Acceptance),
        );
    Router::new()
        .route("/api/v1/pairs", get(pairs))
        .nest("/api/v1/pairs/{name}", of_pair)
        .route("/api/v1/databases", get(databases))
        .route("/api/v1/pipelines/{name}/run", post(runs::start_pipeline))
        .route("/api/v1/audits", get(audits::list))
        .route("/api/v1/audits/{name}/history", get(audits::history))
        .route("/api/v1/audits/{name}/{action}", post(audits::act))
}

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
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PairListQuery {
    status: Option<Health>,
    database: Option<String>,
    limit: Option<usize>,
    cursor: Option<String>,
}

async fn pairs(
    Leading(fleet): Leading,
    Query(query): Query<PairListQuery>,
) -> Result<Response, Problem> {
    let (limit, now) = (paging::limit(query.limit)?, Utc::now());
    let after: Option<String> = paging::place(query.cursor.as_deref())?;
    let mut statuses = fleet.statuses();
    statuses.retain(|status| Some(&status.pair.name) > after.as_ref());
    statuses.retain(|status| query.database.is_none() || status.pair.database == query.database);
    if let Some(wanted) = query.status {
        statuses.retain(|status| status.is(wanted, now));
    }
    statuses.sort_unstable_by(|a, b| a.pair.name.cmp(&b.pair.name));
    let next = paging::cut(&mut statuses, limit, |status| status.pair.name.clone());
    let pairs = Vec::from_iter(statuses.iter().map(|status| bodies::pair(status, now)));
    Ok(Json(bodies::PairList { pairs, next }).into_response())
}

async fn pair(fleet: Leading, Path(name): Path<String>) -> Result<Response, Problem> {
    Ok(Json(bodies::pair(&fleet.status(&name)?, Utc::now())).into_response())
}

async fn databases(Leading(fleet): Leading) -> Response {
    let (pairs, now) = (fleet.statuses(), Utc::now());
    let databases = fleet.databases(&pairs);
    let databases = Vec::from_iter(databases.iter().map(|it| bodies::database(it, now)));
    Json(serde_json::json!({"databases": databases})).into_response()
}

fn body<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Problem> {
    serde_json::from_slice(bytes)
        .map_err(|error| Problem::bad_request(format!("the body is not valid: {error}")))
}
