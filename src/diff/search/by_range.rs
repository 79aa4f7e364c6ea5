//! Bisection by ranges of an integer key.

use std::sync::atomic::Ordering::Relaxed;

use super::bisection::{Bisection, MOST_BUCKETS};
use super::buckets::Buckets;
use super::stream;
use crate::connect::{Bucket, Concatenation, Grouping, HashFunction, KeyRange, Selection};
use crate::diff::plan::Plan;
use crate::diff::reader::Reader;
use crate::diff::split::RangeChunk;
use crate::diff::suspect::Examined;
use crate::model::{ErrorKind, Result, Sides};

/// The most cells that a server is asked to concatenate into one text.
const CONCATENATED_CELLS: usize = 100_000;
const WIDEST: i128 = 1 << 62;

impl Bisection<'_> {
    /// Whether the chunk's values have so many rows each that most of them will hold a difference.
    fn is_coarse(&self, chunk: RangeChunk) -> bool {
        let rows_per_difference = self.bucket_rows().pow(2);
        chunk.values == 1 || i128::from(2 * chunk.rows / rows_per_difference) > chunk.values
    }

    /// The widest bucket that may have one digest, if any may.
    fn widest_concatenated(&self, readers: &Sides<Reader>) -> Option<i128> {
        let is_portable = self.hashing.function != HashFunction::Native;
        (is_portable
            && !self.experience.concatenation_failed.load(Relaxed)
            && can_concatenate(self.plan, readers))
        .then(|| (CONCATENATED_CELLS / self.plan.search_rules().len()).max(1) as i128)
    }

    async fn buckets(
        &self,
        readers: &Sides<Reader>,
        ranges: &[KeyRange],
        width: i128,
        most: usize,
    ) -> Result<Sides<Vec<Bucket>>> {
        let selection = Selection::of_ranges(ranges);
        let ask = |grouping| {
            let selection = &selection;
            Sides::try_join(move |side| readers[side].checksums(selection, &self.hashing, grouping))
        };
        if self.widest_concatenated(readers) >= Some(width) {
            match ask(Grouping::Concatenated { width, most }).await {
                // A server may lack the memory to sort the rows, which a sum does not need.
                Err(error) if error.kind() == ErrorKind::Query => {
                    tracing::debug!(%error, "rows are no longer joined");
                    self.experience.concatenation_failed.store(true, Relaxed);
                }
                buckets => return buckets,
            }
        }
        ask(Grouping::Quotient { width, most }).await
    }

    /// Searches a chunk. Buckets are ranges of the key, which an index can then fetch.
    pub(crate) async fn by_range(
        &self,
        readers: &Sides<Reader>,
        chunk: RangeChunk,
    ) -> Result<Examined> {
        let key_goes_on = readers.source.scan.can_pin();
        if chunk.range == KeyRange::Null || (key_goes_on && self.is_coarse(chunk)) {
            return self
                .by_key_hash(readers, &[chunk.range], chunk.rows, &|_| ())
                .await;
        }
        let parts = self.first_parts(chunk.rows, 1);
        let mut width = ((chunk.values - 1) / i128::from(parts) + 1).min(WIDEST);
        // More buckets cost less than a digest for each row, unless they would be nearly empty.
        if let Some(widest) = self.widest_concatenated(readers)
            && self.plan.is_adaptive()
            && chunk.values / widest < i128::from(MOST_BUCKETS.min(chunk.rows / 16))
        {
            width = width.min(widest);
        }
        let (mut pending, mut fetched, mut unchanged, mut to_fetch) =
            (vec![chunk.range], Vec::new(), 0, 0);
        let mut parts_per_range = parts.max((chunk.values / width) as u64);
        while !pending.is_empty() {
            let mut next = Vec::new();
            let per_query = (MOST_BUCKETS / parts_per_range).clamp(1, KeyRange::PER_QUERY as u64);
            for ranges in pending.chunks(per_query as usize) {
                let most = 1000 + ranges.len() * (2 * parts_per_range as usize + 2);
                let buckets = self.buckets(readers, ranges, width, most).await?;
                // Keys far beyond the known ends have filled the answer, which may so be cut short.
                if buckets.iter().any(|buckets| buckets.len() >= most) {
                    fetched.extend_from_slice(ranges);
                    continue;
                }
                let (clean, dirty) = Buckets::from(buckets).split();
                unchanged += clean;
                for bucket in dirty {
                    let is_leaf = bucket.rows <= self.threshold() || bucket.one_sided || width == 1;
                    to_fetch += if is_leaf { bucket.rows } else { 0 };
                    (if is_leaf { &mut fetched } else { &mut next })
                        .extend(ranges_of_bucket(ranges, bucket.id, width));
                }
            }
            (pending, parts_per_range) = (next, self.factor());
            width = (width - 1) / i128::from(self.factor()) + 1;
        }
        let leaves = fetched.len() as u64;
        let mut fetched = merged(fetched);
        // What is left are large values of the key's first column, which only the rest can split.
        let is_large = to_fetch
            > leaves
                .saturating_mul(self.threshold())
                .saturating_mul(self.factor());
        if key_goes_on && is_large && fetched.len() <= KeyRange::PER_QUERY {
            let mut examined = self
                .by_key_hash(readers, &fetched, to_fetch, &|_| ())
                .await?;
            examined.unchanged += unchanged;
            return Ok(examined);
        }
        // One range is cheaper to read than most of it in parts.
        if to_fetch > unchanged && self.plan.is_adaptive() {
            (fetched, unchanged) = (vec![chunk.range], 0);
        }
        let mut examined =
            stream::compare_ranges(self.plan, readers, &fetched, Selection::default()).await?;
        examined.unchanged += unchanged;
        Ok(examined)
    }
}

