//! Which of the keys that were written belong to the comparison.

use std::sync::Arc;

use hashbrown::HashSet;

use super::lookup::{Rereader, UNINDEXED_ROUND};
use crate::connect::Between;
use crate::diff::plan::Plan;
use crate::model::{Key, Result, Side, Value};

/// Those that meet the shared filter on at least one side.
pub(super) async fn changed_keys(plan: &Plan) -> Result<HashSet<Key>> {
    let changed = plan.purpose.changed.iter();
    let changed = changed.filter(|key| key.0.len() == plan.layout.key_width);
    if plan.readers.source.scan.shared_filter.is_none() {
        return Ok(changed.cloned().collect());
    }
    let (mut left, mut passing) = (Vec::from_iter(changed.cloned()), HashSet::new());
    left.sort_unstable();
    for side in Side::BOTH {
        let mut rereader = filtered_rereader(plan, side, &Between::default(), left.len() as u64);
        let heaviest = left.iter().map(|key| Value::weight(&key.0)).max();
        for keys in left.chunks((UNINDEXED_ROUND / heaviest.unwrap_or(1)).max(1)) {
            let found = keys.iter().zip(rereader.rows_of(keys).await?);
            passing.extend(found.filter_map(|(key, rows)| rows.first().map(|_| key.clone())));
        }
        left.retain(|key| !passing.contains(key));
    }
    Ok(passing)
}

/// It finds a key only where a scan of `range` would. Other lookups heed a side's own filter, and not the shared one.
pub(super) fn filtered_rereader(plan: &Plan, side: Side, range: &Between, keys: u64) -> Rereader {
    let mut reader = plan.readers[side].keys_only();
    Arc::make_mut(&mut reader.scan).between = range.clone();
    if let Some(shared) = &plan.readers[side].scan.shared_filter {
        let own = &mut Arc::make_mut(&mut reader.scan).own_filter;
        *own = Some(match &own {
            Some(own) => format!("({own}\n) AND ({shared}\n)"),
            None => shared.clone(),
        });
    }
    Rereader::new(reader, keys, plan.layout.unique[side])
}
