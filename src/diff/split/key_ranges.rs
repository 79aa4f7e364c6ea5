//! Cutting an indexed integer key into [`KeyRange`]s, which mean the same on both sides.
//!
//! Where one value of a composite key's first column has too many rows for a chunk, both sides are
//! pinned to that value and cut by the next column.

use std::sync::Arc;

use super::Chunk;
use super::pace::{FEWEST_ROWS, FIRST_ROWS, Failure, Pace, is_short};
use crate::connect::KeyRange;
use crate::diff::plan::Plan;
use crate::diff::reader::Reader;
use crate::model::{Result, Side, Sides};

/// A value with so many rows is worth the few queries that it takes to cut it on its own.
const CROWD: u64 = 4 * FIRST_ROWS;
/// All keys. The ends are open, since rows may arrive beyond the known ones.
const EVERYTHING: KeyRange = KeyRange::Between(i128::MIN, i128::MAX);

/// A range of keys.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RangeChunk {
    pub range: KeyRange,
    /// About how many rows of the table it holds, filters aside.
    pub rows: u64,
    /// `rows` was counted, and is no mere upper bound.
    pub is_counted: bool,
    /// How many key values it covers, between the lowest and the highest that exist.
    pub values: i128,
}

/// What is left to cut, the lowest keys last.
#[derive(Default)]
pub(crate) struct KeyRanges(Vec<(Arc<KeyColumn>, KeyRange)>);

impl KeyRanges {
    /// `None` unless both sides can read a range of the key through an index.
    pub(crate) async fn new(plan: &Plan) -> Result<Option<Self>> {
        let column = KeyColumn::new(plan, &plan.searchers).await?;
        Ok(column.map(|column| {
            let mut ranges = Self::default();
            ranges.enter(column);
            ranges
        }))
    }

    /// The keys that follow all which start with these values. `None` if they cannot be cut so.
    pub(crate) async fn after(plan: &Plan, done: &[i128]) -> Result<Option<Self>> {
        let (mut ranges, mut readers) = (Self::default(), plan.searchers.clone());
        for (at, &value) in done.iter().enumerate() {
            if at > 0 {
                readers = Sides::try_join(|side| readers[side].pinned(done[at - 1])).await?;
            }
            let Some(column) = KeyColumn::new(plan, &readers).await? else {
                return Ok(None);
            };
            ranges.put_back(Arc::new(column), KeyRange::Between(value + 1, i128::MAX));
        }
        Ok(Some(ranges))
    }

    fn enter(&mut self, column: KeyColumn) {
        let (nullable, column) = (column.is_nullable(), Arc::new(column));
        self.put_back(Arc::clone(&column), EVERYTHING);
        if nullable {
            self.put_back(column, KeyRange::Null);
        }
    }

    /// Has these keys cut next.
    pub(crate) fn put_back(&mut self, column: Arc<KeyColumn>, range: KeyRange) {
        self.0.push((column, range));
    }

    pub(crate) async fn next(&mut self, plan: &Plan, pace: &Pace) -> Result<Option<Chunk>> {
        while let Some((column, range)) = self.0.pop() {
            let KeyRange::Between(low, high) = range else {
                let nulls = RangeChunk::of_one_value(range, 0);
                return Ok(Some(Chunk::Range(column, nulls)));
            };
            let (end, chunk) = column.cut(low, high, pace).await?;
            if end < high {
                self.put_back(Arc::clone(&column), KeyRange::Between(end + 1, high));
            }
            if let Some(chunk) = chunk {
                return Ok(Some(Chunk::Range(column, chunk)));
            }
            let pinned = Sides::try_join(|side| column.readers[side].pinned(end)).await?;
            if let Some(inner) = KeyColumn::new(plan, &pinned).await? {
                self.enter(inner);
                continue;
            }
            // Slices go through the whole table, which only pays for a good part of it, or for a
            // value that was put back because it timed out.
            let rows = total(&pinned).unwrap_or(0).max(CROWD);
            let is_large = 16 * rows >= total(&plan.searchers).unwrap_or(0);
            if is_large || low == high {
                return Ok(Some(Chunk::Sliced(pinned)));
            }
            let chunk = RangeChunk::of_one_value(KeyRange::Between(end, end), rows);
            return Ok(Some(Chunk::Range(column, chunk)));
        }
        Ok(None)
    }
}

impl RangeChunk {
    fn of_one_value(range: KeyRange, rows: u64) -> Self {
        Self {
            range,
            rows,
            is_counted: false,
            values: 1,
        }
    }
}

