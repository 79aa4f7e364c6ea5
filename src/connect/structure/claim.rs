//! A condition in a normal form, in which `NOT`, `BETWEEN`, `IN` and the order of its parts make no difference.

use std::collections::BTreeSet;

use super::plain::COMPARISONS;
use super::terms::{Item, items};
use super::tokens::{Token, bracketed, listed};
use crate::connect::TableInfo;
use crate::model::ColumnType;

/// Deeper parts are compared as they are written.
const DEEPEST: usize = 40;

#[derive(Clone, Debug)]
pub(crate) enum Claim {
    All(Vec<Claim>),
    Any(Vec<Claim>),
    /// `holds` is false for its negation. The tests are `=`, `<`, `null`, `like` and `regexp`.
    Test {
        test: &'static str,
        holds: bool,
        sides: [Vec<Item>; 2],
    },
}

/// How one side's expressions are written down, so that two sides' can be compared.
pub(crate) struct Wording<'a> {
    pub column: &'a dyn Fn(&str) -> String,
}

impl Wording<'_> {
    pub(crate) fn of(&self, items: &[Item]) -> String {
        let word = |item: &Item| match item {
            Item::Column(name) => format!("{:?}", Item::Column((self.column)(name))),
            _ => format!("{item:?}"),
        };
        items.iter().map(word).collect()
    }
}

impl Claim {
    /// The tokens hold no needless casts.
    pub(super) fn of(tokens: &[Token], table: &TableInfo) -> Self {
        Reader { table }.claim(tokens, true, 0)
    }

    /// The parts that must all hold.
    pub(crate) fn parts(&self) -> Vec<&Self> {
        match self {
            Self::All(parts) => parts.iter().flat_map(Self::parts).collect(),
            Self::Any(parts) if parts.len() == 1 => parts[0].parts(),
            _ => vec![self],
        }
    }

    fn choices(&self) -> Vec<&Self> {
        match self {
            Self::Any(parts) => parts.iter().flat_map(Self::choices).collect(),
            _ => vec![self],
        }
    }

    /// The column, if all that it says is `COLUMN IS NOT NULL`.
    pub(crate) fn required_column(&self) -> Option<&str> {
        match self {
            Self::Test {
                test: "null",
                holds: false,
                sides: [left, _],
            } if let [Item::Column(name)] = &left[..] => Some(name),
            _ => None,
        }
    }

    /// Whether all that it says is `COLUMN >= 0`.
    pub(crate) fn forbids_negatives(&self) -> bool {
        matches!(self, Self::Test { test: "<", holds: false, sides: [left, right] }
            if matches!((&left[..], &right[..]), ([Item::Column(_)], [Item::Constant(zero)]) if zero == "0"))
    }

    /// Whether it only offers values that something must equal.
    pub(crate) fn is_a_list(&self) -> bool {
        let choices = self.choices();
        choices.iter().all(|it| {
            matches!(
                it,
                Self::Test {
                    test: "=" | "null",
                    holds: true,
                    ..
                }
            )
        })
    }

    /// The same text for any two claims that say the same.
    pub(crate) fn worded(&self, wording: &Wording) -> String {
        let set = |parts: Vec<&Self>, word| {
            let parts = BTreeSet::from_iter(parts.iter().map(|it| it.worded(wording)));
            match parts.len() {
                1 => parts.into_iter().collect(),
                _ => format!("{word}({})", Vec::from_iter(parts).join(",")),
            }
        };
        match self {
            Self::All(_) => set(self.parts(), "all"),
            Self::Any(_) => set(self.choices(), "any"),
            Self::Test { test, holds, sides } => {
                let mut sides = sides.each_ref().map(|it| wording.of(it));
                if *test == "=" {
                    sides.sort();
                }
                format!("{holds} {} {test} {}", sides[0], sides[1])
            }
        }
    }
}

struct Reader<'a> {
    table: &'a TableInfo,
}

