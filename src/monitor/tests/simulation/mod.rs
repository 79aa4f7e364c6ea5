//! Seeded histories on a virtual clock, in which an oracle holds each verdict to the promises.
//!
//! `ROWDRIFT_TEST_SEED` names the first history, and `ROWDRIFT_TEST_ROUNDS` how many there are.
//! With `--nocapture` the figures are printed.

mod daemon;
mod following;
mod timestamps;
mod world;

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::model::Side;
use crate::verdict::Standing;
use world::{Cells, Fault, LONGEST_LOOK, Pipeline, Tick, World, share};

/// A key with what the source and the target held.
type Reading = (i64, Option<Cells>, Option<Cells>);

/// How the pair is run.
#[derive(Debug)]
struct Setup {
    period: Tick,
    run_takes: Tick,
    look_takes: Tick,
    /// How long the daemon lives until it is killed, and how long it is then down.
    life: Tick,
    downtime: Tick,
    cap: usize,
    /// A look at this side is a billed scan.
    billed: Option<Side>,
}

#[derive(Default)]
struct Verdicts {
    keys: BTreeMap<i64, Standing>,
    /// With the rows that are only counted.
    confirmed: u64,
    unverified: u64,
    is_breached: bool,
}

trait Judge {
    /// After a kill. Says whether it wants a run at once.
    fn start(&mut self, _now: Tick) -> bool {
        false
    }
    /// Names the keys that the run must look up, if it does not come upon them.
    fn begin_run(&mut self, now: Tick) -> Vec<i64>;
    fn end_run(&mut self, differing: Vec<Reading>, now: Tick);
    fn next_look(&self) -> Option<Tick> {
        None
    }
    fn look(&mut self, _during: [Tick; 2]) {}
    fn verdicts(&self) -> Verdicts;
}

#[derive(Default)]
struct Score {
    /// The first of each kind in a history.
    false_alarms: Vec<String>,
    silent_faults: Vec<String>,
    false_recoveries: Vec<String>,
    /// From the run that first saw a key wrong to its verdict, in allowances, without restarts and within the cap.
    times_to_detect: BTreeMap<(Fault, &'static str), Vec<f64>>,
    healthy: u32,
    healthy_with_unverified_rows: u32,
}

struct Oracle<'a> {
    world: &'a World,
    setup: &'a Setup,
    /// The start and end of each run so far, and the keys that it saw differ.
    runs: Vec<([Tick; 2], Vec<i64>)>,
    started: Tick,
    before: BTreeMap<i64, Standing>,
    false_alarm: Option<String>,
    silent_fault: Option<String>,
    false_recovery: Option<String>,
    has_had_unverified_rows: bool,
}

impl Setup {
    fn new(random: &mut Rng, world: &World) -> Self {
        let allowance = world.script.allowance;
        Self {
            period: share(random, allowance, 0.2, 6.0),
            run_takes: share(random, allowance, 0.001, 0.15),
            look_takes: share(random, allowance, 0.000_1, LONGEST_LOOK),
            life: if random.u8(..3) == 0 {
                share(random, allowance, 0.7, 6.0)
            } else {
                Tick::MAX / 2
            },
            downtime: share(random, allowance, 0.01, 1.5),
            cap: if random.u8(..3) == 0 {
                random.usize(1..8)
            } else {
                10_000
            },
            billed: match random.u8(..5) {
                // A few scans cannot see that a value keeps coming back.
                0 | 2 if !world.script.has_flips => Some(Side::Source),
                // A few scans cannot tell a table that is empty half of the time from one that is empty.
                1 if world.script.pipeline != Pipeline::Reloads => Some(Side::Target),
                _ => None,
            },
        }
    }
}

