//! Carries one receiver's queue to it, in order, until each message is taken or refused for good.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result};
use chrono::Utc;
use reqwest::{Client, StatusCode, header};
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::alertmanager::{self, Repeats};
use super::{Alert, pagerduty, slack, webhook};
use crate::config::{Destination, Receiver};
use crate::store::{Batch, Queued, Store};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3_600);

/// What all couriers share: the queue, a bell that rings when it grows, and an HTTP client.
pub(crate) struct Post {
    store: Arc<Store>,
    bell: watch::Sender<()>,
    client: Client,
}

impl Post {
    pub fn new(store: Arc<Store>) -> Result<Self> {
        let client = Client::builder()
            .user_agent(concat!("rowdrift/", env!("CARGO_PKG_VERSION")))
            .timeout(REQUEST_TIMEOUT)
            // A redirect would turn the POST into a GET that succeeds and delivers nothing.
            .redirect(reqwest::redirect::Policy::none())
            .build()
            .context("cannot set up the HTTP client for alerts")?;
        Ok(Self {
            store,
            bell: watch::Sender::new(()),
            client,
        })
    }

    /// False while no alert can be queued.
    pub fn is_open(&self) -> bool {
        self.store.takes_writes()
    }

    /// Commits a batch, and wakes the couriers if it holds messages.
    pub async fn commit(&self, batch: Batch) -> Result<()> {
        let has_messages = batch.has_messages();
        self.store.commit(batch).await?;
        if has_messages {
            self.bell.send_replace(());
        }
        Ok(())
    }
}

/// One receiver's counts, for the metrics.
#[derive(Default)]
pub(crate) struct Deliveries {
    pub sent: AtomicU64,
    pub failed: AtomicU64,
    pub rejected: AtomicU64,
    pub queued: AtomicU64,
}

pub(crate) struct Courier {
    pub receiver: Receiver,
    pub post: Arc<Post>,
    pub deliveries: Arc<Deliveries>,
    /// The alerts that the receiver has been told are firing.
    pub firing: Box<dyn Fn() -> Vec<Alert> + Send + Sync>,
}

enum Answer {
    Taken,
    /// The message itself is at fault, so sending it again cannot help.
    Rejected,
    Failed {
        retry_after: Duration,
    },
}

enum Delivery {
    QueueEmpty,
    Moved,
    Stuck { retry_after: Duration },
}

impl Courier {
    /// A request under way is finished and recorded before this stops, or a restart would repeat it.
    pub async fn run(self, stop: CancellationToken) {
        let mut bell = self.post.bell.subscribe();
        let mut repeats =
            (self.receiver.destination == Destination::Alertmanager).then(Repeats::default);
        let mut next_repeat = Instant::now();
        let mut backoff = FIRST_RETRY;
        let mut answered = Vec::new();
        while !stop.is_cancelled() {
            bell.mark_unchanged();
            let delivery = match self.deliver_oldest(&mut answered, repeats.as_mut()).await {
                Ok(delivery) => delivery,
                Err(error) => {
                    tracing::error!(
                        receiver = self.receiver.name,
                        "cannot work the alert queue: {error:#}"
                    );
                    // What fires is known without the state, and would resolve if it were not repeated.
                    stop.run_until_cancelled(self.repeat(&mut repeats, &mut next_repeat))
                        .await;
                    Delivery::Stuck {
                        retry_after: Duration::ZERO,
                    }
                }
            };
            let pause = match delivery {
                Delivery::Moved if self.receiver.destination == Destination::Slack => slack::PAUSE,
                Delivery::Moved | Delivery::QueueEmpty => Duration::ZERO,
                Delivery::Stuck { retry_after } => retry_after.max(backoff),
            };
            backoff = match delivery {
                Delivery::Stuck { .. } => (backoff * 2).min(LONGEST_RETRY),
                _ => FIRST_RETRY,
            };
            if !matches!(delivery, Delivery::QueueEmpty) {
                stop.run_until_cancelled(tokio::time::sleep(pause)).await;
                continue;
            }
            tokio::select! {
                () = stop.cancelled() => {}
                _ = bell.changed() => {}
                () = tokio::time::sleep_until(next_repeat), if repeats.is_some() => {
                    stop.run_until_cancelled(self.repeat(&mut repeats, &mut next_repeat)).await;
                }
            }
        }
    }

    /// Takes messages off the queue. Until that succeeds nothing more is sent, or they would be sent again.
    async fn dequeue(&self, answered: &mut Vec<i64>) -> Result<()> {
        if !answered.is_empty() {
            let mut batch = Batch::default();
            answered.iter().for_each(|&id| batch.dequeue(id));
            self.post.store.commit(batch).await?;
            answered.clear();
        }
        Ok(())
    }

