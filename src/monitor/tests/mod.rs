//! A pair's ledger, figures and alerts, driven by made-up runs and looks on a made-up clock.

mod deciding;
mod judging;
mod resuming;
mod simulation;
mod tracking;
mod watching;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chrono::TimeDelta;

use super::follow::Turn;
use super::ledger::{Entry, Ledger, Sighting, Sightings};
use super::pair::review::Review;
use super::pair::state::{Observation, PairState};
use super::slo::figures::Figures;
use super::*;
use crate::config::RunKind::{self, KeySweep, Scheduled, Sweep};
use crate::config::{Config, Pair};
use crate::model::{Key, Kind, Report, Row, RowCounts, Sides, Value, pair_rows};
use crate::store::Batch;
use crate::verdict::{Equality, Look, Pace, row_digest};

const ROWS: u64 = 1_000;
const WINDOWED: &str = "update_column: at, max_age: 1d, key_sweep: '@daily', sweep: '@weekly'";
const COLUMNS: [&str; 4] = ["id", "amount", "note", "at"];

fn at(second: i64) -> Time {
    Time::UNIX_EPOCH + TimeDelta::seconds(second)
}

/// What the two sides hold under a key.
#[derive(Clone)]
struct Seen {
    id: i64,
    rows: Sides<Vec<Row>>,
    in_scan: bool,
}

fn seen(id: i64, source: Option<i64>, target: Option<i64>) -> Seen {
    let row = |amount| vec![Value::Int(id), Value::Int(amount), Value::Null, Value::Null];
    Seen {
        id,
        rows: Sides::new(source, target).map(|amount| Vec::from_iter(amount.map(row))),
        in_scan: true,
    }
}

fn changed(id: i64) -> Seen {
    seen(id, Some(1), Some(0))
}

fn missing(id: i64) -> Seen {
    seen(id, Some(1), None)
}

fn deleted(id: i64) -> Seen {
    seen(id, None, Some(0))
}

fn key_of(id: i64) -> Key {
    Key(vec![Value::Int(id)])
}

fn id_of(key: &Key) -> i64 {
    match key.0[..] {
        [Value::Int(id)] => id,
        _ => unreachable!(),
    }
}

impl Seen {
    fn outside_window(self) -> Self {
        Self {
            in_scan: false,
            ..self
        }
    }

    /// `None` if the sides agree.
    fn sighting(&self, equality: &Equality, seen_at: Time) -> Option<Sighting> {
        let mismatches = pair_rows(&equality.rules, &self.rows);
        let (mismatch, mut rows) = (mismatches.first()?, RowCounts::default());
        mismatches.iter().for_each(|it| rows.count(it.kind()));
        Some(Sighting {
            key: key_of(self.id),
            kind: mismatch.kind(),
            rows: rows.into(),
            columns: mismatch.columns.iter().map(|at| COLUMNS[*at]).collect(),
            values: None,
            in_scan: self.in_scan,
            row_digest: row_digest(&self.rows, COLUMNS.len()),
            difference_digest: Some(format!(
                "{:?}",
                Vec::from_iter(
                    self.rows
                        .iter()
                        .flatten()
                        .flat_map(|row| mismatch.columns.iter().map(|&at| &row[at]))
                )
            )),
            seen_at,
        })
    }
}

/// What the store would hold.
#[derive(Clone)]
struct Stored(PairState, Vec<(String, Entry)>);

struct Bench {
    config: Config,
    pair: Arc<Pair>,
    state: PairState,
    ledger: Ledger,
    equality: Equality,
    costly: Sides<bool>,
    started: Time,
    attempted: BTreeSet<RunKind>,
    upstream: Upstream,
    /// The keys that differ, as the runs were told, and when they are next looked at.
    tables: BTreeMap<i64, Seen>,
    next_look: Time,
}

impl Bench {
    fn new(settings: &str) -> Self {
        let config = Config::with_pair(&format!("recheck: 0s, {settings}"));
        let (pair, mut state) = (config.pairs[0].clone(), PairState::default());
        state.configure(&pair, "tables".into(), at(0));
        let mut ledger = Ledger::default();
        ledger.pace = Pace::seeded(0);
        Self {
            config,
            pair,
            state,
            ledger,
            equality: Equality::of_numbers_and_an_update_value(COLUMNS.len()),
            costly: Sides::default(),
            started: at(0),
            attempted: BTreeSet::new(),
            upstream: Upstream::Clear,
            tables: BTreeMap::new(),
            next_look: at(0),
        }
    }

    /// A run that takes no time.
    fn run(
        &mut self,
        kind: RunKind,
        second: i64,
        seen: impl IntoIterator<Item = Seen>,
    ) -> &mut Self {
        let sightings = self.begin(kind, second, seen);
        self.end(sightings, second)
    }

    /// A key that the run reads and does not see has been repaired.
    fn begin(
        &mut self,
        kind: RunKind,
        second: i64,
        seen: impl IntoIterator<Item = Seen>,
    ) -> Sightings {
        self.wait(second);
        let (mut sightings, read) = self.ledger.begin_run(&self.pair, kind, at(second));
        if !self.pair.is_windowed(kind) {
            (self.tables)
                .retain(|_, it| kind == KeySweep && it.rows.iter().all(|rows| rows.len() == 1));
        }
        for key in read {
            self.tables.remove(&id_of(&key));
        }
        for seen in seen {
            sightings
                .add(seen.sighting(&self.equality, at(second)).unwrap())
                .unwrap();
            self.tables.insert(seen.id, seen);
        }
        sightings
    }

