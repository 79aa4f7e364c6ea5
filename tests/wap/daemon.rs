//! The daemon: publishing on a schedule, the alert, the metrics, the page and approval.

use serde_json::{Value, json};

use crate::common::block_on;
use crate::fixture::{Catalog, Lake};
use crate::support::{Daemon, Receiver, Server, assert_contains, wait_until};

const HELD: &str = "RowdriftWriteHeld";
const BEARER: (&str, &str) = ("authorization", "Bearer hush");
const AUTOMATIC: &str = "auto_publish: {schedule: every 1s, id_prefix: s}";

fn start(lake: &Lake) -> Daemon {
    Daemon::start(&lake.path("rowdrift.yaml"))
}

fn approve(daemon: &Daemon, headers: &[(&str, &str)], body: &str) -> (u16, String) {
    let client = reqwest::Client::builder().no_proxy();
    let client = client.redirect(reqwest::redirect::Policy::none());
    let client = client.tls_built_in_root_certs(false).build().unwrap();
    let url = format!("http://{}/api/v1/audits/plays/approve", daemon.address);
    let request = client.post(url).body(body.to_owned());
    let request = (headers.iter()).fold(request, |it, &(name, value)| it.header(name, value));
    block_on(async {
        let response = request.send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    })
}

fn after_two_turns(daemon: &Daemon) {
    let turns = "wap_auto_publish_turns_total outcome=ok";
    daemon.wait_for_at_least(turns, daemon.metric(turns).unwrap() + 2.0);
}

#[test]
#[ignore = "needs PyIceberg"]
fn what_a_stream_stages_is_published_or_held_and_nothing_else_is_taken() {
    let lake = Lake::new(Catalog::Sqlite, "");
    let checks = "{unique: id}, {command: ./audit}";
    lake.configure(checks, "auto_publish: {schedule: every 1s}", "");
    lake.py("t.append(plays([4]), wap='s1'), t.append(plays([90]), wap='rowdrift_run_1')");
    let daemon = start(&lake);
    daemon.wait_for("wap_held_writes audit=plays", 1);
    std::os::unix::fs::symlink("/bin/true", lake.path("audit")).unwrap();
    daemon.wait_for("wap_events_total outcome=published", 1);
    daemon.wait_for("wap_held_writes", 0);

    lake.configure("{unique: id}", AUTOMATIC, "");
    assert_eq!(daemon.reload().0, 200);
    lake.py("t.append(plays([91]), wap='other'), t.append(plays([4]), wap='s2')");
    wait_until("the tag of the hold", || lake.refs().len() == 2);
    lake.py("t.append(plays([5]), wap='s3')");
    daemon.wait_for("wap_events_total outcome=published", 2);
    lake.assert_ids(&[1, 2, 3, 4, 5]);
    lake.wap("rollback plays --id s3", 0, &[]);
    daemon.wait_for("wap_events_total outcome=rolled_back", 1);
    let before = lake.outcomes();
    after_two_turns(&daemon);
    assert_eq!(lake.outcomes(), before);
    lake.assert_ids(&[1, 2, 3, 4]);
    daemon.stop();

    lake.py("t.delete('id = 1', wap='s4'), t.append(plays([6]))");
    let daemon = start(&lake);
    daemon.wait_for("wap_held_writes", 2);
    lake.wap(
        "list",
        0,
        &["held: it cannot be published", "unique(id): failed"],
    );
}

