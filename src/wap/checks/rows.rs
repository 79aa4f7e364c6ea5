//! The ways of reading a dataset that the checks share.

use std::sync::Arc;

use arrow::array::RecordBatch;
use chrono_tz::Tz;
use tokio_util::sync::CancellationToken;

use super::Row;
use crate::arrow::{cell, column};
use crate::lake::{Dataset, not_found, stoppable, stopped};
use crate::model::{Match, Result, find_name};

pub(super) fn find_column(dataset: &dyn Dataset, name: &str) -> Result<usize> {
    let names = dataset.column_names();
    let names = names.iter().map(String::as_str);
    if let Match::One(at) = find_name(name, names.clone()) {
        return Ok(at);
    }
    let message = format!("the table has no column {name}");
    Err(not_found(message, name, names))
}

pub(super) fn shown(rows: &RecordBatch, at: usize, zone: Tz) -> Row {
    let cells = rows.schema_ref().fields().iter().zip(rows.columns());
    let cells = cells.map(|(field, array)| cell(&column(field, zone), array, at));
    cells.map(|value| value.shown()).collect()
}

/// The batches of one part, until `stop`.
pub(super) fn batches(
    dataset: &dyn Dataset,
    part: usize,
    columns: &[usize],
    stop: &CancellationToken,
) -> Result<impl Iterator<Item = Result<RecordBatch>>> {
    let unless_stopped = |rows| match stop.is_cancelled() {
        true => Err(stopped()),
        false => rows,
    };
    Ok(dataset.read(part, columns)?.map(unless_stopped))
}

/// Reads only the parts whose length is not on record.
pub(super) async fn count(dataset: Arc<dyn Dataset>) -> Result<u64> {
    stoppable(move |stop| {
        let length = |part| match dataset.rows(part) {
            Some(rows) => Ok(rows),
            None => batches(&*dataset, part, &[], stop)?
                .map(|rows| Ok(rows?.num_rows() as u64))
                .sum(),
        };
        (0..dataset.parts()).map(length).sum()
    })
    .await
}
