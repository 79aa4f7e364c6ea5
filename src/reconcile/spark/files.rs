//! Telling Spark to read exactly the files that were listed here, in the types that they have here.

use std::collections::{BTreeMap, HashSet};

use arrow::datatypes::{DataType, Field};

use super::types;
use crate::connect::engines::spark::{DataSource, quote};
use crate::lake::{Location, ParquetSet};
use crate::model::{Error, Result, Sides};
use crate::reconcile::local::codec::Codec;

/// A column that Spark cannot read is an error only among the `compared` ones.
pub(super) fn for_spark(set: &ParquetSet, compared: &[Codec]) -> Result<DataSource> {
    let mut columns = Vec::new();
    for (index, field) in set.dataset.schema().fields().iter().enumerate() {
        match type_name(set, field) {
            Ok(name) => columns.push(format!("{} {name}", quote(field.name()))),
            // It has no values to read.
            Err(_) if field.data_type().is_null() => {}
            Err(reason) if compared.iter().any(|codec| codec.index == index) => {
                return Err(Error::invalid(format!(
                    "column {:?} {reason}; leave it out with --ignore, or leave out --engine",
                    field.name()
                )));
            }
            Err(_) => {}
        }
    }
    let urls = set.files.iter().map(|file| url(&file.location));
    let urls = urls.collect::<Result<Vec<_>>>()?;
    let base = above_partitions(set, &urls)?.map(|base| ("basePath".to_owned(), base));
    let checksums = ("parquet.page.verify-checksum.enabled".into(), "true".into());
    Ok(DataSource {
        format: "parquet".to_owned(),
        schema: columns.join(", "),
        options: BTreeMap::from_iter(base.into_iter().chain([checksums])),
        paths: urls.iter().map(|url| as_glob(url)).collect(),
    })
}

/// Spark finds a bucket by its own options, and so could read one side twice.
pub(super) fn check_buckets(sets: &Sides<ParquetSet>) -> Result<()> {
    let bucket = |set: &ParquetSet| {
        let url = url(&set.files.first()?.location).ok()?;
        Some(url.split_once("://")?.1.split('/').next()?.to_owned())
    };
    let Sides { source, target } = sets;
    if source.endpoint != target.endpoint
        && bucket(source).is_some_and(|it| Some(it) == bucket(target))
    {
        return Err(Error::invalid(
            "the two buckets differ only in their endpoint, which Spark is not told; leave out --engine",
        ));
    }
    Ok(())
}

pub(super) fn needs_case(set: &ParquetSet) -> bool {
    let (schema, mut names) = (set.dataset.schema(), HashSet::new());
    !(schema.fields().iter()).all(|field| names.insert(field.name().to_lowercase()))
}

fn type_name(set: &ParquetSet, field: &Field) -> Result<String, String> {
    let stored = field.data_type();
    let name =
        types::name(stored).ok_or_else(|| format!("is {stored}, which Spark cannot read"))?;
    let mut own = (set.files.iter()).filter_map(|it| it.schema.field_with_name(field.name()).ok());
    if types::is_count(stored) && own.any(|own| own.data_type() != stored) {
        return Err("has different units in different files, which Spark would mix up".into());
    }
    if stored.is_floating() && own.any(|own| own.data_type().is_unsigned_integer()) {
        return Err(
            "is unsigned in some files, which Spark would widen as if it had a sign".into(),
        );
    }
    if set.has_legacy_calendar && holds_dates(stored) {
        return Err("may be in the legacy calendar, which Spark would convert".into());
    }
    Ok(name)
}

fn holds_dates(stored: &DataType) -> bool {
    match stored {
        DataType::List(inner) | DataType::Map(inner, _) => holds_dates(inner.data_type()),
        DataType::Struct(members) => members.iter().any(|it| holds_dates(it.data_type())),
        _ => matches!(stored, DataType::Date32 | DataType::Timestamp(..)),
    }
}

/// Hadoop's name for a file.
fn url(location: &Location) -> Result<String> {
    if let Some(path) = location.path() {
        let path = std::path::absolute(path).map_err(|it| Error::invalid(it.to_string()))?;
        return Ok(format!("file:{}", path.display()));
    }
    let url = location.to_string();
    Ok(match url.split_once("://") {
        Some(("s3", rest)) => format!("s3a://{rest}"),
        Some(("gcs", rest)) => format!("gs://{rest}"),
        _ => url,
    })
}

fn as_glob(url: &str) -> String {
    let mut glob = String::new();
    for c in url.chars() {
        if r"\*?[]{}".contains(c) {
            glob.push('\\');
        }
        glob.push(c);
    }
    glob
}

/// The folder below which Spark is to take columns from the names of folders; `None` if there are none.
fn above_partitions(set: &ParquetSet, urls: &[String]) -> Result<Option<String>> {
    let refuse = |reason| Err(Error::invalid(format!("{reason}; leave out --engine")));
    let stored = set
        .files
        .iter()
        .flat_map(|file| (file.partitions.iter()).map(|name| file.schema.index_of(name).is_ok()));
    if stored.clone().all(|it| it && set.trusts_files) {
        return Ok(None);
    }
    if stored.clone().any(|is_stored| is_stored) {
        return refuse(
            "a partition is also a column of the files, which Spark can read only if all are, \
             and under ?partitions=files",
        );
    }
    let mut bases = HashSet::new();
    for (file, url) in set.files.iter().zip(urls) {
        let mut parts = Vec::from_iter(url.split('/'));
        parts.pop();
        let folders = parts.split_off(parts.len().saturating_sub(file.partitions.len()));
        if folders.iter().any(|folder| escapes_beyond_ascii(folder)) {
            return refuse("Spark would misread a partition whose name has %-escapes beyond ASCII");
        }
        let is_partition = |folder: &&str| folder.contains('=');
        let is_regular =
            folders.iter().all(is_partition) && file.partitions == set.files[0].partitions;
        bases.insert(is_regular.then(|| parts.join("/")));
    }
    match Vec::from_iter(bases).as_slice() {
        [Some(base)] => Ok(Some(base.clone())),
        _ => refuse("Spark needs every file in the same levels of partitions, below one folder"),
    }
}

/// Spark takes each escape for a character, and not for a byte of UTF-8.
fn escapes_beyond_ascii(folder: &str) -> bool {
    let byte = |rest: &str| u8::from_str_radix(rest.get(..2)?, 16).ok();
    (folder.split('%').skip(1)).any(|rest| byte(rest).is_some_and(|byte| !byte.is_ascii()))
}
