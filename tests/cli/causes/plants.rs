//! Each kind of cause, planted with random parameters.

use base64::Engine as _;
use chrono::{DateTime, Offset, TimeZone};
use indicatif::HumanCount;

use super::table::{Table, at, decimal, seconds, time};

/// Each kind, and the columns that it needs to itself.
#[rustfmt::skip]
pub const KINDS: [(&str, &[&str]); 22] = [
    ("time_shift", &["seen_at"]), ("scaled", &["amount"]), ("rounded", &["amount"]), ("float_precision", &["ratio"]),
    ("wrapped", &["quantity", "level"]), ("truncated", &["note"]), ("whitespace", &["name"]), ("case", &["city"]),
    ("characters_removed", &["note"]), ("encoding", &["city"]), ("spelling", &["serial"]), ("null_replaced", &["code"]),
    ("nulled", &["name"]), ("constant", &["note"]), ("columns_swapped", &["name", "city"]), ("stale", &["updated_at"]),
    ("hard_deletes", &[]), ("duplicates", &[]), ("key_changed", &[]), ("key_range", &[]), ("time_range", &["updated_at"]),
    ("segment", &["tenant"]),
];

/// What a diagnosis should say.
#[derive(Debug)]
pub struct Planted {
    pub kind: &'static str,
    pub rows: usize,
    /// Its text holds each of these.
    pub says: Vec<String>,
}

impl Table {
    fn choose<T: Copy>(&mut self, choices: &[T]) -> T {
        *self.random.choice(choices).unwrap()
    }

    /// Sets both sides of a column in so many rows, from the value that they had.
    fn rewrite(
        &mut self,
        count: usize,
        column: &str,
        mut values: impl FnMut(&mut Self, String) -> [Option<String>; 2],
    ) {
        for row in self.pick(count) {
            let old = self.source(row, column).to_owned();
            for (side, value) in values(self, old).into_iter().enumerate() {
                self.set(row, side, column, value);
            }
        }
    }

    fn edit(
        &mut self,
        count: usize,
        column: &str,
        mut values: impl FnMut(&mut Self, String) -> [String; 2],
    ) {
        self.rewrite(count, column, |table, old| values(table, old).map(Some));
    }

    /// Loses or garbles these rows.
    fn spoil(&mut self, rows: &[usize]) {
        let is_lost = self.random.bool();
        for &row in rows {
            self.untouched[row] = false;
            match is_lost {
                true => self.rows[row][1] = None,
                false => self.garble(row, "ratio", false),
            }
        }
    }

    /// So many untouched rows that follow one another in this order.
    fn stretch(&mut self, order: &[usize], count: usize) -> Vec<usize> {
        let free = order
            .windows(count)
            .filter(|rows| rows.iter().all(|row| self.untouched[*row]));
        self.random
            .choice(Vec::from_iter(free))
            .unwrap_or_default()
            .to_vec()
    }

