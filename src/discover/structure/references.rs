//! Foreign keys. One is kept if it leads to the copy of the table that it led to.

use std::collections::HashMap;

use super::{Flaw, FlawKind, TableStructure, Tables, are_same_set, flaw};
use crate::connect::ForeignKey;
use crate::model::loosely;

type Place = [String; 2];

/// A foreign key of the source, and those of the target on the same columns.
pub(super) struct Reference {
    source: ForeignKey,
    candidates: Vec<ForeignKey>,
}

/// The copies of each table that was compared. SQLite and MySQL take a name in any case.
pub(crate) struct Partners(HashMap<Place, Vec<Place>>);

impl Partners {
    pub fn among<'a>(tables: impl Iterator<Item = &'a TableStructure>) -> Self {
        let mut partners = HashMap::<_, Vec<_>>::new();
        for TableStructure { places, .. } in tables {
            partners
                .entry(folded(&places.source))
                .or_default()
                .push(folded(&places.target));
        }
        Self(partners)
    }

    fn pair(&self, source: &Place, target: &Place) -> bool {
        match self.0.get(&folded(source)) {
            Some(copies) => copies.contains(&folded(target)),
            None => loosely(&source[1]) == loosely(&target[1]),
        }
    }
}

fn folded(place: &Place) -> Place {
    place.each_ref().map(|part| part.to_lowercase())
}

impl Tables<'_> {
    pub(super) fn references(&self) -> Vec<Reference> {
        let reference = |source: &ForeignKey| {
            let columns = self.in_target(&source.columns)?;
            let candidates = self.declared.target.foreign_keys.iter();
            Some(Reference {
                source: source.clone(),
                candidates: candidates
                    .filter(|it| are_same_set(&it.columns, &columns))
                    .cloned()
                    .collect(),
            })
        };
        self.declared
            .source
            .foreign_keys
            .iter()
            .filter_map(reference)
            .collect()
    }
}

impl Reference {
    pub(super) fn flaw(&self, partners: &Partners) -> Option<Flaw> {
        let Self { source, candidates } = self;
        let mut kept = candidates
            .iter()
            .filter(|it| partners.pair(&source.parent, &it.parent));
        let key = format!(
            "the foreign key from ({}) to {}",
            source.columns.join(", "),
            source.parent[1]
        );
        let actions = |key: &ForeignKey| match key.actions.is_empty() {
            true => "no action".to_owned(),
            false => key.actions.join(" "),
        };
        let text = match (kept.clone().next(), candidates.first()) {
            _ if kept.any(|it| it.actions == source.actions) => return None,
            (Some(other), _) => format!(
                "{key} has {} in the source, and {} in the target",
                actions(source),
                actions(other)
            ),
            (None, Some(other)) => {
                format!("{key} leads to {} in the target", other.parent.join("."))
            }
            (None, None) => format!("the target lacks {key}, or does not enforce it"),
        };
        Some(flaw(FlawKind::ForeignKey, text))
    }
}
