//! Comparing the paired rows, a few columns at a time and partition by partition.

use std::sync::Mutex;

use super::cells::RawCells;
use super::codec::{Form, Likeness};
use super::crew::Crew;
use super::gather::{Gathered, Sample};
use super::join::{Joined, Marked, Pair, Place};
use super::partition::Partitioned;
use super::stock::Stock;
use crate::model::{Kind, Result, Side, Sides, Value, lock};
use crate::reconcile::gap::{Gap, furthest, has_gap};
use crate::reconcile::plan::Plan;
use crate::reconcile::progress::Stage;
use crate::reconcile::samples::{COLUMN_SAMPLES, ColumnFindings, Samples};

/// Columns are read together until they take about this much memory, so that threads rarely wait.
const GROUP_BYTES: u64 = 128 << 20;
const CELL_BYTES: u64 = 24;
/// How many pairs of cells become values at once.
const PAIRS_AT_ONCE: usize = 4096;

/// What the columns have shown so far.
pub(super) struct Findings {
    /// For each compared cell.
    pub columns: Vec<ColumnFindings>,
    pub samples: Samples,
}

pub(super) fn compare(
    plan: &Plan,
    crew: &Crew,
    cut: &Partitioned,
    joined: &Joined,
    samples: Samples,
    gathered: &Mutex<Gathered>,
    listing: bool,
) -> Result<Findings> {
    let (lone, followed) = (samples.lone_places(), lock(gathered).places());
    let columns = Vec::from_iter(plan.likeness.iter().map(|_| ColumnFindings::default()));
    let findings = Mutex::new(Findings { columns, samples });
    let room = GROUP_BYTES.min(crew.memory.for_blocks() as u64 / 2);
    let together = (room / (cut.rows() * CELL_BYTES).max(1)).clamp(1, 16) as usize;
    for first in plan.values().step_by(together) {
        crew.progress
            .enter(Stage::Columns(first - plan.layout.key_width));
        let cells = first..plan.values().end.min(first + together);
        let stocks = cut.columns(plan, crew, cells.clone())?;
        let start = || (RawCells::default(), Sides::<RawCells>::default());
        crew.share(cut.partitions, start, |(pairs, loaded), partition| {
            joined.pairs.load(partition, usize::MAX, pairs)?;
            let marked = &mut lock(&joined.marked[partition]);
            for (at, stocks) in cells.clone().zip(&stocks) {
                let part = ColumnPartition {
                    plan,
                    crew,
                    cut,
                    findings: &findings,
                    gathered,
                    at,
                    stocks,
                    partition,
                    listing,
                };
                part.compare(&pairs.words, loaded, marked)?;
                part.each_cell_at(&lone, |index, value| {
                    lock(&findings).samples.add_lone(index, plan, at, value)
                })?;
                part.each_cell_at(&followed, |index, value| {
                    lock(gathered).add_cell(index, at, value)
                })?;
            }
            Ok(())
        })?;
    }
    Ok((findings.into_inner()).unwrap_or_else(|poisoned| poisoned.into_inner()))
}

/// One partition of one column.
struct ColumnPartition<'a> {
    plan: &'a Plan,
    crew: &'a Crew,
    cut: &'a Partitioned,
    findings: &'a Mutex<Findings>,
    gathered: &'a Mutex<Gathered>,
    at: usize,
    stocks: &'a Sides<Stock>,
    partition: usize,
    listing: bool,
}

