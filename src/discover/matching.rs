//! Which table of the target is the copy of which table of the source.

use std::collections::{BTreeMap, HashSet};

use super::{Basis, Fate, Found, Scope};
use crate::connect::{TableKind, TableName};
use crate::model::{Match, Side, Sides, find_name, loosely};

const RIVALS_NAMED: usize = 3;

pub(super) struct Offered {
    pub table: TableName,
    /// See [`Found::name`].
    pub name: String,
    /// What it is matched by. A table of the target that lacks the affixes has none.
    pub stem: Option<String>,
    /// Its schema is the one that was asked for, or one in which the server looks for names.
    pub is_default: bool,
    /// Outside what the URL names. It serves only as the twin of a table in a schema of the same name.
    pub is_foreign: bool,
}

impl Offered {
    pub fn is_sequence(&self) -> bool {
        matches!(self.table.kind, TableKind::Sequence { .. })
    }

    pub fn is_table(&self) -> bool {
        matches!(self.table.kind, TableKind::Table | TableKind::View)
    }

    pub fn place(&self) -> [String; 2] {
        [self.table.schema.clone(), self.table.name.clone()]
    }
}

/// A rule for the schemas of two tables that may be partners.
type Rule<'a> = &'a dyn Fn(&Offered, &Offered) -> bool;

/// Pairs by schema and name. It never guesses between several.
pub(super) fn pair_up(mut offered: Sides<Vec<Offered>>, scope: &Scope) -> Vec<Found> {
    let names = |tables: &[Offered]| HashSet::from_iter(tables.iter().map(|it| it.name.clone()));
    let names = Sides::new(
        names(&offered.source),
        &names(&offered.source) | &names(&offered.target),
    );
    let excludes = |side: Side, table: &Offered| scope.excludes(table, &names[side]);
    let schemas = HashSet::<_>::from_iter(
        offered
            .target
            .iter()
            .map(|it| it.table.schema.to_lowercase()),
    );
    let (mut pairs, mut lone) = (Vec::new(), Vec::new());
    for (source, target) in &scope.renamed {
        let Match::One(at) = find_name(source, offered.source.iter().map(|it| it.name.as_str()))
        else {
            continue;
        };
        let source = offered.source.swap_remove(at);
        match meant(target, &offered.target) {
            Some(at) => pairs.push(Sides::new(source, offered.target.swap_remove(at))),
            None => lone.push((Side::Source, source, Fate::Missing)),
        }
    }
    // Only names in one group can match, which spares comparing each with every other.
    let mut groups = BTreeMap::<String, Sides<Vec<Offered>>>::new();
    for side in Side::BOTH {
        for table in offered[side].drain(..) {
            if let Some(stem) = &table.stem {
                groups.entry(loosely(stem)).or_default()[side].push(table);
            }
        }
    }
    let are_namesakes =
        |a: &Offered, b: &Offered| a.table.schema.eq_ignore_ascii_case(&b.table.schema);
    let are_own = |a: &Offered, b: &Offered| !a.is_foreign && !b.is_foreign;
    let by_schema: [Rule; 3] = [
        &|a, b| are_own(a, b) && are_namesakes(a, b),
        &|a, b| a.is_default && b.is_default,
        &|a, b| {
            a.is_foreign != b.is_foreign && !a.is_default && !b.is_default && are_namesakes(a, b)
        },
    ];
    for group in groups.values_mut() {
        by_schema
            .iter()
            .for_each(|rule| take_pairs(group, *rule, &mut pairs));
    }
    // Once a schema has a counterpart, a table of the same name elsewhere is no copy: it may be an old one.
    let placed = HashSet::<_>::from_iter(pairs.iter().map(|it| it.source.table.schema.clone()));
    let has_counterpart = |it: &Offered| {
        placed.contains(&it.table.schema)
            || !it.is_default && schemas.contains(&it.table.schema.to_lowercase())
    };
    let by_name: Rule = &|a, b| are_own(a, b) && !has_counterpart(a);
    let certain = pairs.len();
    let rules = Vec::from_iter(by_schema.into_iter().chain([by_name]));
    for mut group in groups.into_values() {
        take_pairs(&mut group, by_name, &mut pairs);
        // Excluding one of several rivals settles the matter.
        for side in Side::BOTH {
            let excluded = group[side].extract_if(.., |it| excludes(side, it).is_some());
            lone.extend(excluded.map(|it| (side, it, Fate::Extra)));
        }
        rules
            .iter()
            .for_each(|rule| take_pairs(&mut group, *rule, &mut pairs));
        for source in group.source {
            let rivals = group
                .target
                .iter()
                .filter(|it| rules.iter().any(|rule| rule(&source, it)));
            let fate = fate_among(rivals.map(|it| it.name.as_str()).collect());
            lone.push((Side::Source, source, fate));
        }
        lone.extend(
            group
                .target
                .into_iter()
                .map(|it| (Side::Target, it, Fate::Extra)),
        );
    }
    lone.retain(|(_, table, _)| !table.is_foreign);

    let found = |side: Side, table: Offered, partner: Option<Offered>, fate| {
        let fate = excludes(side, &table).map_or(fate, Fate::Excluded);
        let mut sides = Sides::default();
        (sides[side], sides[side.other()]) = (Some(table.table), partner.map(|it| it.table));
        Found {
            name: table.name,
            sides,
            fate,
            basis: Basis::Schema,
        }
    };
    let paired = pairs
        .into_iter()
        .enumerate()
        .map(|(at, Sides { source, target })| Found {
            basis: match at < certain || by_schema.iter().any(|rule| rule(&source, &target)) {
                true => Basis::Schema,
                false if target.is_default => Basis::Name,
                false => Basis::Guess,
            },
            ..found(Side::Source, source, Some(target), Fate::Paired)
        });
    let lone = (lone.into_iter()).map(|(side, table, fate)| found(side, table, None, fate));
    let mut found = without_partitions(paired.chain(lone).collect(), scope);
    found.sort_by(|a, b| a.name.cmp(&b.name));
    found
}

