//! What an expression says, without what each engine adds or rewrites when it prints one.

use bigdecimal::Signed;

use super::claim::Claim;
use super::plain::{without_needless_brackets, without_needless_casts};
use super::tokens::{Kind, Quoting, Token, tokens, written};
use crate::connect::TableInfo;
use crate::model::Value;

const CLOCKS: &str = "now current_timestamp localtimestamp transaction_timestamp statement_timestamp \
    clock_timestamp utc_timestamp sysdate current_date curdate get_current_timestamp";

/// What one engine writes, and another says by its order alone.
const FILLERS: &str = ", . :: cast as extract both from for array null asc desc";

/// The functions that have several names, each under all of them.
const SHARED_FUNCTIONS: [&str; 8] = [
    "lower lcase",
    "upper ucase",
    "length char_length character_length octet_length",
    "trim btrim",
    "coalesce ifnull",
    "substr substring",
    "ceil ceiling",
    "pow power",
];

#[derive(Clone, Debug)]
pub(crate) struct Terms {
    pub sql: String,
    pub items: Vec<Item>,
    /// What it says as a condition.
    pub claim: Claim,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Item {
    Column(String),
    /// A number is in its shortest form, after its sign. The time of day is `now`.
    Constant(String),
    Sign(String),
    Function(&'static str),
    /// Any other function, keyword or type.
    Own(String),
}

impl Terms {
    pub(super) fn of(tokens: &[Token], table: &TableInfo) -> Self {
        let bare = without_needless_casts(tokens, table);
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

/// The tokens hold no needless casts.
pub(super) fn items(tokens: &[Token], table: &TableInfo) -> Vec<Item> {
    let (tokens, mut items) = (without_needless_brackets(tokens), Vec::new());
    for (at, token) in tokens.iter().enumerate() {
        let follows = |words| at > 0 && tokens[at - 1].is(words);
        let next = tokens.get(at + 1);
        let word = token.text.to_lowercase();
        // MySQL puts a character set or a type before a text.
        let is_prefix = next.is_some_and(|it| it.kind == Kind::Text)
            && token.kind == Kind::Word
            && (word.starts_with('_') || token.is("date time timestamp"));
        match token.kind {
            Kind::Number if follows(CLOCKS) => {}
            Kind::Number | Kind::Text => items.extend(constant(&token.text)),
            _ if follows(":: as") => items.push(Item::Own(word)),
            _ if token.is(FILLERS) || is_prefix => {}
            _ if token.is("else") && next.is_some_and(|it| it.is("null")) => {}
            Kind::Sign => items.push(Item::Sign(word)),
            _ if token.is("and or not case when then else end") => items.push(Item::Sign(word)),
            _ if token.is("true false") => {
                items.push(Item::Constant(u8::from(token.is("true")).to_string()))
            }
            _ if token.is(CLOCKS) => items.push(Item::Constant("now".to_owned())),
            _ if token.is("mod") => items.push(Item::Sign("%".to_owned())),
            _ => {
                let shared = SHARED_FUNCTIONS.into_iter().find(|it| token.is(it));
                items.push(match column(token, table).filter(|_| !token.is_called()) {
                    Some(name) => Item::Column(name),
                    None => shared.map_or(Item::Own(word), Item::Function),
                });
            }
        }
    }
    items
}

/// `'01'` is a code, where `'-1'` is how PostgreSQL prints a number.
fn constant(text: &str) -> Vec<Item> {
    if let Some(number) = Value::spelt_number(text).and_then(|it| it.to_big()) {
        let sign = number.is_negative().then(|| Item::Sign("-".to_owned()));
        let digits = Item::Constant(number.abs().to_plain_string());
        return sign.into_iter().chain([digits]).collect();
    }
    let text = text.trim_end_matches("+00").trim_end_matches(" 00:00:00");
    let is_time = text.matches(':').count() == 2;
    let text = text.strip_suffix(":00").filter(|_| is_time).unwrap_or(text);
    vec![Item::Constant(text.to_owned())]
}

/// The table's column that a token names.
pub(super) fn column(token: &Token, table: &TableInfo) -> Option<String> {
    let alike = || (table.columns.iter()).find(|it| it.name.eq_ignore_ascii_case(&token.text));
    let found = table.column(&token.text).or_else(alike);
    found
        .filter(|_| token.kind != Kind::Sign)
        .map(|it| it.name.clone())
}
