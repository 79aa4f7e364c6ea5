//! The SQL text of an engine.

use std::ops::RangeInclusive;

use super::{Functions, Scripting, TextRow};
use crate::connect::{Concatenation, Field, HashFunction, Hashing, Scan, Slice, TableInfo};
use crate::model::{Column, Result, Timestamp, Value};

/// What a lookup compares with literals.
pub(crate) struct Operand {
    pub sql: String,
    /// It is the bare column, so an index on that can be used.
    pub indexable: bool,
}

impl Operand {
    pub(crate) fn bare(sql: String) -> Self {
        Self {
            sql,
            indexable: true,
        }
    }

    pub(crate) fn computed(sql: String) -> Self {
        Self {
            sql,
            indexable: false,
        }
    }
}

/// The parts of a query that most engines write alike, and a few do not.
pub(crate) struct Clauses {
    /// A query cut down to so many rows, after skipping so many.
    pub limit: fn(query: &str, rows: u64, skipped: u64) -> String,
    /// Groups by the first selected expression, which is given, without sorting.
    pub group_by_first: fn(expression: &str) -> String,
    /// What a subquery selects, if a row of these values is looked for in it with `IN`.
    pub row: fn(values: &str) -> String,
}

impl Clauses {
    pub const USUAL: Self = Self {
        limit: |query, rows, skipped| match skipped {
            0 => format!("{query} LIMIT {rows}"),
            _ => format!("{query} LIMIT {rows} OFFSET {skipped}"),
        },
        group_by_first: |_| "GROUP BY 1".to_owned(),
        row: str::to_owned,
    };
}

/// The SQL text of one engine. All quoting and escaping happens here.
pub(crate) trait Dialect: Send + Sync {
    /// It has no index, and each query costs. Errors of its sessions are scrubbed of secrets.
    fn is_warehouse(&self) -> bool {
        false
    }

    fn quote(&self, identifier: &str) -> String;

    /// Whether a table's name can be `catalog.schema.table`.
    fn has_catalogs(&self) -> bool {
        false
    }

    /// A literal that stores this value in this column; `None` if the column cannot hold it.
    fn literal(&self, column: &Column, value: &Value) -> Option<String>;

    /// The expression whose result [`super::Session::rows`] decodes for this column.
    fn read(&self, column: &Column) -> String;

    /// [`Dialect::read`] as a query selects it, for a protocol that cannot carry every value as it is.
    fn fetch(&self, field: &Field) -> String {
        self.read(&field.column)
    }

    /// The same, with [`Value::abridged`] worked out by the server. `None` if it cannot, or no value is so large.
    fn fetch_abridged(&self, _column: &Column) -> Option<String> {
        None
    }

    /// The same for an integer that may have more than 64 bits.
    fn fetch_integer(&self, integer: String) -> String {
        integer
    }

    /// True for rows updated at or after the cut-off, and for rows without an age.
    fn updated_since(&self, column: &Column, cutoff: Timestamp) -> String;

    /// An integer hash of the fields that is never NULL; `None` if one cannot be hashed.
    fn hash(&self, fields: &[Field], hashing: &Hashing) -> Option<String>;

    /// Whether [`Dialect::concatenated_hash`] should be used for this scan.
    fn concatenation(&self, _scan: &Scan) -> Concatenation {
        Concatenation::Never
    }

    /// An aggregate that is never NULL: one hash of all rows, in the order of `key`.
    fn concatenated_hash(
        &self,
        _fields: &[Field],
        _key: &str,
        _hashing: &Hashing,
    ) -> Option<String> {
        None
    }

    /// A query for the function's fingerprint; `None` if the engine has no such function.
    fn fingerprint_query(&self, _function: HashFunction) -> Option<String> {
        None
    }

    /// In place of a fingerprint query: a scan of known values with the types of this one.
    fn known_values(&self, _scan: &Scan) -> Option<Scan> {
        None
    }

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

    fn functions(&self) -> Functions {
        Functions::USUAL
    }

    /// Whether the column holds only integers and can be compared with integer literals.
    fn is_plain_integer(&self, column: &Column) -> bool;

    /// How to look up a part of the key; `None` if some equal value could be missed.
    fn operand(&self, field: &Field, table: &TableInfo) -> Option<Operand>;

    /// Every literal that the operand may equal in a row whose converted value is `value`.
    /// `None` if that is not known.
    fn lookup_literals(
        &self,
        field: &Field,
        operand: &Operand,
        value: &Value,
    ) -> Option<Vec<String>>;

    /// True only where the column holds exactly this stored value, whatever its collation.
    fn holds(&self, column: &Column, value: &Value) -> Option<String>;

    /// A test that those rows pass too, where no index serves [`Dialect::holds`].
    fn narrows(&self, _column: &Column, _value: &Value) -> Option<String> {
        None
    }

    /// SQL that stores a value in this column, as it can be compared with the column.
    fn operand_of(&self, _column: &Column, sql: &str) -> String {
        sql.to_owned()
    }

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
    fn slice_conditions(&self, _table: &TableInfo, _slice: &Slice) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// A statement that reads no row, and fails if this query would.
    fn trial(&self, query: &str) -> String {
        format!("{query} AND 1 = 0")
    }

    /// The statement that shows a query's plan.
    fn explain(&self, query: &str) -> String {
        format!("EXPLAIN {query}")
    }

    /// One row of that statement's result, for people.
    fn plan_line(&self, step: &TextRow) -> String {
        step.text(step.0.len().saturating_sub(1)).to_owned()
    }

    /// `None` if plain `INSERT`, `UPDATE` and `DELETE` statements do not serve.
    fn scripting(&self) -> Option<Scripting>;

    /// Whether a table of differences can be made and filled.
    fn creates_tables(&self) -> bool {
        true
    }

    /// What follows `WHERE` to change only one of the rows that meet a condition.
    fn one_row_where(&self, table: &TableInfo, condition: &str) -> Option<String>;
}