/// Whether a bucket's rows have one order and a bounded number, and one side is sure to concatenate all.
pub(crate) fn can_concatenate(plan: &Plan, readers: &Sides<Reader>) -> bool {
    let Sides { source, target } =
        Sides::from_fn(|side| readers[side].connector().concatenation(&readers[side].scan));
    source.min(target) != Concatenation::Never
        && source.max(target) == Concatenation::Whole
        && plan.layout.unique.iter().all(|unique| *unique)
        && !readers.source.scan.can_pin()
}

/// The parts of `ranges` whose keys, divided by `width` and rounded toward zero, give `bucket`.
pub(crate) fn ranges_of_bucket(
    ranges: &[KeyRange],
    bucket: i128,
    width: i128,
) -> impl Iterator<Item = KeyRange> {
    let edge = bucket.saturating_mul(width);
    let first = if bucket > 0 {
        edge
    } else {
        edge.saturating_sub(width - 1)
    };
    let last = if bucket < 0 {
        edge
    } else {
        edge.saturating_add(width - 1)
    };
    ranges.iter().filter_map(move |range| match *range {
        KeyRange::Between(low, high) if low <= last && first <= high => {
            Some(KeyRange::Between(low.max(first), high.min(last)))
        }
        _ => None,
    })
}

/// The same keys, in order and in as few ranges as possible.
pub(crate) fn merged(mut ranges: Vec<KeyRange>) -> Vec<KeyRange> {
    ranges.sort_unstable();
    ranges.dedup_by(|next, before| match (*next, before) {
        (KeyRange::Between(low, high), KeyRange::Between(_, end))
            if end.checked_add(1) == Some(low) =>
        {
            *end = high;
            true
        }
        _ => false,
    });
    ranges
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_covers_exactly_the_keys_that_divide_into_it() {
        let ranges = [KeyRange::Between(-20, -3), KeyRange::Between(2, 25)];
        for (width, key) in (1..8).flat_map(|width| (-30..30).map(move |key| (width, key))) {
            let holds = |range: &KeyRange| matches!(*range, KeyRange::Between(low, high) if (low..=high).contains(&key));
            let buckets: Vec<i128> = (-40..40)
                .filter(|bucket| {
                    ranges_of_bucket(&ranges, *bucket, width).any(|range| holds(&range))
                })
                .collect();
            assert_eq!(
                buckets,
                Vec::from_iter(ranges.iter().any(holds).then_some(key / width))
            );
        }
    }

    #[test]
    fn only_ranges_that_touch_are_merged() {
        let ranges = [(5, 9), (1, 4), (11, 12)].map(|(low, high)| KeyRange::Between(low, high));
        assert_eq!(
            merged(ranges.to_vec()),
            [KeyRange::Between(1, 9), KeyRange::Between(11, 12)]
        );
    }
}
