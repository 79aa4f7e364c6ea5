//! Trino, over its HTTP protocol.
#![cfg(feature = "warehouses")]

mod catalog;
mod client;
mod hash;
mod nested;
mod page;
mod server;
mod session;
mod spell;
mod sql;
mod types;

use std::sync::Arc;

use async_trait::async_trait;

use self::client::Client;
use self::server::Server;
use self::session::TrinoSession;
use crate::connect::sql::{Asker, Listed, Session, SqlEngine};
use crate::connect::warehouse::Syntax;
use crate::connect::{ConnectionSettings, Connector, Engine, TableInfo, UrlForm, warehouse};
use crate::model::Result;
use crate::secret::Secret;

struct Trino {
    server: Arc<Server>,
}

inventory::submit!(Engine {
    joins_across_paths: true,
    names_a_schema: |address| address.path_depth() >= 2,
    ..Engine::new("Trino", &["trino"], UrlForm::Server, open)
});

fn open(settings: &ConnectionSettings) -> Result<Arc<dyn Connector>> {
    let server = Arc::new(Server::new(settings)?);
    Ok(warehouse::open(Trino { server }, settings))
}

#[async_trait]
impl SqlEngine for Trino {
    /// The protocol has no login, so nothing is sent before the first query.
    async fn connect(&self, password: Option<&Secret>) -> Result<Box<dyn Session>> {
        let client = Client::new(Arc::clone(&self.server), password).await?;
        Ok(Box::new(TrinoSession::new(client)))
    }

    async fn catalogs(&self, asker: &Asker<'_>) -> Result<Vec<String>> {
        let catalogs = asker.ask("SHOW CATALOGS").await?;
        Ok(catalogs.iter().map(|row| row.text(0).to_owned()).collect())
    }

    fn sample_types(&self) -> &'static str {
        "boolean; bigint; decimal(38,9); real; double; varchar; varbinary; uuid; json; date; time(6); timestamp(6); timestamp(6) with time zone"
    }

    async fn tables(
        &self,
        asker: &Asker<'_>,
        catalog: Option<&str>,
        named: Option<&[&str]>,
    ) -> Result<Vec<Listed>> {
        catalog::tables(asker, &self.server, catalog, named).await
    }

    /// `information_schema` prints a row's field names without quotes, and hides what it cannot read.
    async fn describe(&self, asker: &Asker<'_>, table: &Listed) -> Result<TableInfo> {
        catalog::show_unmapped_columns(asker, &self.server, table).await?;
        let reference = table.reference(|part| self.quote(part));
        Ok(TableInfo {
            columns: asker.columns_of(&reference).await?,
            ..TableInfo::default()
        })
    }

    fn clock_query(&self) -> Option<&'static str> {
        Some("SELECT CAST(current_timestamp(6) AT TIME ZONE 'UTC' AS TIMESTAMP(6))")
    }
}
