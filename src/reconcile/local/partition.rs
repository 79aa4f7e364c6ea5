//! Cutting both sides into partitions by the hash of the key.
//!
//! Each row's route to its partition is recorded as the keys are read. Every other column then
//! takes the same routes, so a row has the same position in each column's partition.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::ops::Range;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::ToByteSlice;
use foldhash::quality::RandomState;

use super::codec::{Codec, Content, Encoded};
use super::crew::Crew;
use super::spread::Spreader;
use super::stock::Stock;
use crate::compare::{Shelf, SpillFile};
use crate::lake::{Filter, unreadable};
use crate::model::{Result, Side, Sides};
use crate::reconcile::plan::{Plan, Reader};

/// Rows of both sides in a partition: few enough that it is joined within the processor's cache.
const PARTITION_ROWS: u64 = 128 << 10;
pub(super) const FEWEST: usize = 32;
const MOST: usize = 4096;
/// What a key takes in the join besides its own bytes.
const JOIN_BYTES: u64 = 24;

/// The parts of a side that one thread reads in turn.
pub(super) struct Strand {
    pub side: Side,
    /// Each part, and how many rows it has.
    pub parts: Vec<(usize, u64)>,
    /// How many rows took each route.
    pub counts: Vec<u64>,
    routes: Shelf,
}

pub(super) struct Partitioned {
    pub partitions: usize,
    pub strands: Vec<Strand>,
    pub keys: Sides<Stock>,
    /// 1 where a row passes the shared filter, if there is one.
    pub passing: Sides<Stock>,
}

impl Partitioned {
    pub(super) fn new(plan: &Plan, crew: &Crew) -> Result<Self> {
        let needed = |rows: u64, bytes: u64| {
            let room = crew.memory.for_each_thread() as u64;
            let needed = (rows / PARTITION_ROWS).max((bytes + rows * JOIN_BYTES) / room);
            (needed.min(MOST as u64) as usize).max(FEWEST)
        };
        let rows = plan.rows().unwrap_or(128 * PARTITION_ROWS);
        let guess = needed(rows, rows * 16 * plan.layout.key_width as u64);
        let (first, bytes) = Self::cut(plan, crew, guess)?;
        // Keys that are far longer, or far more, than expected would not fit the join.
        match needed(0, bytes + first.rows() * JOIN_BYTES) {
            better if better > 2 * guess => {
                drop(first);
                Ok(Self::cut(plan, crew, better)?.0)
            }
            _ => Ok(first),
        }
    }

    /// Also returns the bytes of all keys.
    fn cut(plan: &Plan, crew: &Crew, partitions: usize) -> Result<(Self, u64)> {
        let width = plan.layout.compared_width as u64;
        crew.progress.expect(plan.rows().map(|rows| rows * width));
        let (hasher, mut tasks) = (RandomState::default(), Vec::new());
        for first in 0..crew.memory.threads {
            for side in Side::BOTH {
                let parts = first..plan.readers[side].dataset.parts();
                let parts = Vec::from_iter(parts.step_by(crew.memory.threads));
                tasks.extend((!parts.is_empty()).then_some((side, parts)));
            }
        }
        let done = crew.map(&tasks, |(side, parts)| {
            let cutter = Partitioner {
                reader: &plan.readers[*side],
                hasher: &hasher,
                partitions,
            };
            cutter.cut(crew, *side, parts)
        })?;
        let mut cut = Self {
            partitions,
            strands: Vec::new(),
            keys: Sides::from_fn(|side| Stock::new(plan.readers[side].key().is_varying())),
            passing: Sides::default(),
        };
        let mut bytes = 0;
        for (strand, shelves, key_bytes) in done {
            let side = strand.side;
            let stocks = [&mut cut.keys[side], &mut cut.passing[side]].into_iter();
            for (stock, shelf) in stocks.zip(shelves) {
                stock.shelves.push(shelf);
            }
            cut.strands.push(strand);
            bytes += key_bytes;
        }
        crew.progress
            .expect(Some(cut.rows() * plan.values().len() as u64));
        Ok((cut, bytes))
    }

