//! Which alerts are firing, and what each receiver needs to be told of them.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::{Alert, Resolution};
use crate::config::{Labels, Receiver};
use crate::store::Batch;
use crate::text::thousands;

const GROWTH_WORTH_TELLING: u64 = 10;
/// The pause after an update doubles from the one to the other, so that a flood of them is grouped.
const PAUSES: [TimeDelta; 2] = [TimeDelta::minutes(1), TimeDelta::hours(1)];
const CHANGES_NAMED: usize = 3;

/// Each thing that is wrong, as a message calls it, and how much of it there is.
pub(crate) type Sizes = BTreeMap<String, u64>;

/// One pair's or audit's firing alerts, by name. It is stored in the batch that takes its messages.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Firing(BTreeMap<String, Raised>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Raised {
    alert: Alert,
    /// The ids of the receivers for which it has been queued. They are owed a resolution.
    told: BTreeSet<String>,
    #[serde(flatten)]
    news: News,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct News {
    /// Today's labels, which say who wants the alert.
    labels: Labels,
    sizes: Sizes,
    told_sizes: Sizes,
    updates: u32,
    updated_at: Option<DateTime<Utc>>,
    /// It has fired only during a silence.
    is_held_back: bool,
    outlasted_a_silence: bool,
}

impl Firing {
    /// Keeps the alert's latest wording. [`Firing::tell`] sends it.
    pub fn raise(&mut self, mut alert: Alert, sizes: Sizes) {
        let raised = self.0.entry(alert.name.clone()).or_insert_with(|| {
            let mut raised = Raised {
                alert: alert.clone(),
                ..Raised::default()
            };
            raised.news.is_held_back = true;
            raised
        });
        // To Alertmanager, other labels would be another alert, and the first would never be resolved.
        raised.news.labels = std::mem::replace(&mut alert.labels, raised.alert.labels.clone());
        alert.starts_at = raised.alert.starts_at;
        (raised.alert, raised.news.sizes) = (alert, sizes);
    }

    /// Queues each alert for the receivers that have not had it, and for all if it has grown worse.
    /// Returns when an update that has to wait is due.
    pub fn tell(
        &mut self,
        receivers: &[Receiver],
        batch: &mut Batch,
        now: DateTime<Utc>,
    ) -> Option<DateTime<Utc>> {
        let mut waits = Vec::new();
        for Raised { alert, told, news } in self.0.values_mut() {
            let update = news.take_update(now).unwrap_or_else(|due| {
                waits.push(due);
                None
            });
            for receiver in receivers.iter().filter(|it| it.wants(&news.labels)) {
                let is_first = told.insert(receiver.id.clone());
                if is_first {
                    // It may have taken over the message of one that is gone, which must hear anew if it comes back.
                    told.retain(|id| receivers.iter().any(|it| it.id == *id));
                }
                if is_first || update.is_some() {
                    let update = update.clone().filter(|_| !is_first);
                    batch.enqueue(
                        &receiver.id,
                        &alert.page(),
                        &Alert {
                            update,
                            ..alert.clone()
                        },
                        now,
                    );
                }
            }
        }
        waits.into_iter().min()
    }

    /// Has the alerts told again, since whoever silenced them expects to hear if they last.
    pub fn end_silence(&mut self) {
        (self.0.values_mut()).for_each(|raised| raised.news.outlasted_a_silence = true);
    }

    /// Forgets an alert of which nobody could be told yet.
    pub fn withdraw_if_held_back(&mut self, name: &str) {
        self.0
            .retain(|own, raised| own != name || !raised.news.is_held_back);
    }

