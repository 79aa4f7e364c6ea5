//! Differences that somebody has accepted. They leave the figures for as long as they stay as they are.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ColumnNames, Entry, Filter, Ledger, Sighting};
use crate::model::{self, Kind, Row, Sides, pair_rows};
use crate::monitor::slo::figures::Counts;
use crate::monitor::{Time, describe_key, moment};
use crate::verdict::{Look, Moment, Standing, Watch};

/// How a key differed when it was accepted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Accepted {
    /// The id of the decision.
    pub by: String,
    kind: Kind,
    rows: Counts,
    columns: ColumnNames,
    /// Unknown if no run had read the row since a restart.
    difference_digest: Option<String>,
    #[serde(skip)]
    doubt: Doubt,
}

/// What the looks at an accepted row have shown of its accepted cells.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Doubt {
    #[default]
    Unread,
    /// They are as they were, so only the other cells are in question.
    Unchanged,
    Changed,
}

/// Which open differences to accept.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Choice {
    /// Without these and `ids`, all that pass the filter and are not accepted yet.
    pub keys: Option<Vec<Vec<Option<String>>>>,
    pub ids: Option<Vec<String>>,
    pub filter: Filter,
}

impl Choice {
    /// A key from JSON, in which a number may stand for its text.
    pub fn key(parts: Vec<Value>) -> Vec<Option<String>> {
        let text = |part| match part {
            Value::Null => None,
            Value::String(text) => Some(text),
            other => Some(other.to_string()),
        };
        parts.into_iter().map(text).collect()
    }
}

impl Entry {
    /// Whether it is accepted, and differs just as it did then.
    pub(super) fn is_as_accepted(&mut self, sighting: &Sighting) -> bool {
        let Some(accepted) = &mut self.accepted else {
            return false;
        };
        let is_alike = (accepted.kind, accepted.rows, &accepted.columns)
            == (sighting.kind, sighting.rows, &sighting.columns);
        if is_alike
            && accepted.difference_digest.is_none()
            && self.watch.stands_on(sighting.row_digest)
        {
            accepted.difference_digest = sighting.difference_digest.clone();
        }
        is_alike && accepted.difference_digest == sighting.difference_digest
    }

    /// Takes in what a run saw of an accepted row. One that seems to differ in another way gets its allowance, as any row does.
    pub(super) fn review_acceptance(&mut self, sighting: &Sighting, now: Time) {
        if self.is_as_accepted(sighting) {
            self.watch = Watch::resting(Standing::Confirmed);
        } else if self.is_open() {
            self.doubt(Doubt::Unread, moment(now));
        } else {
            self.watch.begin(moment(now));
        }
    }

    fn doubt(&mut self, doubt: Doubt, now: Moment) {
        if let Some(accepted) = &mut self.accepted {
            // It is too late to learn what its values were.
            accepted.difference_digest.get_or_insert_default();
            accepted.doubt = doubt;
        }
        self.watch = Watch::default();
        self.watch.begin(now);
    }

    /// [`Watch::look`] for an accepted row. While its accepted cells stay as they are, the watch is shown none of them.
    /// It would take them for proof against a row whose other cells are only late.
    pub(super) fn look_at_accepted(
        &mut self,
        look: &Look<'_>,
        columns: &[String],
        describe: &impl Fn(&Sides<Vec<Row>>) -> Sighting,
    ) -> bool {
        let Some(Accepted {
            rows,
            columns: accepted,
            mut doubt,
            ..
        }) = self.accepted.clone()
        else {
            return false;
        };
        let is_as_accepted = |entry: &mut Self, rows: &Sides<Vec<Row>>| {
            look.step.reads_both()
                && !pair_rows(&look.equality.rules, rows).is_empty()
                && entry.is_as_accepted(&describe(rows))
        };
        let accepted = accepted.names();
        let cells =
            Vec::from_iter((0..columns.len()).filter(|at| accepted.contains(&&*columns[*at])));
        if (rows.changed, rows.total()) != (1, 1) {
            doubt = Doubt::Changed;
        } else if let ([source], [target], true) = (
            &look.rows.source[..],
            &look.rows.target[..],
            look.step.reads_both() && doubt != Doubt::Changed,
        ) {
            let mut alone = source.clone();
            cells.iter().for_each(|&at| alone[at] = target[at].clone());
            doubt = Doubt::Unchanged;
            if !is_as_accepted(self, &Sides::new(vec![source.clone()], vec![alone])) {
                doubt = Doubt::Changed;
                self.doubt(doubt, look.during[0]);
            }
        }
        let mut shown = look.rows.clone();
        for row in shown
            .source
            .iter_mut()
            .chain(&mut shown.target)
            .filter(|_| doubt != Doubt::Changed)
        {
            cells.iter().for_each(|&at| row[at] = model::Value::Null);
        }
        let stirred = self.watch.look(&Look {
            rows: &shown,
            ..*look
        });
        self.accepted.iter_mut().for_each(|it| it.doubt = doubt);

        let is_right = self.standing() == Standing::Right;
        if is_right && doubt == Doubt::Unchanged || is_as_accepted(self, look.rows) {
            self.watch = Watch::resting(Standing::Confirmed);
        } else if is_right && doubt == Doubt::Unread {
            self.doubt(Doubt::Changed, look.during[0]);
        } else if self.is_open()
            || doubt == Doubt::Changed && !is_right && !self.watch.wants_looks()
        {
            (self.accepted, self.revised_at) = (None, Some(self.last_seen));
        }
        stirred
    }
}

