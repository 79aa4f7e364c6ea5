//! The metrics of pairs.

use std::time::Duration;

use chrono::{DateTime, Utc};

use super::exposition::Exposition;
use super::seconds;
use crate::monitor::{DURATION_BUCKETS, Figures, Mode, RunOutcome, Status, Upstream};

const WORST_COLUMNS: usize = 20;
const BURN_WINDOWS: [(&str, Duration); 3] = [
    ("1h", Duration::from_hours(1)),
    ("6h", Duration::from_hours(6)),
    ("3d", Duration::from_hours(72)),
];

pub(super) fn render(out: &mut Exposition, pairs: &[Status], now: DateTime<Utc>) {
    identities(out, pairs, now);
    scopes(out, pairs);
    ledgers(out, pairs);
    objectives(out, pairs, now);
    following(out, pairs);
    runs(out, pairs);
}

fn identities(out: &mut Exposition, pairs: &[Status], now: DateTime<Utc>) {
    out.gauge(
        "pair_info",
        "Always 1; the labels hold the tables and the pair's own labels.",
    );
    for Status { pair, .. } in pairs {
        let [source, target] = pair.comparison.sides();
        let mut labels = vec![
            ("pair", pair.name.as_str()),
            ("source_connection", &source.connection),
            ("source_table", source.table_name()),
            ("target_connection", &target.connection),
            ("target_table", target.table_name()),
        ];
        for (name, value) in &pair.labels {
            labels.push((name, value));
        }
        out.add(&labels, 1.0);
    }
    out.gauge(
        "pipeline_first_breached_hop",
        "1 for the first hop of a pipeline that breaches its SLO; absent while an earlier one is in doubt.",
    );
    for hops in pairs.chunk_by(|a, b| a.pair.pipeline == b.pair.pipeline) {
        let Some(pipeline) = &hops[0].pair.pipeline else {
            continue;
        };
        let first = Upstream::of_first_breach(&Vec::from_iter(hops), now);
        for (at, hop) in hops.iter().enumerate() {
            let is_first = match &first {
                Some((first, Upstream::Unknown(_))) if at <= *first => continue,
                _ if hop.is_breached().is_none() => continue,
                first => first.as_ref().is_some_and(|(first, _)| at == *first),
            };
            let labels = [("pipeline", &**pipeline), ("pair", &hop.pair.name)];
            out.add(&labels, is_first.into());
        }
    }
}

fn scopes(out: &mut Exposition, pairs: &[Status]) {
    let scopes = || {
        pairs.iter().flat_map(|status| {
            let pair = ("pair", status.pair.name.as_str());
            let scopes = status.figures().into_iter().flat_map(Figures::scopes);
            scopes.map(move |(name, scope)| (pair, ("scope", name), scope))
        })
    };
    out.gauge(
        "difference_ratio",
        "Confirmed differences as a share of all rows.",
    );
    for (pair, label, scope) in scopes() {
        out.add(&[pair, label], scope.ratio());
    }
    out.gauge("rows", "Rows compared on each side.");
    for (pair, label, scope) in scopes() {
        out.add(&[pair, label, ("side", "source")], scope.source_rows as f64);
        out.add(&[pair, label, ("side", "target")], scope.target_rows as f64);
    }
    out.gauge("different_rows", "Confirmed differences.");
    for (pair, label, scope) in scopes() {
        let rows = scope.different.rows;
        out.add(&[pair, label, ("kind", "changed")], rows.changed as f64);
        out.add(&[pair, label, ("kind", "missing")], rows.missing as f64);
        out.add(&[pair, label, ("kind", "extra")], rows.extra as f64);
    }
    out.gauge(
        "column_different_rows",
        "Changed rows by column, for the worst 20.",
    );
    for (pair, label, scope) in scopes() {
        for (column, rows) in scope.different.worst_columns(WORST_COLUMNS) {
            out.add(&[pair, label, ("column", column)], rows as f64);
        }
    }
}

fn ledgers(out: &mut Exposition, pairs: &[Status]) {
    let mut gauge = |name, help, value: fn(&Figures) -> Option<f64>| {
        out.gauge(name, help);
        per_pair(out, pairs, |status| value(status.figures()?));
    };
    gauge(
        "hard_deletes",
        "Keys deleted from the source that the target still has.",
        |figures| Some(figures.hard_deletes as f64),
    );
    gauge(
        "in_flight_rows",
        "Differing rows that have no verdict yet.",
        |figures| Some(figures.in_flight as f64),
    );
    gauge(
        "unverified_rows",
        "Differing rows that were neither seen right nor confirmed.",
        |figures| Some(figures.unverified as f64),
    );
    gauge(
        "accepted_rows",
        "Confirmed differences that are in no other figure, because somebody has accepted them.",
        |figures| Some(figures.accepted as f64),
    );
    gauge(
        "observed_lag_seconds",
        "How far behind the target was seen to be.",
        |figures| Some(figures.observed_lag.as_secs_f64()),
    );
    gauge(
        "absent_columns",
        "Source columns that the target lacks.",
        |figures| Some(figures.absent_columns.len() as f64),
    );
    gauge(
        "retyped_columns",
        "Compared columns that have another type in the target.",
        |figures| Some(figures.retyped_columns.len() as f64),
    );
    gauge(
        "oldest_difference_timestamp_seconds",
        "When the oldest open difference was first seen.",
        |figures| figures.oldest_difference.map(seconds),
    );
    gauge(
        "oldest_hard_delete_timestamp_seconds",
        "When the oldest open hard delete was first seen.",
        |figures| figures.oldest_hard_delete.map(seconds),
    );
    out.counter(
        "hard_deletes_detected_total",
        "Hard deletes confirmed, each counted once.",
    );
    per_pair(out, pairs, |it| Some(it.state.hard_deletes_detected as f64));
}

