//! A real Chromium, driven through `chromedriver` on the PATH.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::http::try_send;
use crate::support::{Daemon, Process, wait_for, wait_until};

const FLAGS: [&str; 10] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
];
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

pub struct Chromium {
    session: String,
    _driver: Process,
    _folder: TempDir,
}

impl Chromium {
    pub fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let log = folder.path().join("log");
        let driver = Command::new("chromedriver")
            .arg("--port=0")
            .stdout(std::fs::File::create(&log).unwrap())
            .spawn();
        let mut driver = Process(driver.expect("cannot start chromedriver"));
        let port: u16 = wait_for("chromedriver", || {
            let log = std::fs::read_to_string(&log).unwrap();
            assert!(
                driver.0.try_wait().unwrap().is_none(),
                "chromedriver ended:\n{log}"
            );
            let (_, rest) = log.split_once("started successfully on port ")?;
            rest.split_once('.')?.0.parse().ok()
        });

        let mut flags = FLAGS.map(String::from).to_vec();
        flags.push(format!(
            "--user-data-dir={}",
            folder.path().join("profile").display()
        ));
        // Chromium's sandbox refuses to run as root.
        if folder.path().metadata().unwrap().uid() == 0 {
            flags.push("--no-sandbox".into());
        }
        let wanted =
            json!({"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "ALL"}});
        let sessions = format!("http://127.0.0.1:{port}/session");
        let started = post(&sessions, &json!({"capabilities": {"alwaysMatch": wanted}})).unwrap();
        Self {
            session: format!("{sessions}/{}", started["sessionId"].as_str().unwrap()),
            _driver: driver,
            _folder: folder,
        }
    }

    pub fn open(&self, daemon: &Daemon, path: &str) {
        self.command(
            "url",
            json!({"url": format!("http://{}{path}", daemon.address)}),
        );
    }

    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.try_evaluate(expression).unwrap()
    }

    /// The text that a person can see.
    pub fn text(&self) -> String {
        // The page may be on its way out.
        let text = self
            .try_evaluate("document.body.innerText")
            .unwrap_or_default();
        text.as_str().unwrap_or_default().to_owned()
    }

    #[track_caller]
    pub fn wait_to_see(&self, text: &str) {
        wait_until(text, || self.text().contains(text));
    }

    pub fn click(&self, selector: &str) {
        self.command(&format!("element/{}/click", self.find(selector)), json!({}));
    }

    pub fn type_into(&self, selector: &str, text: &str) {
        self.command(
            &format!("element/{}/value", self.find(selector)),
            json!({"text": text}),
        );
    }

    /// Fills in the fields of a form.
    pub fn fill(&self, form: &str, fields: &[(&str, &str)]) {
        for (name, text) in fields {
            let selector = format!("{form} [name={name}]");
            self.command(
                &format!("element/{}/clear", self.find(&selector)),
                json!({}),
            );
            self.type_into(&selector, text);
        }
    }

    #[track_caller]
    pub fn value_of(&self, selector: &str) -> Value {
        self.evaluate(&format!("document.querySelector({selector:?}).value"))
    }

    pub fn sign_in(&self, token: &str) {
        self.wait_to_see("Enter the api_token");
        self.type_into("#token", token);
        self.click("button");
        self.wait_to_see("Sign out");
    }

    /// Makes it a tab that no longer keeps up.
    pub fn freeze(&self) {
        self.evaluate("(latest++, clearTimeout(timer))");
    }

    pub fn end_session(&self) {
        try_send("DELETE", &format!("{}/cookie", self.session), &[], "").unwrap();
    }

    pub fn emulate(&self, width: u32, scheme: &str) {
        let screen =
            json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width < 600});
        let media = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        for (name, parameters) in [
            ("setDeviceMetricsOverride", screen),
            ("setEmulatedMedia", media),
        ] {
            self.command(
                "goog/cdp/execute",
                json!({"cmd": format!("Emulation.{name}"), "params": parameters}),
            );
        }
    }

    /// Script errors, failed requests and violations of the content security policy, since the last call.
    pub fn complaints(&self) -> Vec<Value> {
        let mut lines: Vec<Value> =
            serde_json::from_value(self.command("se/log", json!({"type": "browser"}))).unwrap();
        lines.retain(|line| line["level"] == "SEVERE");
        lines
    }

    fn find(&self, selector: &str) -> String {
        let element = self.command(
            "element",
            json!({"using": "css selector", "value": selector}),
        );
        element[ELEMENT].as_str().unwrap().to_owned()
    }

    fn try_evaluate(&self, expression: &str) -> Result<Value, String> {
        let script = json!({"script": format!("return {expression}"), "args": []});
        post(&format!("{}/execute/sync", self.session), &script)
    }

    fn command(&self, path: &str, body: Value) -> Value {
        post(&format!("{}/{path}", self.session), &body).unwrap()
    }
}

fn post(url: &str, body: &Value) -> Result<Value, String> {
    let answer = try_send(
        "POST",
        url,
        &[("content-type", "application/json")],
        &body.to_string(),
    )
    .unwrap();
    match answer.status {
        200 => Ok(answer.json()["value"].take()),
        _ => Err(format!("{body}: {}", answer.json()["value"]["message"])),
    }
}

impl Drop for Chromium {
    /// Killing the driver alone would leave the browser running.
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the page shows:\n{}", self.text());
        }
        try_send("DELETE", &self.session, &[], "").ok();
    }
}
