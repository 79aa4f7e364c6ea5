//! What a table declares beyond its columns: keys, constraints, defaults and counters.
//!
//! It is read from `CREATE` statements. SQLite keeps checks nowhere else, and MySQL's `information_schema` hides
//! constraints from an account that may only read.

mod reader;
mod sort;
mod term;
mod terms;
mod ties;
mod tokens;

use std::collections::BTreeSet;

use super::TableInfo;
use crate::model::ColumnType;
use terms::column;
use tokens::{Kind, Token, bracketed, dotted, listed, tokens};

pub(crate) use term::Term;
pub(crate) use terms::Terms;
pub(crate) use ties::{Reference, Ties};
pub(crate) use tokens::Grammar;

/// The words at which a column's default ends.
const CLAUSES: &str = "not null primary unique check references constraint collate on comment generated auto_increment invisible";

#[derive(Debug, Default)]
pub(crate) struct Structure {
    pub keys: Vec<Key>,
    pub foreign_keys: Vec<ForeignKey>,
    pub checks: Vec<Terms>,
    /// By column.
    pub defaults: Vec<(String, Terms)>,
    pub counters: Vec<Counter>,
    /// The columns that the server sets to the time of each update.
    pub stamped: Vec<String>,
    /// The columns that SQLite is told to compare without case.
    pub caseless: Vec<String>,
    /// A crash or a restart empties it.
    pub is_volatile: bool,
    /// A write to it cannot be undone.
    pub lacks_rollback: bool,
    pub is_partitioned: bool,
    pub partitions: Vec<Partition>,
}

#[derive(Debug)]
pub(crate) struct Partition {
    pub name: String,
    /// The text of a [`super::Relation::Listed`] that means it.
    pub written: String,
    /// Those of the partitions that it lies in, and then its own.
    pub bounds: Vec<String>,
    /// It has a constraint that it does not inherit.
    pub declares_more: bool,
}

/// An index, or a constraint that needs one.
#[derive(Debug, Default)]
pub(crate) struct Key {
    pub is_primary: bool,
    pub is_unique: bool,
    /// NULL cannot repeat in it either.
    pub has_one_null: bool,
    pub columns: Vec<String>,
    /// Set if it is on expressions of those columns.
    pub expressions: Option<Terms>,
    /// The SQL of what it compares, unless that is its columns as they are.
    pub parts: Vec<String>,
    /// Set if it covers only some rows.
    pub condition: Option<Terms>,
    pub deferral: Deferral,
}

/// How long a transaction may break a constraint. One that relies on a deferral fails without it.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub(crate) enum Deferral {
    #[default]
    Never,
    OnRequest,
    Always,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ForeignKey {
    pub columns: Vec<String>,
    /// The schema and the name of the table that it refers to.
    pub parent: [String; 2],
    pub parent_columns: Vec<String>,
    /// Such as `ON DELETE CASCADE`, without those that only refuse.
    pub actions: Vec<String>,
    /// It refuses a row in which only some of its columns are NULL.
    pub matches_fully: bool,
    pub deferral: Deferral,
    /// It refuses at once, whatever its deferral.
    pub restricts: bool,
}

/// A column that numbers new rows.
#[derive(Debug)]
pub(crate) struct Counter {
    pub column: String,
    /// The parts of its sequence's name. Without one, the engine keeps it beyond every row.
    pub sequence: Option<Vec<String>>,
    /// SQLite numbers every integer primary key, also one that the application always fills in.
    pub is_asked_for: bool,
}

/// Where a sequence stands.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Position {
    pub next: i128,
    pub descends: bool,
    /// It starts over at its end.
    pub cycles: bool,
    /// It has reached its end.
    pub is_spent: bool,
}

impl Structure {
    /// For an engine that shows no statements.
    pub(super) fn described(table: &TableInfo) -> Self {
        let key = |columns: &Vec<String>, is_primary, is_unique| Key {
            is_primary,
            is_unique,
            columns: columns.clone(),
            ..Key::default()
        };
        let indexes = (table.indexes.iter()).map(|it| key(&it.columns, it.primary, it.unique));
        let declared =
            (!table.declared_key.is_empty()).then(|| key(&table.declared_key, true, true));
        Self {
            keys: indexes.chain(declared).collect(),
            ..Self::default()
        }
    }

