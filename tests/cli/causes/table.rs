//! A random table and its copy, and noise.

use chrono::{DateTime, NaiveDateTime};
use fastrand::Rng;

use crate::common::{Engine, Scratch};

pub type Row = Vec<Option<String>>;

/// Each cause that is planted in values has a column of its own kind to work on.
#[rustfmt::skip]
pub const COLUMNS: [(&str, &str); 15] = [
    ("id", "bigint"), ("tenant", "int"), ("status", "text"), ("flag", "int"), ("level", "int"), ("quantity", "bigint"),
    ("amount", "decimal(20,6)"), ("ratio", "double precision"), ("name", "text"), ("city", "text"), ("note", "text"),
    ("code", "text"), ("serial", "text"), ("seen_at", "timestamp"), ("updated_at", "timestamp"),
];
const START: i64 = 1_700_000_000;

pub fn at(name: &str) -> usize {
    COLUMNS.iter().position(|it| it.0 == name).unwrap()
}

pub fn time(seconds: i64) -> String {
    DateTime::from_timestamp(seconds, 0)
        .unwrap()
        .naive_utc()
        .to_string()
}

pub fn seconds(time: &str) -> i64 {
    let time = NaiveDateTime::parse_from_str(time, "%F %T").unwrap();
    time.and_utc().timestamp()
}

/// `digits` with so many of them behind the point.
pub fn decimal(digits: i64, places: u32) -> String {
    let unit = 10_i64.pow(places);
    format!(
        "{}.{:0width$}",
        digits / unit,
        digits % unit,
        width = places as usize
    )
}

pub struct Table {
    pub random: Rng,
    /// The source's and the target's row under each key.
    pub rows: Vec<[Option<Row>; 2]>,
    /// More rows of the target.
    pub added: Vec<Row>,
    /// The rows that nothing was done to yet.
    pub untouched: Vec<bool>,
    pub places: u32,
    tenants: u32,
    /// How unevenly values are spread: 1 is even.
    skew: f64,
    null_share: f64,
    /// In whole units of the last digit.
    price_step: i64,
}

