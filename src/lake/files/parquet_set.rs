//! A dataset together with its files, for another engine to read.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow::datatypes::SchemaRef;

use super::format::{self, Format};
use super::partition::Trusted;
use super::union::Union;
use super::{FileOptions, listing, open_each, take_apart};
use crate::lake::{Dataset, Location, ParquetFile, stoppable};
use crate::model::{Error, Result};

/// Parquet files of which only the footers have been read.
pub(crate) struct ParquetSet {
    pub dataset: Arc<dyn Dataset>,
    pub files: Vec<ListedFile>,
    /// Spark would move early dates of some file from the Julian calendar to the Gregorian.
    pub has_legacy_calendar: bool,
    /// A column that a file stores counts, whatever the name of its folder says.
    pub trusts_files: bool,
    /// The server of its bucket, where its URL names one.
    pub endpoint: Option<String>,
}

pub(crate) struct ListedFile {
    pub location: Location,
    pub schema: SchemaRef,
    /// The columns that the names of its folders give it, outermost first.
    pub partitions: Vec<String>,
}

impl ParquetSet {
    /// Finds the files as [`super::open`] does.
    pub(crate) async fn open(text: &str) -> Result<Self> {
        let (root, pattern, label, options) = take_apart(text, &FileOptions::default())?;
        let trusted = Trusted::asked(&options)?;
        let mut listing = listing::list(&root, pattern).await?;
        stoppable(move |stop| {
            if format::settle(&mut listing, &label, &options)? != Format::Parquet {
                return Err(Error::invalid(format!(
                    "{label} is CSV, which Spark reads by other rules; leave out --engine"
                )));
            }
            let has_legacy_calendar = AtomicBool::new(false);
            let members = open_each(&listing.files, stop, |file| {
                let file = ParquetFile::open(file.object.clone())?;
                has_legacy_calendar.fetch_or(file.has_legacy_calendar(), Relaxed);
                Ok(Some(Arc::new(file)))
            })?;
            let files = listing.files.iter().zip(&members);
            let files = Vec::from_iter(files.map(|(file, (opened, partition))| ListedFile {
                location: file.object.location.clone(),
                schema: opened.schema(),
                partitions: partition.iter().map(|(name, _)| name.clone()).collect(),
            }));
            Ok(Self {
                dataset: Arc::new(Union::new(label, &members, trusted, listing.notes)?),
                files,
                has_legacy_calendar: has_legacy_calendar.into_inner(),
                trusts_files: trusted == Trusted::Files,
                endpoint: options.parameter("endpoint").map(str::to_owned),
            })
        })
        .await
    }
}
