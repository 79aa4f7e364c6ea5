//! Cutting an integer key into ranges of millions of rows, since each query in a warehouse costs.

use crate::connect::KeyRange;

/// The keys that are left to search.
pub(crate) struct WarehouseRanges {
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
pub(crate) struct WarehouseRange {
    pub low: i128,
    pub high: i128,
    /// Of its buckets.
    pub width: i128,
    keys: Keys,
}

impl WarehouseRanges {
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

    pub(crate) fn skip_to(&mut self, after: i128) {
        self.next = after.checked_add(1);
    }

    /// The first and the last range have an open end, since rows may arrive beyond the known ones.
    pub(crate) fn next(&mut self, bucket_rows: u64) -> Option<WarehouseRange> {
        let (low, keys) = (self.next?, self.keys);
        let width = ((bucket_rows as f64 / keys.rows_per_value) as i128).max(1);
        let high = keys.end_after(low, width * WarehouseRange::BUCKETS, i128::MAX);
        self.next = high.checked_add(1);
        Some(WarehouseRange {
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
}

impl WarehouseRange {
    /// The buckets in one answer of a warehouse, which take about 80 MB here.
    pub(crate) const BUCKETS: i128 = if cfg!(test) { 4 } else { 1 << 18 };

    /// Takes about so many rows' worth of ranges from the end of a list that is in descending order.
    pub(crate) fn take(self, ranges: &mut Vec<KeyRange>, rows: u64) -> Vec<KeyRange> {
        let keys = self.keys;
        let mut values = ((rows as f64 / keys.rows_per_value) as i128).max(1);
        let mut taken = Vec::new();
        while values > 0
            && taken.len() < KeyRange::PER_QUERY
            && let Some(KeyRange::Between(low, high)) = ranges.pop()
        {
            let end = keys.end_after(low, values, high);
            if end < high {
                ranges.push(KeyRange::Between(end + 1, high));
            }
            taken.push(KeyRange::Between(low, end));
            values -= (end.min(keys.highest) - low.max(keys.lowest) + 1).max(1);
        }
        taken
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the ranges follow each other, from the lowest key there can be to the highest.
    fn covers_everything(ranges: &[KeyRange]) -> bool {
        let mut next = Some(i128::MIN);
        ranges.iter().all(|range| match *range {
            KeyRange::Between(low, high) if low <= high => {
                std::mem::replace(&mut next, high.checked_add(1)) == Some(low)
            }
            _ => false,
        }) && next.is_none()
    }

    #[test]
    fn ranges_and_their_parts_hold_every_key_once() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let lowest = random.i128(-300..300);
            let extent = (lowest, lowest + random.i128(0..400));
            let mut ranges = WarehouseRanges::new(extent, random.u64(50..400));
            let mut parts = Vec::new();
            while let Some(range) = ranges.next(random.u64(1..30)) {
                let mut left = vec![KeyRange::Between(range.low, range.high)];
                while !left.is_empty() {
                    parts.extend(range.take(&mut left, random.u64(1..50)));
                }
            }
            assert!(covers_everything(&parts), "{parts:?}");
        }
    }
}
