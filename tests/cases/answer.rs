//! The right answer to a comparison, and how a report departs from it.

use std::collections::BTreeSet;

use rowdrift::{Kind, Outcome, Report};
use serde::Deserialize;

/// The rows of one kind: their keys, with parts joined by commas, or only their number.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
pub enum Rows {
    Keys(Vec<String>),
    Count(u64),
}

impl Default for Rows {
    fn default() -> Self {
        Self::Keys(Vec::new())
    }
}

impl Rows {
    fn count(&self) -> u64 {
        match self {
            Self::Keys(keys) => keys.len() as u64,
            Self::Count(count) => *count,
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Answer {
    pub changed: Rows,
    pub missing: Rows,
    pub extra: Rows,
    pub in_flight: u64,
    pub unchanged: Option<u64>,
    /// Exactly the columns that differ.
    pub columns: Option<BTreeSet<String>>,
    pub absent: Vec<String>,
    /// Texts that some note must hold.
    pub notes: Vec<String>,
}

impl Answer {
    pub fn is_equal(&self) -> bool {
        self.absent.is_empty() && self.kinds().iter().all(|(_, rows)| rows.count() == 0)
    }

    fn kinds(&self) -> [(Kind, &Rows); 3] {
        [
            (Kind::Changed, &self.changed),
            (Kind::Missing, &self.missing),
            (Kind::Extra, &self.extra),
        ]
    }

    pub fn check(&self, report: &Report) -> Result<(), String> {
        let rows = report.rows;
        let counts = [rows.changed, rows.missing, rows.extra];
        for ((kind, expected), count) in self.kinds().into_iter().zip(counts) {
            if let Rows::Keys(expected) = expected {
                let mut expected = expected.clone();
                expected.sort();
                same(&format!("{kind} keys"), keys(report, kind), expected)?;
            }
            same(&format!("{kind} rows"), count, expected.count())?;
        }
        let outcome = match self.is_equal() {
            true => Outcome::Equal,
            false => Outcome::Different,
        };
        same("outcome", report.outcome, outcome)?;
        same("rows in flight", rows.in_flight, self.in_flight)?;
        same("absent columns", &report.absent_columns, &self.absent)?;
        if let Some(unchanged) = self.unchanged {
            same("unchanged rows", rows.unchanged, unchanged)?;
        }
        if let Some(expected) = &self.columns {
            let differing = report.columns.iter().filter(|c| c.mismatching > 0);
            let names = differing.map(|column| column.name.clone()).collect();
            same("differing columns", &names, expected)?;
        }
        let notes = report.notes.join("\n").to_lowercase();
        if let Some(text) = self.notes.iter().find(|text| !notes.contains(*text)) {
            return Err(format!("no note holds {text:?}: {notes}"));
        }
        adds_up(report)
    }
}

/// The sorted keys of one kind, each joined by commas.
pub fn keys(report: &Report, kind: Kind) -> Vec<String> {
    let rows = report.differences.iter().filter(|row| row.kind == kind);
    let part = |part: &Option<String>| part.clone().unwrap_or_else(|| "NULL".to_owned());
    let mut keys =
        Vec::from_iter(rows.map(|row| Vec::from_iter(row.key.iter().map(part)).join(",")));
    keys.sort();
    keys
}

/// What holds for every complete report.
pub fn adds_up(report: &Report) -> Result<(), String> {
    let rows = report.rows;
    let paired = rows.unchanged + rows.changed;
    if rows.in_flight == 0 {
        same("source rows", rows.source, paired + rows.missing)?;
        same("target rows", rows.target, paired + rows.extra)?;
    }
    for column in &report.columns {
        let compared = column.matching + column.mismatching;
        same(&format!("rows of {}", column.name), compared, paired)?;
    }
    let different = rows.changed + rows.missing + rows.extra;
    let ratio = different as f64 / (different + rows.unchanged).max(1) as f64;
    if (report.difference_ratio - ratio).abs() > 1e-6 {
        return Err(format!(
            "ratio: {}, expected {ratio}",
            report.difference_ratio
        ));
    }
    let listed_all = report.differences.len() as u64 == different;
    same("truncated", report.truncated, !listed_all)
}

pub fn same<T: PartialEq + std::fmt::Debug>(
    what: &str,
    found: T,
    expected: T,
) -> Result<(), String> {
    if found == expected {
        return Ok(());
    }
    Err(format!("{what}: {found:?}, expected {expected:?}"))
}
