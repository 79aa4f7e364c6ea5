//! One Parquet file as a dataset.

mod calendar;
mod footer;
mod int96;
mod mend;
mod pages;
mod pandas;

use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::statistics::Statistics;

use super::dataset::{batch, batch_lengths, project, unreadable};
use super::runtime::contained;
use super::{BATCH_ROWS, Batches, Bounds, Dataset, Object, conform};
use crate::model::{Error, Result};
use calendar::Legacy;
use footer::Footer;
use pages::Pages;

pub(super) use calendar::Calendar;
pub(super) use pandas::with_pandas_index;

/// About the most that a batch of large values should hold.
const BATCH_BYTES: u64 = 8 << 20;

/// A Parquet file whose footer has been read. Its parts are its row groups.
#[derive(Clone)]
pub(crate) struct ParquetFile {
    object: Object,
    label: Arc<str>,
    decoding: ArrowReaderMetadata,
    schema: SchemaRef,
    /// The leaves of each column.
    leaves: Arc<[Vec<usize>]>,
    /// How early dates are converted, if they are.
    legacy: Option<Arc<Legacy>>,
}

impl ParquetFile {
    /// Reads the footer. It blocks.
    pub(crate) fn open(object: Object) -> Result<Self> {
        let label: Arc<str> = object.location.to_string().into();
        contained(|| Self::load(object, Arc::clone(&label))).map_err(|error| error.at(label))
    }

    fn load(object: Object, label: Arc<str>) -> Result<Self> {
        let footer = Footer::read(&object)?;
        let decoding = footer.decoding(&int96::leaves_with_nanoseconds(&object, &footer)?)?;
        let stored = decoding.parquet_schema();
        let mut leaves = vec![Vec::new(); stored.root_schema().get_fields().len()];
        for leaf in 0..stored.num_columns() {
            leaves[stored.get_column_root_idx(leaf)].push(leaf);
        }
        // A group without members is no column to Arrow.
        leaves.retain(|leaves| !leaves.is_empty());
        let schema = footer.with_enums_as_text(decoding.schema());
        Ok(Self {
            object,
            label,
            schema: Arc::new(schema),
            decoding,
            leaves: leaves.into(),
            legacy: None,
        })
    }

    /// Converts the values that are in Spark's legacy calendar.
    pub(super) fn minding(self, calendar: Calendar) -> Self {
        Self {
            legacy: Legacy::of(self.metadata(), calendar).map(Arc::new),
            ..self
        }
    }

    pub(super) fn has_legacy_calendar(&self) -> bool {
        Legacy::of(self.metadata(), Calendar::Converted(None)).is_some()
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.decoding.metadata()
    }

    fn start(&self, part: usize, columns: &[usize]) -> Result<Batches> {
        let group = self.metadata().row_group(part);
        let schema = project(&self.schema, columns)?;
        let rows = group.num_rows() as u64;
        if columns.is_empty() || rows == 0 {
            return Ok(Box::new(
                batch_lengths(rows).map(move |rows| batch(&schema, Vec::new(), rows)),
            ));
        }
        let mut sorted = columns.to_vec();
        sorted.sort_unstable();
        sorted.dedup();
        let leaves = Vec::from_iter(sorted.iter().flat_map(|at| &self.leaves[*at]).copied());
        let chunks = || leaves.iter().map(|leaf| group.column(*leaf));
        let ranges = chunks().map(byte_range).collect::<Result<_>>()?;
        let pages = Pages::new(&self.object, ranges)?;
        let row_bytes: u64 = chunks()
            .map(|chunk| chunk.uncompressed_size().unsigned_abs() / rows)
            .sum();
        let projection = ProjectionMask::leaves(self.decoding.parquet_schema(), leaves);
        let decoding = self.decoding.clone();
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(pages.clone(), decoding)
            .with_row_groups(vec![part])
            .with_projection(projection)
            .with_batch_size((BATCH_BYTES / row_bytes.max(1)).clamp(1, BATCH_ROWS as u64) as usize)
            .build()
            .map_err(corrupt)?;
        Ok(Box::new(RowGroup {
            reader: Some(reader),
            pages,
            positions: columns
                .iter()
                .map(|column| sorted.partition_point(|other| other < column))
                .collect(),
            schema,
            rows_left: rows,
            first_leaves: columns.iter().map(|at| self.leaves[*at][0]).collect(),
            legacy: self.legacy.clone(),
            label: Arc::clone(&self.label),
        }))
    }
}

impl Dataset for ParquetFile {
    fn label(&self) -> &str {
        &self.label
    }

    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn parts(&self) -> usize {
        self.metadata().num_row_groups()
    }

    fn rows(&self, part: usize) -> Option<u64> {
        Some(self.metadata().row_group(part).num_rows() as u64)
    }

