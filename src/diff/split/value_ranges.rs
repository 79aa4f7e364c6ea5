//! Cutting any key by the values of its first column, for a run that must be able to go on after a restart.
//!
//! The sides may sort those values differently, so a key may lie in one range here and in another there. But each
//! side has every row in some range, and a key that a range shows on one side only is looked up before it counts.

use hashbrown::HashSet;

use super::Pace;
use crate::connect::Between;
use crate::diff::plan::Plan;
use crate::diff::reader::Reader;
use crate::model::{ColumnType, Result, Side, Sides, Value};

/// A side without an index is scanned for each range, so there are no more than this.
const MOST_SCANS: u64 = 32;

/// What is left to cut.
pub(crate) struct ValueRanges {
    /// The side whose index is walked.
    guide: Side,
    /// `None` once the last range is handed out.
    rest: Option<Between>,
    fewest_rows: u64,
    bounds: HashSet<Value>,
}

impl ValueRanges {
    /// `None` unless a side has an index to walk.
    pub(crate) fn new(plan: &Plan) -> Option<Self> {
        let readers = &plan.searchers;
        let has_an_order = |reader: &Reader| {
            let kind = reader.scan.fields[0].column.kind;
            !kind.is_float()
                && !matches!(kind, ColumnType::Json | ColumnType::Other)
                && !reader.scan.scatters_keys()
        };
        let is_indexed = |side: &Side| readers[*side].scan.has_leading_index();
        let guide = Side::BOTH.into_iter().find(is_indexed)?;
        let rows = readers[guide].estimate.map_or(0, |it| it.total);
        readers.iter().all(has_an_order).then(|| Self {
            guide,
            rest: Some(Between::default()),
            fewest_rows: if is_indexed(&guide.other()) {
                0
            } else {
                rows / MOST_SCANS
            },
            bounds: HashSet::new(),
        })
    }

    /// False if no range can start there.
    pub(crate) fn skip_to(&mut self, plan: &Plan, after: &Value) -> bool {
        let is_bound = plan.searchers.iter().all(|it| it.can_bound(after));
        if is_bound && let Some(rest) = &mut self.rest {
            rest.after = Some(after.clone());
        }
        is_bound
    }

    /// The readers of the next range.
    pub(crate) async fn next(&mut self, plan: &Plan, pace: &Pace) -> Result<Option<Sides<Reader>>> {
        let Some(mut range) = self.rest.take() else {
            return Ok(None);
        };
        let (readers, step) = (&plan.searchers, pace.rows().max(self.fewest_rows));
        let (mut walked, mut rows) = (range.clone(), step);
        // A value that was converted may not lead on from where it was read, and would then come again.
        while let Some(value) = readers[self.guide]
            .between(&walked, step)
            .value_at(step)
            .await?
            && self.bounds.insert(value.clone())
        {
            let is_bound = Sides::from_fn(|side| readers[side].can_bound(&value));
            walked.after = Some(value);
            if is_bound.source && is_bound.target {
                range.up_to.clone_from(&walked.after);
                self.rest = Some(walked);
                break;
            } else if !is_bound[self.guide] {
                break;
            }
            rows += step;
        }
        Ok(Some(Sides::from_fn(|side| {
            readers[side].between(&range, rows)
        })))
    }
}
