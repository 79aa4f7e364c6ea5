//! Which table of the target is the copy of which table of the source.

use std::collections::BTreeMap;
use std::fmt;

use crate::connect::TableName;
use crate::model::{Match, Side, Sides, find_name};

pub(super) struct OfferedTable {
    pub table: TableName,
    /// Its name in the file.
    pub written: String,
    /// Outside what the URL names. It serves only as the twin of a table in a schema of the same name.
    pub is_foreign: bool,
}

pub(super) struct LeftOut {
    table: String,
    reason: String,
}

#[derive(Default)]
pub(super) struct Matched {
    pub pairs: Vec<Sides<OfferedTable>>,
    pub left_out: Vec<LeftOut>,
}

impl LeftOut {
    pub fn new(candidate: &OfferedTable, reason: impl Into<String>) -> Self {
        Self {
            table: candidate.written.clone(),
            reason: reason.into(),
        }
    }
}

impl fmt::Display for LeftOut {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: {}", self.table, self.reason)
    }
}

/// Pairs by schema and name, and what remains by name alone. It never guesses between several.
pub(super) fn pair_up(mut listed: Sides<Vec<OfferedTable>>) -> Matched {
    // Only names in one group can match, which spares comparing each with every other.
    let mut groups = BTreeMap::<String, Sides<Vec<OfferedTable>>>::new();
    for side in Side::BOTH {
        for candidate in listed[side].drain(..) {
            let group = candidate.table.name.to_lowercase().replace('_', "");
            groups.entry(group).or_default()[side].push(candidate);
        }
    }
    let mut matched = Matched::default();
    for mut group in groups.into_values() {
        while let Some(pair) = take_pair(&mut group, qualified_name) {
            matched.add(pair);
        }
        for side in Side::BOTH {
            group[side].retain(|candidate| !candidate.is_foreign);
            group[side].sort_by(|a, b| a.written.cmp(&b.written));
        }
        while let Some(pair) = take_pair(&mut group, |table| table.name.clone()) {
            matched.add(pair);
        }
        for side in Side::BOTH {
            let reason = why_alone(side, &group[side.other()]);
            let alone = group[side].iter().map(|one| LeftOut::new(one, &reason));
            matched.left_out.extend(alone);
        }
    }
    let order = |pair: &Sides<OfferedTable>| {
        let TableName { schema, name, .. } = &pair.source.table;
        (schema.clone(), name.clone())
    };
    matched.pairs.sort_by_cached_key(order);
    matched
}

impl Matched {
    fn add(&mut self, pair: Sides<OfferedTable>) {
        if pair.iter().all(|candidate| candidate.is_foreign) {
            return;
        }
        if pair.iter().all(|candidate| candidate.table.is_view) {
            let reason = "a view on both sides, which holds no rows of its own";
            self.left_out.push(LeftOut::new(&pair.source, reason));
        } else {
            self.pairs.push(pair);
        }
    }
}

fn qualified_name(table: &TableName) -> String {
    let schema = table.schema.as_deref().unwrap_or_default();
    format!("{schema}\0{}", table.name)
}

/// Takes out two tables each of which is the other's only best match.
fn take_pair(
    group: &mut Sides<Vec<OfferedTable>>,
    spell: fn(&TableName) -> String,
) -> Option<Sides<OfferedTable>> {
    let names = Sides::from_fn(|side| Vec::from_iter(group[side].iter().map(|c| spell(&c.table))));
    let best = |side: Side, at: usize| {
        let others = names[side.other()].iter().map(String::as_str);
        find_name(&names[side][at], others)
    };
    let (source, target) = (0..names.source.len()).find_map(|source| {
        let Match::One(target) = best(Side::Source, source) else {
            return None;
        };
        (best(Side::Target, target) == Match::One(source)).then_some((source, target))
    })?;
    Some(Sides::new(
        group.source.remove(source),
        group.target.remove(target),
    ))
}

fn why_alone(side: Side, rivals: &[OfferedTable]) -> String {
    const MOST_NAMED: usize = 3;
    if rivals.is_empty() {
        return format!("only in the {side}");
    }
    let named = rivals.iter().take(MOST_NAMED).map(|rival| &*rival.written);
    let more = (rivals.len() > MOST_NAMED).then_some("others");
    format!(
        "in the {side}, and several tables have such a name; it may go with {} in the {}",
        Vec::from_iter(named.chain(more)).join(" or "),
        side.other()
    )
}
