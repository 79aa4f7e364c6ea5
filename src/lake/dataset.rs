//! Rows in columnar form, and the places that have them by name.

use std::any::Any;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;

use super::{Bounds, Properties};
use crate::model::{Error, ErrorKind, Result, nearest};
use crate::secret::{PasswordSource, Secret};

/// The most rows in a batch.
pub(crate) const BATCH_ROWS: usize = 8192;

/// The rows of one part, in order. Two reads may cut them into batches differently.
pub(crate) type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// A table that stands still: every read gives the same rows in the same order, or fails.
pub(crate) trait Dataset: Send + Sync {
    /// What messages call it. It holds no secret.
    fn label(&self) -> &str;

    fn schema(&self) -> SchemaRef;

    /// What a report should say about how it was read.
    fn notes(&self) -> Vec<String> {
        Vec::new()
    }

    /// The number of parts, such as row groups, that can be read on their own.
    fn parts(&self) -> usize;

    /// The exact number of rows in a part, if that is known without reading it.
    fn rows(&self, part: usize) -> Option<u64>;

    /// Reads these columns of a part, in the order given. It blocks, and so does the iterator.
    fn read(&self, part: usize, columns: &[usize]) -> Result<Batches>;

    /// What is on record of a column in this part. It reads nothing.
    fn bounds(&self, _part: usize, _column: usize) -> Option<Bounds> {
        None
    }

    /// How its files are read, and a text for each part. Where another snapshot has both the same, it has the same rows.
    fn files(&self) -> Option<(serde_json::Value, Vec<String>)> {
        None
    }

    fn column_names(&self) -> Vec<String> {
        let schema = self.schema();
        schema.fields().iter().map(|it| it.name().clone()).collect()
    }

    fn total_rows(&self) -> Option<u64> {
        (0..self.parts()).map(|part| self.rows(part)).sum()
    }
}

impl fmt::Debug for dyn Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Dataset").field(&self.label()).finish()
    }
}

/// A place that has datasets by name.
#[async_trait]
pub(crate) trait Catalog: Any + Send + Sync {
    async fn tables(&self) -> Result<Vec<Entry>> {
        Ok(Vec::new())
    }

    /// A text that stays the same only while the dataset does.
    async fn version(&self, _name: &str) -> Result<Option<String>> {
        Ok(None)
    }

    /// The dataset as it is now.
    async fn open(&self, name: &str) -> Result<Arc<dyn Dataset>>;
}

/// A table in a [`Catalog`].
pub(crate) struct Entry {
    /// Empty in a folder.
    pub namespace: String,
    pub name: String,
    /// What [`Catalog::open`] takes for it, and finds without a search.
    pub written: String,
    /// False for a file in some other format.
    pub is_table: bool,
}

/// The settings of a connection, as a [`Catalog`] needs them.
#[derive(Clone, Debug)]
pub(crate) struct Endpoint {
    /// The URL as it was typed, without its secrets.
    pub url: String,
    pub password: Option<Secret>,
    pub password_source: Option<PasswordSource>,
    /// All parameters of the URL, the secret ones too.
    pub parameters: Properties,
    pub base_dir: PathBuf,
    pub timeout: Duration,
}

impl Endpoint {
    /// A rotated password needs no restart. This is asked for each request, which is too often to run a command.
    pub(crate) async fn current_password(&self) -> Result<Option<Secret>> {
        match &self.password_source {
            Some(source) => source.read(Duration::from_secs(10)).await.map(Some),
            None => Ok(self.password.clone()),
        }
    }
}

/// A batch that knows its length even if it has no column.
pub(super) fn batch(
    schema: &SchemaRef,
    columns: Vec<ArrayRef>,
    rows: usize,
) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options).map_err(unreadable)
}

pub(super) fn project(schema: &SchemaRef, columns: &[usize]) -> Result<SchemaRef> {
    schema.project(columns).map(Arc::new).map_err(unreadable)
}

/// The lengths of the batches that so many rows fill.
pub(super) fn batch_lengths(rows: u64) -> impl Iterator<Item = usize> {
    (0..rows)
        .step_by(BATCH_ROWS)
        .map(move |start| (rows - start).min(BATCH_ROWS as u64) as usize)
}

/// Adds to `message` the one of the `known` names that `name` may be a misspelling of.
pub(crate) fn not_found<'a>(
    mut message: String,
    name: &str,
    known: impl Iterator<Item = &'a str>,
) -> Error {
    if let Some(near) = nearest(name, known) {
        message += &format!("; did you mean {near}?");
    }
    Error::new(ErrorKind::NotFound, message)
}

pub(crate) fn stopped() -> Error {
    Error::new(ErrorKind::Interrupted, "the comparison was stopped")
}

pub(crate) fn unreadable(cause: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Query, cause.to_string())
}
