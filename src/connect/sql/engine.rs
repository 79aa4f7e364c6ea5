//! What an SQL engine must provide.

use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use async_trait::async_trait;

use super::pool::Pool;
use super::unreadable;
use crate::connect::{
    Context, Field, HashFunction, Hashing, Index, Joining, Mark, RowSink, Scan, Slice, TableInfo,
};
use crate::model::{Column, Result, Timestamp, Value};
use crate::secret::Secret;

/// A small result, every cell as the server prints it.
pub(in crate::connect) type Texts = Vec<TextRow>;

/// One row of [`Texts`].
pub(in crate::connect) struct TextRow(pub Vec<Option<String>>);

impl TextRow {
    /// `None` for NULL.
    pub(in crate::connect) fn get(&self, at: usize) -> Option<&str> {
        self.0.get(at)?.as_deref()
    }

    /// The empty string for NULL.
    pub(in crate::connect) fn text(&self, at: usize) -> &str {
        self.get(at).unwrap_or_default()
    }

    pub(in crate::connect) fn is_true(&self, at: usize) -> bool {
        matches!(self.text(at), "t" | "1")
    }

    pub(in crate::connect) fn parse<T: FromStr>(&self, at: usize) -> Result<T> {
        self.text(at).parse().map_err(|_| unreadable("a number"))
    }
}

/// A table or view in a catalog.
pub(in crate::connect) struct Listed {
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
    pub(in crate::connect) fn reference(&self, quote: impl Fn(&str) -> String) -> String {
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
pub(in crate::connect) struct Planned {
    pub rows: u64,
    /// It reads the whole table to find them.
    pub scans_table: bool,
}

/// What a lookup compares with literals.
pub(in crate::connect) struct Operand {
    pub sql: String,
    /// It is the bare column, so an index on that can be used.
    pub indexable: bool,
}

impl Operand {
    pub(in crate::connect) fn bare(sql: String) -> Self {
        Self {
            sql,
            indexable: true,
        }
    }

    pub(in crate::connect) fn computed(sql: String) -> Self {
        Self {
            sql,
            indexable: false,
        }
    }
}

/// The parts of a query that most engines write alike, and a few do not.
pub(in crate::connect) struct Clauses {
    /// A query cut down to so many rows, after skipping so many.
    pub limit: fn(query: &str, rows: u64, skipped: u64) -> String,
    /// Groups by the first selected expression, which is given, without sorting.
    pub group_by_first: fn(expression: &str) -> String,
    /// True where these expressions have the values that they have in a row of `rows`, which can follow `FROM`.
    pub is_among: fn(expressions: &str, rows: &str) -> String,
}

impl Clauses {
    pub const USUAL: Self = Self {
        limit: |query, rows, skipped| match skipped {
            0 => format!("{query} LIMIT {rows}"),
            _ => format!("{query} LIMIT {rows} OFFSET {skipped}"),
        },
        group_by_first: |_| "GROUP BY 1".to_owned(),
        is_among: |key, rows| format!("({key}) IN (SELECT {key} FROM {rows})"),
    };
}

/// The SQL text of one engine. All quoting and escaping happens here.
pub(in crate::connect) trait Dialect: Send + Sync {
    fn quote(&self, identifier: &str) -> String;

    /// Whether a table's name can be `catalog.schema.table`.
    fn has_catalogs(&self) -> bool {
        false
    }

    /// A literal that stores this value in this column; `None` if the column cannot hold it.
    fn literal(&self, column: &Column, value: &Value) -> Option<String>;

    /// The expression whose result [`Session::rows`] decodes for this column.
    fn read(&self, column: &Column) -> String;

    /// [`Dialect::read`] as a query selects it, for a protocol that cannot carry every value as it is.
    fn fetch(&self, field: &Field) -> String {
        self.read(&field.column)
    }

    /// The same for an integer that may have more than 64 bits.
    fn fetch_integer(&self, integer: String) -> String {
        integer
    }

    /// For a query that holds users' SQL, in an engine that may take its snapshot before its locks.
    fn after_its_locks(&self, query: &str) -> String {
        query.to_owned()
    }

    /// True for rows updated at or after the cut-off, and for rows without an age.
    fn updated_since(&self, column: &Column, cutoff: Timestamp) -> String;

    /// An integer hash of the fields that is never NULL; `None` if one cannot be hashed.
    fn hash(&self, fields: &[Field], hashing: &Hashing) -> Option<String>;

    /// Whether [`Dialect::joined_hash`] should be used for this scan.
    fn joining(&self, _scan: &Scan) -> Joining {
        Joining::Never
    }

    /// An aggregate that is never NULL: one hash of all rows, in the order of `key`.
    fn joined_hash(&self, _fields: &[Field], _key: &str, _hashing: &Hashing) -> Option<String> {
        None
    }

    /// A query for the function's fingerprint; `None` if the engine has no such function.
    fn fingerprint_query(&self, function: HashFunction) -> Option<String>;

    /// The exact sum of hashes.
    fn sum(&self, hashes: &str) -> String {
        format!("sum({hashes})")
    }

    fn bit_and(&self, hash: &str, mask: u64) -> String {
        format!("{hash} & {mask}")
    }

    /// Integer division, toward zero.
    fn quotient(&self, dividend: &str, divisor: i128) -> String {
        format!("{dividend} / {divisor}")
    }

    /// True where a condition is false or NULL.
    fn is_not_true(&self, condition: &str) -> String {
        format!("({condition}) IS NOT TRUE")
    }

    /// A query for `(key / width, sums...)` over some keys that is quicker than grouping, if there is one.
    fn sums_by_range(
        &self,
        _table: &TableInfo,
        _pins: &[String],
        _key: &str,
        _keys: RangeInclusive<i128>,
        _width: i128,
        _sums: &str,
    ) -> Option<String> {
        None
    }

    fn clauses(&self) -> Clauses {
        Clauses::USUAL
    }

    /// Whether the column holds only integers and can be compared with integer literals.
    fn is_plain_integer(&self, column: &Column) -> bool;

    /// How to look up a part of the key; `None` if some equal value could be missed.
    fn operand(&self, field: &Field, table: &TableInfo) -> Option<Operand>;

    /// Every literal that the operand may equal in a row whose converted value is `value`.
    /// `None` if that is not known.
    fn spellings(&self, field: &Field, operand: &Operand, value: &Value) -> Option<Vec<String>>;

    /// True only where the column holds exactly this stored value, whatever its collation.
    fn holds(&self, column: &Column, value: &Value) -> Option<String>;

    /// An expression that, if it is the same for the two sides, shows that the cells are equal.
    fn identity(&self, field: &Field) -> Option<String>;

    /// Whether the server can join on any expression. If not, only an index saves it from trying every pair of rows.
    fn joins_by_hash(&self) -> bool {
        false
    }

    /// True where two of this field's identities show equal cells.
    fn same(&self, field: &Field, a: &str, b: &str) -> String;

    /// The columns in whose order the table is sliced; none if it is sliced by storage, or not at all.
    fn slice_order<'a>(&self, _table: &'a TableInfo) -> Vec<&'a Column> {
        Vec::new()
    }

