//! A comparison in progress.

use std::collections::VecDeque;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::task::JoinError;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::confirm::Confirmation;
use super::confirm::tally::Tally;
use super::plan::Plan;
use super::search::{Search, choose};
use super::split::Chunks;
use super::{Bookmark, Diff, Finding, Lookout, Reader};
use crate::connect::RunSlot;
use crate::diagnose::Evidence;
use crate::model::{Algorithm, Difference, Error, ErrorKind, Report, Result, Sides, lock};
use crate::verdict::Standing;

/// A comparison in progress. Dropping it cancels its queries.
///
/// Only [`Run::finish`] gives a verdict: the differences also end when the comparison fails.
#[must_use]
pub struct Run {
    task: AbortOnDropHandle<Result<Report>>,
    batches: mpsc::Receiver<Vec<Event>>,
    events: std::vec::IntoIter<Event>,
    differences: VecDeque<Difference>,
    progress: Progress,
}

/// What a run tells as it goes.
pub(crate) enum Event {
    Found(Box<Finding>),
    /// Every finding up to here has been told.
    Reached(Bookmark),
}

/// A live view of a [`Run`]. Clones show the same run.
#[derive(Clone, Default)]
pub struct Progress(Arc<Gauges>);

#[derive(Default)]
struct Gauges {
    plan: OnceLock<Arc<Plan>>,
    rows: AtomicU64,
    differences: AtomicU64,
    watched: AtomicU64,
    evidence: Mutex<Evidence>,
}

impl Run {
    pub(crate) fn start(diff: Diff, slot: Option<OwnedSemaphorePermit>) -> Self {
        let ((listener, batches), progress) = (mpsc::channel(1), Progress::default());
        let task = AbortOnDropHandle::new(tokio::spawn(
            compare(diff, slot, progress.clone(), listener).in_current_span(),
        ));
        Self {
            task,
            batches,
            events: Vec::new().into_iter(),
            differences: VecDeque::new(),
            progress,
        }
    }

    /// The next differing row, in the order of the keys unless there is a recheck.
    ///
    /// The comparison pauses between chunks while differences are not read. It is safe to cancel.
    pub async fn next(&mut self) -> Option<Difference> {
        while self.differences.is_empty() {
            let finding = self.next_finding().await?;
            if finding.standing() == Standing::Confirmed {
                self.differences.extend(finding.differences());
            }
        }
        self.differences.pop_front()
    }

    /// The next differing key, also one that is in flight. It is safe to cancel.
    pub(crate) async fn next_finding(&mut self) -> Option<Finding> {
        loop {
            if let Event::Found(finding) = self.next_event().await? {
                return Some(*finding);
            }
        }
    }

    /// It is safe to cancel.
    pub(crate) async fn next_event(&mut self) -> Option<Event> {
        if self.events.len() == 0 {
            self.events = self.batches.recv().await?.into_iter();
        }
        self.events.next()
    }

    /// A view that follows this run.
    pub fn progress(&self) -> Progress {
        self.progress.clone()
    }

    /// The compared columns, key first. Known from the first finding on, or at the end.
    pub(crate) fn columns(&self) -> Vec<String> {
        let layout = self.progress.plan().map(|plan| &plan.layout);
        layout.map_or_else(Vec::new, |it| it.names(0..it.compared_width))
    }

    /// Known from the first finding on, or at the end.
    pub(crate) fn whole_row_key(&self) -> bool {
        (self.progress.plan()).is_some_and(|plan| plan.layout.whole_row_key)
    }

    /// For later looks at the same tables. Known from the first finding on, or at the end.
    pub(crate) fn lookout(&self) -> Option<Lookout> {
        self.progress.plan().cloned().map(Lookout::new)
    }

    /// Waits for the end. Differences that were not read are still counted.
    pub async fn finish(self) -> Result<Report> {
        drop(self.batches);
        task_result(self.task.await)
    }
}

impl Progress {
    /// Known from the first finding on, or at the end.
    pub(crate) fn plan(&self) -> Option<&Arc<Plan>> {
        self.0.plan.get()
    }

    /// About how many rows have been searched.
    pub fn rows_compared(&self) -> u64 {
        self.0.rows.load(Relaxed)
    }

    /// The databases' estimate of all rows, once there is one.
    pub fn rows_expected(&self) -> Option<u64> {
        self.plan()?.readers.expected(|estimate| estimate.matching)
    }

    /// How many differing rows have been found.
    pub fn differences(&self) -> u64 {
        self.0.differences.load(Relaxed)
    }

    /// How many keys the recheck is waiting for.
    pub(crate) fn watched(&self) -> u64 {
        self.0.watched.load(Relaxed)
    }

    pub(crate) fn set_watched(&self, keys: u64) {
        self.0.watched.store(keys, Relaxed);
    }

    pub(crate) fn leave_evidence(&self, evidence: Evidence) {
        *lock(&self.0.evidence) = evidence;
    }

