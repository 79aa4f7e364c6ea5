//! Cutting a run's rows into chunks, in a way that both sides can read.

mod delivered;
mod key_ranges;
mod pace;
mod table_slices;
mod warehouse_ranges;
mod warehouse_stats;

use std::sync::Arc;

use super::plan::Plan;
use super::reader::Reader;
use crate::connect::Hashing;
use crate::model::{Result, Sides};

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

/// What is left to search.
pub(super) enum Chunks {
    Ranges(KeyRanges),
    Warehouse(WarehouseRanges, Hashing),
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
        Ok(ranges.map_or_else(
            || Self::Whole(Some(plan.searchers.clone()).into()),
            Self::Ranges,
        ))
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
            Self::Whole(readers) => readers.take().map(Chunk::Sliced),
        })
    }
}
