//! A random sample of the rows that agree. Without it, nothing shows what is special about those that do not.

use std::ops::Range;

use super::evidence::{Context, context};
use crate::model::{Row, Value};
use crate::verdict::hash;

const MOST_BYTES: usize = 1 << 20;

/// Each row draws a lot from 0 to 1, and the lowest lots stay.
#[derive(Default)]
pub(crate) struct Agreeing {
    rows: Vec<(f64, Range<usize>)>,
    /// The rows in one piece. Kept one by one, they would hold on to pages that the allocator needs for the stream.
    packed: Vec<u8>,
    width: usize,
    seen: u64,
    /// So many rows would draw a lot above `highest`, and are passed over without drawing.
    skip: u64,
    highest: Option<f64>,
    random: Option<fastrand::Rng>,
}

impl Agreeing {
    pub(crate) const MOST_ROWS: usize = 2_000;

    #[inline]
    pub(crate) fn offer(&mut self, row: impl FnOnce() -> Row) {
        self.seen += 1;
        match self.skip.checked_sub(1) {
            Some(skip) => self.skip = skip,
            None => self.take(&row()),
        }
    }

    #[cold]
    fn take(&mut self, row: &[Value]) {
        // Seeded by the data, so that a run can be repeated.
        let random =
            (self.random).get_or_insert_with(|| fastrand::Rng::with_seed(hash(row.first())));
        let highest = self.highest.unwrap_or(1.0);
        self.skip = ((1.0 - random.f64()).ln() / (-highest).ln_1p()) as u64;
        let lot = random.f64() * highest;
        self.width = row.len();
        if let Ok(packed) = postcard::to_stdvec(&context(row)) {
            self.keep(lot, &packed);
        }
    }

    fn keep(&mut self, lot: f64, row: &[u8]) {
        self.rows
            .push((lot, self.packed.len()..self.packed.len() + row.len()));
        self.packed.extend(row);
        if self.rows.len() >= 2 * Self::MOST_ROWS || self.weight() > 2 * MOST_BYTES {
            self.trim(Self::MOST_ROWS);
        }
    }

    /// About what the rows take once they are unpacked.
    fn weight(&self) -> usize {
        self.packed.len() + self.rows.len() * self.width * size_of::<Value>()
    }

    fn trim(&mut self, most: usize) {
        self.rows.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let fitting = self.rows.len() * MOST_BYTES / self.weight().max(1);
        let kept = self.rows.len().min(most).min(fitting);
        self.highest = self
            .rows
            .drain(kept..)
            .next()
            .map(|it| it.0)
            .or(self.highest);
        let old = std::mem::take(&mut self.packed);
        for (_, place) in &mut self.rows {
            let start = self.packed.len();
            self.packed.extend(&old[place.clone()]);
            *place = start..self.packed.len();
        }
    }

    /// Takes in the sample of a chunk in which so many `rows` agree. Checksums let it see only some of them.
    pub(crate) fn absorb(&mut self, chunk: Self, rows: u64) {
        let seen = chunk.seen as f64 / rows.max(1) as f64;
        (self.width, self.seen) = (self.width.max(chunk.width), self.seen + chunk.seen);
        for (lot, place) in chunk.rows {
            if lot * seen < self.highest.unwrap_or(1.0) {
                self.keep(lot * seen, &chunk.packed[place]);
            }
        }
    }

    pub(crate) fn into_rows(mut self, most: usize) -> Vec<Context> {
        self.trim(most.min(Self::MOST_ROWS));
        let rows = self
            .rows
            .into_iter()
            .map(|(_, place)| postcard::from_bytes(&self.packed[place]));
        rows.filter_map(Result::ok).collect()
    }
}
