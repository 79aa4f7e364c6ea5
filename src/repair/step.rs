//! What is to become of one row.

use std::borrow::Cow;

use hashbrown::HashMap;

use super::needs::Need;
use super::omissions::Omissions;
use super::target::Target;
use super::{fit, form};
use crate::compare::RowLayout;
use crate::connect::{Cell, Terms};
use crate::diff::Finding;
use crate::model::{Column, Error, Mismatch, Result, Row, Value};

/// In the order in which they are least likely to wait for each other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Act {
    Delete,
    /// Marks a row as deleted.
    Mark,
    Update,
    /// Takes that mark away, and updates the row.
    Revive,
    Insert,
}

impl Act {
    pub fn statement(self) -> &'static str {
        match self {
            Self::Delete => "DELETE",
            Self::Mark | Self::Update | Self::Revive => "UPDATE",
            Self::Insert => "INSERT",
        }
    }
}

/// A cell that a step leaves behind.
#[derive(Clone)]
pub(super) struct NewCell {
    pub sql: String,
    /// Unknown where the database works it out.
    pub value: Option<Value>,
}

pub(super) struct Step<'a> {
    pub target: &'a Target<'a>,
    pub finding: &'a Finding,
    pub act: Act,
    /// The target's row as it was read.
    old: Option<Cow<'a, [Value]>>,
    /// The cells that change, by their position in the table.
    pub new: Vec<(usize, NewCell)>,
    /// Finds the target's row.
    pub place: String,
    /// With that, true while the row is as it was read. For an insert, while the row is missing.
    pub guards: Vec<String>,
    /// The target has this row several times.
    pub has_twins: bool,
    pub needs: Vec<Need<'a>>,
}

/// One key's differences, with what its steps must know of each other.
pub(super) struct Drift<'a> {
    target: &'a Target<'a>,
    finding: &'a Finding,
    /// For each row that the target has under the key: its copies, and how many of them are right.
    copies: HashMap<Vec<&'a Value>, [usize; 2]>,
    /// The one row that the target has marked as deleted, where the source has one.
    deleted: Option<Row>,
}

impl<'a> Drift<'a> {
    pub fn new(target: &'a Target<'a>, finding: &'a Finding, mut deleted: Vec<Row>) -> Self {
        let (rows, mut copies) = (&finding.suspect.rows, HashMap::<_, [usize; 2]>::new());
        for row in &rows.target {
            let [all, right] = copies.entry(stored(target.layout, row)).or_default();
            (*all, *right) = (*all + 1, *right + 1);
        }
        for old in finding.mismatches.iter().filter_map(|it| it.rows.target) {
            copies
                .entry(stored(target.layout, &rows.target[old]))
                .or_default()[1] -= 1;
        }
        let deleted = deleted
            .pop()
            .filter(|_| deleted.is_empty() && rows.source.len() == 1);
        Self {
            target,
            finding,
            copies,
            deleted,
        }
    }

