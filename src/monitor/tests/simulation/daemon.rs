//! The daemon's own ledger and figures, as a judge in the simulation.

use super::super::*;
use super::world::{SECOND, Tick, World};
use super::{Judge, Reading, Setup, Verdicts};
use crate::verdict::Standing;

pub struct Daemon<'a> {
    world: &'a World,
    bench: Bench,
    sightings: Option<Sightings>,
    /// All that a kill leaves.
    stored: Stored,
    save_at: Option<Time>,
}

pub fn time(tick: Tick) -> Time {
    Time::UNIX_EPOCH + TimeDelta::microseconds(tick)
}

pub fn seen((id, source, target): Reading) -> Seen {
    let rows = Sides::new(source, target).map(|cells| Vec::from_iter(cells.map(|it| it.row(id))));
    Seen {
        id,
        rows,
        in_scan: true,
    }
}

impl<'a> Daemon<'a> {
    pub fn new(world: &'a World, setup: &Setup) -> Self {
        let seconds = world.script.allowance / SECOND;
        let mut bench = Bench::new(&format!(
            "min_age: {seconds}s, max_tracked_keys: {}",
            setup.cap
        ));
        bench.costly = Sides::from_fn(|side| setup.billed == Some(side));
        Self {
            stored: bench.stored(),
            sightings: None,
            save_at: None,
            world,
            bench,
        }
    }

    fn save(&mut self, now: Time) {
        (self.stored, self.save_at) = (self.bench.publish(now).stored(), None);
    }
}

impl Judge for Daemon<'_> {
    fn start(&mut self, now: Tick) -> bool {
        self.bench.start_from(self.stored.clone(), time(now));
        (self.sightings, self.save_at) = (None, None);
        self.bench.state.has_unstored_keys(Scheduled)
    }

    fn begin_run(&mut self, now: Tick) -> Vec<i64> {
        let (sightings, keys) =
            (self.bench.ledger).begin_run(&self.bench.pair, Scheduled, time(now));
        self.sightings = Some(sightings);
        keys.iter().map(id_of).collect()
    }

    fn end_run(&mut self, differing: Vec<Reading>, now: Tick) {
        let mut sightings = self.sightings.take().unwrap();
        for reading in differing {
            let sighting = seen(reading).sighting(&self.bench.equality, time(now));
            sightings.add(sighting.unwrap()).unwrap();
        }
        self.bench
            .take_in(sightings, self.world.keys.len() as u64, time(now));
        self.save(time(now));
    }

    fn next_look(&self) -> Option<Tick> {
        (self.bench.ledger.wants_looks()).then(|| self.bench.next_look.timestamp_micros())
    }

    fn look(&mut self, [started, ended]: [Tick; 2]) {
        let read = |id: i64| {
            let key = &self.world.keys[id as usize];
            seen((id, key.source_at(ended), key.target_at(started))).rows
        };
        let now = time(ended);
        self.bench.look([time(started), now], read);
        let (ledger, routine) = (
            &self.bench.ledger,
            self.bench.pair.comparison.allowance() / 8,
        );
        let save_at = *self.save_at.get_or_insert(after(now, routine));
        if ledger.news.has_verdicts || !ledger.wants_looks() || save_at <= self.bench.next_look {
            self.save(now);
        }
    }

    fn verdicts(&self) -> Verdicts {
        let Stored(state, _) = &self.stored;
        let Some(figures) = &state.figures else {
            return Verdicts::default();
        };
        let decided = self
            .bench
            .ledger
            .entries()
            .filter(|(_, it)| it.standing() != Standing::InFlight);
        Verdicts {
            keys: decided
                .map(|(_, it)| (id_of(it.key.as_ref().unwrap()), it.standing()))
                .collect(),
            confirmed: figures.full.as_ref().unwrap().different.rows.total(),
            unverified: figures.unverified,
            is_breached: state.breached_since.is_some(),
        }
    }
}
