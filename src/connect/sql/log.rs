//! A change log as the table that it stands for: each key's latest row.

use super::KeyForm;
use super::lookup::{any_of, operand, shares_key};
use super::rewrite::for_checksums;
use super::statements::{Statements, filtered, list};
use crate::connect::Field;
use crate::model::Column;

impl Statements<'_> {
    /// What can follow `FROM`. Only the keys that pass `key_tests` are ranked, so an index on the key spares the rest.
    ///
    /// A key's latest row can be in the `window` only if one of its rows is.
    pub(super) fn latest(&self, key_tests: &[String], window: Option<&String>) -> String {
        let (table, names) = (&self.scan.table, self.column_names());
        let with = |test: String| filtered(&table.reference, &[key_tests, &[test]].concat());
        let is_findable = |field| operand(self.dialect, field, table).is_some();
        let entries = match window.filter(|_| self.scan.key().iter().all(is_findable)) {
            None => filtered(&table.reference, key_tests),
            Some(window) => {
                let tests = [key_tests, std::slice::from_ref(window)].concat();
                let recent = with(shares_key(self.dialect, self.scan, &tests));
                // No server finds a NULL among others.
                match self.null_key_tests() {
                    tests if tests.is_empty() => recent,
                    tests => format!(
                        "(SELECT {names} FROM {recent} UNION ALL SELECT {names} FROM {}) AS rowdrift_recent",
                        with(any_of(&tests))
                    ),
                }
            }
        };
        let key = list(self.scan.key().iter().map(|field| self.exact(field)));
        let order = list(
            table
                .latest_by
                .iter()
                .map(|column| self.latest_first(column)),
        );
        // Users' filters may name their table.
        let alias = table.alias.as_deref().unwrap_or("rowdrift_latest");
        // Rows that tie all stay, so that no verdict rests on which of them the server happens to take.
        format!(
            "(SELECT {names} FROM (SELECT {names}, rank() OVER (PARTITION BY {key} ORDER BY {order}) AS rowdrift_rank \
             FROM {entries}) AS rowdrift_ranked WHERE rowdrift_rank = 1) AS {alias}"
        )
    }

    /// For text, this is right only in the forms of [`crate::model::LogOrder`].
    fn latest_first(&self, column: &Column) -> String {
        let value = column.sql(|name| self.dialect.quote(name));
        let nulls_last = format!("CASE WHEN {value} IS NULL THEN 1 ELSE 0 END");
        if !column.may_order_by_text() {
            return format!("{nulls_last}, {value} DESC");
        }
        let (text, length) = (self.text(column), self.dialect.functions().length);
        let is_number = match column.loose {
            true => format!("typeof({value}) <> 'text' OR "),
            false => String::new(),
        };
        format!(
            "{nulls_last}, CASE WHEN {is_number}{text} LIKE '%-%' OR {text} LIKE '%.%' THEN 0 ELSE {length}({text}) END DESC, \
             CASE WHEN {text} LIKE '____-__-__%' THEN replace(replace({text}, 'T', ' '), 'Z', '') ELSE {text} END DESC"
        )
    }

    pub(super) fn text(&self, column: &Column) -> String {
        let read = self.dialect.read(column);
        (self.dialect.functions().plain_text)(column, &read).unwrap_or(read)
    }

    /// A collation must not make one key of `ann` and `ANN`, but a UUID is one key however it is written.
    pub(super) fn exact(&self, field: &Field) -> String {
        if let KeyForm::UuidText = KeyForm::of(field) {
            return format!("replace(lower({}), '-', '')", self.text(&field.column));
        }
        let column = &field.column;
        if !(column.kind.is_textual() || column.loose && !column.kind.is_number()) {
            return self.dialect.read(column);
        }
        let plain = Field::plain(column.clone());
        let identity = self.identity(field).or_else(|_| self.identity(&plain));
        // ClickHouse has no identities, and needs none, since it compares text by its bytes.
        identity.unwrap_or_else(|_| {
            let edited = for_checksums(self.dialect, &plain);
            self.dialect.read(&edited.unwrap_or(plain).column)
        })
    }
}
