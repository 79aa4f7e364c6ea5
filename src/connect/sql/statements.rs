//! The queries that read a table, put together from a dialect's pieces.

use super::Dialect;
use super::lookup::{self, any_of};
use super::rewrite::for_checksums;
use super::window;
use crate::connect::{
    Between, Field, Grouping, HashFunction, Hashing, Index, KeyRange, Scan, Selection, Slice,
    TableInfo,
};
use crate::model::{Column, Error, Result, Value};

/// Writes the queries about one scan.
#[derive(Clone, Copy)]
pub(super) struct Statements<'a> {
    pub dialect: &'a dyn Dialect,
    pub scan: &'a Scan,
    /// Key hashes are tested in Rust, as the rows go by.
    pub hashes_locally: bool,
}

impl Statements<'_> {
    pub(super) fn rows(&self, selection: &Selection<'_>) -> Result<String> {
        let fields = self.scan.fields.iter();
        let fetch = |field: &Field| {
            let abridged = field
                .is_abridged
                .then(|| self.dialect.fetch_abridged(&field.column));
            abridged
                .flatten()
                .unwrap_or_else(|| self.dialect.fetch(field))
        };
        let reads = list(fields.map(fetch));
        self.select(&reads, selection)
    }

    /// The query, and whether it groups.
    pub(super) fn checksums(
        &self,
        selection: &Selection<'_>,
        hashing: &Hashing,
        grouping: Grouping,
    ) -> Result<(String, bool)> {
        let checksum = match grouping {
            Grouping::Concatenated { .. } => self
                .dialect
                .concatenated_hash(
                    &self.rewritten(self.scan.compared())?,
                    &self.range_column(),
                    hashing,
                )
                .ok_or_else(unhashable)?,
            _ => self.dialect.sum(&self.hash(self.scan.compared(), hashing)?),
        };
        let sums = format!("count(*), {}", self.dialect.fetch_integer(checksum));
        let (bucket, most) = match grouping {
            Grouping::Quotient { width, most } | Grouping::Concatenated { width, most } => {
                if let Some(query) = self.range_by_range(selection, &sums, width, most)? {
                    return Ok((query, false));
                }
                let bucket = match width {
                    1 => self.range_column(),
                    _ => self.dialect.quotient(&self.range_column(), width),
                };
                (bucket, Some(most as u64))
            }
            Grouping::KeyHash { mask: 0 } if hashing.function == HashFunction::Native => {
                let query = self.select(&format!("0, {sums}"), selection)?;
                return Ok((query + " HAVING count(*) > 0", false));
            }
            Grouping::KeyHash { mask } => {
                (self.dialect.bit_and(&self.key_hash(hashing)?, mask), None)
            }
        };
        let bucket = self.dialect.fetch_integer(bucket);
        let group_by = (self.dialect.clauses().group_by_first)(&bucket);
        let rows = self.selected(selection)?;
        let mut query = format!("SELECT {bucket}, {sums} FROM {rows} {group_by}");
        if let Some(most) = most {
            query = self.limit(&query, most, 0);
        }
        Ok((query, true))
    }

    fn limit(&self, query: &str, rows: u64, skipped: u64) -> String {
        (self.dialect.clauses().limit)(query, rows, skipped)
    }

    /// Only for a bare range. With a filter, the server might pick another index for every bucket.
    fn range_by_range(
        &self,
        selection: &Selection<'_>,
        sums: &str,
        width: i128,
        most: usize,
    ) -> Result<Option<String>> {
        let &[KeyRange::Between(low, high)] = selection.ranges else {
            return Ok(None);
        };
        let (pins, key) = (self.pins(), self.range_column());
        let is_bare = selection.limit.is_none()
            && selection.key_hashes.is_none()
            && self.row_tests(selection).is_empty()
            && self.key_tests(selection)?.len() == pins.len() + 1;
        let fits = low >= 0
            && high < i128::from(i64::MAX) - width
            && (high - low) / width + 2 < most as i128;
        if !(is_bare && fits) {
            return Ok(None);
        }
        let table = &self.scan.table;
        Ok(self
            .dialect
            .sums_by_range(table, &pins, &key, low..=high, width, sums))
    }

    pub(super) fn select(&self, what: &str, selection: &Selection<'_>) -> Result<String> {
        Ok(format!("SELECT {what} FROM {}", self.selected(selection)?))
    }

    pub(super) fn key_extent(&self) -> String {
        let (key, table) = (self.range_column(), self.unfiltered());
        format!("SELECT (SELECT min({key}) FROM {table}), (SELECT max({key}) FROM {table})")
    }

    /// A free query that fails if a warehouse cannot take the filters, or demands one that they lack.
    pub(super) fn trial_of_filters(&self) -> Option<String> {
        let (table, all) = (&self.scan.table, Selection::default());
        let rows = match table.partition_test() {
            // Without our own test, the server judges the user's.
            Some(_) => filtered(&table.reference, &self.row_tests(&all)),
            None if self.dialect.is_warehouse() && self.scan.has_filter() => {
                self.selected(&all).ok()?
            }
            None => return None,
        };
        Some(self.dialect.trial(&format!("SELECT 1 FROM {rows}")))
    }

    /// The rows, and with `ends` how many have a key, and its lowest and highest value.
    pub(super) fn row_stats(&self, ends: bool) -> Result<String> {
        let key = self.range_column();
        let [min, max] =
            ["min", "max"].map(|end| self.dialect.fetch_integer(format!("{end}({key})")));
        let figures = match ends {
            true => format!("count(*), count({key}), {min}, {max}"),
            false => "count(*)".to_owned(),
        };
        self.select(&figures, &Selection::default())
    }

    /// Walks the index alone: filters would make the server visit each row.
    pub(super) fn key_at(&self, range: KeyRange, rows: u64) -> String {
        let (key, mut conditions) = (self.range_column(), self.pins());
        conditions.push(self.range(range));
        let keys = filtered(&self.scan.table.reference, &conditions);
        let query = format!("SELECT {key} FROM {keys} ORDER BY {key}");
        self.limit(&query, 1, rows.saturating_sub(1))
    }

    /// The same for a column of any type, from the start of [`Scan::between`].
    pub(super) fn value_at(&self, rows: u64) -> Result<String> {
        let (first, mut conditions) = (&self.scan.fields[0], self.between()?);
        let key = self.name(first);
        conditions.push(format!("{key} IS NOT NULL"));
        let keys = filtered(&self.scan.table.reference, &conditions);
        let walk = format!("SELECT {key} FROM {keys} ORDER BY {key}");
        let (value, walk) = (self.dialect.fetch(first), self.limit(&walk, 1, rows - 1));
        Ok(format!("SELECT {value} FROM ({walk}) AS walked"))
    }

    /// The table with, as its primary key, the start of an index that has only columns of the compared key.
    /// In slices of any other order, a row could move to one that was read already.
    pub(super) fn sliced_table(&self) -> TableInfo {
        let is_fixed = |name: &&String| {
            let mut key = self.scan.key().iter();
            key.any(|it| it.column.name == **name && !it.column.nullable && !self.scan.scatters(it))
        };
        let starts = self.scan.table.indexes.iter().filter_map(|index| {
            let columns = Vec::from_iter(index.columns.iter().take_while(is_fixed).cloned());
            (!columns.is_empty()).then(|| Index {
                unique: index.unique && columns == index.columns,
                primary: true,
                columns,
            })
        });
        TableInfo {
            indexes: Vec::from_iter(starts.min_by_key(|index| !index.unique)),
            ..TableInfo::clone(&self.scan.table)
        }
    }

    pub(super) fn cut(&self, order: &[&Column], slice: &Slice, rows: u64) -> Result<String> {
        let reads = list(order.iter().map(|column| self.dialect.read(column)));
        let mut conditions = self.dialect.slice_conditions(&self.sliced_table(), slice)?;
        // Pins shorten the walk only where the order starts with their columns.
        let shared = order.iter().zip(self.scan.key());
        let shared = shared.take_while(|(column, field)| column.name == field.column.name);
        conditions.extend(self.pins().into_iter().take(shared.count()));
        let order = list(order.iter().map(|column| self.dialect.quote(&column.name)));
        let rest = filtered(&self.scan.table.reference, &conditions);
        let query = format!("SELECT {reads} FROM {rest} ORDER BY {order}");
        Ok(self.limit(&query, 1, rows.saturating_sub(1)))
    }

    /// Whether the two tables can be joined exactly, and in less than quadratic time.
    pub(super) fn can_join(&self, other: &Scan) -> bool {
        let (ours, theirs) = (self.scan, other);
        let mut fields = ours.compared().iter().chain(theirs.compared());
        let is_exact = fields.all(|field| self.identity(field).is_ok());
        let is_indexed = ours.key().iter().zip(theirs.key()).any(|(a, b)| {
            can_equate(a, b)
                && ours.table.is_indexed(&a.column.name)
                && theirs.table.is_indexed(&b.column.name)
        });
        is_exact
            && ours.key().iter().all(Field::has_one_spelling)
            && (is_indexed || self.dialect.joins_by_hash())
    }

    /// Finds a row if two rows have keys that a join cannot tell apart.
    pub(super) fn repeated_key(&self, selection: &Selection<'_>) -> Result<String> {
        let part = |field| self.identity(field).unwrap_or_else(|_| self.exact(field));
        let key = list(self.scan.key().iter().map(part));
        let rows = self.selected(selection)?;
        let query = format!("SELECT 1 FROM {rows} GROUP BY {key} HAVING count(*) > 1");
        Ok(self.limit(&query, 1, 0))
    }

    /// What follows `FROM`.
    fn selected(&self, selection: &Selection<'_>) -> Result<String> {
        let (mut key_tests, mut row_tests) =
            (self.key_tests(selection)?, self.row_tests(selection));
        if let Some(hashes) = selection.key_hashes.filter(|_| !self.hashes_locally) {
            let hash = self.key_hash(&hashes.hashing)?;
            let test = is_among(&self.dialect.bit_and(&hash, hashes.mask), &hashes.buckets);
            match self.scan.scatters_keys() {
                true => row_tests.push(test),
                false => key_tests.push(test),
            }
        }
        let mut rows = match self.scan.table.is_log() {
            true => filtered(
                &self.latest(&key_tests, self.window(selection).as_ref()),
                &row_tests,
            ),
            false => filtered(&self.scan.table.reference, &[row_tests, key_tests].concat()),
        };
        if let Some(limit) = selection.limit {
            let query = format!("SELECT {} FROM {rows}", self.column_names());
            rows = format!("({}) AS sampled", self.limit(&query, limit, 0));
        }
        match selection.without_twin_in {
            Some(other) => self.without_twin(&rows, other, selection.ranges),
            None => Ok(rows),
        }
    }

    /// An anti-join. Each side is a subquery, so that users' filters see only their own columns.
    fn without_twin(&self, rows: &str, other: &Scan, ranges: &[KeyRange]) -> Result<String> {
        let (mut ours, mut theirs, mut tests) = (vec![self.column_names()], Vec::new(), Vec::new());
        let pairs = self.scan.compared().iter().zip(other.compared());
        for (at, (field, twin)) in pairs.enumerate() {
            let cell = format!("rowdrift_cell_{at}");
            ours.push(format!("{} AS {cell}", self.identity(field)?));
            theirs.push(format!("{} AS {cell}", self.identity(twin)?));
            let (a, b) = (format!("ours.{cell}"), format!("theirs.{cell}"));
            if at >= self.scan.key_width {
                tests.push(self.dialect.same(field, &a, &b));
                continue;
            }
            // Plain equality on the key lets the server hash it. A NULL key then has no twin, and Rust decides.
            tests.push(format!("{a} = {b}"));
            if !self.dialect.joins_by_hash() && can_equate(field, twin) {
                let key = format!("rowdrift_key_{at}");
                theirs.push(format!("{} AS {key}", self.name(twin)));
                tests.push(format!("ours.{} = theirs.{key}", self.name(field)));
            }
        }
        let other = Statements {
            scan: other,
            ..*self
        };
        let twins = other.selected(&Selection::of_ranges(ranges))?;
        Ok(format!(
            "(SELECT {} FROM {rows}) AS ours WHERE NOT EXISTS (SELECT 1 FROM (SELECT {} FROM {twins}) AS theirs WHERE {})",
            ours.join(", "),
            theirs.join(", "),
            tests.join(" AND "),
        ))
    }

    fn window(&self, selection: &Selection<'_>) -> Option<String> {
        let (column, cutoff) = self
            .scan
            .updated_since
            .as_ref()
            .filter(|_| selection.is_narrowed())?;
        Some(window::since(self.dialect, column, *cutoff))
    }

    /// The tests that some of a key's rows may pass and others fail.
    fn row_tests(&self, selection: &Selection<'_>) -> Vec<String> {
        // The line break ends a comment at the end of the user's text.
        let enclosed = |filter: &String| format!("({filter}\n)");
        let mut conditions = Vec::from_iter(self.scan.own_filter.as_ref().map(enclosed));
        let own = conditions.len();
        let shared = self
            .scan
            .shared_filter
            .as_ref()
            .filter(|_| selection.is_narrowed());
        conditions.extend(
            shared
                .map(enclosed)
                .into_iter()
                .chain(self.window(selection)),
        );
        if selection.left_out {
            let mut included = [self.pins(), conditions.clone()].concat();
            included.extend(self.scan.table.partition_test().cloned());
            let narrowing = conditions.split_off(own).join(" AND ");
            conditions.push(format!(
                "{} AND {}",
                self.dialect.is_not_true(&narrowing),
                self.shares_key(&included)
            ));
        }
        if selection.filled {
            let first = &self.scan.fields[0];
            let test = if first.column.kind.is_quantity() {
                "<> 0"
            } else {
                "IS NOT NULL"
            };
            conditions.push(format!("{} {test}", self.name(first)));
        }
        if let Some((form, last)) = selection.unlike.zip(self.scan.fields.last()) {
            let text = self.text(&last.column);
            conditions.push(format!("NOT {}", self.dialect.functions().is(&text, form)));
        }
        conditions
    }

    pub(super) fn null_key_tests(&self) -> Vec<String> {
        let nullable = self.scan.key().iter().filter(|field| field.column.nullable);
        Vec::from_iter(nullable.map(|field| format!("{} IS NULL", self.name(field))))
    }

    /// The tests that go by a row's key or place.
    fn key_tests(&self, selection: &Selection<'_>) -> Result<Vec<String>> {
        let mut conditions = [self.pins(), self.between()?].concat();
        conditions.extend(self.partitions(selection));
        if selection.null_keys {
            conditions.push(any_of(&self.null_key_tests()));
        }
        if !selection.ranges.is_empty() {
            let tests = selection.ranges.iter().map(|range| self.range(*range));
            conditions.push(any_of(&Vec::from_iter(tests)));
        }
        if let Some(slice) = selection.slice {
            conditions.extend(self.dialect.slice_conditions(&self.sliced_table(), slice)?);
        }
        if let Some((width, buckets)) = selection.quotients {
            let bucket = self.dialect.quotient(&self.range_column(), width);
            conditions.push(is_among(&bucket, buckets));
        }
        if let Some(keys) = selection.keys {
            conditions.extend(lookup::predicate(self.dialect, self.scan, keys));
        }
        Ok(conditions)
    }

    fn between(&self) -> Result<Vec<String>> {
        let (first, Between { after, up_to }) = (&self.scan.fields[0], &self.scan.between);
        let test = |operator: &str, value: &Value| {
            let literal = self.dialect.literal(&first.column, value);
            let literal = literal.ok_or_else(|| Error::invalid("a range of keys has no bound"))?;
            Ok(format!("{} {operator} {literal}", self.name(first)))
        };
        match (after, up_to) {
            (None, Some(up_to)) if first.column.nullable => {
                let is_null = format!("{} IS NULL", self.name(first));
                Ok(vec![any_of(&[test("<=", up_to)?, is_null])])
            }
            _ => (after.iter().map(|it| test(">", it)))
                .chain(up_to.iter().map(|it| test("<=", it)))
                .collect(),
        }
    }

    fn partitions(&self, selection: &Selection<'_>) -> Option<String> {
        let partitioning = self.scan.table.partitioning.as_ref()?;
        let named = selection.partitions.and_then(|values| {
            let by_partition = Scan {
                fields: vec![Field::plain(partitioning.column.clone())],
                key_width: 1,
                ..self.scan.clone()
            };
            lookup::predicate(self.dialect, &by_partition, values)
        });
        named.or_else(|| partitioning.required_test.clone())
    }

    fn range(&self, range: KeyRange) -> String {
        let key = self.range_column();
        match range {
            KeyRange::Null => format!("{key} IS NULL"),
            KeyRange::Between(i128::MIN, i128::MAX) => format!("{key} IS NOT NULL"),
            KeyRange::Between(i128::MIN, high) => format!("{key} <= {high}"),
            KeyRange::Between(low, i128::MAX) => format!("{key} >= {low}"),
            KeyRange::Between(low, high) => format!("{key} BETWEEN {low} AND {high}"),
        }
    }

    pub(super) fn hash(&self, fields: &[Field], hashing: &Hashing) -> Result<String> {
        (self.dialect.hash(&self.rewritten(fields)?, hashing)).ok_or_else(unhashable)
    }

    fn rewritten(&self, fields: &[Field]) -> Result<Vec<Field>> {
        let rewritten = fields
            .iter()
            .map(|field| for_checksums(self.dialect, field));
        rewritten.collect::<Option<_>>().ok_or_else(unhashable)
    }

    /// Leaves out the parts that could send rows of one key to different buckets.
    fn key_hash(&self, hashing: &Hashing) -> Result<String> {
        let mut parts = self.scan.key().to_vec();
        parts.retain(Field::has_one_spelling);
        if parts.is_empty() {
            Ok("0".to_owned())
        } else {
            self.hash(&parts, hashing)
        }
    }

    pub(super) fn identity(&self, field: &Field) -> Result<String> {
        let refusal = || Error::invalid(format!("column {:?} cannot be joined", field.column.name));
        let identity = for_checksums(self.dialect, field).and_then(|it| self.dialect.identity(&it));
        identity.ok_or_else(refusal)
    }

    fn name(&self, field: &Field) -> String {
        field.column.sql(|name| self.dialect.quote(name))
    }

    fn range_column(&self) -> String {
        self.name(self.scan.range_column())
    }

    fn pins(&self) -> Vec<String> {
        let pins = self.scan.key().iter().zip(&self.scan.pinned);
        pins.map(|(field, value)| format!("{} = {value}", self.name(field)))
            .collect()
    }

    /// What follows `FROM` to read the scan's rows whatever its filters.
    pub(super) fn unfiltered(&self) -> String {
        filtered(&self.scan.table.reference, &self.pins())
    }

    /// The columns that the scan reads, each once. Users' SQL over a subquery may read any.
    pub(super) fn column_names(&self) -> String {
        let Scan { table, fields, .. } = self.scan;
        if !table.stored_names.is_empty() {
            return list(
                table
                    .stored_names
                    .iter()
                    .map(|name| self.dialect.quote(name)),
            );
        }
        let is_read = |column: &&Column| fields.iter().any(|it| it.column.name == column.name);
        let read = table.columns.iter().filter(is_read);
        list(read.map(|column| self.dialect.quote(&column.name)))
    }
}

