//! A daemon among faults and reloads: `scripts/test-servers run cargo test --bench soak -- --bench`.
//!
//! It fails if something keeps growing, or if a figure is ever wrong. `SOAK_MINUTES`, `SOAK_PAIRS` and
//! `SOAK_RETENTION` change the run. The process is watched through Linux's `/proc`.

#[path = "../../tests/common/mod.rs"]
mod common;
mod level;
#[path = "../../src/diff/tests/faults/proxy.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod proxy;
#[path = "../../tests/monitor/support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
mod support;
mod trouble;

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use level::Gauge;
use support::{Daemon, wait_until};
use trouble::{BROKEN, FLAPPING, Fleet};

const STEP: Duration = Duration::from_secs(5);

fn main() -> Result<()> {
    // `cargo test --all-targets` runs benchmarks too, without this flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let setting = |name: &str, default: &str| std::env::var(name).unwrap_or(default.to_owned());
    let minutes: u32 = setting("SOAK_MINUTES", "30").parse()?;
    let pairs: usize = setting("SOAK_PAIRS", "200").parse()?;
    let mut fleet = Fleet::new(pairs, setting("SOAK_RETENTION", "2m"));
    let daemon = Daemon::start(&fleet.site.path("rowdrift.yaml"));
    let mut gauges = [
        Gauge::new("memory, MB", 0.05, 0.0),
        Gauge::new("file handles", 0.0, 4.0),
        Gauge::new("threads", 0.0, 2.0),
        Gauge::new("metric series", 0.01, 0.0),
        Gauge::new("state file, MB", 0.05, 0.0),
        Gauge::new("its write-ahead log, MB", 0.05, 0.0),
    ];
    let started = Instant::now();
    for step in 0..minutes * 12 {
        std::thread::sleep((STEP * step).saturating_sub(started.elapsed()));
        let metrics = daemon.metrics();
        check_figures(&metrics, false)?;
        let readings = read(&daemon, &fleet, &metrics)?;
        if step % 12 == 0 {
            println!("minute {}: {readings:.1?}", step / 12);
        }
        for (gauge, reading) in gauges.iter_mut().zip(readings) {
            gauge.add(reading);
        }
        fleet.disturb(step as usize, &daemon);
    }

    println!("{pairs} pairs for {minutes} minutes; the median of each third, and the peak");
    for gauge in &gauges {
        let verdict = if gauge.is_level() { "level" } else { "GROWS" };
        let (name, thirds, peak) = (gauge.name, gauge.thirds(), gauge.peak());
        println!("{name:>24}: {thirds:.2?} {peak:.2} {verdict}");
    }
    let share = 100.0 * processor_seconds(&daemon)? / started.elapsed().as_secs_f64();
    println!("the daemon took {share:.0}% of a core");
    let log = daemon.log();
    let lines = |message| log.matches(&format!("\"message\":\"{message}\"")).count();
    println!(
        "{} runs succeeded and {} failed; {} connections broken, {} reloads, {} alerts delivered",
        lines("run finished"),
        lines("run failed"),
        fleet.broken_connections.load(Relaxed),
        lines("configuration reloaded"),
        fleet.webhook.accepted().len(),
    );
    recover(&daemon, &fleet, pairs)?;
    daemon.stop();
    ensure!(
        gauges.iter().all(Gauge::is_level),
        "something keeps growing"
    );
    Ok(())
}

/// In the order of the gauges.
fn read(daemon: &Daemon, fleet: &Fleet, metrics: &str) -> Result<[f64; 6]> {
    let process = format!("/proc/{}", daemon.id());
    let status = std::fs::read_to_string(format!("{process}/status"))?;
    let field = |name: &str| -> Result<f64> {
        let line = status.lines().find_map(|line| line.strip_prefix(name));
        let number = line.with_context(|| format!("no {name} in /proc"))?;
        Ok(number.trim().trim_end_matches(" kB").parse()?)
    };
    let megabytes = |name| anyhow::Ok(fleet.site.path(name).metadata()?.len() as f64 / 1e6);
    Ok([
        // The rest is the program's own file, which would hide a leak behind its size.
        field("RssAnon:")? * 1024.0 / 1e6,
        std::fs::read_dir(format!("{process}/fd"))?.count() as f64,
        field("Threads:")?,
        metrics
            .lines()
            .filter(|line| !line.starts_with('#'))
            .count() as f64,
        megabytes("rowdrift.db")?,
        megabytes("rowdrift.db-wal")?,
    ])
}

fn processor_seconds(daemon: &Daemon) -> Result<f64> {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", daemon.id()))?;
    // In user and in kernel mode, as hundredths of a second.
    let ticks = stat.split(' ').skip(13).take(2).map(str::parse::<f64>);
    Ok(ticks.sum::<Result<f64, _>>()? / 100.0)
}

/// Holds each pair's differing rows against the truth, and returns how many pairs have a result.
fn check_figures(metrics: &str, is_calm: bool) -> Result<usize> {
    let has_a_row_in_flight = |series: &str| {
        let pair = series.split(',').next().unwrap_or_default();
        metrics.contains(&format!("rowdrift_in_flight_rows{{{pair}}} 1\n"))
    };
    let mut results = 0;
    for line in metrics.lines() {
        let Some(series) = line.strip_prefix("rowdrift_difference_ratio{") else {
            continue;
        };
        let parts = series
            .split_once("pair=\"t")
            .and_then(|(_, rest)| Some((rest.split_once('_')?.0, rest.rsplit_once(' ')?.1)));
        let (table, ratio) = parts.with_context(|| format!("cannot read {line}"))?;
        let rows = (ratio.parse::<f64>()? * 50.0).round();
        let is_right = match table.parse::<usize>()? % 10 {
            // A first run's row counts only after its recheck.
            BROKEN => rows == 1.0 || rows == 0.0 && !is_calm && has_a_row_in_flight(series),
            FLAPPING if !is_calm => rows <= 2.0,
            _ => rows == 0.0,
        };
        ensure!(is_right, "wrong: {line}");
        results += 1;
    }
    Ok(results)
}

/// Once the faults end, every pair must come right and every alert arrive.
fn recover(daemon: &Daemon, fleet: &Fleet, pairs: usize) -> Result<()> {
    fleet.calm();
    let now = chrono::Utc::now().timestamp() as f64 + 1.0;
    wait_until("a new result for every pair", || {
        std::thread::sleep(STEP);
        let metrics = daemon.metrics();
        let successes = metrics.lines().filter_map(|line| {
            let series = line.strip_prefix("rowdrift_last_success_timestamp_seconds{")?;
            series.rsplit_once(' ')?.1.parse::<f64>().ok()
        });
        successes
            .filter(|time| *time > now + STEP.as_secs_f64())
            .count()
            == pairs
    });
    ensure!(
        check_figures(&daemon.metrics(), true)? == pairs,
        "a pair has no result"
    );
    daemon.wait_for("notifications_queued", 0);
    println!("every figure was right, and every pair recovered");
    Ok(())
}
