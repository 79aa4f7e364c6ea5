//! Fetching rows from both sides at once, into a [`Matcher`].

use std::time::Duration;

use super::matcher::Matcher;
use crate::connect::{Batches, KeyRange, RowSink, Selection, restarting};
use crate::diff::plan::Plan;
use crate::diff::reader::Reader;
use crate::diff::split::Slices;
use crate::diff::suspect::Examined;
use crate::model::{Result, Side, Sides};

/// The side that is behind may be waiting for the very connection that the other side holds.
const PATIENCE: Duration = Duration::from_millis(200);

/// Compares the rows in these ranges that are also in `within`.
pub(crate) async fn compare_ranges(
    plan: &Plan,
    readers: &Sides<Reader>,
    ranges: &[KeyRange],
    within: Selection<'_>,
) -> Result<Examined> {
    compare(plan, readers, async |side, sink| {
        for ranges in ranges.chunks(KeyRange::PER_QUERY) {
            readers[side]
                .send_rows(&Selection { ranges, ..within }, sink.sibling())
                .await?;
        }
        Ok(())
    })
    .await
}

/// Compares the selected rows of the whole tables, each side going through its own slices.
pub(crate) async fn compare_slices(
    plan: &Plan,
    readers: &Sides<Reader>,
    selection: Selection<'_>,
    progress: &(dyn Fn(u64) + Sync),
) -> Result<Examined> {
    // Slices that are read side by side arrive out of order, which only a few rows can afford.
    let threads = if selection.key_hashes.is_some() {
        plan.threads
    } else {
        1
    };
    let slices = Sides::from_fn(|side| Slices::new(&readers[side], threads));
    let send = async |side: Side, sink: RowSink| {
        let progress = if side == Side::Source {
            progress
        } else {
            &|_| ()
        };
        let unique = plan.layout.unique[side];
        slices[side]
            .send_rows(selection, unique, sink, progress)
            .await
    };
    restarting(|| compare(plan, readers, send)).await
}

/// Matches the rows that `send` puts into each side's sink.
pub(crate) async fn compare<F>(
    plan: &Plan,
    readers: &Sides<Reader>,
    send: impl Fn(Side, RowSink) -> F,
) -> Result<Examined>
where
    F: Future<Output = Result<()>>,
{
    let Sides { source, target } = Sides::from_fn(|side| RowSink::channel(&readers[side].scan));
    let mut matcher = Matcher::new(plan);
    futures::try_join!(
        send(Side::Source, source.0),
        send(Side::Target, target.0),
        feed(&mut matcher, Sides::new(source.1, target.1))
    )?;
    matcher.finish().await
}

async fn feed(matcher: &mut Matcher<'_>, mut batches: Sides<Batches>) -> Result<()> {
    let mut open = Sides::new(true, true);
    let mut stalled = None;
    while open.source || open.target {
        let held = |side: Side| {
            open[side.other()] && stalled != Some(side.other()) && matcher.is_ahead(side)
        };
        let held = Sides::from_fn(held);
        let (side, batch) = tokio::select! {
            batch = batches.source.next(), if open.source && !held.source => (Side::Source, batch),
            batch = batches.target.next(), if open.target && !held.target => (Side::Target, batch),
            () = tokio::time::sleep(PATIENCE), if held.source || held.target => {
                stalled = Some(if held.source { Side::Target } else { Side::Source });
                continue;
            }
        };
        stalled = stalled.filter(|stalled| *stalled != side);
        match batch {
            Some(batch) => matcher.add(side, &batch)?,
            None => open[side] = false,
        }
    }
    Ok(())
}
