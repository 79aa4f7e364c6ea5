//! Which columns and rows of a table a query is about.

use std::sync::Arc;

use super::{Form, KeyHashes, Spelling, Storage, TableInfo};
use crate::model::{Column, ColumnType, Conversion, Key, Row, Timestamp, Value};

/// What a comparison reads of one side.
#[derive(Clone, Debug)]
pub(crate) struct Scan {
    pub table: Arc<TableInfo>,
    /// The key, then the other compared columns, then those that are only carried along.
    pub fields: Vec<Field>,
    pub key_width: usize,
    pub compared_width: usize,
    /// Which rows exist on this side. It is part of every query.
    pub own_filter: Option<String>,
    /// With `updated_since`, which keys are of interest. Lookups by key leave both out.
    pub shared_filter: Option<String>,
    pub updated_since: Option<(Column, Timestamp)>,
    /// Values of the key's first columns, to which the table is cut down. Ranges are of the next one.
    pub pinned: Vec<i128>,
    pub between: Between,
}

/// Values of the key's first column, in the side's own order. NULL comes first.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Between {
    pub after: Option<Value>,
    pub up_to: Option<Value>,
}

impl Between {
    pub(crate) fn is_everything(&self) -> bool {
        self.after.is_none() && self.up_to.is_none()
    }
}

/// One cell of the rows that a scan yields.
#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub column: Column,
    pub conversion: Option<Conversion>,
    pub spelling: Spelling,
    /// A large value comes as its stand-in.
    pub is_abridged: bool,
}

impl Field {
    /// A column as it is stored, and spelt as its own type.
    pub(crate) fn plain(column: Column) -> Self {
        Self {
            conversion: None,
            is_abridged: false,
            spelling: Spelling {
                kind: column.kind,
                form: Form::Usual,
                framed: column.kind.is_text(),
                digits: None,
                zone: chrono_tz::Tz::UTC,
                alike: true,
                floats: false,
            },
            column,
        }
    }

    /// Whether two stored values can become one.
    pub(crate) fn can_merge(&self) -> bool {
        (self.conversion.as_ref()).is_some_and(|it| it.can_merge(&self.column))
    }

    /// Whether a key has spellings that no SQL is sure to bring together. Those of a UUID are few.
    pub(crate) fn has_unsure_spellings(&self) -> bool {
        self.conversion.as_ref().is_some_and(|it| {
            let is_uuid = it.into == ColumnType::Uuid && !self.column.loose;
            it.has_many_spellings() || self.can_merge() && !is_uuid
        })
    }

    /// Whether it stores times as numbers.
    pub(super) fn is_count(&self) -> bool {
        self.column.kind.is_number()
            && self
                .conversion
                .as_ref()
                .is_some_and(|it| it.into.is_temporal())
    }

    /// False where a server may spell equal values differently: key order in JSON, the sign of a zero.
    pub(super) fn has_one_spelling(&self) -> bool {
        self.spelling.kind != ColumnType::Json && !self.spelling.floats
    }
}

impl Scan {
    /// All rows of a table, with the first field as their key.
    pub(crate) fn of(table: TableInfo, fields: Vec<Field>) -> Self {
        Self {
            table: Arc::new(table),
            key_width: 1,
            compared_width: fields.len(),
            fields,
            own_filter: None,
            shared_filter: None,
            updated_since: None,
            pinned: Vec::new(),
            between: Between::default(),
        }
    }

    pub(crate) fn unabridged(&self) -> Self {
        let mut scan = self.clone();
        scan.fields.iter_mut().for_each(|it| it.is_abridged = false);
        scan
    }

    pub(crate) fn key(&self) -> &[Field] {
        &self.fields[..self.key_width]
    }

    pub(crate) fn compared(&self) -> &[Field] {
        &self.fields[..self.compared_width]
    }

    /// The column that ranges are of.
    pub(crate) fn range_column(&self) -> &Field {
        &self.fields[self.pinned.len()]
    }

    /// Whether an index starts with the key's first column.
    pub(crate) fn has_leading_index(&self) -> bool {
        self.table.is_indexed(&self.fields[0].column.name)
    }

    /// Whether the key goes on after that column.
    pub(crate) fn can_pin(&self) -> bool {
        self.pinned.len() + 1 < self.key_width
    }

    /// Whether its queries hold a user's SQL condition.
    pub(super) fn has_filter(&self) -> bool {
        self.own_filter.is_some() || self.shared_filter.is_some()
    }

    /// The user's SQL in its queries.
    pub(crate) fn users_sql(&self) -> impl Iterator<Item = &String> {
        let expressions = self.table.columns.iter().flat_map(|it| &it.expression);
        self.own_filter
            .iter()
            .chain(&self.shared_filter)
            .chain(expressions)
    }

