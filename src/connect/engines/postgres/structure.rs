//! All that a PostgreSQL database holds, and what a table declares.

use super::sql::{quote, text};
use crate::connect::sql::{Asker, is_refusal};
use crate::connect::{Grammar, Partition, Structure, TableInfo, TableName};
use crate::model::Result;

const PLAIN_LISTING: &str = "SELECT nspname, relname, pg_table_is_visible(c.oid), relkind IN ('v', 'm', 'f'), 0, relkind = 'S' \
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace \
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND nspname !~ '^(pg_|information_schema$)'";

/// It locks no table. An extension's views show the state of one server, and a temporary table belongs to its session.
/// A sequence is not free if it belongs to a column that takes its numbers as they are.
pub(super) async fn listing(asker: &Asker<'_>) -> Result<Vec<TableName>> {
    let tables = asker.ask(
        "WITH numbering AS (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype IN ('i', 'e') \
           UNION SELECT used.refobjid FROM pg_attrdef d JOIN pg_depend used ON used.classid = 'pg_attrdef'::regclass AND used.objid = d.oid \
             JOIN pg_depend owned ON (owned.classid, owned.objid, owned.refobjid, owned.refobjsubid) = (used.refclassid, used.refobjid, adrelid, adnum) \
             JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum JOIN pg_type t ON t.oid = atttypid \
             WHERE typcategory = 'N' AND adbin::text !~ 'OPEXPR|COALESCEEXPR|CASEEXPR') \
         SELECT n.nspname, c.relname, pg_table_is_visible(c.oid), c.relkind IN ('v', 'm', 'f'), \
           greatest(c.reltuples::int8, pg_stat_get_live_tuples(c.oid)), c.relkind = 'S', c.oid IN (TABLE numbering), m.nspname, r.relname \
         FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace \
         LEFT JOIN pg_class r ON r.oid = CASE WHEN c.relispartition THEN pg_partition_root(c.oid) END \
         LEFT JOIN pg_namespace m ON m.oid = r.relnamespace \
         WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND c.relpersistence <> 't' \
           AND n.nspname NOT IN ('pg_catalog', 'information_schema') AND NOT (c.relkind = 'v' AND c.oid IN (TABLE numbering))",
    );
    let tables = match tables.await {
        // A server may lack or deny those functions. Every sequence is then taken as free, so that none goes unchecked.
        Err(error) if is_refusal(&error) => asker.ask(PLAIN_LISTING).await?,
        tables => tables?,
    };
    Ok(tables.iter().map(TableName::from).collect())
}