    /// The error says why the row is left out.
    pub fn step(&self, mismatch: &Mismatch, omissions: &mut Omissions) -> Result<Step<'a>> {
        let (target, rows) = (self.target, &self.finding.suspect.rows);
        let source = mismatch.rows.source.map(|at| &rows.source[at]);
        let old = mismatch.rows.target.map(|at| Cow::from(&rows.target[at]));
        let old = old.or_else(|| self.deleted.clone().map(Cow::from));
        let act = match (source, mismatch.rows.target) {
            (None, _) if target.filter.markers.is_empty() => Act::Delete,
            (None, _) => Act::Mark,
            (_, Some(_)) => Act::Update,
            _ if old.is_some() => Act::Revive,
            _ => Act::Insert,
        };
        if let Some(column) = target
            .filter
            .unclear
            .as_ref()
            .filter(|_| act != Act::Update)
        {
            return Err(Error::invalid(format!(
                "what the target's filter means by {column} is not known"
            )));
        }
        let mut step = Step {
            target,
            finding: self.finding,
            act,
            old: old.clone(),
            new: Vec::new(),
            place: String::new(),
            guards: Vec::new(),
            has_twins: false,
            needs: Vec::new(),
        };
        source.map_or(Ok(()), |source| step.copy(source))?;
        step.set_what_the_filter_reads();
        step.check()?;
        if let Some(old) = old {
            self.guard_change(&mut step, &old, omissions)?;
        }
        if let Some(source) = source.filter(|_| act != Act::Update) {
            self.guard_arrival(&mut step, source)?;
        }
        step.needs = step.find_needs();
        Ok(step)
    }

    fn guard_change(
        &self,
        step: &mut Step<'a>,
        old: &[Value],
        omissions: &mut Omissions,
    ) -> Result<()> {
        let (target, layout, edits) = (self.target, self.target.layout, self.target.edits);
        let cells = stored(layout, old);
        let (mut place, mut rest) = (Vec::new(), Vec::new());
        let is_alone = self.finding.suspect.rows.target.len() <= 1;
        for (at, value) in cells.iter().enumerate() {
            let column = target.column(at);
            match edits.holds(column, value) {
                _ if at < layout.key_width => place.push(edits.finds(column, value)?),
                test if !is_alone => place.push(test?),
                Ok(test) => rest.push(test),
                Err(_) => {
                    let text = format!(
                        "the script cannot tell if {} has changed since the comparison",
                        column.name
                    );
                    omissions.note(target.name, &text);
                }
            }
        }
        place.extend(target.scope(match step.act {
            Act::Revive => Some(&target.filter.deleted),
            _ => target.own_filter(),
        }));
        let [copies, right] = self.copies.get(&cells).copied().unwrap_or_default();
        step.guards
            .extend((!rest.is_empty()).then(|| edits.all(&rest)));
        step.guards
            .extend((right > 0).then(|| edits.counts(&target.table.reference, &place, ">", right)));
        step.place = edits.all(&place);
        step.has_twins = copies > 1;
        let shared = target.reader.scan.shared_filter.iter();
        let parts =
            shared.flat_map(|sql| Terms::conjuncts(sql, edits.script.grammar, target.table));
        // Rows are paired by their compared cells alone. That does not matter if all of them go.
        if !is_alone {
            let filtered = Vec::from_iter(parts.flat_map(|it| it.columns()));
            let picks_a_twin = step.has_twins && !self.finding.suspect.rows.source.is_empty();
            let mut unseen = target.unseen_columns();
            if let Some(it) = unseen.find(|it| picks_a_twin || filtered.contains(&it.name)) {
                return Err(Error::invalid(format!(
                    "rows with its key may differ in {}, which is not compared",
                    it.name
                )));
            }
        }
        if step.has_twins {
            edits.one_row(target.table, &step.place)?;
        }
        Ok(())
    }

    /// The key must have fewer rows than the source has under it.
    fn guard_arrival(&self, step: &mut Step<'a>, source: &Row) -> Result<()> {
        let (target, layout, edits) = (self.target, self.target.layout, self.target.edits);
        let is_sure_key = |name: &String| {
            let is_it = |at| target.column(at).name == *name && !target.column(at).kind.is_float();
            (0..layout.key_width).any(|at| is_it(at) && !source[at].is_null())
        };
        let mut plain = target
            .unique_keys()
            .filter(|it| it.parts.is_empty() && it.condition.is_none());
        // The step's needs then see to it.
        if plain.any(|key| key.columns.iter().all(is_sure_key)) {
            return Ok(());
        }
        let part = |at| edits.finds_written(target.column(at), &form::written(target, source, at)?);
        let mut key = (0..layout.key_width)
            .map(part)
            .collect::<Result<Vec<_>>>()?;
        key.extend(target.scope(target.own_filter()));
        step.guards
            .push(match self.finding.suspect.rows.source.len() {
                1 => format!("NOT {}", edits.exists(&target.table.reference, &key)),
                wanted => edits.counts(&target.table.reference, &key, "<", wanted),
            });
        Ok(())
    }
}

