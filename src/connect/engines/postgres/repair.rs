//! A repair script for PostgreSQL, and what its catalog says of a table's ties.

use super::sql::{quote, text};
use crate::connect::sql::{Asker, Memory, Scripting, list};
use crate::connect::{Grammar, TableInfo, Ties};
use crate::model::{Result, Value};

/// Bits of `tgtype`. A row that moves to another partition is deleted and inserted.
const ON_INSERT_OR_DELETE: u8 = 4 | 8;

pub(super) const SCRIPTING: Scripting = Scripting {
    insert_option: " OVERRIDING SYSTEM VALUE",
    from_nothing: "",
    can_store: |column, value| {
        let has_nul = |document: &str| document.replace(r"\\", "").contains(r"\u0000");
        !matches!(value, Value::Json(it) if column.type_name == "jsonb" && has_nul(it))
    },
    memory: Some(Memory::in_tables(counted)),
    advance,
    preamble,
    // At this level, a cascade into a row that was written meanwhile is an error. So is a policy that could hide a row.
    // Values are compared in the text that they were read as.
    ..Scripting::plain(
        "SET client_encoding = 'UTF8';\nBEGIN ISOLATION LEVEL REPEATABLE READ;\nSET CONSTRAINTS ALL DEFERRED;\n\
         SET LOCAL row_security = off; SET LOCAL timezone = 'UTC'; SET LOCAL datestyle = 'ISO';\n\
         SET LOCAL intervalstyle = 'postgres'; SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = 'hex';\n\
         CREATE TEMPORARY TABLE rowdrift_applied (n int) ON COMMIT DROP;\n\
         CREATE TEMPORARY TABLE rowdrift_unmet (n int) ON COMMIT DROP;",
    )
};

/// Foreign keys are checked at the end of a statement, and its parts run as their results are read.
fn counted(statements: &[String]) -> String {
    let names = (1..=statements.len()).map(|at| format!("step_{at}"));
    let parts = names.clone().zip(statements);
    format!(
        "WITH {}\nINSERT INTO rowdrift_applied VALUES {};",
        list(parts.map(|(name, sql)| format!("{name} AS ({sql} RETURNING 1)"))),
        list(names.map(|name| format!("((SELECT count(*) FROM {name}))"))),
    )
}

/// It moves by whole steps, since two servers may share a table's numbers as odd and even.
fn advance(table: &TableInfo, column: &str, sequence: &str, _: [i128; 2]) -> Option<String> {
    let (table, column) = (&table.reference, format!("t.{}", quote(column)));
    Some(format!(
        "SELECT setval(seqrelid, (last_value + steps * seqincrement)::int8) FROM pg_sequence AS s, {sequence},\n  \
         LATERAL (SELECT CASE WHEN s.seqincrement > 0 THEN max({column}) ELSE min({column}) END FROM {table} AS t \
         WHERE {column} BETWEEN s.seqmin AND s.seqmax) AS used (last),\n  \
         floor((last::numeric - last_value) / seqincrement) AS steps\n  \
         WHERE seqrelid = {}::regclass AND steps >= is_called::int;",
        text(sequence)
    ))
}

fn preamble(table: &TableInfo, ties: &Ties, _: &[&str], may_cascade: bool) -> Option<String> {
    // Sequences, types and a user's filter may go without their schema.
    let path = (ties.search_path.iter()).map(|it| format!("SET LOCAL search_path = {it};"));
    let message = format!(
        "rowdrift: {} has a foreign key into it that the comparison did not see",
        table.place[1]
    );
    let check = format!(
        "BEGIN IF ({} SELECT count(*) FROM pg_constraint WHERE conparentid = 0 AND confrelid IN (TABLE above UNION TABLE below)) > {} \
         THEN RAISE USING MESSAGE = {}; END IF; END",
        family(&format!("{}::regclass::oid", text(&table.reference))),
        ties.incoming.len(),
        text(&message),
    );
    let check = may_cascade.then(|| format!("DO {};", text(&check)));
    Some(Vec::from_iter(path.chain(check)).join("\n"))
}

