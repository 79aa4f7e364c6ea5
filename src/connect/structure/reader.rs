//! Reads tokens as a [`Term`]. Nothing fails: what it does not know, it keeps as words that follow each other.

use super::sort::Sort;
use super::term::Term;
use super::terms::column;
use super::tokens::{Grammar, Kind, Token, dotted};
use crate::connect::TableInfo;

/// Deeper parts are compared as they are written.
const DEEPEST: usize = 100;
const SEPARATORS: &str = ", from for as both when then else";
const COMPARISONS: &str = "= == <> != < > <= >= <=> is in between like glob regexp rlike";

/// Operators by how tightly they bind, the loosest first. The empty entry stands for all other signs.
/// Only SQLite and MariaDB print an expression without all of its brackets.
const RANKS: [&str; 11] = [
    "or",
    "xor",
    "and",
    COMPARISONS,
    "escape",
    "|",
    "&",
    "",
    "+ -",
    "* / % div mod",
    "|| -> ->> ^",
];
const COMPARISON: usize = 3;
const OTHER_SIGN: usize = 7;
/// Of a cast, and of a word that only follows another.
const TIGHTEST: usize = RANKS.len();

pub(super) fn read(tokens: &[Token], table: &TableInfo) -> Term {
    let mut reader = Reader {
        rest: tokens,
        table,
        depth: 0,
    };
    Term::call("", reader.list(0))
}

fn rank(token: &Token) -> usize {
    match RANKS.iter().position(|it| token.is(it)) {
        _ if token.grammar == Grammar::Sqlite && token.is("| &") => OTHER_SIGN,
        Some(rank) => rank,
        None if token.kind == Kind::Sign && !token.is(":: ( [") => OTHER_SIGN,
        None => TIGHTEST,
    }
}

struct Reader<'a> {
    rest: &'a [Token<'a>],
    table: &'a TableInfo,
    depth: usize,
}

impl<'a> Reader<'a> {
    fn is_at(&self, words: &str) -> bool {
        self.rest.first().is_some_and(|it| it.is(words))
    }

    fn take(&mut self, words: &str) -> bool {
        self.is_at(words) && self.rest.split_off_first().is_some()
    }

    /// Takes the bracket or the `CASE` that comes next, and reads what is in it.
    fn inside(&mut self) -> Self {
        let depth = self.rest.split_off_first().map_or(0, |open| open.depth);
        let length = self.rest.iter().take_while(|it| it.depth > depth).count();
        let rest = self.rest.split_off(..length).unwrap_or_default();
        self.rest.split_off_first();
        Self { rest, ..*self }
    }

    fn list(&mut self, loosest: usize) -> Vec<Term> {
        let mut terms = Vec::new();
        while !self.rest.is_empty() {
            if !self.take(SEPARATORS) && !self.take("in") {
                terms.push(self.expression(loosest));
            }
        }
        terms
    }

    /// Takes an operand, and all operators from this rank on.
    fn expression(&mut self, loosest: usize) -> Term {
        if self.depth > DEEPEST {
            return self.as_written();
        }
        self.depth += 1;
        let mut left = self.operand();
        loop {
            let is_negated =
                matches!(self.rest, [not, next, ..] if not.is("not") && next.is(COMPARISONS));
            let next = self.rest.get(usize::from(is_negated));
            let Some(next) = next.filter(|it| !it.is(SEPARATORS) && rank(it) >= loosest) else {
                break;
            };
            left = match rank(next) {
                _ if left.height > DEEPEST => Term::plain("", vec![left, self.as_written()]),
                TIGHTEST if self.take("asc desc") => left,
                TIGHTEST if self.take("::") => self.cast(left),
                TIGHTEST => Term::plain("", vec![left, self.operand()]),
                _ => {
                    self.rest = &self.rest[1 + usize::from(is_negated)..];
                    let term = self.operation(left, next);
                    if is_negated { term.negated() } else { term }
                }
            };
        }
        self.depth -= 1;
        left
    }

