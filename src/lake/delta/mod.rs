//! Delta Lake tables.
//!
//! The `delta_kernel` crate replays the log and decodes deletion vectors. The data files that it
//! lists are read as any other Parquet file is.

mod columns;
mod deleted;
mod file;
mod kernel;
mod log;
mod partition;
mod scan;
mod statistics;

use std::fmt;

use super::Location;
use crate::model::{Error, ErrorKind, Result};

/// The folder that makes the one around it a table.
pub(super) const LOG: &str = "_delta_log";

/// A table's folder, and which of its versions is meant.
pub(super) struct Table {
    pub folder: Location,
    /// `None` for the latest.
    version: Option<u64>,
}

/// The two halves of a name such as `orders@7`.
pub(super) fn split_version(name: &str) -> Option<(&str, &str)> {
    (name.rsplit_once('@')).filter(|(_, version)| !version.contains('/'))
}

impl Table {
    /// The latest version of the table in this folder, if it holds one.
    pub(super) async fn at(folder: &Location) -> Result<Option<Self>> {
        match folder.join(LOG)?.is_folder().await {
            Ok(has_log) => Ok(has_log.then(|| Self {
                folder: folder.clone(),
                version: None,
            })),
            // Whoever goes on to list the folder meets the same refusal, and names the folder.
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Denied) => {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// The version that a place such as `lake/orders@7` means, if `lake/orders` is a table.
    pub(super) async fn version_at(place: &Location) -> Result<Option<Self>> {
        let Some(((name, version), above)) = split_version(place.name()).zip(place.parent()) else {
            return Ok(None);
        };
        let Some(latest) = Self::at(&above.join(name)?).await? else {
            return Ok(None);
        };
        // Spark writes `@v7`.
        let number = version.strip_prefix('v').unwrap_or(version).parse();
        let malformed =
            |_| Error::invalid("a Delta table's version is a number, as in @7").at(place);
        Ok(Some(Self {
            version: Some(number.map_err(malformed)?),
            ..latest
        }))
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.folder.fmt(f)?;
        (self.version).map_or(Ok(()), |version| write!(f, "@{version}"))
    }
}
