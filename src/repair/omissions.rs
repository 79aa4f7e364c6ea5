//! What a script leaves out, and why.

use std::collections::{BTreeMap, BTreeSet};

use crate::diff::Finding;
use crate::text::{cell, counted, line};

const KEYS_SHOWN: usize = 3;

#[derive(Default)]
pub(super) struct Omissions {
    /// By table and reason: how many rows, and the keys of the first.
    rows: BTreeMap<(String, String), (u64, Vec<String>)>,
    notes: BTreeSet<(String, String)>,
}

impl Omissions {
    /// Leaves out one of the finding's rows.
    pub fn leave(&mut self, table: &str, finding: &Finding, reason: &str) {
        let place = (table.to_owned(), reason.to_owned());
        let (count, keys) = self.rows.entry(place).or_default();
        *count += 1;
        let layout = &finding.plan.layout;
        if keys.len() < KEYS_SHOWN && !layout.whole_row_key {
            let parts = finding.suspect.key.iter().enumerate().map(|(at, value)| {
                let shown = cell(layout.shown(at, value).shown().as_deref());
                format!("{}={shown}", layout.name(at))
            });
            keys.push(Vec::from_iter(parts).join(", "));
        }
    }

    pub fn leave_all(&mut self, table: &str, finding: &Finding, reason: &str) {
        (finding.mismatches.iter()).for_each(|_| self.leave(table, finding, reason));
    }

    pub fn note(&mut self, table: &str, text: &str) {
        self.notes.insert((table.to_owned(), text.to_owned()));
    }

    /// None holds a line break.
    pub fn lines(&self) -> Vec<String> {
        let rows = self.rows.iter().map(|((table, reason), (count, keys))| {
            let more = if *count > keys.len() as u64 {
                "; ..."
            } else {
                ""
            };
            let keys = (!keys.is_empty()).then(|| format!(" ({}{more})", keys.join("; ")));
            let rows = counted(*count, "row", "rows");
            format!(
                "{table}: {rows} left out{}: {reason}",
                keys.unwrap_or_default()
            )
        });
        let notes = (self.notes.iter()).map(|(table, text)| format!("{table}: {text}"));
        rows.chain(notes).map(|it| line(&it).into_owned()).collect()
    }
}
