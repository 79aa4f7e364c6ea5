//! Settings that are allowed, but unlikely to do what was meant.

use std::sync::Arc;

use chrono::Utc;

use super::{Audit, Config, NamedSide, RunKind};

impl Config {
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.misread_secrets.clone();
        let patterns = || self.databases.iter().flat_map(|it| it.patterns());
        for pair in self.pairs.iter().map(Arc::as_ref).chain(patterns()) {
            let name = &pair.name;
            if pair.comparison.options.max_age.is_some() && !pair.has_sweeps() {
                warnings.push(format!(
                    "{name} has max_age but neither key_sweep nor sweep, so the deletion of an older row goes unseen"
                ));
            } else if pair.is_windowed(pair.widest_run()) {
                warnings.push(format!(
                    "{name} has max_age and a key_sweep but no sweep, so the values of older rows are never compared"
                ));
            }
            let period = pair.schedules[&RunKind::Scheduled].period(Utc::now());
            if pair.slo.stale_after.is_some_and(|limit| limit <= period) {
                warnings.push(format!("{name} has a stale_after no longer than its schedule, so it goes stale between runs"));
            }
            let database = |side: &NamedSide| &self.connections[&side.connection].database;
            let single = |side| database(side).max_connections() == 1;
            if pair.has_sweeps() && pair.comparison.sides().into_iter().any(single) {
                warnings.push(format!(
                    "{name} has sweeps on a connection with max_connections: 1, so its other runs wait for the sweep's queries"
                ));
            }
        }
        for (at, audit) in self.audits.iter().enumerate() {
            for other in self.audits[..at]
                .iter()
                .filter(|other| may_publish_for(audit, other))
            {
                warnings.push(format!(
                    "{} and {} audit the same table, and auto_publish takes a write that passes only its own audit",
                    other.name, audit.name
                ));
            }
        }
        for receiver in &self.receivers {
            let pairs = self.pairs.iter().map(|it| ("pair", &it.name, &it.labels));
            let audits = self.audits.iter().map(|it| ("audit", &it.name, &it.labels));
            let tables = patterns().map(|it| ("pair", &it.name, &it.labels));
            let mut subjects = pairs.chain(audits).chain(tables);
            if !subjects.any(|(kind, name, labels)| receiver.could_match(kind, name, labels)) {
                warnings.push(format!(
                    "no pair has the labels that the receiver {} matches",
                    receiver.name
                ));
            }
        }
        warnings
    }
}

/// Whether the daemon could publish, under one of these audits, a write that the other would hold.
fn may_publish_for(a: &Audit, b: &Audit) -> bool {
    let [ours, theirs] = [a, b].map(|audit| audit.auto_publish.as_ref().map(|it| &it.id_prefix));
    let overlap = match (ours, theirs) {
        (Some(a), Some(b)) => a.starts_with(b) || b.starts_with(a),
        (Some(prefix), None) | (None, Some(prefix)) => prefix.is_empty(),
        (None, None) => false,
    };
    overlap && (&a.connection, &a.table) == (&b.connection, &b.table)
}
