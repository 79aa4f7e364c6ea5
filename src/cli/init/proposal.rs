//! The settings for one pair of tables, from what the catalogs say of them.

use std::time::Duration;

use super::capture::Capture;
use crate::connect::{Context, Database, Relation, TableInfo};
use crate::diff::{Diff, Inspection};
use crate::discover::Found;
use crate::model::{Column, ColumnType, Error, Match, Result, Rule, Side, Sides, find_name};

/// From this size on, a table is not compared whole at every turn if an index can find its recent rows.
const LARGE_TABLE_ROWS: f64 = 1e6;

pub(super) struct Proposal {
    pub name: String,
    pub tables: Sides<String>,
    /// Empty if it is left to the run to choose.
    pub key: Vec<String>,
    pub update_column: Option<String>,
    pub windowed: bool,
    /// The columns that cannot be compared, each with a clause that says why.
    pub refused: Vec<(String, String)>,
    pub capture: Option<Capture>,
    /// The source's columns that the target lacks.
    pub absent: Vec<String>,
    pub remarks: Vec<String>,
}

impl Proposal {
    /// Fails if the tables cannot be compared under any settings that could be written down.
    pub async fn new(databases: &Sides<Database>, found: &Found) -> Result<Self> {
        let tables = Sides::from_fn(|side| found.written(side).to_owned());
        let connector = |side: Side| databases[side].connector();
        let described = Sides::try_join(async |side| {
            let relation = Relation::Named(tables[side].clone());
            let context = Context::new(side, None);
            let table = connector(side).describe(&context, &relation).await;
            table.map_err(|error| error.at(side))
        })
        .await?;

        let same_engine = databases.source.engine().name == databases.target.engine().name;
        let Columns {
            comparable: columns,
            refused,
            added,
        } = pair_columns(&described, same_engine);
        if refused.iter().any(|(name, _)| name.trim().is_empty()) {
            let cause = "a column that cannot be compared has a blank name; use a query";
            return Err(Error::invalid(cause));
        }
        let indexed = |column: &Sides<Column>| {
            let on = |side: Side| described[side].is_indexed(&column[side].name);
            on(Side::Source) && on(Side::Target)
        };
        let update = columns
            .iter()
            .filter(|column| is_update_time(column))
            .min_by_key(|column| !indexed(column));

        let mut capture = Capture::recognize(&described.target, &added);

        let side = |side: Side| databases[side].table(&tables[side]);
        let marks = capture.iter().flat_map(|capture| &capture.marks);
        let mut diff = Diff::new(side(Side::Source), side(Side::Target))
            .ignore(refused.iter().map(|(name, _)| name).chain(marks));
        if let Some(column) = update {
            let any_age = Duration::from_secs(1);
            diff = diff.update_column(&column.source.name).min_age(any_age);
        }
        let inspection = diff.inspect().await?;

        if let Some(capture) = &mut capture {
            let key = columns
                .iter()
                .filter(|it| inspection.key.contains(&it.source.name));
            let key = Vec::from_iter(key.map(|column| &column.target.name));
            capture.fit_to_key(
                &described.target,
                (!inspection.whole_row_key).then_some(&key),
            );
        }

        let large = described.iter().any(is_large);
        let windowed = large && update.is_some_and(indexed) && !inspection.whole_row_key;
        let mut remarks = remarks(&inspection, &described);
        let schema = |side: Side| {
            found.sides[side]
                .as_ref()
                .filter(|it| !it.visible)
                .map(|it| &it.schema)
        };
        if schema(Side::Source) != schema(Side::Target) {
            remarks.push("The schemas differ, so check that these two belong together.".into());
        }
        if large && !windowed {
            remarks.push(
                "This table looks large, and each run reads all of it: consider a slower schedule."
                    .into(),
            );
        }
        let nameable = inspection.key.iter().all(|name| !name.trim().is_empty());
        Ok(Self {
            key: match nameable && !inspection.whole_row_key {
                true => inspection.key,
                false => Vec::new(),
            },
            update_column: update.map(|column| column.source.name.clone()),
            absent: inspection.absent_columns,
            tables,
            windowed,
            refused,
            name: found.name.clone(),
            capture,
            remarks,
        })
    }
}

struct Columns<'a> {
    comparable: Vec<Sides<Column>>,
    /// Those that a run would refuse, each with a clause that says why.
    refused: Vec<(String, String)>,
    /// Those that only the target has.
    added: Vec<&'a Column>,
}

