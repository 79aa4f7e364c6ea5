//! The way by which fetched rows leave a connector.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::{Field, Scan};
use crate::model::{Conversion, Error, ErrorKind, Packed, PackedRow, Packer, Result, Row, Value};
use crate::wire::Tap;

const BATCH_BYTES: usize = if cfg!(test) { 1 << 8 } else { 128 << 10 };
/// So much may wait for its reader, or one batch that is larger.
const QUEUE_BYTES: usize = if cfg!(test) { 1 << 9 } else { 2 << 20 };
/// A row is in memory several times over on its way to being compared and shown.
const LARGEST_ROW: usize = 512 << 20;

type Test = Box<dyn Fn(&[Value]) -> bool + Send + Sync>;

/// Converts rows and hands them on in batches. A slow reader holds the query back.
pub(crate) struct RowSink {
    /// Empty if no cell is converted.
    conversions: Vec<Option<Conversion>>,
    /// The cells that are abridged.
    abridged: Vec<usize>,
    keep: Option<Test>,
    batch: Packed,
    sender: mpsc::UnboundedSender<(Packed, OwnedSemaphorePermit)>,
    room: Arc<Semaphore>,
    /// Rows and bytes that the server has sent.
    received: (u64, u64),
    pub(super) pulse: Pulse,
}

/// Rows, converted as their scan asks.
pub(crate) struct Batches(mpsc::UnboundedReceiver<(Packed, OwnedSemaphorePermit)>);

impl Batches {
    /// It is safe to cancel.
    pub(crate) async fn next(&mut self) -> Option<Packed> {
        Some(self.0.recv().await?.0)
    }

    /// For a query that has one row at most.
    pub(super) async fn only_row(mut self) -> Option<Row> {
        self.next().await?.rows().next().map(PackedRow::values)
    }
}

/// Shows whether rows keep coming. It beats before and after each batch is handed on.
#[derive(Clone, Default)]
pub(super) struct Pulse(Arc<AtomicU64>);

impl Pulse {
    fn beat(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    /// A number that grows with each batch; `None` while the query is held back by its reader.
    pub(super) fn read(&self) -> Option<u64> {
        Some(self.0.load(Relaxed)).filter(|beats| beats % 2 == 0)
    }
}

impl RowSink {
    pub(crate) fn channel(scan: &Scan) -> (Self, Batches) {
        let ((mut sink, batches), fields) = (Self::unconverted(), &scan.fields);
        if fields.iter().any(|field| field.conversion.is_some()) {
            sink.conversions = fields.iter().map(|it| it.conversion.clone()).collect();
        }
        let abridged = |(at, field): (usize, &Field)| field.is_abridged.then_some(at);
        sink.abridged = fields.iter().enumerate().filter_map(abridged).collect();
        (sink, batches)
    }

    /// Hands each row that `send` puts into a sink to `take`.
    pub(crate) async fn receive<F>(
        scan: &Scan,
        send: impl FnOnce(Self) -> F,
        mut take: impl FnMut(Row) -> Result<()>,
    ) -> Result<()>
    where
        F: Future<Output = Result<()>>,
    {
        let (sink, mut batches) = Self::channel(scan);
        let taking = async {
            while let Some(batch) = batches.next().await {
                batch.rows().try_for_each(|row| take(row.values()))?;
            }
            Ok(())
        };
        futures::try_join!(send(sink), taking).map(drop)
    }

    /// For rows that are wanted as they are stored.
    pub(super) fn unconverted() -> (Self, Batches) {
        let (sender, receiver) = mpsc::unbounded_channel();
        let room = Arc::new(Semaphore::new(QUEUE_BYTES));
        (Self::new(sender, room), Batches(receiver))
    }

    /// Another way into the same channel.
    pub(crate) fn sibling(&self) -> Self {
        Self {
            conversions: self.conversions.clone(),
            abridged: self.abridged.clone(),
            ..Self::new(self.sender.clone(), Arc::clone(&self.room))
        }
    }

    fn new(
        sender: mpsc::UnboundedSender<(Packed, OwnedSemaphorePermit)>,
        room: Arc<Semaphore>,
    ) -> Self {
        Self {
            conversions: Vec::new(),
            abridged: Vec::new(),
            keep: None,
            batch: Packed::default(),
            sender,
            room,
            received: (0, 0),
            pulse: Pulse::default(),
        }
    }

    /// For a sender that holds whole columns, and so converts them sooner.
    #[cfg(feature = "lake")]
    pub(super) fn leave_converting_to_the_sender(&mut self) {
        self.conversions.clear();
    }

    /// Drops the converted rows that fail a test.
    pub(super) fn keep_only(&mut self, test: impl Fn(&[Value]) -> bool + Send + Sync + 'static) {
        self.keep = Some(Box::new(test));
    }

