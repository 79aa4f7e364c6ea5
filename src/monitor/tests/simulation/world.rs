//! One made-up history of a table and its copy. Every state of both sides is known, so it is also the oracle.

use std::collections::HashMap;
use std::ops::Range;

use fastrand::Rng;

use crate::model::{Row, Side, Sides, Timestamp, Value};

/// Microseconds.
pub type Tick = i64;
pub const SECOND: Tick = 1_000_000;
/// In allowances.
pub const LONGEST_LOOK: f64 = 0.005;
/// The history lasts this many allowances. It starts late, so that no time before it is negative.
const ALLOWANCES: Tick = 16;
const START: Tick = 10_000 * SECOND;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cells {
    pub amount: i64,
    pub note: i64,
    pub updated: Option<Tick>,
}

/// Each state with the time from which it holds.
type Timeline = Vec<(Tick, Option<Cells>)>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Updates {
    None,
    Exact,
    WholeSeconds,
    NotAlwaysSet,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pipeline {
    Streaming,
    Batches,
    Reloads,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    None,
    Stalled,
    FarBehind,
    WrongColumn,
    GarbledColumn,
    LostDeletes,
}

#[derive(Debug)]
pub struct Script {
    pub allowance: Tick,
    pub span: Range<Tick>,
    pub updates: Updates,
    pub pipeline: Pipeline,
    pub fault: Fault,
    faulty: Range<Tick>,
    /// How long a write or a batch takes to arrive, and the time between batches. Together they are in time.
    delay: Tick,
    period: Tick,
    /// For how long before each batch a reload leaves the target empty.
    gap: Tick,
    far_behind: Tick,
    commits_late: bool,
    pub has_flips: bool,
}

pub struct World {
    pub script: Script,
    pub keys: Vec<History>,
}

pub struct History {
    source: Timeline,
    target: Timeline,
    /// When the target is right by the definition, and when it would be if no reload emptied it.
    right: Vec<Range<Tick>>,
    right_but_for_reloads: Vec<Range<Tick>>,
    /// When a write was overdue. A source that flips back for an instant can make a stalled target right by chance.
    late: Vec<Range<Tick>>,
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// A share of `whole`, as likely in one order of magnitude as in the next.
pub fn share(random: &mut Rng, whole: Tick, least: f64, most: f64) -> Tick {
    (whole as f64 * least * (most / least).powf(random.f64())) as Tick
}

fn state_at(timeline: &Timeline, time: Tick) -> Option<Cells> {
    timeline[timeline.partition_point(|(from, _)| *from <= time) - 1].1
}

impl World {
    pub fn new(random: &mut Rng) -> Self {
        let script = Script::new(random);
        let mut sources = Vec::new();
        let busy_share = pick(random, &[0.0, 0.05, 0.3]);
        for _ in 0..pick(random, &[3, 12, 12, 30, 120]) {
            let is_busy = sources.len() < 30 && random.f64() < busy_share;
            let source = script.writes(random, is_busy);
            if random.u8(..10) == 0 {
                // A change of key is a delete and an insert at one moment.
                let moved = random.i64(script.span.clone());
                let (before, after): (Timeline, Timeline) =
                    source.iter().partition(|it| it.0 < moved);
                sources.push([before, vec![(moved, None)]].concat());
                sources.push(
                    [
                        vec![(0, None), (moved, state_at(&source, moved - 1))],
                        after,
                    ]
                    .concat(),
                );
            } else {
                sources.push(source);
            }
        }
        let hit_share = pick(random, &[0.1, 0.5, 1.0]);
        let history = |source: Timeline| {
            let is_hit = random.f64() < hit_share
                || matches!(script.fault, Fault::Stalled | Fault::FarBehind);
            let (loaded, late) =
                script.copy(&source, if is_hit { script.fault } else { Fault::None });
            let target = script.emptied_by_reloads(&loaded);
            History {
                right: right_times(&source, &target, script.allowance),
                right_but_for_reloads: right_times(&source, &loaded, script.allowance),
                late,
                source,
                target,
            }
        };
        let keys = sources.into_iter().map(history).collect();
        Self { script, keys }
    }
}

impl Script {
    fn new(random: &mut Rng) -> Self {
        use {
            Fault::*,
            Pipeline::*,
            Updates::{Exact, NotAlwaysSet, WholeSeconds},
        };
        let allowance = pick(random, &[5, 30, 300]) * SECOND;
        let pipeline = pick(random, &[Streaming, Streaming, Batches, Reloads]);
        let period = share(random, allowance, 0.05, 0.9);
        let fault_start = START + random.i64(0..4 * allowance);
        let most_delay = allowance - if pipeline == Streaming { 0 } else { period };
        Self {
            allowance,
            span: START..START + ALLOWANCES * allowance,
            updates: pick(random, &[Updates::None, Exact, WholeSeconds, NotAlwaysSet]),
            pipeline,
            fault: pick(
                random,
                &[
                    None,
                    None,
                    None,
                    Stalled,
                    FarBehind,
                    WrongColumn,
                    GarbledColumn,
                    LostDeletes,
                ],
            ),
            faulty: fault_start..fault_start + share(random, allowance, 2.0, 20.0),
            delay: share(random, most_delay, 0.001, 0.99),
            gap: if pipeline == Reloads {
                share(random, period, 0.02, 0.5)
            } else {
                0
            },
            period,
            far_behind: share(random, allowance, 1.2, 8.0),
            commits_late: random.u8(..4) == 0,
            has_flips: random.u8(..4) > 0,
        }
    }

    /// A quiet row is written now and then; a busy one counts up or flips, by the clock or at random.
    fn writes(&self, random: &mut Rng, is_busy: bool) -> Timeline {
        let pause = match is_busy {
            true => share(random, self.allowance, 0.004, 0.5),
            false => share(random, self.allowance, 1.0, 40.0),
        };
        let (flips, is_periodic) = (self.has_flips && random.bool(), is_busy && random.bool());
        let mut cells = Cells {
            amount: 0,
            note: 0,
            updated: (self.updates != Updates::None).then_some(SECOND),
        };
        let mut timeline = vec![(0, Some(cells).filter(|_| is_busy || random.u8(..5) > 0))];
        let mut time = self.span.start - 9 * self.allowance;
        while time < self.span.end + self.allowance {
            time += 1 + if is_periodic {
                pause
            } else {
                random.i64(0..2 * pause)
            };
            cells.amount = if flips {
                1 - cells.amount
            } else {
                cells.amount + 1
            };
            let is_late = self.commits_late && random.u8(..20) == 0;
            let stamp = time
                - if is_late {
                    share(random, self.allowance, 0.01, 3.0)
                } else {
                    0
                };
            cells.updated = match self.updates {
                Updates::NotAlwaysSet if random.u8(..3) == 0 => cells.updated,
                Updates::Exact | Updates::NotAlwaysSet => Some(stamp),
                Updates::WholeSeconds => Some(stamp - stamp % SECOND),
                Updates::None => None,
            };
            let is_deleted = random.u8(..if is_busy { 200 } else { 4 }) == 0;
            timeline.push((time, Some(cells).filter(|_| !is_deleted)));
        }
        timeline
    }

    fn next_batch(&self, time: Tick) -> Tick {
        match self.pipeline {
            Pipeline::Streaming => time,
            _ => (time + self.period - 1) / self.period * self.period,
        }
    }

    fn copy(&self, source: &Timeline, fault: Fault) -> (Timeline, Vec<Range<Tick>>) {
        let (mut target, mut late, faulty) = (vec![source[0]], Vec::new(), &self.faulty);
        for &(written, state) in &source[1..] {
            let due = self.next_batch(written) + self.delay;
            let arrives = match fault {
                Fault::Stalled if faulty.contains(&due) => faulty.end,
                Fault::LostDeletes if faulty.contains(&due) && state.is_none() => faulty.end,
                Fault::FarBehind if faulty.contains(&due) => faulty.end.min(due + self.far_behind),
                _ => due,
            };
            if arrives > written + self.allowance {
                join(&mut late, written + self.allowance..arrives);
            }
            // A later write overtakes one that was lost, or that shares its batch.
            target.truncate(target.partition_point(|(from, _)| *from < arrives));
            target.push((arrives, state));
        }
        if matches!(fault, Fault::WrongColumn | Fault::GarbledColumn) {
            for edge in [faulty.start, faulty.end] {
                let place = target.partition_point(|(from, _)| *from <= edge);
                target.insert(place, (edge, target[place - 1].1));
            }
            for (from, state) in target.iter_mut().filter(|(from, _)| faulty.contains(from)) {
                let note = if fault == Fault::WrongColumn {
                    666
                } else {
                    *from
                };
                *state = state.map(|cells| Cells { note, ..cells });
            }
        }
        (target, late)
    }

    fn emptied_by_reloads(&self, loaded: &Timeline) -> Timeline {
        if self.gap == 0 {
            return loaded.clone();
        }
        let since_load = |time: Tick| (time - self.delay).rem_euclid(self.period);
        let mut target = loaded.clone();
        target.retain(|(from, _)| {
            *from < self.span.start || since_load(*from) < self.period - self.gap
        });
        let first = self.next_batch(self.span.start + self.gap) + self.delay;
        for load in (first..self.span.end).step_by(self.period as usize) {
            target.extend([(load - self.gap, None), (load, state_at(loaded, load))]);
        }
        target.sort_by_key(|(from, _)| *from);
        target
    }
}

impl History {
    pub fn source_at(&self, time: Tick) -> Option<Cells> {
        state_at(&self.source, time)
    }

    pub fn target_at(&self, time: Tick) -> Option<Cells> {
        state_at(&self.target, time)
    }

    /// When a side was last written, up to `time`.
    pub fn written_at(&self, side: Side, time: Tick) -> Tick {
        let timeline = Sides::new(&self.source, &self.target)[side];
        timeline[timeline.partition_point(|(from, _)| *from <= time) - 1].0
    }

    /// Since when the target has been wrong without a break, if it is wrong.
    pub fn wrong_since(&self, time: Tick) -> Option<Tick> {
        let begun = self.right.partition_point(|span| span.start <= time);
        let last_right = begun.checked_sub(1).map_or(0, |last| self.right[last].end);
        (last_right <= time).then_some(last_right)
    }

    pub fn was_in_time(&self, during: Range<Tick>) -> bool {
        let mut spans = self.right_but_for_reloads.iter();
        spans.any(|span| span.start <= during.start && during.end < span.end)
            && (self.late.iter()).all(|span| span.end <= during.start || during.end < span.start)
    }
}

impl Cells {
    pub fn row(self, id: i64) -> Row {
        let instant = |time: Tick| {
            Value::Instant(Timestamp::new(
                time / SECOND,
                (time % SECOND) as u32 * 1_000,
            ))
        };
        let updated = self.updated.map_or(Value::Null, instant);
        vec![
            Value::Int(id),
            Value::Int(self.amount),
            Value::Int(self.note),
            updated,
        ]
    }
}

fn spans(timeline: &Timeline) -> impl Iterator<Item = (Range<Tick>, Option<Cells>)> {
    let ends = timeline
        .iter()
        .skip(1)
        .map(|(from, _)| *from)
        .chain([Tick::MAX / 2]);
    let spans = timeline
        .iter()
        .zip(ends)
        .map(|(&(from, state), to)| (from..to, state));
    spans.filter(|(span, _)| !span.is_empty())
}

fn join(spans: &mut Vec<Range<Tick>>, span: Range<Tick>) {
    match spans.last_mut() {
        Some(last) if span.start <= last.end => last.end = last.end.max(span.end),
        _ => spans.push(span),
    }
}

/// When the target equals a state that the source had within the allowance.
fn right_times(source: &Timeline, target: &Timeline, allowance: Tick) -> Vec<Range<Tick>> {
    // A look reads the source a moment after the target, so it cannot tell which came first in that moment.
    let skew = (allowance as f64 * LONGEST_LOOK) as Tick;
    let mut allowed: HashMap<_, Vec<Range<Tick>>> = HashMap::new();
    for (span, state) in spans(source) {
        join(
            allowed.entry(state).or_default(),
            span.start - skew..span.end + allowance,
        );
    }
    let mut right = Vec::new();
    for (held, state) in spans(target) {
        for span in allowed.get(&state).into_iter().flatten() {
            let both = held.start.max(span.start)..held.end.min(span.end);
            if !both.is_empty() {
                join(&mut right, both);
            }
        }
    }
    right
}
