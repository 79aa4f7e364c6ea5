//! The shape of the rows that a comparison reads: which cells, in what order, under which rules.

use std::sync::Arc;

use super::Options;
use super::columns::ColumnPairs;
use crate::connect::{Field, Spelling, TableInfo};
use crate::model::{
    Column, ColumnType, Error, Result, RetypedColumn, Row, Rule, Side, Sides, Value,
};

/// Rows hold the key, the update column, the other compared columns in table order, and then
/// cells that are carried along but not compared.
#[derive(Clone)]
pub(crate) struct RowLayout {
    pub columns: Vec<Sides<Column>>,
    pub rules: Vec<Rule>,
    pub key_width: usize,
    pub compared_width: usize,
    /// The cell that holds the update time as an instant.
    pub update: Option<usize>,
    /// The same, if rows are left out or excused by it.
    pub age: Option<usize>,
    /// For each compared cell, the one that holds it as it is stored. Only a repair has them.
    pub stored: Vec<usize>,
    pub whole_row_key: bool,
    /// No key can occur twice on this side.
    pub unique: Sides<bool>,
    pub absent: Vec<String>,
    /// The columns that only the target has.
    pub added: Vec<String>,
    /// The columns of either side that a setting leaves out.
    pub left_out: Vec<String>,
    pub same_engine: bool,
    /// The compared cells that are never shown.
    pub masked: Vec<usize>,
}

impl RowLayout {
    pub(crate) fn new(
        tables: &Sides<Arc<TableInfo>>,
        same_engine: bool,
        options: &Options,
    ) -> Result<Self> {
        let pairs = ColumnPairs::new(tables, options)?;
        let update = options.update_column.as_ref();
        let update = update.map(|name| pairs.find_on_both(name)).transpose()?;
        let mut values = Vec::from_iter(update.filter(|column| !pairs.is_ignored(*column)));
        let mut absent = Vec::new();
        for column in pairs.wanted()? {
            match pairs.partner(column)? {
                Some(_) if Some(column) == update => {}
                Some(_) => values.push(column),
                None => absent.push(pairs.name(Side::Source, column).to_owned()),
            }
        }
        let chosen = key(&pairs, tables, options)?;
        let whole_row_key = chosen.is_none();
        if whole_row_key && tables.iter().any(|table| table.is_log()) {
            return Err(Error::invalid(
                "latest_by needs a key, and the tables show none; name it with --key-columns",
            ));
        }
        let key = chosen.unwrap_or_else(|| values.clone());
        if key.is_empty() {
            return Err(Error::invalid(format!(
                "{} and {} have no column in common to compare",
                tables.source.label, tables.target.label
            )));
        }
        values.retain(|column| !key.contains(column));
        let order = [&key[..], &values[..]].concat();
        let columns = order.iter().map(|source| pairs.columns(*source));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let mut rules = Vec::new();
        for (at, pair) in columns.iter().enumerate() {
            let rule = Rule::new(pair, same_engine, at < key.len());
            rules.push(rule.ok_or_else(|| incomparable(pair))?);
        }
        let mut layout = Self {
            unique: Sides::from_fn(|side| {
                is_unique(&tables[side], &columns[..key.len()], &rules, side)
            }),
            rules,
            key_width: key.len(),
            compared_width: columns.len(),
            columns,
            update: None,
            age: None,
            stored: Vec::new(),
            whole_row_key,
            absent,
            added: pairs.added().map(str::to_owned).collect(),
            left_out: pairs.left_out(&order),
            same_engine,
            masked: Vec::new(),
        };
        layout
            .left_out
            .retain(|name| !layout.absent.contains(name) && !layout.added.contains(name));
        for rule in layout.rules.iter_mut().filter(|_| options.exact_times) {
            rule.demand_exact_time();
        }
        for (name, tolerance) in &options.tolerance {
            let source = pairs.find(Side::Source, name)?;
            match order.iter().position(|column| *column == source) {
                Some(at) if at < key.len() => {
                    return Err(Error::invalid(format!(
                        "column {name:?} is part of the key, which pairs by exact value and takes no tolerance"
                    )));
                }
                Some(at) => layout.rules[at]
                    .set_tolerance(tolerance)
                    .map_err(|error| error.at(format!("column {name:?}")))?,
                None => {}
            }
        }
        let cells = |pattern| {
            let named = pairs.named_by(pattern)?;
            Result::<_>::Ok(Vec::from_iter(
                (0..order.len()).filter(|at| named.contains(&order[*at])),
            ))
        };
        for (name, rule) in options
            .normalize
            .iter()
            .filter(|(it, _)| !pairs.is_wildcard(it))
        {
            if let Some(at) = cells(name)?
                .into_iter()
                .find(|at| !layout.rules[*at].takes(*rule, &layout.columns[*at]))
            {
                return Err(Error::invalid(format!(
                    "{}, to which the rule {rule} does not apply",
                    types(&layout.columns[at])
                )));
            }
        }
        for pattern in &options.mask {
            layout.masked.extend(cells(pattern)?);
        }
        if let Some(source) = update {
            let compared_at = order.iter().position(|column| *column == source);
            layout.carry_update(pairs.columns(source)?, compared_at, options)?;
        }
        Ok(layout)
    }

