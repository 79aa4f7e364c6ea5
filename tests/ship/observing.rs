//! The dashboards and the alerting rules.

use std::collections::HashSet;
use std::process::Command;

use serde_json::{Value, json};

use crate::common::{Engine, Scratch};
use crate::support::*;
use crate::tools::*;

fn dashboards() -> Vec<Value> {
    let files = std::fs::read_dir("dashboards").unwrap();
    let parse = |path| serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let dashboards = Vec::from_iter(files.map(|file| parse(file.unwrap().path())));
    assert!(dashboards.len() >= 2);
    dashboards
}

/// All but the headings of rows.
fn panels(dashboard: &Value) -> impl Iterator<Item = &Value> {
    let all = items(&dashboard["panels"]).iter();
    all.filter(|panel| panel["type"] != "row")
}

fn queries(dashboard: &Value) -> impl Iterator<Item = &str> {
    let targets = panels(dashboard).flat_map(|panel| items(&panel["targets"]));
    targets.map(|target| text(&target["expr"]))
}

pub fn rules() -> Vec<Value> {
    let file: Value = serde_saphyr::from_str(&read("deploy/prometheus/rules.yaml")).unwrap();
    let groups = items(&file["groups"]).iter();
    Vec::from_iter(groups.flat_map(|group| items(&group["rules"])).cloned())
}

struct Selector<'a> {
    before: &'a str,
    metric: &'a str,
    labels: &'a str,
    after: &'a str,
}

fn selectors(query: &str) -> Vec<Selector<'_>> {
    let selector = |(at, _)| {
        let (before, rest) = query.split_at(at);
        let end = rest.find(|c: char| !c.is_ascii_lowercase() && c != '_');
        let (metric, rest) = rest.split_at(end.unwrap_or(rest.len()));
        let labels = rest.strip_prefix('{').and_then(|rest| rest.split_once('}'));
        let (labels, after) = labels.unwrap_or(("", rest));
        Selector {
            before,
            metric,
            labels,
            after,
        }
    };
    let selectors = Vec::from_iter(query.match_indices("rowdrift_").map(selector));
    assert!(!selectors.is_empty(), "{query}");
    selectors
}

#[test]
fn dashboards_keep_the_rules_of_the_grafana_linter() {
    let datasource = json!({"type": "prometheus", "uid": "${datasource}"});
    for dashboard in dashboards() {
        assert_eq!(dashboard["editable"], false);
        let variables = items(&dashboard["templating"]["list"]);
        let variable = |name| variables.iter().find(|one| one["name"] == name).unwrap();
        assert_eq!(variable("datasource")["type"], "datasource");
        for name in ["job", "instance"] {
            assert_eq!(variable(name)["multi"], true);
            assert_eq!(variable(name)["allValue"], ".+");
            assert_eq!(variable(name)["datasource"], datasource);
        }
        for panel in panels(&dashboard) {
            for field in ["/title", "/description", "/fieldConfig/defaults/unit"] {
                let value = panel.pointer(field).and_then(Value::as_str);
                assert!(value.is_some_and(|text| !text.is_empty()), "{panel}");
            }
            for part in items(&panel["targets"]).iter().chain([panel]) {
                assert_eq!(part["datasource"], datasource);
            }
        }
        for query in queries(&dashboard) {
            for selector in selectors(query) {
                assert_contains(
                    selector.labels,
                    &["job=~\"$job\"", "instance=~\"$instance\""],
                );
                let ends = |text: &str, ends: &[&str]| ends.iter().any(|end| text.ends_with(end));
                let is_counter = ends(selector.metric, &["_total", "_sum", "_count", "_bucket"]);
                let is_rate = ends(selector.before, &["rate(", "increase("]);
                let has_interval = selector.after.starts_with("[$__rate_interval]");
                assert_eq!([is_rate, has_interval], [is_counter; 2], "{query}");
            }
        }
    }
}

#[test]
fn panels_do_not_overlap_and_links_lead_to_a_dashboard() {
    let dashboards = dashboards();
    let mut links = 0;
    for dashboard in &dashboards {
        let mut covered = HashSet::new();
        for panel in items(&dashboard["panels"]) {
            let [x, y, w, h] = ["x", "y", "w", "h"].map(|n| panel["gridPos"][n].as_u64().unwrap());
            let mut cells = (x..x + w).flat_map(|x| (y..y + h).map(move |y| (x, y)));
            assert!(
                x + w <= 24 && cells.all(|cell| covered.insert(cell)),
                "{panel}"
            );
        }
        for link in dashboard.to_string().split("\"/d/").skip(1) {
            let (uid, _) = link.split_once('?').unwrap();
            assert!(dashboards.iter().any(|known| known["uid"] == uid), "{uid}");
            links += 1;
        }
    }
    assert!(links > 0);
}

