//! The tasks that serve the audits. Any of them may be dropped at any point: a cycle is as safe to
//! abandon as its process is to kill.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use chrono::Utc;
use futures::FutureExt;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::config::Audit;
use crate::model::lock;
use crate::monitor::Fleet;
use crate::monitor::schedule::timer::{Timer, Turn};
use crate::wap::{Auditor, Outcome, Record};

const WATCH_EVERY: Duration = Duration::from_secs(1);
const RELEASE_EVERY: Duration = Duration::from_secs(60);
/// Who acts, in the records.
const DAEMON: &str = "the daemon";

pub(super) fn log(record: &Record) {
    let (audit, write, why) = (&record.audit, record.subject(), record.explanation());
    match record.outcome {
        Outcome::Held => tracing::warn!(audit, write, why, "write held"),
        outcome => tracing::info!(audit, write, why, "write {}", outcome.as_str()),
    }
}

/// Follows what commands write to the journal.
pub(crate) async fn watch(fleet: Arc<Fleet>, stop: CancellationToken) {
    let mut is_failing = false;
    while stop.run_until_cancelled(sleep(WATCH_EVERY)).await.is_some() {
        let refreshed = fleet.audits.refresh(&fleet.config(), &fleet.post).await;
        if let (Err(error), false) = (&refreshed, is_failing) {
            tracing::error!("cannot follow the held writes: {error:#}");
        }
        is_failing = refreshed.is_err();
    }
}

pub(crate) async fn release_settled(fleet: Arc<Fleet>, stop: CancellationToken) {
    let work = async {
        loop {
            let (config, statuses) = (fleet.config(), fleet.audits.statuses());
            let auditor = Auditor::new(&config, &fleet.audits.journal, Some(DAEMON), &log);
            for status in statuses.iter().filter(|status| !status.holds.is_empty()) {
                if let Err(error) = auditor.release_settled(&status.audit).await {
                    let audit = &status.audit.name;
                    tracing::warn!(audit, "cannot see whether its holds still stand: {error:#}");
                }
            }
            sleep(RELEASE_EVERY).await;
        }
    };
    stop.run_until_cancelled(work).await;
}

/// Takes a turn at once, since a write may have waited while no daemon ran. Turns never overlap.
pub(crate) async fn publish_on_schedule(
    fleet: Arc<Fleet>,
    audit: Arc<Audit>,
    timer: Arc<Timer>,
    stop: CancellationToken,
) {
    let work = async {
        while let Some(automatic) = &audit.auto_publish {
            let config = fleet.config();
            let auditor = Auditor::new(&config, &fleet.audits.journal, Some(DAEMON), &log);
            let turn = AssertUnwindSafe(auditor.publish_staged(&audit)).catch_unwind();
            let crashed = |_| Err(anyhow!("the turn crashed, which is a bug in rowdrift"));
            let error = turn.await.unwrap_or_else(crashed).err();
            count(&fleet, &audit.name, error.map(|error| format!("{error:#}")));
            let next = automatic.schedule.turn_after(Utc::now());
            timer.until(Turn::at(next)).await;
        }
    };
    stop.run_until_cancelled(work).await;
}

fn count(fleet: &Fleet, audit: &str, error: Option<String>) {
    let mut all = lock(&fleet.audits.turns);
    let turns = all.entry(audit.to_owned()).or_default();
    match &error {
        Some(error) => {
            tracing::error!(audit, "cannot publish what is staged: {error}");
            turns.failed += 1;
            turns.failing.get_or_insert((Utc::now(), 0)).1 += 1;
        }
        None => (turns.ok, turns.failing) = (turns.ok + 1, None),
    }
    turns.error = error;
}
