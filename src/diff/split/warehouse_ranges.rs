//! The checksum search against a warehouse, by ranges of an integer key.
//!
//! A warehouse gets two queries for millions of rows: one for all buckets, and one for the rows of
//! the dirty ones. A side with an index reads the same keys in the usual short queries.

use std::sync::{Mutex, PoisonError};

use super::pace::Pace;
use crate::connect::{Grouping, RowSink, Selection, Span, restarting};
use crate::diff::plan::Plan;
use crate::diff::reader::Reader;
use crate::diff::search::buckets::Level;
use crate::diff::search::by_range::{Bisection, joined, within};
use crate::diff::search::stream;
use crate::diff::search::stream::SPANS_PER_QUERY;
use crate::diff::suspect::Examined;
use crate::model::{ErrorKind, Result, Side, Sides};

/// The buckets in one answer of a warehouse, which take about 80 MB here.
const MOST_BUCKETS: i128 = if cfg!(test) { 4 } else { 1 << 18 };
/// Longer lists are refused by some engines.
const BUCKETS_PER_FETCH: usize = 16_000;
/// Room for keys that arrive beyond the known ends.
const SPARE_BUCKETS: usize = 1000;

/// The keys that are left to search.
pub(crate) struct Stretches {
    /// The lowest of them; none once all are handed out.
    next: Option<i128>,
    keys: Keys,
}

/// Where a table's keys lie.
#[derive(Clone, Copy)]
struct Keys {
    lowest: i128,
    highest: i128,
    rows_per_value: f64,
}

/// As many keys as a warehouse reports on at once.
#[derive(Clone, Copy)]
pub(crate) struct Stretch {
    low: i128,
    high: i128,
    /// Of its buckets.
    width: i128,
    keys: Keys,
}

impl Stretches {
    pub(crate) fn new((lowest, highest): (i128, i128), rows: u64) -> Self {
        let rows_per_value = rows as f64 / (highest - lowest + 1) as f64;
        Self {
            next: Some(i128::MIN),
            keys: Keys {
                lowest,
                highest,
                rows_per_value,
            },
        }
    }

    /// The first and the last stretch have an open end, since rows may arrive beyond the known ones.
    pub(crate) fn next(&mut self, bucket_rows: u64) -> Option<Stretch> {
        let (low, keys) = (self.next?, self.keys);
        let width = ((bucket_rows as f64 / keys.rows_per_value) as i128).max(1);
        let high = keys.end_after(low, width * MOST_BUCKETS, i128::MAX);
        self.next = high.checked_add(1);
        Some(Stretch {
            low,
            high,
            width,
            keys,
        })
    }
}

impl Keys {
    /// Where the first so many values from `low` on end, which is `high` if no known key follows.
    fn end_after(self, low: i128, values: i128, high: i128) -> i128 {
        let end = low.max(self.lowest) + values - 1;
        if end < high.min(self.highest) {
            end
        } else {
            high
        }
    }

    /// Takes about so many rows' worth of spans from the end of a list that is in descending order.
    fn take(self, spans: &mut Vec<Span>, rows: u64) -> Vec<Span> {
        let mut values = ((rows as f64 / self.rows_per_value) as i128).max(1);
        let mut taken = Vec::new();
        while values > 0
            && taken.len() < SPANS_PER_QUERY
            && let Some(Span::Between(low, high)) = spans.pop()
        {
            let end = self.end_after(low, values, high);
            if end < high {
                spans.push(Span::Between(end + 1, high));
            }
            taken.push(Span::Between(low, end));
            values -= (end.min(self.highest) - low.max(self.lowest) + 1).max(1);
        }
        taken
    }
}

/// One stretch being searched.
struct Sweep<'a> {
    plan: &'a Plan,
    stretch: Stretch,
    /// Of the side that has an index, if either has.
    pace: &'a Pace,
}

impl Bisection<'_> {
    pub(crate) async fn stretch(&self, stretch: Stretch, pace: &Pace) -> Result<Examined> {
        let (plan, whole) = (self.plan, [Span::Between(stretch.low, stretch.high)]);
        let sweep = Sweep {
            plan,
            stretch,
            pace,
        };
        let (width, most) = (stretch.width, MOST_BUCKETS as usize + SPARE_BUCKETS);
        let level = Mutex::new(Some(Level::default()));
        let add = async |reader: Reader, spans: Vec<Span>| {
            let selection = Selection {
                spans: &spans,
                ..Selection::default()
            };
            let grouping = Grouping::Quotient { width, most };
            let sums = || reader.checksums(&selection, &self.hashing, grouping);
            let buckets = restarting(sums).await?;
            let mut level = level.lock().unwrap_or_else(PoisonError::into_inner);
            // Keys far beyond the known ends have filled the answer, which may so be cut short.
            level.take_if(|_| buckets.len() >= most);
            if let Some(level) = level.as_mut() {
                level.add(reader.context.side, buckets);
            }
            Ok(())
        };
        Sides::try_join(|side| sweep.each_part(side, &whole, true, &add)).await?;
        let level = level.into_inner().unwrap_or_else(PoisonError::into_inner);
        let Some((unchanged, dirty)) = level.map(Level::split) else {
            return sweep.fetch(None).await;
        };
        // One range is cheaper to read than most of it in pieces.
        if dirty.iter().map(|bucket| bucket.rows).sum::<u64>() > unchanged {
            return sweep.fetch(None).await;
        }
        let buckets = Vec::from_iter(dirty.iter().map(|bucket| bucket.id));
        let mut examined = sweep.fetch(Some(&buckets)).await?;
        examined.unchanged += unchanged;
        Ok(examined)
    }
}

