//! What is measured.

use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::measure::{Pair, median, ratio, transactions_a_second};
use crate::proxy::behind_slow_link;
use crate::servers::{Servers, output};
use crate::tables::{DRIFTED, Key, Orders, ROWS, SAME, SOURCE, create_in_postgres};

const HASHDIFF: [&str; 2] = ["-a", "hashdiff"];
const STREAM: [&str; 2] = ["-a", "stream"];

fn in_postgres(servers: &Servers, source: Orders, target: Orders) -> Result<Pair<'_>> {
    let url = servers.postgres.as_str();
    Ok(Pair {
        source: (url, source.in_postgres(servers)?),
        target: (url, target.in_postgres(servers)?),
        different: target.drifted_rows(),
    })
}

fn across_engines(servers: &Servers) -> Result<Pair<'_>> {
    Ok(Pair {
        target: (&servers.mariadb, DRIFTED.in_mariadb(servers)?),
        ..in_postgres(servers, SOURCE, DRIFTED)?
    })
}

pub fn peer(servers: &Servers) -> Result<()> {
    let runs: [(&str, Pair<'_>, &[&str]); 3] = [
        (
            "PostgreSQL, 0.01%",
            in_postgres(servers, SOURCE, DRIFTED)?,
            &["hashdiff"],
        ),
        (
            "PostgreSQL, clean",
            in_postgres(servers, SOURCE, SAME)?,
            &["hashdiff"],
        ),
        (
            "to MariaDB, 0.01%",
            across_engines(servers)?,
            &["auto", "hashdiff"],
        ),
    ];
    for (name, pair, algorithms) in runs {
        // Neither tool should pay for bringing the tables into memory.
        pair.once(&[])?;
        let theirs = pair.reladiff(&format!("{name}, reladiff"))?;
        for algorithm in algorithms {
            let ours = pair.rowdrift(&format!("{name}, {algorithm}"), &["-a", algorithm])?;
            ratio("times as fast as reladiff", theirs / ours.seconds);
            let rows = ours.report.rows.source + ours.report.rows.target;
            ratio(
                "nanoseconds a row in our process",
                1e9 * ours.processor_seconds / rows as f64,
            );
        }
    }
    Ok(())
}

/// Against the least that any comparison must do: read each column of both tables, one core each.
pub fn floor(servers: &Servers) -> Result<()> {
    let pair = in_postgres(servers, SOURCE, SAME)?;
    let ours = pair.rowdrift("PostgreSQL, clean", &[])?.seconds;
    for function in ["count", "max"] {
        let least = read_every_column(servers, [pair.source.1, pair.target.1], function)?;
        ratio("times as long as that", ours / least);
    }
    Ok(())
}

/// Times an aggregate of every column of two tables at once, and prints a line.
pub fn read_every_column(
    servers: &Servers,
    [source, target]: [&str; 2],
    function: &str,
) -> Result<f64> {
    let columns = ["id", "customer_id", "amount", "status", "updated_at"]
        .map(|column| format!("{function}({column})"))
        .join(", ");
    let read = |table| {
        servers.on_postgres(&format!(
            "set max_parallel_workers_per_gather = 0; set jit = off; select {columns} from {table}"
        ))
    };
    let both = || {
        let started = Instant::now();
        std::thread::scope(|scope| {
            let target = scope.spawn(|| read(target));
            read(source).and(target.join().ok().context("psql's thread failed")?)
        })?;
        Ok(started.elapsed().as_secs_f64())
    };
    let least = median(both, |seconds| *seconds)?;
    println!(
        "{:<46} {least:>7.3} s",
        format!("{function}() of every column")
    );
    Ok(least)
}

pub fn dense(servers: &Servers) -> Result<()> {
    for (name, drift) in [("orders_percent", 0.01), ("orders_all", 1.0)] {
        let pair = in_postgres(
            servers,
            SOURCE,
            Orders {
                name,
                drift,
                ..SOURCE
            },
        )?;
        let label = |algorithm| format!("{}% different, {algorithm}", drift * 100.0);
        let stream = pair.rowdrift(&label("stream"), &STREAM)?.seconds;
        for algorithm in ["auto", "hashdiff"] {
            ratio(
                "times as long as stream",
                pair.rowdrift(&label(algorithm), &["-a", algorithm])?
                    .seconds
                    / stream,
            );
        }
    }
    Ok(())
}

pub fn keys(servers: &Servers) -> Result<()> {
    let integer = in_postgres(servers, SOURCE, DRIFTED)?
        .rowdrift("integer key, 0.01%", &[])?
        .seconds;
    let keys = [
        (Key::Uuid, "uuid", "uuid_drift"),
        (Key::Text, "text", "text_drift"),
        (Key::Skewed, "skewed", "skewed_drift"),
    ];
    for (key, name, drifted) in keys {
        let pair = in_postgres(
            servers,
            Orders {
                name,
                key,
                ..SOURCE
            },
            Orders {
                name: drifted,
                key,
                ..DRIFTED
            },
        )?;
        ratio(
            "times as long as the integer key",
            pair.rowdrift(&format!("{name} key, 0.01%"), &[])?.seconds / integer,
        );
    }
    Ok(())
}

pub fn link(servers: &Servers) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()?;
    for (name, near) in [
        ("PostgreSQL", in_postgres(servers, SOURCE, DRIFTED)?),
        ("to MariaDB", across_engines(servers)?),
    ] {
        let (source, target) = (
            behind_slow_link(&runtime, near.source.0)?,
            behind_slow_link(&runtime, near.target.0)?,
        );
        let pair = Pair {
            source: (&source, near.source.1),
            target: (&target, near.target.1),
            ..near
        };
        let run = |algorithm| {
            Ok::<_, anyhow::Error>(
                pair.rowdrift(
                    &format!("slow link, {name}, {algorithm}"),
                    &["-a", algorithm],
                )?
                .seconds,
            )
        };
        let best = run("hashdiff")?.min(run("stream")?);
        ratio(
            "times as long as the best forced algorithm",
            run("auto")? / best,
        );
    }
    Ok(())
}

