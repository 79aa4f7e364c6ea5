//! Which delete files apply to a data file, and which of its rows they take.
//!
//! Each delete file is read once, when a data file first needs it. The equality deletes of a
//! partition become one table from key to sequence number, so a row costs one look-up.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::datatypes::Int64Type;
use arrow::row::{RowConverter, SortField};
use iceberg::metadata_columns::{delete_file_path_field, delete_file_pos_field};
use iceberg::spec::{DataContentType, NestedFieldRef, PrimitiveLiteral};

use super::file::File;
use super::projection;
use crate::lake::dataset::unreadable;
use crate::lake::iceberg::Metadata;
use crate::lake::iceberg::state::{Entry, Partition};
use crate::model::Result;

/// The delete files of a snapshot.
#[derive(Default)]
pub(super) struct Index {
    /// Those that name a single data file.
    by_path: HashMap<String, Vec<Arc<Positions>>>,
    by_partition: HashMap<Partition, Vec<Arc<Positions>>>,
    /// Under `None` are those of an unpartitioned spec, which apply everywhere.
    keys: HashMap<Option<Partition>, Vec<Arc<Keys>>>,
}

struct Positions {
    file: File,
    by_path: OnceLock<Result<HashMap<String, Vec<i64>>>>,
}

/// The highest sequence number at which each key was deleted.
type Latest = foldhash::HashMap<Box<[u8]>, i64>;

/// The equality deletes of one partition that have the same columns.
struct Keys {
    columns: Vec<NestedFieldRef>,
    converter: RowConverter,
    files: Vec<File>,
    latest: OnceLock<Result<Latest>>,
}

/// Those that may apply to one data file.
pub(super) struct Deletes {
    sequence: i64,
    positions: Vec<Arc<Positions>>,
    keys: Vec<Arc<Keys>>,
}

/// Judges the rows of one data file, which it must be given in order.
pub(super) struct Sieve {
    sequence: i64,
    next_row: i64,
    /// Descending.
    positions: Vec<i64>,
    /// Each with the place of its first column in a batch.
    keys: Vec<(Arc<Keys>, usize)>,
}

impl Index {
    pub(super) fn new(files: Vec<File>, metadata: &Metadata) -> Result<Self> {
        let mut index = Self::default();
        let mut groups = HashMap::<_, BTreeMap<Vec<i32>, Vec<File>>>::new();
        for file in files {
            let entry = file.entry.clone();
            if entry.file().content_type() == DataContentType::EqualityDeletes {
                let partition = (!entry.is_unpartitioned()).then(|| entry.partition());
                let ids = entry.file().equality_ids().unwrap_or_default();
                let group = groups.entry(partition.transpose()?).or_default();
                group.entry(ids).or_default().push(file);
                continue;
            }
            let by_path = OnceLock::new();
            match only_target(&entry) {
                Some(path) => index.by_path.entry(path).or_default(),
                None => index.by_partition.entry(entry.partition()?).or_default(),
            }
            .push(Arc::new(Positions { file, by_path }));
        }
        for (partition, groups) in groups {
            let keys = groups.into_iter();
            let keys = keys.map(|(ids, files)| Keys::new(&ids, files, metadata).map(Arc::new));
            index.keys.insert(partition, keys.collect::<Result<_>>()?);
        }
        Ok(index)
    }

    /// Positions apply to files of their own commit too, and keys only to older ones.
    pub(super) fn applying_to(&self, data: &Entry) -> Result<Deletes> {
        let by_partition = !self.by_partition.is_empty() || self.keys.keys().any(Option::is_some);
        let partition = by_partition.then(|| data.partition()).transpose()?;
        let shared = partition
            .as_ref()
            .and_then(|own| self.by_partition.get(own));
        let positions = self.by_path.get(data.path()).into_iter().chain(shared);
        let positions = positions.flatten();
        let positions = positions.filter(|deletes| deletes.file.entry.sequence >= data.sequence);
        let local = self.keys.get(&partition).filter(|_| partition.is_some());
        let keys = self.keys.get(&None).into_iter().chain(local).flatten();
        let keys = keys.filter(|keys| keys.after(data.sequence).next().is_some());
        Ok(Deletes {
            sequence: data.sequence,
            positions: positions.cloned().collect(),
            keys: keys.cloned().collect(),
        })
    }
}

fn only_target(deletes: &Entry) -> Option<String> {
    let (file, id) = (deletes.file(), delete_file_path_field().id);
    file.referenced_data_file().or_else(|| {
        let (lower, upper) = (file.lower_bounds().get(&id)?, file.upper_bounds().get(&id)?);
        match lower.literal() {
            PrimitiveLiteral::String(path) if lower == upper => Some(path.clone()),
            _ => None,
        }
    })
}

