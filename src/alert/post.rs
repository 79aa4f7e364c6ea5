//! What all couriers share.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use reqwest::Client;
use tokio::sync::watch;

use crate::config::Config;
use crate::model::lock;
use crate::store::{Batch, SHORTEST_KEEPING, Store};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

/// The queue, a bell that rings when it grows, and an HTTP client.
pub(crate) struct Post {
    pub(super) store: Arc<Store>,
    pub(super) bell: watch::Sender<()>,
    pub(super) client: Client,
    listens_at: SocketAddr,
    /// The configuration's `external_url` and `retention`.
    settings: Mutex<(Option<String>, Duration)>,
}

impl Post {
    pub fn new(store: Arc<Store>, listens_at: SocketAddr) -> Result<Self> {
        let client = Client::builder()
            .user_agent(concat!("rowdrift/", env!("CARGO_PKG_VERSION")))
            .timeout(REQUEST_TIMEOUT)
            // A redirect would turn the POST into a GET that succeeds and delivers nothing.
            .redirect(reqwest::redirect::Policy::none())
            .build()
            .context("cannot set up the HTTP client for alerts")?;
        Ok(Self {
            store,
            bell: watch::Sender::new(()),
            client,
            listens_at,
            settings: Mutex::new((None, Duration::ZERO)),
        })
    }

    pub fn configure(&self, config: &Config) {
        *lock(&self.settings) = (config.external_url.clone(), config.retention);
    }

    /// Where the pages are. A forwarded port leads to a daemon that listens on every interface.
    pub(super) fn root(&self) -> String {
        let own = || match self.listens_at {
            any if any.ip().is_unspecified() => format!("http://localhost:{}", any.port()),
            address => format!("http://{address}"),
        };
        lock(&self.settings).0.clone().unwrap_or_else(own)
    }

    /// What ended before this is no longer news.
    pub fn horizon(&self) -> DateTime<Utc> {
        Utc::now() - lock(&self.settings).1.max(SHORTEST_KEEPING)
    }

    /// False while no alert can be queued.
    pub fn is_open(&self) -> bool {
        self.store.takes_writes()
    }

    /// Commits a batch, and wakes the couriers if it holds messages.
    pub async fn commit(&self, batch: Batch) -> Result<()> {
        let has_messages = batch.has_messages();
        self.store.commit(batch).await?;
        if has_messages {
            self.bell.send_replace(());
        }
        Ok(())
    }
}
