//! All that is settled about a run before any row is read.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use tokio_util::sync::CancellationToken;

use super::Input;
use super::local::codec::{Codec, Form, Likeness};
use super::local::crew::Crew;
use super::local::keys::KeyCodec;
use crate::compare::{Latest, Options, RowLayout, Studies};
use crate::connect::TableInfo;
use crate::lake::{Dataset, Filter};
use crate::model::{Error, ErrorKind, Result, Side, Sides};

pub(super) struct Plan {
    pub layout: RowLayout,
    pub readers: Sides<Reader>,
    /// For each compared cell.
    pub likeness: Vec<Likeness>,
    /// An error may quote a masked value.
    pub hides_errors: bool,
    pub samples: usize,
    pub threads: Option<usize>,
}

/// One side's dataset, and how its cells are read.
pub(super) struct Reader {
    side: Side,
    pub dataset: Arc<dyn Dataset>,
    /// For each compared cell.
    pub codecs: Vec<Codec>,
    key_width: usize,
    pub own_filter: Option<Filter>,
    pub shared_filter: Option<Filter>,
}

impl Plan {
    /// It blocks, to look at the values of some columns and to rank a log.
    pub(super) fn new(
        inputs: &Sides<Input>,
        options: &Options,
        stop: &CancellationToken,
    ) -> Result<Self> {
        let describe = |side: Side| {
            describe(&inputs[side])
                .map(Arc::new)
                .map_err(|it| it.at(side))
        };
        let mut tables = Sides::new(describe(Side::Source)?, describe(Side::Target)?);
        let dataset = |table: &TableInfo| {
            table
                .dataset()
                .ok_or_else(|| Error::invalid("no dataset was opened"))
        };
        let hides_errors =
            Sides::from_fn(|side| options.hides_errors(&inputs[side].options, false));
        let mut studies = Studies::new(&RowLayout::new(&tables, true, options)?);
        for side in Studies::TURNS {
            let read = studies.read_dataset(side, &*dataset(&tables[side])?, stop);
            read.map_err(|error| error.screened(hides_errors[side]).at(side))?;
        }
        tables = studies.settle(tables)?;
        let layout = RowLayout::new(&tables, true, options)?;
        let (mut codecs, mut likeness) = (Sides::<Vec<Codec>>::default(), Vec::new());
        let datasets = Sides::new(dataset(&tables.source)?, dataset(&tables.target)?);
        for (at, rule) in layout.compared_rules().iter().enumerate() {
            let codec = |side: Side| {
                let (column, schema) = (&layout.columns[at][side], datasets[side].schema());
                let index = column
                    .place_in(&*datasets[side])
                    .map_err(|it| it.at(side))?;
                Result::<_>::Ok(Codec::new(index, column, schema.field(index).data_type()))
            };
            let mut pair = Sides::new(codec(Side::Source)?, codec(Side::Target)?);
            let mut alike = Codec::pair(&mut pair, rule);
            // Keys meet by their cells alone, so those must tell all.
            if at < layout.key_width && alike != Likeness::Identity {
                (pair.source.form, pair.target.form) = (Form::Values, Form::Values);
                alike = Likeness::Identity;
            }
            codecs.source.push(pair.source);
            codecs.target.push(pair.target);
            likeness.push(alike);
        }
        let reader = |side: Side, codecs: Vec<Codec>| {
            let input = &inputs[side];
            let filter = |sql: &Option<String>| {
                (sql.as_deref().filter(|sql| !sql.trim().is_empty()))
                    .map(|sql| Filter::new(sql, &input.dataset.schema(), input.zone))
                    .transpose()
                    .map_err(|error| error.at(side))
            };
            let (own_filter, mut table) = (
                filter(&input.options.filter)?,
                TableInfo::clone(&tables[side]),
            );
            let filtered_by = own_filter
                .iter()
                .flat_map(|it| it.columns().iter().copied());
            let content = Vec::from_iter(codecs.iter().map(|it| it.index).chain(filtered_by));
            let key = &layout.fields(side)[..layout.key_width];
            Latest::apply(&mut table, key, Some(&content), stop)
                .map_err(|it| it.screened(hides_errors[side]).at(side))?;
            Ok(Reader {
                side,
                dataset: dataset(&table)?,
                codecs,
                key_width: layout.key_width,
                own_filter,
                shared_filter: filter(&options.filter)?,
            })
        };
        Ok(Self {
            readers: Sides::new(
                reader(Side::Source, codecs.source)?,
                reader(Side::Target, codecs.target)?,
            ),
            layout,
            likeness,
            hides_errors: hides_errors.source || hides_errors.target,
            samples: options.samples(),
            threads: options.threads,
        })
    }

