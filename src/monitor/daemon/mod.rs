//! The life of the process: standing by, leading, reloading and stopping.

pub(super) mod fleet;
mod history;
mod leader;
pub(super) mod requests;
pub(super) mod slots;

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::schedule::timer::Timer;
use crate::config::Config;
use crate::model::lock;
use crate::store::{self, Store};
use fleet::Fleet;
use leader::Leader;

const POLL_EVERY: Duration = Duration::from_secs(1);
/// A leader whose session was cut notices at its next heartbeat. It gets that long to stop its runs.
const HANDOVER: Duration = Duration::from_secs(2);

pub(crate) struct Daemon {
    config: Mutex<Arc<Config>>,
    /// Locked for the length of a reload or a change of role.
    leader: tokio::sync::Mutex<Option<Leader>>,
    /// The leader's fleet, within reach of a scrape that must not wait.
    fleet: Mutex<Option<Arc<Fleet>>>,
    /// The bytes that were last loaded, or tried.
    content: Mutex<Vec<u8>>,
    ready: AtomicBool,
    last_reload_succeeded: AtomicBool,
}

impl Daemon {
    /// `content` is what `config` was parsed from.
    pub fn new(config: Config, content: Vec<u8>) -> Arc<Self> {
        Arc::new(Self {
            config: Mutex::new(Arc::new(config)),
            leader: tokio::sync::Mutex::default(),
            fleet: Mutex::default(),
            content: Mutex::new(content),
            ready: AtomicBool::new(false),
            last_reload_succeeded: AtomicBool::new(true),
        })
    }

    pub fn config(&self) -> Arc<Config> {
        lock(&self.config).clone()
    }

    /// `None` on a standby.
    pub fn fleet(&self) -> Option<Arc<Fleet>> {
        lock(&self.fleet).clone()
    }

    /// Whether it leads and can write its state, or stands by with the store in reach.
    pub fn is_ready(&self) -> bool {
        self.ready.load(Relaxed) && self.fleet().is_none_or(|fleet| fleet.post.is_open())
    }

    pub fn last_reload_succeeded(&self) -> bool {
        self.last_reload_succeeded.load(Relaxed)
    }

    /// Runs until `stop`. Fails only if the state cannot be used at start-up, or is from a newer version.
    /// `address` is where its pages are served.
    pub async fn run(
        self: &Arc<Self>,
        address: SocketAddr,
        stop: &CancellationToken,
    ) -> Result<()> {
        log_warnings(&self.config());
        let watcher = tokio::spawn(self.clone().watch_file());
        let result = self.lead_or_stand_by(address, stop).await;
        watcher.abort();
        self.config().close().await;
        result
    }

    async fn lead_or_stand_by(&self, address: SocketAddr, stop: &CancellationToken) -> Result<()> {
        let timer = Arc::new(Timer::start().await?);
        let mut starting = true;
        while let Some(acquired) = stop
            .run_until_cancelled(Store::acquire(&self.config().state))
            .await
        {
            let result = match acquired {
                Ok(Some(store)) => {
                    if !starting {
                        stop.run_until_cancelled(sleep(HANDOVER)).await;
                    }
                    self.lead(store, &timer, address, stop).await
                }
                Ok(None) => {
                    if !self.ready.swap(true, Relaxed) {
                        tracing::info!("another daemon holds the state; standing by");
                    }
                    Ok(())
                }
                Err(error) => Err(error),
            };
            match result {
                Err(error) if starting || store::is_too_new(&error) => return Err(error),
                Err(error) => {
                    self.ready.store(false, Relaxed);
                    tracing::error!("{error:#}");
                }
                Ok(()) => {}
            }
            starting = false;
            stop.run_until_cancelled(sleep(POLL_EVERY)).await;
        }
        Ok(())
    }