impl ColumnPartition<'_> {
    fn compare(
        &self,
        pairs: &[u64],
        cells: &mut Sides<RawCells>,
        marked: &mut Marked,
    ) -> Result<()> {
        if pairs.is_empty() {
            return Ok(());
        }
        let room = self.crew.memory.for_each_thread() / 4;
        let mut load = |side| self.stocks[side].load(self.partition, room, &mut cells[side]);
        if load(Side::Source)? && load(Side::Target)? {
            return self.judge(cells, pairs, pairs, marked);
        }
        // Long values, or the rows of a repeated key, fill the room: take only some pairs at a time.
        *cells = Sides::default();
        let (mut rest, mut most) = (pairs, pairs.len());
        while !rest.is_empty() {
            self.crew.check()?;
            let positions = |pairs: &[u64], side| {
                Vec::from_iter(pairs.iter().map(|pair| Pair(*pair).at(side) as u32))
            };
            let some = &rest[..most.min(rest.len())];
            let source = positions(some, Side::Source);
            let source = self.stocks.source.select(self.partition, &source, room)?;
            let some = &some[..source.len()];
            let unsorted = positions(some, Side::Target);
            let mut sorted = unsorted.clone();
            sorted.sort_unstable();
            let target = self.stocks.target.select(self.partition, &sorted, room)?;
            if target.len() < some.len() {
                most = target.len().div_ceil(2);
                continue;
            }
            let local = Vec::from_iter((0..).zip(unsorted).map(|(source, target)| {
                Pair::new(source, sorted.partition_point(|at| *at < target) as u32).0
            }));
            self.judge(&Sides::new(source, target), &local, some, marked)?;
            (rest, most) = (&rest[some.len()..], some.len() + some.len() / 4 + 1);
        }
        Ok(())
    }

    /// `local` holds the same pairs as `pairs`, by their positions in `cells`.
    fn judge(
        &self,
        cells: &Sides<RawCells>,
        local: &[u64],
        pairs: &[u64],
        marked: &mut Marked,
    ) -> Result<()> {
        let rule = &self.plan.layout.rules[self.at];
        let likeness = self.plan.likeness[self.at];
        let suspects = match likeness {
            Likeness::Nothing => Vec::from_iter(0..local.len() as u32),
            _ => not_identical(cells, local),
        };
        let pick = |chosen: &[u32]| {
            let chosen = || chosen.iter().map(|pair| Pair(local[*pair as usize]));
            Sides::from_fn(|side| cells[side].pick(chosen().map(|pair| pair.at(side))))
        };
        let form = self.plan.readers.source.codecs[self.at].form;
        let needs_values = likeness != Likeness::Identity
            || !rule.is_identity()
            || form == Form::Values
            || (form == Form::Bytes && has_gap(rule));
        let (mut differing, mut gap) = (Vec::new(), Gap::default());
        for chunk in suspects.chunks(PAIRS_AT_ONCE) {
            if needs_values {
                for (pair, values) in chunk.iter().zip(self.values(&pick(chunk))?) {
                    if !rule.equal(&values.source, &values.target) {
                        differing.push(*pair);
                        if has_gap(rule) {
                            gap.offer(&values.source, &values.target);
                        }
                    }
                }
                continue;
            }
            differing.extend(chunk);
            if has_gap(rule)
                && let Some(at) = furthest(form, &pick(chunk))
            {
                for values in self.values(&pick(&[chunk[at]]))? {
                    gap.offer(&values.source, &values.target);
                }
            }
        }
        if differing.is_empty() {
            return Ok(());
        }
        let mut nulls = Sides::<u64>::default();
        let mut positions = Vec::with_capacity(differing.len());
        for pair in &differing {
            let (local, pair) = (Pair(local[*pair as usize]), Pair(pairs[*pair as usize]));
            positions.push(pair.at(Side::Source) as u32);
            marked.changed.set(pair.at(Side::Source));
            for side in Side::BOTH {
                nulls[side] += u64::from(cells[side].is_null(local.at(side)));
                if self.listing {
                    marked.whole[side].set(pair.at(side));
                }
            }
        }
        let keys = (self.cut.keys.source).select(self.partition, &positions, usize::MAX)?;
        let highest = lock(self.gathered).highest_rank(
            Kind::Changed,
            Some(self.at),
            keys.len(),
            self.cut.partitions,
        );
        let sample = Sample::of(self.plan, Side::Source, &keys, highest)?;
        let sampled = Vec::from_iter(sample.chosen.iter().map(|(at, _)| differing[*at]));
        let values = self.values(&pick(&sampled))?;
        lock(self.gathered).add_changed((self.at, self.partition), &positions, &sample, values);

        let wanted = self.plan.samples.max(COLUMN_SAMPLES);
        let mut lowest = self.plan.readers.source.key().lowest(&keys, wanted)?;
        let findings = &mut *lock(self.findings);
        let taken = lowest.partition_point(|(key, _)| findings.samples.would_take(key));
        lowest.truncate(taken.max(COLUMN_SAMPLES));
        let chosen = Vec::from_iter(lowest.iter().map(|(_, at)| differing[*at]));
        let column = &mut findings.columns[self.at];
        column.mismatching += differing.len() as u64;
        column.nulls.source += nulls.source;
        column.nulls.target += nulls.target;
        column.gap.merge(gap);
        for ((key, _), values) in lowest.into_iter().zip(self.values(&pick(&chosen))?) {
            column.add_sample(&key, Sides::new(&values.source, &values.target));
            findings.samples.add_changed(key, self.at, values);
        }
        Ok(())
    }

    fn values(
        &self,
        cells: &Sides<RawCells>,
    ) -> Result<impl Iterator<Item = Sides<Value>> + use<>> {
        let values = |side| self.plan.readers[side].codecs[self.at].values(&cells[side]);
        let pairs = values(Side::Source)?.into_iter().zip(values(Side::Target)?);
        Ok(pairs.map(|(source, target)| Sides::new(source, target)))
    }

    /// Hands on the cells of those of the `places` that are in this partition, each with its index among all.
    fn each_cell_at(&self, places: &[Place], take: impl Fn(usize, &Value)) -> Result<()> {
        let mut index = places.partition_point(|place| place.partition < self.partition);
        let room = self.crew.memory.for_each_thread() / 8;
        while let Some(Place { side, .. }) = places
            .get(index)
            .filter(|it| it.partition == self.partition)
        {
            let here = (places[index..].iter())
                .take_while(|it| it.partition == self.partition && it.side == *side);
            let positions = Vec::from_iter(here.map(|place| place.position));
            let cells = self.stocks[*side].select(self.partition, &positions, room)?;
            for value in self.plan.readers[*side].codecs[self.at].values(&cells)? {
                take(index, &value);
                index += 1;
            }
        }
        Ok(())
    }
}

/// The indexes of the pairs whose cells are not the same.
fn not_identical(cells: &Sides<RawCells>, pairs: &[u64]) -> Vec<u32> {
    #[inline(always)]
    fn find(pairs: &[u64], differ: impl Fn(usize, usize) -> bool) -> Vec<u32> {
        let mut found = Vec::new();
        for (index, pair) in pairs.iter().enumerate() {
            if differ(Pair(*pair).at(Side::Source), Pair(*pair).at(Side::Target)) {
                found.push(index as u32);
            }
        }
        found
    }
    let Sides { source, target } = cells;
    let nulls_differ = |a, b| source.is_null(a) != target.is_null(b);
    if source.varying {
        find(pairs, |a, b| {
            source.bytes(a) != target.bytes(b) || nulls_differ(a, b)
        })
    } else if source.nulls.is_empty() && target.nulls.is_empty() {
        find(pairs, |a, b| source.words[a] != target.words[b])
    } else {
        find(pairs, |a, b| {
            source.words[a] != target.words[b] || nulls_differ(a, b)
        })
    }
}
