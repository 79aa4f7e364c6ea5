//! The daemon: schedules, runs, the ledger of open differences, and the SLO.
//!
//! - `daemon`: the life of the process, and the tasks that a configuration starts and stops.
//! - `schedule`: when a pair's runs are due, and when it is stale.
//! - `pair`: runs one pair, rechecks its rows, raises its alerts and commits the result.
//! - `follow`: the keys that a followed pair has yet to look at, and its doubts.
//! - `ledger`: a pair's differing keys, each followed to its verdict.
//! - `slo`: counts the ledger's rows into figures, and judges them.
//! - `audits`: alerts on held writes, and publishes staged ones on a schedule.
//!
//! Functions that decide take the time as an argument; only the ones that wait read a clock.

mod audits;
mod command;
mod daemon;
mod follow;
mod ledger;
mod pair;
mod schedule;
mod slo;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub(crate) use audits::{Action, AuditStatus};
pub(crate) use command::check_command;
pub(crate) use daemon::Daemon;
pub(crate) use daemon::fleet::Fleet;
pub(crate) use daemon::requests::Request;
pub(crate) use follow::Mode;
pub(crate) use ledger::{Choice, Filter, Listed, ListedDifference, Listing, Shelf};
pub(crate) use pair::decisions::{Decision, DecisionKind, Order, Refusal, Terms};
pub(crate) use pair::history::{DURATION_BUCKETS, RunDetail, RunOutcome, RunRecord};
pub(crate) use pair::message::describe_key;
pub(crate) use pair::observe::within_timeout;
pub(crate) use pair::repair::why_no_script;
pub(crate) use pair::state::TREND_LENGTH;
pub(crate) use pair::status::{Activity, DatabaseStatus, Health, Status};
pub(crate) use slo::figures::{Counts, Differences, Figures, Scope};
pub(crate) use slo::past::BreachRecord;
pub(crate) use slo::pipeline::Upstream;
pub(crate) use slo::{Breach, Unverified, breaches, unverified};

use crate::text::segment;
use crate::verdict::Moment;

pub(crate) type Time = chrono::DateTime<chrono::Utc>;

/// A pair's page, from the root. Its history is stored under this name too.
pub(crate) fn page_of(pair: &str) -> String {
    format!("pairs/{}", segment(pair))
}

pub(crate) fn page_of_audit(audit: &str) -> String {
    format!("audits/{}", segment(audit))
}

/// The time from one moment to a later one; zero if it is not later.
pub(crate) fn elapsed(from: Time, to: Time) -> Duration {
    (to - from).to_std().unwrap_or_default()
}

fn moment(time: Time) -> Moment {
    elapsed(Time::UNIX_EPOCH, time)
}

/// `time + duration`, or the end of time.
fn after(time: Time, duration: Duration) -> Time {
    let sum = chrono::TimeDelta::from_std(duration)
        .ok()
        .and_then(|delta| time.checked_add_signed(delta));
    sum.unwrap_or(Time::MAX_UTC)
}
