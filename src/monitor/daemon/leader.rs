//! The tasks of the daemon that holds the state, and how a configuration starts and stops them.

use std::collections::{HashMap, HashSet};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use chrono::Utc;
use indexmap::IndexMap;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::fleet::Fleet;
use super::requests;
use crate::alert::{Courier, Post};
use crate::config::{Audit, BREACHED, Config, Pair, Receiver, Role, RunKind, STALE, UNVERIFIED};
use crate::monitor::ledger::{Entry, Ledger};
use crate::monitor::pair::PairMonitor;
use crate::monitor::pair::history::RunRecord;
use crate::monitor::pair::state::PairState;
use crate::monitor::schedule::clock::ClockWatch;
use crate::monitor::schedule::lane::{Lane, StartUp};
use crate::monitor::schedule::timer::Timer;
use crate::monitor::{Decision, Status, Time, audits, page_of};
use crate::store::{Batch, RunSelection, Store, Topic};

const REVIEW_EVERY: Duration = Duration::from_millis(500);
const PRUNE_EVERY: Duration = Duration::from_secs(3_600);

pub(crate) struct Leader {
    pub fleet: Arc<Fleet>,
    pub store: Arc<Store>,
    timer: Arc<Timer>,
    /// The configuration that was last applied, without the tables of its databases.
    file: Option<Arc<Config>>,
    /// By pair.
    lanes: HashMap<String, Tasks>,
    /// The audits that have `auto_publish`.
    publishers: Vec<(Arc<Audit>, Tasks)>,
    couriers: Vec<(Receiver, Tasks)>,
    /// Stopped during a reload, so that it cannot review a pair that has just been retired.
    reviews: Tasks,
    pruning: Tasks,
}

impl Leader {
    /// It does nothing until it is given a configuration to apply.
    pub fn new(
        store: Store,
        config: Arc<Config>,
        timer: Arc<Timer>,
        address: SocketAddr,
    ) -> Result<Self> {
        let store = Arc::new(store);
        let fleet = Arc::new(Fleet::new(
            config,
            store.clone(),
            Post::new(store.clone(), address)?,
        ));
        Ok(Self {
            fleet,
            store,
            timer,
            file: None,
            lanes: HashMap::new(),
            publishers: Vec::new(),
            couriers: Vec::new(),
            reviews: Tasks::default(),
            pruning: Tasks::default(),
        })
    }

    /// Runs that the new configuration does not touch, such as a long sweep, carry on.
    pub async fn apply(&mut self, file: Arc<Config>) -> Result<()> {
        let config = self.with_known_tables(&file).await?;
        let is_same_file =
            (self.file.replace(file.clone())).is_some_and(|it| Arc::ptr_eq(&it, &file));
        let unaffected = unaffected_pairs(&self.fleet.config(), &config);
        let affected = self
            .lanes
            .extract_if(|name, _| !unaffected.contains(name))
            .map(|(_, tasks)| tasks);
        let changed = (self.publishers).extract_if(.., |(audit, _)| !config.audits.contains(audit));
        let changed = changed.map(|(_, tasks)| tasks);
        let reviews = std::mem::take(&mut self.reviews);
        Tasks::stop_all(affected.chain(changed).chain([reviews]).collect()).await;
        // Before anything is queued for an address that is back, which its heir would otherwise take.
        self.store.register(&config.receivers).await?;
        self.fleet.set_config(config.clone());

        self.load_monitors(&config).await?;
        for (pair, monitor) in config.pairs.iter().zip(self.fleet.monitors()) {
            // One new table is no reason to write the state of thousands.
            if !is_same_file || !unaffected.contains(&pair.name) {
                monitor.configure(pair.clone(), &self.fleet).await?;
            }
        }
        requests::answer_all(&self.fleet).await?;
        self.start_lanes();
        self.start_audits(&config).await?;
        self.restart_couriers(&config.receivers).await;
        if self.pruning.tracker.is_empty() {
            self.pruning.spawn(|stop| prune(self.fleet.clone(), stop));
        }
        self.reviews
            .spawn(|stop| requests::watch(self.fleet.clone(), stop));
        self.reviews.spawn(|stop| review(self.fleet.clone(), stop));
        Ok(())
    }

    pub async fn stop(self) {
        let mut all = Vec::from_iter(self.lanes.into_values());
        all.extend(self.couriers.into_iter().map(|(_, tasks)| tasks));
        all.extend(self.publishers.into_iter().map(|(_, tasks)| tasks));
        all.extend([self.reviews, self.pruning]);
        Tasks::stop_all(all).await;
        self.fleet.feeds.close().await;
        self.fleet.audits.close().await;
        self.store.close().await;
    }

    /// Adds each database's listing, and a pair for each table that it has found. So a restart needs no listing.
    async fn with_known_tables(&self, file: &Arc<Config>) -> Result<Arc<Config>> {
        if file.databases.is_empty() {
            return Ok(file.clone());
        }
        let (mut config, stored) = (Config::clone(file), self.store.pairs::<PairState>().await?);
        for database in &file.databases {
            let tables = stored
                .readable
                .get(&database.name)
                .and_then(|it| it.tables.as_ref());
            let pairs = database.pairs(tables.into_iter().flatten());
            config
                .pairs
                .extend([database.listing()].into_iter().chain(pairs).map(Arc::new));
        }
        Ok(Arc::new(config))
    }

