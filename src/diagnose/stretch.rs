//! Finding where differing rows lie side by side, along a key or a time.

use super::chance::{CERTAIN, surprise};
use super::signs::times;
use crate::model::Value;

/// Fewer rows are no stretch and no segment.
pub(super) const FEWEST: usize = 5;
/// So many agreeing rows on each side show how common differences are around a stretch.
const FLANK: usize = 8;

/// A row along the axis.
#[derive(Clone, Copy)]
pub(super) struct Point<'a> {
    pub place: &'a [Value],
    /// `None` for a row that agrees.
    pub lead: Option<usize>,
    /// How many rows it stands for.
    pub weight: f64,
}

/// The differing rows of the fullest stretch, if chance would not give it. `points` are in order, and
/// `rate` is the share of all rows that differ in this way.
pub(super) fn fullest<'a>(points: &[Point<'a>], rate: f64) -> Option<Vec<Point<'a>>> {
    // Gaps tell two stretches from one that is only partly filled. Without them it must be mostly full.
    let has_gaps = points.first().and_then(position).is_some();
    let (start, end) = densest(
        points,
        if has_gaps {
            (4.0 * rate).clamp(0.1, 1.0)
        } else {
            1.0
        },
    )?;
    let differing = Vec::from_iter(
        points[start..end]
            .iter()
            .copied()
            .filter(|it| it.lead.is_some()),
    );
    let inside = without_strays(longest_part(&differing));
    let start = points.partition_point(|it| it.place < inside[0].place);
    let end = points.partition_point(|it| it.place <= inside[inside.len() - 1].place);
    let all = points.iter().filter(|it| it.lead.is_some()).count();
    let mut chance = all as f64 / points.len() as f64;
    // Between consecutive integers no row can hide from the sample.
    if is_consecutive(inside) {
        chance = chance.min(rate);
    }
    let chance = (chance.max(chance_in_flank(points[..start].iter().rev())))
        .max(chance_in_flank(points[end..].iter()));
    let tries = end - start;
    let is_beyond_chance = surprise(inside.len(), tries, chance) >= CERTAIN + (all as f64).ln();
    (inside.len() >= (all / 2).clamp(FEWEST, 3 * FEWEST) && is_beyond_chance)
        .then(|| inside.to_vec())
}

fn is_consecutive(points: &[Point<'_>]) -> bool {
    (points.windows(2)).all(|it| matches!((it[0].place, it[1].place), ([Value::Int(a)], [Value::Int(b)]) if a.checked_add(1) == Some(*b)))
}

/// Where differing rows most outweigh the others, each of which counts by these `odds`.
/// Rows in one place are in it or out of it together.
fn densest(points: &[Point<'_>], odds: f64) -> Option<(usize, usize)> {
    let (mut best, mut most) = (None, 0.0);
    let (mut start, mut end, mut surplus) = (0, 0, 0.0);
    for tied in points.chunk_by(|a, b| a.place == b.place) {
        if surplus <= 0.0 {
            (start, surplus) = (end, 0.0);
        }
        end += tied.len();
        surplus += tied
            .iter()
            .map(|it| {
                if it.lead.is_some() {
                    it.weight
                } else {
                    -it.weight * odds
                }
            })
            .sum::<f64>();
        if surplus > most {
            (best, most) = (Some((start, end)), surplus);
        }
    }
    best
}

fn position(point: &Point<'_>) -> Option<i128> {
    match point.place {
        [Value::Int(number)] => Some(i128::from(*number)),
        [time] => times::nanos(time),
        _ => None,
    }
}

/// `None` along text, or between few points.
fn gaps(points: &[Point<'_>]) -> Option<Vec<i128>> {
    let gaps = (points.windows(2)).map(|it| Some(position(&it[1])? - position(&it[0])?));
    gaps.collect::<Option<Vec<_>>>()
        .filter(|it| it.len() >= FEWEST)
}

/// The most points that no outsized gap divides.
fn longest_part<'a, 'b>(points: &'a [Point<'b>]) -> &'a [Point<'b>] {
    let mut gaps = gaps(points).unwrap_or_default();
    gaps.retain(|gap| *gap > 0);
    gaps.sort_unstable();
    let widest = gaps
        .get(gaps.len() * 3 / 4)
        .map_or(i128::MAX, |usual| 20 * usual);
    let parts = points.chunk_by(|a, b| {
        position(a)
            .zip(position(b))
            .is_none_or(|(a, b)| b - a <= widest)
    });
    parts.max_by_key(|it| it.len()).unwrap_or(points)
}

/// The other rows are a sample, so a stretch takes in the noise up to the next of them. A wide gap gives that away.
fn without_strays<'a, 'b>(points: &'a [Point<'b>]) -> &'a [Point<'b>] {
    let Some(gaps) = gaps(points) else {
        return points;
    };
    let first = (gaps.len() / 4).min(4 + gaps.len() / 50);
    let last = gaps.len() - first;
    let [narrowest, widest] = [Iterator::min, Iterator::max]
        .map(|end| end(gaps[first..last].iter()).copied().unwrap_or(0));
    let widest = if narrowest == widest {
        widest
    } else {
        widest * 4
    };
    let start = gaps[..first]
        .iter()
        .rposition(|gap| *gap > widest)
        .map_or(0, |at| at + 1);
    let end = gaps[last..]
        .iter()
        .position(|gap| *gap > widest)
        .map_or(gaps.len(), |at| last + at);
    &points[start..=end]
}

/// The chance that a point differs, going by those next to a stretch. It is high if the stretch is only a part of a wider one.
fn chance_in_flank<'a, 'b: 'a>(points: impl Iterator<Item = &'a Point<'b>>) -> f64 {
    let mut runs = vec![0_u32];
    for point in points {
        match (point.lead, runs.len()) {
            (None, FLANK..) => break,
            (None, _) => runs.push(0),
            (Some(_), length) => runs[length - 1] += 1,
        }
    }
    runs.sort_unstable();
    // The median of such runs is about two thirds of their mean.
    let mean = 1.5 * f64::from(runs[(runs.len() - 1) / 2]);
    mean / (mean + 1.0)
}
