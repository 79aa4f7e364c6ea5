//! The same histories, followed through feeds that lag, overflow, are lost and are restarted with the daemon.

use fastrand::Rng;

use super::super::*;
use super::daemon::{seen, time};
use super::world::{SECOND, Tick, World, share};
use super::{Setup, seeds};
use crate::changes::{Cover, News};
use crate::connect::{Changes, Lack};
use crate::model::Side;
use crate::monitor::follow::{Backlog, Reads, Tables};
use crate::verdict::Standing;

#[derive(Debug)]
struct Feeds {
    /// How far each is behind its table, at most.
    lag: Tick,
    /// The chance that one is lost between two turns, and for how long it is then gone.
    losses: f64,
    outage: Tick,
    most_keys: usize,
    has_target: bool,
    /// A feed that keeps quiet about a gap, which the oracle must catch.
    hides_gaps: bool,
}

struct Follower<'a> {
    world: &'a World,
    feeds: Feeds,
    random: Rng,
    bench: Bench,
    backlog: Backlog,
    /// How far each side has been heard, or else when its feed is back.
    heard: Sides<Result<Tick, Tick>>,
    sweep: Option<(Tick, Sightings)>,
}

impl Follower<'_> {
    fn listen(&mut self, now: Tick) -> Tick {
        let (mut news, mut through) = (Vec::new(), now);
        for side in Side::BOTH
            .into_iter()
            .filter(|it| self.feeds.has_target || *it == Side::Source)
        {
            let was_heard = self.heard[side];
            self.heard[side] = match was_heard {
                Ok(_) if self.random.f64() < self.feeds.losses => Err(now + self.feeds.outage),
                Ok(from) => {
                    let to = from.max(now - self.random.i64(0..=self.feeds.lag));
                    let mut changes = Changes::up_to(self.feeds.most_keys);
                    for (key, id) in self.world.keys.iter().zip(0..) {
                        if key.written_at(side, to) > from {
                            changes.add(key_of(id));
                        }
                    }
                    news.push(News::Changes(side, changes));
                    through = through.min(to);
                    Ok(to)
                }
                Err(back) if now >= back => Ok(now),
                Err(back) => Err(back),
            };
            if self.heard[side].is_ok() != was_heard.is_ok() && !self.feeds.hides_gaps {
                news.push(News::Gap("a feed was lost or opened".into()));
            }
        }
        let covers = Sides::from_fn(|side| match self.heard[side] {
            _ if side == Side::Target && !self.feeds.has_target => {
                Cover::Lacking(Lack::Inherent("none".into()))
            }
            Err(_) if !self.feeds.hides_gaps => Cover::Lacking(Lack::Fault("lost".into())),
            _ => Cover::Log { runs_ahead: false },
        });
        (self.backlog).take_in(
            &self.bench.pair,
            news,
            (covers, self.feeds.most_keys),
            time(now),
        );
        through
    }

    /// Reads each key's target at some moment since `started`, and its source at another.
    fn read(
        &mut self,
        ids: impl Iterator<Item = i64>,
        [started, now]: [Tick; 2],
        sightings: &mut Sightings,
    ) -> Vec<Key> {
        let mut differing = Vec::new();
        for id in ids {
            let (key, moment) = (
                &self.world.keys[id as usize],
                self.random.i64(started..=now),
            );
            let reading = (
                id,
                key.source_at(self.random.i64(moment..=now)),
                key.target_at(moment),
            );
            if let Some(sighting) = seen(reading).sighting(&self.bench.equality, time(now)) {
                differing.push(sighting.key.clone());
                sightings.add(sighting).unwrap();
            }
        }
        differing
    }

    fn turn(&mut self, now: Tick) {
        let (through, bench) = (self.listen(now), &self.bench);
        let pair = (&*bench.pair, &bench.state, &bench.ledger);
        let turn = (self.backlog).begin_turn(pair, Tables::default(), [through, now].map(time));
        let (mut sightings, watched) = bench.ledger.begin_run(&bench.pair, Scheduled, time(now));
        let mut ids = BTreeSet::from_iter(turn.keys.iter().chain(&watched).map(id_of));
        if turn.reads == Reads::Nothing {
            (sightings, ids) = (Sightings::new(Scheduled, time(now), 0), BTreeSet::new());
        }
        sightings.has_given_keys = true;
        let differing = self.read(ids.into_iter(), [now; 2], &mut sightings);
        let wants_sweep = turn.wants_sweep || turn.mode == Mode::Sweeps;
        self.bench.take_turn(sightings, Some(turn), 0, time(now));
        self.backlog.end_turn(differing, &self.bench.ledger);
        if wants_sweep && self.sweep.is_none() {
            self.listen(now);
            self.backlog.begin_sweep();
            self.sweep = Some((
                now,
                self.bench
                    .ledger
                    .begin_run(&self.bench.pair, Sweep, time(now))
                    .0,
            ));
        }
    }

    fn end_sweep(&mut self, now: Tick) {
        let ((started, mut sightings), rows) = (self.sweep.take().unwrap(), self.world.keys.len());
        self.read(0..rows as i64, [started, now], &mut sightings);
        self.bench.take_in(sightings, rows as u64, time(now));
        self.backlog.end_sweep(&self.bench.ledger);
    }

    /// The first promise that is broken at this moment.
    fn fault(&self, setup: &Setup, now: Tick) -> Option<String> {
        let (World { script, keys }, state) = (self.world, &self.bench.state);
        let figures = state.figures.as_ref()?;
        let counted = figures.open().rows.total();
        if counted > 0
            && keys
                .iter()
                .all(|key| key.was_in_time(script.span.start..now))
        {
            return Some("a false alarm".into());
        }
        // A key that differs, and that nobody has written since the verified time, must have its verdict.
        let verified = state.verified.up_to?.timestamp_micros();
        let is_overdue = |id: &i64| {
            let key = &keys[*id as usize];
            let written = key
                .written_at(Side::Source, now)
                .max(key.written_at(Side::Target, now));
            written < verified && key.source_at(now) != key.target_at(now)
        };
        let entries = self.bench.ledger.entries();
        let decided = entries.filter(|(_, it)| it.standing() != Standing::InFlight);
        let decided = BTreeSet::from_iter(decided.map(|(_, it)| id_of(it.key.as_ref().unwrap())));
        let silent = Vec::from_iter(
            (0..keys.len() as i64)
                .filter(is_overdue)
                .filter(|id| !decided.contains(id)),
        );
        let only_counted = (counted + figures.unverified).saturating_sub(decided.len() as u64);
        // Beyond the cap, the count is an estimate from a small sample.
        let is_silent = silent.len() as u64
            > if setup.cap < keys.len() {
                2 * only_counted
            } else {
                0
            };
        is_silent.then(|| format!("keys {silent:?} are wrong since before the verified time"))
    }
}

