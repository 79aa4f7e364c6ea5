//! A run's keys beyond the cap, waiting on disk in the order of their digests, and their counts.

use serde::{Deserialize, Serialize};

use super::{ColumnNames, Sighting};
use crate::compare::{Keyed, Sorted, Sorter};
use crate::config::RunKind;
use crate::model::{Key, Kind, Result, Value};
use crate::monitor::Time;
use crate::monitor::slo::figures::{Counts, Differences};

/// Each has its own line, so that deletes in flight are never judged like rows that are wrong in other ways.
pub(crate) const KINDS: [Kind; 3] = [Kind::Changed, Kind::Missing, Kind::Extra];

pub(crate) type Lines = [Option<Sorted<Waiting>>; 3];

/// The lines of a run that is still going.
#[derive(Default)]
pub(crate) struct Line {
    pub(crate) keys: [Sorter<Waiting>; 3],
    pub(crate) groups: [Group; 3],
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Waiting {
    pub(crate) id: Value,
    pub(crate) key: Key,
    pub(crate) rows: Counts,
    pub(crate) columns: ColumnNames,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Round {
    pub(crate) run: RunKind,
    /// The start and end of its run.
    pub(crate) during: [Time; 2],
    /// The end of the first run whose keys it took over.
    pub(crate) since: Time,
    pub(crate) groups: [Group; 3],
}

/// A round's keys of one kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Group {
    pub(crate) keys: u64,
    pub(crate) rows: Differences,
    pub(crate) drawn: u64,
}

impl Keyed for Waiting {
    fn key(&self) -> &[Value] {
        std::slice::from_ref(&self.id)
    }

    fn weight(&self) -> usize {
        size_of::<Self>() + Value::weight(&self.key.0) + self.columns.weight()
    }
}

impl Line {
    pub fn push(&mut self, id: &str, sighting: &Sighting) -> Result<()> {
        let at = place_of(sighting.kind);
        self.groups[at].keys += 1;
        (self.groups[at].rows).add(sighting.kind, sighting.rows, &sighting.columns.names());
        self.keys[at].push(Waiting {
            id: Value::Text(id.into()),
            key: sighting.key.clone(),
            rows: sighting.rows,
            columns: sighting.columns.clone(),
        })
    }
}

pub(crate) fn place_of(kind: Kind) -> usize {
    KINDS.iter().take_while(|other| **other != kind).count()
}

impl Round {
    /// The rows that have not been seen right, given how many keys of each kind have.
    pub(crate) fn rows(&self, right: [u64; 3]) -> Differences {
        let mut rows = Differences::default();
        for (group, right) in self.groups.iter().zip(right) {
            rows.absorb(
                &group
                    .rows
                    .scaled(group.keys.saturating_sub(right), group.keys),
            );
        }
        rows
    }
}
