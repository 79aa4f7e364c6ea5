//! A client as the pool uses it.

use std::time::Duration;

use async_trait::async_trait;

use super::{Client, catalog};
use crate::connect::RowSink;
use crate::connect::sql::{Session, Texts};
use crate::connect::warehouse::{batches, with_timeout};
use crate::model::{Column, Error, Result};

pub(super) struct SparkSession {
    pub client: Client,
    /// Spark has no time limit of its own, so the pool is told to abandon the query.
    pub timeout: Duration,
    /// A session lists a table's files once, and would never see the rows that are added later.
    pub has_read: bool,
}

/// How the statements start that read the catalog, and no table.
const CATALOG_STATEMENTS: [&str; 4] = [
    "SHOW ",
    "SET",
    "DESCRIBE TABLE ",
    "SELECT current_database()",
];

#[async_trait]
impl Session for SparkSession {
    async fn texts(&mut self, sql: &str) -> Result<Texts> {
        self.has_read |= !CATALOG_STATEMENTS.iter().any(|it| sql.starts_with(it));
        let batch = with_timeout(Some(self.timeout), self.client.all(sql)).await?;
        let mut texts = Vec::new();
        batches::add_texts(&batch, &mut texts);
        Ok(texts)
    }

    async fn rows(&mut self, sql: &str, columns: &[&Column], sink: &mut RowSink) -> Result<()> {
        self.has_read = true;
        with_timeout(Some(self.timeout), async {
            let mut answer = self.client.query(sql).await?;
            while let Some(batch) = answer.next().await? {
                batches::send(&batch, columns, sink).await?;
            }
            Ok(())
        })
        .await
    }

    async fn columns_of(&mut self, query: &str) -> Result<Vec<Column>> {
        let described = format!("DESCRIBE QUERY SELECT * FROM {query}");
        Ok(catalog::columns(&self.texts(&described).await?))
    }

    async fn write(&mut self, _: &[String]) -> Result<()> {
        Err(Error::invalid("rowdrift writes no table in Spark"))
    }

    fn is_current(&self) -> bool {
        !self.has_read
    }

    async fn abandon(self: Box<Self>) {
        self.client.interrupt().await;
        self.client.release().await;
    }

    async fn close(self: Box<Self>) {
        self.client.release().await;
    }
}
