//! All the pairs of the daemon that holds the state, and what they share.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use indexmap::IndexMap;
use tokio::sync::Notify;

use super::slots::Slots;
use crate::alert::{Alert, Deliveries, Post};
use crate::changes::Feeds;
use crate::config::{Config, Pair, RunKind};
use crate::model::lock;
use crate::monitor::audits::Audits;
use crate::monitor::pair::PairMonitor;
use crate::monitor::pair::status::{DatabaseStatus, Status};
use crate::monitor::{Decision, Order, Refusal};
use crate::store::Store;

pub(crate) struct Fleet {
    pub audits: Audits,
    pub feeds: Feeds,
    pub post: Arc<Post>,
    pub(super) store: Arc<Store>,
    /// Rung when a listing differs from the one before.
    pub has_other_tables: Notify,
    settings: Mutex<Loaded>,
    /// In the configuration's order, which for a pipeline is the order of its hops.
    monitors: Mutex<IndexMap<String, Arc<PairMonitor>>>,
    /// By the receiver's name.
    deliveries: Mutex<BTreeMap<String, Arc<Deliveries>>>,
}

struct Loaded {
    config: Arc<Config>,
    runs: Arc<Slots>,
    sweeps: Arc<Slots>,
}

impl Fleet {
    pub fn new(config: Arc<Config>, store: Arc<Store>, post: Post) -> Self {
        post.configure(&config);
        let runs = Arc::new(Slots::new(config.max_concurrent_runs));
        let sweeps = Arc::new(Slots::new(config.max_concurrent_sweeps));
        Self {
            audits: Audits::new(&config),
            feeds: Feeds::default(),
            post: Arc::new(post),
            store,
            has_other_tables: Notify::new(),
            settings: Mutex::new(Loaded {
                config,
                runs,
                sweeps,
            }),
            monitors: Mutex::default(),
            deliveries: Mutex::default(),
        }
    }

    /// Of the pairs of tables.
    pub fn statuses(&self) -> Vec<Status> {
        self.statuses_where(|it| !it.pair.is_listing())
    }

    /// `pairs` are the [`Fleet::statuses`].
    pub fn databases<'a>(&self, pairs: &'a [Status]) -> Vec<DatabaseStatus<'a>> {
        let database = |listing: Status| DatabaseStatus {
            tables: pairs
                .iter()
                .filter(|it| it.pair.database == listing.pair.database)
                .collect(),
            listing,
        };
        self.statuses_where(|it| it.pair.is_listing())
            .into_iter()
            .map(database)
            .collect()
    }

    fn statuses_where(&self, is_wanted: impl Fn(&Status) -> bool) -> Vec<Status> {
        let monitors = lock(&self.monitors);
        monitors
            .values()
            .map(|it| it.status())
            .filter(is_wanted)
            .collect()
    }

    pub fn status(&self, pair: &str) -> Option<Status> {
        self.monitor(pair).map(|monitor| monitor.status())
    }

    /// Silences a pair, accepts its differences, or ends or lists such decisions.
    pub async fn carry_out(
        self: &Arc<Self>,
        pair: &str,
        order: Order,
    ) -> Result<Vec<Decision>, Refusal> {
        let monitor = self
            .monitor(pair)
            .ok_or_else(|| Refusal::Unknown(format!("there is no pair {pair}")))?;
        // A task of its own, so that a client that hangs up cannot leave it half done.
        let fleet = self.clone();
        let task = tokio::spawn(async move { monitor.carry_out(order, &fleet).await });
        task.await
            .map_err(|error| Refusal::NotStored(error.to_string()))?
    }

    pub fn deliveries(&self) -> BTreeMap<String, Arc<Deliveries>> {
        lock(&self.deliveries).clone()
    }

    /// Asks for a run now, or right after the one that is under way. False if the pair has no such run.
    pub fn request_run(&self, pair: &str, kind: RunKind) -> bool {
        self.monitor(pair)
            .is_some_and(|monitor| monitor.request_run(kind))
    }

    pub fn config(&self) -> Arc<Config> {
        lock(&self.settings).config.clone()
    }

    pub fn set_config(&self, config: Arc<Config>) {
        let mut settings = lock(&self.settings);
        let Loaded { runs, sweeps, .. } = &mut *settings;
        for (slots, size) in [
            (runs, config.max_concurrent_runs),
            (sweeps, config.max_concurrent_sweeps),
        ] {
            if slots.size != size {
                *slots = Arc::new(Slots::new(size));
            }
        }
        let receivers = &config.receivers;
        lock(&self.deliveries).retain(|name, _| receivers.iter().any(|it| it.name == *name));
        self.post.configure(&config);
        settings.config = config;
    }

    /// Sweeps have slots of their own, so that however long they take, they hold up no other run.
    pub fn slots(&self, kind: RunKind) -> Arc<Slots> {
        let settings = lock(&self.settings);
        match kind {
            RunKind::Scheduled => settings.runs.clone(),
            RunKind::KeySweep | RunKind::Sweep => settings.sweeps.clone(),
        }
    }

    pub fn monitor(&self, pair: &str) -> Option<Arc<PairMonitor>> {
        lock(&self.monitors).get(pair).cloned()
    }

    pub(super) fn monitors(&self) -> Vec<Arc<PairMonitor>> {
        lock(&self.monitors).values().cloned().collect()
    }

    pub(super) fn set_monitors(&self, monitors: IndexMap<String, Arc<PairMonitor>>) {
        *lock(&self.monitors) = monitors;
    }

    pub(super) fn deliveries_of(&self, receiver: &str) -> Arc<Deliveries> {
        lock(&self.deliveries)
            .entry(receiver.to_owned())
            .or_default()
            .clone()
    }

    /// The firing alerts that a receiver has had, of the audits and of the pairs that are `wanted`.
    pub fn firing_for(&self, receiver_id: &str, wanted: impl Fn(&Status) -> bool) -> Vec<Alert> {
        self.statuses_where(wanted)
            .iter()
            .flat_map(|status| status.state.firing.told_to(receiver_id))
            .cloned()
            .chain(self.audits.firing_for(receiver_id))
            .collect()
    }

    /// The hops before this one in its pipeline, in order.
    pub fn earlier_hops(&self, hop: &Pair) -> Vec<Status> {
        let monitors = lock(&self.monitors);
        let place = hop.pipeline.as_ref().and(monitors.get_index_of(&hop.name));
        let before = monitors[..place.unwrap_or(0)]
            .values()
            .rev()
            .map(|it| it.status());
        let mut hops = Vec::from_iter(before.take_while(|it| it.pair.pipeline == hop.pipeline));
        hops.reverse();
        hops
    }
}
