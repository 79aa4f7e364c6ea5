//! An expression as a tree in a normal form: `NOT`, `BETWEEN`, `IN`, needless casts and the order of a condition's
//! parts make no difference.

use super::sort::Sort;
use crate::model::{ColumnType, Value};

/// Operators and functions that have several names. The first is used.
const SYNONYMS: [&str; 19] = [
    "= ==",
    "<> != xor",
    "is <=>",
    "not !",
    "like ~~",
    "regexp rlike ~ regexp_like",
    "% mod",
    "escape like_escape",
    "case if iif",
    "lower lcase",
    "upper ucase",
    "length char_length character_length octet_length",
    "trim btrim",
    "coalesce ifnull",
    "substr substring",
    "position locate",
    "ceil ceiling",
    "pow power",
    "now current_timestamp localtimestamp transaction_timestamp statement_timestamp clock_timestamp \
     utc_timestamp sysdate get_current_timestamp",
];
const CONDITIONS: &str = "and or not = < is like regexp";
/// Their value is of the sort of their arguments.
const SORT_KEEPERS: &str = "+ - * % abs round coalesce least greatest nullif array";
const TEXT_MAKERS: &str = "|| ->> #>> lower upper trim substr replace concat";
/// A larger term is not written out for each value of a list, or nested lists would grow without bound.
const MOST_COPIED: usize = 100;

#[derive(Clone, Debug)]
pub(crate) struct Term {
    role: Role,
    name: String,
    args: Vec<Term>,
    pub(super) sort: Sort,
    pub(super) height: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    Column,
    Constant,
    /// An operator, a function or a keyword. One without a name only holds terms that follow each other.
    Call,
}

fn is_among(name: &str, names: &str) -> bool {
    names.split(' ').any(|it| it == name)
}

impl Term {
    fn new(role: Role, name: &str, args: Vec<Self>, sort: Sort) -> Self {
        Self {
            height: args.iter().map(|it| it.height + 1).max().unwrap_or(0),
            role,
            name: name.to_owned(),
            args,
            sort,
        }
    }

    pub(super) fn column(name: &str, kind: ColumnType) -> Self {
        Self::new(Role::Column, name, Vec::new(), Sort::of(kind))
    }

    /// In its shortest form. A boolean is one too.
    pub(super) fn number(digits: &str) -> Self {
        if is_among(digits, "t true f false") {
            return Self::truth(digits.starts_with('t'));
        }
        let number = Value::spelt_number(digits).and_then(|it| it.to_big());
        let name = number.map_or(digits.to_owned(), |it| it.to_plain_string());
        let sort = match digits.contains(['.', 'e', 'E']) {
            true => Sort::Fraction,
            false => Sort::Whole,
        };
        Self::new(Role::Constant, &name, Vec::new(), sort)
    }

    /// A time is without the zeros that an engine adds.
    pub(super) fn text(mut text: &str) -> Self {
        let is_of_a_time = |it: char| it.is_ascii_digit() || "-: .+".contains(it);
        if text.matches(':').count() == 2 && text.chars().all(is_of_a_time) {
            text = text.strip_suffix("+00").unwrap_or(text);
            if text.contains('.') {
                text = text.trim_end_matches('0').trim_end_matches('.');
            }
            text = (text.strip_suffix(" 00:00:00").or(text.strip_suffix(":00"))).unwrap_or(text);
        }
        Self::new(Role::Constant, text, Vec::new(), Sort::Text)
    }

    fn truth(is_true: bool) -> Self {
        let digit = if is_true { "1" } else { "0" };
        Self::new(Role::Constant, digit, Vec::new(), Sort::Truth)
    }

    /// As it is written.
    pub(super) fn plain(name: &str, args: Vec<Self>) -> Self {
        let sort = match name {
            _ if is_among(name, CONDITIONS) => Sort::Truth,
            "coalesce" if args.first().is_some_and(|it| it.sort == Sort::Truth) => Sort::Truth,
            _ if is_among(name, SORT_KEEPERS) => Sort::common(args.iter().map(|it| it.sort)),
            _ if is_among(name, TEXT_MAKERS) => Sort::Text,
            "case" => Sort::common(args.chunks(2).filter_map(|it| Some(it.last()?.sort))),
            "length" | "div" => Sort::Whole,
            "/" => Sort::Fraction,
            "now" => Sort::Instant,
            _ => Sort::Unknown,
        };
        Self::new(Role::Call, name, args, sort)
    }

