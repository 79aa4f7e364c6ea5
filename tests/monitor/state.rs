//! Restarts, standbys, and what the state holds.

use crate::common::{Engine, Scratch};
use crate::support::*;

fn state_in(database: &Scratch) -> String {
    format!("state: '{}'", database.url())
}

fn a_kill_neither_loses_nor_repeats_an_alert(state: &str) {
    let (site, webhook) = (Site::new(), Receiver::webhook());
    site.source.execute("delete from orders where id = 1");
    site.configure(
        &orders(""),
        &format!("{state}\n{}", webhook.as_only_webhook()),
    );
    webhook.set_down(true);
    let daemon = site.start().after_runs(1);
    let timestamps = |daemon: &Daemon| {
        [
            "last_success_timestamp_seconds",
            "oldest_difference_timestamp_seconds",
        ]
        .map(|name| daemon.metric(name).unwrap())
    };
    let (times, budget) = (
        timestamps(&daemon),
        daemon.metric("slo_budget_remaining_ratio"),
    );
    drop(daemon);

    webhook.set_down(false);
    let daemon = site.start();
    daemon.wait_for("notifications_total outcome=sent", 1);
    daemon.assert_metrics(&[
        ("runs_total", 0),
        ("hard_deletes", 1),
        ("slo_breached", 1),
        ("rows side=target", 100),
    ]);
    assert_eq!(timestamps(&daemon), times);
    assert!(daemon.metric("slo_budget_remaining_ratio").unwrap() < budget.unwrap());
    drop(daemon);

    let daemon = site.start();
    daemon.wait_for("leader", 1);
    daemon.run("orders", "scheduled");
    site.target.execute("delete from orders where id = 1");
    daemon.run("orders", "scheduled");
    webhook.expect(&[("firing", BREACHED), ("resolved", BREACHED)]);
    daemon.assert_metrics(&[("hard_deletes_detected_total", 1), ("hard_deletes", 0)]);
}

