//! Asking an SQL engine what it holds, and where its sequences stand.

use std::collections::HashSet;

use super::{Listed, SqlConnector, TextRow, is_refusal, list, unreadable};
use crate::connect::{Context, Position, TableInfo, TableKind, TableName, Ties};
use crate::model::{Error, Result};

impl From<Listed> for TableName {
    fn from(table: Listed) -> Self {
        Self {
            schema: table.schema,
            name: table.name,
            visible: table.visible,
            kind: if table.is_view {
                TableKind::View
            } else {
                TableKind::Table
            },
            ..Self::default()
        }
    }
}

/// A row of [`Listed`], and then: its rows, whether it is a sequence, whether a column uses that, and the schema
/// and name of the table that it is a partition of.
impl From<&TextRow> for TableName {
    fn from(row: &TextRow) -> Self {
        let table = Self::from(Listed::from(row));
        Self {
            rows: row.parse(4).unwrap_or(0),
            kind: match row.is_true(5) {
                true => TableKind::Sequence {
                    is_free: !row.is_true(6),
                },
                false => table.kind,
            },
            part_of: row
                .get(8)
                .map(|name| [row.text(7).to_owned(), name.to_owned()]),
            ..table
        }
    }
}

impl SqlConnector {
    pub(super) async fn listing(&self, context: &Context) -> Result<Vec<TableName>> {
        let asker = self.asker(context);
        let mut tables = match self.engine.listing(&asker).await {
            Ok(Some(tables)) => tables,
            Err(error) if !is_refusal(&error) => return Err(error),
            _ => {
                let tables = self.engine.tables(&asker, None, None).await?;
                tables.into_iter().map(TableName::from).collect()
            }
        };
        let names = HashSet::from_iter(tables.iter().map(|it| it.name.clone()));
        for table in &mut tables {
            table.written = spell(table, &names);
        }
        Ok(tables)
    }

    pub(crate) async fn ties(&self, context: &Context, table: &TableInfo) -> Result<Ties> {
        self.engine.ties(&self.asker(context), table).await
    }

    /// Whether each of these conditions is true now.
    pub(crate) async fn are_true(&self, context: &Context, tests: &[String]) -> Result<Vec<bool>> {
        let flags = (tests.iter().enumerate())
            .map(|(at, it)| format!("CASE WHEN {it} THEN 1 ELSE 0 END AS c{at}"));
        self.pool.wait_for_replica(context).await?;
        let query = format!("SELECT {}", list(flags));
        let row = self.asker(context).ask(&query).await?.pop();
        let row = row.ok_or_else(|| unreadable("a condition"))?;
        Ok((0..tests.len()).map(|at| row.is_true(at)).collect())
    }

    /// `sequence` holds the parts of a name.
    pub(crate) async fn position(
        &self,
        context: &Context,
        sequence: &[String],
    ) -> Result<Position> {
        let reference = Vec::from_iter(sequence.iter().map(|it| self.dialect.quote(it))).join(".");
        let query = self.engine.sequence_query(sequence, &reference);
        let query =
            query.ok_or_else(|| Error::invalid(format!("{} does not show it", self.engine())))?;
        let row = self.asker(context).ask(&query).await?.pop();
        let row = row.ok_or_else(|| unreadable("a sequence"))?;
        Ok(Position {
            next: row.parse(0)?,
            descends: row.text(1).starts_with('-'),
            cycles: row.is_true(2),
            is_spent: row.is_true(3),
        })
    }

    /// Whether a column holds this number, whatever the filters.
    pub(crate) async fn holds(
        &self,
        context: &Context,
        table: &TableInfo,
        column: &str,
        number: i128,
    ) -> Result<bool> {
        let column = self.dialect.quote(column);
        let query = format!(
            "SELECT 1 FROM {} WHERE {column} = {number} LIMIT 1",
            table.reference
        );
        Ok(!self.asker(context).ask(&query).await?.is_empty())
    }

    /// The whole parts of a column's lowest and highest number, whatever the filters. `None` if it has none.
    pub(crate) async fn ends(
        &self,
        context: &Context,
        table: &TableInfo,
        column: &str,
    ) -> Result<Option<[i128; 2]>> {
        let column = self.dialect.quote(column);
        let query = format!(
            "SELECT min({column}), max({column}) FROM {}",
            table.reference
        );
        let rows = self.asker(context).ask(&query).await?;
        let Some(row) = rows.first().filter(|row| row.get(0).is_some()) else {
            return Ok(None);
        };
        let whole = |at| row.text(at).split('.').next()?.parse().ok();
        let ends = whole(0)
            .zip(whole(1))
            .ok_or_else(|| unreadable("a number"))?;
        Ok(Some(ends.into()))
    }
}

/// The text that means this table and no other.
fn spell(table: &TableName, names: &HashSet<String>) -> String {
    let quote = |part: &str, may_split: bool| {
        if may_split || part.contains(['"', '`']) || part.trim() != part {
            format!("\"{}\"", part.replace('"', "\"\""))
        } else {
            part.to_owned()
        }
    };
    let TableName { schema, name, .. } = table;
    if table.visible {
        let mut ends = name.match_indices('.').map(|(at, _)| &name[at + 1..]);
        return quote(name, ends.any(|end| names.contains(end)));
    }
    [schema, name]
        .map(|part| quote(part, part.contains('.')))
        .join(".")
}
