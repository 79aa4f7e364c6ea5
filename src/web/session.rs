//! How a browser gets in where `api_token` is set.
//!
//! The token is posted once. The cookie that comes back is an expiry time signed with the token, so it does not
//! hold the token, works across restarts and on a standby, and ends when the token changes.
//!
//! A cookie without a `Path` holds for the folder of the route that set it. For `/sign-in` that is the daemon's
//! root as the browser sees it, so under a proxy's prefix the host's other applications never get the cookie.

use std::collections::HashSet;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use axum::body::Bytes;
use axum::extract::{Extension, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use chrono::Utc;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::access::{Guard, refusal_of_other_sites, text};
use super::guesses::TooMany;
use super::pages;
use super::problem::Problem;
use super::server::Peer;
use crate::model::lock;
use crate::secret::Secret;

const LIFETIME_SECONDS: i64 = 12 * 3_600;

/// The passes that have been seen to be valid. They need no ration, so a guesser behind the same proxy signs nobody out.
#[derive(Default)]
pub(super) struct Sessions(Mutex<HashSet<String>>);

impl Sessions {
    fn remember(&self, pass: &str, token: &Secret) {
        let (mut passes, now) = (lock(&self.0), Utc::now().timestamp());
        passes.retain(|pass| is_valid(pass, token, now));
        passes.insert(pass.to_owned());
    }
}

impl Guard {
    /// Any other pass is a guess too, since it can be made from a guess of the token.
    pub(super) fn is_signed_in(
        &self,
        peer: IpAddr,
        headers: &HeaderMap,
        token: &Secret,
    ) -> Result<bool, TooMany> {
        let (name, now) = (cookie_name(headers), Utc::now().timestamp());
        // Bytes, since another application on the host may have left a cookie that is not ASCII.
        let lines = headers.get_all(header::COOKIE).into_iter();
        let cookies = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
        let cookies =
            cookies.filter_map(|cookie| str::from_utf8(cookie).ok()?.trim().split_once('='));
        for (_, pass) in cookies.filter(|(found, _)| *found == name) {
            if lock(&self.sessions.0).contains(pass) && is_valid(pass, token, now) {
                return Ok(true);
            }
            if self
                .guesses
                .check(peer, pass, Instant::now(), || is_valid(pass, token, now))?
            {
                self.sessions.remember(pass, token);
                return Ok(true);
            }
        }
        Ok(false)
    }
}

pub(super) async fn sign_in(
    State(guard): State<Arc<Guard>>,
    Extension(Peer(peer)): Extension<Peer>,
    uri: Uri,
    headers: HeaderMap,
    form: Bytes,
) -> Result<Response, Problem> {
    refuse_other_sites(&headers)?;
    let field = |name: &str| {
        let found = url::form_urlencoded::parse(&form).find(|(key, _)| key == name);
        found.map(|(_, value)| value).unwrap_or_default()
    };
    let (next, root) = (field("next"), pages::root_of(&uri));
    let (config, guess) = (guard.daemon.config(), field("token"));
    let Some(token) = &config.api_token else {
        return Ok(go_to(&root, &next).into_response());
    };
    let again = |complaint: &str| pages::sign_in(&root, &next, Some(complaint));
    Ok(
        match guard.guesses.check(peer, guess.trim(), Instant::now(), || {
            token.matches(guess.trim())
        }) {
            Ok(true) => {
                let pass = issue(token, Utc::now().timestamp() + LIFETIME_SECONDS);
                guard.sessions.remember(&pass, token);
                let cookie = cookie(&uri, &headers, &pass, LIFETIME_SECONDS);
                (cookie, go_to(&root, &next)).into_response()
            }
            Ok(false) => (StatusCode::UNAUTHORIZED, again("that is not the token")).into_response(),
            Err(too_many) => too_many.answer(again(&too_many.message())),
        },
    )
}

pub(super) async fn sign_out(uri: Uri, headers: HeaderMap) -> Result<impl IntoResponse, Problem> {
    refuse_other_sites(&headers)?;
    let root = pages::root_of(&uri);
    Ok((cookie(&uri, &headers, "", 0), go_to(&root, "")))
}

fn refuse_other_sites(headers: &HeaderMap) -> Result<(), Problem> {
    refusal_of_other_sites(&Method::POST, headers).map_or(Ok(()), |reason| {
        Err(Problem::new(StatusCode::FORBIDDEN, reason))
    })
}

/// Whatever `page` holds, an address that starts with `./` or `../` stays on this host.
pub(super) fn go_to(root: &str, page: &str) -> impl IntoResponse + use<> {
    let page = page.trim_start_matches(['/', '\\', '.']);
    let is_header_value = page.bytes().all(|byte| !byte.is_ascii_control());
    let location = format!("{root}{}", if is_header_value { page } else { "" });
    (StatusCode::SEE_OTHER, [(header::LOCATION, location)])
}

/// `Lax`, so that a link from an alert opens signed in.
fn cookie(
    uri: &Uri,
    headers: &HeaderMap,
    pass: &str,
    seconds: i64,
) -> [(header::HeaderName, String); 1] {
    let over_tls = text(headers, "origin").is_some_and(|origin| origin.starts_with("https:"));
    let (name, secure) = (cookie_name(headers), if over_tls { "; Secure" } else { "" });
    let path = if uri.path().starts_with("/-/") {
        "; Path=/"
    } else {
        ""
    };
    let line = format!("{name}={pass}; Max-Age={seconds}{path}; HttpOnly; SameSite=Lax{secure}");
    [(header::SET_COOKIE, line)]
}

/// Cookies ignore ports, and two daemons forwarded to one machine must not sign each other out.
fn cookie_name(headers: &HeaderMap) -> String {
    let port = text(headers, "host").and_then(|host| host.rsplit_once(':')?.1.parse::<u16>().ok());
    format!("rowdrift_session_{}", port.unwrap_or_default())
}

fn issue(token: &Secret, expiry: i64) -> String {
    let signature = signer(token, expiry).finalize().into_bytes();
    format!("{expiry}.{}", hex::encode(signature))
}

fn is_valid(pass: &str, token: &Secret, now: i64) -> bool {
    let parts = pass
        .split_once('.')
        .and_then(|(expiry, signature)| Some((expiry.parse().ok()?, hex::decode(signature).ok()?)));
    parts.is_some_and(|(expiry, signature)| {
        now < expiry && signer(token, expiry).verify_slice(&signature).is_ok()
    })
}

fn signer(token: &Secret, expiry: i64) -> Hmac<Sha256> {
    Hmac::new_from_slice(token.expose().as_bytes())
        .map(|signer: Hmac<Sha256>| signer.chain_update(format!("rowdrift session until {expiry}")))
        .expect("HMAC takes a key of any length")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pass_holds_until_its_expiry_and_for_its_own_token_only() {
        let token = Secret::from("hush");
        let pass = issue(&token, 100);
        assert!(is_valid(&pass, &token, 99));

        assert!(!is_valid(&pass, &token, 100));
        assert!(!is_valid(&pass, &Secret::from("rotated"), 99));
        for altered in [
            &pass.replacen("100", "900", 1),
            &pass[..pass.len() - 2],
            "100.",
            "",
        ] {
            assert!(!is_valid(altered, &token, 99), "{altered}");
        }
    }
}
