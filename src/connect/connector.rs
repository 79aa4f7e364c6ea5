//! What the diff asks of an engine.

use std::any::Any;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::BoxFuture;

use super::sql::{Definition, SqlConnector};
use super::{
    Bucket, Concatenation, Context, Grouping, HashFunction, Hashing, Lookup, RowSink, Scan,
    Selection, Slice, Structure, TableName,
};
use crate::model::{Column, Result, Row, Timestamp};

/// What a user named as one side.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Relation {
    Named(String),
    /// A name from [`Connector::tables`]. If that table is gone, none with a similar name takes its place.
    Listed(String),
    Query(String),
}

impl Relation {
    /// A query's text is too long for a label or a heading, and may hold values.
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Named(name) | Self::Listed(name) => name,
            Self::Query(_) => "(query)",
        }
    }
}

/// A table, view or query as the catalog describes it.
#[derive(Clone, Debug, Default)]
pub(crate) struct TableInfo {
    /// What messages call it.
    pub label: String,
    /// How the engine's own queries refer to it.
    pub reference: String,
    /// Its schema and name in the catalog, where there is one.
    pub place: [String; 2],
    /// Its bare name, quoted, if it has one.
    pub alias: Option<String>,
    pub is_query: bool,
    /// A view or a query, whose indexes are not known.
    pub is_derived: bool,
    pub columns: Vec<Column>,
    /// The names of the columns as they are stored, where a query needs more than those that it compares.
    pub stored_names: Vec<String>,
    /// Set for a change log: each key's row with the highest values here counts.
    pub latest_by: Vec<Column>,
    /// It has more columns, which the catalog does not show to this account.
    pub hides_columns: bool,
    /// The indexes that keep an order and cover every row, the primary key first.
    pub indexes: Vec<Index>,
    /// A primary key that the engine does not enforce.
    pub declared_key: Vec<String>,
    /// About how many rows it has, in an engine whose planner is not asked.
    pub rows: Option<u64>,
    /// Set if rows can be read by where they are stored.
    pub storage: Option<Storage>,
    /// Set where a query costs less if it names the partitions that it needs.
    pub partitioning: Option<Partitioning>,
    pub notes: Vec<String>,
    /// What the server refuses to do with it, and is done without. It changes the cost and not the answer.
    pub fallback: Option<String>,
    /// Set where the table may be altered while it is read.
    pub definition: Option<Definition>,
    /// What an engine without a server opened, so that every read of a run sees the same files.
    pub opened: Option<Arc<dyn Any + Send + Sync>>,
}

/// An index on plain columns.
#[derive(Clone, Debug)]
pub(crate) struct Index {
    pub columns: Vec<String>,
    pub unique: bool,
    pub primary: bool,
}

/// How a table is partitioned, in an engine that charges for each partition that it reads.
#[derive(Clone, Debug)]
pub(crate) struct Partitioning {
    /// It may be a pseudo-column.
    pub column: Column,
    /// Set if the engine refuses a query that does not test that column: a test that every row passes.
    pub required_test: Option<String>,
}

/// A table's extent, in pages or whatever else the engine numbers in storage order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Storage {
    pub pages: u64,
    pub rows_per_page: f64,
    /// Each partition has a page of each number.
    pub partitioned: bool,
}

/// Set before the first slice of a table whose rows can move between slices.
pub(crate) struct Mark<'a> {
    /// Set if the engine can tell the rows that are written from now on. The others stay where they are.
    pub horizon: Option<u64>,
    /// To be awaited after the last slice. True if rows may have moved in a way that no horizon shows.
    pub was_reordered: BoxFuture<'a, Result<bool>>,
}

/// The planner's guesses about a scan. They steer the work and never the answer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Estimate {
    /// Rows that pass the filters.
    pub matching: u64,
    /// Rows that the server must look at to find those.
    pub examined: u64,
    /// Rows in the table.
    pub total: u64,
}

/// What one pass over a scan's rows shows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RowStats {
    pub rows: u64,
    /// The ends of the key's first column, if that holds integers and no NULL.
    pub extent: Option<(i128, i128)>,
}

impl TableInfo {
    /// Whether it is a view or a query. A dataset is derived too, but has types of its own.
    pub(crate) fn is_computed(&self) -> bool {
        self.is_query || self.is_derived && self.opened.is_none()
    }

    /// How a snapshot is read, and what tells its parts apart, where the files of earlier snapshots stay readable.
    pub(crate) fn files(&self) -> Option<(serde_json::Value, Vec<String>)> {
        #[cfg(feature = "lake")]
        return self.dataset()?.files();
        #[cfg(not(feature = "lake"))]
        None
    }

