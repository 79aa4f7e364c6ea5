//! The rows of one version, as a dataset whose parts are its data files.

use std::sync::Arc;

use arrow::datatypes::{Fields, Schema, SchemaRef};
use chrono_tz::Tz;
use delta_kernel::schema::StructField;
use delta_kernel::table_features::ColumnMappingMode;
use tokio_util::sync::CancellationToken;

use super::columns::{field, is_same_name};
use super::file::File;
use super::kernel::Kernel;
use super::{Table, log, partition};
use crate::lake::parquet_file::Calendar;
use crate::lake::runtime::contained;
use crate::lake::{Batches, Bounds, Dataset, FileOptions, Location, Stores, stoppable, unreadable};
use crate::model::Result;

struct Scan {
    label: String,
    notes: Vec<String>,
    layout: Arc<Layout>,
    files: Vec<File>,
}

/// What the files of one version share.
pub(super) struct Layout {
    pub folder: Location,
    /// For files outside the folder.
    pub stores: Stores,
    pub columns: Vec<StructField>,
    pub schema: SchemaRef,
    pub mapping: ColumnMappingMode,
    /// The places of the partition columns.
    pub partitions: Vec<usize>,
    pub partition_zone: Option<Tz>,
    pub calendar: Calendar,
}

impl Table {
    /// Reads the log, and no other file yet.
    pub(in crate::lake) async fn open(self, options: FileOptions) -> Result<Arc<dyn Dataset>> {
        stoppable(move |stop| {
            let scan = contained(|| Scan::new(&self, &options, stop));
            Ok(Arc::new(scan.map_err(|error| error.at(&self))?) as _)
        })
        .await
    }
}

impl Scan {
    fn new(table: &Table, options: &FileOptions, stop: &CancellationToken) -> Result<Self> {
        let kernel = Kernel::new(&table.folder)?;
        let snapshot = log::snapshot(&kernel, table.version)?;
        let columns = Vec::from_iter(snapshot.schema().fields().cloned());
        let place = |name: &String| {
            let place = columns.iter().position(|it| is_same_name(&it.name, name));
            place.ok_or_else(|| unreadable(format!("the partition {name} is not a column")))
        };
        let settings = snapshot.table_configuration();
        let partitions = settings.logical_partition_columns().iter().map(place);
        let expected = "a time zone, such as Europe/Paris";
        let layout = Layout {
            folder: table.folder.clone(),
            stores: Stores::new(options.properties.clone()),
            schema: Arc::new(Schema::new(Fields::from_iter(columns.iter().map(field)))),
            mapping: settings.column_mapping_mode(),
            partitions: partitions.collect::<Result<_>>()?,
            partition_zone: options.parsed("partition_timezone", expected, |it| it.parse().ok())?,
            calendar: Calendar::asked(options)?,
            columns,
        };
        let (version, mut files) = (snapshot.version(), Vec::new());
        log::each_file(&kernel, snapshot, stop, |added| {
            File::new(added, &layout).map(|file| files.push(file))
        })?;
        refuse_twins(&mut files)?;
        let mut notes = Vec::new();
        if table.version.is_none() {
            notes.push(format!("{table} was read at version {version}"));
        }
        notes.extend(assumed_zones(&layout, &files));
        Ok(Self {
            label: table.to_string(),
            notes,
            layout: Arc::new(layout),
            files,
        })
    }
}

/// A writer that gives a file a new deletion vector must remove the old pair, or rows would repeat.
fn refuse_twins(files: &mut [File]) -> Result<()> {
    let path = |file: &File| file.location().to_string();
    files.sort_by_cached_key(path);
    match files.windows(2).find(|two| path(&two[0]) == path(&two[1])) {
        Some(two) => Err(unreadable(format!("the log lists {} twice", path(&two[0])))),
        None => Ok(()),
    }
}

fn assumed_zones(layout: &Layout, files: &[File]) -> Vec<String> {
    let is_assumed = |at: &&usize| {
        let values = files.iter().flat_map(|file| &file.partition);
        let mut values =
            values.filter_map(|(column, text)| text.as_ref().filter(|_| column == *at));
        let kind = layout.schema.field(**at).data_type();
        layout.partition_zone.is_none() && values.any(|text| partition::lacks_zone(text, kind))
    };
    let note = |at: &usize| {
        format!(
            "the partition {} has times without a zone, which are read as UTC; if its writer ran in another, add ?partition_timezone=",
            layout.columns[*at].name
        )
    };
    let assumed = layout.partitions.iter().filter(is_assumed);
    assumed.map(note).collect()
}

impl Dataset for Scan {
    fn label(&self) -> &str {
        &self.label
    }

    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.layout.schema)
    }

    fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }

    fn parts(&self) -> usize {
        self.files.len()
    }

    fn rows(&self, part: usize) -> Option<u64> {
        self.files[part].rows()
    }

    fn read(&self, part: usize, columns: &[usize]) -> Result<Batches> {
        self.files[part].read(&self.layout, columns)
    }

    fn files(&self) -> Option<(serde_json::Value, Vec<String>)> {
        let files = self.files.iter().map(File::identity).collect();
        Some((serde_json::to_value(&self.layout.columns).ok()?, files))
    }

    fn bounds(&self, part: usize, column: usize) -> Option<Bounds> {
        self.files[part].bounds(&self.layout, column)
    }
}
