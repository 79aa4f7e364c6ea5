//! The pieces into which a run's rows are cut, by what both sides can read.

mod delivered;
pub(super) mod key_ranges;
mod pace;
pub(super) mod table_slices;
mod warehouse_ranges;
pub(super) mod warehouse_stats;

use std::sync::Arc;

use super::plan::Plan;
use super::reader::Reader;
use super::search::by_range::Experience;
use super::search::choose::Method;
use crate::connect::Hashing;
use crate::model::{Result, Sides};
use key_ranges::{Chunk, Cutter, Spans};
use pace::Pace;
use warehouse_ranges::{Stretch, Stretches};

/// Rows that are searched as one.
pub(crate) enum Piece {
    Chunk(Arc<Spans>, Chunk),
    Stretch(Stretch, Hashing, Arc<Pace>),
    /// All rows of these readers, which each side must go through in its own slices.
    Unspanned(Sides<Reader>),
}

/// What is left to search.
pub(crate) enum Pieces {
    Chunks(Cutter),
    Stretches(Stretches, Hashing, Arc<Pace>),
    Whole(Box<Option<Sides<Reader>>>),
}

impl Pieces {
    pub(crate) async fn new(plan: &Plan, method: Method) -> Result<Self> {
        // Stretches have one level of buckets, where a factor or a threshold asks for several.
        if let Method::Sweep(hashing, survey) = method
            && let Some((extent, rows)) = survey.extent.zip(survey.rows)
            && plan.is_adaptive()
        {
            let pace = Arc::new(Pace::of(plan, Some(rows)));
            return Ok(Self::Stretches(Stretches::new(extent, rows), hashing, pace));
        }
        let cutter = match plan.has_warehouse() {
            true => None,
            false => Cutter::new(plan).await?,
        };
        Ok(cutter.map_or_else(
            || Self::Whole(Some(plan.searchers.clone()).into()),
            Self::Chunks,
        ))
    }

    pub(crate) async fn next(
        &mut self,
        plan: &Plan,
        experience: &Experience,
    ) -> Result<Option<Piece>> {
        Ok(match self {
            Self::Chunks(cutter) => cutter.next(plan).await?,
            Self::Stretches(stretches, hashing, pace) => stretches
                .next(experience.bucket_rows(plan.settings.expected_rate))
                .map(|stretch| Piece::Stretch(stretch, *hashing, Arc::clone(pace))),
            Self::Whole(readers) => readers.take().map(Piece::Unspanned),
        })
    }
}
