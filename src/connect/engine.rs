//! All that the rest of the program knows of an engine before it connects.

use std::sync::Arc;

use super::Connector;
use super::address::Address;
use super::database::ConnectionSettings;
use crate::model::{Error, Result};

type Open = fn(&ConnectionSettings) -> Result<Arc<dyn Connector>>;

/// Each folder under `engines` hands one of these to `inventory::submit!`.
#[derive(Debug)]
pub(crate) struct Engine {
    /// What messages call it. Two sides with the same name share their own types.
    pub name: &'static str,
    pub(super) schemes: &'static [&'static str],
    pub(super) url_form: UrlForm,
    /// Checks the settings, without connecting.
    pub(super) open: Open,
    /// Of a URL without secrets, the part that says which database it is. A ledger is stored under it, so
    /// it must never change.
    pub(super) identity: fn(&str) -> String,
    /// The URL's path only says where short names are looked for, so one query can read a table of each.
    pub(super) joins_across_paths: bool,
    /// Whether a URL names a schema. The other schemas are then someone else's.
    pub(super) names_a_schema: fn(&Address) -> bool,
}

inventory::collect!(Engine);

/// What follows `://`.
#[derive(Clone, Copy, Debug)]
pub(super) enum UrlForm {
    /// `PATH`, whatever characters that holds.
    BarePath,
    /// `PATH?NAME=VALUE`.
    Path,
    /// `BUCKET/PATH?NAME=VALUE`.
    Bucket,
    /// `USER:PASSWORD@HOST/PATH?NAME=VALUE`.
    Server,
    /// `read` fills in an empty address. Parameters follow the first of `signs`, and are joined by the second.
    Own {
        read: fn(&mut Address, &str) -> Result<()>,
        signs: [char; 2],
    },
}

impl Engine {
    pub(super) const fn new(
        name: &'static str,
        schemes: &'static [&'static str],
        url_form: UrlForm,
        open: Open,
    ) -> Self {
        Self {
            name,
            schemes,
            url_form,
            open,
            identity: host_and_path,
            joins_across_paths: false,
            names_a_schema: |_| false,
        }
    }

    pub(crate) fn of_scheme(scheme: &str) -> Result<&'static Self> {
        let engines = || inventory::iter::<Self>.into_iter();
        if let Some(engine) = engines().find(|engine| engine.schemes.contains(&scheme)) {
            return Ok(engine);
        }
        let mut known = Vec::from_iter(engines().flat_map(|engine| engine.schemes).copied());
        known.sort_unstable();
        let features = [
            ("lake", cfg!(feature = "lake")),
            ("warehouses", cfg!(feature = "warehouses")),
        ];
        let lacking = features.iter().filter(|(_, is_built)| !is_built);
        let lacking = String::from_iter(
            lacking.map(|(name, _)| format!("; this build lacks the feature `{name}`")),
        );
        let what = if scheme.starts_with("iceberg+") {
            "catalog"
        } else {
            "database"
        };
        Err(Error::invalid(format!(
            "{scheme}:// is not a supported {what}; the URL must start with one of {}://{lacking}",
            known.join("://, ")
        )))
    }

    /// Whether its URLs name a file or folder on this machine.
    pub(crate) fn is_on_disk(&self) -> bool {
        matches!(self.url_form, UrlForm::BarePath | UrlForm::Path)
    }
}

pub(super) fn host_and_path(url: &str) -> String {
    let url = url.split('?').next().unwrap_or_default();
    let place = url.split_once("://").map_or(url, |(_, rest)| rest);
    place.rsplit('@').next().unwrap_or_default().to_owned()
}
