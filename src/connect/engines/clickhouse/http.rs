//! Queries over ClickHouse's HTTP interface.

use std::sync::Arc;

use async_trait::async_trait;
use reqwest::{Client, Response};

use super::answer::{Answer, LONGEST_REMAINDER};
use super::errors;
use super::server::Server;
use super::session::Transport;
use super::settings::Change;
use crate::connect::sql::Texts;
use crate::connect::warehouse::https;
use crate::model::{Error, ErrorKind, Result};
use crate::secret::Secret;

/// The server keeps no session, so every request carries the account and the settings.
pub(super) struct Http {
    server: Arc<Server>,
    client: Client,
    password: Option<Secret>,
    settings: Vec<Change>,
    /// The ID of a query that may still be running.
    unfinished: Option<String>,
    reading: Option<(Response, Answer)>,
}

impl Http {
    pub(super) async fn new(server: &Arc<Server>, password: Option<&Secret>) -> Result<Self> {
        Ok(Self {
            client: server.client().await?,
            server: Arc::clone(server),
            password: password.cloned(),
            settings: Vec::new(),
            unfinished: None,
            reading: None,
        })
    }

    async fn post(&self, sql: String, id: &str) -> Result<Response> {
        let password = self.password.as_ref().map(Secret::expose);
        let request = (self.client.post(self.server.url.clone()))
            .basic_auth(&self.server.user, password)
            .query(&[("query_id", id)])
            .query(&self.settings)
            .body(sql);
        let sent = request.send().await;
        sent.map_err(|error| Error::new(ErrorKind::Connection, https::cause(error)))
    }
}

fn new_id() -> String {
    format!("rowdrift-{:032x}", fastrand::u128(..))
}

#[async_trait]
impl Transport for Http {
    async fn change(&mut self, settings: Vec<Change>) -> Result<()> {
        self.settings = settings;
        Ok(())
    }

    async fn start(&mut self, sql: &str) -> Result<()> {
        let id = self.unfinished.insert(new_id()).clone();
        let mut response = self.post(format!("{sql}\nFORMAT JSONCompact"), &id).await?;
        if response.status().is_success() {
            self.reading = Some((response, Answer::default()));
            return Ok(());
        }
        let mut body = Vec::new();
        while body.len() < LONGEST_REMAINDER
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend(chunk);
        }
        let body = String::from_utf8_lossy(&body);
        let error = match errors::exception_in(&body) {
            Some(error) => {
                self.unfinished = None;
                error
            }
            None => errors::of_status(response.status(), &body),
        };
        Err(if errors::refuses_login(response.status(), &body) {
            error.of_login()
        } else {
            error
        })
    }

    async fn next(&mut self) -> Result<Option<Texts>> {
        let Some((response, answer)) = &mut self.reading else {
            return Ok(None);
        };
        let end = match response.chunk().await {
            Ok(Some(chunk)) => match answer.take(&chunk) {
                Some(rows) => return Ok(Some(rows)),
                None => answer.end(None),
            },
            Ok(None) => answer.end(None),
            Err(error) => answer.end(Some(https::cause(error))),
        };
        self.reading = None;
        end?;
        self.unfinished = None;
        Ok(None)
    }

    /// Only some servers end a query because its client has left.
    async fn close(mut self: Box<Self>) {
        self.reading = None;
        if let Some(id) = &self.unfinished {
            let kill = format!("KILL QUERY WHERE query_id = '{id}' ASYNC");
            let answer = self.post(kill, &new_id()).await;
            if answer.is_ok_and(|answer| !answer.status().is_success()) {
                tracing::warn!("ClickHouse refused KILL QUERY, so an abandoned query may go on");
            }
        }
    }
}
