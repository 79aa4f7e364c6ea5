//! One data or delete file, read by field ids.

use std::sync::{Arc, OnceLock};

use arrow::array::ArrayRef;
use arrow::datatypes::SchemaRef;
use iceberg::spec::{DataFileFormat, NameMapping, NestedFieldRef, Transform};

use super::projection::{self, Origin};
use crate::lake::dataset::{batch, unreadable};
use crate::lake::iceberg::Table;
use crate::lake::iceberg::state::Entry;
use crate::lake::{Batches, Dataset, Object, ParquetFile, Stores};
use crate::model::Result;

/// What the files of one table share.
#[derive(Clone)]
pub(super) struct Files {
    stores: Stores,
    /// The ids of the columns in files that were written without any.
    pub mapping: Option<Arc<NameMapping>>,
}

pub(super) struct File {
    pub entry: Entry,
    files: Files,
    footer: OnceLock<ParquetFile>,
}

impl Files {
    pub(super) fn of(table: &Table) -> Result<Self> {
        let mapping = table.metadata.property("schema.name-mapping.default");
        let mapping = mapping.map(serde_json::from_str).transpose();
        let malformed = |error| unreadable(format!("the name mapping is malformed: {error}"));
        Ok(Self {
            stores: table.stores().clone(),
            mapping: mapping.map_err(malformed)?.map(Arc::new),
        })
    }

    /// Refuses what cannot be read, and requests nothing.
    pub(super) fn open(&self, entry: Entry) -> Result<File> {
        let refusal = match entry.file().file_format() {
            _ if entry.file().key_metadata().is_some() => "encrypted files",
            DataFileFormat::Parquet => {
                return Ok(File {
                    entry,
                    files: self.clone(),
                    footer: OnceLock::new(),
                });
            }
            DataFileFormat::Puffin => "deletion vectors",
            DataFileFormat::Avro => "Avro files",
            DataFileFormat::Orc => "ORC files",
        };
        Err(unreadable(format!("{refusal} cannot be read, only plain Parquet")).at(entry.path()))
    }
}

impl File {
    pub(super) fn path(&self) -> &str {
        self.entry.path()
    }

    fn parquet(&self) -> Result<&ParquetFile> {
        if let Some(known) = self.footer.get() {
            return Ok(known);
        }
        let (listed, location) = (self.entry.file(), self.files.stores.locate(self.path())?);
        let parquet = ParquetFile::open(Object::immutable(location, listed.file_size_in_bytes()))?;
        if parquet.total_rows() != Some(listed.record_count()) {
            let cause = "the file does not have as many rows as its manifest says";
            return Err(unreadable(cause).at(self.path()));
        }
        Ok(self.footer.get_or_init(|| parquet))
    }

    /// These columns of every row, deleted or not. `schema` is theirs. It blocks.
    pub(super) fn read(&self, columns: &[NestedFieldRef], schema: SchemaRef) -> Result<Batches> {
        let parquet = self.parquet()?.clone();
        let stored = parquet.schema();
        let mapping = self.files.mapping.as_ref();
        let mapping = mapping.map(|mapping| Vec::from_iter(mapping.fields()));
        let partition = |column: &NestedFieldRef| self.partition_value(column);
        let origins = projection::origins(columns, stored.fields(), mapping, &partition);
        let origins = origins.map_err(|error| error.at(self.path()))?;
        let positions = Vec::from_iter(origins.iter().filter_map(Origin::position));

        let path = self.path().to_owned();
        let groups = (0..parquet.parts()).flat_map(move |group| {
            let failed = |error| Box::new(std::iter::once(Err(error))) as Batches;
            parquet.read(group, &positions).unwrap_or_else(failed)
        });
        Ok(Box::new(groups.map(move |rows| {
            let rows = rows?;
            let mut decoded = rows.columns().iter();
            let columns = origins.iter().zip(schema.fields()).map(|(origin, field)| {
                let stored = origin.position().and_then(|_| decoded.next());
                (origin.values(stored, field.data_type(), rows.num_rows()))
                    .map_err(|error| error.at(format!("{path}: column {}", field.name())))
            });
            batch(&schema, columns.collect::<Result<_>>()?, rows.num_rows())
        })))
    }

    /// Files that came from Hive have their partition's columns only in the manifest.
    pub(super) fn partition_value(&self, column: &NestedFieldRef) -> Result<Option<ArrayRef>> {
        let mut fields = self.entry.written_as.partition_spec.fields().iter();
        let at = fields.position(|field| {
            field.source_id == column.id && field.transform == Transform::Identity
        });
        let Some(at) = at else {
            return Ok(None);
        };
        let (_, values) = self.entry.partition()?;
        projection::constant(values.get(at).and_then(Option::as_ref), column).map(Some)
    }
}