    fn carry_update(
        &mut self,
        columns: Sides<Column>,
        compared_at: Option<usize>,
        options: &Options,
    ) -> Result<()> {
        if options.min_age.is_none() && options.max_age.is_none() {
            self.update = compared_at;
            return Ok(());
        }
        for side in Side::BOTH {
            let Column {
                name,
                kind,
                type_name,
                ..
            } = &columns[side];
            if !(kind.is_point_in_time() || kind.is_textual() || kind.is_quantity()) {
                return Err(Error::invalid(format!(
                    "{side}: the update column {name:?} is {type_name}, but an age needs a timestamp, a date or a count since 1970"
                )));
            }
        }
        self.update =
            compared_at.filter(|at| matches!(self.rules[*at].common, ColumnType::Timestamp { .. }));
        if self.update.is_none() {
            self.update = Some(self.columns.len());
            let as_compared = Rule::for_values(&columns, false)
                .filter(|rule| matches!(rule.common, ColumnType::Timestamp { .. }));
            self.rules.push(
                as_compared.unwrap_or_else(|| Rule::exact(&columns, ColumnType::INSTANT, false)),
            );
            self.columns.push(columns);
        }
        self.age = self.update;
        Ok(())
    }

    /// For a repair, which finds rows by what the target stores, and writes what the source stores. If the source
    /// `can_print` its values, documents and numbers come as its own text.
    pub(crate) fn carry_stored_cells(&mut self, can_print: bool) {
        for at in 0..self.compared_width {
            let (mut columns, mut rule) = (self.columns[at].clone(), self.rules[at].clone());
            let is_respelt = can_print
                && (columns.source.is_document() || columns.iter().all(Column::keeps_any_scale));
            if is_respelt {
                columns.source.kind = ColumnType::TEXT;
            }
            if std::mem::take(&mut rule.conversions)
                .iter()
                .any(Option::is_some)
                || is_respelt
            {
                self.stored.push(self.columns.len());
                self.columns.push(columns);
                self.rules.push(rule);
            } else {
                self.stored.push(at);
            }
        }
    }

    pub(crate) fn fields(&self, side: Side) -> Vec<Field> {
        let field = |(at, (columns, rule)): (usize, (&Sides<Column>, &Rule))| Field {
            column: columns[side].clone(),
            conversion: rule.conversions[side].clone(),
            is_abridged: false,
            spelling: Spelling::new(columns, rule, side, at < self.key_width),
        };
        self.columns
            .iter()
            .zip(&self.rules)
            .enumerate()
            .map(field)
            .collect()
    }