impl Positions {
    fn of(&self, data_path: &str) -> Result<&[i64]> {
        let all = self.by_path.get_or_init(|| self.read()).as_ref();
        let all = all.map_err(Clone::clone)?;
        Ok(all.get(data_path).map_or(&[], Vec::as_slice))
    }

    fn read(&self) -> Result<HashMap<String, Vec<i64>>> {
        let columns = [delete_file_path_field(), delete_file_pos_field()].map(Arc::clone);
        let mut by_path = HashMap::<String, Vec<i64>>::new();
        for rows in self.file.read(&columns, projection::schema(&columns)?)? {
            let rows = rows?;
            let positions = rows.column(1).as_primitive::<Int64Type>();
            for row in rows.column(0).as_string_view().iter().zip(positions) {
                let (Some(path), Some(position)) = row else {
                    let cause = "a position delete lacks its file or its position";
                    return Err(unreadable(cause).at(self.file.path()));
                };
                match by_path.get_mut(path) {
                    Some(known) => known.push(position),
                    None => drop(by_path.insert(path.to_owned(), vec![position])),
                }
            }
        }
        Ok(by_path)
    }
}

impl Keys {
    fn new(ids: &[i32], files: Vec<File>, metadata: &Metadata) -> Result<Self> {
        let columns = ids.iter().map(|id| metadata.former_column(*id));
        let columns = columns.collect::<Option<Vec<_>>>();
        let columns = columns.filter(|all| !all.is_empty()).ok_or_else(|| {
            unreadable("equality deletes can be applied only by columns that are not nested")
                .at(files[0].path())
        })?;
        let schema = projection::schema(&columns)?;
        let sorts = schema.fields().iter();
        let sorts = sorts.map(|field| SortField::new(field.data_type().clone()));
        Ok(Self {
            converter: RowConverter::new(sorts.collect()).map_err(unreadable)?,
            columns,
            files,
            latest: OnceLock::new(),
        })
    }

    fn after(&self, sequence: i64) -> impl Iterator<Item = &File> {
        let files = self.files.iter();
        files.filter(move |file| file.entry.sequence > sequence)
    }

    fn read(&self) -> Result<Latest> {
        let mut latest = foldhash::HashMap::default();
        for file in &self.files {
            for rows in file.read(&self.columns, projection::schema(&self.columns)?)? {
                let keys = self.converter.convert_columns(rows?.columns());
                for key in &keys.map_err(unreadable)? {
                    let known = latest.entry(key.data().into()).or_insert(i64::MIN);
                    *known = file.entry.sequence.max(*known);
                }
            }
        }
        Ok(latest)
    }

    fn strike(&self, columns: &[ArrayRef], sequence: i64, alive: &mut [bool]) -> Result<()> {
        let latest = self.latest.get_or_init(|| self.read()).as_ref();
        let latest = latest.map_err(Clone::clone)?;
        let keys = self.converter.convert_columns(columns);
        for (key, alive) in keys.map_err(unreadable)?.iter().zip(alive) {
            *alive &= latest.get(key.data()).is_none_or(|at| *at <= sequence);
        }
        Ok(())
    }
}

impl Deletes {
    pub(super) fn is_empty(&self) -> bool {
        self.positions.is_empty() && self.keys.is_empty()
    }

    pub(super) fn paths(&self) -> BTreeSet<&str> {
        let positions = self.positions.iter().map(|deletes| &deletes.file);
        let keys = self.keys.iter().flat_map(|keys| keys.after(self.sequence));
        positions.chain(keys).map(File::path).collect()
    }

    /// Adds the columns that the sieve must see to `wanted`. It blocks.
    pub(super) fn sieve(&self, data_path: &str, wanted: &mut Vec<NestedFieldRef>) -> Result<Sieve> {
        let mut positions = Vec::new();
        for deletes in &self.positions {
            positions.extend(deletes.of(data_path)?);
        }
        positions.sort_unstable_by(|a: &i64, b| b.cmp(a));
        let keys = self.keys.iter().map(|keys| {
            wanted.extend(keys.columns.iter().cloned());
            (Arc::clone(keys), wanted.len() - keys.columns.len())
        });
        Ok(Sieve {
            sequence: self.sequence,
            next_row: 0,
            positions,
            keys: keys.collect(),
        })
    }
}

impl Sieve {
    pub(super) fn survivors(&mut self, rows: &RecordBatch) -> Result<BooleanArray> {
        let (first, mut alive) = (self.next_row, vec![true; rows.num_rows()]);
        self.next_row += rows.num_rows() as i64;
        while let Some(position) = self.positions.pop_if(|next| *next < self.next_row) {
            if position >= first {
                alive[(position - first) as usize] = false;
            }
        }
        for (keys, at) in &self.keys {
            let columns = &rows.columns()[*at..][..keys.columns.len()];
            keys.strike(columns, self.sequence, &mut alive)?;
        }
        Ok(alive.into())
    }
}
