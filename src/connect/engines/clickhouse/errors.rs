//! ClickHouse's exceptions as plain sentences.

use reqwest::StatusCode;

use crate::model::{Error, ErrorKind};
use crate::text::shorten;

const LONGEST_MESSAGE: usize = 400;
/// What follows these repeats the query, whose literals are table data, or is the server's own affair.
const ENDS: [&str; 13] = [
    "In scope ",
    " in scope ",
    "while processing",
    "While processing",
    "while executing",
    "While executing",
    "Expected one of",
    " (line ",
    "Stack trace",
    ", e.what()",
    " (version ",
    "If you use ClickHouse Cloud",
    "\r\n",
];

/// The code of the first exception that a text holds, and all that follows the code.
fn coded(text: &str) -> Option<(u32, &str)> {
    text.match_indices("Code: ").find_map(|(at, word)| {
        let (code, rest) = text[at + word.len()..].split_once(['.', ','])?;
        // A row's text or a proxy's page may hold such a code too.
        let class = &rest[..rest.floor_char_boundary(60)];
        Some((code.parse().ok()?, rest)).filter(|_| class.contains("Exception"))
    })
}

pub(super) fn classify(message: &str) -> Option<ErrorKind> {
    Some(match coded(message)?.0 {
        // A column, table or database.
        16 | 47 | 60 | 81 => ErrorKind::NotFound,
        159 | 160 => ErrorKind::Timeout,
        // Read-only mode, the login, a quota and grants.
        164 | 192..=195 | 201 | 291 | 497 | 516 => ErrorKind::Denied,
        // What may pass: too many queries, the network to other servers, a stale replica, Keeper.
        32 | 202 | 203 | 209 | 210 | 279 | 369 | 999 => ErrorKind::Connection,
        _ => ErrorKind::Query,
    })
}

/// The account comes with each query, so any query may be refused for it.
pub(super) fn refuses_login(status: StatusCode, body: &str) -> bool {
    status == StatusCode::UNAUTHORIZED || matches!(coded(body), Some((192..=194 | 516, _)))
}

/// The exception in a body, which has it as text or as a member of a JSON object.
pub(super) fn exception_in(body: &str) -> Option<Error> {
    let document = serde_json::from_str::<serde_json::Value>(body).unwrap_or_default();
    let message = document["exception"].as_str().unwrap_or(body);
    coded(message).map(|_| of_message(message))
}

pub(super) fn of_message(message: &str) -> Error {
    let kind = classify(message).unwrap_or(ErrorKind::Query);
    let Some((code, rest)) = coded(message) else {
        return Error::new(kind, brief(message));
    };
    let said = rest.split_once("Exception: ").map_or(rest, |(_, it)| it);
    let end = ENDS.iter().filter_map(|end| said.find(end)).min();
    let said = brief(&said[..end.unwrap_or(said.len())]);
    let said = said.trim_end_matches([':', '.', ',']);
    Error::new(kind, format!("{said} (code {code})"))
}

/// A refusal that is no exception, such as a proxy's.
pub(super) fn of_status(status: StatusCode, body: &str) -> Error {
    let kind = match status.as_u16() {
        401 | 403 | 407 => ErrorKind::Denied,
        408 | 429 | 502..=504 => ErrorKind::Connection,
        _ => ErrorKind::Query,
    };
    // The port of the native protocol names the right one. Another page may repeat our headers.
    let hint = match body.starts_with("Port ") {
        true => format!(": {}", brief(body)),
        false => String::new(),
    };
    Error::new(kind, format!("the server answered {status}{hint}"))
}

fn brief(text: &str) -> String {
    shorten(
        &Vec::from_iter(text.split_whitespace()).join(" "),
        LONGEST_MESSAGE,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_code_before_the_class_of_an_exception_is_one() {
        let said = |body| exception_in(body).map(|error| error.to_string());
        for body in [
            "Code: 60. DB::Exception: No table",
            "Code: 60, e.displayText() = DB::Exception: No table",
        ] {
            assert_eq!(said(body).as_deref(), Some("No table (code 60)"));
        }
        assert_eq!(
            said("Status Code: 403, authorization: Basic bWU6cA=="),
            None
        );
    }
}
