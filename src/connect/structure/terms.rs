//! What an expression says, without what each engine adds or rewrites when it prints one.

use std::collections::BTreeSet;

use super::tokens::{Kind, Token, bracketed, written};
use crate::connect::TableInfo;

const CLOCKS: &str = "now current_timestamp localtimestamp transaction_timestamp statement_timestamp \
    clock_timestamp utc_timestamp sysdate current_date curdate get_current_timestamp";

/// Engines differ in their functions, brackets and casts. Columns, constants and comparisons carry over.
#[derive(Clone, Debug, Default)]
pub(crate) struct Terms {
    pub sql: String,
    pub columns: Vec<String>,
    /// A number is in its shortest form and has no sign. The time of day is `now`.
    pub constants: BTreeSet<String>,
    pub comparisons: BTreeSet<&'static str>,
    pub functions: Vec<String>,
    /// It is `COLUMN IS NOT NULL`.
    pub forbids_null: bool,
}

impl Terms {
    pub(super) fn of(tokens: &[Token], table: &TableInfo) -> Self {
        let mut terms = Self {
            sql: written(tokens).to_owned(),
            ..Self::default()
        };
        let tokens = without_casts(tokens);
        for (at, token) in tokens.iter().enumerate() {
            let is_negated = at > 0 && tokens[at - 1].is("not");
            let is_called = tokens.get(at + 1).is_some_and(|it| it.is("("));
            let word = token.text.to_lowercase();
            let comparisons: &[_] = match (token.kind, word.as_str()) {
                (Kind::Sign, "<") => &["<"],
                (Kind::Sign, ">") => &[">"],
                (Kind::Sign, "<=") => &["<="],
                (Kind::Sign, ">=") => &[">="],
                (Kind::Sign, "<>" | "!=") => &["<>"],
                (Kind::Word, "in") if is_negated => &["<>"],
                (Kind::Word, "between") if is_negated => &["<", ">"],
                (Kind::Word, "between") => &["<=", ">="],
                _ => &[],
            };
            terms.comparisons.extend(comparisons);
            match token.kind {
                Kind::Number if at > 1 && tokens[at - 1].is("(") && tokens[at - 2].is(CLOCKS) => {}
                Kind::Number | Kind::Text => _ = terms.constants.insert(constant(&token.text)),
                _ if token.is("true false") => _ = terms.constants.insert(constant(&word)),
                _ if token.is(CLOCKS) => _ = terms.constants.insert("now".to_owned()),
                Kind::Word if is_called => terms.functions.push(word),
                _ => (terms.columns)
                    .extend(column(token, table).filter(|it| !terms.columns.contains(it))),
            }
        }
        let words = Vec::from_iter(tokens.iter().filter(|it| !it.is("( )")));
        terms.forbids_null = matches!(words[..], [_, is, not, null] if is.is("is") && not.is("not") && null.is("null"));
        terms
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

fn constant(text: &str) -> String {
    match text.parse::<f64>() {
        Ok(number) if number.is_finite() => number.abs().to_string(),
        _ => match text.trim_end_matches("+00").trim_end_matches(" 00:00:00") {
            "true" | "t" => "1".to_owned(),
            "false" | "f" => "0".to_owned(),
            text => text.to_owned(),
        },
    }
}

/// Leaves out `::` with the type after it, whose name may be that of a column.
pub(super) fn without_casts<'a>(mut tokens: &[Token<'a>]) -> Vec<Token<'a>> {
    let mut kept = Vec::new();
    while let [first, rest @ ..] = tokens {
        tokens = rest;
        if !first.is("::") {
            kept.push(first.clone());
            continue;
        }
        tokens = rest.get(1..).unwrap_or_default();
        loop {
            tokens = match tokens {
                [dot, _, rest @ ..] if dot.is(".") => rest,
                [word, rest @ ..] if word.is("varying precision with without time zone") => rest,
                [open, close, rest @ ..] if open.is("[") && close.is("]") => rest,
                [open, ..] if open.is("(") => bracketed(tokens).1,
                _ => break,
            };
        }
    }
    kept
}
