//! Reading the rows of given keys again, whatever the window.

use hashbrown::HashMap;

use super::partitions;
use crate::compare::{Sorted, Sorter};
use crate::connect::{Lookup, RowSink, Selection, restarting};
use crate::diff::reader::Reader;
use crate::diff::split::Slices;
use crate::diff::suspect::Loose;
use crate::model::{Key, Result, Row, Value};

/// Up to this many keys are looked up one batch at a time, even if each batch costs a scan.
const FEW_KEYS: u64 = if cfg!(test) { 20 } else { 5_000 };
const KEYS_PER_INDEXED_QUERY: usize = 1_000;
/// Trino takes statements of up to a megabyte, and a literal can be twice its value's size.
const WEIGHT_PER_WAREHOUSE_QUERY: usize = 400_000;

/// Finds one side's rows for batches of keys, which must come in ascending order.
pub(crate) struct Rereader {
    reader: Reader,
    keys_are_unique: bool,
    /// So many keys are expected that reading the table once costs less than looking them up.
    rescans: bool,
    table: Option<Sorted<Loose>>,
}

impl Rereader {
    /// Without an index, a few scans that send only these keys' rows still cost less than fetching a large table.
    pub(crate) const MOST_FILTERED_KEYS: u64 = 10 * FEW_KEYS;

    pub(crate) fn new(reader: Reader, keys: u64, keys_are_unique: bool) -> Self {
        let is_indexed = reader.has_indexed_key();
        let is_dense = reader
            .estimate
            .is_some_and(|estimate| keys > estimate.total / 4);
        let is_filtered = reader.connector().lookup(&reader.scan) == Lookup::Filtered;
        let is_cheap = is_indexed
            || partitions::finder(&reader).is_some()
            || is_filtered && reader.estimate.is_some() && keys <= Self::MOST_FILTERED_KEYS;
        Self {
            reader,
            keys_are_unique,
            rescans: keys > FEW_KEYS && (is_dense || !is_cheap),
            table: None,
        }
    }

    /// Each key's rows, sorted, in the order of the keys.
    pub(crate) async fn rows_of(&mut self, keys: &[Key]) -> Result<Vec<Vec<Row>>> {
        let mut found = self.find(keys).await?;
        found
            .iter_mut()
            .for_each(|rows| self.reader.scan.put_in_order(rows));
        Ok(found)
    }

    async fn find(&mut self, keys: &[Key]) -> Result<Vec<Vec<Row>>> {
        if keys.is_empty() || !self.rescans {
            return restarting(|| self.look_up(keys)).await;
        }
        let table = match &mut self.table {
            Some(table) => table,
            table => {
                // A new start keeps the pace that the last one has learnt.
                let slices = Slices::new(&self.reader, 1);
                let everything = Selection {
                    unnarrowed: true,
                    ..Selection::default()
                };
                let read = || sorted_rows(&self.reader, &slices, everything, self.keys_are_unique);
                table.insert(restarting(read).await?)
            }
        };
        let mut found = Vec::with_capacity(keys.len());
        for Key(key) in keys {
            while table.next_if(|next| next < &key[..])?.is_some() {
                tokio::task::consume_budget().await;
            }
            let mut rows = Vec::new();
            while let Some(loose) = table.next_if(|next| next == key)? {
                rows.push(loose.row);
            }
            found.push(rows);
        }
        // A row that was written during the scan may have come in two versions.
        let may_repeat = |key: &Key| self.reader.motion.may_repeat(&key.0);
        let (doubted, rows): (Vec<_>, Vec<_>) = (keys.iter().zip(&mut found))
            .filter(|(key, rows)| rows.len() > 1 && may_repeat(key))
            .map(|(key, rows)| (key.clone(), rows))
            .unzip();
        let looked_up = restarting(|| self.look_up(&doubted)).await?;
        (rows.into_iter().zip(looked_up)).for_each(|(rows, now)| *rows = now);
        Ok(found)
    }

    async fn look_up(&self, keys: &[Key]) -> Result<Vec<Vec<Row>>> {
        let reader = &self.reader;
        let per_query = if reader.has_indexed_key() {
            KEYS_PER_INDEXED_QUERY
        } else if reader.connector().is_warehouse() {
            let heaviest = keys.iter().map(|key| Value::weight(&key.0)).max();
            (WEIGHT_PER_WAREHOUSE_QUERY / heaviest.unwrap_or(1)).max(1)
        } else {
            usize::MAX
        };
        let mut found = Vec::with_capacity(keys.len());
        for keys in keys.chunks(per_query) {
            found.extend(match partitions::rows_of(reader, keys).await? {
                Some(rows) => rows,
                None => rows_by_key(reader, keys, None).await?,
            });
        }
        Ok(found)
    }
}

/// One query, for the rows of these keys in some partitions or in all.
pub(super) async fn rows_by_key(
    reader: &Reader,
    keys: &[Key],
    partitions: Option<&[Key]>,
) -> Result<Vec<Vec<Row>>> {
    let mut rows: HashMap<&[Value], Vec<Row>> =
        keys.iter().map(|key| (&key.0[..], Vec::new())).collect();
    // A lookup may bring more than was asked for.
    let keep = |row: Row| {
        if let Some(rows) = rows.get_mut(&row[..reader.scan.key_width]) {
            rows.push(row);
        }
        Ok(())
    };
    let selection = Selection {
        keys: Some(keys),
        partitions,
        ..Selection::default()
    };
    reader.each_row(&selection, keep).await?;
    let rows_of = |key: &Key| rows.remove(&key.0[..]).unwrap_or_default();
    Ok(keys.iter().map(rows_of).collect())
}

pub(super) async fn sorted_rows(
    reader: &Reader,
    slices: &Slices<'_>,
    selection: Selection<'_>,
    keys_are_unique: bool,
) -> Result<Sorted<Loose>> {
    let mut table = Sorter::default();
    let keep = |row| table.push(Loose::new(reader.context.side, row, reader.scan.key_width));
    let send = |sink| slices.send_rows(selection, keys_are_unique, sink, &|_| ());
    RowSink::receive(&reader.scan, send, keep).await?;
    table.sorted()
}
