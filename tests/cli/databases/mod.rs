//! `diff` and `check` on whole databases.

mod conditions;
mod gate;
mod migration;
mod reports;
mod structure;
mod tables;
mod types;

use serde_json::Value;

use crate::common::{Engine, Ran, Scratch};
use crate::fixture::{Shop, diff};

/// Two tables with a row each, and an empty one.
const THREE: &str = "
    create table orders (id int primary key, amount int not null, note varchar(20));
    insert into orders values (1, 10, 'a');
    create table invoice_line (id int primary key, secret varchar(20)); insert into invoice_line values (1, 'hunter2');
    create table coupons (id int primary key)";

fn three(damage: &str) -> Shop {
    Shop::new(Engine::Sqlite, THREE, damage)
}

impl Shop {
    pub fn all(&self, flags: &str) -> Ran {
        let mut command = self.bare_command();
        command.args([self.source.url(), self.target.url()]);
        Ran::of(command.args(flags.split_whitespace()))
    }

    /// With the connections `source` and `target`.
    pub fn check(&self, yaml: &str, flags: &str) -> Ran {
        let (source, target) = (self.source.url(), self.target.url());
        let connections =
            format!("connections: {{source: {{url: '{source}'}}, target: {{url: '{target}'}}}}");
        self.write("rowdrift.yaml", &format!("{connections}\n{yaml}"));
        let mut command = crate::common::rowdrift();
        command.current_dir(self.path("")).arg("check");
        Ran::of(command.args(flags.split_whitespace()))
    }
}

fn cutover(source: &Scratch, target: &Scratch) -> Ran {
    diff(&[source.url(), target.url(), "--cutover", "--json"])
}

/// One field of each entry of a list.
fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    let entries = list.as_array().unwrap().iter();
    entries
        .map(|it| it[field].as_str().unwrap_or_default())
        .collect()
}

/// Each as `kind table`.
fn flaws(report: &Value) -> Vec<String> {
    let (kinds, tables) = (
        each(&report["structure"], "kind"),
        each(&report["structure"], "table"),
    );
    kinds
        .iter()
        .zip(tables)
        .map(|(kind, table)| format!("{kind} {table}"))
        .collect()
}
