//! Pairing the rows of each partition by their keys.

use std::hash::BuildHasher;
use std::sync::{Mutex, PoisonError};

use foldhash::quality::RandomState;
use hashbrown::HashTable;

use super::cells::{Marks, RawCells};
use super::crew::Crew;
use super::gather::Gathered;
use super::partition::Partitioned;
use super::stock::Stock;
use crate::compare::SpillFile;
use crate::model::{Error, Result, Side, Sides, lock};
use crate::reconcile::plan::Plan;
use crate::reconcile::samples::Firsts;

const NO_ROW: u32 = u32::MAX;

/// The positions of a key's only row on each side.
#[derive(Clone, Copy)]
pub(super) struct Pair(pub u64);

impl Pair {
    pub(super) fn new(source: u32, target: u32) -> Self {
        Self(u64::from(source) << 32 | u64::from(target))
    }

    #[inline]
    pub(super) fn at(self, side: Side) -> usize {
        match side {
            Side::Source => (self.0 >> 32) as usize,
            Side::Target => self.0 as u32 as usize,
        }
    }
}

/// Where a row is.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub side: Side,
    pub partition: usize,
    pub position: u32,
}

impl Place {
    pub(crate) fn order(self) -> (usize, bool, u32) {
        (self.partition, self.side == Side::Target, self.position)
    }
}

/// What is known of one partition's rows, by their positions.
#[derive(Default)]
pub(super) struct Marked {
    /// The source's row of each pair in which a cell differs.
    pub changed: Marks,
    /// The rows to be read whole: those of repeated keys, and those to be listed.
    pub whole: Sides<Marks>,
}

pub(super) struct Joined {
    /// Each partition's pairs as words, in the source's order.
    pub pairs: Stock,
    pub paired: u64,
    /// Rows whose key occurs nowhere else.
    pub lone: Sides<u64>,
    pub marked: Vec<Mutex<Marked>>,
}

/// Also returns the first of the missing and extra rows. `listing` says that every
/// differing row will be read whole.
pub(super) fn join(
    plan: &Plan,
    crew: &Crew,
    cut: &Partitioned,
    gathered: &Mutex<Gathered>,
    listing: bool,
) -> Result<(Joined, Firsts<Place>)> {
    let marked = Vec::from_iter((0..cut.partitions).map(|_| Mutex::new(Marked::default())));
    let first_lone = Mutex::new(Firsts::new(plan.samples));
    let start = || {
        let shelf = [crew.memory.shelf(cut.partitions)];
        let counts = (0, Sides::<u64>::default());
        (KeyTable::default(), shelf, SpillFile::default(), counts)
    };
    let threads = crew.share(cut.partitions, start, |state, partition| {
        let (table, shelf, overflow, (paired, lone_rows)) = state;
        let whole = &mut lock(&marked[partition]).whole;
        let is_filtered = plan.readers.source.shared_filter.is_some();
        if cut.keys.source.varying {
            table.fill::<true>(crew, cut, partition, is_filtered, whole)?;
        } else {
            table.fill::<false>(crew, cut, partition, is_filtered, whole)?;
        }
        let (mut pairs, mut lone) = (RawCells::new(false), Sides::<Vec<u32>>::default());
        pairs.words.reserve(table.groups.len());
        for group in table
            .groups
            .iter()
            .filter(|group| group.passes && !group.repeats)
        {
            match (group.first.source, group.first.target) {
                (source, NO_ROW) => lone.source.push(source),
                (NO_ROW, target) => lone.target.push(target),
                (source, target) => pairs.words.push(Pair::new(source, target).0),
            }
        }
        *paired += pairs.len() as u64;
        shelf[0].put(partition, pairs.to_block());
        lock(gathered).add_paired(plan, cut, partition, &pairs.words)?;
        for side in Side::BOTH {
            lone_rows[side] += lone[side].len() as u64;
            if listing {
                for at in &lone[side] {
                    whole[side].set(*at as usize);
                }
            }
            let keys = cut.keys[side].select(partition, &lone[side], usize::MAX)?;
            lock(gathered).add_lone(plan, cut, (side, partition), &keys, &lone[side])?;
            let lowest = plan.readers[side].key().lowest(&keys, plan.samples)?;
            let place = |at: usize| Place {
                side,
                partition,
                position: lone[side][at],
            };
            lock(&first_lone).offer(lowest.into_iter().map(|(key, at)| (key, place(at))));
        }
        crew.memory.relieve(overflow, shelf, false)
    })?;
    let mut joined = Joined {
        pairs: Stock::default(),
        paired: 0,
        lone: Sides::default(),
        marked,
    };
    for (_, mut shelf, mut overflow, (paired, lone)) in threads {
        crew.memory.relieve(&mut overflow, &mut shelf, true)?;
        joined.pairs.shelves.extend(shelf);
        joined.paired += paired;
        joined.lone.source += lone.source;
        joined.lone.target += lone.target;
    }
    let first_lone = first_lone.into_inner();
    Ok((joined, first_lone.unwrap_or_else(PoisonError::into_inner)))
}