    fn operation(&mut self, left: Term, operator: &Token) -> Term {
        let (name, tighter) = (operator.text.to_lowercase(), rank(operator) + 1);
        match name.as_str() {
            "in" if self.is_at("(") => {
                let values = Term::plain("array", self.inside().list(0));
                Term::call("=", vec![left, Term::plain("any", vec![values])])
            }
            "between" => {
                let low = self.expression(tighter);
                self.take("and");
                Term::call(&name, vec![left, low, self.expression(tighter)])
            }
            "is" => {
                let is_negated = self.take("not") != (self.take("distinct") && self.take("from"));
                let term = Term::call(&name, vec![left, self.expression(tighter)]);
                if is_negated { term.negated() } else { term }
            }
            _ => {
                let args = vec![left, self.expression(tighter)];
                let drops_remainder = name == "/"
                    && matches!(operator.grammar, Grammar::Standard | Grammar::Sqlite)
                    && args.iter().all(|it| it.sort != Sort::Fraction);
                match name.as_str() {
                    _ if drops_remainder => Term::call("div", args),
                    "^" if operator.grammar == Grammar::MySql => Term::call("#", args),
                    _ => Term::call(&name, args),
                }
            }
        }
    }

    fn operand(&mut self) -> Term {
        match self.rest {
            [] => Term::plain("", Vec::new()),
            _ if self.is_at(SEPARATORS) => Term::plain("", Vec::new()),
            _ if self.is_at("( [") => Term::call("", self.inside().list(0)),
            [case, next, ..] if case.is("case") => {
                let name = if next.is("when") { "case" } else { "case of" };
                Term::call(name, self.inside().list(0))
            }
            [first, rest @ ..] if first.is("not") || first.kind == Kind::Sign => {
                self.rest = rest;
                let loosest = if first.is("not") {
                    COMPARISON
                } else {
                    TIGHTEST
                };
                Term::call(&first.text.to_lowercase(), vec![self.expression(loosest)])
            }
            // MySQL puts a character set or a type before a text.
            [prefix, text, rest @ ..]
                if text.kind == Kind::Text
                    && (prefix.is("date time timestamp")
                        || prefix.kind == Kind::Word && prefix.text.starts_with('_')) =>
            {
                self.rest = rest;
                Term::text(&text.text)
            }
            _ => self.name_or_call(),
        }
    }

    fn name_or_call(&mut self) -> Term {
        let Some(token) = self.last_of_dotted() else {
            return Term::plain("", Vec::new());
        };
        let name = token.text.to_lowercase();
        if !(self.is_at("(") || token.is("array") && self.is_at("[")) {
            return self.leaf(token);
        }
        let mut inside = self.inside();
        match name.as_str() {
            "cast" => {
                let value = inside.expression(0);
                inside.take("as");
                inside.cast(value)
            }
            // Its `IN` parts the arguments.
            "position" => Term::call(&name, inside.list(COMPARISON + 1)),
            _ => Term::call(&name, inside.list(0)),
        }
    }

    /// A schema or a table before a name makes no difference.
    fn last_of_dotted(&mut self) -> Option<&'a Token<'a>> {
        let length = (2 * dotted(self.rest).len()).checked_sub(1)?;
        self.rest.split_off(..length)?.last()
    }

    fn leaf(&self, token: &Token) -> Term {
        let column = column(token, self.table).and_then(|name| self.table.column(&name));
        match (token.kind, column) {
            (Kind::Text, _) => Term::text(&token.text),
            (Kind::Number, _) => Term::number(&token.text),
            (_, Some(column)) if !token.is("null true false") => {
                Term::column(&column.name, column.kind)
            }
            // SQLite and MySQL take it for a text.
            (Kind::QuotedName, _) => Term::text(&token.text),
            _ => Term::call(&token.text.to_lowercase(), Vec::new()),
        }
    }

    /// Takes the name of a type.
    fn cast(&mut self, value: Term) -> Term {
        let name = self.last_of_dotted().map(|it| it.text.to_lowercase());
        let mut modifiers = String::new();
        while self.is_at("( [") || self.take("varying precision with without time zone") {
            if self.is_at("( [") {
                modifiers.extend(self.inside().rest.iter().map(|it| it.text.as_str()));
            }
        }
        value.cast(&name.unwrap_or_default(), &modifiers)
    }

    fn as_written(&mut self) -> Term {
        let tokens = std::mem::take(&mut self.rest);
        Term::plain("", tokens.iter().map(|it| self.leaf(it)).collect())
    }
}
