//! The routes of silences and accepted differences.

use axum::body::Bytes;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use chrono::Utc;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Leading, body};
use crate::model::Kind;
use crate::monitor::{Choice, Decision, DecisionKind, Filter, Order, Refusal, Terms, Time};
use crate::web::forms::Done;
use crate::web::problem::Problem;

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal {
            Refusal::Unknown(_) => StatusCode::NOT_FOUND,
            Refusal::Impossible(_) => StatusCode::CONFLICT,
            Refusal::NotStored(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, refusal.to_string())
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Silence {
    r#for: String,
    by: String,
    reason: String,
    schedule: Option<String>,
    until: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Acceptance {
    r#for: String,
    by: String,
    reason: String,
    keys: Option<Vec<Vec<Value>>>,
    ids: Option<Vec<String>>,
    kind: Option<Kind>,
    column: Option<String>,
    /// The text in a page's search box.
    search: Option<String>,
    seen: Option<Time>,
    /// From the page's button for all rows, in place of `ids` and `seen`.
    all_seen: Option<Time>,
}

pub(super) async fn silence(
    fleet: Leading,
    Path(pair): Path<String>,
    bytes: Bytes,
) -> Result<Response, Problem> {
    let Silence {
        r#for: length,
        by,
        reason,
        schedule,
        until,
    } = body(&bytes)?;
    let terms = Terms {
        by,
        reason,
        length,
        schedule,
        until,
    };
    make(
        &fleet,
        &pair,
        DecisionKind::Silence,
        terms,
        Choice::default(),
        None,
    )
    .await
}

pub(super) async fn accept(
    fleet: Leading,
    Path(pair): Path<String>,
    bytes: Bytes,
) -> Result<Response, Problem> {
    let Acceptance {
        r#for: length,
        by,
        reason,
        keys,
        ids,
        kind,
        column,
        search,
        seen,
        all_seen,
    } = body(&bytes)?;
    let terms = Terms {
        by,
        reason,
        length,
        schedule: None,
        until: None,
    };
    let choice = Choice {
        keys: keys.map(|keys| keys.into_iter().map(Choice::key).collect()),
        ids: ids.filter(|_| all_seen.is_none()),
        filter: Filter {
            kind,
            column,
            key: search,
        },
    };
    make(
        &fleet,
        &pair,
        DecisionKind::Acceptance,
        terms,
        choice,
        all_seen.or(seen),
    )
    .await
}

async fn make(
    fleet: &Leading,
    pair: &str,
    kind: DecisionKind,
    terms: Terms,
    choice: Choice,
    seen: Option<Time>,
) -> Result<Response, Problem> {
    let now = Utc::now();
    let decision = terms.decision(kind, now).map_err(Problem::bad_request)?;
    let order = Order::Make {
        decision,
        choice: choice.into(),
        seen: seen.unwrap_or(now),
    };
    let made = fleet.0.carry_out(pair, order).await?;
    Ok((StatusCode::CREATED, told(&made)).into_response())
}

pub(super) async fn list(
    fleet: Leading,
    Path(pair): Path<String>,
    Extension(kind): Extension<DecisionKind>,
) -> Result<Json<Value>, Problem> {
    let name = match kind {
        DecisionKind::Silence => "silences",
        DecisionKind::Acceptance => "accepted",
    };
    Ok(Json(
        json!({name: fleet.0.carry_out(&pair, Order::List(kind)).await?}),
    ))
}

pub(super) async fn end(
    fleet: Leading,
    Path((pair, id)): Path<(String, String)>,
    Extension(kind): Extension<DecisionKind>,
) -> Result<Response, Problem> {
    Ok(told(&fleet.0.carry_out(&pair, Order::End(kind, id)).await?))
}

fn told(decisions: &[Decision]) -> Response {
    let done = decisions
        .first()
        .map(|it| Extension(Done(it.summary(Utc::now()))));
    (done, Json(decisions.first())).into_response()
}
