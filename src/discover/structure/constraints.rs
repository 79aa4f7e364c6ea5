//! Keys, indexes and checks, by what they hold and never by their names.

use super::{Flaw, FlawKind, Tables, are_same_set, flaw};
use crate::connect::{Key, Terms};
use crate::model::{ColumnType, Side};

impl Tables<'_> {
    pub(super) fn lost_keys(&self) -> Vec<Flaw> {
        let keys = &self.declared.source.keys;
        let lost = keys.iter().filter(|key| {
            let is_implied = |by: &Key| {
                by.is_unique
                    && by.condition.is_none()
                    && by.expressions.is_none()
                    && by.columns.len() < key.columns.len()
                    && by.columns.iter().all(|it| key.columns.contains(it))
            };
            // A key that holds a smaller one says nothing that the smaller one does not.
            !(key.is_unique && !key.is_primary && keys.iter().any(is_implied)) && !self.keeps(key)
        });
        let describe = |key: &Key| {
            let (kind, noun) = match (key.is_primary, key.is_unique) {
                (true, _) => (FlawKind::PrimaryKey, "primary key"),
                (_, true) => (FlawKind::Unique, "unique key"),
                _ => (FlawKind::Index, "index"),
            };
            let parts = key
                .expressions
                .clone()
                .unwrap_or_else(|| key.columns.join(", "));
            let condition = key
                .condition
                .as_ref()
                .map_or(String::new(), |it| format!(" where {}", it.sql));
            flaw(
                kind,
                format!("the target lacks the {noun} on ({parts}){condition}"),
            )
        };
        lost.map(describe).collect()
    }

    fn keeps(&self, key: &Key) -> bool {
        let Some(columns) = self.in_target(&key.columns) else {
            return true;
        };
        let column = |name: &String| self.described.target.column(name);
        let ignores_case = columns.iter().filter_map(column).any(|it| {
            it.type_name == "citext"
                || it
                    .collation
                    .as_ref()
                    .is_some_and(|name| name.ends_with("_ci"))
        });
        self.declared.target.keys.iter().any(|other| {
            if !key.is_unique {
                return other.columns.starts_with(&columns);
            }
            let covers_its_rows = match (&key.condition, &other.condition) {
                (_, None) => true,
                (Some(own), Some(theirs)) => self.say_the_same(own, theirs),
                // NULLs may repeat in any unique key.
                (None, Some(theirs)) => {
                    theirs.forbids_null && columns.contains(&theirs.columns.concat())
                }
            };
            other.is_unique
                && are_same_set(&other.columns, &columns)
                && covers_its_rows
                && (key.expressions.is_none() || other.expressions.is_some() || ignores_case)
                && (!key.is_primary || columns.iter().all(|it| self.is_required(Side::Target, it)))
        })
    }

    fn say_the_same(&self, source: &Terms, target: &Terms) -> bool {
        self.in_target(&source.columns)
            .is_some_and(|columns| are_same_set(&columns, &target.columns))
            && source.constants == target.constants
            && source.comparisons == target.comparisons
    }

    pub(super) fn lost_checks(&self) -> Vec<Flaw> {
        let (checks, mut lost) = (&self.declared.source.checks, Vec::new());
        let mut unclaimed = Vec::from_iter(
            self.declared
                .target
                .checks
                .iter()
                .filter(|it| !it.forbids_null),
        );
        for (at, check) in checks.iter().enumerate() {
            let is_repeated = checks[..at].iter().any(|it| it.sql == check.sql);
            let columns = self.in_target(&check.columns);
            let Some(columns) = columns.filter(|_| !check.forbids_null && !is_repeated) else {
                continue;
            };
            match unclaimed.iter().position(|it| self.say_the_same(check, it)) {
                Some(at) => _ = unclaimed.swap_remove(at),
                None if self.is_kept_by_type(check, &columns) => {}
                None => lost.push(flaw(
                    FlawKind::Check,
                    format!("the target lacks the check ({})", check.sql),
                )),
            }
        }
        lost
    }

    /// An engine that lacks a type has a check in its place.
    fn is_kept_by_type(&self, check: &Terms, columns: &[String]) -> bool {
        let [name] = columns else { return false };
        let Some(column) = self.described.target.column(name).filter(|it| !it.loose) else {
            return false;
        };
        let is = |terms: &[&str], found: Vec<&str>| terms == found;
        let constants = || Vec::from_iter(check.constants.iter().map(String::as_str));
        let comparisons = || Vec::from_iter(check.comparisons.iter().copied());
        match column.labels() {
            Some(labels) => labels.iter().all(|it| check.constants.contains(it)),
            None if check.functions == ["json_valid"] => column.kind == ColumnType::Json,
            None if is(&["0", "1"], constants()) => {
                column.type_name.to_lowercase().starts_with("bool")
            }
            None => {
                is(&["0"], constants())
                    && is(&[">="], comparisons())
                    && column.lowest() == Some(0.0)
            }
        }
    }
}
