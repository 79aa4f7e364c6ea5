//! A pair of tables: what to compare, when, and how much may differ.

mod engine;
mod validate;

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Schedule, Share};
use crate::model::{Algorithm, Tolerance};

pub(super) use validate::{Pairs, validate_all};

pub(crate) type Labels = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pair {
    pub name: String,
    pub comparison: Comparison,
    /// Always holds [`RunKind::Scheduled`].
    pub schedules: BTreeMap<RunKind, Schedule>,
    pub timeout: Duration,
    pub sweep_timeout: Duration,
    pub keep_values: bool,
    pub max_tracked_keys: usize,
    pub labels: Labels,
    pub slo: Slo,
    /// The pipeline of which this pair is a hop.
    pub pipeline: Option<String>,
}

impl Pair {
    pub fn has_sweeps(&self) -> bool {
        self.schedules.len() > 1
    }

    /// Whether runs of this kind leave out rows older than `max_age`.
    pub fn is_windowed(&self, kind: RunKind) -> bool {
        kind == RunKind::Scheduled && self.comparison.max_age.is_some()
    }

    pub fn timeout_of(&self, kind: RunKind) -> Duration {
        if kind == RunKind::Scheduled {
            self.timeout
        } else {
            self.sweep_timeout
        }
    }
}

/// The settings that reach the diff engine.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Comparison {
    pub source: Side,
    pub target: Side,
    pub key: Vec<String>,
    pub columns: Vec<String>,
    pub ignore: Vec<String>,
    pub rename: Vec<(String, String)>,
    pub tolerance: Vec<(String, Tolerance)>,
    pub filter: Option<String>,
    pub update_column: Option<String>,
    pub min_age: Duration,
    pub max_age: Option<Duration>,
    pub recheck: Duration,
    pub algorithm: Option<Algorithm>,
    pub bisection_factor: Option<usize>,
    pub bisection_threshold: Option<usize>,
    pub threads: Option<usize>,
}

impl Comparison {
    pub fn sides(&self) -> [&Side; 2] {
        [&self.source, &self.target]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Side {
    /// A key of [`super::Config::connections`].
    pub connection: String,
    pub source: Source,
    pub filter: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Source {
    Table(String),
    Query(String),
}

impl Side {
    /// A query's text is too long for a label, and may hold values.
    pub fn table_name(&self) -> &str {
        match &self.source {
            Source::Table(name) => name,
            Source::Query(_) => "(query)",
        }
    }
}

impl fmt::Display for Side {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.connection, self.table_name())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Slo {
    pub max_difference: Share,
    pub max_hard_deletes: Option<u64>,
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
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Scheduled => "scheduled",
            Self::KeySweep => "key_sweep",
            Self::Sweep => "sweep",
        }
    }
}