    /// True for the rows of the slice.
    fn within(&self, table: &TableInfo, slice: &Slice) -> Result<Vec<String>>;

    /// The statement that shows a query's plan.
    fn explain(&self, query: &str) -> String;

    /// One row of that statement's result, for people.
    fn plan_line(&self, step: &TextRow) -> String {
        step.text(step.0.len().saturating_sub(1)).to_owned()
    }

    /// Whether plain `INSERT`, `UPDATE` and `DELETE` statements serve.
    fn can_edit(&self) -> bool {
        true
    }

    /// The statements that open a script of edits; none if there are no transactions.
    fn begin_edits(&self) -> &'static str;

    /// What follows `WHERE` to change only one of the rows that meet a condition.
    fn one_row_where(&self, table: &TableInfo, condition: &str) -> Option<String>;

    /// What follows `INSERT` and `UPDATE` so that a failure undoes the whole transaction.
    fn on_failure(&self) -> &'static str {
        ""
    }

    /// What comes between the column list of an `INSERT` and `VALUES`.
    fn insert_option(&self) -> &'static str {
        ""
    }
}

/// How another session finds this one's query, when that has gone silent.
pub(in crate::connect) struct Trace {
    /// A query that is true if the server is known not to be working on it.
    pub is_stranded: String,
    /// A statement that ends what the server still holds for it, and can hit nobody else.
    pub end: String,
}

/// One open connection. It runs every query read-only and under the statement timeout.
#[async_trait]
pub(in crate::connect) trait Session: Send {
    /// Told before each query. Without [`Context::visible_rows_only`], that must fail if the engine can tell
    /// that row-level security applies to it.
    fn prepare(&mut self, _context: &Context) {}

    async fn texts(&mut self, sql: &str) -> Result<Texts>;

    /// Runs a query that selects [`Dialect::fetch`] of each column, and decodes its rows.
    async fn rows(&mut self, sql: &str, columns: &[&Column], sink: &mut RowSink) -> Result<()>;

    /// The columns of a query's result, found without reading its rows.
    async fn columns_of(&mut self, query: &str) -> Result<Vec<Column>>;

    /// How far this server is behind its primary; `None` if it is no replica.
    async fn replica_lag(&mut self) -> Result<Option<Duration>>;

