//! The turns of a followed pair: hearing its feeds, and getting the sweep that a doubt calls for.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures::FutureExt;

use super::PairMonitor;
use super::observe::within_timeout;
use crate::changes::{Follower, Heard, most_keys};
use crate::config::{Pair, RunKind};
use crate::diff::Plan;
use crate::model::{Error, ErrorKind, Result, Side, lock};
use crate::monitor::daemon::fleet::Fleet;
use crate::monitor::follow::{Backlog, Mode, Tables, Turn};

/// A turn waits so long for the sweep that it calls for. Beside a longer one, turns go on and the pair is pending.
const QUICK_SWEEP: Duration = Duration::from_secs(5);

/// How many sweeps have begun, and how the last one ended.
#[derive(Default)]
pub(super) struct Sweeps {
    begun: u64,
    ended: u64,
    has_failed: bool,
}

impl PairMonitor {
    /// Returns what to read, and the tables as they were last planned.
    pub(super) async fn begin_turn(&self, pair: &Pair, fleet: &Fleet) -> Result<(Turn, Arc<Plan>)> {
        let sweeps_before = self.sweeps.borrow().begun;
        let is_requested = self.is_requested.swap(false, Relaxed);
        let Heard { plan, through, .. } = self.listen(pair, fleet, false).await?;
        let source = &plan.readers.source;
        let is_filtered = source.scan.users_sql().next().is_some() || source.scan.table.is_log();
        let tables = Tables {
            is_target_billed: plan.readers.target.connector().is_warehouse() && !is_requested,
            unfiltered_rows: is_filtered.then(|| source.estimate.map_or(0, |it| it.total)),
        };
        let mut guard = self.working.lock().await;
        let (working, state) = (&mut *guard, self.status().state);
        let now = working.now();
        // Whoever has asked for it looks for its record.
        working.recorded_at.take_if(|_| is_requested);
        let turn =
            (working.backlog).begin_turn((pair, &state, &working.ledger), tables, [through, now]);
        drop(guard);
        if turn.mode == Mode::Sweeps {
            // The page says why at once, however long the sweep takes.
            self.call_for_review();
            self.await_sweep(sweeps_before).await?;
        } else if turn.wants_sweep && !self.is_sweeping() {
            let _ = tokio::time::timeout(QUICK_SWEEP, self.await_sweep(sweeps_before)).await;
        }
        Ok((turn, plan))
    }

    async fn listen(&self, pair: &Pair, fleet: &Fleet, is_thorough: bool) -> Result<Heard> {
        let (asked, diff) = (Instant::now(), pair.comparison.diff(&fleet.config()));
        let mut follower = self.follower.lock().await;
        let heard = follower
            .listen(diff, &fleet.feeds, asked, is_thorough)
            .await?;
        let mut working = self.working.lock().await;
        let (before, now) = (working.backlog.following(), working.now());
        let sides = (heard.covers.clone(), most_keys(&heard.plan));
        working
            .backlog
            .take_in(pair, follower.take_news(), sides, now);
        for side in Side::BOTH {
            let cover = &heard.covers[side];
            if before.covers.as_ref().is_none_or(|it| it[side] != *cover)
                && let Some(lack) = cover.lack()
            {
                let consequence = Mode::of(pair, &heard.covers).consequence();
                tracing::warn!(pair = pair.name, %side, why = %lack, "a side is not followed, so {consequence}");
            }
        }
        if let (None, Some(why)) = (before.doubt, working.backlog.following().doubt) {
            tracing::info!(pair = pair.name, why, "a full pass is needed");
        }
        Ok(heard)
    }

    fn is_sweeping(&self) -> bool {
        lock(&self.status).cancels.contains_key(&RunKind::Sweep)
    }

    async fn await_sweep(&self, sweeps_before: u64) -> Result<()> {
        let mut sweeps = self.sweeps.subscribe();
        loop {
            let Sweeps {
                begun,
                ended,
                has_failed,
            } = *sweeps.borrow_and_update();
            match (ended > sweeps_before, has_failed) {
                (true, false) => return Ok(()),
                (true, true) => {
                    let status = self.status();
                    let why = status.error(RunKind::Sweep).unwrap_or("it was cancelled");
                    return Err(Error::new(
                        ErrorKind::Query,
                        format!("the full pass failed: {why}"),
                    ));
                }
                _ if begun == ended && !self.is_sweeping() => {
                    self.request_run(RunKind::Sweep);
                }
                _ => {}
            }
            let _ = sweeps.changed().await;
        }
    }

    /// The feeds are opened first, or the sweep would leave a gap before them.
    pub(super) async fn begin_sweep(&self, pair: &Pair, fleet: &Fleet, is_resumed: bool) {
        // If this fails, the feeds are opened later, and that calls for another sweep.
        let _ = within_timeout(pair.timeout, self.listen(pair, fleet, true)).await;
        let mut working = self.working.lock().await;
        if !is_resumed {
            working.backlog.begin_sweep();
            self.bell(RunKind::Sweep).notified().now_or_never();
        }
        self.sweeps.send_modify(|it| it.begun += 1);
    }

    /// It may have been cancelled before it began.
    pub(super) async fn end_sweep(&self, has_failed: bool) {
        if has_failed {
            self.working.lock().await.backlog.abandon_sweep();
        }
        (self.sweeps).send_modify(|it| (it.ended, it.has_failed) = (it.begun, has_failed));
    }

    /// Lets go of the feeds, once the pair's runs have been stopped.
    pub(super) async fn stop_following(&self) {
        *self.follower.lock().await = Follower::default();
        self.working.lock().await.backlog = Backlog::default();
    }
}
