//! What each receiver gets, and what happens when it does not take it.

use std::time::{Duration, Instant};

use crate::support::*;

const DAMAGE: &str = "update orders set amount = -4242 where id = 7";
const REPAIR: &str = "update orders set amount = 70 where id = 7";

#[test]
fn a_webhook_hears_of_a_breach_and_its_end_in_alertmanagers_form() {
    let (site, webhook) = (Site::new(), Receiver::webhook());
    site.target.execute(DAMAGE);
    let alerts = format!(
        "alerts: [{{type: webhook, url: '{}', headers: {{Authorization: Bearer hush}}}}]",
        webhook.url
    );
    let daemon = site
        .configure(&orders("labels: {team: payments}"), &alerts)
        .start()
        .after_runs(1);
    daemon.run("orders", "scheduled");

    let body = &webhook.wait_for(1)[0];
    let labels = serde_json::json!({"alertname": BREACHED, "pair": "orders", "severity": "critical", "team": "payments"});
    assert_eq!(body["alerts"][0]["labels"], labels);
    assert_contains(
        &body.to_string(),
        &["1 of 100 rows differs", "Columns: amount (1)", "Key: id=7"],
    );
    assert!(!body.to_string().contains("-4242 "));
    assert_eq!(webhook.authorization().as_deref(), Some("Bearer hush"));
    let command = body["commonAnnotations"]["command"].as_str().unwrap();
    assert_contains(
        &site.command(command.strip_prefix("rowdrift ").unwrap()).1,
        &["amount: 70 -> -4242"],
    );

    site.target.execute(REPAIR);
    daemon.run("orders", "scheduled");
    webhook.expect(&[("firing", BREACHED), ("resolved", BREACHED)]);
}

#[test]
fn alerts_are_routed_by_labels_and_a_dead_receiver_holds_up_no_other() {
    let (site, [payments, search, dead]) = (Site::new(), [(); 3].map(|()| Receiver::webhook()));
    site.target.execute(DAMAGE);
    dead.set_down(true);
    let alerts = format!(
        "alerts: [{{type: webhook, name: dead, url: '{}'}}, {{type: webhook, url: '{}', match: {{team: payments}}}}, \
         {{type: webhook, url: '{}', match: {{team: [search, ads], severity: critical}}}}]",
        dead.url, payments.url, search.url
    );
    let pairs = ["payments", "search"]
        .map(|team| pair(team, "orders", &format!("labels: {{team: {team}}}")));
    let daemon = site.configure(&pairs, &alerts).start();

    daemon.wait_for("notifications_total outcome=sent", 2);
    daemon.wait_for("notifications_queued receiver=dead", 2);
    daemon.wait_for("notifications_queued", 2);
    for (receiver, pair) in [(payments, "payments"), (search, "search")] {
        assert_eq!(
            receiver
                .accepted()
                .iter()
                .map(|body| &body["commonLabels"]["pair"])
                .collect::<Vec<_>>(),
            [pair]
        );
    }
    assert!(!daemon.log().contains("hush") && !daemon.metrics().contains("hush"));
}

#[test]
fn slack_gets_a_storm_of_awkward_alerts_within_its_limits() {
    let (site, slack) = (Site::new(), Receiver::slack());
    let columns: Vec<String> = (0..30)
        .map(|column| format!("\"{}{column}\" text", "<&>".repeat(20)))
        .collect();
    let create = format!(
        "create table odd (id text primary key, {})",
        columns.join(", ")
    );
    site.source.execute(&format!(
        "{create}; insert into odd (id) values ('<!channel> ```')"
    ));
    site.target
        .execute("create table odd (id text primary key)");
    let pairs: Vec<String> = (0..25)
        .map(|number| pair(&format!("odd{number}"), "odd", ""))
        .collect();
    slack.answer_first(&[429]);

    let start = Instant::now();
    let daemon = site
        .configure(
            &pairs,
            &format!("alerts: [{{type: slack, url: '{}'}}]", slack.url),
        )
        .start();
    slack.wait_for(1);
    assert!(
        start.elapsed() >= Duration::from_secs(3),
        "Retry-After was not kept"
    );
    daemon.wait_for("notifications_total outcome=sent", 25);

    assert_eq!(slack.refusals(), [429]);
    let messages = serde_json::to_string(&slack.accepted()).unwrap();
    assert_eq!(messages.matches("rowdrift check -c").count(), 25);
    assert_eq!(messages.matches('<').count(), 25);
    assert_contains(
        &messages,
        &[&format!("<http://{}/pairs/odd7|", daemon.address)],
    );
}

#[test]
fn pagerduty_is_retried_when_it_is_at_fault_and_resolved_under_the_same_keys() {
    let (site, pagerduty) = (Site::new(), Receiver::pagerduty());
    site.target.execute(DAMAGE);
    pagerduty.answer_first(&[500, 429]);
    let alerts = format!(
        "alerts: [{{type: pagerduty, routing_key: hush, url: '{}'}}]",
        pagerduty.url
    );
    let daemon = site
        .configure(&orders("labels: {severity: page}"), &alerts)
        .start()
        .after_runs(1);
    site.target.execute(REPAIR);
    daemon.run("orders", "scheduled");

    for (event, action) in pagerduty.wait_for(2).iter().zip(["trigger", "resolve"]) {
        let fields = ["event_action", "routing_key", "dedup_key"].map(|field| &event[field]);
        assert_eq!(fields, [action, "hush", "RowdriftSloBreached/orders"]);
    }

    pagerduty.answer_first(&[400]);
    site.target.execute(DAMAGE);
    daemon.run("orders", "scheduled");
    daemon.wait_for("notifications_total outcome=rejected", 1);
    let minimal = &pagerduty.wait_for(3)[2];
    assert_eq!(
        minimal["payload"]["summary"],
        "RowdriftSloBreached is firing for orders"
    );
    assert_eq!(
        minimal["links"][0]["href"],
        format!("http://{}/pairs/orders", daemon.address)
    );
    assert_eq!(pagerduty.refusals(), [500, 429, 400]);
    assert!(!daemon.log().contains("hush"));
}

#[test]
#[ignore = "needs Alertmanager"]
fn every_alertmanager_peer_is_told_and_a_restarted_daemon_keeps_the_alert_alive() {
    let (site, peers) = (
        Site::new(),
        [Server::alertmanager(), Server::alertmanager()],
    );
    site.target.execute(DAMAGE);
    site.configure(
        &orders(""),
        &format!(
            "alerts: [{{type: alertmanager, urls: ['{}', '{}']}}]",
            peers[0].url, peers[1].url
        ),
    );
    let daemon = site.start();
    let [_, first] = peers
        .each_ref()
        .map(|peer| wait_for("the alert", || peer.alerts().pop()));
    daemon.stop();

    let daemon = site.start();
    let renewed = wait_for("a later end", || {
        peers[1]
            .alerts()
            .pop()
            .filter(|alert| alert["endsAt"] != first["endsAt"])
    });
    assert_eq!(
        [&renewed["startsAt"], &renewed["fingerprint"]],
        [&first["startsAt"], &first["fingerprint"]]
    );

    site.target.execute(REPAIR);
    daemon.run("orders", "scheduled");
    wait_until("the resolution", || {
        peers.iter().all(|peer| peer.alerts().is_empty())
    });
}
