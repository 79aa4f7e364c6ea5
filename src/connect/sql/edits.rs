//! Statements that change a table, and the conditions that guard them.

use super::resolve::{in_catalog, readings};
use super::statements::{filtered, list};
use super::{Dialect, Scripting, Stored};
use crate::connect::{Reference, TableInfo};
use crate::model::{Column, ColumnType, Error, Result, Value};

/// SQLite takes no expression that is 1,000 levels deep.
const LONGEST_CHAIN: usize = 100;

/// A column, and the SQL of a value for it.
pub(crate) type Cell<'a> = (&'a Column, String);

/// Writes SQL in one engine's dialect. It runs none, and its statements have no closing semicolon.
#[derive(Clone, Copy)]
pub(crate) struct Edits<'a> {
    pub(super) dialect: &'a dyn Dialect,
    pub script: Scripting,
}

/// Statements.
impl Edits<'_> {
    pub(crate) fn delete(&self, table: &TableInfo, condition: &str) -> String {
        format!("DELETE FROM {}\n  WHERE {condition}", table.reference)
    }

    pub(crate) fn update(&self, table: &TableInfo, cells: &[Cell], condition: &str) -> String {
        let set = |(column, sql): &Cell| format!("{} = {sql}", self.name(column));
        format!(
            "UPDATE{} {} SET {}\n  WHERE {condition}",
            self.script.on_failure,
            table.reference,
            list(cells.iter().map(set)),
        )
    }

    pub(crate) fn insert(&self, into: &str, cells: &[Cell], condition: Option<&str>) -> String {
        let (script, values) = (self.script, list(cells.iter().map(|it| it.1.clone())));
        let row = match condition {
            Some(test) => format!("\n  SELECT {values}{}\n  WHERE {test}", script.from_nothing),
            None => format!(" VALUES ({values})"),
        };
        let names = list(cells.iter().map(|(column, _)| self.name(column)));
        let (on_failure, option) = (script.on_failure, script.insert_option);
        format!("INSERT{on_failure} INTO {into} ({names}){option}{row}")
    }

    /// How statements refer to a table that a user named.
    pub(crate) fn reference(&self, name: &str) -> String {
        let (catalog, name) = match in_catalog(name).filter(|_| self.dialect.has_catalogs()) {
            Some((catalog, rest)) => (Some(catalog), rest),
            None => (None, name),
        };
        let reading = readings(name).swap_remove(0);
        self.dotted(catalog.iter().chain(&reading.schema).chain([&reading.name]))
    }

    /// Whether [`Edits::create_like`] serves.
    pub(crate) fn can_create(&self) -> bool {
        self.dialect.creates_tables()
    }

    /// Creates an empty table. Each column takes its type from a column of one of two tables, or is a flag.
    pub(crate) fn create_like(
        &self,
        reference: &str,
        tables: [&TableInfo; 2],
        columns: &[(&str, Option<(usize, &str)>)],
    ) -> String {
        let quote = |name: &str| self.dialect.quote(name);
        let typed = list(columns.iter().map(|(name, like)| match like {
            Some((table, column)) => format!("t{table}.{} AS {}", quote(column), quote(name)),
            None => format!("1 = 1 AS {}", quote(name)),
        }));
        // The outer joins make every column nullable.
        let joins = tables.iter().enumerate().map(|(at, table)| {
            let table = &table.reference;
            format!(" LEFT JOIN (SELECT * FROM {table} LIMIT 0) AS t{at} ON 1 = 0")
        });
        format!(
            "CREATE TABLE {reference} AS SELECT {typed} FROM (SELECT 1 AS one) AS one{} WHERE 1 = 0",
            joins.collect::<String>()
        )
    }
}

/// Names and values.
impl Edits<'_> {
    pub(crate) fn name(&self, column: &Column) -> String {
        self.dialect.quote(&column.name)
    }

    pub(crate) fn dotted<'a>(&self, parts: impl IntoIterator<Item = &'a String>) -> String {
        Vec::from_iter(parts.into_iter().map(|part| self.dialect.quote(part))).join(".")
    }

    pub(crate) fn literal(&self, column: &Column, value: &Value) -> Result<String> {
        (self.dialect.literal(column, value)).ok_or_else(|| self.cannot_hold(column))
    }

    pub(crate) fn cannot_hold(&self, column: &Column) -> Error {
        Error::invalid(format!(
            "column {:?} ({}) cannot hold the value",
            column.name, column.type_name
        ))
    }

    /// What a row that meets the condition holds in this column.
    pub(crate) fn value_in(&self, table: &TableInfo, column: &Column, condition: &str) -> String {
        let (name, table) = (self.name(column), &table.reference);
        format!("(SELECT {name} FROM {table} WHERE {condition} LIMIT 1)")
    }

    /// What can follow `FROM`: one row of these cells, with the types of the table's columns.
    pub(crate) fn row_like(&self, table: &TableInfo, cells: &[Cell]) -> String {
        let names = list(cells.iter().map(|(column, _)| self.name(column)));
        let values = list(cells.iter().map(|(_, sql)| sql.clone()));
        let never = table.partition_test().cloned().into_iter();
        let never = Vec::from_iter(never.chain(["1 = 0".to_owned()]));
        let (types, alias) = (filtered(&table.reference, &never), table.alias.as_ref());
        let alias = alias.map_or("rowdrift_row", String::as_str);
        format!("(SELECT {names} FROM {types} UNION ALL SELECT {values}) AS {alias}")
    }
}

