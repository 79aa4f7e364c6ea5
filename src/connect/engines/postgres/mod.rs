//! PostgreSQL, also behind PgBouncer in transaction mode.

mod catalog;
mod decode;
mod errors;
mod feed;
mod hash;
mod lag;
mod learned;
mod repair;
mod session;
mod settings;
mod sql;
mod structure;
pub(super) mod transaction;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use crate::connect::engine::host_and_path;
use crate::connect::sql::{Asker, Idling, Listed, Planned, Session, SqlConnector, SqlEngine, soon};
use crate::connect::{
    ConnectionSettings, Connector, Engine, Feed, Mark, Scan, Structure, TableInfo, TableName, Ties,
    UrlForm,
};
use crate::model::Result;
use crate::secret::Secret;
use crate::wire::PostgresServer;

struct Postgres {
    server: PostgresServer,
    statement_timeout: Duration,
    publication: String,
    learned: Arc<learned::Learned>,
}

inventory::submit!(Engine {
    identity,
    ..Engine::new(
        "PostgreSQL",
        &["postgres", "postgresql"],
        UrlForm::Server,
        open
    )
});

/// A service may be all that names the database.
fn identity(url: &str) -> String {
    let service = url.split(['?', '&']).find(|it| it.starts_with("service="));
    host_and_path(url) + service.unwrap_or_default()
}

fn open(settings: &ConnectionSettings) -> Result<Arc<dyn Connector>> {
    let engine = Postgres {
        server: settings.address.postgres(&settings.base_dir)?,
        statement_timeout: settings.statement_timeout,
        publication: settings.publication.clone(),
        learned: Arc::default(),
    };
    Ok(SqlConnector::open(engine, settings))
}

#[async_trait]
impl SqlEngine for Postgres {
    async fn connect(&self, password: Option<&Secret>) -> Result<Box<dyn Session>> {
        let connection = self.server.connect(password, "rowdrift").await;
        let connection = connection.map_err(errors::error)?;
        let session = session::PostgresSession::start(
            connection,
            self.statement_timeout,
            Arc::clone(&self.learned),
        );
        Ok(Box::new(soon(session).await?))
    }

    async fn feed(&self, password: Option<&Secret>) -> Result<Box<dyn Feed>> {
        let connection = self.server.connect(password, "rowdrift feed").await;
        let feed = feed::PostgresFeed::open(connection.map_err(errors::error)?, &self.publication);
        Ok(Box::new(soon(feed).await?))
    }

    fn sample_types(&self) -> &'static str {
        "boolean; bigint; numeric; real; float8; text; bytea; uuid; jsonb; date; time; timestamp; timestamptz"
    }

    fn idling(&self) -> Option<Idling> {
        Some(Idling {
            query: "SELECT pg_sleep(10) AS {}",
            running: "SELECT query FROM pg_stat_activity WHERE state = 'active'",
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
        structure::listing(asker).await.map(Some)
    }

    async fn structure(&self, asker: &Asker<'_>, table: &TableInfo) -> Result<Structure> {
        structure::of(asker, table).await
    }

    async fn ties(&self, asker: &Asker<'_>, table: &TableInfo) -> Result<Ties> {
        repair::ties(asker, table).await
    }

    fn sequence_query(&self, _: &[String], reference: &str) -> Option<String> {
        Some(structure::sequence_query(reference))
    }

    async fn describe(&self, asker: &Asker<'_>, table: &Listed) -> Result<TableInfo> {
        catalog::describe(asker, table).await
    }

    async fn mark<'a>(&self, asker: Asker<'a>, scan: &Scan) -> Result<Option<Mark<'a>>> {
        catalog::mark(asker, &scan.table, Arc::clone(&self.learned))
            .await
            .map(Some)
    }

    fn clock_query(&self) -> Option<&'static str> {
        Some("SELECT clock_timestamp()::text")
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
