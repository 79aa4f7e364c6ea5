//! Whole databases: which tables they hold, which of those pair up, and whether the target keeps their structure.

mod known;
mod matching;
mod scope;
mod structure;
mod unnamed;

use std::collections::{BTreeSet, HashSet};

use crate::connect::{Context, Database, Relation, TableKind, TableName};
use crate::model::{Error, Match, Result, Side, Sides, find_name};
use crate::text;
use matching::Offered;

pub(crate) use known::KnownTable;
pub(crate) use scope::Scope;
pub(crate) use structure::{Flaw, Partners, TableStructure, Waiver, sequence_flaw};
pub(crate) use unnamed::unnamed;

const TABLES_NAMED: usize = 20;

/// What two databases hold, within a [`Scope`].
pub(crate) struct Inventory {
    /// By name.
    pub tables: Vec<Found>,
    /// The source's sequences that number no column.
    pub sequences: Vec<Found>,
    /// The files of either side that are no tables.
    pub other_files: Vec<Found>,
    /// The texts that mean all the target's tables, also those that the scope leaves out.
    targets: HashSet<String>,
    /// The patterns that choose no table, each with the reason.
    unmatched: Vec<(String, String)>,
    /// Those, and whatever else may hide a table.
    pub doubts: Vec<(String, String)>,
}

/// A table of either side, with its partner if it has one.
#[derive(Clone, Debug)]
pub(crate) struct Found {
    /// With its schema, unless that goes without saying. It is the source's name if there is one.
    pub name: String,
    pub sides: Sides<Option<TableName>>,
    pub fate: Fate,
    pub basis: Basis,
}

/// What says that two tables are partners.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Basis {
    /// Their schemas do too, or the user has.
    Schema,
    /// Their names alone.
    Name,
    /// Their names alone, and the target's lies in a schema that nobody has asked for.
    Guess,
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
    /// Fails unless some table has each of these columns, since a mistyped mask would hide nothing. It describes
    /// tables until all are found.
    pub async fn require_masked(
        &self,
        databases: &Sides<Database>,
        masks: &[String],
    ) -> Result<()> {
        let mut wanted = Vec::from_iter(masks.iter().filter(|it| !it.contains('%')));
        let mut tables = Vec::from_iter(self.tables.iter().filter(|it| it.sides.source.is_some()));
        tables.sort_by_key(|it| it.fate != Fate::Paired);
        let mut context = Context::new(Side::Source, None);
        context.visible_rows_only = true;
        for found in tables {
            if wanted.is_empty() {
                break;
            }
            let relation = Relation::Listed(found.written(Side::Source).to_owned());
            // A table that cannot be described fails by itself.
            if let Ok(table) = databases
                .source
                .connector()
                .describe(&context, &relation)
                .await
            {
                wanted.retain(|name| {
                    find_name(name, table.columns.iter().map(|it| it.name.as_str())) == Match::None
                });
            }
        }
        wanted.first().map_or(Ok(()), |name| {
            Err(Error::invalid(format!(
                "no table of the source has the masked column {name:?}; correct it, or write a pattern with %"
            )))
        })
    }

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
        let guesses = only(
            "paired by name alone with a table in another schema",
            &|it| it.basis == Basis::Guess,
        );
        doubts
            .chain(guesses)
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
    let is_own = |it: &&Offered| !it.is_foreign && it.is_table();
    if !offered.source.iter().any(|it| is_own(&it)) {
        let schema = scope.schemas.source.as_ref();
        let schema = schema.map_or(String::new(), |name| format!(" in the schema {name:?}"));
        return Err(Error::invalid(format!("source: it lists no table{schema}")));
    }
    if is_shared {
        scope.keep_apart(&mut offered)?;
    }
    let targets = offered
        .target
        .iter()
        .filter(is_own)
        .map(|it| it.table.written.clone())
        .collect();
    let unmatched = scope.unmatched(&offered.source);
    let mut doubts = unmatched.clone();
    if scope.is_open() {
        let schemas = BTreeSet::from_iter(
            offered
                .source
                .iter()
                .filter(is_own)
                .map(|it| &it.table.schema),
        );
        doubts.extend(hidden_tables(&databases.source, schemas.into_iter()).await?);
    }
    let other_files = Sides::from_fn(|side| {
        Vec::from_iter(offered[side].extract_if(.., |it| it.table.kind == TableKind::OtherFile))
    });
    let sequences =
        Sides::from_fn(|side| Vec::from_iter(offered[side].extract_if(.., |it| it.is_sequence())));
    let mut sequences = matching::pair_up(sequences, scope);
    let is_free = |table: &TableName| table.kind == TableKind::Sequence { is_free: true };
    sequences.retain(|it| it.sides.source.as_ref().is_some_and(is_free));
    Ok(Inventory {
        tables: matching::pair_up(offered, scope),
        sequences,
        other_files: matching::pair_up(other_files, scope),
        targets,
        unmatched,
        doubts,
    })
}

async fn list(database: &Database, side: Side) -> Result<Vec<TableName>> {
    let listed = database.connector().tables(&Context::new(side, None)).await;
    listed.map_err(|error| error.at(side))
}

/// A doubt for each of the source's schemas that may hold more than its account sees.
async fn hidden_tables(
    source: &Database,
    schemas: impl Iterator<Item = &String>,
) -> Result<Vec<(String, String)>> {
    let reason = "the source's account sees only the tables that it was granted, so there may be others; \
        grant it SELECT on the database, or choose the tables without %";
    let (context, mut doubts) = (Context::new(Side::Source, None), Vec::new());
    for schema in Vec::from_iter(schemas) {
        let hides = source.connector().may_hide_tables(&context, schema).await;
        if hides.map_err(|error| error.at(Side::Source))? {
            doubts.push((format!("{schema}.%"), reason.to_owned()));
        }
    }
    Ok(doubts)
}
