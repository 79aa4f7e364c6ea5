//! The counts beyond the ledger's cap from run to run: which kind of run may clear which of them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::line::Round;
use crate::config::{Pair, RunKind};
use crate::model::Kind;
use crate::monitor::Time;
use crate::monitor::slo::figures::Differences;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Untracked {
    /// The confirmed rows: the last sweep's, and the most that a window has held since.
    window: Differences,
    full: Differences,
    /// What the last run of each kind found, and when it ended.
    last: BTreeMap<RunKind, (Time, Found)>,
    pub(crate) round: Option<Round>,
    /// The runs with keys that wait in a line, and since when. A restart loses the lines, so it repeats these runs.
    pub unjudged: BTreeMap<RunKind, Time>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Found {
    pub confirmed: Differences,
    pub unverified: u64,
}

impl Untracked {
    /// The two may hold the same keys, so the larger is all that is certain.
    pub fn at_least(&self) -> Differences {
        let mut larger = self.full.clone();
        larger.raise_to(&self.window);
        larger
    }

    /// Whether any row is confirmed or unverified here.
    pub fn counts_any(&self) -> bool {
        self.at_least().rows.total() > 0 || self.last.values().any(|(_, it)| it.unverified > 0)
    }

    /// The rows that a run of this kind should meet again.
    pub(crate) fn known_to(&self, pair: &Pair, run: RunKind) -> Found {
        let of_run = self.last.get(&run).map(|(_, found)| found.clone());
        let unverified = self.last.values().map(|(_, found)| found.unverified).max();
        match run {
            _ if pair.is_windowed(run) => of_run.unwrap_or_else(|| Found {
                confirmed: self.window.clone(),
                unverified: 0,
            }),
            RunKind::KeySweep => Found {
                confirmed: self.at_least(),
                unverified: of_run.map_or(0, |found| found.unverified),
            },
            RunKind::Scheduled | RunKind::Sweep => Found {
                confirmed: self.at_least(),
                unverified: unverified.unwrap_or(0),
            },
        }
    }

    /// Whether a difference that this run finds may be counted here already, and will stay counted.
    pub(crate) fn may_hold(
        &self,
        pair: &Pair,
        run: RunKind,
        difference: Kind,
        has_aged: bool,
    ) -> bool {
        let is_any_counted = self.window.rows.total() + self.full.rows.total() > 0;
        pair.is_windowed(run) && is_any_counted && outlasts_the_window(pair, difference, has_aged)
    }

    /// `entered` are the run's keys that have moved into the ledger.
    pub(crate) fn replace(
        &mut self,
        pair: &Pair,
        (run, [started, ended]): (RunKind, [Time; 2]),
        mut found: Found,
        entered: &Differences,
        has_aged: bool,
    ) {
        if run == RunKind::KeySweep {
            // It has not looked at the columns.
            (found.confirmed.rows.changed, found.confirmed.columns) = (0, BTreeMap::new());
        }
        let mut beyond = found.confirmed.clone();
        self.last.insert(run, (ended, found));
        if pair.is_windowed(run) {
            let mut most = std::mem::replace(&mut self.window, beyond);
            most.raise_to(&self.window);
            if outlasts_the_window(pair, Kind::Changed, has_aged) {
                self.window = most;
            } else if outlasts_the_window(pair, Kind::Extra, has_aged) {
                self.window.replace_keys(&most);
            }
            return;
        }
        for (_, (other_ended, other)) in self.last.iter_mut().filter(|(other, _)| **other != run) {
            if *other_ended > started {
                // This run may have passed those rows before they came to differ.
                other.confirmed.deduct(entered);
                beyond.raise_to(&other.confirmed);
            } else if run == RunKind::KeySweep {
                other.confirmed.lower_keys_to(&beyond);
            } else {
                other.confirmed.lower_to(&beyond);
                other.unverified = 0;
            }
        }
        if run == RunKind::KeySweep {
            self.full.replace_keys(&beyond);
            self.window.replace_keys(&Differences::default());
        } else {
            (self.window, self.full) = (Differences::default(), beyond);
        }
    }

    pub(crate) fn drop_what_no_run_will_refresh(&mut self, pair: &Pair) {
        self.last.retain(|run, _| pair.schedules.contains_key(run));
        self.unjudged
            .retain(|run, _| pair.schedules.contains_key(run));
        if !pair.is_windowed(RunKind::Scheduled) {
            self.window = Differences::default();
        } else if !pair.has_sweeps() {
            self.full = Differences::default();
        } else if !pair.schedules.contains_key(&RunKind::Sweep) {
            self.full.rows.changed = 0;
            self.full.columns.clear();
        }
    }
}

/// Rows that age out of the window stay counted if a sweep will come to clear them. Otherwise they stay
/// for as long as the ledger `has_aged`: while most of its own keys are out of the window and still wrong.
fn outlasts_the_window(pair: &Pair, difference: Kind, has_aged: bool) -> bool {
    has_aged
        || match difference {
            Kind::Changed => pair.schedules.contains_key(&RunKind::Sweep),
            Kind::Missing | Kind::Extra => pair.has_sweeps(),
        }
}
