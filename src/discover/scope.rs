//! Which tables a user asks for.

use std::collections::HashSet;

use super::matching::Offered;
use crate::connect::TableName;
use crate::model::{Error, Match, Result, Side, Sides, find_name, fits, nearest};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Scope {
    /// Without one, a side is all of what its URL names.
    pub schemas: Sides<Option<String>>,
    /// What stands before and after the source's name in the target's.
    pub affixes: [String; 2],
    /// Patterns. None means all tables.
    pub tables: Vec<String>,
    pub exclude: Vec<String>,
    /// Tables of the source, each with the name of its copy.
    pub renamed: Vec<(String, String)>,
}

impl Scope {
    /// Whether it takes in tables that it does not name in full.
    pub(super) fn is_open(&self) -> bool {
        self.tables.is_empty() || self.tables.iter().any(|it| it.contains('%'))
    }

    /// One side's tables as candidates. If it `has_own_schema`, the others are foreign.
    pub(super) fn offer(
        &self,
        side: Side,
        mut tables: Vec<TableName>,
        has_own_schema: bool,
    ) -> Vec<Offered> {
        if let Some(wanted) = &self.schemas[side] {
            let schemas = HashSet::<_>::from_iter(tables.iter().map(|it| it.schema.clone()));
            let schemas = Vec::from_iter(schemas);
            let found = find_name(wanted, schemas.iter().map(String::as_str));
            tables.retain(|it| matches!(found, Match::One(at) if schemas[at] == it.schema));
        }
        let is_default = |table: &TableName| table.visible || self.schemas[side].is_some();
        let qualified = tables.iter().filter(|it| !is_default(it));
        let qualified = HashSet::<_>::from_iter(qualified.map(|it| it.written.clone()));
        let offer = |table: TableName| Offered {
            name: match is_default(&table) && !qualified.contains(&table.name) {
                true => table.name.clone(),
                false => table.written.clone(),
            },
            stem: match side {
                Side::Source => Some(table.name.clone()),
                Side::Target => self.without_affixes(&table.name).map(str::to_owned),
            },
            is_default: is_default(&table),
            is_foreign: has_own_schema && !is_default(&table),
            table,
        };
        tables.into_iter().map(offer).collect()
    }

    fn without_affixes<'a>(&self, name: &'a str) -> Option<&'a str> {
        let [before, after] = &self.affixes;
        let (start, rest) = name.split_at_checked(before.len())?;
        let (stem, end) = rest.split_at_checked(rest.len().checked_sub(after.len())?)?;
        (start.eq_ignore_ascii_case(before) && end.eq_ignore_ascii_case(after)).then_some(stem)
    }

    /// Within one database, no table may be on both sides.
    pub(super) fn keep_apart(&self, offered: &mut Sides<Vec<Offered>>) -> Result<()> {
        let has_affixes = self.affixes.iter().any(|it| !it.is_empty());
        let places = |side: &[Offered]| {
            let own = side.iter().filter(|it| !it.is_foreign && it.stem.is_some());
            HashSet::<_>::from_iter(own.map(Offered::place))
        };
        let both = &places(&offered.source) & &places(&offered.target);
        offered
            .source
            .retain(|it| !it.is_foreign && !both.contains(&it.place()));
        offered
            .target
            .retain(|it| !it.is_foreign && (has_affixes || !both.contains(&it.place())));
        match !offered.source.iter().any(Offered::is_table) {
            true => Err(Error::invalid(
                "both sides are the same database, so each table would be compared with itself; give them different schemas",
            )),
            false => Ok(()),
        }
    }

    /// Why a table is left out, if it is. `names` holds those of all tables, so that an exact one means no other.
    pub(super) fn excludes(&self, table: &Offered, names: &HashSet<String>) -> Option<String> {
        let means = |pattern: &&String| match names.contains(*pattern) {
            true => table.name == **pattern,
            false => table.fits(pattern),
        };
        match self.exclude.iter().find(means) {
            Some(pattern) if *pattern == table.name => Some("excluded by name".to_owned()),
            Some(pattern) => Some(format!("excluded by {pattern}")),
            None if self.tables.is_empty() || self.tables.iter().any(|it| means(&it)) => None,
            None => Some("not among the tables that were asked for".to_owned()),
        }
    }

    /// Whether it is excluded, as far as its name shows without a listing.
    pub fn excludes_name(&self, name: &str) -> bool {
        let means = |it: &String| {
            it == name || it.contains('%') && fits(&it.to_lowercase(), &name.to_lowercase())
        };
        self.exclude.iter().any(means)
    }

    /// The patterns that choose no table, each with a reason.
    pub(super) fn unmatched(&self, source: &[Offered]) -> Vec<(String, String)> {
        let own = || source.iter().filter(|it| !it.is_foreign);
        let unmatched = self
            .tables
            .iter()
            .filter(|pattern| !own().any(|it| it.fits(pattern)));
        let explain = |pattern: &String| {
            let near = nearest(pattern, own().map(|it| it.name.as_str()));
            let hint = near.map_or(String::new(), |near| format!("; did you mean {near}?"));
            (
                pattern.clone(),
                format!("the source has no such table{hint}"),
            )
        };
        unmatched.map(explain).collect()
    }
}

impl Offered {
    /// Case never matters, and in a whole name neither do underscores.
    fn fits(&self, pattern: &str) -> bool {
        let qualified = self.place().join(".");
        let names = [&self.name, &self.table.name, &qualified]
            .into_iter()
            .chain(&self.stem);
        let mut names = names.map(String::as_str);
        match pattern.contains('%') {
            true => names.any(|name| fits(&pattern.to_lowercase(), &name.to_lowercase())),
            false => find_name(pattern, names) != Match::None,
        }
    }
}
