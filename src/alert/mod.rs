//! What an alert holds, who is told of it, and how each receiver wants it.

mod alertmanager;
mod courier;
mod firing;
mod pagerduty;
mod slack;
mod webhook;

use std::collections::BTreeMap;

use chrono::{DateTime, SecondsFormat, Utc};
use serde::{Deserialize, Serialize};

pub(crate) use courier::{Courier, Deliveries, Post};
pub(crate) use firing::Firing;

use crate::config::Labels;

/// An alert as it is stored and queued.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Alert {
    /// With `subject`, the alert's identity.
    pub name: String,
    /// The pair or audit that it is about.
    pub subject: String,
    pub labels: Labels,
    /// One line.
    pub summary: String,
    /// A fact on each line.
    pub description: String,
    /// A shell command that shows more.
    pub command: String,
    pub starts_at: DateTime<Utc>,
    pub resolution: Option<Resolution>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Resolution {
    pub at: DateTime<Utc>,
    /// One line that says why.
    pub summary: String,
}

impl Alert {
    /// What receivers tell alerts apart by.
    fn identity(&self) -> String {
        format!("{}/{}", self.name, self.subject)
    }

    /// The label that names the subject.
    fn subject_label(&self) -> &'static str {
        if self.labels.contains_key("audit") {
            "audit"
        } else {
            "pair"
        }
    }

    fn status(&self) -> &'static str {
        if self.resolution.is_some() {
            "resolved"
        } else {
            "firing"
        }
    }

    fn annotations(&self) -> BTreeMap<&'static str, &str> {
        let mut annotations = BTreeMap::from([
            ("summary", self.summary.as_str()),
            ("description", self.description.as_str()),
            ("command", self.command.as_str()),
        ]);
        if let Some(resolution) = &self.resolution {
            annotations.insert("resolution", &resolution.summary);
        }
        annotations
    }
}

fn rfc3339(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Millis, true)
}

#[cfg(test)]
impl Alert {
    fn example(text: &str) -> Self {
        Self {
            name: "RowdriftSloBreached".into(),
            subject: "orders".into(),
            labels: Labels::from([
                ("team".into(), "payments".into()),
                ("severity".into(), "page".into()),
            ]),
            summary: text.into(),
            description: text.into(),
            command: text.into(),
            starts_at: DateTime::UNIX_EPOCH,
            resolution: None,
        }
    }
}
