//! Who may use the routes beyond metrics and health.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::{Extension, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::guesses::{Guesses, TooMany};
use super::problem::Problem;
use super::server::Peer;
use super::session::Sessions;
use crate::monitor::Daemon;
use crate::secret::Secret;

pub(super) struct Guard {
    pub daemon: Arc<Daemon>,
    pub listens_on_loopback: bool,
    pub guesses: Guesses,
    pub sessions: Sessions,
}

pub(super) async fn check(
    State(guard): State<Arc<Guard>>,
    Extension(Peer(peer)): Extension<Peer>,
    request: Request,
    next: Next,
) -> Result<Response, TooMany> {
    let (method, headers) = (request.method(), request.headers());
    let is_token = |token: &Secret, guess| {
        guard
            .guesses
            .check(peer, guess, Instant::now(), || token.matches(guess))
    };
    let refusal = match &guard.daemon.config().api_token {
        Some(token) if bearer(headers).map_or(Ok(false), |guess| is_token(token, guess))? => None,
        Some(token) if guard.is_signed_in(peer, headers, token)? => {
            refusal_of_other_sites(method, headers)
        }
        Some(_) => {
            let reason = "send the api_token as `Authorization: Bearer`";
            return Ok(Problem::new(StatusCode::UNAUTHORIZED, reason).into_response());
        }
        None => refusal_without_token(guard.listens_on_loopback, method, headers),
    };
    Ok(match refusal {
        Some(reason) => Problem::new(StatusCode::FORBIDDEN, reason).into_response(),
        None => next.run(request).await,
    })
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, guess) = text(headers, "authorization")?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| guess.trim())
}

/// Without a token, only the machine's own users get in, and not a web page that one of them has open.
fn refusal_without_token(
    listens_on_loopback: bool,
    method: &Method,
    headers: &HeaderMap,
) -> Option<&'static str> {
    if !listens_on_loopback {
        Some("set api_token to use this route on an address other than loopback")
    } else if !names_loopback(text(headers, "host").unwrap_or_default()) {
        Some("set api_token to use this route under a name other than localhost")
    } else {
        refusal_of_other_sites(method, headers)
    }
}

/// A browser says where a request comes from. `Sec-Fetch-Site` goes first, as it holds behind a proxy that
/// changes `Host`; over plain HTTP to another machine there is only `Origin`.
pub(super) fn refusal_of_other_sites(method: &Method, headers: &HeaderMap) -> Option<&'static str> {
    let is_own = match (text(headers, "sec-fetch-site"), text(headers, "origin")) {
        (Some(site), _) => matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => origin
            .split_once("://")
            .is_some_and(|(_, host)| Some(host) == text(headers, "host")),
        (None, None) => true,
    };
    (!is_own && !method.is_safe()).then_some("a request from another site is refused")
}

fn names_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name
                .parse::<IpAddr>()
                .is_ok_and(|address| address.is_loopback())
    })
}

pub(super) fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers
        .get(name)
        .map(|value| str::from_utf8(value.as_bytes()).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_need_not_be_ascii() {
        let value = axum::http::HeaderValue::from_bytes("Bearer sésame".as_bytes()).unwrap();
        let headers = HeaderMap::from_iter([(axum::http::header::AUTHORIZATION, value)]);
        assert_eq!(bearer(&headers), Some("sésame"));
    }

    fn may_post(listens_on_loopback: bool, headers: &[(&'static str, &'static str)]) -> bool {
        let headers = headers
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
            .collect();
        refusal_without_token(listens_on_loopback, &Method::POST, &headers).is_none()
    }

    #[test]
    fn without_a_token_only_local_requests_from_no_other_site_get_in() {
        let local = ("host", "localhost:9757");
        assert!(may_post(true, &[local]));
        assert!(may_post(true, &[("host", "[::1]:9757")]));
        assert!(may_post(
            true,
            &[
                local,
                ("origin", "http://localhost:9757"),
                ("sec-fetch-site", "same-origin")
            ]
        ));

        assert!(!may_post(false, &[local]));
        assert!(!may_post(true, &[]));
        assert!(!may_post(true, &[("host", "localhost.example.com")]));
        assert!(!may_post(
            true,
            &[local, ("origin", "http://localhost:3000")]
        ));
        assert!(!may_post(true, &[local, ("origin", "null")]));
        assert!(!may_post(true, &[local, ("sec-fetch-site", "cross-site")]));
    }
}
