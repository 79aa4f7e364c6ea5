//! A dataset that is a change log, cut down to each key's latest row.

use std::cmp::Ordering;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use arrow::array::{BooleanArray, BooleanBufferBuilder, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::SchemaRef;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::{Keyed, Sorter};
use crate::arrow::{cell, column};
use crate::connect::{Field, TableInfo};
use crate::lake::{Batches, Bounds, Dataset, stopped, unreadable};
use crate::model::{Conversion, LogOrder, Result, Row, Value};

pub(crate) struct Latest {
    log: Arc<dyn Dataset>,
    /// For each part, which of its rows count.
    kept: Vec<BooleanArray>,
}

/// One row of the log. Its cells are the key, a digest of its content, and the values that order it.
#[derive(Serialize, Deserialize)]
struct Entry {
    cells: Row,
    part: usize,
    row: usize,
}

impl Keyed for Entry {
    fn key(&self) -> &[Value] {
        &self.cells
    }

    fn weight(&self) -> usize {
        size_of::<Self>() + Value::weight(&self.cells)
    }
}

impl Latest {
    /// Makes the table read only its latest rows, if it is a dataset and a log. It blocks.
    ///
    /// Rows that tie all stay, except those that are the same in the dataset's columns `content`.
    pub(crate) fn apply(
        table: &mut TableInfo,
        key: &[Field],
        content: Option<&[usize]>,
        stop: &CancellationToken,
    ) -> Result<()> {
        let Some(log) = table.dataset().filter(|_| table.is_log()) else {
            return Ok(());
        };
        let (mut kept, mut entries) = (Vec::new(), Sorter::default());
        let (schema, hasher) = (log.schema(), RandomState::new());
        let held = content
            .unwrap_or_default()
            .iter()
            .map(|at| Ok((*at, column(schema.field(*at), chrono_tz::UTC))));
        let named = key
            .iter()
            .map(|field| &field.column)
            .chain(&table.latest_by);
        let named = named.map(|column| Ok((column.place_in(&*log)?, column.clone())));
        let mut read = IndexSet::new();
        let columns = named
            .chain(held)
            .map(|it: Result<_>| it.map(|(at, column)| (read.insert_full(at).0, column)));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let width = key.len() + table.latest_by.len();
        let mut orders = vec![LogOrder::default(); table.latest_by.len()];
        for part in 0..log.parts() {
            let mut flags = BooleanBufferBuilder::new(0);
            for rows in log.read(part, &Vec::from_iter(read.iter().copied()))? {
                let rows = rows.and_then(|it| {
                    if stop.is_cancelled() {
                        Err(stopped())
                    } else {
                        Ok(it)
                    }
                })?;
                for at in 0..rows.num_rows() {
                    let values = columns.iter().enumerate().map(|(place, (array, column))| {
                        let value = cell(column, rows.column(*array), at);
                        match key.get(place) {
                            Some(field) => Conversion::convert(field.conversion.as_ref(), value),
                            None if place < width => {
                                orders[place - key.len()].see(column, &value);
                                value
                            }
                            None => value,
                        }
                    });
                    let (mut cells, row) = (Vec::from_iter(values), flags.len() + at);
                    let digest = hasher.hash_one((
                        cells.split_off(width),
                        content.is_none().then_some((part, row)),
                    ));
                    cells.insert(key.len(), Value::Int(digest as i64));
                    entries.push(Entry { cells, part, row })?;
                }
                flags.append_n(rows.num_rows(), false);
            }
            kept.push(flags);
        }
        let (mut entries, mut highest) = (entries.sorted()?, Vec::<Entry>::new());
        let ranks = key.len() + 1..;
        while let Some(mut entry) = entries.next()? {
            let ordering = table.latest_by.iter().zip(&orders);
            for (cell, (column, order)) in entry.cells[ranks.clone()].iter_mut().zip(ordering) {
                *cell = order.rank(column, cell)?;
            }
            match highest.last().map(|last| &last.cells) {
                Some(last) if *last == entry.cells => continue,
                Some(last) if last[..key.len()] == entry.cells[..key.len()] => {
                    match entry.cells[ranks.clone()].cmp(&last[ranks.clone()]) {
                        Ordering::Less => continue,
                        Ordering::Equal => {}
                        Ordering::Greater => {
                            (highest.drain(..)).for_each(|it| kept[it.part].set_bit(it.row, false))
                        }
                    }
                }
                _ => highest.clear(),
            }
            kept[entry.part].set_bit(entry.row, true);
            highest.push(entry);
        }
        let kept = kept.iter_mut().map(|flags| flags.finish().into()).collect();
        table.replace_dataset(Arc::new(Self { log, kept }))
    }
}

impl Dataset for Latest {
    fn label(&self) -> &str {
        self.log.label()
    }

    fn schema(&self) -> SchemaRef {
        self.log.schema()
    }

    fn notes(&self) -> Vec<String> {
        self.log.notes()
    }

    fn parts(&self) -> usize {
        self.log.parts()
    }

    fn rows(&self, part: usize) -> Option<u64> {
        Some(self.kept[part].true_count() as u64)
    }

    fn bounds(&self, part: usize, column: usize) -> Option<Bounds> {
        self.log.bounds(part, column)
    }

    fn read(&self, part: usize, columns: &[usize]) -> Result<Batches> {
        let mut rest = self.kept[part].clone();
        let cut = move |rows: Result<RecordBatch>| {
            let rows = rows?;
            let after = rest.len().checked_sub(rows.num_rows());
            let after = after.ok_or_else(|| unreadable("the log changed while it was read"))?;
            let kept = rest.slice(0, rows.num_rows());
            rest = rest.slice(rows.num_rows(), after);
            filter_record_batch(&rows, &kept).map_err(unreadable)
        };
        Ok(Box::new(self.log.read(part, columns)?.map(cut)))
    }
}