    /// See [`super::Purpose::keeps_evidence`].
    pub(crate) fn take_evidence(&self) -> Evidence {
        std::mem::take(&mut lock(&self.0.evidence))
    }

    pub(crate) fn add_rows(&self, rows: u64) {
        self.0.rows.fetch_add(rows, Relaxed);
    }

    pub(crate) fn set_differences(&self, rows: u64) {
        self.0.differences.store(rows, Relaxed);
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Run").field(&self.progress).finish()
    }
}

impl fmt::Debug for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Progress")
            .field("rows_compared", &self.rows_compared())
            .field("differences", &self.differences())
            .finish()
    }
}

/// A task that panicked or was cancelled has failed like any other.
pub(crate) fn task_result<T>(outcome: Result<Result<T>, JoinError>) -> Result<T> {
    outcome.unwrap_or_else(|error| {
        let message = format!("the comparison broke off: {error}");
        Err(Error::new(ErrorKind::Interrupted, message))
    })
}

async fn compare(
    mut diff: Diff,
    slot: Option<OwnedSemaphorePermit>,
    progress: Progress,
    listener: mpsc::Sender<Vec<Event>>,
) -> Result<Report> {
    let started = Instant::now();
    // The plan may outlive the run, and the slot must not.
    let slot = Arc::new(RunSlot::new(slot));
    diff.purpose.slot = Arc::downgrade(&slot);
    let is_unaltered = diff.purpose.known_plan.is_some();
    let plan = Arc::new(Plan::new(diff).await?);
    progress.0.plan.get_or_init(|| Arc::clone(&plan));
    if let Some(materialize) = &plan.purpose.materialize {
        materialize.check(&plan).await?;
    }
    let mut tally = Tally::new(Arc::clone(&plan), progress.clone(), listener);
    let mut examined = examine(&plan, &mut tally, progress.clone()).await;
    // A table on another server reads as empty if it was refilled just as a query opened it, and nothing here shows that.
    let may_be_remote = |it: &Reader| {
        it.scan.table.is_computed() && !it.connector().is_local() && !it.connector().is_warehouse()
    };
    if examined.is_ok() && tally.is_blank() && plan.readers.iter().any(may_be_remote) {
        examined = examine(&plan, &mut tally, progress).await;
    }
    // What a server says of a query on an altered column seldom names the cause.
    let failure = examined.as_ref().err().map(Error::kind);
    if failure == Some(ErrorKind::Query) || failure.is_none() && !is_unaltered {
        match Sides::try_join(|side| plan.readers[side].check_unaltered()).await {
            Err(error) if examined.is_ok() || error.kind() == ErrorKind::Query => {
                return Err(error);
            }
            _ => {}
        }
    }
    let (algorithm, note) = examined?;
    let mut notes = Vec::from_iter(note);
    if let Some(materialized) = tally.materialized.take() {
        let is_complete = !tally.has_reached_limit();
        notes.push(materialized.write(&plan, is_complete).await?);
    }
    Ok(tally.into_report(algorithm, started.elapsed(), notes))
}

/// Searches and confirms. Returns the algorithm that was used, and a note on its choice.
async fn examine(
    plan: &Arc<Plan>,
    tally: &mut Tally,
    progress: Progress,
) -> Result<(Algorithm, Option<String>)> {
    if plan.purpose.skips_search {
        Confirmation::new(plan, tally).await?.finish().await?;
        return Ok((Algorithm::Stream, None));
    }
    let (method, note) = choose(plan).await?;
    tracing::debug!(?method, threads = plan.threads, "searching");
    let quiet_runs = plan.purpose.quiet_runs.as_deref();
    if let Some(quiet_runs) = quiet_runs
        && let Some(rows) = quiet_runs.try_one_sum(plan, method).await?
    {
        progress.add_rows(rows);
        tally.add_unchanged(rows);
        Confirmation::new(plan, tally).await?.finish().await?;
        return Ok((Algorithm::Hashdiff, note));
    }
    let mut chunks = Chunks::new(plan, method.in_warehouse()).await?;
    if let Some(bookmark) = &plan.purpose.bookmark
        && let Some(place) = bookmark.place_in(plan)
        && chunks.skip_to(plan, &place).await?
    {
        tally.start_from(bookmark.rows);
    }
    let mut confirmation = Confirmation::new(plan, tally).await?;
    let mut search = Search::start(Arc::clone(plan), method, chunks, progress);
    let mut had_suspects = false;
    while !confirmation.has_reached_limit()
        && let Some(parts) = search.next().await?
    {
        for examined in parts {
            had_suspects |= examined.suspects.len() > 0;
            confirmation.take(examined).await?;
        }
    }
    let algorithm = search.algorithm();
    drop(search);
    quiet_runs.inspect(|it| it.note(had_suspects));
    confirmation.finish().await?;
    Ok((algorithm, note))
}
