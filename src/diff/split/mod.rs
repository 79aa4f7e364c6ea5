//! Cutting a run's rows into chunks, in a way that both sides can read.

mod delivered;
mod key_ranges;
mod pace;
mod table_slices;
mod value_ranges;
mod warehouse_ranges;
mod warehouse_stats;

use std::sync::Arc;

use super::plan::Plan;
use super::reader::Reader;
use crate::connect::{Hashing, KeyRange};
use crate::model::{Key, Result, Sides, Value};
use value_ranges::ValueRanges;

pub(super) use key_ranges::{KeyColumn, KeyRanges, RangeChunk, total};
pub(super) use pace::{Failure, Pace};
pub(super) use table_slices::Slices;
pub(super) use warehouse_ranges::{WarehouseRange, WarehouseRanges};
pub(super) use warehouse_stats::WarehouseStats;

/// The rows that are searched as one.
pub(super) enum Chunk {
    Range(Arc<KeyColumn>, RangeChunk),
    Warehouse(WarehouseRange, Hashing),
    /// All rows of these readers, which each side must go through in its own [`Slices`].
    Sliced(Sides<Reader>),
}

impl Chunk {
    /// With the chunks before it, it holds every key that starts with these values or lower ones.
    /// A range of values ends in each side's own order, and gives NULL and then both ends.
    pub(super) fn end(&self) -> Option<Key> {
        let (pinned, last) = match self {
            Self::Range(column, chunk) => match chunk.range {
                KeyRange::Between(_, high) => (&column.readers.source.scan.pinned[..], high),
                KeyRange::Null => return None,
            },
            Self::Warehouse(range, _) => (&[][..], range.high),
            Self::Sliced(readers) => {
                match Sides::from_fn(|side| readers[side].scan.between.up_to.clone()).both() {
                    Some(ends) => return Some(Key(vec![Value::Null, ends.source, ends.target])),
                    None => (&readers.source.scan.pinned[..], i128::MAX),
                }
            }
        };
        let values = pinned.iter().chain((last < i128::MAX).then_some(&last));
        let values = Option::<Vec<_>>::from_iter(values.map(|it| Value::number(&it.to_string())));
        values.filter(|it| !it.is_empty()).map(Key)
    }
}

/// What is left to search.
pub(super) enum Chunks {
    Ranges(KeyRanges),
    Warehouse(WarehouseRanges, Hashing),
    Values(ValueRanges),
    Whole(Box<Option<Sides<Reader>>>),
}

impl Chunks {
    pub(super) async fn new(
        plan: &Plan,
        in_warehouse: Option<(Hashing, WarehouseStats)>,
    ) -> Result<Self> {
        // A warehouse's ranges have one level of buckets, where a factor or a threshold asks for several.
        if let Some((hashing, stats)) = in_warehouse
            && let Some((extent, rows)) = stats.extent.zip(stats.rows)
            && plan.is_adaptive()
        {
            return Ok(Self::Warehouse(WarehouseRanges::new(extent, rows), hashing));
        }
        let ranges = match plan.has_warehouse() {
            true => None,
            false => KeyRanges::new(plan).await?,
        };
        // An index is slower to read than the table's own order, so that is tried first.
        let values = || ValueRanges::new(plan).filter(|_| plan.purpose.was_cut_short);
        let chunks = (ranges.map(Self::Ranges)).or_else(|| values().map(Self::Values));
        Ok(chunks.unwrap_or_else(|| Self::Whole(Some(plan.searchers.clone()).into())))
    }

    /// Leaves out the keys up to an earlier run's [`Chunk::end`]. False if these chunks cannot start there.
    pub(super) async fn skip_to(&mut self, plan: &Plan, Key(done): &Key) -> Result<bool> {
        let integer = |value: &Value| match value {
            Value::Int(_) | Value::Decimal(_) => value.to_string().parse::<i128>().ok(),
            _ => None,
        };
        let integers = Option::<Vec<_>>::from_iter(done.iter().map(integer));
        match (self, &done[..], integers.as_deref()) {
            (Self::Ranges(ranges), _, Some(done))
                if (1..=plan.layout.key_width).contains(&done.len()) =>
            {
                match KeyRanges::after(plan, done).await? {
                    Some(rest) => *ranges = rest,
                    None => return Ok(false),
                }
            }
            (Self::Warehouse(ranges, _), _, Some([done])) => ranges.skip_to(*done),
            (Self::Values(ranges), [Value::Null, source, target], _) => {
                return Ok(ranges.skip_to(plan, Sides::new(source, target)));
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub(super) async fn next(
        &mut self,
        plan: &Plan,
        pace: &Pace,
        bucket_rows: u64,
    ) -> Result<Option<Chunk>> {
        Ok(match self {
            Self::Ranges(ranges) => ranges.next(plan, pace).await?,
            Self::Warehouse(ranges, hashing) => ranges
                .next(bucket_rows)
                .map(|range| Chunk::Warehouse(range, *hashing)),
            Self::Values(ranges) => ranges.next(plan, pace).await?.map(Chunk::Sliced),
            Self::Whole(readers) => readers.take().map(Chunk::Sliced),
        })
    }
}