    /// Whether an index starts with this column.
    pub(crate) fn is_indexed(&self, column: &str) -> bool {
        self.indexes
            .iter()
            .any(|index| index.columns.first().is_some_and(|first| first == column))
    }

    pub(crate) fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// Whether no two rows can share this index's values. NULLs can repeat in any unique index.
    pub(crate) fn identifies_rows(&self, index: &Index) -> bool {
        index.unique
            && index
                .columns
                .iter()
                .all(|name| self.column(name).is_some_and(|column| !column.nullable))
    }
}

/// One database, as the diff sees it. It narrows down and fetches; it never judges.
#[async_trait]
pub(crate) trait Connector: Any + Send + Sync {
    /// Whether rows are read in this process anyway, so that a checksum saves nothing on this side.
    fn is_local(&self) -> bool;

    /// Whether it has no index and each query costs, so that queries should be few and large.
    fn is_warehouse(&self) -> bool {
        false
    }

    /// For what only a database with SQL can do. Any other fails, and names `purpose` as what needs one.
    fn sql(&self, purpose: &str) -> Result<&SqlConnector>;

    async fn tables(&self, context: &Context) -> Result<Vec<TableName>>;

    /// Whether the account sees only the tables of this schema that it was granted, and cannot tell if there are others.
    async fn may_hide_tables(&self, _context: &Context, _schema: &str) -> Result<bool> {
        Ok(false)
    }

    async fn structure(&self, _context: &Context, table: &TableInfo) -> Result<Structure> {
        Ok(Structure::described(table))
    }

    async fn describe(&self, context: &Context, relation: &Relation) -> Result<TableInfo>;

    /// For an engine without a server: a text that stays the same only while the table does. It opens no data file.
    async fn version(&self, _name: &str) -> Result<Option<String>> {
        Ok(None)
    }

    /// The type of each of these expressions over the table. The table can then yield them.
    async fn compute(
        &self,
        context: &Context,
        table: &mut TableInfo,
        sql: &[&str],
    ) -> Result<Vec<Column>>;

    /// The server's time; `None` if there is no server.
    async fn clock(&self, context: &Context) -> Result<Option<Timestamp>>;

    /// Also fails if a filter does not fit the table.
    async fn estimate(&self, context: &Context, scan: &Scan) -> Result<Option<Estimate>>;

    /// Whether every column of the scan can be hashed with this function.
    fn can_hash(&self, scan: &Scan, function: HashFunction) -> bool;

    /// Whether the scan can be checksummed under [`Grouping::Concatenated`].
    fn concatenation(&self, _scan: &Scan) -> Concatenation {
        Concatenation::Never
    }

    /// The function's result for known values; `None` if the server lacks it, or gets it wrong for
    /// one of the scan's types. Two sides may compare checksums only if theirs are the same.
    async fn fingerprint(
        &self,
        context: &Context,
        scan: &Scan,
        function: HashFunction,
    ) -> Result<Option<String>>;

    /// Whether [`Scan::range_column`] holds only integers, and a range of it can be read: through an
    /// index, or in a warehouse.
    fn can_read_ranges(&self, _scan: &Scan) -> bool {
        false
    }

    /// Fails if the scan's columns are no longer as described.
    async fn check_unaltered(&self, _context: &Context, _scan: &Scan) -> Result<()> {
        Ok(())
    }

    /// `None` if a row stays in its slice for as long as it keeps its key.
    async fn mark<'a>(&'a self, _context: &'a Context, _scan: &Scan) -> Result<Option<Mark<'a>>> {
        Ok(None)
    }

    /// Whether [`Connector::cut`] can ever answer.
    fn can_cut(&self, scan: &Scan) -> bool;

    /// A bound about `rows` rows into a slice, if the slice is that long.
    async fn cut(
        &self,
        context: &Context,
        scan: &Scan,
        slice: &Slice,
        rows: u64,
    ) -> Result<Option<Row>>;

    /// How well rows can be found by key.
    fn lookup(&self, scan: &Scan) -> Lookup;

    /// The count and checksum of each bucket; at most `grouping.most` of them.
    async fn checksums(
        &self,
        context: &Context,
        scan: &Scan,
        selection: &Selection<'_>,
        hashing: &Hashing,
        grouping: Grouping,
    ) -> Result<Vec<Bucket>>;

    /// Sends the selected rows, in any order.
    async fn rows(
        &self,
        context: &Context,
        scan: &Scan,
        selection: &Selection<'_>,
        sink: RowSink,
    ) -> Result<()>;

    /// Waits until abandoned queries are cancelled, and closes idle connections.
    async fn close(&self);
}
