//! Pairing two streams of rows by key, without trusting the order of either.
//!
//! Rows gather in a [`Pile`], and a [`Sieve`] takes out the equal pairs. What is left is sorted by key.

use std::sync::Arc;

use tokio_util::task::AbortOnDropHandle;

use super::pile::Pile;
use super::sieve::Sieve;
use crate::compare::Keyed;
use crate::diff::plan::Plan;
use crate::diff::reader::Reader;
use crate::diff::run::task_result;
use crate::diff::suspect::{Examined, Loose, Suspect, check_weight_of_key};
use crate::model::{Packed, Result, Row, Rule, Side, Sides, Value, pair_rows, rows_equal};

/// How many more bytes of one side may wait before that side is held back.
const LEAD: usize = 128 << 10;
/// So many tasks share the partitions of a pile, unless a batch was so large that each would hold several times that.
const SIEVES: usize = 4;
const LARGE_BATCH: usize = 1 << 20;
/// Rows that arrive in step are paired while they are still in the processor's cache.
const EARLY_LOAD: f64 = 0.05;

pub(crate) struct Matcher<'a> {
    readers: &'a Sides<Reader>,
    rules: &'a [Rule],
    key_width: usize,
    /// The pile's load at which to pair next. Only under unique keys is a row's first partner sure to be its last.
    pairs_at: Option<f64>,
    pile: Pile,
    sieve: Sieve,
    has_large_rows: bool,
    /// Each side's latest key, for as long as both have only gone up.
    ascending: Option<Sides<Row>>,
}

impl<'a> Matcher<'a> {
    pub(crate) fn new(plan: &'a Plan) -> Self {
        let (rules, key_width) = (plan.search_rules(), plan.layout.key_width);
        Self {
            readers: &plan.searchers,
            rules,
            key_width,
            pairs_at: (plan.layout.unique.iter().all(|unique| *unique)).then_some(EARLY_LOAD),
            pile: Pile::new(key_width, 0),
            sieve: Sieve::new(rules.into(), key_width),
            has_large_rows: false,
            ascending: Some(Sides::default()),
        }
    }

    /// Whether more rows of this side would probably only wait.
    pub(crate) fn is_ahead(&self, side: Side) -> bool {
        match &self.ascending {
            _ if self.pairs_at.is_none() => false,
            Some(latest) => latest[side] > latest[side.other()],
            None => self.pile.weight[side] > self.pile.weight[side.other()] + LEAD,
        }
    }

    pub(crate) fn add(&mut self, side: Side, batch: &Packed) -> Result<()> {
        self.has_large_rows |= batch.weight() > LARGE_BATCH;
        let pile = &mut self.pile;
        pile.add(side, batch);
        if let Some(pairs_at) = &mut self.pairs_at
            && pile.load() > *pairs_at
        {
            pile.sift(|rows| self.sieve.pair_unique(rows))?;
            if pile.load() > 0.5 {
                pile.spill()?;
            }
            *pairs_at = (2.0 * pile.load()).max(if pile.has_spilled() { 1.0 } else { EARLY_LOAD });
        } else if pile.load() > 1.0 {
            pile.spill()?;
        }
        self.follow_order(side, batch);
        Ok(())
    }

    /// The order only decides which side to read next, so looking at a few keys is enough.
    fn follow_order(&mut self, side: Side, batch: &Packed) {
        let (Some(latest), Some(_)) = (&mut self.ascending, self.pairs_at) else {
            return;
        };
        for row in batch.rows().step_by(256).chain(batch.rows().last()) {
            let key = row.first(self.key_width).values();
            if key < latest[side] {
                self.ascending = None;
                return;
            }
            latest[side] = key;
        }
    }

    pub(crate) async fn finish(self) -> Result<Examined> {
        let (pile, mut sieve, mut helpers) = (Arc::new(self.pile), self.sieve, Vec::new());
        if pile.has_spilled() && !self.has_large_rows {
            helpers.extend((0..SIEVES).map(|first| {
                let (pile, mut sieve) = (Arc::clone(&pile), sieve.sibling());
                AbortOnDropHandle::new(tokio::spawn(async move {
                    let partitions = (first..pile.parts.len()).step_by(SIEVES);
                    sieve
                        .drain_partitions(&pile, partitions)
                        .await
                        .map(|()| sieve)
                }))
            }));
        } else {
            sieve.drain(&pile).await?;
        }
        drop(pile);
        let mut examined = Examined {
            unchanged: sieve.unchanged,
            agreeing: sieve.agreeing,
            ..Examined::default()
        };
        let mut loose = sieve.loose.sorted()?;
        for helper in helpers {
            let sieve = task_result(helper.await)?;
            examined.unchanged += sieve.unchanged;
            examined.agreeing.absorb(sieve.agreeing, sieve.unchanged);
            loose.merge(sieve.loose.sorted()?);
        }
        while let Some(first) = loose.next_if(|_| true)? {
            let mut suspect = Suspect::new(first.key().to_vec());
            let (mut next, mut weight) = (Some(first), 0);
            while let Some(Loose { side, row, .. }) = next {
                let is_duplicate = suspect.rows.iter().map(Vec::len).sum::<usize>() >= 2;
                weight += if is_duplicate { Value::weight(&row) } else { 0 };
                check_weight_of_key(weight)?;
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
                (source.iter())
                    .for_each(|row| examined.agreeing.offer(|| row[..self.rules.len()].to_vec()));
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
