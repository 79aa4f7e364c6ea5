//! Timing one comparison, by rowdrift or by DuckDB.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rowdrift::Report;

use crate::datasets::{Edit, Shape, folder};

/// Runs shorter than this are repeated.
const SHORT_SECONDS: f64 = 12.0;
/// How long DuckDB may take to compare.
const PATIENCE_SECONDS: u32 = 120;

/// Prints the first row and the time of the statements alone, without Python's start.
const DUCKDB: &str = "
import duckdb, json, sys, threading, time
connection = duckdb.connect()
connection.execute('set enable_progress_bar = false')
if sys.argv[2:]:
    timer = threading.Timer(int(sys.argv[2]), connection.interrupt)
    timer.daemon = True
    timer.start()
started = time.perf_counter()
row = connection.execute(sys.argv[1]).fetchone()
print(json.dumps([time.perf_counter() - started, row]))
";

#[derive(Clone, Copy)]
pub struct Measured {
    pub seconds: f64,
    /// The peak of resident memory.
    pub megabytes: f64,
}

type Contender<'a> = (&'a str, &'a dyn Fn() -> Result<Measured>);

/// Each contender's median of three runs, or its one run if that is long. They take turns, so that
/// a slow spell of the machine hits them alike.
pub fn medians<const N: usize>(contenders: [Contender<'_>; N]) -> Result<[Measured; N]> {
    let mut runs: [Vec<Measured>; N] = std::array::from_fn(|_| Vec::new());
    for _ in 0..3 {
        for ((_, measure), runs) in contenders.iter().zip(&mut runs) {
            if runs.first().is_none_or(|run| run.seconds < SHORT_SECONDS) {
                runs.push(measure()?);
            }
        }
    }
    Ok(std::array::from_fn(|at| {
        runs[at].sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let seconds = runs[at][runs[at].len() / 2].seconds;
        let megabytes = runs[at].iter().map(|run| run.megabytes).fold(0.0, f64::max);
        println!(
            "{:<28} {seconds:>7.2} s {megabytes:>6.0} MB",
            contenders[at].0
        );
        Measured { seconds, megabytes }
    }))
}

/// From start to exit.
pub fn rowdrift(shape: Shape, edit: Edit, memory_limit: Option<&str>) -> Result<Measured> {
    let mut words = vec![
        "reconcile".to_owned(),
        shape.file(None),
        shape.file(Some(edit)),
    ];
    words.extend(["-kid", "--json", "--exit-zero"].map(str::to_owned));
    words.extend(memory_limit.map(|limit| format!("--memory-limit={limit}")));
    let (stdout, measured) = run(env!("CARGO_BIN_EXE_rowdrift"), &words)?;
    let report: Report = serde_json::from_slice(&stdout)?;
    let rows = report.rows;
    let columns = report.columns.iter().map(|column| column.mismatching);
    let totals = [rows.unchanged + rows.changed, rows.missing, rows.extra];
    check(
        shape,
        edit,
        &Vec::from_iter(totals.into_iter().chain(columns)),
    )?;
    Ok(measured)
}

/// One full outer join, with a count for each column.
pub fn duckdb(shape: Shape, edit: Edit, memory_limit: Option<&str>) -> Result<Measured> {
    let count = |at| format!("count(*) filter (o.id = n.id and o.c{at} is distinct from n.c{at})");
    let sql = format!(
        "{} select count(*) filter (o.id = n.id), count(*) filter (n.id is null), count(*) filter (o.id is null), {}
         from '{}' o full join '{}' n on o.id = n.id",
        memory_limit.map_or_else(String::new, |limit| format!("set memory_limit = '{limit}';")),
        Vec::from_iter((1..shape.columns).map(count)).join(", "),
        shape.file(None),
        shape.file(Some(edit)),
    );
    let (counts, measured) = run_duckdb(&sql, Some(PATIENCE_SECONDS))?;
    check(shape, edit, &counts)?;
    Ok(measured)
}

/// `counts` are the matching, dropped and new rows, and then each column's mismatches.
fn check(shape: Shape, edit: Edit, counts: &[u64]) -> Result<()> {
    let mut expected = vec![shape.rows, 0, 0, shape.rows / edit.every()];
    expected.resize(shape.columns + 2, 0);
    ensure!(counts == expected, "wrong counts: {counts:?}");
    Ok(())
}

pub fn run_duckdb(sql: &str, most_seconds: Option<u32>) -> Result<(Vec<u64>, Measured)> {
    let tools = std::env::var("ROWDRIFT_TEST_TOOLS")
        .context("set ROWDRIFT_TEST_TOOLS to what `scripts/test-tools python` prints")?;
    let mut words = Vec::from(["-c", DUCKDB, sql].map(str::to_owned));
    words.extend(most_seconds.map(|seconds| seconds.to_string()));
    let (stdout, measured) = run(&format!("{tools}/python/bin/python"), &words)?;
    let (seconds, row) = serde_json::from_slice(&stdout)?;
    Ok((
        row,
        Measured {
            seconds,
            ..measured
        },
    ))
}

fn run(program: &str, words: &[String]) -> Result<(Vec<u8>, Measured)> {
    let mut command = Command::new("time");
    command
        .current_dir(folder())
        .args(["--quiet", "-f", "%M", program])
        .args(words);
    let started = Instant::now();
    let done = command.output().context("cannot run GNU time")?;
    let seconds = started.elapsed().as_secs_f64();
    let stderr = String::from_utf8_lossy(&done.stderr);
    let (errors, peak) = stderr.trim_end().rsplit_once('\n').unwrap_or(("", &stderr));
    ensure!(
        done.status.success(),
        "failed after {seconds:.0} s: {errors}"
    );
    let megabytes = peak.trim().parse::<f64>()? * 1024.0 / 1e6;
    Ok((done.stdout, Measured { seconds, megabytes }))
}