    /// Reads any number of `CREATE TABLE` and `CREATE INDEX` statements about one table.
    pub(super) fn parse(statements: &[&str], grammar: Grammar, table: &TableInfo) -> Self {
        let mut structure = Self::default();
        for statement in statements {
            let tokens = tokens(statement, grammar);
            let (inside, after) = bracketed(&tokens);
            let caseless = listed(inside).filter(|part| part.iter().any(|it| it.is("nocase")));
            structure
                .caseless
                .extend(caseless.filter_map(|part| column(&part[0], table)));
            if tokens.iter().take(3).any(|it| it.is("index")) {
                let condition = after.iter().position(|it| it.is("where"));
                structure.keys.push(Key {
                    is_unique: tokens[1..].first().is_some_and(|it| it.is("unique")),
                    has_one_null: after[..condition.unwrap_or(after.len())]
                        .iter()
                        .any(|it| it.is("distinct")),
                    condition: condition.map(|at| Terms::of(&after[at + 1..], table)),
                    deferral: Deferral::of(after),
                    ..Key::on(inside, table)
                });
            } else {
                let has_engine = |names| {
                    after
                        .windows(3)
                        .any(|it| it[0].is("engine") && it[2].is(names))
                };
                structure.is_volatile |= has_engine("memory blackhole");
                structure.lacks_rollback |= has_engine("memory myisam mrg_myisam aria archive csv");
                structure.add_partitions(after);
                listed(inside).for_each(|element| structure.add(element, grammar, table));
            }
        }
        let row_ids = (table.columns.iter()).filter(|it| grammar == Grammar::Sqlite && !it.loose);
        structure.counters.extend(row_ids.map(|it| Counter {
            column: it.name.clone(),
            sequence: None,
            is_asked_for: false,
        }));
        structure
    }

    /// Takes in a column's definition, or a constraint of the table.
    fn add(&mut self, element: &[Token], grammar: Grammar, table: &TableInfo) {
        let first = &element[0];
        if grammar == Grammar::MySql && first.is("key fulltext spatial vector") {
            return self.keys.push(Key::on(bracketed(element).0, table));
        }
        let is_constraint = first.is("constraint primary unique foreign check")
            || first.is("exclude") && element.get(1).is_some_and(|it| it.is("using"));
        let own = column(first, table).filter(|_| !is_constraint);
        let is_outer = |it: &Token| it.depth == first.depth;
        let follows = |words: [&str; 2]| {
            let mut pairs = element.windows(2).filter(|it| is_outer(&it[0]));
            pairs.any(|it| it[0].is(words[0]) && it[1].is(words[1]))
        };
        if follows(["not", "enforced"]) {
            return;
        }
        let clauses = element.iter().enumerate().skip(usize::from(!is_constraint));
        for (at, word) in clauses.filter(|(_, it)| is_outer(it) && it.kind == Kind::Word) {
            let rest = &element[at + 1..];
            let key = || match &own {
                Some(_) => Key::on(&element[..1], table),
                None => Key::on(bracketed(element).0, table),
            };
            match word.text.to_lowercase().as_str() {
                word @ ("primary" | "unique") => self.keys.push(Key {
                    is_primary: word == "primary",
                    is_unique: true,
                    deferral: Deferral::of(if own.is_some() { &[] } else { rest }),
                    ..key()
                }),
                "references" => {
                    (self.foreign_keys).push(ForeignKey::new(key().columns, rest, grammar, table))
                }
                "check" => self.checks.push(Terms::of(bracketed(rest).0, table)),
                "exclude" => self.checks.push(Terms::of(&element[at..], table)),
                "auto_increment" | "autoincrement" => self.add_counter(own.clone(), None),
                "update" if grammar == Grammar::MySql => self.stamped.extend(own.clone()),
                "default" if own.is_some() && !element[at - 1].is("set") => {
                    let ends = |it: &Token| is_outer(it) && it.is(CLAUSES);
                    let value = &rest[..rest.iter().position(ends).unwrap_or(rest.len())];
                    self.add_default(own.clone().unwrap_or_default(), value, table);
                }
                _ => {}
            }
        }
    }

    /// From what follows the columns in MySQL: `PARTITION p0 VALUES LESS THAN (2021)`.
    fn add_partitions(&mut self, tokens: &[Token]) {
        for at in 0..tokens.len() {
            if let [partition, name, values, rest @ ..] = &tokens[at..]
                && partition.is("partition")
                && values.is("values")
            {
                let list = bracketed(
                    &rest[..rest
                        .iter()
                        .position(|it| it.is("engine"))
                        .unwrap_or(rest.len())],
                )
                .0;
                let is_last = list.iter().all(|it| it.is("maxvalue ,"));
                self.is_partitioned = true;
                self.partitions.push(Partition {
                    name: name.text.clone(),
                    written: String::new(),
                    bounds: vec![
                        if is_last {
                            Partition::DEFAULT
                        } else {
                            tokens::written(list)
                        }
                        .to_owned(),
                    ],
                    declares_more: false,
                });
            }
        }
    }

    fn add_counter(&mut self, column: Option<String>, sequence: Option<Vec<String>>) {
        self.counters.extend(column.map(|column| Counter {
            column,
            sequence,
            is_asked_for: true,
        }));
    }

