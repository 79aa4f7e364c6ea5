//! What an alert holds, who is told of it, and how each receiver wants it.

mod alertmanager;
mod courier;
mod firing;
mod letter;
mod pagerduty;
mod post;
mod rounds;
mod slack;
mod webhook;

use std::collections::BTreeMap;

use chrono::{DateTime, SecondsFormat, Utc};
use serde::{Deserialize, Serialize};

pub(crate) use courier::{Courier, Deliveries};
pub(crate) use firing::{Firing, Sizes};
pub(crate) use letter::{Delivery, Notification};
pub(crate) use post::Post;

use crate::config::Labels;
use crate::text::segment;

/// An alert as it is stored and queued.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
    /// Why a receiver that knows of the alert is told again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub update: Option<String>,
    /// The address of its page. It is filled in as the alert is sent.
    #[serde(skip)]
    pub url: String,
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

    /// Its page, from the root. Its messages are stored under this name too.
    fn page(&self) -> String {
        format!("{}s/{}", self.subject_label(), segment(&self.subject))
    }

    /// For a receiver that refuses the whole. Nothing in it comes from a table or an error.
    fn minimal(&self) -> Self {
        let summary = format!("{} is {} for {}", self.name, self.status(), self.subject);
        let resolution = self.resolution.as_ref().map(|it| Resolution {
            at: it.at,
            summary: summary.clone(),
        });
        Self {
            summary,
            resolution,
            description: String::new(),
            command: String::new(),
            update: None,
            ..self.clone()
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
            ("summary", &*self.summary),
            ("description", &self.description),
            ("command", &self.command),
            ("url", &self.url),
            ("update", self.update.as_deref().unwrap_or_default()),
            (
                "resolution",
                self.resolution.as_ref().map_or("", |it| &it.summary),
            ),
        ]);
        annotations.retain(|_, text| !text.is_empty());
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
            ..Self::default()
        }
    }
}