/// Returns the first fault, and for a pair without trouble how many allowances it ended behind.
fn play(seed: u64, hides_gaps: bool) -> Result<Option<f64>, String> {
    let mut random = Rng::with_seed(seed);
    let world = World::new(&mut random);
    let (setup, script) = (Setup::new(&mut random, &world), &world.script);
    let (allowance, period) = (script.allowance, setup.period / 4);
    let feeds = Feeds {
        lag: share(&mut random, allowance, 0.001, 2.0),
        losses: [0.0, 0.02, 0.2][random.usize(..3)],
        outage: share(&mut random, allowance, 0.01, 3.0),
        most_keys: [3, 1_000, 1_000][random.usize(..3)],
        has_target: random.u8(..4) > 0,
        hides_gaps,
    };
    let is_calm = feeds.losses == 0.0 && feeds.has_target && setup.life > 99 * allowance;
    let settings = format!(
        "follow: true, min_age: {}s, max_tracked_keys: {}",
        allowance / SECOND,
        setup.cap
    );
    let mut it = Follower {
        world: &world,
        bench: Bench::new(&settings),
        backlog: Backlog::default(),
        heard: Sides::new(Err(0), Err(0)),
        sweep: None,
        feeds,
        random,
    };
    let (mut now, sweep_takes) = (script.span.start, setup.run_takes * 8);
    let (mut next_turn, mut killed) = (now, now + setup.life);
    while now < script.span.end - allowance {
        let swept = it
            .sweep
            .as_ref()
            .map_or(Tick::MAX, |(started, _)| started + sweep_takes);
        let look = it
            .bench
            .ledger
            .wants_looks()
            .then(|| it.bench.next_look.timestamp_micros());
        now = now.max(
            next_turn
                .min(killed)
                .min(swept)
                .min(look.unwrap_or(Tick::MAX)),
        );
        if now >= killed {
            now += setup.downtime;
            it.bench.start_from(it.bench.stored(), time(now));
            (it.backlog, it.sweep, it.heard) =
                (Backlog::default(), None, Sides::new(Err(0), Err(0)));
            (next_turn, killed) = (now, now + setup.life);
        } else if now >= swept {
            it.end_sweep(now);
        } else if now >= next_turn {
            it.turn(now);
            next_turn = now + period;
        } else {
            let (started, keys) = (now, &world.keys);
            now += setup.look_takes;
            let read = |id: i64| {
                seen((
                    id,
                    keys[id as usize].source_at(now),
                    keys[id as usize].target_at(started),
                ))
                .rows
            };
            it.bench.look([started, now].map(time), read);
            if !it.bench.ledger.news.has_verdicts && it.bench.ledger.wants_looks() {
                continue;
            }
        }
        it.bench.publish(time(now));
        if let Some(fault) = it.fault(&setup, now) {
            let at = (now - script.span.start) as f64 / allowance as f64;
            return Err(format!(
                "seed {seed}: {fault} at {at:.2}\n  {script:?}\n  {setup:?}\n  {:?}",
                it.feeds
            ));
        }
    }
    let verified = it
        .bench
        .state
        .verified
        .up_to
        .map_or(0, |it| it.timestamp_micros());
    Ok(is_calm.then(|| (now - verified) as f64 / allowance as f64))
}

#[test]
fn a_followed_pair_raises_no_false_alarm_and_is_verified_as_far_as_it_says() {
    let (played, faults): (Vec<_>, Vec<_>) = seeds(100)
        .map(|seed| play(seed, false))
        .partition(Result::is_ok);
    let faults = Vec::from_iter(faults.into_iter().filter_map(Result::err));
    assert!(
        faults.is_empty(),
        "{} faults:\n{}",
        faults.len(),
        faults[..faults.len().min(8)].join("\n")
    );
    // Saying nothing would keep those promises too.
    let behind = played.into_iter().flatten().flatten().fold(0.0, f64::max);
    assert!(behind < 10.0, "{behind}");
}

#[test]
fn the_oracle_catches_a_feed_that_hides_its_gaps() {
    assert!((0..100).any(|seed| play(seed, true).is_err_and(|it| it.contains("verified time"))));
}
