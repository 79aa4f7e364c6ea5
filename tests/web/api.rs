//! The JSON API.

use rowdrift::{Difference, Outcome, Report};
use serde_json::{Value, json};

use crate::common::{Engine, Scratch};
use crate::http::{get, send};
use crate::support::*;
use crate::{ODD_NAME, ODD_PATH, odd_pair};

const DAMAGE: &str = "update orders set amount = 0 where id <= 3; delete from orders where id = 4;
    insert into orders values (101, 1, null, '2020-01-01 00:00:00')";

/// Follows `next` to the end, two items at a time.
fn all(daemon: &Daemon, path: &str) -> Vec<Value> {
    let name = path.rsplit('/').next().unwrap();
    let (mut items, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = get(daemon, &format!("{path}?limit=2{cursor}")).json();
        let listed = page[name].as_array().unwrap();
        assert!((1..=2).contains(&listed.len()), "{page}");
        items.extend(listed.iter().cloned());
        let Some(next) = page["next"].as_str() else {
            return items;
        };
        cursor = format!("&cursor={next}");
    }
}

fn each<'a>(items: &'a [Value], field: &str) -> Vec<&'a Value> {
    items.iter().map(|item| &item[field]).collect()
}

#[test]
fn pairs_are_listed_by_name_with_their_status_and_figures() {
    let site = Site::new();
    site.target.execute(DAMAGE);
    let pairs = [
        pair("strict", "orders", "labels: {team: payments}"),
        pair("lenient", "orders", "slo: {max_difference: 10%}"),
        pair("gone", "no_such_table", ""),
        odd_pair("orders", "recheck: 1d"),
    ];
    let daemon = site.configure(&pairs, "").start();
    wait_until("each pair's status", || {
        each(&all(&daemon, "/api/v1/pairs"), "status") == ["pending", "failing", "ok", "breached"]
    });

    let pairs = all(&daemon, "/api/v1/pairs");
    assert_eq!(
        each(&pairs, "name"),
        [ODD_NAME, "gone", "lenient", "strict"]
    );
    assert_eq!(each(&pairs[..2], "result"), [&Value::Null; 2]);
    assert_contains(
        &pairs[1]["schedules"]["scheduled"]["error"].to_string(),
        &["no_such_table"],
    );
    assert_eq!(pairs[2]["threshold_ratio"], 0.1);
    assert_eq!(pairs[3]["labels"], json!({"team": "payments"}));
    assert_eq!(
        pairs[3]["result"],
        json!({
            "scopes": {"full": {
                "source_rows": 100, "target_rows": 100, "changed": 3, "missing": 1, "extra": 1,
                "difference_ratio": 5.0 / 101.0, "columns": {"amount": 3}, "covers": null,
            }},
            "causes": [{
                "kind": "constant", "column": "amount", "rows": 3, "sampled": false,
                "text": "amount is one fixed value in the target in 3 rows: a placeholder, or a column that was never backfilled?",
            }],
            "unexplained_rows": 2,
            "hard_deletes": 1, "in_flight": 0, "unverified": 0, "accepted": 0, "observed_lag_seconds": 0.0,
            "absent_columns": [], "absent_table": false, "retyped_columns": [],
        })
    );
    let failing = get(&daemon, "/api/v1/pairs?status=failing").json();
    assert_eq!(each(failing["pairs"].as_array().unwrap(), "name"), ["gone"]);
    wait_until(
        "the run that waits for its recheck to show its progress",
        || {
            let pairs = get(&daemon, "/api/v1/pairs?limit=1").json();
            pairs["pairs"][0]["schedules"]["scheduled"]["running"]["rows_compared"].as_u64()
                >= Some(100)
        },
    );
}

