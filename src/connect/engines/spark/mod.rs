//! Spark, through Spark Connect.
#![cfg(feature = "warehouses")]

mod answer;
mod catalog;
mod client;
mod errors;
mod hash;
mod link;
mod messages;
mod server;
mod session;
mod sql;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use self::session::SparkSession;
use crate::connect::sql::{Asker, Listed, Session, SqlEngine};
use crate::connect::{ConnectionSettings, Connector, Engine, TableInfo, UrlForm, warehouse};
use crate::model::Result;
use crate::secret::Secret;

pub(crate) use self::client::Client;
pub(crate) use self::messages::DataSource;
pub(crate) use self::server::Server;
pub(crate) use self::sql::{quote, text};

struct Spark {
    server: Server,
    statement_timeout: Duration,
}

const URL_FORM: UrlForm = UrlForm::Own {
    read: server::read_url,
    signs: [';', ';'],
};

inventory::submit!(Engine {
    identity: server::identity,
    names_a_schema: |address| address.parameter("schema").is_some(),
    ..Engine::new("Spark", &["sc"], URL_FORM, open)
});

fn open(settings: &ConnectionSettings) -> Result<Arc<dyn Connector>> {
    let scrubber = settings.scrubber.clone();
    let engine = Spark {
        server: Server::new(&settings.address, &settings.base_dir, scrubber)?,
        statement_timeout: settings.statement_timeout,
    };
    Ok(warehouse::open(engine, settings))
}

#[async_trait]
impl SqlEngine for Spark {
    async fn connect(&self, password: Option<&Secret>) -> Result<Box<dyn Session>> {
        Ok(Box::new(SparkSession {
            client: Client::connect(&self.server.with_password(password), &[]).await?,
            timeout: self.statement_timeout,
            has_read: false,
        }))
    }

    async fn catalogs(&self, asker: &Asker<'_>) -> Result<Vec<String>> {
        catalog::catalogs(asker, self.server.catalog.as_deref()).await
    }

    fn sample_types(&self) -> &'static str {
        "BOOLEAN; BIGINT; DECIMAL(38,9); FLOAT; DOUBLE; STRING; BINARY; DATE; TIMESTAMP; TIMESTAMP_NTZ"
    }

    async fn tables(
        &self,
        asker: &Asker<'_>,
        catalog: Option<&str>,
        named: Option<&[&str]>,
    ) -> Result<Vec<Listed>> {
        catalog::tables(asker, catalog, named).await
    }

    async fn describe(&self, asker: &Asker<'_>, table: &Listed) -> Result<TableInfo> {
        catalog::describe(asker, table).await
    }

    fn clock_query(&self) -> Option<&'static str> {
        Some("SELECT CAST(current_timestamp() AS STRING)")
    }
}
