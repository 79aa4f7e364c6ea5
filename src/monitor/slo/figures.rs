//! The numbers that a pair's SLO, metrics and alerts are made from.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::Pair;
use crate::diagnose::Diagnosis;
use crate::model::{Kind, RetypedColumn, RowCounts};
use crate::monitor::Time;
use crate::monitor::ledger::Ledger;
use crate::monitor::pair::message::describe_key;
use crate::verdict::Standing;

const EXAMPLES: usize = 5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Counts {
    pub changed: u64,
    pub missing: u64,
    pub extra: u64,
}

impl Counts {
    pub fn total(self) -> u64 {
        self.changed + self.missing + self.extra
    }

    /// What to call a key that differs in this way, with these rows.
    pub fn name(self, kind: Kind) -> &'static str {
        match kind {
            Kind::Extra => "hard delete",
            Kind::Missing => "missing",
            Kind::Changed if self.extra > 0 => "duplicate",
            Kind::Changed if self.missing > 0 => "fewer copies",
            Kind::Changed => "changed",
        }
    }

    fn combine(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            changed: combine(self.changed, other.changed),
            missing: combine(self.missing, other.missing),
            extra: combine(self.extra, other.extra),
        }
    }
}

impl From<RowCounts> for Counts {
    fn from(rows: RowCounts) -> Self {
        Self {
            changed: rows.changed,
            missing: rows.missing,
            extra: rows.extra,
        }
    }
}

impl From<Counts> for RowCounts {
    fn from(
        Counts {
            changed,
            missing,
            extra,
        }: Counts,
    ) -> Self {
        Self {
            changed,
            missing,
            extra,
            ..Self::default()
        }
    }
}

/// Confirmed differences, added up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Differences {
    pub rows: Counts,
    /// Keys that only the target has. A second copy of a row is `extra`, but no hard delete.
    pub hard_deletes: u64,
    pub columns: BTreeMap<String, u64>,
}

impl Differences {
    pub fn add(&mut self, kind: Kind, rows: Counts, columns: &[&str]) {
        self.rows = self.rows.combine(rows, u64::saturating_add);
        self.hard_deletes += u64::from(kind == Kind::Extra);
        for column in columns {
            match self.columns.get_mut(*column) {
                Some(count) => *count += rows.changed,
                None => _ = self.columns.insert((*column).to_owned(), rows.changed),
            }
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        self.combine(other, u64::saturating_add);
    }

    pub fn deduct(&mut self, other: &Self) {
        self.combine(other, u64::saturating_sub);
        self.columns.retain(|_, rows| *rows > 0);
    }

    pub fn raise_to(&mut self, other: &Self) {
        self.combine(other, u64::max);
    }

    pub fn lower_to(&mut self, other: &Self) {
        self.columns
            .retain(|name, _| other.columns.contains_key(name));
        self.combine(other, u64::min);
        self.columns.retain(|_, rows| *rows > 0);
    }

    pub fn lower_keys_to(&mut self, other: &Self) {
        let mut lower = self.clone();
        lower.lower_to(other);
        self.replace_keys(&lower);
    }

    /// Each count times `part / whole`, rounded up.
    pub fn scaled(&self, part: u64, whole: u64) -> Self {
        let scale =
            |count, _| (u128::from(count) * u128::from(part)).div_ceil(whole.max(1).into()) as u64;
        let mut scaled = self.clone();
        scaled.combine(self, scale);
        scaled
    }

    /// Takes the missing and extra rows from `keys`, and leaves the changed ones.
    pub fn replace_keys(&mut self, keys: &Self) {
        self.rows = Counts {
            changed: self.rows.changed,
            ..keys.rows
        };
        self.hard_deletes = keys.hard_deletes;
    }

    fn combine(&mut self, other: &Self, combine: impl Fn(u64, u64) -> u64 + Copy) {
        self.rows = self.rows.combine(other.rows, combine);
        self.hard_deletes = combine(self.hard_deletes, other.hard_deletes);
        for (column, &rows) in &other.columns {
            let own = self.columns.entry(column.clone()).or_default();
            *own = combine(*own, rows);
        }
    }

    /// The columns in which most rows differ, worst first.
    pub fn worst_columns(&self, limit: usize) -> Vec<(&str, u64)> {
        let mut columns = Vec::from_iter(self.columns.iter().map(|(name, &rows)| (&**name, rows)));
        columns.sort_by_key(|&(_, rows)| Reverse(rows));
        columns.truncate(limit);
        columns
    }
}

/// The result for the whole table, or for its window.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Scope {
    pub source_rows: u64,
    pub target_rows: u64,
    /// All rows at the last count. Without those in flight, a reload would make a few old differences a breach.
    counted: u64,
    pub different: Differences,
    #[serde(default)]
    pub unverified: u64,
}

impl Scope {
    pub fn new(rows: RowCounts, different: Differences) -> Self {
        Self {
            source_rows: rows.source,
            target_rows: rows.target,
            counted: rows.examined(),
            different,
            unverified: rows.unverified,
        }
    }

    /// The denominator of the ratio.
    pub fn total(&self) -> u64 {
        (self.counted).max(self.different.rows.total() + self.unverified)
    }

