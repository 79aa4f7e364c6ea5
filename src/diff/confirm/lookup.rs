//! Reading the rows of given keys again, whatever the window.

use hashbrown::HashSet;

use super::partitions;
use crate::compare::{Keyed, Sorted, Sorter};
use crate::connect::{Lookup, RowSink, Selection, restarting};
use crate::diff::reader::Reader;
use crate::diff::split::Slices;
use crate::diff::suspect::{Loose, Suspect, check_weight_of_key};
use crate::model::{Key, Result, Row, Side, Sides, Value};

/// Up to this many keys are looked up, even if that costs a scan.
const FEW_KEYS: u64 = if cfg!(test) { 20 } else { 5_000 };
const KEYS_PER_INDEXED_QUERY: usize = 1_000;
/// Trino takes statements of up to a megabyte, and a literal can be twice its value's size.
const WEIGHT_PER_WAREHOUSE_QUERY: usize = 400_000;
/// The memory of the keys that are read together. With few, one side is read soon after the other.
const INDEXED_ROUND: usize = if cfg!(test) { 1 << 8 } else { 200 << 10 };
/// Without an index each round is a scan, so one takes in [`Rereader::MOST_FILTERED_KEYS`] integers.
pub(super) const UNINDEXED_ROUND: usize = if cfg!(test) { 1 << 11 } else { 3 << 20 };

/// Whatever the target shows, the source has then had already.
pub(crate) const TARGET_FIRST: [Side; 2] = [Side::Target, Side::Source];

/// How much the keys of one round of lookups may weigh.
pub(super) fn round_weight(readers: &Sides<Reader>) -> usize {
    match readers.iter().all(Reader::has_indexed_key) {
        true => INDEXED_ROUND,
        false => UNINDEXED_ROUND,
    }
}

/// Finds one side's rows for rounds of keys, which must come in ascending order. Rows wait on disk, so they may be large.
pub(crate) struct Rereader {
    reader: Reader,
    keys_are_unique: bool,
    /// So many keys are expected that reading the table once costs less than looking them up.
    rescans: bool,
    table: Option<Sorted<Loose>>,
}

impl Rereader {
    /// Without an index, a scan that sends only these keys' rows still costs less than fetching a large table.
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
        keys.iter()
            .map(|key| self.take(&mut found, &key.0))
            .collect()
    }

    /// Gives the suspects with these keys the rows that this side has now.
    pub(super) async fn refresh(
        &mut self,
        suspects: Sorter<Suspect>,
        keys: &[Key],
    ) -> Result<Sorter<Suspect>> {
        if keys.is_empty() {
            return Ok(suspects);
        }
        let (mut found, mut stale, mut fresh) = (
            self.find(keys).await?,
            suspects.sorted()?,
            Sorter::default(),
        );
        let mut keys = keys.iter().peekable();
        while let Some(mut suspect) = stale.next()? {
            if keys.next_if(|key| key.0 == suspect.key).is_some() {
                suspect.rows[self.reader.context.side] = self.take(&mut found, &suspect.key)?;
            }
            fresh.push(suspect)?;
            tokio::task::consume_budget().await;
        }
        Ok(fresh)
    }

    fn take(&self, found: &mut Sorted<Loose>, key: &[Value]) -> Result<Vec<Row>> {
        let (mut rows, mut weight) = (Vec::new(), 0);
        while let Some(loose) = found.next_if(|next| next == key)? {
            weight += if rows.is_empty() { 0 } else { loose.weight() };
            check_weight_of_key(weight)?;
            rows.push(loose.row);
        }
        self.reader.scan.put_in_order(&mut rows);
        Ok(rows)
    }

    /// The rows of these keys, and no others.
    async fn find(&mut self, keys: &[Key]) -> Result<Sorted<Loose>> {
        if keys.is_empty() || !self.rescans {
            return self.look_up(keys).await;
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
        let (mut found, mut doubted) = (Sorter::default(), Vec::new());
        for key in keys {
            while table.next_if(|next| next < &key.0[..])?.is_some() {
                tokio::task::consume_budget().await;
            }
            let mut rows = Vec::new();
            while let Some(loose) = table.next_if(|next| next == key.0)? {
                rows.push(loose);
            }
            // A row that was written during the scan may have come in two versions.
            match rows.len() > 1 && self.reader.motion.may_repeat(&key.0) {
                true => doubted.push(key.clone()),
                false => rows.into_iter().try_for_each(|row| found.push(row))?,
            }
        }
        let mut found = found.sorted()?;
        found.merge(self.look_up(&doubted).await?);
        Ok(found)
    }

    async fn look_up(&self, keys: &[Key]) -> Result<Sorted<Loose>> {
        let reader = &self.reader;
        let per_query = if reader.has_indexed_key() {
            KEYS_PER_INDEXED_QUERY
        } else if reader.connector().is_warehouse() {
            let heaviest = keys.iter().map(|key| Value::weight(&key.0)).max();
            (WEIGHT_PER_WAREHOUSE_QUERY / heaviest.unwrap_or(1)).max(1)
        } else {
            usize::MAX
        };
        let mut found = Sorter::default().sorted()?;
        for keys in keys.chunks(per_query) {
            let read = async || match partitions::rows_of(reader, keys).await? {
                Some(rows) => Ok(rows),
                None => rows_by_key(reader, keys, None).await,
            };
            found.merge(restarting(read).await?.sorted()?);
        }
        Ok(found)
    }
}

/// Reads the suspects again whose stand-ins differ, so that a finding has every value that it shows.
pub(super) async fn with_whole_values(
    rereaders: Sides<&Rereader>,
    mut suspects: Sorter<Suspect>,
) -> Result<Sorter<Suspect>> {
    if !rereaders
        .source
        .reader
        .scan
        .fields
        .iter()
        .any(|it| it.is_abridged)
    {
        return Ok(suspects);
    }
    let keys = suspects.keys_where(Suspect::needs_whole_values)?;
    for Rereader {
        reader,
        keys_are_unique,
        ..
    } in TARGET_FIRST.map(|side| rereaders[side])
    {
        let mut rereader = Rereader::new(reader.unabridged(), keys.len() as u64, *keys_are_unique);
        suspects = rereader.refresh(suspects, &keys).await?;
    }
    Ok(suspects)
}

/// One query, for the rows of these keys in some partitions or in all.
pub(super) async fn rows_by_key(
    reader: &Reader,
    keys: &[Key],
    partitions: Option<&[Key]>,
) -> Result<Sorter<Loose>> {
    let (wanted, mut found) = (
        HashSet::<_>::from_iter(keys.iter().map(|key| &key.0[..])),
        Sorter::default(),
    );
    // A lookup may bring more than was asked for.
    let keep = |row: Row| {
        let row = Loose::new(reader.context.side, row, reader.scan.key_width);
        match wanted.contains(row.key()) {
            true => found.push(row),
            false => Ok(()),
        }
    };
    let selection = Selection {
        keys: Some(keys),
        partitions,
        ..Selection::default()
    };
    reader.each_row(&selection, keep).await?;
    Ok(found)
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