    /// Returns at `stop`, or when the store is lost.
    async fn lead(
        &self,
        store: Store,
        timer: &Arc<Timer>,
        address: SocketAddr,
        stop: &CancellationToken,
    ) -> Result<()> {
        let mut role = self.leader.lock().await;
        let config = self.config();
        let leader = role.insert(Leader::new(store, config.clone(), timer.clone(), address)?);
        let started = leader.apply(config.clone()).await;
        let (store, fleet) = (leader.store.clone(), leader.fleet.clone());
        drop(role);

        if started.is_ok() {
            *lock(&self.fleet) = Some(fleet.clone());
            self.ready.store(true, Relaxed);
            tracing::info!(
                pairs = config.pairs.len(),
                databases = config.databases.len(),
                audits = config.audits.len(),
                receivers = config.receivers.len(),
                "monitoring"
            );
            drop(config);
            let lost = CancellationToken::new();
            let hold = async {
                stop.run_until_cancelled(store.until_lost()).await;
                lost.cancel();
            };
            let follow_listings = async {
                while let Some(()) = lost
                    .run_until_cancelled(fleet.has_other_tables.notified())
                    .await
                {
                    let mut role = self.leader.lock().await;
                    apply(&mut role, self.config()).await;
                }
            };
            tokio::join!(hold, follow_listings);
        }
        self.ready.store(false, Relaxed);
        *lock(&self.fleet) = None;
        if let Some(leader) = self.leader.lock().await.take() {
            leader.stop().await;
        }
        started
    }

    /// Reads the file again. If it is bad, the running configuration stays.
    pub async fn reload(self: &Arc<Self>) -> Result<()> {
        // A task of its own, so that a client that hangs up cannot leave a reload half done.
        let daemon = self.clone();
        let task = tokio::spawn(async move {
            let result = daemon.load_and_apply().await;
            daemon.last_reload_succeeded.store(result.is_ok(), Relaxed);
            match &result {
                Ok(()) => tracing::info!(
                    pairs = daemon.config().pairs.len(),
                    "configuration reloaded"
                ),
                Err(error) => tracing::error!(
                    "the configuration was not reloaded, and the old one stays: {error:#}"
                ),
            }
            result
        });
        task.await?
    }

    async fn load_and_apply(&self) -> Result<()> {
        let mut role = self.leader.lock().await;
        let old = self.config();
        let content = Config::read(&old.path)?;
        lock(&self.content).clone_from(&content);
        let mut new = Config::parse(&old.path, &content)?;
        if new.listen != old.listen || new.state != old.state {
            let path = old.path.display();
            bail!("{path}: a change to `listen` or `state` needs a restart");
        }
        log_warnings(&new);

        let mut unused = Vec::new();
        for (name, running) in &old.connections {
            match new.connections.get_mut(name) {
                // Keeps its pool, and with it the limit on connections and the counters.
                Some(connection) if connection == running => *connection = running.clone(),
                _ => unused.push(running.database.clone()),
            }
        }
        let new = Arc::new(new);
        *lock(&self.config) = new.clone();
        apply(&mut role, new).await;
        for database in unused {
            tokio::spawn(async move { database.close().await });
        }
        Ok(())
    }

    /// Compares content, which sees a swapped symbolic link as well as an edit, on any file system.
    async fn watch_file(self: Arc<Self>) {
        let path = self.config().path.clone();
        let mut previous = None;
        loop {
            sleep(POLL_EVERY).await;
            let content = tokio::fs::read(&path).await.ok();
            // A file that is half written can be valid and lack pairs, so it must hold still for a poll.
            let is_new = |content: &Vec<u8>| *content != *lock(&self.content);
            if content == previous && content.as_ref().is_some_and(is_new) {
                self.reload().await.ok();
            }
            previous = content;
        }
    }
}

/// If that fails, the file is good and the store is not. Stepping down starts over from what was committed.
async fn apply(role: &mut Option<Leader>, config: Arc<Config>) {
    if let Some(leader) = role
        && let Err(error) = leader.apply(config).await
    {
        tracing::error!("{error:#}");
        leader.store.close().await;
    }
}

fn log_warnings(config: &Config) {
    for warning in config.warnings() {
        tracing::warn!("{warning}");
    }
}