    /// Brings new pairs in from the store, and retires those that are stored but no longer configured.
    async fn load_monitors(&self, config: &Config) -> Result<()> {
        let mut stored = self.store.pairs::<PairState>().await?;
        let (mut monitors, silences) = (IndexMap::new(), requests::silences(&self.store).await?);
        for pair in &config.pairs {
            let state = stored.readable.remove(&pair.name);
            let monitor = match self.fleet.monitor(&pair.name) {
                Some(monitor) => monitor,
                None => Arc::new(self.restore(pair, state, &silences).await?),
            };
            monitors.insert(pair.name.clone(), monitor);
        }
        self.fleet.set_monitors(monitors);

        let (mut batch, now) = (Batch::default(), Utc::now());
        // Until a database has been listed, none of its tables is known to be gone.
        let may_exist = |name: &str| {
            let listing = config
                .database_of(name)
                .and_then(|it| self.fleet.status(&it.name));
            listing.is_some_and(|it| it.state.tables.is_none())
        };
        stored
            .readable
            .retain(|name, it| !it.schedules.is_empty() && !may_exist(name));
        for (name, mut state) in stored.readable {
            tracing::info!(pair = name, "the pair has left the configuration");
            state.retire(now);
            if let Some(breach) = state.breach.take() {
                let record = breach.end_as("the pair left the configuration", now);
                batch.note(&page_of(&name), Topic::Breach, &record, now);
            }
            for alert in [BREACHED, STALE, UNVERIFIED] {
                let summary = format!("{name} is no longer monitored");
                state.firing.resolve(alert, summary, &mut batch, now);
            }
            batch.save_pair(&name, &state, now);
        }
        self.fleet.post.commit(batch).await
    }

    async fn restore(
        &self,
        pair: &Arc<Pair>,
        state: Option<PairState>,
        silences: &[(String, Decision)],
    ) -> Result<PairMonitor> {
        let now = Utc::now();
        let mut state = match state {
            Some(state) => state,
            None => self
                .last_known_breach(pair)
                .await?
                .map(PairState::breached_and_lost)
                .unwrap_or_default(),
        };
        // Asked for while no daemon ran, they must be known before the pair is first judged.
        let own = silences.iter().filter(|(name, _)| *name == pair.name);
        state
            .decisions
            .extend(own.map(|(_, silence)| silence.clone()));
        let restored = |entry: Entry| Ok(entry.restored(now)?);
        let entries = self.store.unresolved(&pair.name, restored).await?;
        if entries.has_lost_some {
            state.rebuild();
        }
        let ledger = Ledger::restore(entries.readable, state.untracked.clone());
        Ok(PairMonitor::new(pair.clone(), state, ledger, now))
    }

    /// For a pair without a state, which is new or was damaged.
    async fn last_known_breach(&self, pair: &Pair) -> Result<Option<Time>> {
        let runs = self.store.runs(&pair.name, RunSelection::default()).await?;
        let last = runs.into_iter().find_map(|run| match run.detail {
            RunRecord::Succeeded(detail) => Some(detail.breached.then_some(run.finished)),
            RunRecord::Failed { .. } => None,
        });
        Ok(last.flatten())
    }

    fn start_lanes(&mut self) {
        let mut start_up = StartUp::at(Utc::now());
        for monitor in self.fleet.monitors() {
            let Status { pair, state, .. } = monitor.status();
            if self.lanes.contains_key(&pair.name) || pair.role == Role::Awaited {
                continue;
            }
            let (tasks, fleet) = (Tasks::default(), self.fleet.clone());
            for (&kind, schedule) in &pair.schedules {
                let stored = state.next_turn(&pair, kind);
                let is_due = state.has_unstored_keys(kind)
                    || state.unfinished.contains_key(&kind)
                    || pair.is_listing()
                    || pair.follows && kind == RunKind::Scheduled;
                let stored = stored.filter(|_| !is_due);
                let first_turn = match pair.is_followed() && kind == RunKind::Sweep {
                    // Its first turn calls for one.
                    true => schedule.turn_after(Utc::now()),
                    false => start_up.first_turn(schedule, stored),
                };
                let lane = Lane {
                    monitor: monitor.clone(),
                    kind,
                    schedule: schedule.clone(),
                    fleet: fleet.clone(),
                    timer: self.timer.clone(),
                };
                tasks.spawn(|stop| lane.run(first_turn, stop));
            }
            if pair.role == Role::Comparing {
                tasks.spawn(|stop| async move { monitor.watch(&fleet, &stop).await });
            }
            self.lanes.insert(pair.name.clone(), tasks);
        }
    }

