//! What the checks look at.

use std::sync::Arc;

use async_trait::async_trait;
use chrono_tz::Tz;
use tokio::sync::OnceCell;

use crate::config::Audit;
use crate::connect::Database;
use crate::lake::iceberg::{Scan, State, Table};
use crate::lake::{Catalog, Dataset};
use crate::model::{Error, ErrorKind, Result};
use crate::wap::candidate::Candidate;
use crate::wap::{Auditor, Write};

pub(in crate::wap) struct Subject<'a> {
    pub(super) auditor: &'a Auditor<'a>,
    pub(super) audit: &'a Audit,
    pub(super) write: &'a Write,
    pub(super) candidate: &'a Candidate,
    pub(super) tables: Arc<Tables>,
}

/// The tables that a query may name. Each is opened when a check first needs its rows.
pub(super) struct Tables {
    pub table: Table,
    staged: (State, OnceCell<Scan>),
    published: (State, OnceCell<Scan>),
}

impl<'a> Subject<'a> {
    pub(in crate::wap) fn new(
        auditor: &'a Auditor<'a>,
        audit: &'a Audit,
        write: &'a Write,
        table: &Table,
        candidate: &'a Candidate,
    ) -> Self {
        let tables = Arc::new(Tables {
            table: table.clone(),
            staged: (candidate.state.clone(), OnceCell::new()),
            published: (candidate.published.clone(), OnceCell::new()),
        });
        Self {
            auditor,
            audit,
            write,
            candidate,
            tables,
        }
    }

    /// As if publishing the write left just these rows. Only for checks that scan them.
    pub(super) fn with_staged(&self, rows: Scan) -> Self {
        let tables = Arc::new(Tables {
            table: self.tables.table.clone(),
            staged: (State::default(), rows.into()),
            published: self.tables.published.clone(),
        });
        Self { tables, ..*self }
    }

    pub(super) fn database(&self) -> &Database {
        &self.auditor.config.connections[&self.audit.connection].database
    }

    pub(super) fn zone(&self) -> Tz {
        self.database().zone()
    }
}

impl Tables {
    pub(super) async fn staged(&self) -> Result<Scan> {
        self.scan("staged", &self.staged).await
    }

    pub(super) async fn published(&self) -> Result<Scan> {
        self.scan("published", &self.published).await
    }

    async fn scan(&self, label: &str, (state, scan): &(State, OnceCell<Scan>)) -> Result<Scan> {
        let schema = self.table.metadata.current_schema_id;
        let open = || Scan::new(label, &self.table, state, schema);
        scan.get_or_try_init(open).await.cloned()
    }
}

#[async_trait]
impl Catalog for Tables {
    async fn open(&self, name: &str) -> Result<Arc<dyn Dataset>> {
        Ok(Arc::new(match name {
            "staged" => self.staged().await?,
            "published" => self.published().await?,
            "added" => self.staged().await?.beyond(&self.published().await?),
            _ => {
                return Err(Error::new(
                    ErrorKind::NotFound,
                    format!("there is no table {name}; the tables are staged, published and added"),
                ));
            }
        }))
    }
}
