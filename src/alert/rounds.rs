//! Carries one receiver's queue to it. A message leaves the queue when the receiver has taken it, or when its
//! alert is over. So a resolution, which queues behind its alert, reaches only a receiver that has heard of it.

use std::collections::HashSet;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;
use chrono::Utc;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::alertmanager::{self, Repeats};
use super::courier::{Answer, Courier};
use super::letter::{Letter, Letters};
use super::{Alert, Delivery, Notification, slack};
use crate::config::Destination;
use crate::store::{Batch, Topic};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
const MESSAGES_PER_ROUND: usize = 10_000;

/// A courier at work.
struct Rounds<'a> {
    courier: &'a Courier,
    stop: &'a CancellationToken,
    repeats: Option<Repeats>,
    /// The alerts whose letters were rejected in any form. They sit out the rounds until the next retry.
    rejected: HashSet<String>,
    /// Those that were queued before a silence, and sat out the last round for it.
    silenced: HashSet<String>,
    /// Letters that are done with, and still in the queue. Nothing is sent meanwhile, or they would be sent again.
    settled: Vec<(Letter, Delivery)>,
    next_request: Instant,
}

impl Courier {
    /// A request under way is finished and recorded before this stops, or a restart would repeat it.
    pub async fn run(self, stop: CancellationToken) {
        let mut rounds = Rounds {
            courier: &self,
            stop: &stop,
            repeats: (self.receiver.destination == Destination::Alertmanager)
                .then(Repeats::default),
            rejected: HashSet::new(),
            silenced: HashSet::new(),
            settled: Vec::new(),
            next_request: Instant::now(),
        };
        let (mut bell, mut next_repeat) = (self.post.bell.subscribe(), Instant::now());
        let (mut backoff, mut retry_at, mut is_down) = (FIRST_RETRY, None, false);
        while !stop.is_cancelled() {
            bell.mark_unchanged();
            if retry_at.take_if(|time| *time <= Instant::now()).is_some() {
                rounds.rejected.clear();
            }
            let (mut pause, mut has_more, was_down) = (None, false, is_down);
            if is_down && retry_at.is_some() {
                self.count_queue().await.ok();
            } else {
                match rounds.deliver().await {
                    Ok(Ok(more)) => (is_down, has_more) = (false, more),
                    Ok(Err(retry_after)) => (is_down, pause) = (true, Some(retry_after)),
                    // What fires is known without the state, so the repeats go on.
                    Err(error) => {
                        let receiver = &self.receiver.name;
                        tracing::error!(receiver, "cannot work the alert queue: {error:#}");
                        (is_down, pause) = (false, Some(Duration::ZERO));
                    }
                }
            }
            if is_down && !was_down {
                backoff = FIRST_RETRY;
            }
            if pause.is_some()
                || retry_at.is_none() && rounds.rejected.len() + rounds.silenced.len() > 0
            {
                retry_at = Some(Instant::now() + backoff.max(pause.unwrap_or_default()));
                backoff = (backoff * 2).min(LONGEST_RETRY);
            } else if retry_at.is_none() {
                backoff = FIRST_RETRY;
            }
            tokio::select! {
                () = stop.cancelled() => {}
                () = async {}, if has_more => {}
                _ = bell.changed() => {}
                () = sleep_until(retry_at.unwrap_or_else(Instant::now)), if retry_at.is_some() => {}
                () = sleep_until(next_repeat), if rounds.repeats.is_some() && !is_down => {
                    next_repeat = Instant::now() + alertmanager::REPEAT_EVERY;
                    stop.run_until_cancelled(rounds.repeat()).await;
                }
            }
        }
    }
}

