//! pandas' index. If it is a range of integers, pandas stores only its ends, in the footer.

use std::sync::Arc;

use arrow::array::Int64Array;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use serde::Deserialize;

use super::{ParquetFile, entry};
use crate::lake::dataset::{batch, project};
use crate::lake::{Batches, Bounds, Dataset};
use crate::model::Result;

#[derive(Clone, Deserialize)]
struct RangeIndex {
    name: String,
    start: i64,
    stop: i64,
    step: i64,
}

impl RangeIndex {
    /// An index without a name only numbers the rows, and is no column.
    fn of(file: &ParquetFile) -> Option<Self> {
        let frame: serde_json::Value =
            serde_json::from_str(entry(file.metadata(), "pandas")?).ok()?;
        let index = Self::deserialize(frame.get("index_columns")?.get(0)?).ok()?;
        file.schema.index_of(&index.name).is_err().then_some(index)
    }

    fn len(&self) -> Option<u64> {
        let span =
            (i128::from(self.stop) - i128::from(self.start)) * i128::from(self.step.signum());
        let span = u64::try_from(span.max(0)).ok()?;
        (self.step != 0).then(|| span.div_ceil(self.step.unsigned_abs()))
    }

    /// The value lies between the ends, so wrapping gives it exactly.
    fn at(&self, row: u64) -> i64 {
        self.start.wrapping_add(self.step.wrapping_mul(row as i64))
    }
}

/// A file, with the index as its last column.
struct Frame {
    file: ParquetFile,
    index: Option<RangeIndex>,
    schema: SchemaRef,
    notes: Vec<String>,
}

pub(in crate::lake) fn with_pandas_index(file: ParquetFile) -> Arc<dyn Dataset> {
    let mut fields = file.schema.fields().to_vec();
    let unnamed = fields.iter().map(|field| field.name());
    let unnamed = unnamed.filter(|name| name.starts_with("__index_level_"));
    let mut notes = Vec::from_iter(unnamed.map(|name| {
        format!(
            "{name} is an index that pandas wrote; ignore the column if it only numbers the rows"
        )
    }));
    let mut index = RangeIndex::of(&file);
    // A tool that filters or splits a file keeps its metadata. pandas then drops the index too.
    if let Some(stale) = index.take_if(|index| index.len() != file.total_rows()) {
        notes.push(format!(
            "pandas' index {} is left out, since its range is not as long as the file",
            stale.name
        ));
    }
    let column = |index: &RangeIndex| Arc::new(Field::new(&index.name, DataType::Int64, false));
    fields.extend(index.as_ref().map(column));
    Arc::new(Frame {
        file,
        index,
        schema: Arc::new(Schema::new(fields)),
        notes,
    })
}

impl Dataset for Frame {
    fn label(&self) -> &str {
        self.file.label()
    }

    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }

    fn parts(&self) -> usize {
        self.file.parts()
    }

    fn rows(&self, part: usize) -> Option<u64> {
        self.file.rows(part)
    }

    fn read(&self, part: usize, columns: &[usize]) -> Result<Batches> {
        let last = self.file.schema.fields().len();
        let Some(index) = self.index.clone().filter(|_| columns.contains(&last)) else {
            return self.file.read(part, columns);
        };
        let (schema, columns) = (project(&self.schema, columns)?, columns.to_vec());
        let stored = Vec::from_iter(columns.iter().copied().filter(|at| *at != last));
        let mut end: u64 = (0..part).filter_map(|before| self.rows(before)).sum();
        Ok(Box::new(self.file.read(part, &stored)?.map(move |read| {
            let (_, mut arrays, rows) = read?.into_parts();
            let start = end;
            end += rows as u64;
            let values = Arc::new(Int64Array::from_iter_values(
                (start..end).map(|row| index.at(row)),
            ));
            for at in (0..columns.len()).filter(|at| columns[*at] == last) {
                arrays.insert(at, values.clone());
            }
            batch(&schema, arrays, rows)
        })))
    }

    fn bounds(&self, part: usize, column: usize) -> Option<Bounds> {
        let is_stored = column < self.file.schema.fields().len();
        is_stored.then(|| self.file.bounds(part, column))?
    }
}
