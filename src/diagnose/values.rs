//! Which signs in a column's cells are causes.
//!
//! Noise shows signs too: a tenth of all small changes look like rounding. So a sign is believed only if it fits
//! clearly more cells than it would if they had been changed at random.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::ops::RangeInclusive;

use chrono_tz::Tz;
use hashbrown::HashMap;

use super::chance::{CERTAIN, at_most, surprise};
use super::evidence::Cell;
use super::signs::times::{self, HOUR};
use super::signs::{self, Place, Sign};
use super::stretch::FEWEST;
use crate::model::{CauseKind, Value};

/// Of one kind, only so many of the commonest signs are tried.
const TRIED: usize = 3;
const FEWEST_USUAL: usize = 50;
/// Of each column, and of all together.
const RANDOM_PAIRS: RangeInclusive<usize> = 60..=1_000;
const ALL_RANDOM_PAIRS: usize = 6_000;
const TIMES_FOR_A_ZONE: usize = 200;

/// A differing cell, with the signs that only its row or its column shows.
pub(super) struct Clue<'a> {
    /// The caller's name for it.
    pub lead: usize,
    pub cell: &'a Cell,
    pub more: Vec<Sign>,
}

impl Clue<'_> {
    fn signs(&self) -> impl Iterator<Item = &Sign> {
        self.cell.signs().iter().chain(&self.more)
    }

    fn shows(&self, sign: &Sign) -> bool {
        self.signs().any(|it| it == sign)
    }
}

/// The believed signs, each with the clues that it explains. `usual` are values of the rows that agree.
/// So many `columns` differ.
pub(super) fn explain<'a>(
    mut clues: Vec<Clue<'a>>,
    mut usual: Vec<&'a Value>,
    is_flag: bool,
    columns: usize,
) -> Vec<(Sign, Vec<Clue<'a>>)> {
    let pairs =
        (ALL_RANDOM_PAIRS / columns.max(1)).clamp(*RANDOM_PAIRS.start(), *RANDOM_PAIRS.end());
    add_zone(&mut clues, &usual);
    if usual.len() < FEWEST_USUAL {
        usual.extend(clues.iter().map(|it| &it.cell.values.source));
    }
    let [rough, fine] = [pairs, *RANDOM_PAIRS.end()].map(|pairs| {
        let usual = &usual;
        LazyCell::new(move || Noise::among(usual, pairs))
    });
    let mut found = Vec::new();
    loop {
        let mut tried = HashMap::<CauseKind, usize>::new();
        let believed = commonest(clues.iter()).into_iter().find(|&(sign, hits)| {
            let is_beyond = |chance| surprise(hits, clues.len(), chance) >= CERTAIN;
            if *sign == Sign::MadeTrue && !is_flag || !is_beyond(least_chance(sign, clues.len())) {
                return false;
            }
            let tried = tried.entry(sign.kind()).or_default();
            *tried += 1;
            let stands_out = |noise: &Noise| {
                let is_new_text = matches!(sign, Sign::Constant(Value::Text(_)))
                    && hits == clues.len()
                    && noise.chance_of(sign) == 0.0;
                is_beyond(noise.chance_of(sign))
                    && is_beyond(3.0 * rival(sign, &clues, noise) / clues.len() as f64)
                    && is_beyond(chance_by_small_steps(sign, &clues, noise.effort))
                    && (has_varied_sources(sign, &clues) || noise.has_two_values || is_new_text)
            };
            let fills_column = matches!(sign, Sign::Constant(_))
                && hits == clues.len()
                && usual.iter().all(|it| sign.spares(it));
            // A few pairs can miss a rare chance, but not one that would explain nearly every cell.
            let needs_no_more =
                pairs == *RANDOM_PAIRS.end() || hits * 10 >= clues.len() * 9 && hits >= FEWEST;
            fills_column
                || *tried <= TRIED && stands_out(&rough) && (needs_no_more || stands_out(&fine))
        });
        let Some(sign) = believed.map(|(sign, _)| sign.clone()) else {
            return found;
        };
        let explained = clues
            .extract_if(.., |it| {
                it.shows(&sign) || signs::also_fits(&sign, &it.cell.values)
            })
            .collect();
        found.push((sign, explained));
    }
}

