//! The comparison in this process.
//!
//! A run cuts the keys of both sides into partitions ([`partition`]) and pairs the rows of each
//! ([`join`]). The other columns then follow the keys' routes, a few at a time, and are compared
//! pair by pair ([`compare`]). Only the rows of repeated keys, and rows that are to be listed, are
//! ever put together ([`whole`]). What does not fit in memory goes to disk.

pub(super) mod cells;
pub(super) mod codec;
mod compare;
pub(super) mod crew;
mod gather;
pub(super) mod join;
pub(super) mod keys;
mod memory;
mod partition;
mod spread;
mod stock;
mod whole;

use std::sync::Mutex;
use std::time::Instant;

use tokio_util::sync::CancellationToken;

use super::plan::Plan;
use super::report::ReportBuilder;
use super::samples::Samples;
use super::{Listener, ReconcileProgress, Stage};
use crate::model::{Algorithm, Cost, Report, Result, RowCounts, Sides, lock};
use compare::{Findings, compare};
use crew::Crew;
use join::join;
use memory::Memory;
use partition::Partitioned;

pub(super) fn run(
    plan: &Plan,
    memory_limit: Option<u64>,
    progress: &ReconcileProgress,
    stop: &CancellationToken,
    listener: Option<Listener<'_>>,
) -> Result<Report> {
    let (started, listing) = (Instant::now(), listener.is_some());
    let limit = memory_limit.unwrap_or_else(memory::default_limit);
    let crew = Crew::new(Memory::new(limit, plan.threads), stop, progress.clone())?;
    let mut cut = Partitioned::new(plan, &crew)?;
    let (threads, partitions) = (crew.memory.threads, cut.partitions);
    tracing::info!(limit, threads, partitions, "read the keys");
    let gathered = Mutex::default();
    let (joined, first_lone) = join(plan, &crew, &cut, &gathered, listing)?;
    cut.put_keys_away(&crew)?;
    tracing::info!(pairs = joined.paired, "paired the rows");
    let samples = Samples::new(plan, first_lone);
    let Findings { columns, samples } =
        compare(plan, &crew, &cut, &joined, samples, &gathered, listing)?;
    tracing::info!("compared the columns");

    let take = |marked| std::mem::take(&mut *lock(marked));
    let marked = Vec::from_iter(joined.marked.iter().map(take));
    let changed = marked.iter().map(|marked| marked.changed.count()).sum();
    let rows = RowCounts {
        unchanged: joined.paired - changed,
        changed,
        missing: joined.lone.source,
        extra: joined.lone.target,
        ..RowCounts::default()
    };
    drop(joined);
    cut.keys = Sides::default();
    let mut report = ReportBuilder::new(plan, rows, columns, samples.into_differences(plan));
    crew.progress.enter(Stage::WholeRows);
    crew.progress.expect(None);
    report.evidence = std::mem::take(&mut *lock(&gathered)).finish(plan, &crew, &cut, &marked)?;
    whole::pair_up(plan, &crew, &cut, &marked, &mut report, listener)?;
    Ok(report.into_report(Cost {
        seconds: started.elapsed().as_secs_f64(),
        queries: 0,
        rows_fetched: cut.rows(),
        bytes_fetched: crew.progress.bytes_read(),
        bytes_billed: 0,
        algorithm: Algorithm::Stream,
    }))
}