    /// Queues a resolution for all who were told, if the alert is firing.
    pub fn resolve(&mut self, name: &str, summary: String, batch: &mut Batch, now: DateTime<Utc>) {
        let Some(Raised {
            mut alert, told, ..
        }) = self.0.remove(name)
        else {
            return;
        };
        alert.resolution = Some(Resolution {
            at: now.max(alert.starts_at),
            summary,
        });
        for receiver in told {
            batch.enqueue(&receiver, &alert.page(), &alert, now);
        }
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn alerts(&self) -> impl Iterator<Item = &Alert> {
        self.0.values().map(|raised| &raised.alert)
    }

    /// The alerts that fire here, and not in `other`.
    pub fn not_in(&self, other: &Self) -> impl Iterator<Item = &Alert> {
        self.alerts().filter(|alert| !other.contains(&alert.name))
    }

    /// The firing alerts that have been queued for a receiver.
    pub fn told_to<'a>(&'a self, receiver: &'a str) -> impl Iterator<Item = &'a Alert> {
        self.0
            .values()
            .filter(move |raised| raised.told.contains(receiver))
            .map(|raised| &raised.alert)
    }
}

impl News {
    /// What to say to those who know of the alert. The error is when there will be something.
    fn take_update(&mut self, now: DateTime<Utc>) -> Result<Option<String>, DateTime<Utc>> {
        let is_reminder = std::mem::take(&mut self.outlasted_a_silence);
        if std::mem::take(&mut self.is_held_back) || self.told_sizes.is_empty() {
            self.told_sizes = self.sizes.clone();
        }
        let worse = self.worsening();
        if worse.is_none() && !is_reminder {
            return Ok(None);
        }
        // A clock that was set back must not hold it up.
        self.updated_at = self.updated_at.map(|time| time.min(now));
        let pause = (PAUSES[0] * (1 << self.updates.clamp(1, 16)) / 2).min(PAUSES[1]);
        match self.updated_at.map(|time| time + pause) {
            _ if is_reminder => {}
            Some(due) if due > now => return Err(due),
            _ => (self.updates, self.updated_at) = (self.updates.saturating_add(1), Some(now)),
        }
        self.told_sizes = self.sizes.clone();
        Ok(worse.or(Some("The silence has ended.".to_owned())))
    }

    fn worsening(&self) -> Option<String> {
        let change = |(name, &size): (&String, &u64)| match self.told_sizes.get(name) {
            None => Some(format!("{name} (new)")),
            Some(&told) => (size / GROWTH_WORTH_TELLING >= told.max(1))
                .then(|| format!("{name} (from {} to {})", thousands(told), thousands(size))),
        };
        let mut changes = Vec::from_iter(self.sizes.iter().filter_map(change));
        if let more @ 1.. = changes.len().saturating_sub(CHANGES_NAMED) {
            changes.truncate(CHANGES_NAMED);
            changes.push(format!("and {more} more"));
        }
        (!changes.is_empty())
            .then(|| format!("Worse since the last message: {}.", changes.join(", ")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    /// The seconds at which a message is queued, given what is wrong at each.
    fn told_at(seconds: i64, sizes: impl Fn(i64) -> Vec<(String, u64)>) -> Vec<i64> {
        let config = Config::with_alerts("[{type: pagerduty, routing_key: key}]");
        let mut firing = Firing::default();
        let is_told = |&second: &i64| {
            let (mut batch, now) = (
                Batch::default(),
                DateTime::UNIX_EPOCH + TimeDelta::seconds(second),
            );
            firing = serde_json::from_value(serde_json::to_value(&firing).unwrap()).unwrap();
            firing.raise(Alert::example("text"), Sizes::from_iter(sizes(second)));
            firing.tell(&config.receivers, &mut batch, now);
            batch.has_messages()
        };
        (0..seconds).step_by(10).filter(is_told).collect()
    }

    #[test]
    fn ten_times_the_rows_of_the_last_message_are_told_and_less_is_not() {
        let rows = [2, 19, 1, 20, 199, 5, 199, 199, 199, 199, 200];
        let sizes = |second| vec![("rows".to_owned(), rows[second as usize / 10])];
        assert_eq!(told_at(110, sizes), [0, 30, 100]);
    }

    #[test]
    fn the_first_of_a_flood_is_told_at_once_and_the_last_is_not_lost() {
        let holds =
            |second: i64| Vec::from_iter((0..=(second / 10).min(33)).map(|it| (it.to_string(), 1)));
        assert_eq!(told_at(3_000, holds), [0, 10, 70, 190, 430]);
    }
}
