//! Errors, in the form that the asker reads: JSON under `/api`, a page for a person, and text for a probe.

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::access::text;
use super::pages;

const LONGEST_MESSAGE: usize = 64 * 1024;

/// It is plain text, like axum's own refusals, until [`present`] dresses both alike.
pub(super) struct Problem {
    status: StatusCode,
    message: String,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { status, message }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, message)
    }

    pub fn no_such_pair(name: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no pair {name}"))
    }
}

impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        let message = format!("cannot read the state: {error:#}");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, self.message + "\n").into_response()
    }
}

pub(super) fn wants_page(headers: &HeaderMap) -> bool {
    text(headers, "accept").is_some_and(|types| types.contains("text/html"))
}

pub(super) async fn present(request: Request, next: Next) -> Response {
    let uri = request.uri().clone();
    let is_form = request.method() == Method::POST && wants_page(request.headers());
    let mut response = next.run(request).await;

    let (status, path) = (response.status(), uri.path());
    let is_page =
        text(response.headers(), "content-type").is_some_and(|kind| kind.contains("html"));
    let is_for_a_probe = !is_form && (path.starts_with("/-/") || path == "/metrics");
    if status.as_u16() >= 400 && !is_page && !is_for_a_probe {
        let message = take_message(&mut response).await;
        let dressed = if path.starts_with("/api/") && !is_form {
            axum::Json(json!({"error": message})).into_response()
        } else {
            pages::problem(status, &message, &uri, is_form).into_response()
        };
        let (parts, body) = dressed.into_parts();
        response.headers_mut().remove(header::CONTENT_LENGTH);
        response.headers_mut().extend(parts.headers);
        *response.body_mut() = body;
    }

    let headers = response.headers_mut();
    let mut set = |name, value| headers.insert(name, HeaderValue::from_static(value));
    set(header::X_CONTENT_TYPE_OPTIONS, "nosniff");
    set(header::CACHE_CONTROL, "no-store");
    if status == StatusCode::UNAUTHORIZED {
        set(header::WWW_AUTHENTICATE, "Bearer");
    }
    response
}

pub(super) async fn take_message(response: &mut Response) -> String {
    let body = std::mem::replace(response.body_mut(), Body::empty());
    let bytes = to_bytes(body, LONGEST_MESSAGE).await.unwrap_or_default();
    let status = response.status();
    match String::from_utf8_lossy(&bytes).trim_end() {
        "" if status == StatusCode::NOT_FOUND => "there is no such route".to_owned(),
        "" => status.canonical_reason().unwrap_or_default().to_lowercase(),
        message => message.to_owned(),
    }
}
