//! Pairing two streams of rows by key, without trusting the order of either.
//!
//! Rows that arrive in step pair up at once. Any other waits in a hash table until its partner
//! arrives. When that table grows large, its rows go to a sorter and pair up at the end.

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::compare::{Keyed, Sorter};
use crate::connect::Batch;
use crate::diagnose::Agreeing;
use crate::diff::plan::Plan;
use crate::diff::reader::Reader;
use crate::diff::suspect::{Examined, Loose, Suspect};
use crate::model::{Error, Result, Row, Rule, Side, Sides, Value, pair_rows, rows_equal};

const WAITING_MEMORY: usize = if cfg!(test) { 1 << 10 } else { 4 << 20 };
/// The rows under one key are paired up in memory.
const ONE_KEY_MEMORY: usize = if cfg!(test) { 1 << 20 } else { 256 << 20 };
/// How many more rows of one side may wait before that side is held back.
const LEAD: usize = 1024;

pub(crate) struct Matcher<'a> {
    readers: &'a Sides<Reader>,
    rules: &'a [Rule],
    key_width: usize,
    /// Only under unique keys is a row's first partner sure to be its last.
    pairs_early: bool,
    /// What is left of each side's latest batch, while both sides ascend.
    in_step: Sides<VecDeque<Row>>,
    hasher: RandomState,
    waiting: HashTable<(u64, Side, Row)>,
    waiting_rows: Sides<usize>,
    waiting_weight: usize,
    /// Each side's latest key, for as long as both have only gone up.
    ascending: Option<Sides<Row>>,
    loose: Sorter<Loose>,
    unchanged: u64,
    agreeing: Agreeing,
}

impl<'a> Matcher<'a> {
    pub(crate) fn new(plan: &'a Plan) -> Self {
        Self {
            readers: &plan.searchers,
            rules: plan.search_rules(),
            key_width: plan.layout.key_width,
            pairs_early: plan.layout.unique.iter().all(|unique| *unique),
            in_step: Sides::default(),
            hasher: RandomState::default(),
            waiting: HashTable::new(),
            waiting_rows: Sides::default(),
            waiting_weight: 0,
            ascending: Some(Sides::default()),
            loose: Sorter::default(),
            unchanged: 0,
            agreeing: Agreeing::default(),
        }
    }

    /// Whether more rows of this side would probably only wait.
    pub(crate) fn is_ahead(&self, side: Side) -> bool {
        match &self.ascending {
            _ if !self.pairs_early => false,
            Some(latest) => latest[side] > latest[side.other()],
            None => self.waiting_rows[side] > self.waiting_rows[side.other()] + LEAD,
        }
    }

    pub(crate) fn add(&mut self, side: Side, batch: Batch) -> Result<()> {
        let width = self.key_width;
        if !self.pairs_early {
            return batch
                .into_iter()
                .try_for_each(|row| self.loose.push(Loose::new(side, row, width)));
        }
        self.follow_order(side, &batch);
        self.leave_step(side)?;
        self.in_step[side] = batch.into();
        if self.ascending.is_none() {
            self.leave_step(side.other())?;
            self.leave_step(side)?;
        }
        while let (Some(source), Some(target)) =
            (self.in_step.source.front(), self.in_step.target.front())
        {
            let behind = match source[..width].cmp(&target[..width]) {
                Ordering::Equal if rows_equal(self.rules, source, target) => {
                    self.agreeing.offer(&source[..self.rules.len()]);
                    self.in_step.source.pop_front();
                    self.in_step.target.pop_front();
                    self.unchanged += 1;
                    continue;
                }
                Ordering::Equal | Ordering::Less => Side::Source,
                Ordering::Greater => Side::Target,
            };
            if let Some(row) = self.in_step[behind].pop_front() {
                self.wait_or_pair(behind, row)?;
            }
        }
        if self.waiting_weight > WAITING_MEMORY {
            self.stop_waiting()
        } else {
            Ok(())
        }
    }

    fn leave_step(&mut self, side: Side) -> Result<()> {
        std::mem::take(&mut self.in_step[side])
            .into_iter()
            .try_for_each(|row| self.wait_or_pair(side, row))
    }