impl Ledger {
    /// Marks the chosen differences, as they were known at `seen`, with a decision's id. If it fails, it marks none.
    pub fn accept(
        &mut self,
        choice: &Choice,
        key_columns: &[String],
        seen: Time,
        decision: &str,
    ) -> Result<(), String> {
        let is_all = choice.keys.is_none() && choice.ids.is_none();
        let mut keys = HashSet::<_>::from_iter(choice.keys.iter().flatten());
        let mut ids = HashSet::<_>::from_iter(choice.ids.iter().flatten().map(String::as_str));
        let mut chosen = Vec::new();
        for (id, entry) in self.entries() {
            let was_seen = entry.confirmed_at.max(entry.revised_at) <= Some(seen);
            if entry.is_open()
                && was_seen
                && (!is_all || choice.filter.lets_through(id, entry, key_columns))
            {
                let is_named =
                    entry.shown_key().is_some_and(|key| keys.remove(&key)) | ids.remove(id);
                chosen.extend((is_named || is_all && entry.counts()).then(|| id.to_owned()));
            }
        }
        if let Some(key) = keys.iter().find(|key| key.len() != key_columns.len()) {
            return Err(format!(
                "a key has a value for each of {}, and not {}",
                key_columns.join(", "),
                key.len()
            ));
        }
        let unknown = keys.iter().map(|key| describe_key(key_columns, key));
        let name = |id: &&str| match self.entries.get(*id).and_then(Entry::shown_key) {
            Some(key) => describe_key(key_columns, &key),
            None => format!("the row {id}"),
        };
        if let Some(key) = unknown.chain(ids.iter().map(name)).min() {
            return Err(format!(
                "{key} is not an open difference, or has just changed; nothing was accepted"
            ));
        }
        if chosen.is_empty() {
            return Err(if is_all {
                "there is no open difference to accept"
            } else {
                "no row is chosen"
            }
            .to_owned());
        }
        for id in chosen {
            self.entries.entry(id).and_modify(|entry| {
                entry.is_saved = false;
                let renewed = entry.accepted.take().and_then(|it| it.difference_digest);
                entry.accepted = Some(Accepted {
                    by: decision.to_owned(),
                    kind: entry.kind,
                    rows: entry.rows,
                    columns: entry.columns.clone(),
                    difference_digest: renewed.or(entry.difference_digest.clone()),
                    doubt: Doubt::default(),
                });
                // It had changed again, and was being looked at.
                if entry.watch.wants_looks() {
                    entry.doubt(Doubt::Unread, moment(entry.last_seen));
                }
            });
        }
        Ok(())
    }

    /// Whether a run must read accepted rows, to learn the values that they are to keep.
    pub fn lacks_accepted_values(&self) -> bool {
        (self.entries.values().flat_map(|it| &it.accepted)).any(|it| it.difference_digest.is_none())
    }

    /// Lets the rows of any other decision count again, and says how many rows each that `stands` still has.
    pub fn keep_accepted(&mut self, stands: impl Fn(&str) -> bool) -> HashMap<String, u64> {
        let mut rows = HashMap::new();
        for entry in self.entries.values_mut() {
            entry.is_saved &= entry.accepted.take_if(|it| !stands(&it.by)).is_none();
            if let Some(accepted) = &entry.accepted {
                *rows.entry(accepted.by.clone()).or_default() += accepted.rows.total();
            }
        }
        rows
    }
}