/// The rows under one key.
struct Group {
    first: Sides<u32>,
    repeats: bool,
    /// One of its rows passes the shared filter.
    passes: bool,
}

/// It holds all of a key that is one word, so that finding it takes one trip to memory.
struct Slot {
    /// The key's word, or the hash of its bytes.
    tag: u64,
    group: u32,
    present: bool,
}

/// The distinct keys of a partition. A key that repeats takes no more room than one that does not.
#[derive(Default)]
struct KeyTable {
    hasher: RandomState,
    index: HashTable<Slot>,
    /// Only those that vary in length.
    keys: RawCells,
    groups: Vec<Group>,
}

impl KeyTable {
    /// Also marks the rows of repeated keys.
    fn fill<const VARYING: bool>(
        &mut self,
        crew: &Crew,
        cut: &Partitioned,
        partition: usize,
        is_filtered: bool,
        repeated: &mut Sides<Marks>,
    ) -> Result<()> {
        self.index.clear();
        self.keys.clear();
        self.groups.clear();
        let rows = Sides::from_fn(|side| cut.rows_in(side, partition));
        if rows.source + rows.target >= u64::from(NO_ROW) {
            return Err(Error::invalid(
                "billions of rows share one key; choose a key that tells rows apart",
            ));
        }
        let mut any_repeats = false;
        for side in Side::BOTH {
            let mut passing = Marks::default();
            each_block(crew, &cut.passing[side], partition, |start, flags| {
                let passed = (start..).zip(&flags.words).filter(|(_, flag)| **flag == 1);
                passed.for_each(|(at, _)| passing.set(at as usize));
            })?;
            self.each_key::<VARYING>(crew, &cut.keys[side], partition, |at, group| {
                group.passes |= !is_filtered || passing.has(at as usize);
                if group.first[side] == NO_ROW {
                    group.first[side] = at;
                } else {
                    (group.repeats, any_repeats) = (true, true);
                }
            })?;
        }
        for side in Side::BOTH.into_iter().filter(|_| any_repeats) {
            self.each_key::<VARYING>(crew, &cut.keys[side], partition, |at, group| {
                if group.repeats && group.passes {
                    repeated[side].set(at as usize);
                }
            })?;
        }
        Ok(())
    }

    /// Visits the position and the group of each key. Two short loops wait for memory less than one long one.
    #[inline(always)]
    fn each_key<const VARYING: bool>(
        &mut self,
        crew: &Crew,
        keys: &Stock,
        partition: usize,
        mut take: impl FnMut(u32, &mut Group),
    ) -> Result<()> {
        let mut found = Vec::new();
        each_block(crew, keys, partition, |start, keys| {
            found.resize(keys.len(), 0);
            for (at, group) in found.iter_mut().enumerate() {
                *group = self.group::<VARYING>(keys, at);
            }
            (start..)
                .zip(&found)
                .for_each(|(at, group)| take(at, &mut self.groups[*group as usize]));
        })
    }

    #[inline(always)]
    fn group<const VARYING: bool>(&mut self, keys: &RawCells, at: usize) -> u32 {
        let (present, bytes) = (
            !keys.is_null(at),
            if VARYING { keys.bytes(at) } else { &[] },
        );
        let tag = if VARYING {
            self.hasher.hash_one(bytes)
        } else {
            keys.words[at]
        };
        let hash = |tag: u64| {
            if VARYING {
                tag
            } else {
                self.hasher.hash_one(tag)
            }
        };
        let is_same = |slot: &Slot| {
            (slot.tag, slot.present) == (tag, present)
                && (!VARYING || self.keys.bytes(slot.group as usize) == bytes)
        };
        if let Some(known) = self.index.find(hash(tag), is_same) {
            return known.group;
        }
        let group = self.groups.len() as u32;
        (self.index).insert_unique(
            hash(tag),
            Slot {
                tag,
                group,
                present,
            },
            |slot| hash(slot.tag),
        );
        if VARYING {
            self.keys.push_bytes(bytes);
        }
        self.groups.push(Group {
            first: Sides::new(NO_ROW, NO_ROW),
            repeats: false,
            passes: false,
        });
        group
    }
}

/// Visits each block of a partition, with the position of its first cell.
#[inline(always)]
fn each_block(
    crew: &Crew,
    stock: &Stock,
    partition: usize,
    mut take: impl FnMut(u32, &RawCells),
) -> Result<()> {
    let (mut start, mut cells) = (0, RawCells::new(stock.varying));
    for block in stock.blocks(partition) {
        crew.check()?;
        cells.load(&block?);
        take(start, &cells);
        start += cells.len() as u32;
    }
    Ok(())
}
