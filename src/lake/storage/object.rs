//! One version of a file.

use std::fs::Metadata;
use std::ops::Range;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::{GetOptions, ObjectMeta};

use super::local::{self, Stamp};
use super::location::Place;
use super::{Location, cloud};
use crate::lake::runtime::wait;
use crate::lake::unreadable;
use crate::model::{Error, ErrorKind, Result};

const REQUESTS_AT_ONCE: usize = 8;

/// A file as it was found. Once it has changed, reading it fails.
#[derive(Clone, Debug)]
pub(crate) struct Object {
    pub location: Location,
    pub size: u64,
    version: Version,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Version {
    Any,
    Stamp(Stamp),
    Tag(String),
}

impl Object {
    /// A file that nobody writes twice, and whose size is on record.
    pub(crate) fn immutable(location: Location, size: u64) -> Self {
        Self {
            location,
            size,
            version: Version::Any,
        }
    }

    pub(super) fn on_disk(location: Location, file: &Metadata) -> Self {
        Self {
            location,
            size: file.len(),
            version: Version::Stamp(Stamp::of(file)),
        }
    }

    pub(super) fn in_store(location: Location, file: ObjectMeta) -> Self {
        Self {
            location,
            size: file.size,
            version: file.e_tag.map_or(Version::Any, Version::Tag),
        }
    }

    /// A text that any write changes, if its store can tell.
    pub(crate) fn version(&self) -> Option<String> {
        let Self {
            location,
            size,
            version,
        } = self;
        (*version != Version::Any).then(|| format!("{location} {size} {version:?}\n"))
    }

    /// Blocks. Errors do not name the file.
    pub(crate) fn read(&self, range: Range<u64>) -> Result<Bytes> {
        Ok(self.read_each(vec![range])?.remove(0))
    }

    /// Blocks, and makes several requests at a time. Errors do not name the file.
    pub(crate) fn read_each(&self, ranges: Vec<Range<u64>>) -> Result<Vec<Bytes>> {
        let is_outside = |range: &Range<u64>| range.start > range.end || range.end > self.size;
        if ranges.iter().any(is_outside) {
            return Err(unreadable("the file is truncated or corrupt"));
        }
        let read = match &self.location.0 {
            Place::Local(path) => {
                let stamp = match self.version {
                    Version::Stamp(stamp) => Some(stamp),
                    _ => None,
                };
                ranges
                    .into_iter()
                    .map(|range| local::read(path, range, stamp))
                    .collect()
            }
            Place::Remote { .. } => {
                let object = self.clone();
                let requests = stream::iter(ranges).map(move |range| object.clone().fetch(range));
                wait(requests.buffered(REQUESTS_AT_ONCE).try_collect())
            }
        };
        read.map_err(|error: Error| match error.kind() {
            ErrorKind::NotFound if self.version != Version::Any => changed(),
            _ => error,
        })
    }

    async fn fetch(self, range: Range<u64>) -> Result<Bytes> {
        let (Place::Remote { store, key, .. }, false) = (&self.location.0, range.is_empty()) else {
            return Ok(Bytes::new());
        };
        let tag = match &self.version {
            Version::Tag(tag) => Some(tag.clone()),
            _ => None,
        };
        let options = GetOptions {
            range: Some(range.into()),
            if_match: tag.clone(),
            ..GetOptions::default()
        };
        let answer = store.get_opts(key, options).await.map_err(cloud::failure)?;
        // Not every server heeds If-Match, and some quote a tag in one answer and not in another.
        let is_other =
            |(asked, got): (&String, &String)| asked.trim_matches('"') != got.trim_matches('"');
        let tags = tag.as_ref().zip(answer.meta.e_tag.as_ref());
        if answer.meta.size != self.size || tags.is_some_and(is_other) {
            return Err(changed());
        }
        answer.bytes().await.map_err(cloud::failure)
    }
}

pub(super) fn changed() -> Error {
    Error::new(
        ErrorKind::Io,
        "the file changed while it was being compared; run again when its writer has finished",
    )
}

pub(super) fn absent() -> Error {
    Error::new(ErrorKind::NotFound, "there is no such file or folder")
}
