//! Comparing many pairs of tables, a few at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::sync::Semaphore;

use super::binding;
use super::progress::{Bar, TICK};
use super::report::{Examined, Whole};
use crate::diff::{Diff, Progress, Run};
use crate::model::{Report, Result};
use crate::repair::Repair;
use crate::text::{self, counted};
use crate::verdict::Standing;

/// A pair of tables that waits its turn.
pub(super) struct Task {
    pub name: String,
    pub diff: Diff,
    /// An estimate, or 0.
    pub rows: u64,
}

/// Adds each result to `whole`, and returns the named columns that some table has.
pub(super) async fn run_all(
    tasks: &[Task],
    repair: Option<&Repair>,
    whole: &mut Whole,
) -> BTreeSet<String> {
    // The pools keep to the limits. More runs than connections would only wait, and hold memory.
    let connections = |Task { diff, .. }: &Task| {
        let most = diff.tables.iter().map(|it| it.database().max_connections());
        diff.options.threads.or(most.min())
    };
    let slots = Arc::new(Semaphore::new(
        tasks.first().and_then(connections).unwrap_or(1),
    ));
    let (mut runs, mut running) = (FuturesUnordered::new(), BTreeMap::new());
    let bar = Bar::new(!tracing::enabled!(tracing::Level::INFO));
    let mut ticks = tokio::time::interval(TICK);
    let (mut named, mut started) = (BTreeSet::new(), 0);
    while started < tasks.len() || !runs.is_empty() {
        tokio::select! {
            biased;
            _ = ticks.tick() => show(&bar, tasks, started, &running),
            Some((at, result)) = runs.next() => {
                running.remove(&at);
                let Task { name, diff, .. } = &tasks[at];
                match result {
                    Ok((report, examined)) => {
                        named.extend(Examined::named_columns(&examined));
                        whole.add_table(name.clone(), diff, report, examined, None);
                    }
                    Err(error) => whole.add_failure(name.clone(), diff, &error),
                }
            }
            // A run gives up its slot when it waits for a lock or for a recheck.
            Ok(slot) = slots.clone().acquire_owned(), if started < tasks.len() => {
                tracing::info!("comparing {}", text::line(&tasks[started].name));
                let run = tasks[started].diff.start_in(slot);
                running.insert(started, run.progress());
                let examined = examine(run, &tasks[started].name, repair);
                runs.push(examined.map(move |result| (started, result)));
                started += 1;
            }
        }
    }
    named
}

async fn examine(mut run: Run, name: &str, repair: Option<&Repair>) -> Result<(Report, Examined)> {
    let progress = run.progress();
    while let Some(finding) = run.next_finding().await {
        if finding.standing() == Standing::Confirmed {
            binding::send_differences(name, finding.differences())?;
            if let Some(repair) = repair {
                repair.add(name, finding);
            }
        }
    }
    let report = run.finish().await;
    if let Some(repair) = repair {
        repair.end(name, report.as_ref().ok());
    }
    Ok((report?, Examined::of(progress, true).await))
}

/// Each table counts for one row more, so that the bar also moves where no sizes are known.
fn show(bar: &Bar, tasks: &[Task], started: usize, running: &BTreeMap<usize, Progress>) {
    let work = |tasks: &[Task]| tasks.iter().map(|it| it.rows + 1).sum::<u64>();
    let left = running
        .iter()
        .map(|(at, run)| tasks[*at].rows.saturating_sub(run.rows_compared()) + 1);
    let names = Vec::from_iter(running.keys().map(|at| tasks[*at].name.as_str())).join(", ");
    let tables = counted(tasks.len() as u64, "table", "tables");
    let message = format!(
        "{} of {tables} done; now {}",
        started - running.len(),
        text::line(&names)
    );
    bar.update(
        work(&tasks[..started]) - left.sum::<u64>(),
        Some(work(tasks)),
        message,
    );
}
