//! gRPC's statuses and Spark's exceptions as plain sentences.

use std::error::Error as _;

use tonic::{Code, Status};

use crate::model::{Error, ErrorKind};

/// Conditions that say that a session or its query is gone, as after a restart of the server.
const LOST: [&str; 2] = ["[INVALID_HANDLE.", "[INVALID_CURSOR."];
const SEVERAL: &str = "[STAGE_MATERIALIZATION_MULTIPLE_FAILURES]";
const NOT_FOUND: [&str; 4] = [
    "[TABLE_OR_VIEW_NOT_FOUND]",
    "[SCHEMA_NOT_FOUND]",
    "[PATH_NOT_FOUND]",
    "[CATALOG_NOT_FOUND]",
];

/// The outermost message of a transport error says next to nothing.
pub(super) fn with_causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    let mut messages = Vec::from_iter(chain.map(ToString::to_string));
    messages.dedup();
    messages.retain(|message| message != "transport error");
    messages.join(": ")
}

pub(super) fn translate(status: &Status) -> Error {
    if let Some(cause) = status.source() {
        return Error::new(ErrorKind::Connection, with_causes(cause));
    }
    let message = status.message();
    let holds = |conditions: &[&str]| conditions.iter().any(|it| message.contains(it));
    let kind = match status.code() {
        Code::Unauthenticated | Code::PermissionDenied => ErrorKind::Denied,
        Code::Unavailable | Code::Cancelled => ErrorKind::Connection,
        _ if holds(&LOST) => ErrorKind::Connection,
        _ if holds(&NOT_FOUND) => ErrorKind::NotFound,
        _ => ErrorKind::Query,
    };
    match sentence(message) {
        "" => Error::new(kind, status.code().description()),
        sentence => Error::new(kind, sentence),
    }
}

/// What follows is a plan, a stack trace or the query, whose literals may be keys.
fn sentence(message: &str) -> &str {
    // Stages that fail together get a heading, with a line for each below it.
    let mut lines = message.lines().map(str::trim);
    let line = lines.find(|line| !line.is_empty() && !line.starts_with(SEVERAL));
    let line = line.unwrap_or(message);
    let line = line.split(" SQLSTATE: ").next().unwrap_or_default();
    line.trim_start_matches("[USER_RAISED_EXCEPTION] ")
}
