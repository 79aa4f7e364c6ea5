//! A pair as metrics and pages see it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::history::{RunCounts, RunOutcome};
use super::state::PairState;
use crate::changes::Cover;
use crate::config::{Pair, RunKind};
use crate::diff::Progress;
use crate::model::{Side, Sides, format_age};
use crate::monitor::{Breach, Figures, Mode, Scope, Time};

#[derive(Clone)]
pub(crate) struct Status {
    pub pair: Arc<Pair>,
    pub state: Arc<PairState>,
    pub runs: BTreeMap<RunKind, RunCounts>,
    pub active: BTreeMap<RunKind, Activity>,
    /// For the runs that wait or read the tables.
    pub cancels: BTreeMap<RunKind, CancellationToken>,
    pub next_turns: BTreeMap<RunKind, Time>,
    /// The start of the last run of each kind that has been counted.
    pub last_counted: BTreeMap<RunKind, Time>,
    /// Failures that the store refused as well, so that `state` knows nothing of them.
    pub unrecorded_errors: BTreeMap<RunKind, String>,
    /// Whether the main schedule has succeeded under today's settings.
    pub has_result: bool,
    pub stale_at: Time,
    pub next_review: Time,
}

/// A run that is due or under way.
#[derive(Clone)]
pub(crate) enum Activity {
    /// For a free slot.
    Waiting,
    Running {
        started: Time,
        progress: Progress,
        /// The rows that it has seen to differ. Their recheck says whether they count.
        suspects: Arc<AtomicU64>,
    },
}

/// The worst thing that is true of a pair, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Health {
    Breached,
    /// The last run of one of its schedules failed.
    Failing,
    Stale,
    /// More rows than the SLO allows were neither seen right nor confirmed.
    Unverified,
    /// It has no result for its present settings, or its first one depends on rows in flight.
    Pending,
    Ok,
}

impl Health {
    pub const ALL: [Self; 6] = [
        Self::Breached,
        Self::Failing,
        Self::Stale,
        Self::Unverified,
        Self::Pending,
        Self::Ok,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Breached => "breached",
            Self::Failing => "failing",
            Self::Stale => "stale",
            Self::Unverified => "unverified",
            Self::Pending => "pending",
            Self::Ok => "ok",
        }
    }
}

impl Status {
    pub fn new(pair: Arc<Pair>, state: PairState) -> Self {
        Self {
            pair,
            state: Arc::new(state),
            runs: BTreeMap::new(),
            active: BTreeMap::new(),
            cancels: BTreeMap::new(),
            next_turns: BTreeMap::new(),
            last_counted: BTreeMap::new(),
            unrecorded_errors: BTreeMap::new(),
            has_result: false,
            stale_at: Time::MAX_UTC,
            next_review: Time::MAX_UTC,
        }
    }

    /// `None` until a run has succeeded.
    pub fn figures(&self) -> Option<&Figures> {
        self.state.figures.as_ref()
    }

    pub fn breaches(&self) -> Vec<Breach> {
        self.state.breaches(&self.pair)
    }

    fn known_covers(&self) -> Option<&Sides<Cover>> {
        self.state.following.as_ref()?.covers.as_ref()
    }

    /// How each side's changes are known. Empty unless the pair is followed and its feeds have been tried.
    pub fn covers(&self) -> impl Iterator<Item = (Side, &Cover)> {
        let covers = self.known_covers().into_iter().flat_map(Sides::iter);
        Side::BOTH.into_iter().zip(covers)
    }

    pub fn mode(&self) -> Option<Mode> {
        self.known_covers().map(|it| Mode::of(&self.pair, it))
    }

    pub fn run_counts(&self, kind: RunKind) -> RunCounts {
        self.runs.get(&kind).copied().unwrap_or_default()
    }

    pub(super) fn count_run(
        &mut self,
        kind: RunKind,
        outcome: RunOutcome,
        started: Time,
        took: Duration,
    ) {
        self.runs.entry(kind).or_default().add(outcome, took);
        self.last_counted.insert(kind, started);
    }

    pub fn is_stale(&self, now: Time) -> bool {
        self.stale_at <= now
    }

    /// `None` while there is no result.
    pub fn is_breached(&self) -> Option<bool> {
        self.figures().map(|_| self.state.breached_since.is_some())
    }

    pub fn health(&self, now: Time) -> Health {
        if self.state.breached_since.is_some() {
            Health::Breached
        } else if self.errors().next().is_some() {
            Health::Failing
        } else if self.is_stale(now) {
            Health::Stale
        } else if self.state.unverified_since.is_some() {
            Health::Unverified
        } else if !self.has_result || self.state.is_pending() {
            Health::Pending
        } else {
            Health::Ok
        }
    }

    /// Unlike [`Status::health`], a breach hides no failure from this.
    pub fn is(&self, health: Health, now: Time) -> bool {
        self.health(now) == health || health == Health::Failing && self.errors().next().is_some()
    }

    /// When its figures were last right, if a schedule has failed or is stale since.
    pub fn outdated_since(&self, now: Time) -> Option<Time> {
        let kinds = self
            .errors()
            .map(|(kind, _)| kind)
            .chain(self.stale_runs(now));
        self.figures()
            .and(kinds.filter_map(|kind| self.last_success(kind)).max())
    }

    /// What a scope's figures leave out, in a few words.
    pub fn coverage(&self, name: &str, scope: &Scope) -> Option<String> {
        let widest = self.pair.widest_run();
        if scope.total() == 0 {
            Some("nothing compared".to_owned())
        } else if name == "window" {
            (self.pair.comparison.options.max_age)
                .map(|age| format!("the last {}", format_age(age)))
        } else {
            (self.pair.is_windowed(widest) || self.last_success(widest).is_none())
                .then(|| "keys only".to_owned())
        }
    }

    /// Why the last run of this kind failed, if it did.
    pub fn error(&self, kind: RunKind) -> Option<&str> {
        let recorded = || self.state.schedules.get(&kind)?.last_error.as_ref();
        let error = self.unrecorded_errors.get(&kind).or_else(recorded);
        error.map(String::as_str)
    }

    pub fn errors(&self) -> impl Iterator<Item = (RunKind, &str)> {
        let kinds = self.pair.schedules.keys();
        kinds.filter_map(|&kind| Some((kind, self.error(kind)?)))
    }

    pub fn last_success(&self, kind: RunKind) -> Option<Time> {
        let schedule = self.state.schedules.get(&kind)?;
        schedule.last_success.as_ref().map(|run| run.finished)
    }

    /// The schedules that have gone too long without a success.
    pub fn stale_runs(&self, now: Time) -> impl Iterator<Item = RunKind> {
        self.state.overdue(&self.pair, now).map(|(kind, _)| kind)
    }
}

/// An entry under `databases`.
pub(crate) struct DatabaseStatus<'a> {
    pub listing: Status,
    pub tables: Vec<&'a Status>,
}

impl DatabaseStatus<'_> {
    /// How many of its tables have each health.
    pub fn counts(&self, now: Time) -> [(Health, usize); Health::ALL.len()] {
        let count = |health| {
            self.tables
                .iter()
                .filter(|it| it.health(now) == health)
                .count()
        };
        Health::ALL.map(|health| (health, count(health)))
    }

    /// The worst among its listing and its tables.
    pub fn health(&self, now: Time) -> Health {
        let tables = self.tables.iter().map(|it| it.health(now));
        tables.fold(self.listing.health(now), Health::min)
    }
}