fn objectives(out: &mut Exposition, pairs: &[Status], now: DateTime<Utc>) {
    let mut gauge = |name, help, value: &dyn Fn(&Status) -> Option<f64>| {
        out.gauge(name, help);
        per_pair(out, pairs, value);
    };
    gauge(
        "slo_threshold_ratio",
        "The pair's max_difference.",
        &|status| Some(status.pair.slo.max_difference.ratio()),
    );
    gauge(
        "slo_breached",
        "1 if the latest figures miss the SLO.",
        &|status| status.is_breached().map(f64::from),
    );
    gauge(
        "unverified",
        "1 if more rows are unverified than the SLO allows.",
        &|status| {
            status
                .figures()
                .map(|_| status.state.unverified_since.is_some().into())
        },
    );
    gauge(
        "stale",
        "1 if a schedule has gone too long without a success.",
        &|status| Some(status.is_stale(now).into()),
    );
    gauge(
        "silenced",
        "1 during a silence or a maintenance window.",
        &|status| Some(status.state.is_silenced.into()),
    );
    gauge(
        "slo_budget_remaining_ratio",
        "The share of the error budget that is left.",
        &|status| status.state.budget.remaining(&status.pair.slo, now),
    );
    out.gauge(
        "slo_burn_rate",
        "How fast the error budget goes; at 1 it lasts exactly its window.",
    );
    for Status { pair, state, .. } in pairs {
        for (label, period) in BURN_WINDOWS {
            let period = period.min(pair.slo.window);
            if let Some(rate) = state.budget.burn_rate(&pair.slo, period, now) {
                out.add(&[("pair", &pair.name), ("window", label)], rate);
            }
        }
    }
}

fn following(out: &mut Exposition, pairs: &[Status]) {
    out.gauge(
        "verified_up_to_timestamp_seconds",
        "Every change before this time has been compared.",
    );
    per_pair(out, pairs, |it| it.state.verified.up_to.map(seconds));
    out.gauge(
        "following",
        "For a pair with `follow`: 1 if this side's changes are known.",
    );
    for status in pairs {
        for (side, cover) in status.covers() {
            let labels = [
                ("pair", status.pair.name.as_str()),
                ("side", &side.to_string()),
            ];
            out.add(&labels, cover.lack().is_none().into());
        }
    }
    out.gauge(
        "following_fallback",
        "For a pair with `follow`: 1 while each turn takes a full pass for lack of a feed.",
    );
    per_pair(out, pairs, |it| Some((it.mode()? == Mode::Sweeps).into()));
}

fn runs(out: &mut Exposition, pairs: &[Status]) {
    let schedules = || {
        pairs.iter().flat_map(|status| {
            let pair = ("pair", status.pair.name.as_str());
            let kinds = status.pair.schedules.keys();
            kinds.map(move |&kind| (pair, ("run", kind.as_str()), status, kind))
        })
    };
    out.gauge(
        "last_success_timestamp_seconds",
        "When a run last succeeded.",
    );
    for (pair, run, status, kind) in schedules() {
        if let Some(time) = status.last_success(kind) {
            out.add(&[pair, run], seconds(time));
        }
    }
    out.counter("runs_total", "Turns by what came of them.");
    for (pair, run, status, kind) in schedules() {
        let counts = status.run_counts(kind);
        for outcome in RunOutcome::ALL {
            let labels = [pair, run, ("outcome", outcome.as_str())];
            out.add(&labels, counts.of(outcome) as f64);
        }
    }
    out.histogram(
        "run_duration_seconds",
        "How long runs took, rechecks included.",
    );
    for (pair, run, status, kind) in schedules() {
        let counts = status.run_counts(kind);
        let buckets = DURATION_BUCKETS.into_iter().zip(counts.within);
        out.add_histogram(&[pair, run], buckets, counts.finished(), counts.seconds);
    }
}

fn per_pair(out: &mut Exposition, pairs: &[Status], value: impl Fn(&Status) -> Option<f64>) {
    for status in pairs {
        if let Some(value) = value(status) {
            out.add(&[("pair", &status.pair.name)], value);
        }
    }
}
