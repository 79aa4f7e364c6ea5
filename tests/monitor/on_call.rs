//! Alerts that keep telling the truth, and the commands that silence a pair or accept its rows.

use serde_json::{Value, json};

use crate::common::{Engine, Scratch};
use crate::support::*;

const DAMAGE: &str = "update orders set amount = 0 where id = 7";
const REPAIR: &str = "update orders set amount = id * 10";
const FIRING: (&str, &str) = ("firing", BREACHED);
const RESOLVED: (&str, &str) = ("resolved", BREACHED);

fn told(receiver: &Receiver) -> Vec<String> {
    let told = |body: &Value| {
        format!("{} {}", body["status"], body["commonLabels"]["pair"]).replace('"', "")
    };
    receiver.accepted().iter().map(told).collect()
}

fn deliveries(daemon: &Daemon, pair: &str) -> Vec<Value> {
    let path = format!("/api/v1/pairs/{pair}/notifications");
    let answer: Value = serde_json::from_str(&daemon.request("GET", &path, &[]).1).unwrap();
    let all = answer["notifications"].as_array().unwrap();
    all.iter().map(|it| it["delivery"].clone()).collect()
}

#[test]
fn an_alert_is_told_again_when_it_grows_tenfold_or_in_a_new_way_also_after_a_restart() {
    let (site, webhook) = (Site::new(), Receiver::webhook());
    site.target.execute(DAMAGE);
    let rest = format!(
        "external_url: https://drift.example/x/\n{}",
        webhook.as_only_webhook()
    );
    let pairs = [
        pair("a", "orders", ""),
        pair("b", "orders", "slo: {max_hard_deletes: 0}"),
    ];
    let daemon = site.configure(&pairs, &rest).start();
    daemon.wait_for("notifications_total outcome=sent", 2);
    daemon.stop();

    let daemon = site.start();
    site.source.execute("delete from orders where id = 100");
    ["a", "b"]
        .iter()
        .for_each(|pair| daemon.run(pair, "scheduled"));
    site.target.execute("update orders set amount = 0");
    daemon.run("a", "scheduled");
    let bodies = webhook.wait_for(4);
    let update = |at: usize| &bodies[at]["commonAnnotations"]["update"];
    assert_eq!(
        update(2),
        "Worse since the last message: hard deletes (new)."
    );
    assert_eq!(
        update(3),
        "Worse since the last message: differing rows (from 1 to 100)."
    );
    assert_eq!(
        bodies[3]["alerts"][0]["generatorURL"],
        "https://drift.example/x/pairs/a"
    );
    assert_eq!(told(&webhook)[2..], ["firing b", "firing a"]);
}

#[test]
fn a_rejected_alert_is_tried_until_it_is_taken_holds_up_no_other_and_is_never_resolved_unheard() {
    let (site, webhook) = (Site::new(), Receiver::webhook());
    site.target.execute(DAMAGE);
    webhook.reject(Some("picky"));
    let pairs = ["picky_late", "picky_never", "fine"].map(|name| pair(name, "orders", ""));
    let daemon = site
        .configure(&pairs, &webhook.as_only_webhook())
        .start()
        .after_runs(3);
    daemon.wait_for_at_least("notifications_total outcome=rejected", 8);
    daemon.wait_for("notifications_total outcome=sent", 1);
    assert_eq!(deliveries(&daemon, "picky_late"), ["waiting"]);
    assert_contains(
        &daemon.request("GET", "/pairs/picky_late", &[]).1,
        &["Not delivered yet", "answered 400"],
    );

    site.target.execute(REPAIR);
    daemon.run("picky_never", "scheduled");
    wait_until("both to be dropped", || {
        deliveries(&daemon, "picky_never") == ["dropped"; 2]
    });
    daemon.stop();
    webhook.reject(Some("Breach:"));
    let daemon = site.start();
    daemon.wait_for("notifications_total outcome=sent", 1);
    daemon.run("picky_late", "scheduled");
    wait_until("the resolution", || {
        deliveries(&daemon, "picky_late") == ["shortened"; 2]
    });
    assert_eq!(
        told(&webhook),
        ["firing fine", "firing picky_late", "resolved picky_late"]
    );
}

