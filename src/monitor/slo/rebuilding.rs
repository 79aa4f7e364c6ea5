//! A breach that outlives the ledger which showed it.

use serde::{Deserialize, Serialize};

use crate::config::{Pair, RunKind};

/// A new or damaged ledger is no evidence of a repair until runs have seen all keys and columns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Rebuilding {
    /// The widest of the runs that read columns has succeeded.
    has_read_columns: bool,
    has_read_keys: bool,
    /// The record of who had been told was lost too, so the alert is raised anew.
    pub has_lost_its_alert: bool,
}

impl Rebuilding {
    pub fn new(has_lost_its_alert: bool) -> Self {
        Self {
            has_lost_its_alert,
            ..Self::default()
        }
    }

    /// Takes in a run that succeeded, and says whether the ledger can now be believed.
    pub fn is_done(&mut self, pair: &Pair, kind: RunKind) -> bool {
        self.has_read_columns |= kind == pair.widest_run();
        self.has_read_keys |= !pair.is_windowed(kind) || !pair.has_sweeps();
        self.has_read_columns && self.has_read_keys
    }
}
