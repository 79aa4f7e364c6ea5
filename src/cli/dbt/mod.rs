//! `rowdrift dbt`.

mod args;
mod connections;
mod keys;
mod last_run;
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
use crate::model::{Error, Side};

/// The catalogs are asked about this many models at a time.
const PAIRED_AT_ONCE: usize = 4;
const NOT_BUILT: &str = "Not built by dbt's last command, so the table may be older than the code";
const INCREMENTAL: &str =
    "it is incremental, and older code may have made its rows; build it with --full-refresh";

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
    project.require_current()?;
    let connections = Connections::new(&args, &project)?;
    let stop = stop_token()?;
    let whole = stop
        .run_until_cancelled(compare(&args, &project, &connections))
        .await;
    // A query that was merely dropped would go on running in its server.
    connections.close().await;
    let whole = whole.context("interrupted before there was a verdict")??;

    for (model, reason) in whole.failures() {
        tell(format!("error: {model}: {reason}"));
    }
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
    let (mut tasks, mut new) = (Vec::new(), 0);
    while let Some((id, paired)) = paired.next().await {
        let name = name(project, id);
        match paired {
            Ok(Paired::Tables(diff)) => tasks.push(Task {
                name,
                diff: *diff,
                rows: 0,
            }),
            Ok(Paired::New(reason)) => {
                whole.add_extra(name, reason);
                new += 1;
            }
            Err(error) => whole.add_unfit(name, format!("{error:#}"), error.is::<Error>()),
        }
    }
    ensure!(
        new == 0 || !tasks.is_empty() || pairing.finds_production().await?,
        "none of the project's models is where production is said to be"
    );
    let named = run_all(&tasks, None, &mut whole).await;
    // A flag is meant for all of a project, of which few models may have been built.
    let unknown = &BTreeSet::from_iter(args.common.options().column_names()) - &named;
    for name in unknown.into_iter().filter(|_| !tasks.is_empty()) {
        whole.add_remark(
            name,
            "A flag names this column, which no compared model has",
        );
    }
    qualify(&pairing, &ids, &mut whole);
    whole.finish(&[]);
    Ok(whole)
}

/// Adds what equal rows would not show.
fn qualify(
    Pairing {
        project,
        results,
        production,
        ..
    }: &Pairing,
    ids: &BTreeSet<String>,
    whole: &mut Whole,
) {
    let (nodes, live) = (&project.manifest.nodes, production.models());
    for (id, model) in ids.iter().filter_map(|id| nodes.get_key_value(id)) {
        let (name, before) = (name(project, id), live.and_then(|it| it.get(id)));
        if let Some(old) = before
            .and_then(|it| it.alias.as_ref())
            .filter(|it| Some(*it) != model.alias.as_ref())
        {
            whole.add_remark(name.clone(), &format!("Called {old} in production"));
        }
        let result = results.get(id.as_str()).copied();
        if let Some(written) = project.increment(model, result) {
            whole.doubt_beyond(&name, written, INCREMENTAL);
        }
        if result.is_none() {
            whole.add_remark(name, NOT_BUILT);
        }
    }
    for (id, model) in live.into_iter().flatten() {
        if model.is_stored_model() && !nodes.get(id).is_some_and(|it| it.is_stored_model()) {
            whole.add_remark(name(project, id), "In production, and no longer built");
        }
    }
}

/// `orders`, `orders.v2` for a version, and `package.orders` for another package's.
fn name(project: &Project, id: &str) -> String {
    let name = id.strip_prefix("model.").unwrap_or(id);
    let own = name
        .split_once('.')
        .filter(|(package, _)| project.settings["name"] == *package);
    own.map_or(name, |(_, name)| name).to_owned()
}
