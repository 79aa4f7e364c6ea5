//! A warehouse's [`Syntax`] as a whole [`Dialect`].

use std::sync::Arc;

use super::{Syntax, digests, known};
use crate::connect::sql::{Clauses, Dialect, Functions, KeyForm, Operand, Scripting, Stored};
use crate::connect::{Field, Grammar, Hashing, Scan, TableInfo};
use crate::model::{Column, ColumnType, Timestamp, Value};

/// `None` if no value of the column's type is equal to `value`.
fn stored(column: &Column, value: &Value) -> Option<Stored> {
    Stored::new(column, value).filter(|stored| match (stored, column.kind) {
        (Stored::Number(digits), ColumnType::Boolean) => digits == "0" || digits == "1",
        (Stored::Number(digits), ColumnType::Integer) => !digits.contains('.'),
        (Stored::Number(digits), ColumnType::Decimal) => fits(digits, &column.type_name),
        (Stored::NotFinite(_), ColumnType::Boolean | ColumnType::Integer) => false,
        _ => true,
    })
}

/// Whether a type such as `DECIMAL(12, 2)` has room for a number. Comparing one that it has none
/// for can overflow, and writing it would round it.
fn fits(digits: &str, type_name: &str) -> bool {
    let size = type_name.rsplit('(').next().and_then(|size| {
        let (width, scale) = size.trim_end_matches(')').split_once(',')?;
        (width.parse::<usize>().ok()).zip(scale.trim().parse::<usize>().ok())
    });
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    size.is_none_or(|(width, scale)| {
        fraction.trim_end_matches('0').len() <= scale
            && whole.trim_start_matches(['-', '0']).len() + scale <= width
    })
}

/// The dialect of every warehouse.
pub(super) struct Warehouse(pub Arc<dyn Syntax>);

impl Dialect for Warehouse {
    fn is_warehouse(&self) -> bool {
        true
    }

    fn quote(&self, identifier: &str) -> String {
        self.0.quote(identifier)
    }

    fn has_catalogs(&self) -> bool {
        self.0.has_catalogs()
    }

    fn clauses(&self) -> Clauses {
        self.0.clauses()
    }

    fn functions(&self) -> Functions {
        self.0.functions()
    }

    fn literal(&self, column: &Column, value: &Value) -> Option<String> {
        self.0.literal(column, &stored(column, value)?)
    }

    fn read(&self, column: &Column) -> String {
        self.0.read(column)
    }

    fn fetch(&self, field: &Field) -> String {
        self.0.fetch(field)
    }

    fn fetch_integer(&self, integer: String) -> String {
        self.0.fetch_integer(integer)
    }

    fn updated_since(&self, column: &Column, cutoff: Timestamp) -> String {
        let reading = column.clock_reading(cutoff).cut(6);
        let (test, bound) = match column.kind {
            ColumnType::Date if reading.is_midnight() => (">=", reading.civil().map(Stored::Date)),
            ColumnType::Date => (">", reading.civil().map(Stored::Date)),
            _ => (">=", reading.civil().map(Stored::Timestamp)),
        };
        let name = column.sql(|name| self.quote(name));
        match bound.and_then(|bound| self.0.literal(column, &bound)) {
            Some(bound) => format!("({name} {test} {bound} OR {name} IS NULL)"),
            // The cut-off lies before all that the type can hold.
            None => "1 = 1".to_owned(),
        }
    }

    fn hash(&self, fields: &[Field], hashing: &Hashing) -> Option<String> {
        digests::row(self.0.as_ref(), fields, hashing)
    }

    fn known_values(&self, scan: &Scan) -> Option<Scan> {
        known::scan_like(self.0.as_ref(), scan)
    }

    // Without digests no hash is written, and so none of these is asked for.

    fn sum(&self, hashes: &str) -> String {
        (self.0.digests()).map_or_else(String::new, |digests| digests.sum(hashes))
    }

    fn bit_and(&self, hash: &str, mask: u64) -> String {
        (self.0.digests()).map_or_else(String::new, |digests| digests.bit_and(hash, mask))
    }

