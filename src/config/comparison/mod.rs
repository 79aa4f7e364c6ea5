//! What a pair, or an audit's `matches`, compares.

mod to_diff;
mod validate;

use std::fmt;
use std::time::Duration;

use crate::model::{Algorithm, Tolerance};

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
    pub visible_rows_only: bool,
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

    /// How far behind the target may be.
    pub fn allowance(&self) -> Duration {
        self.min_age.max(self.recheck)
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