impl<'a> Step<'a> {
    /// Sets only the cells that differ.
    fn copy(&mut self, source: &Row) -> Result<()> {
        let (target, layout) = (self.target, self.target.layout);
        for at in 0..layout.compared_width {
            let column = target.column(at);
            if self
                .old
                .as_ref()
                .is_some_and(|old| layout.rules[at].equal(&source[at], &old[at]))
            {
                continue;
            }
            let position = (target.position(&column.name)).filter(|_| column.expression.is_none());
            let position = position.ok_or_else(|| {
                Error::invalid(format!("{} is behind an expression", column.name))
            })?;
            let (value, written) = (
                form::compared(layout, source, at),
                form::written(target, source, at)?,
            );
            if !fit::keeps(
                target,
                at,
                if column.kind.is_text() {
                    &written
                } else {
                    &value
                },
            ) {
                return Err(target.edits.cannot_hold(column));
            }
            let sql = target.edits.literal(column, &written)?;
            self.new.push((
                position,
                NewCell {
                    sql,
                    value: Some(value),
                },
            ));
        }
        Ok(())
    }

    fn set_what_the_filter_reads(&mut self) {
        let (target, filter) = (self.target, &self.target.filter);
        let is_own = |at: usize| target.compared(&target.table.columns[at]).is_none();
        let markers = filter.markers.iter().filter_map(|it| match self.act {
            Act::Mark => Some((it.column, &it.deleted)),
            Act::Revive | Act::Insert if is_own(it.column) => Some((it.column, &it.alive)),
            _ => None,
        });
        let pins = filter.pins.iter().filter(|_| self.act == Act::Insert);
        for (at, sql) in Vec::from_iter(markers.chain(pins.map(|(at, sql)| (*at, sql)))) {
            let (sql, value) = (sql.clone(), (sql == "NULL").then_some(Value::Null));
            if self.new.iter().all(|new| new.0 != at) {
                self.new.push((at, NewCell { sql, value }));
            }
        }
    }

    /// Fails if the statement would not do just what it says.
    fn check(&self) -> Result<()> {
        let (target, statement) = (self.target, self.act.statement());
        let changed = || {
            self.changed()
                .chain(self.derived())
                .map(|it| it.name.as_str())
        };
        // Its new value is not known, so no statement can test it. A mark is what frees a unique value.
        let is_untested = |it: &&Column| {
            let is_unique = target
                .unique_keys()
                .any(|key| key.columns.contains(&it.name));
            target.compared(it).is_none()
                && (target.is_linked(it) || is_unique && self.act != Act::Mark)
        };
        // A warehouse does not show its defaults.
        let is_required = |it: &&Column| !it.nullable && !target.reader.connector().is_warehouse();
        let mut triggers = target.ties.triggers.iter();
        Err(Error::invalid(match self.omitted().find(is_required) {
            _ if let Some(it) = triggers.find(|it| it.fires_on(statement, changed())) => {
                format!("{} would interfere with the {statement}", it.label)
            }
            Some(column) if !target.fills(column) => {
                format!("{} needs a value, and is not compared", column.name)
            }
            _ if self.act != Act::Delete && self.changed().all(|it| it.generated) => {
                "only generated columns differ".to_owned()
            }
            _ if let Some(it) = self.derived().find(is_untested) => format!(
                "the generated {} may change, has a constraint, and is not compared",
                it.name
            ),
            _ if target.ties.hides_tables && self.may_lose_children() => format!(
                "the account cannot see which tables refer to this one; grant it SELECT on all of {}",
                target.table.place[0]
            ),
            _ => return Ok(()),
        }))
    }

    /// Whether it takes away values that any foreign key could refer to.
    pub fn may_lose_children(&self) -> bool {
        let indexed = self
            .target
            .structure
            .keys
            .iter()
            .flat_map(|key| &key.columns);
        let mut indexed = indexed.filter_map(|name| self.target.position(name));
        let is_derived = |at: usize| {
            self.derived()
                .any(|it| it.name == self.target.table.columns[at].name)
        };
        self.act != Act::Insert && indexed.any(|at| self.changes(at) || is_derived(at))
    }