#[test]
fn a_kill_neither_loses_nor_repeats_an_alert_in_sqlite() {
    a_kill_neither_loses_nor_repeats_an_alert("");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_kill_neither_loses_nor_repeats_an_alert_in_postgres() {
    let state = Scratch::new(Engine::Postgres);
    a_kill_neither_loses_nor_repeats_an_alert(&state_in(&state));
}

fn a_second_daemon_stands_by_and_takes_over(state: &str) {
    let site = Site::new();
    site.source.execute("delete from orders where id = 1");
    let first = site.configure(&orders(""), state).start().after_runs(1);
    let second = site.start();
    second.assert_metrics(&[("leader", 0)]);
    assert!(!second.metrics().contains("pair="));
    assert_eq!(
        second.request("POST", "/api/v1/pairs/orders/run", &[]).0,
        503
    );

    drop(first);
    second.wait_for("leader", 1);
    second.assert_metrics(&[("hard_deletes", 1)]);
    second.run("orders", "scheduled");
    second.assert_metrics(&[
        ("runs_total outcome=ok", 1),
        ("hard_deletes_detected_total", 1),
    ]);
}

#[test]
fn a_second_daemon_stands_by_and_takes_over_in_sqlite() {
    a_second_daemon_stands_by_and_takes_over("");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_second_daemon_stands_by_and_takes_over_in_postgres() {
    let state = Scratch::new(Engine::Postgres);
    a_second_daemon_stands_by_and_takes_over(&state_in(&state));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_leader_whose_session_is_cut_steps_down() {
    let (site, state) = (Site::new(), Scratch::new(Engine::Postgres));
    let first = site
        .configure(&orders(""), &state_in(&state))
        .start()
        .after_runs(1);
    let second = site.start();

    // Paused, so that it cannot simply win the lock back.
    first.signal("STOP");
    state.execute(
        "select pg_terminate_backend(pid) from pg_locks where locktype = 'advisory' \
         and database = (select oid from pg_database where datname = current_database())",
    );
    second.wait_for("leader", 1);
    first.signal("CONT");
    first.wait_for("leader", 0);

    second.stop();
    first.wait_for("leader", 1);
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn two_daemons_cannot_share_a_lock_through_a_transaction_pooler() {
    let (site, state) = (Site::new(), Scratch::new(Engine::Postgres));
    let first = site
        .configure(&orders(""), &format!("state: '{}'", state.pgbouncer_url()))
        .start()
        .after_runs(1);
    // The pooler keeps the one session that it has opened, with its lock, for the next client.
    first.stop();
    let (status, _, stderr) = site.command("run --listen=127.0.0.1:0");
    assert_eq!(status, 2);
    assert_contains(&stderr, &["the session is shared"]);
}

#[test]
fn state_from_a_newer_version_is_refused_untouched() {
    let site = Site::new();
    site.configure(&orders(""), "").start().after_runs(1).stop();
    site.query_state("insert into rowdrift_schema values (99)");
    let before = std::fs::read(site.path("rowdrift.db")).unwrap();

    let (status, _, stderr) = site.command("run --listen=127.0.0.1:0");
    assert_eq!(status, 2);
    assert_contains(&stderr, &["a newer rowdrift wrote it (schema version 99"]);
    assert!(std::fs::read(site.path("rowdrift.db")).unwrap() == before);
}

#[test]
fn values_are_stored_only_when_asked_and_a_whole_row_key_is_a_value() {
    let site = Site::new();
    site.target
        .execute("update orders set note = 'private' where id = 7; create table log (line text)");
    site.source
        .execute("create table log (line text); insert into log values ('personal')");
    let pairs =
        |keep| ["orders", "log"].map(|table| pair(table, table, &format!("keep_values: {keep}")));
    let stored = || {
        site.query_state(
            "select detail from rowdrift_differences union all select state from rowdrift_pairs",
        )
        .concat()
    };
    let daemon = site.configure(&pairs(false), "").start().after_runs(2);
    assert_contains(&stored(), &["id=7", "row digest"]);
    assert!(!stored().contains("private") && !stored().contains("personal"));

    site.configure(&pairs(true), "");
    daemon.reload();
    for pair in ["orders", "log"] {
        daemon.run(pair, "scheduled");
    }
    assert_contains(&stored(), &["private", "personal"]);

    site.configure(&pairs(false), "");
    daemon.reload();
    assert!(!stored().contains("private") && !stored().contains("personal"));
    daemon.assert_metrics(&[("different_rows", 2)]);
}

#[test]
fn a_state_that_refuses_writes_is_not_ready_and_repeats_no_alert() {
    let (site, webhook) = (Site::new(), Receiver::webhook());
    let daemon = site
        .configure(&orders(""), &webhook.as_only_webhook())
        .start()
        .after_runs(1);
    site.query_state("create trigger refuse before delete on rowdrift_outbox begin select raise(abort, 'disk full'); end");
    site.source.execute("delete from orders where id = 1");
    daemon.run("orders", "scheduled");
    wait_until("a second attempt", || {
        daemon.log().matches("disk full").count() >= 2
    });
    assert_eq!(daemon.request("GET", "/-/ready", &[]).0, 503);

    site.query_state("drop trigger refuse");
    daemon.wait_for("notifications_queued", 0);
    webhook.expect(&[("firing", BREACHED)]);
    assert_eq!(daemon.request("GET", "/-/ready", &[]).0, 200);
}

#[test]
fn a_damaged_row_is_set_aside_and_named_and_ends_no_alert_and_no_other_pair() {
    let one_difference =
        "where rowid = (select min(rowid) from rowdrift_differences where pair = 'bad')";
    for (damage, table, fires_again) in [
        (
            format!(
                "update rowdrift_differences set detail = substr(detail, 1, 40) {one_difference}"
            ),
            "rowdrift_differences",
            false,
        ),
        (
            format!(
                "update rowdrift_differences set detail = json_set(detail, '$.key', 'zz') {one_difference}"
            ),
            "rowdrift_differences",
            false,
        ),
        (
            "update rowdrift_pairs set state = x'ff' where pair = 'bad'".to_owned(),
            "rowdrift_pairs",
            true,
        ),
    ] {
        let (site, webhook) = (Site::new(), Receiver::webhook());
        site.target.execute("delete from orders where id = 1");
        let pairs = [
            pair("bad", "orders", ""),
            pair("other", "orders", "slo: {max_difference: 5%}"),
        ];
        let daemon = site
            .configure(&pairs, &webhook.as_only_webhook())
            .start()
            .after_runs(2);
        webhook.expect(&[("firing", BREACHED)]);
        daemon.wait_for("notifications_total outcome=sent", 1);
        daemon.stop();
        site.query_state(damage.leak());

        let daemon = site.start();
        daemon.wait_for("different_rows pair=bad", 1);
        daemon.run("other", "scheduled");
        assert_eq!(
            site.query_state("select source from rowdrift_damaged"),
            [table]
        );
        assert_contains(&daemon.log(), &["set aside in rowdrift_damaged", table]);
        let mut told = vec![("firing", BREACHED); 1 + usize::from(fires_again)];
        webhook.expect(&told);

        site.source.execute("delete from orders where id = 1");
        daemon.run("bad", "scheduled");
        told.push(("resolved", BREACHED));
        webhook.expect(&told);
    }
}
