//! Tables, columns, keys and sizes from `information_schema`.

use super::sql::{quote, text};
use crate::connect::sql::{Asker, Definition, Listed, Planned, TextRow, is_refusal, list};
use crate::connect::{Grammar, Structure, TableInfo, TableName};
use crate::model::{Column, ColumnType, ErrorKind, Result};

const LISTED: &str = "table_schema, table_name, CAST(table_schema AS BINARY) = CAST(DATABASE() AS BINARY), table_type = 'VIEW'";
const USERS_TABLES: &str =
    "table_schema NOT IN ('information_schema', 'performance_schema', 'mysql', 'sys')";

pub(super) async fn tables(asker: &Asker<'_>, named: Option<&[&str]>) -> Result<Vec<Listed>> {
    let which = match named {
        Some(names) => format!("table_name IN ({})", list(names.iter().map(|it| text(it)))),
        None => USERS_TABLES.to_owned(),
    };
    let sql = format!("SELECT {LISTED} FROM information_schema.tables WHERE {which}");
    Ok(asker.ask(&sql).await?.iter().map(Listed::from).collect())
}

pub(super) async fn listing(asker: &Asker<'_>) -> Result<Vec<TableName>> {
    let sql = format!(
        "SELECT {LISTED}, table_rows, table_type = 'SEQUENCE' FROM information_schema.tables \
         WHERE {USERS_TABLES} AND table_type <> 'TEMPORARY'"
    );
    Ok(asker.ask(&sql).await?.iter().map(TableName::from).collect())
}

/// Only an account that may read the whole database is told that a table does not exist.
pub(super) async fn may_hide_tables(asker: &Asker<'_>, schema: &str) -> Result<bool> {
    match asker
        .ask(&format!(
            "SELECT 1 FROM {}.rowdrift_no_such_table",
            quote(schema)
        ))
        .await
    {
        Err(error) if !is_refusal(&error) => Err(error),
        answer => Ok(answer.is_err_and(|error| error.kind() == ErrorKind::Denied)),
    }
}

pub(super) async fn structure(asker: &Asker<'_>, table: &TableInfo) -> Result<Structure> {
    let rows = asker
        .ask(&format!("SHOW CREATE TABLE {}", table.reference))
        .await?;
    let statements = Vec::from_iter(rows.iter().map(|row| row.text(1)));
    Ok(Structure::parse(&statements, Grammar::MySql, table))
}

pub(super) async fn describe(asker: &Asker<'_>, table: &Listed) -> Result<TableInfo> {
    let (schema, name) = (text(&table.schema), text(&table.name));
    let this_table = format!("table_schema = {schema} AND table_name = {name}");
    let query = format!(
        "SELECT column_name, data_type, datetime_precision, is_nullable, collation_name, extra, @@version, column_type, numeric_precision \
         FROM information_schema.columns WHERE {this_table} ORDER BY ordinal_position"
    );
    let described = asker.ask(&query).await?;
    let definition = Definition::new(query, &described, |row| {
        Ok(Column {
            nullable: row.text(3) != "NO",
            declared: Some(declaration(row.text(1), row.text(7), row.get(4))),
            is_bit_string: row.text(1) == "bit",
            width: row.parse(8).ok().filter(|_| row.text(1) == "bit"),
            is_zero_filled: row.text(7).ends_with("zerofill") || row.text(1) == "year",
            generated: ["VIRTUAL GENERATED", "STORED GENERATED"]
                .iter()
                .any(|kind| row.text(5).contains(kind)),
            ..column(row.text(0), row.text(1), row.parse(2).ok(), row.get(4))
        })
    })?;
    let mut columns = definition.columns();
    // MariaDB's JSON is a text column with a check.
    let may_be_json = |row: &TextRow| row.text(1) == "longtext" && row.text(6).contains("MariaDB");
    if described.iter().any(may_be_json) {
        let checks = format!(
            "SELECT check_clause FROM information_schema.check_constraints \
             WHERE constraint_schema = {schema} AND table_name = {name}"
        );
        let checks = asker.ask(&checks).await?;
        for column in columns.iter_mut().filter(|it| it.type_name == "longtext") {
            let is_json = format!("json_valid({})", quote(&column.name));
            if checks.iter().any(|check| check.text(0) == is_json) {
                column.kind = ColumnType::Json;
            }
        }
    }
    let indexes = asker
        .indexes(&format!(
            "SELECT index_name, index_name = 'PRIMARY', non_unique = 0, column_name FROM information_schema.statistics \
             WHERE {this_table} AND index_type = 'BTREE' ORDER BY index_name, seq_in_index"
        ))
        .await?;
    // The catalog leaves out the columns that the account may not read.
    let reference = format!("{}.{}", quote(&table.schema), quote(&table.name));
    let all_columns = format!("SELECT * FROM {reference} LIMIT 0");
    let notes = match asker.ask(&all_columns).await {
        Err(error) if error.kind() == ErrorKind::Denied => vec![
            "the account may not read every column, and only those that it may read were compared"
                .to_owned(),
        ],
        answer => answer.map(|_| Vec::new())?,
    };
    Ok(TableInfo {
        columns,
        indexes,
        hides_columns: !notes.is_empty(),
        notes,
        definition: Some(definition),
        ..TableInfo::default()
    })
}

