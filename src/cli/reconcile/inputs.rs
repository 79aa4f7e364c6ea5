//! OLD and NEW: opening them, and keeping outputs away from them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail};
use chrono_tz::Tz;

use crate::cli::diff::Common;
use crate::connect::Database;
use crate::lake::reconcile::Input;
use crate::lake::{self, Dataset, Options};
use crate::model::{Side, Sides, parse_zone};

pub(super) async fn open(places: &Sides<&str>, flags: &Common) -> anyhow::Result<Sides<Input>> {
    let zones = Sides::new(&flags.source_timezone, &flags.target_timezone);
    let filters = Sides::new(&flags.source_where, &flags.target_where);
    let open = async |side: Side| {
        let input = async {
            anyhow::Ok(Input {
                zone: zones[side].as_deref().map_or(Ok(Tz::UTC), parse_zone)?,
                filter: filters[side].clone(),
                dataset: dataset(places[side]).await?,
            })
        };
        input.await.context(side)
    };
    // Both are awaited, so that the same fault is reported each time when both sides have one.
    let (source, target) = futures::join!(open(Side::Source), open(Side::Target));
    Ok(Sides::new(source?, target?))
}

async fn dataset(place: &str) -> anyhow::Result<Arc<dyn Dataset>> {
    if !place.starts_with("iceberg+") || !place.contains("://") {
        return Ok(lake::open(place, &Options::default()).await?);
    }
    let Some((url, table)) = place.rsplit_once('#') else {
        bail!("name the table after the catalog's URL, as in URL#namespace.table");
    };
    let catalog = Database::new(url)?
        .catalog()
        .context("the URL names no catalog")?;
    Ok(catalog.open(table).await?)
}

/// Whether a file that a run writes is among those that a dataset's name takes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Overlap {
    None,
    /// Only the open dataset can tell.
    Possible,
    Certain,
}

impl Overlap {
    pub(super) fn of(place: &str, file: &Path) -> Self {
        let place = (place
            .strip_prefix("file://")
            .or(place.strip_prefix("file:")))
        .unwrap_or(place);
        let special = place
            .find(['*', '?', '[', '{'])
            .filter(|_| !Path::new(place).exists());
        let (fixed, pattern) = place.split_at(special.unwrap_or(place.len()));
        if fixed.contains("://") {
            let is_glob = !pattern.is_empty() && !pattern.starts_with('?');
            return match file.to_string_lossy().strip_prefix(fixed) {
                Some("") => Self::Certain,
                Some(rest) if is_glob || rest.starts_with('/') || fixed.ends_with('/') => {
                    Self::Certain
                }
                _ => Self::None,
            };
        }
        let root = match special {
            Some(_) => &fixed[..fixed.rfind('/').map_or(0, |slash| slash + 1)],
            None => fixed,
        };
        let (root, file) = (resolved(&Path::new(".").join(root)), resolved(file));
        let is_table = (file
            .extension()
            .unwrap_or_default()
            .to_ascii_lowercase()
            .to_str())
        .is_some_and(|extension| ["csv", "parquet"].contains(&extension));
        match file.starts_with(&root) {
            false => Self::None,
            true if special.is_none() && (is_table || file == root) => Self::Certain,
            true => Self::Possible,
        }
    }
}

/// An absolute path, with the links resolved in as much of it as exists.
fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolve = |start: &Path| {
        Some(
            start
                .canonicalize()
                .ok()?
                .join(path.strip_prefix(start).ok()?),
        )
    };
    path.ancestors().find_map(resolve).unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_overlaps_the_prefix_or_glob_that_it_is_below() {
        for (place, expected) in [
            ("s3://b/new", Overlap::Certain),
            ("s3://b/new/?region=x", Overlap::Certain),
            ("s3://b/new/out.csv?region=x", Overlap::Certain),
            ("s3://b/ne*/*.csv", Overlap::Certain),
            ("s3://b/ne", Overlap::None),
            ("s3://b/ne?region=x", Overlap::None),
            ("s3://c/new", Overlap::None),
        ] {
            let found = Overlap::of(place, Path::new("s3://b/new/out.csv"));
            assert_eq!(found, expected, "{place}");
        }
    }
}
