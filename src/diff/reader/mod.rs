//! One side of a run: its connector, bound to what is read. Errors that pass through name the side.

mod motion;

use std::sync::Arc;
use std::time::Duration;

use crate::connect::{
    Between, Bucket, Connector, Context, Database, Estimate, Grouping, HashFunction, Hashing,
    KeyRange, Lookup, RowSink, RowStats, Scan, Selection, Slice, SqlConnector, restarting,
};
use crate::model::{Conversion, Result, Row, Side, Sides, Value};
use motion::Motion;

const RANGES: &str = "reading a range of keys";
const JOIN: &str = "a join";

#[derive(Clone)]
pub(crate) struct Reader {
    pub database: Database,
    pub scan: Arc<Scan>,
    pub context: Context,
    pub estimate: Option<Estimate>,
    pub motion: Arc<Motion>,
}

impl Reader {
    pub(crate) async fn new(database: Database, scan: Scan, context: Context) -> Result<Self> {
        Self::unestimated(database, scan, context).estimated().await
    }

    pub(crate) fn unestimated(database: Database, scan: Scan, context: Context) -> Self {
        Self {
            database,
            scan: Arc::new(scan),
            context,
            estimate: None,
            motion: Arc::default(),
        }
    }

    async fn estimated(mut self) -> Result<Self> {
        // It reads no row, so its errors quote none.

        let estimate = self.connector().estimate(&self.context, &self.scan).await;
        self.estimate = estimate.map_err(|error| error.at(self.place()))?;
        Ok(self)
    }

    /// A reader of the rows that have this value in the column that ranges are of.
    pub(crate) async fn pinned(&self, value: i128) -> Result<Self> {
        let mut reader = self.clone();
        Arc::make_mut(&mut reader.scan).pinned.push(value);
        reader.estimated().await
    }

    /// A reader of about so many rows, whose queries can be told apart.
    pub(crate) fn between(&self, range: &Between, rows: u64) -> Self {
        let mut reader = self.part();
        Arc::make_mut(&mut reader.scan).between = range.clone();
        if !range.is_everything() {
            reader.estimate = Some(Estimate {
                matching: rows,
                examined: rows,
                total: rows,
            });
        }
        reader
    }

    /// A reader of the key alone.
    pub(crate) fn keys_only(&self) -> Self {
        let scan = Scan {
            fields: self.scan.key().to_vec(),
            compared_width: self.scan.key_width,
            ..Scan::clone(&self.scan)
        };
        Self {
            scan: Arc::new(scan),
            ..self.clone()
        }
    }

    /// A reader of every value as it is.
    pub(crate) fn unabridged(&self) -> Self {
        Self {
            scan: Arc::new(self.scan.unabridged()),
            ..self.clone()
        }
    }

    /// A reader whose queries can be told apart from this one's.
    pub(crate) fn part(&self) -> Self {
        Self {
            context: self.context.part(),
            ..self.clone()
        }
    }

    pub(crate) fn connector(&self) -> &dyn Connector {
        self.database.connector()
    }

    fn sql(&self, purpose: &str) -> Result<&SqlConnector> {
        self.placed(self.connector().sql(purpose))
    }

    fn place(&self) -> String {
        format!("{} ({})", self.context.side, self.scan.table.label)
    }

