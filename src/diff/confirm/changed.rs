//! Which of the keys that were written belong to the comparison.

use std::sync::Arc;

use hashbrown::HashSet;

use super::BATCH_WEIGHT;
use super::lookup::Rereader;
use crate::diff::plan::Plan;
use crate::model::{Key, Result, Side, Value};

/// Those that meet the shared filter on at least one side.
pub(super) async fn changed_keys(plan: &Plan) -> Result<HashSet<Key>> {
    let changed = plan.purpose.changed.iter();
    let changed = changed.filter(|key| key.0.len() == plan.layout.key_width);
    let Some(shared) = &plan.readers.source.scan.shared_filter else {
        return Ok(changed.cloned().collect());
    };
    let (mut left, mut passing) = (Vec::from_iter(changed.cloned()), HashSet::new());
    left.sort_unstable();
    for side in Side::BOTH {
        // A lookup heeds a side's own filter, and no other.
        let mut reader = plan.readers[side].keys_only();
        let own = &mut Arc::make_mut(&mut reader.scan).own_filter;
        *own = Some(match &own {
            Some(own) => format!("({own}\n) AND ({shared}\n)"),
            None => shared.clone(),
        });
        let mut rereader = Rereader::new(reader, left.len() as u64, plan.layout.unique[side]);
        let heaviest = left.iter().map(|key| Value::weight(&key.0)).max();
        for keys in left.chunks((BATCH_WEIGHT / heaviest.unwrap_or(1)).max(1)) {
            let found = keys.iter().zip(rereader.rows_of(keys).await?);
            passing.extend(found.filter_map(|(key, rows)| rows.first().map(|_| key.clone())));
        }
        left.retain(|key| !passing.contains(key));
    }
    Ok(passing)
}
