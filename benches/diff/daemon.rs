//! What one pair costs in the daemon.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::measure::{Pair, median, ratio};
use crate::memory::peak_megabytes;
use crate::sections::read_every_column;
use crate::servers::Servers;
use crate::support::Daemon;
use crate::tables::{Key, Orders, SAME, SOURCE, create_in_postgres};

/// A daemon that has had its first run of one pair.
struct Watching {
    daemon: Daemon,
    _folder: TempDir,
}

impl Watching {
    fn start(servers: &Servers, [source, target]: [&str; 2], settings: &str) -> Result<Self> {
        let (folder, url) = (TempDir::new()?, &servers.postgres);
        let configuration = format!(
            "connections: {{source: {{url: '{url}'}}, target: {{url: '{url}'}}}}\n\
             pairs: [{{name: it, source: {{connection: source, table: {source}}}, target: {{connection: target, table: {target}}},\n  \
               schedule: every 1d, {settings}}}]"
        );
        let path = folder.path().join("rowdrift.yaml");
        std::fs::write(&path, configuration)?;
        let daemon = Daemon::start(&path).after_runs(1);
        Ok(Self {
            daemon,
            _folder: folder,
        })
    }

    /// What another run adds to a metric.
    fn cost(&self, metric: &str) -> Result<f64> {
        let total = || self.daemon.metric(metric).context("no metric");
        let before = total()?;
        self.daemon.run("it", "scheduled");
        Ok(total()? - before)
    }
}

/// Runs that follow one without a difference.
pub fn clean(servers: &Servers) -> Result<()> {
    let uuid = |name| Orders {
        name,
        key: Key::Uuid,
        ..SOURCE
    };
    let integers = [SOURCE.in_postgres(servers)?, SAME.in_postgres(servers)?];
    let uuids = [
        uuid("uuid").in_postgres(servers)?,
        uuid("uuid_same").in_postgres(servers)?,
    ];
    // PostgreSQL has no max() of a UUID.
    let floor = read_every_column(servers, integers, "max")?;
    for (label, tables) in [("integer key", integers), ("UUID key", uuids)] {
        let watching = Watching::start(servers, tables, "recheck: 0s")?;
        let first = watching
            .daemon
            .metric("run_duration_seconds_sum")
            .context("no metric")?;
        let later = median(|| watching.cost("run_duration_seconds_sum"), |it| *it)?;
        ensure!(watching.daemon.metric("difference_ratio") == Some(0.0));
        println!("{label:<46} {first:>7.3} s at first, then {later:.3} s");
        ratio("times as long as max()", later / floor);
    }
    Ok(())
}

/// Peak memory, where every row differs.
pub fn large(servers: &Servers) -> Result<()> {
    let document = "repeat(md5((n + {doc})::text), 5 * 32768) as doc";
    let wide =
        Vec::from_iter((1..1_000).map(|at| format!("n + {at} + {{v}} as column_{at}"))).join(", ");
    let shapes = [
        (
            "5 MB, an integer differs",
            200,
            format!("{{v}} as v, {}", document.replace("{doc}", "0")),
        ),
        ("5 MB, which differ", 40, document.replace("{doc}", "{v}")),
        ("1,000 columns", 10_000, wide),
    ];
    for (label, few, columns) in shapes {
        // Each look of a watch has the server hash every large value again, which takes minutes in all.
        let recheck = if few > 1_000 {
            "recheck: 2s"
        } else {
            "recheck: 0s"
        };
        for rows in [few, 10 * few] {
            for (name, v) in [("big", "0"), ("big_drift", "1")] {
                let select = format!(
                    "select n as id, {} from generate_series(1, {rows}) as n",
                    columns.replace("{v}", v)
                );
                create_in_postgres(servers, name, &select, "id")?;
            }
            let (url, label) = (&*servers.postgres, format!("{rows} rows of {label}"));
            let pair = Pair {
                source: (url, "big"),
                target: (url, "big_drift"),
                different: rows,
            };
            let fetched = pair.rowdrift(&label, &[])?.report.cost.bytes_fetched;
            let (started, watching) = (
                Instant::now(),
                Watching::start(servers, ["big", "big_drift"], recheck)?,
            );
            watching.daemon.wait_for("slo_breached", 1);
            watching.daemon.run("it", "scheduled");
            println!(
                "  {:.1} MB fetched. The daemon, over two runs: {:.0} MB in {:.0} s",
                fetched as f64 / 1e6,
                peak_megabytes(watching.daemon.id())?,
                started.elapsed().as_secs_f64()
            );
            drop(watching);
            servers.on_postgres("drop table big, big_drift")?;
        }
    }
    Ok(())
}

/// A windowed run over a target without an index, with keys open outside the window.
pub fn open_keys(servers: &Servers) -> Result<()> {
    const OPEN: u64 = 10_000;
    let source = Orders {
        name: "opened",
        rows: 100 * OPEN,
        ..SOURCE
    }
    .in_postgres(servers)?;
    servers.on_postgres(&format!(
        "create table unindexed as select id, customer_id, amount + (id % 100 = 0)::int as amount, status, updated_at from {source};
         vacuum analyze unindexed",
    ))?;
    let settings = "update_column: updated_at, max_age: 1h, sweep: every 1d, recheck: 0s";
    let watching = Watching::start(servers, [source, "unindexed"], settings)?;
    watching
        .daemon
        .wait_for("different_rows kind=changed scope=full", OPEN as f64);
    let scans = || {
        std::thread::sleep(crate::following::STATISTICS_DELAY);
        let sql = "select seq_tup_read from pg_stat_user_tables where relname = 'unindexed'";
        anyhow::Ok(servers.on_postgres(sql)?.trim().parse::<f64>()? / (100 * OPEN) as f64)
    };
    let run = || {
        let before = scans()?;
        let bytes = watching.cost("fetched_bytes_total connection=target")?;
        anyhow::Ok([scans()? - before, bytes / 1e6])
    };
    let with_keys = run()?;
    servers.on_postgres("update unindexed set amount = amount - 1 where id % 100 = 0")?;
    watching.daemon.run("it", "scheduled");
    watching
        .daemon
        .wait_for("different_rows kind=changed scope=full", 0);
    for (keys, [scans, megabytes]) in [(OPEN, with_keys), (0, run()?)] {
        println!("{keys} open keys: {scans:.1} scans of the target, {megabytes:.2} MB from it");
    }
    Ok(())
}
