//! Which failures an approval covers: the one that the approver saw, and rows that were approved before.

use super::offenders::Offenders;
use super::{Subject, judge, run};
use crate::config::audit::{Check, Demand};
use crate::lake;
use crate::wap::offence::Offence;
use crate::wap::{CheckResult, Record, Status};

/// The hold that is being approved.
#[derive(Clone, Copy)]
pub(in crate::wap) struct Approved<'a> {
    pub hold: &'a Record,
    pub has_main_moved: bool,
}

/// Runs a check, unless the approval has its result for this very state.
pub(super) async fn settle(
    check: &Check,
    subject: &Subject<'_>,
    approved: Option<Approved<'_>>,
) -> anyhow::Result<CheckResult> {
    let digest = check.digest(subject.tables.table.metadata.current_schema_id);
    let seen = approved.and_then(|it| it.hold.checks.iter().find(|seen| seen.digest == digest));
    if let (
        Some(seen),
        Some(Approved {
            has_main_moved: false,
            ..
        }),
    ) = (seen, approved)
    {
        let status = if seen.holds() {
            Status::Waived
        } else {
            seen.status
        };
        return Ok(CheckResult {
            status,
            seconds: 0.0,
            ..seen.clone()
        });
    }
    let earlier = subject
        .auditor
        .journal
        .waiver(&subject.audit.name, &digest)
        .await?;
    let earlier: Offence = earlier.unwrap_or_default();
    let seen = seen.filter(|seen| seen.status != Status::Passed);
    let waived = seen.map(|seen| seen.offence.clone()).unwrap_or_default();
    let offenders = Offenders::new(vec![earlier.clone(), waived.clone()], subject.audit.samples);
    let mut result = judge(check, digest, subject, offenders).await;
    if !result.holds() {
        result.offence = Offence::default();
        return Ok(result);
    }

    let is_error_again = |seen: &CheckResult| [seen.status, result.status] == [Status::Error; 2];
    let unseen = result.offence.beyond(&waived);
    let was_seen = match seen {
        // An error has no offence, and neither has a hold from before state schema 4.
        Some(seen) if waived.is_empty() => is_error_again(seen) || seen.detail == result.detail,
        _ => unseen.is_empty() && !result.offence.is_empty(),
    };
    let is_covered = |offence: &Offence| !offence.is_empty() && offence.beyond(&earlier).is_empty();
    if was_seen {
        result.status = Status::Waived;
    } else if (is_covered(&result.offence) || is_covered(&unseen))
        && is_published(&unseen, check, subject).await
    {
        result.status = Status::Waived;
        if waived.is_empty() {
            result.detail += "; approved before, and already published";
            (result.offence, result.columns, result.rows) = Default::default();
        }
    }
    Ok(result)
}

/// Whether main has these rows too. Once they are repaired or rolled back, a write that brings them again is to blame.
async fn is_published(offence: &Offence, check: &Check, subject: &Subject<'_>) -> bool {
    let published = subject.as_published();
    let find = async {
        let names_rows = match &check.demand {
            Demand::NotNull(_) | Demand::Unique(_) | Demand::Matches { .. } => true,
            // A sum or a first row can stay the same while more rows go wrong.
            Demand::Sql(sql) => lake::is_row_by_row(sql, &*published.tables, subject.zone())
                .await
                .ok()?,
            Demand::RowCount(_)
            | Demand::Freshness { .. }
            | Demand::Changes(_)
            | Demand::Command(_) => false,
        };
        names_rows.then_some(())?;
        run(&check.demand, &published, Offenders::new(Vec::new(), 0))
            .await
            .ok()
    };
    let found = tokio::time::timeout(subject.audit.timeout, find)
        .await
        .ok()
        .flatten();
    found.is_some_and(|found| offence.beyond(&found.offence).is_empty())
}
