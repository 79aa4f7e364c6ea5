//! `rowdrift validate`.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::bail;
use console::style;
use futures::{StreamExt, stream};

use super::config_file::ConfigFile;
use super::stdout::Stdout;
use super::{Verdict, tell};
use crate::changes::{Cover, Feeds, Follower};
use crate::config::{Config, DatabasePair, Pair, Role};
use crate::connect::{Grade, Trial};
use crate::diff::Inspection;
use crate::model::{Error, Side, Sides};
use crate::monitor::{Mode, within_timeout};
use crate::store::Journal;
use crate::text::{self, counted};
use crate::wap::Auditor;

/// Check a configuration file, and with --connect its tables too
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    file: ConfigFile,

    /// Also try each connection, and look up the tables of each pair and audit
    #[arg(long)]
    connect: bool,
}

pub(super) async fn execute(args: Args) -> anyhow::Result<Verdict> {
    let config = &Config::load(&args.file.path)?;
    for warning in config.warnings() {
        tell(format!("warning: {warning}"));
    }

    let (mut stdout, mut failures) = (Stdout::default(), 0);
    let mut pairs = config.pairs.clone();
    for database in &config.databases {
        stdout.print(describe(&database.usual)).await?;
        if args.connect {
            pairs.extend(found_in(database, config).await.into_iter().map(Arc::new));
        }
    }
    let feeds = Feeds::default();
    let mut inspections = stream::iter(&pairs)
        .map(async |pair| {
            match &pair.role {
                Role::Comparing if args.connect => {}
                Role::Unclear(doubt) => return (pair, Some(Err(Error::invalid(doubt)))),
                _ => return (pair, None),
            }
            let inspect = async {
                let diff = pair.comparison.diff(config);
                let inspection = diff.inspect().await?;
                Ok(match pair.follows {
                    true => (inspection, Some(Follower::try_out(diff, &feeds).await?)),
                    false => (inspection, None),
                })
            };
            (pair, Some(within_timeout(pair.timeout, inspect).await))
        })
        .buffered(config.max_concurrent_runs);
    let mut named = HashSet::new();
    while let Some((pair, inspection)) = inspections.next().await {
        stdout.print(describe(pair)).await?;
        match inspection {
            Some(Ok((inspection, covers))) => {
                named.extend(
                    inspection
                        .named_columns
                        .iter()
                        .map(|it| (pair.database.as_ref(), it.clone())),
                );
                stdout.print(describe_tables(&inspection)).await?;
                if let Some(covers) = covers {
                    stdout.print(describe_feeds(pair, &covers)).await?;
                }
                warnings(&inspection)
                    .for_each(|warning| tell(format!("warning: {}: {warning}", pair.name)));
            }
            Some(Err(error)) => {
                tell(format!("error: {}: {error}", pair.name));
                failures += 1;
            }
            None if pair.role == Role::Missing => tell(format!(
                "warning: {}: the target lacks this table, which is a breach unless it is excluded",
                pair.name
            )),
            None => {}
        }
    }
    feeds.close().await;
    for DatabasePair { name, usual, .. } in config
        .databases
        .iter()
        .map(Arc::as_ref)
        .filter(|_| args.connect)
    {
        for column in &usual.comparison.options.optional_columns {
            if !column.contains('%') && !named.contains(&(Some(name), column.clone())) {
                tell(format!(
                    "warning: {name}: a setting names the column {column}, and applies to no table"
                ));
            }
        }
    }
    let unfit = audits(config, args.connect, &mut stdout).await?;
    let failing = match args.connect {
        true => connections(config, &mut stdout).await?,
        false => Vec::new(),
    };
    config.close().await;

    let path = args.file.path.display();
    let (count, pairs) = (pairs.len(), counted(pairs.len() as u64, "pair", "pairs"));
    if failures > 0 {
        bail!("{path}: {failures} of {pairs} cannot be compared");
    }
    let audits = counted(config.audits.len() as u64, "audit", "audits");
    if unfit > 0 {
        bail!("{path}: {unfit} of {audits} cannot run");
    }
    if !failing.is_empty() {
        bail!("{path}: runs cannot rely on {}", failing.join(", "));
    }
    let databases = counted(config.databases.len() as u64, "database", "databases");
    let parts = [
        (config.databases.len(), databases),
        (count, pairs),
        (config.audits.len(), audits),
    ];
    let pairs = Vec::from_iter(parts.into_iter().filter(|it| it.0 > 0).map(|it| it.1)).join(", ");
    let connections = counted(config.connections.len() as u64, "connection", "connections");
    let receivers = counted(config.receivers.len() as u64, "receiver", "receivers");
    let valid = style("valid").green();
    let summary = format!("{path} is {valid}: {pairs}, {connections}, {receivers}\n");
    stdout.print(summary).await?;
    Ok(Verdict::Pass)
}

