//! MySQL and MariaDB.

mod catalog;
mod charset;
mod decode;
mod feed;
mod hash;
mod repair;
mod session;
mod sql;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use crate::connect::sql::{Asker, Idling, Listed, Planned, Session, SqlConnector, SqlEngine, soon};
use crate::connect::{
    ConnectionSettings, Connector, Engine, Feed, Structure, TableInfo, TableName, Ties, UrlForm,
};
use crate::model::{Error, Result};
use crate::secret::Secret;
use crate::wire::MySqlServer;

struct MySql {
    server: MySqlServer,
    statement_timeout: Duration,
}

inventory::submit!(Engine {
    names_a_schema: |address| address.path_depth() >= 1,
    ..Engine::new("MySQL", &["mysql", "mariadb"], UrlForm::Server, open)
});

fn open(settings: &ConnectionSettings) -> Result<Arc<dyn Connector>> {
    let address = &settings.address;
    address.check_parameters(&MySqlServer::parameters())?;
    let server = MySqlServer::new(address.place(), address.pairs(), &settings.base_dir);
    let engine = MySql {
        server: server.map_err(Error::invalid)?,
        statement_timeout: settings.statement_timeout,
    };
    Ok(SqlConnector::open(engine, settings))
}

impl MySql {
    async fn session(&self, password: Option<&Secret>) -> Result<session::MySqlSession> {
        let connection = self.server.connect(password).await;
        let connection = connection.map_err(session::error)?;
        soon(session::MySqlSession::start(
            connection,
            self.statement_timeout,
        ))
        .await
    }
}

#[async_trait]
impl SqlEngine for MySql {
    async fn connect(&self, password: Option<&Secret>) -> Result<Box<dyn Session>> {
        Ok(Box::new(self.session(password).await?))
    }

    async fn feed(&self, password: Option<&Secret>) -> Result<Box<dyn Feed>> {
        let (control, spare) = (self.session(password).await?, self.session(password).await?);
        Ok(Box::new(feed::MySqlFeed::new(control, spare)))
    }

    fn sample_types(&self) -> &'static str {
        "SIGNED; DECIMAL(38,9); FLOAT; DOUBLE; CHAR; BINARY; JSON; DATE; TIME(6); DATETIME(6)"
    }

    fn idling(&self) -> Option<Idling> {
        Some(Idling {
            query: "SELECT SLEEP(10) AS {}",
            running: "SHOW FULL PROCESSLIST",
        })
    }

    async fn tables(
        &self,
        asker: &Asker<'_>,
        _: Option<&str>,
        named: Option<&[&str]>,
    ) -> Result<Vec<Listed>> {
        catalog::tables(asker, named).await
    }

    async fn listing(&self, asker: &Asker<'_>) -> Result<Option<Vec<TableName>>> {
        catalog::listing(asker).await.map(Some)
    }

    async fn may_hide_tables(&self, asker: &Asker<'_>, schema: &str) -> Result<bool> {
        catalog::may_hide_tables(asker, schema).await
    }

    async fn structure(&self, asker: &Asker<'_>, table: &TableInfo) -> Result<Structure> {
        catalog::structure(asker, table).await
    }

    async fn ties(&self, asker: &Asker<'_>, table: &TableInfo) -> Result<Ties> {
        repair::ties(asker, table).await
    }

    fn sequence_query(&self, _: &[String], reference: &str) -> Option<String> {
        Some(format!(
            "SELECT next_not_cached_value, increment, cycle_option FROM {reference}"
        ))
    }

    async fn describe(&self, asker: &Asker<'_>, table: &Listed) -> Result<TableInfo> {
        catalog::describe(asker, table).await
    }

    fn clock_query(&self) -> Option<&'static str> {
        Some("SELECT UTC_TIMESTAMP(6)")
    }

    async fn estimate(
        &self,
        asker: &Asker<'_>,
        _table: &TableInfo,
        query: &str,
    ) -> Result<Option<Planned>> {
        catalog::estimate(asker, query).await
    }
}
