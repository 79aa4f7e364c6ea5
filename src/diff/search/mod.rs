//! Searching the tables for suspects, several chunks at a time.

pub(super) mod buckets;
mod by_key_hash;
pub(super) mod by_range;
pub(super) mod choose;
mod join;
mod matcher;
pub(super) mod stream;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use tokio::sync::{Semaphore, mpsc};
use tokio_util::task::AbortOnDropHandle;

use super::plan::Plan;
use super::reader::Reader;
use super::run::{Progress, joined};
use super::split::key_ranges::{Chunk, Cutter, Spans, total};
use super::split::{Piece, Pieces};
use super::suspect::Examined;
use crate::connect::{Selection, restarting};
use crate::model::{Algorithm, Result, Sides};
use by_range::{Bisection, Experience};
use choose::{DENSE_RATE, Method};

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
    progress: Progress,
    experience: Experience,
    chunks_to_stream: AtomicU32,
    /// Rows that `auto` streamed although it began with checksums, and all rows.
    streamed: AtomicU64,
    searched: AtomicU64,
}

impl Search {
    pub(crate) fn start(plan: Arc<Plan>, method: Method, progress: Progress) -> Self {
        let (sender, chunks) = mpsc::channel(plan.threads);
        let shared = Arc::new(Shared {
            plan,
            method,
            progress,
            experience: Experience::default(),
            chunks_to_stream: 0.into(),
            streamed: 0.into(),
            searched: 0.into(),
        });
        // A task of its own, so that it never sits on a connection while nobody polls it.
        let dispatcher = AbortOnDropHandle::new(tokio::spawn(Arc::clone(&shared).dispatch(sender)));
        Self {
            shared,
            chunks,
            dispatcher: Some(dispatcher),
        }
    }

    /// `None` only once every key has been searched.
    pub(crate) async fn next(&mut self) -> Result<Option<Vec<Examined>>> {
        if let Some(chunk) = self.chunks.recv().await {
            return joined(chunk.await).map(Some);
        }
        match self.dispatcher.take() {
            Some(dispatcher) => joined(dispatcher.await).map(|()| None),
            None => Ok(None),
        }
    }

    /// The algorithm that has done most of the work.
    pub(crate) fn algorithm(&self) -> Algorithm {
        match self.shared.method {
            Method::Join => Algorithm::Joindiff,
            Method::Sweep(..) => Algorithm::Hashdiff,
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
    async fn dispatch(self: Arc<Self>, results: mpsc::Sender<Task<Vec<Examined>>>) -> Result<()> {
        let mut pieces = Pieces::new(&self.plan, self.method).await?;
        let threads = u32::try_from(self.plan.threads).unwrap_or(u32::MAX);
        let workers = Arc::new(Semaphore::new(threads as usize));
        loop {
            let worker = Arc::clone(&workers).acquire_owned().await;
            let Some(piece) = pieces.next(&self.plan, &self.experience).await? else {
                return Ok(());
            };
            // Slices and stretches are read on every connection at once.
            let others = match piece {
                Piece::Unspanned(_) | Piece::Stretch(..) => threads - 1,
                Piece::Chunk(..) => 0,
            };
            let others = Arc::clone(&workers).acquire_many_owned(others).await;
            let shared = Arc::clone(&self);
            let task = tokio::spawn(async move {
                let _workers = (worker, others);
                shared.piece_or_its_parts(piece).await
            });
            if results.send(AbortOnDropHandle::new(task)).await.is_err() {
                return Ok(());
            }
        }
    }

    /// A chunk has no effect until it is done, so one that fails can be cut up and done again.
    async fn piece_or_its_parts(&self, piece: Piece) -> Result<Vec<Examined>> {
        let (mut done, mut parts, mut next) = (Vec::new(), Cutter::default(), Some(piece));
        while let Some(piece) = next {
            match piece {
                Piece::Unspanned(readers) => done.push(self.unspanned(&readers).await?),
                Piece::Stretch(stretch, hashing, pace) => {
                    let bisection = Bisection::new(&self.plan, hashing, &self.experience);
                    let examined = bisection.stretch(stretch, &pace).await?;
                    self.experience.record(&examined);
                    (self.progress).add_rows(examined.unchanged + examined.suspects.len());
                    done.push(examined);
                }
                Piece::Chunk(spans, chunk) => {
                    match restarting(|| self.chunk(&spans, chunk)).await {
                        Err(error)
                            if spans.can_split(chunk)
                                && spans.pace.slow_down(&error, chunk.rows) =>
                        {
                            parts.put_back(spans, chunk.span);
                        }
                        examined => done.push(examined?),
                    }
                }
            }
            next = parts.next(&self.plan).await?;
        }
        Ok(done)
    }

    async fn unspanned(&self, readers: &Sides<Reader>) -> Result<Examined> {
        let (plan, progress) = (&self.plan, |rows| self.progress.add_rows(rows));
        let (hashing, rows) = match self.method {
            Method::Stream => {
                let all = Selection::default();
                return stream::compare_slices(plan, readers, all, &progress).await;
            }
            Method::Join => return restarting(|| join::compare(plan, readers, &[])).await,
            Method::Checksums(hashing) => (hashing, total(readers)),
            Method::Sweep(hashing, survey) => (hashing, survey.rows),
        };
        Bisection::new(plan, hashing, &self.experience)
            .by_key_hash(readers, &[], rows.unwrap_or(UNKNOWN_ROWS), &progress)
            .await
    }

    async fn chunk(&self, spans: &Spans, chunk: Chunk) -> Result<Examined> {
        let plan = &self.plan;
        let readers = Sides::from_fn(|side| spans.readers[side].part());
        let take_turn = |left: u32| left.checked_sub(1);
        let streams_instead = self
            .chunks_to_stream
            .fetch_update(Relaxed, Relaxed, take_turn)
            .is_ok();
        let examined = match self.method {
            Method::Join => join::compare(plan, &readers, &[chunk.span]).await?,
            Method::Checksums(hashing) if !streams_instead => {
                Bisection::new(plan, hashing, &self.experience)
                    .chunk(&readers, chunk)
                    .await?
            }
            _ => stream::compare_spans(plan, &readers, &[chunk.span], Selection::default()).await?,
        };
        let rows = examined.unchanged + examined.suspects.len();
        if chunk.is_counted {
            spans.pace.record(
                chunk.rows,
                readers
                    .iter()
                    .map(|reader| reader.context.usage().slowest)
                    .max()
                    .unwrap_or_default(),
            );
        }
        if plan.settings.algorithm == Algorithm::Auto && matches!(self.method, Method::Checksums(_))
        {
            let remote = readers
                .iter()
                .filter(|reader| !reader.connector().is_local());
            let fetched_most = !streams_instead
                && remote
                    .map(|reader| reader.context.usage().rows)
                    .any(|fetched| fetched > rows / 2);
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