impl Oracle<'_> {
    /// The end of the first run that saw the key differ, within the time for which it has been wrong.
    fn first_seen(&self, id: i64, now: Tick) -> Option<Tick> {
        let since = self.world.keys[id as usize].wrong_since(now)?;
        let run = self
            .runs
            .iter()
            .find(|([started, _], keys)| *started >= since && keys.binary_search(&id).is_ok());
        run.map(|([_, ended], _)| *ended)
    }

    fn examine(&mut self, verdicts: Verdicts, now: Tick, score: &mut Score) {
        let (World { script, keys }, allowance) = (self.world, self.world.script.allowance);
        let at = || {
            format!(
                "at {:.2}",
                (now - script.span.start) as f64 / allowance as f64
            )
        };
        for (&id, &standing) in &verdicts.keys {
            let before = self.before.get(&id);
            // Evidence may be as old as a restart and two allowances.
            let evidence = now - 2 * allowance - self.setup.downtime..now;
            if standing == Standing::Confirmed
                && before != Some(&standing)
                && keys[id as usize].was_in_time(evidence)
            {
                self.false_alarm.get_or_insert(format!("key {id} {}", at()));
            }
            let is_plain = self.started == script.span.start && self.setup.cap > keys.len();
            if let (None, Some(seen), true) = (before, self.first_seen(id, now), is_plain) {
                let name = if standing == Standing::Confirmed {
                    "confirmed"
                } else {
                    "unverified"
                };
                let times = score
                    .times_to_detect
                    .entry((script.fault, name))
                    .or_default();
                times.push((now - seen) as f64 / allowance as f64);
            }
        }
        if (verdicts.confirmed > 0 || verdicts.is_breached)
            && keys
                .iter()
                .all(|key| key.was_in_time(script.span.start..now))
        {
            self.false_alarm.get_or_insert(format!("a count {}", at()));
        }
        for id in self
            .before
            .keys()
            .filter(|id| !verdicts.keys.contains_key(id))
        {
            let wrong_since = keys[*id as usize].wrong_since(now);
            if wrong_since.is_some_and(|since| since < now - self.setup.run_takes - allowance / 100)
            {
                self.false_recovery
                    .get_or_insert(format!("key {id} {}", at()));
            }
        }

        // A verdict comes with the next look and the next save, and a daemon that has just started needs some looks.
        let next_look = if self.setup.billed.is_some() {
            allowance / 2
        } else {
            allowance / 5
        };
        let is_overdue = |id: &i64| {
            let due =
                |seen: Tick| (seen + 2 * allowance).max(self.started + allowance / 2) + next_look;
            !verdicts.keys.contains_key(id)
                && self
                    .first_seen(*id, now)
                    .is_some_and(|seen| now > due(seen))
        };
        let overdue = Vec::from_iter((0..keys.len() as i64).filter(is_overdue));
        let only_counted =
            (verdicts.confirmed + verdicts.unverified).saturating_sub(verdicts.keys.len() as u64);
        // Beyond the cap, the count is an estimate from a small sample.
        if overdue.len() as u64 > 2 * only_counted {
            self.silent_fault
                .get_or_insert(format!("keys {overdue:?} {}", at()));
        }
        self.has_had_unverified_rows |= verdicts.unverified > 0;
        self.before = verdicts.keys;
    }
}

