//! Searching the tables for suspects, several chunks at a time.

mod bisection;
mod buckets;
mod by_key_hash;
mod by_range;
mod choose;
mod in_warehouse;
mod join;
mod matcher;
mod one_sum;
mod pile;
mod sieve;
mod stream;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use tokio::sync::{Mutex, Semaphore, mpsc};
use tokio_util::task::AbortOnDropHandle;

use super::plan::Plan;
use super::reader::Reader;
use super::run::{Progress, task_result};
use super::split::{
    Chunk, Chunks, Failure, KeyColumn, KeyRanges, Pace, RangeChunk, WarehouseRange, total,
};
use super::suspect::Examined;
use crate::connect::{Hashing, Selection, restarting};
use crate::model::{Algorithm, Result, Sides};
use bisection::{Bisection, Experience};
use choose::DENSE_RATE;
use in_warehouse::WarehouseSearch;

pub(super) use choose::{Method, choose};
pub(crate) use one_sum::QuietRuns;

/// After a chunk in which checksums saved nothing, so many quiet ones are streamed before they
/// get another chance.
const STREAMED_CHUNKS: u32 = 8;
/// What to size buckets for when the engine has no estimate.
const UNKNOWN_ROWS: u64 = 1_000_000;

type Task<T> = AbortOnDropHandle<Result<T>>;

/// A running search. Its results come in the order of their keys; dropping it ends its queries.
pub(crate) struct Search {
    shared: Arc<Shared>,
    chunks: mpsc::Receiver<Task<Vec<Examined>>>,
    dispatcher: Option<Task<()>>,
}

struct Shared {
    plan: Arc<Plan>,
    method: Method,
    pace: Pace,
    progress: Progress,
    experience: Experience,
    chunks_to_stream: AtomicU32,
    /// Rows that `auto` streamed although it began with checksums, and all rows.
    streamed: AtomicU64,
    searched: AtomicU64,
}

impl Search {
    pub(super) fn start(plan: Arc<Plan>, method: Method, left: Chunks, progress: Progress) -> Self {
        let (sender, chunks) = mpsc::channel(plan.threads);
        let rows = match method.in_warehouse() {
            Some((_, stats)) => stats.rows,
            None => plan.readers.expected(|estimate| estimate.total),
        };
        let shared = Arc::new(Shared {
            pace: Pace::of(&plan, rows),
            plan,
            method,
            progress,
            experience: Experience::default(),
            chunks_to_stream: 0.into(),
            streamed: 0.into(),
            searched: 0.into(),
        });
        // A task of its own, so that it never sits on a connection while nobody polls it.
        let dispatch = Arc::clone(&shared).dispatch(left, sender);
        let dispatcher = AbortOnDropHandle::new(tokio::spawn(dispatch));
        Self {
            shared,
            chunks,
            dispatcher: Some(dispatcher),
        }
    }

    /// `None` only once every key has been searched.
    pub(crate) async fn next(&mut self) -> Result<Option<Vec<Examined>>> {
        if let Some(chunk) = self.chunks.recv().await {
            return task_result(chunk.await).map(Some);
        }
        match self.dispatcher.take() {
            Some(dispatcher) => task_result(dispatcher.await).map(|()| None),
            None => Ok(None),
        }
    }

    /// The algorithm that has done most of the work.
    pub(crate) fn algorithm(&self) -> Algorithm {
        match self.shared.method {
            Method::Join => Algorithm::Joindiff,
            Method::Warehouse(..) => Algorithm::Hashdiff,
            Method::Checksums(_)
                if self.shared.streamed.load(Relaxed) <= self.shared.searched.load(Relaxed) / 2 =>
            {
                Algorithm::Hashdiff
            }
            _ => Algorithm::Stream,
        }
    }
}

impl Shared {
    async fn dispatch(
        self: Arc<Self>,
        mut chunks: Chunks,
        results: mpsc::Sender<Task<Vec<Examined>>>,
    ) -> Result<()> {
        let threads = u32::try_from(self.plan.threads).unwrap_or(u32::MAX);
        let workers = Arc::new(Semaphore::new(threads as usize));
        loop {
            let worker = Arc::clone(&workers).acquire_owned().await;
            let bucket_rows = self.experience.bucket_rows(self.plan.purpose.expected_rate);
            let Some(chunk) = chunks.next(&self.plan, &self.pace, bucket_rows).await? else {
                return Ok(());
            };
            // Slices and the ranges of a warehouse are read on every connection at once.
            let others = match chunk {
                Chunk::Sliced(_) | Chunk::Warehouse(..) => threads - 1,
                Chunk::Range(..) => 0,
            };
            let others = Arc::clone(&workers).acquire_many_owned(others).await;
            let shared = Arc::clone(&self);
            let task = tokio::spawn(async move {
                let _workers = (worker, others);
                shared.chunk_or_its_parts(chunk).await
            });
            if results.send(AbortOnDropHandle::new(task)).await.is_err() {
                return Ok(());
            }
        }
    }

