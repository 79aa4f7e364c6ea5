//! What the source declares of a table and the target does not.

mod columns;
mod constraints;
mod partitions;
mod references;
mod sequences;
mod waiver;

use serde::{Deserialize, Serialize};

use crate::compare::RowLayout;
use crate::connect::{Structure, TableInfo};
use crate::diff::Plan;
use crate::model::{Column, Error, Result, Side, Sides, loosely};
use references::Reference;

pub(crate) use references::Partners;
pub(crate) use sequences::sequence_flaw;
pub(crate) use waiver::Waiver;

/// One thing that the target has lost.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Flaw {
    pub kind: FlawKind,
    pub text: String,
    /// The user has said that it is intended.
    pub waived: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum FlawKind {
    SequenceBehind,
    PrimaryKey,
    Unique,
    ForeignKey,
    Check,
    NotNull,
    NarrowerType,
    Partition,
    Unlogged,
    Default,
    Index,
}

impl Flaw {
    /// Whether it stands in the way of a cut-over.
    pub fn counts(&self) -> bool {
        !self.waived && !matches!(self.kind, FlawKind::Default | FlawKind::Index)
    }
}

/// What came of comparing the structure of two tables.
#[derive(Default)]
pub(crate) struct TableStructure {
    flaws: Vec<Flaw>,
    /// These wait until it is known which tables are partners.
    references: Vec<Reference>,
    places: Sides<[String; 2]>,
    /// The columns whose names differ by more than case and underscores.
    renames: Vec<Sides<String>>,
    /// What could not be read, and why.
    pub unread: Vec<Error>,
}

/// Two tables, as the rules see them.
struct Tables<'a> {
    described: Sides<&'a TableInfo>,
    declared: Sides<Structure>,
    layout: &'a RowLayout,
}

impl TableStructure {
    /// For the tables of a comparison that has run. It costs a query on each side, and two for each sequence.
    pub async fn of(plan: &Plan) -> Self {
        let described = Sides::from_fn(|side| &*plan.readers[side].scan.table);
        let names = plan
            .layout
            .columns
            .iter()
            .map(|it| Sides::from_fn(|side| it[side].name.clone()));
        let mut found = Self {
            places: described.map(|table| table.place.clone()),
            renames: names
                .filter(|it| loosely(&it.source) != loosely(&it.target))
                .collect(),
            ..Self::default()
        };
        // A view or a query declares nothing, and its types are whatever its engine made of it.
        if !described.source.is_computed()
            && let Err(error) = found.judge(plan, described).await
        {
            found.unread.push(error.at("its structure"));
        }
        found
    }

    async fn judge(&mut self, plan: &Plan, described: Sides<&TableInfo>) -> Result<()> {
        let tables = Tables::read(plan, described).await?;
        self.flaws = [tables.flaws(), tables.lost_partitions()].concat();
        self.references = tables.references("").collect();
        for counter in &tables.declared.target.counters {
            match tables.lag(plan, counter).await {
                Ok(flaw) => self.flaws.extend(flaw),
                Err(error) => (self.unread)
                    .push(error.at(format!("target: the sequence of {}", counter.column))),
            }
        }
        for partition in tables
            .declared
            .source
            .partitions
            .iter()
            .filter(|it| it.declares_more)
        {
            self.judge_partition(plan, &tables, partition).await?;
        }
        Ok(())
    }

    /// The gravest first.
    pub fn flaws(&self, partners: &Partners) -> Vec<Flaw> {
        let references = self.references.iter().filter_map(|it| it.flaw(partners));
        let mut flaws = Vec::from_iter(self.flaws.iter().cloned().chain(references));
        flaws.sort_by_key(|flaw| flaw.kind);
        flaws
    }
}

impl<'a> Tables<'a> {
    async fn read(plan: &'a Plan, described: Sides<&'a TableInfo>) -> Result<Self> {
        let declared = Sides::try_join(async |side| {
            let (reader, table) = (&plan.readers[side], described[side]);
            let structure = match table.is_computed() {
                true => Err(Error::invalid("a view or a query shows no constraints")),
                false => reader.connector().structure(&reader.context, table).await,
            };
            structure.map_err(|error| error.at(side))
        });
        Ok(Self {
            declared: declared.await?,
            described,
            layout: &plan.layout,
        })
    }

    /// Those that the declarations alone show.
    fn flaws(&self) -> Vec<Flaw> {
        let mut flaws = [self.lost_keys(), self.lost_checks(), self.column_flaws()].concat();
        if self.declared.target.is_volatile && !self.declared.source.is_volatile {
            flaws.push(flaw(
                FlawKind::Unlogged,
                "a crash empties the target's table".to_owned(),
            ));
        }
        flaws
    }

    /// The compared columns, as their catalogs describe them.
    fn columns(&self) -> impl Iterator<Item = Sides<&Column>> {
        let compared = self.layout.columns[..self.layout.compared_width].iter();
        compared.filter_map(|it| {
            Sides::from_fn(|side| self.described[side].column(&it[side].name)).both()
        })
    }

    /// The target's names for columns of the source. `None` if one is not compared: it was left out by name,
    /// or its absence is a difference already.
    fn in_target(&self, names: &[String]) -> Option<Vec<String>> {
        let compared = &self.layout.columns[..self.layout.compared_width];
        let partner = |name: &String| {
            Some(
                compared
                    .iter()
                    .find(|it| it.source.name == *name)?
                    .target
                    .name
                    .clone(),
            )
        };
        names.iter().map(partner).collect()
    }

    fn is_required(&self, side: Side, name: &str) -> bool {
        let is_named = |columns: &[String]| columns.iter().any(|it| it == name);
        let declared = &self.declared[side];
        self.described[side]
            .column(name)
            .is_some_and(|it| !it.nullable)
            || (declared.keys.iter()).any(|it| it.is_primary && is_named(&it.columns))
            || (declared.checks.iter().flat_map(|it| it.claim.parts()))
                .any(|it| it.required_column() == Some(name))
    }
}

fn are_same_set(a: &[String], b: &[String]) -> bool {
    a.iter().all(|it| b.contains(it)) && b.iter().all(|it| a.contains(it))
}

fn flaw(kind: FlawKind, text: String) -> Flaw {
    Flaw {
        kind,
        text,
        waived: false,
    }
}
