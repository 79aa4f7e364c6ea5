//! What an expression says, without what each engine adds or rewrites when it prints one.

use super::claim::Claim;
use super::tokens::{Kind, Quoting, Token, bracketed, tokens, written};
use crate::connect::TableInfo;

const CLOCKS: &str = "now current_timestamp localtimestamp transaction_timestamp statement_timestamp \
    clock_timestamp utc_timestamp sysdate current_date curdate get_current_timestamp";

/// The functions that every engine has, each under all its names.
const SHARED_FUNCTIONS: [&str; 7] = [
    "lower lcase",
    "upper ucase",
    "length char_length character_length octet_length",
    "trim btrim",
    "coalesce ifnull",
    "substr substring",
    "abs",
];

#[derive(Clone, Debug)]
pub(crate) struct Terms {
    pub sql: String,
    pub items: Vec<Item>,
    /// What it says as a condition.
    pub claim: Claim,
}

/// Brackets and casts are none.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Item {
    Column(String),
    /// A number is in its shortest form, after its sign. The time of day is `now`.
    Constant(String),
    Sign(String),
    Function(&'static str),
    /// Any other function or keyword, for which another engine may have its own.
    Own(String),
}

impl Terms {
    pub(super) fn of(tokens: &[Token], table: &TableInfo) -> Self {
        let bare = without_casts(tokens);
        Self {
            sql: written(tokens).to_owned(),
            items: items(&bare, table),
            claim: Claim::of(&bare, table),
        }
    }

    /// The parts of a user's condition that must all hold.
    pub(crate) fn conjuncts(sql: &str, table: &TableInfo) -> Vec<Self> {
        let tokens = tokens(sql, Quoting::Standard);
        let is_outer = |it: &Token, words| it.depth == 0 && it.is(words);
        let is_whole = tokens.iter().any(|it| is_outer(it, "or xor | between"));
        let parts = tokens.split(|it| !is_whole && is_outer(it, "and"));
        parts.map(|part| Self::of(part, table)).collect()
    }

    /// The SQL of the constant, if it says no more than that a column equals one.
    pub(crate) fn pinned_value(&self) -> Option<&str> {
        match &tokens(&self.sql, Quoting::Standard)[..] {
            [_, sign, value] if sign.is("=") && matches!(value.kind, Kind::Number | Kind::Text) => {
                Some(written(std::slice::from_ref(value)))
            }
            _ => None,
        }
    }

    pub(crate) fn columns(&self) -> Vec<String> {
        let mut columns = Vec::new();
        for item in &self.items {
            if let Item::Column(name) = item
                && !columns.contains(name)
            {
                columns.push(name.clone());
            }
        }
        columns
    }

    pub(crate) fn constants(&self) -> Vec<&str> {
        let constants = self.items.iter().filter_map(|item| match item {
            Item::Constant(text) => Some(text.as_str()),
            _ => None,
        });
        constants.collect()
    }

    pub(crate) fn is_constant(&self) -> bool {
        (self.items.iter()).all(|it| matches!(it, Item::Constant(_) | Item::Sign(_)))
    }
}

/// The tokens hold no casts.
pub(super) fn items(tokens: &[Token], table: &TableInfo) -> Vec<Item> {
    let mut items = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        let is_called = tokens.get(at + 1).is_some_and(|it| it.is("("));
        match token.kind {
            Kind::Number if at > 1 && tokens[at - 1].is("(") && tokens[at - 2].is(CLOCKS) => {}
            Kind::Number | Kind::Text => match token.text.parse::<f64>() {
                Ok(number) if number.is_finite() && !has_leading_zero(&token.text) => {
                    items.extend((number < 0.0).then(|| Item::Sign("-".to_owned())));
                    items.push(Item::Constant(number.abs().to_string()));
                }
                _ => {
                    let text = token
                        .text
                        .trim_end_matches("+00")
                        .trim_end_matches(" 00:00:00");
                    let is_time = text.matches(':').count() == 2;
                    let text = text.strip_suffix(":00").filter(|_| is_time).unwrap_or(text);
                    items.push(Item::Constant(text.to_owned()));
                }
            },
            Kind::Sign if token.is("( ) [ ] , .") => {}
            Kind::Sign => items.push(Item::Sign(token.text.clone())),
            _ if token.is("true false") => {
                items.push(Item::Constant(u8::from(token.is("true")).to_string()))
            }
            _ if token.is(CLOCKS) => items.push(Item::Constant("now".to_owned())),
            _ if token.is("mod") => items.push(Item::Sign("%".to_owned())),
            _ if token.is("and or not") => items.push(Item::Sign(token.text.to_lowercase())),
            _ if token.is("in when then else case end null") => {}
            _ => {
                let word = token.text.to_lowercase();
                let shared = SHARED_FUNCTIONS
                    .into_iter()
                    .find(|it| it.split(' ').any(|it| it == word));
                items.extend(match column(token, table).filter(|_| !is_called) {
                    Some(name) => Some(Item::Column(name)),
                    None if is_called && shared.is_some() => shared.map(Item::Function),
                    // MySQL puts a character set before each text.
                    None => (!word.starts_with('_')).then_some(Item::Own(word)),
                });
            }
        }
    }
    items
}

/// `'01'` is a code, where `'-1'` is how PostgreSQL prints a number.
fn has_leading_zero(text: &str) -> bool {
    text.strip_prefix('0')
        .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

/// The table's column that a token names.
pub(super) fn column(token: &Token, table: &TableInfo) -> Option<String> {
    let alike = || (table.columns.iter()).find(|it| it.name.eq_ignore_ascii_case(&token.text));
    let found = table.column(&token.text).or_else(alike);
    found
        .filter(|_| token.kind != Kind::Sign)
        .map(|it| it.name.clone())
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
