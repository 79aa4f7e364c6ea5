//! Dealing batches of cells out to partitions.

use super::cells::RawCells;
use super::codec::{Content, Encoded};
use super::crew::Crew;
use crate::compare::{Shelf, SpillFile};
use crate::model::Result;

/// Small enough that the open blocks of all partitions stay in the processor's cache.
const BLOCK: usize = 8 << 10;

/// Columns of the same rows on their way to shelves.
///
/// A row's route is its partition. One route more takes the rows that a filter drops.
pub(super) struct Spreader<'a> {
    crew: &'a Crew,
    /// For each column and partition, the cells that are not yet in a block.
    open: Vec<Vec<RawCells>>,
    shelves: Vec<Shelf>,
    overflow: SpillFile,
    partitions: usize,
    /// The rows of the batch in hand by route, and where each route starts among them.
    rows: Vec<u32>,
    starts: Vec<u32>,
}

impl<'a> Spreader<'a> {
    pub(super) fn new(crew: &'a Crew, partitions: usize, varying: &[bool]) -> Self {
        let open =
            |varying: &bool| Vec::from_iter((0..partitions).map(|_| RawCells::new(*varying)));
        let shelf = |_| crew.memory.shelf(partitions);
        Self {
            crew,
            open: varying.iter().map(open).collect(),
            shelves: varying.iter().map(shelf).collect(),
            overflow: SpillFile::default(),
            partitions,
            rows: Vec::new(),
            starts: Vec::new(),
        }
    }

    /// Sorts a batch's rows by route. Writing to each partition in turn is quicker than to all at once.
    pub(super) fn begin_batch(&mut self, routes: &[u16]) {
        let mut next = vec![0_u32; self.partitions + 2];
        routes
            .iter()
            .for_each(|route| next[usize::from(*route) + 1] += 1);
        (1..next.len()).for_each(|route| next[route] += next[route - 1]);
        self.starts.clone_from(&next);
        self.rows.resize(routes.len(), 0);
        for (row, route) in (0..).zip(routes) {
            let next = &mut next[usize::from(*route)];
            self.rows[*next as usize] = row;
            *next += 1;
        }
    }

    /// Returns about how many bytes the batch holds.
    pub(super) fn add(&mut self, column: usize, batch: &Encoded) -> usize {
        let open = &mut self.open[column][..];
        let weight = |open: &[RawCells]| open.iter().map(RawCells::weight).sum::<usize>();
        let before = weight(open);
        for (cells, ends) in open.iter_mut().zip(self.starts.windows(2)) {
            let rows = self.rows[ends[0] as usize..ends[1] as usize]
                .iter()
                .map(|row| *row as usize);
            let is_null = |row| batch.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
            if batch.nulls.is_some() {
                cells.nulls.resize(cells.words.len(), 0);
                cells
                    .nulls
                    .extend(rows.clone().map(|row| u8::from(is_null(row))));
            }
            match &batch.content {
                Content::Words(words) => cells
                    .words
                    .extend(rows.map(|row| words[row] * u64::from(!is_null(row)))),
                Content::Bytes(all) => rows.for_each(|row| {
                    cells.push_bytes(if is_null(row) { &[] } else { all.value(row) })
                }),
            }
        }
        let after = weight(open);
        let room = self.crew.memory.for_each_thread() / 2 / self.shelves.len();
        if after >= room.min(self.partitions * BLOCK) {
            self.seal(column);
        }
        after - before
    }

    fn seal(&mut self, column: usize) {
        for (partition, cells) in self.open[column].iter_mut().enumerate() {
            if cells.len() > 0 {
                self.shelves[column].put(partition, cells.to_block());
                // Sorted or skewed keys would leave each partition in turn with a large buffer.
                if cells.weight() > 4 * BLOCK {
                    *cells = RawCells::new(cells.varying);
                }
                cells.clear();
            }
        }
    }

    pub(super) fn end_batch(&mut self) -> Result<()> {
        self.crew
            .memory
            .relieve(&mut self.overflow, &mut self.shelves, false)
    }

    /// A shelf for each column.
    pub(super) fn finish(mut self) -> Result<Vec<Shelf>> {
        (0..self.shelves.len()).for_each(|column| self.seal(column));
        self.crew
            .memory
            .relieve(&mut self.overflow, &mut self.shelves, true)?;
        Ok(self.shelves)
    }
}
