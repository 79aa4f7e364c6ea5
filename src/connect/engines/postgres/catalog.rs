//! Tables, columns, keys and sizes from PostgreSQL's catalog.

use std::iter::Peekable;
use std::sync::Arc;

use super::learned::Learned;
use super::sql::{of_age, quote, text};
use crate::connect::sql::{
    Asker, Definition, Listed, Planned, TextRow, is_refusal, list, unreadable,
};
use crate::connect::{Index, Mark, Storage, TableInfo, Written};
use crate::model::{Column, ColumnType, Members, Result};

const NO_SIZES: &str = "SELECT false";

pub(super) async fn tables(asker: &Asker<'_>, named: Option<&[&str]>) -> Result<Vec<Listed>> {
    let which = match named {
        Some(names) => format!("c.relname IN ({})", list(names.iter().map(|it| text(it)))),
        None => "n.nspname NOT IN ('pg_catalog', 'information_schema')".to_owned(),
    };
    let sql = format!(
        "SELECT n.nspname, c.relname, pg_table_is_visible(c.oid), c.relkind IN ('v', 'f') \
         FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace \
         WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND {which}"
    );
    Ok(asker.ask(&sql).await?.iter().map(Listed::from).collect())
}

pub(super) async fn describe(asker: &Asker<'_>, listed: &Listed) -> Result<TableInfo> {
    let reference = listed.reference(quote);
    let oid = format!("{}::regclass", text(&reference));
    // PostgreSQL 18 can hold a NOT NULL that old rows have not been checked against.
    let columns = columns_query(&format!(
        "SELECT attnum, attname::text, atttypid, atttypmod, attgenerated <> '', \
           attnotnull AND NOT EXISTS (SELECT FROM pg_constraint \
             WHERE conrelid = attrelid AND contype = 'n' AND NOT convalidated AND attnum = ANY (conkey)) \
         FROM pg_attribute WHERE attrelid = {oid} AND attnum > 0 AND NOT attisdropped"
    ));
    let indexes = format!(
        "SELECT i.indexrelid, i.indisprimary, i.indisunique, a.attname, k.position \
         FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid JOIN pg_am m ON m.oid = c.relam \
         CROSS JOIN unnest(i.indkey::int2[]) WITH ORDINALITY k(attnum, position) \
         LEFT JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = k.attnum \
         WHERE i.indrelid = {oid} AND i.indisvalid AND i.indpred IS NULL AND m.amname IN ('btree', 'lsm') \
           AND k.position <= i.indnkeyatts"
    );
    // A range of keys must be quick to find in each part. YugabyteDB marks a hashed column with a 4.
    let facts = format!(
        "SELECT bool_or(c.relkind = 'r' AND c.relhassubclass), row_security_active({oid}), \
           (SELECT json_agg(a.attname) FROM pg_attribute a WHERE a.attrelid = {oid} AND NOT EXISTS ( \
             SELECT {parts} AND c.relkind IN ('r', 'm') AND NOT EXISTS ( \
               SELECT FROM pg_index i JOIN pg_attribute b ON b.attrelid = i.indrelid AND b.attnum = i.indkey[0] \
               WHERE i.indrelid = c.oid AND b.attname = a.attname AND i.indoption[0] & 4 = 0)) \
             AND a.attnum IN (SELECT indkey[0] FROM pg_index WHERE indrelid = {oid})) {parts}",
        parts = from_parts(&oid)
    );
    let described = asker.ask(&columns).await?;
    let definition = Definition::new(columns, &described, column)?;
    // Each part of an index is a row, with the table's facts and sizes after it.
    let all = |sizes: &str| {
        format!(
            "SELECT i.*, facts.*, sizes.* FROM ({facts}) AS facts CROSS JOIN ({sizes}) AS sizes LEFT JOIN ({indexes}) AS i ON true \
             ORDER BY i.indexrelid, i.position"
        )
    };
    let sizes = if listed.is_view {
        NO_SIZES.to_owned()
    } else {
        sizes_query(&oid)
    };
    let (rows, refusal) = match asker.ask(&all(&sizes)).await {
        Err(error) if is_refusal(&error) && !listed.is_view => {
            (asker.ask(&all(NO_SIZES)).await?, Some(error))
        }
        rows => (rows?, None),
    };
    let mut table = TableInfo {
        columns: definition.columns(),
        indexes: Index::all_in(&rows),
        ..TableInfo::default()
    };
    let facts = rows.first().ok_or_else(|| unreadable("a table's parts"))?;
    let facts = TextRow(facts.0.iter().skip(5).cloned().collect());
    let ordered: Vec<String> =
        serde_json::from_str(facts.get(2).unwrap_or("[]")).map_err(|_| unreadable("an index"))?;
    let key = table.indexes.iter().find(|index| index.unique);
    let key = key.map(|index| index.columns.clone());
    table
        .indexes
        .retain(|index| ordered.contains(&index.columns[0]));
    if facts.is_true(0) {
        // Tables that inherit from this one are read with it, but share none of its constraints.
        for index in &mut table.indexes {
            index.unique = false;
        }
        for column in &mut table.columns {
            column.nullable = true;
        }
    }
    if let Some(key) = key.filter(|key| {
        !table
            .indexes
            .iter()
            .any(|it| it.unique && it.columns == *key)
    }) {
        table.declared_key = key;
    }
    if facts.is_true(1) {
        table.notes.push(
            "row-level security applies, so only the rows that this account may see were compared"
                .to_owned(),
        );
    }
    let storage = match refusal {
        Some(error) => Err(error),
        None => storage(asker, &reference, &facts).await,
    };
    match storage {
        Err(error) if is_refusal(&error) => {
            table.fallback = Some(format!(
                "it is read with plain SQL, and not by pages: {error}"
            ));
        }
        storage => table.storage = storage?,
    }
    table.definition = Some(definition);
    Ok(table)
}

