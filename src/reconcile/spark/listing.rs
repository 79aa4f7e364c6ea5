//! The rows that must be seen whole: those in doubt, and those that are to be listed.

use super::pairs::{EQUAL, IN_DOUBT};
use super::session::{Fetched, Session};
use crate::compare::RowPair;
use crate::model::{Error, ErrorKind, Result, Value, pair_rows};
use crate::reconcile::Listener;
use crate::reconcile::plan::Plan;
use crate::reconcile::report::ReportBuilder;

/// The rows in doubt under one key are held at once.
const MOST_BYTES_OF_A_KEY: usize = 512 << 20;

/// Counts the rows in doubt, and gives a listener every differing row.
pub(super) async fn go_through(
    session: &mut Session<'_>,
    report: &mut ReportBuilder<'_>,
    mut listener: Option<Listener<'_>>,
) -> Result<()> {
    let (plan, width) = (session.plan, session.plan.layout.key_width);
    let condition = match listener {
        Some(_) => format!("state <> {EQUAL}"),
        None => format!("state = {IN_DOUBT}"),
    };
    let mut settle = |group: Fetched| -> Result<()> {
        let (mut equal, mut differs) = (group.rows.source.len() as u64, false);
        judge(plan, &group, |pair| {
            (equal, differs) = (equal - u64::from(pair.source.is_some()), true);
            if group.in_doubt {
                report.add(pair, group.rows.iter().all(|rows| !rows.is_empty()));
            }
            listener.as_mut().map_or(Ok(()), |listener| listener(pair))
        })?;
        if group.in_doubt {
            report.rows.unchanged += equal;
            report.repeated_keys += u64::from(differs && group.is_repeated);
        }
        Ok(())
    };
    let (mut held, mut bytes) = (None::<Fetched>, 0);
    let all = session.each_pair(&condition, None, |next| match &mut held {
        Some(group) if next.in_doubt && key(group, width) == key(&next, width) => {
            let rows = next.rows.iter().flatten();
            bytes += rows.map(|row| Value::weight(row)).sum::<usize>();
            if bytes > MOST_BYTES_OF_A_KEY {
                return Err(Error::invalid(
                    "too many differing rows share one key; choose a key that tells rows apart",
                ));
            }
            group.rows.source.extend(next.rows.source);
            group.rows.target.extend(next.rows.target);
            Ok(())
        }
        _ => {
            bytes = 0;
            held.replace(next).map_or(Ok(()), &mut settle)
        }
    });
    all.await?;
    held.map_or(Ok(()), settle)
}

fn key(fetched: &Fetched, width: usize) -> Option<&[Value]> {
    let row = fetched.rows.iter().flatten().next()?;
    Some(&row[..width])
}

/// Hands on the rows that differ by the model's rules.
pub(super) fn judge(
    plan: &Plan,
    fetched: &Fetched,
    mut take: impl FnMut(&RowPair<'_>) -> Result<()>,
) -> Result<()> {
    let mismatches = pair_rows(plan.layout.compared_rules(), &fetched.rows);
    if mismatches.is_empty() && !fetched.in_doubt {
        return Err(Error::new(
            ErrorKind::Query,
            "Spark took equal rows for different, so its counts cannot be trusted; leave out --engine",
        ));
    }
    mismatches.iter().try_for_each(|mismatch| {
        take(&RowPair {
            kind: mismatch.kind(),
            source: mismatch.rows.source.map(|at| &fetched.rows.source[at][..]),
            target: mismatch.rows.target.map(|at| &fetched.rows.target[at][..]),
            differing: &mismatch.columns,
        })
    })
}
