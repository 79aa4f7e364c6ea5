//! Every metric that the daemon exports. No key or value of a row is ever a label.

mod audits;
mod databases;
mod exposition;
mod pairs;

use std::sync::atomic::Ordering::Relaxed;

use chrono::{DateTime, Utc};

use crate::config::Config;
use crate::connect::Usage;
use crate::monitor::{Daemon, Fleet};
use exposition::Exposition;

/// About what a pair with one schedule and a name of ordinary length takes.
const BYTES_PER_PAIR: usize = 3_000;

pub(super) fn render(daemon: &Daemon, now: DateTime<Utc>) -> prometheus::Result<String> {
    let (fleet, config) = (daemon.fleet(), daemon.config());
    let mut out = Exposition::with_capacity(config.pairs.len() * BYTES_PER_PAIR);
    out.gauge("build_info", "Always 1; the label holds the version.");
    out.add(&[("version", env!("CARGO_PKG_VERSION"))], 1.0);
    out.gauge(
        "leader",
        "1 if this daemon runs the pairs, 0 if it stands by.",
    );
    out.add(&[], fleet.is_some().into());
    out.gauge(
        "config_last_reload_successful",
        "0 if the last reload was refused.",
    );
    out.add(&[], daemon.last_reload_succeeded().into());
    if let Some(fleet) = fleet {
        let statuses = fleet.statuses();
        pairs::render(&mut out, &statuses, now);
        databases::render(&mut out, &fleet.databases(&statuses), now);
        audits::render(&mut out, &fleet.audits.statuses());
        connections(&mut out, &config);
        receivers(&mut out, &fleet);
    }
    out.finish()
}

fn connections(out: &mut Exposition, config: &Config) {
    let mut counter = |name, help, value: fn(Usage) -> f64| {
        out.counter(name, help);
        for (name, connection) in &config.connections {
            out.add(&[("connection", name)], value(connection.database.usage()));
        }
    };
    counter("queries_total", "Queries sent.", |usage| {
        usage.queries as f64
    });
    counter("query_seconds_total", "Time spent in queries.", |usage| {
        usage.seconds
    });
    counter(
        "fetched_bytes_total",
        "Bytes of rows and checksums read.",
        |usage| usage.bytes as f64,
    );
    counter(
        "billed_bytes_total",
        "Bytes that BigQuery has billed; 0 for other engines.",
        |usage| usage.billed_bytes as f64,
    );
}

fn receivers(out: &mut Exposition, fleet: &Fleet) {
    let receivers = fleet.deliveries();
    out.counter(
        "notifications_total",
        "Attempts to deliver an alert; those that failed or were rejected are tried again.",
    );
    for (name, counts) in &receivers {
        for (outcome, count) in [
            ("sent", &counts.sent),
            ("failed", &counts.failed),
            ("rejected", &counts.rejected),
        ] {
            let labels = [("receiver", &**name), ("outcome", outcome)];
            out.add(&labels, count.load(Relaxed) as f64);
        }
    }
    out.gauge(
        "notifications_queued",
        "Alerts and resolutions that wait for their receiver.",
    );
    for (name, counts) in &receivers {
        out.add(&[("receiver", name)], counts.queued.load(Relaxed) as f64);
    }
}

fn seconds(time: DateTime<Utc>) -> f64 {
    time.timestamp_millis() as f64 / 1e3
}