    async fn start_audits(&mut self, config: &Config) -> Result<()> {
        let fleet = &self.fleet;
        (fleet.audits.configure(config, &self.store, &fleet.post)).await?;
        if !config.audits.is_empty() {
            self.reviews
                .spawn(|stop| audits::watch(fleet.clone(), stop));
            (self.reviews).spawn(|stop| audits::release_settled(fleet.clone(), stop));
        }
        for audit in &config.audits {
            let is_running = self.publishers.iter().any(|(running, _)| running == audit);
            if audit.auto_publish.is_some() && !is_running {
                let (tasks, fleet, timer) = (Tasks::default(), fleet.clone(), self.timer.clone());
                tasks.spawn(|stop| audits::publish_on_schedule(fleet, audit.clone(), timer, stop));
                self.publishers.push((audit.clone(), tasks));
            }
        }
        Ok(())
    }

    async fn restart_couriers(&mut self, receivers: &[Receiver]) {
        let changed = self
            .couriers
            .extract_if(.., |(receiver, _)| !receivers.contains(receiver));
        Tasks::stop_all(changed.map(|(_, tasks)| tasks).collect()).await;
        for receiver in receivers {
            if self.couriers.iter().any(|(running, _)| running == receiver) {
                continue;
            }
            let (fleet, pairs, id) = (self.fleet.clone(), self.fleet.clone(), receiver.id.clone());
            let courier = Courier {
                receiver: receiver.clone(),
                post: fleet.post.clone(),
                deliveries: fleet.deliveries_of(&receiver.name),
                firing: Box::new(move || fleet.firing_for(&id, |it| it.state.may_alert())),
                is_silenced: Box::new(move |alert| {
                    let status = alert.labels.get("pair").and_then(|pair| pairs.status(pair));
                    status.is_some_and(|it| !it.state.may_alert())
                }),
            };
            let tasks = Tasks::default();
            tasks.spawn(|stop| courier.run(stop));
            self.couriers.push((receiver.clone(), tasks));
        }
    }
}

/// The pairs whose runs would do just the same under either configuration.
fn unaffected_pairs(old: &Config, new: &Config) -> HashSet<String> {
    let before: HashMap<_, _> = old.pairs.iter().map(|it| (&it.name, it)).collect();
    let runs_alike = |pair: &&Arc<Pair>| {
        let same_connections = pair.comparison.sides().iter().all(|side| {
            old.connections.get(&side.connection) == new.connections.get(&side.connection)
        });
        before.get(&pair.name).is_some_and(|before| {
            same_connections
                && before.comparison == pair.comparison
                && before.schedules == pair.schedules
                && before.follows == pair.follows
                && before.role == pair.role
        })
    };
    let unaffected = new.pairs.iter().filter(runs_alike);
    unaffected.map(|pair| pair.name.clone()).collect()
}

async fn review(fleet: Arc<Fleet>, stop: CancellationToken) {
    let mut clock = ClockWatch::new(Utc::now());
    while let Some(()) = stop.run_until_cancelled(sleep(REVIEW_EVERY)).await {
        let now = Utc::now();
        if let Some(direction) = clock.look(now) {
            tracing::warn!(?direction, "the clock has jumped");
            for monitor in fleet.monitors() {
                monitor.call_for_review();
            }
        }
        // While the state is locked, each review takes seconds.
        for monitor in fleet.monitors().iter().take_while(|_| !stop.is_cancelled()) {
            monitor.review_if_due(&fleet, now).await;
        }
    }
}

async fn prune(fleet: Arc<Fleet>, stop: CancellationToken) {
    while !stop.is_cancelled() {
        let config = fleet.config();
        let watched: HashSet<&str> = config.pairs.iter().map(|pair| pair.name.as_str()).collect();
        let is_wanted = |id: &str| {
            config.receivers.iter().any(|it| it.id == id)
                || !fleet.firing_for(id, |_| true).is_empty()
        };
        let pruned = async {
            fleet
                .store
                .prune_queues(fleet.post.horizon(), is_wanted)
                .await?;
            (fleet
                .store
                .prune(Utc::now() - config.retention, |pair| watched.contains(pair)))
            .await
        };
        if let Some(Err(error)) = stop.run_until_cancelled(pruned).await {
            tracing::warn!("cannot delete old history: {error:#}");
        }
        let pause = config.retention.clamp(Duration::from_secs(1), PRUNE_EVERY);
        stop.run_until_cancelled(sleep(pause)).await;
    }
}

/// Tasks that are asked to stop and then waited for, never aborted: one may be in the middle of a commit.
#[derive(Default)]
struct Tasks {
    stop: CancellationToken,
    tracker: TaskTracker,
}

impl Tasks {
    fn spawn<F: Future<Output = ()> + Send + 'static>(
        &self,
        task: impl FnOnce(CancellationToken) -> F,
    ) {
        self.tracker.spawn(task(self.stop.clone()));
    }

    async fn stop_all(all: Vec<Self>) {
        for tasks in &all {
            tasks.stop.cancel();
            tasks.tracker.close();
        }
        for tasks in &all {
            tasks.tracker.wait().await;
        }
    }
}
