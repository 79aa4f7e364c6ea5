//! One feed for each database, shared by its pairs, and drained at its own pace whatever they do.
//!
//! All work on a feed is a task of its own, since a turn that is cancelled must not leave a log half read.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::connect::{Changes, Database, Feed, Followed, Lack, Scan};
use crate::diff::Reader;
use crate::model::{Error, ErrorKind, Result, format_age, lock};

const DRAIN_EVERY: Duration = Duration::from_secs(5);
/// However many pairs ask, a feed rests so many times as long as it has worked.
const RESTS_PER_DRAIN: u32 = 4;
const LONGEST_DRAIN: Duration = Duration::from_secs(70);
const LONGEST_OPENING: Duration = Duration::from_secs(330);
/// A commit that does not wait for the disk reaches the log within this time.
const LOG_DELAY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Feeds(Mutex<Vec<Weak<Hub>>>);

struct Hub {
    database: Database,
    state: tokio::sync::Mutex<State>,
}

#[derive(Default)]
struct State {
    /// It is taken out while it is used, so that one which fails in any way is gone.
    open: Option<Open>,
    /// Why the last one ended, and when.
    failure: Option<(Instant, Error)>,
    is_tended: bool,
    next_id: u64,
}

struct Open {
    feed: Box<dyn Feed>,
    opened: Instant,
    followed: Followed,
    owners: HashMap<u64, Weak<u64>>,
    /// When the last drain began, by both clocks, and how long it took.
    drained: Option<(Instant, DateTime<Utc>, Duration)>,
}

/// One table's part in a feed, for as long as this lives.
pub(super) struct Subscription {
    hub: Arc<Hub>,
    id: Arc<u64>,
    pub runs_ahead: bool,
}

impl Feeds {
    pub(super) fn subscribe(
        &self,
        reader: &Reader,
        most_keys: usize,
    ) -> JoinHandle<Result<Subscription, Lack>> {
        let mut hubs = lock(&self.0);
        hubs.retain(|hub| hub.strong_count() > 0);
        let is_its = |hub: &Arc<Hub>| hub.database.shares_connections_with(&reader.database);
        let known = hubs.iter().filter_map(Weak::upgrade).find(is_its);
        let hub = known.unwrap_or_else(|| {
            let (database, state) = (reader.database.clone(), Default::default());
            let hub = Arc::new(Hub { database, state });
            hubs.push(Arc::downgrade(&hub));
            hub
        });
        tokio::spawn(hub.admit(Arc::clone(&reader.scan), most_keys, Instant::now()))
    }

    /// Says goodbye on each connection that is not at work.
    pub(crate) async fn close(&self) {
        let hubs = Vec::from_iter(lock(&self.0).iter().filter_map(Weak::upgrade));
        for hub in hubs {
            let open = hub.state.try_lock().ok().and_then(|mut it| it.open.take());
            if let Some(open) = open {
                open.close().await;
            }
        }
    }
}

impl Hub {
    async fn admit(
        self: Arc<Self>,
        scan: Arc<Scan>,
        most_keys: usize,
        asked: Instant,
    ) -> Result<Subscription, Lack> {
        let state = &mut *self.state.lock().await;
        if let Some((_, error)) = state.failure.as_ref().filter(|(time, _)| *time > asked) {
            return Err(error.clone().into());
        }
        // A connection that was refused may not learn of a new grant.
        if let Some(refused) =
            (state.open).take_if(|it| it.followed.is_empty() && it.opened < asked)
        {
            refused.close().await;
        }
        state.next_id += 1;
        let (id, open) = (Arc::new(state.next_id), state.open.take());
        let admitting = async {
            let mut open = match open {
                Some(open) => open,
                None => self.open().await?,
            };
            Ok((open.feed.admit(*id, &scan).await?, open))
        };
        let (lack, mut open) = state.heed(within(LONGEST_OPENING, admitting).await)?;
        if lack.is_none() {
            open.followed.insert(*id, Changes::up_to(most_keys));
            open.owners.insert(*id, Arc::downgrade(&id));
        }
        let (hub, runs_ahead) = (Arc::clone(&self), open.feed.runs_ahead());
        state.open = Some(open);
        if !std::mem::replace(&mut state.is_tended, true) {
            tokio::spawn(Arc::clone(&self).tend());
        }
        lack.map_or(
            Ok(Subscription {
                hub,
                id,
                runs_ahead,
            }),
            Err,
        )
    }

