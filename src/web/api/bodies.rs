//! What the API answers with. These field names are part of the interface.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::config::{self, Labels, RunKind};
use crate::diagnose::Diagnosis;
use crate::model::{Report, RetypedColumn};
use crate::monitor::{
    Activity, Breach, Counts, DatabaseStatus, Figures, Health, Mode, RunRecord, Status, Time,
};
use crate::store::StoredRun;

#[derive(Serialize)]
pub(super) struct PairList<'a> {
    pub pairs: Vec<Pair<'a>>,
    pub next: Option<String>,
}

#[derive(Serialize)]
pub(super) struct Pair<'a> {
    name: &'a str,
    status: Health,
    source: Side<'a>,
    target: Side<'a>,
    pipeline: Option<&'a str>,
    database: Option<&'a str>,
    labels: &'a Labels,
    breached_since: Option<Time>,
    breaches: Vec<String>,
    stale: bool,
    failing: bool,
    silenced_until: Option<Time>,
    threshold_ratio: f64,
    budget_remaining_ratio: Option<f64>,
    verified_up_to: Option<Time>,
    following: Option<Following<'a>>,
    result: Option<PairResult<'a>>,
    schedules: BTreeMap<RunKind, Schedule<'a>>,
}

#[derive(Serialize)]
struct Following<'a> {
    /// Why each side that is not followed is not.
    lacks: BTreeMap<String, String>,
    falls_back: bool,
    /// Why a full pass is needed.
    doubt: Option<&'a str>,
}

#[derive(Serialize)]
struct Side<'a> {
    connection: &'a str,
    table: &'a str,
}

#[derive(Serialize)]
struct PairResult<'a> {
    scopes: BTreeMap<&'static str, Scope<'a>>,
    #[serde(flatten)]
    diagnosis: &'a Diagnosis,
    hard_deletes: u64,
    in_flight: u64,
    unverified: u64,
    accepted: u64,
    observed_lag_seconds: f64,
    absent_columns: &'a [String],
    absent_table: bool,
    retyped_columns: &'a [RetypedColumn],
}

#[derive(Serialize)]
pub(super) struct Database<'a> {
    name: &'a str,
    status: Health,
    /// How many pairs have each status.
    tables: BTreeMap<Health, usize>,
    missing_tables: Vec<&'a str>,
    listing: Pair<'a>,
}

#[derive(Serialize)]
struct Scope<'a> {
    source_rows: u64,
    target_rows: u64,
    #[serde(flatten)]
    different: Counts,
    difference_ratio: f64,
    columns: &'a BTreeMap<String, u64>,
    covers: Option<String>,
}

#[derive(Serialize)]
struct Schedule<'a> {
    schedule: String,
    last_success: Option<Time>,
    next_run: Option<Time>,
    error: Option<&'a str>,
    running: Option<Running>,
}

#[derive(Serialize)]
struct Running {
    started: Time,
    rows_compared: u64,
    rows_expected: Option<u64>,
}

#[derive(Serialize)]
pub(super) struct Run {
    run: String,
    started: Time,
    finished: Time,
    outcome: String,
    error: Option<String>,
    confirmed: Option<Confirmed>,
    report: Option<Report>,
}

#[derive(Serialize)]
struct Confirmed {
    scope: String,
    #[serde(flatten)]
    different: Counts,
    difference_ratio: f64,
    hard_deletes: u64,
    in_flight: u64,
    unverified: u64,
    breached: bool,
}

pub(super) fn pair(status: &Status, now: Time) -> Pair<'_> {
    let Status { pair, state, .. } = status;
    let schedules = pair.schedules.iter().map(|(&kind, schedule)| {
        let schedule = Schedule {
            schedule: schedule.to_string(),
            last_success: status.last_success(kind),
            next_run: status.next_turns.get(&kind).copied(),
            error: status.error(kind),
            running: status.active.get(&kind).and_then(running),
        };
        (kind, schedule)
    });
    Pair {
        name: &pair.name,
        status: status.health(now),
        source: side(&pair.comparison.source),
        target: side(&pair.comparison.target),
        pipeline: pair.pipeline.as_deref(),
        database: pair.database.as_deref(),
        labels: &pair.labels,
        breached_since: state.breached_since,
        breaches: status.breaches().iter().map(Breach::to_string).collect(),
        stale: status.is_stale(now),
        failing: status.is(Health::Failing, now),
        silenced_until: state.silenced_until(pair, now),
        threshold_ratio: pair.slo.max_difference.ratio(),
        budget_remaining_ratio: state.budget.remaining(&pair.slo, now),
        verified_up_to: state.verified.up_to,
        following: state.following.as_ref().map(|following| Following {
            lacks: (status.covers())
                .filter_map(|(side, cover)| Some((side.to_string(), cover.lack()?.to_string())))
                .collect(),
            falls_back: status.mode() == Some(Mode::Sweeps),
            doubt: following.doubt.as_deref(),
        }),
        result: status.figures().map(|figures| result(status, figures)),
        schedules: schedules.collect(),
    }
}

pub(super) fn database<'a>(database: &'a DatabaseStatus, now: Time) -> Database<'a> {
    let listing = &database.listing;
    let known = listing.state.tables.iter().flatten();
    Database {
        name: &listing.pair.name,
        status: database.health(now),
        tables: database.counts(now).into(),
        missing_tables: known
            .filter(|it| it.missing_since.is_some())
            .map(|it| &*it.name)
            .collect(),
        listing: pair(listing, now),
    }
}

fn side(side: &config::NamedSide) -> Side<'_> {
    Side {
        connection: &side.connection,
        table: side.table_name(),
    }
}

fn result<'a>(status: &Status, figures: &'a Figures) -> PairResult<'a> {
    let scopes = figures.scopes().map(|(name, scope)| {
        let scope = Scope {
            source_rows: scope.source_rows,
            target_rows: scope.target_rows,
            different: scope.different.rows,
            difference_ratio: scope.ratio(),
            columns: &scope.different.columns,
            covers: status.coverage(name, scope),
        };
        (name, scope)
    });
    PairResult {
        scopes: scopes.collect(),
        diagnosis: figures.shown_diagnosis(),
        hard_deletes: figures.hard_deletes,
        in_flight: figures.in_flight,
        unverified: figures.unverified,
        accepted: figures.accepted,
        observed_lag_seconds: figures.observed_lag.as_secs_f64(),
        absent_columns: &figures.absent_columns,
        absent_table: figures.absent_table,
        retyped_columns: &figures.retyped_columns,
    }
}

fn running(activity: &Activity) -> Option<Running> {
    let Activity::Running {
        started, progress, ..
    } = activity
    else {
        return None;
    };
    Some(Running {
        started: *started,
        rows_compared: progress.rows_compared(),
        rows_expected: progress.rows_expected(),
    })
}

pub(super) fn run(stored: StoredRun<RunRecord>) -> Run {
    let (error, confirmed, report) = match stored.detail {
        RunRecord::Failed { error } => (Some(error), None, None),
        RunRecord::Succeeded(detail) => {
            let confirmed = Confirmed {
                scope: detail.scope,
                different: detail.confirmed,
                difference_ratio: detail.difference_ratio,
                hard_deletes: detail.hard_deletes,
                in_flight: detail.in_flight,
                unverified: detail.unverified,
                breached: detail.breached,
            };
            (None, Some(confirmed), Some(detail.report))
        }
    };
    Run {
        run: stored.run,
        started: stored.started,
        finished: stored.finished,
        outcome: stored.outcome,
        error,
        confirmed,
        report,
    }
}
