//! A real Prometheus and a real Alertmanager.

use std::fs::File;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::{Daemon, Process, request, wait_until};

pub struct Server {
    pub url: String,
    _process: Process,
    _folder: TempDir,
}

impl Server {
    pub fn prometheus(daemon: &Daemon) -> Self {
        let job = format!(
            "{{job_name: rowdrift, static_configs: [{{targets: ['{}']}}]}}",
            daemon.address
        );
        let config = format!("global: {{scrape_interval: 2s}}\nscrape_configs: [{job}]");
        Self::start("prometheus", &config, &["--storage.tsdb.path=data"])
    }

    pub fn alertmanager() -> Self {
        let config = "route: {receiver: nobody}\nreceivers: [{name: nobody}]";
        Self::start(
            "prometheus-alertmanager",
            config,
            &["--storage.path=data", "--cluster.listen-address="],
        )
    }

    /// Port 0 lets the server pick a free port, which it then logs.
    fn start(program: &str, config: &str, arguments: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let log = folder.path().join("log");
        std::fs::write(folder.path().join("config.yml"), config).unwrap();
        let mut command = Command::new(program);
        command
            .args([
                "--config.file=config.yml",
                "--web.listen-address=127.0.0.1:0",
            ])
            .args(arguments);
        let child = command
            .current_dir(&folder)
            .stderr(File::create(&log).unwrap())
            .spawn();
        let mut process =
            Process(child.unwrap_or_else(|error| panic!("cannot start {program}: {error}")));
        let mut url = String::new();
        wait_until(program, || {
            let log = std::fs::read_to_string(&log).unwrap();
            assert!(
                process.0.try_wait().unwrap().is_none(),
                "{program} ended:\n{log}"
            );
            let line = log.lines().find(|line| line.contains("Listening on"));
            let Some((_, address)) = line.and_then(|line| line.split_once("address=")) else {
                return false;
            };
            url = format!("http://{address}");
            request("GET", &format!("{url}/-/ready"), &[]).is_some_and(|(status, _)| status == 200)
        });
        Self {
            url,
            _process: process,
            _folder: folder,
        }
    }

    /// The values that a PromQL query gives now.
    pub fn query(&self, promql: &str) -> Vec<f64> {
        let query: String = url::form_urlencoded::byte_serialize(promql.as_bytes()).collect();
        let answer = self.get(&format!("/api/v1/query?query={query}"));
        let series = answer["data"]["result"]
            .as_array()
            .unwrap_or_else(|| panic!("{promql}: {answer}"));
        series
            .iter()
            .map(|series| series["value"][1].as_str().unwrap().parse().unwrap())
            .collect()
    }

    /// The alerts that Alertmanager holds as firing.
    pub fn alerts(&self) -> Vec<Value> {
        self.get("/api/v2/alerts").as_array().unwrap().clone()
    }

    fn get(&self, path: &str) -> Value {
        serde_json::from_str(
            &request("GET", &format!("{}{path}", self.url), &[])
                .unwrap()
                .1,
        )
        .unwrap()
    }
}