    /// The compared cells outside the key.
    pub(super) fn values(&self) -> Range<usize> {
        self.layout.key_width..self.layout.compared_width
    }

    /// The rows of both sides, if both know theirs.
    pub(super) fn rows(&self) -> Option<u64> {
        let readers = self.readers.iter();
        readers.map(|reader| reader.dataset.total_rows()).sum()
    }

    pub(super) fn notes(&self) -> Vec<String> {
        let mut notes = self.layout.notes();
        for side in Side::BOTH {
            let own = self.readers[side].dataset.notes();
            notes.extend(own.iter().map(|note| format!("{side}: {note}")));
        }
        notes
    }
}

fn describe(input: &Input) -> Result<TableInfo> {
    let mut table = TableInfo::of_dataset(Arc::clone(&input.dataset), input.zone);
    let computed = match input.options.sql() {
        sql if sql.is_empty() => Vec::new(),
        sql => table.compute(&sql)?,
    };
    table.reshaped(&input.options, computed)
}

impl Reader {
    pub(super) fn key(&self) -> KeyCodec<'_> {
        KeyCodec(&self.codecs[..self.key_width])
    }

    /// Hands on each batch of these columns of one part, and returns how many rows it has.
    pub(super) fn read(
        &self,
        crew: &Crew,
        (part, expected): (usize, Option<u64>),
        columns: &[usize],
        mut take: impl FnMut(&RecordBatch) -> Result<()>,
    ) -> Result<u64> {
        let mut read = || {
            let mut rows = 0;
            for batch in self.dataset.read(part, columns)? {
                let batch = batch?;
                crew.check()?;
                rows += batch.num_rows() as u64;
                if expected.is_some_and(|expected| rows > expected) {
                    break;
                }
                slices(&batch).try_for_each(|slice| take(&slice))?;
            }
            if expected.is_some_and(|expected| rows != expected) {
                let label = self.dataset.label();
                let message = format!("{label} is corrupt, or changed while it was read");
                return Err(Error::new(ErrorKind::Io, message));
            }
            Ok(rows)
        };
        read().map_err(|error| error.at(self.side))
    }
}

/// Rows that share one long value from a dictionary take no room until they are copied.
fn slices(batch: &RecordBatch) -> impl Iterator<Item = RecordBatch> {
    const COPIED_BYTES: usize = 16 << 20;
    let copied =
        |column: &ArrayRef| match (column.as_string_view_opt(), column.as_binary_view_opt()) {
            (Some(text), _) => text.total_buffer_bytes_used(),
            (_, Some(bytes)) => bytes.total_buffer_bytes_used(),
            _ => 0,
        };
    let rows = batch.num_rows();
    let bytes: usize = batch.columns().iter().map(copied).sum();
    let step = rows.div_ceil(bytes / COPIED_BYTES + 1).max(1);
    (0..rows)
        .step_by(step)
        .map(move |from| batch.slice(from, step.min(rows - from)))
}

#[cfg(test)]
mod tests {
    use arrow::array::{StringViewArray, UInt32Array};

    use super::*;

    #[test]
    fn a_batch_that_repeats_a_long_value_is_handed_on_in_slices() {
        let value = StringViewArray::from(vec!["x".repeat(1 << 20)]);
        let repeated = arrow::compute::take(&value, &UInt32Array::from(vec![0; 100]), None);
        let batch = RecordBatch::try_from_iter([("v", repeated.unwrap())]).unwrap();
        let lengths = Vec::from_iter(slices(&batch).map(|slice| slice.num_rows()));
        assert_eq!(lengths.iter().sum::<usize>(), 100);
        assert!(lengths.iter().all(|rows| *rows <= 16), "{lengths:?}");
    }
}
