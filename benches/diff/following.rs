//! A daemon that follows a table which PostgreSQL's own replication copies, without its deletes.

use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::measure::{median, ratio, transactions_a_second};
use crate::servers::{Servers, output};
use crate::support::{Daemon, Receiver};
use crate::tables::{Orders, ROWS, SOURCE};

const TURN: Duration = Duration::from_secs(3);
const BUSY_TURN: Duration = Duration::from_secs(10);
const MIN_AGE: Duration = Duration::from_secs(10);
const TURNS: u32 = 10;
const CHANGED: u64 = 1_000;
/// An idle session may take ten seconds to report what it has read.
pub const STATISTICS_DELAY: Duration = Duration::from_secs(11);

const SMALL: Orders = Orders {
    name: "followed",
    ..SOURCE
};
const LARGE: Orders = Orders {
    name: "followed_huge",
    rows: 10 * ROWS,
    ..SOURCE
};

struct Pipeline<'a> {
    source: &'a Servers,
    target: Servers,
    table: Orders,
    folder: TempDir,
    webhook: Receiver,
}

impl<'a> Pipeline<'a> {
    fn new(source: &'a Servers, table: Orders) -> Result<Self> {
        let (target, name) = (source.with_database("rowdrift_bench_copy")?, table.name);
        std::thread::scope(|scope| {
            let copy = scope.spawn(|| table.in_postgres(&target));
            table.in_postgres(source)?;
            copy.join().ok().context("the copy was not made")?
        })?;
        let publish = format!(
            "drop publication if exists rowdrift, carried; create publication rowdrift for table {name}"
        );
        source.on_postgres(&format!(
            "{publish}; create publication carried for table {name} with (publish = 'insert, update');
             select pg_create_logical_replication_slot('carried', 'pgoutput')"
        ))?;
        target.on_postgres(&format!(
            "{publish}; create subscription carried connection '{}' publication carried with (create_slot = false, copy_data = false)",
            source.postgres
        ))?;
        Ok(Self {
            source,
            target,
            table,
            folder: TempDir::new()?,
            webhook: Receiver::webhook(),
        })
    }

    fn follow(&self, turn: Duration) -> Result<Daemon> {
        let (path, name) = (self.folder.path().join("rowdrift.yaml"), self.table.name);
        let configuration = format!(
            "connections: {{source: {{url: '{}'}}, target: {{url: '{}'}}}}\n{}\n\
             pairs: [{{name: orders, source: {{connection: source, table: {name}}}, target: {{connection: target, table: {name}}},\n  \
               follow: true, schedule: every {turn:?}, min_age: {MIN_AGE:?}, slo: {{max_difference: 0%}}}}]",
            self.source.postgres,
            self.target.postgres,
            self.webhook.as_only_webhook(),
        );
        std::fs::write(&path, configuration)?;
        let daemon = Daemon::start(&path);
        daemon.wait_for_at_least("verified_up_to_timestamp_seconds", 0);
        Ok(daemon)
    }

    /// Changes this many rows, spread over the whole table.
    fn update(&self, rows: u64, offset: &str) -> String {
        let Orders { name, .. } = self.table;
        format!(
            "update {name} set amount = amount + 1 where id = any(array(select generate_series({offset}::int8, {}, {})))",
            self.table.rows,
            self.table.rows / rows
        )
    }

    /// By anyone, on both sides, as the server counts them.
    fn rows_read(&self) -> Result<f64> {
        sleep(STATISTICS_DELAY);
        let sql = format!(
            "select seq_tup_read + idx_tup_fetch from pg_stat_user_tables where relname = '{}'",
            self.table.name
        );
        let count = |side: &Servers| anyhow::Ok(side.on_postgres(&sql)?.trim().parse::<f64>()?);
        Ok(count(self.source)? + count(&self.target)?)
    }
}

impl Drop for Pipeline<'_> {
    fn drop(&mut self) {
        self.target.on_postgres("drop subscription carried").ok();
    }
}

/// The time that `work` adds to the daemon's queries, those that read the feeds included.
fn database_seconds(daemon: &Daemon, work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let total = || daemon.metric("query_seconds_total").context("no metric");
    let before = total()?;
    work()?;
    Ok(total()? - before)
}

pub fn sizes(servers: &Servers) -> Result<()> {
    let small = turns(&Pipeline::new(servers, SMALL)?)?;
    let large = turns(&Pipeline::new(servers, LARGE)?)?;
    ratio("a turn at 50M rows, as a multiple of 5M", large / small);
    Ok(())
}

