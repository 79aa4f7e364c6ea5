//! The routes of audits: held writes, their history, and what people decide about them.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::{Value, json};

use super::paging::{self, Paged};
use super::{Leading, body};
use crate::monitor::{Action, AuditStatus, Daemon};
use crate::wap::{Approval, Outcome, Record, Write};
use crate::web::forms::Done;
use crate::web::problem::Problem;

impl Leading {
    pub(in crate::web) fn audit(&self, name: &str) -> Result<AuditStatus, Problem> {
        let mut all = self.0.audits.statuses().into_iter();
        all.find(|status| status.audit.name == name)
            .ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, format!("there is no audit {name}")))
    }

    /// Newest first, with the cursor of the next page.
    pub(in crate::web) async fn history(
        &self,
        audit: &str,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<(Vec<Record>, Option<String>), Problem> {
        let before = paging::place(cursor)?;
        let mut events = self.0.audits.history(audit, before, limit + 1).await?;
        let next = paging::cut(&mut events, limit, |(place, _)| *place);
        let records = events.into_iter().map(|(_, record)| record);
        Ok((records.collect(), next))
    }
}

pub(super) async fn list(Leading(fleet): Leading) -> Json<Value> {
    let body = |status: AuditStatus| {
        let held = status.holds.iter().map(|(since, record)| {
            let mut hold = json!(record);
            hold["failures"] = record.failures().into();
            hold["held_since"] = json!(since);
            hold
        });
        let (audit, automatic) = (&status.audit, status.audit.auto_publish.as_ref());
        json!({
            "name": audit.name,
            "connection": audit.connection,
            "table": audit.table,
            "labels": audit.labels,
            "schedule": automatic.map(|own| own.schedule.to_string()),
            "error": status.turns.error,
            "last_published": status.last_published(),
            "held": Vec::from_iter(held),
        })
    };
    let audits = fleet.audits.statuses().into_iter().map(body);
    Json(json!({"audits": Vec::from_iter(audits)}))
}

pub(super) async fn history(
    fleet: Leading,
    Path(audit): Path<String>,
    Query(query): Query<Paged>,
) -> Result<Json<Value>, Problem> {
    fleet.audit(&audit)?;
    let limit = paging::limit(query.limit)?;
    let (records, next) = (fleet.history(&audit, query.cursor.as_deref(), limit)).await?;
    Ok(Json(json!({"records": records, "next": next})))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    id: Option<String>,
    branch: Option<String>,
    snapshot: Option<String>,
    failures: Option<String>,
    by: Option<String>,
    reason: Option<String>,
}

pub(super) async fn act(
    State(daemon): State<Arc<Daemon>>,
    fleet: Leading,
    Path((name, action)): Path<(String, String)>,
    bytes: Bytes,
) -> Result<impl IntoResponse, Problem> {
    // Being on the same machine is enough to read, but not to let bad data through.
    if daemon.config().api_token.is_none() {
        let reason = "set api_token to decide on a write here, or use `rowdrift wap`";
        return Err(Problem::new(StatusCode::FORBIDDEN, reason));
    }
    let audit = fleet.audit(&name)?.audit;
    let Request {
        id,
        branch,
        snapshot,
        failures,
        by,
        reason,
    } = body(&bytes)?;
    let write = match (id, branch) {
        (Some(id), None) => Write::Id(id),
        (None, Some(name)) => Write::Branch(name),
        _ => return Err(Problem::bad_request("give either `id` or `branch`")),
    };
    let [by, reason] = [by, reason].map(|text| text.filter(|text| !text.trim().is_empty()));
    let reason = (by.as_ref().and(reason))
        .ok_or_else(|| Problem::bad_request("this needs a name in `by`, and a `reason`"));
    let action = match action.as_str() {
        "approve" => Action::Approve(Approval {
            reason: reason?,
            snapshot,
            failures,
        }),
        "discard" => Action::Discard {
            reason: reason?,
            snapshot,
        },
        "check" => Action::Check,
        _ => {
            return Err(Problem::new(
                StatusCode::NOT_FOUND,
                "there is no such route",
            ));
        }
    };
    let last = fleet.0.act(audit, write, by, action).await;
    let last = last.map_err(|error| Problem::conflict(format!("{error:#}")))?;
    let done = match last.outcome {
        Outcome::Held => {
            return Err(Problem::conflict(format!(
                "the write is held again: {}",
                last.explanation()
            )));
        }
        Outcome::Unchanged => last.explanation(),
        outcome => format!("{} is {}", last.subject(), outcome.as_str()),
    };
    Ok((Extension(Done(done)), Json(last)))
}
