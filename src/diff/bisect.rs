//! Checksum bisection. One query per side gives a whole level of buckets, and only the buckets
//! that differ are looked into.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use hashbrown::HashMap;

use super::chunks::{Chunk, Slices};
use super::plan::Plan;
use super::reader::Reader;
use super::stream::{self, SPANS_PER_QUERY};
use super::suspect::Examined;
use crate::connect::{Bucket, Grouping, Hashing, KeyHashes, Selection, Slice, Span};
use crate::model::{Result, Side, Sides};

/// The difference rate to size buckets for until one is measured: a typical SLO.
const USUAL_RATE: f64 = 1e-4;
/// For how many measured rows that guess counts.
const GUESS_ROWS: f64 = 100_000.0;
const BUCKET_ROWS: (f64, f64) = (64.0, 8192.0);
const DEFAULT_FACTOR: u32 = 32;
/// A bucket of about this many cells is fetched, which is cheaper than another level.
const FETCHED_CELLS: u64 = 1500;
/// More buckets than this would strain the server's memory, and ours.
const MOST_BUCKETS: u64 = 1 << 16;
const WIDEST: i128 = 1 << 62;

/// The checksum search of one run.
pub(super) struct Bisection<'a> {
    plan: &'a Plan,
    hashing: Hashing,
    rate: &'a Rate,
}

/// How often rows have turned out to be suspects so far.
#[derive(Default)]
pub(super) struct Rate {
    rows: AtomicU64,
    suspects: AtomicU64,
}

impl Rate {
    pub(super) fn record(&self, examined: &Examined) {
        self.rows
            .fetch_add(examined.unchanged + examined.suspects.len(), Relaxed);
        self.suspects.fetch_add(examined.suspects.len(), Relaxed);
    }

    /// About 1/√p rows moves the least data when a share p of rows differs.
    fn bucket_rows(&self, expected: Option<f64>) -> u64 {
        let suspects =
            self.suspects.load(Relaxed) as f64 + expected.unwrap_or(USUAL_RATE) * GUESS_ROWS;
        let rows = self.rows.load(Relaxed) as f64 + GUESS_ROWS;
        (rows / suspects).sqrt().clamp(BUCKET_ROWS.0, BUCKET_ROWS.1) as u64
    }
}

/// One level of buckets, from both sides.
#[derive(Default)]
struct Level(HashMap<i128, Sides<(u64, i128)>>);

/// A bucket whose sides disagree.
struct Dirty {
    id: i128,
    rows: u64,
    /// Only one side has rows here, so there is nothing to rule out.
    one_sided: bool,
}

impl Level {
    /// Sums add, so a bucket may come in any number of parts.
    fn add(&mut self, side: Side, buckets: Vec<Bucket>) {
        for bucket in buckets {
            let (rows, checksum) = &mut self.0.entry(bucket.id).or_default()[side];
            *rows += bucket.rows;
            *checksum = checksum.wrapping_add(bucket.checksum);
        }
    }

    /// The rows in buckets that agree, and the other buckets in order.
    fn split(self) -> (u64, Vec<Dirty>) {
        let (mut clean, mut dirty) = (0, Vec::new());
        for (id, Sides { source, target }) in self.0 {
            if source == target {
                clean += source.0;
            } else {
                dirty.push(Dirty {
                    id,
                    rows: source.0.max(target.0),
                    one_sided: source.0.min(target.0) == 0,
                });
            }
        }
        dirty.sort_unstable_by_key(|bucket| bucket.id);
        (clean, dirty)
    }
}

impl<'a> Bisection<'a> {
    pub(super) fn new(plan: &'a Plan, hashing: Hashing, rate: &'a Rate) -> Self {
        Self {
            plan,
            hashing,
            rate,
        }
    }

    fn factor(&self) -> u64 {
        u64::from(
            self.plan
                .settings
                .bisection_factor
                .unwrap_or(DEFAULT_FACTOR),
        )
        .min(MOST_BUCKETS)
    }

