//! Alertmanager's API, version 2. It forgets an alert that is not repeated.

use std::collections::HashMap;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};

use super::{Alert, rfc3339};

pub(super) const ALERTS_PER_REQUEST: usize = 64;
pub(super) const REPEAT_EVERY: Duration = Duration::from_secs(60);
/// Three repeats may be lost before the alert resolves by itself.
const VALID_FOR: TimeDelta = TimeDelta::minutes(4);
/// Longer than `VALID_FOR`, so that no peer can still hold the alert as firing.
const REPEAT_RESOLUTION_FOR: TimeDelta = TimeDelta::minutes(5);

const PATH: &str = "/api/v2/alerts";

pub(super) fn endpoint(base: &str) -> String {
    let (address, query) = base.split_at(base.find('?').unwrap_or(base.len()));
    format!(
        "{}{PATH}{query}",
        address.trim_end_matches('/').trim_end_matches(PATH)
    )
}

pub(super) fn body(alerts: &[Alert], now: DateTime<Utc>) -> Value {
    let alerts = alerts.iter().map(|alert| {
        // The clock may have been set back since, and an alert that starts after its end is refused.
        let ended = alert
            .resolution
            .as_ref()
            .map(|resolution| resolution.at.min(now));
        json!({
            "labels": alert.labels,
            "annotations": alert.annotations(),
            "generatorURL": alert.url,
            "startsAt": rfc3339(alert.starts_at.min(now)),
            "endsAt": rfc3339(ended.unwrap_or(now + VALID_FOR)),
        })
    });
    alerts.collect()
}

/// The resolutions that are still worth repeating.
#[derive(Default)]
pub(super) struct Repeats(HashMap<String, Alert>);

impl Repeats {
    pub fn note_sent(&mut self, alert: Alert) {
        if alert.resolution.is_some() {
            self.0.insert(alert.identity(), alert);
        } else {
            self.0.remove(&alert.identity());
        }
    }

    /// Everything to send again: what is firing, and what has lately been resolved.
    pub fn due(&mut self, mut firing: Vec<Alert>, now: DateTime<Utc>) -> Vec<Alert> {
        for alert in &firing {
            self.0.remove(&alert.identity());
        }
        self.0.retain(|_, alert| {
            alert
                .resolution
                .as_ref()
                .is_some_and(|ended| now - ended.at <= REPEAT_RESOLUTION_FOR)
        });
        firing.extend(self.0.values().cloned());
        firing
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::alert::Resolution;

    #[test]
    fn the_api_path_is_added_once() {
        assert_eq!(endpoint("http://am:9093/"), "http://am:9093/api/v2/alerts");
        assert_eq!(
            endpoint("http://am/prefix/api/v2/alerts?a=b"),
            "http://am/prefix/api/v2/alerts?a=b"
        );
    }

    #[test]
    fn a_resolution_is_repeated_for_five_minutes_unless_the_alert_fires_again() {
        let at = DateTime::UNIX_EPOCH;
        let firing = Alert::example("text");
        let resolved = Alert {
            resolution: Some(Resolution {
                at,
                summary: "fine".into(),
            }),
            ..firing.clone()
        };
        let mut repeats = Repeats::default();

        repeats.note_sent(resolved.clone());
        assert_eq!(
            repeats.due(vec![], at + TimeDelta::minutes(5)),
            std::slice::from_ref(&resolved)
        );
        assert_eq!(repeats.due(vec![], at + TimeDelta::minutes(6)), []);

        repeats.note_sent(resolved);
        assert_eq!(repeats.due(vec![firing.clone()], at), [firing]);
    }

    #[test]
    fn an_alert_from_before_the_clock_was_set_back_starts_now() {
        let alert = Alert {
            starts_at: DateTime::UNIX_EPOCH + TimeDelta::days(365),
            ..Alert::example("text")
        };
        let sent = body(&[alert], DateTime::UNIX_EPOCH);
        assert_eq!(sent[0]["startsAt"], "1970-01-01T00:00:00.000Z");
    }

    #[test]
    fn a_firing_alert_is_valid_for_four_minutes_from_its_sending() {
        let sent = body(
            &[Alert::example("text")],
            DateTime::UNIX_EPOCH + TimeDelta::hours(1),
        );
        assert_eq!(sent[0]["endsAt"], "1970-01-01T01:04:00.000Z");
    }
}
