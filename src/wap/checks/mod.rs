//! The checks. Each looks at the state that publishing would give, never at the staged snapshot alone.

mod command;
mod comparisons;
mod freshness;
mod not_null;
mod offenders;
mod queries;
mod row_count;
mod rows;
mod subject;
mod waiver;

use std::panic::AssertUnwindSafe;
use std::time::Instant;

use futures::FutureExt;

use offenders::Offenders;
pub(super) use subject::Subject;
pub(super) use waiver::{Approved, waiver_name};

use super::candidate::Candidate;
use super::offence::Offence;
use super::{Auditor, CheckResult, Status, Write};
use crate::config::Audit;
use crate::config::audit::{Check, Demand};
use crate::lake::iceberg::Table;
use crate::model::{Error, ErrorKind, Result, format_age};
use crate::text::shorten;

/// A kept value is there to be looked at. A document or an image would only fill the state.
const VALUE_LIMIT: usize = 1_000;

type Row = Vec<Option<String>>;

#[derive(Default)]
struct CheckFinding {
    passed: bool,
    /// It holds no value from any row, so it may go into an alert.
    detail: String,
    columns: Vec<String>,
    rows: Vec<Row>,
    offence: Offence,
    tolerated: u64,
}

impl CheckFinding {
    fn new(passed: bool, detail: impl Into<String>) -> Self {
        Self {
            passed,
            detail: detail.into(),
            ..Self::default()
        }
    }

    /// It has failed in this way, by this much.
    fn missing(mut self, limit: &str, by: u64) -> Self {
        self.passed = false;
        self.offence.add(limit, by, &[]);
        self
    }

    fn showing(self, columns: Vec<String>, rows: Vec<Row>) -> Self {
        if self.passed || rows.is_empty() {
            return self;
        }
        Self {
            columns,
            rows,
            ..self
        }
    }
}

/// One that fails stops no other.
pub(super) async fn run_all(
    subject: &Subject<'_>,
    approved: Option<Approved<'_>>,
) -> anyhow::Result<Vec<CheckResult>> {
    let mut results = Vec::new();
    for check in &subject.audit.checks {
        results.push(waiver::settle(check, subject, approved).await?);
    }
    Ok(results)
}

/// The result, and the weight of offence that the check would have passed.
async fn judge(
    check: &Check,
    digest: &str,
    subject: &Subject<'_>,
    offenders: Offenders,
) -> (CheckResult, u64) {
    let (started, timeout) = (Instant::now(), subject.audit.timeout);
    let run = AssertUnwindSafe(run(&check.demand, subject, offenders)).catch_unwind();
    let unable = |cause: String| (Status::Error, CheckFinding::new(false, cause));
    let (status, mut finding) = match tokio::time::timeout(timeout, run).await {
        Ok(Ok(Ok(finding))) if finding.passed => (Status::Passed, finding),
        Ok(Ok(Ok(finding))) => (Status::Failed, finding),
        Ok(Ok(Err(error))) if subject.audit.samples == 0 && may_quote_a_row(check, &error) => {
            tracing::warn!(check = check.name, %error, "a check could not run");
            unable("its SQL failed; the log has the cause, which may quote a row".to_owned())
        }
        Ok(Ok(Err(error))) => unable(shorten(&error.to_string(), VALUE_LIMIT)),
        Ok(Err(_)) => unable("it crashed, which is a bug in rowdrift".to_owned()),
        Err(_) => unable(format!("it passed its timeout of {}", format_age(timeout))),
    };
    for value in finding.rows.iter_mut().flatten().flatten() {
        *value = shorten(value, VALUE_LIMIT);
    }
    let result = CheckResult {
        name: check.name.clone(),
        digest: digest.to_owned(),
        blocking: check.blocking,
        status,
        detail: finding.detail,
        columns: finding.columns,
        rows: finding.rows,
        offence: finding.offence,
        seconds: started.elapsed().as_secs_f64(),
    };
    (result, finding.tolerated)
}

/// A cast that fails names the value.
fn may_quote_a_row(check: &Check, error: &Error) -> bool {
    matches!(check.demand, Demand::Sql(_) | Demand::Matches { .. })
        && matches!(error.kind(), ErrorKind::Query | ErrorKind::Invalid)
}

async fn run(demand: &Demand, subject: &Subject<'_>, offenders: Offenders) -> Result<CheckFinding> {
    match demand {
        Demand::RowCount(limits) => row_count::check(limits, subject).await,
        Demand::NotNull(names) => not_null::not_null(names, subject, offenders).await,
        Demand::Unique(names) => queries::unique(names, subject, offenders).await,
        Demand::Freshness { column, max_age } => {
            freshness::freshness(column, *max_age, subject).await
        }
        Demand::Matches {
            comparison,
            max_difference,
        } => comparisons::matches(comparison, *max_difference, subject, offenders).await,
        Demand::Changes(limits) => comparisons::changes(limits, subject).await,
        Demand::Sql(sql) => queries::sql(sql, subject, offenders).await,
        Demand::Command(words) => command::check(words, subject).await,
    }
}

/// Runs the checks on a table that has these columns and no rows, to see whether they can run.
pub(super) async fn inspect(auditor: &Auditor<'_>, audit: &Audit, table: &Table) -> Result<()> {
    let (write, empty) = (Write::Id(String::new()), Candidate::default());
    let subject = Subject::new(auditor, audit, &write, table, &empty);
    for check in &audit.checks {
        match &check.demand {
            Demand::Command(words) => command::inspect(words, &subject),
            Demand::Matches { comparison, .. } => comparisons::inspect(comparison, &subject).await,
            demand => run(demand, &subject, Offenders::new(Vec::new(), 0))
                .await
                .map(drop),
        }
        .map_err(|error| error.at(&check.name))?;
    }
    Ok(())
}