    /// The generated columns that an update may change.
    fn derived(&self) -> impl Iterator<Item = &'a Column> {
        self.target.table.columns.iter().filter(|column| {
            let feeds = |it: &Column| self.target.ties.derives(&column.name, &it.name);
            column.generated && self.act != Act::Insert && self.changed().any(feeds)
        })
    }

    fn changed(&self) -> impl Iterator<Item = &'a Column> {
        let columns = &self.target.table.columns;
        self.new.iter().map(|(at, _)| &columns[*at])
    }

    /// The columns for which an insert has no value, those without a default first.
    pub fn omitted(&self) -> impl Iterator<Item = &'a Column> {
        let columns = self.target.table.columns.iter().enumerate();
        let omitted = columns.filter(|(at, it)| {
            self.act == Act::Insert && !it.generated && self.new.iter().all(|new| new.0 != *at)
        });
        let mut omitted = Vec::from_iter(omitted.map(|(_, column)| column));
        omitted.sort_by_key(|it| self.target.fills(it));
        omitted.into_iter()
    }

    /// Whether the table's column at this position gains, loses or changes a value.
    pub fn changes(&self, at: usize) -> bool {
        matches!(self.act, Act::Delete | Act::Insert) || self.new.iter().any(|new| new.0 == at)
    }

    /// Unknown for a column that is not compared.
    pub fn before(&self, at: usize) -> Option<Value> {
        let column = &self.target.table.columns[at];
        let compared = self
            .target
            .compared(column)
            .filter(|_| column.expression.is_none())?;
        Some(form::compared(
            self.target.layout,
            self.old.as_ref()?,
            compared,
        ))
    }

    /// `None` if no SQL gives it beforehand.
    pub fn after(&self, at: usize) -> Option<NewCell> {
        let (target, column) = (self.target, &self.target.table.columns[at]);
        if let Some((_, term)) = self.new.iter().find(|new| new.0 == at) {
            return Some(term.clone());
        }
        let default = target
            .structure
            .defaults
            .iter()
            .find(|it| it.0 == column.name);
        let (sql, value) = match default {
            _ if self.old.is_some() => (
                target.edits.value_in(target.table, column, &self.place),
                self.before(at),
            ),
            Some((_, terms)) if terms.is_constant() => (terms.sql.clone(), None),
            _ if target.fills(column) => return None,
            _ => ("NULL".to_owned(), Some(Value::Null)),
        };
        Some(NewCell { sql, value })
    }

    /// The statement, for the rows that meet these conditions.
    pub fn statement(&self, conditions: &[String]) -> Result<String> {
        let (table, edits) = (self.target.table, self.target.edits);
        let place = (self.old.is_some()).then_some(self.place.as_str());
        let conditions = place
            .into_iter()
            .chain(conditions.iter().map(String::as_str));
        let mut condition = Vec::from_iter(conditions).join("\n    AND ");
        if self.has_twins {
            condition = edits.one_row(table, &condition)?;
        }
        let cells = self
            .new
            .iter()
            .map(|(at, term)| (&table.columns[*at], term.sql.clone()));
        let cells = Vec::from_iter(cells.filter(|(column, _)| !column.generated));
        Ok(match self.act {
            Act::Delete => edits.delete(table, &condition),
            Act::Insert => edits.insert(
                &table.reference,
                &cells,
                Some(&*condition).filter(|it| !it.is_empty()),
            ),
            _ => self.update(cells, &condition),
        })
    }

    /// A compared column that the server would stamp with the time is set to what it is.
    pub fn update(&self, mut cells: Vec<Cell<'a>>, condition: &str) -> String {
        let (target, edits) = (self.target, self.target.edits);
        for column in target
            .structure
            .stamped
            .iter()
            .filter_map(|it| target.table.column(it))
        {
            if target.compared(column).is_some() && cells.iter().all(|it| it.0.name != column.name)
            {
                cells.push((column, edits.name(column)));
            }
        }
        edits.update(target.table, &cells, condition)
    }
}

/// A row's compared cells, unconverted.
fn stored<'r>(layout: &RowLayout, row: &'r [Value]) -> Vec<&'r Value> {
    layout.stored.iter().map(|at| &row[*at]).collect()
}
