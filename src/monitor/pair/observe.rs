//! Runs the diff engine for a pair.

use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use chrono::Utc;
use futures::FutureExt;

use super::causes::RunEvidence;
use super::state::Observation;
use crate::config::{Config, Pair, RunKind};
use crate::diff::{Bookmark, Diff, Event, Finding, Lookout, Run};
use crate::model::{Difference, Error, ErrorKind, Key, Result, format_age};
use crate::monitor::Time;
use crate::monitor::ledger::{Leads, Sighting, Sightings};
use crate::text::{shorten, skip_common_start};

/// A kept value is there to be looked at. A document or an image would only fill the state.
const KEPT_VALUE_LIMIT: usize = 1_000;

/// The engine, set up for one of the daemon's runs.
pub(super) fn diff_for_run(pair: &Pair, kind: RunKind, config: &Config, watched: Vec<Key>) -> Diff {
    let mut diff = pair.comparison.diff(config).samples(0);
    diff.purpose.watched = watched.into();
    diff.purpose.keys_only = kind == RunKind::KeySweep;
    diff.purpose.keeps_evidence = true;
    // The ledger does the watching.
    diff.options.recheck = Duration::ZERO;
    if kind != RunKind::Scheduled {
        diff.options.max_age = None;
        // All sweeps together leave a connection free for the runs that are due every few minutes.
        let [source, target] = (pair.comparison.sides()).map(|side| {
            config.connections[&side.connection]
                .database
                .max_connections()
        });
        let share = ((source.min(target) - 1) / config.max_concurrent_sweeps).max(1);
        diff.options.threads = Some(diff.options.threads.unwrap_or(share).min(share));
    }
    diff
}

/// What a run leaves for the time until the next. None of it is stored.
#[derive(Default)]
pub(crate) struct Leftovers {
    pub lookout: Option<Lookout>,
    pub evidence: Option<RunEvidence>,
    /// The keys that differed, of those that the run was given.
    pub differing: Vec<Key>,
}

pub(crate) async fn observe(
    mut run: Run,
    mut sightings: Sightings,
    keep_values: bool,
    suspects: &AtomicU64,
    note_bookmark: impl Fn(Bookmark, &Leads),
) -> Result<(Observation, Leftovers)> {
    let mut differing = Vec::new();
    while let Some(event) = run.next_event().await {
        let finding = match event {
            Event::Found(finding) => finding,
            Event::Reached(bookmark) => {
                note_bookmark(bookmark, &sightings.leads);
                continue;
            }
        };
        let sighting = sighting(&finding, keep_values, Utc::now());
        if sightings.has_given_keys && (finding.plan.purpose.skips_search || !sighting.in_scan) {
            differing.push(sighting.key.clone());
        }
        suspects.fetch_add(sighting.rows.total(), Relaxed);
        sightings.add(sighting)?;
    }
    let (whole_row_key, lookout, progress) = (run.whole_row_key(), run.lookout(), run.progress());
    let observation = Observation {
        sightings,
        report: run.finish().await?,
        whole_row_key,
        tables: None,
        turn: None,
    };
    let evidence = progress.take_evidence();
    let has_cases = evidence.cases().next().is_some();
    let evidence = progress
        .plan()
        .filter(|_| has_cases)
        .map(|plan| RunEvidence {
            layout: plan.layout.clone(),
            evidence,
            rows: observation.report.rows,
        });
    Ok((
        observation,
        Leftovers {
            lookout,
            evidence,
            differing,
        },
    ))
}

/// Gives a run its time, and keeps even a panic in it from reaching other pairs.
pub(crate) async fn within_timeout<T>(
    timeout: Duration,
    run: impl Future<Output = Result<T>>,
) -> Result<T> {
    match tokio::time::timeout(timeout, AssertUnwindSafe(run).catch_unwind()).await {
        Ok(Ok(result)) => result,
        Ok(Err(_)) => Err(Error::new(
            ErrorKind::Interrupted,
            "the comparison crashed, which is a bug in rowdrift",
        )),
        Err(_) => Err(Error::new(
            ErrorKind::Timeout,
            format!("the run passed its timeout of {}", format_age(timeout)),
        )),
    }
}

pub(crate) fn sighting(finding: &Finding, keep_values: bool, seen_at: Time) -> Sighting {
    Sighting {
        key: finding.key(),
        kind: finding.kind(),
        rows: finding.counts().into(),
        columns: finding.columns().collect(),
        values: if keep_values {
            finding.differences().next().map(shorten_values)
        } else {
            None
        },
        in_scan: finding.in_scan(),
        row_digest: finding.row_digest(),
        difference_digest: Some(finding.difference_digest()),
        seen_at,
    }
}

fn shorten_values(mut difference: Difference) -> Difference {
    if let (Some(source), Some(target)) = (&mut difference.source, &mut difference.target) {
        for (source, target) in source.values_mut().zip(target.values_mut()) {
            if let (Some(source), Some(target)) = (source, target) {
                skip_common_start(source, target, KEPT_VALUE_LIMIT);
            }
        }
    }
    let cells = difference
        .source
        .iter_mut()
        .chain(&mut difference.target)
        .flat_map(|cells| cells.values_mut());
    for value in cells.flatten() {
        *value = shorten(value, KEPT_VALUE_LIMIT);
    }
    difference
}
