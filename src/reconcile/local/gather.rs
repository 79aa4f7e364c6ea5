//! The evidence for a diagnosis, gathered as the keys and the columns go by.

use std::collections::HashMap;
use std::sync::Mutex;

use super::cells::{Marks, RawCells};
use super::crew::Crew;
use super::join::{Marked, Pair, Place};
use super::partition::{FEWEST, Partitioned};
use super::whole::read_marked;
use crate::diagnose::{Agreeing, Context, Evidence, fill};
use crate::model::{Kind, Result, Row, Side, Sides, Value, lock};
use crate::reconcile::plan::Plan;

/// Of all agreeing rows together.
const MOST_AGREEING_CELLS: usize = 40_000;

#[derive(Default)]
pub(super) struct Gathered {
    evidence: Evidence,
    /// The rows whose cells are taken from each column.
    followed: Vec<(Place, Followed)>,
    /// The source's row of each changed case, by its rank.
    changed: HashMap<u64, Place>,
}

enum Followed {
    Lone(u64),
    /// It agrees, unless a column shows otherwise.
    Paired(Context),
}

/// The keys of some differing rows that belong in the evidence.
pub(super) struct Sample {
    /// Their indexes and ranks.
    pub chosen: Vec<(usize, u64)>,
    /// Those keys, and then the lowest and the highest of all.
    keys: Vec<Row>,
}

impl Sample {
    pub(super) fn of(plan: &Plan, side: Side, keys: &RawCells, highest_rank: u64) -> Result<Self> {
        let (mut chosen, mut ends) = (Vec::new(), [(u64::MAX, 0), (0, 0)]);
        for (at, &word) in keys.words.iter().enumerate() {
            let rank = match keys.varying || keys.is_null(at) {
                true => Evidence::rank(keys.get(at)),
                false => Evidence::rank(word),
            };
            if rank <= highest_rank {
                chosen.push((at, rank));
            }
            if word < ends[0].0 {
                ends[0] = (word, at);
            }
            if word > ends[1].0 {
                ends[1] = (word, at);
            }
        }
        let ends = ends.iter().take(keys.len()).map(|it| it.1);
        let wanted = chosen.iter().map(|it| it.0).chain(ends);
        let keys = plan.readers[side].key().decode(keys.pick(wanted))?;
        Ok(Self { chosen, keys })
    }
}

impl Gathered {
    /// Partitions are alike, so one says how many rows there are in all.
    pub(super) fn highest_rank(
        &mut self,
        kind: Kind,
        column: Option<usize>,
        rows: usize,
        partitions: usize,
    ) -> u64 {
        (self.evidence).highest_rank(kind, column, rows * partitions)
    }

    /// Takes the rows that only one side has, by their `keys` and their `positions` in a partition.
    pub(super) fn add_lone(
        &mut self,
        plan: &Plan,
        cut: &Partitioned,
        (side, partition): (Side, usize),
        keys: &RawCells,
        positions: &[u32],
    ) -> Result<()> {
        let kind = Sides::new(Kind::Missing, Kind::Extra)[side];
        let highest = self.highest_rank(kind, None, keys.len(), cut.partitions);
        let sample = Sample::of(plan, side, keys, highest)?;
        self.note_ends(kind, &sample);
        for (key, &(at, rank)) in sample.keys.iter().zip(&sample.chosen) {
            self.evidence.add_part((rank, kind), key, None);
            let position = positions[at];
            self.followed.push((
                Place {
                    side,
                    partition,
                    position,
                },
                Followed::Lone(rank),
            ));
        }
        Ok(())
    }

    fn note_ends(&mut self, kind: Kind, sample: &Sample) {
        for key in &sample.keys[sample.chosen.len()..] {
            self.evidence.note_key(kind, key);
        }
    }

