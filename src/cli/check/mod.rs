//! `rowdrift check`.

mod coverage;
mod files;
mod output;
mod selection;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use futures::StreamExt;
use futures::stream::FuturesOrdered;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::config_file::ConfigFile;
use super::repair::{LACKS_TABLE, ScriptFile};
use super::report::{Examined, Format, Gate, Whole, remove_stale, replaceable, samples_for_each};
use super::stdout::{Stdout, print};
use super::{Verdict, binding, signals, tell};
use crate::config::{Config, Pair, Role, Share};
use crate::diff::{Progress, YoungRows};
use crate::discover::Waiver;
use crate::model::{Error, Outcome, Report, Result, format_age, parse_age};
use crate::monitor::{
    Breach, Differences, Figures, Scope, Unverified, breaches, unverified, within_timeout,
};
use crate::repair::Repair;
use crate::text::{self, counted};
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

    /// The pairs, pipelines or databases to check [default: all]
    #[arg(value_name = "PAIR")]
    pairs: Vec<String>,

    /// Say "go" only if every table and column is equal or was excluded by name, and the structure holds
    #[arg(long, conflicts_with = "window")]
    cutover: bool,

    /// Let one kind of finding about a table's structure pass, such as orders:foreign_key; % is a wildcard
    #[arg(
        long,
        value_name = "TABLE:KIND",
        value_delimiter = ',',
        requires = "cutover"
    )]
    waive: Vec<Waiver>,

    /// Keep to each pair's max_age, and do not compare whole tables
    #[arg(long)]
    window: bool,

    /// Allow this lag in place of each pair's min_age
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

    /// Write a report as .json, .html, .md or .xml (JUnit); `-` prints JSON in place of the text. Repeatable
    #[arg(long, value_name = "PATH")]
    report: Vec<PathBuf>,

    /// Write one script that repairs the targets of these pairs, which must be in one database. It is not run
    #[arg(long, value_name = "PATH")]
    repair_sql: Option<PathBuf>,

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
    examined: Examined,
}

impl Checked {
    fn missing() -> Self {
        Self {
            report: Report {
                format: 1,
                outcome: Outcome::Different,
                ..Report::default()
            },
            breaches: vec![Breach::AbsentTable],
            unverified: None,
            window: None,
            examined: Examined::default(),
        }
    }
}

type PairResult = (Pair, Result<Checked>);