/// Conditions.
impl Edits<'_> {
    /// True only where the column holds exactly this stored value, whatever its collation.
    pub(crate) fn holds(&self, column: &Column, value: &Value) -> Result<String> {
        match value {
            // A composite of NULLs is NULL to PostgreSQL, but its text is not.
            Value::Null => Ok(format!("({}) IS NULL", self.dialect.read(column))),
            _ => (self.dialect.holds(column, value)).ok_or_else(|| {
                Error::invalid(format!("no statement can find a row by {:?}", column.name))
            }),
        }
    }

    /// The same, in a form that an index serves.
    pub(crate) fn finds(&self, column: &Column, value: &Value) -> Result<String> {
        let near = self.dialect.narrows(column, value);
        let near = near.filter(|_| !value.is_null()).into_iter();
        Ok(self.all(&Vec::from_iter(near.chain([self.holds(column, value)?]))))
    }

    /// Finds a value once it has been written, which may change its form.
    pub(crate) fn finds_written(&self, column: &Column, value: &Value) -> Result<String> {
        let literal = self.literal(column, value)?;
        match (column.kind, Stored::new(column, value)) {
            (_, None | Some(Stored::Null | Stored::Bytes(_))) => self.finds(column, value),
            (kind, Some(Stored::Text(text))) if kind.is_text() || column.loose => {
                self.finds(column, &Value::Text(text.into()))
            }
            _ if column.loose => Ok(self.equals(column, &literal)),
            (ColumnType::Float32, Some(Stored::Number(digits))) => {
                let number = digits.parse().map_err(|_| self.cannot_hold(column))?;
                self.finds(column, &Value::float32(number))
            }
            (_, Some(Stored::Number(_))) => Ok(self.equals(column, &literal)),
            _ => self.finds(column, value),
        }
    }

    /// Equality as the column's constraints see it.
    pub(crate) fn equals(&self, column: &Column, sql: &str) -> String {
        let sql = self.dialect.operand_of(column, sql);
        format!("{} = {sql}", self.name(column))
    }

    /// A user's condition. The line break ends a comment at its end.
    pub(crate) fn enclosed(&self, sql: &str) -> String {
        match sql.contains(['#', '-', '/']) {
            true => format!("({sql}\n)"),
            false => format!("({sql})"),
        }
    }

    pub(crate) fn all(&self, conditions: &[String]) -> String {
        if conditions.len() <= LONGEST_CHAIN {
            return conditions.join(" AND ");
        }
        let parts = conditions.chunks(LONGEST_CHAIN);
        self.all(&Vec::from_iter(
            parts.map(|it| format!("({})", self.all(it))),
        ))
    }

    pub(crate) fn unless(&self, condition: &str) -> String {
        self.dialect.is_not_true(condition)
    }

    /// Whether any row of `from` meets the conditions.
    pub(crate) fn exists(&self, from: &str, conditions: &[String]) -> String {
        format!("EXISTS (SELECT 1 FROM {})", self.some(from, conditions, 1))
    }

    /// Whether the rows that meet the conditions are at least, or at most, so many.
    pub(crate) fn counts(&self, from: &str, conditions: &[String], sign: &str, n: usize) -> String {
        let rows = self.some(from, conditions, n + 1);
        format!("(SELECT count(*) FROM {rows}) {sign} {n}")
    }

    /// What can follow `FROM`, for a question that so many rows are enough to answer.
    fn some(&self, from: &str, conditions: &[String], enough: usize) -> String {
        let rows = match conditions {
            [] => from.to_owned(),
            _ => format!("{from} WHERE {}", self.all(conditions)),
        };
        match self.script.copies_subqueries {
            true => format!("(SELECT 1 FROM {rows} LIMIT {enough}) AS found"),
            false => rows,
        }
    }

    /// Whether a row that meets `children` refers to one of the table that meets `parents`.
    pub(crate) fn is_referred_to(
        &self,
        (table, parents): (&TableInfo, &str),
        (reference, children): (&Reference, &[String]),
    ) -> String {
        let quote = |name: &String| self.dialect.quote(name);
        let child = self.dotted(&reference.child);
        let child = match children {
            [] => child,
            _ => format!("(SELECT * FROM {child} WHERE {})", self.all(children)),
        };
        let pairs = reference.parent_columns.iter().zip(&reference.columns);
        // SQLite compares by the collation of the left column, and a foreign key by its parent's.
        let pairs = pairs.map(|(to, from)| format!("parent.{} = child.{}", quote(to), quote(from)));
        let joined = format!(
            "(SELECT {} FROM {} WHERE {parents}) AS parent JOIN {child} AS child ON {}",
            list(reference.parent_columns.iter().map(quote)),
            table.reference,
            self.all(&Vec::from_iter(pairs)),
        );
        self.exists(&joined, &[])
    }

    /// What follows `WHERE` to change only one of the rows that meet a condition.
    pub(crate) fn one_row(&self, table: &TableInfo, condition: &str) -> Result<String> {
        (self.dialect.one_row_where(table, condition))
            .ok_or_else(|| Error::invalid("no statement can pick one of several identical rows"))
    }
}
