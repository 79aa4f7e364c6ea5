//! The report as JSON. These field names are part of the interface.

use indexmap::IndexMap;
use serde::Serialize;

use super::lines::Status;
use super::{Cause, Gate, Whole};
use crate::discover::Flaw;
use crate::model::{Outcome, Report};

type Settings<'a> = IndexMap<&'a str, &'a str>;

#[derive(Serialize)]
struct Document<'a> {
    format: u32,
    outcome: Outcome,
    /// Null unless it is about a cut-over.
    go: Option<bool>,
    verdict: String,
    started: String,
    finished: String,
    version: &'static str,
    settings: Settings<'a>,
    missing_tables: &'a [String],
    extra_tables: Vec<&'a str>,
    not_compared: Vec<NotCompared<'a>>,
    structure: Vec<Finding<'a>>,
    tables: Vec<Table<'a>>,
}

#[derive(Serialize)]
struct NotCompared<'a> {
    table: &'a str,
    column: Option<&'a str>,
    reason: &'a str,
    excluded: bool,
}

#[derive(Serialize)]
struct Finding<'a> {
    table: &'a str,
    #[serde(flatten)]
    flaw: &'a Flaw,
    counts: bool,
}

#[derive(Serialize)]
struct Table<'a> {
    table: &'a str,
    source_table: &'a str,
    target_table: &'a str,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    settings: Settings<'a>,
    passed: bool,
    reasons: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
    #[serde(flatten)]
    report: &'a Report,
}

fn settings(settings: &[(String, String)]) -> Settings<'_> {
    settings
        .iter()
        .map(|(label, value)| (&**label, &**value))
        .collect()
}

pub(super) fn json(whole: &Whole) -> String {
    let ([started, finished], outcome) = (whole.times(), whole.outcome());
    let is_cutover = whole.gate == Gate::Cutover;
    let not_compared = whole.gaps.iter().map(|gap| NotCompared {
        table: &gap.table,
        column: gap.column.as_deref(),
        reason: &gap.reason,
        excluded: gap.cause == Cause::Excluded,
    });
    let structure = whole.flaws.iter().map(|(table, flaw)| Finding {
        table,
        flaw,
        counts: is_cutover && flaw.counts(),
    });
    let tables = whole.tables.iter().map(|it| Table {
        table: &it.name,
        source_table: &it.subject.tables.source,
        target_table: &it.subject.tables.target,
        settings: settings(&it.settings),
        passed: it.status() == Status::Passed,
        reasons: &it.reasons,
        error: it.error.as_deref(),
        report: &it.report,
    });
    crate::cli::report::json(&Document {
        format: 1,
        outcome: whole.outcome_of_rows(),
        go: is_cutover.then_some(outcome == Outcome::Equal),
        verdict: whole.headline(),
        started,
        finished,
        version: env!("CARGO_PKG_VERSION"),
        settings: settings(&whole.settings),
        missing_tables: &whole.missing,
        extra_tables: whole.extra.iter().map(|it| it.0.as_str()).collect(),
        not_compared: not_compared.collect(),
        structure: structure.collect(),
        tables: tables.collect(),
    })
}