pub fn window(servers: &Servers) -> Result<()> {
    let pair = in_postgres(servers, SOURCE, SAME)?;
    let full = pair.rowdrift("all rows", &[])?.seconds;
    let tables = [pair.source.1, pair.target.1];
    for table in tables {
        servers.on_postgres(&format!(
            "create index {table}_updated on {table} (updated_at); analyze {table}; checkpoint"
        ))?;
    }
    // Rows are a second apart, so this age reaches back over the newest 0.1% of them.
    let age = servers.on_postgres(&format!(
        "select ceil(extract(epoch from now() at time zone 'UTC' - max(updated_at))) + {} || 's' from {}",
        ROWS / 1000,
        tables[0]
    ))?;
    let windowed = pair.rowdrift(
        "the newest 0.1%",
        &["-t", "updated_at", "--max-age", age.trim()],
    );
    servers.on_postgres(
        &tables
            .map(|table| format!("drop index {table}_updated"))
            .join(";"),
    )?;
    let windowed = windowed?;
    ensure!(
        windowed.report.rows.source.abs_diff(ROWS / 1000) < 10,
        "the window held {} rows",
        windowed.report.rows.source
    );
    ratio(
        "percent of the full run's time",
        100.0 * windowed.seconds / full,
    );
    Ok(())
}

pub fn join(servers: &Servers) -> Result<()> {
    let mariadb = Pair {
        source: (&servers.mariadb, SOURCE.in_mariadb(servers)?),
        ..across_engines(servers)?
    };
    for (name, pair) in [
        ("PostgreSQL", in_postgres(servers, SOURCE, DRIFTED)?),
        ("MariaDB", mariadb),
    ] {
        let auto = pair
            .rowdrift(&format!("one {name} database, auto"), &[])?
            .seconds;
        ratio(
            "times as long as auto",
            pair.rowdrift(
                &format!("one {name} database, joindiff"),
                &["-a", "joindiff"],
            )?
            .seconds
                / auto,
        );
    }
    Ok(())
}

pub fn wide(servers: &Servers) -> Result<()> {
    let shape = Orders {
        rows: 1_000_000,
        ..DRIFTED
    };
    let table = |name, drift: u64| {
        let column = |at: u64| match at % 4 {
            0 => format!("(n * {at} % 1000003)::int as c{at}"),
            1 => format!("(n * {at} % 10000000 / 100.0)::numeric(12,2) as c{at}"),
            2 => format!("'text ' || n * {at} % 1000 as c{at}"),
            _ => format!("timestamp '2025-01-01' + (n + {at}) * interval '1 second' as c{at}"),
        };
        let columns = (1..99).map(column).collect::<Vec<_>>().join(", ");
        let last = format!("(n * 2654435761 % 4294967296 < {drift})::int as last");
        let select = format!(
            "select n as id, {columns}, {last} from generate_series(1, {}::int8) as n",
            shape.rows
        );
        Ok::<_, anyhow::Error>((
            servers.postgres.as_str(),
            create_in_postgres(servers, name, &select, "id")?,
        ))
    };
    let pair = Pair {
        source: table("wide", 0)?,
        target: table("wide_drift", shape.drift_bound())?,
        different: shape.drifted_rows(),
    };
    pair.rowdrift("1M rows, 100 columns, 0.01%", &[]).map(drop)
}