pub(super) async fn execute(args: Args) -> anyhow::Result<Verdict> {
    let (on_stdout, paths): (Vec<_>, Vec<_>) =
        args.report.iter().partition(|it| *it == Path::new("-"));
    let prints_json = args.json || !on_stdout.is_empty();
    if let Some(path) = &args.repair_sql {
        ensure!(path != Path::new("-"), "--repair-sql needs a file's path");
        ensure!(
            !paths.contains(&path),
            "two outputs go to {}",
            path.display()
        );
        replaceable(path, Some(("--config", &args.file.path)))?;
        remove_stale(path, None)?;
    }
    let script = ScriptFile::create(args.repair_sql.as_deref())?;
    let reports = paths
        .iter()
        .map(|path| files::create(path, &args.file.path));
    let reports = reports.collect::<anyhow::Result<Vec<_>>>()?;
    let allows_lag = args
        .min_age
        .iter()
        .chain(&args.recheck)
        .any(|it| !it.is_zero());
    if args.cutover && allows_lag {
        bail!("--cutover allows no lag, so it cannot be used with --min-age or --recheck");
    }
    let config = Config::load(&args.file.path)?;

    let mut whole = Whole::new(if args.cutover {
        Gate::Cutover
    } else {
        Gate::Slo
    });
    let stop = signals::stop_token()?;
    let compare = async {
        let mut selection = selection::select(&config, &args.pairs, &mut whole).await?;
        if args.cutover {
            coverage::find_unnamed(&config, &selection, &mut whole).await;
        }
        args.apply_to(&mut selection.pairs);
        let targets = selection.pairs.iter().map(|pair| {
            let connection = &config.connections[&pair.comparison.target.connection];
            (pair.name.as_str(), &connection.database)
        });
        let repair = script.as_ref().map(|_| Repair::new(targets)).transpose()?;
        let repair = repair.as_ref();
        let results = check_all(selection.pairs, &config, &args, repair, !prints_json).await?;
        if let Some((mut script, repair)) = script.zip(repair) {
            script.write(repair).await?;
            script.publish()?;
        }
        anyhow::Ok((results, selection.notes))
    };
    let results = stop.run_until_cancelled(compare).await;
    config.close().await;
    let (mut results, notes) = results.context("interrupted before every pair was compared")??;
    gather(&mut results, &config, &mut whole);
    whole.finish(&args.waive);

    let render = |format| match format {
        Format::Json if !args.cutover => output::json(&results),
        format => whole.render(format),
    };
    for (format, mut file) in reports {
        file.write_all(render(format).as_bytes())
            .context("cannot write the report")?;
    }
    let ending = match (prints_json, args.cutover) {
        (true, _) => render(Format::Json),
        (_, true) => output::remarks(&config, &results) + &whole.findings() + &whole.last_line(),
        _ => {
            let notes =
                String::from_iter(notes.iter().map(|it| format!("note: {}\n", text::line(it))));
            whole.findings()
                + &notes
                + &output::remarks(&config, &results)
                + &output::summary(&results)
        }
    };
    let printed = stop.run_until_cancelled(print(ending)).await;
    printed.context("interrupted while printing")??;
    binding::send_whole(&whole);
    if args.cutover {
        return whole.verdict();
    }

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

impl Args {
    fn apply_to(&self, pairs: &mut [Pair]) {
        let found = pairs.iter().filter(|it| it.database.is_some()).count();
        for Pair {
            comparison,
            slo,
            database,
            timeout,
            sweep_timeout,
            ..
        } in pairs
        {
            let options = &mut comparison.options;
            if options.max_age.take_if(|_| !self.window).is_some() {
                *timeout = *sweep_timeout;
            }
            options.min_age = (self.min_age.or(options.min_age)).filter(|age| !age.is_zero());
            options.recheck = self.recheck.unwrap_or(options.recheck);
            options.samples = self.samples.or(Some(match database {
                _ if !self.json && self.report.is_empty() => ROWS_PRINTED,
                Some(_) => samples_for_each(found),
                None => ROWS_REPORTED,
            }));
            if self.cutover {
                options.for_cutover();
                (slo.max_difference, slo.max_unverified) = (Share::NONE, Share::NONE);
                slo.min_different_rows = 1;
            }
        }
    }
}

fn gather(results: &mut [PairResult], config: &Config, whole: &mut Whole) {
    // A missing table is in the report already.
    for (pair, result) in results
        .iter_mut()
        .filter(|(it, _)| it.role != Role::Missing)
    {
        let (name, diff) = (pair.name.clone(), pair.comparison.diff(config));
        match result {
            Ok(checked) => {
                let breaches = checked.breaches.iter().map(Breach::to_string).collect();
                let judged = (
                    breaches,
                    checked.unverified.as_ref().map(Unverified::to_string),
                );
                let examined = std::mem::take(&mut checked.examined);
                whole.add_table(name, &diff, checked.report.clone(), examined, Some(judged));
            }
            Err(error) => whole.add_failure(name, &diff, error),
        }
    }
}

fn is_breached(result: &Result<Checked>) -> bool {
    result
        .as_ref()
        .is_ok_and(|checked| !checked.breaches.is_empty())
}

fn is_unverified(result: &Result<Checked>) -> bool {
    result.as_ref().is_ok_and(|it| it.unverified.is_some())
}

async fn check_all(
    pairs: Vec<Pair>,
    config: &Config,
    args: &Args,
    repair: Option<&Repair>,
    prints_text: bool,
) -> anyhow::Result<Vec<PairResult>> {
    let slots = &Arc::new(Semaphore::new(config.max_concurrent_runs));
    let checks = pairs.into_iter().map(async |pair| {
        let slot = slots.clone().acquire_owned().await;
        let slot = slot.expect("the slots are never closed");
        // Boxed, so that thousands of pairs that wait do not each hold the space of a run.
        let checked = Box::pin(check(&pair, config, args, repair, slot));
        let result = within_timeout(pair.timeout.saturating_add(args.wait), checked).await;
        match repair {
            Some(repair) if pair.role == Role::Missing => repair.note(&pair.name, LACKS_TABLE),
            Some(repair) => repair.end(&pair.name, result.as_ref().ok().map(|it| &it.report)),
            None => {}
        }
        (pair, result)
    });
    let mut checks: FuturesOrdered<_> = checks.collect();
    let (mut stdout, mut results) = (Stdout::default(), Vec::new());
    while let Some((pair, result)) = checks.next().await {
        match &result {
            Ok(checked) if prints_text => {
                let samples = args.samples.unwrap_or(ROWS_PRINTED);
                stdout.print(output::pair(&pair, checked, samples)).await?;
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
    repair: Option<&Repair>,
    slot: OwnedSemaphorePermit,
) -> Result<Checked> {
    match &pair.role {
        Role::Unclear(doubt) => return Err(Error::invalid(doubt)),
        Role::Missing => return Ok(Checked::missing()),
        _ => {}
    }
    let window = pair.comparison.options.max_age;
    let mut diff = (pair.comparison.diff(config)).max_unverified(pair.slo.max_unverified.ratio());
    diff.purpose.young_rows = YoungRows::Watched { at_most: args.wait };
    diff.purpose.repairable = repair.is_some();
    let mut run = diff.start_in(slot);
    let (mut different, progress) = (Differences::default(), run.progress());
    let count = async {
        while let Some(finding) = run.next_finding().await {
            if finding.standing() == Standing::Confirmed {
                different.add(finding.kind(), finding.counts().into(), &[]);
                binding::send_differences(&pair.name, finding.differences())?;
                if let Some(repair) = repair {
                    repair.add(&pair.name, finding);
                }
            }
        }
        Result::<_>::Ok(())
    };
    tokio::select! {
        counted = count => counted?,
        () = tell_of_the_watch(&pair.name, &progress) => {}
    }
    let report = run.finish().await?;
    let examined = Examined::of(progress, args.cutover || pair.database.is_some()).await;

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
        breaches: breaches(pair, &figures),
        unverified: unverified(pair, &figures),
        report,
        examined,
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
