//! Whether a table is, at the end of a run, still what its catalog said at the start.
//!
//! Each query is a transaction of its own, so nothing keeps a column from getting another type in between.
//! Its cells would then be decoded, cast and hashed as what they no longer are.

use super::{Asker, TextRow};
use crate::connect::Scan;
use crate::model::{Column, Error, ErrorKind, Result};

/// A catalog query to ask again, with what it said.
#[derive(Clone, Debug)]
pub(crate) struct Definition {
    columns_query: String,
    read: fn(&TextRow) -> Result<Column>,
    columns: Vec<Column>,
}

impl Definition {
    /// `rows` are what the query returned, and `read` makes a column of each.
    pub(crate) fn new(
        columns_query: String,
        rows: &[TextRow],
        read: fn(&TextRow) -> Result<Column>,
    ) -> Result<Self> {
        Ok(Self {
            columns_query,
            read,
            columns: rows.iter().map(read).collect::<Result<_>>()?,
        })
    }

    pub(crate) fn columns(&self) -> Vec<Column> {
        self.columns.clone()
    }

    pub(super) async fn check(&self, asker: &Asker<'_>, scan: &Scan) -> Result<()> {
        let rows = asker.ask(&self.columns_query).await?;
        let columns = rows.iter().map(self.read).collect::<Result<Vec<_>>>()?;
        check_columns(scan, &self.columns, &columns)
    }
}

/// Only the columns that the scan reads matter.
pub(super) fn check_columns(scan: &Scan, before: &[Column], now: &[Column]) -> Result<()> {
    if now.is_empty() {
        return Err(changed("it was dropped"));
    }
    for field in &scan.fields {
        let name = &field.column.name;
        let [before, now] = [before, now].map(|columns| {
            let column = columns.iter().find(|column| column.name == *name);
            column.map(|column| (column.kind, &column.type_name))
        });
        if before != now {
            let verb = if now.is_some() { "altered" } else { "dropped" };
            return Err(changed(&format!("the column {name:?} was {verb}")));
        }
    }
    Ok(())
}

fn changed(what: &str) -> Error {
    Error::new(
        ErrorKind::Query,
        format!("{what} while it was being compared; compare it again"),
    )
}
