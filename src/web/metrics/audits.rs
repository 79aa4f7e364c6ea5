//! The metrics of write-audit-publish. Their counts are kept in the state, and take in what commands do.

use super::exposition::Exposition;
use super::seconds;
use crate::monitor::AuditStatus;
use crate::wap::{Outcome, totals};

pub(super) fn render(out: &mut Exposition, audits: &[AuditStatus]) {
    let each = |out: &mut Exposition, value: fn(&AuditStatus) -> Option<f64>| {
        for status in audits {
            if let Some(value) = value(status) {
                out.add(&[("audit", &status.audit.name)], value);
            }
        }
    };
    out.gauge(
        "wap_held_writes",
        "Writes that wait to be approved or discarded.",
    );
    each(out, |status| Some(status.holds.len() as f64));
    out.gauge(
        "wap_oldest_hold_timestamp_seconds",
        "Since when the oldest of them is held.",
    );
    each(out, |status| {
        status.holds.first().map(|(since, _)| seconds(*since))
    });
    out.gauge(
        "wap_last_publish_timestamp_seconds",
        "When a write was last published.",
    );
    each(out, |status| status.last_published().map(seconds));
    out.counter(
        "wap_warnings_total",
        "Checks that did not pass and were not blocking.",
    );
    each(out, |status| Some(status.total(totals::WARNINGS) as f64));
    out.counter("wap_check_seconds_total", "Time spent in checks.");
    each(out, |status| {
        Some(status.total(totals::CHECK_MILLISECONDS) as f64 / 1e3)
    });
    out.counter("wap_events_total", "Audits and decisions by their outcome.");
    for status in audits {
        for outcome in Outcome::KEPT.map(Outcome::as_str) {
            let labels = [("audit", &*status.audit.name), ("outcome", outcome)];
            out.add(&labels, status.total(outcome) as f64);
        }
    }
    out.counter(
        "wap_auto_publish_turns_total",
        "Turns of auto_publish by what came of them; one that holds a write is ok.",
    );
    for AuditStatus { audit, turns, .. } in audits {
        for (outcome, count) in [("ok", turns.ok), ("error", turns.failed)] {
            if audit.auto_publish.is_some() {
                let labels = [("audit", &*audit.name), ("outcome", outcome)];
                out.add(&labels, count as f64);
            }
        }
    }
}