#[test]
fn a_receiver_whose_address_is_corrected_gets_its_queue_once() {
    let (site, [wrong, right]) = (Site::new(), [(); 2].map(|()| Receiver::webhook()));
    site.target.execute(DAMAGE);
    wrong.set_down(true);
    let pairs = ["over", "lasting"].map(|name| pair(name, "orders", ""));
    let daemon = site
        .configure(&pairs, &wrong.as_only_webhook())
        .start()
        .after_runs(2);
    site.target.execute(REPAIR);
    daemon.run("over", "scheduled");
    daemon.wait_for("notifications_queued", 3);

    site.configure(&pairs, &right.as_only_webhook());
    daemon.reload();
    right.wait_for(3);

    // The old address, back as a receiver of its own, has heard nothing.
    wrong.set_down(false);
    let both = format!(
        "alerts: [{{type: webhook, url: '{}'}}, {{type: webhook, url: '{}'}}]",
        right.url, wrong.url
    );
    site.configure(&pairs, &both);
    daemon.reload();
    daemon.run("lasting", "scheduled");
    wrong.expect(&[FIRING, RESOLVED]);
    right.wait_for(4);
    daemon.wait_for("notifications_queued", 0);
    let mut all = told(&right);
    all[..2].sort();
    assert_eq!(
        all,
        [
            "firing lasting",
            "firing over",
            "resolved over",
            "resolved lasting"
        ]
    );
}

fn decide(site: &Site, words: &str) -> Vec<Value> {
    let (status, out, complaint) = site.command(&format!("{words} --json"));
    assert_eq!(status, 0, "{complaint}");
    serde_json::from_str(&out).unwrap()
}

fn assert_commands_decide(state: &str) {
    let (site, webhook) = (Site::new(), Receiver::webhook());
    site.target
        .execute("update orders set amount = 0 where id in (7, 8)");
    site.configure(
        &orders(""),
        &format!("{state}\n{}", webhook.as_only_webhook()),
    );
    let silence = decide(
        &site,
        "silence orders --for 1h --by on-call --reason reload",
    )
    .remove(0);
    let daemon = site.start().after_runs(1);
    daemon.assert_metrics(&[
        ("silenced", 1),
        ("slo_breached", 1),
        ("slo_budget_remaining_ratio", 1),
    ]);
    assert_eq!(
        decide(&site, "silence orders --list"),
        std::slice::from_ref(&silence)
    );
    assert_eq!(deliveries(&daemon, "orders"), [""; 0]);

    let accept = "accept orders --for 1d --by on-call --reason known";
    let (status, _, complaint) = site.command(&format!("{accept} --key 7 --key 9"));
    assert_eq!(status, 2);
    assert_contains(&complaint, &["id=9 is not an open difference"]);
    assert_eq!(decide(&site, &format!("{accept} --key [7]"))[0]["rows"], 1);
    decide(
        &site,
        &format!("silence orders --end {}", silence["id"].as_str().unwrap()),
    );
    webhook.expect(&[FIRING]);
    decide(&site, &format!("{accept} --column amount"));
    webhook.expect(&[FIRING, RESOLVED]);
    daemon.wait_for("notifications_total outcome=sent", 2);
    drop(daemon);

    let daemon = site.start();
    daemon.wait_for("leader", 1);
    daemon.run("orders", "scheduled");
    daemon.assert_metrics(&[("accepted_rows", 2), ("different_rows", 0), ("silenced", 0)]);
    site.target
        .execute("update orders set amount = 1 where id = 8");
    daemon.run("orders", "scheduled");
    daemon.assert_metrics(&[("accepted_rows", 1), ("different_rows", 1)]);
    webhook.expect(&[FIRING, RESOLVED, FIRING]);
    let left = decide(&site, "accept orders --list");
    assert_eq!(
        json!([left.len(), left[0]["by"], left[0]["reason"]]),
        json!([1, "on-call", "known"])
    );
}

