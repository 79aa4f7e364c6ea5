//! Telling a query that takes long from a connection that has silently died.
//!
//! Neither sends a byte, so the server is asked through a second connection which of the two it is.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::{LONGEST_OUTAGE, MOST_SENDS, Pool, SILENCE};
use crate::connect::Context;
use crate::connect::sink::Pulse;
use crate::connect::sql::Trace;
use crate::model::{Error, ErrorKind, format_age};

const FIRST_QUESTION: Duration = Duration::from_secs(if cfg!(test) { 1 } else { 10 });
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

enum Reply {
    /// The server has nothing more to do for the query, or waits for its rows to be taken.
    Stranded,
    Unreachable,
    /// It is at work, or cannot say.
    Other,
}

impl Pool {
    /// Returns only if the query's answer will not come.
    pub(super) async fn until_lost(
        &self,
        context: &Context,
        trace: Option<&Trace>,
        pulse: Pulse,
    ) -> Error {
        // Behind a load balancer the wrong server may reply. So each loss makes a run more patient, and
        // a query that only takes long gets through in the end.
        let losses = context.lost_connections();
        let Some(trace) = trace.filter(|_| losses < MOST_SENDS - 1) else {
            return std::future::pending().await;
        };
        let (mut pause, mut unreachable_since) = (FIRST_QUESTION * 4_u32.pow(losses), None);
        let cause = loop {
            let before = pulse.read();
            let is_silent = || before.is_some() && pulse.read() == before;
            sleep(pause).await;
            if !is_silent() {
                unreachable_since = None;
                continue;
            }
            let reply = self.ask_after(trace).await;
            let since = unreachable_since.take().unwrap_or_else(Instant::now);
            match reply {
                Reply::Stranded => {
                    // The answer may be on its way.
                    sleep(pause / 2).await;
                    if is_silent() {
                        break "the connection went silent".to_owned();
                    }
                }
                Reply::Unreachable if since.elapsed() >= LONGEST_OUTAGE => {
                    let outage = format_age(LONGEST_OUTAGE);
                    break format!("the server has not answered for over {outage}");
                }
                Reply::Unreachable => unreachable_since = Some(since),
                Reply::Other => pause = pause.max((pause * 2).min(LONGEST_PAUSE)),
            }
        };
        context.note_lost_connections(losses + 1);
        // Whatever swallowed this connection has probably swallowed the idle ones too.
        self.idle().sessions.clear();
        Error::new(ErrorKind::Connection, cause)
    }

    async fn ask_after(&self, trace: &Trace) -> Reply {
        // One at a time, and within `max_connections` unless all of those are in use.
        let _turn = self.0.asking.lock().await;
        let _permit = self.0.permits.try_acquire();
        let Ok(password) = self.settings().password().await else {
            return Reply::Other;
        };
        let mut session = match self.open(password.as_ref()).await {
            Ok(session) => session,
            Err(error) if error.kind() == ErrorKind::Connection && !error.is_passing() => {
                return Reply::Unreachable;
            }
            Err(_) => return Reply::Other,
        };
        let asking = async {
            let rows = session.texts(&trace.is_stranded).await.unwrap_or_default();
            session.close().await;
            rows.first().is_some_and(|row| row.is_true(0))
        };
        match timeout(SILENCE, asking).await {
            Ok(true) => Reply::Stranded,
            _ => Reply::Other,
        }
    }
}