    async fn deliver_oldest(
        &self,
        answered: &mut Vec<i64>,
        repeats: Option<&mut Repeats>,
    ) -> Result<Delivery> {
        self.dequeue(answered).await?;
        let (store, receiver) = (&self.post.store, &self.receiver);
        let limit = match receiver.destination {
            Destination::Alertmanager => alertmanager::ALERTS_PER_REQUEST,
            Destination::Slack => slack::ALERTS_PER_MESSAGE,
            Destination::PagerDuty { .. } | Destination::Webhook => 1,
        };
        let length = store.queue_length(&receiver.id).await?;
        self.deliveries.queued.store(length, Relaxed);
        let mut ids = Vec::new();
        let mut alerts: Vec<Alert> = Vec::new();
        for Queued { id, message } in store.queued::<Alert>(&receiver.id, limit).await? {
            // Within one request, the order of an alert and its resolution would be up to the receiver.
            if alerts.iter().any(|it| it.identity() == message.identity()) {
                break;
            }
            ids.push(id);
            alerts.push(message);
        }
        if alerts.is_empty() {
            return Ok(Delivery::QueueEmpty);
        }

        let answer = self.send(&alerts).await;
        if let Answer::Failed { retry_after } = answer {
            return Ok(Delivery::Stuck { retry_after });
        }
        *answered = ids;
        let dequeued = self.dequeue(answered).await;
        if matches!(answer, Answer::Taken) {
            self.deliveries.sent.fetch_add(alerts.len() as u64, Relaxed);
            for alert in &alerts {
                let (pair, audit) = (alert.labels.get("pair"), alert.labels.get("audit"));
                tracing::info!(
                    receiver = receiver.name,
                    alert = alert.name,
                    pair,
                    audit,
                    status = alert.status(),
                    "alert delivered"
                );
            }
        }
        if let Some(repeats) = repeats {
            alerts
                .into_iter()
                .for_each(|alert| repeats.note_sent(alert));
        }
        dequeued.map(|()| Delivery::Moved)
    }

    /// Does nothing before the `next` turn.
    async fn repeat(&self, repeats: &mut Option<Repeats>, next: &mut Instant) {
        let Some(repeats) = repeats.as_mut().filter(|_| *next <= Instant::now()) else {
            return;
        };
        *next = Instant::now() + alertmanager::REPEAT_EVERY;
        let alerts = repeats.due((self.firing)(), Utc::now());
        for chunk in alerts.chunks(alertmanager::ALERTS_PER_REQUEST) {
            if let Answer::Failed { .. } = self.send(chunk).await {
                return;
            }
        }
    }

    async fn send(&self, alerts: &[Alert]) -> Answer {
        let (receiver, count) = (&self.receiver, alerts.len() as u64);
        let (name, mut url) = (&receiver.name, receiver.url.expose().to_owned());
        let body = match &receiver.destination {
            Destination::Alertmanager => {
                url = alertmanager::endpoint(&url);
                alertmanager::body(alerts, Utc::now())
            }
            Destination::Slack => slack::body(alerts),
            Destination::PagerDuty { routing_key } => pagerduty::body(&alerts[0], routing_key),
            Destination::Webhook => webhook::body(&alerts[0], name),
        };
        let request = self.post.client.post(url).json(&body);
        // Neither the URL nor the answer's body is logged: the one is a secret, and the other may repeat it.
        let (cause, retry_after) = match request.headers(receiver.headers.clone()).send().await {
            Ok(response) if response.status().is_success() => return Answer::Taken,
            Ok(response) if blames_the_message(response.status()) => {
                self.deliveries.rejected.fetch_add(count, Relaxed);
                tracing::error!(
                    receiver = name,
                    "alert dropped: the receiver answered {}",
                    response.status()
                );
                return Answer::Rejected;
            }
            Ok(response) => (
                format!("the receiver answered {}", response.status()),
                retry_after(response.headers()),
            ),
            Err(error) => {
                let error = anyhow::Error::new(error.without_url());
                (error.root_cause().to_string(), Duration::ZERO)
            }
        };
        self.deliveries.failed.fetch_add(count, Relaxed);
        tracing::warn!(
            receiver = name,
            "alert not delivered, and will be tried again: {cause}"
        );
        Answer::Failed { retry_after }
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

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;
    use tokio::net::TcpListener;

    use super::*;
    use crate::config::{Config, StateLocation};

    #[tokio::test]
    async fn alertmanager_keeps_hearing_what_fires_while_the_state_fails() {
        let folder = tempfile::tempdir().unwrap();
        let location = StateLocation::Sqlite(folder.path().join("state.db"));
        let store = Store::acquire(&location).await.unwrap().unwrap();
        store.close().await;
        assert!(store.queue_length("any").await.is_err());

        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let config = Config::with_alerts(&format!(
            "[{{type: alertmanager, url: 'http://{address}'}}]"
        ));
        let courier = Courier {
            receiver: config.receivers[0].clone(),
            post: Arc::new(Post::new(Arc::new(store)).unwrap()),
            deliveries: Arc::default(),
            firing: Box::new(|| vec![Alert::example("text")]),
        };
        tokio::spawn(courier.run(CancellationToken::new()));
        let accepted = tokio::time::timeout(alertmanager::REPEAT_EVERY, listener.accept()).await;
        let (mut request, mut start) = (accepted.unwrap().unwrap().0, [0; 19]);
        request.read_exact(&mut start).await.unwrap();
        assert_eq!(&start, b"POST /api/v2/alerts");
    }
}
