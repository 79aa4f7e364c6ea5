//! A table to repair, with all that its catalog says of writing to it.

use super::filter::Filter;
use super::form;
use crate::compare::RowLayout;
use crate::connect::{Edits, Key, Structure, TableInfo, Ties};
use crate::diff::{Finding, Plan, Reader};
use crate::model::{Column, ColumnType, Result, Value};

const PURPOSE: &str = "a repair script";

pub(super) struct Target<'a> {
    /// What the user calls the comparison.
    pub name: &'a str,
    pub layout: &'a RowLayout,
    pub reader: &'a Reader,
    pub table: &'a TableInfo,
    pub edits: Edits<'a>,
    pub structure: Structure,
    pub ties: Ties,
    pub filter: Filter,
    /// For each compared cell, some values that show its form.
    pub examples: Vec<Vec<Value>>,
}

/// Why no statement can mend any row of this comparison.
pub(super) fn why_unwritable(plan: &Plan) -> Option<&'static str> {
    let Reader { database, scan, .. } = &plan.readers.target;
    Some(match &scan.table {
        _ if database.edits().is_err() => "there is no repair SQL for its engine",
        table if table.is_log() => {
            "the target is a change log, which only its pipeline should write"
        }
        table if table.is_derived => "the target is a view or a query; compare the table behind it",
        _ => return None,
    })
}

impl<'a> Target<'a> {
    pub async fn open(name: &'a str, findings: &'a [Finding]) -> Result<Self> {
        let plan = &findings[0].plan;
        let reader = &plan.readers.target;
        let (sql, table) = (reader.connector().sql(PURPOSE)?, &*reader.scan.table);
        let mut structure = reader.connector().structure(&reader.context, table).await?;
        // Nothing enforces the key that a warehouse declares.
        let is_enforced = |key: &Key| table.indexes.iter().any(|it| it.columns == key.columns);
        (structure.keys).retain(|key| !reader.connector().is_warehouse() || is_enforced(key));
        let mut target = Self {
            name,
            layout: &plan.layout,
            reader,
            table,
            edits: sql.edits()?,
            structure,
            ties: sql.ties(&reader.context, table).await?,
            filter: Filter::default(),
            examples: Vec::new(),
        };
        target.filter = Filter::of(&target).await;
        for at in 0..plan.layout.compared_width {
            let examples = form::examples(&target, findings, at).await?;
            target.examples.push(examples);
        }
        Ok(target)
    }

    pub fn unique_keys(&self) -> impl Iterator<Item = &Key> {
        self.structure.keys.iter().filter(|key| key.is_unique)
    }

    /// Whether a missing row may be an extra one under another key: edited, respelt, rounded or renumbered.
    pub fn may_rekey(&self) -> bool {
        let key = Vec::from_iter((0..self.layout.key_width).map(|at| self.column(at)));
        let is_exact = |it: &&Column| matches!(it.kind, ColumnType::Integer | ColumnType::Uuid);
        let holds_key = |unique: &Key| key.iter().all(|it| unique.columns.contains(&it.name));
        self.layout.whole_row_key || !key.iter().all(is_exact) || !self.unique_keys().all(holds_key)
    }

    /// Whether the column is at either end of a foreign key.
    pub fn is_linked(&self, column: &Column) -> bool {
        let own = self.ties.outgoing.iter().flat_map(|it| &it.columns);
        let referred_to = self.ties.incoming.iter().flat_map(|it| &it.parent_columns);
        (own.chain(referred_to)).any(|it| it.eq_ignore_ascii_case(&column.name))
    }

    /// Where the table has a column. A foreign key may spell its name in another case.
    pub fn position(&self, name: &str) -> Option<usize> {
        let names = || self.table.columns.iter().map(|it| &it.name);
        (names().position(|it| it == name))
            .or_else(|| names().position(|it| it.eq_ignore_ascii_case(name)))
    }

    /// The table's column as it is compared, if it is.
    pub fn compared(&self, column: &Column) -> Option<usize> {
        (0..self.layout.compared_width).find(|at| self.column(*at).name == column.name)
    }

    /// The columns in which rows may differ although they were read alike.
    pub fn unseen_columns(&self) -> impl Iterator<Item = &Column> {
        let columns = self.table.columns.iter().enumerate();
        let unseen = columns.filter(|(at, column)| {
            let is_read =
                (self.compared(column)).is_some_and(|it| self.column(it).expression.is_none());
            let is_fixed = self.filter.pins.iter().any(|it| it.0 == *at)
                || self.filter.markers.iter().any(|it| it.column == *at);
            !is_read && !is_fixed && !column.generated
        });
        unseen.map(|(_, column)| column)
    }

    /// The column of a compared cell.
    pub fn column(&self, at: usize) -> &'a Column {
        &self.layout.columns[at].target
    }

    /// What keeps a statement to the rows that this filter shows.
    pub fn scope(&self, filter: Option<&str>) -> Vec<String> {
        let filter = filter.map(|sql| self.edits.enclosed(sql));
        Vec::from_iter(
            filter
                .into_iter()
                .chain(self.table.partition_test().cloned()),
        )
    }

    pub fn own_filter(&self) -> Option<&str> {
        self.reader.scan.own_filter.as_deref()
    }

    /// Whether a row has a value in this column without being given one.
    pub fn fills(&self, column: &Column) -> bool {
        let Structure {
            defaults, counters, ..
        } = &self.structure;
        column.generated
            || defaults.iter().any(|(name, _)| *name == column.name)
            || counters.iter().any(|it| it.column == column.name)
    }

    /// Asks the database whether each condition is true now.
    pub async fn ask(&self, tests: &[String]) -> Result<Vec<bool>> {
        let sql = self.reader.connector().sql(PURPOSE)?;
        sql.are_true(&self.reader.context, tests).await
    }
}
