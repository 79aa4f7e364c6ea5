//! A slot holds WAL, so it must go whatever becomes of the daemon.

use std::process::{Command, Stdio};

use super::*;
use crate::common::server_setting;

/// A session that runs `sql` and then stays.
fn session(database: &Scratch, sql: &str) -> Process {
    let psql = server_setting("ROWDRIFT_TEST_POSTGRES_BIN") + "/psql";
    let mut command = Command::new(psql);
    command.args(["-Xq", database.url(), "-c", sql, "-f", "-"]);
    Process(command.stdin(Stdio::piped()).spawn().unwrap())
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_slot_is_dropped_past_its_limit_and_with_the_daemon() {
    let Logged { site, _yard } = &Logged::published(Engine::Postgres, TABLE);
    let source = &site.source;
    source.execute("alter system set max_wal_size = '32MB'");
    source.execute("select pg_reload_conf()");
    let slots = || {
        Vec::from_iter(
            source
                .rows("select slot_name from pg_replication_slots where temporary")
                .concat(),
        )
    };
    let daemon = site
        .configure(&[followed("t")], "")
        .start()
        .when_following();
    let first = slots();
    assert_eq!(first.len(), 2);

    // While this is open no slot can move on. No turn is due, so the feeds must see that by themselves.
    let writer = session(source, "begin; insert into t values (4, 0)");
    wait_until("the write", || {
        source.value("select count(backend_xid) from pg_stat_activity") == "1"
    });
    for _ in 0..4 {
        source.execute("select pg_logical_emit_message(false, 'x', 'x'); select pg_switch_wal()");
    }
    wait_until("the slots to go", || slots().is_empty());
    daemon.request("POST", "/api/v1/pairs/t/run", &[]);
    let waits =
        "select count(*) from pg_stat_activity where query = 'SELECT pg_current_snapshot()::text'";
    wait_until("a new feed to wait", || source.value(waits) != "0");
    assert_eq!(slots().len(), 0);
    drop(writer);
    source.execute("delete from t where id = 1");
    daemon.turn("t");
    assert_eq!(
        (daemon.open_keys("t"), slots().len()),
        (vec!["1".to_owned()], 2)
    );
    assert_contains(&daemon.log(), &["held more WAL than max_wal_size"]);
    drop(daemon);
    wait_until("nothing to be left", || slots().is_empty());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_commit_that_waits_for_a_standby_is_looked_up_once_it_can_be_seen() {
    let Logged { site, _yard } = &Logged::published(Engine::Postgres, TABLE);
    let source = &site.source;
    let daemon = site
        .configure(&[followed("t")], "")
        .start()
        .when_following();
    let name_standby = |name: &str| {
        source.execute(&format!(
            "alter system set synchronous_standby_names = '{name}'"
        ));
        source.execute("select pg_reload_conf()");
    };
    name_standby("absent");
    let count = |test: &str| {
        source.value(&format!(
            "select count(*) from pg_stat_activity where {test}"
        ))
    };
    let mut writers = Vec::new();
    // The setting takes a moment to reach the process that makes commits wait.
    wait_until("a commit to wait", || {
        writers.push(session(source, "update t set v = v + 1 where id = 2"));
        count("wait_event = 'SyncRep'") != "0"
    });
    daemon.request("POST", "/api/v1/pairs/t/run", &[]);
    wait_until("the feed to wait", || {
        count("query = 'SELECT pg_current_snapshot()::text'") != "0"
    });
    name_standby("");
    daemon.wait_for("different_rows", 1);
}
