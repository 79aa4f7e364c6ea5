//! What a pair, or an audit's `matches`, compares.

mod validate;

use std::fmt;
use std::time::Duration;

use super::Config;
use crate::compare::Options;
use crate::connect::{Relation, SideOptions, Table};
use crate::diff::Diff;
use crate::model::Sides;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Comparison {
    pub source: NamedSide,
    pub target: NamedSide,
    /// A `min_age` of zero is `None`.
    pub options: Options,
}

/// One side, as the file names it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NamedSide {
    /// A key of [`Config::connections`].
    pub connection: String,
    pub relation: Relation,
    /// Before its variables are filled in, which may be secrets.
    pub query_as_written: Option<String>,
    pub options: SideOptions,
}

impl Comparison {
    pub fn sides(&self) -> [&NamedSide; 2] {
        [&self.source, &self.target]
    }

    /// How far behind the target may be.
    pub fn allowance(&self) -> Duration {
        (self.options.min_age.unwrap_or_default()).max(self.options.recheck)
    }

    pub fn diff(&self, config: &Config) -> Diff {
        let tables = Sides::new(&self.source, &self.target).map(|side| side.table(config));
        Diff::with_options(tables, self.options.clone()).storing_keys()
    }
}

impl NamedSide {
    fn table(&self, config: &Config) -> Table {
        let database = &config.connections[&self.connection].database;
        let mut table = database.side(self.relation.clone());
        table.options = self.options.clone();
        table
    }

    pub fn table_name(&self) -> &str {
        self.relation.name()
    }
}

impl fmt::Display for NamedSide {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.connection, self.table_name())
    }
}