/// A range of row addresses applies to each part, means a place only in a heap, and needs PostgreSQL 14 to be quick.
fn sizes_query(oid: &str) -> String {
    let parts = from_parts(oid);
    format!(
        "SELECT bool_and(c.relkind = 'p' OR c.relam = (SELECT oid FROM pg_am WHERE amname = 'heap')) \
           AND count(*) FILTER (WHERE c.relkind = 'f') = 0 AND current_setting('server_version_num')::int >= 140000, \
           max(pg_relation_size(c.oid)) / current_setting('block_size')::int, \
           sum(CASE WHEN c.relkind = 'p' THEN 0 WHEN c.relpages > 0 AND c.reltuples > 0 THEN c.reltuples / c.relpages ELSE 100 END), \
           count(*) > 1 OR bool_or(c.relkind = 'p') {parts}"
    )
}

/// `facts` goes on with a row of [`sizes_query`].
///
/// The query reads nothing, but has the shapes that [`Storage`] leads to. Citus, TimescaleDB and YugabyteDB
/// refuse some of them, as PostgreSQL does to an account that was granted only some columns.
async fn storage(asker: &Asker<'_>, reference: &str, facts: &TextRow) -> Result<Option<Storage>> {
    if !facts.is_true(3) {
        return Ok(None);
    }
    let shapes = format!(
        "SELECT pg_postmaster_start_time() FROM generate_series(0::int8, 0) AS rowdrift_bucket, LATERAL (SELECT count(*) FROM {reference} \
         WHERE ctid >= '(0,0)' AND {} AND rowdrift_bucket = 0) AS sums LIMIT 0",
        of_age(Written::Before(3))
    );
    asker.ask(&shapes).await?;
    Ok(Some(Storage {
        pages: facts.parse(4)?,
        rows_per_page: facts.parse::<f64>(5)?.max(0.1),
        partitioned: facts.is_true(6),
    }))
}

