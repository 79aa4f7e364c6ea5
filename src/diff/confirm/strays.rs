//! Keys that a range of values shows in the target alone. The source may sort them into another range, and count them there.

use hashbrown::HashSet;

use super::changed::filtered_rereader;
use super::lookup::Rereader;
use crate::compare::Sorter;
use crate::connect::Between;
use crate::diff::plan::Plan;
use crate::diff::suspect::Suspect;
use crate::model::{Key, Result, Side};

/// Both look in the source.
pub(super) struct Strays {
    anywhere: Rereader,
    here: Rereader,
}

impl Strays {
    pub(super) fn new(plan: &Plan, range: &Between, keys: u64) -> Self {
        Self {
            anywhere: filtered_rereader(plan, Side::Source, &Between::default(), keys),
            here: filtered_rereader(plan, Side::Source, range, keys),
        }
    }

    /// Those of the suspects that another range counts. A key that the source has gained in this range since it was
    /// read is not among them.
    pub(super) async fn among(&mut self, suspects: &Sorter<Suspect>) -> Result<HashSet<Key>> {
        let keys = suspects.keys_where(|it| it.rows.source.is_empty())?;
        let anywhere = self.anywhere.rows_of(&keys).await?;
        let here = self.here.rows_of(&keys).await?;
        let elsewhere =
            (anywhere.iter().zip(&here)).map(|(all, here)| !all.is_empty() && here.is_empty());
        Ok(keys
            .into_iter()
            .zip(elsewhere)
            .filter_map(|(key, is_stray)| is_stray.then_some(key))
            .collect())
    }
}
