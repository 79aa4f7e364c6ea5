//! An expression: its SQL, and what that says.

use super::reader::read;
use super::term::Term;
use super::tokens::{Kind, Syntax, Token, tokens, written};
use crate::connect::TableInfo;

#[derive(Clone, Debug)]
pub(crate) struct Terms {
    pub sql: String,
    pub value: Term,
    /// What it says as a condition.
    pub claim: Term,
}

impl Terms {
    pub(super) fn of(tokens: &[Token], table: &TableInfo) -> Self {
        let value = read(tokens, table);
        Self {
            sql: written(tokens).to_owned(),
            claim: value.clone().claim(),
            value,
        }
    }

    /// The parts of a user's condition that must all hold.
    pub(crate) fn conjuncts(sql: &str, table: &TableInfo) -> Vec<Self> {
        let tokens = tokens(sql, Syntax::Standard);
        let is_outer = |it: &Token, words| it.depth == 0 && it.is(words);
        let is_whole = tokens.iter().any(|it| is_outer(it, "or xor || between"));
        let parts = tokens.split(|it| !is_whole && is_outer(it, "and"));
        parts.map(|part| Self::of(part, table)).collect()
    }

    /// The SQL of the constant, if it says no more than that a column equals one.
    pub(crate) fn pinned_value(&self) -> Option<&str> {
        match &tokens(&self.sql, Syntax::Standard)[..] {
            [_, sign, value] if sign.is("=") && matches!(value.kind, Kind::Number | Kind::Text) => {
                Some(written(std::slice::from_ref(value)))
            }
            _ => None,
        }
    }

    pub(crate) fn columns(&self) -> Vec<String> {
        let mut columns = Vec::<String>::new();
        for name in self.value.walk().filter_map(Term::as_column) {
            if columns.iter().all(|it| it != name) {
                columns.push(name.to_owned());
            }
        }
        columns
    }

    pub(crate) fn constants(&self) -> Vec<&str> {
        self.value.walk().filter_map(Term::as_constant).collect()
    }

    pub(crate) fn is_constant(&self) -> bool {
        self.value.is_constant()
    }
}

/// The table's column that a token names.
pub(super) fn column(token: &Token, table: &TableInfo) -> Option<String> {
    let alike = || (table.columns.iter()).find(|it| it.name.eq_ignore_ascii_case(&token.text));
    let found = table.column(&token.text).or_else(alike);
    found
        .filter(|_| token.kind != Kind::Sign)
        .map(|it| it.name.clone())
}
