//! A database of many small tables.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::measure::{Pair, ratio};
use crate::servers::Servers;

const TABLES: usize = 2_000;
/// The peer takes one table at a time, and is timed on this many.
const PEER_TABLES: usize = 20;

fn create(schema: &str, table: usize, is_postgres: bool) -> String {
    let (id, numbers) = match is_postgres {
        true => ("serial", "generate_series(1, 100) as g(seq)"),
        false => ("int auto_increment", "seq_1_to_100"),
    };
    format!(
        "create table {schema}t{table} (id {id} primary key, name varchar(40) not null unique, amount decimal(9,2) check (amount > 0), note text);
         insert into {schema}t{table} (name, amount) select concat('n', seq), seq from {numbers}"
    )
}

pub fn many_tables(servers: &Servers) -> Result<()> {
    servers.on_postgres("create schema old; create schema new")?;
    servers.on_mariadb("create database old")?;
    for tables in Vec::from_iter(0..TABLES).chunks(100) {
        let all = |schema, is_postgres| {
            Vec::from_iter(tables.iter().map(|it| create(schema, *it, is_postgres))).join(";")
        };
        servers.on_postgres(&format!("{};{}", all("old.", true), all("new.", true)))?;
        servers.on_mariadb(&all("old.", false))?;
    }
    servers.on_postgres("update new.t7 set amount = 0.5 where id = 3; analyze")?;

    let mut seconds = Vec::new();
    for (label, source) in [
        ("PostgreSQL", &servers.postgres),
        ("from MariaDB", &servers.mariadb),
    ] {
        let mut command = Command::new("time");
        command.args([
            "-qf",
            "%M",
            env!("CARGO_BIN_EXE_rowdrift"),
            "diff",
            source,
            &servers.postgres,
        ]);
        command.args([
            "--source-schema=old",
            "--target-schema=new",
            "--cutover",
            "--json",
            "-j",
            "2",
        ]);
        let started = Instant::now();
        let done = command.output().context("cannot run GNU time")?;
        seconds.push(started.elapsed().as_secs_f64());
        let report: Value = serde_json::from_slice(&done.stdout)?;
        ensure!(
            report["verdict"] == "No go: 1 table differs",
            "{}",
            report["verdict"]
        );
        let megabytes = String::from_utf8(done.stderr)?.trim().parse::<f64>()? * 1024.0 / 1e6;
        // The log has every query, also those that belong to no table's report.
        let log = command.arg("--debug").output()?.stderr;
        let queries = String::from_utf8(log)?
            .lines()
            .filter(|line| line.contains(" sql="))
            .count();
        println!(
            "{label:<46} {:>7.3} s {megabytes:>4.0} MB {:>5.2} queries for each table and side",
            seconds[seconds.len() - 1],
            queries as f64 / (2 * TABLES) as f64
        );
    }
    let mut theirs = 0.0;
    for table in 100..100 + PEER_TABLES {
        let [source, target] = ["old", "new"].map(|schema| format!("{schema}.t{table}"));
        let (source, target) = (
            (&*servers.postgres, &*source),
            (&*servers.postgres, &*target),
        );
        theirs += Pair {
            source,
            target,
            different: 0,
        }
        .reladiff(&format!("t{table}, reladiff"))?;
    }
    ratio(
        "times as fast as reladiff, for each table",
        theirs / PEER_TABLES as f64 / (seconds[0] / TABLES as f64),
    );
    Ok(())
}