/// Only MariaDB shows an integer's width, which limits nothing. `tinyint(1)` is how both spell a boolean.
fn declaration(data_type: &str, column_type: &str, collation: Option<&str>) -> String {
    let has_width = (data_type.ends_with("int") || data_type == "year")
        && !column_type.starts_with("tinyint(1)");
    let set = collation.and_then(|it| it.split('_').next());
    match (column_type.split_once(')'), set) {
        (Some((_, rest)), _) if has_width => format!("{data_type}{rest}"),
        (_, Some(set)) if set != "utf8mb4" => format!("{column_type} character set {set}"),
        _ => column_type.to_owned(),
    }
}

/// A column whose type has this name in `information_schema`.
pub(super) fn column(
    name: &str,
    data_type: &str,
    digits: Option<u8>,
    collation: Option<&str>,
) -> Column {
    let timestamp = |zoned| ColumnType::Timestamp { digits, zoned };
    let kind = match data_type {
        "tinyint" => ColumnType::Boolean,
        "smallint" | "mediumint" | "int" | "bigint" | "bit" | "year" => ColumnType::Integer,
        "decimal" => ColumnType::Decimal,
        "float" => ColumnType::Float32,
        "double" => ColumnType::Float64,
        "char" => ColumnType::Text { padded: true },
        "varchar" | "tinytext" | "text" | "mediumtext" | "longtext" | "enum" | "set" => {
            ColumnType::TEXT
        }
        "binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" => {
            ColumnType::Binary
        }
        "uuid" => ColumnType::Uuid,
        "json" => ColumnType::Json,
        "date" => ColumnType::Date,
        "datetime" => timestamp(false),
        "timestamp" => timestamp(true),
        "time" => ColumnType::Time { digits },
        _ => ColumnType::Other,
    };
    // MySQL and MariaDB name one type differently.
    let type_name = if data_type == "geomcollection" {
        "geometrycollection"
    } else {
        data_type
    };
    Column {
        collation: collation.map(str::to_owned),
        ..Column::new(name, kind, type_name)
    }
}

pub(super) async fn estimate(asker: &Asker<'_>, query: &str) -> Result<Option<Planned>> {
    let explain = format!("EXPLAIN FORMAT=TRADITIONAL {query}");
    let plan = match asker.ask(&explain).await {
        // The plan of a view takes a privilege that reading it does not.
        Err(error) if error.kind() == ErrorKind::Denied => return Ok(None),
        plan => plan?,
    };
    let rows = |step: &TextRow| {
        step.parse::<u64>(plan_columns(step).position(|name| name == "rows")?)
            .ok()
    };
    let rows = plan.iter().filter_map(rows).max();
    Ok(Some(Planned {
        rows: rows.unwrap_or(0),
        scans_table: false,
    }))
}

/// The names of a plan's columns, of which MariaDB lacks two.
pub(super) fn plan_columns(step: &TextRow) -> impl Iterator<Item = &'static str> {
    let all =
        "id select_type table partitions type possible_keys key key_len ref rows filtered extra"
            .split(' ');
    let has_all = step.0.len() == all.clone().count();
    all.filter(move |name| has_all || !["partitions", "filtered"].contains(name))
}
