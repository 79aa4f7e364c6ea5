//! `rowdrift diff`.

mod args;
mod common;
mod conf;
mod explain;
mod grid;
mod job;
mod load;
mod rows;
mod summary;
mod whole;

use anyhow::{anyhow, ensure};
use tokio::time::MissedTickBehavior;

pub(super) use self::args::Args;
pub(super) use self::common::{CommonFlags, OUTPUT};
use self::job::{Job, Print};
pub(super) use self::load::{LoadFlags, threads};
use self::rows::Rows;
pub(super) use self::summary::{stats, stats_json, verdict_with, with_rows};
use super::progress::{Bar, TICK};
use super::repair::ScriptFile;
use super::report::{Draft, Files, Subject};
use super::signals::stop_token;
use super::stdout::{Stdout, print};
use super::{Verdict, binding, logging, report, tell};
use crate::diff::Progress;
use crate::model::{Outcome, Report, RowCounts, Side};
use crate::text;
use crate::verdict::Standing;

pub(super) async fn execute(args: Args) -> anyhow::Result<Verdict> {
    let job = Job::prepare(args)?;
    logging::text(job.log_level.into());
    let stop = stop_token()?;
    let verdict = tokio::select! {
        verdict = carry_out(&job) => verdict,
        () = stop.cancelled() => Err(anyhow!("interrupted before there was a verdict")),
    };
    // A query that was merely dropped would go on running in its server.
    tokio::join!(job.databases.source.close(), job.databases.target.close());
    let verdict = verdict?;
    Ok(if job.exit_zero {
        Verdict::Pass
    } else {
        verdict
    })
}

async fn carry_out(job: &Job) -> anyhow::Result<Verdict> {
    if job.scope.is_some() || job.is_cutover {
        return whole::compare(job).await;
    }
    if job.print != Print::Plans {
        return compare(job).await;
    }
    let plans = explain::plans(&job.diff.explain().await?, job.json);
    print(plans).await?;
    Ok(Verdict::Pass)
}

async fn compare(job: &Job) -> anyhow::Result<Verdict> {
    let (mut files, drafts) = Files::create(&job.reports)?;
    let mut script = ScriptFile::create(job.repair_sql.as_deref())?;
    let mut rows = Rows::new(job);
    let Subject { urls, tables } = &job.subject;
    for side in Side::BOTH {
        tracing::info!("the {side} is {} in {}", tables[side], urls[side]);
    }
    let mut run = job.diff.start();
    let shares_stderr = job.interactive || job.log_level > tracing::Level::WARN;
    let bar = Bar::new(!shares_stderr);
    let progress = run.progress();
    let mut stdout = bar.stdout();
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut columns = Vec::new();
    loop {
        let due = tokio::select! {
            finding = run.next_finding() => {
                if columns.is_empty() {
                    columns = run.columns();
                }
                let Some(finding) = finding else { break };
                if finding.standing() == Standing::Confirmed {
                    files.add(&columns, &finding)?;
                    rows.add(&columns, &finding);
                    binding::send_differences("", finding.differences())?;
                    if let Some(repair) = &job.repair {
                        repair.add(&tables.target, finding);
                    }
                }
                rows.is_full()
            }
            _ = ticks.tick() => {
                show(&progress, &bar);
                true
            }
        };
        if due {
            stdout.print(rows.take()).await?;
            // Only printing a difference can find the pipe closed, so the verdict is known.
            if stdout.is_closed() && files.is_empty() && script.is_none() {
                return Ok(Verdict::Fail);
            }
        }
    }
    stdout.print(rows.take()).await?;
    let report = run.finish().await?;
    drop(bar);
    tracing::info!("finished in {}", report::describe_cost(&report));
    files.finish(&job.subject, &columns, &report)?;
    if let Some((script, repair)) = script.as_mut().zip(job.repair.as_ref()) {
        repair.end(&tables.target, Some(&report));
        script.write(repair).await?;
    }
    print_ending(job, &rows, &report, &mut stdout).await?;
    script.map_or(Ok(()), ScriptFile::publish)?;
    drafts.into_iter().try_for_each(Draft::publish)?;
    binding::send_report(&job.subject, &report, summary::with_rows);
    verdict(&report)
}

fn show(progress: &Progress, bar: &Bar) {
    let compared = progress.rows_compared();
    let mut message = format!(
        "{} compared, {}",
        text::counted(compared, "row", "rows"),
        text::counted(progress.differences(), "differs", "differ"),
    );
    if let keys @ 1.. = progress.watched() {
        message += &format!(", {} being watched", text::thousands(keys));
    }
    bar.update(compared, progress.rows_expected(), message);
}

pub(super) fn verdict(report: &Report) -> anyhow::Result<Verdict> {
    if report.outcome == Outcome::Equal {
        return Ok(Verdict::Pass);
    }
    let differs = report.outcome == Outcome::Different || report.rows.different() > 0;
    ensure!(
        differs,
        "there is no verdict: {}",
        report::why_incomplete(report)
    );
    Ok(Verdict::Fail)
}

async fn print_ending(
    job: &Job,
    rows: &Rows,
    report: &Report,
    stdout: &mut Stdout,
) -> anyhow::Result<()> {
    let ending = match job.print {
        Print::Rows if rows.is_for_people() => {
            return stdout.print(summary::terminal(&job.subject, report)).await;
        }
        Print::Stats { exclusive_sample } if job.json => {
            summary::stats_json(report, exclusive_sample)
        }
        Print::Stats { .. } => summary::stats(report),
        Print::Report => report::json(report),
        Print::Rows | Print::Plans => String::new(),
    };
    stdout.print(ending).await?;
    tell_remarks(report, job.print != Print::Report && !stdout.is_closed());
    Ok(())
}

/// What output for programs leaves unsaid. The JSON report holds its causes, so it is told without.
pub(super) fn tell_remarks(report: &Report, with_causes: bool) {
    if binding::is_on() {
        return;
    }
    // Silence would read as "all rows agree" when a filter is mistyped.
    if report.rows == RowCounts::default() {
        tell("note: neither side had a row to compare");
    }
    for cause in report::causes(report).filter(|_| with_causes) {
        tell(format!("cause: {}", text::line(&cause)));
    }
    for remark in report::remarks(report) {
        tell(format!("note: {remark}"));
    }
}