impl Reader<'_> {
    fn claim(&self, mut tokens: &[Token], holds: bool, depth: usize) -> Claim {
        while tokens.first().is_some_and(|it| it.is("("))
            && let (inside, []) = bracketed(tokens)
        {
            tokens = inside;
        }
        if depth > DEEPEST {
            return self.test("=", holds, tokens, &[]);
        }
        for (word, is_any) in [("or", true), ("and", false)] {
            let parts = split(tokens, word);
            if parts.len() > 1 {
                let parts = parts
                    .into_iter()
                    .map(|part| self.claim(part, holds, depth + 1));
                return joined(is_any == holds, parts.collect());
            }
        }
        match tokens {
            [not, rest @ ..] if not.is("not !") => self.claim(rest, !holds, depth + 1),
            _ => self.comparison(tokens, holds, depth),
        }
    }

    fn comparison(&self, tokens: &[Token], mut holds: bool, depth: usize) -> Claim {
        let outer = tokens.first().map_or(0, |it| it.depth);
        let operators = || {
            (0..tokens.len()).filter(|at| tokens[*at].depth == outer && tokens[*at].is(COMPARISONS))
        };
        // The last one binds least: MariaDB prints `a = 1 = (b is null)`.
        let Some(at) = operators().max_by_key(|at| !tokens[*at].is("is")) else {
            return self.equality(holds, items(tokens, self.table), vec![number(1)]);
        };
        let (mut left, operator, mut right) = (&tokens[..at], &tokens[at], &tokens[at + 1..]);
        if let [rest @ .., not] = left
            && not.is("not")
        {
            (left, holds) = (rest, !holds);
        }
        if let [not, rest @ ..] = right
            && not.is("not")
        {
            (right, holds) = (rest, !holds);
        }
        holds ^= operator.is("<> != !~~ !~") || right.first().is_some_and(|it| it.is("distinct"));
        let is_list = operator.is("in")
            || operator.is("= <>") && right.first().is_some_and(|it| it.is("any all"));
        let equals =
            |value| self.equality(holds, items(left, self.table), items(value, self.table));
        match operator.text.to_lowercase().as_str() {
            _ if is_list => {
                let start = right
                    .iter()
                    .position(|it| it.is("["))
                    .or(right.iter().position(|it| it.is("(")));
                let inside = start.map_or(&[][..], |at| {
                    let length = right[at + 1..]
                        .iter()
                        .take_while(|it| it.depth > right[at].depth)
                        .count();
                    &right[at + 1..][..length]
                });
                joined(holds, listed(inside).map(equals).collect())
            }
            "is" if right.first().is_some_and(|it| it.is("null")) => {
                self.test("null", holds, left, &[])
            }
            "between" if let [low, high] = split(right, "and")[..] => joined(
                !holds,
                vec![
                    self.test("<", !holds, left, low),
                    self.test("<", !holds, high, left),
                ],
            ),
            "<" => self.test("<", holds, left, right),
            ">" => self.test("<", holds, right, left),
            ">=" => self.test("<", !holds, left, right),
            "<=" => self.test("<", !holds, right, left),
            "like" | "~~" | "!~~" => self.test("like", holds, left, right),
            "regexp" | "rlike" | "~" | "!~" => self.test("regexp", holds, left, right),
            // Two conditions may be compared, as in `(a IS NULL) = (b IS NULL)`.
            _ if [left, right]
                .iter()
                .all(|side| side.iter().any(|it| it.is(COMPARISONS))) =>
            {
                let case = |first, second| {
                    Claim::All(vec![
                        self.claim(left, first, depth + DEEPEST / 4),
                        self.claim(right, second, depth + DEEPEST / 4),
                    ])
                };
                Claim::Any(vec![case(true, holds), case(false, !holds)])
            }
            _ => equals(right),
        }
    }

    fn test(&self, test: &'static str, holds: bool, left: &[Token], right: &[Token]) -> Claim {
        let sides = [left, right].map(|side| items(side, self.table));
        Claim::Test { test, holds, sides }
    }

    /// A boolean that is not one of its values is the other.
    fn equality(&self, mut holds: bool, left: Vec<Item>, mut right: Vec<Item>) -> Claim {
        let is_boolean = |name| {
            self.table
                .column(name)
                .is_some_and(|it| it.kind == ColumnType::Boolean)
        };
        if let ([Item::Column(name)], false) = (&left[..], holds)
            && is_boolean(name)
            && let Some(value) = (0..2).find(|value| right == [number(*value)])
        {
            (holds, right) = (true, vec![number(1 - value)]);
        }
        Claim::Test {
            test: "=",
            holds,
            sides: [left, right],
        }
    }
}

fn number(value: u8) -> Item {
    Item::Constant(value.to_string())
}

fn joined(is_any: bool, parts: Vec<Claim>) -> Claim {
    if is_any {
        Claim::Any(parts)
    } else {
        Claim::All(parts)
    }
}

/// The parts between the outermost uses of a word. The `AND` of a `BETWEEN` is none.
fn split<'t, 'a>(tokens: &'t [Token<'a>], word: &str) -> Vec<&'t [Token<'a>]> {
    let (outer, mut is_between) = (tokens.first().map_or(0, |it| it.depth), false);
    let divides = |token: &Token| {
        if token.depth != outer {
            return false;
        }
        is_between |= token.is("between");
        let ends_between = token.is("and") && std::mem::take(&mut is_between);
        token.is(word) && !ends_between
    };
    tokens.split(divides).collect()
}
