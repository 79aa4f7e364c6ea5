//! Which state of a table a name such as `plays@audit` means.

use super::{MAIN, Metadata, Snapshot};
use crate::model::{Error, ErrorKind, Result};

pub(super) enum Version<'a> {
    /// A branch, a tag, or else a snapshot's id.
    Named(&'a str),
    Staged(&'a str),
}

impl<'a> Version<'a> {
    pub(super) fn split(name: &'a str) -> (&'a str, Self) {
        let (table, version) = name.split_once('@').unwrap_or((name, MAIN));
        let staged = version.strip_prefix("wap:");
        (table, staged.map_or(Self::Named(version), Self::Staged))
    }

    /// The snapshot, and the schema to read it with: as in Spark, its own for a tag or an id.
    pub(super) fn resolve(&self, metadata: &Metadata) -> Result<(Option<i64>, i32)> {
        let current = metadata.current_schema_id;
        let as_written = |found: &Snapshot| (Some(found.id), found.schema_id.unwrap_or(current));
        let absent = |message: String| Error::new(ErrorKind::NotFound, message);
        match *self {
            Self::Named(MAIN) => Ok((metadata.main(), current)),
            Self::Named(name) => match metadata.branch(name) {
                Some(head) => Ok((Some(head.id), current)),
                None => (metadata.head(name))
                    .or_else(|| metadata.snapshot(name.parse().ok()?))
                    .map(as_written)
                    .ok_or_else(|| absent(format!("there is no branch, tag or snapshot {name}"))),
            },
            Self::Staged(id) => match Vec::from_iter(metadata.staged_as(id))[..] {
                [staged] => Ok((Some(staged.id), current)),
                [] => Err(absent(format!("no snapshot has the wap.id {id}"))),
                ref several => Err(Error::invalid(format!(
                    "{} snapshots have the wap.id {id}; name one by its own id",
                    several.len()
                ))),
            },
        }
    }
}
