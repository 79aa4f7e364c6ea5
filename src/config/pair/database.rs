//! The `databases` section.

use std::collections::BTreeMap;

use super::Pair;
use super::validate::PairReader;
use crate::config::file::{self, Key, List, Settings, SideOverride, Text};
use crate::config::problem::Problem;
use crate::config::text::{self, blame};
use crate::config::{DatabasePair, NamedSide, Schedule};
use crate::connect::Relation;
use crate::discover::Scope;
use crate::model::{Side, Sides, loosely};

const DEFAULT_DISCOVER: &str = "every 10m";

impl PairReader<'_> {
    pub(super) fn database(&mut self, section: &file::Database) -> Result<DatabasePair, Problem> {
        let reader = self.reader;
        let name = self.names.read(&section.name, reader)?;
        let patterns =
            |list: &Option<List>| reader.each(list.iter().flat_map(|it| &it.0), text::non_empty);
        let schema = |side: &file::DatabaseSide| reader.optional(&side.schema, text::non_empty);
        let mut scope = Scope {
            schemas: Sides::new(schema(&section.source)?, schema(&section.target)?),
            affixes: reader.or_default(&section.target.table, "{table}", affixes)?,
            tables: patterns(&section.tables)?,
            exclude: patterns(&section.exclude)?,
            renamed: Vec::new(),
        };
        refuse_in_source(&section.source.table)?;
        if section.tables.is_some() && scope.tables.is_empty() {
            return Err(blame(
                &section.name,
                "`tables` is empty, so there is nothing to compare",
            ));
        }
        let shared = section.over(self.defaults.as_ref());
        let usual = self.pattern(&name, section, &scope, &shared, Sides::default())?;
        let mut overrides = BTreeMap::<_, Vec<_>>::new();
        for (table, own) in section.overrides.iter().flatten() {
            let sides = Sides::new(own.source.as_ref(), own.target.as_ref());
            refuse_in_source(sides.source.map_or(&None, |it| &it.table))?;
            let copy = reader.optional(
                sides.target.and_then(|it| it.table.as_ref()),
                text::non_empty,
            )?;
            let table = reader.read(table, text::non_empty)?;
            let mut pair = self.pattern(&name, section, &scope, &own.over(Some(&shared)), sides)?;
            // A column that an override names must exist, and what it inherits need not.
            let optional = &mut pair.comparison.options.optional_columns;
            optional.retain(|it| usual.comparison.options.optional_columns.contains(it));
            pair.name = format!("{name}.{table}");
            scope.renamed.extend(copy.map(|copy| (table.clone(), copy)));
            overrides
                .entry(loosely(&table))
                .or_default()
                .push((table, pair));
        }
        Ok(DatabasePair {
            discover: reader.or_default(&section.discover, DEFAULT_DISCOVER, |it| {
                Schedule::parse(it, usual.timezone)
            })?,
            name,
            scope,
            usual,
            overrides,
        })
    }

    /// A pair whose sides are patterns, such as `raw.shop_%`.
    fn pattern(
        &self,
        name: &str,
        section: &file::Database,
        scope: &Scope,
        settings: &Settings,
        own: Sides<Option<&SideOverride>>,
    ) -> Result<Pair, Problem> {
        let side = |side: Side| {
            let (shared, none) = (
                Sides::new(&section.source, &section.target)[side],
                SideOverride::default(),
            );
            let own = own[side].unwrap_or(&none);
            let named = self.side(&file::Side {
                connection: shared.connection.clone(),
                table: Some(section.name.clone()),
                query: None,
                r#where: own.r#where.or(&Key::of(&shared.r#where)).get().cloned(),
                expressions: own
                    .expressions
                    .inherit(&Key::of(&shared.expressions))
                    .get()
                    .cloned(),
                latest_by: own.latest_by.or(&Key::of(&shared.latest_by)).get().cloned(),
            })?;
            let schema = scope.schemas[side]
                .as_ref()
                .map_or(String::new(), |it| format!("{it}."));
            let tables = if side == Side::Target {
                scope.affixes.join("%")
            } else {
                "%".to_owned()
            };
            Ok(NamedSide {
                relation: Relation::Listed(schema + &tables),
                ..named
            })
        };
        let sides = [side(Side::Source)?, side(Side::Target)?];
        let mut pair = self.pair(name.to_owned(), &section.name, sides, settings)?;
        pair.comparison.options.optional_columns = pair.comparison.options.column_names();
        pair.labels.insert("database".into(), name.to_owned());
        pair.database = Some(name.to_owned());
        Ok(pair)
    }
}

fn affixes(template: &str) -> Result<[String; 2], String> {
    match Vec::from_iter(template.split("{table}"))[..] {
        [before, after] => Ok([before, after].map(str::to_owned)),
        _ => Err("write {table} once, where the source's name goes, as in \"shop_{table}\"".into()),
    }
}

fn refuse_in_source(table: &Option<Text>) -> Result<(), Problem> {
    let cause = "only the target takes `table`; `tables` and `exclude` choose among the source's";
    table
        .as_ref()
        .map_or(Ok(()), |table| Err(blame(table, cause)))
}
