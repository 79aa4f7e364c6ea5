//! The routes of audits: held writes, their history, and approval.

use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Leading, RunsQuery, paging};
use crate::monitor::{AuditStatus, Daemon};
use crate::wap::{Approval, Outcome, Record, Write};
use crate::web::access::text;
use crate::web::pages;
use crate::web::problem::{Problem, wants_page};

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

pub(in crate::web) async fn list(Leading(fleet): Leading) -> Json<Value> {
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

pub(in crate::web) async fn history(
    fleet: Leading,
    Path(audit): Path<String>,
    Query(query): Query<RunsQuery>,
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
    by: String,
    reason: String,
}

/// JSON, or the page's form.
fn parse(headers: &HeaderMap, body: &[u8]) -> Result<(Write, String, Approval), String> {
    let is_form = text(headers, "content-type").is_some_and(|kind| kind.contains("urlencoded"));
    let request = if is_form && !body.starts_with(b"{") {
        let fields = url::form_urlencoded::parse(body);
        let fields = fields.map(|(name, value)| (name.into_owned(), value.into()));
        serde_json::from_value(Map::from_iter(fields).into())
    } else {
        serde_json::from_slice(body)
    };
    let request: Request = request.map_err(|error| format!("the body is not valid: {error}"))?;
    let write = match (request.id, request.branch) {
        (Some(id), None) => Write::Id(id),
        (None, Some(name)) => Write::Branch(name),
        _ => return Err("give either `id` or `branch`".to_owned()),
    };
    if request.by.trim().is_empty() || request.reason.trim().is_empty() {
        return Err("an approval needs a name in `by`, and a `reason`".to_owned());
    }
    let approval = Approval {
        reason: request.reason,
        snapshot: request.snapshot,
        failures: request.failures,
    };
    Ok((write, request.by, approval))
}

pub(in crate::web) async fn approve(
    State(daemon): State<Arc<Daemon>>,
    fleet: Leading,
    Path(name): Path<String>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, Problem> {
    // Being on the same machine is enough to read, but not to let bad data through.
    if daemon.config().api_token.is_none() {
        let reason = "set api_token to approve here, or use `rowdrift wap approve`";
        return Err(Problem::new(StatusCode::FORBIDDEN, reason));
    }
    let audit = fleet.audit(&name)?.audit;
    let (write, by, approval) = parse(&headers, &body).map_err(Problem::bad_request)?;
    let conflict = |message| Problem::new(StatusCode::CONFLICT, message);
    let last = fleet.0.approve(audit, write, by, approval).await;
    let last = last.map_err(|error| conflict(format!("{error:#}")))?;
    if last.outcome == Outcome::Held {
        let why = last.explanation();
        return Err(conflict(format!("the write is held again: {why}")));
    }
    if wants_page(&headers) {
        let page = format!("../../../../{}", pages::path_of_audit(&name));
        return Ok(Redirect::to(&page).into_response());
    }
    Ok(Json(last).into_response())
}
