//! Writing the differing rows to a new table: the one case in which a compared database is changed.

use hashbrown::HashSet;

use super::Finding;
use super::plan::Plan;
use crate::connect::{Relation, Selection, restarting};
use crate::model::{Column, ColumnType, Error, Result, Row, Side, Sides, Value};

/// Where joindiff writes its result.
#[derive(Clone, Debug)]
pub(crate) struct Materialize {
    /// A table that does not exist yet; `%t` becomes the time.
    pub table: String,
    /// Equal rows too.
    pub all_rows: bool,
    pub limit: u64,
}

impl Materialize {
    /// Refuses a name that is taken before the search, rather than after it.
    pub(crate) async fn check(&self, plan: &Plan) -> Result<()> {
        let (source, name) = (&plan.readers.source, &self.table);
        if plan
            .layout
            .columns
            .iter()
            .flat_map(Sides::iter)
            .any(|it| it.expression.is_some())
        {
            return Err(Error::invalid(
                "a table of differences cannot hold an expression; leave that column out with --ignore",
            ));
        }
        let edits = source.database.edits()?;
        if !edits.can_create() {
            return Err(Error::invalid(format!(
                "a table of differences cannot be written in {}; write them to a file with --report",
                source.database.engine().name
            )));
        }
        let reference = edits.reference(name);
        let relation = Relation::Named(name.clone());
        let found = source
            .connector()
            .describe(&source.context, &relation)
            .await;
        match found.is_ok_and(|table| table.reference.ends_with(&reference)) {
            true => Err(Error::invalid(format!(
                "the table {name:?} already exists, and is never replaced; drop it, or put %t in the name"
            ))),
            false => Ok(()),
        }
    }
}

/// The rows that will be written.
pub(crate) struct Materialized {
    into: Materialize,
    /// Each side's cells, and which of them differ.
    rows: Vec<(Sides<Option<Row>>, Vec<usize>)>,
}

impl Materialized {
    pub(crate) fn new(into: Materialize) -> Self {
        Self {
            into,
            rows: Vec::new(),
        }
    }

    fn room(&self) -> usize {
        usize::try_from(self.into.limit).unwrap_or(usize::MAX) - self.rows.len()
    }

    pub(crate) fn add(&mut self, finding: &Finding) {
        let owned = finding.rows().map(|pair| {
            (
                Sides::new(pair.source, pair.target).map(|row| row.map(<[Value]>::to_vec)),
                pair.differing.to_vec(),
            )
        });
        self.rows.extend(owned.take(self.room()));
    }

    /// Writes the table, and says so. Only after a `complete` search is a row known to be equal.
    pub(crate) async fn write(mut self, plan: &Plan, complete: bool) -> Result<String> {
        if self.into.all_rows && complete && self.room() > 0 {
            self.add_equal_rows(plan).await?;
        }
        let now = chrono::Utc::now().format("%Y-%m-%d_%H_%M_%S").to_string();
        let name = self.into.table.replace("%t", &now);
        let (source, width) = (&plan.readers.source, plan.layout.compared_width);
        let (edits, columns) = (source.database.edits()?, columns(plan));
        let reference = edits.reference(&name);
        let shapes = Vec::from_iter(columns.iter().map(|(it, like)| (it.name.as_str(), *like)));
        let tables = Side::BOTH.map(|side| &*plan.readers[side].scan.table);
        let mut statements = vec![edits.create_like(&reference, tables, &shapes)];
        for (rows, differing) in &self.rows {
            let is_alone = rows.iter().any(Option::is_none);
            let flags = [rows.target.is_none(), rows.source.is_none()]
                .into_iter()
                .chain((0..width).map(|at| is_alone || differing.contains(&at)));
            let cells = (0..width).flat_map(|at| {
                rows.iter().map(move |row| {
                    row.as_ref()
                        .filter(|_| !plan.layout.masked.contains(&at))
                        .map_or(Value::Null, |row| row[at].clone())
                })
            });
            let values = Vec::from_iter(flags.map(|flag| Value::Int(flag.into())).chain(cells));
            let cells = (columns.iter().zip(&values))
                .map(|((column, _), value)| Ok((column, edits.literal(column, value)?)));
            statements.push(edits.insert(&reference, &cells.collect::<Result<Vec<_>>>()?, None));
        }
        let database = source.connector().sql("writing")?;
        database
            .write(&source.context, &statements)
            .await
            .map_err(|error| error.at(format!("cannot write the table {name:?}")))?;
        let mut note = format!("{} rows were written to the table {name}", self.rows.len());
        if self.room() == 0 {
            note += ", which is the limit";
        }
        Ok(note)
    }

    async fn add_equal_rows(&mut self, plan: &Plan) -> Result<()> {
        let width = plan.layout.key_width;
        let rows = self.rows.iter().flat_map(|(rows, _)| rows.iter().flatten());
        let differing: HashSet<Row> = rows.map(|row| row[..width].to_vec()).collect();
        let selection = Selection {
            limit: Some(self.into.limit.min(i64::MAX as u64)),
            ..Selection::default()
        };
        let room = self.room();
        let read = async || {
            let mut equal = Vec::new();
            let keep = |row: Row| {
                if equal.len() < room && !differing.contains(&row[..width]) {
                    equal.push((Sides::from_fn(|_| Some(row.clone())), Vec::new()));
                }
                Ok(())
            };
            plan.readers.source.each_row(&selection, keep).await?;
            Ok(equal)
        };
        self.rows.extend(restarting(read).await?);
        Ok(())
    }
}

/// The new table's columns as data-diff names them, each with the table and column whose type it takes.
fn columns(plan: &Plan) -> Vec<(Column, Option<(usize, &str)>)> {
    let compared = &plan.layout.columns[..plan.layout.compared_width];
    let flag = |name: &str| (Column::new(name, ColumnType::Boolean, "boolean"), None);
    let mut columns = vec![flag("is_exclusive_a"), flag("is_exclusive_b")];
    for pair in compared {
        columns.push(flag(&format!("is_diff_{}", pair.source.name)));
    }
    for pair in compared {
        for (table, like, letter) in [(0, &pair.source, 'a'), (1, &pair.target, 'b')] {
            let mut column = like.clone();
            column.name = format!("{}_{letter}", pair.source.name);
            columns.push((column, Some((table, like.name.as_str()))));
        }
    }
    columns
}
