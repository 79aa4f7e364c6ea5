//! Pairs with `follow`, on real servers.

mod binlog;
mod keys;
mod lacking;
mod safety;
mod seeded;
mod unwritten;

use crate::common::{Engine, Scratch, Yard};
use crate::support::*;

const TABLE: &str =
    "create table t (id int primary key, v int); insert into t values (1, 0), (2, 0), (3, 0)";

/// A server that writes a log of rows, and two databases on it.
struct Logged {
    site: Site,
    _yard: Yard,
}

impl Logged {
    fn new(engine: Engine, sql: &str) -> Self {
        let mut yard = Yard::new();
        let server = match engine {
            Engine::Mysql => format!("mysql://root@127.0.0.1:{}", yard.mysql("--log-bin=log --binlog-format=ROW --sync-binlog=0 --innodb-flush-log-at-trx-commit=0")),
            _ => {
                yard.run("initdb -A trust -U postgres --no-sync --no-locale -E UTF8 db; echo wal_level=logical >> db/postgresql.conf");
                format!("postgres://postgres@127.0.0.1:{}", yard.postgres("db"))
            }
        };
        let [source, target] = [(); 2].map(|()| Scratch::on(engine, server.clone()));
        source.execute(sql);
        target.execute(sql);
        Self {
            site: Site::of(source, target),
            _yard: yard,
        }
    }

    fn published(engine: Engine, sql: &str) -> Self {
        match engine {
            Engine::Postgres => Self::new(
                engine,
                &format!("{sql}; create publication rowdrift for tables in schema public"),
            ),
            _ => Self::new(engine, sql),
        }
    }
}

fn followed(table: &str) -> String {
    pair(table, table, "follow: true")
}

#[test]
fn a_sqlite_file_is_read_only_after_a_write() {
    let site = Site::new();
    let daemon = site
        .configure(&[followed("orders")], "")
        .start()
        .when_following();
    let records = || daemon.json("orders/runs")["runs"].as_array().unwrap().len();
    let (before, sweeps) = (records(), daemon.sweeps());
    assert_eq!(
        (daemon.turn("orders"), records(), daemon.sweeps()),
        (0, before + 1, sweeps)
    );
    site.source.execute("delete from orders where id = 7");
    daemon.turn("orders");
    assert_eq!(daemon.open_keys("orders"), ["7"]);
    // The key is read once more, since it was in flight when its sweep ended.
    daemon.turn("orders");
    assert_eq!((daemon.turn("orders"), daemon.sweeps()), (0, sweeps + 1.0));
    daemon.assert_metrics(&[
        ("following", 2),
        ("following_fallback", 0),
        ("slo_breached", 1),
    ]);
}

#[test]
fn any_pair_is_verified_up_to_the_start_of_its_last_run_over_all_rows() {
    let site = Site::new();
    let windowed = pair(
        "windowed",
        "orders",
        "update_column: updated_at, max_age: 1d, key_sweep: every 1d",
    );
    let daemon = site
        .configure(&[pair("whole", "orders", ""), windowed], "")
        .start()
        .after_runs(3);
    let started = &daemon.json("whole/runs")["runs"][0]["started"];
    let verified = daemon.json("whole")["verified_up_to"].clone();
    assert_eq!(
        verified.as_str().unwrap()[..19],
        started.as_str().unwrap()[..19]
    );
    assert_eq!(
        daemon.metric("verified_up_to_timestamp_seconds pair=windowed"),
        None
    );
    daemon.stop();
    assert_eq!(site.start().json("whole")["verified_up_to"], verified);
}
