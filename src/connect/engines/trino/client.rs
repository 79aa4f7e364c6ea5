//! Single requests to a coordinator: TLS, credentials, and trying again.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, Utc};
use reqwest::header::{AUTHORIZATION, HeaderValue, RETRY_AFTER};
use reqwest::{Method, Response, StatusCode};
use url::Url;

use super::server::{Account, Server};
use crate::connect::Backoff;
use crate::connect::warehouse::https::{self, cause};
use crate::model::{Error, ErrorKind, Result};
use crate::secret::{Scrubber, Secret};
use crate::text::shorten;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Trino answers each request within seconds, however long the query takes.
const SILENCE: Duration = Duration::from_secs(60);
/// How long a busy gateway or a broken connection is waited for.
const PATIENCE: Duration = Duration::from_secs(60);
/// Trino's pages have about a megabyte, unless one row has more.
const LARGEST_PAGE: usize = 1 << 30;
const LONGEST_EXCERPT: usize = 200;

pub(super) struct Client {
    pub server: Arc<Server>,
    http: reqwest::Client,
}

/// Why a request failed.
struct Failure {
    error: Error,
    /// Set if another try may succeed: how long the server wants to be left alone.
    pause: Option<Duration>,
}

impl Client {
    pub(super) async fn new(server: Arc<Server>, password: Option<&Secret>) -> Result<Self> {
        let has_tls = server.origin.scheme() == "https";
        let mut headers = server.headers.clone();
        let password = password.filter(|password| !password.expose().is_empty());
        let credentials = match (&server.account, password) {
            (Account::Bearer(Some(token)), _) | (Account::Bearer(None), Some(token)) => {
                Some(("Bearer", token.clone()))
            }
            (Account::User(user), Some(password)) => {
                let pair = format!("{user}:{}", password.expose());
                Some(("Basic", BASE64_STANDARD.encode(pair).into()))
            }
            (_, None) => None,
        };
        if let Some((scheme, secret)) = credentials {
            let mut value = HeaderValue::from_str(&format!("{scheme} {}", secret.expose()))
                .map_err(|_| Error::invalid("the token has a control character"))?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
            server.scrubber.add(secret.expose());
        }
        let has_credentials = headers.contains_key(AUTHORIZATION);

        // The file is read for each session, so that a new authority needs no restart.
        let http = https::client(has_tls, server.authority.as_deref())
            .await?
            .default_headers(headers)
            .https_only(has_credentials)
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(SILENCE)
            .build();
        let http = http.map_err(|error| Error::invalid(cause(error)).at("cannot set up TLS"))?;
        Ok(Self { server, http })
    }

    /// Hands in a statement. Trino runs it only when its first link is followed, so sending it
    /// twice does no harm.
    pub(super) async fn submit(&self, sql: &str) -> Result<Vec<u8>> {
        let mut url = self.server.origin.clone();
        url.set_path("/v1/statement");
        self.insist(Method::POST, &url, sql).await
    }

    /// Follows a link. Trino keeps the last page, so asking twice loses no row.
    pub(super) async fn follow(&self, link: &Url) -> Result<Vec<u8>> {
        self.insist(Method::GET, link, "").await
    }

    pub(super) async fn cancel(&self, link: &Url) -> Result<()> {
        loop {
            let Err(failure) = self.send(Method::DELETE, link, "").await else {
                return Ok(());
            };
            let Some(pause) = failure.pause else {
                return Err(failure.error);
            };
            // The pool limits how long this goes on.
            tokio::time::sleep(pause.max(Duration::from_millis(100))).await;
        }
    }

    async fn insist(&self, method: Method, url: &Url, body: &str) -> Result<Vec<u8>> {
        let patience = PATIENCE.min(self.server.statement_timeout / 2);
        let mut backoff = Backoff::new(patience);
        loop {
            match self.send(method.clone(), url, body).await {
                Ok(page) => return Ok(page),
                Err(Failure { error, pause }) => match pause {
                    Some(pause) if pause <= patience && backoff.wait(&error).await => {
                        tokio::time::sleep(pause).await;
                    }
                    _ => return Err(error),
                },
            }
        }
    }

