//! Hive partitions: the columns that the names of folders spell.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewArray};
use arrow::datatypes::Field;
use chrono_tz::Tz;
use percent_encoding::percent_decode_str;

use super::FileOptions;
use crate::arrow::{cell, column};
use crate::lake::{conform, unreadable};
use crate::model::{Error, Result, Value};

const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// Columns and their values; `None` is NULL.
pub(super) type Partition = Vec<(String, Option<String>)>;

/// What counts where a file stores a column that its folder names too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Trusted {
    /// They must agree.
    Both,
    Files,
    Folders,
}

impl Trusted {
    pub(super) fn asked(options: &FileOptions) -> Result<Self> {
        match options.parameter("partitions") {
            None | Some("both") => Ok(Self::Both),
            Some("files") => Ok(Self::Files),
            Some("folders") => Ok(Self::Folders),
            Some(_) => Err(Error::invalid("partitions must be files, folders or both")),
        }
    }
}

/// The `name=value` folders on the way to a file.
pub(super) fn partition(path: &str) -> Partition {
    // Bytes that are not text stay escaped, or two values could become one.
    let unescape = |text: &str| {
        percent_decode_str(text)
            .decode_utf8()
            .map_or_else(|_| text.to_owned(), String::from)
    };
    let folders = path.rsplit_once('/').map_or("", |(folders, _)| folders);
    let column = |folder: &str| {
        let (name, value) = folder.split_once('=')?;
        let value = (value != NULL_PARTITION).then(|| unescape(value));
        (!name.is_empty()).then(|| (unescape(name), value))
    };
    folders.split('/').filter_map(column).collect()
}

/// A partition's value as an array of one, in its column's type.
pub(super) fn typed(value: &str, field: &Field) -> Result<ArrayRef> {
    let text: ArrayRef = Arc::new(StringViewArray::from(vec![value]));
    conform(&text, field.data_type())
}

/// Fails unless every stored value is the one in the folder's name. Spark and Hive read the name,
/// and whatever opens the file alone reads the column, so neither is the table's one true value.
pub(super) fn verify(stored: &ArrayRef, field: &Field, named: Option<&str>) -> Result<()> {
    let column = column(field, Tz::UTC);
    let value = |array: &ArrayRef, row| cell(&column, array.as_ref(), row);
    let meant = named.and_then(|text| typed(text, field).ok());
    let meant = meant.map(|array| value(&array, 0));
    let agrees = |stored: Value| match (&stored, named) {
        (Value::Null, Some(text)) => text.is_empty() || text.eq_ignore_ascii_case("null"),
        // Hive files empty text under NULL.
        (Value::Text(text), None) => text.is_empty(),
        (_, None) => stored == Value::Null,
        (_, Some(text)) => meant.as_ref() == Some(&stored) || stored.to_string() == text,
    };
    let runs = arrow::compute::partition(&[Arc::clone(stored)]).map_err(unreadable)?;
    if (runs.ranges().iter()).all(|run| agrees(value(stored, run.start))) {
        return Ok(());
    }
    Err(Error::invalid(
        "a row has another value than its folder's name says; ?partitions=files or ?partitions=folders says which counts",
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn partition_values_are_unescaped_and_may_be_null() {
        let found =
            partition("a%20b=x%2Fy%3D+100%/plain/c=__HIVE_DEFAULT_PARTITION__/d=/e=1.parquet");
        let found = Vec::from_iter(
            found
                .iter()
                .map(|(name, value)| (name.as_str(), value.as_deref())),
        );
        assert_eq!(
            found,
            [("a b", Some("x/y=+100%")), ("c", None), ("d", Some(""))]
        );
    }
}