fn assert_runs_are_listed_newest_first(state: &str) {
    let site = Site::new();
    let daemon = site.configure(&orders(""), state).start().after_runs(1);
    site.target.execute(DAMAGE);
    daemon.run("orders", "scheduled");
    site.target.execute("drop table orders");
    daemon.run("orders", "scheduled");

    let runs = all(&daemon, "/api/v1/pairs/orders/runs");
    assert_eq!(each(&runs, "outcome"), ["error", "ok", "ok"]);
    assert_contains(runs[0]["error"].as_str().unwrap(), &["target", "orders"]);
    assert_eq!(
        [&runs[0]["report"], &runs[0]["confirmed"]],
        [&Value::Null; 2]
    );
    let [different, equal] =
        [1, 2].map(|at| serde_json::from_value::<Report>(runs[at]["report"].clone()).unwrap());
    assert_eq!(
        [different.outcome, equal.outcome],
        [Outcome::Different, Outcome::Equal]
    );
    assert_eq!(
        (different.rows.changed, different.columns[0].name.as_str()),
        (3, "amount")
    );
    assert!(different.cost.queries > 0);
    assert_eq!(
        [
            &runs[1]["confirmed"]["breached"],
            &runs[2]["confirmed"]["breached"]
        ],
        [true, false]
    );
    assert_contains(
        &get(&daemon, "/pairs/orders").body,
        &["Failed run", "4.95%"],
    );
}