    /// Takes the row that `write` packs, which returns how long that was on the wire. Says whether it is time to flush.
    #[inline(always)]
    pub(super) fn pack(
        &mut self,
        write: impl FnOnce(&mut Packer<'_>) -> Result<usize>,
    ) -> Result<bool> {
        let bytes = self.batch.pack(write)?;
        if bytes > LARGEST_ROW {
            return Err(too_large(bytes));
        }
        self.received = (self.received.0 + 1, self.received.1 + bytes as u64);
        Ok(self.batch.weight() >= BATCH_BYTES)
    }

    /// Takes the rows of a tap until `query` is done, and returns its outcome. `take` packs each.
    pub(super) async fn drain<T>(
        &mut self,
        mut tap: Tap<'_>,
        query: impl Future<Output = T>,
        mut take: impl FnMut(&mut Self, &[u8]) -> Result<bool>,
    ) -> Result<T> {
        let mut query = pin!(query);
        loop {
            while let Some(message) = tap.row() {
                if take(self, message)? {
                    self.flush().await?;
                }
            }
            tokio::select! {
                biased;
                outcome = &mut query => return Ok(outcome),
                () = tap.fill() => {}
            }
        }
    }

    /// [`RowSink::pack`] for a row of values.
    pub(super) fn push(&mut self, row: Row, bytes: usize) -> Result<bool> {
        self.pack(|cells| {
            row.iter().for_each(|value| cells.value(value));
            Ok(bytes)
        })
    }

    pub(super) async fn flush(&mut self) -> Result<()> {
        let weight = self.batch.weight();
        if weight == 0 {
            return Ok(());
        }
        let next = Packed(Vec::with_capacity(if weight < BATCH_BYTES {
            0
        } else {
            BATCH_BYTES / 8 * 9
        }));
        let mut batch = std::mem::replace(&mut self.batch, next);
        let may_abridge = !self.abridged.is_empty()
            && batch.rows().any(|row| row.weight() > Value::LONGEST_WHOLE);
        if may_abridge || !self.conversions.is_empty() {
            batch = self.converted(&batch);
        }
        if let Some(keep) = &self.keep {
            batch.retain(|row| keep(&row.values()));
        }
        self.pulse.beat();
        let sent = self.hand_on(batch).await;
        self.pulse.beat();
        sent
    }

    fn converted(&self, batch: &Packed) -> Packed {
        let mut converted = Packed(Vec::with_capacity(batch.weight().min(2 * BATCH_BYTES)));
        for row in batch.rows() {
            converted.pack(|cells| {
                for (at, cell) in row.cells().enumerate() {
                    match self.conversions.get(at) {
                        Some(Some(conversion)) => cells.value(&conversion.apply(cell.value())),
                        _ if cell.weight() > Value::LONGEST_WHOLE
                            && self.abridged.contains(&at) =>
                        {
                            cells.value(&cell.value().abridged());
                        }
                        _ => cells.copy(cell),
                    }
                }
            });
        }
        converted
    }

    /// Sends rows that another sink has converted.
    pub(crate) async fn hand_on(&self, batch: Packed) -> Result<()> {
        let weight = batch.weight().min(QUEUE_BYTES) as u32;
        let room = Arc::clone(&self.room).acquire_many_owned(weight).await;
        let sent = room
            .ok()
            .and_then(|room| self.sender.send((batch, room)).ok());
        sent.ok_or_else(|| Error::new(ErrorKind::Interrupted, "the comparison was stopped"))
    }

    /// Rows and bytes so far.
    pub(super) fn received(&self) -> (u64, u64) {
        self.received
    }
}

#[cold]
fn too_large(bytes: usize) -> Error {
    Error::invalid(format!(
        "a row has {} MiB, and the limit is {} MiB; ignore its largest column, or compare a digest of that in a view",
        bytes.div_ceil(1 << 20),
        LARGEST_ROW >> 20
    ))
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_row_past_the_limit_fails_the_read_and_is_never_just_left_out() {
        let (mut sink, batches) = RowSink::unconverted();
        sink.push(vec![Value::Int(1)], 512 << 20).unwrap();
        sink.flush().await.unwrap();
        assert_eq!(batches.only_row().await, Some(vec![Value::Int(1)]));

        let error = sink.push(vec![Value::Int(2)], (512 << 20) + 1).unwrap_err();
        assert!((error.to_string()).starts_with("a row has 513 MiB, and the limit is 512 MiB"));
    }

    #[tokio::test]
    async fn one_large_batch_fills_the_queue_and_a_reader_that_leaves_frees_it() {
        let (sink, batches) = RowSink::unconverted();
        let batch = |bytes| Packed::from_iter([[Value::Bytes(vec![0; bytes])]]);
        sink.hand_on(batch(2 * QUEUE_BYTES)).await.unwrap();
        assert!(sink.hand_on(batch(1)).now_or_never().is_none());
        drop(batches);
        let error = sink.hand_on(batch(1)).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Interrupted);
    }
}
