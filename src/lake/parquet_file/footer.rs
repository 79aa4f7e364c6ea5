//! A Parquet file's footer, and the Arrow types in which its columns are read.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
};
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor, Type, TypePtr};

use super::corrupt;
use crate::arrow::{Meaning, is_text};
use crate::lake::Object;
use crate::lake::dataset::unreadable;
use crate::model::Result;

/// Most footers are shorter than this, and then take one request.
const USUAL_LENGTH: u64 = 64 << 10;

pub(super) struct Footer {
    pub metadata: Arc<ParquetMetaData>,
    /// The columns as the file declares them.
    pub leaves: Vec<ColumnDescPtr>,
}

impl Footer {
    pub(super) fn read(object: &Object) -> Result<Self> {
        let tail = object.read(object.size.saturating_sub(USUAL_LENGTH)..object.size)?;
        let length = match tail.last_chunk() {
            Some([a, b, c, d, b'P', b'A', b'R', b'1']) => {
                u64::from(u32::from_le_bytes([*a, *b, *c, *d])) + 8
            }
            Some([.., b'P', b'A', b'R', b'E']) => {
                return Err(unreadable("encrypted Parquet cannot be read"));
            }
            _ => {
                return Err(unreadable(
                    "the file is truncated, or is not Parquet: it has no footer",
                ));
            }
        };
        let start = object
            .size
            .checked_sub(length)
            .ok_or_else(|| corrupt("its footer is longer than it is"))?;
        let bytes = match tail.len().checked_sub(length as usize) {
            Some(start) => tail.slice(start..tail.len() - 8),
            None => object.read(start..object.size - 8)?,
        };
        let decode = |options: ParquetMetaDataOptions| {
            let options = options
                .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll)
                .with_encoding_stats_policy(ParquetStatisticsPolicy::SkipAll);
            ParquetMetaDataReader::decode_metadata_with_options(&bytes, Some(&options))
                .map_err(corrupt)
        };
        let mut metadata = decode(ParquetMetaDataOptions::new())?;
        let declared = metadata.file_metadata().schema_descr_ptr();
        if declared
            .columns()
            .iter()
            .any(|leaf| leaf.converted_type() == ConvertedType::INTERVAL)
        {
            let plain = intervals_as_bytes(&declared.root_schema_ptr()).map_err(corrupt)?;
            metadata = decode(
                ParquetMetaDataOptions::new().with_schema(Arc::new(SchemaDescriptor::new(plain))),
            )?;
        }
        let groups = || {
            metadata
                .row_groups()
                .iter()
                .map(|group| i128::from(group.num_rows()))
        };
        if groups().any(|rows| rows < 0)
            || groups().sum::<i128>() != metadata.file_metadata().num_rows().into()
        {
            return Err(corrupt("its row counts do not add up"));
        }
        Ok(Self {
            metadata: Arc::new(metadata),
            leaves: declared.columns().to_vec(),
        })
    }

    /// Other writers keep Spark's key when they rewrite its files.
    pub(super) fn is_by_spark(&self) -> bool {
        let writer = self.metadata.file_metadata().created_by();
        self.has_key(super::SPARK) && writer.is_some_and(|name| name.starts_with("parquet-mr"))
    }

    pub(super) fn has_key(&self, key: &str) -> bool {
        let entries = self.metadata.file_metadata().key_value_metadata();
        entries.into_iter().flatten().any(|entry| entry.key == key)
    }

    /// How to decode the file, given the unit for each leaf that is an INT96.
    pub(super) fn decoding(
        &self,
        int96: &dyn Fn(usize) -> TimeUnit,
    ) -> Result<ArrowReaderMetadata> {
        let decoding = |options| ArrowReaderMetadata::try_new(Arc::clone(&self.metadata), options);
        // The writer's Arrow schema tells a duration from an integer, but not every one can be used.
        let written = decoding(ArrowReaderOptions::new())
            .or_else(|_| decoding(ArrowReaderOptions::new().with_skip_arrow_metadata(true)))
            .map_err(corrupt)?;
        let schema = retyped(written.schema(), &mut |at, field, is_column| {
            self.to_decode(at, field, is_column, int96)
        });
        decoding(ArrowReaderOptions::new().with_schema(Arc::new(schema))).map_err(corrupt)
    }

    /// The decoder gives an ENUM only as bytes.
    pub(super) fn with_enums_as_text(&self, decoded: &Schema) -> Schema {
        retyped(decoded, &mut |at, field, _| {
            let is_enum = (self.leaves.get(at))
                .is_some_and(|leaf| leaf.converted_type() == ConvertedType::ENUM);
            field.clone().with_data_type(match field.data_type() {
                DataType::BinaryView if is_enum => DataType::Utf8View,
                DataType::Binary if is_enum => DataType::Utf8,
                other => other.clone(),
            })
        })
    }

    fn to_decode(
        &self,
        at: usize,
        field: &Field,
        is_column: bool,
        int96: &dyn Fn(usize) -> TimeUnit,
    ) -> Field {
        let Some(leaf) = self.leaves.get(at) else {
            return field.clone();
        };
        let stored = match field.data_type() {
            DataType::Dictionary(_, values) => values,
            plain => plain,
        };
        let is_int96 = leaf.physical_type() == Physical::INT96 && !stored.is_null();
        let wanted = match stored {
            _ if is_int96 => DataType::Timestamp(int96(at), Some("UTC".into())),
            DataType::Timestamp(unit, Some(_)) => DataType::Timestamp(*unit, Some("UTC".into())),
            DataType::Binary | DataType::LargeBinary if is_column => DataType::BinaryView,
            _ if is_text(stored) && is_column => DataType::Utf8View,
            _ => stored.clone(),
        };
        let field = field.clone().with_data_type(wanted);
        match (leaf.logical_type_ref(), leaf.converted_type()) {
            (Some(LogicalType::Uuid), _) => Meaning::Uuid.mark(field),
            (Some(LogicalType::Json), _) | (_, ConvertedType::JSON) => Meaning::Json.mark(field),
            (_, ConvertedType::INTERVAL) => Meaning::Interval.mark(field),
            _ if is_int96 && !self.is_by_spark() => Meaning::Nanoseconds.mark(field),
            _ => field,
        }
    }
}

