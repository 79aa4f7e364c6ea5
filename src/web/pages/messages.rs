//! The pages that have one thing to say: an error, or a request for the token.

use axum::http::{StatusCode, Uri};
use maud::html;

use super::layout::{Page, REFRESH_SECONDS};
use crate::text::line;

/// The relative way from this address back to `/`.
pub(in crate::web) fn root_of(uri: &Uri) -> String {
    match uri.path().matches('/').count() {
        0 | 1 => "./".to_owned(),
        depth => "../".repeat(depth - 1),
    }
}

pub(in crate::web) fn problem(status: StatusCode, message: &str, uri: &Uri, is_form: bool) -> Page {
    let root = root_of(uri);
    let title = match status {
        StatusCode::UNAUTHORIZED => {
            let asked_for = uri.path_and_query().filter(|_| !is_form);
            return sign_in(&root, asked_for.map_or("", |path| path.as_str()), None);
        }
        StatusCode::SERVICE_UNAVAILABLE => "Not monitoring",
        StatusCode::NOT_FOUND => "Not found",
        StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS => "Not allowed",
        _ if status.is_client_error() => "Bad request",
        _ => "Something went wrong",
    };
    let body = html! {
        section.card.alone {
            h1 { (title) }
            p.sentence { (line(message)) "." }
            @if uri.path() != "/" || uri.query().is_some() { p { a href=(root) { "All pairs" } } }
        }
    };
    let page = Page::new(title, &root, body);
    // A standby may take over, a store come back, and a pair return with the next reload.
    if !is_form && (status.is_server_error() || status == StatusCode::NOT_FOUND) {
        page.refreshed_every(REFRESH_SECONDS)
    } else {
        page
    }
}

pub(in crate::web) fn sign_in(root: &str, next: &str, complaint: Option<&str>) -> Page {
    let body = html! {
        form.card.alone method="post" action={ (root) "sign-in" } {
            h1 { "Sign in" }
            label for="token" { "Enter the " code { "api_token" } " of this daemon's configuration." }
            input #token type="password" name="token" autocomplete="current-password" required autofocus;
            input type="hidden" name="next" value=(next);
            @if let Some(complaint) = complaint { p.bad.ink.sentence role="alert" { (complaint) "." } }
            @if next.contains("draft=") { p.muted { "Your session has ended. What you typed is kept, and has not been sent." } }
            button.primary { "Sign in" }
        }
    };
    Page::new("Sign in", root, body)
}
