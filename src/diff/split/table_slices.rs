//! Cutting a table in its own order, for keys that engines sort differently.
//!
//! An update can move a PostgreSQL row to a slice that was read already. So slices hold only the rows that are older
//! than the first of them, which cannot have moved, and one last query reads the rest from all over the table.
//! No row is missed, but one that is updated after its slice was read comes twice.

use tokio::sync::Mutex;

use super::delivered::{Delivered, Receipt};
use super::pace::{Failure, Pace, is_short};
use crate::connect::{Mark, RowSink, Selection, Slice, Written, restarting};
use crate::diff::reader::Reader;
use crate::model::{Error, ErrorKind, Result};

/// Goes through one side's table, slice by slice.
pub(crate) struct Slices<'a> {
    reader: &'a Reader,
    threads: usize,
    pace: Pace,
}

/// How far one pass over the table has come.
struct Pass<'a> {
    uncut: Vec<Slice>,
    /// Set at the first cut. One query for the whole table needs none.
    mark: Option<Mark<'a>>,
}

impl<'a> Slices<'a> {
    pub(crate) fn new(reader: &'a Reader, threads: usize) -> Self {
        let most = reader
            .estimate
            .map(|estimate| estimate.total / threads as u64);
        Self {
            reader,
            threads,
            pace: Pace::new(reader.database.statement_timeout(), most),
        }
    }

    /// Sends the selected rows of every slice, and tells `progress` how many each had. A slice that breaks
    /// off is read again, without the rows that it has sent already.
    pub(crate) async fn send_rows(
        &self,
        selection: Selection<'_>,
        keys_are_unique: bool,
        sink: RowSink,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<()> {
        let delivered = Delivered::new(keys_are_unique.then_some(self.reader.scan.key_width));
        // An object store tries its requests again by itself.
        let may_break_off = self.reader.scan.table.opened.is_none();
        let send_once = async |reader: Reader, slice: Slice| {
            if delivered.has_lost_track() {
                return Ok(());
            }
            let selection = Selection {
                slice: Some(&slice),
                ..selection
            };
            let ((own, mut batches), mut receipt) =
                (RowSink::channel(&reader.scan), Receipt::new(may_break_off));
            let handing_on = async {
                while let Some(mut batch) = batches.next().await {
                    if slice.is_late() {
                        let keys = batch
                            .rows()
                            .map(|row| row.first(reader.scan.key_width).values());
                        reader.motion.note_late(keys);
                    }
                    delivered.sift(&mut batch, &mut receipt);
                    sink.hand_on(batch).await?;
                }
                Ok(())
            };
            // A read that fails must not stop a batch between its receipt and the sink.
            let reading = async { Ok::<_, Error>(reader.send_rows(&selection, own).await) };
            let (read, ()) = futures::try_join!(reading, handing_on)?;
            match read {
                Ok(()) => progress(receipt.rows as u64),
                Err(_) => delivered.expect_again(receipt),
            }
            read
        };
        let send_once = &send_once;
        self.each(|reader, slice| restarting(move || send_once(reader.clone(), slice.clone())))
            .await?;
        self.reader.placed(delivered.finish())
    }

    /// Does `work` for every slice. One that times out is split and done again. If the table was rebuilt
    /// meanwhile, the error is one at which [`restarting`] starts again.
    pub(crate) async fn each<F>(&self, work: impl Fn(Reader, Slice) -> F) -> Result<()>
    where
        F: Future<Output = Result<()>>,
    {
        let (connector, motion) = (self.reader.connector(), &self.reader.motion);
        // A server's table is seldom rebuilt twice in a row, but a file that was written will be again.
        let is_restless = motion.reorderings() > u32::from(!connector.is_local());
        let scan = &self.reader.scan;
        if is_restless || !scan.between.is_everything() && scan.has_leading_index() {
            return work(self.reader.part(), Slice::default()).await;
        }
        let pass = Mutex::new(Pass {
            uncut: vec![Slice::default()],
            mark: None,
        });
        let can_cut = connector.can_cut(&self.reader.scan);
        let read_next = async |_| {
            let Some((slice, rows)) = self.next(&pass).await? else {
                return Ok(false);
            };
            let part = self.reader.part();
            match work(part.clone(), slice.clone()).await {
                Ok(()) => self.pace.record(rows, part.context.usage().slowest),
                Err(error) if can_cut && error.kind() == ErrorKind::Timeout => {
                    pass.lock().await.uncut.push(slice);
                    return Err(Failure { error, rows });
                }
                Err(error) => return Err(error.into()),
            }
            Ok(true)
        };
        self.pace.read_all(self.threads, read_next).await?;
        let Some(mark) = pass.into_inner().mark else {
            return Ok(());
        };
        if let Some(horizon) = mark.horizon {
            let late = Slice {
                written: Some(Written::Since(horizon)),
                ..Slice::default()
            };
            work(self.reader.part(), late).await.map_err(unsplittable)?;
        }
        if !self.reader.placed(mark.was_reordered.await)? {
            return Ok(());
        }
        motion.note_reordering();
        let error = Error::new(
            ErrorKind::Query,
            "its rows may have moved while it was read in slices",
        );
        self.reader.placed(Err(error.cut_short()))
    }

    async fn next(&self, pass: &Mutex<Pass<'a>>) -> Result<Option<(Slice, u64)>> {
        let mut pass = pass.lock().await;
        let Some(mut whole) = pass.uncut.pop() else {
            return Ok(None);
        };
        let cut = async |rows| {
            if is_short(self.reader) && !self.pace.has_timed_out() {
                return Ok((rows, None));
            }
            let bound = self.reader.cut(&whole, rows).await;
            Ok((rows, bound.map_err(|error| Failure { error, rows })?))
        };
        let (rows, bound) = self.pace.shrinking(cut).await?;
        if bound.is_none() {
            return Ok(Some((whole, rows)));
        }
        if whole.after.is_none() && whole.up_to.is_none() {
            let Reader { context, scan, .. } = self.reader;
            let mark = self.reader.connector().mark(context, scan).await;
            pass.mark = self.reader.placed(mark)?;
            whole.written = (pass.mark.as_ref()).and_then(|mark| mark.horizon.map(Written::Before));
        }
        pass.uncut.push(Slice {
            after: bound.clone(),
            ..whole.clone()
        });
        whole.up_to = bound;
        Ok(Some((whole, rows)))
    }
}

fn unsplittable(error: Error) -> Error {
    if error.kind() != ErrorKind::Timeout {
        return error;
    }
    let advice = "finding the rows that were written meanwhile takes one scan of the whole table, so raise the timeout";
    Error::new(ErrorKind::Timeout, format!("{error}; {advice}"))
}