#[test]
fn commands_silence_a_pair_before_its_daemon_starts_and_accept_its_rows() {
    assert_commands_decide("");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn commands_reach_a_daemon_through_a_state_in_postgres() {
    let state = Scratch::new(Engine::Postgres);
    assert_commands_decide(&format!("state: {}", state.url()));
}

#[test]
fn what_was_repaired_during_maintenance_alerts_nobody_and_what_was_not_is_told_after_it() {
    let (site, webhook) = (Site::new(), Receiver::webhook());
    site.target
        .execute("update orders set amount = 0 where id in (7, 8)");
    let pairs = [
        pair("repaired", "orders", "where: id = 7"),
        pair("broken", "orders", "where: id = 8"),
    ];
    let always = format!(
        "maintenance: [{{schedule: '* * * * *', for: 1h}}]\n{}",
        webhook.as_only_webhook()
    );
    let daemon = site.configure(&pairs, &always).start().after_runs(2);
    daemon.assert_metrics(&[("silenced", 2), ("slo_breached", 2)]);
    site.target
        .execute("update orders set amount = 70 where id = 7");

    site.configure(&pairs, &webhook.as_only_webhook());
    daemon.wait_for("slo_breached pair=repaired", 0);
    webhook.wait_for(1);
    assert_eq!(
        (told(&webhook), deliveries(&daemon, "repaired")),
        (vec!["firing broken".to_owned()], vec![])
    );
}

#[test]
fn a_rejected_resolution_neither_keeps_back_the_next_alert_nor_is_lost_with_it() {
    let (site, webhook) = (Site::new(), Receiver::webhook());
    webhook.reject(Some("resolved"));
    let daemon = site
        .configure(&orders(""), &webhook.as_only_webhook())
        .start()
        .after_runs(1);
    for change in [DAMAGE, REPAIR, DAMAGE] {
        site.target.execute(change);
        daemon.run("orders", "scheduled");
    }
    webhook.expect(&[FIRING, FIRING]);

    // However it flaps while all is rejected, the receiver hears the end of what it has heard.
    webhook.reject(Some("orders"));
    for change in [REPAIR, DAMAGE, REPAIR] {
        site.target.execute(change);
        daemon.run("orders", "scheduled");
    }
    daemon.wait_for("notifications_queued", 1);
    webhook.reject(None);
    webhook.expect(&[FIRING, FIRING, RESOLVED]);
}

#[test]
fn a_silence_holds_back_what_was_queued_or_came_due_while_no_daemon_ran() {
    let (site, webhook) = (Site::new(), Receiver::webhook());
    site.target.execute(DAMAGE);
    webhook.set_down(true);
    let pairs = |wait| {
        [
            pair("queued", "orders", ""),
            pair("due", "orders", &format!("slo: {{for: {wait}}}")),
            pair("loud", "orders", ""),
        ]
    };
    let daemon = site
        .configure(&pairs("1d"), &webhook.as_only_webhook())
        .start()
        .after_runs(3);
    let silence = decide(&site, "silence queued --for 1h --by on-call --reason known").remove(0);
    daemon.stop();
    decide(&site, "silence due --for 1h --by on-call --reason known");
    webhook.set_down(false);
    let daemon = site
        .configure(&pairs("0s"), &webhook.as_only_webhook())
        .start();
    daemon.wait_for("notifications_total outcome=sent", 1);
    assert_eq!(
        [deliveries(&daemon, "queued"), deliveries(&daemon, "due")],
        [vec![json!("waiting")], vec![]]
    );
    decide(
        &site,
        &format!("silence queued --end {}", silence["id"].as_str().unwrap()),
    );
    webhook.wait_for(2);
    assert_eq!(told(&webhook), ["firing loud", "firing queued"]);
}

#[test]
fn a_reload_that_only_a_sweep_can_see_through_alerts_nobody_after_its_silence() {
    let (site, webhook) = (Site::new(), Receiver::webhook());
    site.target
        .execute("create table kept as select * from orders; delete from orders");
    let pairs =
        orders("update_column: updated_at, max_age: 1d, key_sweep: every 1d, max_tracked_keys: 10");
    let always = format!(
        "maintenance: [{{schedule: '* * * * *', for: 1h}}]\n{}",
        webhook.as_only_webhook()
    );
    let daemon = site.configure(&pairs, &always).start().after_runs(2);
    daemon.wait_for("different_rows scope=full", 100);
    site.target.execute("insert into orders select * from kept");
    site.configure(&pairs, &webhook.as_only_webhook());
    daemon.wait_for("slo_breached", 0);
    assert_eq!(deliveries(&daemon, "orders"), [""; 0]);
}

#[test]
fn an_accepted_duplicate_outlasts_an_update_of_all_its_copies_but_not_of_one() {
    let site = Site::new();
    site.target.execute("create table log as select * from orders; insert into log select * from orders where id = 7");
    site.source
        .execute("create table log as select * from orders");
    let daemon = site
        .configure(&[pair("log", "log", "key: id")], "")
        .start()
        .after_runs(1);
    decide(&site, "accept log --for 1d --by on-call --reason known");
    site.source.execute("update log set note = 'new'");
    for (change, accepted) in [
        ("update log set note = 'new'", 1),
        ("update log set amount = 0 where rowid = 101", 0),
    ] {
        site.target.execute(change);
        daemon.run("log", "scheduled");
        daemon.assert_metrics(&[
            ("accepted_rows", accepted),
            ("different_rows", 1 - accepted),
        ]);
    }
}

#[test]
fn an_accepted_row_counts_again_when_another_column_differs_too() {
    let site = Site::new();
    site.target
        .execute("update orders set amount = 0 where id = 7");
    let daemon = site.configure(&orders(""), "").start().after_runs(1);
    decide(&site, "accept orders --for 1d --by on-call --reason known");
    daemon.wait_for("accepted_rows", 1);
    site.target
        .execute("update orders set note = 'lost' where id = 7");
    daemon.run("orders", "scheduled");
    daemon.assert_metrics(&[("accepted_rows", 0), ("different_rows", 1)]);
}
