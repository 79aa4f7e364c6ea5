//! What each column takes, demands and fills in.

use super::{Flaw, FlawKind, Tables, flaw};
use crate::model::{Column, ColumnType, Side, Sides};

impl Tables<'_> {
    pub(super) fn column_flaws(&self) -> Vec<Flaw> {
        let mut flaws = Vec::new();
        for (columns, rule) in self.columns().zip(&self.layout.rules) {
            // An expression stands in for the column and all that it declares. A tolerance excuses its type.
            if columns.iter().any(|it| it.expression.is_some()) {
                continue;
            }
            flaws.extend(
                self.narrower_type(columns)
                    .filter(|_| rule.tolerance().is_none()),
            );
            match (self.lost_not_null(columns), self.lost_default(columns)) {
                // MySQL makes a timestamp that it sets itself `NOT NULL`. That is part of how it fills the column
                // in, and is lost with it in any other engine.
                (Some(_), Some(default))
                    if !self.layout.same_engine
                        && self.declared.source.stamped.contains(&columns.source.name) =>
                {
                    flaws.push(flaw(default.kind, default.text + ", and takes NULL"));
                }
                (not_null, default) => flaws.extend(not_null.into_iter().chain(default)),
            }
        }
        flaws
    }

    fn narrower_type(&self, columns: Sides<&Column>) -> Option<Flaw> {
        let (name, source) = (&columns.source.name, &self.declared.source);
        let is_counted = source.counters.iter().any(|it| it.column == *name)
            || source
                .foreign_keys
                .iter()
                .any(|it| it.columns.contains(name));
        // Text that a check keeps to some words asks for no more than those.
        let has_few_words = columns.target.labels().is_some_and(|labels| {
            let mut lists = source
                .checks
                .iter()
                .filter(|it| it.claim.is_a_list() && it.columns() == [name.as_str()]);
            lists.any(|it| {
                it.constants()
                    .iter()
                    .all(|word| labels.iter().any(|label| label == word))
            })
        });
        let is_narrower = columns
            .map(Column::clone)
            .narrows(self.layout.same_engine, is_counted)
            && !has_few_words;
        let Sides { source, target } = columns.map(Column::declaration);
        // SQLite's `REAL` has 64 bits.
        let width = if columns.target.kind == ColumnType::Float32 {
            ", with 32 bits,"
        } else {
            ""
        };
        let text =
            format!("{name} is {source} in the source, and only {target}{width} in the target");
        is_narrower.then(|| flaw(FlawKind::NarrowerType, text))
    }

    fn lost_not_null(&self, Sides { source, target }: Sides<&Column>) -> Option<Flaw> {
        let text = format!(
            "{} takes NULL in the target, and not in the source",
            source.name
        );
        (self.is_required(Side::Source, &source.name)
            && !self.is_required(Side::Target, &target.name))
        .then(|| flaw(FlawKind::NotNull, text))
    }

    fn lost_default(&self, columns: Sides<&Column>) -> Option<Flaw> {
        let name = &columns.source.name;
        let defaults = Sides::from_fn(|side| {
            let mut defaults = self.declared[side].defaults.iter();
            defaults
                .find(|(column, _)| *column == columns[side].name)
                .map(|(_, terms)| terms)
        });
        let counters = Sides::from_fn(|side| {
            let mut counters = self.declared[side].counters.iter();
            counters.find(|it| it.column == columns[side].name)
        });
        let is_computed = counters.target.is_some() || columns.target.generated;
        let is_filled = is_computed || defaults.target.is_some();
        let is_numbered = is_computed || defaults.target.is_some_and(|it| !it.is_constant());
        let is_stamped = |side: Side| self.declared[side].stamped.contains(&columns[side].name);
        let text = match (defaults.source, defaults.target) {
            _ if !is_numbered && counters.source.is_some_and(|it| it.is_asked_for) => {
                let text = format!(
                    "{name} has no sequence in the target, so an insert that leaves it out gets no number"
                );
                return Some(flaw(FlawKind::SequenceBehind, text));
            }
            _ if columns.source.generated && !columns.target.generated => {
                format!("{name} is computed in the source, and not in the target")
            }
            (Some(source), _) if !is_filled => {
                format!("{name} has lost its default, {}", source.sql)
            }
            _ if self.layout.same_engine
                && is_stamped(Side::Source)
                && !is_stamped(Side::Target) =>
            {
                format!("{name} is set at each update in the source, and not in the target")
            }
            // A function such as `uuid()` has another name in each engine.
            (Some(source), Some(target))
                if source.is_constant()
                    && target.is_constant()
                    && source.value.worded(&str::to_owned)
                        != target.value.worded(&str::to_owned) =>
            {
                format!(
                    "{name} defaults to {} in the source, and to {} in the target",
                    source.sql, target.sql
                )
            }
            _ => return None,
        };
        Some(flaw(FlawKind::Default, text))
    }
}
