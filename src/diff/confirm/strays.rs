//! Keys that a range of values shows in the target alone. The source may sort them into another range, and count them there.

use super::changed::filtered_rereader;
use super::lookup::Rereader;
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

    /// A key that the source has gained in this range since it was read stays, since no other range would count it.
    pub(super) async fn leave_out(&mut self, batch: &mut Vec<Suspect>) -> Result<()> {
        let is_stray = |it: &Suspect| it.rows.source.is_empty();
        let strays = batch.iter().filter(|it| is_stray(it));
        let keys = Vec::from_iter(strays.map(|it| Key(it.key.clone())));
        let anywhere = self.anywhere.rows_of(&keys).await?;
        let here = self.here.rows_of(&keys).await?;
        let mut elsewhere =
            (anywhere.iter().zip(&here)).map(|(all, here)| !all.is_empty() && here.is_empty());
        batch.retain(|it| !is_stray(it) || elsewhere.next() != Some(true));
        Ok(())
    }
}