    fn threshold(&self) -> u64 {
        let adaptive =
            (FETCHED_CELLS / self.plan.search_rules().len() as u64).max(2 * BUCKET_ROWS.0 as u64);
        self.plan.settings.bisection_threshold.unwrap_or(adaptive)
    }

    fn is_adaptive(&self) -> bool {
        self.plan.settings.bisection_factor.is_none()
            && self.plan.settings.bisection_threshold.is_none()
    }

    /// Into how many buckets so many rows of the table go at first.
    fn first_parts(&self, rows: u64, scale: u64) -> u64 {
        let share = self.plan.readers.source.estimate.map_or(1.0, |estimate| {
            estimate.matching as f64 / estimate.total.max(1) as f64
        });
        let adaptive = (rows as f64 * share.min(1.0)) as u64
            / (scale * self.rate.bucket_rows(self.plan.settings.expected_rate));
        self.plan
            .settings
            .bisection_factor
            .map_or(adaptive, u64::from)
            .clamp(1, MOST_BUCKETS)
    }

    /// Searches a chunk. Buckets are ranges of the key, which an index can then fetch.
    pub(super) async fn chunk(&self, readers: &Sides<Reader>, chunk: Chunk) -> Result<Examined> {
        let is_one_value = chunk.values == 1 && self.plan.layout.key_width > 1;
        if chunk.span == Span::Null || is_one_value {
            return self
                .by_key_hash(Some((readers, chunk.span)), chunk.rows, &|_| ())
                .await;
        }
        let parts = self.first_parts(chunk.rows, 1);
        let mut width = ((chunk.values - 1) / i128::from(parts) + 1).min(WIDEST);
        let (mut pending, mut fetched, mut unchanged, mut to_fetch) =
            (vec![chunk.span], Vec::new(), 0, 0);
        let mut parts_per_span = parts.max((chunk.values / width) as u64);
        while !pending.is_empty() {
            let mut next = Vec::new();
            for spans in pending
                .chunks((MOST_BUCKETS / parts_per_span).clamp(1, SPANS_PER_QUERY as u64) as usize)
            {
                let most = 1000 + spans.len() * (2 * parts_per_span as usize + 2);
                let selection = Selection {
                    spans,
                    ..Selection::default()
                };
                let buckets = Sides::try_join(|side| {
                    readers[side].checksums(
                        &selection,
                        &self.hashing,
                        Grouping::Quotient { width, most },
                    )
                })
                .await?;
                // Keys far beyond the known ends have filled the answer, which may so be cut short.
                if buckets.iter().any(|buckets| buckets.len() >= most) {
                    fetched.extend_from_slice(spans);
                    continue;
                }
                let mut level = Level::default();
                level.add(Side::Source, buckets.source);
                level.add(Side::Target, buckets.target);
                let (clean, dirty) = level.split();
                unchanged += clean;
                for bucket in dirty {
                    let is_leaf = bucket.rows <= self.threshold() || bucket.one_sided || width == 1;
                    to_fetch += if is_leaf { bucket.rows } else { 0 };
                    (if is_leaf { &mut fetched } else { &mut next })
                        .extend(within(spans, bucket.id, width));
                }
            }
            (pending, parts_per_span) = (next, self.factor());
            width = (width - 1) / i128::from(self.factor()) + 1;
        }
        // One range is cheaper to read than most of it in pieces.
        if to_fetch > unchanged && self.is_adaptive() {
            (fetched, unchanged) = (vec![chunk.span], 0);
        }
        let mut examined =
            stream::compare_spans(self.plan, readers, &joined(fetched), Selection::default())
                .await?;
        examined.unchanged += unchanged;
        Ok(examined)
    }

