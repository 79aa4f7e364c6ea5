//! Compares one table in two databases, and prints the counts.
//!
//! `cargo run --example compare -- SOURCE_URL TARGET_URL TABLE`

use rowdrift::{Database, Diff};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let [_, source, target, table] = &Vec::from_iter(std::env::args())[..] else {
        anyhow::bail!("usage: compare SOURCE_URL TARGET_URL TABLE");
    };
    let (source, target) = (Database::new(source)?, Database::new(target)?);
    let diff = Diff::new(source.table(table), target.table(table));
    let report = diff.run().await?;
    println!("{}: {:?}", report.outcome, report.rows);
    Ok(())
}
