//! An expression without the casts and brackets that change nothing. Each engine prints its own.

use super::terms::column;
use super::tokens::{Kind, Token, bracketed};
use crate::connect::TableInfo;
use crate::model::ColumnType;

pub(super) const COMPARISONS: &str =
    "= == <> != < > <= >= is in between like ~~ !~~ regexp rlike ~ !~";

/// Operators by how tightly they bind, the loosest first. In place of the empty entry stand all other signs.
const RANKS: [&str; 9] = [
    "( ) [ ] , for case when then else end",
    "or",
    "and",
    "not",
    COMPARISONS,
    "",
    "+ -",
    "* / % div mod",
    "||",
];
const OTHER_SIGNS: usize = 5;
const OPERAND: usize = RANKS.len();

fn rank(token: &Token) -> Option<usize> {
    RANKS.iter().position(|it| token.is(it))
}

/// Engines rank their other signs differently, so brackets stay on either side of one.
pub(super) fn without_needless_brackets<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t Token<'a>> {
    let pull = |token: Option<&Token>| token.map_or(0, |it| rank(it).unwrap_or(OPERAND));
    let mut kept = Vec::<&Token>::new();
    // For each open bracket or `CASE`: its place in `kept`, and the loosest rank in it.
    let mut open = Vec::<(usize, usize)>::new();
    for (at, token) in tokens.iter().enumerate() {
        let closed = open.pop_if(|(start, _)| kept[*start].depth == token.depth);
        let mut loosest = OPERAND;
        if let Some((start, inside)) = closed {
            let (before, after) = (kept[..start].last().copied(), tokens.get(at + 1));
            let binds_anyway = pull(before) < inside && pull(after) <= inside;
            if token.is(")") && (inside == OPERAND || binds_anyway) {
                kept.remove(start);
                loosest = inside;
            } else {
                kept.push(token);
            }
        } else {
            let is_negation = token.is("-") && kept.last().is_some_and(|it| it.is("("));
            if token.is("( [ case") {
                open.push((kept.len(), OPERAND));
            } else if !is_negation {
                let other = (token.kind == Kind::Sign).then_some(OTHER_SIGNS);
                loosest = rank(token).or(other).unwrap_or(OPERAND);
            }
            kept.push(token);
        }
        if let Some((_, inside)) = open.last_mut() {
            *inside = loosest.min(*inside);
        }
    }
    kept
}

pub(super) fn without_needless_casts<'a>(
    mut tokens: &[Token<'a>],
    table: &TableInfo,
) -> Vec<Token<'a>> {
    let mut kept = Vec::<Token>::new();
    while let [first, rest @ ..] = tokens {
        if !first.is("::") {
            kept.push(first.clone());
            tokens = rest;
            continue;
        }
        let after = after_type(rest);
        let cast = &tokens[..tokens.len() - after.len()];
        let start = (kept.iter()).rposition(|it| it.depth == first.depth && !it.is(") ] end"));
        let is_divided = after.first().is_some_and(|it| it.is("/"));
        if changes_value(&kept[start.unwrap_or(0)..], &cast[1..], is_divided, table) {
            kept.extend_from_slice(cast);
        }
        tokens = after;
    }
    kept
}

/// What follows the type that the tokens start with.
fn after_type<'t, 'a>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let mut tokens = tokens.get(1..).unwrap_or_default();
    loop {
        tokens = match tokens {
            [dot, _, rest @ ..] if dot.is(".") => rest,
            [word, rest @ ..] if word.is("varying precision with without time zone") => rest,
            [open, close, rest @ ..] if open.is("[") && close.is("]") => rest,
            [open, ..] if open.is("(") => bracketed(tokens).1,
            _ => return tokens,
        };
    }
}

/// PostgreSQL casts each constant, and widens a value to what its operator takes.
fn changes_value(operand: &[Token], to: &[Token], is_divided: bool, table: &TableInfo) -> bool {
    let mut names = operand.iter().filter(|it| it.kind != Kind::Text);
    let kind = names.find_map(|it| Some(table.column(&column(it, table)?)?.kind));
    let (Some(kind), Some(name)) = (kind, to.first()) else {
        return false;
    };
    let is_lone = operand.iter().filter(|it| !it.is("( )")).count() == 1;
    let kind = is_lone.then_some(kind);
    let is_integer = kind == Some(ColumnType::Integer);
    let widens = match name.text.to_lowercase().as_str() {
        "text" | "character" | "varchar" | "bpchar" | "citext" => {
            !kind.is_some_and(|it| it.is_number() || it.is_temporal())
        }
        "numeric" | "double" => {
            kind.is_none_or(ColumnType::is_number) && !(is_integer && is_divided)
        }
        "smallint" | "integer" | "bigint" => is_integer,
        "timestamp" => kind.is_none_or(ColumnType::is_point_in_time),
        "date" => kind == Some(ColumnType::Date),
        _ => false,
    };
    !widens || to.iter().any(|it| it.is("("))
}
