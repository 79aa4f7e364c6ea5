//! Keys, indexes and checks, by what they hold and never by their names.

use std::collections::BTreeSet;

use super::{Flaw, FlawKind, Tables, are_same_set, flaw};
use crate::connect::{Key, Term, Terms};
use crate::model::{ColumnType, Side};

impl Tables<'_> {
    pub(super) fn lost_keys(&self) -> Vec<Flaw> {
        let keys = &self.declared.source.keys;
        let judge = |key: &Key| {
            let columns = self.in_target(&key.columns)?;
            let (kind, noun) = match (key.is_primary, key.is_unique) {
                (true, _) => (FlawKind::PrimaryKey, "primary key"),
                (_, true) => (FlawKind::Unique, "unique key"),
                _ => (FlawKind::Index, "index"),
            };
            let parts = key
                .expressions
                .as_ref()
                .map_or(key.columns.join(", "), |it| it.sql.clone());
            let condition = key
                .condition
                .as_ref()
                .map_or(String::new(), |it| format!(" where {}", it.sql));
            let name = format!("the {noun} on ({parts}){condition}");
            let alike = (self.declared.target.keys.iter()).filter(|other| match key.is_unique {
                true => self.keeps_unique(key, &columns, other),
                false => other.columns.starts_with(&columns),
            });
            let kept = alike.min_by_key(|other| {
                (
                    !self.is_as_caseless(key, other),
                    other.deferral < key.deferral,
                )
            });
            match kept {
                // A key that holds a smaller one says nothing that the smaller one does not.
                None if kind == FlawKind::Unique
                    && keys.iter().any(|it| it.is_plain_within(&key.columns)) =>
                {
                    None
                }
                None => Some(flaw(kind, format!("the target lacks {name}"))),
                Some(other) if key.is_unique && !self.is_as_caseless(key, other) => {
                    // MySQL ignores case unless it is told not to, so between engines this is no sign of a fault.
                    let kind = if self.layout.same_engine {
                        kind
                    } else {
                        FlawKind::Index
                    };
                    Some(flaw(
                        kind,
                        format!("{name} ignores case in the source, and not in the target"),
                    ))
                }
                Some(other) if self.layout.same_engine && other.deferral < key.deferral => {
                    Some(flaw(kind, key.deferral.loss_in(&name)))
                }
                Some(_) => None,
            }
        };
        keys.iter().filter_map(judge).collect()
    }

    /// `columns` are the target's names for those of `key`.
    fn keeps_unique(&self, key: &Key, columns: &[String], other: &Key) -> bool {
        let covers_its_rows = match (&key.condition, &other.condition) {
            (_, None) => true,
            (Some(own), Some(theirs)) => {
                self.claims(Side::Source, [own]) == self.claims(Side::Target, [theirs])
            }
            // NULLs may repeat in any unique key.
            (None, Some(theirs)) => (theirs.claim.parts().iter()).all(|it| {
                it.required_column()
                    .is_some_and(|it| columns.iter().any(|own| own == it))
            }),
        };
        let is_on_the_same = match (&key.expressions, &other.expressions) {
            (None, theirs) => theirs.as_ref().is_none_or(|it| it.value.makes_no_null()),
            (Some(own), Some(theirs)) => {
                self.worded(Side::Source, &own.value) == self.worded(Side::Target, &theirs.value)
            }
            (Some(own), None) => {
                (own.value.walk()).all(|it| it.as_column().is_some() || it.is("") || folds_case(it))
                    && self.is_as_caseless(key, other)
            }
        };
        let forbids_null = columns.iter().all(|it| self.is_required(Side::Target, it));
        // A partitioned table's key must take in the columns that it is partitioned by.
        let is_partitioned = !self.declared.source.partitions.is_empty();
        other.is_unique
            && (are_same_set(&other.columns, columns)
                || is_partitioned && other.is_plain_within(columns))
            && covers_its_rows
            && is_on_the_same
            && (forbids_null || !key.is_primary && (other.has_one_null || !key.has_one_null))
    }

    /// Whether the target's key ignores case in each column in which the source's does.
    fn is_as_caseless(&self, key: &Key, other: &Key) -> bool {
        let caseless = key
            .columns
            .iter()
            .filter(|it| self.ignores_case(Side::Source, key, it));
        let names = self
            .in_target(&Vec::from_iter(caseless.cloned()))
            .unwrap_or_default();
        (names.iter())
            .all(|it| !other.columns.contains(it) || self.ignores_case(Side::Target, other, it))
    }

    fn ignores_case(&self, side: Side, key: &Key, name: &String) -> bool {
        let terms = key.expressions.iter().flat_map(|it| it.value.walk());
        let mut folded = terms.filter(|it| folds_case(it)).flat_map(Term::walk);
        self.declared[side].caseless.contains(name)
            || folded.any(|it| it.as_column() == Some(name))
            || self.described[side].column(name).is_some_and(|it| {
                it.type_name == "citext"
                    || (it.collation.as_ref()).is_some_and(|it| it.ends_with("_ci"))
            })
    }

    /// Words one side's term with the target's names.
    fn worded(&self, side: Side, term: &Term) -> String {
        let column = |name: &str| match side {
            Side::Source => self
                .in_target(&[name.to_owned()])
                .unwrap_or_default()
                .concat(),
            Side::Target => name.to_owned(),
        };
        term.worded(&column)
    }

    /// All that these conditions demand, however they share it out.
    fn claims<'t>(
        &self,
        side: Side,
        conditions: impl IntoIterator<Item = &'t Terms>,
    ) -> BTreeSet<String> {
        let parts = conditions.into_iter().flat_map(|it| it.claim.parts());
        parts.map(|it| self.worded(side, it)).collect()
    }

    pub(super) fn lost_checks(&self) -> Vec<Flaw> {
        let kept = self.claims(Side::Target, &self.declared.target.checks);
        let is_lost = |check: &&Terms| {
            let Some(columns) = self.in_target(&check.columns()) else {
                return false;
            };
            // The loss of a NOT NULL is told as that.
            !check.claim.parts().iter().all(|part| {
                part.required_column().is_some()
                    || kept.contains(&self.worded(Side::Source, part))
                    || self.is_kept_by_type(check, part, &columns)
            })
        };
        let lost = self.declared.source.checks.iter().filter(is_lost);
        lost.map(|it| {
            flaw(
                FlawKind::Check,
                format!("the target lacks the check ({})", it.sql),
            )
        })
        .collect()
    }

    /// An engine that lacks a type has a check in its place.
    fn is_kept_by_type(&self, check: &Terms, part: &Term, columns: &[String]) -> bool {
        let [name] = columns else { return false };
        let Some(column) = self.described.target.column(name).filter(|it| !it.loose) else {
            return false;
        };
        let allows = |values: &[String]| {
            part.is_a_list()
                && values
                    .iter()
                    .all(|it| check.constants().contains(&it.as_str()))
        };
        match column.labels() {
            Some(labels) => allows(&labels),
            None if part.demands_json() => column.kind == ColumnType::Json,
            None if column.type_name.to_lowercase().starts_with("bool") => {
                allows(&["0", "1"].map(String::from))
            }
            None => part.forbids_negatives() && column.lowest() == Some(0.0),
        }
    }
}

impl Key {
    /// Whether it makes rows unique by fewer than these columns.
    fn is_plain_within(&self, columns: &[String]) -> bool {
        self.is_unique
            && self.condition.is_none()
            && self.expressions.is_none()
            && self.columns.len() < columns.len()
            && self.columns.iter().all(|it| columns.contains(it))
    }
}

fn folds_case(term: &Term) -> bool {
    term.is("lower upper")
}