/// What a comparison that never stops takes from pgbench on the same server.
pub fn load(servers: &Servers) -> Result<()> {
    let pair = in_postgres(servers, SOURCE, DRIFTED)?;
    output(
        servers
            .postgres_tool("pgbench")
            .args(["-i", "-q", "-s", "10", &servers.postgres]),
    )?;
    let throughput = |flags: Option<&[&str]>| -> Result<f64> {
        servers.on_postgres(
            "vacuum pgbench_accounts, pgbench_branches, pgbench_tellers; checkpoint",
        )?;
        let mut pgbench = servers.postgres_tool("pgbench");
        pgbench
            .args(["-n", "-c", "4", "-j", "2", "-T", "15", &servers.postgres])
            .stdout(Stdio::piped());
        let mut pgbench = pgbench.spawn()?;
        while let (Some(flags), None) = (flags, pgbench.try_wait()?) {
            let mut diff = pair.command(flags).stdout(Stdio::null()).spawn()?;
            while diff.try_wait()?.is_none() && pgbench.try_wait()?.is_none() {
                std::thread::sleep(std::time::Duration::from_millis(20));
            }
            ensure!(
                diff.try_wait()?.is_none_or(|status| status.success()),
                "the diff failed"
            );
            diff.kill()?;
            diff.wait()?;
        }
        transactions_a_second(pgbench)
    };
    let ways: [(&str, Option<&[&str]>); 3] = [
        ("alone", None),
        ("beside --max-load 10%", Some(&["--max-load", "10%"])),
        ("beside an unlimited diff", Some(&[])),
    ];
    // The ways take turns, so that a machine that slows down does not favour one.
    let mut rates = [const { Vec::new() }; 3];
    for _ in 0..3 {
        for ((_, flags), rates) in ways.iter().zip(&mut rates) {
            rates.push(throughput(*flags)?);
        }
    }
    rates
        .iter_mut()
        .for_each(|rates| rates.sort_by(f64::total_cmp));
    for ((name, _), own) in ways.iter().zip(&rates) {
        println!(
            "{:<46} {:>7.0} transactions a second, {:.0}%",
            format!("pgbench {name}"),
            own[1],
            100.0 * own[1] / rates[0][1]
        );
    }
    Ok(())
}

pub fn scale(servers: &Servers) -> Result<()> {
    // Crossing two columns makes every row differ, without a third table.
    let crossed = [
        "--rename",
        "amount=customer_id",
        "--rename",
        "customer_id=amount",
    ];
    for (rows, name, drifted) in [
        (ROWS, SOURCE.name, DRIFTED.name),
        (5 * ROWS, "large", "large_drift"),
        (10 * ROWS, "huge", "huge_drift"),
    ] {
        let pair = in_postgres(
            servers,
            Orders {
                name,
                rows,
                ..SOURCE
            },
            Orders {
                name: drifted,
                rows,
                ..DRIFTED
            },
        )?;
        let label = |what| format!("{}M rows, {what}", rows / 1_000_000);
        let seconds = pair.rowdrift(&label("0.01%"), &HASHDIFF)?.seconds;
        ratio(
            "million rows of a pair in a second",
            rows as f64 / 1e6 / seconds,
        );
        Pair {
            target: pair.source,
            different: 0,
            ..pair
        }
        .rowdrift(&label("clean"), &HASHDIFF)?;
        if rows != 5 * ROWS {
            let alike = servers.on_postgres(&format!(
                "select count(*) from {name} where amount = customer_id"
            ))?;
            Pair {
                target: pair.source,
                different: rows - alike.trim().parse::<u64>()?,
                ..pair
            }
            .rowdrift(&label("all different"), &crossed)?;
        }
        if rows != ROWS {
            servers.on_postgres(&format!("drop table {name}, {drifted}"))?;
        }
    }
    Ok(())
}
