//! The record of a run: a row of history, a log line and counters.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::state::PairState;
use crate::config::RunKind;
use crate::model::{Cost, Error, ErrorKind, Report};
use crate::monitor::ledger::News;
use crate::monitor::slo::figures::Counts;

/// The upper bounds of the duration histogram, in seconds.
pub(crate) const DURATION_BUCKETS: [f64; 7] = [1.0, 5.0, 15.0, 60.0, 300.0, 900.0, 3600.0];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RunOutcome {
    Ok,
    Error,
    Timeout,
    /// A turn that came while the previous run was still going.
    Skipped,
    Cancelled,
}

impl RunOutcome {
    pub const ALL: [Self; 5] = [
        Self::Ok,
        Self::Error,
        Self::Timeout,
        Self::Skipped,
        Self::Cancelled,
    ];

    pub fn of(error: &Error) -> Self {
        if error.kind() == ErrorKind::Timeout {
            Self::Timeout
        } else {
            Self::Error
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Error => "error",
            Self::Timeout => "timeout",
            Self::Skipped => "skipped",
            Self::Cancelled => "cancelled",
        }
    }
}

/// One schedule's runs since this daemon took the pair on.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RunCounts {
    outcomes: [u64; RunOutcome::ALL.len()],
    /// Runs that took at most each of [`DURATION_BUCKETS`].
    pub within: [u64; DURATION_BUCKETS.len()],
    pub seconds: f64,
}

impl RunCounts {
    pub fn of(&self, outcome: RunOutcome) -> u64 {
        self.outcomes[outcome as usize]
    }

    /// The runs that went on to their end, whatever came of them.
    pub fn finished(&self) -> u64 {
        self.outcomes.iter().sum::<u64>()
            - self.of(RunOutcome::Skipped)
            - self.of(RunOutcome::Cancelled)
    }

    pub fn add(&mut self, outcome: RunOutcome, duration: Duration) {
        self.outcomes[outcome as usize] += 1;
        if !matches!(outcome, RunOutcome::Skipped | RunOutcome::Cancelled) {
            self.seconds += duration.as_secs_f64();
            for (count, bound) in self.within.iter_mut().zip(DURATION_BUCKETS) {
                *count += u64::from(duration.as_secs_f64() <= bound);
            }
        }
    }
}

/// The `detail` column of a run.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum RunRecord {
    Failed { error: String },
    Succeeded(Box<RunDetail>),
}

/// The figures as a run, and the verdicts on its rows, left them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct RunDetail {
    pub scope: String,
    pub source_rows: u64,
    pub target_rows: u64,
    unchanged: u64,
    #[serde(flatten)]
    pub confirmed: Counts,
    pub difference_ratio: f64,
    pub in_flight: u64,
    #[serde(default)]
    pub unverified: u64,
    pub hard_deletes: u64,
    new_hard_deletes: u64,
    pub resolved: usize,
    pub breached: bool,
    #[serde(default)]
    pub is_unverified: bool,
    /// The pair's first verdict depends on its rows in flight.
    #[serde(default)]
    pub is_pending: bool,
    #[serde(default)]
    pub accepted: u64,
    pub cost: Cost,
    /// What the comparison saw, before the ledger judged it.
    pub report: Report,
}

impl RunDetail {
    pub fn new(scope: &str, report: &Report) -> Self {
        let mut kept = report.clone();
        // A wide table would otherwise repeat all of its columns in each of thousands of runs.
        kept.columns.retain(|column| column.mismatching > 0);
        kept.causes.truncate(super::causes::MOST_CAUSES);
        Self {
            scope: scope.to_owned(),
            source_rows: report.rows.source,
            target_rows: report.rows.target,
            unchanged: report.rows.unchanged,
            cost: report.cost.clone(),
            report: kept,
            ..Self::default()
        }
    }

    pub fn follow(&mut self, state: &PairState, news: &News) {
        self.is_pending = state.is_pending();
        let Some(figures) = &state.figures else {
            return;
        };
        let scope = if self.scope == "window" {
            &figures.window
        } else {
            &figures.full
        };
        if let Some(scope) = scope {
            (self.confirmed, self.difference_ratio) = (scope.different.rows, scope.ratio());
        }
        (self.in_flight, self.unverified) = (figures.in_flight, figures.unverified);
        (self.hard_deletes, self.breached) = (figures.hard_deletes, state.breached_since.is_some());
        self.is_unverified = state.unverified_since.is_some();
        self.accepted = figures.accepted;
        self.new_hard_deletes += news.hard_deletes;
        self.resolved += news.resolved.len();
    }

    pub fn log(&self, pair: &str, kind: RunKind, duration: Duration) {
        tracing::info!(
            pair,
            run = kind.as_str(),
            scope = self.scope,
            rows = self.source_rows,
            changed = self.confirmed.changed,
            missing = self.confirmed.missing,
            extra = self.confirmed.extra,
            in_flight = self.in_flight,
            unverified = self.unverified,
            hard_deletes = self.hard_deletes,
            breached = self.breached,
            seconds = duration.as_millis() as f64 / 1e3,
            "run finished"
        );
    }
}
