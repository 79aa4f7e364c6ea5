//! How far a run over the whole table had come, so that it goes on after a restart or under another leader.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::state::settings_digest;
use crate::config::{Pair, RunKind};
use crate::diff::Bookmark;
use crate::monitor::ledger::Leads;
use crate::monitor::{Time, after};

/// However often a run is due, it goes on after a pause of this length.
const SHORT_PAUSE: Duration = Duration::from_secs(600);

/// Stored as JSON: a field may be added, but not renamed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Unfinished {
    pub started: Time,
    /// When it last got further.
    advanced: Time,
    settings: String,
    /// `None` until it has been through its first chunk.
    pub place: Option<(Bookmark, Leads)>,
}

impl Unfinished {
    pub fn new(pair: &Pair, now: Time) -> Self {
        Self {
            started: now,
            advanced: now,
            settings: settings_digest(pair),
            place: None,
        }
    }

    pub fn advance(&mut self, bookmark: Bookmark, leads: &Leads, now: Time) {
        (self.advanced, self.place) = (now, Some((bookmark, leads.to_store())));
    }

    /// After a pause that is longer than its schedule, what it had read is too old to be part of a fresh result.
    pub fn can_go_on(&self, pair: &Pair, kind: RunKind, now: Time) -> bool {
        let longest = pair.schedules[&kind].period(now).max(SHORT_PAUSE);
        self.place
            .as_ref()
            .is_some_and(|(_, leads)| leads.is_readable())
            && self.settings == settings_digest(pair)
            && (self.advanced..after(self.advanced, longest)).contains(&now)
    }
}
