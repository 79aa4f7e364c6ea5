//! Tables that agreed last time probably still do. One sum of each, without buckets or an index, is the cheapest way to tell.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::Method;
use super::bisection::{Bisection, Experience};
use super::buckets::Buckets;
use crate::connect::{Grouping, HashFunction, Selection, restarting};
use crate::diff::plan::Plan;
use crate::diff::split::total;
use crate::model::{ErrorKind, Result, Side, Sides};

/// So many cells are summed in about two seconds. One query needs no test for rows that move between slices.
const CELLS_IN_ONE_QUERY: u64 = if cfg!(test) { 1_000 } else { 32_000_000 };
/// Sums that differ were a pass in vain, and on a busy table they will differ again.
const PAUSE_AFTER_A_MISS: u32 = 8;

/// How many more runs of a comparison must find no suspect before one sum is tried.
#[derive(Debug)]
pub(crate) struct QuietRuns(AtomicU32);

impl Default for QuietRuns {
    fn default() -> Self {
        Self(1.into())
    }
}

impl QuietRuns {
    /// Takes in a search that went through all rows.
    pub(crate) fn note(&self, had_suspects: bool) {
        let left = self.0.load(Relaxed);
        (self.0).store(
            if had_suspects {
                left.max(1)
            } else {
                left.saturating_sub(1)
            },
            Relaxed,
        );
    }

    /// The number of rows, if it is time to try and the sums agree. Other hashes cost less by the bucket than by the row.
    pub(crate) async fn try_one_sum(&self, plan: &Plan, method: Method) -> Result<Option<u64>> {
        let Method::Checksums(hashing) = method else {
            return Ok(None);
        };
        let is_due = self.0.load(Relaxed) == 0 && plan.is_adaptive() && !plan.purpose.was_cut_short;
        if !is_due || hashing.function != HashFunction::Native {
            return Ok(None);
        }
        let (readers, all) = (&plan.searchers, Selection::default());
        let cells =
            total(readers).map(|rows| rows.saturating_mul(plan.search_rules().len() as u64));
        let sums = if cells.is_some_and(|cells| cells <= CELLS_IN_ONE_QUERY) {
            let sum =
                |side: Side| readers[side].checksums(&all, &hashing, Grouping::KeyHash { mask: 0 });
            Sides::try_join(sum).await.map(Buckets::from)
        } else {
            let experience = &Experience::default();
            let bisection = Bisection {
                plan,
                hashing,
                experience,
            };
            restarting(|| bisection.hash_level(readers, all, 0, &|_| ())).await
        };
        let rows = match sums.map(Buckets::split) {
            Ok((rows, dirty)) => dirty.is_empty().then_some(rows),
            Err(error) if error.kind() == ErrorKind::Timeout => None,
            Err(error) => return Err(error),
        };
        self.0
            .store(rows.map_or(PAUSE_AFTER_A_MISS, |_| 0), Relaxed);
        Ok(rows)
    }
}