/// The tables and the configuration are those of the compose file.
#[test]
#[ignore = "needs PostgreSQL, MariaDB and Prometheus"]
fn every_query_has_data_in_a_prometheus_that_scrapes_the_daemon() {
    let site = Site::of(
        Scratch::with(Engine::Postgres, &read("deploy/compose/shop.sql")),
        Scratch::with(Engine::Mysql, &read("deploy/compose/warehouse.sql")),
    );
    // One turn of the faulty loader, seven minutes into its cycle.
    let loader = site.target.value(
        "select convert(event_definition using utf8mb4) from information_schema.events where event_schema = database()",
    );
    site.target.execute(&format!(
        "drop event faulty_loader; set timestamp = 420; {loader}"
    ));
    let config = read("deploy/compose/rowdrift.yaml")
        .replace("${SHOP_URL}", site.source.url())
        .replace("${WAREHOUSE_URL}", site.target.url())
        .replace("${ROWDRIFT_TOKEN}", "demo")
        .replace("every 10s", "every 3s");
    let receiver = Receiver::webhook();
    let alerts = receiver.as_only_webhook();
    let database = "\ndatabases: [{name: all, source: {connection: shop}, target: {connection: warehouse}, tables: products, follow: true}]";
    let daemon = site.write(&(config + &alerts + database)).start();
    let prometheus = Server::prometheus(&daemon);
    for (figure, value) in [
        ("slo_breached pair=products", 0),
        ("slo_breached pair=orders", 1),
        ("different_rows pair=orders", 21),
        ("hard_deletes pair=customers", 3),
    ] {
        daemon.wait_for(figure, value);
    }

    let wait_for_data = |query: &str| {
        // tests/wap has a daemon with audits, and asks it these.
        if query.contains("rowdrift_wap_") {
            return;
        }
        let query = query
            .replace("$__rate_interval", "5m")
            .replace("$database", ".*")
            .replace("pair=\"$pair\"", "pair=\"customers\"");
        let variables = ["$job", "$instance", "$pair"].iter();
        let query = variables.fold(query, |query, name| query.replace(name, ".+"));
        wait_until(&query, || {
            let values = prometheus.query(&query);
            !values.is_empty() && values.iter().all(|value| value.is_finite())
        });
    };
    let (dashboards, rules) = (dashboards(), rules());
    dashboards.iter().flat_map(queries).for_each(wait_for_data);
    for dashboard in &dashboards {
        for variable in &items(&dashboard["templating"]["list"])[1..] {
            let query = text(&variable["query"]).strip_prefix("label_values(");
            let (series, label) = query.unwrap().rsplit_once(", ").unwrap();
            let label = label.trim_end_matches(')');
            wait_for_data(&format!(
                "count by ({label}) ({series}) unless on ({label}) vector(1)"
            ));
        }
    }

    // An `or` could hide a misspelt name, and a rule with one would never fire.
    let expressions = rules.iter().map(|rule| text(&rule["expr"]));
    for query in dashboards.iter().flat_map(queries).chain(expressions) {
        for Selector { metric, labels, .. } in selectors(query) {
            wait_for_data(&format!("{metric}{{{labels}}}"));
        }
    }
    for (alert, series) in [
        ("RowdriftSloBreached", 2),
        ("RowdriftHardDeletes", 1),
        ("RowdriftAbsent", 0),
    ] {
        let rule = rules.iter().find(|rule| rule["alert"] == alert).unwrap();
        wait_until(alert, || {
            prometheus.query(text(&rule["expr"])).len() == series
        });
    }
}

#[test]
#[ignore = "needs promtool"]
fn the_rules_pass_their_promtool_tests() {
    succeed(Command::new("promtool").args(["test", "rules", "deploy/prometheus/rules.test.yaml"]));
}

#[test]
fn each_rule_has_a_test_and_links_to_its_section_of_the_runbook() {
    let (runbook, tests) = (
        read("docs/runbook.md"),
        read("deploy/prometheus/rules.test.yaml"),
    );
    for rule in rules() {
        let alert = text(&rule["alert"]);
        let anchor = format!("#{}", alert.to_lowercase());
        assert!(text(&rule["annotations"]["runbook_url"]).ends_with(&anchor));
        assert_contains(&runbook, &[&format!("\n## {alert}\n")]);
        assert_contains(&tests, &[&format!("{anchor}\n")]);
        for selector in selectors(text(&rule["expr"])) {
            assert_contains(selector.labels, &["job=~\".+\""]);
        }
    }
}

#[test]
#[ignore = "needs docker-compose and promtool"]
fn the_compose_file_is_valid_and_mounts_the_shipped_dashboards_and_rules() {
    let home = tempfile::TempDir::new().unwrap();
    let arguments = [
        "--file=deploy/compose/compose.yaml",
        "config",
        "--format=json",
    ];
    let model = succeed(tool("helm", "docker-compose", home.path()).args(arguments));
    let model: Value = serde_json::from_str(&model).unwrap();
    let mut mounted = Vec::new();
    for service in model["services"].as_object().unwrap().values() {
        for port in service["ports"].as_array().into_iter().flatten() {
            assert_eq!(port["host_ip"], "127.0.0.1");
        }
        let volumes = items(&service["volumes"]).iter();
        for volume in volumes.filter(|volume| volume["type"] == "bind") {
            mounted.push(std::fs::canonicalize(text(&volume["source"])).unwrap());
        }
    }
    for shipped in ["dashboards", "deploy/prometheus/rules.yaml"] {
        assert!(mounted.contains(&std::fs::canonicalize(shipped).unwrap()));
    }

    for volume in items(&model["services"]["prometheus"]["volumes"]) {
        let name = text(&volume["target"]).strip_prefix("/etc/prometheus/");
        std::fs::copy(text(&volume["source"]), home.path().join(name.unwrap())).unwrap();
    }
    let config = home.path().join("prometheus.yml");
    let verdict = succeed(
        Command::new("promtool")
            .args(["check", "config"])
            .arg(config),
    );
    assert_contains(&verdict, &[&format!("{} rules found", rules().len())]);
}
