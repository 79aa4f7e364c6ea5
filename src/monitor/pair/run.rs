//! One run of a pair, and its record in the state.

use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::Utc;
use futures::FutureExt;
use tokio_util::sync::CancellationToken;

use super::history::{RunDetail, RunOutcome, RunRecord};
use super::listing;
use super::observe::Leftovers;
use super::state::Observation;
use super::status::{Activity, Status};
use super::{PairMonitor, Working};
use crate::config::{Pair, RunKind};
use crate::model::{ErrorKind, RetypedColumn, lock};
use crate::monitor::daemon::fleet::Fleet;
use crate::monitor::follow::Reads;
use crate::monitor::{Time, after, elapsed};
use crate::store::Batch;

/// A run that has succeeded. Its record follows the verdicts on its rows until each has one.
#[derive(Clone)]
pub(crate) struct OpenRun {
    pub during: [Time; 2],
    pub detail: RunDetail,
    /// When it began, until it is counted and logged.
    uncounted_since: Option<Instant>,
    /// A turn that read nothing is counted, but leaves no record and no log line.
    pub is_quiet: bool,
}

/// Unless nothing else has been recorded for so long.
const LONGEST_QUIET: Duration = Duration::from_secs(900);

impl PairMonitor {
    /// Runs once. A run that `stop` interrupts leaves only its bookmark.
    pub async fn run(&self, kind: RunKind, fleet: &Fleet, stop: &CancellationToken) {
        let (cancel, asked) = (stop.child_token(), Utc::now());
        {
            let mut status = lock(&self.status);
            status.active.insert(kind, Activity::Waiting);
            status.cancels.insert(kind, cancel.clone());
        }
        let outcome = self.run_and_record(kind, fleet, &cancel).await;
        lock(&self.status).cancels.remove(&kind);
        if outcome.is_none() && !stop.is_cancelled() {
            lock(&self.unfinished).remove(&kind);
            self.record_cancellation(kind, asked, fleet).await;
        }
        if outcome.is_none() && *lock(&self.unfinished) != self.status().state.unfinished {
            self.save(fleet).await;
        }
        if outcome != Some(RunOutcome::Ok) {
            lock(&self.status).active.remove(&kind);
        }
        if kind == RunKind::Sweep {
            self.end_sweep(outcome != Some(RunOutcome::Ok)).await;
        }
    }

    /// Ends the run that waits or reads, and one that was asked to follow it. False if there is none.
    pub fn cancel_run(&self, kind: RunKind) -> bool {
        let cancel = lock(&self.status).cancels.remove(&kind);
        cancel
            .inspect(|cancel| {
                self.bell(kind).notified().now_or_never();
                cancel.cancel();
            })
            .is_some()
    }

    /// It is no failure, and changes no figure.
    async fn record_cancellation(&self, kind: RunKind, asked: Time, fleet: &Fleet) {
        let (Status { pair, .. }, mut batch, now) = (self.status(), Batch::default(), Utc::now());
        let record = RunRecord::Failed {
            error: "the run was cancelled".to_owned(),
        };
        let (run, outcome) = (kind.as_str(), RunOutcome::Cancelled);
        batch.save_run(&pair.name, run, [asked, now], outcome.as_str(), &record);
        tracing::warn!(pair = pair.name, run, "run cancelled");
        if let Err(error) = fleet.post.commit(batch).await {
            tracing::error!(pair = pair.name, "{error:#}");
        }
        lock(&self.status).count_run(kind, outcome, asked, Duration::ZERO);
    }

    /// Returns what came of the run, unless it was stopped.
    async fn run_and_record(
        &self,
        kind: RunKind,
        fleet: &Fleet,
        stop: &CancellationToken,
    ) -> Option<RunOutcome> {
        let (pair, mut start) = (self.status().pair, (Utc::now(), Instant::now()));
        let result = (stop.run_until_cancelled(self.compare(kind, &mut start, fleet))).await;
        let (started, since) = start;
        lock(&self.status).cancels.remove(&kind);

        let mut working = self.working.lock().await;
        let (result, now) = (result?, working.now());
        working.attempted.insert(kind);
        lock(&self.unfinished).remove(&kind);
        if let Some(mut superseded) = working.open_runs.remove(&kind) {
            self.count(&pair, kind, &mut superseded);
        }
        let (outcome, error) = match result {
            Ok(observed) => {
                let recorded = self
                    .record_success(observed, since, &mut working, fleet, now)
                    .await;
                self.has_run.notify_one();
                let Err(error) = recorded else {
                    lock(&self.status).unrecorded_errors.remove(&kind);
                    return Some(RunOutcome::Ok);
                };
                working.open_runs.remove(&kind);
                (RunOutcome::Error, format!("{error:#}"))
            }
            Err(error) => {
                if error.kind() == ErrorKind::NotFound && !pair.is_listing() {
                    listing::refresh(&pair, fleet, after(started, listing::FRESH));
                }
                (RunOutcome::of(&error), error.to_string())
            }
        };
        tracing::error!(
            pair = pair.name,
            run = kind.as_str(),
            outcome = outcome.as_str(),
            error,
            "run failed"
        );
        match self
            .record_failure(kind, started, (outcome, &error), &mut working, fleet, now)
            .await
        {
            Ok(()) => lock(&self.status).unrecorded_errors.remove(&kind),
            Err(refusal) => {
                tracing::error!(pair = pair.name, "{refusal:#}");
                lock(&self.status).unrecorded_errors.insert(kind, error)
            }
        };
        lock(&self.status).count_run(kind, outcome, started, since.elapsed());
        Some(outcome)
    }

