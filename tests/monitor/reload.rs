//! Changing the configuration under a running daemon.

use crate::support::*;

#[test]
fn a_bad_file_leaves_the_old_configuration_running() {
    let site = Site::new();
    let daemon = site.configure(&orders(""), "").start().after_runs(1);
    for (rest, cause) in [
        ("nonsense: 1", "rowdrift.yaml:6:1: unknown key"),
        ("state: sqlite://other.db", "needs a restart"),
    ] {
        site.configure(&[pair("other", "orders", "")], rest);
        let (status, answer) = daemon.reload();
        assert_eq!(status, 500);
        assert_contains(&answer, &[cause]);
    }
    daemon.run("orders", "scheduled");
    daemon.assert_metrics(&[
        ("config_last_reload_successful", 0),
        ("runs_total pair=orders outcome=ok", 2),
    ]);

    site.configure(&orders(""), "");
    daemon.wait_for("config_last_reload_successful", 1);
}

#[test]
fn a_hangup_reloads() {
    let site = Site::new();
    let daemon = site.configure(&orders(""), "").start();
    daemon.signal("HUP");
    wait_until("a reload", || {
        !daemon.logged("configuration reloaded").is_empty()
    });
}

#[test]
#[cfg(unix)]
fn a_swapped_symbolic_link_is_noticed_as_in_a_config_map() {
    use std::os::unix::fs::symlink;
    let site = Site::new();
    let publish = |version: &str| {
        std::fs::create_dir(site.path(version)).unwrap();
        std::fs::write(
            site.path(version).join("rowdrift.yaml"),
            site.yaml(&[pair(version, "orders", "")], ""),
        )
        .unwrap();
        symlink(version, site.path("..next")).unwrap();
        std::fs::rename(site.path("..next"), site.path("..data")).unwrap();
    };
    publish("one");
    symlink("..data/rowdrift.yaml", site.path("rowdrift.yaml")).unwrap();
    let daemon = site.start().after_runs(1);

    publish("two");
    daemon.wait_for("runs_total pair=two outcome=ok", 1);
    assert!(!daemon.metrics().contains("pair=\"one\""));
}

#[test]
fn a_new_slo_or_receiver_applies_at_once_and_a_removed_pair_resolves_its_alert() {
    let (site, webhook) = (Site::new(), Receiver::webhook());
    site.target.execute("delete from orders where id = 1");
    let daemon = site
        .configure(&orders("slo: {max_difference: 1%}"), "")
        .start()
        .after_runs(1);
    let queries = daemon.metric("queries_total");
    site.configure(&orders(""), "");
    daemon.reload();
    daemon.assert_metrics(&[("slo_breached", 1), ("runs_total", 1)]);
    assert_eq!(daemon.metric("queries_total"), queries);

    site.configure(&orders(""), &webhook.as_only_webhook());
    webhook.expect(&[("firing", BREACHED)]);
    site.configure(
        &[pair("other", "orders", "slo: {max_difference: 1%}")],
        &webhook.as_only_webhook(),
    );
    webhook.expect(&[("firing", BREACHED), ("resolved", BREACHED)]);
}

#[test]
fn other_tables_or_another_key_start_the_ledger_afresh_and_other_columns_do_not() {
    let site = Site::new();
    site.source
        .execute("delete from orders where id = 1; create table archive as select * from orders");
    site.target
        .execute("create table archive as select * from orders");
    let daemon = site.configure(&orders(""), "").start().after_runs(1);
    let changes = [
        ("orders", "ignore: note", true),
        ("orders", "key: amount", false),
        ("archive", "key: amount", false),
    ];
    for (runs, (table, settings, kept)) in (2..).zip(changes) {
        let first_seen = daemon.metric("oldest_difference_timestamp_seconds");
        site.configure(&[pair("orders", table, settings)], "");
        daemon.reload();
        daemon.wait_for("runs_total outcome=ok", runs);
        assert_eq!(
            daemon.metric("oldest_difference_timestamp_seconds") == first_seen,
            kept,
            "{table} {settings}"
        );
        assert_eq!(
            site.query_state("select kind from rowdrift_differences"),
            ["extra"]
        );
    }
}

#[test]
fn a_narrower_filter_clears_the_rows_that_it_excludes() {
    let site = Site::new();
    site.source.execute("delete from orders where id = 1");
    let daemon = site.configure(&orders(""), "").start().after_runs(1);
    site.configure(&orders("where: id > 1"), "");
    daemon.reload();
    daemon
        .after_runs(2)
        .assert_metrics(&[("different_rows", 0), ("slo_breached", 0)]);
}
