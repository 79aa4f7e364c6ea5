//! One pair in a running daemon. Its figures and alerts are made anew from its ledger, committed, and only then published.

mod causes;
mod compare;
pub(super) mod decisions;
pub(super) mod history;
mod listing;
pub(super) mod message;
pub(super) mod observe;
pub(super) mod repair;
pub(super) mod review;
mod run;
mod silence;
pub(super) mod state;
pub(super) mod status;
mod turn;
mod watch;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use chrono::Utc;
use serde_json::json;
use tokio::sync::Notify;

use super::daemon::fleet::Fleet;
use super::follow::Backlog;
use super::ledger::{Ledger, Listed, Listing};
use super::schedule::clock::ClockWatch;
use super::schedule::unfinished::Unfinished;
use super::{Figures, Time, Upstream, after, moment};
use crate::changes::Follower;
use crate::config::{Config, NamedSide, Pair, Role, RunKind, digest};
use crate::connect::Relation;
use crate::diff::{Lookout, QuietRuns};
use crate::model::lock;
use crate::store::Batch;
use causes::Causes;
use history::RunOutcome;
use review::Review;
use run::OpenRun;
use state::PairState;
use status::{Activity, Status};

const RETRY_REVIEW_AFTER: Duration = Duration::from_secs(10);

pub(crate) struct PairMonitor {
    status: Mutex<Status>,
    /// Held by whoever changes the pair, but not while a run reads the databases.
    working: tokio::sync::Mutex<Working>,
    /// By [`RunKind`]: rung to ask for a run out of turn.
    bells: [Notify; 3],
    /// A scheduled run has been asked for since the last turn began.
    is_requested: AtomicBool,
    has_run: Notify,
    /// Held while a repair script is written.
    repairing: tokio::sync::Mutex<()>,
    /// Locked before `working`.
    follower: tokio::sync::Mutex<Follower>,
    sweeps: tokio::sync::watch::Sender<turn::Sweeps>,
    /// Ahead of the state's, until that is next saved.
    unfinished: Mutex<BTreeMap<RunKind, Unfinished>>,
    quiet_runs: Arc<QuietRuns>,
}

struct Working {
    ledger: Ledger,
    backlog: Backlog,
    causes: Causes,
    /// The last run's, until the watch takes it.
    lookout: Option<Lookout>,
    open_runs: BTreeMap<RunKind, OpenRun>,
    /// Since when the pair has had the chance to run, and which of its schedules it has tried.
    watched_since: Time,
    attempted: BTreeSet<RunKind>,
    /// When the main schedule last left a record of a success.
    recorded_at: Option<Time>,
    clock: ClockWatch,
}

impl Working {
    /// Reads the clock. Time that it has skipped was no chance for a run, nor for a row to be copied.
    fn now(&mut self) -> Time {
        let now = Utc::now();
        if self.clock.look(now).is_some() {
            self.watched_since = now;
            self.attempted.clear();
            self.ledger.start_over(now);
        }
        now
    }
}

impl PairMonitor {
    /// It must be configured before it runs.
    pub fn new(pair: Arc<Pair>, state: PairState, mut ledger: Ledger, now: Time) -> Self {
        let attempted = state.runs_cut_short();
        ledger.pace.welcome(moment(now));
        Self {
            unfinished: Mutex::new(state.unfinished.clone()),
            quiet_runs: Arc::default(),
            status: Mutex::new(Status::new(pair, state)),
            working: Working {
                ledger,
                backlog: Backlog::default(),
                causes: Causes::default(),
                lookout: None,
                open_runs: BTreeMap::new(),
                watched_since: now,
                attempted,
                recorded_at: None,
                clock: ClockWatch::new(now),
            }
            .into(),
            bells: Default::default(),
            is_requested: false.into(),
            has_run: Notify::new(),
            repairing: tokio::sync::Mutex::default(),
            follower: tokio::sync::Mutex::default(),
            sweeps: tokio::sync::watch::Sender::default(),
        }
    }

    pub fn status(&self) -> Status {
        lock(&self.status).clone()
    }