impl TableInfo {
    /// What a statement must test, if it is to reach rows outside the user's filters. A key's rows
    /// may lie in any partition.
    pub(crate) fn partition_test(&self) -> Option<&String> {
        self.partitioning.as_ref()?.required_test.as_ref()
    }

    /// What follows `FROM` to read every row.
    pub(in crate::connect) fn all_rows(&self) -> String {
        let test = self.partition_test().cloned();
        filtered(&self.reference, test.as_slice())
    }
}

/// Whether two key columns can be compared as they are, so that an index on either serves.
fn can_equate(a: &Field, b: &Field) -> bool {
    let is_stored =
        |it: &Field| it.column.expression.is_none() && !it.column.style.normalize.edits_text();
    a.column.kind == b.column.kind
        && a.column.collation == b.column.collation
        && is_stored(a)
        && is_stored(b)
}

fn is_among(value: &str, numbers: &[impl ToString]) -> String {
    let numbers = list(numbers.iter().map(ToString::to_string));
    format!("({value}) IN ({numbers})")
}

fn unhashable() -> Error {
    Error::invalid("these columns cannot be checksummed")
}

pub(super) fn filtered(table: &str, conditions: &[String]) -> String {
    if conditions.is_empty() {
        table.to_owned()
    } else {
        format!("{table} WHERE {}", conditions.join(" AND "))
    }
}

pub(crate) fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
