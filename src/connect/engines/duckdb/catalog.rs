//! DuckDB's tables, columns and types.

use super::sql::text;
use crate::connect::sql::{Asker, Listed, TextRow};
use crate::connect::warehouse::type_names::{named, split, unquoted};
use crate::connect::{Grammar, Structure, TableInfo};
use crate::model::{Column, ColumnType, Members, Result};

pub(super) async fn tables(asker: &Asker<'_>) -> Result<Vec<Listed>> {
    let tables = asker.ask(
        "SELECT table_schema, table_name, table_schema = current_schema(), table_type = 'VIEW', table_catalog \
         FROM information_schema.tables WHERE table_catalog = current_database()",
    );
    // Without its catalog, a schema that has the file's name is ambiguous.
    let listed = |row: &TextRow| Listed {
        catalog: Some(row.text(4).to_owned()),
        ..row.into()
    };
    Ok(tables.await?.iter().map(listed).collect())
}

pub(super) async fn describe(asker: &Asker<'_>, table: &Listed) -> Result<TableInfo> {
    let (schema, name) = (text(&table.schema), text(&table.name));
    let columns = format!(
        "SELECT column_name, data_type, is_nullable, is_generated FROM information_schema.columns \
         WHERE table_catalog = current_database() AND table_schema = {schema} AND table_name = {name} \
         ORDER BY ordinal_position"
    );
    let this = format!(
        "database_name = current_database() AND schema_name = {schema} AND table_name = {name}"
    );
    let keys = format!(
        "SELECT constraint_index, constraint_type = 'PRIMARY KEY', true, unnest(constraint_column_names) \
         FROM duckdb_constraints() WHERE {this} AND constraint_type IN ('PRIMARY KEY', 'UNIQUE')"
    );
    let size = format!("SELECT estimated_size FROM duckdb_tables() WHERE {this}");
    let size = asker.ask(&size).await?;
    let stored = |row: &TextRow| Column {
        nullable: row.text(2) != "NO",
        generated: row.text(3) == "ALWAYS",
        ..column(row)
    };
    Ok(TableInfo {
        columns: asker.ask(&columns).await?.iter().map(stored).collect(),
        indexes: asker.indexes(&keys).await?,
        rows: size.first().and_then(|row| row.parse(0).ok()),
        ..TableInfo::default()
    })
}

pub(super) async fn structure(asker: &Asker<'_>, table: &TableInfo) -> Result<Structure> {
    let [schema, name] = table.place.each_ref().map(|part| text(part));
    let this = format!(
        "database_name = current_database() AND schema_name = {schema} AND table_name = {name}"
    );
    let query = format!(
        "SELECT sql FROM duckdb_tables() WHERE {this} UNION ALL SELECT sql FROM duckdb_indexes() WHERE {this}"
    );
    let rows = asker.ask(&query).await?;
    let statements = Vec::from_iter(rows.iter().map(|row| row.text(0)));
    Ok(Structure::parse(&statements, Grammar::DuckDb, table))
}

/// In a file that has just been opened, a sequence starts where it was left.
pub(super) fn sequence_query(name: &[String]) -> Option<String> {
    let (name, schema) = name.split_last()?;
    Some(format!(
        "SELECT start_value, increment_by, cycle::int, (start_value NOT BETWEEN min_value AND max_value)::int FROM duckdb_sequences() WHERE database_name = current_database() \
         AND lower(sequence_name) = lower({}) ORDER BY schema_name = {}",
        text(name),
        schema
            .last()
            .map_or("current_schema()".to_owned(), |it| text(it))
    ))
}

/// Arrow's types would not tell a UUID or JSON from text.
pub(super) async fn columns_of(asker: &Asker<'_>, query: &str) -> Result<Vec<Column>> {
    let described = format!("DESCRIBE SELECT * FROM {query}");
    Ok(asker.ask(&described).await?.iter().map(column).collect())
}

fn column(row: &TextRow) -> Column {
    declared(row.text(0), row.text(1))
}

fn declared(name: &str, type_name: &str) -> Column {
    let kind = kind(type_name);
    Column {
        is_bit_string: type_name == "BIT",
        members: (kind == ColumnType::Json)
            .then(|| members(type_name).map(Box::new))
            .flatten(),
        ..Column::new(name, kind, type_name)
    }
}

fn members(type_name: &str) -> Option<Members> {
    if type_name.ends_with(']') {
        return Some(Members::List(declared("", type_name.rsplit_once('[')?.0)));
    }
    let (family, inside) = type_name.strip_suffix(')')?.split_once('(')?;
    let field = |it: &&str| named(it, ' ').map(|(name, of)| declared(&unquoted(name, "\""), of));
    match &split(inside)[..] {
        [keys, values] if family == "MAP" => {
            Some(Members::Map(declared("", keys), declared("", values)))
        }
        fields => fields
            .iter()
            .map(field)
            .collect::<Option<_>>()
            .map(Members::Struct),
    }
}

/// A field's name, unlike a type, is followed by a space.
fn holds_type(name: &str, inner: &str) -> bool {
    let mut rests = name.split(inner).skip(1);
    rests.any(|rest| rest.is_empty() || rest.starts_with(['[', ',', ')']))
}

fn kind(name: &str) -> ColumnType {
    let timestamp = |digits, zoned| ColumnType::Timestamp {
        digits: Some(digits),
        zoned,
    };
    let starts_with = |words: &[&str]| words.iter().any(|word| name.starts_with(word));
    match name {
        "BOOLEAN" => ColumnType::Boolean,
        "TINYINT" | "SMALLINT" | "INTEGER" | "BIGINT" | "HUGEINT" | "UTINYINT" | "USMALLINT"
        | "UINTEGER" | "UBIGINT" | "UHUGEINT" => ColumnType::Integer,
        "BIGNUM" | "VARINT" => ColumnType::Decimal,
        "FLOAT" => ColumnType::Float32,
        "DOUBLE" => ColumnType::Float64,
        "VARCHAR" => ColumnType::TEXT,
        "BLOB" => ColumnType::Binary,
        "UUID" => ColumnType::Uuid,
        "JSON" => ColumnType::Json,
        "DATE" => ColumnType::Date,
        "TIME" => ColumnType::Time { digits: Some(6) },
        "TIME_NS" => ColumnType::Time { digits: Some(9) },
        "TIMESTAMP_S" => timestamp(0, false),
        "TIMESTAMP_MS" => timestamp(3, false),
        "TIMESTAMP" => timestamp(6, false),
        "TIMESTAMP_NS" => timestamp(9, false),
        "TIMESTAMP WITH TIME ZONE" => timestamp(6, true),
        // Arrow drops such a time's offset, and has no form of the others that reads as their value.
        _ if [
            "TIME WITH TIME ZONE",
            "UHUGEINT",
            "BIGNUM",
            "VARINT",
            "VARIANT",
        ]
        .iter()
        .any(|inner| holds_type(name, inner) && !name.starts_with("ENUM(")) =>
        {
            ColumnType::Other
        }
        _ if name.ends_with(']') || starts_with(&["STRUCT(", "MAP(", "UNION("]) => ColumnType::Json,
        _ if starts_with(&["DECIMAL("]) => ColumnType::Decimal,
        _ if starts_with(&["ENUM("]) => ColumnType::TEXT,
        _ => ColumnType::Other,
    }
}
