//! Waiting for a locked table without keeping a connection from the other tables.

use std::time::Duration;

use super::Pool;
use crate::connect::sql::work::Work;
use crate::connect::{Backoff, Context};
use crate::model::{Error, ErrorKind, Result, format_age};

/// How long a session waits for a lock. MySQL takes no less.
pub(crate) const LOCK_WAIT: Duration = Duration::from_secs(1);
const MOST_NAMED: usize = 3;

impl Pool {
    pub(super) async fn run(&self, context: &Context, mut work: Work<'_>) -> Result<()> {
        let mut backoff = Backoff::new(self.patience());
        let is_write = matches!(work, Work::Write(_));
        loop {
            let error = match self.run_on_lease(context, &mut work).await {
                Err(error) if error.kind() == ErrorKind::Locked && !is_write => error,
                outcome => return outcome,
            };
            if work.received().0 > 0 {
                return Err(error.cut_short());
            }
            context.give_up_slot();
            if !backoff.wait(&error).await {
                let holders = self.lock_holders(context, work.query()).await;
                let waited = format_age(self.patience());
                let message = format!("{error}, and still was after {waited}{holders}");
                return Err(Error::new(ErrorKind::Locked, message));
            }
        }
    }

    /// A clause for each lock that may be in the query's way. None if the server does not tell this account.
    async fn lock_holders(&self, context: &Context, query: &str) -> String {
        let mut locks = Vec::new();
        let asking = &mut Work::Locks(&mut locks);
        self.run_on_lease(context, asking).await.ok();
        // A view's tables and a table's partitions are not named in the query.
        let is_named = |table: &str| query.contains(&self.0.dialect.quote(table));
        if locks.iter().any(|lock| is_named(lock.text(0))) {
            locks.retain(|lock| is_named(lock.text(0)));
        }
        let clauses = locks.iter().take(MOST_NAMED).map(|lock| {
            let (table, is_granted, holder) = (lock.text(0), lock.is_true(1), lock.text(2));
            let verb = if is_granted { "holds" } else { "waits for" };
            format!("; {holder} {verb} an exclusive lock on {table:?}")
        });
        clauses.collect()
    }
}
