//! Datasets made of Parquet, CSV or JSON Lines files: one file, a folder or a glob.
//! A folder that holds a Delta table is handed on to [`super::delta`].

mod folder;
mod format;
mod glob;
mod listing;
mod managed;
mod options;
mod overlap;
mod parquet_set;
mod partition;
mod text_files;
mod union;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread;

use tokio_util::sync::CancellationToken;

use super::parquet_file::{Calendar, with_pandas_index};
use super::{Dataset, Location, Object, ParquetFile, blocking, stoppable, stopped};
use crate::model::{Error, Result};
use format::Format;
use glob::is_glob;
use listing::{Found, Listed};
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
    open_found(listing::list(&root, pattern).await?, label, options).await
}

/// The files that [`open`] would read, or the folder of a Delta table.
pub(crate) async fn files_of(text: &str, options: &FileOptions) -> Result<Vec<Location>> {
    let (root, pattern, label, options) = take_apart(text, options)?;
    let mut listing = match listing::list(&root, pattern).await? {
        Found::Files(listing) => listing,
        Found::Delta(table) => return Ok(vec![table.folder]),
    };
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

async fn open_found(found: Found, label: String, options: FileOptions) -> Result<Arc<dyn Dataset>> {
    let trusted = Trusted::asked(&options)?;
    let calendar = Calendar::asked(&options)?;
    let mut listing = match found {
        Found::Files(listing) => listing,
        Found::Delta(table) => return table.open(options).await,
    };
    stoppable(move |stop| {
        let members = match format::settle(&mut listing, &label, &options)? {
            Format::Parquet => open_each(&listing.files, stop, |_, file| {
                let file = ParquetFile::open(file.clone())?;
                Ok(Some(with_pandas_index(file.minding(calendar))))
            })?,
            Format::Csv => text_files::open_csv(&listing.files, &options, stop)?,
            Format::JsonLines => text_files::open_json(&listing.files, &options, stop)?,
        };
        match listing.files.len() - members.len() {
            _ if members.is_empty() => {
                return Err(Error::invalid(format!(
                    "{label} is empty: it has no header and no rows, so its columns are not known"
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

/// Opens each file, and leaves out those that have no columns.
fn open_each(
    files: &[Listed],
    stop: &CancellationToken,
    open: impl Fn(usize, &Object) -> Result<Option<Arc<dyn Dataset>>> + Sync,
) -> Result<Vec<Member>> {
    let opened = for_each(files, stop, open)?.into_iter().zip(files);
    let members = opened.filter_map(|(opened, file)| Some((opened?, file.partition.clone())));
    Ok(members.collect())
}

/// Works on several files at a time. Of several errors, the first file's is returned.
fn for_each<T: Send + Sync>(
    files: &[Listed],
    stop: &CancellationToken,
    work: impl Fn(usize, &Object) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let is_local = files.iter().all(|file| file.object.location.is_local());
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let threads = if is_local {
        cores.min(REQUESTS_AT_ONCE)
    } else {
        REQUESTS_AT_ONCE
    };
    let next = AtomicUsize::new(0);
    let done = Vec::from_iter(files.iter().map(|_| OnceLock::new()));
    thread::scope(|scope| {
        for _ in 0..threads.min(files.len()) {
            scope.spawn(|| {
                while let at = next.fetch_add(1, Relaxed)
                    && at < files.len()
                    && !stop.is_cancelled()
                {
                    if done[at]
                        .get_or_init(|| work(at, &files[at].object))
                        .is_err()
                    {
                        next.store(files.len(), Relaxed);
                    }
                }
            });
        }
    });
    (done.into_iter())
        .map(|outcome| outcome.into_inner().ok_or_else(stopped)?)
        .collect()
}

#[cfg(test)]
mod tests {
    use arrow::array::{ArrayRef, Int64Array, RecordBatch};
    use parquet::arrow::ArrowWriter;

    use super::*;

    #[tokio::test]
    async fn what_is_known_of_a_column_survives_the_union_of_its_files() {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in [
            ("csv/month=01/0.csv", "id;v\n1;a\n"),
            ("csv/month=02/0.csv", "id;v\n2;\n"),
            ("json/0.jsonl", r#"{"id": 1, "v": null}"#),
            ("json/1.jsonl", r#"{"id": 2, "v": "a"}"#),
            ("quoted.csv", "id,v\n\"\",\n"),
        ] {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        for (table, expected) in [
            ("csv", "month partition=true"),
            (
                "csv?empty=null&dates=day-first",
                "id dates=day-first, v dates=day-first, month partition=true",
            ),
            (
                "quoted.csv?decimal=comma",
                "id decimal=comma, v decimal=comma",
            ),
            (
                "json?decimal=comma",
                "id decimal=comma, id json=number, v decimal=comma, v json=string",
            ),
        ] {
            let text = format!("{}/{table}", folder.path().display());
            let schema = open(&text, &FileOptions::default()).await.unwrap().schema();
            let mut found = Vec::new();
            for field in schema.fields() {
                for (key, value) in std::collections::BTreeMap::from_iter(field.metadata()) {
                    let key = key.strip_prefix("rowdrift.");
                    found.extend(key.map(|key| format!("{} {key}={value}", field.name())));
                }
            }
            assert_eq!(found.join(", "), expected);
        }
    }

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
