//! An expression: its SQL, and what that says.

use super::reader::read;
use super::term::Term;
use super::tokens::{Grammar, Kind, Token, bracketed, tokens, written};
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
    pub(crate) fn conjuncts(sql: &str, grammar: Grammar, table: &TableInfo) -> Vec<Self> {
        let tokens = tokens(sql, grammar);
        let (mut open, mut parts) = (vec![&tokens[..]], Vec::new());
        while let Some(part) = open.pop() {
            let is_outer = |it: &Token, words| it.depth == part[0].depth && it.is(words);
            let has = |words| part.iter().any(|it| is_outer(it, words));
            match bracketed(part) {
                (inside @ [first, ..], []) if part[0].is("(") && !first.is("select with") => {
                    open.push(inside)
                }
                _ if has("and") && !has("or xor || between") => {
                    open.extend(part.rsplit(|it| is_outer(it, "and")));
                }
                _ => parts.push(Self::of(part, table)),
            }
        }
        parts
    }

    /// The SQL of the constant, if it says no more than that a column equals one.
    pub(crate) fn pinned_value(&self, grammar: Grammar) -> Option<&str> {
        match &tokens(&self.sql, grammar)[..] {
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