    fn add_default(&mut self, column: String, value: &[Token], table: &TableInfo) {
        let mut terms = Terms::of(value, table);
        let kind = table.column(&column).map(|it| it.kind);
        let is_number = kind.is_some_and(ColumnType::is_number);
        // A name that is worked out is not known.
        let is_numbered = is_number && terms.value.is("nextval") && terms.value.height == 1;
        let mut bare = Vec::from_iter(value.iter().filter(|it| !it.is("( )")).cloned());
        bare.truncate(bare.iter().position(|it| it.is("::")).unwrap_or(bare.len()));
        match &bare[..] {
            _ if value.is_empty() || terms.value.is("null") => {}
            [_, name] if is_numbered && name.kind == Kind::Text => {
                let name = dotted(&tokens(&name.text, Grammar::Standard));
                self.add_counter(Some(column), Some(name));
            }
            [_, name @ ..] if is_numbered && name.len() == 2 * dotted(name).len().max(1) - 1 => {
                self.add_counter(Some(column), Some(dotted(name)));
            }
            _ => {
                // The column makes a number of `'0'`, and a date of the time of day.
                if is_number || kind == Some(ColumnType::Date) {
                    terms.value =
                        (terms.value).cast(if is_number { "numeric" } else { "date" }, "");
                }
                self.defaults.push((column, terms));
            }
        }
    }
}

impl Partition {
    /// The bounds of one that takes the rows which no other does.
    pub(crate) const DEFAULT: &str = "DEFAULT";
}

impl Deferral {
    fn of(tokens: &[Token]) -> Self {
        match tokens.iter().position(|it| it.is("deferrable")) {
            Some(at) if at > 0 && tokens[at - 1].is("not") => Self::Never,
            Some(at) if tokens.get(at + 2).is_some_and(|it| it.is("deferred")) => Self::Always,
            Some(_) => Self::OnRequest,
            None => Self::Never,
        }
    }

    pub(crate) fn loss_in(self, constraint: &str) -> String {
        let words = match self {
            Self::Always => "INITIALLY DEFERRED",
            _ => "DEFERRABLE",
        };
        format!("{constraint} is {words} in the source, and not in the target")
    }
}

impl Key {
    /// After a plain column may stand a length, an order, a collation or a class of operators.
    fn on(parts: &[Token], table: &TableInfo) -> Self {
        let (mut key, mut are_bare) = (Self::default(), true);
        for part in listed(parts) {
            let is_call = bracketed(part).0.iter().any(|it| it.kind != Kind::Number);
            let is_sum = part
                .iter()
                .any(|it| it.kind == Kind::Sign && !it.is("( ) ."));
            let plain = column(&part[0], table).filter(|_| !is_call && !is_sum);
            let compared = without_order(part);
            are_bare &= plain.is_some() && compared.len() == 1;
            key.parts.push(match compared {
                [_, _, length, _] if plain.is_some() && length.kind == Kind::Number => {
                    format!("LEFT({}, {})", tokens::written(&part[..1]), length.text)
                }
                _ => tokens::written(compared).to_owned(),
            });
            match plain {
                Some(column) => key.columns.push(column),
                None => {
                    key.columns.extend(Terms::of(part, table).columns());
                    key.expressions = Some(Terms::of(parts, table));
                }
            }
        }
        if are_bare {
            key.parts.clear();
        }
        key
    }
}

/// A part of an index, without the words that say how it is sorted.
fn without_order<'t, 'a>(mut part: &'t [Token<'a>]) -> &'t [Token<'a>] {
    while let [.., before, last] = part
        && last.kind == Kind::Word
        && !last.is("end null")
        && !before.is("collate")
        && (before.kind != Kind::Sign || before.is(")"))
    {
        part = &part[..part.len() - 1];
    }
    part
}

impl ForeignKey {
    /// `rest` is what follows `REFERENCES`.
    fn new(columns: Vec<String>, rest: &[Token], grammar: Grammar, table: &TableInfo) -> Self {
        let mut name = dotted(rest);
        let named = rest.get(2 * name.len().max(1) - 1).filter(|it| it.is("("));
        let parent_columns = named.into_iter().flat_map(|_| listed(bracketed(rest).0));
        let parent = name.pop().unwrap_or_default();
        let spell = |words: &[Token]| {
            Vec::from_iter(words.iter().map(|it| it.text.to_uppercase())).join(" ")
        };
        let action = |at: usize| match &rest[at..] {
            [on, _, does, ..] if on.is("on") && does.is("cascade") => {
                Some(spell(&rest[at..at + 3]))
            }
            [on, _, does, _, after @ ..] if on.is("on") && does.is("set") => {
                let named = after
                    .first()
                    .filter(|it| it.is("("))
                    .map(|_| bracketed(after).0);
                let named = BTreeSet::from_iter(listed(named.unwrap_or_default()).map(spell));
                let action = spell(&rest[at..at + 4]);
                Some(match (1..columns.len()).contains(&named.len()) {
                    true => format!("{action} ({})", Vec::from_iter(named).join(", ")),
                    false => action,
                })
            }
            _ => None,
        };
        let mut actions = Vec::from_iter((0..rest.len()).filter_map(action));
        actions.sort();
        let says_full = rest
            .windows(2)
            .any(|it| it[0].is("match") && it[1].is("full"));
        Self {
            // MySQL and SQLite take the words, and ignore them.
            matches_fully: says_full && columns.len() > 1 && grammar == Grammar::Standard,
            columns,
            parent: [name.pop().unwrap_or_else(|| table.place[0].clone()), parent],
            parent_columns: parent_columns.map(|part| part[0].text.clone()).collect(),
            actions,
            deferral: Deferral::of(rest),
            restricts: rest.iter().any(|it| it.is("restrict")),
        }
    }
}
