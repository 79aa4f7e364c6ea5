//! Makes one receiver's requests, and reads its answers.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use chrono::Utc;
use reqwest::{StatusCode, header};

use super::{Alert, Post, alertmanager, pagerduty, slack, webhook};
use crate::config::{Destination, Receiver};
use crate::model::lock;

const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3_600);

/// How one receiver fares, for the metrics and the pages.
#[derive(Default)]
pub(crate) struct Deliveries {
    pub sent: AtomicU64,
    pub failed: AtomicU64,
    pub rejected: AtomicU64,
    pub queued: AtomicU64,
    /// Why a message was last not taken, for as long as any waits.
    pub error: Mutex<Option<String>>,
}

pub(crate) struct Courier {
    pub receiver: Receiver,
    pub post: Arc<Post>,
    pub deliveries: Arc<Deliveries>,
    /// The firing alerts that have been queued for the receiver, and are not silenced.
    pub firing: Box<dyn Fn() -> Vec<Alert> + Send + Sync>,
    pub is_silenced: Box<dyn Fn(&Alert) -> bool + Send + Sync>,
}

pub(super) enum Answer {
    Taken,
    /// The message itself is at fault, so others may still get through.
    Rejected,
    Failed {
        retry_after: Duration,
    },
}

impl Courier {
    pub(super) async fn count_queue(&self) -> Result<u64> {
        let length = self.post.store.queue_length(&self.receiver.id).await?;
        self.deliveries.queued.store(length, Relaxed);
        lock(&self.deliveries.error).take_if(|_| length == 0);
        Ok(length)
    }

    pub(super) async fn send(&self, mut alerts: Vec<Alert>) -> Answer {
        let (receiver, root) = (&self.receiver, self.post.root());
        for alert in &mut alerts {
            alert.url = format!("{root}/{}", alert.page());
        }
        let (name, mut url) = (&receiver.name, receiver.url.expose().to_owned());
        let body = match &receiver.destination {
            Destination::Alertmanager => {
                url = alertmanager::endpoint(&url);
                alertmanager::body(&alerts, Utc::now())
            }
            Destination::Slack => slack::body(&alerts),
            Destination::PagerDuty { routing_key } => pagerduty::body(&alerts[0], routing_key),
            Destination::Webhook => webhook::body(&alerts[0], name, &root),
        };
        let request = self.post.client.post(url).json(&body);
        // Neither the URL nor the answer's body is logged: the one is a secret, and the other may repeat it.
        let (cause, answer) = match request.headers(receiver.headers.clone()).send().await {
            Ok(response) if response.status().is_success() => return Answer::Taken,
            Ok(response) => (
                format!("the receiver answered {}", response.status()),
                match blames_the_message(response.status()) {
                    true => Answer::Rejected,
                    false => Answer::Failed {
                        retry_after: retry_after(response.headers()),
                    },
                },
            ),
            Err(error) => (
                anyhow::Error::new(error.without_url())
                    .root_cause()
                    .to_string(),
                Answer::Failed {
                    retry_after: Duration::ZERO,
                },
            ),
        };
        let count = match answer {
            Answer::Rejected => &self.deliveries.rejected,
            _ => &self.deliveries.failed,
        };
        count.fetch_add(alerts.len() as u64, Relaxed);
        tracing::warn!(
            receiver = name,
            "alert not delivered, and will be tried again: {cause}"
        );
        *lock(&self.deliveries.error) = Some(cause);
        answer
    }
}

/// A 401 or a 404 is retried: those pass when someone repairs the receiver.
fn blames_the_message(status: StatusCode) -> bool {
    matches!(
        status,
        StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE | StatusCode::UNPROCESSABLE_ENTITY
    )
}

fn retry_after(headers: &header::HeaderMap) -> Duration {
    let text = headers
        .get(header::RETRY_AFTER)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default();
    let as_date = || {
        (chrono::DateTime::parse_from_rfc2822(text).ok()?.to_utc() - Utc::now())
            .to_std()
            .ok()
    };
    text.parse()
        .ok()
        .map(Duration::from_secs)
        .or_else(as_date)
        .unwrap_or_default()
        .min(LONGEST_RETRY_AFTER)
}
