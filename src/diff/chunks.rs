//! Cutting a table into pieces that each take about a second to read.
//!
//! An indexed integer key is cut into [`Span`]s, which mean the same on both sides. Any other
//! table is cut into [`Slice`]s in each side's own order, since engines sort text differently.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::Mutex;

use super::plan::Plan;
use super::reader::Reader;
use crate::connect::{RowSink, Selection, Slice, Span};
use crate::model::{Error, ErrorKind, Result, Side, Sides};

const QUERY_TIME: Duration = Duration::from_secs(1);
const FIRST_ROWS: u64 = if cfg!(test) { 40 } else { 50_000 };
const MOST_ROWS: u64 = if cfg!(test) { 80 } else { 4_000_000 };
/// A query that times out on so few rows is not slow because of their number.
const FEWEST_ROWS: u64 = if cfg!(test) { 10 } else { 100 };
/// How many times larger, or after a timeout smaller, the next piece may be.
const STEP: u64 = 8;

/// How many rows to put into the next piece, by how long the last ones took.
pub(super) struct Pace {
    rows: AtomicU64,
    most: AtomicU64,
    query_time: Duration,
    timed_out: AtomicBool,
}

impl Pace {
    /// `most` keeps every connection busy until the end.
    fn new(statement_timeout: Duration, most: Option<u64>) -> Self {
        let most = most.unwrap_or(MOST_ROWS).clamp(FIRST_ROWS, MOST_ROWS);
        Self {
            rows: FIRST_ROWS.into(),
            most: most.into(),
            query_time: QUERY_TIME.min(statement_timeout / 4),
            timed_out: false.into(),
        }
    }

    fn rows(&self) -> u64 {
        self.rows
            .load(Relaxed)
            .min(self.most.load(Relaxed))
            .max(FEWEST_ROWS)
    }

    fn has_timed_out(&self) -> bool {
        self.timed_out.load(Relaxed)
    }

    pub(super) fn record(&self, rows: u64, took: Duration) {
        let fitting = rows as f64 * self.query_time.div_duration_f64(took);
        self.rows
            .store((fitting as u64).min(rows.saturating_mul(STEP)), Relaxed);
    }

    /// Whether a piece of `rows` rows that ended in this error is worth trying in smaller ones.
    pub(super) fn slow_down(&self, error: &Error, rows: u64) -> bool {
        let worthwhile = error.kind() == ErrorKind::Timeout && rows > FEWEST_ROWS;
        if worthwhile {
            tracing::info!(rows, "a chunk timed out and is split");
            self.timed_out.store(true, Relaxed);
            self.most.fetch_min(rows / STEP, Relaxed);
        }
        worthwhile
    }
}

/// Whether an index narrows the scan to so few rows that cutting would cost more than it saves.
fn is_short(reader: &Reader) -> bool {
    reader.estimate.is_some_and(|estimate| {
        estimate.examined < estimate.total / 2 && estimate.examined <= 4 * FIRST_ROWS
    })
}

/// A span of keys that is searched as one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Chunk {
    pub span: Span,
    /// About how many rows of the table it holds, filters aside.
    pub rows: u64,
    /// How many key values it covers, between the lowest and the highest that exist.
    pub values: i128,
}

/// Cuts the values of an integer key into chunks.
pub(super) struct Spans {
    pub pace: Pace,
    /// The side with more rows, whose index is walked.
    guide: Reader,
    lowest: i128,
    highest: i128,
    /// Keys are unique and few are unused, so arithmetic finds bounds as well as a walk would.
    dense: bool,
    short: bool,
}

impl Spans {
    /// `None` unless both sides can read a span of the key through an index.
    pub(super) async fn new(plan: &Plan) -> Result<Option<Self>> {
        let readers = &plan.searchers;
        if !readers
            .iter()
            .all(|reader| reader.connector().can_span(&reader.scan))
        {
            return Ok(None);
        }
        let total = plan.expected(|estimate| estimate.total);
        let extents = Sides::try_join(|side| readers[side].key_extent()).await?;
        let extent = extents
            .iter()
            .flatten()
            .copied()
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (lowest, highest) = extent.unwrap_or((1, total.unwrap_or(1).max(1).into()));
        let size = |side: Side| readers[side].estimate.map(|estimate| estimate.total);
        let guide = if size(Side::Source) >= size(Side::Target) {
            Side::Source
        } else {
            Side::Target
        };
        let timeout = readers
            .iter()
            .map(|reader| reader.database.statement_timeout())
            .min()
            .unwrap_or(QUERY_TIME);
        let is_one_row_per_value = plan.layout.key_width == 1 && plan.layout.unique[guide];
        Ok(Some(Self {
            pace: Pace::new(timeout, total.map(|rows| rows / (2 * plan.threads as u64))),
            guide: readers[guide].clone(),
            lowest,
            highest,
            dense: is_one_row_per_value
                && highest - lowest < 4 * i128::from(total.unwrap_or(0).max(FIRST_ROWS)),
            short: readers.iter().all(is_short) || extent.is_none(),
        }))
    }