    /// Searches one span, or the whole tables. Buckets go by a hash of the key, so the sides need
    /// not agree on any order; but each level, and the fetch, is another pass over the rows.
    pub(super) async fn by_key_hash(
        &self,
        only: Option<(&Sides<Reader>, Span)>,
        rows: u64,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<Examined> {
        let spans = Vec::from_iter(only.map(|(_, span)| span));
        let readers = only.map(|(readers, _)| readers);
        // Each slice reports on every bucket, which makes fewer and larger buckets cheaper here.
        let mut bits = self.first_parts(rows, 2).ilog2();
        let (mut unchanged, mut suspected) = (0, None::<KeyHashes>);
        loop {
            let mask = (1 << bits) - 1;
            let selection = Selection {
                spans: &spans,
                key_hashes: suspected.as_ref(),
                ..Selection::default()
            };
            let (clean, dirty) = self
                .hash_level(
                    readers,
                    selection,
                    mask,
                    if suspected.is_none() {
                        progress
                    } else {
                        &|_| ()
                    },
                )
                .await?
                .split();
            let dirty_rows: u64 = dirty.iter().map(|bucket| bucket.rows).sum();
            unchanged += clean;
            if dirty.is_empty() {
                return Ok(Examined {
                    unchanged,
                    ..Examined::default()
                });
            }
            let all_rows = unchanged + dirty_rows;
            if self.is_adaptive() && dirty_rows > unchanged && dirty.len() > 16 {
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
            let is_worth_a_pass = !self.is_adaptive() || dirty_rows > (all_rows / 8).max(50_000);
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
        let mut examined = match readers {
            Some(readers) => stream::compare_spans(self.plan, readers, &spans, selection).await?,
            None => stream::compare_slices(self.plan, selection, &|_| ()).await?,
        };
        examined.unchanged += unchanged;
        Ok(examined)
    }

    async fn hash_level(
        &self,
        readers: Option<&Sides<Reader>>,
        selection: Selection<'_>,
        mask: u64,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<Level> {
        let level = Mutex::new(Level::default());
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
            level
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .add(side, buckets);
            Ok(())
        };
        Sides::try_join(async |side| match readers {
            Some(readers) => add(side, readers[side].clone(), Slice::default()).await,
            None => {
                Slices::new(&self.plan.searchers[side], self.plan.threads)
                    .each(true, |reader, slice| add(side, reader, slice))
                    .await
            }
        })
        .await?;
        Ok(level.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}

/// The parts of `spans` whose keys, divided by `width` and rounded toward zero, give `bucket`.
fn within(spans: &[Span], bucket: i128, width: i128) -> impl Iterator<Item = Span> {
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
    spans.iter().filter_map(move |span| match *span {
        Span::Between(low, high) if low <= last && first <= high => {
            Some(Span::Between(low.max(first), high.min(last)))
        }
        _ => None,
    })
}

/// The same keys, in order and in as few spans as possible.
fn joined(mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort_unstable();
    spans.dedup_by(|next, before| match (*next, before) {
        (Span::Between(low, high), Span::Between(_, end)) if end.checked_add(1) == Some(low) => {
            *end = high;
            true
        }
        _ => false,
    });
    spans
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_covers_exactly_the_keys_that_divide_into_it() {
        let spans = [Span::Between(-20, -3), Span::Between(2, 25)];
        for (width, key) in (1..8).flat_map(|width| (-30..30).map(move |key| (width, key))) {
            let holds = |span: &Span| matches!(*span, Span::Between(low, high) if (low..=high).contains(&key));
            let buckets: Vec<i128> = (-40..40)
                .filter(|bucket| within(&spans, *bucket, width).any(|span| holds(&span)))
                .collect();
            assert_eq!(
                buckets,
                Vec::from_iter(spans.iter().any(holds).then_some(key / width))
            );
        }
    }

    #[test]
    fn only_spans_that_touch_are_joined() {
        let spans = [(5, 9), (1, 4), (11, 12)].map(|(low, high)| Span::Between(low, high));
        assert_eq!(
            joined(spans.to_vec()),
            [Span::Between(1, 9), Span::Between(11, 12)]
        );
    }
}
