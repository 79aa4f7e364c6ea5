//! Cutting any key by the values of its first column, for a run that must be able to go on after a restart.
//!
//! The sides may sort those values differently, so a key may lie in one range here and in another there. But each
//! side has every row in exactly one range, and a key that a range shows on one side only is looked up before it counts.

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
    /// Where each side's next range starts. `None` once the last range is handed out.
    rest: Option<Sides<Option<Value>>>,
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
            rest: Some(Sides::default()),
            fewest_rows: if is_indexed(&guide.other()) {
                0
            } else {
                rows / MOST_SCANS
            },
            bounds: HashSet::new(),
        })
    }

    /// False if no range can start there.
    pub(crate) fn skip_to(&mut self, plan: &Plan, after: Sides<&Value>) -> bool {
        let is_bound =
            (Side::BOTH.iter()).all(|side| plan.searchers[*side].can_bound(after[*side]));
        if is_bound {
            self.rest = Some(Sides::from_fn(|side| Some(after[side].clone())));
        }
        is_bound
    }

    /// The readers of the next range.
    pub(crate) async fn next(&mut self, plan: &Plan, pace: &Pace) -> Result<Option<Sides<Reader>>> {
        let Some(after) = self.rest.take() else {
            return Ok(None);
        };
        let (readers, step) = (&plan.searchers, pace.rows().max(self.fewest_rows));
        let (mut walked, mut rows) = (Between::default(), step);
        walked.after.clone_from(&after[self.guide]);
        // A value that was converted may not lead on from where it was read, and would then come again.
        while let Some(value) = readers[self.guide]
            .between(&walked, step)
            .value_at(step)
            .await?
            && self.bounds.insert(value.clone())
        {
            let is_bound = Sides::from_fn(|side| readers[side].can_bound(&value));
            if is_bound.source && is_bound.target {
                let (mut ends, other) =
                    (Sides::from_fn(|_| Some(value.clone())), self.guide.other());
                // It stays where it is, since going back would read rows twice.
                if let Some(last) = &after[other]
                    && readers[other].goes_back(last, &value).await?
                {
                    ends[other] = Some(last.clone());
                }
                self.rest = Some(ends);
                break;
            } else if !is_bound[self.guide] {
                break;
            }
            (walked.after, rows) = (Some(value), rows + step);
        }
        Ok(Some(Sides::from_fn(|side| {
            let range = Between {
                after: after[side].clone(),
                up_to: self.rest.as_ref().and_then(|ends| ends[side].clone()),
            };
            readers[side].between(&range, rows)
        })))
    }
}
