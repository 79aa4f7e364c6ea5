//! One daemon, a thousand small pairs, each due every minute: `cargo bench --bench fleet`.
//!
//! The pairs are SQLite tables, unless `FLEET_SOURCE` and `FLEET_TARGET` name two empty PostgreSQL databases.
//! `FLEET_PAIRS`, `FLEET_MINUTES` and `FLEET_SCHEDULE` change the rest. Memory is read from Linux's `/proc`.

#[path = "common/memory.rs"]
mod memory;

use std::collections::HashMap;
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection};

const ROWS: usize = 100;
const MEMORY_LIMIT_MB: f64 = 200.0;
const SCRAPE_LIMIT: Duration = Duration::from_millis(100);

struct Daemon(Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    // `cargo test --all-targets` runs benchmarks too, without this flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let setting = |name: &str, default: &str| std::env::var(name).unwrap_or(default.to_owned());
    let pairs: usize = setting("FLEET_PAIRS", "1000").parse()?;
    let minutes: u64 = setting("FLEET_MINUTES", "3").parse()?;
    let schedule = setting("FLEET_SCHEDULE", "* * * * *");
    let folder = tempfile::tempdir()?;
    let file = |name: &str| format!("sqlite://{}/{name}.db", folder.path().display());
    let (source, target) = (
        setting("FLEET_SOURCE", &file("source")),
        setting("FLEET_TARGET", &file("target")),
    );
    fill(&source, pairs, false).await?;
    fill(&target, pairs, true).await?;

    let (daemon, url) = start(
        folder.path(),
        &configuration(&source, &target, pairs, &schedule),
    )?;
    let client = reqwest::Client::builder().no_proxy().build()?;
    let (started, mut scrapes, mut metrics) = (Instant::now(), Vec::new(), String::new());
    // The first minute is start-up. Each later one must hold a run of every pair.
    while started.elapsed() < Duration::from_mins(minutes + 1) {
        tokio::time::sleep(Duration::from_secs(2)).await;
        let asked = Instant::now();
        metrics = client
            .get(&url)
            .send()
            .await?
            .error_for_status()?
            .text()
            .await?;
        scrapes.push(asked.elapsed());
    }
    scrapes.sort();
    let (median, slowest) = (scrapes[scrapes.len() / 2], scrapes[scrapes.len() - 1]);
    let memory = memory::peak_megabytes(daemon.0.id())?;
    let runs = runs_by_outcome(&metrics);
    let total = |outcome| {
        runs.get(outcome)
            .map_or(0, |counts| counts.iter().sum::<u64>())
    };
    let fewest = runs
        .get("ok")
        .and_then(|counts| counts.iter().min().copied())
        .unwrap_or(0);

    println!(
        "{pairs} pairs of {ROWS} rows on `{schedule}`, for {} minutes",
        minutes + 1
    );
    println!("runs: {} ok, at least {fewest} for each pair", total("ok"));
    println!(
        "      {} skipped, {} failed, {} timed out",
        total("skipped"),
        total("error"),
        total("timeout")
    );
    println!("peak memory: {memory:.0} MB");
    let series = metrics
        .lines()
        .filter(|line| !line.starts_with('#'))
        .count();
    println!(
        "scrape of {series} series: median {median:.0?}, slowest {slowest:.0?} of {}",
        scrapes.len()
    );
    ensure!(
        fewest >= minutes && total("skipped") + total("error") + total("timeout") == 0,
        "a run was missed"
    );
    ensure!(memory < MEMORY_LIMIT_MB, "over {MEMORY_LIMIT_MB} MB");
    ensure!(
        slowest < SCRAPE_LIMIT,
        "a scrape took over {SCRAPE_LIMIT:?}"
    );
    Ok(())
}

/// In the copy, every tenth table has a changed row and lacks another.
async fn fill(url: &str, tables: usize, is_copy: bool) -> Result<()> {
    let scripts = (0..tables).map(|table| {
        let damage = format!("update t{table} set amount = 0 where id = 7; delete from t{table} where id = 9;");
        AssertSqlSafe(format!(
            "begin; create table t{table} (id integer primary key, amount integer, note text);
             with recursive ids (id) as (select 1 union all select id + 1 from ids where id < {ROWS})
             insert into t{table} select id, id * 10, 'order ' || id from ids; {} commit",
            if is_copy && table % 10 == 0 { damage.as_str() } else { "" }
        ))
    });
    if url.starts_with("sqlite") {
        let options = url
            .parse::<sqlx::sqlite::SqliteConnectOptions>()?
            .create_if_missing(true);
        let mut connection = options
            .synchronous(sqlx::sqlite::SqliteSynchronous::Off)
            .connect()
            .await?;
        for script in scripts {
            sqlx::raw_sql(script).execute(&mut connection).await?;
        }
    } else {
        let mut connection = sqlx::PgConnection::connect(url).await?;
        for script in scripts {
            sqlx::raw_sql(script).execute(&mut connection).await?;
        }
    }
    Ok(())
}

fn configuration(source: &str, target: &str, pairs: usize, schedule: &str) -> String {
    let pair = |number| {
        let side =
            |connection| format!("{connection}: {{connection: {connection}, table: t{number}}}");
        format!(
            "  - {{name: t{number}, {}, {}}}\n",
            side("source"),
            side("target")
        )
    };
    format!(
        "connections:\n  source: {{url: '{source}'}}\n  target: {{url: '{target}'}}\n\
         defaults: {{schedule: '{schedule}'}}\npairs:\n{}",
        (0..pairs).map(pair).collect::<String>()
    )
}

/// Returns the daemon and the URL of its metrics.
fn start(folder: &Path, configuration: &str) -> Result<(Daemon, String)> {
    std::fs::write(folder.join("rowdrift.yaml"), configuration)?;
    let mut command = Command::new(env!("CARGO_BIN_EXE_rowdrift"));
    command
        .args([
            "run",
            "--listen=127.0.0.1:0",
            "--log-format=json",
            "--log-level=info",
        ])
        .current_dir(folder);
    let mut daemon = Daemon(
        command
            .stderr(std::fs::File::create(folder.join("log"))?)
            .spawn()?,
    );
    loop {
        std::thread::sleep(Duration::from_millis(100));
        let log = std::fs::read_to_string(folder.join("log"))?;
        ensure!(daemon.0.try_wait()?.is_none(), "the daemon ended: {log}");
        let mut lines = log
            .lines()
            .filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
        if let Some(address) = lines.find_map(|line| Some(line["address"].as_str()?.to_owned())) {
            return Ok((daemon, format!("http://{address}/metrics")));
        }
    }
}

/// Each outcome with its count for every pair.
fn runs_by_outcome(metrics: &str) -> HashMap<&str, Vec<u64>> {
    let samples = metrics.lines().filter_map(|line| {
        let (_, rest) = line
            .strip_prefix("rowdrift_runs_total{")?
            .split_once("outcome=\"")?;
        let (outcome, count) = rest.split_once("\"} ")?;
        Some((outcome, count.parse().ok()?))
    });
    let mut runs: HashMap<&str, Vec<u64>> = HashMap::new();
    for (outcome, count) in samples {
        runs.entry(outcome).or_default().push(count);
    }
    runs
}
