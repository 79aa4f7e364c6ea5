//! Keys with rows on both sides of a filter or window.

use hashbrown::HashMap;

use super::lookup::sorted_rows;
use crate::compare::Sorted;
use crate::connect::{Selection, restarting};
use crate::diff::plan::Plan;
use crate::diff::reader::Reader;
use crate::diff::split::Slices;
use crate::diff::suspect::Loose;
use crate::model::{Error, Key, Result, Side, Value};

const MOST_KEYS: usize = 500_000;

/// A key that passes the filter is compared whole. Where keys can repeat, some of its rows may not
/// pass, such as an old version that a loader failed to replace. This counts those rows by key.
pub(crate) async fn straddling_keys(plan: &Plan) -> Result<HashMap<Key, (Side, usize)>> {
    let mut keys = HashMap::new();
    for side in Side::BOTH {
        let reader = plan.readers[side].keys_only();
        let has_one_row = plan.layout.unique[side] || reader.scan.table.is_log();
        if has_one_row || plan.layout.whole_row_key || !reader.scan.is_narrowed() {
            continue;
        }
        let hidden = match reader.knows_same_keys() {
            true => hidden_in_the_server(&reader).await?,
            false => hidden_among_all_keys(&reader).await?,
        };
        keys.extend(hidden.into_iter().map(|(key, rows)| (key, (side, rows))));
    }
    Ok(keys)
}

async fn hidden_in_the_server(reader: &Reader) -> Result<HashMap<Key, usize>> {
    let left_out = Selection {
        left_out: true,
        ..Selection::default()
    };
    let mut hidden = count_by_key(reader, left_out).await?;
    // No server matches a NULL with a NULL, so those keys are counted with and without the filter.
    let null_keys = Selection {
        null_keys: true,
        ..Selection::default()
    };
    let passing = count_by_key(reader, null_keys).await?;
    if !passing.is_empty() {
        let unnarrowed = Selection {
            unnarrowed: true,
            ..null_keys
        };
        let all = count_by_key(reader, unnarrowed).await?;
        hidden.extend(passing.into_iter().filter_map(|(key, rows)| {
            let more = all.get(&key)?.checked_sub(rows).filter(|more| *more > 0)?;
            Some((key, more))
        }));
    }
    Ok(hidden)
}

/// Reads the keys with and without the filter.
async fn hidden_among_all_keys(reader: &Reader) -> Result<HashMap<Key, usize>> {
    let slices = Slices::new(reader, 1);
    let read = async |unnarrowed| {
        let selection = Selection {
            unnarrowed,
            ..Selection::default()
        };
        restarting(|| sorted_rows(reader, &slices, selection, false)).await
    };
    let (mut passing, mut all) = (read(false).await?, read(true).await?);
    let mut hidden = HashMap::new();
    while let Some(key) = passing.peek().map(<[Value]>::to_vec) {
        let rows = skip_past(&mut passing, &key).await?;
        let more = skip_past(&mut all, &key).await?.saturating_sub(rows);
        if more > 0 {
            hidden.insert(Key(key), more);
            check_count(&hidden)?;
        }
    }
    Ok(hidden)
}

/// How many of the skipped rows had the key.
async fn skip_past(rows: &mut Sorted<Loose>, key: &[Value]) -> Result<usize> {
    let mut count = 0;
    while let Some(loose) = rows.next_if(|next| next <= key)? {
        count += usize::from(loose.row == key);
        tokio::task::consume_budget().await;
    }
    Ok(count)
}

async fn count_by_key(reader: &Reader, selection: Selection<'_>) -> Result<HashMap<Key, usize>> {
    restarting(|| count_once(reader, selection)).await
}

async fn count_once(reader: &Reader, selection: Selection<'_>) -> Result<HashMap<Key, usize>> {
    let mut keys = HashMap::new();
    let count = |key| {
        *keys.entry(Key(key)).or_default() += 1;
        check_count(&keys)
    };
    reader.each_row(&selection, count).await?;
    Ok(keys)
}

fn check_count(keys: &HashMap<Key, usize>) -> Result<()> {
    if keys.len() <= MOST_KEYS {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "more than {MOST_KEYS} keys repeat or hold a NULL, which is too many under a filter or window; choose a key that tells rows apart"
    )))
}
