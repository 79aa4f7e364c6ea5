//! What a database holds beyond the tables that a user has written out.

use std::collections::{BTreeSet, HashSet};

use super::{Scope, hidden_tables, list, matching};
use crate::connect::{Database, TableKind};
use crate::model::{Result, Side};

#[derive(Default)]
pub(crate) struct Unnamed {
    pub tables: Vec<String>,
    /// The texts that mean its free sequences.
    pub sequences: Vec<String>,
    pub doubts: Vec<(String, String)>,
}

/// `listed` is set if a listing answers for a part of the database, and holds the texts that mean those tables.
/// Only the schemas that `names` reach into are then looked at. A partition goes with its table.
pub(crate) async fn unnamed(
    database: &Database,
    side: Side,
    names: &[&str],
    listed: Option<&HashSet<String>>,
) -> Result<Unnamed> {
    let mut offered =
        Scope::default().offer(side, list(database, side).await?, database.names_a_schema());
    let named = BTreeSet::from_iter(
        names
            .iter()
            .filter_map(|name| matching::meant(name, &offered)),
    );
    let schemas = BTreeSet::from_iter(named.iter().map(|at| offered[*at].table.schema.clone()));
    let mut unnamed = Unnamed::default();
    if side == Side::Source {
        unnamed.doubts = hidden_tables(database, schemas.iter()).await?;
    }
    for (at, it) in offered.drain(..).enumerate() {
        let is_ours = schemas.contains(&it.table.schema) || listed.is_none() && !it.is_foreign;
        let is_answered =
            named.contains(&at) || listed.is_some_and(|listed| listed.contains(&it.table.written));
        match it.table.kind {
            _ if !is_ours || is_answered || it.table.part_of.is_some() => {}
            TableKind::Sequence { is_free } => unnamed
                .sequences
                .extend(is_free.then_some(it.table.written)),
            _ => unnamed.tables.push(it.name),
        }
    }
    Ok(unnamed)
}
