//! Datasets made of Parquet or CSV files: one file, a folder or a glob.

mod folder;
mod format;
mod glob;
mod listing;
mod managed;
mod options;
mod overlap;
mod parquet_set;
mod partition;
mod union;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread;

use tokio_util::sync::CancellationToken;

use super::spool::Spool;
use super::{Dataset, Location, ParquetFile, blocking, csv_file, stoppable, stopped};
use crate::model::{Error, Result};
use format::Format;
use glob::is_glob;
use listing::Listed;
use options::without_secrets;
use partition::Trusted;
use union::{Member, Union};

pub(crate) use folder::folder;
pub(crate) use options::FileOptions;
pub(crate) use overlap::takes_in;
pub(crate) use parquet_set::ParquetSet;

/// Footers in a store are waited for, not worked for.
const REQUESTS_AT_ONCE: usize = 16;

/// Opens the files that a path, glob or URL names, as they are now.
pub(crate) async fn open(text: &str, options: &FileOptions) -> Result<Arc<dyn Dataset>> {
    let (root, pattern, label, options) = take_apart(text, options)?;
    open_below(&root, pattern, label, options).await
}

/// The files that [`open`] would read.
pub(crate) async fn files_of(text: &str, options: &FileOptions) -> Result<Vec<Location>> {
    let (root, pattern, label, options) = take_apart(text, options)?;
    let mut listing = listing::list(&root, pattern).await?;
    blocking(move || {
        format::settle(&mut listing, &label, &options)?;
        Ok(listing.objects().map(|it| it.location.clone()).collect())
    })
    .await
}

/// The fixed start, the glob below it, what messages call the whole, and the options with its parameters.
fn take_apart<'a>(
    text: &'a str,
    options: &FileOptions,
) -> Result<(Location, &'a str, String, FileOptions)> {
    let (place, options) = options.with_parameters_of(text)?;
    if place.is_empty() {
        return Err(Error::invalid("the path of a dataset is empty"));
    }
    let folders = place.match_indices('/').map(|(at, _)| at + 1);
    let fixed = folders.take_while(|end| !is_glob(&place[..*end])).last();
    let (root, pattern) = place.split_at(if is_glob(place) {
        fixed.unwrap_or(0)
    } else {
        place.len()
    });
    let root = options.locate(root)?;
    Ok((root, pattern, without_secrets(place), options))
}

/// The place that a path or URL names, which need not exist.
pub(crate) fn locate(text: &str, options: &FileOptions) -> Result<Location> {
    let (place, options) = options.with_parameters_of(text)?;
    options.locate(place)
}

async fn open_below(
    root: &Location,
    pattern: &str,
    label: String,
    options: FileOptions,
) -> Result<Arc<dyn Dataset>> {
    let trusted = Trusted::asked(&options)?;
    let is_as_stored = match options.parameter("calendar") {
        None => false,
        Some("stored") => true,
        Some(_) => return Err(Error::invalid("calendar can only be stored")),
    };
    let mut listing = listing::list(root, pattern).await?;
    stoppable(move |stop| {
        let members = match format::settle(&mut listing, &label, &options)? {
            Format::Parquet => open_each(&listing.files, stop, |file| {
                let file = ParquetFile::open(file.object.clone())?;
                Ok(Some(Arc::new(if is_as_stored {
                    file
                } else {
                    file.minding_calendar()
                })))
            })?,
            Format::Csv => {
                let (settings, spool) = (csv_file::CsvSettings::new(&options)?, Spool::new()?);
                open_each(&listing.files, stop, |file| {
                    let rows = csv_file::read(&file.object, &settings, &spool, stop)?;
                    Ok(rows.map(|rows| Arc::new(rows) as Arc<dyn Dataset>))
                })
                .and_then(with_headers)?
            }
        };
        match listing.files.len() - members.len() {
            _ if members.is_empty() => {
                return Err(Error::invalid(format!(
                    "{label} is empty: it has not even a header, so its columns are not known"
                )));
            }
            0 => {}
            empty => listing.notes.push(format!(
                "{empty} of {} files have no header and no rows",
                listing.files.len()
            )),
        }
        Ok(Arc::new(Union::new(label, &members, trusted, listing.notes)?) as Arc<dyn Dataset>)
    })
    .await
}

/// A part without a header would pass for one whose first row is the names of new columns.
fn with_headers(members: Vec<Member>) -> Result<Vec<Member>> {
    for [(before, _), (file, _)] in members.array_windows() {
        let (known, own) = (before.schema(), file.schema());
        let fields = own.fields().iter();
        let shared = fields.filter(|field| known.fields().find(field.name()).is_some());
        if 2 * shared.count() < own.fields().len().min(known.fields().len()) {
            return Err(Error::invalid(format!(
                "{} and {} have too few columns in common; every file needs the header, or none and ?header=false",
                before.label(),
                file.label()
            )));
        }
    }
    Ok(members)
}

/// Opens several files at a time. Of several errors, the first file's is returned.
fn open_each(
    files: &[Listed],
    stop: &CancellationToken,
    open: impl Fn(&Listed) -> Result<Option<Arc<dyn Dataset>>> + Sync,
) -> Result<Vec<Member>> {
    let is_local = files.iter().all(|file| file.object.location.is_local());
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let threads = if is_local {
        cores.min(REQUESTS_AT_ONCE)
    } else {
        REQUESTS_AT_ONCE
    };
    let next = AtomicUsize::new(0);
    let opened = Vec::from_iter(files.iter().map(|_| OnceLock::new()));
    thread::scope(|scope| {
        for _ in 0..threads.min(files.len()) {
            scope.spawn(|| {
                while let at = next.fetch_add(1, Relaxed)
                    && at < files.len()
                    && !stop.is_cancelled()
                {
                    if opened[at].get_or_init(|| open(&files[at])).is_err() {
                        next.store(files.len(), Relaxed);
                    }
                }
            });
        }
    });
    let mut members = Vec::new();
    for (file, opened) in files.iter().zip(opened) {
        if let Some(dataset) = opened.into_inner().ok_or_else(stopped)?? {
            members.push((dataset, file.partition.clone()));
        }
    }
    Ok(members)
}

#[cfg(test)]
mod tests {
    use arrow::array::{ArrayRef, Int64Array, RecordBatch};
    use parquet::arrow::ArrowWriter;

    use super::*;

    #[tokio::test]
    async fn a_file_that_is_replaced_after_it_was_opened_is_not_read() {
        let folder = tempfile::tempdir().unwrap();
        let (draft, path) = (folder.path().join("draft"), folder.path().join("t.parquet"));
        let write = |id: i64| {
            let ids: ArrayRef = Arc::new(Int64Array::from(vec![id]));
            let rows = RecordBatch::try_from_iter([("id", ids)]).unwrap();
            let file = std::fs::File::create(&draft).unwrap();
            let mut writer = ArrowWriter::try_new(file, rows.schema(), None).unwrap();
            writer.write(&rows).unwrap();
            writer.close().unwrap();
            std::fs::rename(&draft, &path).unwrap();
        };
        write(1);
        let dataset = open(path.to_str().unwrap(), &FileOptions::default())
            .await
            .unwrap();
        let read = || dataset.read(0, &[0])?.next().unwrap();
        assert_eq!(read().unwrap().num_rows(), 1);
        write(2);
        let error = read().unwrap_err().to_string();
        assert!(error.contains("t.parquet: the file changed"), "{error}");
    }
}