/// The rows of `pg_class` for a table, and for its partitions or the tables that inherit from it.
fn from_parts(oid: &str) -> String {
    format!(
        "FROM pg_class c WHERE c.oid = ANY (ARRAY(WITH RECURSIVE part(oid) AS (SELECT {oid}::oid \
           UNION SELECT inhrelid FROM pg_inherits JOIN part ON inhparent = part.oid) TABLE part))"
    )
}

/// An update gives a row a new transaction id, which a rewrite, a swap or an attached partition need not.
/// And a standby that lags has an updated row in another page than its primary has.
pub(super) async fn mark<'a>(
    asker: Asker<'a>,
    table: &TableInfo,
    learned: Arc<Learned>,
) -> Result<Mark<'a>> {
    // The version of the catalog's row also shows a swap that was undone.
    let query = format!(
        "SELECT string_agg(c.relfilenode || ' ' || c.xmin, ',' ORDER BY c.oid), pg_snapshot_xmin(pg_current_snapshot()) {}",
        from_parts(&format!("{}::regclass", text(&table.reference)))
    );
    let changes = learned.changes_of_server();
    let before = asker.ask(&query).await?.pop();
    let before = before.ok_or_else(|| unreadable("a table's files"))?;
    Ok(Mark {
        horizon: Some(before.parse(1)?),
        was_reordered: Box::pin(async move {
            let now = asker.ask(&query).await?.pop();
            Ok(now.is_none_or(|now| now.text(0) != before.text(0))
                || learned.changes_of_server() != changes)
        }),
    })
}

/// Follows domains down to their base types. `declared` yields each column's position, name,
/// type and type modifier, and whether it is generated and whether it is NOT NULL.
pub(super) fn columns_query(declared: &str) -> String {
    format!(
        "WITH RECURSIVE a(position, name, type, modifier, generated, required) AS ({declared} \
           UNION ALL SELECT position, name, t.typbasetype, t.typtypmod, generated, required \
           FROM a JOIN pg_type t ON t.oid = a.type AND t.typtype = 'd') \
         SELECT name, generated, required, modifier, {TYPE}, current_setting('server_encoding'), \
           (WITH RECURSIVE part(path, name, type, modifier) AS (SELECT ARRAY[]::int[], '', t.oid, a.modifier UNION ALL \
             SELECT m.* FROM part JOIN pg_type p ON p.oid = part.type, LATERAL ( \
               SELECT path, part.name, p.typbasetype, p.typtypmod WHERE p.typtype = 'd' UNION ALL \
               SELECT path || 0, '', p.typelem, part.modifier WHERE p.typtype <> 'd' AND p.typcategory = 'A' UNION ALL \
               SELECT path || attnum::int, attname::text COLLATE \"default\", atttypid, atttypmod FROM pg_attribute \
                 WHERE attrelid = p.typrelid AND attnum > 0 AND NOT attisdropped) m) \
            SELECT json_agg(ARRAY[name, NULL, cardinality(path)::text, modifier::text, {TYPE}] ORDER BY path) \
            FROM part JOIN pg_type t ON t.oid = type AND t.typtype <> 'd' WHERE cardinality(path) > 0) \
         FROM a JOIN pg_type t ON t.oid = a.type AND t.typtype <> 'd' ORDER BY position"
    )
}

/// What [`typed`] reads of a type.
const TYPE: &str = "t.typname::text COLLATE \"default\", (t.typnamespace = 'pg_catalog'::regnamespace)::int::text, t.typtype::text, \
    t.typcategory::text, coalesce((SELECT 'enum(' || string_agg(quote_literal(enumlabel::text COLLATE \"default\"), ',' ORDER BY enumsortorder) || ')' \
    FROM pg_enum WHERE enumtypid = t.oid), format_type(t.oid, modifier)), format_type(t.oid, -1)";