    fn end(&mut self, sightings: Sightings, second: i64) -> &mut Self {
        self.wait(second).take_in(sightings, ROWS, at(second));
        self.publish(at(second)).wait(second)
    }

    fn take_in(&mut self, sightings: Sightings, rows: u64, now: Time) {
        self.take_turn(sightings, None, rows, now);
    }

    fn take_turn(&mut self, sightings: Sightings, turn: Option<Turn>, rows: u64, now: Time) {
        let mut report = Report::default();
        (report.rows.source, report.rows.unchanged) = (rows, rows);
        self.attempted.insert(sightings.kind);
        self.state.adopt_key(&["id".into()], &mut self.ledger);
        let observation = Observation {
            tables: None,
            turn,
            sightings,
            report,
            whole_row_key: self.state.whole_row_key,
        };
        (self
            .state
            .record_success(&self.pair, &mut self.ledger, observation, now))
        .unwrap();
        self.next_look = now;
    }

    /// Makes the looks that are due before this second is over.
    fn wait(&mut self, second: i64) -> &mut Self {
        let tables = std::mem::take(&mut self.tables);
        while self.ledger.wants_looks() && self.next_look < at(second + 1) {
            let now = self.next_look;
            let read = |id| {
                tables
                    .get(&id)
                    .map(|it| it.rows.clone())
                    .unwrap_or_default()
            };
            self.look([now; 2], read).publish(now);
        }
        self.tables = tables;
        self
    }

    fn look(&mut self, during: [Time; 2], read: impl Fn(i64) -> Sides<Vec<Row>>) -> &mut Self {
        let (step, wanted) = self.ledger.begin_look(&self.pair, self.costly, during[0]);
        for key in wanted {
            let id = id_of(&key);
            let (rows, in_scan) = (read(id), true);
            let seen = Seen { id, rows, in_scan };
            let look = Look {
                rows: &seen.rows,
                during: during.map(moment),
                step,
                equality: &self.equality,
                allowance: self.pair.comparison.allowance(),
            };
            let describe = |rows: &Sides<Vec<Row>>| {
                let seen = Seen {
                    rows: rows.clone(),
                    ..seen.clone()
                };
                seen.sighting(&self.equality, during[0]).unwrap()
            };
            self.ledger
                .see(&key.digest(), &look, &COLUMNS.map(String::from), describe);
        }
        let pause = self.ledger.end_look(&self.pair, step, self.costly, during);
        self.next_look = after(during[1], pause);
        self
    }

    fn fail(&mut self, second: i64) -> &mut Self {
        self.attempted.insert(Scheduled);
        self.state
            .record_failure(Scheduled, "no route to host", at(second));
        self.review(second)
    }

    fn review(&mut self, second: i64) -> &mut Self {
        self.wait(second).publish(at(second))
    }

    fn publish(&mut self, now: Time) -> &mut Self {
        self.ledger.redact(false, self.state.whole_row_key);
        self.state.follow(&self.pair, &mut self.ledger, now);
        let review = Review {
            pair: &self.pair,
            config: &self.config,
            watched_since: self.started,
            attempted: &self.attempted,
            upstream: &|_| self.upstream.clone(),
        };
        review.apply(&mut self.state, &mut Batch::default(), now);
        self.ledger.mark_saved();
        self
    }

    fn stored(&self) -> Stored {
        Stored(self.state.clone(), self.ledger.clone_entries())
    }

    fn restart(&mut self, second: i64) -> &mut Self {
        self.start_from(self.stored(), at(second))
    }

    fn start_from(&mut self, Stored(state, entries): Stored, now: Time) -> &mut Self {
        fn stored<T: serde::Serialize + serde::de::DeserializeOwned>(value: &T) -> T {
            serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
        }
        self.state = stored(&state);
        let restored = |(id, entry): (String, Entry)| (id, stored(&entry).restored(now).unwrap());
        self.ledger = Ledger::restore(
            entries.into_iter().map(restored).collect(),
            self.state.untracked.clone(),
        );
        self.ledger.pace = Pace::seeded(now.timestamp_micros() as u64);
        self.ledger.pace.welcome(moment(now));
        (self.started, self.next_look) = (now, now);
        self.attempted = self.state.runs_cut_short();
        self.state.note_due_runs(&self.pair, now);
        self.publish(now)
    }

    fn figures(&self) -> &Figures {
        self.state.figures.as_ref().unwrap()
    }

    /// Confirmed rows in the widest scope, and rows in flight.
    fn counts(&self) -> (u64, u64) {
        let (_, scope) = self.figures().scopes().last().unwrap();
        (scope.different.rows.total(), self.figures().in_flight)
    }

    fn firing(&self) -> Vec<&str> {
        let alerts = self.state.firing.alerts();
        alerts.map(|alert| alert.name.as_str()).collect()
    }
}
