//! An audit: an Iceberg table, and the checks that a write to it must pass.

mod validate;

use std::time::Duration;

use super::{Comparison, Labels, Schedule, Share};

pub(super) use validate::validate_all;

#[derive(Debug, PartialEq)]
pub(crate) struct Audit {
    pub name: String,
    /// A key of [`super::Config::connections`].
    pub connection: String,
    pub table: String,
    pub auto_publish: Option<AutoPublish>,
    pub checks: Vec<Check>,
    /// For each check.
    pub timeout: Duration,
    pub samples: usize,
    pub labels: Labels,
}

#[derive(Debug, PartialEq)]
pub(crate) struct AutoPublish {
    pub schedule: Schedule,
    pub id_prefix: String,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Check {
    pub name: String,
    pub blocking: bool,
    pub demand: Demand,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Demand {
    RowCount(RowCount),
    NotNull(Vec<String>),
    Unique(Vec<String>),
    Freshness {
        column: String,
        max_age: Duration,
    },
    /// The comparison's target is the audited table.
    Matches {
        comparison: Box<Comparison>,
        max_difference: Share,
    },
    Changes(Changes),
    Sql(String),
    /// Never empty.
    Command(Vec<String>),
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct RowCount {
    pub min: Option<u64>,
    pub max: Option<u64>,
    pub min_added: Option<u64>,
    pub max_change: Option<Share>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Changes {
    pub key: Vec<String>,
    pub ignore: Vec<String>,
    pub max_dropped: Option<Share>,
    pub max_changed: Option<Share>,
}

impl Demand {
    /// A command's arguments are left out, since they may hold a secret.
    fn default_name(&self) -> String {
        match self {
            Self::RowCount(_) => "row_count".to_owned(),
            Self::NotNull(columns) => format!("not_null({})", columns.join(", ")),
            Self::Unique(columns) => format!("unique({})", columns.join(", ")),
            Self::Freshness { column, .. } => format!("freshness({column})"),
            Self::Matches { comparison, .. } => format!("matches({})", comparison.source),
            Self::Changes(changes) => format!("changes({})", changes.key.join(", ")),
            Self::Sql(sql) => {
                let sql = Vec::from_iter(sql.split_whitespace()).join(" ");
                let start = &sql[..sql.floor_char_boundary(60)];
                format!("sql({start}{})", if start == sql { "" } else { "…" })
            }
            Self::Command(words) => format!("command({})", words[0]),
        }
    }
}