    fn read(&self, part: usize, columns: &[usize]) -> Result<Batches> {
        contained(|| self.start(part, columns)).map_err(|error| error.at(&self.label))
    }

    fn bounds(&self, part: usize, column: usize) -> Option<Bounds> {
        let (kind, group) = (
            self.schema.field(column).data_type(),
            self.metadata().row_group(part),
        );
        let known = group.column(self.leaves[column][0]).statistics()?;
        let may_be_null =
            known.null_count_opt() != Some(0) && self.schema.field(column).is_nullable();
        match known {
            _ if self.legacy.is_some() && kind.is_temporal() => None,
            Statistics::Int32(known) => Bounds::of_counts(
                [known.min_opt()?, known.max_opt()?].map(|it| (*it).into()),
                kind,
                may_be_null,
            ),
            Statistics::Int64(known) => {
                Bounds::of_counts([*known.min_opt()?, *known.max_opt()?], kind, may_be_null)
            }
            // Old writers sorted bytes as if they had a sign.
            _ if known.is_min_max_deprecated() => None,
            Statistics::FixedLenByteArray(_) if kind.is_numeric() => {
                let [low, high] = [known.min_bytes_opt()?, known.max_bytes_opt()?].map(unscaled);
                Bounds::of_counts([low?, high?], kind, may_be_null)
            }
            Statistics::ByteArray(_) | Statistics::FixedLenByteArray(_) => Bounds::of_bytes(
                [known.min_bytes_opt()?, known.max_bytes_opt()?],
                kind,
                may_be_null,
            ),
            _ => None,
        }
    }
}

/// A row group that is being read. It yields as many rows as the footer says, or an error.
struct RowGroup {
    /// Gone after the end, or an error.
    reader: Option<ParquetRecordBatchReader>,
    pages: Pages,
    /// Where each wanted column is among the decoded ones.
    positions: Vec<usize>,
    schema: SchemaRef,
    rows_left: u64,
    /// The first leaf of each wanted column.
    first_leaves: Vec<usize>,
    legacy: Option<Arc<Legacy>>,
    label: Arc<str>,
}

impl RowGroup {
    fn decode(&mut self) -> Result<Option<RecordBatch>> {
        let Some(mut reader) = self.reader.take() else {
            return Ok(None);
        };
        let decoded = reader.next().transpose();
        let decoded = match decoded.map_err(|error| self.pages.failure(error))? {
            None if self.rows_left == 0 => return Ok(None),
            Some(decoded) if decoded.num_rows() as u64 <= self.rows_left => decoded,
            _ => return Err(corrupt("a row group is not as long as the footer says")),
        };
        self.rows_left -= decoded.num_rows() as u64;
        let columns = self.positions.iter().zip(self.schema.fields());
        let columns = columns.zip(&self.first_leaves).map(|((at, field), leaf)| {
            let values = conform(decoded.column(*at), field.data_type())?;
            match &self.legacy {
                None => Ok(values),
                Some(legacy) => (legacy.convert(&values, &mut { *leaf }))
                    .map_err(|error| error.at(format!("column {}", field.name()))),
            }
        });
        let columns = columns.collect::<Result<_>>()?;
        let rows = batch(&self.schema, columns, decoded.num_rows())?;
        self.reader = Some(reader);
        Ok(Some(rows))
    }
}

impl Iterator for RowGroup {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        contained(|| self.decode())
            .map_err(|error| error.at(&self.label))
            .transpose()
    }
}

/// The digits of a decimal that is stored in bytes, if they fit a word.
fn unscaled(bytes: &[u8]) -> Option<i64> {
    let (first, rest) = bytes.split_first()?;
    (rest.iter()).try_fold(i64::from(*first as i8), |sum, byte| {
        sum.checked_mul(256)?.checked_add((*byte).into())
    })
}

/// The value of a key in the footer. A key without one has empty text.
fn entry<'a>(file: &'a ParquetMetaData, key: &str) -> Option<&'a str> {
    let entries = file.file_metadata().key_value_metadata()?;
    let found = entries.iter().find(|entry| entry.key == key)?;
    Some(found.value.as_deref().unwrap_or_default())
}

fn byte_range(chunk: &ColumnChunkMetaData) -> Result<Range<u64>> {
    let start = chunk
        .dictionary_page_offset()
        .unwrap_or(chunk.data_page_offset());
    match (u64::try_from(start), u64::try_from(chunk.compressed_size())) {
        _ if chunk.file_path().is_some_and(|path| !path.is_empty()) => Err(unreadable(
            "the file only points to others; name their folder instead",
        )),
        (Ok(start), Ok(length)) => Ok(start..start + length),
        _ => Err(corrupt("a column has a negative place or length")),
    }
}

fn corrupt(cause: impl Display) -> Error {
    unreadable(format!(
        "the file is corrupt, or of a kind that cannot be read: {cause}"
    ))
}
