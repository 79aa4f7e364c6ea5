//! The keys that say what is compared.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Comparison, Side, Source};
use crate::config::Connection;
use crate::config::file::{self, Key, List, Map, PairKeys};
use crate::config::problem::{Problem, suggestion};
use crate::config::text::{self, Reader, blame};
use crate::secret::is_connection_string;

const DEFAULT_RECHECK: &str = "10s";

impl Side {
    pub(in crate::config) fn validate(
        side: &file::Side,
        connections: &BTreeMap<String, Connection>,
        reader: &Reader,
    ) -> Result<Self, Problem> {
        let connection = reader.read(&side.connection, |name| {
            match connections.contains_key(name) {
                true => Ok(name.to_owned()),
                false if name.contains("://") => {
                    Err("give the name of an entry under `connections`, not a URL".into())
                }
                false => {
                    let known: Vec<&str> = connections.keys().map(String::as_str).collect();
                    Err(format!(
                        "unknown connection `{name}`{}",
                        suggestion(name, &known)
                    ))
                }
            }
        })?;
        let source = match (&side.table, &side.query) {
            (Some(table), None) => Source::Table(reader.read(table, table_name)?),
            (None, Some(query)) => Source::Query(reader.read(query, text::non_empty)?),
            (Some(_), Some(query)) => {
                return Err(blame(query, "give either `table` or `query`, not both"));
            }
            (None, None) => {
                return Err(blame(
                    &side.connection,
                    "this side needs a `table` or a `query`",
                ));
            }
        };
        Ok(Self {
            connection,
            source,
            filter: reader.optional(&side.r#where, text::non_empty)?,
        })
    }
}

impl Comparison {
    pub(in crate::config) fn validate(
        name: &str,
        [source, target]: [Side; 2],
        settings: &PairKeys,
        reader: &Reader,
    ) -> Result<Self, Problem> {
        let update_column = reader.optional(settings.update_column.get(), text::non_empty)?;
        let min_age = reader
            .optional(settings.min_age.get(), text::duration)?
            .unwrap_or(Duration::ZERO);
        let max_age = reader.optional(
            settings.max_age.get(),
            |text| match text::positive_duration(text)? {
                _ if update_column.is_none() => Err(format!(
                    "max_age needs an update_column, and {name} has none"
                )),
                age if age <= min_age => {
                    Err(format!("max_age must be longer than the min_age of {name}"))
                }
                age => Ok(age),
            },
        )?;
        Ok(Self {
            source,
            target,
            key: names(reader, &settings.key)?,
            columns: names(reader, &settings.columns)?,
            ignore: names(reader, &settings.ignore)?,
            rename: by_column(reader, &settings.rename, text::non_empty)?,
            tolerance: by_column(reader, &settings.tolerance, text::parsed)?,
            filter: reader.optional(settings.r#where.get(), text::non_empty)?,
            visible_rows_only: reader
                .optional(settings.visible_rows_only.get(), text::boolean)?
                .unwrap_or(false),
            update_column,
            min_age,
            max_age,
            recheck: reader.or_default(settings.recheck.get(), DEFAULT_RECHECK, text::duration)?,
            algorithm: reader.optional(settings.algorithm.get(), text::parsed)?,
            bisection_factor: reader.optional(settings.bisection_factor.get(), |text| {
                match text::positive(text)? {
                    1 => Err("a segment is split into at least 2 parts".into()),
                    factor => Ok(factor),
                }
            })?,
            bisection_threshold: reader
                .optional(settings.bisection_threshold.get(), text::positive)?,
            threads: reader.optional(settings.threads.get(), text::positive)?,
        })
    }
}

/// A table's name goes into metrics, alerts and pages.
fn table_name(text: &str) -> Result<String, String> {
    if is_connection_string(text) {
        return Err("give a table's name here, and the URL under `connections`".into());
    }
    text::non_empty(text)
}

fn names(reader: &Reader, list: &Key<List>) -> Result<Vec<String>, Problem> {
    list.get()
        .iter()
        .flat_map(|list| &list.0)
        .map(|name| reader.read(name, text::non_empty))
        .collect()
}

fn by_column<T>(
    reader: &Reader,
    map: &Key<Map>,
    parse: fn(&str) -> Result<T, String>,
) -> Result<Vec<(String, T)>, Problem> {
    let entries = map.get().into_iter().flatten();
    entries
        .map(|(column, value)| Ok((column.value.clone(), reader.read(value, parse)?)))
        .collect()
}
