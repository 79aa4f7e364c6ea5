//! `rowdrift dbt`.

mod args;
mod connections;
mod keys;
mod manifest;
mod pairing;
mod production;
mod profile;
mod project;
mod template;

use std::collections::BTreeSet;

use anyhow::{Context, ensure};
use futures::StreamExt;
use tracing::level_filters::LevelFilter;

pub(super) use self::args::Args;
use self::connections::Connections;
use self::keys::Tests;
use self::pairing::{Paired, Pairing};
use self::production::Production;
use self::project::Project;
use super::many::{Task, run_all};
use super::report::{Draft, Files, Format, Gate, Whole, remove_stale};
use super::signals::stop_token;
use super::stdout::print;
use super::{Verdict, logging, tell};
use crate::model::Side;

/// The catalogs are asked about this many models at a time.
const PAIRED_AT_ONCE: usize = 4;

pub(super) async fn execute(args: Args) -> anyhow::Result<Verdict> {
    logging::text(if args.common.verbose {
        LevelFilter::INFO
    } else {
        LevelFilter::WARN
    });
    let reports = args.common.report_files();
    for (format, path) in &reports {
        ensure!(
            *format != Format::Csv,
            "a CSV report is for one pair of tables"
        );
        remove_stale(path, None)?;
    }
    let (files, drafts) = Files::create(&reports)?;
    let project = Project::open(&args)?;
    let connections = Connections::new(&args, &project)?;
    let stop = stop_token()?;
    let whole = stop
        .run_until_cancelled(compare(&args, &project, &connections))
        .await;
    // A query that was merely dropped would go on running in its server.
    connections.close().await;
    let whole = whole.context("interrupted before there was a verdict")??;

    files.finish_whole(&whole)?;
    print(match args.common.reports_to_stdout() {
        true => whole.render(Format::Json),
        false => whole.comment(),
    })
    .await?;
    drafts.into_iter().try_for_each(Draft::publish)?;
    let verdict = whole.verdict()?;
    Ok(if args.common.exit_zero {
        Verdict::Pass
    } else {
        verdict
    })
}

async fn compare(
    args: &Args,
    project: &Project,
    connections: &Connections<'_>,
) -> anyhow::Result<Whole> {
    let mut whole = Whole::new(Gate::Unchanged);
    // A fault of the profile is said once, and before the wait for dbt.
    connections.open(Side::Target, None)?;
    connections
        .open(Side::Source, None)
        .context("cannot reach production; --prod-target or --prod-url would name another way")?;
    let production = Production::find(args, project, connections.production_target.as_deref());
    let (mut ids, production) = tokio::try_join!(project.choose(args), production)?;
    ids.retain(|id| (project.manifest.nodes.get(id)).is_none_or(|it| it.is_stored_model()));
    let pairing = Pairing {
        args,
        project,
        results: project
            .results()
            .map(|it| (it.unique_id.as_str(), it))
            .collect(),
        tests: Tests::of(&project.manifest),
        production,
        connections,
    };
    let paired = futures::stream::iter(&ids).map(async |id| (id, pairing.pair(id).await));
    let mut paired = paired.buffered(PAIRED_AT_ONCE);
    let mut tasks = Vec::new();
    while let Some((id, paired)) = paired.next().await {
        let name = name(project, id);
        match paired {
            Ok(Paired::Tables(diff)) => {
                if !pairing.results.contains_key(id.as_str()) {
                    whole.add_remark(
                        name.clone(),
                        "Not built by dbt's last command, so the table may be older than the code",
                    );
                }
                tasks.push(Task {
                    name,
                    diff: *diff,
                    rows: 0,
                });
            }
            Ok(Paired::New(reason)) => whole.add_extra(name, reason),
            Err(error) => {
                // The comment usually goes to a file.
                tell(format!("error: {name}: {error:#}"));
                whole.add_unfit(name, format!("{error:#}"));
            }
        }
    }
    // A flag is meant for all of a project, of which few models may have been built.
    let named = run_all(&tasks, None, &mut whole).await;
    for name in BTreeSet::from_iter(args.common.options().column_names()).difference(&named) {
        if !tasks.is_empty() {
            whole.add_remark(
                name.clone(),
                "A flag names this column, which no compared model has",
            );
        }
    }
    whole.finish(&[]);
    Ok(whole)
}

/// `orders`, `orders.v2` for a version, and `package.orders` for another package's.
fn name(project: &Project, id: &str) -> String {
    let name = id.strip_prefix("model.").unwrap_or(id);
    let own = name
        .split_once('.')
        .filter(|(package, _)| project.settings["name"] == *package);
    own.map_or(name, |(_, name)| name).to_owned()
}