    fn wait_or_pair(&mut self, side: Side, row: Row) -> Result<()> {
        let width = self.key_width;
        let hash = self.hasher.hash_one(&row[..width]);
        let entry = self.waiting.entry(
            hash,
            |(_, _, other)| other[..width] == row[..width],
            |(hash, _, _)| *hash,
        );
        let (_, other_side, other) = match entry {
            Entry::Occupied(taken) => taken.remove().0,
            Entry::Vacant(free) => {
                self.waiting_rows[side] += 1;
                self.waiting_weight += Value::weight(&row);
                free.insert((hash, side, row));
                return Ok(());
            }
        };
        self.waiting_rows[other_side] -= 1;
        self.waiting_weight -= Value::weight(&other);
        let (source, target) = if side == Side::Source {
            (&row, &other)
        } else {
            (&other, &row)
        };
        if other_side != side && rows_equal(self.rules, source, target) {
            self.agreeing.offer(&source[..self.rules.len()]);
            self.unchanged += 1;
            return Ok(());
        }
        self.loose.push(Loose::new(other_side, other, width))?;
        self.loose.push(Loose::new(side, row, width))
    }

    /// The order only decides which side to read next, so looking at a few keys is enough.
    fn follow_order(&mut self, side: Side, batch: &Batch) {
        let (Some(latest), Some(last)) = (&mut self.ascending, batch.last()) else {
            return;
        };
        let sampled = batch
            .iter()
            .step_by(64)
            .chain([last])
            .map(|row| &row[..self.key_width]);
        if [&latest[side][..]].into_iter().chain(sampled).is_sorted() {
            latest[side] = last[..self.key_width].to_vec();
        } else {
            self.ascending = None;
        }
    }

    fn stop_waiting(&mut self) -> Result<()> {
        (self.waiting_rows, self.waiting_weight) = (Sides::default(), 0);
        self.waiting
            .drain()
            .try_for_each(|(_, side, row)| self.loose.push(Loose::new(side, row, self.key_width)))
    }

    pub(crate) async fn finish(mut self) -> Result<Examined> {
        Side::BOTH
            .into_iter()
            .try_for_each(|side| self.leave_step(side))?;
        self.stop_waiting()?;
        let mut examined = Examined {
            unchanged: self.unchanged,
            agreeing: self.agreeing,
            ..Examined::default()
        };
        let mut loose = self.loose.sorted()?;
        while let Some(first) = loose.next_if(|_| true)? {
            let mut suspect = Suspect::new(first.key().to_vec());
            let (mut next, mut weight) = (Some(first), 0);
            while let Some(Loose { side, row, .. }) = next {
                let is_duplicate = suspect.rows.iter().map(Vec::len).sum::<usize>() >= 2;
                weight += if is_duplicate { Value::weight(&row) } else { 0 };
                if weight > ONE_KEY_MEMORY {
                    return Err(Error::invalid(format!(
                        "more than {} MB of rows share one key, which is too many to pair up; choose a key that tells rows apart",
                        ONE_KEY_MEMORY >> 20
                    )));
                }
                match &mut suspect.rows[side] {
                    // Pushing would make room for four rows, and most keys have one.
                    rows if rows.is_empty() => *rows = vec![row],
                    rows => rows.push(row),
                }
                next = loose.next_if(|key| key == suspect.key)?;
            }
            for side in Side::BOTH
                .into_iter()
                .filter(|it| self.readers[*it].scan.table.is_log())
            {
                self.readers[side]
                    .scan
                    .put_in_order(&mut suspect.rows[side]);
            }
            doubt_repeats(self.readers, &mut suspect);
            let Sides { source, target } = &suspect.rows;
            let equal = match (&source[..], &target[..]) {
                ([source], [target]) => rows_equal(self.rules, source, target),
                _ => {
                    source.len() == target.len() && pair_rows(self.rules, &suspect.rows).is_empty()
                }
            };
            if equal {
                examined.unchanged += source.len() as u64;
                (source.iter()).for_each(|row| examined.agreeing.offer(&row[..self.rules.len()]));
            } else {
                examined.suspects.push(suspect)?;
            }
            tokio::task::consume_budget().await;
        }
        Ok(examined)
    }
}

/// A row that came twice could pass for the twin of a duplicate on the other side. A key is looked up if its
/// sides have different numbers of rows, so this makes them differ.
fn doubt_repeats(readers: &Sides<Reader>, suspect: &mut Suspect) {
    let count = suspect.rows.source.len();
    if count < 2 || count != suspect.rows.target.len() {
        return;
    }
    let may_repeat = |side: &Side| readers[*side].motion.may_repeat(&suspect.key);
    if let Some(side) = Side::BOTH.into_iter().find(may_repeat) {
        suspect.rows[side].extend_from_within(..1);
    }
}
