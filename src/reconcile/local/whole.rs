//! The rows that must be seen whole: those whose key repeats, and those that are to be listed.
//!
//! They are sorted on disk and paired as [`crate::model::pair_rows`] would pair them, but as a
//! stream, because any number of rows may share a key.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::cells::Marks;
use super::crew::Crew;
use super::join::Marked;
use super::partition::Partitioned;
use crate::compare::{Keyed, RowPair, Sorted, Sorter};
use crate::model::{Kind, MOST_PAIRS_TRIED, Result, Row, Rule, Side, Sides, Value, rows_equal};
use crate::reconcile::Listener;
use crate::reconcile::plan::Plan;
use crate::reconcile::report::ReportBuilder;

const ROUTES_AT_ONCE: u64 = 8192;

/// A row that sorts by all of its cells.
#[derive(Serialize, Deserialize)]
struct Whole(Row);

impl Keyed for Whole {
    fn key(&self) -> &[Value] {
        &self.0
    }

    fn weight(&self) -> usize {
        Value::weight(&self.0)
    }
}

/// Adds the rows of repeated keys to the report, and gives a listener each differing row, by key.
pub(super) fn pair_up(
    plan: &Plan,
    crew: &Crew,
    cut: &Partitioned,
    marked: &[Marked],
    report: &mut ReportBuilder<'_>,
    mut listener: Option<Listener<'_>>,
) -> Result<()> {
    let (rules, width) = (plan.layout.compared_rules(), plan.layout.key_width);
    let mut rows = fetch(plan, crew, cut, marked)?;
    while let Some(key) = rows
        .iter()
        .filter_map(Sorted::peek)
        .map(|row| &row[..width])
        .min()
    {
        let key = key.to_vec();
        let (mut left, mut equal) = (Sides::<Sorter<Whole>>::default(), 0);
        loop {
            crew.check()?;
            let next = |side: Side| rows[side].peek().filter(|row| row[..width] == key);
            let side = match (next(Side::Source), next(Side::Target)) {
                (None, None) => break,
                (Some(source), Some(target)) => match source.cmp(target) {
                    Ordering::Less => Side::Source,
                    Ordering::Greater => Side::Target,
                    Ordering::Equal => {
                        _ = (rows.source.next()?, rows.target.next()?);
                        equal += 1;
                        continue;
                    }
                },
                (Some(_), None) => Side::Source,
                (None, Some(_)) => Side::Target,
            };
            (rows[side].next()?).map_or(Ok(()), |row| left[side].push(row))?;
        }
        let is_repeated = left.iter().any(|rows| equal + rows.len() > 1);
        let tries = left.source.len().saturating_mul(left.target.len());
        if (2..=MOST_PAIRS_TRIED as u64).contains(&tries) {
            equal += cancel_equal(rules, &mut left)?;
        }
        let mut left = Sides::new(left.source.sorted()?, left.target.sorted()?);
        let mut differs = false;
        while left.iter().any(|rows| rows.peek().is_some()) {
            crew.check()?;
            let rows = Sides::new(left.source.next()?, left.target.next()?);
            let rows = rows.map(|row| row.map(|Whole(row)| row));
            let mut columns = Vec::new();
            if let (Some(source), Some(target)) = (&rows.source, &rows.target) {
                let differs = |at: &usize| !rules[*at].equal(&source[*at], &target[*at]);
                columns.extend((width..rules.len()).filter(differs));
                if columns.is_empty() {
                    equal += 1;
                    continue;
                }
            }
            differs = true;
            let pair = RowPair {
                kind: match (&rows.source, &rows.target) {
                    (Some(_), Some(_)) => Kind::Changed,
                    (Some(_), None) => Kind::Missing,
                    (None, _) => Kind::Extra,
                },
                source: rows.source.as_deref(),
                target: rows.target.as_deref(),
                differing: &columns,
            };
            if is_repeated {
                report.add(&pair);
            }
            if let Some(listener) = &mut listener {
                listener(&pair)?;
            }
        }
        if is_repeated {
            report.rows.unchanged += equal;
            report.repeated_keys += u64::from(differs);
        }
    }
    Ok(())
}

/// Takes out the rows that agree without being identical, and counts those pairs.
///
/// Each row in turn takes the first free one that it agrees with. That gives the same pairs
/// whichever side chooses, so only the smaller side is held.
fn cancel_equal(rules: &[Rule], left: &mut Sides<Sorter<Whole>>) -> Result<u64> {
    let few = if left.source.len() < left.target.len() {
        Side::Source
    } else {
        Side::Target
    };
    let before = left[few].len();
    let mut held = std::mem::take(&mut left[few]).sorted()?;
    let mut held = held.next_batch(usize::MAX)?.unwrap_or_default();
    let mut many = std::mem::take(&mut left[few.other()]).sorted()?;
    while let Some(row) = many.next()? {
        let agrees = |other: &Whole| match few {
            Side::Source => rows_equal(rules, &other.0, &row.0),
            Side::Target => rows_equal(rules, &row.0, &other.0),
        };
        match held.iter().position(agrees) {
            Some(at) => drop(held.remove(at)),
            None => left[few.other()].push(row)?,
        }
    }
    held.into_iter().try_for_each(|row| left[few].push(row))?;
    Ok(before - left[few].len())
}

/// Reads the marked rows, from only the parts that hold any.
fn fetch(
    plan: &Plan,
    crew: &Crew,
    cut: &Partitioned,
    marked: &[Marked],
) -> Result<Sides<Sorted<Whole>>> {
    let mut next = Sides::from_fn(|_| vec![0; cut.partitions + 1]);
    let mut tasks = Vec::new();
    for strand in &cut.strands {
        if marked.iter().any(|it| !it.whole[strand.side].is_empty()) {
            tasks.push((strand, next[strand.side].clone()));
        }
        for (position, rows) in next[strand.side].iter_mut().zip(&strand.counts) {
            *position += *rows as usize;
        }
    }
    let done = crew.map(&tasks, |(strand, first)| {
        let reader = &plan.readers[strand.side];
        let columns = Vec::from_iter(reader.codecs.iter().map(|codec| codec.index));
        let (mut routes, mut next, mut sorter) =
            (strand.routes(), first.clone(), Sorter::default());
        for &(part, rows) in &strand.parts {
            let mut wanted = Marks::default();
            for start in (0..rows).step_by(ROUTES_AT_ONCE as usize) {
                let some = routes.take(ROUTES_AT_ONCE.min(rows - start) as usize)?;
                for (row, route) in (start as usize..).zip(some) {
                    let route = usize::from(*route);
                    if (marked.get(route)).is_some_and(|it| it.whole[strand.side].has(next[route]))
                    {
                        wanted.set(row);
                    }
                    next[route] += 1;
                }
            }
            if wanted.is_empty() {
                continue;
            }
            let mut start = 0;
            reader.read(crew, (part, Some(rows)), &columns, |batch| {
                for row in (0..batch.num_rows()).filter(|row| wanted.has(start + row)) {
                    let cells = reader.codecs.iter().zip(batch.columns());
                    let values = cells.map(|(codec, array)| codec.value(array, row));
                    sorter.push(Whole(values.collect()))?;
                }
                start += batch.num_rows();
                Ok(())
            })?;
        }
        sorter.sorted()
    })?;
    let mut rows = Sides::new(Sorter::default().sorted()?, Sorter::default().sorted()?);
    for ((strand, _), sorted) in tasks.iter().zip(done) {
        rows[strand.side].merge(sorted);
    }
    Ok(rows)
}
