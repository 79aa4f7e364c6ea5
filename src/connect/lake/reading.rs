//! Going through a dataset for the rows that a selection asks for. It blocks.

use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::mem::discriminant;
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use hashbrown::HashSet;
use tokio_util::sync::CancellationToken;

use super::opened::Opened;
use crate::arrow::cell;
use crate::connect::{KeyHashes, RowSink, Scan, Selection, local};
use crate::lake::{Dataset, Filter, stopped, unreadable};
use crate::model::{Column, ColumnType, Conversion, Result, Row, Timestamp, Value};

/// The most keys that are held while looking for rows that share one. More take further passes.
const MOST_KEYS: usize = if cfg!(test) { 4 } else { 3_500_000 };

pub(super) struct Reading {
    dataset: Arc<dyn Dataset>,
    scan: Scan,
    pub parts: Vec<usize>,
    /// The dataset's columns that are read. All that follows refers to places in this list.
    columns: Vec<usize>,
    fields: Vec<usize>,
    own_filter: Option<(Filter, Vec<usize>)>,
    shared_filter: Option<(Filter, Vec<usize>)>,
    window: Option<(usize, Column, Timestamp)>,
    keys: Option<HashSet<Row>>,
    key_hashes: Option<KeyHashes>,
    null_keys: bool,
    left_out: bool,
    limit: u64,
    pub stop: CancellationToken,
}

/// A row that exists on this side, and whether it passes the shared filter and the window.
struct Place<'a> {
    batch: &'a RecordBatch,
    row: usize,
    passes: bool,
}

impl Reading {
    /// Fails if a filter does not fit the dataset.
    pub(super) fn new(scan: &Scan, selection: &Selection<'_>) -> Result<Self> {
        let opened = Opened::of(&scan.table)?;
        let mut columns = indexmap::IndexSet::new();
        let is_narrowed = selection.is_narrowed();
        let mut filter = |sql| -> Result<_> {
            Ok(opened.filter(sql)?.map(|filter| {
                let places = filter.columns().iter().map(|at| columns.insert_full(*at).0);
                let places = places.collect();
                (filter, places)
            }))
        };
        let own_filter = filter(scan.own_filter.as_ref())?;
        let shared_filter = filter(scan.shared_filter.as_ref().filter(|_| is_narrowed))?;
        let mut place = |column: &Column| -> Result<usize> {
            let at = column.place_in(&*opened.dataset)?;
            Ok(columns.insert_full(at).0)
        };
        let window = match &scan.updated_since {
            Some((column, cutoff)) if is_narrowed => {
                Some((place(column)?, column.clone(), *cutoff))
            }
            _ => None,
        };
        let fields = scan.fields.iter().map(|field| place(&field.column));
        Ok(Self {
            fields: fields.collect::<Result<_>>()?,
            columns: columns.into_iter().collect(),
            dataset: Arc::clone(&opened.dataset),
            scan: scan.clone(),
            parts: opened.parts(scan, selection),
            own_filter,
            shared_filter,
            window,
            keys: selection
                .keys
                .map(|keys| keys.iter().map(|key| key.0.clone()).collect()),
            key_hashes: selection.key_hashes.cloned(),
            null_keys: selection.null_keys,
            left_out: selection.left_out,
            limit: selection.limit.unwrap_or(u64::MAX),
            stop: CancellationToken::new(),
        })
    }