/// Like a run, it takes exact names first.
fn pair_columns(tables: &Sides<TableInfo>, same_engine: bool) -> Columns<'_> {
    let mut free = Vec::from_iter(&tables.target.columns);
    free.retain(|column| tables.source.column(&column.name).is_none());
    let (mut comparable, mut refused) = (Vec::new(), Vec::new());
    for source in &tables.source.columns {
        let loosely = find_name(&source.name, free.iter().map(|column| &*column.name));
        let target = match (tables.target.column(&source.name), loosely) {
            (Some(target), _) => target,
            (None, Match::One(at)) => free.remove(at),
            (None, Match::None) => continue,
            (None, Match::Several(all)) => {
                let names = Vec::from_iter(all.iter().map(|at| &*free[*at].name)).join(" or ");
                let why = format!("could be {names} in the target; `rename` can say which");
                refused.push((source.name.clone(), why));
                continue;
            }
        };
        let columns = Sides::new(source.clone(), target.clone());
        if Rule::for_values(&columns, same_engine).is_some() {
            comparable.push(columns);
        } else {
            let why = format!(
                "is {} in the source and {} in the target; `expressions` can cast it",
                source.type_name, target.type_name
            );
            refused.push((source.name.clone(), why));
        }
    }
    Columns {
        comparable,
        refused,
        added: free,
    }
}

/// A date is not enough: it would make a row that changed just now look hours old.
fn is_update_time(columns: &Sides<Column>) -> bool {
    let is_timestamp = |column: &Column| matches!(column.kind, ColumnType::Timestamp { .. });
    // Pipelines deliver timestamps as text, or as a count since 1970.
    let is_carrier = |column: &Column| column.kind == ColumnType::Integer || column.kind.is_text();
    columns.iter().any(is_timestamp)
        && columns.iter().all(|it| is_timestamp(it) || is_carrier(it))
        && names_update_time(&columns.source.name)
}

/// Whether the name speaks of a change to the row, and not to one thing in it as `price_updated_at` does.
fn names_update_time(name: &str) -> bool {
    const CHANGE: &str = "update updated modify modified modification modstamp change changed";
    const FILLER: &str = "last at on date time timestamp ts dt utc gmt row record sys system when";
    fn spells(name: &str, has_change: bool) -> bool {
        let starts_with_one_of = |words: &str, has_change| {
            let mut rests = words.split(' ').filter_map(|word| name.strip_prefix(word));
            rests.any(|rest| spells(rest, has_change))
        };
        (name.is_empty() && has_change)
            || starts_with_one_of(CHANGE, true)
            || starts_with_one_of(FILLER, has_change)
    }
    let name = name.to_lowercase().replace(['_', '-', ' '], "");
    name.len() <= 40 && spells(&name, false)
}

fn is_large(table: &TableInfo) -> bool {
    let storage = table.storage;
    storage.is_some_and(|storage| storage.pages as f64 * storage.rows_per_page >= LARGE_TABLE_ROWS)
}

fn remarks(inspection: &Inspection, tables: &Sides<TableInfo>) -> Vec<String> {
    let in_key =
        |name: &String| find_name(name, inspection.key.iter().map(String::as_str)) != Match::None;
    let mut indexes = tables.iter().flat_map(|table| &table.indexes);
    let is_unique = indexes.any(|index| index.unique && index.columns.iter().all(in_key));
    let mut remarks = Vec::new();
    if !is_unique && !inspection.whole_row_key {
        remarks.push("The key is a guess: no unique index covers it.".to_owned());
    }
    remarks.extend(inspection.notes.iter().map(|note| format!("Note: {note}.")));
    let warnings = inspection.warnings.iter();
    remarks.extend(warnings.map(|warning| format!("Warning: {warning}.")));
    remarks
}

#[cfg(test)]
mod tests {
    use super::names_update_time;

    #[test]
    fn an_update_column_is_told_from_the_time_of_one_field() {
        for name in [
            "updated_at",
            "LastModifiedDate",
            "last_update",
            "update_date",
            "update_dt",
            "UpdatedTs",
            "date_modified",
            "SystemModstamp",
            "gmt_modified",
        ] {
            assert!(names_update_time(name), "{name}");
        }
        for name in [
            "created_at",
            "password_changed_at",
            "updated_by",
            "date",
            "_",
        ] {
            assert!(!names_update_time(name), "{name}");
        }
    }
}
