//! `rowdrift check`.

mod output;

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use futures::StreamExt;
use futures::stream::FuturesOrdered;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::config_file::ConfigFile;
use super::report::{is_stream, replaceable, start_of};
use super::stdout::{Stdout, print};
use super::{Verdict, signals, tell};
use crate::config::{Config, Pair, suggestion};
use crate::diff::{Progress, YoungRows};
use crate::model::{Report, Result, format_age, parse_age};
use crate::monitor::{
    Breach, Differences, Figures, Scope, Unverified, breaches, unverified, within_timeout,
};
use crate::text::counted;
use crate::verdict::Standing;

const ROWS_PRINTED: usize = 20;
const ROWS_REPORTED: usize = 1_000;
/// How long rows are watched before that is said for the first time, and then again.
const FIRST_NOTICE: Duration = Duration::from_secs(3);
const NEXT_NOTICE: Duration = Duration::from_secs(30);

/// Compare the configured pairs once, and judge each by its SLO
///
/// It writes no state and sends no alert. The exit status is 0 if every pair is within its SLO, 1 if one is
/// not, and 2 if one could not be compared or verified.
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    file: ConfigFile,

    /// The pairs or pipelines to check [default: all]
    #[arg(value_name = "PAIR")]
    pairs: Vec<String>,

    /// Keep to each pair's max_age, and do not compare whole tables
    #[arg(long)]
    window: bool,

    /// Allow this lag in place of each pair's min_age; 0s for a cut-over
    #[arg(long, value_name = "AGE", value_parser = parse_age)]
    min_age: Option<Duration>,

    /// Watch differences for this long in place of each pair's recheck; 0s is off
    #[arg(long, value_name = "DURATION", value_parser = parse_age)]
    recheck: Option<Duration>,

    /// Wait at most this long for rows in flight; the rest is unverified
    #[arg(long, value_name = "DURATION", value_parser = parse_age, default_value = "10m")]
    wait: Duration,

    /// Differing rows to show for each pair [default: 20, or 1000 in a report]
    #[arg(long, value_name = "N")]
    samples: Option<usize>,

    /// Write the reports as a JSON list; `-` is stdout, in place of the text
    #[arg(long, value_name = "PATH")]
    report: Option<PathBuf>,

    /// The same as `--report -`
    #[arg(long, conflicts_with = "report")]
    json: bool,
}

/// One pair's answer.
struct Checked {
    report: Report,
    breaches: Vec<Breach>,
    unverified: Option<Unverified>,
    /// The `max_age` that it kept to.
    window: Option<Duration>,
}

type PairResult<'a> = (&'a Pair, Result<Checked>);

pub(super) async fn execute(args: Args) -> anyhow::Result<Verdict> {
    let report_on_stdout = args.json || args.report.as_deref() == Some(Path::new("-"));
    let report_path = args.report.as_deref().filter(|_| !report_on_stdout);
    let report_file = report_path.map(|path| create_report(path, &args.file.path));
    let report_file = report_file.transpose()?;
    let config = Config::load(&args.file.path)?;
    let pairs = select(&config, &args.pairs)?;

    let stop = signals::stop_token()?;
    let results = stop
        .run_until_cancelled(check_all(&pairs, &config, &args, !report_on_stdout))
        .await;
    config.close().await;
    let results = results.context("interrupted before every pair was compared")??;
    if let Some(mut file) = report_file {
        file.write_all(output::json(&results).as_bytes())
            .context("cannot write the report")?;
    }
    let ending = if report_on_stdout {
        output::json(&results)
    } else {
        output::summary(&config, &results)
    };
    let printed = stop.run_until_cancelled(print(ending)).await;
    printed.context("interrupted while printing")??;

    let count = |is: fn(&Result<Checked>) -> bool| results.iter().filter(|(_, it)| is(it)).count();
    let pairs = counted(results.len() as u64, "pair", "pairs");
    match (
        count(Result::is_err),
        count(is_breached),
        count(is_unverified),
    ) {
        (failed @ 1.., ..) => bail!("{failed} of {pairs} could not be compared"),
        (_, 1.., _) => Ok(Verdict::Fail),
        (.., unverified @ 1..) => bail!("{unverified} of {pairs} could not be verified"),
        _ => Ok(Verdict::Pass),
    }
}

/// Called first, so that a bad path does not waste a comparison, nor an old report pass for a new one.
fn create_report(path: &Path, configuration: &Path) -> anyhow::Result<File> {
    let (shown, ending) = (path.display(), path.extension().unwrap_or_default());
    if ["csv", "md", "html"].iter().any(|other| ending == *other) {
        bail!("`check` writes its report as JSON, so {shown} needs another ending");
    }
    replaceable(path, Some(("--config", configuration)))?;
    // It could be a compared file, or hold a password.
    let start = start_of(path);
    if ending != "json" && !start.is_empty() && !start.starts_with("[\n") {
        bail!("{shown} is no report of `check`; it was not replaced");
    }
    let file = match is_stream(path) {
        true => File::options().append(true).open(path),
        false => File::create(path),
    };
    file.with_context(|| format!("cannot write {shown}"))
}