    /// The locks that keep readers out, as rows of `(table, is granted, whose it is)`.
    async fn exclusive_locks(&mut self) -> Result<Texts> {
        Ok(Vec::new())
    }

    /// Runs statements that write. The session is not used again.
    async fn write(&mut self, statements: &[String]) -> Result<()>;

    /// Whether the session, after lying idle, still reads what a new one would.
    fn is_current(&self) -> bool {
        true
    }

    /// The statement by which another session ends this one's query.
    fn cancel_statement(&self) -> Option<String>;

    /// Without one, a connection that hangs is left to the statement timeout.
    fn trace(&self) -> Option<Trace> {
        None
    }

    /// Whether [`Session::cancel_statement`] can hit nobody else, even if the server has restarted since.
    fn is_cancelled_by_name(&self) -> bool {
        false
    }

    /// Ends the running query, or one that failed halfway, where there is no statement for that.
    async fn abandon(self: Box<Self>) {}

    async fn close(self: Box<Self>);
}

/// An SQL engine: its dialect, how to connect, and how to read its catalog.
#[async_trait]
pub(in crate::connect) trait SqlEngine: Dialect + 'static {
    /// The database is a file that this process reads. Checksums are then worked out in Rust.
    fn is_local(&self) -> bool {
        false
    }

    /// It has no index, and each query costs.
    fn is_warehouse(&self) -> bool {
        false
    }

    fn connect_timeout(&self) -> Duration {
        Duration::from_secs(10)
    }

    /// How long an unused connection is kept, if less than usual.
    fn idle_life(&self) -> Option<Duration> {
        None
    }

    async fn connect(&self, password: Option<&Secret>) -> Result<Box<dyn Session>>;

    /// What a name of three parts can start with.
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

    /// All that the catalog knows of a table; `label` and an empty `reference` are filled in afterwards.
    async fn describe(&self, asker: &Asker<'_>, table: &Listed) -> Result<TableInfo>;

    /// The columns of a subquery.
    async fn columns_of(&self, asker: &Asker<'_>, query: &str) -> Result<Vec<Column>> {
        asker.columns_of(query).await
    }

    /// Whether row-level security applies to a table or subquery, where its queries would not fail for that.
    async fn has_row_policy(&self, _asker: &Asker<'_>, _reference: &str) -> Result<bool> {
        Ok(false)
    }

    /// See [`crate::connect::Connector::mark`].
    async fn mark<'a>(&self, _asker: Asker<'a>, _scan: &Scan) -> Result<Option<Mark<'a>>> {
        Ok(None)
    }

    /// A query for the time in UTC; `None` if there is no server.
    fn clock_query(&self) -> Option<&'static str>;

    /// Guesses how many rows `query` returns, without running it.
    async fn estimate(
        &self,
        asker: &Asker<'_>,
        table: &TableInfo,
        query: &str,
    ) -> Result<Option<Planned>>;

    /// In place of a fingerprint query: a scan of known values with the types of this one.
    fn known_values(&self, _scan: &Scan) -> Option<Scan> {
        None
    }
}

/// Runs catalog queries for an engine.
pub(in crate::connect) struct Asker<'a> {
    pub(super) pool: &'a Pool,
    pub(super) context: &'a Context,
}

impl Asker<'_> {
    pub(in crate::connect) async fn ask(&self, sql: &str) -> Result<Texts> {
        self.pool.texts(self.context, sql).await
    }

    /// The columns of a table or subquery, as the session describes them.
    pub(in crate::connect) async fn columns_of(&self, reference: &str) -> Result<Vec<Column>> {
        self.pool.columns_of(self.context, reference).await
    }

    /// Reads indexes from rows of `(index, is primary, is unique, column)`, in column order.
    ///
    /// A NULL column is an expression, at which the usable part of its index ends.
    pub(in crate::connect) async fn indexes(&self, sql: &str) -> Result<Vec<Index>> {
        let rows = self.ask(sql).await?;
        let indexes = rows
            .chunk_by(|a, b| a.text(0) == b.text(0))
            .filter_map(|parts| {
                let columns: Vec<String> = parts
                    .iter()
                    .map_while(|part| part.get(3))
                    .map(str::to_owned)
                    .collect();
                let whole = columns.len() == parts.len();
                let (primary, unique) =
                    (whole && parts[0].is_true(1), whole && parts[0].is_true(2));
                (!columns.is_empty()).then_some(Index {
                    columns,
                    unique,
                    primary,
                })
            });
        let mut indexes: Vec<Index> = indexes.collect();
        indexes.sort_by_key(|index| (!index.primary, index.columns.len()));
        Ok(indexes)
    }
}
