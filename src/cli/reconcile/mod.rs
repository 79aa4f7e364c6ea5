//! `rowdrift reconcile`.

mod args;
mod inputs;
mod output;
mod output_paths;
#[cfg(feature = "warehouses")]
mod spark;
mod table;

use std::path::PathBuf;

use anyhow::{Context, bail};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::level_filters::LevelFilter;

pub(super) use self::args::Args;
use self::output::Output;
use self::output_paths::OutputPath;
use super::progress::{Bar, TICK};
use super::report::{self, Draft, Files, Format, Subject};
use super::signals::stop_token;
use super::stdout::print;
use super::{Verdict, binding, diff, logging};
use crate::model::{Error, ErrorKind, Report, Sides};
use crate::reconcile::{Listener, Reconcile, ReconcileProgress, Stage};

pub(super) async fn execute(args: Args) -> anyhow::Result<Verdict> {
    logging::text(if args.common.verbose {
        LevelFilter::INFO
    } else {
        LevelFilter::WARN
    });
    let stop = stop_token()?;
    let remote_work = TaskTracker::new();
    let Some(verdict) =
        (stop.run_until_cancelled(carry_out(&args, stop.clone(), &remote_work))).await
    else {
        // A cluster would go on without us unless it is told.
        remote_work.close();
        remote_work.wait().await;
        bail!("interrupted before there was a verdict");
    };
    let verdict = verdict?;
    Ok(if args.common.exit_zero {
        Verdict::Pass
    } else {
        verdict
    })
}

async fn carry_out(
    args: &Args,
    stop: CancellationToken,
    remote_work: &TaskTracker,
) -> anyhow::Result<Verdict> {
    let reports = args.common.report_files();
    let output = args.output.as_deref().map(Output::new);
    let output = output.transpose().context("--output")?;
    let bar = Bar::new(!args.common.verbose);
    let opening = open(args, &reports, output.as_ref());
    let reconcile = ticking(opening, || {
        bar.update(0, None, "opening the datasets".into())
    })
    .await?;
    let subject = Subject {
        urls: Sides::default(),
        tables: reconcile.labels(),
    };
    let progress = reconcile.progress();
    let compared = reconcile.columns().len() - reconcile.key_width();
    let (files, drafts) = Files::create(&reports)?;
    let lists_rows =
        binding::lists_differences() || reports.iter().any(|(format, _)| *format == Format::Csv);
    let comparing = tokio::task::spawn_blocking({
        let subject = subject.clone();
        let under_way = reconcile.is_remote().then(|| remote_work.token());
        move || {
            let _under_way = under_way;
            compare(&reconcile, &stop, &subject, files, lists_rows)
        }
    });
    let report = ticking(comparing, || show(&progress, compared, &bar)).await;
    let report = report.context("the comparison broke off")??;
    drop(bar);

    print_answer(args, &subject, &report).await?;
    if let Some(output) = output {
        output.write(&subject, &report).await?;
    }
    drafts.into_iter().try_for_each(Draft::publish)?;
    binding::send_report(&subject, &report, table::render);
    diff::verdict(&report)
}

/// Clears the way for the outputs, opens both datasets and pairs their columns.
async fn open(
    args: &Args,
    reports: &[(Format, PathBuf)],
    output: Option<&Output>,
) -> anyhow::Result<Reconcile> {
    let places = args.places()?;
    let reports = (reports.iter()).map(|(format, path)| OutputPath::Report(*format, path));
    let paths = Vec::from_iter(reports.chain(output.map(OutputPath::Output)));
    output_paths::clear(&paths, &places).await?;
    #[cfg(feature = "warehouses")]
    if let Some(url) = &args.engine {
        return spark::open(url, &places, args).await;
    }
    let inputs = inputs::open(&places, &args.common).await?;
    Ok(Reconcile::new(inputs, &args.options())
        .await?
        .memory_limit(args.memory_limit))
}

/// Compares, and writes the reports. It blocks.
fn compare(
    reconcile: &Reconcile,
    stop: &CancellationToken,
    subject: &Subject,
    mut files: Files,
    lists_rows: bool,
) -> anyhow::Result<Report> {
    let (columns, key_width) = (reconcile.columns(), reconcile.key_width());
    let listener: Listener<'_> = &mut |row| {
        binding::send_differences("", std::iter::once_with(|| reconcile.difference(row)))?;
        let added = files.add_row(&columns, key_width, row);
        added.map_err(|error| Error::new(ErrorKind::Io, format!("{error:#}")))
    };
    let report = reconcile.run(stop, lists_rows.then_some(listener))?;
    files.finish(subject, &columns, &report)?;
    Ok(report)
}

async fn ticking<T>(work: impl Future<Output = T>, tick: impl Fn()) -> T {
    let mut work = std::pin::pin!(work);
    loop {
        match tokio::time::timeout(TICK, &mut work).await {
            Ok(done) => return done,
            Err(_) => tick(),
        }
    }
}

fn show(progress: &ReconcileProgress, columns: usize, bar: &Bar) {
    let message = match progress.stage() {
        Stage::Keys => "pairing rows by key".to_owned(),
        Stage::Columns(done) => format!("{done} of {columns} columns compared"),
        Stage::WholeRows => "going through whole rows".to_owned(),
        #[cfg(feature = "warehouses")]
        Stage::OnSpark(step) => format!("Spark is {step}"),
    };
    bar.update(progress.cells_read(), progress.cells_expected(), message);
}

async fn print_answer(args: &Args, subject: &Subject, report: &Report) -> anyhow::Result<()> {
    let text = match (args.stats, args.json) {
        (true, true) => diff::stats_json(report, false),
        (true, false) => diff::stats(report),
        _ if args.json || args.common.reports_to_stdout() => report::json(report),
        _ => return print(table::render(subject, report)).await,
    };
    print(text).await?;
    diff::tell_remarks(report, args.stats);
    Ok(())
}