impl Sweep<'_> {
    /// Compares the rows of these buckets, or of all.
    async fn fetch(&self, buckets: Option<&[i128]>) -> Result<Examined> {
        let send = |side, sink| self.send(side, buckets, sink);
        loop {
            let rows = self.pace.rows();
            let readers = &self.plan.searchers;
            match restarting(|| stream::compare(self.plan, readers, send)).await {
                // Rows of the part that timed out have been matched already, so it all starts again.
                Err(error) if error.kind() == ErrorKind::Timeout && self.pace.rows() < rows => {}
                outcome => return outcome,
            }
        }
    }

    async fn send(&self, side: Side, buckets: Option<&[i128]>, sink: RowSink) -> Result<()> {
        let Stretch {
            low, high, width, ..
        } = self.stretch;
        let (reader, whole) = (&self.plan.searchers[side], [Span::Between(low, high)]);
        if let Some(buckets) = buckets.filter(|_| reader.connector().is_warehouse()) {
            for buckets in buckets.chunks(BUCKETS_PER_FETCH) {
                let selection = Selection {
                    spans: &whole,
                    quotients: Some((width, buckets)),
                    ..Selection::default()
                };
                reader.send_rows(&selection, sink.sibling()).await?;
            }
            return Ok(());
        }
        let spans = buckets.map_or(whole.to_vec(), |buckets| {
            let spans = buckets.iter().flat_map(|id| within(&whole, *id, width));
            joined(spans.collect())
        });
        let send = async |reader: Reader, spans: Vec<Span>| {
            let selection = Selection {
                spans: &spans,
                ..Selection::default()
            };
            reader.send_rows(&selection, sink.sibling()).await
        };
        self.each_part(side, &spans, false, &send).await
    }

    /// Does `work` for these spans: at once in a warehouse, and else for about a second's worth at a
    /// time. Work that only `sums` goes on several connections, and is split if it times out.
    async fn each_part<F>(
        &self,
        side: Side,
        spans: &[Span],
        sums: bool,
        work: &impl Fn(Reader, Vec<Span>) -> F,
    ) -> Result<()>
    where
        F: Future<Output = Result<()>>,
    {
        let reader = &self.plan.searchers[side];
        if reader.connector().is_warehouse() {
            return work(reader.clone(), spans.to_vec()).await;
        }
        let left = Mutex::new(Vec::from_iter(spans.iter().rev().copied()));
        let left = || left.lock().unwrap_or_else(PoisonError::into_inner);
        let worker = async || {
            loop {
                let (rows, part) = (self.pace.rows(), reader.part());
                let spans = self.stretch.keys.take(&mut left(), rows);
                if spans.is_empty() {
                    return Ok(());
                }
                match work(part.clone(), spans.clone()).await {
                    Ok(()) if sums => self.pace.record(rows, part.context.usage().slowest),
                    Ok(()) => {}
                    Err(error) if self.pace.slow_down(&error, rows) && sums => {
                        left().extend(spans.into_iter().rev());
                    }
                    Err(error) => return Err(error),
                }
            }
        };
        let threads = if sums { self.plan.threads } else { 1 };
        let workers = (0..threads).map(|_| worker());
        futures::future::try_join_all(workers).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the spans follow each other, from the lowest key there can be to the highest.
    fn covers_everything(spans: &[Span]) -> bool {
        let mut next = Some(i128::MIN);
        spans.iter().all(|span| match *span {
            Span::Between(low, high) if low <= high => {
                std::mem::replace(&mut next, high.checked_add(1)) == Some(low)
            }
            _ => false,
        }) && next.is_none()
    }

    #[test]
    fn stretches_and_their_parts_hold_every_key_once() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let lowest = random.i128(-300..300);
            let extent = (lowest, lowest + random.i128(0..400));
            let mut stretches = Stretches::new(extent, random.u64(50..400));
            let mut parts = Vec::new();
            while let Some(stretch) = stretches.next(random.u64(1..30)) {
                let mut left = vec![Span::Between(stretch.low, stretch.high)];
                while !left.is_empty() {
                    parts.extend(stretch.keys.take(&mut left, random.u64(1..50)));
                }
            }
            assert!(covers_everything(&parts), "{parts:?}");
        }
    }
}