    pub fn ratio(&self) -> f64 {
        self.different.rows.total() as f64 / self.total().max(1) as f64
    }
}

/// An open difference, as an alert names it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Example {
    pub key: String,
    pub kind: Kind,
    #[serde(default)]
    pub rows: Counts,
    pub since: Time,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Figures {
    pub window: Option<Scope>,
    pub full: Option<Scope>,
    pub hard_deletes: u64,
    pub in_flight: u64,
    pub unverified: u64,
    /// Confirmed rows that are in no other figure, because somebody has accepted them.
    pub accepted: u64,
    /// The unverified rows, by the columns in which they last differed.
    pub busy: Differences,
    pub observed_lag: Duration,
    pub absent_columns: Vec<String>,
    /// The other figures are then from when the target last had it.
    pub absent_table: bool,
    pub retyped_columns: Vec<RetypedColumn>,
    pub oldest_difference: Option<Time>,
    pub oldest_hard_delete: Option<Time>,
    pub examples: Vec<Example>,
    /// Of the open differences. It names no cell's value, so alerts may hold it.
    pub diagnosis: Diagnosis,
    /// The same with values, under `keep_values`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub full_diagnosis: Option<Diagnosis>,
}

impl Figures {
    /// The results that there are, with the value of their `scope` label.
    pub fn scopes(&self) -> impl Iterator<Item = (&'static str, &Scope)> {
        let scopes = [("window", &self.window), ("full", &self.full)];
        scopes
            .into_iter()
            .filter_map(|(name, scope)| Some((name, scope.as_ref()?)))
    }

    /// For the pages and the API.
    pub fn shown_diagnosis(&self) -> &Diagnosis {
        self.full_diagnosis.as_ref().unwrap_or(&self.diagnosis)
    }

    /// Leaves the open differences without a cause.
    pub fn forget_causes(&mut self) {
        self.full_diagnosis = None;
        self.diagnosis = Diagnosis {
            causes: Vec::new(),
            unexplained_rows: self.open().rows.total(),
        };
    }

    /// Every open difference, which the widest scope holds.
    pub fn open(&self) -> Differences {
        let widest = self.scopes().last();
        widest
            .map(|(_, scope)| scope.different.clone())
            .unwrap_or_default()
    }

    /// The higher ratio of the two scopes, which is the one that breaches first.
    pub fn worst_ratio(&self) -> f64 {
        let ratios = self.scopes().map(|(_, scope)| scope.ratio());
        ratios.fold(0.0, f64::max)
    }

    /// What they would be if these rows were confirmed too.
    pub fn assuming(&self, wrong: &Differences) -> Self {
        let mut figures = self.clone();
        figures.hard_deletes += wrong.hard_deletes;
        for scope in figures.window.iter_mut().chain(&mut figures.full) {
            scope.different.absorb(wrong);
        }
        figures
    }

    /// Brings all but the tables' row counts up to date.
    pub fn follow(&mut self, pair: &Pair, ledger: &Ledger, key: &[String], now: Time) {
        let standings = |only_window, unverified_before: u64| {
            let mut standings = ledger.standings(pair, only_window, now);
            if ledger.has_lost_keys() {
                standings.unverified = standings.unverified.max(unverified_before);
            }
            standings
        };
        let all = standings(false, self.unverified);
        (self.hard_deletes, self.in_flight) = (all.confirmed.hard_deletes, all.in_flight);
        (self.unverified, self.observed_lag) = (all.unverified, ledger.observed_lag());
        self.accepted = all.accepted;
        let knows_the_window = ledger.entries().all(|(_, it)| it.in_window.is_some());
        if let (Some(window), true) = (&mut self.window, self.full.is_some() && knows_the_window) {
            let part = standings(true, window.unverified);
            (window.different, window.unverified) = (part.confirmed, part.unverified);
        }
        // With no sweep to hold them, differences must not leave the figures by growing old.
        if let Some(widest) = self.full.as_mut().or(self.window.as_mut()) {
            (widest.different, widest.unverified) = (all.confirmed, all.unverified);
        }
        self.busy = Differences::default();
        for (_, entry) in ledger.entries() {
            if entry.standing() == Standing::Unverified {
                entry.add_to(&mut self.busy);
            }
        }
        self.pick_examples(ledger, key);
    }

    /// Hard deletes come first, and then the oldest.
    fn pick_examples(&mut self, ledger: &Ledger, key_columns: &[String]) {
        let mut open = Vec::from_iter(ledger.entries().filter(|(_, entry)| entry.counts()));
        open.sort_by_key(|(_, entry)| (!entry.is_hard_delete(), entry.since()));
        self.oldest_difference = open.iter().map(|(_, entry)| entry.first_seen).min();
        self.oldest_hard_delete = open
            .first()
            .filter(|(_, entry)| entry.is_hard_delete())
            .map(|(_, entry)| entry.since());
        let examples = open.into_iter().take(EXAMPLES).map(|(id, entry)| {
            let key = match entry.shown_key() {
                Some(parts) => describe_key(key_columns, &parts),
                None => format!("row digest {id}"),
            };
            Example {
                key,
                kind: entry.kind,
                rows: entry.rows,
                since: entry.since(),
            }
        });
        self.examples = examples.collect();
    }
}
