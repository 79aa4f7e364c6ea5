//! A random sample of the rows that agree. Without it, nothing shows what is special about those that do not.

use super::evidence::{Context, context, weight};
use crate::model::Value;
use crate::verdict::hash;

const MOST_BYTES: usize = 1 << 20;

/// Each row draws a lot from 0 to 1, and the lowest lots stay.
#[derive(Default)]
pub(crate) struct Agreeing {
    rows: Vec<(f64, Context)>,
    bytes: usize,
    seen: u64,
    /// So many rows would draw a lot above `highest`, and are passed over without drawing.
    skip: u64,
    highest: Option<f64>,
    random: Option<fastrand::Rng>,
}

impl Agreeing {
    pub(crate) const MOST_ROWS: usize = 2_000;

    #[inline]
    pub(crate) fn offer(&mut self, row: &[Value]) {
        self.seen += 1;
        match self.skip.checked_sub(1) {
            Some(skip) => self.skip = skip,
            None => self.take(row),
        }
    }

    fn take(&mut self, row: &[Value]) {
        // Seeded by the data, so that a run can be repeated.
        let random =
            (self.random).get_or_insert_with(|| fastrand::Rng::with_seed(hash(row.first())));
        let highest = self.highest.unwrap_or(1.0);
        self.skip = ((1.0 - random.f64()).ln() / (-highest).ln_1p()) as u64;
        let lot = random.f64() * highest;
        self.keep(lot, context(row));
    }

    fn keep(&mut self, lot: f64, row: Context) {
        self.bytes += weight(&row);
        self.rows.push((lot, row));
        if self.rows.len() >= 2 * Self::MOST_ROWS || self.bytes > 2 * MOST_BYTES {
            self.trim(Self::MOST_ROWS);
        }
    }

    fn trim(&mut self, most: usize) {
        self.rows.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let fitting = self.rows.len() * MOST_BYTES / self.bytes.max(1);
        if let Some((lot, _)) = self
            .rows
            .drain(self.rows.len().min(most).min(fitting)..)
            .next()
        {
            self.highest = Some(lot);
        }
        self.bytes = self.rows.iter().map(|(_, row)| weight(row)).sum();
    }

    /// Takes in the sample of a chunk in which so many `rows` agree. Checksums let it see only some of them.
    pub(crate) fn absorb(&mut self, chunk: Self, rows: u64) {
        let seen = chunk.seen as f64 / rows.max(1) as f64;
        for (lot, row) in chunk.rows {
            if lot * seen < self.highest.unwrap_or(1.0) {
                self.keep(lot * seen, row);
            }
        }
    }

    pub(crate) fn into_rows(mut self, most: usize) -> Vec<Context> {
        self.trim(most.min(Self::MOST_ROWS));
        self.rows.into_iter().map(|(_, row)| row).collect()
    }
}
