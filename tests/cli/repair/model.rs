//! Random tables with foreign keys, unique constraints and counters, and random rows that keep to them.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::counter;
use crate::common::Engine;

const TYPES: [(&str, &str); 4] = [
    ("id", "int"),
    ("code", "varchar(9)"),
    ("shelf", "int"),
    ("slot", "int"),
];
const REFERABLE: [&[&str]; 5] = [&["id"], &["id"], &["id"], &["code"], &["shelf", "slot"]];
const ACTIONS: [&str; 5] = [
    "cascade",
    "restrict",
    "no action",
    "set null",
    "set default",
];

#[derive(Debug)]
pub struct Link {
    pub parent: usize,
    pub to: &'static [&'static str],
    is_required: bool,
    actions: [&'static str; 2],
}

/// Each has the unique `code` and `(shelf, slot)`.
#[derive(Debug)]
pub struct Table {
    pub name: String,
    pub links: Vec<Link>,
    requires_code: bool,
    is_serial: bool,
}

#[derive(Clone)]
pub struct Row {
    code: u32,
    slot: u32,
    note: &'static str,
    /// For each link, the id of the parent.
    parents: Vec<Option<u32>>,
}

/// Each table's rows by id.
pub type Rows = Vec<BTreeMap<u32, Row>>;

pub struct Model {
    pub engine: Engine,
    pub tables: Vec<Table>,
    pub random: Rng,
    /// No id, code or slot is above this.
    highest: u32,
}

impl Link {
    pub fn columns(&self, number: usize) -> Vec<String> {
        self.to
            .iter()
            .map(|to| format!("to{number}_{to}"))
            .collect()
    }
}

impl Model {
    pub fn new(engine: Engine, seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let (count, kinds) = (random.usize(2..=4), if random.bool() { 3 } else { 5 });
        let table = |at: usize| {
            let link = |_| {
                let parent = random.usize(..count);
                let is_required = parent < at && random.bool();
                // InnoDB has no SET DEFAULT.
                let choices = if is_required {
                    3
                } else {
                    5 - usize::from(engine == Engine::Mysql)
                };
                let actions = [(); 2].map(|()| ACTIONS[random.usize(..choices)]);
                Link {
                    parent,
                    to: REFERABLE[random.usize(..kinds)],
                    is_required,
                    actions,
                }
            };
            let links = (0..1 + (at + seed as usize) % 2).map(link).collect();
            Table {
                name: format!("t{at}"),
                links,
                requires_code: random.bool(),
                is_serial: random.bool(),
            }
        };
        let tables = (0..count).map(table).collect();
        Self {
            engine,
            tables,
            random,
            highest: 0,
        }
    }

    pub fn fresh(&mut self) -> u32 {
        self.highest += 1;
        self.highest
    }

    pub fn any(&mut self, rows: &BTreeMap<u32, Row>) -> u32 {
        *self.random.choice(rows.keys()).unwrap()
    }

    fn new_row(&mut self, table: usize) -> Row {
        let parents = vec![Some(0); self.tables[table].links.len()];
        Row {
            code: self.fresh(),
            slot: self.fresh(),
            note: "note",
            parents,
        }
    }

    pub fn rows(&mut self) -> Rows {
        let count = self.tables.len();
        let table = |at| {
            (0..self.random.u8(3..8))
                .map(|_| (self.fresh(), self.new_row(at)))
                .collect()
        };
        let mut rows = Vec::from_iter((0..count).map(table));
        self.adopt_orphans(&mut rows);
        rows
    }

    fn adopt_orphans(&mut self, rows: &mut Rows) {
        let ids = Vec::from_iter(rows.iter().map(|it| Vec::from_iter(it.keys().copied())));
        for (table, rows) in self.tables.iter().zip(rows) {
            for (link, parent) in rows
                .values_mut()
                .flat_map(|row| table.links.iter().zip(&mut row.parents))
            {
                if parent.is_some_and(|id| !ids[link.parent].contains(&id)) {
                    let is_set = link.is_required || self.random.u8(..4) > 0;
                    *parent = self
                        .random
                        .choice(&ids[link.parent])
                        .copied()
                        .filter(|_| is_set);
                }
            }
        }
    }

