//! The column types of `data/types.toml`, and what the rules say about their values.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use chrono::NaiveDateTime;

use crate::common::{Engine, Scratch};

type Families = BTreeMap<String, BTreeMap<String, BTreeMap<String, Vec<String>>>>;

static FAMILIES: LazyLock<Families> =
    LazyLock::new(|| toml::from_str(include_str!("data/types.toml")).unwrap());

/// The family whose types are compared with themselves only.
pub const OWN: &str = "own";

pub fn families() -> impl Iterator<Item = &'static str> {
    FAMILIES.keys().map(String::as_str)
}

#[derive(Clone, Debug)]
pub struct Sample {
    /// Equal values have the same name in every type. `None` is NULL.
    pub name: Option<&'static str>,
    pub sql: String,
}

#[derive(Clone, Debug)]
pub struct Type {
    pub family: &'static str,
    pub engine: Engine,
    pub declared: &'static str,
    /// NULL comes last.
    pub samples: Vec<Sample>,
}

/// The types that a database's server has.
pub fn types_in(scratch: &Scratch) -> Vec<Type> {
    let engine = scratch.engine();
    let mut sections = vec![engine.to_string()];
    match engine {
        Engine::Postgres => scratch.execute(
            "create type mood as enum ('low', 'é', 'a', 'A');
             create type pair as (n numeric, s text);
             create domain cents as bigint",
        ),
        Engine::Mysql => match scratch.value("select version()") {
            version if version.contains("MariaDB") => sections.push("mariadb".to_owned()),
            version if !version.starts_with("8.") => sections.push("mysql9".to_owned()),
            _ => {}
        },
        Engine::Sqlite => {}
    }
    let mut types = Vec::new();
    for (family, by_engine) in &*FAMILIES {
        for (declared, values) in sections.iter().filter_map(|s| by_engine.get(s)).flatten() {
            let samples = values.iter().map(|value| sample(family, engine, value));
            let null = Sample {
                name: None,
                sql: "null".to_owned(),
            };
            types.push(Type {
                family,
                engine,
                declared,
                samples: samples.chain([null]).collect(),
            });
        }
    }
    types
}

fn sample(family: &str, engine: Engine, value: &'static str) -> Sample {
    let (name, sql) = match (value.split_once(" := "), family, engine) {
        (Some((name, sql)), ..) => (name, sql.to_owned()),
        (None, "binary", Engine::Postgres) => (value, format!("'\\x{value}'")),
        (None, "binary", _) => (value, format!("x'{value}'")),
        (None, _, Engine::Mysql) => {
            let escaped = value.replace('\\', "\\\\").replace('\0', "\\0");
            (value, format!("'{}'", escaped.replace('\'', "''")))
        }
        (None, ..) => (value, format!("'{}'", value.replace('\'', "''"))),
    };
    let name = Some(name);
    Sample { name, sql }
}

/// The statements that make a table and fill it with rows of SQL literals.
pub fn table_sql(
    engine: Engine,
    name: &str,
    columns: &str,
    rows: impl IntoIterator<Item = String>,
) -> String {
    // Zero dates need the first, and MySQL's strictness is kept so that no value is cut unseen.
    let prelude = match engine {
        Engine::Mysql => "set sql_mode = 'STRICT_ALL_TABLES';",
        _ => "",
    };
    let rows = Vec::from_iter(rows.into_iter().map(|row| format!("({row})"))).join(",");
    let insert = match rows.as_str() {
        "" => String::new(),
        _ => format!("insert into {name} values {rows};"),
    };
    format!("{prelude} create table {name} ({columns}); {insert}\n")
}

impl Type {
    /// Whether the rules say how values of the two types compare as values of this family.
    pub fn meets(&self, other: &Self) -> bool {
        let is_stand_in = |t: &Self| t.declared == "text" || t.declared == "binary(16)";
        self.family == other.family
            && match self.family {
                OWN => self.is_same(other),
                "text" | "binary" => true,
                _ => self.is_same(other) || !(is_stand_in(self) && is_stand_in(other)),
            }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        (self.engine, self.declared) == (other.engine, other.declared)
    }

    /// The values that both types hold, in each one's spelling.
    pub fn shared_with<'a>(&'a self, other: &'a Self) -> Vec<[&'a Sample; 2]> {
        let twin = |a: &'a Sample| Some([a, other.samples.iter().find(|b| b.name == a.name)?]);
        self.samples.iter().filter_map(twin).collect()
    }

    /// Digits of a second that the type declares. A date, text and SQLite's types declare none.
    fn digits(&self) -> Option<u32> {
        let has_clock = self.declared.contains("time") && self.engine != Engine::Sqlite;
        let written = self.declared.chars().find_map(|c| c.to_digit(10));
        let default = if self.engine == Engine::Postgres {
            6
        } else {
            0
        };
        (has_clock && self.family != OWN).then(|| written.unwrap_or(default))
    }
}

/// Whether two cells outside the key are equal.
pub fn are_equal((a_type, a): (&Type, &Sample), (b_type, b): (&Type, &Sample)) -> bool {
    let is_cut_or_rounded = || {
        let mut sides = [
            (a_type.digits()?, microseconds(a.name?)?),
            (b_type.digits()?, microseconds(b.name?)?),
        ];
        sides.sort();
        let [(coarse_digits, coarse), (fine_digits, fine)] = sides;
        let step = 10_i64.pow(6 - coarse_digits);
        let cut = |micros: i64| micros - micros.rem_euclid(step);
        Some(coarse_digits < fine_digits && [cut(fine), cut(fine + step / 2)].contains(&coarse))
    };
    a.name == b.name || is_cut_or_rounded() == Some(true)
}

fn microseconds(name: &str) -> Option<i64> {
    if let Ok(instant) = NaiveDateTime::parse_from_str(name, "%Y-%m-%d %H:%M:%S%.f") {
        return Some(instant.and_utc().timestamp_micros());
    }
    let (sign, clock) = name
        .strip_prefix('-')
        .map_or((1.0, name), |rest| (-1.0, rest));
    let mut parts = clock.split(':').map(|part| part.parse::<f64>().ok());
    let seconds = parts.try_fold(0.0, |seconds, part| Some(seconds * 60.0 + part?))?;
    seconds
        .is_finite()
        .then(|| (sign * seconds * 1e6).round() as i64)
}