#[test]
fn runs_are_listed_newest_first_each_with_its_report_or_error() {
    assert_runs_are_listed_newest_first("");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn runs_are_listed_from_a_state_in_postgres_too() {
    let state = Scratch::new(Engine::Postgres);
    assert_runs_are_listed_newest_first(&format!("state: {}", state.url()));
}

#[test]
fn differences_come_as_in_a_report_and_with_values_only_where_they_are_kept() {
    let site = Site::new();
    site.target.execute(DAMAGE);
    let pairs = [
        odd_pair("orders", "keep_values: true"),
        pair("capped", "orders", "max_tracked_keys: 2"),
    ];
    let daemon = site.configure(&pairs, "").start().after_runs(2);
    let path = format!("/api/v1/pairs/{ODD_PATH}/differences");
    let as_reported = |daemon: &Daemon| {
        let listed = all(daemon, &path).into_iter();
        let mut listed: Vec<Difference> = listed
            .map(|item| serde_json::from_value(item).unwrap())
            .collect();
        listed.sort_by_key(|difference| difference.key[0].clone().unwrap().parse::<u32>().unwrap());
        listed
    };
    let checked: Vec<Report> =
        serde_json::from_str(&site.command("check --json capped").1).unwrap();
    assert_eq!(as_reported(&daemon), checked[0].differences);

    let deletes = get(&daemon, &format!("{path}?kind=extra")).json();
    assert_eq!(
        json!([
            deletes["total"],
            deletes["key"],
            deletes["differences"][0]["key"],
            deletes["truncated"]
        ]),
        json!([1, ["id"], ["101"], false])
    );
    let capped = get(&daemon, "/api/v1/pairs/capped/differences").json();
    assert_eq!(
        json!([capped["total"], capped["truncated"]]),
        json!([2, true])
    );

    site.configure(&[odd_pair("orders", "")], "");
    daemon.reload();
    let bare = as_reported(&daemon);
    assert_eq!(
        (bare.len(), &bare[0].columns[..]),
        (5, &["amount".to_owned()][..])
    );
    assert!(
        bare.iter()
            .all(|row| row.source.is_none() && row.target.is_none())
    );
}

#[test]
fn a_key_that_is_the_whole_row_is_shown_nowhere_without_keep_values() {
    let table = "create table notes (body text)";
    let site = Site::of(
        Scratch::with(Engine::Sqlite, table),
        Scratch::with(Engine::Sqlite, table),
    );
    site.source
        .execute("insert into notes values ('confidential')");
    let daemon = site
        .configure(&[pair("notes", "notes", "")], "")
        .start()
        .after_runs(1);
    let listed = all(&daemon, "/api/v1/pairs/notes/differences");
    assert_eq!(listed[0]["key"], json!([]));
    assert_contains(
        &get(&daemon, "/pairs/notes").body,
        &[listed[0]["id"].as_str().unwrap()],
    );
    for path in [
        "/",
        "/pairs/notes",
        "/api/v1/pairs",
        "/api/v1/pairs/notes/runs",
        "/api/v1/pairs/notes/differences",
    ] {
        assert!(!get(&daemon, path).body.contains("confidential"), "{path}");
    }
}

#[test]
fn every_error_is_json_that_names_its_cause() {
    let site = Site::new();
    let daemon = site.configure(&orders(""), "").start();
    for (request, status, cause) in [
        ("GET /api/v1/pairs/nobody/runs", 404, "no pair nobody"),
        (
            "GET /api/v1/pairs/nobody/differences",
            404,
            "no pair nobody",
        ),
        ("GET /api/v1/pairs/%FF/runs", 400, "UTF-8"),
        ("GET /api/v2/pairs", 404, "no such route"),
        ("GET /api/v1/pairs?limit=0", 400, "from 1 to 1000"),
        ("GET /api/v1/pairs?limit=many", 400, "limit"),
        ("GET /api/v1/pairs?status=fine", 400, "breached"),
        ("GET /api/v1/pairs?offset=1", 400, "offset"),
        (
            "GET /api/v1/pairs/orders/runs?limit=1001",
            400,
            "from 1 to 1000",
        ),
        ("GET /api/v1/pairs/orders/runs?cursor=x", 400, "cursor"),
        (
            "GET /api/v1/pairs/orders/differences?cursor=e30",
            400,
            "cursor",
        ),
        ("GET /api/v1/pairs/orders/run", 405, "not allowed"),
        ("POST /api/v1/pairs/orders/run?run=sweep", 404, "sweep"),
    ] {
        let (method, path) = request.split_once(' ').unwrap();
        let answer = send(&daemon, method, path, &[], "");
        assert_eq!(answer.status, status, "{request}");
        assert_contains(answer.json()["error"].as_str().unwrap(), &[cause]);
    }
}

fn post(daemon: &Daemon, path: &str, body: Value) -> (u16, Value) {
    let answer = send(
        daemon,
        "POST",
        &format!("/api/v1/{path}"),
        &[],
        &body.to_string(),
    );
    (answer.status, answer.json())
}

#[test]
fn a_request_for_a_run_can_wait_for_its_verdict() {
    let site = Site::new();
    // A stall of twice the recheck leaves the rows unverified, and a busy machine can stall for a second.
    let daemon = site
        .configure(&orders("recheck: 2s"), "")
        .start()
        .after_runs(1);
    site.target.execute(DAMAGE);
    let (status, run) = post(&daemon, "pairs/orders/run?wait=true", json!({}));
    let told = json!([
        status,
        run["status"],
        run["outcome"],
        run["confirmed"]["changed"]
    ]);
    assert_eq!(told, json!([200, "breached", "ok", 3]));
    site.target.execute("drop table orders");
    assert_eq!(
        post(&daemon, "pairs/orders/run?wait=true", json!({})).1["outcome"],
        "error"
    );
    let pair = get(&daemon, "/api/v1/pairs/orders").json();
    assert_eq!(
        json!([pair["status"], pair["failing"]]),
        json!(["breached", true])
    );
    assert!(pair["schedules"]["scheduled"]["next_run"].is_string());
}

#[test]
fn silences_and_acceptances_are_made_listed_ended_and_refused_with_their_cause() {
    let site = Site::new();
    site.target.execute(DAMAGE);
    let daemon = site.configure(&orders(""), "").start().after_runs(1);
    let with = |more: Value| {
        let mut body = json!({"for": "1h", "by": "on-call", "reason": "known"});
        body.as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        body
    };
    for (route, more, status, cause) in [
        ("silences", json!({"for": "0s"}), 400, "longer than zero"),
        ("silences", json!({"for": "999999y"}), 400, "`for`"),
        ("silences", json!({"by": " "}), 400, "`by`"),
        ("silences", json!({"keys": [["1"]]}), 400, "keys"),
        ("silences", json!({"schedule": "@daily"}), 400, "until"),
        (
            "silences",
            json!({"schedule": "every 1d", "until": "9d"}),
            400,
            "cron",
        ),
        (
            "silences",
            json!({"schedule": "@daily", "until": "2001-01-01"}),
            400,
            "next 100 years",
        ),
        ("accepted", json!({"keys": [["1"], ["9"]]}), 409, "id=9"),
        ("accepted", json!({"keys": [["1", "2"]]}), 409, "each of id"),
        ("accepted", json!({"keys": []}), 409, "no row"),
        (
            "accepted",
            json!({"seen": "2001-01-01T00:00:00Z"}),
            409,
            "no open difference",
        ),
    ] {
        let answer = post(&daemon, &format!("pairs/orders/{route}"), with(more));
        assert_eq!(answer.0, status, "{}", answer.1);
        assert_contains(answer.1["error"].as_str().unwrap(), &[cause]);
    }
    daemon.assert_metrics(&[("silenced", 0), ("accepted_rows", 0)]);

    for (route, metric, value) in [
        ("silences", "silenced", 1),
        ("accepted", "accepted_rows", 5),
    ] {
        let (status, made) = post(&daemon, &format!("pairs/orders/{route}"), with(json!({})));
        let path = format!("/api/v1/pairs/orders/{route}");
        assert_eq!(
            (status, &get(&daemon, &path).json()[route]),
            (201, &json!([made]))
        );
        daemon.assert_metrics(&[(metric, value)]);
        let path = format!("{path}/{}", made["id"].as_str().unwrap());
        assert_eq!(
            [(); 2].map(|()| send(&daemon, "DELETE", &path, &[], "").status),
            [200, 404]
        );
        daemon.assert_metrics(&[(metric, 0), ("slo_breached", 1)]);
    }
    let breaches = all(&daemon, "/api/v1/pairs/orders/breaches");
    assert_eq!(each(&breaches, "ending"), ["5 rows were accepted"]);
    assert_eq!(breaches[0]["columns"], json!({"amount": 3}));
}

#[test]
fn differences_are_found_by_key_column_and_state_and_come_as_a_file() {
    let table = "create table notes (id text, region text, a text, b text)";
    let site = Site::of(
        Scratch::with(Engine::Sqlite, table),
        Scratch::with(Engine::Sqlite, table),
    );
    site.source.execute("insert into notes values ('7', 'eu', '', ''), ('77', 'eu', '', ''), ('7', 'us', '', ''), ('=1+1', null, '', '')");
    site.target.execute("insert into notes values ('7', 'eu', 'x', ''), ('77', 'eu', '', 'x'), ('7', 'us', '', ''), ('7', 'us', '', '')");
    let pairs = [pair(
        "notes",
        "notes",
        "key: [id, region], keep_values: true",
    )];
    let daemon = site.configure(&pairs, "").start().after_runs(1);
    let path = "/api/v1/pairs/notes/differences";
    let keys = |query: &str| {
        let found = get(&daemon, &format!("{path}?{query}")).json();
        let keys = each(found["differences"].as_array().unwrap(), "key");
        let mut keys = Vec::from_iter(
            keys.iter()
                .map(|key| key.to_string().replace(['"', '[', ']'], "")),
        );
        keys.sort();
        keys.join(" ")
    };
    for (query, found) in [
        ("key=7", "7,eu 7,us"),
        ("key=id%3D7,+region%3Deu", "7,eu"),
        ("key=7*,eu", "7,eu 77,eu"),
        ("key=NULL", "=1+1,null"),
        ("key=8", ""),
        ("key=7,7", ""),
        ("key=eu,7", ""),
        ("column=b", "77,eu"),
        ("state=resolved", ""),
    ] {
        assert_eq!(keys(query), found, "{query}");
    }
    assert_contains(
        &get(&daemon, &format!("{path}.csv")).body,
        &[
            "id,region,difference,rows,columns,source,target,since",
            "\n'=1+1,NULL,missing,1,",
            "\n7,us,duplicate,1,",
            r#"7,eu,changed,1,a,"{""a"":""""}","{""a"":""x""}","#,
        ],
    );
    assert_contains(
        &get(&daemon, "/pairs/notes").body,
        &["The target has 1 copy too many"],
    );

    site.target.execute("update notes set a = '', b = ''");
    daemon.run("notes", "scheduled");
    assert_eq!(keys("state=resolved&key=7"), "7,eu");
    let first = get(&daemon, &format!("{path}?state=resolved&limit=1")).json();
    let rest = keys(&format!(
        "state=resolved&cursor={}",
        first["next"].as_str().unwrap()
    ));
    assert_eq!(
        rest,
        if first["differences"][0]["key"][0] == "7" {
            "77,eu"
        } else {
            "7,eu"
        }
    );
}

#[test]
fn the_wait_for_a_verdict_outlasts_the_runs_that_end_meanwhile() {
    let site = Site::new();
    let daemon = site
        .configure(&orders("schedule: every 1s, recheck: 3s"), "")
        .start()
        .after_runs(1);
    site.target.execute("delete from orders");
    let (_, run) = post(&daemon, "pairs/orders/run?wait=true", json!({}));
    assert_eq!(
        json!([run["status"], run["confirmed"]["missing"]]),
        json!(["breached", 100])
    );
}
