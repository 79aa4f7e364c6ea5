//! The task that rechecks a pair's undecided keys, apart from its runs.

use std::cell::OnceCell;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::PairMonitor;
use super::observe::{sighting, within_timeout};
use super::status::Status;
use crate::config::{Pair, RunKind};
use crate::diff::Lookout;
use crate::model::{Error, ErrorKind, Key, Result, Row, Sides};
use crate::monitor::daemon::fleet::Fleet;
use crate::monitor::moment;
use crate::verdict::Look;

const SHORTEST_ROUTINE: Duration = Duration::from_secs(1);
/// Saving takes at most this share of the time.
const RESTS_PER_SAVE: u32 = 10;

impl PairMonitor {
    pub async fn watch(&self, fleet: &Fleet, stop: &CancellationToken) {
        let (mut lookout, mut is_failing) = (None, false);
        let (mut look_at, mut save_at) = (Some(Instant::now()), None);
        let mut may_save_at = Instant::now();
        loop {
            let pair = self.status().pair;
            // How often to save without news, and to try again after a failure.
            let routine = SHORTEST_ROUTINE.max(pair.comparison.allowance() / 8);
            tokio::select! {
                biased;
                () = stop.cancelled() => break,
                () = until(save_at) => {
                    let started = Instant::now();
                    save_at = (!self.save(fleet).await).then(|| Instant::now() + routine);
                    may_save_at = Instant::now() + started.elapsed() * RESTS_PER_SAVE;
                    continue;
                }
                () = self.has_run.notified() => {}
                () = until(look_at) => {}
            }
            let mut working = self.working.lock().await;
            if let Some(fresh) = working.lookout.take() {
                lookout = Some(fresh.replacing(lookout));
            }
            if !working.ledger.wants_looks() {
                (lookout, look_at) = (None, None);
                continue;
            }
            drop(working);

            // Boxed, so that a thousand pairs with nothing to watch do not each hold the space of a look.
            let look = Box::pin(within_timeout(
                pair.timeout,
                self.look(&pair, &mut lookout, fleet),
            ));
            let Some(looked) = stop.run_until_cancelled(look).await else {
                break;
            };
            let mut working = self.working.lock().await;
            let was_failing = std::mem::replace(&mut is_failing, looked.is_err());
            let pause = looked.unwrap_or_else(|error| {
                if !was_failing {
                    tracing::warn!(pair = pair.name, %error, "cannot look at the rows in flight");
                }
                let now = working.now();
                working.ledger.miss_look(&pair, now);
                lookout = None;
                routine
            });
            let (ledger, now) = (&working.ledger, Instant::now());
            look_at = Some(now + pause);
            let is_urgent = ledger.news.has_verdicts || !ledger.wants_looks();
            let due = may_save_at.max(if is_urgent { now } else { now + routine });
            save_at = Some(save_at.map_or(due, |earlier: Instant| earlier.min(due)));
        }
        if save_at.is_some() {
            self.save(fleet).await;
        }
        self.stop_following().await;
    }

    /// Tables that no longer fit the last run need another, since looks at them would prove nothing.
    async fn open_lookout(&self, pair: &Pair, fleet: &Fleet) -> Result<Lookout> {
        let lookout = Lookout::open(pair.comparison.diff(&fleet.config())).await?;
        let Status { state, .. } = self.status();
        let absent = (state.figures.as_ref()).map_or(&[][..], |it| &it.absent_columns);
        if lookout.key_columns() == state.key && lookout.absent_columns() == absent {
            return Ok(lookout);
        }
        if !state.is_failing(RunKind::Scheduled) {
            self.request_run(RunKind::Scheduled);
        }
        Err(Error::new(
            ErrorKind::Query,
            "the tables' key or columns have changed",
        ))
    }

    /// Returns how long to wait before the next.
    async fn look(
        &self,
        pair: &Pair,
        lookout: &mut Option<Lookout>,
        fleet: &Fleet,
    ) -> Result<Duration> {
        let lookout = match lookout {
            Some(lookout) => lookout,
            None => lookout.insert(self.open_lookout(pair, fleet).await?),
        };
        let mut working = self.working.lock().await;
        let started = working.now();
        let (step, wanted) = working.ledger.begin_look(pair, lookout.costly(), started);
        drop(working);

        let (mut rest, columns) = (&wanted[..], lookout.columns());
        if !rest.is_empty() {
            let mut lookups = lookout.begin(step.reads, rest.len() as u64).await?;
            while let Some(keys) = lookups.next_round(&mut rest) {
                let mut found = lookups.rows_of(keys).await?;
                let mut working = self.working.lock().await;
                let during = [started, working.now()].map(moment);
                while let Some(found) = found.next()? {
                    let (key, rows) = (Key(found.key), &found.rows);
                    let look = Look {
                        rows,
                        during,
                        step,
                        equality: &lookout.equality,
                        allowance: pair.comparison.allowance(),
                    };
                    // The ledger also asks about rows of its own making.
                    let described = OnceCell::new();
                    let describe = |asked: &Sides<Vec<Row>>| {
                        let find = || lookout.finding(key.clone(), asked.clone());
                        let finding = if asked == rows {
                            described.get_or_init(find)
                        } else {
                            &find()
                        };
                        sighting(finding, pair.keep_values, started)
                    };
                    working.ledger.see(&key.digest(), &look, &columns, describe);
                    described.get().inspect(|it| working.causes.take_look(it));
                }
            }
            lookout.end(lookups);
        }
        let mut working = self.working.lock().await;
        let now = working.now();
        let pause = (working.ledger).end_look(pair, step, lookout.costly(), [started, now]);
        // Keys that are known only by their digest wait for a run, however short the allowance.
        Ok(if wanted.is_empty() {
            pause.max(SHORTEST_ROUTINE)
        } else {
            pause
        })
    }
}

async fn until(time: Option<Instant>) {
    match time {
        Some(time) => sleep_until(time).await,
        None => std::future::pending().await,
    }
}