/// The signs with their counts, the best first. One that a single cell shows is left out, unless that is enough.
fn commonest<'a, 'b: 'a>(clues: impl Iterator<Item = &'a Clue<'b>>) -> Vec<(&'a Sign, usize)> {
    let mut counts = HashMap::<&Sign, usize>::new();
    for sign in clues.flat_map(Clue::signs) {
        *counts.entry(sign).or_default() += 1;
    }
    let mut counts = Vec::from_iter(
        counts
            .into_iter()
            .filter(|(sign, hits)| *hits > 1 || sign.is_telling()),
    );
    counts.sort_unstable_by_key(|&(sign, hits)| {
        (
            Reverse(if sign.is_broad() {
                (hits * 49).saturating_sub(50)
            } else {
                hits * 50
            }),
            sign,
        )
    });
    counts
}

/// Any two cells share some figure, so most signs need three rows, or more among noise.
fn least_chance(sign: &Sign, cells: usize) -> f64 {
    match sign.is_telling() {
        true => 1e-4,
        false => (0.5 / cells as f64).clamp(0.001, 0.02),
    }
}

/// The signs between random values of the column.
struct Noise {
    counts: HashMap<Sign, usize>,
    pairs: usize,
    /// How many pairs were asked for.
    effort: usize,
    has_two_values: bool,
}

impl Noise {
    fn among(values: &[&Value], effort: usize) -> Self {
        let (mut random, mut counts, mut pairs) = (fastrand::Rng::with_seed(0), HashMap::new(), 0);
        let mut draw = || values[random.usize(..values.len())];
        for _ in 0..effort.min(3 * values.len()) {
            let source = draw();
            if let Some(target) = (0..50).map(|_| draw()).find(|it| *it != source) {
                pairs += 1;
                for sign in signs::between(source, target) {
                    *counts.entry(sign).or_default() += 1;
                }
            }
        }
        let constants = counts.keys().filter(|it| it.kind() == CauseKind::Constant);
        let has_two_values = constants.count() == 2;
        Self {
            counts,
            pairs,
            effort,
            has_two_values,
        }
    }

    fn chance_of(&self, sign: &Sign) -> f64 {
        at_most(self.counts.get(sign).copied().unwrap_or(0), self.pairs)
    }
}