/// A foreign key whose triggers are disabled, as they often are for a load, holds nothing. Nor does an invalid index.
/// The last row is no statement, but the letters for the kind of table and for how it is logged.
pub(super) async fn of(asker: &Asker<'_>, table: &TableInfo) -> Result<Structure> {
    let oid = format!("{}::regclass", text(&table.reference));
    let query = format!(
        "WITH RECURSIVE own AS (SELECT * FROM pg_attribute WHERE attrelid = {oid} AND attnum > 0 AND NOT attisdropped), \
         typed(name, type) AS (SELECT quote_ident(attname), atttypid FROM own \
           UNION ALL SELECT name, typbasetype FROM typed JOIN pg_type t ON t.oid = type AND typtype = 'd') \
         SELECT 'CREATE TABLE t (' || element || ')' FROM ( \
           SELECT replace(pg_get_constraintdef(k.oid), ') REFERENCES ' || confrelid::regclass || '(', \
               concat(') REFERENCES ', r.relnamespace::regnamespace, '.', quote_ident(r.relname), '(')) \
             FROM pg_constraint k LEFT JOIN pg_class r ON r.oid = confrelid \
             WHERE conrelid = {oid} AND contype IN ('p', 'f', 'c', 'x') \
               AND NOT EXISTS (SELECT FROM pg_index WHERE indexrelid = conindid AND NOT indisvalid) \
               AND NOT EXISTS (SELECT FROM pg_constraint p WHERE p.oid = k.conparentid AND p.conrelid = k.conrelid) \
               AND NOT EXISTS (SELECT FROM pg_trigger WHERE contype = 'f' AND tgenabled IN ('D', 'R') AND tgconstraint = ANY (ARRAY( \
                 WITH RECURSIVE heir(oid) AS (SELECT k.oid UNION ALL SELECT c.oid FROM pg_constraint c JOIN heir ON c.conparentid = heir.oid) \
                 TABLE heir))) \
           UNION ALL SELECT regexp_replace(pg_get_constraintdef(k.oid), '[[:<:]]VALUE[[:>:]]', name, 'g') \
             FROM typed JOIN pg_constraint k ON contypid = type AND contype = 'c' \
           UNION ALL SELECT 'CHECK (' || name || ' IS NOT NULL)' FROM typed JOIN pg_type t ON t.oid = type AND typnotnull \
           UNION ALL SELECT '\"' || replace(attname, '\"', '\"\"') || '\" t DEFAULT ' || coalesce(pg_get_expr(adbin, adrelid), \
               (SELECT format('nextval(%L)', objid::regclass) FROM pg_depend WHERE attidentity <> '' AND deptype = 'i' \
                 AND refclassid = 'pg_class'::regclass AND refobjid = attrelid AND refobjsubid = attnum AND classid = refclassid)) \
             FROM own LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum WHERE attgenerated = '' \
         ) AS elements (element) WHERE element IS NOT NULL \
         UNION ALL SELECT concat(pg_get_indexdef(indexrelid), (SELECT substring(pg_get_constraintdef(oid) FROM ' DEFERRABLE[A-Z ]*$') \
             FROM pg_constraint WHERE (conrelid, conindid, contype) = (indrelid, indexrelid, 'u'))) FROM pg_index \
           WHERE indrelid = {oid} AND indisvalid AND NOT indisprimary AND NOT indisexclusion \
         UNION ALL SELECT concat(relkind, relpersistence) FROM pg_class WHERE oid = {oid}"
    );
    let rows = asker.ask(&query).await?;
    let statements = Vec::from_iter(rows.iter().map(|row| row.text(0)));
    let mut structure = Structure::parse(&statements, Grammar::Standard, table);
    structure.is_volatile = statements.contains(&"ru");
    structure.is_partitioned = statements.contains(&"pp");
    if structure.is_partitioned {
        let rows = asker.ask(&partitions_query(&oid)).await?;
        structure.partitions = Vec::from_iter(rows.iter().map(|row| Partition {
            name: row.text(1).to_owned(),
            written: format!("{}.{}", quote(row.text(0)), quote(row.text(1))),
            bounds:
                serde_json::from_str(row.text(2)).unwrap_or_else(|_| vec![row.text(2).to_owned()]),
            declares_more: row.is_true(3),
        }));
        structure.is_volatile = rows.iter().any(|row| row.is_true(4));
    }
    Ok(structure)
}

fn partitions_query(oid: &str) -> String {
    format!(
        "WITH RECURSIVE part(oid, bounds) AS (SELECT {oid}::oid, '[]'::jsonb \
           UNION ALL SELECT c.oid, bounds || to_jsonb(pg_get_expr(relpartbound, c.oid)) \
             FROM part JOIN pg_inherits ON inhparent = part.oid JOIN pg_class c ON c.oid = inhrelid) \
         SELECT nspname, relname, bounds, \
           EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND conparentid = 0 AND coninhcount = 0) \
           OR EXISTS (SELECT FROM pg_index JOIN pg_class i ON i.oid = indexrelid WHERE indrelid = c.oid AND indisunique AND NOT i.relispartition) \
           OR EXISTS (SELECT FROM pg_attribute a JOIN pg_attribute b USING (attname) \
             WHERE a.attrelid = c.oid AND b.attrelid = {oid} AND a.attnotnull AND NOT b.attnotnull), relpersistence = 'u' \
         FROM part JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = relnamespace WHERE bounds <> '[]' ORDER BY 2"
    )
}

pub(super) fn sequence_query(reference: &str) -> String {
    format!(
        "SELECT next, seqincrement, seqcycle, next NOT BETWEEN seqmin AND seqmax FROM {reference}, pg_sequence, \
           LATERAL (SELECT last_value::numeric + seqincrement * is_called::int) AS upcoming (next) WHERE seqrelid = {}::regclass",
        text(reference)
    )
}
