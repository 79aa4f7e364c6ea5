//! One report for many tables: what was compared, what was not, and the verdict on it all.

mod comment;
mod gather;
mod json;
pub(super) mod junit;
mod lines;
mod pages;
mod settings;
mod terminal;

use chrono::{DateTime, SecondsFormat, Utc};

use super::{Format, Subject};
use crate::discover::{Flaw, TableStructure};
use crate::model::Report;

pub(in crate::cli) use gather::{Examined, samples_for_each};

/// What makes the verdict.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::cli) enum Gate {
    /// The target has every table and row of the source.
    Equality,
    /// Each pair is within its SLO.
    Slo,
    /// Nothing at all differs or is left unchecked, unless the user has named it.
    Cutover,
    /// Each dbt model is as in production: none is new, and no row, column or type has changed.
    Unchanged,
}

pub(in crate::cli) struct Whole {
    gate: Gate,
    during: [DateTime<Utc>; 2],
    /// What holds for all tables, by label.
    settings: Vec<(String, String)>,
    tables: Vec<Compared>,
    missing: Vec<String>,
    /// Each with what is said of it.
    extra: Vec<(String, String)>,
    gaps: Vec<Gap>,
    flaws: Vec<(String, Flaw)>,
    /// They become flaws at the end.
    structures: Vec<(String, TableStructure)>,
}

struct Compared {
    name: String,
    subject: Subject,
    settings: Vec<(String, String)>,
    /// Empty if it failed.
    report: Report,
    error: Option<String>,
    /// Why it does not pass, besides what its counts say.
    reasons: Vec<String>,
    is_wrong: bool,
    is_in_doubt: bool,
    has_key: bool,
}

/// A table, a column or a part of the structure that was not compared.
struct Gap {
    table: String,
    column: Option<String>,
    reason: String,
    cause: Cause,
}

#[derive(Clone, Copy, PartialEq)]
enum Cause {
    /// The user has named it.
    Excluded,
    /// It has no partner, which only a cut-over minds.
    Unpaired,
    /// It could not be read or confirmed, which only a cut-over needs.
    Unread,
    /// It qualifies a result, and changes none.
    Remark,
    /// It may hide a table.
    Doubt,
    Failure,
    /// A failure that was found without a database, so its reason holds no value and no address.
    Unfit,
}

impl Whole {
    pub fn new(gate: Gate) -> Self {
        Self {
            gate,
            during: [Utc::now(); 2],
            settings: Vec::new(),
            tables: Vec::new(),
            missing: Vec::new(),
            extra: Vec::new(),
            gaps: Vec::new(),
            flaws: Vec::new(),
            structures: Vec::new(),
        }
    }

    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Html => pages::html(self),
            Format::Markdown => pages::markdown(self),
            Format::Junit => junit::junit(self),
            Format::Json | Format::Csv => json::json(self),
        }
    }

    /// Each pair of tables, with its name.
    pub fn tables(&self) -> impl Iterator<Item = (&str, &Subject, &Report)> {
        (self.tables.iter()).map(|it| (it.name.as_str(), &it.subject, &it.report))
    }

    /// The tables that could not be compared, each with the reason.
    pub fn failures(&self) -> impl Iterator<Item = (&str, &str)> {
        let failed = self
            .gaps
            .iter()
            .filter(|it| matches!(it.cause, Cause::Failure | Cause::Unfit));
        failed.map(|it| (it.table.as_str(), it.reason.as_str()))
    }

    fn times(&self) -> [String; 2] {
        (self.during).map(|time| time.to_rfc3339_opts(SecondsFormat::Secs, true))
    }
}