impl Table {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let size = random.usize(1_000..4_000);
        let (step, holes, is_chronological) = (
            *random.choice(&[1, 1, 10, 1_000]).unwrap(),
            random.bool(),
            random.bool(),
        );
        let mut table = Self {
            places: random.u32(2..=4),
            tenants: random.u32(3..200),
            skew: random.f64() * 3.0 + 1.0,
            null_share: random.f64() * 0.7,
            price_step: *random.choice(&[1, 1, 5]).unwrap(),
            rows: Vec::new(),
            added: Vec::new(),
            untouched: vec![true; size],
            random,
        };
        let mut id = table.random.i64(1..100_000);
        for row in 0..size as i64 {
            id += step * (1 + i64::from(holes && table.random.u8(..20) == 0));
            let mut cells = Vec::from_iter(COLUMNS.map(|(name, _)| table.draw(name)));
            cells[0] = Some(id.to_string());
            if is_chronological {
                cells[at("updated_at")] = Some(time(START + row * 600 + table.random.i64(0..600)));
            }
            table.rows.push([Some(cells.clone()), Some(cells)]);
        }
        table
    }

    pub fn word(&mut self, lengths: std::ops::Range<usize>) -> String {
        (0..self.random.usize(lengths))
            .map(|_| self.random.lowercase())
            .collect()
    }

    pub fn draw(&mut self, column: &str) -> Option<String> {
        let skewed = self.random.f64().powf(self.skew);
        Some(match column {
            "tenant" => ((skewed * f64::from(self.tenants)) as u32).to_string(),
            "status" => {
                ["paid", "open", "shipped", "returned", "void"][(skewed * 5.0) as usize].to_owned()
            }
            "flag" | "level" => ((skewed * 2.0) as u8).to_string(),
            "id" | "quantity" => ((skewed * 30_000.0) as i64).to_string(),
            "amount" => decimal(
                self.random.i64(1_000..10_000_000) * self.price_step,
                self.places,
            ),
            "ratio" => decimal(self.random.i64(1_000_000_000..1_000_000_000_000), 7),
            "note" => {
                Vec::from_iter((0..self.random.usize(1..9)).map(|_| self.word(2..9))).join(" ")
            }
            "code" if self.random.f64() < self.null_share => return None,
            "serial" => decimal(self.random.i64(100..1_000_000), 2),
            "seen_at" | "updated_at" => time(START + self.random.i64(0..40_000_000)),
            _ => self.word(4..12),
        })
    }

    /// So many untouched rows, which are touched from now on.
    pub fn pick(&mut self, count: usize) -> Vec<usize> {
        let free = (0..self.rows.len()).filter(|row| self.untouched[*row]);
        let rows = self.random.choose_multiple(free, count);
        rows.iter().for_each(|row| self.untouched[*row] = false);
        rows
    }

    pub fn source(&self, row: usize, column: &str) -> &str {
        self.rows[row][0].as_ref().unwrap()[at(column)]
            .as_deref()
            .unwrap_or_default()
    }

    /// Side 0 is the source.
    pub fn set(&mut self, row: usize, side: usize, column: &str, value: Option<String>) {
        self.rows[row][side].as_mut().unwrap()[at(column)] = value;
    }

    /// Makes rows missing, extra or changed, each in a way of its own.
    pub fn add_noise(&mut self, count: usize) {
        let [missing, extra] = *self
            .random
            .choice(&[[0.0, 0.0], [0.3, 0.0], [0.2, 0.2], [0.5, 0.5]])
            .unwrap();
        let (is_in_one_column, only) = (self.random.bool(), self.random.usize(1..COLUMNS.len()));
        let is_small = self.random.bool();
        for row in self.pick(count) {
            match self.random.f64() {
                lot if lot < missing => self.rows[row][1] = None,
                lot if lot < missing + extra => self.rows[row][0] = None,
                _ => {
                    let column = if is_in_one_column {
                        only
                    } else {
                        self.random.usize(1..COLUMNS.len())
                    };
                    self.garble(row, COLUMNS[column].0, is_small);
                }
            }
        }
    }

    /// Gives the target another value of the column, or one that is near its own.
    pub fn garble(&mut self, row: usize, column: &str, is_small: bool) {
        let old = self.source(row, column).to_owned();
        let step = self.random.i64(1..10) * if self.random.bool() { 1 } else { -1 };
        let new = match column {
            "quantity" if is_small => Some((old.parse::<i64>().unwrap() + step).to_string()),
            "amount" if is_small => Some(decimal(
                old.replace('.', "").parse::<i64>().unwrap() + step * self.price_step,
                self.places,
            )),
            "seen_at" | "updated_at" if is_small => Some(time(seconds(&old) + step * 3_600)),
            "name" | "city" if is_small => Some(old + &self.word(1..3)),
            "note" if is_small => Some(
                old[..self.random.usize(1..old.len())].trim_end().to_owned() + &self.word(0..2),
            ),
            _ => std::iter::repeat_with(|| self.draw(column))
                .find(|it| it.as_deref().unwrap_or_default() != old)
                .unwrap(),
        };
        self.set(row, 1, column, new);
    }

    fn side(&self, side: usize) -> impl Iterator<Item = &Row> {
        let added = self.added.iter().filter(move |_| side == 1);
        self.rows
            .iter()
            .filter_map(move |it| it[side].as_ref())
            .chain(added)
    }

    pub fn load(&self, side: usize, engine: Engine) -> Scratch {
        let literal = |cell: &Option<String>| {
            cell.as_ref()
                .map_or("null".to_owned(), |it| format!("'{it}'"))
        };
        let rows = self
            .side(side)
            .map(|row| format!("({})", Vec::from_iter(row.iter().map(literal)).join(",")));
        let columns = COLUMNS
            .map(|(name, kind)| format!("{name} {kind}"))
            .join(", ");
        let unique = if self.added.is_empty() { "unique" } else { "" };
        let rows = Vec::from_iter(rows).join(",");
        let sql = format!(
            "create table orders ({columns}); insert into orders values {rows}; create {unique} index by_id on orders (id); analyze"
        );
        Scratch::with(engine, &sql.replace("id bigint", "id bigint not null"))
    }

    #[cfg(feature = "lake")]
    pub fn csv(&self, side: usize) -> String {
        let line = |row: &Row| {
            Vec::from_iter(row.iter().map(|it| it.as_deref().unwrap_or_default())).join(",") + "\n"
        };
        COLUMNS.map(|it| it.0).join(",") + "\n" + &String::from_iter(self.side(side).map(line))
    }
}
