//! Iceberg tables, through a REST or SQL catalog.
#![cfg(feature = "lake")]

use std::sync::Arc;

use crate::connect::{ConnectionSettings, Connector, Engine, UrlForm, lake};
use crate::model::Result;

const SERVERS: [&str; 4] = [
    "iceberg+http",
    "iceberg+https",
    "iceberg+postgres",
    "iceberg+postgresql",
];

inventory::submit!(Engine::new(
    "Iceberg",
    &["iceberg+sqlite"],
    UrlForm::Path,
    open
));
inventory::submit!(Engine::new("Iceberg", &SERVERS, UrlForm::Server, open));

fn open(settings: &ConnectionSettings) -> Result<Arc<dyn Connector>> {
    lake::open(crate::lake::iceberg::open, settings)
}