/// The table that a user means by a name, with or without its schema.
pub(super) fn meant(name: &str, offered: &[Offered]) -> Option<usize> {
    let spellings: [fn(&Offered) -> String; 3] = [
        |it| it.name.clone(),
        |it| it.table.written.clone(),
        |it| it.place().join("."),
    ];
    spellings.into_iter().find_map(|spell| {
        let names = Vec::from_iter(offered.iter().map(spell));
        match find_name(name, names.iter().map(String::as_str)) {
            Match::One(at) => Some(at),
            _ => None,
        }
    })
}

/// Takes out the tables each of which is the other's only best match.
fn take_pairs(group: &mut Sides<Vec<Offered>>, rule: Rule, pairs: &mut Vec<Sides<Offered>>) {
    let mut at = 0;
    while at < group.source.len() {
        let best = |side: Side, own: usize| {
            let (table, others) = (&group[side][own], &group[side.other()]);
            let may_pair = |other: &usize| match side {
                Side::Source => rule(table, &others[*other]),
                Side::Target => rule(&others[*other], table),
            };
            let allowed = Vec::from_iter((0..others.len()).filter(may_pair));
            match find_name(
                table.stem.as_ref()?,
                allowed.iter().filter_map(|it| others[*it].stem.as_deref()),
            ) {
                Match::One(at) => Some(allowed[at]),
                _ => None,
            }
        };
        match best(Side::Source, at).filter(|target| best(Side::Target, *target) == Some(at)) {
            Some(target) => pairs.push(Sides::new(
                group.source.remove(at),
                group.target.remove(target),
            )),
            None => at += 1,
        }
    }
}

fn fate_among(mut rivals: Vec<&str>) -> Fate {
    if rivals.is_empty() {
        return Fate::Missing;
    }
    rivals.sort_unstable();
    if rivals.len() > RIVALS_NAMED {
        rivals.splice(RIVALS_NAMED.., ["others"]);
    }
    Fate::Unclear(format!(
        "several tables have such a name; it may go with {} in the target",
        rivals.join(" or ")
    ))
}

/// A partition's rows are compared through its table. It stands for itself only if that is outside the
/// scope, or if the partition has a partner or was asked for and its table has not.
fn without_partitions(mut found: Vec<Found>, scope: &Scope) -> Vec<Found> {
    let mut fates = Sides::<BTreeMap<[String; 2], Fate>>::default();
    for (it, side) in found
        .iter()
        .flat_map(|it| Side::BOTH.map(|side| (it, side)))
    {
        let place = it.sides[side]
            .as_ref()
            .map(|table| [table.schema.clone(), table.name.clone()]);
        fates[side].extend(place.map(|place| (place, it.fate.clone())));
    }
    found.retain(|it| {
        let side = if it.sides.source.is_some() {
            Side::Source
        } else {
            Side::Target
        };
        let whole = it.sides[side]
            .as_ref()
            .and_then(|table| fates[side].get(table.part_of.as_ref()?));
        match whole {
            None => true,
            Some(Fate::Paired) => false,
            Some(Fate::Excluded(_)) => {
                !scope.tables.is_empty() && !matches!(it.fate, Fate::Excluded(_))
            }
            Some(_) => it.fate == Fate::Paired,
        }
    });
    found
}