fn is_breached(result: &Result<Checked>) -> bool {
    result
        .as_ref()
        .is_ok_and(|checked| !checked.breaches.is_empty())
}

fn is_unverified(result: &Result<Checked>) -> bool {
    result.as_ref().is_ok_and(|it| it.unverified.is_some())
}

fn select<'a>(config: &'a Config, names: &[String]) -> anyhow::Result<Vec<&'a Pair>> {
    let names_of = |pair: &'a Pair| {
        [Some(pair.name.as_str()), pair.pipeline.as_deref()]
            .into_iter()
            .flatten()
    };
    let pairs = config.pairs.iter().map(Arc::as_ref);
    let known = Vec::from_iter(pairs.clone().flat_map(names_of));
    if known.is_empty() {
        bail!("the configuration has no pair to check; `rowdrift wap` runs its audits");
    }
    if let Some(unknown) = names.iter().find(|name| !known.contains(&name.as_str())) {
        let hint = suggestion(unknown, &known);
        bail!("there is no pair named `{unknown}`{hint}");
    }
    let is_wanted = |pair: &&'a Pair| {
        names.is_empty() || names_of(pair).any(|name| names.iter().any(|own| own == name))
    };
    Ok(pairs.filter(is_wanted).collect())
}

async fn check_all<'a>(
    pairs: &[&'a Pair],
    config: &Config,
    args: &Args,
    prints_text: bool,
) -> anyhow::Result<Vec<PairResult<'a>>> {
    let slots = &Arc::new(Semaphore::new(config.max_concurrent_runs));
    let checks = pairs.iter().map(async |&pair| {
        let is_sweep = pair.comparison.options.max_age.is_some() && !args.window;
        let timeout = if is_sweep {
            pair.sweep_timeout
        } else {
            pair.timeout
        };
        let slot = slots.clone().acquire_owned().await;
        let slot = slot.expect("the slots are never closed");
        let checked = check(pair, config, args, slot);
        let timeout = timeout.saturating_add(args.wait);
        (pair, within_timeout(timeout, checked).await)
    });
    let mut checks: FuturesOrdered<_> = checks.collect();
    let (mut stdout, mut results) = (Stdout::default(), Vec::new());
    while let Some((pair, result)) = checks.next().await {
        match &result {
            Ok(checked) if prints_text => {
                let samples = args.samples.unwrap_or(ROWS_PRINTED);
                stdout.print(output::pair(pair, checked, samples)).await?;
            }
            Ok(_) => {}
            Err(error) => tell(format!("error: {}: {error}", pair.name)),
        }
        results.push((pair, result));
    }
    Ok(results)
}

async fn check(
    pair: &Pair,
    config: &Config,
    args: &Args,
    slot: OwnedSemaphorePermit,
) -> Result<Checked> {
    let mut pair = pair.clone();
    let options = &mut pair.comparison.options;
    options.max_age.take_if(|_| !args.window);
    options.min_age = (args.min_age.or(options.min_age)).filter(|age| !age.is_zero());
    options.recheck = args.recheck.unwrap_or(options.recheck);
    let window = options.max_age;

    let is_reported = args.json || args.report.is_some();
    let samples = if is_reported {
        ROWS_REPORTED
    } else {
        ROWS_PRINTED
    };
    let mut diff = (pair.comparison.diff(config))
        .samples(args.samples.unwrap_or(samples))
        .max_unverified(pair.slo.max_unverified.ratio());
    diff.purpose.young_rows = YoungRows::Watched { at_most: args.wait };
    let mut run = diff.start_in(slot);
    let (mut different, progress) = (Differences::default(), run.progress());
    let count = async {
        while let Some(finding) = run.next_finding().await {
            if finding.standing() == Standing::Confirmed {
                different.add(finding.kind(), finding.counts().into(), &[]);
            }
        }
    };
    tokio::select! {
        () = count => {}
        () = tell_of_the_watch(&pair.name, &progress) => {}
    }
    let report = run.finish().await?;

    let mut figures = Figures {
        hard_deletes: different.hard_deletes,
        absent_columns: report.absent_columns.clone(),
        ..Figures::default()
    };
    let scope = Some(Scope::new(report.rows, different));
    match window {
        Some(_) => figures.window = scope,
        None => figures.full = scope,
    }
    Ok(Checked {
        window,
        breaches: breaches(&pair, &figures),
        unverified: unverified(&pair, &figures),
        report,
    })
}

/// Says how many rows are in flight, in plain lines, since CI has no terminal for a bar.
/// It never returns.
async fn tell_of_the_watch(pair: &str, progress: &Progress) {
    while progress.watched() == 0 {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    let (mut watched_for, mut pause) = (Duration::ZERO, FIRST_NOTICE);
    loop {
        tokio::time::sleep(pause).await;
        (watched_for, pause) = (watched_for + pause, NEXT_NOTICE);
        let rows = counted(progress.watched(), "row", "rows");
        let age = format_age(watched_for);
        tell(format!("{pair}: {rows} still in flight after {age}"));
    }
}