    /// Picks some of a partition's pairs. Any partition is a random sample of the table.
    pub(super) fn add_paired(
        &mut self,
        plan: &Plan,
        cut: &Partitioned,
        partition: usize,
        pairs: &[u64],
    ) -> Result<()> {
        if partition >= FEWEST {
            return Ok(());
        }
        let most = (MOST_AGREEING_CELLS / plan.layout.compared_width)
            .min(Agreeing::MOST_ROWS)
            .div_ceil(FEWEST);
        let mut random = fastrand::Rng::with_seed(partition as u64);
        let picks = (0..most.min(pairs.len())).map(|at| {
            if most < pairs.len() {
                random.usize(..pairs.len())
            } else {
                at
            }
        });
        let mut positions = Vec::from_iter(picks.map(|at| Pair(pairs[at]).at(Side::Source) as u32));
        positions.sort_unstable();
        positions.dedup();
        let keys = cut.keys.source.select(partition, &positions, usize::MAX)?;
        for (key, position) in plan
            .readers
            .source
            .key()
            .decode(keys)?
            .iter()
            .zip(positions)
        {
            let mut row = Context::new();
            (key.iter().enumerate()).for_each(|(at, value)| _ = fill(&mut row, at, value));
            self.followed.push((
                Place {
                    side: Side::Source,
                    partition,
                    position,
                },
                Followed::Paired(row),
            ));
        }
        Ok(())
    }

    /// Once all rows are paired: the places of the rows whose cells are wanted, in order.
    pub(super) fn places(&mut self) -> Vec<Place> {
        (self.followed)
            .retain(|(_, it)| !matches!(it, Followed::Lone(rank) if !self.evidence.has(*rank)));
        self.followed.sort_by_key(|(place, _)| place.order());
        self.followed.iter().map(|(place, _)| *place).collect()
    }

    /// A cell of the row at this index of [`Gathered::places`].
    pub(super) fn add_cell(&mut self, index: usize, at: usize, value: &Value) {
        match &mut self.followed[index].1 {
            Followed::Lone(rank) => self.evidence.fill(*rank, at, value),
            Followed::Paired(row) => _ = fill(row, at, value),
        }
    }

    /// Takes a sample of the rows that differ in a column, which are at these `positions` in the source.
    pub(super) fn add_changed(
        &mut self,
        (at, partition): (usize, usize),
        positions: &[u32],
        sample: &Sample,
        values: impl Iterator<Item = Sides<Value>>,
    ) {
        self.note_ends(Kind::Changed, sample);
        for ((key, &(index, rank)), values) in sample.keys.iter().zip(&sample.chosen).zip(values) {
            let cell = (at, Sides::new(&values.source, &values.target));
            self.evidence
                .add_part((rank, Kind::Changed), key, Some(cell));
            let position = positions[index];
            self.changed.insert(
                rank,
                Place {
                    side: Side::Source,
                    partition,
                    position,
                },
            );
        }
    }

    /// A changed row is known only once its columns have gone by. So the few that could say where it is are read again.
    pub(super) fn finish(
        mut self,
        plan: &Plan,
        crew: &Crew,
        cut: &Partitioned,
        marked: &[Marked],
    ) -> Result<Evidence> {
        let paired = self
            .followed
            .into_iter()
            .filter_map(|(place, row)| match row {
                Followed::Paired(row) => Some((
                    row,
                    marked[place.partition].changed.has(place.position as usize),
                )),
                Followed::Lone(_) => None,
            });
        let (rows, are_changed): (Vec<_>, Vec<_>) = paired.unzip();
        let cells = self.evidence.telling_columns(&plan.layout, &rows);
        let agreeing = rows
            .into_iter()
            .zip(are_changed)
            .filter(|(_, is_changed)| !is_changed);
        self.evidence.agreeing = agreeing.map(|(row, _)| row).collect();
        self.changed.retain(|rank, _| self.evidence.has(*rank));
        // Where every row has changed and none is lone, nothing can be told apart.
        let is_uniform = self.evidence.agreeing.is_empty()
            && self.evidence.cases().all(|it| it.kind == Kind::Changed);
        if cells.is_empty() || is_uniform {
            return Ok(self.evidence);
        }
        let ranks: HashMap<_, _> = self
            .changed
            .iter()
            .map(|(rank, it)| ((it.partition, it.position as usize), *rank))
            .collect();
        let mut wanted = Vec::from_iter((0..cut.partitions).map(|_| Sides::<Marks>::default()));
        ranks
            .keys()
            .for_each(|(partition, position)| wanted[*partition].source.set(*position));
        let evidence = Mutex::new(self.evidence);
        read_marked(
            plan,
            crew,
            cut,
            &Vec::from_iter(&wanted),
            &cells,
            |(): &mut (), place, row| {
                let evidence = &mut lock(&evidence);
                (cells.iter().zip(&row))
                    .for_each(|(at, value)| evidence.fill(ranks[&place], *at, value));
                Ok(())
            },
        )?;
        Ok(std::mem::take(&mut lock(&evidence)))
    }
}
