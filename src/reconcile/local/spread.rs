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
    /// For each column and route, the cells that are not yet in a block.
    open: Vec<Vec<RawCells>>,
    shelves: Vec<Shelf>,
    overflow: SpillFile,
    partitions: usize,
}

impl<'a> Spreader<'a> {
    pub(super) fn new(crew: &'a Crew, partitions: usize, varying: &[bool]) -> Self {
        let open =
            |varying: &bool| Vec::from_iter((0..=partitions).map(|_| RawCells::new(*varying)));
        let shelf = |_| crew.memory.shelf(partitions);
        Self {
            crew,
            open: varying.iter().map(open).collect(),
            shelves: varying.iter().map(shelf).collect(),
            overflow: SpillFile::default(),
            partitions,
        }
    }

    /// Returns about how many bytes the batch holds.
    pub(super) fn add(&mut self, column: usize, batch: &Encoded, routes: &[u16]) -> usize {
        let open = &mut self.open[column][..];
        let routes = routes.iter().map(|route| usize::from(*route));
        let weight = |open: &[RawCells]| open.iter().map(RawCells::weight).sum::<usize>();
        let before = weight(open);
        match (&batch.content, &batch.nulls) {
            (Content::Words(words), None) => {
                for (route, word) in routes.zip(words) {
                    open[route].words.push(*word);
                }
            }
            (Content::Bytes(all), None) => {
                for (route, bytes) in routes.zip(all.bytes_iter()) {
                    open[route].push_bytes(bytes);
                }
            }
            (content, Some(nulls)) => {
                for cells in &mut *open {
                    cells.nulls.resize(cells.words.len(), 0);
                }
                for (row, (route, present)) in routes.zip(nulls).enumerate() {
                    let cells = &mut open[route];
                    cells.nulls.push(u8::from(!present));
                    match content {
                        Content::Words(words) => cells.words.push(words[row] * u64::from(present)),
                        Content::Bytes(all) if present => cells.push_bytes(all.value(row)),
                        Content::Bytes(_) => cells.push_bytes(&[]),
                    }
                }
            }
        }
        let after = weight(open);
        open[self.partitions].clear();
        let room = self.crew.memory.for_each_thread() / 2 / self.shelves.len();
        if after >= room.min(self.partitions * BLOCK) {
            self.seal(column);
        }
        after - before
    }

    fn seal(&mut self, column: usize) {
        for (partition, cells) in self.open[column][..self.partitions].iter_mut().enumerate() {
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
