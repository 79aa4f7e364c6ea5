//! The size and the keys of tables of which one is in a warehouse, where no index tells.

use crate::connect::RowStats;
use crate::diff::plan::Plan;
use crate::diff::reader::Reader;
use crate::model::{Result, Sides};

/// Ranges of the key make even buckets while rows and values are within this factor of each other.
const EVENNESS: i128 = 8;

#[derive(Clone, Copy, Debug)]
pub(crate) struct WarehouseStats {
    /// The larger side's rows that pass the filters, as far as the sides know.
    pub rows: Option<u64>,
    /// Both sides know their rows.
    pub is_certain: bool,
    /// The ends of the key's first column, if both sides can be read by even ranges of it.
    pub extent: Option<(i128, i128)>,
}

impl WarehouseStats {
    /// Costs each warehouse one query.
    pub(crate) async fn of(plan: &Plan) -> Result<Self> {
        let readers = &plan.searchers;
        let can_read_ranges = readers.iter().all(|reader| {
            let connector = reader.connector();
            connector.can_read_ranges(&reader.scan)
                && (connector.is_warehouse() || !reader.scan.range_column().column.nullable)
        });
        let sides = Sides::try_join(|side| row_stats(&readers[side], can_read_ranges)).await?;
        let rows = sides.iter().flatten().map(|row_stats| row_stats.rows).max();
        let ends = sides.both().filter(|_| can_read_ranges).and_then(|sides| {
            let (source, target) = (sides.source.extent?, sides.target.extent?);
            Some((source.0.min(target.0), source.1.max(target.1)))
        });
        let is_even = |(lowest, highest): &(i128, i128)| {
            let rows = i128::from(rows.unwrap_or(0));
            let values = highest.saturating_sub(*lowest);
            // Beyond 64 bits, not every engine takes a bucket's bounds for integers.
            let fits = [*lowest, *highest].map(|end| end.unsigned_abs() < 1 << 62);
            fits == [true; 2] && values < EVENNESS * rows && rows <= EVENNESS * (values + 1)
        };
        Ok(Self {
            rows,
            is_certain: sides.iter().all(Option::is_some),
            extent: ends.filter(is_even),
        })
    }
}

/// A side that has indexes is not counted: its planner's guess serves.
async fn row_stats(reader: &Reader, with_extent: bool) -> Result<Option<RowStats>> {
    if reader.connector().is_warehouse() {
        return reader.row_stats().await;
    }
    let Some(rows) = reader.estimate.map(|estimate| estimate.matching) else {
        return Ok(None);
    };
    let extent = match with_extent {
        true => reader.key_extent().await?,
        false => None,
    };
    Ok(Some(RowStats { rows, extent }))
}
