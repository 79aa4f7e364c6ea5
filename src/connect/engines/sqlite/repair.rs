//! A repair script for SQLite, and what its catalog says of a table's ties.

use super::sql::text;
use crate::connect::sql::{Asker, Memory, Scripting};
use crate::connect::{Grammar, TableInfo, Ties};
use crate::model::Result;

pub(super) const SCRIPTING: Scripting = Scripting {
    grammar: Grammar::Sqlite,
    commit: "DROP TABLE temp.rowdrift_applied;\nDROP TABLE temp.rowdrift_unmet;\nCOMMIT;",
    // It also overrules a table's own `ON CONFLICT REPLACE`, which deletes the row in the way.
    on_failure: " OR ROLLBACK",
    from_nothing: "",
    memory: Some(Memory {
        // A rollback takes this table along, so a client that goes on can change nothing.
        is_sound: Some("NOT EXISTS (SELECT 1 FROM rowdrift_applied WHERE 0)"),
        ..Memory::in_tables(|statements| {
            let counted = |sql| format!("{sql};\nINSERT INTO rowdrift_applied VALUES (changes());");
            Vec::from_iter(statements.iter().map(counted)).join("\n")
        })
    }),
    suspend_foreign_keys: Some(["PRAGMA foreign_keys = OFF;", "PRAGMA foreign_keys = ON;"]),
    preamble,
    ..Scripting::plain(
        "BEGIN IMMEDIATE;\nCREATE TEMP TABLE rowdrift_applied (n);\n\
         CREATE TEMP TABLE rowdrift_unmet (n CONSTRAINT \"rowdrift: a table has a foreign key into it that the comparison did not see\" CHECK (n));",
    )
};

/// A foreign key may name its parent in any case, leave out its columns, or refer to what does not exist.
const KEY_COLUMNS: &str = "sqlite_schema c, pragma_foreign_key_list(c.name) k, sqlite_schema p, pragma_table_xinfo(p.name) b \
    WHERE c.type = 'table' AND p.type = 'table' AND p.name = k.\"table\" COLLATE NOCASE \
    AND coalesce(b.name = k.\"to\" COLLATE NOCASE, b.pk = k.seq + 1)";

/// Plain SQL cannot raise an error, but a check that fails is named.
fn preamble(table: &TableInfo, ties: &Ties, _: &[&str], may_cascade: bool) -> Option<String> {
    let known: usize = ties.incoming.iter().map(|it| it.columns.len()).sum();
    may_cascade.then(|| {
        format!(
            "INSERT OR ROLLBACK INTO rowdrift_unmet SELECT 0 WHERE (SELECT count(*) FROM {KEY_COLUMNS} AND p.name = {}) > {known};",
            text(&table.place[1])
        )
    })
}

pub(super) async fn ties(asker: &Asker<'_>, table: &TableInfo) -> Result<Ties> {
    let name = text(&table.place[1]);
    let keys = format!(
        "SELECT k.id || ' ' || c.name, c.name = {name}, p.name = {name}, 'main', c.name, k.\"from\", 'main', p.name, b.name \
         FROM {KEY_COLUMNS} AND {name} IN (c.name, p.name) ORDER BY 1, k.seq"
    );
    // A full-text index would give an inserted row another rowid, by which applications join it.
    let triggers = format!(
        "SELECT 'the trigger ' || name, sql FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = {name} COLLATE NOCASE \
         UNION ALL SELECT 'the virtual table''s module', 'INSERT UPDATE DELETE' FROM pragma_table_list({name}) WHERE type = 'virtual'"
    );
    let (keys, triggers) = (asker.ask(&keys).await?, asker.ask(&triggers).await?);
    let own = format!("SELECT sql FROM sqlite_schema WHERE type = 'table' AND name = {name}");
    let own = asker.ask(&own).await?;
    Ok(Ties::new(&keys, &triggers, &own, Grammar::Sqlite))
}