#[test]
#[ignore = "needs PyIceberg"]
fn a_write_that_a_command_holds_alerts_once_and_is_approved_with_the_token() {
    let (lake, receiver) = (Lake::new(Catalog::Sqlite, ""), Receiver::webhook());
    let check = "{sql: 'select country from added'}";
    lake.configure(check, "labels: {team: data}", &receiver.as_only_webhook());
    lake.py("t.append(plays([4], '<img src=x>'), wap='<b>&')");
    let daemon = start(&lake);
    lake.publish("<b>&", 1, &[]);
    let alert = receiver.wait_for(1).remove(0);
    let labels =
        json!({"alertname": HELD, "audit": "plays", "severity": "critical", "team": "data"});
    assert_eq!(alert["commonLabels"], labels);
    assert_eq!(alert["groupLabels"]["audit"], "plays");
    assert!(!alert.to_string().contains("img"), "{alert}");
    let body = r#"{"id": "<b>&", "by": "grace", "reason": "known"}"#;
    assert_eq!(approve(&daemon, &[], body).0, 403);
    daemon.wait_for("notifications_total outcome=sent", 1);
    daemon.stop();

    let rest = format!("api_token: hush\n{}", receiver.as_only_webhook());
    lake.configure(check, "labels: {team: data}", &rest);
    let daemon = start(&lake);
    let get = |path| daemon.request("GET", path, &[BEARER]).1;
    assert_contains(
        &get("/"),
        &["1 write is held", "audits/plays", "id &lt;b&gt;&amp;"],
    );
    let page = get("/audits/plays");
    assert_contains(
        &page,
        &["&lt;img src=x&gt;", "the query returned 1 row", "Approve"],
    );
    assert!(!page.contains("<img src=x") && !page.contains("<b>&\""));
    let audits: Value = serde_json::from_str(&get("/api/v1/audits")).unwrap();
    let hold = &audits["audits"][0]["held"][0];
    assert_eq!(hold["checks"][0]["rows"], json!([["<img src=x>"]]));

    assert_eq!(approve(&daemon, &[], body).0, 401);
    assert_eq!(
        approve(&daemon, &[BEARER], &body.replace("known", " ")).0,
        400
    );
    let form = [
        BEARER,
        ("accept", "text/html"),
        ("content-type", "application/x-www-form-urlencoded"),
    ];
    let fields = |snapshot| format!("id=%3Cb%3E%26&by=grace&reason=known&snapshot={snapshot}");
    let program = [form[0], form[2]];
    assert_eq!(approve(&daemon, &program, &fields("7")).0, 409);
    let snapshot = hold["snapshot"].as_str().unwrap();
    let failures = hold["failures"].as_str().unwrap();
    assert_contains(&page, &[&format!(r#"name="failures" value="{failures}""#)]);
    let unseen = format!(
        "{}&failures={}",
        fields(snapshot),
        failures.replace("failed", "error")
    );
    assert_eq!(approve(&daemon, &program, &unseen).0, 409);
    lake.assert_ids(&[1, 2, 3]);
    assert_eq!(
        approve(
            &daemon,
            &form,
            &format!("{}&failures={failures}", fields(snapshot))
        )
        .0,
        303
    );
    lake.assert_ids(&[1, 2, 3, 4]);
    receiver.expect(&[("firing", HELD), ("resolved", HELD)]);
    assert_contains(&approve(&daemon, &[BEARER], body).1, &["unchanged"]);

    let first: Value = serde_json::from_str(&get("/api/v1/audits/plays/history?limit=1")).unwrap();
    let older = format!(
        "/api/v1/audits/plays/history?cursor={}",
        first["next"].as_str().unwrap()
    );
    let older: Value = serde_json::from_str(&get(&older)).unwrap();
    assert_eq!(first["records"][0]["outcome"], "published");
    assert_eq!(older["records"][0]["by"], "grace");
    assert_eq!(older["records"][1]["outcome"], "held");
}

#[test]
#[ignore = "needs PyIceberg"]
fn a_hold_ends_when_its_write_is_published_by_another_tool() {
    let lake = Lake::new(Catalog::Sqlite, "{row_count: {max: 1}}");
    lake.py("t.append(plays([4]), wap='w')");
    lake.publish("w", 1, &[]);
    lake.py(
        "t.load().manage_snapshots().set_current_snapshot(ref_name='rowdrift_held_id_w').commit()",
    );
    start(&lake).wait_for("wap_held_writes", 0);
    lake.wap("history", 0, &["found on main while held"]);
    assert_eq!(lake.refs(), ["main"]);
}

#[test]
#[ignore = "needs PyIceberg"]
fn a_hold_that_was_stored_after_its_write_was_published_ends_too() {
    let lake = Lake::new(Catalog::Sqlite, "{row_count: {min: 1}}");
    lake.py("t.append(plays([4]), wap='w')");
    lake.publish("w", 0, &[]);
    let hold = "insert into rowdrift_wap_holds (audit, subject, held_at, detail) \
        select audit, subject, recorded_at, json_set(detail, '$.outcome', 'held') from rowdrift_wap_events where step = 0";
    let state = lake.path("rowdrift.db");
    let insert = format!(
        "__import__('sqlite3').connect({state:?}, isolation_level=None).execute({hold:?}).rowcount"
    );
    assert_eq!(lake.py(&insert), 1);
    start(&lake).wait_for("wap_held_writes", 0);
    assert_eq!(lake.outcomes(), ["w passed", "w published"]);
}

#[test]
#[ignore = "needs PyIceberg"]
fn a_hold_whose_record_is_damaged_keeps_its_alert_until_it_is_discarded() {
    let (lake, receiver) = (Lake::new(Catalog::Sqlite, ""), Receiver::webhook());
    lake.configure("{row_count: {max: 1}}", "", &receiver.as_only_webhook());
    lake.py("t.append(plays([4]), wap='w')");
    lake.publish("w", 1, &[]);
    let daemon = start(&lake);
    daemon.wait_for("notifications_total outcome=sent", 1);
    daemon.stop();
    let (state, damage) = (
        lake.path("rowdrift.db"),
        "update rowdrift_wap_holds set detail = '{'",
    );
    let update = format!(
        "__import__('sqlite3').connect({state:?}, isolation_level=None).execute({damage:?}).rowcount"
    );
    assert_eq!(lake.py(&update), 1);

    let daemon = start(&lake);
    assert_contains(&daemon.log(), &["rowdrift_wap_holds"]);
    let alerts = format!(
        "__import__('sqlite3').connect({state:?}).execute('select state from rowdrift_wap_alerts').fetchone()[0]"
    );
    assert_contains(&lake.py(&alerts).to_string(), &[HELD]);
    lake.wap("discard plays --id w", 0, &[]);
    receiver.expect(&[("firing", HELD), ("resolved", HELD)]);
}

#[test]
#[ignore = "needs PyIceberg and Prometheus"]
fn the_panels_and_rules_of_audits_have_data() {
    let lake = Lake::new(Catalog::Sqlite, "");
    lake.configure("{row_count: {max: 4}}", AUTOMATIC, "");
    lake.py("t.append(plays([4]), wap='s1'), t.append(plays([5]), wap='s2')");
    let daemon = start(&lake);
    let prometheus = Server::prometheus(&daemon);
    let read = |path| std::fs::read_to_string(path).unwrap();
    let dashboard: Value = serde_json::from_str(&read("dashboards/overview.json")).unwrap();
    let rules: Value = serde_saphyr::from_str(&read("deploy/prometheus/rules.yaml")).unwrap();
    let below = |parent: &Value, names: [&str; 2]| {
        let items = |value: &Value| value.as_array().cloned().unwrap_or_default();
        let children = items(&parent[names[0]]).into_iter();
        Vec::from_iter(children.flat_map(|child| items(&child[names[1]])))
    };
    let mut queries = below(&dashboard, ["panels", "targets"]);
    queries.extend(below(&rules, ["groups", "rules"]));
    queries.retain(|query| query["expr"].as_str().unwrap().contains("rowdrift_wap_"));
    assert!(queries.len() >= 5);
    for query in queries {
        let query = query["expr"]
            .as_str()
            .unwrap()
            .replace("$__rate_interval", "5m");
        // A rule's condition need not hold, but each series that it reads must exist.
        let query = query.replace("$job", ".+").replace("$instance", ".+");
        let query = query.replace(" > 0", " >= 0").replace(" == 0", " >= 0");
        wait_until(&query, || !prometheus.query(&query).is_empty());
    }
}

#[test]
#[ignore = "needs PyIceberg"]
fn another_held_write_is_told_at_once_and_a_reused_id_is_held_until_it_is_discarded() {
    let (lake, receiver) = (Lake::new(Catalog::Sqlite, ""), Receiver::webhook());
    lake.configure("{unique: id}", AUTOMATIC, &receiver.as_only_webhook());
    lake.py("t.append(plays([4]), wap='s1'), t.append(plays([5]), wap='s2'), t.append(plays([1]), wap='s3')");
    let daemon = start(&lake);
    receiver.wait_for(1);
    lake.py("t.append(plays([6]), wap='s1')");
    assert_contains(
        &receiver.wait_for(2)[1].to_string(),
        &["id s1 (new)", "/audits/plays", "already published"],
    );
    lake.py("t.append(plays([7]), wap='s2')");
    daemon.wait_for("wap_held_writes", 3);
    daemon.stop();

    let (daemon, before) = (start(&lake), lake.outcomes());
    after_two_turns(&daemon);
    assert_eq!(lake.outcomes(), before);
    lake.wap(
        "approve plays --id s1 --by on-call --reason new",
        2,
        &["stage them under a new id"],
    );
    for id in ["s1", "s2"] {
        lake.wap(&format!("discard plays --id {id}"), 0, &[]);
        lake.wap(
            &format!("discard plays --id {id}"),
            2,
            &["already published"],
        );
    }
    after_two_turns(&daemon);
    daemon.assert_metrics(&[("wap_held_writes", 1)]);
    assert_eq!(lake.refs(), ["main", "rowdrift_held_id_s3"]);
    lake.assert_ids(&[1, 2, 3, 4, 5]);
}

#[test]
#[ignore = "needs PyIceberg"]
fn an_outage_leaves_one_record_and_a_dropped_table_alerts_and_can_be_let_go() {
    const FAILING: &str = "RowdriftAutoPublishFailing";
    let (lake, receiver) = (Lake::new(Catalog::Sqlite, ""), Receiver::webhook());
    let rest = format!(
        "  shop: {{url: 'sqlite://gone.db'}}\n{}",
        receiver.as_only_webhook()
    );
    lake.configure(
        "{matches: {connection: shop, table: plays}}",
        AUTOMATIC,
        &rest,
    );
    lake.py("t.append(plays([4]), wap='s1')");
    let daemon = start(&lake);
    daemon.wait_for_at_least("wap_auto_publish_turns_total outcome=ok", 3);
    assert_eq!(lake.outcomes(), ["s1 held"]);

    lake.py("t.catalog.drop_table(t.name)");
    assert_contains(&receiver.wait_for(2)[1].to_string(), &["there is no table"]);
    lake.wap("discard plays --id s1", 0, &["discarded"]);
    receiver.wait_for(3);
    lake.py("t.create()");
    receiver.expect(&[
        ("firing", HELD),
        ("firing", FAILING),
        ("resolved", HELD),
        ("resolved", FAILING),
    ]);
}
