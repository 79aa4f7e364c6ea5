//! `databases`: tables that come and go while the daemon runs.

use serde_json::{Value, json};

use crate::common::{Engine, Scratch};
use crate::support::*;

const REFUNDS: &str =
    "create table refunds (id integer primary key); insert into refunds values (1)";

/// It lists at start-up, and then when asked.
fn configure<'a>(site: &'a Site, settings: &str, receiver: &Receiver) -> &'a Site {
    let database = format!(
        "databases: [{{name: shop, source: {{connection: source}}, target: {{connection: target}}, discover: every 1d, {settings}}}]"
    );
    site.configure(&[], &format!("{database}\n{}", receiver.as_only_webhook()))
}

fn get(daemon: &Daemon, path: &str) -> Value {
    serde_json::from_str(&daemon.request("GET", &format!("/api/v1/{path}"), &[]).1).unwrap()
}

/// Returns the run's outcome.
fn list(daemon: &Daemon) -> Value {
    let (_, run) = daemon.request("POST", "/api/v1/pairs/shop/run?wait=true", &[]);
    let runs = get(daemon, "pairs/shop/runs");
    assert!(runs["runs"][0].is_object(), "{run}");
    runs["runs"][0]["outcome"].clone()
}

/// Each as `name status`.
#[track_caller]
fn wait_for_pairs(daemon: &Daemon, expected: &[&str]) {
    wait_until(&format!("{expected:?}"), || {
        let pairs = get(daemon, "pairs?database=shop");
        let describe = |it: &Value| {
            format!(
                "{} {}",
                it["name"].as_str().unwrap(),
                it["status"].as_str().unwrap()
            )
        };
        Vec::from_iter(pairs["pairs"].as_array().unwrap().iter().map(describe)) == expected
    });
}

#[test]
fn a_table_is_missing_then_copied_then_dropped() {
    let (site, receiver) = (Site::new(), Receiver::webhook());
    let daemon = configure(&site, "min_age: 2s", &receiver).start();
    wait_for_pairs(&daemon, &["shop.orders ok"]);

    // Nobody asks for the listing that confirms it.
    site.source.execute(REFUNDS);
    list(&daemon);
    wait_for_pairs(&daemon, &["shop.orders ok", "shop.refunds breached"]);
    receiver.expect(&[("firing", BREACHED)]);
    let alert = &receiver.accepted()[0]["alerts"][0];
    assert_eq!(alert["labels"]["database"], "shop");
    assert_contains(&alert.to_string(), &["the target lacks this table"]);
    assert_eq!(
        get(&daemon, "databases")["databases"][0]["missing_tables"],
        json!(["refunds"])
    );
    daemon.assert_metrics(&[
        ("database_tables database=shop status=breached", 1),
        ("pair_info database=shop", 2),
    ]);

    // An empty table is no recovery.
    site.target
        .execute("create table refunds (id integer primary key)");
    list(&daemon);
    daemon.wait_for("different_rows pair=shop.refunds", 1);
    assert!(
        receiver
            .accepted()
            .iter()
            .all(|it| it["status"] == "firing")
    );
    site.target.execute("insert into refunds values (1)");
    daemon.run("shop.refunds", "scheduled");
    wait_for_pairs(&daemon, &["shop.orders ok", "shop.refunds ok"]);

    site.source.execute("drop table refunds");
    list(&daemon);
    daemon.run("shop.refunds", "scheduled");
    wait_for_pairs(&daemon, &["shop.orders ok", "shop.refunds failing"]);
    site.target.execute("drop table refunds");
    list(&daemon);
    wait_for_pairs(&daemon, &["shop.orders ok"]);
}

#[test]
fn a_table_that_arrives_in_time_raises_nothing() {
    let (site, receiver) = (Site::new(), Receiver::webhook());
    site.source.execute(REFUNDS);
    let daemon = configure(&site, "min_age: 1h, schedule: every 1s", &receiver).start();
    wait_for_pairs(&daemon, &["shop.orders ok", "shop.refunds pending"]);
    // Longer than the three turns after which a pair is stale.
    daemon.wait_for_at_least("runs_total pair=shop.orders outcome=ok", 6);
    daemon.assert_metrics(&[("stale pair=shop.refunds", 0)]);
    site.target.execute(REFUNDS);
    list(&daemon);
    wait_for_pairs(&daemon, &["shop.orders ok", "shop.refunds ok"]);
    assert!(
        !receiver
            .accepted()
            .iter()
            .any(|it| it.to_string().contains("refunds"))
    );
}

#[test]
fn a_listing_that_fails_or_is_empty_changes_nothing_even_across_a_restart() {
    let (site, receiver) = (Site::new(), Receiver::webhook());
    site.source.execute(REFUNDS);
    let daemon = configure(&site, "", &receiver).start();
    let before = ["shop.orders ok", "shop.refunds breached"];
    wait_for_pairs(&daemon, &before);
    receiver.expect(&[("firing", BREACHED)]);

    site.source.execute("drop table refunds; drop table orders");
    assert_eq!(list(&daemon), "error");
    daemon.stop();
    let daemon = site.start();
    wait_for_pairs(&daemon, &before);
    assert_eq!(
        get(&daemon, "databases")["databases"][0]["listing"]["status"],
        "failing"
    );
    assert_contains(
        &daemon.request("GET", "/", &[]).1,
        &["The listing fails: source: it lists no table"],
    );

    // The target may still have both, for all that an empty answer says.
    site.source.execute("create table other (id int)");
    site.target.execute("drop table orders");
    assert_eq!(list(&daemon), "ok");
    wait_for_pairs(
        &daemon,
        &[
            "shop.orders ok",
            "shop.other breached",
            "shop.refunds breached",
        ],
    );
    receiver.expect(&[("firing", BREACHED); 2]);
}

