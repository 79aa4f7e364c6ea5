//! Opening OLD and NEW.

use std::sync::Arc;

use anyhow::{Context, bail};
use chrono_tz::Tz;

use crate::cli::diff::CommonFlags;
use crate::connect::Database;
use crate::lake::{self, Dataset, FileOptions};
use crate::model::{Side, Sides, parse_zone};
use crate::reconcile::Input;

pub(super) async fn open(
    places: &Sides<&str>,
    flags: &CommonFlags,
) -> anyhow::Result<Sides<Input>> {
    let zones = flags.timezones();
    let open = async |side: Side| {
        let input = async {
            anyhow::Ok(Input {
                zone: zones[side].as_deref().map_or(Ok(Tz::UTC), parse_zone)?,
                options: flags.side_options(side),
                dataset: dataset(places[side]).await?,
            })
        };
        input.await.context(side)
    };
    // Both are awaited, so that the same fault is reported each time when both sides have one.
    let (source, target) = futures::join!(open(Side::Source), open(Side::Target));
    Ok(Sides::new(source?, target?))
}

/// Whether this names a table of a catalog, and not files.
pub(super) fn is_in_catalog(place: &str) -> bool {
    (place.split_once("://"))
        .is_some_and(|(scheme, _)| scheme.to_lowercase().starts_with("iceberg+"))
}

async fn dataset(place: &str) -> anyhow::Result<Arc<dyn Dataset>> {
    if !is_in_catalog(place) {
        return Ok(lake::open(place, &FileOptions::default()).await?);
    }
    let Some((url, table)) = place.rsplit_once('#') else {
        bail!("name the table after the catalog's URL, as in URL#namespace.table");
    };
    let catalog = Database::new(url)?
        .catalog()
        .context("the URL names no catalog")?;
    Ok(catalog.open(table).await?)
}
