//! The tables of a Trino catalog.

use super::Server;
use super::sql::{quote, text};
use crate::connect::sql::{Asker, Listed, TextRow};
use crate::model::{Error, Result};

pub(super) async fn tables(
    asker: &Asker<'_>,
    server: &Server,
    catalog: Option<&str>,
    named: Option<&[&str]>,
) -> Result<Vec<Listed>> {
    let Some(catalog) = catalog.or(server.catalog.as_deref()) else {
        return Err(Error::invalid(
            "name one of Trino's catalogs, as in trino://USER@HOST/CATALOG/SCHEMA or in a table CATALOG.SCHEMA.TABLE",
        ));
    };
    let own_schema = server.schema.as_deref();
    let wanted = match named {
        None => "table_schema <> 'information_schema'".to_owned(),
        Some(names) => format!(
            "table_schema IN ({}) AND table_name IN ({})",
            list(own_schema.into_iter().chain(schemas_in(names))),
            list(names.iter().copied())
        ),
    };
    let query = format!(
        "SELECT table_schema, table_name, table_schema = {}, table_type = 'VIEW' \
         FROM {}.information_schema.tables WHERE {wanted}",
        list(own_schema.into_iter()),
        quote(catalog)
    );
    // With its catalog, a reference means the same table in any session.
    let listed = |row: &TextRow| Listed {
        catalog: Some(catalog.to_owned()),
        ..row.into()
    };
    Ok(asker.ask(&query).await?.iter().map(listed).collect())
}

/// A JDBC connector leaves out the columns whose types it does not map, unless it is told to show them as text.
pub(super) async fn show_unmapped_columns(
    asker: &Asker<'_>,
    server: &Server,
    table: &Listed,
) -> Result<()> {
    let catalog = table.catalog.as_deref().unwrap_or_default();
    let name = format!("{catalog}.unsupported_type_handling");
    let listed = asker
        .ask(&format!("SHOW SESSION LIKE {}", text(&name)))
        .await?;
    if listed
        .iter()
        .any(|row| row.text(0) == name && row.text(1) == "IGNORE")
    {
        server.set_default(&name, "CONVERT_TO_VARCHAR");
    }
    Ok(())
}

/// The schemas that these readings of one name could start with. Without them, Trino would ask
/// its metastore about every schema. A table that is missed is found in the full listing.
fn schemas_in<'a>(names: &[&'a str]) -> impl Iterator<Item = &'a str> {
    let whole = names.last().copied().unwrap_or_default();
    let dots = whole.match_indices('.').take(names.len());
    dots.map(move |(at, _)| whole[..at].trim_matches(['"', '`']))
}

fn list<'a>(names: impl Iterator<Item = &'a str>) -> String {
    match Vec::from_iter(names.map(text)) {
        names if names.is_empty() => "NULL".to_owned(),
        names => names.join(", "),
    }
}
