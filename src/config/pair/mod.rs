//! A pair of tables: what to compare, when, and how much may differ.

mod database;
mod validate;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

use super::{Comparison, DatabasePair, Labels, Maintenance, Schedule, Share};

pub(super) use validate::validate_all;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pair {
    pub name: String,
    pub comparison: Comparison,
    /// Its scheduled runs compare the keys that have changed.
    pub follows: bool,
    /// Always holds [`RunKind::Scheduled`], and [`RunKind::Sweep`] too if it follows.
    pub schedules: BTreeMap<RunKind, Schedule>,
    pub maintenance: Vec<Maintenance>,
    /// Of its schedules.
    pub timezone: Tz,
    pub timeout: Duration,
    pub sweep_timeout: Duration,
    pub keep_values: bool,
    pub max_tracked_keys: usize,
    pub labels: Labels,
    pub slo: Slo,
    /// The pipeline of which this pair is a hop.
    pub pipeline: Option<String>,
    /// For a hop, the names of the stages at its two ends.
    pub stages: [String; 2],
    /// The entry under `databases` that it comes from.
    pub database: Option<String>,
    pub role: Role,
}

/// What a pair's runs do.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Role {
    Comparing,
    /// They list two databases. As a pair, that has a schedule, a history and a stale alert.
    Listing(Arc<DatabasePair>),
    /// There are none: the target lacks the table, but may only be late.
    Awaited,
    /// They say that the target lacks the table.
    Missing,
    /// They fail, because it is not known which table is the copy. The text says why.
    Unclear(String),
}

impl Pair {
    pub fn is_listing(&self) -> bool {
        matches!(self.role, Role::Listing(_))
    }

    /// A table that is missing has no changes to follow.
    pub fn is_followed(&self) -> bool {
        self.follows && self.role == Role::Comparing
    }

    pub fn has_sweeps(&self) -> bool {
        self.schedules.len() > 1
    }

    /// Whether runs of this kind leave out rows that are older than `max_age`, or have not changed.
    pub fn is_windowed(&self, kind: RunKind) -> bool {
        kind == RunKind::Scheduled && (self.follows || self.comparison.options.max_age.is_some())
    }

    /// Of the runs that compare columns, the one that reads the most rows.
    pub fn widest_run(&self) -> RunKind {
        match self.is_windowed(RunKind::Scheduled) && self.schedules.contains_key(&RunKind::Sweep) {
            true => RunKind::Sweep,
            false => RunKind::Scheduled,
        }
    }

    pub fn timeout_of(&self, kind: RunKind) -> Duration {
        if kind == RunKind::Scheduled {
            self.timeout
        } else {
            self.sweep_timeout
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Slo {
    pub max_difference: Share,
    pub max_hard_deletes: Option<u64>,
    pub max_unverified: Share,
    pub min_different_rows: u64,
    pub min_rows: u64,
    /// The `for` key: how long a breach lasts before it alerts.
    pub alert_after: Duration,
    pub stale_after: Option<Duration>,
    pub objective: Share,
    pub window: Duration,
}

/// Which of a pair's schedules a run belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RunKind {
    Scheduled,
    KeySweep,
    Sweep,
}

impl RunKind {
    /// What sentences call it.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Scheduled => "run",
            Self::KeySweep => "key sweep",
            Self::Sweep => "sweep",
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Scheduled => "scheduled",
            Self::KeySweep => "key_sweep",
            Self::Sweep => "sweep",
        }
    }
}
