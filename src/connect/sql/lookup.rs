//! Finding rows by key.
//!
//! A lookup may return too much, such as `A` for `a` under a case-blind collation, since the
//! caller keeps only the keys it asked for. It must never return too little.

use super::{Dialect, Operand};
use crate::connect::{Field, Lookup, Scan, TableInfo};
use crate::model::{Conversion, Key};

/// A part of the key that can be looked up, with its position in the key.
type Part<'a> = (usize, &'a Field, Operand);

/// The parts that an index can serve, or else one part to filter a scan by.
fn parts<'a>(dialect: &dyn Dialect, scan: &'a Scan) -> (Lookup, Vec<Part<'a>>) {
    let usable =
        |(at, field): (usize, &'a Field)| Some((at, field, operand(dialect, field, &scan.table)?));
    let mut parts: Vec<Part<'a>> = scan.key().iter().enumerate().filter_map(usable).collect();
    let position = |name: &String| {
        parts
            .iter()
            .position(|(_, field, operand)| operand.indexable && field.column.name == *name)
    };
    let indexes = scan.table.indexes.iter();
    let served = indexes.map(|index| Vec::from_iter(index.columns.iter().map_while(position)));
    if let Some(served) = served.filter(|it| !it.is_empty()).max_by_key(Vec::len) {
        let parts = parts.into_iter().enumerate();
        let parts = parts.filter_map(|(at, part)| served.contains(&at).then_some(part));
        return (Lookup::Indexed, parts.collect());
    }
    parts.truncate(1);
    match parts.is_empty() {
        true => (Lookup::Unfiltered, parts),
        false => (Lookup::Filtered, parts),
    }
}

/// `None` if some equal value could be missed.
pub(super) fn operand(dialect: &dyn Dialect, field: &Field, table: &TableInfo) -> Option<Operand> {
    let has_many = field
        .conversion
        .as_ref()
        .is_some_and(Conversion::has_many_spellings);
    dialect.operand(field, table).filter(|_| !has_many)
}

pub(super) fn cost(dialect: &dyn Dialect, scan: &Scan) -> Lookup {
    parts(dialect, scan).0
}

/// Whether an index serves a lookup by every part of the key that is text.
pub(super) fn has_indexed_text(dialect: &dyn Dialect, scan: &Scan) -> bool {
    let (cost, parts) = parts(dialect, scan);
    let is_text = |field: &&Field| field.column.kind.is_textual();
    let served = parts.iter().map(|part| part.1).filter(is_text).count();
    cost == Lookup::Indexed && served == scan.key().iter().filter(is_text).count()
}

/// True for at least the rows with these keys; `None` if that takes all rows.
pub(super) fn predicate(dialect: &dyn Dialect, scan: &Scan, keys: &[Key]) -> Option<String> {
    let (_, parts) = parts(dialect, scan);
    let mut alternatives = match &parts[..] {
        [] => return None,
        [part] => Vec::from_iter(among(dialect, part, keys)?),
        _ => {
            let mut alternatives = Vec::new();
            for key in keys.chunks(1) {
                let tests: Option<Vec<Option<String>>> =
                    parts.iter().map(|part| among(dialect, part, key)).collect();
                let tests: Option<Vec<String>> = tests?.into_iter().collect();
                alternatives.extend(tests.map(|tests| tests.join(" AND ")));
            }
            alternatives
        }
    };
    alternatives.dedup();
    Some(any_of(&alternatives))
}

/// The test for one part. The inner `None` says that no row can have any of the keys.
fn among(
    dialect: &dyn Dialect,
    (at, field, operand): &Part<'_>,
    keys: &[Key],
) -> Option<Option<String>> {
    let (mut literals, mut tests) = (Vec::new(), Vec::new());
    for value in keys.iter().filter_map(|key| key.0.get(*at)) {
        if field.is_count() && value.nanos().is_some() && field.column.count_of(value).is_none() {
            return None;
        } else if !value.is_null() {
            literals.extend(dialect.lookup_literals(field, operand, value)?);
        } else if tests.is_empty() {
            tests.push(format!(
                "{} IS NULL",
                field.column.sql(|name| dialect.quote(name))
            ));
        }
    }
    literals.dedup();
    if !literals.is_empty() {
        tests.push(format!("{} IN ({})", operand.sql, literals.join(", ")));
    }
    Some((!tests.is_empty()).then(|| any_of(&tests)))
}

/// Joins tests with `OR`, in nested groups because SQLite limits how long a chain may be.
pub(super) fn any_of(tests: &[String]) -> String {
    const LONGEST_CHAIN: usize = 100;
    match tests {
        [] => "1 = 0".to_owned(),
        _ if tests.len() <= LONGEST_CHAIN => format!("({})", tests.join(" OR ")),
        _ => any_of(&tests.chunks(LONGEST_CHAIN).map(any_of).collect::<Vec<_>>()),
    }
}
