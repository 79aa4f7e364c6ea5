//! Why a pair's rows differ: in its alert, its page and the API.

use serde_json::Value;

use crate::support::*;

const DAMAGE: &str = "
    update orders set note = 'hunter2' where id % 2 = 0;
    delete from orders where id between 61 and 80";

fn result(daemon: &Daemon) -> Value {
    let (_, pair) = daemon.request("GET", "/api/v1/pairs/orders", &[]);
    serde_json::from_str::<Value>(&pair).unwrap()["result"].take()
}

fn causes(daemon: &Daemon) -> Vec<String> {
    let told = |cause: &Value| format!("{} {}", cause["kind"].as_str().unwrap(), cause["rows"]);
    result(daemon)["causes"]
        .as_array()
        .unwrap()
        .iter()
        .map(told)
        .collect()
}

fn damaged() -> Site {
    let site = Site::new();
    for side in [&site.source, &site.target] {
        side.execute("update orders set note = 'note ' || id");
    }
    site.target.execute(DAMAGE);
    site
}

#[test]
fn the_causes_lead_the_alert_outlast_a_restart_and_follow_the_open_rows() {
    let (site, webhook) = (damaged(), Receiver::webhook());
    let daemon = site
        .configure(&orders(""), &webhook.as_only_webhook())
        .start();
    let alert = &webhook.wait_for(1)[0]["commonAnnotations"]["description"];
    let lines = Vec::from_iter(alert.as_str().unwrap().lines());
    assert_contains(
        lines[2],
        &["Cause: note is one fixed value in the target", "40 rows"],
    );
    assert_eq!(
        lines[3],
        "Cause: 20 missing rows have id 61 to 80: a lost batch?"
    );
    assert_contains(
        &daemon.request("GET", "/pairs/orders", &[]).1,
        &["Why rows differ", "id 61 to 80"],
    );
    daemon.stop();

    let daemon = site.start();
    assert_eq!(causes(&daemon), ["constant 40", "key_range 20"]);
    site.target.execute(
        "update orders set note = 'note ' || id; update orders set amount = 1 where id = 7",
    );
    daemon.run("orders", "scheduled");
    assert_eq!(causes(&daemon), ["key_range 20"]);
    assert_eq!(result(&daemon)["unexplained_rows"], 1);
    site.source.execute(
        "delete from orders where id between 61 and 80; update orders set amount = 1 where id = 7",
    );
    daemon.run("orders", "scheduled");
    assert_eq!(causes(&daemon), [""; 0]);
}

#[test]
fn a_cause_holds_a_value_only_for_as_long_as_values_are_kept_and_never_in_an_alert() {
    let (site, webhook) = (damaged(), Receiver::webhook());
    let daemon = site
        .configure(&orders("keep_values: true"), &webhook.as_only_webhook())
        .start()
        .after_runs(1);
    assert_contains(&result(&daemon).to_string(), &["hunter2"]);
    let alert = webhook.wait_for(1)[0].to_string();
    assert!(
        alert.contains("one fixed value") && !alert.contains("hunter2"),
        "{alert}"
    );
    site.configure(&orders(""), "");
    assert_eq!(daemon.reload().0, 200);
    daemon.run("orders", "scheduled");
    assert_eq!(causes(&daemon), ["constant 40", "key_range 20"]);
    for path in [
        "/pairs/orders",
        "/api/v1/pairs/orders",
        "/api/v1/pairs/orders/runs",
    ] {
        let (status, body) = daemon.request("GET", path, &[]);
        assert!(status == 200 && !body.contains("hunter2"), "{body}");
    }
    daemon.stop();
    let state = std::fs::read(site.path("rowdrift.db")).unwrap();
    assert!(!String::from_utf8_lossy(&state).contains("hunter2"));
}

#[test]
fn rows_that_were_in_flight_and_arrive_wrong_have_the_cause_of_what_arrived() {
    let site = Site::new();
    site.source
        .execute("update orders set note = 'note ' || id");
    site.target.execute("create table held as select * from orders; delete from orders where id between 61 and 80; update orders set note = 'note ' || id");
    let daemon = site
        .configure(&orders("update_column: updated_at, min_age: 4s"), "")
        .start()
        .after_runs(1);
    site.target.execute(
        "update held set note = 'NOTE ' || id; insert into orders select * from held where id between 61 and 80",
    );
    wait_until("the rows' new cause", || {
        causes(&daemon).contains(&"case 20".to_owned())
    });
    assert_eq!(daemon.metric("run_duration_seconds_count"), Some(1.0));
}

#[test]
fn rows_in_flight_have_no_cause_and_rows_beyond_the_cap_do() {
    let site = damaged();
    let pairs = [
        pair("orders", "orders", "max_tracked_keys: 20"),
        pair(
            "patient",
            "orders",
            "update_column: updated_at, min_age: 30m",
        ),
    ];
    let daemon = site.configure(&pairs, "").start().after_runs(2);
    assert_eq!(causes(&daemon), ["constant 40", "key_range 20"]);
    let (_, patient) = daemon.request("GET", "/api/v1/pairs/patient", &[]);
    assert_contains(&patient, &[r#""causes":[]"#, r#""in_flight":60"#]);
}
