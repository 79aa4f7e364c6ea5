//! Several files as one dataset, with the columns of all of them and of their folders' names.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array, new_null_array};
use arrow::compute::take;
use arrow::datatypes::{Field, FieldRef, Schema, SchemaRef};
use indexmap::IndexMap;

use super::partition::{self, Partition, Trusted};
use crate::arrow::untyped_field;
use crate::lake::dataset::{batch, project, unreadable};
use crate::lake::evolve::merge_fields;
use crate::lake::{Batches, Bounds, Dataset, conform};
use crate::model::{Error, Result};

/// A file that is open, and the values of its partition.
pub(super) type Member = (Arc<dyn Dataset>, Partition);

pub(super) struct Union {
    label: String,
    schema: SchemaRef,
    notes: Vec<String>,
    /// Each file, and where each column comes from in it.
    files: Vec<(Arc<dyn Dataset>, Vec<Origin>)>,
    /// A file, and a part of it.
    parts: Vec<(usize, usize)>,
}

#[derive(Clone)]
enum Origin {
    /// With the value that its folder's name has for it, if that must agree.
    Stored(usize, Option<Option<String>>),
    /// An array of one value.
    Partition(ArrayRef),
    Null,
}

/// A column as far as the files so far have it.
struct Merged<'a> {
    field: Field,
    /// The file that gave it its type.
    typed_by: &'a str,
    is_widened: bool,
    /// The number of files that have no value for it.
    lacking: usize,
    /// Some of its values come from a file, and not from a folder's name.
    is_stored: bool,
}

impl<'a> Merged<'a> {
    fn new(field: Field, typed_by: &'a str) -> Self {
        Self {
            field,
            typed_by,
            is_widened: false,
            lacking: 0,
            is_stored: false,
        }
    }
}

impl Union {
    pub(super) fn new(
        label: String,
        members: &[Member],
        trusted: Trusted,
        mut notes: Vec<String>,
    ) -> Result<Self> {
        let mut columns = merge(members)?;
        let mut files = Vec::with_capacity(members.len());
        for (file, partition) in members {
            let stored = file.schema();
            let origin = |(at, column): (usize, &mut Merged)| {
                let field = &mut column.field;
                // Most files have their columns in the same order.
                let is_in_place = stored
                    .fields()
                    .get(at)
                    .is_some_and(|own| own.name() == field.name());
                let own = if is_in_place {
                    Some(at)
                } else {
                    stored.index_of(field.name()).ok()
                };
                let named = partition.iter().rfind(|(name, _)| name == field.name());
                Ok(match (own, named) {
                    (Some(own), named) if named.is_none() || trusted != Trusted::Folders => {
                        column.is_stored = true;
                        let checked = named.filter(|_| trusted == Trusted::Both);
                        Origin::Stored(own, checked.map(|(_, value)| value.clone()))
                    }
                    (_, Some((_, Some(value)))) => Origin::Partition(
                        partition::typed(value, field)
                            .map_err(|error| in_column(error, file.label(), field))?,
                    ),
                    (_, named) => {
                        column.lacking += usize::from(named.is_none());
                        field.set_nullable(true);
                        Origin::Null
                    }
                })
            };
            let origins = columns
                .values_mut()
                .enumerate()
                .map(origin)
                .collect::<Result<_>>()?;
            files.push((Arc::clone(file), origins));
            for note in file.notes() {
                if !notes.contains(&note) {
                    notes.push(note);
                }
            }
        }
        for column in columns.values_mut() {
            if !column.is_stored {
                let metadata = column.field.metadata_mut();
                metadata.insert("rowdrift.partition".to_owned(), "true".to_owned());
            }
            let (name, lacking, all) = (column.field.name(), column.lacking, members.len());
            if lacking > 0 {
                notes.push(format!(
                    "{name} is absent from {lacking} of {all} files, and is NULL in their rows"
                ));
            }
            if column.is_widened {
                notes.push(format!(
                    "{name} has different types in different files, and is read as {}",
                    column.field.data_type()
                ));
            }
        }
        let parts = members
            .iter()
            .enumerate()
            .flat_map(|(at, (file, _))| (0..file.parts()).map(move |part| (at, part)));
        let fields = Vec::from_iter(columns.into_values().map(|column| column.field));
        Ok(Self {
            label,
            schema: Arc::new(Schema::new(fields)),
            notes,
            parts: parts.collect(),
            files,
        })
    }
}

