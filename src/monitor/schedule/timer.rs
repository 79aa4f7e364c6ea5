//! Waits for a time of day.
//!
//! A plain sleep does not follow the clock when it is set, or when the machine is suspended.
//! tokio-cron-scheduler does, so each turn is one of its one-shot jobs. It is not given cron text, which it
//! gets wrong across daylight-saving changes.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use chrono::Utc;
use tokio::time::{sleep, timeout};
use tokio_cron_scheduler::{Job, JobScheduler};
use tokio_util::sync::CancellationToken;

use super::clock::SMALLEST_JUMP;
use crate::model::lock;
use crate::monitor::{Time, elapsed};

/// The scheduler counts in whole seconds, so the rest of a wait is slept.
const RESOLUTION: Duration = Duration::from_secs(1);
/// The scheduler drops jobs when its channels overflow. No turn may depend on that alone.
const LONGEST_SLEEP: Duration = Duration::from_secs(3_600);

/// A time of day, with how far off it was when it was chosen.
#[derive(Clone, Copy)]
pub(crate) struct Turn {
    pub time: Time,
    chosen: Instant,
    wait: Duration,
}

impl Turn {
    pub fn at(time: Time) -> Self {
        Self {
            time,
            chosen: Instant::now(),
            wait: elapsed(Utc::now(), time),
        }
    }
}

pub(crate) struct Timer {
    scheduler: JobScheduler,
    /// By second. A thousand pairs that are due at once share one job.
    alarms: Mutex<BTreeMap<i64, CancellationToken>>,
}

impl Timer {
    pub async fn start() -> Result<Self> {
        let scheduler = JobScheduler::new()
            .await
            .context("cannot create the scheduler")?;
        scheduler
            .start()
            .await
            .context("cannot start the scheduler")?;
        Ok(Self {
            scheduler,
            alarms: Mutex::default(),
        })
    }

    /// Returns at the turn's time. If the clock is set back, it returns when that time would have come.
    pub async fn until(&self, turn: Turn) {
        let longest = (turn.wait + SMALLEST_JUMP).saturating_sub(turn.chosen.elapsed());
        let _ = timeout(longest, self.until_time(turn.time)).await;
    }

    async fn until_time(&self, time: Time) {
        let remaining = || elapsed(Utc::now(), time);
        if remaining() > RESOLUTION {
            let alarm = self.alarm(time);
            while !alarm.is_cancelled() && !remaining().is_zero() {
                let pause = remaining().min(LONGEST_SLEEP);
                alarm.run_until_cancelled(sleep(pause)).await;
            }
        }
        while !remaining().is_zero() {
            sleep(remaining().min(RESOLUTION)).await;
        }
    }

    fn alarm(&self, time: Time) -> CancellationToken {
        let now = Utc::now().timestamp();
        let mut alarms = lock(&self.alarms);
        *alarms = alarms.split_off(&now);
        let alarm = alarms.entry(time.timestamp()).or_insert_with(|| {
            let alarm = CancellationToken::new();
            let (ring, scheduler) = (alarm.clone(), self.scheduler.clone());
            let wait = Duration::from_secs((time.timestamp() - now).max(0) as u64);
            tokio::spawn(async move {
                let added = async {
                    scheduler
                        .add(Job::new_one_shot(wait, move |_, _| ring.cancel())?)
                        .await
                };
                if let Err(error) = added.await {
                    tracing::debug!(
                        "the scheduler refused a job, so its turn is slept for: {error}"
                    );
                }
            });
            alarm
        });
        alarm.clone()
    }
}
