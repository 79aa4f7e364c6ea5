//! Both sides' rows in bounded memory. What does not fit is dealt into partitions by key, and goes to disk.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use crate::compare::{Shelf, SpillFile};
use crate::model::{Packed, Result, Side, Sides};

/// Tests spill after a few rows, so that they cover the paths that otherwise need gigabytes.
const MEMORY: usize = if cfg!(test) { 1 << 9 } else { 8 << 20 };
const PARTITIONS: usize = if cfg!(test) { 3 } else { 256 };

pub(super) struct Pile {
    key_width: usize,
    /// How often its rows have been dealt before.
    pub depth: u64,
    /// The rows in memory: in one piece until some have gone to disk, and then by partition.
    pub parts: Vec<Sides<Packed>>,
    pub weight: Sides<usize>,
    /// A partition's blocks come from the source and the target in turn.
    shelf: Option<Shelf>,
    file: SpillFile,
}

impl Pile {
    pub(super) fn new(key_width: usize, depth: u64) -> Self {
        Self {
            key_width,
            depth,
            parts: vec![Sides::default()],
            weight: Sides::default(),
            shelf: None,
            file: SpillFile::default(),
        }
    }

    pub(super) fn add(&mut self, side: Side, rows: &Packed) {
        self.weight[side] += rows.weight();
        if let [all] = &mut self.parts[..] {
            return all[side].0.extend_from_slice(&rows.0);
        }
        let hasher = FixedState::with_seed(self.depth);
        for row in rows.rows() {
            let hash = hasher.hash_one(row.first(self.key_width));
            self.parts[(hash >> 32) as usize % PARTITIONS][side].push(row);
        }
    }

    /// Keeps only what `left` leaves of each part.
    pub(super) fn sift(
        &mut self,
        mut left: impl FnMut(&Sides<Packed>) -> Result<Sides<Packed>>,
    ) -> Result<()> {
        for part in &mut self.parts {
            *part = left(part)?;
        }
        self.weight = Sides::from_fn(|side| self.parts.iter().map(|it| it[side].weight()).sum());
        Ok(())
    }

    /// The share of its memory that is in use.
    pub(super) fn load(&self) -> f64 {
        self.weight.iter().sum::<usize>() as f64 / MEMORY as f64
    }

    pub(super) fn has_spilled(&self) -> bool {
        self.shelf.is_some()
    }

    pub(super) fn spill(&mut self) -> Result<()> {
        if !self.has_spilled() {
            let parts = Vec::from_iter((0..PARTITIONS).map(|_| Sides::default()));
            for all in std::mem::replace(&mut self.parts, parts) {
                Side::BOTH
                    .into_iter()
                    .for_each(|side| self.add(side, &all[side]));
            }
        }
        let shelf = (self.shelf).get_or_insert_with(|| Shelf::new(&Default::default(), PARTITIONS));
        for (partition, part) in self.parts.iter_mut().enumerate() {
            for side in Side::BOTH {
                let room = (part[side].weight() / 4 * 5).min(MEMORY / PARTITIONS);
                shelf.put(
                    partition,
                    std::mem::replace(&mut part[side].0, Vec::with_capacity(room)),
                );
            }
        }
        self.weight = Sides::default();
        self.file.take(shelf)
    }

    /// The rows of one partition, some at a time.
    pub(super) fn blocks(&self, partition: usize) -> impl Iterator<Item = Result<(Side, Packed)>> {
        let on_disk = self.shelf.iter().flat_map(move |it| it.blocks(partition));
        let in_memory = self.parts[partition].iter().map(|it| Ok(it.0[..].into()));
        let blocks = on_disk.chain(in_memory).zip(Side::BOTH.into_iter().cycle());
        blocks.map(|(block, side)| Ok((side, Packed(block?.into_owned()))))
    }
}
