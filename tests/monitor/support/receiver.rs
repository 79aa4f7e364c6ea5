//! Local stand-ins for a webhook, Slack and PagerDuty. The last two refuse what their documentation refuses.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use serde_json::Value;

use super::wait_for;
use crate::common::block_on;

/// Part of every receiver's URL, to show that no log repeats it.
const SECRET_PATH: &str = "/hush-hush";

pub struct Receiver {
    pub url: String,
    inbox: Arc<Mutex<Inbox>>,
    server: tokio::task::AbortHandle,
}

#[derive(Default)]
struct Inbox {
    accepted: Vec<Value>,
    refusals: Vec<u16>,
    /// Statuses to answer with before anything is accepted.
    script: VecDeque<u16>,
    down: bool,
    /// A body with this in it is rejected.
    rejected: Option<String>,
    last_accepted: Option<Instant>,
    authorization: Option<String>,
}

/// Gives the status for a body and the time since the last one was accepted.
type Rules = fn(&Value, Duration) -> u16;

impl Receiver {
    pub fn webhook() -> Self {
        Self::start(|body, _| if body["version"] == "4" { 200 } else { 400 })
    }

    pub fn slack() -> Self {
        Self::start(|body, since_last| {
            let blocks = body["blocks"].as_array().cloned().unwrap_or_default();
            let sections_fit = blocks
                .iter()
                .all(|block| fits(&block["text"]["text"], 3_000));
            match (
                blocks.len() <= 50 && sections_fit && fits(&body["text"], 40_000),
                since_last.as_secs(),
            ) {
                (false, _) => 400,
                (true, 0) => 429,
                (true, _) => 200,
            }
        })
    }

    pub fn pagerduty() -> Self {
        Self::start(|body, _| {
            let payload = &body["payload"];
            let severity = payload["severity"].as_str().unwrap_or_default();
            let action_is_valid = match body["event_action"].as_str() {
                Some("trigger") => {
                    fits(&payload["summary"], 1_024)
                        && payload["source"].is_string()
                        && ["critical", "error", "warning", "info"].contains(&severity)
                }
                action => action == Some("resolve"),
            };
            let keys_fit = fits(&body["routing_key"], 32) && fits(&body["dedup_key"], 255);
            if action_is_valid && keys_fit && body.to_string().len() <= 512_000 {
                202
            } else {
                400
            }
        })
    }

    fn start(rules: Rules) -> Self {
        let inbox = Arc::new(Mutex::new(Inbox::default()));
        let shared = inbox.clone();
        let receive = async move |headers: HeaderMap, Json(body): Json<Value>| {
            let mut inbox = shared.lock().unwrap();
            let since_last = inbox
                .last_accepted
                .map_or(Duration::MAX, |time| time.elapsed());
            let status = if inbox.down {
                503
            } else if (inbox.rejected.as_ref()).is_some_and(|text| body.to_string().contains(text))
            {
                400
            } else {
                inbox.script.pop_front().unwrap_or(rules(&body, since_last))
            };
            if status < 300 {
                inbox.accepted.push(body);
                inbox.last_accepted = Some(Instant::now());
                inbox.authorization = headers
                    .get("authorization")
                    .map(|value| value.to_str().unwrap().to_owned());
            } else {
                inbox.refusals.push(status);
            }
            let retry_after = if status == 429 { "3" } else { "0" };
            (
                StatusCode::from_u16(status).unwrap(),
                [("retry-after", retry_after)],
                SECRET_PATH,
            )
        };
        block_on(async {
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            let url = format!("http://{}{SECRET_PATH}", listener.local_addr().unwrap());
            let routes = axum::Router::new().route(SECRET_PATH, axum::routing::post(receive));
            Self {
                url,
                inbox,
                server: tokio::spawn(axum::serve(listener, routes).into_future()).abort_handle(),
            }
        })
    }

    /// An `alerts` section with this as its only webhook.
    pub fn as_only_webhook(&self) -> String {
        format!("alerts: [{{type: webhook, url: '{}'}}]", self.url)
    }

    pub fn answer_first(&self, statuses: &[u16]) {
        self.inbox.lock().unwrap().script.extend(statuses);
    }

    pub fn reject(&self, text: Option<&str>) {
        self.inbox.lock().unwrap().rejected = text.map(str::to_owned);
    }

    pub fn set_down(&self, down: bool) {
        self.inbox.lock().unwrap().down = down;
    }

    pub fn accepted(&self) -> Vec<Value> {
        self.inbox.lock().unwrap().accepted.clone()
    }

    pub fn refusals(&self) -> Vec<u16> {
        self.inbox.lock().unwrap().refusals.clone()
    }

    pub fn authorization(&self) -> Option<String> {
        self.inbox.lock().unwrap().authorization.clone()
    }

    #[track_caller]
    pub fn wait_for(&self, messages: usize) -> Vec<Value> {
        wait_for(&format!("{messages} messages"), || {
            Some(self.accepted()).filter(|all| all.len() >= messages)
        })
    }

    /// Expects exactly these webhooks, each as a status and an alert's name.
    #[track_caller]
    pub fn expect(&self, expected: &[(&str, &str)]) {
        let bodies = self.wait_for(expected.len());
        let got = bodies.iter().map(|body| {
            (
                body["status"].as_str(),
                body["commonLabels"]["alertname"].as_str(),
            )
        });
        assert_eq!(
            got.map(|(status, name)| (status.unwrap(), name.unwrap()))
                .collect::<Vec<_>>(),
            expected
        );
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        self.server.abort();
    }
}

fn fits(text: &Value, limit: usize) -> bool {
    text.as_str()
        .is_some_and(|text| (1..=limit).contains(&text.chars().count()))
}
