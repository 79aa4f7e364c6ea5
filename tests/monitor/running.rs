//! Schedules, failures, sweeps, pipelines and routes.

use crate::common::{Engine, Scratch};
use crate::support::*;

#[test]
fn a_failing_pair_is_counted_retried_and_goes_stale_without_touching_the_others() {
    let (site, webhook) = (Site::new(), Receiver::webhook());
    let pairs = [
        pair(
            "orders",
            "orders",
            "schedule: '* * * * * *', slo: {stale_after: 1h}",
        ),
        pair("late", "late", "schedule: every 1s"),
    ];
    let daemon = site.configure(&pairs, &webhook.as_only_webhook()).start();
    daemon.wait_for_at_least("runs_total pair=orders outcome=ok", 3);
    daemon.wait_for_at_least("runs_total pair=late outcome=error", 3);
    webhook.expect(&[("firing", STALE)]);
    daemon.assert_metrics(&[
        ("stale pair=late", 1),
        ("stale pair=orders", 0),
        ("difference_ratio pair=orders", 0),
    ]);
    assert_eq!(daemon.metric("difference_ratio pair=late"), None);
    assert_eq!(daemon.metric("slo_breached pair=late"), None);

    for side in [&site.source, &site.target] {
        side.execute("create table late (id integer primary key)");
    }
    assert_eq!(webhook.wait_for(2)[1]["status"], "resolved");
    daemon.stop();
}

