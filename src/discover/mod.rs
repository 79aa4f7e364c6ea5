//! Whole databases: which tables they hold, which of those pair up, and whether the target keeps their structure.

mod known;
mod matching;
mod scope;
mod structure;

use std::collections::BTreeSet;

use crate::connect::{Context, Database, TableKind, TableName};
use crate::model::{Error, Result, Side, Sides};
use crate::text;
use matching::Offered;

pub(crate) use known::KnownTable;
pub(crate) use scope::Scope;
pub(crate) use structure::{Flaw, Partners, TableStructure, sequence_flaw};

const TABLES_NAMED: usize = 20;

/// What two databases hold, within a [`Scope`].
pub(crate) struct Inventory {
    /// By name.
    pub tables: Vec<Found>,
    /// The source's sequences that number no column.
    pub sequences: Vec<Found>,
    pub is_target_empty: bool,
    /// What the scope asks for and may not have found, each with the reason.
    pub doubts: Vec<(String, String)>,
}

/// A table of either side, with its partner if it has one.
#[derive(Clone, Debug)]
pub(crate) struct Found {
    /// With its schema, unless that goes without saying. It is the source's name if there is one.
    pub name: String,
    pub sides: Sides<Option<TableName>>,
    pub fate: Fate,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fate {
    Paired,
    /// Only the source has it.
    Missing,
    /// Only the target has it.
    Extra,
    /// It could go with several tables. The text names them.
    Unclear(String),
    /// The user has left it out. The text says how.
    Excluded(String),
}

impl Inventory {
    /// What is not compared and is no fault, nor the user's choice.
    pub fn notes(&self) -> Vec<String> {
        let only = |what: &str, is: &dyn Fn(&&Found) -> bool| {
            let names = Vec::from_iter(self.tables.iter().filter(is).map(|it| it.name.as_str()));
            (!names.is_empty()).then(|| format!("{what}: {}", text::some_of(&names, TABLES_NAMED)))
        };
        let doubts = self
            .doubts
            .iter()
            .map(|(name, doubt)| format!("{name}: {doubt}"));
        let views = only("views that only the source has", &|it| {
            it.fate == Fate::Missing && it.is_view()
        });
        doubts
            .chain(only("only in the target", &|it| it.fate == Fate::Extra))
            .chain(views)
            .collect()
    }
}

impl Found {
    pub fn is_view(&self) -> bool {
        let mut sides = self.sides.iter().flatten();
        sides
            .next()
            .is_some_and(|table| table.kind == TableKind::View)
    }

    pub fn rows(&self) -> u64 {
        let rows = self.sides.iter().flatten().map(|table| table.rows);
        rows.max().unwrap_or(0)
    }

    /// The text that means it on one side, or nothing.
    pub fn written(&self, side: Side) -> &str {
        self.sides[side].as_ref().map_or("", |table| &table.written)
    }
}

/// Lists both databases. A source without a table is an error, since that is also how a wrong URL or a lost grant looks.
pub(crate) async fn discover(databases: &Sides<Database>, scope: &Scope) -> Result<Inventory> {
    let is_shared = databases.source.whereabouts() == databases.target.whereabouts();
    let mut offered = Sides::try_join(async |side| {
        let listed = list(&databases[side], side).await?;
        let has_own_schema = is_shared || databases[side].names_a_schema();
        Result::<_>::Ok(scope.offer(side, listed, has_own_schema))
    })
    .await?;
    let is_own = |it: &&Offered| !it.is_foreign && !it.is_sequence();
    if !offered.source.iter().any(|it| is_own(&it)) {
        let schema = scope.schemas.source.as_ref();
        let schema = schema.map_or(String::new(), |name| format!(" in the schema {name:?}"));
        return Err(Error::invalid(format!("source: it lists no table{schema}")));
    }
    if is_shared {
        scope.keep_apart(&mut offered)?;
    }
    let is_target_empty = !offered.target.iter().any(|it| is_own(&it));
    let mut doubts = scope.unmatched(&offered.source);
    let schemas = BTreeSet::from_iter(
        offered
            .source
            .iter()
            .filter(is_own)
            .map(|it| &it.table.schema),
    );
    for schema in schemas.into_iter().filter(|_| scope.is_open()) {
        let hides = databases
            .source
            .connector()
            .may_hide_tables(&Context::new(Side::Source, None), schema)
            .await;
        if hides.map_err(|error| error.at(Side::Source))? {
            let reason = "the source's account sees only the tables that it was granted, so there may be others; \
                grant it SELECT on the database, or name the tables without %";
            doubts.push((format!("{schema}.%"), reason.to_owned()));
        }
    }
    let sequences =
        Sides::from_fn(|side| Vec::from_iter(offered[side].extract_if(.., |it| it.is_sequence())));
    let mut sequences = matching::pair_up(sequences, scope);
    let is_free = |table: &TableName| table.kind == TableKind::Sequence { is_free: true };
    sequences.retain(|it| it.sides.source.as_ref().is_some_and(is_free));
    Ok(Inventory {
        tables: matching::pair_up(offered, scope),
        sequences,
        is_target_empty,
        doubts,
    })
}

async fn list(database: &Database, side: Side) -> Result<Vec<TableName>> {
    let listed = database.connector().tables(&Context::new(side, None)).await;
    listed.map_err(|error| error.at(side))
}

/// The tables and views of a database that none of these names means. A partition goes with its table.
pub(crate) async fn unnamed(
    database: &Database,
    side: Side,
    names: &[&str],
) -> Result<Vec<String>> {
    let listed = list(database, side).await?;
    let mut offered = Scope::default().offer(side, listed, database.names_a_schema());
    offered.retain(|it| !it.is_foreign && !it.is_sequence() && it.table.part_of.is_none());
    let named = BTreeSet::from_iter(
        names
            .iter()
            .filter_map(|name| matching::meant(name, &offered)),
    );
    let unnamed = offered
        .into_iter()
        .enumerate()
        .filter(|(at, _)| !named.contains(at));
    Ok(unnamed.map(|(_, it)| it.name).collect())
}
