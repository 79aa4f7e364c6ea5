//! What is kept of each audit and decision. Its JSON form is stored, and is part of the interface.

use std::fmt;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::offence::Offence;
use crate::config::Audit;
use crate::store::Journal;

/// The names of an audit's totals, beside one for each [`Outcome`].
pub(crate) mod totals {
    pub const WARNINGS: &str = "warnings";
    pub const CHECK_MILLISECONDS: &str = "check_milliseconds";
}

/// What a writer has staged.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Write {
    /// The snapshot with this `wap.id`.
    Id(String),
    Branch(String),
}

/// Snapshot ids are text, since JavaScript and jq would round them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Record {
    pub time: DateTime<Utc>,
    pub audit: String,
    pub table: String,
    /// Tells it from a table that is made later under its name.
    pub table_uuid: Option<String>,
    /// Absent from the rollback of snapshots that were not staged.
    #[serde(flatten)]
    pub write: Option<Write>,
    pub outcome: Outcome,
    /// The staged snapshot.
    pub snapshot: Option<String>,
    /// Where main was.
    pub main: Option<String>,
    /// Where it was moved to.
    pub new_main: Option<String>,
    pub by: Option<String>,
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub refused: bool,
    /// The other audits of the same write.
    #[serde(default)]
    pub together_with: Vec<String>,
    pub checks: Vec<CheckResult>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Passed,
    Held,
    Approved,
    Published,
    Discarded,
    RolledBack,
    /// The write was refused, or the writer of `wap run` failed, staged nothing or wrote to main.
    Failed,
    /// There was nothing to do. It is reported, and not kept.
    Unchanged,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CheckResult {
    pub name: String,
    /// Of its settings and the table's schema. An approval carries no result over a change of either.
    pub digest: String,
    pub blocking: bool,
    pub status: Status,
    /// What it found, or why it could not run.
    pub detail: String,
    pub columns: Vec<String>,
    /// The first offending rows; `None` is NULL.
    pub rows: Vec<Vec<Option<String>>>,
    pub seconds: f64,
    /// What an approval of it would waive.
    #[serde(default, skip_serializing_if = "Offence::is_empty")]
    pub offence: Offence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Passed,
    Failed,
    /// It could not run.
    Error,
    Waived,
}

pub(crate) struct Approval {
    pub reason: String,
    /// The snapshot that the approver has seen held.
    pub snapshot: Option<String>,
    /// The [`Record::failures`] that the approver has seen.
    pub failures: Option<String>,
}

impl Write {
    /// `id` or `branch`, and its value.
    pub fn parts(&self) -> (&'static str, &str) {
        match self {
            Self::Id(id) => ("id", id),
            Self::Branch(name) => ("branch", name),
        }
    }
}

impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, name) = self.parts();
        write!(f, "{kind} {name}")
    }
}

impl Outcome {
    pub const KEPT: [Self; 7] = [
        Self::Passed,
        Self::Held,
        Self::Approved,
        Self::Published,
        Self::Discarded,
        Self::RolledBack,
        Self::Failed,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Held => "held",
            Self::Approved => "approved",
            Self::Published => "published",
            Self::Discarded => "discarded",
            Self::RolledBack => "rolled_back",
            Self::Failed => "failed",
            Self::Unchanged => "unchanged",
        }
    }
}

impl CheckResult {
    pub fn holds(&self) -> bool {
        self.blocking && matches!(self.status, Status::Failed | Status::Error)
    }

    pub fn warns(&self) -> bool {
        !self.blocking && self.status != Status::Passed
    }

    pub fn verdict(&self) -> &'static str {
        match self.status {
            Status::Passed => "passed",
            _ if self.warns() => "warning",
            Status::Failed => "failed",
            Status::Error => "error",
            Status::Waived => "waived",
        }
    }
}

impl Record {
    /// An audit's held writes, oldest first, each with the time since which it is held.
    pub async fn holds(
        journal: &Journal,
        audit: &Audit,
    ) -> anyhow::Result<Vec<(DateTime<Utc>, Self)>> {
        let damaged = |time, subject: String| {
            tracing::error!(
                table = "rowdrift_wap_holds",
                audit = audit.name,
                write = subject,
                "a record is damaged"
            );
            let write = subject.split_once(' ').map(|(kind, name)| match kind {
                "id" => Write::Id(name.to_owned()),
                _ => Write::Branch(name.to_owned()),
            });
            Self {
                time,
                ..Self::new(audit, write, Outcome::Held)
            }
            .because("the record of why it is held is damaged")
        };
        let holds = journal.holds(&audit.name).await?.into_iter();
        Ok(holds
            .map(|(since, subject, record)| {
                (since, record.unwrap_or_else(|| damaged(since, subject)))
            })
            .collect())
    }

    pub(super) fn new(audit: &Audit, write: Option<Write>, outcome: Outcome) -> Self {
        Self {
            time: Utc::now(),
            audit: audit.name.clone(),
            table: audit.table.clone(),
            table_uuid: None,
            write,
            outcome,
            snapshot: None,
            main: None,
            new_main: None,
            by: None,
            reason: None,
            refused: false,
            together_with: Vec::new(),
            checks: Vec::new(),
        }
    }

    /// The write cannot be published, so no approval and no other check can help.
    #[cfg(feature = "lake")]
    pub(super) fn refused(self, reason: impl Into<String>) -> Self {
        Self {
            refused: true,
            ..self.because(reason)
        }
    }

    pub fn because(mut self, reason: impl Into<String>) -> Self {
        self.reason = Some(reason.into());
        self
    }

    pub fn is_about(&self, write: &Write) -> bool {
        self.write.as_ref() == Some(write)
    }

    /// The record that follows this decision once it has been carried out.
    pub(super) fn published_as(self, snapshot: i64) -> Self {
        Self {
            time: Utc::now(),
            outcome: Outcome::Published,
            new_main: Some(snapshot.to_string()),
            checks: Vec::new(),
            ..self
        }
    }

    /// Whether a blocking check has this status.
    pub fn has(&self, status: Status) -> bool {
        let mut checks = self.checks.iter();
        checks.any(|check| check.blocking && check.status == status)
    }

    /// What an approval would waive, as `DIGEST:STATUS:OFFENCE,...`.
    pub fn failures(&self) -> String {
        let failed = self.checks.iter().filter(|check| check.holds());
        let failed = failed.map(|check| match check.offence.is_empty() {
            true => format!("{}:{}", check.digest, check.verdict()),
            false => format!(
                "{}:{}:{:x}",
                check.digest,
                check.verdict(),
                check.offence.sum()
            ),
        });
        Vec::from_iter(failed).join(",")
    }

    /// What it is about, such as `id stream-7`.
    pub fn subject(&self) -> String {
        let write = self.write.as_ref();
        write.map_or_else(|| "main".to_owned(), Write::to_string)
    }

    /// Why it came out as it did, on one line and without a value from any row.
    pub fn explanation(&self) -> String {
        let remarkable = self.checks.iter();
        let remarkable = remarkable.filter(|check| check.status != Status::Passed);
        let checks = remarkable.map(|check| format!("{}: {}", check.name, check.verdict()));
        Vec::from_iter(self.reason.clone().into_iter().chain(checks)).join("; ")
    }
}