    pub fn bell(&self, kind: RunKind) -> &Notify {
        &self.bells[kind as usize]
    }

    /// False if the pair has no such run.
    pub fn request_run(&self, kind: RunKind) -> bool {
        let mut status = lock(&self.status);
        let is_scheduled =
            status.pair.schedules.contains_key(&kind) && status.pair.role != Role::Awaited;
        if is_scheduled {
            status.active.entry(kind).or_insert(Activity::Waiting);
            (self.is_requested).fetch_or(kind == RunKind::Scheduled, Relaxed);
            self.bell(kind).notify_one();
        }
        is_scheduled
    }

    pub async fn list(&self, listing: &Listing) -> Listed {
        let (working, Status { pair, state, .. }) = (self.working.lock().await, self.status());
        (working.ledger).list(listing, &state.key, pair.comparison.allowance())
    }

    /// Applies the pair's settings, at start-up and at each reload.
    pub async fn configure(&self, pair: Arc<Pair>, fleet: &Fleet) -> Result<()> {
        let mut working = self.working.lock().await;
        let (mut state, now) = (self.copy_state().1, working.now());
        let mut batch = Batch::default();
        let afresh = state.configure(&pair, identity(&pair, &fleet.config()), now);
        lock(&self.unfinished).retain(|kind, _| state.unfinished.contains_key(kind));
        let mask = &pair.comparison.options.mask;
        let hides_more = !pair.keep_values || mask.iter().any(|it| !state.mask.contains(it));
        if afresh {
            working.ledger = Ledger::default();
            working.open_runs.clear();
            batch.clear_ledger(&pair.name);
        } else if state.keeps_values && hides_more {
            working.ledger.redact(false, state.whole_row_key);
            batch.clear_ledger(&pair.name);
            working.ledger.mark_all_unsaved();
        }
        if afresh || *mask != state.mask || pair.keep_values != state.keeps_values {
            working.causes = Causes::default();
            state.figures.iter_mut().for_each(Figures::forget_causes);
        }
        working.lookout = None;
        working.ledger.drop_what_no_run_will_refresh(&pair);
        (state.keeps_values, state.mask) = (pair.keep_values, mask.clone());
        state.note_due_runs(&pair, now);
        self.publish(&pair, state, &mut working, batch, fleet, now)
            .await
    }

    /// Raises or resolves whatever the passing of time calls for.
    pub async fn review_if_due(&self, fleet: &Fleet, now: Time) {
        if now >= lock(&self.status).next_review {
            self.save(fleet).await;
        }
        if lock(&self.status).needs_a_listing(now) {
            self.request_run(RunKind::Scheduled);
        }
    }

    /// Publishes the pair as it stands. False if the store refused, which is logged.
    async fn save(&self, fleet: &Fleet) -> bool {
        let mut working = self.working.lock().await;
        let ((pair, state), now) = (self.copy_state(), working.now());
        let saved = self.publish(&pair, state, &mut working, Batch::default(), fleet, now);
        let log = |error: &anyhow::Error| tracing::error!(pair = pair.name, "{error:#}");
        saved.await.inspect_err(log).is_ok()
    }

    /// Makes a review due, whatever the clock says.
    pub fn call_for_review(&self) {
        lock(&self.status).next_review = Time::MIN_UTC;
    }

    fn copy_state(&self) -> (Arc<Pair>, PairState) {
        let Status { pair, state, .. } = self.status();
        let mut state = PairState::clone(&state);
        state.unfinished.clone_from(&lock(&self.unfinished));
        (pair, state)
    }

