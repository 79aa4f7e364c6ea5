//! One data file of a table: what the log says of it, and its rows.

use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, BooleanArray, UInt32Array, new_null_array};
use arrow::compute::{filter_record_batch, take};
use delta_kernel::actions::deletion_vector::DeletionVectorDescriptor;

use super::columns::{evolve, find, is_same_name};
use super::log::{self, Added};
use super::scan::Layout;
use super::statistics::{Recorded, Stats};
use super::{deleted, partition};
use crate::lake::dataset::{batch, project};
use crate::lake::{Batches, Bounds, Dataset, Location, Object, ParquetFile, unreadable};
use crate::model::{Error, ErrorKind, Result};

pub(super) struct File {
    object: Object,
    /// The places of the partition columns, and their values unless they are NULL.
    pub partition: Vec<(usize, Option<String>)>,
    /// By the places of their columns.
    recorded: Vec<(usize, Recorded)>,
    /// Deleted ones too.
    stored_rows: Option<u64>,
    deleted: Option<DeletionVectorDescriptor>,
    footer: OnceLock<ParquetFile>,
}

/// Where the values of a column come from.
enum Origin {
    /// Its place among the decoded columns.
    Stored(usize),
    /// An array of one value.
    Constant(ArrayRef),
}

impl File {
    /// Requests nothing.
    pub(super) fn new(added: Added, layout: &Layout) -> Result<Self> {
        let stats = added.stats.as_deref().map(serde_json::from_str);
        let stats: Stats = stats.and_then(Result::ok).unwrap_or_default();
        let name = |at: usize| layout.columns[at].physical_name(layout.mapping);
        let value = |at: &usize| {
            let mut values = added.file_constant_values.partition_values.iter();
            let found = values.find(|(column, _)| is_same_name(column, name(*at)));
            (*at, found.and_then(|(_, value)| value.clone()))
        };
        let recorded =
            |at: usize| Some((at, stats.of(name(at), layout.schema.field(at).data_type())?));
        let location = log::locate(&added.path, &layout.folder, &layout.stores)?;
        Ok(Self {
            object: Object::immutable(location, added.size),
            partition: layout.partitions.iter().map(value).collect(),
            recorded: (0..layout.columns.len()).filter_map(recorded).collect(),
            stored_rows: stats.num_records,
            deleted: added.deletion_vector,
            footer: OnceLock::new(),
        })
    }

    pub(super) fn location(&self) -> &Location {
        &self.object.location
    }

    /// All that decides which rows it gives.
    pub(super) fn identity(&self) -> String {
        let (place, size) = (self.location(), self.object.size);
        format!("{place} {size} {:?} {:?}", self.partition, self.deleted)
    }

    /// Those that are not deleted.
    pub(super) fn rows(&self) -> Option<u64> {
        let deleted = self.deleted.as_ref().map_or(0, |it| it.cardinality);
        self.stored_rows?.checked_sub(deleted.unsigned_abs())
    }

    /// `None` unless the table is partitioned by the column.
    fn partition_value(&self, layout: &Layout, column: usize) -> Option<Result<ArrayRef>> {
        let (_, text) = self.partition.iter().find(|(at, _)| *at == column)?;
        let zone = layout.partition_zone.unwrap_or(chrono_tz::UTC);
        Some(partition::value(
            text.as_deref(),
            layout.schema.field(column).data_type(),
            zone,
        ))
    }

    pub(super) fn bounds(&self, layout: &Layout, column: usize) -> Option<Bounds> {
        let kind = layout.schema.field(column).data_type();
        match self.partition_value(layout, column) {
            Some(value) => Bounds::of_constant(&value.ok()?, kind),
            None => (self.recorded.iter().find(|(at, _)| *at == column)?.1).bounds(kind),
        }
    }

    fn parquet(&self, layout: &Layout) -> Result<&ParquetFile> {
        if let Some(known) = self.footer.get() {
            return Ok(known);
        }
        let parquet = ParquetFile::open(self.object.clone()).map_err(if_gone)?;
        if self.stored_rows.is_some() && self.stored_rows != parquet.total_rows() {
            let cause = "the file does not have as many rows as the Delta log says";
            return Err(unreadable(cause).at(self.location()));
        }
        Ok(self.footer.get_or_init(|| parquet.minding(layout.calendar)))
    }

    /// These columns of the rows that are not deleted. It blocks.
    pub(super) fn read(&self, layout: &Arc<Layout>, columns: &[usize]) -> Result<Batches> {
        let (parquet, place) = (self.parquet(layout)?.clone(), self.location().clone());
        let (stored, schema) = (parquet.schema(), project(&layout.schema, columns)?);
        let in_column = move |error: Error, name: &str| error.at(format!("{place}: column {name}"));
        let (mut origins, mut decoded) = (Vec::new(), Vec::new());
        for (&at, field) in columns.iter().zip(schema.fields()) {
            let failed = |error| in_column(error, field.name());
            let origin = match self.partition_value(layout, at) {
                Some(value) => Origin::Constant(value.map_err(failed)?),
                None => match find(&layout.columns[at], stored.fields(), layout.mapping) {
                    Ok(Some(own)) => {
                        decoded.push(own);
                        Origin::Stored(decoded.len() - 1)
                    }
                    Ok(None) => Origin::Constant(new_null_array(field.data_type(), 1)),
                    Err(error) => return Err(failed(error)),
                },
            };
            origins.push((at, origin));
        }
        let survivors = self.deleted.as_ref().map(|vector| {
            let rows = parquet.total_rows().unwrap_or_default();
            deleted::survivors(vector, rows, &layout.folder, &layout.stores)
                .map_err(|error| error.at(format!("the deletion vector of {}", self.location())))
        });
        let survivors = survivors.transpose()?;

        let groups = (0..parquet.parts()).flat_map(move |group| {
            let failed = |error| Box::new(std::iter::once(Err(error))) as Batches;
            parquet.read(group, &decoded).unwrap_or_else(failed)
        });
        let (layout, mut passed) = (Arc::clone(layout), 0);
        let batches = groups.map(move |read| {
            let mut read = read.map_err(if_gone)?;
            if let Some(survivors) = &survivors {
                let kept = BooleanArray::from(survivors.slice(passed, read.num_rows()));
                passed += read.num_rows();
                read = filter_record_batch(&read, &kept).map_err(unreadable)?;
            }
            let rows = read.num_rows();
            let columns = origins.iter().zip(schema.fields());
            let columns = columns.map(|((at, origin), field)| match origin {
                Origin::Stored(own) => {
                    let kind = &layout.columns[*at].data_type;
                    evolve(read.column(*own), kind, field.data_type(), layout.mapping)
                        .map_err(|error| in_column(error, field.name()))
                }
                Origin::Constant(value) => {
                    take(value, &UInt32Array::from_value(0, rows), None).map_err(unreadable)
                }
            });
            batch(&schema, columns.collect::<Result<_>>()?, rows)
        });
        Ok(Box::new(batches.filter(|rows| {
            !rows.as_ref().is_ok_and(|rows| rows.num_rows() == 0)
        })))
    }
}

fn if_gone(error: Error) -> Error {
    match error.kind() {
        ErrorKind::NotFound => Error::new(
            ErrorKind::Io,
            format!("{error}, though the Delta log lists it; VACUUM removes those of old versions"),
        ),
        _ => error,
    }
}
