//! Trying again after a fault that may pass, such as a restart or a dropped connection.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::model::{Error, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// Rows that break off this often will not get through.
const MOST_RESTARTS: u32 = 5;

/// Ever longer pauses, up to a limit that counts from the first.
pub(super) struct Backoff {
    patience: Duration,
    since: Option<Instant>,
    pause: Duration,
}

impl Backoff {
    pub(super) fn new(patience: Duration) -> Self {
        Self {
            patience,
            since: None,
            pause: FIRST_PAUSE,
        }
    }

    /// Pauses, unless it is time to give up.
    pub(super) async fn wait(&mut self, error: &Error) -> bool {
        if self.since.is_none() {
            tracing::warn!(%error, "trying again");
        }
        if self.since.get_or_insert_with(Instant::now).elapsed() >= self.patience {
            return false;
        }
        // Connections that broke together should not all come back together.
        sleep(self.pause.mul_f64(0.5 + fastrand::f64())).await;
        self.pause = (self.pause * 2).min(LONGEST_PAUSE);
        true
    }
}

/// Does `work` again if its rows broke off halfway. It must have no effect until it is done.
pub(crate) async fn restarting<T, F>(work: impl Fn() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let mut backoff = Backoff::new(Duration::MAX);
    for _ in 0..MOST_RESTARTS {
        match work().await {
            Err(error) if error.is_cut_short() => backoff.wait(&error).await,
            outcome => return outcome,
        };
    }
    // An outer piece of work must not multiply the tries.
    work()
        .await
        .map_err(|error| Error::new(error.kind(), error.to_string()))
}
