//! What a step's constraints ask of other rows, and what it does for the steps of those.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::step::{Act, NewCell, Step};
use crate::connect::{Cell, Key, Reference};
use crate::model::{Column, Value};

#[derive(Clone, Copy)]
pub(super) enum Tie<'a> {
    /// No other row has these values.
    Unique(&'a Key),
    /// The row that these values refer to exists.
    Parent(&'a Reference),
    /// No row refers to these values.
    Children(&'a Reference),
}

/// Hashes of a constraint and its values.
#[derive(Clone, Copy)]
pub(super) struct Token {
    pub exact: u64,
    /// Without case and trailing spaces, which a collation may ignore.
    pub folded: u64,
}

pub(super) struct Need<'a> {
    pub tie: Tie<'a>,
    /// `None` if a value is not known.
    pub token: Option<Token>,
    /// The steps that see to it.
    pub met_by: Vec<usize>,
    /// Those have the very values, and not only similar ones.
    pub is_sure: bool,
}

impl<'a> Tie<'a> {
    /// Why a row is left out if this does not hold.
    pub fn complaint(self) -> String {
        match self {
            Self::Unique(key) => {
                format!("another row has the same {}", key.columns.join(", "))
            }
            Self::Parent(it) => format!(
                "the row that {} refers to is not in {}",
                it.columns.join(", "),
                it.parent[1]
            ),
            Self::Children(it) => format!("rows of {} that stay refer to it", it.child[1]),
        }
    }

    /// The columns that it reads in the table of a step that needs it.
    pub fn columns(self) -> Vec<String> {
        match self {
            Self::Unique(key) => {
                let mut columns = key.columns.clone();
                columns.extend(key.condition.iter().flat_map(|it| it.columns()));
                columns.sort_unstable();
                columns.dedup();
                columns
            }
            Self::Parent(reference) => reference.columns.clone(),
            Self::Children(reference) => reference.parent_columns.clone(),
        }
    }

    /// `None` if a NULL frees the row of the constraint.
    fn with(self, step: &Step, values: Vec<Option<Value>>) -> Option<Need<'a>> {
        let takes_nulls =
            matches!(self, Self::Unique(key) if key.has_one_null || key.expressions.is_some());
        if values.contains(&Some(Value::Null)) && !takes_nulls {
            return None;
        }
        let texts = values.iter().map(|it| it.as_ref().map(Value::to_string));
        let token = texts.collect::<Option<Vec<_>>>().map(|texts| {
            let hash = |spell: fn(&str) -> String| {
                let mut hasher = DefaultHasher::new();
                match self {
                    Self::Unique(key) => (&step.target.table.place, &key.columns).hash(&mut hasher),
                    Self::Parent(reference) | Self::Children(reference) => {
                        reference.hash(&mut hasher)
                    }
                }
                texts.iter().for_each(|it| spell(it).hash(&mut hasher));
                hasher.finish()
            };
            Token {
                exact: hash(str::to_owned),
                folded: hash(|it| it.trim_end().to_lowercase()),
            }
        });
        Some(Need {
            tie: self,
            token,
            met_by: Vec::new(),
            is_sure: false,
        })
    }
}

