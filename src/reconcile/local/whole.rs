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
        let has_key = Sides::from_fn(|side| equal + left[side].len() > 0);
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
                report.add(&pair, has_key.source && has_key.target);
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
    let mut sorted = std::mem::take(&mut left[few]).sorted()?;
    let mut held: Vec<_> =
        std::iter::from_fn(|| sorted.next().transpose()).collect::<Result<_>>()?;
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

fn fetch(
    plan: &Plan,
    crew: &Crew,
    cut: &Partitioned,
    marked: &[Marked],
) -> Result<Sides<Sorted<Whole>>> {
    let marks = Vec::from_iter(marked.iter().map(|it| &it.whole));
    let cells = Vec::from_iter(0..plan.layout.compared_width);
    let done = read_marked(
        plan,
        crew,
        cut,
        &marks,
        &cells,
        |sorter: &mut Sorter<Whole>, _, row| sorter.push(Whole(row)),
    )?;
    let mut rows = Sides::new(Sorter::default().sorted()?, Sorter::default().sorted()?);
    for (side, sorter) in done {
        rows[side].merge(sorter.sorted()?);
    }
    Ok(rows)
}

/// Reads these `cells` of the marked rows, from only the parts that hold any. `take` gets each row with
/// its partition and position, and a state for each strand.
pub(super) fn read_marked<S: Default + Send>(
    plan: &Plan,
    crew: &Crew,
    cut: &Partitioned,
    marks: &[&Sides<Marks>],
    cells: &[usize],
    take: impl Fn(&mut S, (usize, usize), Row) -> Result<()> + Sync,
) -> Result<Vec<(Side, S)>> {
    let mut next = Sides::from_fn(|_| vec![0; cut.partitions + 1]);
    let mut tasks = Vec::new();
    for strand in &cut.strands {
        if marks.iter().any(|it| !it[strand.side].is_empty()) {
            tasks.push((strand, next[strand.side].clone()));
        }
        for (position, rows) in next[strand.side].iter_mut().zip(&strand.counts) {
            *position += *rows as usize;
        }
    }
    crew.map(&tasks, |(strand, first)| {
        let reader = &plan.readers[strand.side];
        let codecs = Vec::from_iter(cells.iter().map(|at| &reader.codecs[*at]));
        let columns = Vec::from_iter(codecs.iter().map(|codec| codec.index));
        let (mut routes, mut next, mut state) = (strand.routes(), first.clone(), S::default());
        for &(part, rows) in &strand.parts {
            let mut wanted = Vec::new();
            for start in (0..rows).step_by(ROUTES_AT_ONCE as usize) {
                let some = routes.take(ROUTES_AT_ONCE.min(rows - start) as usize)?;
                for (row, route) in (start as usize..).zip(some) {
                    let route = usize::from(*route);
                    if (marks.get(route)).is_some_and(|it| it[strand.side].has(next[route])) {
                        wanted.push((row, route as u16, next[route] as u32));
                    }
                    next[route] += 1;
                }
            }
            if wanted.is_empty() {
                continue;
            }
            let (mut start, mut wanted) = (0, wanted.into_iter().peekable());
            reader.read(crew, (part, Some(rows)), &columns, |batch| {
                while let Some((row, partition, position)) =
                    wanted.next_if(|it| it.0 < start + batch.num_rows())
                {
                    let cells = codecs.iter().zip(batch.columns());
                    let values = cells.map(|(codec, array)| codec.value(array, row - start));
                    take(
                        &mut state,
                        (partition.into(), position as usize),
                        values.collect(),
                    )?;
                }
                start += batch.num_rows();
                Ok(())
            })?;
        }
        Ok((strand.side, state))
    })
}
