//! SQLite's SQL: names, literals and filters.

use chrono_tz::Tz;

use super::Sqlite;
use crate::connect::sql::{Dialect, Operand, Scripting, Stored};
use crate::connect::{Field, Hashing, Slice, TableInfo};
use crate::model::{Column, ColumnType, Result, Timestamp, Value, format_time};

pub(super) const ROW_ID: &str = "_rowid_";

/// Backticks, because a name in double quotes that matches no column is taken for a string.
pub(super) fn quote(identifier: &str) -> String {
    format!("`{}`", identifier.replace('`', "``"))
}

pub(super) fn text(text: &str) -> String {
    // A NUL would end the statement, and the shell drops a carriage return.
    format!("'{}'", text.replace('\'', "''"))
        .replace('\0', "' || char(0) || '")
        .replace('\r', "' || char(13) || '")
}

fn blob(bytes: &[u8]) -> String {
    format!("x'{}'", hex::encode(bytes))
}

impl Dialect for Sqlite {
    fn quote(&self, identifier: &str) -> String {
        quote(identifier)
    }

    fn literal(&self, column: &Column, value: &Value) -> Option<String> {
        Some(match (Stored::new(column, value), value) {
            (Some(Stored::Null), _) => "NULL".to_owned(),
            // Older versions misread some floats in their shortest form.
            (Some(Stored::Number(_)), Value::Float64(number)) => format!("{number:.17e}"),
            (Some(Stored::Number(digits)), _) => digits,
            (Some(Stored::NotFinite(word)), _) if word.ends_with("Infinity") => {
                word.replace("Infinity", "9e999")
            }
            (Some(Stored::NotFinite(content) | Stored::Text(content)), _) => text(&content),
            (Some(Stored::Bytes(bytes)), _) => blob(&bytes),
            (Some(Stored::Date(civil)), _) => text(&civil.date()),
            (Some(Stored::Timestamp(civil)), _) => text(&civil.date_time()),
            (Some(Stored::Time(nanos)), _) => text(&format_time(nanos)),
            // Any column can hold any value.
            (None, Value::Bytes(bytes)) => blob(bytes),
            (None, Value::Int(number)) => number.to_string(),
            (None, _) => text(&value.to_string()),
        })
    }

    fn read(&self, column: &Column) -> String {
        column.sql(quote)
    }

    fn updated_since(&self, column: &Column, cutoff: Timestamp) -> String {
        let name = column.sql(quote);
        let in_utc = Column {
            zone: Tz::UTC,
            ..column.clone()
        };
        let [local, utc] = [column, &in_utc].map(|column| Stored::cutoff(column, cutoff));
        let mut cutoff = text(&utc);
        if local != utc {
            cutoff = format!(
                "CASE WHEN {name} GLOB '*:*[Zz+-]*' THEN {cutoff} ELSE {} END",
                text(&local)
            );
        }
        // What is not a time has no age, and so is never too old.
        format!(
            "(typeof({name}) <> 'text' OR coalesce(julianday({name}) >= julianday({cutoff}), 1))"
        )
    }

    fn hash(&self, _fields: &[Field], _hashing: &Hashing) -> Option<String> {
        None
    }

    fn is_plain_integer(&self, column: &Column) -> bool {
        !column.loose
    }

    fn operand(&self, field: &Field, _table: &TableInfo) -> Option<Operand> {
        // Other types can be stored in more ways than can be listed.
        let listable = match field.conversion.as_ref().map(|conversion| conversion.into) {
            _ if field.column.kind == (ColumnType::Text { padded: true }) => false,
            None | Some(ColumnType::Integer | ColumnType::Binary | ColumnType::Text { .. }) => true,
            Some(_) => false,
        };
        listable.then(|| Operand::bare(field.column.sql(quote)))
    }

    fn lookup_literals(
        &self,
        field: &Field,
        _operand: &Operand,
        value: &Value,
    ) -> Option<Vec<String>> {
        let content = match value {
            Value::Int(number) if !field.column.loose => return Some(vec![number.to_string()]),
            _ if !field.column.loose => return Some(Vec::new()),
            Value::Int(_) | Value::Text(_) => value.to_string(),
            Value::Bytes(bytes) => match str::from_utf8(bytes) {
                Ok(content) => content.to_owned(),
                Err(_) => return Some(vec![blob(bytes), format!("CAST({} AS TEXT)", blob(bytes))]),
            },
            _ => return None,
        };
        let mut spellings = vec![text(&content), blob(content.as_bytes())];
        match (content.parse::<i64>(), content.parse::<f64>()) {
            (Ok(number), _) => spellings.push(number.to_string()),
            // It may be stored as a REAL, which no literal is sure to match.
            (_, Ok(_)) if !field.column.kind.is_text() => return None,
            _ => {}
        }
        Some(spellings)
    }

    fn holds(&self, column: &Column, value: &Value) -> Option<String> {
        let untyped = Column {
            kind: ColumnType::Untyped,
            ..column.clone()
        };
        let (name, literal) = (column.sql(quote), self.literal(&untyped, value)?);
        Some(match (column.kind, value) {
            (ColumnType::Text { padded: true }, Value::Text(_)) => {
                format!("{name} = ({literal}) COLLATE RTRIM")
            }
            (_, Value::Text(_)) => format!("{name} = ({literal}) COLLATE BINARY"),
            // Text that is not UTF-8 is read as its bytes.
            (_, Value::Bytes(bytes)) if str::from_utf8(bytes).is_err() => {
                format!("{name} IN ({literal}, CAST({literal} AS TEXT))")
            }
            _ => format!("{name} = {literal}"),
        })
    }

    fn narrows(&self, column: &Column, value: &Value) -> Option<String> {
        let is_padded = column.kind == ColumnType::Text { padded: true };
        match value {
            Value::Text(content) if !is_padded => {
                Some(format!("{} = {}", column.sql(quote), text(content)))
            }
            _ => None,
        }
    }

    fn identity(&self, field: &Field) -> Option<String> {
        let name = field.column.sql(quote);
        let text = if field.column.kind == (ColumnType::Text { padded: true }) {
            format!("rtrim({name}, ' ')")
        } else {
            name.clone()
        };
        field.spelling.alike.then(|| {
            format!(
                "CASE typeof({name}) WHEN 'text' THEN 't' || hex({text}) ELSE quote({name}) END"
            )
        })
    }

    fn same(&self, _field: &Field, a: &str, b: &str) -> String {
        format!("{a} IS {b}")
    }

    fn slice_conditions(&self, _table: &TableInfo, slice: &Slice) -> Result<Vec<String>> {
        let after = Slice::page(&slice.after).map(|id| format!("{ROW_ID} > {id}"));
        let up_to = Slice::page(&slice.up_to).map(|id| format!("{ROW_ID} <= {id}"));
        Ok(after.into_iter().chain(up_to).collect())
    }

    fn explain(&self, query: &str) -> String {
        format!("EXPLAIN QUERY PLAN {query}")
    }

    fn one_row_where(&self, table: &TableInfo, condition: &str) -> Option<String> {
        table.storage.map(|_| {
            format!(
                "{ROW_ID} = (SELECT {ROW_ID} FROM {} WHERE {condition} LIMIT 1)",
                table.reference
            )
        })
    }

    fn scripting(&self) -> Option<Scripting> {
        Some(super::repair::SCRIPTING)
    }
}