#[test]
fn a_database_that_was_never_listed_alerts() {
    let (site, receiver) = (Site::new(), Receiver::webhook());
    site.source.execute("drop table orders");
    let yaml =
        std::fs::read_to_string(configure(&site, "", &receiver).path("rowdrift.yaml")).unwrap();
    let daemon = site
        .write(&yaml.replace("discover: every 1d", "discover: every 1s"))
        .start();
    receiver.expect(&[("firing", STALE)]);
    daemon.assert_metrics(&[("database_stale database=shop", 1)]);
    assert_contains(
        &daemon.request("GET", "/", &[]).1,
        &["The tables of shop cannot be listed"],
    );
    site.source
        .execute("create table orders as select 1 as id where 0");
    site.target.execute("delete from orders");
    receiver.expect(&[("firing", STALE), ("resolved", STALE)]);
}

#[test]
fn an_exclusion_retires_a_table_and_a_retyped_column_shows() {
    let (site, receiver) = (Site::new(), Receiver::webhook());
    site.source.execute("create table \"a/b\" (id int)");
    let daemon = configure(&site, "", &receiver).start();
    receiver.expect(&[("firing", BREACHED)]);
    configure(&site, "exclude: a/%", &receiver);
    assert_eq!(daemon.reload().0, 200);
    receiver.expect(&[("firing", BREACHED), ("resolved", BREACHED)]);
    wait_for_pairs(&daemon, &["shop.orders ok"]);

    site.target.execute("alter table orders rename amount to old; alter table orders add amount text; update orders set amount = old");
    daemon.run("shop.orders", "scheduled");
    daemon.assert_metrics(&[("retyped_columns pair=shop.orders", 1), ("slo_breached", 0)]);
    let retyped = &get(&daemon, "pairs/shop.orders")["result"]["retyped_columns"];
    assert_eq!(
        *retyped,
        json!([{"name": "amount", "source": "INTEGER", "target": "TEXT"}])
    );
    assert_contains(
        &daemon.request("GET", "/pairs/shop.orders", &[]).1,
        &["retyped: INTEGER → TEXT"],
    );
    assert_contains(
        &daemon.request("GET", "/pairs/shop", &[]).1,
        &["The listing of shop"],
    );
}

#[test]
fn a_run_that_misses_its_table_has_the_database_listed() {
    let (site, receiver) = (Site::new(), Receiver::webhook());
    for side in [&site.source, &site.target] {
        side.execute(REFUNDS);
    }
    let daemon = configure(
        &site,
        "min_age: 2s, schedule: every 1s, slo: {stale_after: 1h}",
        &receiver,
    )
    .start();
    wait_for_pairs(&daemon, &["shop.orders ok", "shop.refunds ok"]);
    site.target.execute("drop table refunds");
    receiver.expect(&[("firing", BREACHED)]);
    site.target.execute(REFUNDS);
    receiver.expect(&[("firing", BREACHED), ("resolved", BREACHED)]);
}

#[test]
fn a_table_that_only_the_target_still_has_fails_under_any_name() {
    let (site, receiver) = (Site::new(), Receiver::webhook());
    site.source
        .execute(&format!("{REFUNDS}; create table late (id int)"));
    site.target.execute(&REFUNDS.replace("refunds", "returns"));
    let settings = "min_age: 1h, tables: [orders, refunds, late, ordres], overrides: {refunds: {target: {table: returns}}}";
    let daemon = configure(&site, settings, &receiver).start();
    wait_for_pairs(
        &daemon,
        &[
            "shop.late pending",
            "shop.orders ok",
            "shop.ordres failing",
            "shop.refunds ok",
        ],
    );

    site.source.execute("drop table refunds; drop table late");
    site.target.execute("create table late (id int)");
    list(&daemon);
    daemon.run("shop.refunds", "scheduled");
    wait_for_pairs(
        &daemon,
        &[
            "shop.late failing",
            "shop.orders ok",
            "shop.ordres failing",
            "shop.refunds failing",
        ],
    );
    site.target.execute("drop table returns; drop table late");
    for _ in 0..2 {
        list(&daemon);
    }
    wait_for_pairs(&daemon, &["shop.orders ok", "shop.ordres failing"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_backup_never_takes_the_place_of_a_lost_copy() {
    let both = "create table orders (id int); create schema old; create table old.orders (id int)";
    let site = Site::of(
        Scratch::with(Engine::Postgres, both),
        Scratch::with(Engine::Postgres, both),
    );
    site.target.execute(
        "alter schema old rename to backup; create schema old; create table old.other (id int)",
    );
    let receiver = Receiver::webhook();
    let daemon = configure(&site, "", &receiver).start();
    wait_for_pairs(&daemon, &["shop.old.orders breached", "shop.orders ok"]);
    site.target.execute("drop table orders");
    list(&daemon);
    wait_for_pairs(
        &daemon,
        &["shop.old.orders breached", "shop.orders breached"],
    );
}
