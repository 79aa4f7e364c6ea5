//! A sweep that takes longer than the daemon lives.

use crate::common::{Engine, Scratch};
use crate::support::*;

#[test]
#[ignore = "needs PostgreSQL"]
fn a_sweep_goes_on_after_kill_9_and_loses_no_difference() {
    // Reading the last row waits at a gate, so the first life ends before it.
    let table = "create table t (id int primary key, v int, at timestamptz);
        insert into t select g, 0, '2020-01-01' from generate_series(1, 120000) g; create index on t (at); analyze t";
    let site = Site::of(
        Scratch::with(Engine::Postgres, table),
        Scratch::with(Engine::Postgres, table),
    );
    site.target.execute(
        "update t set v = 1 where id in (7, 50000, 50001, 119999);
         create table gate (is_open bool); insert into gate values (false);
         create function wait() returns bool language plpgsql as
           'begin while not (table gate) loop perform pg_sleep(0.05); end loop; return true; end'",
    );
    let pair = "{name: t, source: {connection: source, table: t}, update_column: at, max_age: 1d, sweep: every 1d,
        target: {connection: target, table: t, where: 'case when id = 120000 and at < ''2021-01-01'' then wait() else true end'}}";
    site.configure(&[pair.to_owned()], "");
    let state = || {
        site.query_state("select state from rowdrift_pairs")
            .concat()
    };
    let daemon = site.start();
    wait_until("a bookmark", || state().contains(r#"n7\""#));
    drop(daemon);

    // What was read before the bookmark is not read again.
    site.target
        .execute("update t set v = 1 where id = 8; update gate set is_open = true");
    let daemon = site.start();
    daemon.wait_for("runs_total run=sweep outcome=ok", 1);
    assert_eq!(daemon.open_keys("t"), ["119999", "50000", "50001", "7"]);
    daemon.assert_metrics(&[("rows scope=full", 240_000)]);
    assert!(!state().contains("unfinished"));
}
