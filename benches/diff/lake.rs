//! Tables against their copies in files, and files against files.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use crate::common::{rowdrift, tool};
use crate::measure::{Pair, ratio, timed};
use crate::servers::{Servers, output};
use crate::tables::{DRIFTED, Orders, ROWS, SOURCE};

/// Defines `iceberg(name, rows)`, which partitions by `day` if there is one.
const PRELUDE: &str = "
import duckdb, os
from deltalake import write_deltalake
from pyiceberg.catalog.sql import SqlCatalog
duckdb.sql('set enable_progress_bar = false')
catalog = SqlCatalog('default', uri='sqlite:///catalog.db', warehouse='file://' + os.getcwd())
catalog.create_namespace_if_not_exists('n')
def iceberg(name, rows):
    table = catalog.create_table('n.' + name, rows.schema)
    if 'day' in rows.schema.names:
        with table.update_spec() as spec:
            spec.add_identity('day')
    table.append(rows)
";

struct Lake(TempDir);

impl Lake {
    fn with(code: &str) -> Result<Self> {
        let folder = TempDir::new()?;
        let mut python = Command::new(tool("python", "python"));
        output(
            python
                .args(["-c", &format!("{PRELUDE}{code}")])
                .current_dir(&folder),
        )?;
        Ok(Self(folder))
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn files(&self) -> String {
        format!("file://{}", self.path().display())
    }

    fn iceberg(&self) -> String {
        format!("iceberg+sqlite://{}/catalog.db", self.path().display())
    }
}

/// The orders in DuckDB's SQL.
fn select(orders: Orders) -> String {
    format!(
        "select n as id, (n * 7919 % 1000003)::int as customer_id, \
           (n * 104729 % 10000000 * 0.01 + (n * 2654435761 % 4294967296 < {})::int)::decimal(12, 2) as amount, \
           ['new', 'paid', 'shipped', 'cancelled'][n % 4 + 1] as status, timestamp '2025-01-01' + to_seconds(n) as updated_at \
         from range(1, {} + 1) as numbers(n)",
        orders.drift_bound(),
        orders.rows
    )
}

/// The same with a `day`, of which the last is today.
fn by_day(orders: Orders, days: u64) -> String {
    let (all, each) = (select(orders), orders.rows / days);
    format!(
        "select *, current_date - (({} - id) // {each})::int as day from ({all})",
        orders.rows
    )
}

pub fn exports(servers: &Servers) -> Result<()> {
    let (source, rows) = (
        (&*servers.postgres, SOURCE.in_postgres(servers)?),
        select(DRIFTED),
    );
    let lake = Lake::with(&format!(
        r#"
duckdb.sql("copy ({rows}) to 'sorted.parquet'; copy ({rows} order by hash(n)) to 'shuffled.parquet'")
iceberg('orders', duckdb.sql("{rows}").to_arrow_table())"#
    ))?;
    let mut psql = servers.postgres_tool("psql");
    psql.args([
        "-Xq",
        "-o/dev/null",
        "-c",
        "copy orders to stdout (format binary)",
        source.0,
    ]);
    let floor = timed("COPY alone", &mut psql)?;
    let (files, iceberg, different) = (lake.files(), lake.iceberg(), DRIFTED.drifted_rows());
    for (label, url, name) in [
        ("to Parquet", &files, "sorted.parquet"),
        ("to shuffled Parquet", &files, "shuffled.parquet"),
        ("to Iceberg", &iceberg, "n.orders"),
    ] {
        let pair = Pair {
            source,
            target: (url, name),
            different,
        };
        ratio(
            "times as long as COPY",
            pair.rowdrift(label, &[])?.seconds / floor,
        );
    }
    Ok(())
}

pub fn folders(_: &Servers) -> Result<()> {
    let (old, new) = (by_day(SOURCE, 100), by_day(DRIFTED, 100));
    let lake = Lake::with(&format!(
        r#"duckdb.sql("copy ({old}) to 'old' (format parquet, partition_by day); copy ({new}) to 'new' (format parquet, partition_by day)")"#
    ))?;
    let mut reconcile = rowdrift();
    reconcile.args(["reconcile", "old", "new", "-kid", "--exit-zero"]);
    let peer = timed("reconcile", reconcile.current_dir(lake.path()))?;
    let (files, different) = (&*lake.files(), DRIFTED.drifted_rows());
    let pair = Pair {
        source: (files, "old"),
        target: (files, "new"),
        different,
    };
    ratio(
        "times as long as reconcile",
        pair.rowdrift("diff", &[])?.seconds / peer,
    );
    Ok(())
}

/// What the last day of a table costs, as the days before it grow in number.
pub fn partitions(_: &Servers) -> Result<()> {
    const EACH_DAY: u64 = ROWS / 1_000;
    for days in [100, 1_000] {
        let rows = by_day(
            Orders {
                rows: days * EACH_DAY,
                ..SOURCE
            },
            days,
        );
        let lake = Lake::with(&format!(
            r#"
duckdb.sql("copy ({rows}) to 'folder' (format parquet, partition_by day)")
rows = duckdb.sql("{rows}").to_arrow_table()
write_deltalake('delta', rows, partition_by=['day'])
iceberg('orders', rows)"#
        ))?;
        let (files, iceberg) = (lake.files(), lake.iceberg());
        for (url, name) in [
            (&files, "folder"),
            (&files, "delta"),
            (&iceberg, "n.orders"),
        ] {
            let pair = Pair {
                source: (url, name),
                target: (url, name),
                different: 0,
            };
            for flags in [
                &["--where", "day = current_date"][..],
                &["-t", "day", "--max-age", "1d"],
            ] {
                let run = pair.rowdrift(&format!("{days} days, {name}, {}", flags[0]), flags)?;
                ensure!(
                    run.report.rows.unchanged == EACH_DAY,
                    "{:?}",
                    run.report.rows
                );
                let (trace, diff) = (lake.path().join("trace"), pair.command(flags));
                let mut strace = Command::new("strace");
                strace.args(["-f", "-e", "trace=openat", "-o"]).arg(&trace);
                output(strace.arg(diff.get_program()).args(diff.get_args()))?;
                let opened = std::fs::read_to_string(trace)?
                    .matches(".parquet\"")
                    .count();
                ratio(
                    "data files opened for each side, counting repeats",
                    opened as f64 / 2.0,
                );
            }
        }
    }
    Ok(())
}