/// A database's pairs as they are now. If it cannot be listed, one pair that fails stands for them.
async fn found_in(database: &DatabasePair, config: &Config) -> Vec<Pair> {
    match database.listed_once(config).await {
        Ok((inventory, tables)) => {
            for note in inventory.notes() {
                tell(format!("warning: {}: {}", database.name, text::line(&note)));
            }
            database.pairs(&tables)
        }
        Err(error) => vec![database.unlisted(&error)],
    }
}

/// Tries each connection, and names those that fail.
async fn connections<'a>(config: &'a Config, stdout: &mut Stdout) -> anyhow::Result<Vec<&'a str>> {
    let mut probes = stream::iter(&config.connections)
        .map(async |(name, it)| (name, &it.database, it.database.probe().await))
        .buffered(config.max_concurrent_runs);
    let mut failing = Vec::new();
    while let Some((name, database, trials)) = probes.next().await {
        if trials.iter().any(|trial| trial.grade == Grade::Fails) {
            failing.push(name.as_str());
        }
        if !trials.is_empty() {
            let lines = String::from_iter(trials.iter().map(describe_trial));
            let (name, engine) = (style(name).bold(), database.engine().name);
            stdout.print(format!("{name}: {engine}\n{lines}")).await?;
        }
    }
    Ok(failing)
}

fn describe_trial(trial: &Trial) -> String {
    let grade = match trial.grade {
        Grade::Works => style("works").green(),
        Grade::FallsBack => style("falls back").yellow(),
        Grade::Untried => style("not tried").dim(),
        Grade::Fails => style("fails").red(),
    };
    let line = format!(
        "  {:<12} {grade:<11} {}",
        trial.subject,
        text::line(&trial.text)
    );
    format!("{}\n", line.trim_end())
}

/// Describes each audit, and counts those that could not run.
async fn audits(config: &Config, connect: bool, stdout: &mut Stdout) -> anyhow::Result<usize> {
    let (journal, mut unfit) = (Journal::new(&config.state), 0);
    let auditor = Auditor::new(config, &journal, None, &|_| {});
    for audit in &config.audits {
        let checks = counted(audit.checks.len() as u64, "check", "checks");
        let mut details = format!("{}:{}, {checks}", audit.connection, audit.table);
        if let Some(automatic) = &audit.auto_publish {
            details += &format!(", auto_publish {}", automatic.schedule);
        }
        let name = style(&audit.name).bold();
        stdout
            .print(format!("{name}: {}\n", text::line(&details)))
            .await?;
        if connect && let Err(error) = auditor.inspect(audit).await {
            tell(format!("error: {}: {error:#}", audit.name));
            unfit += 1;
        }
    }
    Ok(unfit)
}

fn describe(pair: &Pair) -> String {
    let schedules: Vec<String> = pair
        .schedules
        .iter()
        .map(|(kind, schedule)| format!("{} {schedule}", kind.as_str()))
        .collect();
    let [source, target] = pair.comparison.sides();
    let details = format!("{source} -> {target}, {}", schedules.join(", "));
    format!("{}: {}\n", style(&pair.name).bold(), text::line(&details))
}

fn describe_tables(inspection: &Inspection) -> String {
    let key = if inspection.whole_row_key {
        "the whole row".to_owned()
    } else {
        inspection.key.join(", ")
    };
    let columns = counted(inspection.columns.len() as u64, "column", "columns");
    let mut out = format!("  key: {}; {columns} compared\n", text::line(&key));
    for note in &inspection.notes {
        if !inspection.warnings.contains(note) {
            out += &format!("  note: {}\n", text::line(note));
        }
    }
    out
}

/// Each line of a lack ends in the statement that mends it, where there is one.
fn describe_feeds(pair: &Pair, covers: &Sides<Cover>) -> String {
    let mut out = format!("  follow: {}\n", Mode::of(pair, covers).consequence());
    for side in Side::BOTH {
        for line in covers[side].to_string().lines() {
            out += &format!("    {side}: {}\n", text::line(line));
        }
    }
    out
}

fn warnings(inspection: &Inspection) -> impl Iterator<Item = String> {
    let absent = |column| {
        format!("the target lacks the column {column}, which is a breach unless it is ignored")
    };
    inspection
        .absent_columns
        .iter()
        .map(absent)
        .chain(inspection.warnings.iter().cloned())
}