/// How many other cells show the same kind of sign with another figure. Where every figure occurs, none is a cause.
fn rival(sign: &Sign, clues: &[Clue<'_>], noise: &Noise) -> f64 {
    let allows_two = match sign.kind() {
        // A snapshot and a stream may go wrong in two ways.
        CauseKind::TimeShift | CauseKind::Scaled | CauseKind::Truncated => true,
        CauseKind::Constant | CauseKind::NullReplaced => false,
        _ => return 0.0,
    };
    let is_rival = |it: &&Sign| it.kind() == sign.kind();
    let mut rest = Vec::from_iter(clues.iter().filter(|it| !it.shows(sign)));
    let second = commonest(rest.iter().copied())
        .into_iter()
        .map(|it| it.0)
        .find(is_rival);
    rest.retain(|clue| !second.is_some_and(|it| allows_two && clue.shows(it)));
    let rivals = commonest(rest.into_iter())
        .into_iter()
        .filter(|(it, _)| is_rival(it));
    let unexpected =
        |(it, hits): (&Sign, usize)| hits as f64 - noise.chance_of(it) * clues.len() as f64;
    rivals.map(unexpected).fold(0.0, f64::max)
}

/// How often a value shows the sign if it moves as far as another cell did. Adding 1 rounds every tenth number.
fn chance_by_small_steps(sign: &Sign, clues: &[Clue<'_>], pairs: usize) -> f64 {
    if !matches!(sign, Sign::Rounded(..) | Sign::Float(_) | Sign::Scaled(_)) {
        return 0.0;
    }
    // Prices that all end in .99 move alike when they are rounded. If most cells fit, the steps come from the others.
    let mut steps = Vec::from_iter(clues.iter().filter(|it| !it.shows(sign)));
    let is_rounding = sign.kind() != CauseKind::Scaled;
    let most = if is_rounding && steps.is_empty() {
        0.5
    } else {
        1.0
    };
    if !is_rounding || steps.is_empty() || steps.len() * 2 > clues.len() {
        steps = clues.iter().collect();
    }
    let (mut random, mut hits, mut tries) = (fastrand::Rng::with_seed(0), 0, 0);
    for _ in 0..(3 * clues.len()).max(50).min(pairs / 2) {
        let own = &clues[random.usize(..clues.len())].cell.values.source;
        let step = &steps[random.usize(..steps.len())].cell.values;
        if *own != step.source {
            let moved = signs::moved_like(own, step);
            hits += usize::from(moved.is_some_and(|it| signs::between(own, &it).contains(sign)));
            tries += 1;
        }
    }
    at_most(hits, tries).min(most)
}

/// One value that became one other shows no placeholder, no factor and no coarse rounding.
fn has_varied_sources(sign: &Sign, clues: &[Clue<'_>]) -> bool {
    let is_coarse = matches!(
        sign,
        Sign::Rounded(Place::PowerOfTen(_) | Place::SignificantDigits(..=3), _)
    );
    if !(is_coarse || matches!(sign, Sign::Constant(_) | Sign::Scaled(_))) || sign.is_telling() {
        return true;
    }
    let mut counts = HashMap::<&Value, usize>::new();
    for clue in clues.iter().filter(|it| it.shows(sign)) {
        *counts.entry(&clue.cell.values.source).or_default() += 1;
    }
    let all = counts.values().sum::<usize>();
    counts.values().all(|count| count * 4 <= all * 3)
}

/// Two offsets an hour apart may be one zone's winter and summer. In London's winter, the times agree.
fn add_zone(clues: &mut [Clue<'_>], usual: &[&Value]) -> Option<()> {
    let mut counts = HashMap::<i128, usize>::new();
    for sign in clues.iter().flat_map(Clue::signs) {
        if let Sign::Shifted(offset) = *sign
            && times::is_offset_of_a_zone(offset)
        {
            *counts.entry(offset).or_default() += 1;
        }
    }
    let commonest = |is_wanted: &dyn Fn(i128) -> bool| {
        let wanted = counts.iter().filter(|(offset, _)| is_wanted(**offset));
        Some(*wanted.max_by_key(|(offset, count)| (**count, **offset))?.0)
    };
    let first = commonest(&|_| true)?;
    let second = commonest(&|it| it != first && (it - first).abs() <= HOUR);
    let instant = |value: &Value| match *signs::typed(value) {
        Value::Instant(instant) => Some(instant),
        _ => None,
    };
    let instants =
        |clue: &Clue<'_>| instant(&clue.cell.values.source).zip(instant(&clue.cell.values.target));
    let shifted = |offset| {
        let shifted = clues.iter().filter(|it| it.shows(&Sign::Shifted(offset)));
        Vec::from_iter(shifted.filter_map(instants))
    };
    let others = match second {
        Some(offset) => shifted(offset),
        None if first.abs() == HOUR && usual.len() >= FEWEST_USUAL => {
            Vec::from_iter(usual.iter().filter_map(|it| instant(it)).map(|it| (it, it)))
        }
        None => return None,
    };
    let groups = [shifted(first), others].map(|times| {
        let step = times.len().div_ceil(TIMES_FOR_A_ZONE).max(1);
        Vec::from_iter(times.into_iter().step_by(step))
    });
    if groups.iter().any(Vec::is_empty) {
        return None;
    }
    let (is_target, zone): (bool, Tz) = times::zone_of(&groups)
        // Some zone on earth fits almost any batch that is an hour off.
        .filter(|(_, zone)| second.is_some() || *zone == chrono_tz::Europe::London)?;
    for clue in clues {
        if instants(clue).is_some_and(|it| times::is_zoned(it, is_target, zone)) {
            clue.more.push(Sign::Zoned {
                is_target,
                zone: zone.name(),
            });
        }
    }
    Some(())
}