    /// `name` is in lower case.
    pub(super) fn call(name: &str, mut args: Vec<Self>) -> Self {
        let synonyms = SYNONYMS.into_iter().find(|it| is_among(name, it));
        let name = (synonyms.and_then(|it| it.split(' ').next())).unwrap_or(name);
        let of =
            |name, left: &Self, right: &Self| Self::call(name, vec![left.clone(), right.clone()]);
        match (name, &args[..]) {
            ("and" | "or", _) => Self::joined(name, args),
            (_, [left, right]) if right.is("any all") => match &right.args[..] {
                [list] if list.is("array") && left.is_small() => {
                    let parts = list.args.iter().map(|it| of(name, left, it));
                    Self::joined(if right.is("any") { "or" } else { "and" }, parts.collect())
                }
                _ => Self::plain(&format!("{name} {}", right.name), args),
            },
            ("not", [only]) => only.clone().claim().negated(),
            ("=", [left, right]) => Self::equality(left.facing(right), right.facing(left)),
            ("<>", [left, right]) => of("=", left, right).negated(),
            ("<", [left, right]) => Self::plain(name, vec![left.facing(right), right.facing(left)]),
            (">", [left, right]) => of("<", right, left),
            (">=", [left, right]) => of("<", left, right).negated(),
            ("<=", [left, right]) => of("<", right, left).negated(),
            ("!~~" | "!~", [left, right]) => of(&name[1..], left, right).negated(),
            ("between", [value, low, high]) if value.is_small() => {
                Self::joined("and", vec![of(">=", value, low), of("<=", value, high)])
            }
            ("is", [left, right]) if right.as_truth().is_some() && left.is_small() => {
                let is_known = of("is", left, &Self::plain("null", Vec::new())).negated();
                Self::joined("and", vec![of("=", left, right), is_known])
            }
            ("escape", [pattern, sign]) if sign.as_constant() == Some("\\") => pattern.clone(),
            ("round", [value, places]) if places.as_constant() == Some("0") => {
                Self::plain(name, vec![value.clone()])
            }
            ("-", [only]) if only.role == Role::Constant && only.sort.is_number() => Self {
                sort: only.sort,
                ..Self::number(format!("-{}", only.name).trim_start_matches("--"))
            },
            ("+" | "", [only]) => only.clone(),
            ("instr" | "strpos", [text, part]) => of("position", part, text),
            ("extract", [field, time]) => Self::plain(&field.name, vec![time.clone()]),
            ("date", [time]) => time.clone().cast("date", ""),
            ("current_date" | "curdate", []) => Self::plain("now", args).cast("date", ""),
            ("now", _) => Self::plain(name, Vec::new()),
            ("true" | "false", []) => Self::truth(name == "true"),
            ("case", _) => {
                if args.len() % 2 == 1 {
                    args.pop_if(|otherwise| otherwise.is("null"));
                }
                (args.chunks_exact_mut(2)).for_each(|it| it[0] = it[0].clone().claim());
                Self::plain(name, args)
            }
            _ => Self::plain(name, args),
        }
    }

    /// `modifiers` are a length or a precision.
    pub(super) fn cast(self, type_name: &str, modifiers: &str) -> Self {
        let sort = Sort::named(type_name);
        if self.role == Role::Constant && (self.sort, sort) != (Sort::Fraction, Sort::Whole) {
            let constant = if sort.is_number() {
                Self::number(&self.name)
            } else {
                self
            };
            return Self { sort, ..constant };
        } else if self.is("null") || modifiers.is_empty() && self.sort.widens_to(sort) {
            return Self { sort, ..self };
        }
        let name = match sort {
            Sort::Unknown => format!("::{type_name}{modifiers}"),
            _ => format!("::{sort:?}{modifiers}"),
        };
        Self::new(Role::Call, &name, vec![self], sort)
    }

    /// `'1.0'` is a number only beside one.
    fn facing(&self, other: &Self) -> Self {
        match self.role == Role::Constant && (other.sort.is_number() || other.sort == Sort::Truth) {
            true => Self::number(&self.name),
            false => self.clone(),
        }
    }

    fn joined(name: &str, args: Vec<Self>) -> Self {
        let flat = |it: Self| if it.is(name) { it.args } else { vec![it] };
        let mut parts = Vec::from_iter(args.into_iter().map(Self::claim).flat_map(flat));
        match parts.len() {
            1 => parts.remove(0),
            _ => Self::plain(name, parts),
        }
    }

    fn equality(left: Self, right: Self) -> Self {
        match (left.is(CONDITIONS), right.as_constant()) {
            (true, Some("1")) => left,
            (true, Some("0")) => left.negated(),
            _ if left.role == Role::Constant && right.role != Role::Constant => {
                Self::equality(right, left)
            }
            _ if left.is("not") => Self::equality(left.negated(), right).negated(),
            _ if right.is("not") => Self::equality(left, right.negated()).negated(),
            _ => Self::plain("=", vec![left, right]),
        }
    }

