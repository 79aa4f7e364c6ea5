//! Ruling out the keys that have one row on each side, and the same one. Only cells that differ become values.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::RandomState;
use futures::future::BoxFuture;
use hashbrown::HashTable;

use super::pile::Pile;
use crate::compare::Sorter;
use crate::diagnose::Agreeing;
use crate::diff::suspect::Loose;
use crate::model::{Packed, PackedRow, Result, Rule, Side, Sides};

/// A partition that is still too large after so many deals has few keys, which no deal would part.
const DEEPEST: u64 = 3;

pub(super) struct Sieve {
    rules: Arc<[Rule]>,
    key_width: usize,
    index: HashTable<u32>,
    pub unchanged: u64,
    pub agreeing: Agreeing,
    /// The rows that differ, and all those of a key that repeats.
    pub loose: Sorter<Loose>,
}

/// The rows under one key.
struct Group<'a> {
    /// Empty for a side that has none.
    first: Sides<PackedRow<'a>>,
    hash: u64,
    repeats: bool,
}

impl Sieve {
    pub(super) fn new(rules: Arc<[Rule]>, key_width: usize) -> Self {
        Self {
            rules,
            key_width,
            index: HashTable::new(),
            unchanged: 0,
            agreeing: Agreeing::default(),
            loose: Sorter::default(),
        }
    }

    /// Another for the same comparison.
    pub(super) fn sibling(&self) -> Self {
        Self::new(Arc::clone(&self.rules), self.key_width)
    }

    /// [`Sieve::pair`] for unique keys, whose rows need no table for as long as they come in step.
    pub(super) fn pair_unique(&mut self, rows: &Sides<Packed>) -> Result<Sides<Packed>> {
        let mut rest = Sides::from_fn(|side| rows[side].rows().peekable());
        while let (Some(&source), Some(&target)) = (rest.source.peek(), rest.target.peek())
            && (source == target || target.starts_with(source.first(self.key_width)))
        {
            self.judge(Sides::new(source, target))?;
            _ = (rest.source.next(), rest.target.next());
        }
        self.pair(rest)
    }

    /// Takes the pairs out of these rows, and returns those that have no partner among them.
    fn pair<'a>(
        &mut self,
        mut rows: Sides<impl Iterator<Item = PackedRow<'a>>>,
    ) -> Result<Sides<Packed>> {
        let (hasher, mut groups) = (RandomState::default(), Vec::<Group<'_>>::new());
        self.index.clear();
        for side in Side::BOTH {
            for row in &mut rows[side] {
                let key = row.first(self.key_width);
                let hash = hasher.hash_one(key);
                let has_key = |at: &u32| {
                    groups[*at as usize]
                        .first
                        .iter()
                        .any(|it| it.starts_with(key))
                };
                let at = self.index.find(hash, has_key).copied().unwrap_or_else(|| {
                    let (at, first, repeats) = (groups.len() as u32, Sides::default(), false);
                    groups.push(Group {
                        first,
                        hash,
                        repeats,
                    });
                    *self
                        .index
                        .insert_unique(hash, at, |at| groups[*at as usize].hash)
                        .get()
                });
                let group = &mut groups[at as usize];
                if group.first[side].is_empty() {
                    group.first[side] = row;
                } else {
                    group.repeats = true;
                    self.set_aside(side, row)?;
                }
            }
        }
        let mut alone = Sides::<Packed>::default();
        for Group { first, repeats, .. } in groups {
            if !repeats && first.iter().all(|row| !row.is_empty()) {
                self.judge(first)?;
                continue;
            }
            for side in Side::BOTH
                .into_iter()
                .filter(|side| !first[*side].is_empty())
            {
                match repeats {
                    true => self.set_aside(side, first[side])?,
                    false => alone[side].push(first[side]),
                }
            }
        }
        Ok(alone)
    }

    /// Takes the only two rows of a key.
    #[inline(always)]
    fn judge(&mut self, Sides { source, target }: Sides<PackedRow<'_>>) -> Result<()> {
        let agree = source == target
            || (self.rules.iter().zip(source.cells()).zip(target.cells()))
                .all(|((rule, a), b)| a == b || rule.equal(&a.value(), &b.value()));
        if !agree {
            self.set_aside(Side::Source, source)?;
            return self.set_aside(Side::Target, target);
        }
        self.unchanged += 1;
        self.agreeing
            .offer(|| source.first(self.rules.len()).values());
        Ok(())
    }

    fn set_aside(&mut self, side: Side, row: PackedRow<'_>) -> Result<()> {
        self.loose
            .push(Loose::new(side, row.values(), self.key_width))
    }

    fn set_all_aside(&mut self, side: Side, rows: &Packed) -> Result<()> {
        rows.rows().try_for_each(|row| self.set_aside(side, row))
    }

    /// Goes through a pile to which no more rows will come.
    pub(super) fn drain<'a>(&'a mut self, pile: &'a Pile) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            if pile.has_spilled() {
                return self.drain_partitions(pile, 0..pile.parts.len()).await;
            }
            let alone = self.pair(Sides::from_fn(|side| pile.parts[0][side].rows()))?;
            (Side::BOTH.into_iter()).try_for_each(|side| self.set_all_aside(side, &alone[side]))
        })
    }

    pub(super) async fn drain_partitions(
        &mut self,
        pile: &Pile,
        partitions: impl Iterator<Item = usize>,
    ) -> Result<()> {
        for partition in partitions {
            let mut inner = Pile::new(self.key_width, pile.depth + 1);
            for block in pile.blocks(partition) {
                let (side, rows) = block?;
                if inner.depth > DEEPEST {
                    self.set_all_aside(side, &rows)?;
                    continue;
                }
                if inner.load() > 1.0 {
                    inner.spill()?;
                }
                inner.add(side, &rows);
                tokio::task::consume_budget().await;
            }
            self.drain(&inner).await?;
        }
        Ok(())
    }
}