    /// A recheck is part of its run, so whoever waits for that run finds its verdicts. A longer `min_age` is not.
    pub(super) fn close_decided_runs(&self, pair: &Pair, working: &mut Working) {
        working.open_runs.retain(|&kind, run| {
            let is_open = working.ledger.is_deciding(pair, run.during[1]);
            if !is_open || pair.comparison.options.min_age > Some(pair.comparison.options.recheck) {
                self.count(pair, kind, run);
            }
            is_open
        });
    }

    fn count(&self, pair: &Pair, kind: RunKind, run: &mut OpenRun) {
        let Some(since) = run.uncounted_since.take() else {
            return;
        };
        if !run.is_quiet {
            run.detail.log(&pair.name, kind, since.elapsed());
        }
        let mut status = lock(&self.status);
        // Notes, such as a missing index, are the same at every run.
        if status.run_counts(kind).of(RunOutcome::Ok) == 0 {
            for note in &run.detail.report.notes {
                tracing::info!(pair = pair.name, run = kind.as_str(), note, "note");
            }
        }
        status.count_run(kind, RunOutcome::Ok, run.during[0], since.elapsed());
        if matches!(status.active.get(&kind), Some(Activity::Running { started, .. }) if *started == run.during[0])
        {
            status.active.remove(&kind);
        }
    }

    pub fn note_next_turn(&self, kind: RunKind, turn: Time) {
        lock(&self.status).next_turns.insert(kind, turn);
    }

    pub fn count_skipped_turn(&self, kind: RunKind) {
        let mut status = lock(&self.status);
        let counts = status.runs.entry(kind).or_default();
        counts.add(RunOutcome::Skipped, Duration::ZERO);
    }

    async fn record_success(
        &self,
        (observation, leftovers): (Observation, Leftovers),
        since: Instant,
        working: &mut Working,
        fleet: &Fleet,
        now: Time,
    ) -> Result<()> {
        let ((pair, mut state), mut batch) = (self.copy_state(), Batch::default());
        let (sightings, report) = (&observation.sightings, &observation.report);
        if state.adopt_key(&report.key, &mut working.ledger) {
            tracing::warn!(
                pair = pair.name,
                key = report.key.join(", "),
                "the key changed, so the ledger starts afresh"
            );
            batch.clear_ledger(&pair.name);
        }
        let (kind, turn) = (sightings.kind, observation.turn.as_ref());
        let (is_turn, reads) = (turn.is_some(), turn.map(|it| it.reads));
        if reads != Some(Reads::Nothing) {
            working.causes.take_run(kind, leftovers.evidence);
            working.lookout = leftovers.lookout;
        }
        let is_quiet = reads == Some(Reads::Nothing)
            && !state.is_failing(kind)
            && (working.recorded_at).is_some_and(|time| elapsed(time, now) < LONGEST_QUIET);
        if kind == RunKind::Scheduled && !is_quiet {
            working.recorded_at = Some(now);
        }
        let scope = match reads {
            Some(Reads::Nothing | Reads::Keys) => "changes",
            _ if pair.is_windowed(kind) => "window",
            _ => "full",
        };
        let run = OpenRun {
            during: [sightings.started, now],
            detail: RunDetail::new(scope, report),
            uncounted_since: Some(since),
            is_quiet,
        };
        working.open_runs.insert(kind, run);
        let known = state.figures.iter().flat_map(|it| &it.retyped_columns);
        for column in report
            .retyped_columns
            .iter()
            .filter(|it| !known.clone().any(|old| old == *it))
        {
            let RetypedColumn {
                name,
                source,
                target,
            } = column;
            tracing::info!(
                pair = pair.name,
                column = name,
                source,
                target,
                "a column has another type in the target"
            );
        }
        state.record_success(&pair, &mut working.ledger, observation, now)?;
        if is_turn {
            (working.backlog).end_turn(leftovers.differing, &working.ledger);
        } else if pair.is_followed() && kind == RunKind::Sweep {
            working.backlog.end_sweep(&working.ledger);
        }
        self.publish(&pair, state, working, batch, fleet, now).await
    }

    async fn record_failure(
        &self,
        kind: RunKind,
        started: Time,
        (outcome, error): (RunOutcome, &str),
        working: &mut Working,
        fleet: &Fleet,
        now: Time,
    ) -> Result<()> {
        let ((pair, mut state), mut batch) = (self.copy_state(), Batch::default());
        state.record_failure(kind, error, now);
        state.note_run_after_silence(kind, started);
        let record = RunRecord::Failed {
            error: error.to_owned(),
        };
        let (run, outcome) = (kind.as_str(), outcome.as_str());
        batch.save_run(&pair.name, run, [started, now], outcome, &record);
        self.publish(&pair, state, working, batch, fleet, now).await
    }
}