/// The columns in the order in which they first appear, those of partitions last.
fn merge(members: &[Member]) -> Result<IndexMap<String, Merged<'_>>> {
    let mut columns = IndexMap::<String, Merged>::new();
    for (file, _) in members {
        let (schema, label) = (file.schema(), file.label());
        let mut names = HashSet::new();
        for field in schema.fields() {
            let name = field.name();
            if !names.insert(name) {
                return Err(Error::invalid(format!(
                    "{label}: two columns are called {name}"
                )));
            }
            let Some(column) = columns.get_mut(name) else {
                let is_respelt = |other: &&String| {
                    other.eq_ignore_ascii_case(name) && schema.index_of(other).is_err()
                };
                if let Some(other) = columns.keys().find(is_respelt) {
                    return Err(Error::invalid(format!(
                        "{label}: column {name} is called {other} in other files"
                    )));
                }
                columns.insert(name.clone(), Merged::new(Field::clone(field), label));
                continue;
            };
            let (before, now) = (column.field.data_type(), field.data_type());
            let Some(merged) = merge_fields(&column.field, field) else {
                return Err(Error::invalid(format!(
                    "column {name} is {before} in {} and {now} in {label}, and no type holds both",
                    column.typed_by
                )));
            };
            column.is_widened |=
                !before.equals_datatype(now) && !before.is_null() && !now.is_null();
            if merged.data_type() != before {
                column.typed_by = label;
            }
            column.field = merged;
        }
    }
    for (name, _) in members.iter().flat_map(|(_, partition)| partition) {
        if !columns.contains_key(name) {
            columns.insert(name.clone(), Merged::new(untyped_field(name), ""));
        }
    }
    Ok(columns)
}

fn in_column(error: Error, file: &str, field: &Field) -> Error {
    error.at(format!("{file}: column {}", field.name()))
}

impl Dataset for Union {
    fn label(&self) -> &str {
        &self.label
    }

    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }

    fn parts(&self) -> usize {
        self.parts.len()
    }

    fn rows(&self, part: usize) -> Option<u64> {
        let (file, part) = self.parts[part];
        self.files[file].0.rows(part)
    }

    fn read(&self, part: usize, columns: &[usize]) -> Result<Batches> {
        let (file, part) = self.parts[part];
        let (file, origins) = &self.files[file];
        let (file, schema) = (Arc::clone(file), project(&self.schema, columns)?);
        let mut origins = Vec::from_iter(columns.iter().map(|column| origins[*column].clone()));
        let mut stored = Vec::new();
        for origin in &mut origins {
            if let Origin::Stored(at, _) = origin {
                stored.push(std::mem::replace(at, stored.len()));
            }
        }
        Ok(Box::new(file.read(part, &stored)?.map(move |read| {
            let read = read?;
            let rows = read.num_rows();
            let column = |(origin, field): (&Origin, &FieldRef)| match origin {
                Origin::Stored(at, named) => {
                    let failed = |error| in_column(error, file.label(), field);
                    let values = conform(read.column(*at), field.data_type()).map_err(failed)?;
                    if let Some(named) = named {
                        partition::verify(&values, field, named.as_deref()).map_err(failed)?;
                    }
                    Ok(values)
                }
                Origin::Partition(value) => {
                    take(value, &UInt32Array::from_value(0, rows), None).map_err(unreadable)
                }
                Origin::Null => Ok(new_null_array(field.data_type(), rows)),
            };
            let columns = origins.iter().zip(schema.fields()).map(column);
            batch(&schema, columns.collect::<Result<_>>()?, rows)
        })))
    }

    fn bounds(&self, part: usize, column: usize) -> Option<Bounds> {
        let (file, part) = self.parts[part];
        let (file, origins) = &self.files[file];
        let kind = self.schema.field(column).data_type();
        match &origins[column] {
            Origin::Stored(at, _) => {
                let stored = file.bounds(part, *at)?;
                Bounds::new(&stored.ends, kind, stored.may_be_null)
            }
            Origin::Partition(value) => Bounds::of_constant(value, kind),
            Origin::Null => None,
        }
    }
}
