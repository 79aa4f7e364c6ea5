//! Columns and keys from SQLite's pragmas.

use super::sql::{ROW_ID, quote, text};
use crate::connect::sql::{Asker, Definition, TextRow};
use crate::connect::{Index, Storage, TableInfo};
use crate::model::{Column, ColumnType, Result};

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
