//! Columns and keys from SQLite's pragmas.

use super::sql::{ROW_ID, quote, text};
use crate::connect::sql::{Asker, Definition, Listed, TextRow, list};
use crate::connect::{Grammar, Index, Storage, Structure, TableInfo, TableKind, TableName};
use crate::model::{Column, ColumnType, Result};

/// SQLite's own tables are there only for those who ask by name.
const USERS_TABLES: &str = "name NOT GLOB 'sqlite_*'";

pub(super) async fn tables(asker: &Asker<'_>, named: Option<&[&str]>) -> Result<Vec<Listed>> {
    let which = match named {
        Some(names) => format!("name IN ({})", list(names.iter().map(|it| text(it)))),
        None => USERS_TABLES.to_owned(),
    };
    let sql = format!(
        "SELECT 'main', name, 1, type = 'view' FROM sqlite_schema WHERE type IN ('table', 'view') AND {which}"
    );
    Ok(asker.ask(&sql).await?.iter().map(Listed::from).collect())
}

/// A shadow table is the inside of a virtual one, such as a full-text index.
pub(super) async fn listing(asker: &Asker<'_>) -> Result<Vec<TableName>> {
    let sql = format!(
        "SELECT schema, name, 1, type = 'view' FROM pragma_table_list WHERE schema = 'main' AND type <> 'shadow' AND {USERS_TABLES}"
    );
    let mut tables = Vec::from_iter(asker.ask(&sql).await?.iter().map(TableName::from));
    for table in tables.iter_mut().filter(|it| it.kind == TableKind::Table) {
        let span = format!(
            "SELECT (SELECT max({ROW_ID}) FROM {0}) - (SELECT min({ROW_ID}) FROM {0})",
            quote(&table.name)
        );
        // It is only a guess, and a table may have no row ids.
        let span = asker.ask(&span).await.ok().and_then(|mut rows| rows.pop());
        table.rows = span.and_then(|row| row.parse(0).ok()).unwrap_or(0);
    }
    Ok(tables)
}

pub(super) async fn structure(asker: &Asker<'_>, table: &TableInfo) -> Result<Structure> {
    let sql = format!(
        "SELECT sql FROM sqlite_schema WHERE type IN ('table', 'index') AND tbl_name = {} COLLATE NOCASE",
        text(&table.place[1])
    );
    let rows = asker.ask(&sql).await?;
    let statements = Vec::from_iter(rows.iter().map(|row| row.text(0)));
    Ok(Structure::parse(&statements, Grammar::Sqlite, table))
}

pub(super) async fn describe(asker: &Asker<'_>, name: &str) -> Result<TableInfo> {
    let literal = text(name);
    let query = columns_query(name);
    let described = asker.ask(&query).await?;
    let definition = Definition::new(query, &described, |row| Ok(column(row)))?;
    let mut table = TableInfo {
        columns: definition.columns(),
        definition: Some(definition),
        ..TableInfo::default()
    };
    table.indexes = asker
        .indexes(&format!(
            "SELECT l.name, l.origin = 'pk', l.\"unique\", i.name FROM pragma_index_list({literal}) l, pragma_index_info(l.name) i \
             WHERE NOT l.partial ORDER BY l.name, i.seqno"
        ))
        .await?;
    // A primary key without an index is the row id, which is always an integer.
    if let Some(at) = described.iter().position(|row| row.is_true(4))
        && !table.indexes.iter().any(|index| index.primary)
    {
        let row_id = &mut table.columns[at];
        row_id.loose = row_id.type_name != "INTEGER";
        row_id.nullable = row_id.loose;
        let index = Index {
            columns: vec![row_id.name.clone()],
            unique: true,
            primary: true,
        };
        table.indexes.insert(0, index);
    }
    let has_row_ids = described.first().is_some_and(|row| row.is_true(5));
    let hides_them = |column: &Column| column.name.eq_ignore_ascii_case(ROW_ID);
    if has_row_ids && !table.columns.iter().any(hides_them) {
        let sql = format!(
            "SELECT (SELECT count(*) FROM {0}), (SELECT max(max({ROW_ID}), 1) FROM {0})",
            quote(name)
        );
        if let Some(row) = asker.ask(&sql).await?.first() {
            let pages: u64 = row.parse(1).unwrap_or(1);
            table.storage = Some(Storage {
                pages,
                rows_per_page: row.parse::<f64>(0)?.max(0.1) / pages as f64,
                partitioned: false,
            });
        }
    }
    Ok(table)
}

pub(super) fn columns_query(table: &str) -> String {
    format!(
        "SELECT name, type, \"notnull\", hidden > 1, pk = 1, (SELECT type = 'table' AND NOT wr FROM pragma_table_list({0})) \
         FROM pragma_table_xinfo({0}) WHERE hidden <> 1 ORDER BY cid",
        text(table)
    )
}

/// Reads a row of [`columns_query`].
pub(super) fn column(row: &TextRow) -> Column {
    let declared = row.text(1).to_uppercase();
    Column {
        nullable: !row.is_true(2),
        generated: row.is_true(3),
        loose: true,
        ..Column::new(row.text(0), kind(&declared), declared)
    }
}

/// SQLite takes any words as a type, so this goes by the names that people and other engines use.
fn kind(declared: &str) -> ColumnType {
    let (name, rest) = declared.split_once('(').unwrap_or((declared, ""));
    let digits = rest
        .split(')')
        .next()
        .and_then(|digits| digits.trim().parse().ok())
        .filter(|digits| *digits <= 9);
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    match name.trim() {
        "DATE" => ColumnType::Date,
        "TIME" | "TIME WITHOUT TIME ZONE" => ColumnType::Time { digits },
        "UUID" | "GUID" => ColumnType::Uuid,
        "CHAR" | "NCHAR" | "CHARACTER" if !rest.is_empty() => ColumnType::Text { padded: true },
        "BIT" | "BOOL" | "BOOLEAN" => ColumnType::Boolean,
        _ if has(&["TIMESTAMP", "DATETIME"]) => ColumnType::Timestamp {
            digits,
            zoned: false,
        },
        _ if has(&["JSON"]) => ColumnType::Json,
        _ if has(&["INT"]) && !has(&["POINT", "INTERVAL"]) => ColumnType::Integer,
        _ if has(&["CHAR", "CLOB", "TEXT"]) => ColumnType::TEXT,
        _ if has(&["BLOB", "BINARY", "BYTEA"]) => ColumnType::Binary,
        _ if has(&["REAL", "FLOA", "DOUB"]) => ColumnType::Float64,
        _ if has(&["NUMERIC", "DECIMAL", "NUMBER", "MONEY"]) => ColumnType::Decimal,
        _ => ColumnType::Untyped,
    }
}
