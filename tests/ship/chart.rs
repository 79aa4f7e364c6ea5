//! The Helm chart, rendered without a cluster.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::common::rowdrift;
use crate::observing::rules;
use crate::support::*;
use crate::tools::*;

pub const CHART: &str = "deploy/helm";
pub const EXAMPLE: &str = "--set-file=config=config/replication.yaml";
pub const EVERYTHING: &str = "--set=serviceMonitor.enabled=true,prometheusRule.enabled=true,\
    envFromSecrets={passwords},mountedSecrets={certificates},nodeSelector.disk=ssd,podLabels.team=data,\
    podAnnotations.owner=data,env[0].name=TZ,env[0].value=UTC,imagePullSecrets[0].name=pull,\
    extraVolumes[0].name=files,extraVolumes[0].persistentVolumeClaim.claimName=files,\
    extraVolumeMounts[0].name=files,extraVolumeMounts[0].mountPath=/files";

struct Rendered(Vec<Value>);

impl Rendered {
    fn new(arguments: &[&str]) -> Self {
        Self::of(CHART, arguments)
    }

    fn of(chart: &str, arguments: &[&str]) -> Self {
        let home = TempDir::new().unwrap();
        let output = succeed(template(&home, chart).args(arguments));
        let documents = output.split("\n---\n");
        Self(Vec::from_iter(
            documents.map(|yaml| serde_saphyr::from_str(yaml).unwrap()),
        ))
    }

    fn kinds(&self) -> Vec<&str> {
        Vec::from_iter(self.0.iter().map(|object| text(&object["kind"])))
    }

    fn get(&self, kind: &str, suffix: &str) -> &Value {
        let name = format!("prod-rowdrift{suffix}");
        let is_it = |object: &&Value| object["kind"] == kind && object["metadata"]["name"] == name;
        self.0.iter().find(is_it).unwrap()
    }

    fn config(&self) -> &str {
        text(&self.get("ConfigMap", "")["data"]["rowdrift.yaml"])
    }

    fn pod(&self) -> &Value {
        &self.get("Deployment", "")["spec"]["template"]
    }
}

fn template(home: &TempDir, chart: &str) -> Command {
    let mut helm = tool("helm", "helm", home.path());
    helm.args(["template", "prod", chart, "--namespace=data"]);
    helm
}

/// Validates a configuration with the pod's variables, and the secrets of the examples.
pub fn assert_valid(config: &str, pod: &Value) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, config).unwrap();
    let mut validate = rowdrift();
    validate.args(["validate", "-c"]).arg(file.path());
    validate.envs([
        ("SHOP_PASSWORD", "secret"),
        ("SLACK_WEBHOOK", "http://127.0.0.1:1/"),
    ]);
    for variable in items(&pod["spec"]["containers"][0]["env"]) {
        validate.env(text(&variable["name"]), text(&variable["value"]));
    }
    succeed(&mut validate);
}

#[test]
#[ignore = "needs Helm"]
fn the_chart_passes_lint_and_has_the_version_of_the_crate() {
    let home = TempDir::new().unwrap();
    succeed(
        tool("helm", "helm", home.path()).args(["lint", "--strict", CHART, EXAMPLE, EVERYTHING]),
    );
    let chart: Value = serde_saphyr::from_str(&read("deploy/helm/Chart.yaml")).unwrap();
    assert_eq!(chart["appVersion"], env!("CARGO_PKG_VERSION"));
}

#[test]
#[ignore = "needs Helm"]
fn a_configuration_given_as_text_or_values_is_valid_and_keeps_its_state_on_the_volume() {
    let site = Site::new();
    let (_, from_init, _) =
        site.command(&format!("init {} {}", site.source.url(), site.target.url()));
    let values = json!({"config": {
        "connections": {"a": {"url": "postgres://db/shop", "password": "${SHOP_PASSWORD}"}},
        "pairs": [{
            "name": "{{ no }}",
            "source": {"connection": "a", "table": "on"},
            "target": {"connection": "a", "query": "select 1\nfrom t"},
            "tolerance": {"rate": 0.000_000_1},
            "slo": {"min_rows": 25_000_000, "for": "5m"},
        }],
    }});
    let files = [
        ("--set-file=config", read("config/replication.yaml")),
        ("--set-file=config", from_init),
        ("--set-file=config", values["config"].to_string()),
        ("--values", values.to_string()),
    ];
    let mut checksums = std::collections::HashSet::new();
    for (flag, content) in files {
        let path = site.write(&content).path("rowdrift.yaml");
        let chart = Rendered::new(&[&format!("{flag}={}", path.display())]);
        assert_valid(chart.config(), chart.pod());
        assert_contains(chart.config(), &["\nstate: ${ROWDRIFT_STATE"]);
        checksums.insert(chart.pod()["metadata"]["annotations"]["checksum/config"].clone());
    }
    assert_eq!(checksums.len(), 3, "the last two are one configuration");
}