/// A write reaches the partitions and heirs `below` a table, and a partition has the foreign keys of those `above` it.
fn family(oid: &str) -> String {
    format!(
        "WITH RECURSIVE below(oid) AS (SELECT {oid} UNION SELECT inhrelid FROM pg_inherits JOIN below ON inhparent = oid), \
         above(oid) AS (SELECT {oid} UNION SELECT inhparent FROM pg_inherits JOIN above ON inhrelid = above.oid \
           JOIN pg_class c ON c.oid = inhrelid AND relispartition)"
    )
}

/// Any account sees the whole catalog.
pub(super) async fn ties(asker: &Asker<'_>, table: &TableInfo) -> Result<Ties> {
    let oid = format!("{}::regclass::oid", text(&table.reference));
    let family = family(&oid);
    let keys = format!(
        "{family} SELECT * FROM (SELECT k.oid, conrelid IN (TABLE above) AS own, confrelid IN (TABLE above UNION TABLE below) AS referring, \
           n.nspname, c.relname, a.attname, m.nspname, p.relname, b.attname, position \
         FROM pg_constraint k CROSS JOIN unnest(conkey, confkey) WITH ORDINALITY AS pair(ours, theirs, position) \
         JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = c.relnamespace \
         JOIN pg_class p ON p.oid = confrelid JOIN pg_namespace m ON m.oid = p.relnamespace \
         JOIN pg_attribute a ON a.attrelid = conrelid AND a.attnum = ours \
         JOIN pg_attribute b ON b.attrelid = confrelid AND b.attnum = theirs \
         WHERE contype = 'f' AND conparentid = 0) AS keys WHERE own OR referring ORDER BY oid, position"
    );
    let triggers = format!(
        "{family} SELECT 'the trigger ' || tgname, pg_get_triggerdef(oid) FROM pg_trigger \
           WHERE tgrelid IN (TABLE below) AND NOT tgisinternal AND tgenabled IN ('O', 'A') \
         UNION ALL SELECT 'the rule ' || rulename, CASE ev_type WHEN '2' THEN 'UPDATE' WHEN '3' THEN 'INSERT' WHEN '4' THEN 'DELETE' END \
           FROM pg_rewrite WHERE ev_class = {oid} AND ev_enabled IN ('O', 'A') \
         UNION ALL SELECT label || ', on a move between partitions,', 'UPDATE OF ' || quote_ident(attname) FROM ( \
             SELECT 'the trigger ' || tgname FROM pg_trigger WHERE tgrelid IN (TABLE below) AND NOT tgisinternal \
               AND tgenabled IN ('O', 'A') AND tgtype & {ON_INSERT_OR_DELETE} <> 0 \
             UNION SELECT 'the foreign key ' || conname FROM pg_constraint \
               WHERE confrelid IN (TABLE below) AND confrelid <> {oid} AND conparentid = 0) AS woken (label), \
           pg_partitioned_table JOIN pg_attribute ON attrelid = partrelid AND attnum > 0 \
           WHERE partrelid IN (TABLE below) AND (attnum = ANY (partattrs) OR partexprs::text LIKE '%:varattno ' || attnum || ' %') \
         UNION ALL SELECT 'GENERATED ALWAYS on ' || attname, 'UPDATE OF ' || quote_ident(attname) \
           FROM pg_attribute WHERE attrelid = {oid} AND attidentity = 'a' \
         UNION ALL SELECT 'the table ' || relname || ', which inherits from it,', 'INSERT UPDATE DELETE' \
           FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid WHERE inhparent = {oid} AND NOT relispartition \
         UNION ALL SELECT 'a materialized view', 'INSERT UPDATE DELETE' FROM pg_class WHERE oid = {oid} AND relkind = 'm'"
    );
    let (keys, triggers) = (asker.ask(&keys).await?, asker.ask(&triggers).await?);
    let generated = format!(
        "SELECT format('CREATE TABLE t (%I AS %s)', attname, pg_get_expr(adbin, adrelid)) \
         FROM pg_attribute JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum WHERE attrelid = {oid} AND attgenerated <> ''"
    );
    let generated = asker.ask(&generated).await?;
    let path =
        "SELECT string_agg(quote_ident(name), ', ') FROM unnest(current_schemas(false)) AS name";
    let path = asker.ask(path).await?.pop();
    Ok(Ties {
        search_path: path.and_then(|row| Some(row.get(0)?.to_owned())),
        ..Ties::new(&keys, &triggers, &generated, Grammar::Standard)
    })
}
