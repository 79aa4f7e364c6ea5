//! `rowdrift diff` for all tables of two databases, and for a cut-over.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::sync::Semaphore;

use super::job::{Job, Print};
use crate::cli::Verdict;
use crate::cli::progress::{Bar, TICK};
use crate::cli::repair::{LACKS_TABLE, ScriptFile};
use crate::cli::report::{Draft, Examined, Files, Format, Gate, Whole, samples_for_each};
use crate::cli::stdout::print;
use crate::connect::Relation;
use crate::diff::{Diff, Progress, Run};
use crate::discover::{Fate, Scope, discover};
use crate::model::{Report, Result, Side};
use crate::repair::Repair;
use crate::text::{self, counted};
use crate::verdict::Standing;

/// For each table, on a terminal.
const ROWS_PRINTED: usize = 5;

/// A pair of tables that waits its turn.
struct Task {
    name: String,
    diff: Diff,
    rows: u64,
}

pub(super) async fn compare(job: &Job) -> anyhow::Result<Verdict> {
    let (files, drafts) = Files::create(&job.reports)?;
    let mut script = ScriptFile::create(job.repair_sql.as_deref())?;
    let mut whole = Whole::new(if job.is_cutover {
        Gate::Cutover
    } else {
        Gate::Equality
    });
    let tasks = match &job.scope {
        Some(scope) => find_tables(job, scope, &mut whole).await?,
        None => vec![Task {
            name: job.subject.tables.source.clone(),
            diff: job.diff.clone(),
            rows: 0,
        }],
    };
    let named = run_all(job, &tasks, &mut whole).await;
    let options = &job.diff.options;
    for name in BTreeSet::from_iter(&options.optional_columns) {
        if !named.contains(name) && !name.contains('%') {
            whole.add_doubt(
                name.clone(),
                "a flag names this column, which no compared table has",
            );
        }
    }
    whole.finish(&job.waivers);
    files.finish_whole(&whole)?;
    if let Some((script, repair)) = script.as_mut().zip(job.repair.as_ref()) {
        script.write(repair).await?;
    }
    print(match job.print {
        _ if job.json => whole.render(Format::Json),
        Print::Report => whole.render(Format::Json),
        Print::Stats { .. } => whole.terminal(0),
        Print::Rows | Print::Plans => whole.terminal(options.samples.unwrap_or(ROWS_PRINTED)),
    })
    .await?;
    script.map_or(Ok(()), ScriptFile::publish)?;
    drafts.into_iter().try_for_each(Draft::publish)?;
    whole.verdict()
}

/// The largest first, so that the last to end is a small one.
async fn find_tables(job: &Job, scope: &Scope, whole: &mut Whole) -> anyhow::Result<Vec<Task>> {
    let inventory = discover(&job.databases, scope).await?;
    inventory
        .require_masked(&job.databases, &job.diff.options.mask)
        .await?;
    whole
        .add_inventory("", &job.databases, scope, &inventory)
        .await;
    for table in &inventory.tables {
        match (&job.repair, &table.fate) {
            (Some(repair), Fate::Missing) => repair.note(&table.name, LACKS_TABLE),
            (Some(repair), Fate::Unclear(_)) => repair.end(&table.name, None),
            _ => {}
        }
    }
    let paired = Vec::from_iter(inventory.tables.iter().filter(|it| it.fate == Fate::Paired));
    let mut tasks = Vec::new();
    for found in &paired {
        let mut diff = job.diff.clone();
        for side in Side::BOTH {
            diff.tables[side].relation = Relation::Listed(found.written(side).to_owned());
        }
        diff.options
            .samples
            .get_or_insert(samples_for_each(paired.len()));
        let (name, rows) = (found.name.clone(), found.rows());
        tasks.push(Task { name, diff, rows });
    }
    tasks.sort_by_key(|task| Reverse(task.rows));
    Ok(tasks)
}

/// Returns the named columns that some table has.
async fn run_all(job: &Job, tasks: &[Task], whole: &mut Whole) -> BTreeSet<String> {
    // The pools keep to the limits. More runs than connections would only wait, and hold memory.
    let connections = job.databases.iter().map(|it| it.max_connections()).min();
    let slots = Arc::new(Semaphore::new(
        job.diff.options.threads.or(connections).unwrap_or(1),
    ));
    let (mut runs, mut running) = (FuturesUnordered::new(), BTreeMap::new());
    let bar = Bar::new(job.log_level <= tracing::Level::WARN);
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
                let examined = examine(run, &tasks[started].name, job.repair.as_ref());
                runs.push(examined.map(move |result| (started, result)));
                started += 1;
            }
        }
    }
    named
}

async fn examine(mut run: Run, name: &str, repair: Option<&Repair>) -> Result<(Report, Examined)> {
    let progress = run.progress();
    while let Some(repair) = repair
        && let Some(finding) = run.next_finding().await
    {
        if finding.standing() == Standing::Confirmed {
            repair.add(name, finding);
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
