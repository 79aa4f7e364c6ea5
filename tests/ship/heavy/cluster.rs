//! The chart in a real Kubernetes API server. There is no node, so no pod runs.

use std::fs::File;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::free_port;
use crate::chart::{CHART, EVERYTHING, EXAMPLE, assert_valid};
use crate::support::{Process, assert_contains, wait_until};
use crate::tools::*;

struct Cluster {
    servers: Vec<(&'static str, Process)>,
    home: TempDir,
}

impl Cluster {
    fn start() -> Self {
        let mut cluster = Self {
            servers: Vec::new(),
            home: TempDir::new().unwrap(),
        };
        let [store, peer] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        let (port, token) = (free_port(), format!("{:032x}", fastrand::u128(..)));
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": {
                "server": format!("https://127.0.0.1:{port}"),
                "certificate-authority": "certificates/apiserver.crt",
            }}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "data"}}],
        });
        let home = cluster.home.path();
        std::fs::write(home.join("kubeconfig"), kubeconfig.to_string()).unwrap();
        std::fs::write(
            home.join("tokens"),
            format!("{token},test,1,system:masters\n"),
        )
        .unwrap();
        succeed(
            Command::new("openssl")
                .args(["genrsa", "-out", "key", "2048"])
                .current_dir(home),
        );
        cluster.serve(
            "etcd",
            &format!(
                "--data-dir=data --listen-client-urls={store} --advertise-client-urls={store} \
                 --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"
            ),
        );
        cluster.serve(
            "kube-apiserver",
            &format!(
                "--etcd-servers={store} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port} \
                 --cert-dir=certificates --token-auth-file=tokens --authorization-mode=RBAC \
                 --service-account-key-file=key --service-account-signing-key-file=key --service-account-issuer=test \
                 --service-cluster-ip-range=10.0.0.0/24 --endpoint-reconciler-type=none"
            ),
        );
        wait_until("the API server", || {
            for (program, Process(child)) in &mut cluster.servers {
                let log = std::fs::read_to_string(cluster.home.path().join(*program)).unwrap();
                assert!(
                    child.try_wait().unwrap().is_none(),
                    "{program} ended:\n{log}"
                );
            }
            cluster
                .kubectl("get --raw=/readyz")
                .output()
                .unwrap()
                .status
                .success()
        });
        cluster
    }

    fn serve(&mut self, program: &'static str, arguments: &str) {
        let home = self.home.path();
        let mut command = tool("kubernetes", program, home);
        command.args(arguments.split(' ')).current_dir(home);
        command.stderr(File::create(home.join(program)).unwrap());
        self.servers
            .push((program, Process(command.spawn().unwrap())));
    }

    fn kubectl(&self, arguments: &str) -> Command {
        let mut kubectl = tool("kubernetes", "kubectl", self.home.path());
        kubectl.args(arguments.split(' '));
        kubectl
    }

    fn get(&self, object: &str) -> Value {
        serde_json::from_str(&succeed(
            &mut self.kubectl(&format!("get {object} --output=json")),
        ))
        .unwrap()
    }

    fn create(&self, object: &Value) -> Command {
        let path = self.home.path().join("object.json");
        std::fs::write(&path, object.to_string()).unwrap();
        let mut create = self.kubectl("create --validate=strict --filename");
        create.arg(path);
        create
    }

    /// A stand-in for a type of the Prometheus Operator, which takes any fields.
    fn define(&self, kind: &str) {
        let plural = format!("{}s", kind.to_lowercase());
        succeed(&mut self.create(&json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.monitoring.coreos.com")},
            "spec": {
                "group": "monitoring.coreos.com",
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": {
                    "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
                }}],
            },
        })));
        succeed(&mut self.kubectl("wait --for=condition=Established --timeout=3m crd --all"));
    }

    /// Pod Security judges pods and lets any Deployment in, so this makes the pod that a controller would.
    fn pod_of_deployment(&self, name: &str) -> Value {
        let mut pod = self.get("deployment/rowdrift")["spec"]["template"].take();
        pod["apiVersion"] = "v1".into();
        pod["kind"] = "Pod".into();
        pod["metadata"]["name"] = name.into();
        pod
    }
}

#[test]
#[ignore = "needs Kubernetes and Helm"]
fn the_chart_installs_and_its_pod_is_admitted_under_restricted_pod_security() {
    let cluster = Cluster::start();
    succeed(&mut cluster.create(&json!({
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {"name": "data", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}},
    })));
    cluster.define("ServiceMonitor");
    cluster.define("PrometheusRule");
    let helm =
        |arguments: &[&str]| succeed(tool("helm", "helm", cluster.home.path()).args(arguments));
    let install = |values: &[&str]| {
        helm(
            &[
                &[
                    "upgrade",
                    "--install",
                    "--reset-values",
                    "rowdrift",
                    CHART,
                    EXAMPLE,
                ],
                values,
            ]
            .concat(),
        );
    };

    for (name, values) in [("default", &[][..]), ("everything", &[EVERYTHING])] {
        install(values);
        let pod = cluster.pod_of_deployment(name);
        succeed(&mut cluster.create(&pod));
        let config = cluster.get("configmap/rowdrift");
        assert_valid(
            text(&config["data"]["rowdrift.yaml"]),
            &cluster.get(&format!("pod/{name}")),
        );
    }
    assert_eq!(
        items(&cluster.get("servicemonitors,prometheusrules")["items"]).len(),
        2
    );

    // The server drops a field that it does not know, unless it is asked to be strict.
    let manifest = cluster.home.path().join("manifest.yaml");
    std::fs::write(&manifest, helm(&["get", "manifest", "rowdrift"])).unwrap();
    succeed(
        cluster
            .kubectl("apply --dry-run=server --validate=strict --filename")
            .arg(manifest),
    );

    install(&["--set=securityContext.allowPrivilegeEscalation=true"]);
    let refusal = fail(&mut cluster.create(&cluster.pod_of_deployment("lax")));
    assert_contains(
        &refusal,
        &[
            "violates PodSecurity \"restricted",
            "allowPrivilegeEscalation",
        ],
    );

    helm(&["uninstall", "rowdrift"]);
    let claim = cluster.get("persistentvolumeclaim/rowdrift");
    assert_eq!(claim["metadata"]["deletionTimestamp"], Value::Null);
}