    /// What it says as a condition.
    pub(super) fn claim(self) -> Self {
        match self.is(CONDITIONS) {
            true => self,
            false => Self::equality(self, Self::truth(true)),
        }
    }

    pub(super) fn negated(mut self) -> Self {
        match &self.args[..] {
            [_] if self.is("not") => self.args.remove(0),
            _ if self.is("and or") => {
                let name = if self.is("and") { "or" } else { "and" };
                Self::joined(name, self.args.into_iter().map(Self::negated).collect())
            }
            // A boolean that is not one of its values is the other.
            [flag, value]
                if self.is("=")
                    && flag.sort == Sort::Truth
                    && let Some(digit @ ("0" | "1")) = value.as_constant() =>
            {
                Self::plain("=", vec![flag.clone(), Self::truth(digit == "0")])
            }
            _ => Self::plain("not", vec![self]),
        }
    }

    fn is_small(&self) -> bool {
        self.walk().nth(MOST_COPIED).is_none()
    }

    fn as_truth(&self) -> Option<&str> {
        self.as_constant().filter(|_| self.sort == Sort::Truth)
    }

    /// Whether it is a call of one of these names.
    pub(crate) fn is(&self, names: &str) -> bool {
        self.role == Role::Call && is_among(&self.name, names)
    }

    pub(crate) fn as_column(&self) -> Option<&str> {
        (self.role == Role::Column).then_some(&self.name)
    }

    pub(crate) fn as_constant(&self) -> Option<&str> {
        (self.role == Role::Constant).then_some(&self.name)
    }

    /// Itself and all terms in it, from left to right.
    pub(crate) fn walk(&self) -> impl Iterator<Item = &Self> {
        let mut open = vec![self];
        std::iter::from_fn(move || {
            let next = open.pop()?;
            open.extend(next.args.iter().rev());
            Some(next)
        })
    }

    /// Whether it reads no column, and calls no function but for the time of day.
    pub(crate) fn is_constant(&self) -> bool {
        let is_sign = |it: &Self| !it.name.starts_with(char::is_alphabetic);
        self.walk().all(|it| {
            it.role == Role::Constant
                || it.is("now null div")
                || it.role == Role::Call && is_sign(it)
        })
    }

    fn under(&self, name: &str) -> &[Self] {
        match self.is(name) {
            true => &self.args,
            false => std::slice::from_ref(self),
        }
    }

    /// The parts of a claim that must all hold.
    pub(crate) fn parts(&self) -> &[Self] {
        self.under("and")
    }

    /// The sides of a test that it denies.
    fn denied(&self, test: &str) -> Option<[&Self; 2]> {
        let denied = self
            .args
            .first()
            .filter(|it| self.is("not") && it.is(test))?;
        Some([denied.args.first()?, denied.args.get(1)?])
    }

    /// The column, if all that it says is `COLUMN IS NOT NULL`.
    pub(crate) fn required_column(&self) -> Option<&str> {
        let [left, right] = self.denied("is")?;
        left.as_column().filter(|_| right.is("null"))
    }

    /// Whether all that it says is `COLUMN >= 0`.
    pub(crate) fn forbids_negatives(&self) -> bool {
        (self.denied("<")).is_some_and(|[left, right]| {
            left.role == Role::Column && right.as_constant() == Some("0")
        })
    }

    /// Whether it only offers values that something must equal.
    pub(crate) fn is_a_list(&self) -> bool {
        self.under("or").iter().all(|it| it.is("= is"))
    }

    /// Whether all that it says is that a value is JSON, or NULL.
    pub(crate) fn demands_json(&self) -> bool {
        let says = |it: &Self, test, at: usize, name| {
            it.is(test) && it.args.get(at).is_some_and(|it| it.is(name))
        };
        let is_json = |it: &Self| says(it, "=", 0, "json_valid");
        let choices = self.under("or");
        choices.iter().any(is_json)
            && choices
                .iter()
                .all(|it| is_json(it) || says(it, "is", 1, "null"))
    }

    /// Whether it is known to be NULL only if one of its columns is.
    pub(crate) fn makes_no_null(&self) -> bool {
        const TOTAL: &str = " || + - * abs coalesce collate lower upper trim left md5 sha256 digest unaccent date_trunc";
        self.walk()
            .all(|it| it.args.is_empty() || it.is(TOTAL) || it.name.starts_with("::"))
    }

    /// The same text for any two terms that say the same, if `rename` gives their columns the same names.
    pub(crate) fn worded(&self, rename: &dyn Fn(&str) -> String) -> String {
        let mut args = Vec::from_iter(self.args.iter().map(|it| it.worded(rename)));
        if self.is("and or = is") {
            args.sort();
            args.dedup();
        }
        let name = self.as_column().map_or(self.name.clone(), rename);
        format!("{:?}{name:?}({})", self.role, args.join(","))
    }
}