    /// Judges the pair by its ledger, and commits that with whatever else is in the batch.
    async fn publish(
        &self,
        pair: &Arc<Pair>,
        mut state: PairState,
        working: &mut Working,
        mut batch: Batch,
        fleet: &Fleet,
        now: Time,
    ) -> Result<()> {
        working.ledger.redact(pair.keep_values, state.whole_row_key);
        let open_before = self.status().figures().map(Figures::open);
        state.following = pair.is_followed().then(|| working.backlog.following());
        state.follow(pair, &mut working.ledger, now);
        if let Some(figures) = &mut state.figures {
            (working.causes).follow(pair, &working.ledger, figures, open_before);
        }
        working.ledger.save(&pair.name, &mut batch, now);
        let next_review = Review {
            pair,
            config: &fleet.config(),
            watched_since: working.watched_since,
            attempted: &working.attempted,
            upstream: &|state| Upstream::of((pair, state), &fleet.earlier_hops(pair), now),
        }
        .apply(&mut state, &mut batch, now);
        let mut open_runs = working.open_runs.clone();
        for (kind, run) in open_runs.iter_mut().filter(|(_, it)| !it.is_quiet) {
            run.detail.follow(&state, &working.ledger.news);
            let (kind, outcome) = (kind.as_str(), RunOutcome::Ok.as_str());
            batch.save_run(&pair.name, kind, run.during, outcome, &run.detail);
        }
        batch.save_pair(&pair.name, &state, Utc::now());
        if let Err(error) = fleet.post.commit(batch).await {
            // Only a write shows that the state is well again, and the next run may be a day away.
            lock(&self.status).next_review = after(Utc::now(), RETRY_REVIEW_AFTER);
            return Err(error);
        }
        let before = self.status().state;
        let is_new_breach = state.breached_since.is_some() && before.breached_since.is_none();
        let mut newly_awaited = state.awaited_runs.clone();
        newly_awaited.retain(|kind, since| before.awaited_runs.get(kind) != Some(since));
        let has_other_tables = state.tables != before.tables;
        self.show(pair.clone(), state, next_review);
        if has_other_tables {
            fleet.has_other_tables.notify_one();
        }
        working.ledger.mark_saved();
        working.open_runs = open_runs;
        self.close_decided_runs(pair, working);
        for kind in newly_awaited.into_keys() {
            self.request_run(kind);
        }
        if is_new_breach {
            for hop in fleet.earlier_hops(pair) {
                fleet.request_run(&hop.pair.name, RunKind::Scheduled);
            }
        }
        Ok(())
    }

    fn show(&self, pair: Arc<Pair>, state: PairState, next_review: Time) {
        let before = self.status().state;
        let count = state
            .hard_deletes_detected
            .saturating_sub(before.hard_deletes_detected);
        if count > 0 {
            tracing::warn!(
                pair = pair.name,
                count,
                "rows deleted from the source are still in the target"
            );
        }
        for alert in state.firing.not_in(&before.firing) {
            tracing::warn!(
                pair = pair.name,
                alert = alert.name,
                summary = alert.summary,
                "alert firing"
            );
        }
        for alert in before.firing.not_in(&state.firing) {
            tracing::info!(pair = pair.name, alert = alert.name, "alert resolved");
        }
        let stale_at = state
            .stale_times(&pair, Time::MIN_UTC)
            .map(|(_, time)| time)
            .min()
            .unwrap_or(Time::MAX_UTC);
        let has_result = state.next_turn(&pair, RunKind::Scheduled).is_some();
        let mut status = lock(&self.status);
        status
            .active
            .retain(|kind, _| pair.schedules.contains_key(kind));
        (status.pair, status.state) = (pair, Arc::new(state));
        (status.has_result, status.stale_at, status.next_review) =
            (has_result, stale_at, next_review);
    }
}

/// What a ledger's keys refer to. It is stored, so its form must stay as it is.
fn identity(pair: &Pair, config: &Config) -> String {
    let place = |side: &NamedSide| {
        let (Relation::Named(text) | Relation::Listed(text) | Relation::Query(text)) =
            &side.relation;
        json!([
            config.connections[&side.connection].database.identity(),
            text
        ])
    };
    let mut parts = vec![
        json!(pair.comparison.sides().map(place)),
        json!(pair.comparison.options.key),
    ];
    // Open keys are read again whatever the shared filter, so those that a new one excludes would stay for ever.
    let filter = pair.comparison.options.filter.as_ref();
    parts.extend(filter.map(|filter| json!(filter)));
    digest(&json!(parts).to_string(), 12)
}
