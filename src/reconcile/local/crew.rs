//! The threads of a run, and the means to stop them.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio_util::sync::CancellationToken;

use super::memory::Memory;
use crate::model::{Error, ErrorKind, Result};
use crate::reconcile::progress::ReconcileProgress;

pub(crate) struct Crew {
    pool: ThreadPool,
    stop: CancellationToken,
    pub memory: Memory,
    pub progress: ReconcileProgress,
}

impl Crew {
    pub(crate) fn new(
        memory: Memory,
        stop: &CancellationToken,
        progress: ReconcileProgress,
    ) -> Result<Self> {
        let pool = ThreadPoolBuilder::new().num_threads(memory.threads).build();
        let cannot = |error| Error::new(ErrorKind::Io, format!("cannot start threads: {error}"));
        Ok(Self {
            pool: pool.map_err(cannot)?,
            stop: stop.child_token(),
            memory,
            progress,
        })
    }

    /// Fails once the run is cancelled, or another thread has failed.
    pub(crate) fn check(&self) -> Result<()> {
        if self.stop.is_cancelled() {
            let message = "interrupted before there was a verdict";
            return Err(Error::new(ErrorKind::Interrupted, message));
        }
        Ok(())
    }

    /// Does the numbered tasks. Each thread has a state of its own, and those are returned.
    pub(crate) fn share<S: Send>(
        &self,
        tasks: usize,
        start: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, usize) -> Result<()> + Sync,
    ) -> Result<Vec<S>> {
        let next = AtomicUsize::new(0);
        let outcomes = self.pool.broadcast(|_| {
            let (mut state, stop_the_others) = (start(), self.stop.clone().drop_guard());
            loop {
                self.check()?;
                match next.fetch_add(1, Relaxed) {
                    task if task < tasks => work(&mut state, task)?,
                    _ => break,
                }
            }
            stop_the_others.disarm();
            Ok(state)
        });
        let errors = (outcomes.iter()).filter_map(|outcome: &Result<S>| outcome.as_ref().err());
        match errors.min_by_key(|error| error.kind() == ErrorKind::Interrupted) {
            Some(cause) => Err(cause.clone()),
            None => outcomes.into_iter().collect(),
        }
    }

    /// Works on each task, and returns the results in the order of the tasks.
    pub(crate) fn map<T: Sync, R: Send>(
        &self,
        tasks: &[T],
        work: impl Fn(&T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let by_thread = self.share(tasks.len(), Vec::new, |done, task| {
            done.push((task, work(&tasks[task])?));
            Ok(())
        })?;
        let mut done = Vec::from_iter(by_thread.into_iter().flatten());
        done.sort_unstable_by_key(|(task, _)| *task);
        Ok(done.into_iter().map(|(_, result)| result).collect())
    }
}
