//! Files and lake tables. There is no server: rows are read, filtered and hashed in this process.

mod connector;
mod opened;
mod reading;

use std::sync::Arc;

use chrono_tz::Tz;

use super::Database;
use super::address::FILE_SCHEMES;
use super::database::ConnectionSettings;
use crate::lake::{self, Catalog, Endpoint};
use crate::model::{Error, Result};
use connector::LakeConnector;

type Open = fn(&Endpoint) -> Result<Arc<dyn Catalog>>;

/// Every kind of catalog: the schemes of its URLs, and what messages call it.
const CATALOGS: &[(&[&str], &str, Open)] = &[
    (&FILE_SCHEMES, "files", lake::folder),
    (&lake::iceberg::SCHEMES, "Iceberg", lake::iceberg::open),
];

pub(super) fn open(settings: ConnectionSettings) -> Result<Database> {
    let scheme = settings.address.scheme.as_str();
    let is_ours = |(schemes, ..): &&(&[&str], &str, Open)| schemes.contains(&scheme);
    let Some((_, engine, open)) = CATALOGS.iter().find(is_ours) else {
        let known = Vec::from_iter(CATALOGS.iter().map(|(schemes, ..)| *schemes));
        return Err(Error::invalid(format!(
            "{scheme}:// is not a supported catalog; the URL must start with one of {}://",
            known.concat().join("://, ")
        )));
    };
    let catalog = open(&Endpoint {
        url: settings.address.redacted(),
        password: settings.address.password.clone(),
        password_file: settings.password_file.clone(),
        parameters: settings.address.parameters.iter().cloned().collect(),
        base_dir: settings.base_dir.clone(),
        timeout: settings.statement_timeout,
    })?;
    Ok(database(engine, catalog, settings))
}

fn database(
    engine: &'static str,
    catalog: Arc<dyn Catalog>,
    settings: ConnectionSettings,
) -> Database {
    let connector = LakeConnector::new(engine, Arc::clone(&catalog), &settings);
    let mut database = Database::with(Arc::new(connector), settings);
    database.catalog = Some(catalog);
    database
}

impl Database {
    /// The datasets behind a URL of files or lake tables.
    pub(crate) fn catalog(&self) -> Option<Arc<dyn Catalog>> {
        self.catalog.clone()
    }

    /// This connection, with its zone and limits, over other datasets.
    pub(crate) fn with_catalog(&self, catalog: Arc<dyn Catalog>) -> Self {
        database(
            self.connector().engine(),
            catalog,
            ConnectionSettings::clone(&self.settings),
        )
    }

    /// The zone of timestamps that carry none.
    pub(crate) fn zone(&self) -> Tz {
        self.settings.zone
    }
}
