//! The metrics of the entries under `databases`. Their tables have those of pairs.

use chrono::{DateTime, Utc};

use super::exposition::Exposition;
use super::seconds;
use crate::config::RunKind;
use crate::monitor::{DatabaseStatus, Status};

pub(super) fn render(out: &mut Exposition, databases: &[DatabaseStatus], now: DateTime<Utc>) {
    out.gauge(
        "database_info",
        "Always 1; the labels hold the database's own labels.",
    );
    for DatabaseStatus { listing, .. } in databases {
        let labels = listing
            .pair
            .labels
            .iter()
            .map(|(name, value)| (&**name, &**value));
        out.add(&Vec::from_iter(labels), 1.0);
    }
    out.gauge(
        "database_tables",
        "A database's tables, by the status of their pairs.",
    );
    for database @ DatabaseStatus { listing, .. } in databases {
        for (health, count) in database.counts(now) {
            out.add(
                &[
                    ("database", &listing.pair.name),
                    ("status", health.as_str()),
                ],
                count as f64,
            );
        }
    }
    let mut gauge = |name, help, value: &dyn Fn(&Status) -> Option<f64>| {
        out.gauge(name, help);
        for DatabaseStatus { listing, .. } in databases {
            if let Some(value) = value(listing) {
                out.add(&[("database", &listing.pair.name)], value);
            }
        }
    };
    gauge(
        "database_stale",
        "1 if its tables have gone too long without being listed.",
        &|listing| Some(listing.is_stale(now).into()),
    );
    gauge(
        "database_silenced",
        "1 while its listing is silenced.",
        &|listing| Some(listing.state.is_silenced.into()),
    );
    gauge(
        "database_listed_timestamp_seconds",
        "When its tables were last listed.",
        &|listing| listing.last_success(RunKind::Scheduled).map(seconds),
    );
}