    /// All rows of both sides, whatever the filters say.
    pub(super) fn rows(&self) -> u64 {
        self.strands.iter().flat_map(|strand| &strand.counts).sum()
    }

    pub(super) fn rows_in(&self, side: Side, partition: usize) -> u64 {
        let strands = self.strands.iter().filter(|strand| strand.side == side);
        strands.map(|strand| strand.counts[partition]).sum()
    }

    /// Once joined, only the source's keys are needed, to name samples. So they yield their room to the columns.
    pub(super) fn put_keys_away(&mut self, crew: &Crew) -> Result<()> {
        (self.passing, self.keys.target) = Default::default();
        let mut overflow = SpillFile::default();
        for shelf in &mut self.keys.source.shelves {
            if crew.memory.held() > crew.memory.for_blocks() / 4 {
                overflow.take(shelf)?;
            }
        }
        Ok(())
    }

    /// Reads these compared cells of both sides into partitions.
    pub(super) fn columns(
        &self,
        plan: &Plan,
        crew: &Crew,
        cells: Range<usize>,
    ) -> Result<Vec<Sides<Stock>>> {
        // Columns that are read together share their requests, but each thread needs some tasks.
        let cuts = (2 * crew.memory.threads).div_ceil(self.strands.len().max(1));
        let (width, mut tasks) = (cells.len().div_ceil(cuts), Vec::new());
        for first in cells.clone().step_by(width) {
            let some = first..cells.end.min(first + width);
            tasks.extend(self.strands.iter().map(|strand| (some.clone(), strand)));
        }
        let done = crew.map(&tasks, |(cells, strand)| {
            let (reader, mut routes) = (&plan.readers[strand.side], strand.routes());
            let codecs = &reader.codecs[cells.clone()];
            let columns = Vec::from_iter(codecs.iter().map(|codec| codec.index));
            let varying = Vec::from_iter(codecs.iter().map(Codec::is_varying));
            let mut spreader = Spreader::new(crew, self.partitions, &varying);
            for (part, rows) in &strand.parts {
                reader.read(crew, (*part, Some(*rows)), &columns, |batch| {
                    let routes = routes.take(batch.num_rows())?;
                    for (at, (codec, array)) in codecs.iter().zip(batch.columns()).enumerate() {
                        let bytes = spreader.add(at, &codec.encode(array)?, routes);
                        crew.progress.add(array.len(), bytes);
                    }
                    spreader.end_batch()
                })?;
            }
            spreader.finish()
        })?;
        let stock = |at: usize, side| Stock::new(plan.readers[side].codecs[at].is_varying());
        let stocks = cells
            .clone()
            .map(|at| Sides::from_fn(|side| stock(at, side)));
        let mut stocks = Vec::from_iter(stocks);
        for ((some, strand), shelves) in tasks.into_iter().zip(done) {
            for (at, shelf) in some.zip(shelves) {
                stocks[at - cells.start][strand.side].shelves.push(shelf);
            }
        }
        Ok(stocks)
    }
}

/// The first read of a strand.
struct Partitioner<'a> {
    reader: &'a Reader,
    hasher: &'a RandomState,
    partitions: usize,
}