    /// Sorts one key's rows. A log may hold an event twice, and that is still one row.
    pub(crate) fn put_in_order(&self, rows: &mut Vec<Row>) {
        rows.sort_unstable();
        if self.table.is_log() {
            rows.dedup_by(|a, b| a[..self.compared_width] == b[..self.compared_width]);
        }
    }

    /// Whether a log's entries for one key, which must be ranked together, may store this part of it in several ways.
    pub(super) fn scatters(&self, field: &Field) -> bool {
        self.table.is_log() && field.can_merge()
    }

    pub(crate) fn scatters_keys(&self) -> bool {
        self.key().iter().any(|field| self.scatters(field))
    }

    /// Whether rows that exist may be left out.
    pub(crate) fn is_narrowed(&self) -> bool {
        self.shared_filter.is_some() || self.updated_since.is_some()
    }
}

/// The rows that one query reads: those that meet every part that is set.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Selection<'a> {
    /// Any of these; all rows if there is none.
    pub ranges: &'a [KeyRange],
    /// A width, and some of the buckets that [`super::Grouping::Quotient`] makes with it.
    pub quotients: Option<(i128, &'a [i128])>,
    pub slice: Option<&'a Slice>,
    pub key_hashes: Option<&'a KeyHashes>,
    /// At least the rows with these keys, whether or not the scan is narrowed.
    pub keys: Option<&'a [Key]>,
    /// Only rows with one of these values in the column of [`TableInfo::partitioning`].
    pub partitions: Option<&'a [Key]>,
    /// Leaves out the scan's shared filter and window.
    pub unnarrowed: bool,
    /// In place of the rows that the scan is narrowed to: the others that share a key with one of them.
    pub left_out: bool,
    /// Only rows with a NULL in the key.
    pub null_keys: bool,
    /// Only rows whose first field is neither NULL nor the number zero.
    pub filled: bool,
    /// Only rows whose last field is text that this regular expression does not match.
    pub unlike: Option<&'a str>,
    /// Leaves out rows of which this scan, in the same database, has an identical one.
    pub without_twin_in: Option<&'a Scan>,
    /// Any so many rows.
    pub limit: Option<u64>,
}

impl<'a> Selection<'a> {
    /// Whether the scan's shared filter and window apply.
    pub(super) fn is_narrowed(&self) -> bool {
        self.keys.is_none() && !self.unnarrowed
    }

    pub(crate) fn of_ranges(ranges: &'a [KeyRange]) -> Self {
        Self {
            ranges,
            ..Self::default()
        }
    }
}

/// Values of an integer column of the key, [`Scan::range_column`]. A range means the same rows in every engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum KeyRange {
    Null,
    /// Both ends are included. The ends of `i128` stand for no end.
    Between(i128, i128),
}

impl KeyRange {
    /// More ranges in one query would make it slow to plan.
    pub(crate) const PER_QUERY: usize = 400;
}

/// A chunk of one side in that side's own order, which means nothing to the other side.
#[derive(Clone, Debug, Default)]
pub(crate) struct Slice {
    pub after: Option<Row>,
    pub up_to: Option<Row>,
    pub written: Option<Written>,
}

/// Row versions, by which side of a [`super::Mark::horizon`] they were written on.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Written {
    Before(u64),
    Since(u64),
}

impl Slice {
    /// One part of a dataset.
    pub(crate) fn of_part(part: usize) -> Self {
        let bound = |part: usize| vec![Value::Int(part as i64)];
        Self {
            after: part.checked_sub(1).map(bound),
            up_to: Some(bound(part)),
            written: None,
        }
    }

    /// Whether other slices may have held older versions of its rows.
    pub(crate) fn is_late(&self) -> bool {
        matches!(self.written, Some(Written::Since(_)))
    }

    /// The page that a bound names, in a table that is sliced by storage.
    pub(super) fn page(bound: &Option<Row>) -> Option<i64> {
        match bound.as_deref() {
            Some([Value::Int(page)]) => Some(*page),
            _ => None,
        }
    }

    /// The last page of the first `rows` rows, if the slice goes on after that.
    pub(super) fn cut_storage(&self, storage: Storage, rows: u64) -> Option<Row> {
        let pages = ((rows as f64 / storage.rows_per_page) as i64).max(1);
        let bound = Self::page(&self.after).unwrap_or(-1).saturating_add(pages);
        (bound < Self::page(&self.up_to).unwrap_or(storage.pages as i64 - 1))
            .then(|| vec![Value::Int(bound)])
    }
}

/// What it takes to find rows by key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lookup {
    /// An index finds them.
    Indexed,
    /// The server reads the whole table, but sends few rows.
    Filtered,
    /// The whole table must be fetched.
    Unfiltered,
}
