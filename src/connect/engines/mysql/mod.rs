//! MySQL and MariaDB.

mod catalog;
mod charset;
mod hash;
mod session;
mod sql;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use sqlx::ConnectOptions;
use sqlx::mysql::MySqlConnectOptions;

use crate::connect::sql::{Asker, Listed, Planned, Session, SqlConnector, SqlEngine};
use crate::connect::{ConnectionSettings, Connector, Engine, TableInfo, UrlForm};
use crate::model::Result;
use crate::secret::Secret;

const FILE_PARAMETERS: [&str; 8] = [
    "ssl-ca",
    "ssl-cert",
    "ssl-key",
    "sslca",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "socket",
];
const OTHER_PARAMETERS: [&str; 3] = ["ssl-mode", "sslmode", "charset"];

struct MySql {
    /// Without the password.
    options: MySqlConnectOptions,
    statement_timeout: Duration,
}

inventory::submit!(Engine {
    schemas_are_databases: true,
    ..Engine::new("MySQL", &["mysql", "mariadb"], UrlForm::Driver, open)
});

fn open(settings: &ConnectionSettings) -> Result<Arc<dyn Connector>> {
    let mut url = settings.url_for_driver(&OTHER_PARAMETERS, &FILE_PARAMETERS)?;
    // PostgreSQL's words for TLS work here too, so that one configuration needs one vocabulary.
    let parameters: Vec<(String, String)> = url.query_pairs().into_owned().collect();
    url.query_pairs_mut()
        .clear()
        .extend_pairs(parameters.iter().map(|(name, value)| {
            match (name.as_str(), value.as_str()) {
                ("sslrootcert", file) => ("ssl-ca", file),
                (name @ ("sslmode" | "ssl-mode"), mode) => (name, own_tls_mode(mode)),
                other => other,
            }
        }));
    let options = MySqlConnectOptions::from_url(&url)
        .map_err(session::error)?
        // Any other character set would turn different characters into the same question mark.
        .charset("utf8mb4")
        // The driver's additions to `sql_mode` would change what a user's filter means.
        .pipes_as_concat(false)
        .no_engine_substitution(false)
        .disable_statement_logging();
    let engine = MySql {
        options,
        statement_timeout: settings.statement_timeout,
    };
    Ok(SqlConnector::open(engine, settings))
}

fn own_tls_mode(mode: &str) -> &str {
    match mode {
        "disable" => "disabled",
        "prefer" => "preferred",
        "require" => "required",
        "verify-ca" => "verify_ca",
        "verify-full" => "verify_identity",
        own => own,
    }
}

#[async_trait]
impl SqlEngine for MySql {
    async fn connect(&self, password: Option<&Secret>) -> Result<Box<dyn Session>> {
        let mut options = self.options.clone();
        if let Some(password) = password.map(Secret::expose).filter(|it| !it.is_empty()) {
            options = options.password(password);
        }
        let connection = options.connect().await.map_err(session::error)?;
        let session = session::MySqlSession::start(connection, self.statement_timeout);
        Ok(Box::new(session.await?))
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
