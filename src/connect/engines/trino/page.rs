//! One answer of the coordinator: rows, a link to more, or a failure.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::connect::sql::unreadable;
use crate::model::{Error, ErrorKind, Result};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Page<'a> {
    pub next_uri: Option<String>,
    pub columns: Option<Vec<Described>>,
    /// Unparsed, so that no number passes through a float.
    #[serde(borrow)]
    pub data: Option<Vec<Vec<&'a RawValue>>>,
    stats: Stats,
    error: Option<Fault>,
}

#[derive(Deserialize)]
pub(super) struct Described {
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
}

#[derive(Deserialize)]
struct Stats {
    state: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fault {
    message: Option<String>,
    error_name: Option<String>,
}

impl<'a> Page<'a> {
    pub(super) fn parse(body: &'a [u8]) -> Result<Self> {
        serde_json::from_slice(body).map_err(|_| unreadable("a page of Trino's protocol"))
    }

    /// A last page must say that the query has finished, or rows could be missing.
    pub(super) fn check(&self) -> Result<()> {
        match &self.error {
            Some(fault) => Err(fault.error()),
            None if self.next_uri.is_none() && self.stats.state != "FINISHED" => Err(Error::new(
                ErrorKind::Connection,
                "Trino's answer ends before the query has finished",
            )),
            None => Ok(()),
        }
    }
}

impl Fault {
    fn error(&self) -> Error {
        let name = self.error_name.as_deref().unwrap_or("the query failed");
        let message = self.message.as_deref().unwrap_or(name);
        // The position is in a statement that the user has not seen.
        let message = match message.split_once(": ") {
            Some((position, rest)) if position.starts_with("line ") => rest,
            _ => message,
        };
        let error = Error::new(kind(name), message.replace('\n', " "));
        match name {
            "SERVER_STARTING_UP" | "QUERY_QUEUE_FULL" => error.passing().unsent(),
            _ => error,
        }
    }
}

fn kind(name: &str) -> ErrorKind {
    match name {
        "PERMISSION_DENIED" => ErrorKind::Denied,
        "CATALOG_NOT_FOUND" | "SCHEMA_NOT_FOUND" | "TABLE_NOT_FOUND" | "COLUMN_NOT_FOUND" => {
            ErrorKind::NotFound
        }
        "EXCEEDED_TIME_LIMIT" | "EXCEEDED_CPU_LIMIT" => ErrorKind::Timeout,
        // The cluster's trouble, which may pass. A query that someone killed is not sent again.
        "SERVER_SHUTTING_DOWN"
        | "NO_NODES_AVAILABLE"
        | "ABANDONED_QUERY"
        | "ABANDONED_TASK"
        | "REMOTE_HOST_GONE"
        | "REMOTE_TASK_ERROR"
        | "REMOTE_TASK_MISMATCH"
        | "PAGE_TRANSPORT_ERROR"
        | "PAGE_TRANSPORT_TIMEOUT"
        | "TOO_MANY_REQUESTS_FAILED" => ErrorKind::Connection,
        _ => ErrorKind::Query,
    }
}

/// A cell's text; `None` for NULL. Booleans become `0` and `1`.
pub(super) fn text(cell: &RawValue) -> Result<Option<Cow<'_, str>>> {
    let json = cell.get();
    let quoted = json.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
    Ok(Some(match (json, quoted) {
        ("null", _) => return Ok(None),
        ("true", _) => "1".into(),
        ("false", _) => "0".into(),
        (_, Some(escaped)) if escaped.contains('\\') => {
            Cow::Owned(serde_json::from_str(json).map_err(|_| unreadable("text"))?)
        }
        (_, Some(plain)) | (plain, None) => plain.into(),
    }))
}