    async fn open(&self) -> Result<Open> {
        Ok(Open {
            opened: Instant::now(),
            feed: self.database.feed().await?,
            followed: Followed::new(),
            owners: HashMap::new(),
            drained: None,
        })
    }

    /// Drains between turns, and closes a feed that nobody follows.
    async fn tend(self: Arc<Self>) {
        loop {
            sleep(DRAIN_EVERY).await;
            let hub = Arc::clone(&self);
            let goes_on = tokio::spawn(async move {
                let state = &mut *hub.state.lock().await;
                let recently = Instant::now().checked_sub(DRAIN_EVERY / 2);
                if let Some(open) = state.open.take_if(|it| !it.is_followed()) {
                    open.close().await;
                }
                state.is_tended = state.open.is_some();
                if state.is_tended {
                    let _ = hub
                        .drain(state, recently.unwrap_or_else(Instant::now), None)
                        .await;
                }
                state.is_tended
            });
            if goes_on.await.is_ok_and(|goes_on| !goes_on) {
                return;
            }
        }
    }

    /// One that began after `asked` will do. Afterwards it sees whether one table was altered.
    async fn drain(
        &self,
        state: &mut State,
        asked: Instant,
        table: Option<u64>,
    ) -> Result<DateTime<Utc>> {
        let mut open = state.open.take().ok_or_else(|| state.why_lost())?;
        let draining = async {
            let (_, time, _) = match open.drained {
                Some(drained) if drained.0 >= asked => drained,
                last => {
                    let rest = |(began, _, took): (Instant, _, Duration)| {
                        (took + (took * RESTS_PER_DRAIN).min(DRAIN_EVERY))
                            .saturating_sub(began.elapsed())
                    };
                    sleep(last.map(rest).unwrap_or_default()).await;
                    let (began, time) = (Instant::now(), Utc::now());
                    open.feed.drain(&mut open.followed).await?;
                    self.database.charge(began.elapsed());
                    *open.drained.insert((began, time, began.elapsed()))
                }
            };
            if let Some((id, changes)) =
                table.and_then(|id| Some((id, open.followed.get_mut(&id)?)))
            {
                let began = Instant::now();
                if open.feed.is_altered(id).await? {
                    changes.alter();
                }
                self.database.charge(began.elapsed());
            }
            Ok(time - LOG_DELAY)
        };
        let through = state.heed(within(LONGEST_DRAIN, draining).await)?;
        state.open = Some(open);
        Ok(through)
    }
}

impl State {
    fn heed<T>(&mut self, outcome: Result<T>) -> Result<T> {
        outcome.inspect_err(|error| self.failure = Some((Instant::now(), error.clone())))
    }

    fn why_lost(&self) -> Error {
        let failure = self.failure.as_ref().map(|(_, error)| error.clone());
        failure.unwrap_or_else(crashed)
    }

    fn changes_of(&mut self, id: u64) -> Result<&mut Changes> {
        let lost = self.why_lost();
        let open = self.open.as_mut();
        open.and_then(|it| it.followed.get_mut(&id)).ok_or(lost)
    }
}

impl Open {
    fn is_followed(&mut self) -> bool {
        self.owners.retain(|_, owner| owner.strong_count() > 0);
        self.followed.retain(|id, _| self.owners.contains_key(id));
        !self.followed.is_empty()
    }

    async fn close(self) {
        let _ = timeout(Duration::from_secs(1), self.feed.close()).await;
    }
}

impl Subscription {
    /// Returns the time before which every change has been read.
    pub(super) async fn catch_up(&self, asked: Instant) -> Result<DateTime<Utc>> {
        let (hub, id) = (Arc::clone(&self.hub), *self.id);
        let drained = tokio::spawn(async move {
            let state = &mut *hub.state.lock().await;
            state.changes_of(id)?;
            hub.drain(state, asked, Some(id)).await
        });
        drained.await.unwrap_or_else(|_| Err(crashed()))
    }

    /// Never in the middle of a drain, when queries may not see its changes yet.
    pub(super) async fn take(&self, most_keys: Option<usize>) -> Result<Changes> {
        Ok(self
            .hub
            .state
            .lock()
            .await
            .changes_of(*self.id)?
            .take(most_keys))
    }
}

fn crashed() -> Error {
    Error::new(
        ErrorKind::Interrupted,
        "the feed crashed, which is a bug in rowdrift",
    )
}

async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    let silent = || {
        Error::new(
            ErrorKind::Timeout,
            format!("no answer within {}", format_age(limit)),
        )
    };
    timeout(limit, work).await.unwrap_or_else(|_| Err(silent()))
}
