//! Which alerts are firing, and who has been told.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Alert, Resolution};
use crate::config::Receiver;
use crate::store::Batch;

/// One pair's firing alerts, by name. It is stored in the batch that takes its messages.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Firing(BTreeMap<String, Raised>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Raised {
    alert: Alert,
    /// The ids of the receivers that are owed a resolution.
    told: BTreeSet<String>,
}

impl Firing {
    /// Queues the alert for each receiver that wants it and has not had it, and keeps its latest wording.
    pub fn raise(
        &mut self,
        mut alert: Alert,
        receivers: &[Receiver],
        batch: &mut Batch,
        now: DateTime<Utc>,
    ) {
        let wanted: Vec<&Receiver> = receivers
            .iter()
            .filter(|receiver| receiver.wants(&alert.labels))
            .collect();
        let mut told = BTreeSet::new();
        if let Some(raised) = self.0.remove(&alert.name) {
            // To Alertmanager, other labels would be another alert, and the first would never be resolved.
            alert.labels = raised.alert.labels;
            alert.starts_at = raised.alert.starts_at;
            told = raised.told;
        }
        for receiver in wanted {
            if told.insert(receiver.id.clone()) {
                batch.enqueue(&receiver.id, &alert, now);
            }
        }
        self.0.insert(alert.name.clone(), Raised { alert, told });
    }

    /// Queues a resolution for all who were told, if the alert is firing.
    pub fn resolve(&mut self, name: &str, summary: String, batch: &mut Batch, now: DateTime<Utc>) {
        let Some(Raised { mut alert, told }) = self.0.remove(name) else {
            return;
        };
        alert.resolution = Some(Resolution {
            at: now.max(alert.starts_at),
            summary,
        });
        for receiver in told {
            batch.enqueue(&receiver, &alert, now);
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

    /// The alerts that a receiver knows to be firing.
    pub fn told_to<'a>(&'a self, receiver: &'a str) -> impl Iterator<Item = &'a Alert> {
        self.0
            .values()
            .filter(move |raised| raised.told.contains(receiver))
            .map(|raised| &raised.alert)
    }
}
