//! Datasets made of Parquet or CSV files: one file, a folder or a glob.

mod format;
mod listing;
mod source;
mod union;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tokio_util::sync::CancellationToken;

use super::{Dataset, Location, ParquetFile, blocking};
use crate::model::{Error, ErrorKind, Result};
use format::Format;
use listing::{Listed, is_glob};
use union::{Member, Union};

pub(crate) use source::{Options, without_secrets};

/// Footers in a store are waited for, not worked for.
const REQUESTS_AT_ONCE: usize = 16;

/// Opens the files that a path, glob or URL names, as they are now.
pub(crate) async fn open(text: &str, options: &Options) -> Result<Arc<dyn Dataset>> {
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
    open_below(
        &options.locate(root)?,
        pattern,
        without_secrets(place),
        options,
    )
    .await
}

async fn open_below(
    root: &Location,
    pattern: &str,
    label: String,
    options: Options,
) -> Result<Arc<dyn Dataset>> {
    let mut listing = listing::list(root, pattern).await?;
    let stop = CancellationToken::new();
    let _stop_when_dropped = stop.clone().drop_guard();
    blocking(move || {
        let members = match format::settle(&mut listing, &label, &options)? {
            Format::Parquet => open_each(&listing.files, &stop, |file| {
                Ok(Some(Arc::new(ParquetFile::open(file.object.clone())?)))
            })?,
            Format::Csv => return Err(Error::invalid(format!("{label} is not Parquet"))),
        };
        let paths = listing
            .files
            .iter()
            .filter_map(|file| Some(file.object.location.path()?.to_owned()));
        Ok(
            Arc::new(Union::new(label, paths.collect(), &members, listing.notes)?)
                as Arc<dyn Dataset>,
        )
    })
    .await
}

/// Opens several files at a time. Of several errors, the first file's is returned.
fn open_each(
    files: &[Listed],
    stop: &CancellationToken,
    open: impl Fn(&Listed) -> Result<Option<Arc<dyn Dataset>>> + Sync,
) -> Result<Vec<Member>> {
    let is_local = files
        .iter()
        .all(|file| file.object.location.path().is_some());
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = if is_local {
        cores.min(REQUESTS_AT_ONCE)
    } else {
        REQUESTS_AT_ONCE
    };
    let next = AtomicUsize::new(0);
    let opened = Vec::from_iter(files.iter().map(|_| std::sync::OnceLock::new()));
    std::thread::scope(|scope| {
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
    let member = |(file, opened): (&Listed, std::sync::OnceLock<Result<Option<_>>>)| {
        let opened = opened
            .into_inner()
            .unwrap_or_else(|| Err(stopped()))
            .transpose()?;
        Some(opened.map(|dataset| (dataset, file.partition.clone())))
    };
    files.iter().zip(opened).filter_map(member).collect()
}

fn stopped() -> Error {
    Error::new(ErrorKind::Interrupted, "the comparison was stopped")
}