    /// All keys, as what is left to cut. The ends are open, since rows may arrive beyond them.
    pub(super) const EVERYTHING: Option<(i128, i128)> = Some((i128::MIN, i128::MAX));

    /// Cuts the next chunk off the front of `rest`.
    pub(super) async fn next(&self, rest: &mut Option<(i128, i128)>) -> Result<Option<Chunk>> {
        let Some((low, high)) = *rest else {
            return Ok(None);
        };
        let (first, last) = (low.max(self.lowest), high.min(self.highest));
        let total = self.guide.estimate.map(|estimate| estimate.total);
        let (rows, end) = loop {
            let rows = self.pace.rows();
            if self.short && !self.pace.has_timed_out() {
                break (total.unwrap_or(rows), None);
            } else if self.dense {
                break (rows, Some(first + i128::from(rows) - 1));
            }
            match self.guide.key_at(Span::Between(low, high), rows).await {
                Err(error) if self.pace.slow_down(&error, rows) => {}
                end => break (rows, end?),
            }
        };
        let end = end.filter(|end| *end < last);
        *rest = end.map(|end| (end + 1, high));
        let values = (end.unwrap_or(last) - first + 1).max(1);
        let rows = match total {
            _ if self.dense => rows.min(values as u64),
            // An estimate of nothing is what a table has before it is analysed.
            Some(total) if end.is_none() => rows.min(total.max(2 * FEWEST_ROWS)),
            _ => rows,
        };
        Ok(Some(Chunk {
            span: Span::Between(low, end.unwrap_or(high)),
            rows,
            values,
        }))
    }
}

/// Goes through one side's table, slice by slice.
pub(super) struct Slices<'a> {
    reader: &'a Reader,
    threads: usize,
    pace: Pace,
    slowed: AtomicBool,
}

impl<'a> Slices<'a> {
    pub(super) fn new(reader: &'a Reader, threads: usize) -> Self {
        let most = reader
            .estimate
            .map(|estimate| estimate.total / threads as u64);
        Self {
            reader,
            threads,
            pace: Pace::new(reader.database.statement_timeout(), most),
            slowed: false.into(),
        }
    }

    /// Whether the last timeout made the slices smaller, so that another try may succeed.
    pub(super) fn take_slowed(&self) -> bool {
        self.slowed.swap(false, Relaxed)
    }

    /// Sends the selected rows of every slice, and tells `progress` how many each had.
    pub(super) async fn send_rows(
        &self,
        selection: Selection<'_>,
        sink: RowSink,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<()> {
        let send = |reader: Reader, slice: Slice| {
            let sink = sink.sibling();
            async move {
                reader
                    .send_rows(
                        &Selection {
                            slice: Some(&slice),
                            ..selection
                        },
                        sink,
                    )
                    .await?;
                progress(reader.context.usage().rows);
                Ok(())
            }
        };
        self.each(false, send).await
    }

    /// Does `work` for every slice. If it is `repeatable`, a slice that times out is split and done again.
    pub(super) async fn each<F>(
        &self,
        repeatable: bool,
        work: impl Fn(Reader, Slice) -> F,
    ) -> Result<()>
    where
        F: Future<Output = Result<()>>,
    {
        let uncut = Mutex::new(vec![Slice::default()]);
        let can_cut = self.reader.connector().can_cut(&self.reader.scan);
        let worker = async || {
            while let Some((slice, rows)) = self.next(&uncut).await? {
                let part = self.reader.part();
                match work(part.clone(), slice.clone()).await {
                    Ok(()) => self.pace.record(rows, part.context.usage().slowest),
                    Err(error) if can_cut && self.pace.slow_down(&error, rows) => {
                        if !repeatable {
                            self.slowed.store(true, Relaxed);
                            return Err(error);
                        }
                        uncut.lock().await.push(slice);
                    }
                    Err(error) => return Err(error),
                }
            }
            Ok(())
        };
        futures::future::try_join_all((0..self.threads).map(|_| worker()))
            .await
            .map(drop)
    }

    async fn next(&self, uncut: &Mutex<Vec<Slice>>) -> Result<Option<(Slice, u64)>> {
        let mut uncut = uncut.lock().await;
        let Some(whole) = uncut.pop() else {
            return Ok(None);
        };
        let (rows, bound) = loop {
            let rows = self.pace.rows();
            if is_short(self.reader) && !self.pace.has_timed_out() {
                break (rows, None);
            }
            match self.reader.cut(&whole, rows).await {
                Err(error) if self.pace.slow_down(&error, rows) => {}
                bound => break (rows, bound?),
            }
        };
        if bound.is_none() {
            return Ok(Some((whole, rows)));
        }
        uncut.push(Slice {
            after: bound.clone(),
            up_to: whole.up_to,
        });
        Ok(Some((
            Slice {
                after: whole.after,
                up_to: bound,
            },
            rows,
        )))
    }
}
