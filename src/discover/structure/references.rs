//! Foreign keys. One is kept if it leads from the same columns to the copies of those that it led to.

use std::collections::HashMap;

use super::{Flaw, FlawKind, TableStructure, Tables, are_same_set, flaw};
use crate::connect::Deferral;
use crate::connect::ForeignKey;
use crate::model::loosely;

type Place = [String; 2];

/// A foreign key of the source, and those of the target on the same columns.
pub(super) struct Reference {
    pub source: ForeignKey,
    /// The target's names for its columns.
    columns: Vec<String>,
    candidates: Vec<ForeignKey>,
    /// What a finding starts with.
    place: String,
}

/// The comparisons of each table of the source.
pub(crate) struct Partners<'a>(HashMap<Place, Vec<&'a TableStructure>>);

impl<'a> Partners<'a> {
    pub fn among(tables: impl Iterator<Item = &'a TableStructure>) -> Self {
        let mut partners = HashMap::<_, Vec<_>>::new();
        for table in tables {
            partners
                .entry(folded(&table.places.source))
                .or_default()
                .push(table);
        }
        Self(partners)
    }
}

/// SQLite and MySQL take a name in any case.
fn folded(place: &Place) -> Place {
    place.each_ref().map(|part| part.to_lowercase())
}

impl Tables<'_> {
    pub(super) fn references(&self, place: &str) -> impl Iterator<Item = Reference> {
        self.declared
            .source
            .foreign_keys
            .iter()
            .filter_map(|source| {
                let columns = self.in_target(&source.columns)?;
                let mut candidates = self.declared.target.foreign_keys.clone();
                candidates.retain(|it| are_same_set(&it.columns, &columns));
                // Another engine may have no way to defer it.
                if !self.layout.same_engine {
                    (candidates.iter_mut()).for_each(|it| {
                        (it.deferral, it.restricts) = (source.deferral, source.restricts)
                    });
                }
                Some(Reference {
                    source: source.clone(),
                    columns,
                    candidates,
                    place: place.to_owned(),
                })
            })
    }
}

impl Reference {
    fn leads_alike(&self, other: &ForeignKey, partners: &Partners) -> bool {
        let renames = match partners.0.get(&folded(&self.source.parent)) {
            Some(copies) => {
                let copy = copies
                    .iter()
                    .find(|it| folded(&it.places.target) == folded(&other.parent));
                copy.map(|it| &it.renames[..])
            }
            None => {
                (loosely(&self.source.parent[1]) == loosely(&other.parent[1])).then_some(&[][..])
            }
        };
        let Some(renames) = renames else {
            return false;
        };
        // SQLite may name no columns, and then means the primary key.
        self.columns
            .iter()
            .zip(&self.source.parent_columns)
            .all(|(column, expected)| {
                let renamed = renames
                    .iter()
                    .find(|it| it.source.eq_ignore_ascii_case(expected));
                let expected = renamed.map_or(expected, |it| &it.target);
                let mut pairs = other.columns.iter().zip(&other.parent_columns);
                pairs.all(|(own, found)| own != column || loosely(found) == loosely(expected))
            })
    }

    pub(super) fn flaw(&self, partners: &Partners) -> Option<Flaw> {
        let Self {
            source,
            candidates,
            place,
            ..
        } = self;
        let mut kept = candidates
            .iter()
            .filter(|it| self.leads_alike(it, partners));
        let key = format!(
            "the foreign key from ({}) to {}",
            source.columns.join(", "),
            source.parent[1]
        );
        let actions = |key: &ForeignKey| match key.actions.is_empty() {
            true => "no action".to_owned(),
            false => key.actions.join(" "),
        };
        let undoes_deferral = |it: &ForeignKey| {
            source.deferral > Deferral::Never && it.restricts && !source.restricts
        };
        let is_as_strict = |it: &ForeignKey| {
            it.actions == source.actions
                && it.matches_fully >= source.matches_fully
                && it.deferral >= source.deferral
                && !undoes_deferral(it)
        };
        let text = match (kept.clone().next(), candidates.first()) {
            _ if kept.any(is_as_strict) => return None,
            (Some(other), _) if other.deferral < source.deferral => source.deferral.loss_in(&key),
            (Some(other), _) if undoes_deferral(other) => {
                format!("{key} has RESTRICT in the target, which cannot be deferred")
            }
            (Some(other), _) if other.actions == source.actions => {
                format!("{key} is MATCH FULL in the source, and not in the target")
            }
            (Some(other), _) => format!(
                "{key} has {} in the source, and {} in the target",
                actions(source),
                actions(other)
            ),
            (None, Some(other)) => {
                let (from, to) = (other.columns.join(", "), other.parent_columns.join(", "));
                format!(
                    "{key} leads from ({from}) to {} ({to}) in the target",
                    other.parent.join(".")
                )
            }
            (None, None) => format!("the target lacks {key}, or does not enforce it"),
        };
        Some(flaw(FlawKind::ForeignKey, format!("{place}{text}")))
    }
}
