//! How to connect to an SQL engine, and how to read its catalog.

use std::time::Duration;

use async_trait::async_trait;

use super::pool::Pool;
use super::{Idling, Session, TextRow, Texts};
use crate::connect::{Context, Feed, Index, Mark, Scan, Structure, TableInfo, TableName, Ties};
use crate::model::{Column, Error, Result};
use crate::secret::Secret;

/// A table or view in a catalog.
pub(crate) struct Listed {
    /// Set if the schema is not in the connection's own catalog.
    pub catalog: Option<String>,
    /// Empty in an engine that has none.
    pub schema: String,
    pub name: String,
    /// The name alone means this one.
    pub visible: bool,
    pub is_view: bool,
}

impl From<&TextRow> for Listed {
    fn from(row: &TextRow) -> Self {
        Self {
            catalog: None,
            schema: row.text(0).to_owned(),
            name: row.text(1).to_owned(),
            visible: row.is_true(2),
            is_view: row.is_true(3),
        }
    }
}

impl Listed {
    /// How queries refer to it.
    pub(crate) fn reference(&self, quote: impl Fn(&str) -> String) -> String {
        Vec::from_iter(self.parts().map(quote)).join(".")
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = &str> {
        let schema = Some(&self.schema).filter(|schema| !schema.is_empty());
        let parts = self.catalog.iter().chain(schema).chain([&self.name]);
        parts.map(String::as_str)
    }
}

/// What a planner expects of a query.
#[derive(Clone, Copy)]
pub(crate) struct Planned {
    pub rows: u64,
    /// It reads the whole table to find them.
    pub scans_table: bool,
}

impl Planned {
    pub(crate) fn full_scan(rows: u64) -> Self {
        Self {
            rows,
            scans_table: true,
        }
    }
}

/// All of an engine but its [`super::Dialect`].
#[async_trait]
pub(crate) trait SqlEngine: Send + Sync + 'static {
    /// The database is a file that this process reads. Checksums are then worked out in Rust.
    fn is_local(&self) -> bool {
        false
    }

    /// How long an unused connection is kept, if less than usual.
    fn idle_life(&self) -> Option<Duration> {
        None
    }

    async fn connect(&self, password: Option<&Secret>) -> Result<Box<dyn Session>>;

    /// A warehouse is not asked.
    async fn feed(&self, _password: Option<&Secret>) -> Result<Box<dyn Feed>> {
        Err(Error::invalid("this engine has no feed"))
    }

    /// Types that its `CAST` takes, between semicolons. `validate --connect` reads known values of each.
    fn sample_types(&self) -> &'static str {
        "BIGINT; DECIMAL(38,9); DOUBLE PRECISION; VARCHAR(100); DATE; TIMESTAMP"
    }

    /// Without this, `validate --connect` does not try cancelling.
    fn idling(&self) -> Option<Idling> {
        None
    }

    /// What a name of three parts can start with. An engine that has any also sets `has_catalogs` in its dialect.
    async fn catalogs(&self, _asker: &Asker<'_>) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// At least the tables with exactly one of these names, or all tables, in one of those catalogs or else
    /// in the connection's own.
    async fn tables(
        &self,
        asker: &Asker<'_>,
        catalog: Option<&str>,
        named: Option<&[&str]>,
    ) -> Result<Vec<Listed>>;

    /// For an engine that knows more of all its tables than [`SqlEngine::tables`] tells. `written` is filled in afterwards.
    async fn listing(&self, _asker: &Asker<'_>) -> Result<Option<Vec<TableName>>> {
        Ok(None)
    }

    /// See [`crate::connect::Connector::may_hide_tables`].
    async fn may_hide_tables(&self, _asker: &Asker<'_>, _schema: &str) -> Result<bool> {
        Ok(false)
    }

    async fn structure(&self, _asker: &Asker<'_>, table: &TableInfo) -> Result<Structure> {
        Ok(Structure::described(table))
    }

    async fn ties(&self, _asker: &Asker<'_>, _table: &TableInfo) -> Result<Ties> {
        Ok(Ties::default())
    }

    /// A query for a sequence's next value, its step, whether it cycles and whether it has reached its end. It
    /// leaves the sequence where it is. `reference` is `name`, quoted.
    fn sequence_query(&self, _name: &[String], _reference: &str) -> Option<String> {
        None
    }

    /// All that the catalog knows of a table; `label` and an empty `reference` are filled in afterwards.
    ///
    /// Only an index that the engine enforces may be listed. In a warehouse, a column's `type_name` must be
    /// one that a cast accepts.
    async fn describe(&self, asker: &Asker<'_>, table: &Listed) -> Result<TableInfo>;

    /// The columns of a subquery.
    async fn columns_of(&self, asker: &Asker<'_>, query: &str) -> Result<Vec<Column>> {
        asker.columns_of(query).await
    }

    /// What goes before a query to get its plan, and the words by which a plan shows row-level security.
    /// It is for an engine whose queries do not fail when a policy applies.
    fn row_policy_signs(&self) -> Option<(&'static str, &'static [&'static str])> {
        None
    }

    /// See [`crate::connect::Connector::mark`].
    async fn mark<'a>(&self, _asker: Asker<'a>, _scan: &Scan) -> Result<Option<Mark<'a>>> {
        Ok(None)
    }

    /// A query for the time in UTC; `None` if there is no server.
    fn clock_query(&self) -> Option<&'static str> {
        None
    }

    /// Guesses how many rows `query` returns, without running it. The default is the catalog's count.
    async fn estimate(
        &self,
        _asker: &Asker<'_>,
        table: &TableInfo,
        _query: &str,
    ) -> Result<Option<Planned>> {
        Ok(table.rows.map(Planned::full_scan))
    }
}

/// Runs catalog queries for an engine.
pub(crate) struct Asker<'a> {
    pub(super) pool: &'a Pool,
    pub(super) context: &'a Context,
}

impl Asker<'_> {
    pub(crate) async fn ask(&self, sql: &str) -> Result<Texts> {
        self.pool.texts(self.context, sql).await
    }

    /// The columns of a table or subquery, as the session describes them.
    pub(crate) async fn columns_of(&self, reference: &str) -> Result<Vec<Column>> {
        self.pool.columns_of(self.context, reference).await
    }

    /// See [`Index::all_in`].
    pub(crate) async fn indexes(&self, sql: &str) -> Result<Vec<Index>> {
        Ok(Index::all_in(&self.ask(sql).await?))
    }
}

impl Index {
    /// Reads indexes from rows of `(index, is primary, is unique, column)`, in column order.
    ///
    /// A NULL column is an expression, at which the usable part of its index ends.
    pub(in crate::connect) fn all_in(rows: &[TextRow]) -> Vec<Self> {
        let mut indexes = Vec::new();
        for parts in rows.chunk_by(|a, b| a.text(0) == b.text(0)) {
            let names = parts.iter().map_while(|part| part.get(3));
            let columns: Vec<String> = names.map(str::to_owned).collect();
            let is_whole = columns.len() == parts.len();
            if !columns.is_empty() {
                indexes.push(Self {
                    columns,
                    primary: is_whole && parts[0].is_true(1),
                    unique: is_whole && parts[0].is_true(2),
                });
            }
        }
        indexes.sort_by_key(|index| (!index.primary, index.columns.len()));
        indexes
    }
}
