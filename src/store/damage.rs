//! Reading records so that a damaged one stops nothing else.

use std::collections::BTreeMap;

use anyhow::Result;
use chrono::Utc;
use serde::de::DeserializeOwned;

use super::Store;
use super::backend::Statement;

/// Records by their name.
pub(crate) struct Records<T> {
    pub readable: BTreeMap<String, T>,
    /// Others were damaged.
    pub has_lost_some: bool,
    /// Of those, the ones with a name are moved to `rowdrift_damaged`.
    pub(super) has_moved_some: bool,
}

/// Where records are kept. All but `owner` is SQL.
#[derive(Clone, Copy)]
pub(super) struct RecordTable<'a> {
    pub table: &'static str,
    pub name: &'static str,
    pub record: &'static str,
    /// Which rows to read, with `$1` for the owner.
    pub condition: &'static str,
    pub owner: &'a str,
}

impl Store {
    /// `ending` ends the query, and `complete` may find a record damaged too.
    pub(super) async fn records<T: DeserializeOwned>(
        &self,
        table: RecordTable<'_>,
        ending: &str,
        complete: impl Fn(T) -> Result<T>,
    ) -> Result<Records<T>> {
        let RecordTable {
            table,
            name,
            record,
            condition,
            owner,
        } = table;
        let select = format!("SELECT {name}, {record} FROM {table} WHERE {condition} {ending}");
        let (mut readable, mut removals) = (BTreeMap::new(), Vec::new());
        let mut has_nameless = false;
        for row in self.run(vec![Statement::new(select).bind(owner)]).await? {
            let Ok(id) = row.text(0) else {
                tracing::error!(
                    table,
                    row = owner,
                    "a record has no readable name; it is left out"
                );
                has_nameless = true;
                continue;
            };
            let error = match row.json(1).and_then(&complete) {
                Ok(record) => {
                    readable.insert(id, record);
                    continue;
                }
                // Its causes may quote the record, and with it a row's values.
                Err(error) => error.to_string(),
            };
            let place =
                Vec::from_iter([owner, &id].into_iter().filter(|it| !it.is_empty())).join(" ");
            tracing::error!(
                table,
                row = place,
                "{error}; it is set aside in rowdrift_damaged"
            );
            let rows = format!("FROM {table} WHERE {condition} AND {name} = $2");
            let keep = format!(
                "INSERT INTO rowdrift_damaged (found_at, source, name, record) SELECT $3, '{table}', $4, {record} {rows}"
            );
            let of_row = |sql: String| Statement::new(sql).bind(owner).bind(id.as_str());
            removals.push(of_row(keep).bind(Utc::now()).bind(place.as_str()));
            removals.push(of_row(format!("DELETE {rows}")));
        }
        let has_moved_some = !removals.is_empty();
        if has_moved_some {
            self.run(removals).await?;
        }
        Ok(Records {
            readable,
            has_lost_some: has_nameless || has_moved_some,
            has_moved_some,
        })
    }
}

/// For records that are not set aside, such as history, which ages away by itself.
pub(super) fn skip_damaged<T>(
    table: &str,
    owner: &str,
    records: impl Iterator<Item = Result<T>>,
) -> Vec<T> {
    let log =
        |error: &anyhow::Error| tracing::error!(table, row = owner, "{error}; it is left out");
    records
        .filter_map(|record| record.inspect_err(log).ok())
        .collect()
}