impl Partitioner<'_> {
    /// Returns the shelves of the key and the shared filter, and the keys' bytes.
    fn cut(&self, crew: &Crew, side: Side, parts: &[usize]) -> Result<(Strand, Vec<Shelf>, u64)> {
        let (reader, key) = (self.reader, self.reader.key());
        let mut columns = Vec::from_iter(key.0.iter().map(|codec| codec.index));
        let [own, shared] = [&reader.own_filter, &reader.shared_filter].map(|filter| {
            let (filter, start) = (filter.as_ref()?, columns.len());
            columns.extend(filter.columns());
            Some((filter, Vec::from_iter(start..columns.len())))
        });
        let mut spreader = Spreader::new(crew, self.partitions, &[key.is_varying(), false]);
        let (mut shelf, mut overflow) = ([crew.memory.shelf(1)], SpillFile::default());
        let (mut counts, mut key_bytes) = (vec![0; self.partitions + 1], 0);
        let mut take = |batch: &RecordBatch| {
            let keys = key.encode(&batch.columns()[..key.0.len()])?;
            let mut routes = self.routes(&keys);
            let exist = own.as_ref().map(|own| test(own, batch, None)).transpose()?;
            if let Some(exist) = &exist {
                for row in (!exist.values()).set_indices() {
                    routes[row] = self.partitions as u16;
                }
            }
            let bytes = spreader.add(0, &keys, &routes);
            key_bytes += bytes as u64;
            if let Some(shared) = &shared {
                let passing = test(shared, batch, exist.as_ref())?;
                let passing = passing.values().iter().map(u64::from).collect();
                let (content, nulls) = (Content::Words(passing), None);
                spreader.add(1, &Encoded { content, nulls }, &routes);
            }
            for route in &routes {
                counts[usize::from(*route)] += 1;
            }
            shelf[0].put(0, routes.to_byte_slice().to_vec());
            crew.progress.add(batch.num_rows() * key.0.len(), bytes);
            crew.memory.relieve(&mut overflow, &mut shelf, false)?;
            spreader.end_batch()
        };
        let read = |&part: &usize| {
            let expected = reader.dataset.rows(part);
            let rows = reader.read(crew, (part, expected), &columns, &mut take)?;
            Ok((part, rows))
        };
        let parts = parts.iter().map(read).collect::<Result<_>>()?;
        let shelves = spreader.finish()?;
        crew.memory.relieve(&mut overflow, &mut shelf, true)?;
        let [routes] = shelf;
        let strand = Strand {
            side,
            parts,
            counts,
            routes,
        };
        Ok((strand, shelves, key_bytes))
    }

    fn routes(&self, keys: &Encoded) -> Vec<u16> {
        let route = |hash: u64| (((hash >> 32) * self.partitions as u64) >> 32) as u16;
        let mut routes: Vec<u16> = match &keys.content {
            Content::Words(words) => (words.iter())
                .map(|word| route(self.hasher.hash_one(word)))
                .collect(),
            Content::Bytes(all) => (all.bytes_iter())
                .map(|bytes| route(self.hasher.hash_one(bytes)))
                .collect(),
        };
        if let Some(nulls) = &keys.nulls {
            (!nulls.inner())
                .set_indices()
                .for_each(|row| routes[row] = 0);
        }
        routes
    }
}

/// Which rows pass. Those that do not `exist` fail untested: a side's own filter may be there to
/// keep out the values on which this one would break.
fn test(
    (filter, columns): &(&Filter, Vec<usize>),
    batch: &RecordBatch,
    exist: Option<&BooleanArray>,
) -> Result<BooleanArray> {
    let rows = batch.project(columns).map_err(unreadable)?;
    let Some(exist) = exist else {
        return filter.test(&rows);
    };
    let verdicts = filter.test(&filter_record_batch(&rows, exist).map_err(unreadable)?)?;
    let mut verdicts = verdicts.values().iter();
    let passes = (exist.values().iter()).map(|exists| exists && verdicts.next() == Some(true));
    Ok(Vec::from_iter(passes).into())
}

/// The recorded routes of a strand, row by row.
pub(super) struct Routes<'a> {
    blocks: Box<dyn Iterator<Item = Result<Cow<'a, [u8]>>> + 'a>,
    routes: Vec<u16>,
    taken: usize,
}

impl Strand {
    pub(super) fn routes(&self) -> Routes<'_> {
        Routes {
            blocks: Box::new(self.routes.blocks(0)),
            routes: Vec::new(),
            taken: 0,
        }
    }
}

impl Routes<'_> {
    pub(super) fn take(&mut self, rows: usize) -> Result<&[u16]> {
        self.routes
            .drain(..std::mem::replace(&mut self.taken, rows));
        while self.routes.len() < rows
            && let Some(block) = self.blocks.next().transpose()?
        {
            let routes = block.as_chunks().0.iter();
            (self.routes).extend(routes.map(|route| u16::from_ne_bytes(*route)));
        }
        Ok(&self.routes[..rows])
    }
}
