//! The checksum search against a warehouse, by ranges of an integer key.
//!
//! A warehouse gets two queries for millions of rows: one for all buckets, and one for the rows of
//! the dirty ones. A side with an index reads the same keys in the usual short queries.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::buckets::Buckets;
use super::by_range::{merged, ranges_of_bucket};
use super::stream;
use crate::connect::{Grouping, Hashing, KeyRange, RowSink, Selection, restarting};
use crate::diff::plan::Plan;
use crate::diff::reader::Reader;
use crate::diff::split::{Failure, Pace, WarehouseRange};
use crate::diff::suspect::Examined;
use crate::model::{ErrorKind, Result, Side, Sides, lock};

/// Longer lists are refused by some engines.
const BUCKETS_PER_FETCH: usize = 16_000;
/// Room for keys that arrive beyond the known ends.
const MOST_BUCKETS: usize = WarehouseRange::BUCKETS as usize + 1000;

/// One range being searched.
pub(super) struct WarehouseSearch<'a> {
    pub plan: &'a Plan,
    pub hashing: Hashing,
    pub range: WarehouseRange,
    /// Of the side that has an index, if either has.
    pub pace: &'a Pace,
}

impl WarehouseSearch<'_> {
    pub(super) async fn run(&self) -> Result<Examined> {
        let sums = Mutex::new(Some(Buckets::default()));
        Sides::try_join(|side| self.add_side(side, &sums)).await?;
        let split = lock(&sums).take().map(Buckets::split);
        let Some((unchanged, dirty)) = split else {
            return self.fetch(None).await;
        };
        // One range is cheaper to read than most of it in parts.
        if dirty.iter().map(|bucket| bucket.rows).sum::<u64>() > unchanged {
            return self.fetch(None).await;
        }
        let buckets = Vec::from_iter(dirty.iter().map(|bucket| bucket.id));
        let mut examined = self.fetch(Some(&buckets)).await?;
        examined.unchanged += unchanged;
        Ok(examined)
    }

    fn whole(&self) -> [KeyRange; 1] {
        [KeyRange::Between(self.range.low, self.range.high)]
    }

    /// Takes a side's checksums: at once in a warehouse, and else for about a second's worth at a time.
    async fn add_side(&self, side: Side, sums: &Mutex<Option<Buckets>>) -> Result<()> {
        let reader = &self.plan.searchers[side];
        if reader.connector().is_warehouse() {
            return self.add(reader, &self.whole(), sums).await;
        }
        let left = Mutex::new(self.whole().to_vec());
        let add_next = async |rows| {
            let (ranges, part) = (self.range.take(&mut lock(&left), rows), reader.part());
            if ranges.is_empty() {
                return Ok(false);
            }
            if let Err(error) = self.add(&part, &ranges, sums).await {
                lock(&left).extend(ranges.into_iter().rev());
                return Err(Failure { error, rows });
            }
            self.pace.record(rows, part.context.usage().slowest);
            Ok(true)
        };
        self.pace.read_all(self.plan.threads, add_next).await
    }

    async fn add(
        &self,
        reader: &Reader,
        ranges: &[KeyRange],
        sums: &Mutex<Option<Buckets>>,
    ) -> Result<()> {
        let selection = Selection::of_ranges(ranges);
        let (width, most) = (self.range.width, MOST_BUCKETS);
        let grouping = Grouping::Quotient { width, most };
        let buckets = restarting(|| reader.checksums(&selection, &self.hashing, grouping)).await?;
        let mut sums = lock(sums);
        // Keys far beyond the known ends have filled the answer, which may so be cut short.
        sums.take_if(|_| buckets.len() >= most);
        if let Some(sums) = sums.as_mut() {
            sums.add(reader.context.side, buckets);
        }
        Ok(())
    }

    /// Compares the rows of these buckets, or of all. Rows of a query that timed out have been matched
    /// already, so it all starts again.
    async fn fetch(&self, buckets: Option<&[i128]>) -> Result<Examined> {
        let attempt = async |rows| {
            let can_shrink = AtomicBool::new(false);
            let send = async |side: Side, sink| {
                let reader = &self.plan.searchers[side];
                if reader.connector().is_warehouse() {
                    return self.send_from_warehouse(reader, buckets, sink).await;
                }
                let sent = self.send_by_index(reader, buckets, rows, sink).await;
                sent.inspect_err(|it| can_shrink.store(it.kind() == ErrorKind::Timeout, Relaxed))
            };
            let compared = restarting(|| stream::compare(self.plan, &self.plan.searchers, send));
            compared.await.map_err(|error| Failure {
                error,
                rows: if can_shrink.load(Relaxed) { rows } else { 0 },
            })
        };
        self.pace.shrinking(attempt).await
    }

    async fn send_from_warehouse(
        &self,
        reader: &Reader,
        buckets: Option<&[i128]>,
        sink: RowSink,
    ) -> Result<()> {
        let range = self.whole();
        let whole = Selection::of_ranges(&range);
        let Some(buckets) = buckets else {
            return reader.send_rows(&whole, sink).await;
        };
        for buckets in buckets.chunks(BUCKETS_PER_FETCH) {
            let quotients = Some((self.range.width, buckets));
            let selection = Selection { quotients, ..whole };
            reader.send_rows(&selection, sink.sibling()).await?;
        }
        Ok(())
    }

    /// Reads about so many rows in each query.
    async fn send_by_index(
        &self,
        reader: &Reader,
        buckets: Option<&[i128]>,
        rows: u64,
        sink: RowSink,
    ) -> Result<()> {
        let whole = self.whole();
        let mut left = buckets.map_or(whole.to_vec(), |buckets| {
            let ranges = buckets
                .iter()
                .flat_map(|id| ranges_of_bucket(&whole, *id, self.range.width));
            merged(ranges.collect())
        });
        left.reverse();
        while !left.is_empty() {
            let ranges = self.range.take(&mut left, rows);
            let selection = Selection::of_ranges(&ranges);
            reader.send_rows(&selection, sink.sibling()).await?;
        }
        Ok(())
    }
}
