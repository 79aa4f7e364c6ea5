//! Timing one comparison, by rowdrift or by reladiff.

use std::process::{Child, Command};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use rowdrift::Report;

use crate::servers::output;

/// Two tables, and how many of their rows differ.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub source: (&'a str, &'a str),
    pub target: (&'a str, &'a str),
    pub different: u64,
}

pub struct Measured {
    pub seconds: f64,
    pub megabytes: f64,
    /// Of the process itself, on all its threads.
    pub processor_seconds: f64,
    pub report: Report,
}

/// Runs shorter than this are repeated, and the median counts.
const SHORT_SECONDS: f64 = 12.0;

/// The median of three measurements, or one that is long enough to trust.
pub fn median<T>(mut measure: impl FnMut() -> Result<T>, seconds: impl Fn(&T) -> f64) -> Result<T> {
    let mut runs = vec![measure()?];
    if seconds(&runs[0]) < SHORT_SECONDS {
        runs.extend([measure()?, measure()?]);
    }
    runs.sort_by(|a, b| seconds(a).total_cmp(&seconds(b)));
    Ok(runs.swap_remove(runs.len() / 2))
}

/// Measures a command from start to exit, and prints a line.
pub fn timed(label: &str, command: &mut Command) -> Result<f64> {
    let once = || {
        let started = Instant::now();
        output(command).map(|_| started.elapsed().as_secs_f64())
    };
    let seconds = median(once, |seconds| *seconds)?;
    println!("{label:<46} {seconds:>7.3} s");
    Ok(seconds)
}

impl Pair<'_> {
    fn words(&self) -> [&str; 4] {
        [self.source.0, self.source.1, self.target.0, self.target.1]
    }

    /// Measures `rowdrift diff -j 2` from start to exit, and prints a line.
    pub fn rowdrift(&self, label: &str, flags: &[&str]) -> Result<Measured> {
        let measured = median(|| self.once(flags), |run| run.seconds)?;
        let Measured {
            seconds,
            megabytes,
            report,
            ..
        } = &measured;
        let fetched = 100.0 * report.cost.rows_fetched as f64
            / (report.rows.source + report.rows.target).max(1) as f64;
        println!(
            "{label:<46} {seconds:>7.3} s {megabytes:>4.0} MB {fetched:>7.2}% fetched {:>5} queries  {}",
            report.cost.queries, report.cost.algorithm
        );
        Ok(measured)
    }

    pub fn command(&self, flags: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rowdrift"));
        command.arg("diff").args(self.words()).args(flags).args([
            "-j",
            "2",
            "--exit-zero",
            "--report",
            "-",
        ]);
        command
    }

    pub fn once(&self, flags: &[&str]) -> Result<Measured> {
        let (diff, mut command) = (self.command(flags), Command::new("time"));
        command
            .args(["-f", "%M %U %S"])
            .arg(diff.get_program())
            .args(diff.get_args());
        let started = Instant::now();
        let done = command.output().context("cannot run GNU time")?;
        let seconds = started.elapsed().as_secs_f64();
        let errors = String::from_utf8_lossy(&done.stderr);
        ensure!(done.status.success(), "rowdrift failed: {errors}");
        let report: Report = serde_json::from_slice(&done.stdout)?;
        ensure!(
            report.rows.different() == self.different,
            "expected {} differing rows: {:?}",
            self.different,
            report.rows
        );
        let figures = errors.lines().last().unwrap_or_default().split(' ');
        let [kilobytes, user, system] =
            figures.map(str::parse).collect::<Result<Vec<f64>, _>>()?[..]
        else {
            bail!("GNU time printed {errors}");
        };
        Ok(Measured {
            seconds,
            processor_seconds: user + system,
            megabytes: kilobytes * 1024.0 / 1e6,
            report,
        })
    }

    /// Measures `reladiff -j 2` on all columns, and prints a line.
    pub fn reladiff(&self, label: &str) -> Result<f64> {
        let program =
            std::env::var("RELADIFF").context("RELADIFF is not set; run scripts/benchmark")?;
        let started = Instant::now();
        let rows = output(
            Command::new(program)
                .args(self.words())
                .args(["-k", "id", "-c", "%", "-j", "2", "-a", "hashdiff"]),
        )?;
        let seconds = started.elapsed().as_secs_f64();
        ensure!(
            rows.lines().count() as u64 == 2 * self.different,
            "reladiff printed {} lines",
            rows.lines().count()
        );
        println!("{label:<46} {seconds:>7.3} s");
        Ok(seconds)
    }
}

/// Waits for a pgbench whose output is piped.
pub fn transactions_a_second(pgbench: Child) -> Result<f64> {
    let printed = String::from_utf8(pgbench.wait_with_output()?.stdout)?;
    Ok(printed
        .split_once("tps = ")
        .and_then(|(_, rest)| rest.split(' ').next())
        .context("pgbench printed no result")?
        .parse()?)
}

pub fn ratio(label: &str, ratio: f64) {
    println!("  {label}: {ratio:.2}");
}
