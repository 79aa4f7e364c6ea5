//! ClickHouse's tables and columns.

use std::sync::atomic::Ordering;

use super::sql::{quote, text};
use super::{ClickHouse, types};
use crate::connect::TableInfo;
use crate::connect::sql::{Asker, Listed, TextRow, list};
use crate::model::{Column, Error, ErrorKind, Result};

/// The engines that show the rows of other tables.
const FRONTS: [&str; 5] = ["View", "MaterializedView", "Distributed", "Merge", "Buffer"];

pub(super) async fn tables(asker: &Asker<'_>, named: Option<&[&str]>) -> Result<Vec<Listed>> {
    let wanted = match named {
        Some(names) => format!("name IN ({})", list(names.iter().map(|name| text(name)))),
        None => {
            "lower(database) NOT IN ('system', 'information_schema') AND name NOT LIKE '.inner%'"
                .to_owned()
        }
    };
    let query = format!(
        "SELECT database, name, database = currentDatabase(), engine LIKE '%View' \
         FROM system.tables WHERE NOT is_temporary AND {wanted}"
    );
    Ok(asker.ask(&query).await?.iter().map(Listed::from).collect())
}

pub(super) async fn describe(
    server: &ClickHouse,
    asker: &Asker<'_>,
    table: &Listed,
) -> Result<TableInfo> {
    let (database, name) = (text(&table.schema), text(&table.name));
    let about = format!(
        "SELECT engine, sorting_key, {} FROM system.tables WHERE database = {database} AND name = {name}",
        if server.is_old() { "''" } else { "total_rows" }
    );
    let columns = format!(
        "SELECT name, type, default_kind FROM system.columns \
         WHERE database = {database} AND table = {name} AND default_kind != 'EPHEMERAL'"
    );
    let stored = |row: &TextRow| Column {
        generated: matches!(row.text(2), "MATERIALIZED" | "ALIAS"),
        ..types::column(row.text(0), row.text(1))
    };
    let Some(about) = asker.ask(&about).await?.pop() else {
        let message = format!("table {:?} has just been dropped", table.name);
        return Err(Error::new(ErrorKind::NotFound, message));
    };
    let mut info = TableInfo {
        columns: asker.ask(&columns).await?.iter().map(stored).collect(),
        rows: about.parse(2).ok(),
        ..TableInfo::default()
    };
    let engine = about.text(0);
    if merges_rows(engine) {
        // Elsewhere the sorting key is only an order, and often far from unique.
        info.declared_key = plain_columns(about.text(1), &info).unwrap_or_default();
        if server.merges {
            info.reference = format!("{} FINAL", table.reference(quote));
        }
    }
    let is_unmerged = server.merges && !server.merges_everywhere.load(Ordering::Relaxed);
    if is_unmerged && FRONTS.contains(&engine) {
        return Err(Error::invalid(format!(
            "ClickHouse's setting final could not be turned on, so {} may show rows that have been replaced; \
             give the account readonly = 2 or final = 1, or add ?final=false to read rows as they are stored",
            table.name
        )));
    }
    Ok(info)
}

/// Whether the engine makes one row of those that share a sorting key, but only some time later.
fn merges_rows(engine: &str) -> bool {
    let family = engine.strip_suffix("MergeTree");
    family.is_some_and(|family| !["", "Replicated", "Shared"].contains(&family))
}

/// `None` if a part of the key is an expression.
fn plain_columns(key: &str, table: &TableInfo) -> Option<Vec<String>> {
    let column = |part: &str| {
        // The brackets of `ORDER BY (id)` are kept.
        let name = types::unquote(part.trim_matches(['(', ')']));
        table.column(&name).map(|_| name)
    };
    types::split(key).into_iter().map(column).collect()
}
