//! The limit on runs at work, arranged so that a database that hangs holds up only its own pairs.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep};

use crate::config::RunKind;
use crate::model::lock;

const STALLED_AFTER: Duration = Duration::from_secs(10);

/// The names of a pair's two connections.
pub(crate) type Route = [String; 2];

pub(crate) struct Slots {
    pub size: usize,
    stalled_after: Duration,
    healthy: Arc<Semaphore>,
    /// For runs whose predecessor failed.
    failing: Arc<Semaphore>,
    /// For when the healthy slots have stopped coming free: a run that hangs has not failed yet.
    spare: Arc<Semaphore>,
    /// A route takes one spare at a time, so that a second route to the same database cannot take them all.
    spare_turns: Mutex<HashMap<Route, Arc<Semaphore>>>,
    last_taken: Mutex<(Instant, Route)>,
}

pub(crate) struct Slot {
    /// For the engine, which gives it up when it meets a locked table, or has read all.
    pub permit: OwnedSemaphorePermit,
    /// To be held until the run ends.
    pub spare_turn: Option<OwnedSemaphorePermit>,
}

impl Slots {
    pub fn new(size: usize) -> Self {
        let [healthy, failing, spare] = [size; 3].map(|size| Arc::new(Semaphore::new(size)));
        let last_taken = Mutex::new((Instant::now(), Route::default()));
        Self {
            size,
            stalled_after: STALLED_AFTER,
            healthy,
            failing,
            spare,
            spare_turns: Mutex::default(),
            last_taken,
        }
    }

    pub async fn take(&self, route: Route, kind: RunKind, failing: bool) -> Slot {
        // A sweep keeps its slot for hours without hanging, so it takes no spare.
        if failing || kind != RunKind::Scheduled {
            let slots = if failing {
                &self.failing
            } else {
                &self.healthy
            };
            return Slot {
                permit: acquire(slots).await,
                spare_turn: None,
            };
        }
        tokio::select! {
            biased;
            permit = acquire(&self.healthy) => {
                *lock(&self.last_taken) = (Instant::now(), route.clone());
                Slot { permit, spare_turn: None }
            }
            slot = self.take_spare(&route) => slot,
        }
    }

    async fn take_spare(&self, route: &Route) -> Slot {
        while !self.is_stalled_by_another(route) {
            sleep(self.stalled_after / 10).await;
        }
        let turns = lock(&self.spare_turns)
            .entry(route.clone())
            .or_insert_with(|| Arc::new(Semaphore::new(1)))
            .clone();
        let spare_turn = Some(acquire(&turns).await);
        Slot {
            permit: acquire(&self.spare).await,
            spare_turn,
        }
    }

    fn is_stalled_by_another(&self, route: &Route) -> bool {
        let (time, taker) = &*lock(&self.last_taken);
        time.elapsed() >= self.stalled_after && taker != route
    }
}

async fn acquire(semaphore: &Arc<Semaphore>) -> OwnedSemaphorePermit {
    semaphore
        .clone()
        .acquire_owned()
        .await
        .expect("slots are never closed")
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn runs_that_hang_hold_up_their_own_route_and_no_other() {
        let mut slots = Slots::new(2);
        let take = |slots: &Slots, source: &str| {
            slots
                .take([source.into(), "copy".into()], RunKind::Scheduled, false)
                .now_or_never()
        };
        slots.stalled_after = Duration::from_hours(1);
        let _hanging = [take(&slots, "hung").unwrap(), take(&slots, "hung").unwrap()];
        assert!(
            take(&slots, "other").is_none(),
            "the limit holds until the slots have stalled"
        );

        slots.stalled_after = Duration::ZERO;
        assert!(take(&slots, "hung").is_none());
        let _hanging_too = take(&slots, "second").unwrap();
        assert!(take(&slots, "second").is_none());
        assert!(take(&slots, "other").is_some());
    }

    #[tokio::test]
    async fn a_sweep_waits_its_turn_however_long_the_others_take() {
        let mut slots = Slots::new(1);
        slots.stalled_after = Duration::ZERO;
        let take = |source: &str| {
            let route = [source.into(), "copy".into()];
            slots.take(route, RunKind::Sweep, false).now_or_never()
        };
        let first = take("a").unwrap();
        assert!(take("b").is_none());
        drop(first);
        assert!(take("b").is_some());
    }
}
