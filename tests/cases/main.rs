//! The correctness suites. Their expected answers follow the rules in `docs/values.md`.

mod answer;
mod benchmark;
mod catalogue;
#[path = "../common/mod.rs"]
mod common;
mod copies;
mod copy;
mod databases;
mod files;
mod hosts;
mod matrix;
mod properties;
mod search;
mod site;
mod sql_ascii;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Completion, Trial};

use common::Engine;
use site::Kind;

fn main() -> ExitCode {
    let trials = [
        files::trials(),
        sql_ascii::trials(),
        matrix::trials(),
        properties::trials(),
        copies::trials(),
        databases::trials(),
        benchmark::trials(),
    ];
    let mut arguments = Arguments::from_args();
    // A trial spends much of its time waiting for a server.
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    arguments.test_threads.get_or_insert(cores + 1);
    libtest_mimic::run(&arguments, trials.into_iter().flatten().collect()).exit_code()
}

fn trial(
    name: String,
    kinds: [Kind; 2],
    test: impl FnOnce() -> Result<(), String> + Send + 'static,
) -> Trial {
    ignorable_trial(name, kinds, || test().map(|()| Completion::Completed))
}

/// A test that is ignored by default if it needs a server or a driver.
fn ignorable_trial(
    name: String,
    kinds: [Kind; 2],
    test: impl FnOnce() -> Result<Completion, String> + Send + 'static,
) -> Trial {
    let is_heavy = |kind: &Kind| kind.host().is_some_and(|host| host.is_heavy());
    let has_no_database = kinds.iter().all(|kind| kind.host().is_some());
    // Even a light warehouse would take CI past its time with every case and type.
    let is_long = ["copies::", "properties::", "databases::", "benchmark::"]
        .iter()
        .all(|it| !name.starts_with(it));
    let has_warehouse = kinds.iter().any(|kind| kind.host().is_some());
    let name = match has_no_database || kinds.iter().any(is_heavy) || has_warehouse && is_long {
        true => format!("heavy::{name}"),
        false => name,
    };
    let stands_alone = kinds == [Kind::Database(Engine::Sqlite); 2];
    Trial::ignorable_test(name, || Ok(test()?)).with_ignored_flag(!stands_alone)
}

/// Only MariaDB lets a column hold bytes that its character set calls malformed.
fn in_mariadb(test: impl FnOnce() -> Result<Completion, String>) -> Result<Completion, String> {
    let version = common::Scratch::new(Engine::Mysql).value("select version()");
    match version.contains("MariaDB") {
        true => test(),
        false => Ok(Completion::ignored_with("it needs MariaDB")),
    }
}

/// Every pair of databases, and each warehouse against PostgreSQL and itself.
fn pairs() -> impl Iterator<Item = [Kind; 2]> {
    let databases = Engine::ALL.map(Kind::Database);
    let warehouses = hosts::ALL.iter().map(|host| Kind::Warehouse(*host));
    (databases.into_iter())
        .flat_map(move |source| databases.map(|target| [source, target]))
        .chain(warehouses.flat_map(|kind| [[Kind::POSTGRES, kind], [kind, kind]]))
}

/// Each engine meets PostgreSQL in every run, and mostly itself. The rest would take CI past its time.
fn name_for_pair(test: &str, [source, target]: [Kind; 2]) -> String {
    let is_long = test.starts_with("matrix::keys") || test.starts_with("matrix::repair");
    match source == Kind::POSTGRES || source == target && !is_long {
        true => format!("{test}::{source}-{target}"),
        false => format!("heavy::crossed::{test}::{source}-{target}"),
    }
}
