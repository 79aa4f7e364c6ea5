//! SQLite files. Declared types only guide: each cell is read as stored, and converted afterwards.

mod catalog;
mod feed;
mod repair;
mod session;
mod sql;

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;

use crate::connect::sql::{Asker, Listed, Planned, Session, SqlConnector, SqlEngine};
use crate::connect::{
    ConnectionSettings, Connector, Engine, Feed, Field, Mark, Scan, Structure, TableInfo,
    TableName, Ties, UrlForm,
};
use crate::model::{Error, Result};
use crate::secret::Secret;

struct Sqlite {
    path: PathBuf,
}

inventory::submit!(Engine::new("SQLite", &["sqlite"], UrlForm::BarePath, open));

fn open(settings: &ConnectionSettings) -> Result<Arc<dyn Connector>> {
    if settings.address.rest.is_empty() {
        return Err(Error::invalid(
            "a sqlite:// URL needs a file, as in sqlite://shop.db or sqlite:///var/lib/shop.db",
        ));
    }
    let path = settings.base_dir.join(&settings.address.rest);
    Ok(SqlConnector::open(Sqlite { path }, settings))
}

#[async_trait]
impl SqlEngine for Sqlite {
    fn is_local(&self) -> bool {
        true
    }

    async fn connect(&self, _password: Option<&Secret>) -> Result<Box<dyn Session>> {
        Ok(Box::new(session::SqliteSession::open(&self.path).await?))
    }

    async fn feed(&self, _password: Option<&Secret>) -> Result<Box<dyn Feed>> {
        Ok(Box::new(feed::SqliteFeed::open(self.path.clone()).await?))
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

    async fn structure(&self, asker: &Asker<'_>, table: &TableInfo) -> Result<Structure> {
        catalog::structure(asker, table).await
    }

    async fn ties(&self, asker: &Asker<'_>, table: &TableInfo) -> Result<Ties> {
        repair::ties(asker, table).await
    }

    async fn describe(&self, asker: &Asker<'_>, table: &Listed) -> Result<TableInfo> {
        catalog::describe(asker, &table.name).await
    }

    /// `REPLACE` and `VACUUM` give rows other ids, and SQLite tells only whether the file was written at all.
    async fn mark<'a>(&self, _asker: Asker<'a>, scan: &Scan) -> Result<Option<Mark<'a>>> {
        let is_row_id = |field: &Field| !field.column.loose;
        if scan.key().iter().any(is_row_id) {
            return Ok(None);
        }
        let mut watcher = feed::SqliteFeed::open(self.path.clone()).await?;
        Ok(Some(Mark {
            horizon: None,
            was_reordered: Box::pin(async move { Ok(watcher.was_written().await) }),
        }))
    }

    async fn estimate(
        &self,
        asker: &Asker<'_>,
        table: &TableInfo,
        query: &str,
    ) -> Result<Option<Planned>> {
        // The plan holds no figures, but asking for it checks the filters.
        asker.ask(&format!("EXPLAIN QUERY PLAN {query}")).await?;
        let rows = table
            .storage
            .map(|storage| (storage.pages as f64 * storage.rows_per_page).round() as u64);
        Ok(rows.map(Planned::full_scan))
    }
}
