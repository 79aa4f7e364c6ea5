//! What every operation needs: the tables, the journal, and who acts.

use std::any::Any;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::{Record, checks};
use crate::config::{Audit, Config};
use crate::lake::iceberg::{Commit, Iceberg, Table};
use crate::model::{self, ErrorKind};
use crate::store::{Journal, in_turn};

pub(crate) struct Auditor<'a> {
    pub(super) config: &'a Config,
    pub(super) journal: &'a Journal,
    pub(super) by: Option<&'a str>,
    /// Hears of each record as it is made, so also of those that precede an error.
    pub(super) listener: &'a (dyn Fn(&Record) + Sync),
}

impl<'a> Auditor<'a> {
    pub fn new(
        config: &'a Config,
        journal: &'a Journal,
        by: Option<&'a str>,
        listener: &'a (dyn Fn(&Record) + Sync),
    ) -> Self {
        Self {
            config,
            journal,
            by,
            listener,
        }
    }

    fn catalog(&self, audit: &Audit) -> Result<Arc<Iceberg>> {
        let catalog = self.config.connections[&audit.connection]
            .database
            .catalog();
        let catalog = catalog.and_then(|it| (it as Arc<dyn Any + Send + Sync>).downcast().ok());
        catalog.context("the connection is no Iceberg catalog")
    }

    pub(super) async fn table(&self, audit: &Audit) -> Result<Table> {
        Ok(self.catalog(audit)?.table(&audit.table).await?)
    }

    /// `None` if it has been dropped.
    pub(super) async fn table_if_any(&self, audit: &Audit) -> Result<Option<Table>> {
        let catalog = self.catalog(audit)?;
        match catalog.table(&audit.table).await {
            Err(error)
                if error.kind() == ErrorKind::NotFound && catalog.lacks(&audit.table).await? =>
            {
                Ok(None)
            }
            table => Ok(Some(table?)),
        }
    }

    pub(super) async fn writable_table(&self, audit: &Audit) -> Result<Table> {
        let table = self.table(audit).await?;
        table.check_writable()?;
        Ok(table)
    }

    /// The table, if writes to it can be staged and published.
    pub(super) async fn staging_table(&self, audit: &Audit) -> Result<Table> {
        let table = self.writable_table(audit).await?;
        let enabled = table.metadata.property("write.wap.enabled");
        if !enabled.is_some_and(|enabled| enabled.eq_ignore_ascii_case("true")) {
            bail!(
                "{table} lacks the property write.wap.enabled=true, without which Spark writes straight to main"
            );
        }
        Ok(table)
    }

    /// Runs a commit to the table while no other process with this state does. A catalog should
    /// refuse the second of two commits at once, but SeaweedFS 4.18 acknowledges both and keeps one.
    pub(super) async fn in_turn<T>(&self, table: &Table, commit: impl Future<Output = T>) -> T {
        let uuid = table.metadata.table_uuid.as_deref();
        in_turn(&self.config.state, uuid.unwrap_or_default(), commit).await
    }

    /// [`Table::change`], in turn and from the table as it is now.
    pub(super) async fn change<F>(
        &self,
        table: &Table,
        plan: impl Fn(Table) -> F,
    ) -> model::Result<()>
    where
        F: Future<Output = model::Result<Option<Commit>>>,
    {
        let change = async { table.reload().await?.change(plan).await };
        self.in_turn(table, change).await
    }

    /// Tries the checks against the table's columns. It reads no rows, and starts no command.
    pub async fn inspect(&self, audit: &Audit) -> Result<()> {
        let table = self.staging_table(audit).await?;
        Ok(checks::inspect(self, audit, &table).await?)
    }
}
