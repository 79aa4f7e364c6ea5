//! PostgreSQL, also behind PgBouncer in transaction mode.

mod catalog;
mod decode;
mod hash;
mod session;
mod sql;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;
use url::Url;

use crate::connect::sql::{Asker, Listed, Planned, Session, SqlConnector, SqlEngine};
use crate::connect::{ConnectionSettings, Connector, Engine, Mark, Scan, TableInfo, UrlForm};
use crate::model::Result;
use crate::secret::Secret;

const FILE_PARAMETERS: [&str; 3] = ["sslrootcert", "sslcert", "sslkey"];
const OTHER_PARAMETERS: [&str; 8] = [
    "sslmode",
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "application_name",
    "options",
];

struct Postgres {
    url: Url,
    statement_timeout: Duration,
}

inventory::submit!(Engine::new(
    "PostgreSQL",
    &["postgres", "postgresql"],
    UrlForm::Driver,
    open
));

fn open(settings: &ConnectionSettings) -> Result<Arc<dyn Connector>> {
    let url = settings.url_for_driver(&OTHER_PARAMETERS, &FILE_PARAMETERS)?;
    let engine = Postgres {
        url,
        statement_timeout: settings.statement_timeout,
    };
    engine.options()?;
    Ok(SqlConnector::open(engine, settings))
}

impl Postgres {
    fn options(&self) -> Result<PgConnectOptions> {
        let options = PgConnectOptions::from_url(&self.url).map_err(session::error)?;
        let name = options.get_application_name();
        let name = name.unwrap_or("rowdrift").to_owned();
        // PgBouncer refuses this parameter at start-up, so each transaction sets it.
        Ok(options
            .application_name(&name)
            .extra_float_digits(None)
            .disable_statement_logging())
    }
}

#[async_trait]
impl SqlEngine for Postgres {
    async fn connect(&self, password: Option<&Secret>) -> Result<Box<dyn Session>> {
        let mut options = self.options()?;
        if let Some(password) = password {
            options = options.password(password.expose());
        }
        let connection = options.connect().await.map_err(session::error)?;
        let session = session::PostgresSession::new(connection, self.statement_timeout);
        Ok(Box::new(session))
    }

    async fn tables(
        &self,
        asker: &Asker<'_>,
        _: Option<&str>,
        named: Option<&[&str]>,
    ) -> Result<Vec<Listed>> {
        catalog::tables(asker, named).await
    }

    async fn describe(&self, asker: &Asker<'_>, table: &Listed) -> Result<TableInfo> {
        catalog::describe(asker, table).await
    }

    async fn mark<'a>(&self, asker: Asker<'a>, scan: &Scan) -> Result<Option<Mark<'a>>> {
        catalog::mark(asker, &scan.table).await.map(Some)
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
