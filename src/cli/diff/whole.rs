//! `rowdrift diff` for all tables of two databases, and for a cut-over.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::job::{Job, Print};
use crate::cli::many::{Task, run_all};
use crate::cli::repair::{LACKS_TABLE, ScriptFile};
use crate::cli::report::{Draft, Files, Format, Gate, Whole, samples_for_each};
use crate::cli::stdout::print;
use crate::cli::{Verdict, binding};
use crate::connect::Relation;
use crate::discover::{Fate, Scope, discover};
use crate::model::Side;

/// For each table, on a terminal.
const ROWS_PRINTED: usize = 5;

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
    let named = run_all(&tasks, job.repair.as_ref(), &mut whole).await;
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
    binding::send_whole(&whole);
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
