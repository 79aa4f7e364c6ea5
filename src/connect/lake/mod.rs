//! What files and lake tables share. There is no server: rows are read, filtered and hashed in this process.

mod connector;
mod opened;
mod parts;
mod reading;
mod table;

use std::any::Any;
use std::sync::Arc;

use super::database::ConnectionSettings;
use super::{Connector, Database};
use crate::lake::{Catalog, Endpoint};
use crate::model::Result;
use connector::LakeConnector;

pub(super) fn open(
    catalog: fn(&Endpoint) -> Result<Arc<dyn Catalog>>,
    settings: &ConnectionSettings,
) -> Result<Arc<dyn Connector>> {
    let catalog = catalog(&Endpoint {
        url: settings.address.redacted(),
        password: settings.address.password.clone(),
        password_source: settings.password_source.clone(),
        parameters: settings.address.parameters.iter().cloned().collect(),
        base_dir: settings.base_dir.clone(),
        timeout: settings.statement_timeout,
    })?;
    Ok(Arc::new(LakeConnector::new(catalog, settings)))
}

impl Database {
    /// The datasets behind a URL of files or lake tables.
    pub(crate) fn catalog(&self) -> Option<Arc<dyn Catalog>> {
        let lake = (self.connector() as &dyn Any).downcast_ref::<LakeConnector>()?;
        Some(Arc::clone(&lake.catalog))
    }

    /// This connection, with its zone and limits, over other datasets.
    pub(crate) fn with_catalog(&self, catalog: Arc<dyn Catalog>) -> Self {
        let settings = ConnectionSettings::clone(&self.settings);
        Self::with(Arc::new(LakeConnector::new(catalog, &settings)), settings)
    }
}
