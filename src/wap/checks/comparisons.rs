//! `matches` and `changes`: the candidate against its source, and against what is published.

use std::sync::Arc;

use indicatif::HumanCount;

use super::rows::count;
use super::{CheckFinding, Offenders, Row, Subject};
use crate::compare::{Options, RowPair};
use crate::config::audit::Changes;
use crate::config::{Comparison, Share};
use crate::connect::SideOptions;
use crate::diagnose::Disclosure;
use crate::diff::{Diff, YoungRows};
use crate::lake::{Dataset, stoppable};
use crate::model::{
    CauseKind, Cells, Difference, Error, ErrorKind, Kind, Outcome, Report, Result, Sides,
};
use crate::reconcile::{Input, Reconcile};
use crate::text::{cell, counted, percent};
use crate::verdict::Standing;

const CAUSES_NAMED: usize = 3;

fn diff(comparison: &Comparison, subject: &Subject<'_>) -> Diff {
    let staged = subject.database().with_catalog(subject.tables.clone());
    let mut diff = (comparison.diff(subject.auditor.config)).samples(0);
    diff.tables.target = staged.table("staged");
    diff.purpose.young_rows = YoungRows::NeverCopied;
    // The causes go into alerts.
    diff.purpose.disclosure =
        Some(Disclosure::with_samples(subject.audit.samples).min(Disclosure::Keys));
    diff
}

pub(super) async fn inspect(comparison: &Comparison, subject: &Subject<'_>) -> Result<()> {
    diff(comparison, subject).inspect().await.map(drop)
}

pub(super) async fn matches(
    comparison: &Comparison,
    max_difference: Share,
    subject: &Subject<'_>,
    mut offenders: Offenders,
) -> Result<CheckFinding> {
    let mut run = diff(comparison, subject).start();
    while let Some(finding) = run.next_finding().await {
        if finding.standing() != Standing::InFlight {
            let rows = finding
                .differences()
                .map(|it| row(&it, &it.kind.to_string()));
            offenders.add(
                &finding.difference_digest(),
                finding.counts().different(),
                rows,
            );
        }
    }
    let report = run.finish().await?;
    for column in &report.absent_columns {
        offenders.add(&format!("absent {column}"), 1, []);
    }
    // A staged write never catches up, so what was not seen right is wrong.
    let rows = report.rows;
    let different = rows.different() + rows.unverified;
    let total = rows.unchanged + different;
    let [changed, missing, extra] = [rows.changed, rows.missing, rows.extra].map(HumanCount);
    let mut detail = format!(
        "{} of {} differ: {changed} changed, {missing} missing, {extra} extra",
        percent(different as f64 / total.max(1) as f64),
        counted(total, "row", "rows"),
    );
    if rows.unverified > 0 {
        detail += &format!(", {} unverified", HumanCount(rows.unverified));
    }
    let differs = max_difference.is_exceeded_by(different, total);
    if differs {
        detail += &format!(", above the max_difference of {max_difference}");
    }
    if !report.absent_columns.is_empty() {
        detail += &format!("; the table lacks {}", report.absent_columns.join(", "));
    }
    if rows.in_flight > 0 {
        let excused = counted(rows.in_flight, "more is", "more are");
        detail += &format!("; {excused} excused, as changed in the source within min_age");
    }
    let is_unseen = rows.in_flight > 0 && rows.unchanged == 0;
    if is_unseen {
        detail += ", but no row was seen equal";
        offenders.add("unseen", rows.in_flight, []);
    }
    let passed = !differs && !is_unseen && report.absent_columns.is_empty();
    if differs {
        detail += &causes(&report, |_| true);
    }
    let is_only_rows = !is_unseen && report.absent_columns.is_empty();
    Ok(CheckFinding {
        tolerated: if is_only_rows {
            max_difference.of(total)
        } else {
            0
        },
        ..offenders.finding(passed, detail, columns(&report.key))
    })
}