    /// A chunk has no effect until it is done, so one that fails can be cut up and done again.
    async fn chunk_or_its_parts(&self, chunk: Chunk) -> Result<Vec<Examined>> {
        let end = chunk.end();
        let left = Mutex::new((Some(chunk), KeyRanges::default()));
        let search_next = async |_| {
            let (first, parts) = &mut *left.lock().await;
            let next = match first.take() {
                None => parts.next(&self.plan, &self.pace).await?,
                first => first,
            };
            Ok(Some(match next {
                None => return Ok(None),
                Some(Chunk::Sliced(readers)) => {
                    let mut examined = self.sliced(&readers).await?;
                    let range = &readers.source.scan.between;
                    if !range.is_everything() {
                        self.pace.record(examined.rows(), readers.slowest());
                        examined.value_range = Some(range.clone());
                    }
                    examined
                }
                Some(Chunk::Warehouse(range, hashing)) => self.in_warehouse(hashing, range).await?,
                Some(Chunk::Range(column, chunk)) => {
                    let examined = restarting(|| self.range(&column, chunk)).await;
                    examined.map_err(|error| {
                        let can_split = column.can_split(chunk);
                        let rows = if can_split { chunk.rows } else { 0 };
                        parts.put_back(column, chunk.range);
                        Failure { error, rows }
                    })?
                }
            }))
        };
        let mut done = Vec::new();
        while let Some(examined) = self.pace.shrinking(&search_next).await? {
            done.push(examined);
        }
        if let Some(last) = done.last_mut() {
            last.end = end;
        }
        Ok(done)
    }

    async fn in_warehouse(&self, hashing: Hashing, range: WarehouseRange) -> Result<Examined> {
        let search = WarehouseSearch {
            plan: &self.plan,
            pace: &self.pace,
            hashing,
            range,
        };
        let examined = search.run().await?;
        self.experience.record(&examined);
        self.progress.add_rows(examined.rows());
        Ok(examined)
    }

    fn bisection(&self, hashing: Hashing) -> Bisection<'_> {
        Bisection {
            plan: &self.plan,
            hashing,
            experience: &self.experience,
        }
    }

    async fn sliced(&self, readers: &Sides<Reader>) -> Result<Examined> {
        let (plan, progress) = (&self.plan, |rows| self.progress.add_rows(rows));
        let (hashing, rows) = match self.method {
            Method::Stream => {
                let all = Selection::default();
                return stream::compare_slices(plan, readers, all, &progress).await;
            }
            Method::Join => return restarting(|| join::compare(plan, readers, &[])).await,
            Method::Checksums(hashing) => (hashing, total(readers)),
            Method::Warehouse(hashing, stats) => (hashing, stats.rows),
        };
        self.bisection(hashing)
            .by_key_hash(readers, &[], rows.unwrap_or(UNKNOWN_ROWS), &progress)
            .await
    }

    async fn range(&self, column: &KeyColumn, chunk: RangeChunk) -> Result<Examined> {
        let plan = &self.plan;
        let readers = Sides::from_fn(|side| column.readers[side].part());
        let take_turn = |left: u32| left.checked_sub(1);
        let streams_instead = self
            .chunks_to_stream
            .fetch_update(Relaxed, Relaxed, take_turn)
            .is_ok();
        let examined = match self.method {
            Method::Join => join::compare(plan, &readers, &[chunk.range]).await?,
            Method::Checksums(hashing) if !streams_instead => {
                self.bisection(hashing).by_range(&readers, chunk).await?
            }
            _ => {
                stream::compare_ranges(plan, &readers, &[chunk.range], Selection::default()).await?
            }
        };
        let rows = examined.rows();
        if chunk.is_counted {
            self.pace.record(chunk.rows, readers.slowest());
        }
        if plan.options.algorithm() == Algorithm::Auto
            && matches!(self.method, Method::Checksums(_))
        {
            let has_fetched_most = |reader: &Reader| {
                !reader.connector().is_local() && reader.context.usage().rows > rows / 2
            };
            let fetched_most = !streams_instead && readers.iter().any(has_fetched_most);
            if rows >= 1000
                && (fetched_most || examined.suspects.len() as f64 > rows as f64 * DENSE_RATE)
            {
                self.chunks_to_stream.store(STREAMED_CHUNKS, Relaxed);
            }
        }
        self.experience.record(&examined);
        self.progress.add_rows(rows);
        self.searched.fetch_add(rows, Relaxed);
        self.streamed
            .fetch_add(if streams_instead { rows } else { 0 }, Relaxed);
        Ok(examined)
    }
}