    pub fn plant(&mut self, (kind, columns): (&'static str, &[&str]), mut count: usize) -> Planted {
        let figure = match kind {
            "time_shift" | "scaled" | "rounded" | "float_precision" | "wrapped" => {
                self.plant_in_numbers(kind, count)
            }
            "stale" | "hard_deletes" | "duplicates" | "key_changed" | "columns_swapped" => {
                self.plant_in_rows(kind, count)
            }
            "key_range" | "time_range" | "segment" => self.plant_in_a_place(kind, &mut count),
            _ => self.plant_in_text(kind, columns[0], count),
        };
        let named = columns.iter().filter(|_| kind != "wrapped");
        let says = named.map(|it| it.to_string()).chain([figure]).collect();
        let rows = if kind == "key_changed" {
            2 * count
        } else {
            count
        };
        Planted { kind, rows, says }
    }

    fn plant_in_numbers(&mut self, kind: &str, count: usize) -> String {
        let (variant, places) = (self.random.u8(..3), self.places);
        let digits = |old: &str| old.replace('.', "").parse::<i64>().unwrap();
        match (kind, variant) {
            ("time_shift", 0) => {
                let zone = self.choose(&[
                    chrono_tz::Europe::Berlin,
                    chrono_tz::America::New_York,
                    chrono_tz::Australia::Sydney,
                ]);
                self.edit(count, "seen_at", |_, old| {
                    let instant = DateTime::from_timestamp(seconds(&old), 0).unwrap();
                    let offset = zone.offset_from_utc_datetime(&instant.naive_utc()).fix();
                    [
                        old,
                        time(instant.timestamp() + i64::from(offset.local_minus_utc())),
                    ]
                });
                zone.name().to_owned()
            }
            ("time_shift", _) => {
                let (hours, minutes, (sign, word)) = (
                    self.random.i64(1..13),
                    self.choose(&[0, 0, 30, 45]),
                    self.choose(&[(1, "later"), (-1, "earlier")]),
                );
                self.edit(count, "seen_at", |_, old| {
                    [
                        old.clone(),
                        time(seconds(&old) + sign * (hours * 3_600 + minutes * 60)),
                    ]
                });
                format!("is {hours} h {minutes} min {word}").replace(" 0 min", "")
            }
            ("scaled", _) => {
                let (factor, shift, says) = self.choose(&[
                    (100, 0, "multiplied by 100 "),
                    (1_000, 0, "multiplied by 1,000 "),
                    (1, 2, "divided by 100 "),
                    (60, 0, "multiplied by 60 "),
                    (119, 2, "multiplied by 1.19 "),
                ]);
                self.edit(count, "amount", |_, old| {
                    [old.clone(), decimal(digits(&old) * factor, places + shift)]
                });
                says.to_owned()
            }
            ("rounded", _) => {
                let (kept, is_cut) = (self.random.u32(1..places), variant == 0);
                let unit = 10_i64.pow(places - kept);
                self.edit(count, "amount", |table, old| {
                    let source = digits(&old) / unit * unit + table.random.i64(1..unit);
                    [
                        decimal(source, places),
                        decimal((source + if is_cut { 0 } else { unit / 2 }) / unit, kept),
                    ]
                });
                format!(
                    "{} to {kept} decimal place",
                    if is_cut { "cut" } else { "rounded" }
                )
            }
            ("float_precision", _) => {
                self.edit(count, "ratio", |_, old| {
                    let narrow: f32 = old.parse().unwrap();
                    [
                        old,
                        if variant == 0 {
                            narrow.to_string()
                        } else {
                            f64::from(narrow).to_string()
                        },
                    ]
                });
                "32-bit".to_owned()
            }
            (_, 0) => {
                self.edit(count, "level", |table, _| {
                    [table.random.u8(2..=9).to_string(), "1".to_owned()]
                });
                "level is true".to_owned()
            }
            (_, _) => {
                let bits = self.choose(&[8, 16, 32]);
                let half = 1_i64 << (bits - 1);
                self.edit(count, "quantity", |table, _| {
                    let source = table.random.i64(half..2 * half);
                    [
                        source,
                        if variant == 1 {
                            source - 2 * half
                        } else {
                            half - 1
                        },
                    ]
                    .map(|it| it.to_string())
                });
                if variant == 1 {
                    format!("2^{bits} ")
                } else {
                    format!("of {bits} bits")
                }
            }
        }
    }

    fn plant_in_text(&mut self, kind: &str, column: &str, count: usize) -> String {
        let (variant, length, word) = (
            self.random.u8(..3),
            self.random.usize(8..300),
            self.word(3..9),
        );
        let (lost, class) = self.choose(&[
            ('\\', "backslashes"),
            ('🙂', "4-byte"),
            ('\u{1}', "control"),
        ]);
        self.rewrite(count, column, |table, old| {
            let foreign = format!("{old}é{}ß", table.word(1..4));
            let [source, target] = match (kind, variant) {
                ("truncated", _) => {
                    let letter = |_| {
                        if table.random.u8(..4) == 0 {
                            'ü'
                        } else {
                            table.random.lowercase()
                        }
                    };
                    let long = String::from_iter((0..length + old.len()).map(letter));
                    let end = if variant == 0 {
                        long.floor_char_boundary(length)
                    } else {
                        long.char_indices().nth(length).unwrap().0
                    };
                    [long.clone(), long[..end].to_owned()]
                }
                ("whitespace", 0) => [format!(" {old}\t"), old],
                ("whitespace", _) => [old.clone(), format!("{old:<20}")],
                ("case", _) => [old.clone(), old.to_uppercase()],
                ("characters_removed", _) => [format!("{old}{lost}{word}"), format!("{old}{word}")],
                ("encoding", 0) => [foreign.clone(), foreign.bytes().map(char::from).collect()],
                ("encoding", 1) => [foreign.clone(), foreign.replace(['é', 'ß'], "?")],
                ("encoding", _) => [old.clone(), base64::prelude::BASE64_STANDARD.encode(old)],
                ("spelling", _) => [old.clone(), old + "0"],
                ("null_replaced", _) => return [None, Some(word.clone())],
                ("nulled", _) => return [Some(old), None],
                _ => [old + "x", word.clone()],
            };
            [Some(source), Some(target)]
        });
        match kind {
            "truncated" => format!(
                "cut at {length} {}",
                if variant == 0 { "bytes" } else { "characters" }
            ),
            "characters_removed" => class.to_owned(),
            "encoding" => {
                ["UTF-8 read as Latin-1", "? or U+FFFD", "Base64"][usize::from(variant)].to_owned()
            }
            "null_replaced" | "constant" => format!("\"{word}\""),
            _ => String::new(),
        }
    }

    fn plant_in_rows(&mut self, kind: &str, count: usize) -> String {
        let same_age = self.random.bool().then(|| self.random.i64(60..100_000));
        for row in self.pick(count) {
            match kind {
                "stale" => {
                    let age = same_age.unwrap_or_else(|| self.random.i64(1..100_000));
                    self.set(
                        row,
                        1,
                        "updated_at",
                        Some(time(seconds(self.source(row, "updated_at")) - age)),
                    );
                    self.garble(row, "status", false);
                }
                "hard_deletes" => self.rows[row][0] = None,
                "duplicates" => self.added.push(self.rows[row][1].clone().unwrap()),
                "key_changed" => {
                    let id = self.random.i64(1 << 40..1 << 50);
                    self.set(row, 1, "id", Some(id.to_string()));
                }
                _ => self.rows[row][1]
                    .as_mut()
                    .unwrap()
                    .swap(at("name"), at("city")),
            }
        }
        String::new()
    }

    fn plant_in_a_place(&mut self, kind: &str, count: &mut usize) -> String {
        let mut order = Vec::from_iter(0..self.rows.len());
        if kind == "segment" {
            let (rows, tenant) = (self.pick(*count), self.random.u32(200..300).to_string());
            for (row, side) in rows.iter().flat_map(|row| [(*row, 0), (*row, 1)]) {
                self.set(row, side, "tenant", Some(tenant.clone()));
            }
            self.spoil(&rows);
            return format!("tenant = {tenant},");
        } else if kind == "time_range" {
            order.sort_by_key(|row| self.source(*row, "updated_at").to_owned());
        }
        let rows = self.stretch(&order, *count);
        *count = rows.len();
        self.spoil(&rows);
        let ends = rows
            .first()
            .into_iter()
            .chain(rows.last())
            .map(|row| match kind {
                "key_range" => HumanCount(self.source(*row, "id").parse().unwrap()).to_string(),
                _ => self.source(*row, "updated_at").replace(' ', "T") + "Z",
            });
        Vec::from_iter(ends).join(" to ")
    }
}