    pub fn drifted(&mut self, rows: &Rows) -> Rows {
        let mut rows = rows.clone();
        for _ in 0..self.random.u8(1..8) {
            let at = self.random.usize(..rows.len());
            let [a, b] = [(); 2].map(|()| self.any(&rows[at]));
            let (mut first, mut second) = (rows[at][&a].clone(), rows[at][&b].clone());
            match self.random.u8(..9) {
                0 => first.note = self.random.choice(["NOTE", "note ", "", "other"]).unwrap(),
                1 => first.code = self.fresh(),
                2 => std::mem::swap(&mut first.code, &mut second.code),
                3 => std::mem::swap(&mut first.slot, &mut second.slot),
                4 => first.parents.fill(Some(0)),
                5 => _ = rows[at].insert(self.fresh(), self.new_row(at)),
                _ => {}
            }
            rows[at].extend([(b, second), (a, first)]);
            match self.random.u8(..6) {
                0 if rows[at].len() > 1 => _ = rows[at].remove(&a),
                // The same row under another id, with its children.
                1 => {
                    let (id, row) = (self.fresh(), rows[at].remove(&a).unwrap());
                    rows[at].insert(id, row);
                    for (table, rows) in self.tables.iter().zip(&mut rows) {
                        let links = rows
                            .values_mut()
                            .flat_map(|row| table.links.iter().zip(&mut row.parents));
                        links
                            .filter(|(link, to)| link.parent == at && **to == Some(a))
                            .for_each(|(_, to)| *to = Some(id));
                    }
                }
                _ => {}
            }
            self.adopt_orphans(&mut rows);
        }
        rows
    }

    /// Replaces all tables of a database. The counters stand just past these rows.
    pub fn sql(&self, rows: &Rows) -> String {
        let mut sql = vec![match self.engine {
            Engine::Postgres => "drop schema public cascade; create schema public; set session_replication_role = replica",
            Engine::Mysql => "set foreign_key_checks = 0",
            Engine::Sqlite => "pragma foreign_keys = off; pragma synchronous = off",
        }.to_owned()];
        sql.extend((0..4).map(|at| format!("drop table if exists t{at}")));
        let mut later = Vec::new();
        for (table, own) in self.tables.iter().zip(rows) {
            let (name, mut parts) = (&table.name, self.columns(table));
            for (number, link) in table.links.iter().enumerate() {
                let (columns, [delete, update]) = (link.columns(number).join(", "), link.actions);
                let (parent, to) = (link.parent, link.to.join(", "));
                let key = format!(
                    "foreign key ({columns}) references t{parent} ({to}) on delete {delete} on update {update}"
                );
                match self.engine {
                    Engine::Sqlite => parts.push(key),
                    _ => later.push(format!("alter table {name} add {key}")),
                }
            }
            let is_postgres = self.engine == Engine::Postgres;
            let option = if is_postgres {
                "overriding system value"
            } else {
                ""
            };
            let values = Vec::from_iter(own.iter().map(|(id, row)| values(table, *id, row, rows)))
                .join(", ");
            sql.push(format!(
                "create table {name} ({}); insert into {name} {option} values {values}",
                parts.join(", ")
            ));
            sql.extend(
                is_postgres.then(|| format!("select setval('{name}_id_seq', max(id)) from {name}")),
            );
        }
        [sql, later].concat().join(";\n")
    }

    fn columns(&self, table: &Table) -> Vec<String> {
        let required = |is: bool| if is { "not null" } else { "" };
        let id = match self.engine {
            Engine::Postgres if table.is_serial => "serial primary key",
            engine => counter(engine),
        };
        let code = required(table.requires_code);
        let mut columns = vec![format!(
            "id {id}, code varchar(9) {code} unique, shelf int not null, slot int not null, note varchar(9)"
        )];
        for (number, link) in table.links.iter().enumerate() {
            for (name, to) in link.columns(number).iter().zip(link.to) {
                let kind = TYPES.iter().find(|it| it.0 == *to).unwrap().1;
                columns.push(format!("{name} {kind} {}", required(link.is_required)));
            }
        }
        columns.push("unique (shelf, slot)".to_owned());
        columns
    }
}

fn cell(id: u32, row: &Row, column: &str) -> String {
    match column {
        "id" => id.to_string(),
        "code" => format!("'c{}'", row.code),
        "shelf" => (row.slot % 3).to_string(),
        _ => (row.slot / 3).to_string(),
    }
}

fn values(table: &Table, id: u32, row: &Row, rows: &Rows) -> String {
    let mut cells = Vec::from(TYPES.map(|(column, _)| cell(id, row, column)));
    cells.push(format!("'{}'", row.note));
    for (link, parent) in table.links.iter().zip(&row.parents) {
        let of = |to| {
            parent.map_or("null".to_owned(), |id| {
                cell(id, &rows[link.parent][&id], to)
            })
        };
        cells.extend(link.to.iter().copied().map(of));
    }
    format!("({})", cells.join(", "))
}
