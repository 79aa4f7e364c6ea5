//! ClickHouse: a server over HTTP, or a folder through chDB's ADBC driver.
#![cfg(feature = "warehouses")]

mod answer;
mod catalog;
mod embedded;
mod errors;
mod hash;
mod http;
mod json;
mod server;
mod session;
mod settings;
mod sql;
mod types;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;

use crate::connect::sql::{Asker, Idling, Listed, Session, SqlEngine};
use crate::connect::{
    Address, ConnectionSettings, Connector, Engine, TableInfo, UrlForm, warehouse,
};
use crate::model::{Error, Result};
use crate::secret::Secret;
use embedded::Folder;
use http::Http;
use server::Server;
use session::{ClickHouseSession, Transport};

/// While any connection is open, no other process can open the folder.
const FOLDER_IDLE_LIFE: Duration = Duration::from_secs(1);

struct ClickHouse {
    place: Place,
    /// Rows that a table's engine would merge are read as merged.
    merges: bool,
    statement_timeout: Duration,
    /// What the last connection found. The catalog is read before any other SQL is written.
    is_old: AtomicBool,
    merges_everywhere: AtomicBool,
}

enum Place {
    Server(Arc<Server>),
    Folder(Folder),
}

inventory::submit!(Engine {
    names_a_schema: |address| address.path_depth() >= 1,
    ..Engine::new("ClickHouse", &["clickhouse"], UrlForm::Server, open)
});

fn open(settings: &ConnectionSettings) -> Result<Arc<dyn Connector>> {
    let place = match settings.address.parameter("driver") {
        Some(driver) => Place::Folder(Folder::new(settings, driver.expose())?),
        None => Place::Server(Arc::new(Server::new(settings)?)),
    };
    let engine = ClickHouse {
        place,
        merges: switch(&settings.address, "final")?.unwrap_or(true),
        statement_timeout: settings.statement_timeout,
        is_old: AtomicBool::default(),
        merges_everywhere: AtomicBool::default(),
    };
    Ok(warehouse::open(engine, settings))
}

fn switch(address: &Address, name: &str) -> Result<Option<bool>> {
    let read = |value: &Secret| match value.expose().to_lowercase().as_str() {
        "true" | "1" => Ok(true),
        "false" | "0" => Ok(false),
        _ => Err(Error::invalid(format!("{name} is true or false"))),
    };
    address.parameter(name).map(read).transpose()
}

impl ClickHouse {
    fn is_old(&self) -> bool {
        self.is_old.load(Ordering::Relaxed)
    }
}

#[async_trait]
impl SqlEngine for ClickHouse {
    fn idle_life(&self) -> Option<Duration> {
        matches!(self.place, Place::Folder(_)).then_some(FOLDER_IDLE_LIFE)
    }

    async fn connect(&self, password: Option<&Secret>) -> Result<Box<dyn Session>> {
        let transport: Box<dyn Transport> = match &self.place {
            Place::Server(server) => Box::new(Http::new(server, password).await?),
            Place::Folder(folder) => Box::new(folder.connect().await?),
        };
        let mut session = ClickHouseSession {
            transport,
            timeout: self.statement_timeout,
        };
        let found = settings::adjust(&mut session, self.merges).await?;
        self.is_old.store(found.is_old, Ordering::Relaxed);
        (self.merges_everywhere).store(found.merges_everywhere, Ordering::Relaxed);
        Ok(Box::new(session))
    }

    fn sample_types(&self) -> &'static str {
        "Nullable(Bool); Nullable(Int64); Nullable(Decimal(38, 9)); Nullable(Float32); Nullable(Float64); Nullable(String); Nullable(UUID); Nullable(Date32); Nullable(DateTime64(6))"
    }

    fn idling(&self) -> Option<Idling> {
        Some(Idling {
            query: "SELECT sleepEachRow(1) AS {} FROM numbers(10) SETTINGS max_block_size = 1",
            running: "SELECT query FROM system.processes",
        })
    }

    async fn tables(
        &self,
        asker: &Asker<'_>,
        _catalog: Option<&str>,
        named: Option<&[&str]>,
    ) -> Result<Vec<Listed>> {
        catalog::tables(asker, named).await
    }

    async fn describe(&self, asker: &Asker<'_>, table: &Listed) -> Result<TableInfo> {
        catalog::describe(self, asker, table).await
    }

    fn row_policy_signs(&self) -> Option<(&'static str, &'static [&'static str])> {
        let signs = &["Row level filter", "Row-level security filter"];
        (!self.is_old()).then_some(("EXPLAIN actions = 1", signs))
    }

    fn clock_query(&self) -> Option<&'static str> {
        let query = match self.is_old() {
            true => "SELECT toString(now(), 'UTC')",
            false => "SELECT toString(now64(6), 'UTC')",
        };
        matches!(self.place, Place::Server(_)).then_some(query)
    }
}