    pub(crate) fn retyped(&self) -> Vec<RetypedColumn> {
        let compared = self.columns[..self.compared_width].iter();
        compared
            .filter_map(|it| it.retyped(self.same_engine))
            .collect()
    }

    pub(crate) fn compared_rules(&self) -> &[Rule] {
        &self.rules[..self.compared_width]
    }

    /// A cell as it may be shown. That it is NULL is no secret.
    pub(crate) fn shown(&self, at: usize, value: &Value) -> Value {
        match self.masked.contains(&at) && !value.is_null() {
            true => Value::Text("***".into()),
            false => value.clone(),
        }
    }

    pub(crate) fn shown_row(&self, row: &[Value]) -> Row {
        row.iter()
            .enumerate()
            .map(|(at, value)| self.shown(at, value))
            .collect()
    }

    /// The source's name for a cell.
    pub(crate) fn name(&self, at: usize) -> &str {
        &self.columns[at].source.name
    }

    pub(crate) fn names(&self, cells: impl IntoIterator<Item = usize>) -> Vec<String> {
        cells
            .into_iter()
            .map(|at| self.name(at).to_owned())
            .collect()
    }
}

/// The key as columns of the source; `None` if it must be the whole row.
fn key(
    pairs: &ColumnPairs<'_>,
    tables: &Sides<Arc<TableInfo>>,
    options: &Options,
) -> Result<Option<Vec<usize>>> {
    if !options.key.is_empty() {
        let mut key = Vec::new();
        for name in &options.key {
            let column = pairs.find_on_both(name)?;
            key.extend((!key.contains(&column)).then_some(column));
        }
        return Ok(Some(key));
    }
    let usable = |side: Side, name: &str| {
        let column = pairs.find(side, name).ok()?;
        let source = if side == Side::Source {
            column
        } else {
            pairs.source_of(column)?
        };
        (pairs.partner(source).ok()?.is_some() && !pairs.is_ignored(source)).then_some(source)
    };
    let mut unique: Vec<_> = Side::BOTH
        .iter()
        .flat_map(|side| tables[*side].indexes.iter().map(|index| (*side, index)))
        .collect();
    unique.retain(|(_, index)| index.unique);
    unique.sort_by_key(|(side, index)| {
        (
            !index.primary && !tables[*side].identifies_rows(index),
            *side == Side::Target,
            !index.primary,
        )
    });
    let by_index = unique.iter().find_map(|(side, index)| {
        let names = index.columns.iter();
        names.map(|name| usable(*side, name)).collect()
    });
    let declared = || {
        Side::BOTH.into_iter().find_map(|side| {
            let key = Some(&tables[side].declared_key).filter(|key| !key.is_empty())?;
            key.iter().map(|name| usable(side, name)).collect()
        })
    };
    let guessed = || usable(Side::Source, "id").filter(|_| !options.needs_declared_key);
    Ok(by_index
        .or_else(declared)
        .or_else(|| Some(vec![guessed()?])))
}

fn is_unique(table: &TableInfo, key: &[Sides<Column>], rules: &[Rule], side: Side) -> bool {
    let in_key = |name: &String| {
        key.iter().zip(rules).any(|(columns, rule)| {
            columns[side].name == *name
                && !rule.conversions[side]
                    .as_ref()
                    .is_some_and(|conversion| conversion.can_merge(&columns[side]))
        })
    };
    table
        .indexes
        .iter()
        .any(|index| table.identifies_rows(index) && index.columns.iter().all(in_key))
}

fn types(Sides { source, target }: &Sides<Column>) -> String {
    format!(
        "column {:?} is {} in the source and {} in the target",
        source.name, source.type_name, target.type_name
    )
}

fn incomparable(columns: &Sides<Column>) -> Error {
    let name = &columns.source.name;
    Error::invalid(format!(
        "{}, which cannot be compared; give one side the other's type, as in \
         --source-expression '{name}=CAST({name} AS ...)', or add --ignore {name}",
        types(columns)
    ))
}