    fn quotient(&self, dividend: &str, divisor: i128) -> String {
        (self.0.digests()).map_or_else(String::new, |digests| digests.quotient(dividend, divisor))
    }

    fn is_not_true(&self, condition: &str) -> String {
        format!("CASE WHEN {condition} THEN 0 ELSE 1 END = 1")
    }

    fn is_plain_integer(&self, column: &Column) -> bool {
        column.kind == ColumnType::Integer
    }

    fn operand(&self, field: &Field, _: &TableInfo) -> Option<Operand> {
        let column = &field.column;
        let sql = match (KeyForm::of(field), column.kind) {
            _ if !self.0.looks_up(column) => return None,
            (KeyForm::Many, _) | (_, ColumnType::Other | ColumnType::Untyped) => return None,
            (KeyForm::UuidText, _) => {
                format!("replace(lower({}), '-', '')", self.0.read_uuid(column))
            }
            (KeyForm::Single, ColumnType::Text { .. }) => self.read(column),
            (KeyForm::Single, _) => column.sql(|name| self.quote(name)),
        };
        Some(Operand::computed(sql))
    }

    fn lookup_literals(&self, field: &Field, _: &Operand, value: &Value) -> Option<Vec<String>> {
        // Some engines' text holds any bytes.
        let is_broken_text = field.column.kind.is_text()
            && matches!(value, Value::Bytes(bytes) if str::from_utf8(bytes).is_err());
        if is_broken_text || KeyForm::is_impossible_time(field, value) {
            return None;
        }
        let stored = match KeyForm::of(field) {
            // Engines differ in which other letters `lower` changes.
            KeyForm::UuidText if !value.to_string().is_ascii() => return None,
            KeyForm::UuidText => {
                let digits = value.to_string().to_lowercase().replace('-', "");
                Some(Stored::Text(digits))
            }
            _ => stored(&field.column, value),
        };
        let literal = |stored| self.0.literal(&field.column, &stored);
        stored.into_iter().map(literal).collect()
    }

    fn holds(&self, column: &Column, value: &Value) -> Option<String> {
        let (stored, literal) = match column.kind {
            // Engines compare a document by its text, which is not kept here.
            ColumnType::Json => return None,
            ColumnType::Text { .. } | ColumnType::Other => (
                self.0.uncollated(&self.read(column)),
                self.0.text(&value.to_string()),
            ),
            _ => (
                column.sql(|name| self.quote(name)),
                self.literal(column, value)?,
            ),
        };
        let is_nan = matches!(value, Value::Float64(it) if it.is_nan());
        let nan_test = self.0.is_nan(&stored).filter(|_| is_nan);
        nan_test.or_else(|| Some(format!("{stored} = {literal}")))
    }

    fn identity(&self, field: &Field) -> Option<String> {
        digests::identity(self.0.as_ref(), field).filter(|_| self.0.joins())
    }

    fn joins_by_hash(&self) -> bool {
        true
    }

    fn same(&self, _: &Field, a: &str, b: &str) -> String {
        format!("{a} = {b}")
    }

    fn trial(&self, query: &str) -> String {
        self.0.trial(query)
    }

    fn creates_tables(&self) -> bool {
        self.0.creates_tables()
    }

    fn explain(&self, query: &str) -> String {
        self.0.explain(query)
    }

    fn scripting(&self) -> Option<Scripting> {
        let escapes = self.0.text(r"\").contains(r"\\");
        Some(Scripting {
            grammar: if escapes {
                Grammar::MySql
            } else {
                Grammar::Standard
            },
            ..Scripting::plain(self.0.begin_edits()?)
        })
    }

    fn one_row_where(&self, table: &TableInfo, condition: &str) -> Option<String> {
        let (id, reference) = (self.0.row_id()?, &table.reference);
        let is_hidden = (table.columns.iter()).any(|column| column.name.eq_ignore_ascii_case(id));
        (!table.is_derived && !is_hidden)
            .then(|| format!("{id} = (SELECT min({id}) FROM {reference} WHERE {condition})"))
    }
}