    /// Puts the side and the table in front of an error.
    pub(crate) fn placed<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| error.screened(self.context.hides_errors).at(self.place()))
    }

    /// Whether a search may have missed a row that exists, or seen one twice.
    pub(crate) fn may_miscount(&self) -> bool {
        self.scan.is_narrowed() || self.motion.has_late_keys()
    }

    pub(crate) async fn fingerprint(&self, function: HashFunction) -> Result<Option<String>> {
        let asking = self
            .connector()
            .fingerprint(&self.context, &self.scan, function);
        self.placed(asking.await)
    }

    pub(crate) async fn row_stats(&self) -> Result<Option<RowStats>> {
        let asking = self.sql("counting")?.row_stats(&self.context, &self.scan);
        self.placed(asking.await)
    }

    pub(crate) async fn check_unaltered(&self) -> Result<()> {
        let checking = self.connector().check_unaltered(&self.context, &self.scan);
        self.placed(checking.await)
    }

    pub(crate) async fn key_extent(&self) -> Result<Option<(i128, i128)>> {
        let asking = self.sql(RANGES)?.key_extent(&self.context, &self.scan);
        self.placed(asking.await)
    }

    pub(crate) async fn key_at(&self, range: KeyRange, rows: u64) -> Result<Option<i128>> {
        let asking = self
            .sql(RANGES)?
            .key_at(&self.context, &self.scan, range, rows);
        self.placed(asking.await)
    }

    pub(crate) async fn value_at(&self, rows: u64) -> Result<Option<Value>> {
        let asking = self.sql(RANGES)?.value_at(&self.context, &self.scan, rows);
        let (stored, first) = (self.placed(asking.await)?, &self.scan.fields[0]);
        let value = stored.map(|it| Conversion::convert(first.conversion.as_ref(), it));
        Ok(value.filter(|it| !it.is_null()))
    }

    /// Whether, in this side's order, rows lie after `next` and up to `last`.
    pub(crate) async fn goes_back(&self, last: &Value, next: &Value) -> Result<bool> {
        if self.sql(RANGES).is_err() {
            return Ok(next < last);
        }
        let (after, up_to) = (Some(next.clone()), Some(last.clone()));
        let overlap = self.between(&Between { after, up_to }, 1);
        Ok(overlap.value_at(1).await?.is_some())
    }

    /// Files are read here, where any value will do.
    pub(crate) fn can_bound(&self, value: &Value) -> bool {
        (self.sql(RANGES).ok()).is_none_or(|sql| sql.can_bound(&self.scan, value))
    }

    pub(crate) async fn cut(&self, slice: &Slice, rows: u64) -> Result<Option<Row>> {
        let cut = || self.connector().cut(&self.context, &self.scan, slice, rows);
        self.placed(restarting(cut).await)
    }

    pub(crate) async fn checksums(
        &self,
        selection: &Selection<'_>,
        hashing: &Hashing,
        grouping: Grouping,
    ) -> Result<Vec<Bucket>> {
        let asking =
            self.connector()
                .checksums(&self.context, &self.scan, selection, hashing, grouping);
        self.placed(asking.await)
    }

    pub(crate) async fn send_rows(&self, selection: &Selection<'_>, sink: RowSink) -> Result<()> {
        let asking = self
            .connector()
            .rows(&self.context, &self.scan, selection, sink);
        self.placed(asking.await)
    }

    /// Hands each selected row to `take`.
    pub(crate) async fn each_row(
        &self,
        selection: &Selection<'_>,
        take: impl FnMut(Row) -> Result<()>,
    ) -> Result<()> {
        RowSink::receive(&self.scan, |sink| self.send_rows(selection, sink), take).await
    }

    /// Any rows up to a limit. If `filled`, only those with a value in the first column.
    pub(crate) async fn first_rows(&self, limit: u64, filled: bool) -> Result<Vec<Row>> {
        let selection = Selection {
            limit: Some(limit),
            filled,
            ..Selection::default()
        };
        let read = async || {
            let mut rows = Vec::new();
            let keep = |row| {
                rows.push(row);
                Ok(())
            };
            self.each_row(&selection, keep).await.map(|()| rows)
        };
        restarting(read).await
    }

    pub(crate) fn can_read_ranges(&self) -> bool {
        self.connector().can_read_ranges(&self.scan)
    }

    /// Whether an index finds rows by key.
    pub(crate) fn has_indexed_key(&self) -> bool {
        self.connector().lookup(&self.scan) == Lookup::Indexed
    }

    pub(crate) fn can_join(&self, other: &Self) -> bool {
        self.sql(JOIN)
            .is_ok_and(|sql| sql.can_join(&self.scan, &other.scan))
    }

    /// Files are read here, where every spelling of a key is known.
    pub(crate) fn knows_same_keys(&self) -> bool {
        (self.sql(JOIN).ok()).is_none_or(|sql| sql.knows_same_keys(&self.scan))
    }

    pub(crate) async fn count(&self, selection: &Selection<'_>) -> Result<u64> {
        let asking = self.sql(JOIN)?.count(&self.context, &self.scan, selection);
        self.placed(asking.await)
    }

    pub(crate) async fn repeats_keys(&self, selection: &Selection<'_>) -> Result<bool> {
        let asking = self
            .sql(JOIN)?
            .repeats_keys(&self.context, &self.scan, selection);
        self.placed(asking.await)
    }
}

impl Sides<Reader> {
    /// The time of the slowest query so far, on either side.
    pub(crate) fn slowest(&self) -> Duration {
        let [source, target] = Side::BOTH.map(|side| self[side].context.usage().slowest);
        source.max(target)
    }

    /// The larger side's figure; `None` if either side has no estimate.
    pub(crate) fn expected(&self, figure: impl Fn(Estimate) -> u64) -> Option<u64> {
        Some(figure(self.source.estimate?).max(figure(self.target.estimate?)))
    }
}