pub(super) async fn changes(limits: &Changes, subject: &Subject<'_>) -> Result<CheckFinding> {
    let (tables, samples) = (&subject.tables, subject.audit.samples);
    let (published, staged) = (tables.published().await?, tables.staged().await?);
    // Equal rows pair first, so a file that both sides share cannot change the answer.
    let sides = Sides::new(published.unlike(&staged), staged.unlike(&published));
    let only_adds = sides.source.parts() == 0;
    let inputs = sides.map(|scan| Input {
        dataset: Arc::new(scan),
        zone: subject.zone(),
        options: SideOptions::default(),
    });
    let options = Options {
        key: limits.key.clone(),
        ignore: limits.ignore.clone(),
        samples: Some(0),
        ..Options::default()
    };
    let reconcile = Reconcile::new(inputs, &options).await?;
    if only_adds {
        return Ok(CheckFinding::new(true, "no published row is touched"));
    }
    let total = count(Arc::new(published)).await?;
    let judged = [
        (Kind::Missing, "dropped", limits.max_dropped),
        (Kind::Changed, "changed", limits.max_changed),
    ];
    stoppable(move |stop| {
        let report = complete(reconcile.run(stop, None)?)?;
        let rows = report.rows;
        let (mut facts, mut offending) = (Vec::new(), Vec::new());
        for ((kind, verb, limit), count) in judged.into_iter().zip([rows.missing, rows.changed]) {
            let share = percent(count as f64 / total.max(1) as f64);
            facts.push(format!("{} {verb} ({share})", HumanCount(count)));
            if let Some(limit) = limit.filter(|limit| limit.is_exceeded_by(count, total)) {
                facts.push(format!("above the max_{verb} of {limit}"));
                offending.push((kind, verb, count));
            }
        }
        let published = counted(total, "published row", "published rows");
        let mut detail = format!("of {published}, {}", facts.join(", "));
        if !offending.is_empty() {
            // New rows offend nobody, and the files that both sides share were not read.
            let places = [
                CauseKind::HardDeletes,
                CauseKind::KeyRange,
                CauseKind::TimeRange,
                CauseKind::Segment,
            ];
            detail += &causes(&report, |it| !places.contains(&it));
        }
        let mut finding = CheckFinding::new(offending.is_empty(), detail);
        for &(_, verb, count) in &offending {
            finding.offence.add_share(verb, count, total);
        }
        if finding.passed || samples == 0 {
            return Ok(finding);
        }
        // A report's own samples might all be of new rows, which offend nobody.
        let mut found = Vec::new();
        let mut collect = |pair: &RowPair<'_>| {
            if let Some((_, verb, _)) = offending
                .iter()
                .find(|it| it.0 == pair.kind && found.len() < samples)
            {
                found.push(row(&reconcile.difference(pair), verb));
            }
            Ok(())
        };
        let report = reconcile.run(stop, Some(&mut collect))?;
        Ok(finding.showing(columns(&report.key), found))
    })
    .await
}

fn causes(report: &Report, is_wanted: impl Fn(CauseKind) -> bool) -> String {
    let wanted = report.causes.iter().filter(|it| is_wanted(it.kind));
    let texts = wanted
        .take(CAUSES_NAMED)
        .map(|it| format!("; cause: {}", it.text));
    texts.collect()
}

/// Counts that are only lower bounds must not pass a check.
fn complete(report: Report) -> Result<Report> {
    if report.outcome == Outcome::Incomplete {
        let message = "the comparison stopped before its end";
        return Err(Error::new(ErrorKind::Interrupted, message));
    }
    Ok(report)
}

fn columns(key: &[String]) -> Vec<String> {
    [key, &["(difference)".to_owned()]].concat()
}

/// Its key, and then `kind` with its changed values.
fn row(difference: &Difference, kind: &str) -> Row {
    let changes = difference.columns.iter().map(|name| {
        let value = |cells: &Option<Cells>| {
            cell(cells.as_ref().and_then(|cells| cells.get(name)?.as_deref()))
        };
        let [before, after] = [&difference.source, &difference.target].map(value);
        format!(" {name}: {before} → {after}")
    });
    let told = format!("{kind}{}", Vec::from_iter(changes).join(","));
    [&difference.key[..], &[Some(told)]].concat()
}
