//! How often a planted cause is named, and how often noise gets one. `ROWDRIFT_TEST_ROUNDS` tries more tables.

use std::collections::BTreeMap;

use rowdrift::Report;

use super::plants::{KINDS, Planted};
use super::table::Table;
use crate::common::Engine;

fn tables(usual: u64) -> u64 {
    std::env::var("ROWDRIFT_TEST_ROUNDS").map_or(usual, |it| it.parse().unwrap())
}

fn compared(table: &Table, engine: Engine, flags: &[&str]) -> Report {
    let [source, target] = [0, 1].map(|side| table.load(side, engine));
    super::diagnosed(&source, &target, &[flags, &["-k", "id"]].concat())
}

/// By turns one cause alone, one among noise, several, and several among noise.
fn planted(seed: u64) -> (Table, Vec<Planted>) {
    let mut table = Table::new(seed);
    let (turn, mut kinds) = (
        seed / KINDS.len() as u64,
        vec![KINDS[seed as usize % KINDS.len()]],
    );
    while turn % 4 >= 2 && kinds.len() < 2 + seed as usize % 3 {
        let (kind, columns) = *table.random.choice(&KINDS).unwrap();
        if !kinds
            .iter()
            .any(|it| it.0 == kind || it.1.iter().any(|it| columns.contains(it)))
        {
            kinds.push((kind, columns));
        }
    }
    // A stretch needs rows that nothing else has taken.
    kinds.sort_by_key(|it| !it.0.ends_with("_range"));
    let plants = kinds.into_iter().map(|kind| {
        let count = if table.random.bool() {
            20
        } else {
            table.random.usize(20..200)
        };
        table.plant(kind, count)
    });
    let plants = Vec::from_iter(plants.filter(|it| it.rows > 0));
    if turn % 2 == 1 {
        let count = table.random.usize(1..100);
        table.add_noise(count);
    }
    (table, plants)
}

/// Noise may happen to fit too, so the count may be a little off. Its extra rows are hard deletes like any other.
fn is_named(plant: &Planted, report: &Report) -> bool {
    report.causes.iter().any(|cause| {
        cause.kind.to_string() == plant.kind
            && plant.says.iter().all(|part| cause.text.contains(part))
            && (cause.rows.abs_diff(plant.rows as u64) * 4 <= plant.rows as u64
                || plant.kind == "hard_deletes" && cause.rows > plant.rows as u64)
    })
}

fn check(first_seed: u64, tables: u64, compare: impl Fn(&Table, &[&str]) -> Report) {
    let mut counts = BTreeMap::<&str, [u32; 2]>::new();
    let mut false_claims = 0;
    for seed in first_seed..first_seed + tables {
        let (table, plants) = planted(seed);
        let has_times = plants.iter().any(|it| it.kind == "time_range");
        let report = compare(
            &table,
            if has_times {
                &["-t", "updated_at"]
            } else {
                &[]
            },
        );
        for plant in &plants {
            let [named, all] = counts.entry(plant.kind).or_default();
            (*named, *all) = (*named + u32::from(is_named(plant, &report)), *all + 1);
            if !is_named(plant, &report) {
                println!(
                    "seed {seed}: {plant:?} is not among {:?}",
                    super::texts(&report)
                );
            }
        }
        let mut noisy = Table::new(!seed);
        let count = noisy.random.usize(1..30).pow(2);
        noisy.add_noise(count);
        let report = compare(&noisy, &[]);
        if !report.causes.is_empty() {
            false_claims += 1;
            println!(
                "seed {seed}: noise in {count} rows got {:?}",
                super::texts(&report)
            );
        } else {
            assert_eq!(report.unexplained_rows, report.rows.different());
        }
    }
    let [named, all] = [0, 1].map(|at| counts.values().map(|it| it[at]).sum::<u32>());
    println!(
        "{named} of {all} causes named, and {false_claims} of {tables} tables of noise got one: {counts:?}"
    );
    assert!(named >= all * 95 / 100 && false_claims * 100 < tables.max(101));
}

#[test]
fn planted_causes_are_named_and_noise_gets_none() {
    check(44, tables(44), |table, flags| {
        compared(table, Engine::Sqlite, flags)
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn checksums_see_enough_rows_to_tell_the_same() {
    check(66, tables(11), |table, flags| {
        compared(
            table,
            Engine::Postgres,
            &[flags, &["--algorithm", "hashdiff"]].concat(),
        )
    });
}

#[cfg(feature = "lake")]
#[test]
fn reconcile_tells_the_same_of_text_files() {
    check(66, tables(11), |table, _| {
        let folder = tempfile::TempDir::new().unwrap();
        for (side, name) in ["a.csv", "b.csv"].into_iter().enumerate() {
            std::fs::write(folder.path().join(name), table.csv(side)).unwrap();
        }
        let mut command = crate::common::rowdrift();
        command
            .current_dir(&folder)
            .args(["reconcile", "a.csv", "b.csv", "--report", "-"]);
        crate::common::Ran::of(&mut command).report()
    });
}