#[test]
#[ignore = "needs Helm"]
fn the_defaults_need_no_operator_and_run_one_pod_at_a_time() {
    let chart = Rendered::new(&[EXAMPLE]);
    assert_eq!(
        chart.kinds(),
        [
            "ServiceAccount",
            "ConfigMap",
            "ConfigMap",
            "PersistentVolumeClaim",
            "Service",
            "Deployment"
        ]
    );
    assert_eq!(
        chart.get("Deployment", "")["spec"]["strategy"]["type"],
        "Recreate"
    );
    assert_eq!(chart.pod()["spec"]["automountServiceAccountToken"], false);

    let container = &chart.pod()["spec"]["containers"][0];
    let arguments = items(&container["args"]).iter().map(text);
    assert_contains(
        &fail(rowdrift().args(arguments.map(|argument| argument.replace("/etc/", "/nowhere/")))),
        &["cannot be read"],
    );
    let site = Site::new();
    let daemon = site.configure(&orders(""), "api_token: secret").start();
    for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
        let path = text(&container[probe]["httpGet"]["path"]);
        assert_eq!(daemon.request("GET", path, &[]).0, 200, "{path}");
    }
}

#[test]
#[ignore = "needs Helm and promtool"]
fn the_packaged_chart_holds_the_shipped_dashboards_and_rules() {
    let home = TempDir::new().unwrap();
    let mut package = tool("helm", "helm", home.path());
    succeed(
        package
            .args(["package", CHART, "--version=1.0.0", "--destination"])
            .arg(home.path()),
    );
    let options = "--set=prometheusRule.labels.release=main,prometheusRule.runbookUrl=https://wiki.example.com/r";
    let archive = home.path().join("rowdrift-1.0.0.tgz");
    let chart = Rendered::of(archive.to_str().unwrap(), &[EXAMPLE, EVERYTHING, options]);

    let dashboards = chart.get("ConfigMap", "-dashboards");
    assert_eq!(dashboards["metadata"]["labels"]["grafana_dashboard"], "1");
    for name in ["overview.json", "pair.json"] {
        let held = text(&dashboards["data"][format!("rowdrift-{name}")]);
        assert_eq!(held.trim(), read(&format!("dashboards/{name}")).trim());
    }

    let mut expected = rules();
    for rule in &mut expected {
        let own = "job=\"prod-rowdrift\", namespace=\"data\"";
        rule["expr"] = text(&rule["expr"]).replace("job=~\".+\"", own).into();
        let anchor = text(&rule["alert"]).to_lowercase();
        rule["annotations"]["runbook_url"] = format!("https://wiki.example.com/r#{anchor}").into();
    }
    let resource = chart.get("PrometheusRule", "");
    assert_eq!(resource["metadata"]["labels"]["release"], "main");
    assert_eq!(items(&resource["spec"]["groups"][0]["rules"]), expected);
    let file = home.path().join("rules.json");
    std::fs::write(&file, resource["spec"].to_string()).unwrap();
    succeed(Command::new("promtool").args(["check", "rules"]).arg(file));

    let (monitor, service) = (
        &chart.get("ServiceMonitor", "")["spec"],
        chart.get("Service", ""),
    );
    assert_eq!(
        monitor["endpoints"][0]["port"],
        service["spec"]["ports"][0]["name"]
    );
    for (label, value) in monitor["selector"]["matchLabels"].as_object().unwrap() {
        assert_eq!(service["metadata"]["labels"][label], *value);
    }
}

#[test]
#[ignore = "needs Helm"]
fn values_that_cannot_work_are_refused() {
    let home = TempDir::new().unwrap();
    let pair = "--set=config.pairs[0].name=x";
    let standby = "--set=replicas=2,persistence.enabled=false";
    let as_from_init = "--set-string=config.state=${ROWDRIFT_STATE:-sqlite://rowdrift.db}";
    for (arguments, cause) in [
        (&[][..], "nothing to compare"),
        (&["--set=config=a: b: c"], "not valid YAML"),
        (&[pair, standby], "needs a PostgreSQL `state`"),
        (&[pair, standby, as_from_init], "needs a PostgreSQL `state`"),
        (
            &[pair, "--set=replicas=2,config.state=postgres://db/s"],
            "persistence.enabled=false",
        ),
        (&[pair, "--set=config.state=sqlite://here.db"], "read-only"),
        (&[pair, "--set=serviceMonitor.enable=true"], "enable"),
    ] {
        assert_contains(&fail(template(&home, CHART).args(arguments)), &[cause]);
    }
    let chart = Rendered::new(&[pair, standby, "--set=config.state=postgres://db/s"]);
    assert!(!chart.kinds().contains(&"PersistentVolumeClaim"));
    assert!(!chart.config().contains("ROWDRIFT_STATE"));

    let variable = "--set=env[0].name=ROWDRIFT_STATE,env[0].value=postgres://db/s";
    let chart = Rendered::new(&[pair, standby, as_from_init, variable]);
    assert_eq!(
        chart.pod()["spec"]["containers"][0]["env"],
        json!([{"name": "ROWDRIFT_STATE", "value": "postgres://db/s"}])
    );
}