    async fn send(&self, method: Method, url: &Url, body: &str) -> Result<Vec<u8>, Failure> {
        let (label, is_first) = (&self.server.label, method == Method::POST);
        let broken = |error: reqwest::Error| {
            let is_unsent = is_first && error.is_connect();
            let place = match error.is_connect() {
                true => "cannot connect to",
                false => "lost the connection to",
            };
            let error =
                Error::new(ErrorKind::Connection, cause(error)).at(format_args!("{place} {label}"));
            Failure {
                // Whether a server that was never there is waited for is the pool's choice.
                pause: (method == Method::GET).then_some(Duration::ZERO),
                error: if is_unsent { error.unsent() } else { error },
            }
        };
        let mut request = self.http.request(method.clone(), url.clone());
        let properties = self.server.properties().join(",");
        if !properties.is_empty() {
            request = request.header("x-trino-session", properties);
        }
        if is_first {
            request = request.body(body.to_owned());
        }
        let mut response = request.send().await.map_err(broken)?;
        let mut page = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            if page.len() + chunk.len() > LARGEST_PAGE {
                let error = Error::new(ErrorKind::Query, "Trino sent a page of more than 1 GiB");
                return Err(Failure { error, pause: None });
            }
            page.extend_from_slice(&chunk);
        }
        match response.status() {
            StatusCode::OK => Ok(page),
            // The query is over, by this request or before it.
            StatusCode::NO_CONTENT | StatusCode::NOT_FOUND | StatusCode::GONE
                if method == Method::DELETE =>
            {
                Ok(page)
            }
            _ => Err(self.refusal(&response, &page, is_first)),
        }
    }

    fn refusal(&self, response: &Response, body: &[u8], is_first: bool) -> Failure {
        let status = response.status();
        let is_busy = matches!(status.as_u16(), 429 | 502..=504);
        let (kind, meaning) = match status.as_u16() {
            401 | 403 => (ErrorKind::Denied, "refused the account"),
            300..=399 => (ErrorKind::Invalid, "redirects, which is not followed"),
            404 | 410 if !is_first => (ErrorKind::Connection, "has lost the query"),
            _ if is_busy => (ErrorKind::Connection, "is not available"),
            _ => (ErrorKind::Query, "refused the request"),
        };
        let (label, excerpt) = (&self.server.label, excerpt(body, &self.server.scrubber));
        let error = Error::new(kind, format!("{label} {meaning}: HTTP {status}{excerpt}"));
        Failure {
            error: if status == StatusCode::UNAUTHORIZED {
                error.of_login()
            } else {
                error
            },
            pause: is_busy.then(|| asked_pause(response).unwrap_or_default()),
        }
    }
}

/// The first line of an explanation in plain text. A retry logs it, so it cannot wait for the pool to scrub it.
fn excerpt(body: &[u8], scrubber: &Scrubber) -> String {
    let text = scrubber.scrub(&String::from_utf8_lossy(body));
    match text.trim().lines().next() {
        Some(line) if !line.starts_with('<') => {
            let line = line.replace(char::is_control, "");
            format!(": {}", shorten(&line, LONGEST_EXCERPT))
        }
        _ => String::new(),
    }
}

/// `Retry-After` holds seconds or a date.
fn asked_pause(response: &Response) -> Option<Duration> {
    let asked = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    asked.parse().map(Duration::from_secs).ok().or_else(|| {
        let until = DateTime::parse_from_rfc2822(asked).ok()?;
        (until.to_utc() - Utc::now()).to_std().ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::connect::Database;

    #[tokio::test]
    async fn an_explanation_that_echoes_the_credentials_is_quoted_without_them() {
        let settings = Database::new("trino://me:hunter2@h/c").unwrap().settings;
        let server = Arc::new(Server::new(&settings).unwrap());
        let password = settings.password().await.unwrap();
        Client::new(server, password.as_ref()).await.unwrap();
        let basic = BASE64_STANDARD.encode("me:hunter2");
        let echo = excerpt(
            format!("no hunter2 in {basic}\nmore").as_bytes(),
            &settings.scrubber,
        );
        assert_eq!(echo, ": no *** in ***");
    }
}
