//! Bisection by a hash of the key, where no range of it serves.

use std::sync::{Mutex, PoisonError};

use super::bisection::{Bisection, MOST_BUCKETS};
use super::buckets::Buckets;
use super::stream;
use crate::connect::{Grouping, KeyHashes, KeyRange, Selection, Slice, restarting};
use crate::diff::reader::Reader;
use crate::diff::split::Slices;
use crate::diff::suspect::Examined;
use crate::model::{Result, Side, Sides, lock};

impl Bisection<'_> {
    /// Searches these ranges, or the whole tables if there is none. The sides need not agree on any
    /// order; but each level, and the fetch, is another pass over the rows.
    pub(crate) async fn by_key_hash(
        &self,
        readers: &Sides<Reader>,
        ranges: &[KeyRange],
        rows: u64,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<Examined> {
        // Each slice reports on every bucket, which makes fewer and larger buckets cheaper here.
        // For a warehouse they would mean another level, and so another query.
        let scale = if self.plan.has_warehouse() { 1 } else { 2 };
        let mut bits = self.first_parts(rows, scale).ilog2();
        let (mut unchanged, mut suspected) = (0, None::<KeyHashes>);
        loop {
            let mask = (1 << bits) - 1;
            let selection = Selection {
                ranges,
                key_hashes: suspected.as_ref(),
                ..Selection::default()
            };
            let progress = match suspected {
                None => progress,
                Some(_) => &|_| (),
            };
            let level = restarting(|| self.hash_level(readers, selection, mask, progress));
            let (clean, dirty) = level.await?.split();
            let dirty_rows: u64 = dirty.iter().map(|bucket| bucket.rows).sum();
            unchanged += clean;
            if dirty.is_empty() {
                return Ok(Examined {
                    unchanged,
                    ..Examined::default()
                });
            }
            let all_rows = unchanged + dirty_rows;
            if self.plan.is_adaptive() && dirty_rows > unchanged && dirty.len() > 16 {
                (unchanged, suspected) = (0, None);
                break;
            }
            suspected = Some(KeyHashes {
                hashing: self.hashing,
                mask,
                buckets: dirty.iter().map(|bucket| bucket.id as u64).collect(),
            });
            let more_bits = self
                .factor()
                .ilog2()
                .min((MOST_BUCKETS / dirty.len() as u64).max(1).ilog2());
            let is_small = dirty
                .iter()
                .all(|bucket| bucket.rows <= self.threshold() || bucket.one_sided);
            let is_worth_a_pass =
                !self.plan.is_adaptive() || dirty_rows > (all_rows / 8).max(50_000);
            // Past one bucket for each row, what is left together shares a key.
            if is_small || !is_worth_a_pass || more_bits == 0 || bits > all_rows.ilog2() + 2 {
                break;
            }
            bits += more_bits;
        }
        let selection = Selection {
            key_hashes: suspected.as_ref(),
            ..Selection::default()
        };
        let mut examined = match ranges {
            [] => stream::compare_slices(self.plan, readers, selection, &|_| ()).await?,
            _ => stream::compare_ranges(self.plan, readers, ranges, selection).await?,
        };
        examined.unchanged += unchanged;
        Ok(examined)
    }

    pub(super) async fn hash_level(
        &self,
        readers: &Sides<Reader>,
        selection: Selection<'_>,
        mask: u64,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<Buckets> {
        let level = Mutex::new(Buckets::default());
        let add = async |side: Side, reader: Reader, slice: Slice| {
            let selection = Selection {
                slice: Some(&slice),
                ..selection
            };
            let buckets = reader
                .checksums(&selection, &self.hashing, Grouping::KeyHash { mask })
                .await?;
            if side == Side::Source {
                progress(buckets.iter().map(|bucket| bucket.rows).sum());
            }
            let mut level = lock(&level);
            // A row that is summed twice would cancel out a duplicate on the other side.
            if slice.is_late() && !self.plan.layout.unique[side.other()] {
                level.doubted.extend(buckets.iter().map(|bucket| bucket.id));
            }
            level.add(side, buckets);
            Ok(())
        };
        Sides::try_join(async |side| match selection.ranges {
            [] => {
                Slices::new(&readers[side], self.plan.threads)
                    .each(|reader, slice| add(side, reader, slice))
                    .await
            }
            _ => add(side, readers[side].clone(), Slice::default()).await,
        })
        .await?;
        Ok(level.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}
