//! What all warehouses share: they have no index, and every query costs.
//!
//! An engine implements [`Warehouse`], [`Syntax`] and, if it can take checksums, [`Digests`].

pub(super) mod batches;
mod dialect;
mod digests;
pub(super) mod https;
mod known;
mod syntax;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use super::database::ConnectionSettings;
use super::sql::{Asker, Listed, Planned, Session, SqlConnector, SqlEngine};
use super::{Connector, Scan, TableInfo};
use crate::model::{Column, Error, ErrorKind, Result};
use crate::secret::Secret;

pub(super) use digests::{Digests, without_zeros};
pub(super) use syntax::{Syntax, standard_known, standard_literal};

/// A driver may have to be loaded, or a cluster woken.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(60);

/// How to connect to a warehouse, and how to read its catalog.
#[async_trait]
pub(super) trait Warehouse: Syntax + 'static {
    /// How long an unused connection is kept, if less than usual.
    fn idle_life(&self) -> Option<Duration> {
        None
    }

    async fn connect(&self, password: Option<&Secret>) -> Result<Box<dyn Session>>;

    /// The catalogs that a name of three parts can start with. Asked only under [`Syntax::has_catalogs`].
    async fn catalogs(&self, _asker: &Asker<'_>) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// At least the tables with exactly one of these names, or all tables, in one of
    /// [`Warehouse::catalogs`] or else in the connection's own.
    async fn tables(
        &self,
        asker: &Asker<'_>,
        catalog: Option<&str>,
        named: Option<&[&str]>,
    ) -> Result<Vec<Listed>>;

    /// The columns, and `rows` and `declared_key` where the catalog has them. A `type_name` is
    /// one that a cast accepts. Only an index that the engine enforces may be listed.
    async fn describe(&self, asker: &Asker<'_>, table: &Listed) -> Result<TableInfo>;

    /// The columns of a subquery.
    async fn columns_of(&self, asker: &Asker<'_>, query: &str) -> Result<Vec<Column>> {
        asker.columns_of(query).await
    }

    /// What goes before a query to get its plan, and the words by which a plan shows row-level security.
    fn row_policy_signs(&self) -> Option<(&'static str, &'static [&'static str])> {
        None
    }

    /// A query for the time in UTC; `None` if there is no server.
    fn clock_query(&self) -> Option<&'static str>;
}

pub(super) fn open(warehouse: impl Warehouse, settings: &ConnectionSettings) -> Arc<dyn Connector> {
    SqlConnector::open(Adapter(Box::new(warehouse)), settings)
}

/// For an engine that does not keep the statement timeout itself.
pub(super) async fn within<T>(
    limit: Option<Duration>,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let Some(limit) = limit else {
        return work.await;
    };
    let outcome = tokio::time::timeout(limit, work).await;
    outcome.unwrap_or_else(|_| Err(Error::new(ErrorKind::Timeout, "it was cancelled")))
}

/// A [`Warehouse`] as an SQL engine.
struct Adapter(Box<dyn Warehouse>);

#[async_trait]
impl SqlEngine for Adapter {
    fn is_warehouse(&self) -> bool {
        true
    }

    fn connect_timeout(&self) -> Duration {
        CONNECT_TIMEOUT
    }

    fn idle_life(&self) -> Option<Duration> {
        self.0.idle_life()
    }

    async fn connect(&self, password: Option<&Secret>) -> Result<Box<dyn Session>> {
        self.0.connect(password).await
    }

    async fn catalogs(&self, asker: &Asker<'_>) -> Result<Vec<String>> {
        self.0.catalogs(asker).await
    }

    async fn tables(
        &self,
        asker: &Asker<'_>,
        catalog: Option<&str>,
        named: Option<&[&str]>,
    ) -> Result<Vec<Listed>> {
        self.0.tables(asker, catalog, named).await
    }

    async fn describe(&self, asker: &Asker<'_>, table: &Listed) -> Result<TableInfo> {
        self.0.describe(asker, table).await
    }

    async fn columns_of(&self, asker: &Asker<'_>, query: &str) -> Result<Vec<Column>> {
        self.0.columns_of(asker, query).await
    }

    async fn has_row_policy(&self, asker: &Asker<'_>, reference: &str) -> Result<bool> {
        let Some((explain, signs)) = self.0.row_policy_signs() else {
            return Ok(false);
        };
        let plan = asker
            .ask(&format!("{explain} SELECT * FROM {reference}"))
            .await?;
        let mut cells = plan.iter().flat_map(|step| step.0.iter().flatten());
        Ok(cells.any(|cell| signs.iter().any(|sign| cell.contains(sign))))
    }

    fn clock_query(&self) -> Option<&'static str> {
        self.0.clock_query()
    }

    async fn estimate(&self, _: &Asker<'_>, table: &TableInfo, _: &str) -> Result<Option<Planned>> {
        Ok(table.rows.map(|rows| Planned {
            rows,
            scans_table: true,
        }))
    }

    fn known_values(&self, scan: &Scan) -> Option<Scan> {
        known::scan_like(self.0.as_ref(), scan)
    }
}
