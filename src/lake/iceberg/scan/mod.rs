//! The rows of a snapshot, as a dataset whose parts are its data files.

mod deletes;
mod file;
mod projection;
mod statistics;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::compute::filter_record_batch;
use arrow::datatypes::SchemaRef;
use iceberg::spec::{NameMapping, NestedFieldRef};

use super::{State, Table};
use crate::lake::dataset::{project, unreadable};
use crate::lake::{Batches, Bounds, Dataset};
use crate::model::Result;
use deletes::{Deletes, Index};
use file::{File, Files};

#[derive(Clone)]
pub(crate) struct Scan {
    label: String,
    columns: Vec<NestedFieldRef>,
    mapping: Option<Arc<NameMapping>>,
    schema: SchemaRef,
    parts: Vec<Arc<Part>>,
}

struct Part {
    file: File,
    deletes: Deletes,
}

impl Scan {
    /// Reads the manifests, and no other file yet.
    pub(crate) async fn new(
        label: &str,
        table: &Table,
        state: &State,
        schema: i32,
    ) -> Result<Self> {
        let schema = table.metadata.schema(schema)?;
        let columns = schema.as_struct().fields().to_vec();
        let files = Files::of(table)?;
        let all = state.files(table).await?.into_iter();
        let (data, deletes): (Vec<_>, Vec<_>) = all.partition(|entry| entry.is_data());
        let deletes = deletes.into_iter().map(|entry| files.open(entry));
        let index = Index::new(deletes.collect::<Result<_>>()?, &table.metadata)?;
        let part = |entry| {
            Ok(Arc::new(Part {
                deletes: index.applying_to(&entry)?,
                file: files.open(entry)?,
            }))
        };
        Ok(Self {
            label: label.to_owned(),
            schema: projection::schema(&columns)?,
            columns,
            mapping: files.mapping.clone(),
            parts: data.into_iter().map(part).collect::<Result<_>>()?,
        })
    }

    fn only(&self, keep: impl Fn(&Part) -> bool) -> Self {
        let mut narrowed = self.clone();
        narrowed.parts.retain(|part| keep(part));
        narrowed
    }

    pub(crate) fn path(&self, part: usize) -> &str {
        self.parts[part].file.path()
    }

    /// The rows in the data files that `other` lacks.
    pub(crate) fn beyond(&self, other: &Self) -> Self {
        let theirs: HashSet<&str> = other.parts.iter().map(|part| part.file.path()).collect();
        self.only(|part| !theirs.contains(part.file.path()))
    }

    /// Leaves out the files that `other` has too, with the same deletes.
    pub(crate) fn unlike(&self, other: &Self) -> Self {
        let theirs = other.parts.iter().map(|part| (part.file.path(), part));
        let theirs: HashMap<_, _> = theirs.collect();
        self.only(|part| {
            let twin = theirs.get(part.file.path());
            twin.is_none_or(|twin| twin.deletes.paths() != part.deletes.paths())
        })
    }

    /// Whether the manifest says that this column of a part has no NULL.
    pub(crate) fn has_no_null(&self, part: usize, column: usize) -> bool {
        statistics::has_no_null(&self.parts[part].file, &self.columns[column])
    }

    /// A number that no stored value passes, in a column of integers, dates or timestamps.
    pub(crate) fn upper_bound(&self, part: usize, column: usize) -> Option<i64> {
        let bounds = self.parts[part].file.entry.file().upper_bounds();
        statistics::count(statistics::bound(bounds, &self.columns[column])?)
    }
}

impl Dataset for Scan {
    fn label(&self) -> &str {
        &self.label
    }

    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn parts(&self) -> usize {
        self.parts.len()
    }

    fn rows(&self, part: usize) -> Option<u64> {
        let Part { file, deletes } = &*self.parts[part];
        (deletes.is_empty()).then(|| file.entry.file().record_count())
    }

    fn read(&self, part: usize, columns: &[usize]) -> Result<Batches> {
        let Part { file, deletes } = &*self.parts[part];
        let mut wanted = Vec::from_iter(columns.iter().map(|at| Arc::clone(&self.columns[*at])));
        if deletes.is_empty() {
            return file.read(&wanted, project(&self.schema, columns)?);
        }
        let mut sieve = deletes.sieve(file.path(), &mut wanted)?;
        let shown = Vec::from_iter(0..columns.len());
        let batches = file.read(&wanted, projection::schema(&wanted)?)?;
        let kept = batches.map(move |rows| {
            let rows = rows?;
            let survivors = sieve.survivors(&rows)?;
            let rows = rows.project(&shown).map_err(unreadable)?;
            filter_record_batch(&rows, &survivors).map_err(unreadable)
        });
        Ok(Box::new(kept.filter(|rows| {
            !rows.as_ref().is_ok_and(|rows| rows.num_rows() == 0)
        })))
    }

    fn files(&self) -> Option<(serde_json::Value, Vec<String>)> {
        let file = |part: &Arc<Part>| format!("{} {:?}", part.file.path(), part.deletes.paths());
        // A column that was dropped and added again has another id, and none of the old values.
        let columns = serde_json::to_value((&self.columns, self.mapping.as_deref())).ok()?;
        Some((columns, self.parts.iter().map(file).collect()))
    }

    fn bounds(&self, part: usize, column: usize) -> Option<Bounds> {
        let kind = self.schema.field(column).data_type();
        statistics::bounds(&self.parts[part].file, &self.columns[column], kind)
    }
}
