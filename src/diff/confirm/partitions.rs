//! Lookups in a table that is billed by the columns and partitions that a query reads.
//!
//! A key may be in any partition. So one query reads only the key and the partition column of them all,
//! and a second reads whole rows from the few that matter.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::lookup::rows_by_key;
use crate::compare::Sorter;
use crate::connect::{Field, Lookup};
use crate::diff::reader::Reader;
use crate::diff::suspect::Loose;
use crate::model::{Key, Result};

/// More would make the query too long.
const MOST_VALUES: usize = 8_000;

/// A reader of the key and the partition column; `None` if that would save nothing.
pub(super) fn finder(reader: &Reader) -> Option<Reader> {
    let scan = &reader.scan;
    let column = &scan.table.partitioning.as_ref()?.column;
    let saves = scan.fields.len() > scan.key_width + 1
        && !scan.table.is_log()
        && reader.connector().lookup(scan) == Lookup::Filtered;
    saves.then(|| {
        let mut finder = reader.keys_only();
        let fields = &mut Arc::make_mut(&mut finder.scan).fields;
        fields.push(Field::plain(column.clone()));
        finder
    })
}

/// `None` if the keys must be looked for in all partitions at once.
pub(super) async fn rows_of(reader: &Reader, keys: &[Key]) -> Result<Option<Sorter<Loose>>> {
    let Some(finder) = finder(reader) else {
        return Ok(None);
    };
    let places = rows_by_key(&finder, keys, None).await?;
    let (found_keys, mut places, mut values) = (
        places.keys_where(|_| true)?,
        places.sorted()?,
        BTreeSet::new(),
    );
    while let Some(mut place) = places.next()? {
        values.insert(Key(place.row.split_off(finder.scan.key_width)));
    }
    if values.is_empty() {
        return Ok(Some(Sorter::default()));
    }
    if values.len() > MOST_VALUES {
        return Ok(None);
    }
    let rows = rows_by_key(reader, keys, Some(&Vec::from_iter(values))).await?;
    // A write between the two queries may have moved a row to another partition.
    let stood_still = rows.keys_where(|_| true)? == found_keys;
    Ok(stood_still.then_some(rows))
}