    pub(super) fn send(&self, sink: &mut RowSink) -> Result<()> {
        let mut send = |place: &Place<'_>| {
            let row = Vec::from_iter((0..self.fields.len()).map(|at| self.cell(place, at)));
            let bytes = Value::weight(&row) - size_of::<Row>() - size_of_val(&row[..]);
            let bytes = bytes + 8 * row.len();
            if sink.push(row, bytes) {
                futures::executor::block_on(sink.flush())?;
            }
            Ok(match sink.received().0 < self.limit {
                true => ControlFlow::Continue(()),
                false => ControlFlow::Break(()),
            })
        };
        if self.left_out {
            self.each_left_out(&mut send)?;
        } else {
            self.each(|place| match place.passes && self.has_wanted_key(place) {
                true => send(place),
                false => Ok(ControlFlow::Continue(())),
            })?;
        }
        futures::executor::block_on(sink.flush())
    }

    fn has_wanted_key(&self, place: &Place<'_>) -> bool {
        let between = &self.scan.between;
        let is_any = self.keys.is_none() && self.key_hashes.is_none() && !self.null_keys;
        if is_any && between.is_everything() {
            return true;
        }
        let key = self.key(place);
        self.keys.as_ref().is_none_or(|keys| keys.contains(&key))
            && between.after.as_ref().is_none_or(|after| key[0] > *after)
            && between.up_to.as_ref().is_none_or(|up_to| key[0] <= *up_to)
            && (!self.null_keys || key.iter().any(Value::is_null))
            && (self.key_hashes.as_ref())
                .is_none_or(|hashes| local::is_among(hashes, self.scan.key(), &key))
    }

    /// The rows that do not pass, but share their key with one that does. Each round takes the
    /// keys whose digests lie in one range, which shrinks until they fit in memory.
    fn each_left_out(
        &self,
        mut visit: impl FnMut(&Place<'_>) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let halves = [RandomState::new(), RandomState::new()];
        let digest = |place: &Place<'_>| digest(&halves, &self.key(place));
        let mut next = Some(0);
        while let Some(low) = next {
            let (mut high, mut passing, mut any_fails) = (u128::MAX, HashSet::new(), false);
            self.each(|place| {
                any_fails |= !place.passes;
                let digest = place.passes.then(|| digest(place));
                passing.extend(digest.filter(|digest| (low..=high).contains(digest)));
                if passing.len() > MOST_KEYS {
                    high = low.midpoint(high);
                    passing.retain(|digest| *digest <= high);
                }
                Ok(ControlFlow::Continue(()))
            })?;
            if !any_fails {
                break;
            }
            self.each(
                |place| match !place.passes && passing.contains(&digest(place)) {
                    true => visit(place),
                    false => Ok(ControlFlow::Continue(())),
                },
            )?;
            next = high.checked_add(1);
        }
        Ok(())
    }

    fn each(&self, mut visit: impl FnMut(&Place<'_>) -> Result<ControlFlow<()>>) -> Result<()> {
        for part in &self.parts {
            for batch in self.dataset.read(*part, &self.columns)? {
                if self.stop.is_cancelled() {
                    return Err(stopped());
                }
                let mut batch = batch?;
                if let Some(exist) = passing_rows(self.own_filter.as_ref(), &batch)? {
                    batch = filter_record_batch(&batch, &exist).map_err(unreadable)?;
                }
                let passing = passing_rows(self.shared_filter.as_ref(), &batch)?;
                for row in 0..batch.num_rows() {
                    let passes = passing.as_ref().is_none_or(|passing| passing.value(row))
                        && !self.is_too_old(&batch, row);
                    let batch = &batch;
                    if visit(&Place { batch, row, passes })?.is_break() {
                        return Ok(());
                    }
                }
            }
        }
        Ok(())
    }

    /// What is NULL, or no time at all, is never too old.
    fn is_too_old(&self, batch: &RecordBatch, row: usize) -> bool {
        self.window.as_ref().is_some_and(|(at, column, cutoff)| {
            let conversion = Conversion::new(column, ColumnType::INSTANT, false);
            let updated =
                Conversion::convert(conversion.as_ref(), cell(column, batch.column(*at), row));
            let is_miscounted = |it: Timestamp| column.style.unit.is_some() && Timestamp::MISCOUNTED.contains(&it.as_nanos());
matches!(updated, Value::Instant(updated) if updated < *cutoff && !is_miscounted(updated))
        })
    }

    #[inline]
    fn cell(&self, place: &Place<'_>, field: usize) -> Value {
        let array = place.batch.column(self.fields[field]);
        cell(&self.scan.fields[field].column, array.as_ref(), place.row)
    }

    fn key(&self, place: &Place<'_>) -> Row {
        let fields = self.scan.key().iter().enumerate();
        fields
            .map(|(at, field)| Conversion::convert(field.conversion.as_ref(), self.cell(place, at)))
            .collect()
    }
}

/// Stands in for a key. A cell's own hash leaves out its kind, and so may be another kind's.
fn digest(halves: &[RandomState; 2], key: &[Value]) -> u128 {
    let [high, low] = halves.each_ref().map(|half| {
        let mut hasher = half.build_hasher();
        for cell in key {
            (discriminant(cell), cell).hash(&mut hasher);
        }
        u128::from(hasher.finish())
    });
    high << 64 | low
}

fn passing_rows(
    filter: Option<&(Filter, Vec<usize>)>,
    batch: &RecordBatch,
) -> Result<Option<BooleanArray>> {
    let test = |(filter, places): &(Filter, Vec<usize>)| {
        filter.test(&batch.project(places).map_err(unreadable)?)
    };
    filter.map(test).transpose()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_null_and_a_zero_byte_have_different_digests() {
        let halves = [RandomState::new(), RandomState::new()];
        let text = |text: &str| Value::Text(text.into());
        assert_ne!(
            digest(&halves, &[text("\0"), Value::Null, text("")]),
            digest(&halves, &[Value::Null, text(""), text("\0")])
        );
    }
}
