//! The figures for `reconcile` in docs/performance.md, beside DuckDB's full outer join:
//!
//! ```sh
//! ROWDRIFT_TEST_TOOLS=$(scripts/test-tools python) cargo bench --bench reconcile -- [SECTION...]
//! ```
//!
//! `--generate` only writes the sections' datasets. Every answer is checked before its time counts.

mod datasets;
mod measure;

use anyhow::{Result, bail};

use datasets::{Edit, Shape};
use measure::{Measured, duckdb, medians, rowdrift};

type Section = fn(Shape) -> Result<()>;

const SECTIONS: [(&str, Shape, Section); 4] = [
    ("wide", Shape::new(1_000_000, 170), wide),
    ("long", Shape::new(20_000_000, 4), long),
    ("spill-long", Shape::new(50_000_000, 4), spill),
    ("spill-wide", Shape::new(10_000_000, 170), spill),
];

const MEMORY_LIMIT: &str = "1GB";

fn main() -> Result<()> {
    let (flags, wanted): (Vec<_>, Vec<_>) = std::env::args()
        .skip(1)
        .partition(|word| word.starts_with("--"));
    let names = SECTIONS.map(|(name, ..)| name);
    if let Some(unknown) = wanted.iter().find(|word| !names.contains(&word.as_str())) {
        bail!(
            "{unknown:?} is no section; choose from {}",
            names.join(", ")
        );
    }
    for (name, shape, section) in SECTIONS {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            println!(
                "\n== {name}: {} rows by {} columns",
                shape.rows, shape.columns
            );
            shape.generate(!name.starts_with("spill"))?;
            if !flags.iter().any(|flag| flag == "--generate") {
                section(shape)?;
            }
        }
    }
    Ok(())
}

fn wide(shape: Shape) -> Result<()> {
    let (ours, theirs) = in_memory(shape, 2.0)?;
    let share = ours.megabytes / theirs.megabytes;
    target(
        "share of DuckDB's memory",
        share,
        "at most 0.25",
        share <= 0.25,
    );
    Ok(())
}

fn long(shape: Shape) -> Result<()> {
    in_memory(shape, 2.0).map(drop)
}

/// Returns rowdrift's and DuckDB's figures where few rows differ.
fn in_memory(shape: Shape, least_ratio: f64) -> Result<(Measured, Measured)> {
    let [ours, theirs, dense, their_dense] = medians([
        ("rowdrift, 0.01%", &|| rowdrift(shape, Edit::Few, None)),
        ("DuckDB, 0.01%", &|| duckdb(shape, Edit::Few, None)),
        ("rowdrift, a whole column", &|| {
            rowdrift(shape, Edit::WholeColumn, None)
        }),
        ("DuckDB, a whole column", &|| {
            duckdb(shape, Edit::WholeColumn, None)
        }),
    ])?;
    let (ratio, slowdown) = (theirs.seconds / ours.seconds, dense.seconds / ours.seconds);
    target(
        "times as fast as DuckDB",
        ratio,
        &format!("at least {least_ratio}"),
        ratio >= least_ratio,
    );
    target(
        "times slower for a whole column",
        slowdown,
        "at most 2",
        slowdown <= 2.0,
    );
    println!(
        "  times as fast as DuckDB for a whole column: {:.2}",
        their_dense.seconds / dense.seconds
    );
    Ok((ours, theirs))
}

fn spill(shape: Shape) -> Result<()> {
    let [ours] = medians([("rowdrift, 0.01%, 1GB", &|| {
        rowdrift(shape, Edit::Few, Some(MEMORY_LIMIT))
    })])?;
    target(
        "peak in GB",
        ours.megabytes / 1e3,
        "below 1.5",
        ours.megabytes < 1500.0,
    );
    // No target depends on the peer here, and it may well give up.
    match medians([("DuckDB, 0.01%, 1GB", &|| {
        duckdb(shape, Edit::Few, Some(MEMORY_LIMIT))
    })]) {
        Ok([theirs]) => println!(
            "  times as fast as DuckDB: {:.2}",
            theirs.seconds / ours.seconds
        ),
        Err(error) => println!("  DuckDB gave no answer: {error}"),
    }
    Ok(())
}

fn target(label: &str, figure: f64, wanted: &str, is_met: bool) {
    let verdict = if is_met { "met" } else { "MISSED" };
    println!("  {label}: {figure:.2} ({wanted}: {verdict})");
}
