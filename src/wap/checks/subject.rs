//! What the checks look at, and the ways of reading it that they share.

use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use chrono_tz::Tz;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::Row;
use crate::config::Audit;
use crate::connect::Database;
use crate::lake::iceberg::{Scan, State, Table};
use crate::lake::{self, Catalog, Dataset, blocking};
use crate::model::{Error, ErrorKind, Match, Result, find_name, nearest};
use crate::wap::candidate::Candidate;
use crate::wap::{Auditor, Write};

pub(in crate::wap) struct Subject<'a> {
    pub(super) auditor: &'a Auditor<'a>,
    pub(super) audit: &'a Audit,
    pub(super) write: &'a Write,
    pub(super) candidate: &'a Candidate,
    pub(super) tables: Arc<Tables>,
}

/// The tables that a query may name. Each is opened when a check first needs its rows.
pub(super) struct Tables {
    pub table: Table,
    staged: (State, OnceCell<Scan>),
    published: (State, OnceCell<Scan>),
}

impl<'a> Subject<'a> {
    pub(in crate::wap) fn new(
        auditor: &'a Auditor<'a>,
        audit: &'a Audit,
        write: &'a Write,
        table: &Table,
        candidate: &'a Candidate,
    ) -> Self {
        let tables = Arc::new(Tables {
            table: table.clone(),
            staged: (candidate.state.clone(), OnceCell::new()),
            published: (candidate.published.clone(), OnceCell::new()),
        });
        Self {
            auditor,
            audit,
            write,
            candidate,
            tables,
        }
    }

    pub(super) fn database(&self) -> &Database {
        &self.auditor.config.connections[&self.audit.connection].database
    }

    pub(super) fn zone(&self) -> Tz {
        self.database().zone()
    }
}

impl Tables {
    pub(super) async fn staged(&self) -> Result<Scan> {
        self.scan("staged", &self.staged).await
    }

    pub(super) async fn published(&self) -> Result<Scan> {
        self.scan("published", &self.published).await
    }

    async fn scan(&self, label: &str, (state, scan): &(State, OnceCell<Scan>)) -> Result<Scan> {
        let schema = self.table.metadata.current_schema_id;
        let open = || Scan::new(label, &self.table, state, schema);
        scan.get_or_try_init(open).await.cloned()
    }
}

#[async_trait]
impl Catalog for Tables {
    async fn names(&self) -> Result<Vec<String>> {
        Ok(["staged", "published", "added"].map(String::from).into())
    }

    async fn open(&self, name: &str) -> Result<Arc<dyn Dataset>> {
        Ok(Arc::new(match name {
            "staged" => self.staged().await?,
            "published" => self.published().await?,
            "added" => self.staged().await?.beyond(&self.published().await?),
            _ => {
                return Err(Error::new(
                    ErrorKind::NotFound,
                    format!("there is no table {name}; the tables are staged, published and added"),
                ));
            }
        }))
    }
}

pub(super) fn column_names(dataset: &dyn Dataset) -> Vec<String> {
    let schema = dataset.schema();
    schema.fields().iter().map(|it| it.name().clone()).collect()
}

pub(super) fn find_column(dataset: &dyn Dataset, name: &str) -> Result<usize> {
    let names = column_names(dataset);
    let names = names.iter().map(String::as_str);
    if let Match::One(at) = find_name(name, names.clone()) {
        return Ok(at);
    }
    let hint = nearest(name, names).map(|near| format!("; did you mean {near}?"));
    let message = format!("the table has no column {name}{}", hint.unwrap_or_default());
    Err(Error::new(ErrorKind::NotFound, message))
}

pub(super) fn shown(rows: &RecordBatch, at: usize, zone: Tz) -> Row {
    let cells = rows.schema_ref().fields().iter().zip(rows.columns());
    let cells = cells
        .map(|(field, array)| crate::arrow::cell(&crate::arrow::column(field, zone), array, at));
    cells.map(|value| value.shown()).collect()
}

/// Runs work that blocks. Its token is cancelled if the check is given up.
pub(super) async fn in_background<T: Send + 'static>(
    work: impl FnOnce(&CancellationToken) -> Result<T> + Send + 'static,
) -> Result<T> {
    let stop = CancellationToken::new();
    let _stop_when_dropped = stop.clone().drop_guard();
    blocking(move || work(&stop)).await
}

/// The batches of one part, until `stop`.
pub(super) fn batches(
    dataset: &dyn Dataset,
    part: usize,
    columns: &[usize],
    stop: &CancellationToken,
) -> Result<impl Iterator<Item = Result<RecordBatch>>> {
    let unless_stopped = |rows| match stop.is_cancelled() {
        true => Err(lake::stopped()),
        false => rows,
    };
    Ok(dataset.read(part, columns)?.map(unless_stopped))
}

/// Reads only the parts whose length is not on record.
pub(super) async fn count(dataset: Arc<dyn Dataset>) -> Result<u64> {
    in_background(move |stop| {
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
