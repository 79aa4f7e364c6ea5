//! DuckDB files, through the ADBC driver that is part of DuckDB's library.
#![cfg(feature = "warehouses")]

mod catalog;
mod hash;
mod sql;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use crate::connect::adbc::{AdbcSession, Driver, DriverDatabase, Login, Tally};
use crate::connect::sql::{Asker, Listed, Session, SqlEngine};
use crate::connect::{
    ConnectionSettings, Connector, Engine, Structure, TableInfo, UrlForm, warehouse,
};
use crate::model::{Column, Error, ErrorKind, Result};
use crate::secret::Secret;

/// While any connection is open, no other process can write to the file.
const IDLE_LIFE: Duration = Duration::from_secs(1);

struct DuckDb {
    source: DriverDatabase,
    /// `None` is an empty database in memory, for queries that read files.
    path: Option<PathBuf>,
    access_mode: &'static str,
    statement_timeout: Duration,
}

inventory::submit!(Engine::new("DuckDB", &["duckdb"], UrlForm::Path, open));

fn open(settings: &ConnectionSettings) -> Result<Arc<dyn Connector>> {
    let address = &settings.address;
    address.check_parameters(&["driver", "access_mode"])?;
    let parameter = |name| address.parameter(name).map(Secret::expose);
    // It must be absolute: DuckDB takes what comes before a colon in a relative path for an extension to load.
    let path = settings.local_path(
        "a duckdb:// URL needs a file, as in duckdb://shop.duckdb or duckdb:///var/lib/shop.duckdb",
    )?;
    let access_mode = match parameter("access_mode").map(str::to_lowercase).as_deref() {
        None | Some("read_only") => "READ_ONLY",
        Some("read_write") => "READ_WRITE",
        Some(_) => return Err(Error::invalid("access_mode is read_only or read_write")),
    };
    let driver = Driver::named("duckdb").chosen(parameter("driver"), &settings.base_dir);
    let engine = DuckDb {
        source: DriverDatabase::new(driver, classify),
        path,
        access_mode,
        statement_timeout: settings.statement_timeout,
    };
    Ok(warehouse::open(engine, settings))
}

fn classify(message: &str) -> Option<ErrorKind> {
    Some(match message {
        _ if message.contains("Could not set lock") => ErrorKind::Connection,
        _ if message.contains("Catalog Error") => ErrorKind::NotFound,
        _ => ErrorKind::Query,
    })
}

#[async_trait]
impl SqlEngine for DuckDb {
    fn idle_life(&self) -> Option<Duration> {
        Some(IDLE_LIFE)
    }

    async fn connect(&self, _password: Option<&Secret>) -> Result<Box<dyn Session>> {
        let mut login = Login::default().option("autoinstall_known_extensions", "false");
        if let Some(path) = &self.path {
            // To write, DuckDB would create it.
            if let Err(error) = tokio::fs::metadata(path).await {
                return Err(Error::invalid(format!("{}: {error}", path.display())));
            }
            login = login
                .option("path", &path.to_string_lossy())
                .option("access_mode", self.access_mode);
        }
        let mut connection = self.source.connect(login).await?;
        connection.tally = Tally::ClosingRow;
        // For users' filters. A build without the ICU extension lacks the setting, and is always in UTC.
        let _ = connection.execute("SET TimeZone = 'UTC'").await;
        Ok(Box::new(AdbcSession {
            timeout: Some(self.statement_timeout),
            ..connection.into()
        }))
    }

    async fn catalogs(&self, asker: &Asker<'_>) -> Result<Vec<String>> {
        let own = asker.ask("SELECT current_database()").await?;
        Ok(own.iter().map(|row| row.text(0).to_owned()).collect())
    }

    fn sample_types(&self) -> &'static str {
        "BOOLEAN; BIGINT; DECIMAL(38,9); FLOAT; DOUBLE; VARCHAR; BLOB; UUID; JSON; DATE; TIME; TIMESTAMP; TIMESTAMPTZ"
    }

    async fn tables(
        &self,
        asker: &Asker<'_>,
        _catalog: Option<&str>,
        _named: Option<&[&str]>,
    ) -> Result<Vec<Listed>> {
        catalog::tables(asker).await
    }

    async fn structure(&self, asker: &Asker<'_>, table: &TableInfo) -> Result<Structure> {
        catalog::structure(asker, table).await
    }

    fn sequence_query(&self, name: &[String], _: &str) -> Option<String> {
        catalog::sequence_query(name)
    }

    async fn describe(&self, asker: &Asker<'_>, table: &Listed) -> Result<TableInfo> {
        catalog::describe(asker, table).await
    }

    async fn columns_of(&self, asker: &Asker<'_>, query: &str) -> Result<Vec<Column>> {
        catalog::columns_of(asker, query).await
    }
}