fn play(seed: u64, world: &World, setup: &Setup, judge: &mut dyn Judge, score: &mut Score) {
    let (script, mut random) = (&world.script, Rng::with_seed(seed));
    let mut oracle = Oracle {
        world,
        setup,
        runs: Vec::new(),
        started: script.span.start,
        before: BTreeMap::new(),
        false_alarm: None,
        silent_fault: None,
        false_recovery: None,
        has_had_unverified_rows: false,
    };
    let (mut now, mut next_run, mut running) = (script.span.start, script.span.start, None);
    let mut watched = Vec::new();
    while now < script.span.end - script.allowance {
        let run_event = running.map_or(next_run, |started| started + setup.run_takes);
        let (killed, look) = (
            oracle.started + setup.life,
            judge.next_look().unwrap_or(Tick::MAX),
        );
        now = now.max(
            run_event
                .min(killed)
                .min(look)
                .min(now + script.allowance / 8),
        );
        if now >= killed {
            now += setup.downtime;
            if judge.start(now) | running.take().is_some() {
                next_run = now;
            }
            (oracle.started, oracle.before) = (now, judge.verdicts().keys);
        } else if let Some(started) = running.take_if(|_| now >= run_event) {
            // A run reads each side of each key at some moment, in either order.
            let readings = world.keys.iter().zip(0..).map(|(key, id)| {
                let [source, target] = [(); 2].map(|()| random.i64(started..=now));
                match (key.source_at(source), key.target_at(target)) {
                    (source, target) if source != target || !watched.contains(&id) => {
                        (id, source, target)
                    }
                    _ => (
                        id,
                        key.source_at(now),
                        key.target_at(now - setup.look_takes),
                    ),
                }
            });
            let differing = Vec::from_iter(readings.filter(|it| it.1 != it.2));
            oracle
                .runs
                .push(([started, now], differing.iter().map(|it| it.0).collect()));
            judge.end_run(differing, now);
        } else if now >= run_event {
            watched = judge.begin_run(now);
            (running, next_run) = (Some(now), now + setup.period);
        } else if now >= look {
            judge.look([now, now + setup.look_takes]);
            now += setup.look_takes;
        }
        oracle.examine(judge.verdicts(), now, score);
    }
    let tell = |what: String| {
        format!(
            "seed {seed}: {what}\n  {script:?}\n  {setup:?}, {} keys",
            world.keys.len()
        )
    };
    score.false_alarms.extend(oracle.false_alarm.map(tell));
    score.silent_faults.extend(oracle.silent_fault.map(tell));
    score
        .false_recoveries
        .extend(oracle.false_recovery.map(tell));
    if script.fault == Fault::None {
        score.healthy += 1;
        score.healthy_with_unverified_rows += u32::from(oracle.has_had_unverified_rows);
    }
}

fn seeds(rounds: u64) -> std::ops::Range<u64> {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let first = setting("ROWDRIFT_TEST_SEED", 0);
    first..first + setting("ROWDRIFT_TEST_ROUNDS", rounds)
}

fn simulate(judge: impl for<'a> Fn(&'a World, &Setup) -> Box<dyn Judge + 'a>) -> Score {
    let (mut score, rounds) = (Score::default(), seeds(150).count());
    for seed in seeds(150) {
        let mut random = Rng::with_seed(seed);
        let world = World::new(&mut random);
        let setup = Setup::new(&mut random, &world);
        play(
            seed,
            &world,
            &setup,
            &mut *judge(&world, &setup),
            &mut score,
        );
    }
    println!(
        "of {rounds} histories, {} had a false alarm, {} a silent fault and {} a false recovery",
        score.false_alarms.len(),
        score.silent_faults.len(),
        score.false_recoveries.len(),
    );
    println!(
        "{} of {} healthy ones had an unverified row",
        score.healthy_with_unverified_rows, score.healthy
    );
    for ((fault, verdict), times) in &mut score.times_to_detect {
        times.sort_by(f64::total_cmp);
        let [median, most] = [times.len() / 2, times.len() - 1].map(|at| times[at]);
        println!(
            "{fault:?}: {} keys {verdict} after {median:.2} allowances, at most {most:.2}",
            times.len()
        );
    }
    score
}

#[test]
fn the_daemon_keeps_its_promises() {
    let score = simulate(|world, setup| Box::new(daemon::Daemon::new(world, setup)));
    let broken = [
        ("false alarm", score.false_alarms),
        ("silent fault", score.silent_faults),
        ("false recovery", score.false_recoveries),
    ];
    for (promise, cases) in &broken {
        cases
            .iter()
            .take(8)
            .for_each(|case| println!("{promise}, {case}"));
    }
    assert!(broken.iter().all(|(_, cases)| cases.is_empty()));
}

#[test]
fn the_oracle_catches_a_judge_that_trusts_timestamps_on_each_promise() {
    let score = simulate(|world, _| {
        Box::new(timestamps::ByTimestamps {
            allowance: world.script.allowance,
            keys: BTreeMap::new(),
        })
    });
    assert!(!score.false_alarms.is_empty());
    assert!(!score.silent_faults.is_empty());
    assert!(!score.false_recoveries.is_empty());
}
