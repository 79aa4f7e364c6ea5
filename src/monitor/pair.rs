//! One pair in a running daemon. Every change is made to a copy, committed, and only then published.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use chrono::Utc;
use serde_json::json;
use tokio::sync::{Notify, OwnedSemaphorePermit};
use tokio_util::sync::CancellationToken;

use super::fleet::Fleet;
use super::ledger::Ledger;
use super::listing::{Listing, OpenDifferences};
use super::observe::{diff_for_run, observe, within_timeout};
use super::review::Review;
use super::runs::{RunDetail, RunOutcome, RunRecord};
use super::slots::Slot;
use super::state::{Observation, PairState, digest};
use super::status::{Activity, Status};
use super::{Time, after, elapsed, lock};
use crate::config::{Config, Pair, RunKind, Side, Source};
use crate::model;
use crate::store::Batch;

const RETRY_REVIEW_AFTER: Duration = Duration::from_secs(10);

pub(super) struct PairMonitor {
    status: Mutex<Status>,
    /// Held by whoever changes the pair, but not while a run reads the databases.
    working: tokio::sync::Mutex<Working>,
    watched_since: Time,
    /// By [`RunKind`]: rung to ask for a run out of turn.
    bells: [Notify; 3],
}

struct Working {
    ledger: Ledger,
    /// The start of each run that is under way.
    running: BTreeMap<RunKind, Time>,
    attempted: BTreeSet<RunKind>,
}

