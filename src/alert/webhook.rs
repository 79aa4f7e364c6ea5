//! The body that Alertmanager sends to webhooks (version 4), so that existing receivers work unchanged.

use serde_json::{Value, json};

use super::{Alert, rfc3339};
use crate::config::digest;

/// What Alertmanager writes as the end of an alert that has none.
const NO_END: &str = "0001-01-01T00:00:00Z";

pub(super) fn body(alert: &Alert, receiver: &str, root: &str) -> Value {
    let kind = alert.subject_label();
    json!({
        "version": "4",
        "groupKey": format!("{{}}:{{alertname={:?}, {kind}={:?}}}", alert.name, alert.subject),
        "truncatedAlerts": 0,
        "status": alert.status(),
        "receiver": receiver,
        "groupLabels": {"alertname": alert.name, kind: alert.subject},
        "commonLabels": alert.labels,
        "commonAnnotations": alert.annotations(),
        "externalURL": root,
        "alerts": [{
            "status": alert.status(),
            "labels": alert.labels,
            "annotations": alert.annotations(),
            "startsAt": rfc3339(alert.starts_at),
            "endsAt": alert.resolution.as_ref().map_or(NO_END.to_owned(), |resolution| rfc3339(resolution.at)),
            "generatorURL": alert.url,
            "fingerprint": digest(&alert.identity(), 8),
        }],
    })
}