impl<'a> Step<'a> {
    pub fn find_needs(&self) -> Vec<Need<'a>> {
        let (target, ties) = (self.target, &self.target.ties);
        let unique = (target.unique_keys()).map(|it| self.arriving(Tie::Unique(it), &it.columns));
        let parents = (ties.outgoing.iter()).map(|it| self.arriving(Tie::Parent(it), &it.columns));
        let children =
            (ties.incoming.iter()).map(|it| self.leaving(Tie::Children(it), &it.parent_columns));
        unique.chain(parents).chain(children).flatten().collect()
    }

    /// The needs of other steps that this one meets.
    pub fn gifts(&self) -> Vec<Need<'a>> {
        let (target, ties) = (self.target, &self.target.ties);
        let unique = (target.unique_keys()).map(|it| self.leaving(Tie::Unique(it), &it.columns));
        let parents =
            (ties.incoming.iter()).map(|it| self.arriving(Tie::Parent(it), &it.parent_columns));
        let children =
            (ties.outgoing.iter()).map(|it| self.leaving(Tie::Children(it), &it.columns));
        unique.chain(parents).chain(children).flatten().collect()
    }

    fn arriving(&self, tie: Tie<'a>, columns: &[String]) -> Option<Need<'a>> {
        let value = |name: &String| self.after(self.target.position(name)?)?.value;
        let is_affected = self.act != Act::Delete && self.touches(tie, columns);
        is_affected.then(|| tie.with(self, columns.iter().map(value).collect()))?
    }

    fn leaving(&self, tie: Tie<'a>, columns: &[String]) -> Option<Need<'a>> {
        let value = |name: &String| self.before(self.target.position(name)?);
        let is_affected = self.act != Act::Insert && self.touches(tie, columns);
        is_affected.then(|| tie.with(self, columns.iter().map(value).collect()))?
    }

    fn touches(&self, tie: Tie, columns: &[String]) -> bool {
        let changes = |name: &String| {
            self.target
                .position(name)
                .is_some_and(|at| self.changes(at))
        };
        match tie {
            _ if matches!(self.act, Act::Delete | Act::Insert) => true,
            Tie::Unique(_) => tie.columns().iter().any(changes),
            _ => columns.iter().any(changes),
        }
    }

    fn terms(&self, columns: &[String]) -> Option<Vec<(&'a Column, NewCell)>> {
        let term = |name: &String| {
            let at = self.target.position(name)?;
            Some((&self.target.table.columns[at], self.after(at)?))
        };
        columns.iter().map(term).collect()
    }

    /// What can follow `FROM`: these columns of the row that the step leaves behind.
    fn new_row(&self, columns: &[String]) -> Option<String> {
        let cells = self
            .terms(columns)?
            .into_iter()
            .map(|(column, term)| (column, term.sql));
        let cells: Vec<Cell> = cells.collect();
        (!cells.is_empty()).then(|| self.target.edits.row_like(self.target.table, &cells))
    }

    /// True if the row that the step leaves behind meets a condition on these columns.
    pub fn will_meet(&self, condition: &str, columns: &[String]) -> Option<String> {
        let edits = self.target.edits;
        Some(edits.exists(&self.new_row(columns)?, &[edits.enclosed(condition)]))
    }

    /// True if the tie holds, were it not for the rows of `others`. `None` if only the database can tell.
    pub fn test(&self, tie: Tie, others: &[&Step]) -> Option<String> {
        let (table, edits) = (self.target.table, self.target.edits);
        let mut rest = Vec::from_iter(others.iter().map(|it| edits.unless(&it.place)));
        Some(match tie {
            Tie::Unique(key) => {
                rest.extend((self.act != Act::Insert).then(|| edits.unless(&self.place)));
                let rivals = [self.collisions(key)?, rest].concat();
                format!("NOT {}", edits.exists(&table.reference, &rivals))
            }
            Tie::Parent(reference) => self.has_parent(reference)?,
            Tie::Children(reference) => {
                format!(
                    "NOT {}",
                    edits.is_referred_to((table, &self.place), (reference, &rest))
                )
            }
        })
    }

    /// True for the rows that the key cannot tell from the new one.
    fn collisions(&self, key: &Key) -> Option<Vec<String>> {
        let edits = self.target.edits;
        if key.parts.is_empty() && key.condition.is_none() {
            let same = |(column, term): &(&Column, NewCell)| match term.value {
                Some(Value::Null) => format!("{} IS NULL", edits.name(column)),
                _ => edits.equals(column, &term.sql),
            };
            return Some(self.terms(&key.columns)?.iter().map(same).collect());
        }
        let row = self.new_row(&Tie::Unique(key).columns())?;
        let covers = key.condition.as_ref().map(|it| edits.enclosed(&it.sql));
        let row = covers
            .iter()
            .fold(row, |row, covers| format!("{row} WHERE {covers}"));
        let parts = match key.parts.is_empty() {
            true => Vec::from_iter(key.columns.iter().map(|name| edits.dotted([name]))),
            false => key.parts.clone(),
        };
        let same = parts
            .iter()
            .map(|part| format!("({part}) = (SELECT {part} FROM {row})"));
        Some(same.chain(covers).collect())
    }

    fn has_parent(&self, reference: &Reference) -> Option<String> {
        let (table, edits) = (self.target.table, self.target.edits);
        let (mut same, mut excuses) = (Vec::new(), Vec::new());
        for ((column, term), name) in self
            .terms(&reference.columns)?
            .iter()
            .zip(&reference.parent_columns)
        {
            let theirs = Column {
                name: name.clone(),
                expression: None,
                ..Column::clone(column)
            };
            same.push(edits.equals(&theirs, &term.sql));
            if term.value.is_none() && column.nullable {
                excuses.push(edits.exists(
                    &edits.row_like(table, &[(column, term.sql.clone())]),
                    &[format!("{} IS NULL", edits.name(column))],
                ));
            }
        }
        let exists = edits.exists(&edits.dotted(&reference.parent), &same);
        Some(
            excuses
                .iter()
                .fold(exists, |test, excuse| format!("({test} OR {excuse})")),
        )
    }
}
