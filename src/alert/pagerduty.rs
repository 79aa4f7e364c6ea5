//! PagerDuty's Events API, version 2.

use serde_json::{Value, json};

use super::{Alert, rfc3339};
use crate::secret::Secret;
use crate::text::shorten;

const SUMMARY_LIMIT: usize = 1_024;
/// With every character escaped as `\u0000`, the details still fit the 512 KB of an event.
const DETAIL_LIMIT: usize = 16_000;
const SEVERITIES: [&str; 4] = ["critical", "error", "warning", "info"];

pub(super) fn body(alert: &Alert, routing_key: &Secret) -> Value {
    let action = if alert.resolution.is_some() {
        "resolve"
    } else {
        "trigger"
    };
    let mut event = json!({"routing_key": routing_key.expose(), "dedup_key": alert.identity(), "event_action": action});
    if alert.resolution.is_none() {
        // Any other severity would get the event refused.
        let severity = alert
            .labels
            .get("severity")
            .map(String::as_str)
            .filter(|own| SEVERITIES.contains(own));
        let labels: Vec<String> = alert
            .labels
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        event["client"] = "rowdrift".into();
        event["client_url"] = alert.url.as_str().into();
        event["links"] = json!([{"href": alert.url, "text": "Open its page"}]);
        event["payload"] = json!({
            "summary": shorten(&alert.summary, SUMMARY_LIMIT),
            "source": alert.subject,
            "severity": severity.unwrap_or("critical"),
            "timestamp": rfc3339(alert.starts_at),
            "class": alert.name,
            "custom_details": {
                "update": alert.update.as_deref().map(|text| shorten(text, SUMMARY_LIMIT)),
                "description": shorten(&alert.description, DETAIL_LIMIT),
                "command": shorten(&alert.command, DETAIL_LIMIT),
                "labels": shorten(&labels.join(", "), DETAIL_LIMIT),
            },
        });
    }
    event
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_enormous_alert_with_a_severity_of_its_own_is_still_a_valid_event() {
        let event = body(&Alert::example(&"é\0".repeat(500_000)), &"key".into());
        assert!(event["payload"]["summary"].as_str().unwrap().len() <= SUMMARY_LIMIT);
        assert!(event.to_string().len() < 512_000);
        assert_eq!(event["payload"]["severity"], "critical");
    }
}
