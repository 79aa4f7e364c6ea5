//! Going through a dataset for the rows that a selection asks for. It blocks.

use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::mem::discriminant;
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use hashbrown::HashSet;
use tokio_util::sync::CancellationToken;

use super::opened::Opened;
use super::parts::{KeyBounds, Window};
use crate::arrow::{Packing, cell};
use crate::connect::{KeyHashes, RowSink, Scan, Selection, Slice, local};
use crate::lake::{Dataset, Filter, stopped, unreadable};
use crate::model::{Conversion, Result, Row, Value};

/// The most keys that are held while looking for rows that share one. More take further passes.
const MOST_KEYS: usize = if cfg!(test) { 4 } else { 3_500_000 };

pub(super) struct Reading {
    dataset: Arc<dyn Dataset>,
    scan: Scan,
    /// Those that may hold a selected row.
    pub parts: Vec<usize>,
    /// Those that only the shared filter or the window rules out.
    narrowed_out: Vec<usize>,
    /// The dataset's columns that are read. All that follows refers to places in this list.
    columns: Vec<usize>,
    fields: Vec<usize>,
    own_filter: Option<(Filter, Vec<usize>)>,
    shared_filter: Option<(Filter, Vec<usize>)>,
    window: Option<(usize, Window)>,
    keys: Option<HashSet<Row>>,
    key_hashes: Option<KeyHashes>,
    null_keys: bool,
    left_out: bool,
    limit: u64,
    pub stop: CancellationToken,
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
        let window = scan.updated_since.as_ref().filter(|_| is_narrowed);
        let window = window
            .map(|it| Window::new(&*opened.dataset, it))
            .transpose()?;
        let window = window.map(|it| (columns.insert_full(it.at).0, it));
        let fields = scan
            .fields
            .iter()
            .map(|field| field.column.place_in(&*opened.dataset));
        let fields = fields.map(|at| Ok(columns.insert_full(at?).0));
        let mut reading = Self {
            fields: fields.collect::<Result<_>>()?,
            columns: columns.into_iter().collect(),
            dataset: Arc::clone(&opened.dataset),
            scan: scan.clone(),
            parts: Vec::new(),
            narrowed_out: Vec::new(),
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
        };
        let parts = opened.within(selection.slice.unwrap_or(&Slice::default()));
        (reading.parts, reading.narrowed_out) = reading.prune(parts);
        Ok(reading)
    }

    fn prune(&self, parts: impl Iterator<Item = usize>) -> (Vec<usize>, Vec<usize>) {
        let wanted = Vec::from_iter((0..self.scan.key_width).map(|at| {
            let mut values =
                Vec::from_iter(self.keys.iter().flatten().filter_map(|key| key.get(at)));
            values.sort_unstable();
            values
        }));
        let may_have_key = |part: &usize| {
            let in_range = |at, known: KeyBounds| at > 0 || known.may_lie(&self.scan.between);
            (self.scan.between.is_everything() || self.all_key_bounds(*part, in_range))
                && (self.keys.is_none()
                    || self.all_key_bounds(*part, |at, known| known.may_hold_any(&wanted[at])))
        };
        let may_pass = |filter: &Option<(Filter, _)>, part: usize| {
            let bounds = |column| self.dataset.bounds(part, column);
            filter
                .as_ref()
                .is_none_or(|(filter, _)| filter.may_pass(bounds))
        };
        let is_recent = |part: usize| {
            (self.window.as_ref())
                .is_none_or(|(_, it)| it.may_hold(self.dataset.bounds(part, it.at)))
        };
        (parts.filter(may_have_key))
            .filter(|part| may_pass(&self.own_filter, *part))
            .partition(|part| is_recent(*part) && may_pass(&self.shared_filter, *part))
    }

    /// Whether a test holds for each of the key's columns whose bounds are known.
    fn all_key_bounds(&self, part: usize, test: impl Fn(usize, KeyBounds) -> bool) -> bool {
        (self.scan.key().iter().zip(&self.fields).enumerate()).all(|(at, (field, place))| {
            let bounds = self.dataset.bounds(part, self.columns[*place]);
            (bounds.and_then(|it| KeyBounds::new(field, it))).is_none_or(|known| test(at, known))
        })
    }

    pub(super) fn send(&self, sink: &mut RowSink) -> Result<()> {
        sink.leave_converting_to_the_sender();
        let mut send = |batch: &RecordBatch, wanted: &BooleanBuffer| {
            let columns = self.scan.fields.iter().zip(&self.fields);
            let mut columns = Vec::from_iter(columns.map(|(it, at)| {
                Packing::new(&it.column, it.conversion.as_ref(), batch.column(*at))
            }));
            for row in wanted.set_indices() {
                let is_full = sink.pack(|cells| {
                    let before = cells.weight();
                    columns
                        .iter_mut()
                        .for_each(|column| column.pack(row, cells));
                    Ok(cells.weight() - before)
                })?;
                if is_full {
                    futures::executor::block_on(sink.flush())?;
                }
                if sink.received().0 >= self.limit {
                    return Ok(ControlFlow::Break(()));
                }
            }
            Ok(ControlFlow::Continue(()))
        };
        if self.left_out {
            self.each_left_out(&mut send)?;
        } else {
            self.each(&self.parts, |batch, passing| match self.wants_any_key() {
                true => send(batch, passing),
                false => send(
                    batch,
                    &self.with_key(batch, passing, |key| self.is_wanted(key)),
                ),
            })?;
        }
        futures::executor::block_on(sink.flush())
    }

    fn wants_any_key(&self) -> bool {
        self.keys.is_none()
            && self.key_hashes.is_none()
            && !self.null_keys
            && self.scan.between.is_everything()
    }

    fn is_wanted(&self, key: &[Value]) -> bool {
        let between = &self.scan.between;
        self.keys.as_ref().is_none_or(|keys| keys.contains(key))
            && between.after.as_ref().is_none_or(|after| key[0] > *after)
            && between.up_to.as_ref().is_none_or(|up_to| key[0] <= *up_to)
            && (!self.null_keys || key.iter().any(Value::is_null))
            && (self.key_hashes.as_ref())
                .is_none_or(|hashes| local::is_among(hashes, self.scan.key(), key))
    }

    /// The rows that do not pass, but share their key with one that does. Each round takes the
    /// keys whose digests lie in one range, which shrinks until they fit in memory.
    fn each_left_out(
        &self,
        mut visit: impl FnMut(&RecordBatch, &BooleanBuffer) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let halves = [RandomState::new(), RandomState::new()];
        let mut next = Some(0);
        while let Some(low) = next {
            let (mut high, mut digests) = (u128::MAX, HashSet::new());
            let (mut ends, mut mixed) = (Vec::new(), Vec::new());
            for part in &self.parts {
                self.each(&[*part], |batch, passing| {
                    if passing.count_set_bits() < passing.len() && mixed.last() != Some(part) {
                        mixed.push(*part);
                    }
                    self.with_key(batch, passing, |key| {
                        widen(&mut ends, key);
                        digests.extend(
                            Some(digest(&halves, key)).filter(|it| (low..=high).contains(it)),
                        );
                        if digests.len() > MOST_KEYS {
                            high = low.midpoint(high);
                            digests.retain(|digest| *digest <= high);
                        }
                        true
                    });
                    Ok(ControlFlow::Continue(()))
                })?;
            }
            mixed.extend(&self.narrowed_out);
            mixed.retain(|part| {
                !ends.is_empty()
                    && self.all_key_bounds(*part, |at, known| known.overlaps(ends[at].each_ref()))
            });
            if mixed.is_empty() {
                break;
            }
            self.each(&mixed, |batch, passing| {
                visit(
                    batch,
                    &self.with_key(batch, &!passing, |key| {
                        digests.contains(&digest(&halves, key))
                    }),
                )
            })?;
            next = high.checked_add(1);
        }
        Ok(())
    }

    /// Visits the rows that exist on this side, with those marked that pass the shared filter and the window.
    fn each(
        &self,
        parts: &[usize],
        mut visit: impl FnMut(&RecordBatch, &BooleanBuffer) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        for part in parts {
            for batch in self.dataset.read(*part, &self.columns)? {
                if self.stop.is_cancelled() {
                    return Err(stopped());
                }
                let mut batch = batch?;
                if let Some(exist) = passing_rows(self.own_filter.as_ref(), &batch)? {
                    batch = filter_record_batch(&batch, &exist).map_err(unreadable)?;
                }
                let passing = passing_rows(self.shared_filter.as_ref(), &batch)?;
                let mut passing = passing.map_or_else(
                    || BooleanBuffer::new_set(batch.num_rows()),
                    |it| it.into_parts().0,
                );
                if let Some((at, window)) = &self.window {
                    passing = narrowed(&passing, |row| {
                        window.too_old(batch.column(*at), row).is_none()
                    });
                }
                if visit(&batch, &passing)?.is_break() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// Those of these rows whose key passes a test.
    fn with_key(
        &self,
        batch: &RecordBatch,
        rows: &BooleanBuffer,
        mut test: impl FnMut(&[Value]) -> bool,
    ) -> BooleanBuffer {
        let mut key = Row::new();
        narrowed(rows, |row| {
            key.clear();
            key.extend(self.scan.key().iter().zip(&self.fields).map(|(field, at)| {
                Conversion::convert(
                    field.conversion.as_ref(),
                    cell(&field.column, batch.column(*at), row),
                )
            }));
            test(&key)
        })
    }
}

/// `ends` are the lowest and the highest value of each part of the keys so far.
fn widen(ends: &mut Vec<[Value; 2]>, key: &[Value]) {
    ends.extend(key[ends.len()..].iter().map(|it| [it.clone(), it.clone()]));
    for ([lowest, highest], value) in ends.iter_mut().zip(key) {
        if value < lowest {
            lowest.clone_from(value);
        } else if value > highest {
            highest.clone_from(value);
        }
    }
}

fn narrowed(rows: &BooleanBuffer, mut test: impl FnMut(usize) -> bool) -> BooleanBuffer {
    BooleanBuffer::collect_bool(rows.len(), |row| rows.value(row) && test(row))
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