impl Rounds<'_> {
    /// Goes through the queue once, and says whether it has more. The inner error is how long the receiver asks to be left alone.
    async fn deliver(&mut self) -> Result<Result<bool, Duration>> {
        self.silenced.clear();
        self.dequeue().await?;
        let Courier { receiver, post, .. } = self.courier;
        let length = self.courier.count_queue().await?;
        if length == 0 {
            return Ok(Ok(false));
        }
        let mut letters = Letters::new(post.store.queued(&receiver.id, MESSAGES_PER_ROUND).await?);
        let limit = match receiver.destination {
            Destination::Alertmanager => alertmanager::ALERTS_PER_REQUEST,
            Destination::Slack => slack::ALERTS_PER_MESSAGE,
            Destination::PagerDuty { .. } | Destination::Webhook => 1,
        };
        let horizon = post.horizon();
        let is_old = |alert: &Alert| alert.resolution.as_ref().is_some_and(|it| it.at < horizon);
        // So many of the next letters go alone, to find the one for which their request was rejected.
        let mut alone = 0_usize;
        while !letters.0.is_empty() && !self.stop.is_cancelled() {
            let mut group = Vec::new();
            for letter in letters.take(if alone > 0 { 1 } else { limit }) {
                let identity = letter.alert.identity();
                if self.rejected.contains(&identity) || self.silenced.contains(&identity) {
                    continue;
                }
                let is_silenced =
                    letter.alert.resolution.is_none() && (self.courier.is_silenced)(&letter.alert);
                match letters.give_up(letter, |end| is_silenced || is_old(end)) {
                    Ok(over) => self.settle(over, Delivery::Dropped),
                    Err(_) if is_silenced => drop(self.silenced.insert(identity)),
                    Err(letter) => group.push(*letter),
                }
            }
            alone = alone.saturating_sub(1);
            let mut delivery = Delivery::Delivered;
            let mut answer = self
                .send(group.iter().map(|it| it.alert.clone()).collect())
                .await;
            if let (Answer::Rejected, [only]) = (&answer, &group[..]) {
                (answer, delivery) = (
                    self.send(vec![only.alert.minimal()]).await,
                    Delivery::Shortened,
                );
            }
            match answer {
                Answer::Taken => self.settle(group, delivery),
                Answer::Failed { retry_after } => {
                    return self.dequeue().await.map(|()| Err(retry_after));
                }
                Answer::Rejected if group.len() > 1 => {
                    alone = group.len();
                    group
                        .into_iter()
                        .rev()
                        .for_each(|it| letters.0.push_front(it));
                }
                Answer::Rejected => {
                    let Some(letter) = letters.fold_into_next(group.remove(0)) else {
                        continue;
                    };
                    let is_firing = letter.alert.resolution.is_none();
                    match letters.give_up(letter, |_| is_firing) {
                        Ok(over) => self.settle(over, Delivery::Dropped),
                        Err(letter) => drop(self.rejected.insert(letter.alert.identity())),
                    }
                }
            }
            self.dequeue().await?;
        }
        let left = self.courier.count_queue().await?;
        Ok(Ok(length > MESSAGES_PER_ROUND as u64 && left < length))
    }

    async fn send(&mut self, alerts: Vec<Alert>) -> Answer {
        if alerts.is_empty() {
            return Answer::Taken;
        }
        sleep_until(self.next_request).await;
        let answer = self.courier.send(alerts).await;
        if self.courier.receiver.destination == Destination::Slack {
            self.next_request = Instant::now() + slack::PAUSE;
        }
        answer
    }

    fn settle(&mut self, letters: Vec<Letter>, delivery: Delivery) {
        self.settled
            .extend(letters.into_iter().map(|letter| (letter, delivery)));
    }

    async fn dequeue(&mut self) -> Result<()> {
        if self.settled.is_empty() {
            return Ok(());
        }
        let Courier {
            receiver,
            post,
            deliveries,
            ..
        } = self.courier;
        let (mut batch, receiver) = (Batch::default(), &receiver.name);
        for (Letter { ids, alert }, delivery) in &self.settled {
            ids.iter().for_each(|&id| batch.dequeue(id));
            let notification = Notification::new(alert, receiver, *delivery);
            batch.note(
                &alert.page(),
                Topic::Notification,
                &notification,
                Utc::now(),
            );
        }
        post.store.commit(batch).await?;
        for (Letter { ids, alert }, delivery) in self.settled.drain(..) {
            let fewer = |queued: u64| Some(queued.saturating_sub(ids.len() as u64));
            deliveries.queued.fetch_update(Relaxed, Relaxed, fewer).ok();
            let (pair, audit) = (alert.labels.get("pair"), alert.labels.get("audit"));
            let (name, status) = (&alert.name, alert.status());
            if delivery == Delivery::Dropped {
                tracing::error!(
                    receiver,
                    alert = name,
                    pair,
                    audit,
                    status,
                    "alert dropped: it ended before the receiver took it"
                );
                continue;
            }
            deliveries.sent.fetch_add(1, Relaxed);
            tracing::info!(
                receiver,
                alert = name,
                pair,
                audit,
                status,
                "alert delivered"
            );
            if let Some(repeats) = &mut self.repeats {
                repeats.note_sent(alert);
            }
        }
        Ok(())
    }

    async fn repeat(&mut self) {
        let firing = (self.courier.firing)();
        let mut alerts = self
            .repeats
            .as_mut()
            .map_or_else(Vec::new, |it| it.due(firing, Utc::now()));
        alerts.retain(|alert| !self.rejected.contains(&alert.identity()));
        for chunk in alerts.chunks(alertmanager::ALERTS_PER_REQUEST) {
            let mut answer = self.send(chunk.to_vec()).await;
            if let Answer::Rejected = answer {
                answer = self.send(chunk.iter().map(Alert::minimal).collect()).await;
            }
            if let Answer::Failed { .. } = answer {
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use tokio::io::AsyncReadExt;
    use tokio::net::TcpListener;

    use super::*;
    use crate::alert::Post;
    use crate::config::{Config, StateLocation};
    use crate::store::Store;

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
            post: Arc::new(Post::new(Arc::new(store), address).unwrap()),
            deliveries: Arc::default(),
            firing: Box::new(|| vec![Alert::example("text")]),
            is_silenced: Box::new(|_| false),
        };
        tokio::spawn(courier.run(CancellationToken::new()));
        let accepted = tokio::time::timeout(alertmanager::REPEAT_EVERY, listener.accept()).await;
        let (mut request, mut start) = (accepted.unwrap().unwrap().0, [0; 19]);
        request.read_exact(&mut start).await.unwrap();
        assert_eq!(&start, b"POST /api/v2/alerts");
    }
}