/// The decoder drops the months of an interval, so it is not told that they are intervals.
fn intervals_as_bytes(node: &TypePtr) -> Result<TypePtr, ParquetError> {
    let info = node.get_basic_info();
    Ok(Arc::new(match &**node {
        Type::GroupType { basic_info, fields } => Type::GroupType {
            basic_info: basic_info.clone(),
            fields: fields
                .iter()
                .map(intervals_as_bytes)
                .collect::<Result<_, _>>()?,
        },
        _ if info.converted_type() == ConvertedType::INTERVAL => {
            Type::primitive_type_builder(info.name(), Physical::FIXED_LEN_BYTE_ARRAY)
                .with_repetition(info.repetition())
                .with_length(12)
                .with_id(info.has_id().then(|| info.id()))
                .build()?
        }
        other => other.clone(),
    }))
}

/// Gives a leaf's new field, by its number, its field, and whether it is a column of its own.
type Retype<'a> = &'a mut dyn FnMut(usize, &Field, bool) -> Field;

fn retyped(schema: &Schema, leaf: Retype<'_>) -> Schema {
    let mut retyper = Retyper { leaf, next_leaf: 0 };
    let fields = schema.fields().iter().map(|it| retyper.field(it, true));
    Schema::new(Vec::from_iter(fields))
}

/// Goes through Arrow's fields and Parquet's leaves side by side.
struct Retyper<'a> {
    leaf: Retype<'a>,
    next_leaf: usize,
}

impl Retyper<'_> {
    fn field(&mut self, field: &FieldRef, is_column: bool) -> FieldRef {
        let mut below = |child| self.field(child, false);
        let nested = match field.data_type() {
            DataType::Struct(members) => DataType::Struct(members.iter().map(below).collect()),
            DataType::Map(entries, sorted) => DataType::Map(below(entries), *sorted),
            DataType::List(item)
            | DataType::LargeList(item)
            | DataType::ListView(item)
            | DataType::LargeListView(item)
            | DataType::FixedSizeList(item, _) => DataType::List(below(item)),
            _ => {
                self.next_leaf += 1;
                return Arc::new((self.leaf)(self.next_leaf - 1, field, is_column));
            }
        };
        Arc::new(Field::clone(field).with_data_type(nested))
    }
}
