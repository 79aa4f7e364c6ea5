//! The `alerts` section.

use std::collections::BTreeMap;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use super::file::{self, Text};
use super::problem::{Problem, suggestion};
use super::text::{self, Reader, blame};
use super::{Labels, digest};
use crate::secret::Secret;

pub(super) const TYPES: [&str; 4] = ["alertmanager", "slack", "pagerduty", "webhook"];
const PAGERDUTY_EVENTS: &str = "https://events.pagerduty.com/v2/enqueue";

// The alerts' names, which a route may match.
pub(crate) const BREACHED: &str = "RowdriftSloBreached";
pub(crate) const STALE: &str = "RowdriftPairStale";
pub(crate) const HELD: &str = "RowdriftWriteHeld";
pub(crate) const UNVERIFIED: &str = "RowdriftRowsUnverified";
pub(crate) const PUBLISH_FAILING: &str = "RowdriftAutoPublishFailing";
const ALERTS: [&str; 5] = [BREACHED, STALE, HELD, UNVERIFIED, PUBLISH_FAILING];

/// One address that alerts go to. Each peer of an Alertmanager cluster is a receiver of its own.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Receiver {
    /// For logs and metrics.
    pub name: String,
    /// A digest of the address, under which queued messages survive a restart or a reordered file.
    pub id: String,
    /// A digest of its type, name and `match`, by which it is known again when its address has changed.
    pub role: String,
    pub destination: Destination,
    pub url: Secret,
    /// Every value is marked sensitive, which keeps it out of `Debug`.
    pub headers: HeaderMap,
    /// An alert is wanted when it fits any one of these.
    routes: Vec<Route>,
}

/// For each label, the values that are accepted.
type Route = BTreeMap<String, Vec<String>>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Destination {
    Alertmanager,
    Slack,
    PagerDuty { routing_key: Secret },
    Webhook,
}

impl Receiver {
    pub fn wants(&self, labels: &Labels) -> bool {
        self.fits(|name, accepted| has_one_of(labels, name, accepted))
    }

    /// Whether some alert about a `pair` or an `audit` could be wanted.
    pub fn could_match(&self, kind: &str, subject: &String, labels: &Labels) -> bool {
        self.fits(|name, accepted| match name {
            "alertname" => accepted.iter().any(|it| ALERTS.contains(&it.as_str())),
            "severity" if !labels.contains_key(name) => accepted
                .iter()
                .any(|it| it == "critical" || it == "warning"),
            // A database's tables are not known yet, and their names start with its own.
            _ if name == kind => accepted.iter().any(|it| {
                it == subject || labels.get("database") == Some(subject) && it.starts_with(subject)
            }),
            _ => has_one_of(labels, name, accepted),
        })
    }

    fn fits(&self, label_fits: impl Fn(&str, &[String]) -> bool) -> bool {
        self.routes.iter().any(|route| {
            route
                .iter()
                .all(|(name, accepted)| label_fits(name, accepted))
        })
    }
}

fn has_one_of(labels: &Labels, name: &str, accepted: &[String]) -> bool {
    labels.get(name).is_some_and(|it| accepted.contains(it))
}

pub(super) fn validate_all(file: &file::File, reader: &Reader) -> Result<Vec<Receiver>, Problem> {
    let mut receivers: Vec<Receiver> = Vec::new();
    for section in file.alerts.iter().flatten() {
        for mut receiver in validate(section, reader)? {
            // An address that is listed twice gets each alert once, even where both entries match.
            if let Some(same) = receivers.iter_mut().find(|known| known.id == receiver.id) {
                if same.headers != receiver.headers {
                    return Err(blame(
                        &section.r#type,
                        "this address is already listed with other headers",
                    ));
                }
                same.routes.append(&mut receiver.routes);
                continue;
            }
            let base = receiver.name.clone();
            let mut copies = 1;
            while receivers.iter().any(|known| known.name == receiver.name) {
                copies += 1;
                receiver.name = format!("{base}-{copies}");
            }
            let role = serde_json::json!([receiver.role, receiver.name, receiver.routes]);
            receiver.role = digest(&role.to_string(), 12);
            receivers.push(receiver);
        }
    }
    Ok(receivers)
}

fn validate(section: &file::Receiver, reader: &Reader) -> Result<Vec<Receiver>, Problem> {
    let kind = reader.read(&section.r#type, |kind| match TYPES.contains(&kind) {
        true => Ok(kind.to_owned()),
        false => Err(format!(
            "unknown receiver type `{kind}`{}",
            suggestion(kind, &TYPES)
        )),
    })?;
    let destination = match (kind.as_str(), &section.routing_key) {
        ("pagerduty", Some(key)) => Destination::PagerDuty {
            routing_key: reader.read(key, text::secret)?,
        },
        ("pagerduty", None) => {
            return Err(blame(
                &section.r#type,
                "a pagerduty receiver needs a `routing_key`",
            ));
        }
        (_, Some(key)) => {
            return Err(blame(
                key,
                "only a pagerduty receiver takes a `routing_key`",
            ));
        }
        ("alertmanager", None) => Destination::Alertmanager,
        ("slack", None) => Destination::Slack,
        (_, None) => Destination::Webhook,
    };

    let listed = section.urls.iter().flat_map(|urls| &urls.0);
    let mut urls = reader.each(section.url.iter().chain(listed), http_url)?;
    match destination {
        _ if !urls.is_empty() => {}
        Destination::PagerDuty { .. } => urls.push(PAGERDUTY_EVENTS.into()),
        _ => {
            return Err(blame(
                &section.r#type,
                format!("this {kind} receiver needs a `url`"),
            ));
        }
    }

    let name = reader.or_default(&section.name, &kind, text::name)?;
    let headers = section.headers.iter().flatten();
    let headers = headers.map(|(name, value)| header(name, value, reader));
    let headers = headers.collect::<Result<HeaderMap, _>>()?;
    let mut route = Route::new();
    for (label, values) in section.r#match.iter().flatten() {
        let values = reader.each(&values.0, text::non_empty)?;
        route.insert(label.value.clone(), values);
    }
    let receivers = urls.into_iter().map(|url| Receiver {
        name: name.clone(),
        id: identify(&kind, &url, &destination),
        role: kind.clone(),
        destination: destination.clone(),
        url,
        headers: headers.clone(),
        routes: vec![route.clone()],
    });
    Ok(receivers.collect())
}

fn identify(kind: &str, url: &Secret, destination: &Destination) -> String {
    let key = match destination {
        Destination::PagerDuty { routing_key } => routing_key.expose(),
        _ => "",
    };
    digest(&format!("{kind}\n{}\n{key}", url.expose()), 12)
}

/// The URL is the credential of a Slack channel, so a complaint does not repeat it.
fn http_url(text: &str) -> Result<Secret, String> {
    match url::Url::parse(text.trim()) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url.as_str().into()),
        _ => Err("this is not a valid URL that starts with http:// or https://".into()),
    }
}

fn header(
    name: &Text,
    value: &Text,
    reader: &Reader,
) -> Result<(HeaderName, HeaderValue), Problem> {
    let name = name
        .value
        .parse()
        .map_err(|_| blame(name, "this is not a valid header name"))?;
    let mut value: HeaderValue = reader.read(value, |value| {
        value
            .trim()
            .parse()
            .map_err(|_| "this is not a valid header value".into())
    })?;
    value.set_sensitive(true);
    Ok((name, value))
}
