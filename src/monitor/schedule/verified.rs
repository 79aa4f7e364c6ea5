//! The time before which every change of a pair has been compared.

use serde::{Deserialize, Serialize};

use crate::config::Pair;
use crate::monitor::Time;
use crate::monitor::ledger::Ledger;

/// Stored as JSON: a field may be added, but not renamed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Verified {
    pub up_to: Option<Time>,
    /// A digest of the settings that it holds for.
    settings: String,
    /// The oldest and the latest run with rows in flight: what each vouches for, and when it ended.
    #[serde(skip)]
    deciding: Vec<[Time; 2]>,
}

impl Verified {
    pub fn configure(&mut self, settings: String) {
        if self.settings != settings {
            *self = Self {
                settings,
                ..Self::default()
            };
        }
    }

    pub fn forget(&mut self) {
        (self.up_to, self.deciding) = Default::default();
    }

    /// The ledger has just taken in a run that has seen every change before `time`.
    pub fn note_run(&mut self, pair: &Pair, ledger: &Ledger, time: Time, now: Time) {
        // A row in flight passes for right on any state that the source had within the allowance.
        let time = match ledger.wants_looks() {
            true => time - pair.comparison.allowance(),
            false => time,
        };
        self.deciding.truncate(1);
        self.deciding.push([time, now]);
    }

    pub fn follow(&mut self, pair: &Pair, ledger: &Ledger) {
        let is_decided =
            |[_, ended]: &mut [Time; 2]| ledger.in_flight_since(pair, *ended).rows.total() == 0;
        let decided = self.deciding.extract_if(.., is_decided);
        self.up_to = decided.map(|[time, _]| time).chain(self.up_to).max();
    }
}