/// Reads a row of [`columns_query`].
pub(super) fn column(row: &TextRow) -> Result<Column> {
    let inside: Vec<Vec<Option<String>>> =
        serde_json::from_str(row.get(11).unwrap_or("[]")).map_err(|_| unreadable("a type"))?;
    let column = typed(row, &mut inside.into_iter().map(TextRow).peekable(), 0)?;

    Ok(Column {
        generated: row.is_true(1),
        nullable: !row.is_true(2),
        narrow_encoding: !["UTF8", "SQL_ASCII"].contains(&row.text(10)),
        any_bytes: row.text(10) == "SQL_ASCII",

        ..column
    })
}

/// A column or member. `inside` goes on with its members, each with its depth and followed by its own.
fn typed(
    row: &TextRow,
    inside: &mut Peekable<impl Iterator<Item = TextRow>>,
    depth: usize,
) -> Result<Column> {
    let modifier: i32 = row.parse(3)?;
    let digits = Some(u8::try_from(modifier).unwrap_or(6));
    let timestamp = |zoned| ColumnType::Timestamp { digits, zoned };
    let (name, built_in) = (row.text(4), row.is_true(5));
    let (with_modifier, without_modifier) = (row.text(8), row.text(9));
    let (kind, type_name) = match (name, built_in) {
        ("bool", true) => (ColumnType::Boolean, name),
        ("int2" | "int4" | "int8" | "oid", true) => (ColumnType::Integer, name),
        // JSON shows these as their text.
        ("bit" | "varbit", true) if depth > 0 => (ColumnType::TEXT, name),
        ("bit", true) if (1..64).contains(&modifier) => (ColumnType::Integer, with_modifier),
        ("bit" | "varbit" | "numeric" | "money", true) => (ColumnType::Decimal, with_modifier),
        ("float4", true) => (ColumnType::Float32, name),
        ("float8", true) => (ColumnType::Float64, name),
        ("text" | "varchar" | "name" | "char", true) | ("citext", _) => (ColumnType::TEXT, name),
        ("bpchar", true) => (ColumnType::Text { padded: true }, name),
        ("bytea", true) => (ColumnType::Binary, name),
        ("uuid", true) => (ColumnType::Uuid, name),
        ("json" | "jsonb", true) => (ColumnType::Json, name),
        ("date", true) => (ColumnType::Date, name),
        ("timestamp", true) => (timestamp(false), name),
        ("timestamptz", true) => (timestamp(true), name),
        ("time", true) => (ColumnType::Time { digits }, name),
        _ if row.text(6) == "e" => (ColumnType::TEXT, "enum"),
        _ if row.text(6) == "c" || row.text(7) == "A" || name == "hstore" => {
            (ColumnType::Json, without_modifier)
        }
        _ => (ColumnType::Other, without_modifier),
    };
    let mut members = Vec::new();
    while let Some(member) = inside.next_if(|it| it.parse(2).ok() == Some(depth + 1)) {
        members.push(typed(&member, inside, depth + 1)?);
    }
    let text = || Column::new("", ColumnType::TEXT, "text");
    let members = match (row.text(6), row.text(7)) {
        (_, "A") => members.pop().map(Members::List),
        ("c", _) => Some(Members::Struct(members)),
        _ => (name == "hstore").then(|| Members::Map(text(), text())),
    };
    Ok(Column {
        is_bit_string: built_in && ["bit", "varbit"].contains(&name),
        width: u32::try_from(modifier - 4)
            .ok()
            .filter(|_| type_name == "bpchar"),
        members: members.map(Box::new),
        declared: Some(with_modifier.to_owned()),
        ..Column::new(row.text(0), kind, type_name)
    })
}

pub(super) async fn estimate(asker: &Asker<'_>, query: &str) -> Result<Option<Planned>> {
    let plan = asker.ask(&format!("EXPLAIN {query}")).await?;
    let rows = || {
        let (_, rest) = plan.first()?.text(0).rsplit_once(" rows=")?;
        rest.split(' ').next()?.parse().ok()
    };
    Ok(rows().map(|rows| Planned {
        rows,
        scans_table: plan.iter().any(|line| line.text(0).contains("Seq Scan")),
    }))
}
