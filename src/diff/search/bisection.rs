//! Checksum bisection. One query per side gives a whole level of buckets, and only the buckets
//! that differ are looked into.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::connect::Hashing;
use crate::diff::plan::Plan;
use crate::diff::suspect::Examined;

/// The difference rate to size buckets for until one is measured: a typical SLO.
const USUAL_RATE: f64 = 1e-4;
/// For how many measured rows that guess counts.
const GUESS_ROWS: f64 = 100_000.0;
const BUCKET_ROWS: (f64, f64) = (64.0, 8192.0);
const DEFAULT_FACTOR: u32 = 32;
/// A bucket of about this many cells is fetched, which is cheaper than another level.
const FETCHED_CELLS: u64 = 1500;
/// More buckets than this would strain the server's memory, and ours.
pub(crate) const MOST_BUCKETS: u64 = 1 << 16;

/// The checksum search of one run.
pub(crate) struct Bisection<'a> {
    pub plan: &'a Plan,
    pub hashing: Hashing,
    pub experience: &'a Experience,
}

/// What a search has learnt so far, above all how often rows turn out to be suspects.
#[derive(Default)]
pub(crate) struct Experience {
    rows: AtomicU64,
    suspects: AtomicU64,
    pub concatenation_failed: AtomicBool,
}

impl Experience {
    pub(crate) fn record(&self, examined: &Examined) {
        self.rows.fetch_add(examined.rows(), Relaxed);
        self.suspects.fetch_add(examined.suspects.len(), Relaxed);
    }

    /// About 1/√p rows moves the least data when a share p of rows differs.
    pub(crate) fn bucket_rows(&self, expected: Option<f64>) -> u64 {
        let suspects =
            self.suspects.load(Relaxed) as f64 + expected.unwrap_or(USUAL_RATE) * GUESS_ROWS;
        let rows = self.rows.load(Relaxed) as f64 + GUESS_ROWS;
        (rows / suspects).sqrt().clamp(BUCKET_ROWS.0, BUCKET_ROWS.1) as u64
    }
}

impl Bisection<'_> {
    pub(crate) fn bucket_rows(&self) -> u64 {
        self.experience.bucket_rows(self.plan.purpose.expected_rate)
    }

    pub(crate) fn factor(&self) -> u64 {
        u64::from(self.plan.options.bisection_factor.unwrap_or(DEFAULT_FACTOR)).min(MOST_BUCKETS)
    }

    pub(crate) fn threshold(&self) -> u64 {
        let adaptive =
            (FETCHED_CELLS / self.plan.search_rules().len() as u64).max(2 * BUCKET_ROWS.0 as u64);
        self.plan.options.bisection_threshold.unwrap_or(adaptive)
    }

    /// Into how many buckets so many rows of the table go at first.
    pub(crate) fn first_parts(&self, rows: u64, scale: u64) -> u64 {
        // A warehouse has counted the rows that pass the filters.
        let estimate = (self.plan.readers.source.estimate).filter(|_| !self.plan.has_warehouse());
        let share = estimate.map_or(1.0, |estimate| {
            estimate.matching as f64 / estimate.total.max(1) as f64
        });
        let adaptive = (rows as f64 * share.min(1.0)) as u64 / (scale * self.bucket_rows());
        let factor = self.plan.options.bisection_factor;
        factor.map_or(adaptive, u64::from).clamp(1, MOST_BUCKETS)
    }
}