impl PairMonitor {
    /// It must be configured before it runs.
    pub fn new(pair: Arc<Pair>, state: PairState, ledger: Ledger, now: Time) -> Self {
        Self {
            status: Mutex::new(Status::new(pair, state)),
            working: Working {
                ledger,
                running: BTreeMap::new(),
                attempted: BTreeSet::new(),
            }
            .into(),
            watched_since: now,
            bells: Default::default(),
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
        let is_scheduled = status.pair.schedules.contains_key(&kind);
        if is_scheduled {
            status.active.entry(kind).or_insert(Activity::Waiting);
            self.bell(kind).notify_one();
        }
        is_scheduled
    }

    pub async fn list(&self, listing: &Listing) -> OpenDifferences {
        self.working.lock().await.ledger.list(listing)
    }

    /// Applies the pair's settings, at start-up and at each reload.
    pub async fn configure(&self, pair: Arc<Pair>, fleet: &Fleet) -> Result<()> {
        let mut working = self.working.lock().await;
        let (mut state, now) = (self.copy_state().1, Utc::now());
        let mut batch = Batch::default();
        let afresh = state.configure(&pair, identity(&pair, &fleet.config()), now);
        if afresh {
            working.ledger = Ledger::default();
            batch.clear_ledger(&pair.name);
        } else if state.keeps_values && !pair.keep_values {
            working.ledger.redact(false, state.whole_row_key);
            state
                .figures
                .iter_mut()
                .for_each(|figures| figures.examples.clear());
            batch.clear_ledger(&pair.name);
            working.ledger.save(&pair.name, &[], &mut batch, now);
        }
        state.keeps_values = pair.keep_values;
        let next_review = self.review(&pair, &mut state, &working, fleet, &mut batch, now);
        self.commit(pair, state, next_review, batch, fleet).await
    }

    /// Raises or resolves whatever the passing of time calls for.
    pub async fn review_if_due(&self, fleet: &Fleet, now: Time) {
        if now < lock(&self.status).next_review {
            return;
        }
        let working = self.working.lock().await;
        let ((pair, mut state), mut batch) = (self.copy_state(), Batch::default());
        let next_review = self.review(&pair, &mut state, &working, fleet, &mut batch, Utc::now());
        if let Err(error) = self
            .commit(pair.clone(), state, next_review, batch, fleet)
            .await
        {
            tracing::error!(pair = pair.name, "{error:#}");
            lock(&self.status).next_review = after(now, RETRY_REVIEW_AFTER);
        }
    }

    /// Runs once. A run that `stop` interrupts leaves no trace.
    pub async fn run(&self, kind: RunKind, fleet: &Fleet, stop: &CancellationToken) {
        lock(&self.status).active.insert(kind, Activity::Waiting);
        let finished = self.run_and_record(kind, fleet, stop).await;
        let mut status = lock(&self.status);
        status.active.remove(&kind);
        if let Some((outcome, started)) = finished {
            let counts = status.runs.entry(kind).or_default();
            counts.add(outcome, elapsed(started, Utc::now()));
        }
    }

    /// Returns what came of the run and when it started, unless it was stopped.
    async fn run_and_record(
        &self,
        kind: RunKind,
        fleet: &Fleet,
        stop: &CancellationToken,
    ) -> Option<(RunOutcome, Time)> {
        let Status { pair, state, .. } = self.status();
        let route = pair.comparison.sides().map(|side| side.connection.clone());
        let slots = fleet.slots(kind);
        let Slot {
            permit: slot,
            spare_turn: _held,
        } = stop
            .run_until_cancelled(slots.take(route, state.is_failing(kind)))
            .await?;
        let started = Utc::now();
        let result = stop
            .run_until_cancelled(self.compare(kind, started, slot, fleet))
            .await;

        let mut working = self.working.lock().await;
        working.running.remove(&kind);
        let result = result?;
        working.attempted.insert(kind);
        let (outcome, error) = match result {
            Ok(observation) => match self.record_success(observation, &mut working, fleet).await {
                Ok(()) => {
                    lock(&self.status).unrecorded_errors.remove(&kind);
                    return Some((RunOutcome::Ok, started));
                }
                Err(error) => (RunOutcome::Error, format!("{error:#}")),
            },
            Err(error) => (RunOutcome::of(&error), error.to_string()),
        };
        tracing::error!(
            pair = pair.name,
            run = kind.as_str(),
            outcome = outcome.as_str(),
            error,
            "run failed"
        );
        match self
            .record_failure(kind, started, (outcome, &error), &working, fleet)
            .await
        {
            Ok(()) => lock(&self.status).unrecorded_errors.remove(&kind),
            Err(refusal) => {
                tracing::error!(pair = pair.name, "{refusal:#}");
                lock(&self.status).unrecorded_errors.insert(kind, error)
            }
        };
        Some((outcome, started))
    }

    pub fn count_skipped_turn(&self, kind: RunKind) {
        let mut status = lock(&self.status);
        let counts = status.runs.entry(kind).or_default();
        counts.add(RunOutcome::Skipped, Duration::ZERO);
    }

    async fn compare(
        &self,
        kind: RunKind,
        started: Time,
        slot: OwnedSemaphorePermit,
        fleet: &Fleet,
    ) -> model::Result<Observation> {
        let mut working = self.working.lock().await;
        let Status { pair, state, .. } = self.status();
        working.running.insert(kind, started);
        let (survey, watched) = working
            .ledger
            .survey(&pair, kind, &state.untracked, started);
        drop(working);

        let mut diff = diff_for_run(&pair, kind, &fleet.config(), watched);
        if let Some(figures) = &state.figures {
            diff = diff.expected_rate(figures.worst_ratio());
        }
        let run = diff.start_in(slot);
        let progress = run.progress();
        let activity = Activity::Running { started, progress };
        lock(&self.status).active.insert(kind, activity);
        within_timeout(
            pair.timeout_of(kind),
            observe(run, survey, pair.keep_values),
        )
        .await
    }

    async fn record_success(
        &self,
        observation: Observation,
        working: &mut Working,
        fleet: &Fleet,
    ) -> Result<()> {
        let ((pair, mut state), mut batch, now) = (self.copy_state(), Batch::default(), Utc::now());
        let (kind, started, report) = (
            observation.survey.kind,
            observation.survey.started,
            observation.report.clone(),
        );
        let mut ledger = working.ledger.clone();
        if state.adopt_key(&report.key, &mut ledger) {
            tracing::warn!(
                pair = pair.name,
                key = report.key.join(", "),
                "the key changed, so the ledger starts afresh"
            );
            batch.clear_ledger(&pair.name);
        }
        let merged = state.record_success(&pair, &mut ledger, observation, now);
        ledger.forget_resolutions_before(working.running.values().min().copied());
        ledger.save(&pair.name, &merged.resolved, &mut batch, now);

        let next_review = self.review(&pair, &mut state, working, fleet, &mut batch, now);
        let detail = RunDetail::new(pair.is_windowed(kind), &report, &merged, &state);
        batch.add_run(
            &pair.name,
            kind.as_str(),
            [started, now],
            RunOutcome::Ok.as_str(),
            &detail,
        );
        self.commit(pair.clone(), state, next_review, batch, fleet)
            .await?;
        working.ledger = ledger;
        detail.log(&pair.name, kind, elapsed(started, now));
        // Notes, such as a missing index, are the same at every run.
        if self
            .status()
            .runs
            .get(&kind)
            .is_none_or(|runs| runs.of(RunOutcome::Ok) == 0)
        {
            for note in &report.notes {
                tracing::info!(pair = pair.name, run = kind.as_str(), note, "note");
            }
        }
        Ok(())
    }

    async fn record_failure(
        &self,
        kind: RunKind,
        started: Time,
        (outcome, error): (RunOutcome, &str),
        working: &Working,
        fleet: &Fleet,
    ) -> Result<()> {
        let ((pair, mut state), mut batch, now) = (self.copy_state(), Batch::default(), Utc::now());
        state.record_failure(kind, error, now);
        batch.add_run(
            &pair.name,
            kind.as_str(),
            [started, now],
            outcome.as_str(),
            &RunRecord::Failed {
                error: error.to_owned(),
            },
        );
        let next_review = self.review(&pair, &mut state, working, fleet, &mut batch, now);
        self.commit(pair, state, next_review, batch, fleet).await
    }

    fn copy_state(&self) -> (Arc<Pair>, PairState) {
        let status = lock(&self.status);
        (status.pair.clone(), PairState::clone(&status.state))
    }

    fn review(
        &self,
        pair: &Pair,
        state: &mut PairState,
        working: &Working,
        fleet: &Fleet,
        batch: &mut Batch,
        now: Time,
    ) -> Time {
        let upstream = state
            .figures
            .as_ref()
            .and_then(|_| fleet.breached_upstream(pair));
        let review = Review {
            pair,
            config: &fleet.config(),
            watched_since: self.watched_since,
            attempted: &working.attempted,
            upstream: upstream.as_deref(),
        };
        review.apply(state, batch, now)
    }

    async fn commit(
        &self,
        pair: Arc<Pair>,
        state: PairState,
        next_review: Time,
        mut batch: Batch,
        fleet: &Fleet,
    ) -> Result<()> {
        batch.save_pair(&pair.name, &state, Utc::now());
        fleet.post.commit(batch).await?;

        let before = self.status().state;
        for alert in state
            .firing
            .alerts()
            .filter(|alert| !before.firing.contains(&alert.name))
        {
            tracing::warn!(
                pair = pair.name,
                alert = alert.name,
                summary = alert.summary,
                "alert firing"
            );
        }
        for alert in before
            .firing
            .alerts()
            .filter(|alert| !state.firing.contains(&alert.name))
        {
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
        Ok(())
    }
}

/// What a ledger's keys refer to. It is stored, so its form must stay as it is.
fn identity(pair: &Pair, config: &Config) -> String {
    let place = |side: &Side| {
        let (Source::Table(text) | Source::Query(text)) = &side.source;
        json!([config.connections[&side.connection].address(), text])
    };
    let mut parts = vec![
        json!(pair.comparison.sides().map(place)),
        json!(pair.comparison.key),
    ];
    // Open keys are read again whatever the shared filter, so those that a new one excludes would stay for ever.
    parts.extend(pair.comparison.filter.as_ref().map(|filter| json!(filter)));
    digest(&json!(parts).to_string())
}