/// The rows of the larger side, if both have an estimate.
pub(crate) fn total(readers: &Sides<Reader>) -> Option<u64> {
    readers.expected(|estimate| estimate.total)
}

/// The values of one integer column of the key.
pub(crate) struct KeyColumn {
    pub readers: Sides<Reader>,
    /// The side with more rows, whose index is walked.
    guide: Side,
    lowest: i128,
    highest: i128,
    /// Keys are unique and few are unused, so arithmetic finds bounds as well as a walk would.
    dense: bool,
    short: bool,
}

impl KeyColumn {
    async fn new(plan: &Plan, readers: &Sides<Reader>) -> Result<Option<Self>> {
        if !readers.iter().all(Reader::can_read_ranges) {
            return Ok(None);
        }
        let total = total(readers);
        let extents = Sides::try_join(|side| readers[side].key_extent()).await?;
        let extents = extents.iter().flatten().copied();
        let extent = extents.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (lowest, highest) = extent.unwrap_or((1, total.unwrap_or(1).max(1).into()));
        let size = |side: Side| readers[side].estimate.map(|estimate| estimate.total);
        let guide = if size(Side::Source) >= size(Side::Target) {
            Side::Source
        } else {
            Side::Target
        };
        let is_one_row_per_value = !readers[guide].scan.can_pin() && plan.layout.unique[guide];
        Ok(Some(Self {
            readers: readers.clone(),
            guide,
            lowest,
            highest,
            dense: is_one_row_per_value
                && highest - lowest < 4 * i128::from(total.unwrap_or(0).max(FIRST_ROWS)),
            short: readers.iter().all(is_short) || extent.is_none(),
        }))
    }

    fn is_nullable(&self) -> bool {
        self.readers
            .iter()
            .any(|reader| reader.scan.range_column().column.nullable)
    }

    /// Whether smaller chunks can be made of this one.
    pub(crate) fn can_split(&self, chunk: RangeChunk) -> bool {
        chunk.range != KeyRange::Null && (chunk.values > 1 || self.readers.source.scan.can_pin())
    }

    /// Where the first chunk of these keys ends, and that chunk; none if it is one crowded value.
    async fn cut(&self, low: i128, high: i128, pace: &Pace) -> Result<(i128, Option<RangeChunk>)> {
        let (first, last) = (low.max(self.lowest), high.min(self.highest));
        let total = self.readers[self.guide]
            .estimate
            .map(|estimate| estimate.total);
        let reach = |rows| async move {
            if self.short && !pace.has_timed_out() {
                return Ok((total.unwrap_or(rows), Reached::End));
            } else if self.dense {
                return Ok((rows, Reached::Value(first + i128::from(rows) - 1)));
            }
            let reached = self.walk(low, high, rows).await;
            Ok((rows, reached.map_err(|error| Failure { error, rows })?))
        };
        let (rows, reached) = pace.shrinking(reach).await?;
        let (end, is_counted) = match reached {
            // SQLite would round a bound below its least integer up to that integer.
            Reached::Crowd(value) if value <= low.max(i64::MIN.into()) => return Ok((value, None)),
            Reached::Crowd(value) => (value - 1, false),
            Reached::Value(value) if value < last => (value, true),
            // A server has quicker ways through a range that has both ends.
            _ if self.dense && !self.short && last - first > FIRST_ROWS.into() => (last, false),
            Reached::Value(_) | Reached::End => (high, false),
        };
        let values = (end.min(last) - first + 1).max(1);
        let rows = match total {
            _ if self.dense => rows.min(values as u64),
            // An estimate of nothing is what a table has before it is analysed.
            Some(total) if end == high => rows.min(total.max(2 * FEWEST_ROWS)),
            _ => rows,
        };
        let chunk = RangeChunk {
            range: KeyRange::Between(low, end),
            rows,
            is_counted,
            values,
        };
        Ok((end, Some(chunk)))
    }

    async fn walk(&self, low: i128, high: i128, rows: u64) -> Result<Reached> {
        let guide = &self.readers[self.guide];
        let Some(value) = guide.key_at(KeyRange::Between(low, high), rows).await? else {
            return Ok(Reached::End);
        };
        let alone = KeyRange::Between(value, value);
        let is_crowded =
            guide.scan.can_pin() && guide.key_at(alone, rows.min(CROWD)).await?.is_some();
        Ok(if is_crowded {
            Reached::Crowd(value)
        } else {
            Reached::Value(value)
        })
    }
}

/// Where a chunk's worth of rows leads.
enum Reached {
    Value(i128),
    /// Into a value that has many rows of its own.
    Crowd(i128),
    End,
}