/// Returns the database time of one turn.
fn turns(pipeline: &Pipeline) -> Result<f64> {
    let (daemon, Orders { name, rows, .. }) = (pipeline.follow(TURN)?, pipeline.table);
    let sweep = || {
        daemon.run("orders", "sweep");
        Ok(())
    };
    let full = median(|| database_seconds(&daemon, sweep), |seconds| *seconds)?;
    let (sweeps, read_before) = (daemon.sweeps(), pipeline.rows_read()?);
    let turn = database_seconds(&daemon, || {
        for turn in 1..=TURNS {
            let ended = daemon.metric("runs_total run=scheduled outcome=ok");
            let update = pipeline.update(CHANGED, &(turn * 311).to_string());
            pipeline.source.on_postgres(&update)?;
            daemon.wait_for_at_least(
                "runs_total run=scheduled outcome=ok",
                ended.context("no metric")? + 1.0,
            );
        }
        Ok(())
    })? / f64::from(TURNS);
    // The update and its replication each read their rows once.
    let read = (pipeline.rows_read()? - read_before) / f64::from(TURNS) - 2.0 * CHANGED as f64;
    ensure!(
        read >= 2.0 * CHANGED as f64 && pipeline.webhook.accepted().is_empty(),
        "the turns read {read} rows each, or raised an alert"
    );

    let delete = format!("delete from {name} where id = 7");
    pipeline.source.on_postgres(&delete)?;
    let deleted = Instant::now();
    pipeline.webhook.wait_for(1);
    let alerted = deleted.elapsed();
    ensure!(
        daemon.open_keys("orders") == ["7"] && daemon.sweeps() <= sweeps,
        "the feed did not lead to the delete"
    );
    pipeline.target.on_postgres(&delete)?;
    println!(
        "{}M rows: database time {full:.2} s for a full run and {:.1} ms for a turn, which reads {:.4}% of the rows; \
         alert after {alerted:.1?}",
        rows / 1_000_000,
        turn * 1e3,
        100.0 * read / (2 * rows) as f64
    );
    ratio("times less database time", full / turn);
    Ok(turn)
}

/// Ten thousand changed rows a second, beside pgbench's own transactions.
pub fn busy(servers: &Servers) -> Result<()> {
    let pipeline = Pipeline::new(servers, LARGE)?;
    let script = pipeline.folder.path().join("writer.sql");
    let update = pipeline.update(100, ":offset");
    let steps = format!("\\set offset random(1, {})\n{update};", ROWS / 100);
    std::fs::write(&script, steps)?;
    let pgbench = |flags: &str| -> Command {
        let mut command = servers.postgres_tool("pgbench");
        command.args(flags.split(' ')).arg(&servers.postgres);
        command
    };
    output(&mut pgbench("-i -q -s 10"))?;
    let phase = |seconds: u32, label: &str, watch: &mut dyn FnMut() -> Result<()>| {
        let writer = format!("-n -c 1 -R 100 -T {seconds} -f {}", script.display());
        let start = |flags: &str| pgbench(flags).stdout(Stdio::piped()).spawn();
        let (writer, mut own) = (start(&writer)?, start(&format!("-n -c 4 -T {seconds}"))?);
        while own.try_wait()?.is_none() {
            sleep(Duration::from_secs(1));
            watch()?;
        }
        let (changed, rate) = (transactions_a_second(writer)?, transactions_a_second(own)?);
        println!(
            "{label:<18} {:>6.0} changed rows a second, pgbench {rate:>5.0} transactions a second",
            100.0 * changed
        );
        anyhow::Ok(rate)
    };
    let before = phase(30, "before", &mut || Ok(()))?;
    let daemon = pipeline.follow(BUSY_TURN)?;
    let (sweeps, mut ages) = (daemon.sweeps(), Vec::new());
    let beside = phase(300, "beside the daemon", &mut || {
        let verified = daemon.metric("verified_up_to_timestamp_seconds");
        ages.push(SystemTime::UNIX_EPOCH.elapsed()?.as_secs_f64() - verified.context("no metric")?);
        Ok(())
    })?;
    ages.sort_by(f64::total_cmp);
    println!(
        "verified up to {:.1} s ago at the median and {:.1} s at most; {} full passes; {:.0} MB",
        ages[ages.len() / 2],
        ages[ages.len() - 1],
        daemon.sweeps() - sweeps,
        crate::memory::peak_megabytes(daemon.id())?
    );
    let alerts = pipeline.webhook.accepted();
    daemon.stop();
    let after = phase(30, "after", &mut || Ok(()))?;
    ratio("pgbench's share", beside / f64::midpoint(before, after));
    let said = Vec::from_iter(alerts.iter().map(|it| &it["commonAnnotations"]["summary"]));
    ensure!(said.is_empty(), "false alarms: {said:?}");
    Ok(())
}
