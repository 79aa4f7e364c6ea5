//! A column's cells on their shelves.

use std::borrow::Cow;

use super::cells::RawCells;
use crate::compare::Shelf;
use crate::model::Result;

/// A column of one side, cut into partitions. A cell's position counts on through the shelves.
#[derive(Default)]
pub(super) struct Stock {
    pub shelves: Vec<Shelf>,
    pub varying: bool,
}

impl Stock {
    pub(super) fn new(varying: bool) -> Self {
        Self {
            shelves: Vec::new(),
            varying,
        }
    }

    pub(super) fn blocks(&self, partition: usize) -> impl Iterator<Item = Result<Cow<'_, [u8]>>> {
        (self.shelves.iter()).flat_map(move |shelf| shelf.blocks(partition))
    }

    /// Loads a whole partition, unless it weighs more than `most`.
    pub(super) fn load(&self, partition: usize, most: usize, cells: &mut RawCells) -> Result<bool> {
        cells.clear();
        cells.varying = self.varying;
        for block in self.blocks(partition) {
            let block = block?;
            if cells.weight() + 2 * block.len() > most {
                return Ok(false);
            }
            cells.append(&block);
        }
        Ok(true)
    }

    /// The cells at these rising positions, from the first on, until they weigh more than `most`.
    pub(super) fn select(
        &self,
        partition: usize,
        positions: &[u32],
        most: usize,
    ) -> Result<RawCells> {
        let (mut cells, mut start) = (RawCells::new(self.varying), 0);
        let mut positions = positions.iter().map(|at| *at as usize).peekable();
        let (mut blocks, mut loaded) = (self.blocks(partition), RawCells::new(self.varying));
        while positions.peek().is_some()
            && let Some(block) = blocks.next().transpose()?
        {
            loaded.load(&block);
            while let Some(at) = positions.next_if(|at| *at < start + loaded.len()) {
                cells.push(loaded.get(at - start));
                if cells.weight() > most {
                    return Ok(cells);
                }
            }
            start += loaded.len();
        }
        assert!(positions.peek().is_none(), "a partition has lost cells");
        Ok(cells)
    }
}
