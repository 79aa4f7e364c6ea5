//! Lets the pages' forms use the API. A form goes in as JSON, and its answer is the way back to its page,
//! with what came of it. Unless it succeeded, that address also holds what was typed.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use axum::body::to_bytes;
use axum::extract::Request;
use axum::http::{Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde_json::{Map, Value, json};
use url::form_urlencoded::{Serializer, parse};

use super::access::text;
use super::pages;
use super::problem::{take_message, wants_page};
use super::session::go_to;
use crate::text::shorten;

/// Proxies refuse a long address.
const LONGEST_ECHO: usize = 1_100;

/// Added to a response: what to tell a person who has sent a form.
#[derive(Clone)]
pub(super) struct Done(pub String);

/// Keeps a link from putting words into the daemon's mouth.
pub(super) fn seal(message: &str) -> String {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    format!("{:x}", KEY.hash_one(message))
}

pub(super) async fn answer(request: Request, next: Next) -> Response {
    if request.method() != Method::POST || !request.uri().path().starts_with("/api/") {
        return next.run(request).await;
    }
    let (head, body) = request.into_parts();
    let mut body = to_bytes(body, usize::MAX).await.unwrap_or_default();
    let mut fields = Vec::new();
    // `curl -d` sends JSON under this type too.
    if text(&head.headers, "content-type").is_some_and(|kind| kind.contains("urlencoded"))
        && !body.trim_ascii_start().starts_with(b"{")
    {
        fields.extend(parse(&body).into_owned());
        body = as_json(&fields).to_string().into();
    }
    let (uri, is_page) = (head.uri.clone(), wants_page(&head.headers));
    let mut response = next.run(Request::from_parts(head, body.into())).await;
    let is_file = response.headers().contains_key(header::CONTENT_DISPOSITION);
    if !is_page || is_file || response.status() == StatusCode::FORBIDDEN {
        return response;
    }

    let (status, root) = (response.status(), pages::root_of(&uri));
    let said = match response.extensions_mut().remove() {
        Some(Done(message)) => Some(("done", message)),
        None if status.is_success() || status == StatusCode::UNAUTHORIZED => None,
        None => Some(("refused", take_message(&mut response).await)),
    };
    let mut query = Serializer::new(String::new());
    if let Some((outcome, message)) = said {
        let message = shorten(&message, LONGEST_ECHO);
        query
            .append_pair(outcome, &message)
            .append_pair("seal", &seal(&message));
    }
    let back = fields.extract_if(.., |(name, _)| name == "back").last();
    if !status.is_success() {
        let typed = fields
            .iter()
            .map(|(name, value)| (name, shorten(value, LONGEST_ECHO)));
        query.append_pair(
            "draft",
            &Serializer::new(String::new()).extend_pairs(typed).finish(),
        );
    }
    // Without its own way back, a form is on the page of what it is about.
    let subject = || Vec::from_iter(uri.path().split('/').skip(3).take(2)).join("/");
    let mut page = back.map_or_else(subject, |(_, page)| page);
    let query = query.finish();
    if !query.is_empty() {
        page = format!(
            "{page}{}{query}",
            if page.contains('?') { '&' } else { '?' }
        );
    }
    match status {
        StatusCode::UNAUTHORIZED => (status, pages::sign_in(&root, &page, None)).into_response(),
        _ => go_to(&root, &page).into_response(),
    }
}

/// An empty field is left out. `ids` is a list, of the boxes that are ticked.
fn as_json(fields: &[(String, String)]) -> Value {
    let mut object = Map::new();
    for (name, value) in fields {
        let value = Some(json!(value)).filter(|_| !value.is_empty());
        match name.as_str() {
            "form" | "back" => {}
            "ids" => {
                if let Value::Array(ids) = object.entry(name).or_insert(json!([])) {
                    ids.extend(value);
                }
            }
            _ => object.extend(value.map(|value| (name.clone(), value))),
        }
    }
    object.into()
}
