//! A running `rowdrift run`.

use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::NamedTempFile;

use super::{Process, request, wait_for, wait_until};
use crate::common::rowdrift;

/// Dropping it is `kill -9`.
pub struct Daemon {
    process: Process,
    log: NamedTempFile,
    pub address: String,
}

impl Daemon {
    /// Returns once it leads or stands by.
    pub fn start(config: &Path) -> Self {
        Self::start_as(rowdrift(), config)
    }

    /// `command` must become the binary, and pass its arguments on.
    pub fn start_as(mut command: Command, config: &Path) -> Self {
        let log = NamedTempFile::new().unwrap();
        command
            .args([
                "run",
                "--listen=127.0.0.1:0",
                "--log-format=json",
                "--log-level=debug",
                "-c",
            ])
            .arg(config);
        let process = Process(
            command
                .env("NO_PROXY", "127.0.0.1")
                .stderr(log.reopen().unwrap())
                .spawn()
                .unwrap(),
        );
        let mut daemon = Self {
            process,
            log,
            address: String::new(),
        };
        wait_until("the daemon to be ready", || {
            assert!(
                daemon.process.0.try_wait().unwrap().is_none(),
                "the daemon ended"
            );
            let Some(line) = daemon.logged("listening").pop() else {
                return false;
            };
            daemon.address = line["address"].as_str().unwrap().to_owned();
            daemon.request("GET", "/-/ready", &[]).0 == 200
        });
        daemon
    }

    pub fn request(&self, method: &str, path: &str, headers: &[(&str, &str)]) -> (u16, String) {
        request(method, &format!("http://{}{path}", self.address), headers)
            .expect("the daemon does not answer")
    }

    pub fn metrics(&self) -> String {
        self.request("GET", "/metrics", &[]).1
    }

    /// The sum over the series that `selector` picks: a name without `rowdrift_`, and `label=value` words.
    pub fn metric(&self, selector: &str) -> Option<f64> {
        let mut words = selector.split(' ');
        let name = format!("rowdrift_{}", words.next().unwrap());
        let labels: Vec<String> = words
            .map(|label| format!("{}\"", label.replacen('=', "=\"", 1)))
            .collect();
        let metrics = self.metrics();
        let values = metrics.lines().filter_map(|line| {
            let (series, value) = line.rsplit_once(' ')?;
            let picked = series.split('{').next() == Some(&name)
                && labels.iter().all(|label| series.contains(label));
            picked.then(|| value.parse::<f64>().unwrap())
        });
        values.reduce(|sum, value| sum + value)
    }

    #[track_caller]
    pub fn wait_for(&self, selector: &str, value: impl Into<f64>) {
        let value = value.into();
        wait_until(&format!("{selector} to be {value}"), || {
            self.metric(selector) == Some(value)
        });
    }

    #[track_caller]
    pub fn wait_for_at_least(&self, selector: &str, value: impl Into<f64>) {
        let value = value.into();
        wait_until(&format!("{selector} to reach {value}"), || {
            self.metric(selector) >= Some(value)
        });
    }

    #[track_caller]
    pub fn assert_metrics(&self, expected: &[(&str, u32)]) {
        for &(selector, value) in expected {
            assert_eq!(self.metric(selector), Some(value.into()), "{selector}");
        }
    }

    /// Asks for a run and waits for its end. No other run of that kind may be under way or due.
    pub fn run(&self, pair: &str, kind: &str) {
        let finished = format!("run_duration_seconds_count pair={pair} run={kind}");
        let before = self.metric(&finished).unwrap();
        assert_eq!(
            self.request("POST", &format!("/api/v1/pairs/{pair}/run?run={kind}"), &[])
                .0,
            202
        );
        self.wait_for_at_least(&finished, before + 1.0);
    }

    /// Asks a followed pair for a turn, waits for its verdicts, and returns how many rows it fetched.
    #[track_caller]
    pub fn turn(&self, pair: &str) -> u64 {
        let (_, body) = self.request("POST", &format!("/api/v1/pairs/{pair}/run?wait=true"), &[]);
        let run: Value = serde_json::from_str(&body).unwrap();
        run["report"]["cost"]["rows_fetched"].as_u64().expect(&body)
    }

    pub fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.request("GET", &format!("/api/v1/pairs/{path}"), &[]).1).unwrap()
    }

    /// The keys of the open differences, in order, with their parts between commas.
    pub fn open_keys(&self, pair: &str) -> Vec<String> {
        let listed = self.json(&format!("{pair}/differences?limit=1000"));
        assert!(listed["next"].is_null());
        let key = |it: &Value| {
            let parts = it["key"].as_array().unwrap().iter();
            Vec::from_iter(parts.map(|part| part.as_str().unwrap_or("NULL"))).join(",")
        };
        let mut keys = Vec::from_iter(listed["differences"].as_array().unwrap().iter().map(key));
        keys.sort();
        keys
    }

    pub fn sweeps(&self) -> f64 {
        self.metric("runs_total run=sweep outcome=ok").unwrap()
    }

    /// Waits until no followed pair has a doubt or a sweep under way.
    pub fn when_following(self) -> Self {
        wait_until("every pair to be followed", || {
            let (_, pairs) = self.request("GET", "/api/v1/pairs", &[]);
            let pairs: Value = serde_json::from_str(&pairs).unwrap();
            pairs["pairs"].as_array().unwrap().iter().all(|pair| {
                let mut schedules = pair["schedules"].as_object().unwrap().values();
                pair["following"]["doubt"].is_null()
                    && schedules.all(|it| it["running"].is_null() && !it["last_success"].is_null())
            })
        });
        self
    }

    /// Waits for this many runs, of any pair, since the start.
    #[track_caller]
    pub fn after_runs(self, runs: u32) -> Self {
        self.wait_for_at_least("run_duration_seconds_count", runs);
        self
    }

    pub fn reload(&self) -> (u16, String) {
        self.request("POST", "/-/reload", &[])
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    /// The log lines with this message.
    pub fn logged(&self, message: &str) -> Vec<Value> {
        let log = self.log();
        let lines = log
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok());
        lines.filter(|line| line["message"] == message).collect()
    }

    pub fn id(&self) -> u32 {
        self.process.0.id()
    }

    pub fn signal(&self, name: &str) {
        let status = Command::new("sh")
            .arg("-c")
            .arg(format!("kill -{name} {}", self.id()))
            .status();
        assert!(status.unwrap().success());
    }

    /// Sends SIGTERM and expects a clean exit.
    pub fn stop(mut self) {
        self.signal("TERM");
        assert_eq!(
            wait_for("the daemon to stop", || self.process.0.try_wait().unwrap()).code(),
            Some(0)
        );
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<&str> = log
                .lines()
                .filter(|line| !line.contains("\"DEBUG\""))
                .collect();
            eprintln!(
                "the daemon's log ends:\n{}",
                lines[lines.len().saturating_sub(25)..].join("\n")
            );
        }
    }
}
