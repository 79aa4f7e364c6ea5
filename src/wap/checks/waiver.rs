//! Which failures an approval covers: the one that the approver saw, and rows that were approved before.

use super::offenders::Offenders;
use super::{Subject, judge, run};
use crate::config::audit::{Check, Demand};
use crate::lake::iceberg::Scan;
use crate::lake::{self, Dataset};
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
    let table = &subject.tables.table;
    let name = waiver_name(
        &table
            .metadata
            .table_uuid
            .clone()
            .unwrap_or(table.to_string()),
        &digest,
    );
    let earlier: Vec<Offence> = subject.auditor.journal.waivers(&name).await?;
    let seen = seen.filter(|seen| seen.status != Status::Passed);
    let waived = seen.map(|seen| seen.offence.clone()).unwrap_or_default();
    let offenders =
        |more: Offence| Offenders::new([&earlier[..], &[more]].concat(), subject.audit.samples);
    let (mut result, tolerated) = judge(check, &digest, subject, offenders(waived.clone())).await;
    if !result.holds() {
        result.offence = Offence::default();
        return Ok(result);
    }

    let unseen = result.offence.beyond(&waived);
    let was_seen = match seen {
        // An error has no offence, and neither has a hold from before state schema 4.
        Some(seen) if waived.is_empty() => {
            [seen.status, result.status] == [Status::Error; 2] || seen.detail == result.detail
        }
        _ => unseen.is_empty() && !result.offence.is_empty(),
    };
    if was_seen {
        return Ok(CheckResult {
            status: Status::Waived,
            ..result
        });
    }
    if earlier.is_empty() || unseen.is_empty() {
        return Ok(result);
    }
    let Some(published) = offence_of_main(check, subject).await else {
        return Ok(result);
    };
    // Once approved rows are repaired or rolled back, a write that brings them again is to blame.
    let unapproved = match earlier
        .iter()
        .any(|it| result.offence.beyond(it).is_empty())
    {
        true => Offence::default(),
        false => earlier
            .iter()
            .fold(unseen.clone(), |rest, it| rest.beyond(it)),
    };
    let to_blame = unapproved.weight() + unseen.beyond(&unapproved).beyond(&published).weight();
    if to_blame
        <= if seen.is_some() && !waived.is_empty() {
            0
        } else {
            tolerated
        }
    {
        result.status = Status::Waived;
        if waived.is_empty() {
            result.offence = Offence::default();
            if to_blame == 0 {
                (result.columns, result.rows) = Default::default();
                result.detail += "; these rows were approved before, and are already published";
            } else {
                result.detail +=
                    "; without those that were approved before, it is within the limit";
            }
        }
    } else if earlier.iter().any(Offence::lacks_parts) {
        // Too many were approved to tell them from the new ones, which are the ones to show.
        let (again, _) = judge(check, &digest, subject, offenders(published)).await;
        (result.columns, result.rows) = (again.columns, again.rows);
    }
    Ok(result)
}

/// Audits of one table share what is approved of the same check.
pub(in crate::wap) fn waiver_name(table: &str, digest: &str) -> String {
    format!("{table} {digest}")
}

/// `None` if that would say nothing of whose fault the write's offence is.
async fn offence_of_main(check: &Check, subject: &Subject<'_>) -> Option<Offence> {
    let find = async |rows: Scan| {
        let found = run(
            &check.demand,
            &subject.with_staged(rows),
            Offenders::new(Vec::new(), 0),
        )
        .await;
        Some(found.ok()?.offence)
    };
    let work = async {
        let tables = &subject.tables;
        let (staged, published) = (tables.staged().await.ok()?, tables.published().await.ok()?);
        let names_rows = match &check.demand {
            Demand::NotNull(_)
            | Demand::Unique(_)
            | Demand::Matches { .. }
            | Demand::Freshness { .. } => true,
            // A sum or a first row can stay the same while more rows go wrong. So can the columns
            // that a query selects, if the write puts one bad row in the place of another.
            Demand::Sql(sql) => {
                lake::is_row_by_row(sql, &**tables, subject.zone())
                    .await
                    .ok()?
                    && (published.unlike(&staged).parts() == 0
                        || find(staged.beyond(&published)).await?.is_empty())
            }
            Demand::RowCount(_) | Demand::Changes(_) | Demand::Command(_) => false,
        };
        find(names_rows.then_some(published)?).await
    };
    tokio::time::timeout(subject.audit.timeout, work)
        .await
        .ok()?
}
