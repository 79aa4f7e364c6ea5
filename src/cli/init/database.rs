//! One of the two databases: how the file names it, and which of its tables are on offer.

use std::collections::HashSet;

use super::matching::OfferedTable;
use crate::connect::{Context, Database, Engine, TableName};
use crate::model::{Result, Side};

pub(super) fn open(url: &str) -> Result<Database> {
    Database::new(&anchored(url.trim()))
}

/// The server and database, whichever account and options lead there.
pub(super) fn place(database: &Database) -> String {
    let url = database.redacted_url();
    match url::Url::parse(url) {
        Ok(url) if !database.connector().is_local() => {
            let place = |name: &str| ["host", "port", "dbname", "socket"].contains(&name);
            let options = Vec::from_iter(url.query_pairs().filter(|(name, _)| place(name)));
            format!("{:?}", (url.host_str(), url.port(), url.path(), options))
        }
        _ => url.to_owned(),
    }
}

/// If the other side is in the same database, each has only its default schemas to itself.
pub(super) async fn tables(
    database: &Database,
    side: Side,
    shared: bool,
) -> Result<Vec<OfferedTable>> {
    let connector = database.connector();
    let tables = connector.tables(&Context::new(side, None)).await?;
    let names: HashSet<String> = tables.iter().map(|table| table.name.clone()).collect();
    let schemas_are_foreign = shared || names_one_of_many_databases(database);
    let candidates = tables.into_iter().map(|table| OfferedTable {
        written: spell(&table, &names),
        is_foreign: schemas_are_foreign && table.schema.is_some(),
        table,
    });
    Ok(candidates.collect())
}

fn names_one_of_many_databases(database: &Database) -> bool {
    database.engine().schemas_are_databases
        && url::Url::parse(database.redacted_url()).is_ok_and(|url| url.path().len() > 1)
}

/// A relative path in the file would start at the file's folder, which is not known here.
fn anchored(url: &str) -> String {
    let anchor = |(scheme, rest): (&str, &str)| {
        let (path, parameters) = rest.split_at(rest.find('?').unwrap_or(rest.len()));
        let is_file = Engine::of_scheme(scheme).is_ok_and(Engine::is_on_disk) && path != ":memory:";
        let path = std::path::absolute(path).ok().filter(|_| is_file)?;
        Some(format!("{scheme}://{}{parameters}", path.to_str()?))
    };
    let anchored = url.split_once("://").and_then(anchor);
    anchored.unwrap_or_else(|| url.to_owned())
}

/// The text that means this table and no other.
fn spell(table: &TableName, names: &HashSet<String>) -> String {
    let quote = |part: &str, may_split: bool| {
        if may_split || part.contains(['"', '`']) || part.trim() != part {
            format!("\"{}\"", part.replace('"', "\"\""))
        } else {
            part.to_owned()
        }
    };
    let name = &table.name;
    match &table.schema {
        Some(schema) => [schema, name]
            .map(|part| quote(part, part.contains('.')))
            .join("."),
        None => {
            let mut ends = name.match_indices('.').map(|(at, _)| &name[at + 1..]);
            quote(name, ends.any(|end| names.contains(end)))
        }
    }
}
