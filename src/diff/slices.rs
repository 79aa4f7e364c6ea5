//! Cutting a table in its own order, for keys that engines sort differently.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tokio::sync::Mutex;

use super::pace::{Pace, is_short};
use super::reader::Reader;
use crate::connect::{RowSink, Selection, Slice};
use crate::model::Result;

/// Goes through one side's table, slice by slice.
pub(super) struct Slices<'a> {
    reader: &'a Reader,
    threads: usize,
    pace: Pace,
    slowed: AtomicBool,
}

impl<'a> Slices<'a> {
    pub(super) fn new(reader: &'a Reader, threads: usize) -> Self {
        let most = reader
            .estimate
            .map(|estimate| estimate.total / threads as u64);
        Self {
            reader,
            threads,
            pace: Pace::new(reader.database.statement_timeout(), most),
            slowed: false.into(),
        }
    }

    /// Whether the last timeout made the slices smaller, so that another try may succeed.
    pub(super) fn take_slowed(&self) -> bool {
        self.slowed.swap(false, Relaxed)
    }

    /// Sends the selected rows of every slice, and tells `progress` how many each had.
    pub(super) async fn send_rows(
        &self,
        selection: Selection<'_>,
        sink: RowSink,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<()> {
        let send = |reader: Reader, slice: Slice| {
            let sink = sink.sibling();
            async move {
                reader
                    .send_rows(
                        &Selection {
                            slice: Some(&slice),
                            ..selection
                        },
                        sink,
                    )
                    .await?;
                progress(reader.context.usage().rows);
                Ok(())
            }
        };
        self.each(false, send).await
    }

    /// Does `work` for every slice. If it is `repeatable`, a slice that times out is split and done again.
    pub(super) async fn each<F>(
        &self,
        repeatable: bool,
        work: impl Fn(Reader, Slice) -> F,
    ) -> Result<()>
    where
        F: Future<Output = Result<()>>,
    {
        let uncut = Mutex::new(vec![Slice::default()]);
        let can_cut = self.reader.connector().can_cut(&self.reader.scan);
        let worker = async || {
            while let Some((slice, rows)) = self.next(&uncut).await? {
                let part = self.reader.part();
                match work(part.clone(), slice.clone()).await {
                    Ok(()) => self.pace.record(rows, part.context.usage().slowest),
                    Err(error) if can_cut && self.pace.slow_down(&error, rows) => {
                        if !repeatable {
                            self.slowed.store(true, Relaxed);
                            return Err(error);
                        }
                        uncut.lock().await.push(slice);
                    }
                    Err(error) => return Err(error),
                }
            }
            Ok(())
        };
        futures::future::try_join_all((0..self.threads).map(|_| worker()))
            .await
            .map(drop)
    }

    async fn next(&self, uncut: &Mutex<Vec<Slice>>) -> Result<Option<(Slice, u64)>> {
        let mut uncut = uncut.lock().await;
        let Some(whole) = uncut.pop() else {
            return Ok(None);
        };
        let (rows, bound) = loop {
            let rows = self.pace.rows();
            if is_short(self.reader) && !self.pace.has_timed_out() {
                break (rows, None);
            }
            match self.reader.cut(&whole, rows).await {
                Err(error) if self.pace.slow_down(&error, rows) => {}
                bound => break (rows, bound?),
            }
        };
        if bound.is_none() {
            return Ok(Some((whole, rows)));
        }
        uncut.push(Slice {
            after: bound.clone(),
            up_to: whole.up_to,
        });
        Ok(Some((
            Slice {
                after: whole.after,
                up_to: bound,
            },
            rows,
        )))
    }
}