#[test]
fn a_database_that_never_answers_holds_up_neither_other_pairs_nor_the_stop() {
    let (site, silent) = (
        Site::new(),
        std::net::TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let connection = format!(
        "connections:\n  silent: {{url: 'postgres://{}/shop'}}",
        silent.local_addr().unwrap()
    );
    let hanging = |timeout| {
        pair("hanging", "orders", timeout).replace("connection: source", "connection: silent")
    };
    let configure = |timeout| {
        let yaml = site.yaml(
            &[hanging(timeout), pair("orders", "orders", "")],
            "max_concurrent_runs: 1",
        );
        site.write(&yaml.replace("connections:", &connection))
    };
    let daemon = configure("timeout: 1s").start().after_runs(2);
    daemon.assert_metrics(&[
        ("runs_total pair=hanging outcome=timeout", 1),
        ("runs_total outcome=ok", 1),
    ]);

    configure("timeout: 1h");
    daemon.reload();
    daemon.request("POST", "/api/v1/pairs/hanging/run", &[]);
    daemon.run("orders", "scheduled");
    daemon.assert_metrics(&[("runs_total outcome=ok", 2)]);
    daemon.stop();
}

#[test]
fn a_run_never_overlaps_its_predecessor_and_ends_at_its_timeout() {
    let site = Site::new();
    let endless = "(with recursive r (n) as (select 1 union all select n + 1 from r) select max(n) from r) > 0";
    let settings = format!("schedule: every 1s, where: '{endless}', timeout: 3s");
    let daemon = site.configure(&orders(&settings), "").start().after_runs(2);
    daemon.wait_for_at_least("runs_total outcome=skipped", 2);
    daemon.assert_metrics(&[
        ("runs_total outcome=ok", 0),
        ("runs_total outcome=error", 0),
    ]);
    let overlaps = "select a.outcome from rowdrift_runs a join rowdrift_runs b \
                    on a.started_at < b.started_at and b.started_at < a.finished_at";
    assert_eq!(site.query_state(overlaps), [""; 0]);
    daemon.stop();
}

#[test]
fn an_old_hard_delete_is_found_by_a_key_sweep_counted_once_and_cleared_by_the_next_run() {
    let site = Site::new();
    let settings = "update_column: updated_at, max_age: 1d, key_sweep: every 1d, sweep: every 1d, \
                    slo: {max_difference: 50%, max_hard_deletes: 0}";
    let daemon = site.configure(&orders(settings), "").start().after_runs(3);
    site.source
        .execute("delete from orders where id = 1; update orders set amount = 0 where id = 2");
    daemon.run("orders", "scheduled");
    daemon.assert_metrics(&[
        ("different_rows", 0),
        ("rows scope=window side=source", 50),
        ("slo_breached", 0),
    ]);

    for kind in ["key_sweep", "sweep", "key_sweep", "scheduled"] {
        daemon.run("orders", kind);
        daemon.assert_metrics(&[
            ("hard_deletes", 1),
            ("hard_deletes_detected_total", 1),
            ("slo_breached", 1),
        ]);
    }
    daemon.assert_metrics(&[
        ("column_different_rows scope=full column=amount", 1),
        ("different_rows scope=window", 0),
    ]);
    assert_eq!(daemon.metric("difference_ratio scope=full"), Some(0.02));
    assert!(
        daemon
            .metric("oldest_hard_delete_timestamp_seconds")
            .is_some()
    );

    site.target.execute("delete from orders where id = 1");
    daemon.run("orders", "scheduled");
    daemon.assert_metrics(&[
        ("hard_deletes", 0),
        ("different_rows scope=full", 1),
        ("slo_breached", 0),
    ]);
    assert_eq!(
        site.query_state("select kind from rowdrift_differences where resolved_at is not null"),
        ["extra"]
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_long_sweep_neither_starves_the_windowed_runs_nor_outlives_the_daemon() {
    // Reading the old row takes an hour, and only a sweep reads it.
    let slow = "create table stored (id int primary key, updated_at timestamptz);
        insert into stored values (1, now()), (2, '2020-01-01');
        create function slowly(id int) returns int language plpgsql stable
            as 'begin perform pg_sleep((id - 1) * 3600); return id; end';
        create view orders as select *, slowly(id) as amount from stored";
    let site = Site::of(
        Scratch::with(Engine::Postgres, slow),
        Scratch::with(Engine::Postgres, slow),
    );
    let settings = "key: id, update_column: updated_at, max_age: 1d, sweep: every 1d";
    let daemon = site
        .configure(&orders(settings), "max_concurrent_runs: 1")
        .start()
        .after_runs(1);
    let sleeping = "select count(*) from pg_stat_activity where wait_event = 'PgSleep' and datname = current_database()";
    let sweep_is_running = || {
        [&site.source, &site.target]
            .iter()
            .any(|side| side.value(sleeping) != "0")
    };
    wait_until("the sweep to start", sweep_is_running);

    daemon.run("orders", "scheduled");
    daemon.assert_metrics(&[
        ("runs_total run=scheduled outcome=ok", 2),
        ("runs_total run=sweep", 0),
    ]);
    daemon.stop();
    wait_until("the sweep's queries to be cancelled", || {
        !sweep_is_running()
    });
}

#[test]
fn a_column_that_the_target_lacks_is_a_breach_that_a_key_sweep_does_not_clear() {
    let site = Site::new();
    site.target.execute("alter table orders drop column note");
    let daemon = site
        .configure(
            &orders("key_sweep: every 1d, slo: {max_difference: 100%}"),
            "",
        )
        .start()
        .after_runs(2);
    daemon.run("orders", "key_sweep");
    daemon.assert_metrics(&[
        ("absent_columns", 1),
        ("slo_breached", 1),
        ("different_rows", 0),
    ]);
}

#[test]
fn a_pipeline_shows_the_first_hop_at_which_rows_go_wrong() {
    let (site, webhook) = (Site::new(), Receiver::webhook());
    site.target.execute(
        "create table clean as select * from orders where id <> 5; create table mart as select * from clean where id <> 6",
    );
    let stages = "{name: shop, connection: source, table: orders}, {name: raw, connection: target, table: orders}, \
                  {name: clean, connection: target, table: clean}, {name: mart, connection: target, table: mart}";
    site.configure(
        &[],
        &format!(
            "pipelines: [{{name: flow, stages: [{stages}]}}]\n{}",
            webhook.as_only_webhook()
        ),
    );
    let daemon = site.start();
    daemon.wait_for("pipeline_first_breached_hop pair=flow.raw.clean", 1);
    daemon.wait_for("slo_breached", 2);
    daemon.assert_metrics(&[("pipeline_first_breached_hop pipeline=flow", 1)]);
    let alerts = serde_json::to_string(&webhook.wait_for(2)).unwrap();
    assert_contains(
        &alerts,
        &["this is the first hop of flow at which rows go wrong"],
    );
    assert_contains(
        &site.command("check flow").1,
        &["pipeline flow: rows first go wrong at flow.raw.clean\n"],
    );
    assert_contains(
        &site.command("check flow.clean.mart").1,
        &["rows first go wrong at flow.clean.mart, or before it"],
    );
}

#[test]
fn a_breach_has_the_earlier_hops_run_and_names_no_first_hop_while_their_rows_are_in_flight() {
    let (site, webhook) = (Site::new(), Receiver::webhook());
    site.target
        .execute("create table clean as select * from orders");
    let stages = "{name: shop, connection: source, table: orders}, {name: raw, connection: target, table: orders}, \
                  {name: clean, connection: target, table: clean}";
    let pipelines = format!("pipelines: [{{name: flow, recheck: 2s, stages: [{stages}]}}]");
    site.configure(&[], &format!("{pipelines}\n{}", webhook.as_only_webhook()));
    let daemon = site.start().after_runs(2);

    // The middle table is damaged, and only the second hop is due.
    site.target
        .execute("update orders set amount = 0 where id = 1");
    daemon.run("flow.raw.clean", "scheduled");
    assert_ne!(
        daemon.metric("pipeline_first_breached_hop pair=flow.raw.clean"),
        Some(1.0)
    );
    daemon.wait_for("pipeline_first_breached_hop pair=flow.shop.raw", 1);
    let alerts = serde_json::to_string(&webhook.wait_for(2)).unwrap();
    assert_contains(
        &alerts,
        &["rows in flow first go wrong earlier, at flow.shop.raw"],
    );
}

#[test]
fn metrics_and_health_are_open_and_the_rest_is_guarded() {
    let site = Site::new();
    let daemon = site.configure(&orders(""), "").start();
    let reload = |headers: &[(&str, &str)]| daemon.request("POST", "/-/reload", headers).0;
    assert_eq!(
        [
            reload(&[("origin", "http://example.com")]),
            reload(&[("host", "example.com")])
        ],
        [403, 403]
    );
    assert_eq!(
        daemon.request("POST", "/api/v1/pairs/nobody/run", &[]).0,
        404
    );

    site.configure(&orders(""), "api_token: hush-hush");
    reload(&[]);
    let bearing = |token| reload(&[("authorization", token)]);
    assert_eq!(
        [
            reload(&[]),
            bearing("Bearer hush"),
            bearing("Bearer hush-hush")
        ],
        [401, 401, 200]
    );
    assert_eq!(
        ["/metrics", "/-/healthy", "/-/ready"].map(|path| daemon.request("GET", path, &[]).0),
        [200; 3]
    );
    assert!(!daemon.log().contains("hush"));
}

#[test]
#[ignore = "needs PostgreSQL and MariaDB"]
fn a_wrong_password_is_an_error_until_its_file_is_rotated() {
    let table =
        "create table orders (id int primary key, amount int); insert into orders values (1, 10)";
    let site = Site::of(
        Scratch::with(Engine::Postgres, table),
        Scratch::with(Engine::Mysql, table),
    );
    let yaml = site.yaml(&orders(""), "").replace(
        "source: {url: 'postgresql://postgres@",
        "source: {password_file: password, url: 'postgresql://guarded@",
    );
    std::fs::write(site.path("password"), "hush-hush\n").unwrap();
    let daemon = site.write(&yaml).start().after_runs(1);
    daemon.assert_metrics(&[("runs_total outcome=error", 1)]);
    assert_contains(
        &daemon.logged("run failed")[0]["error"].to_string(),
        &["source", "password"],
    );
    assert_eq!(site.command("check").0, 2);

    std::fs::write(
        site.path("password"),
        crate::common::server_setting("ROWDRIFT_TEST_PASSWORD") + "\n",
    )
    .unwrap();
    daemon.run("orders", "scheduled");
    daemon.assert_metrics(&[
        ("runs_total outcome=ok", 1),
        ("rows side=target", 1),
        ("slo_breached", 0),
    ]);
    assert!(!daemon.log().contains("hush"));
}

#[cfg(target_os = "linux")]
#[test]
fn the_daemon_does_without_huge_pages() {
    let (site, webhook) = (Site::new(), Receiver::webhook());
    let pairs = [pair("orders", "orders", "schedule: every 1h")];
    let daemon = site.configure(&pairs, &webhook.as_only_webhook()).start();
    let status = std::fs::read_to_string(format!("/proc/{}/status", daemon.id())).unwrap();
    assert_contains(&status, &["THP_enabled:\t0"]);
}
