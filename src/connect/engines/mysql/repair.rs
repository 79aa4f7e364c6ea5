//! A repair script for MySQL, and what its catalog says of a table's ties.

use super::catalog::may_hide_tables;
use super::sql::text;
use crate::connect::sql::{Asker, Memory, Scripting, list};
use crate::connect::{Grammar, TableInfo, Ties};
use crate::model::{Column, Result, Timestamp, Value};

/// The client's `source` and `--force` go on after an error, whose row count is -1.
const WATCH: &str = "\nSET @rowdrift_ok = @rowdrift_ok AND ROW_COUNT() >= 0;";

pub(super) const SCRIPTING: Scripting = Scripting {
    grammar: Grammar::MySql,
    commit: "SET @rowdrift_end = IF(@rowdrift_ok, 'COMMIT', 'DO 0');\n\
             PREPARE rowdrift_end FROM @rowdrift_end;\nEXECUTE rowdrift_end;\nROLLBACK;",
    from_nothing: " FROM DUAL",
    copies_subqueries: true,
    can_store,
    // Variables take no privilege, unlike temporary tables.
    memory: Some(Memory {
        counted: |statements| {
            let count = "SET @rowdrift_applied = @rowdrift_applied + ROW_COUNT(), @rowdrift_ok = @rowdrift_ok AND ROW_COUNT() >= 0;";
            Vec::from_iter(statements.iter().map(|sql| format!("{sql};\n{count}"))).join("\n")
        },
        count: "IF(@rowdrift_ok, @rowdrift_applied, 0)",
        agree: |flag| format!("SET @rowdrift_agreed_{flag} = TRUE;"),
        require: |flag, condition| {
            format!("SET @rowdrift_agreed_{flag} = @rowdrift_agreed_{flag} AND {condition};{WATCH}")
        },
        is_agreed: |flag| format!("@rowdrift_agreed_{flag}"),
        is_sound: Some("@rowdrift_ok"),
        watch: WATCH,
    }),
    suspend_foreign_keys: Some(["SET foreign_key_checks = 0;", "SET foreign_key_checks = 1;"]),
    // Only MariaDB has sequences. It ignores a value that lies behind.
    advance: |_, _, sequence, [low, high]| {
        Some(format!(
            "DO SETVAL({sequence}, {low}), SETVAL({sequence}, {high});"
        ))
    },
    preamble,
    // The mode keeps a key of 0, and allows zero dates, but refuses to cut a value short.
    // The level locks what a condition has read.
    ..Scripting::plain(
        "SET NAMES utf8mb4;\nSET time_zone = '+00:00', @rowdrift_applied = 0, @rowdrift_ok = TRUE;\n\
         SET sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES';\n\
         SET TRANSACTION ISOLATION LEVEL SERIALIZABLE;\nSTART TRANSACTION;",
    )
};

fn can_store(column: &Column, value: &Value) -> bool {
    let text = match value {
        Value::Instant(instant) if column.type_name == "timestamp" => {
            return (Timestamp::new(1, 0)..Timestamp::new(1 << 31, 0)).contains(instant);
        }
        Value::Text(text) if column.kind.is_text() => text,
        _ => return true,
    };
    let charset = super::charset::of(column);
    // The text types count bytes.
    let counts_utf8 =
        column.type_name.ends_with("text") && charset.is_some_and(|it| it.starts_with("utf8"));
    if counts_utf8 && column.longest().is_some_and(|it| text.len() as f64 > it) {
        return false;
    }
    match charset {
        None | Some("utf8mb4" | "utf16" | "utf16le" | "utf32" | "gb18030" | "ascii") => true,
        // MySQL's is Windows-1252.
        Some("latin1") => {
            (text.chars()).all(|it| it <= 'ÿ' || "€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ".contains(it))
        }
        Some(_) => text.chars().all(|it| it <= '\u{ffff}'),
    }
}

/// True where these two columns of `information_schema` name the table. The second test minds case.
fn names(table: &TableInfo, [schema, name]: [&str; 2]) -> String {
    let [in_schema, named] = table.place.each_ref().map(|part| text(part));
    format!(
        "{schema} = {in_schema} AND {name} = {named} AND (@@lower_case_table_names > 0 OR CAST({name} AS BINARY) = {named})"
    )
}

fn incoming(table: &TableInfo) -> String {
    let parent = names(table, ["referenced_table_schema", "referenced_table_name"]);
    format!("information_schema.key_column_usage WHERE {parent}")
}

fn triggers(table: &TableInfo) -> String {
    let own = names(table, ["event_object_schema", "event_object_table"]);
    format!("information_schema.triggers WHERE {own}")
}

/// The catalog hides the tables that the account may not read, and the triggers that it may not change.
pub(super) async fn ties(asker: &Asker<'_>, table: &TableInfo) -> Result<Ties> {
    let columns = |directions| {
        format!(
            "SELECT CONCAT_WS(' ', {directions}, table_schema, table_name, constraint_name), {directions}, table_schema, table_name, \
             column_name, referenced_table_schema, referenced_table_name, referenced_column_name, ordinal_position"
        )
    };
    let keys = format!(
        "{} FROM information_schema.key_column_usage WHERE {} AND referenced_table_name IS NOT NULL \
         UNION ALL {} FROM {} ORDER BY 1, 10",
        columns("1, 0"),
        names(table, ["table_schema", "table_name"]),
        columns("0, 1"),
        incoming(table),
    );
    let own = triggers(table);
    let own = format!("SELECT CONCAT('the trigger ', trigger_name), event_manipulation FROM {own}");
    let (keys, own) = (asker.ask(&keys).await?, asker.ask(&own).await?);
    let generated = format!(
        "SELECT CONCAT('CREATE TABLE t (`', REPLACE(column_name, '`', '``'), '` AS ', generation_expression, ')') \
         FROM information_schema.columns WHERE {} AND generation_expression <> ''",
        names(table, ["table_schema", "table_name"])
    );
    let generated = asker.ask(&generated).await?;
    Ok(Ties {
        hides_tables: may_hide_tables(asker, &table.place[0]).await?,
        hides_schemas: may_hide_tables(asker, "rowdrift_no_such_schema").await?,
        ..Ties::new(&keys, &own, &generated, Grammar::MySql)
    })
}

/// Plain SQL cannot raise an error, but a setting quotes the value that it refuses.
fn preamble(table: &TableInfo, ties: &Ties, events: &[&str], may_cascade: bool) -> Option<String> {
    let stop_if = |condition: String, what: &str| {
        let name = table.place[1].replace(',', " ");
        let message = text(&format!(
            "rowdrift: {name} has a {what} that the comparison could not see"
        ));
        format!("SET sql_mode = IF({condition}, {message}, @@sql_mode);{WATCH}")
    };
    let (own, fired) = (triggers(table), list(events.iter().map(|it| text(it))));
    let is_fired = format!("EXISTS (SELECT 1 FROM {own} AND event_manipulation IN ({fired}))");
    let mut checks = vec![stop_if(is_fired, "trigger")];
    if may_cascade {
        let known: usize = ties.incoming.iter().map(|it| it.columns.len()).sum();
        let are_more = format!("(SELECT count(*) FROM {}) > {known}", incoming(table));
        checks.push(stop_if(are_more, "foreign key into it"));
    }
    Some(checks.join("\n"))
}
