//! Prints each differing row as soon as it is found. Memory stays flat however many there are.
//!
//! `cargo run --example stream -- SOURCE_URL TARGET_URL TABLE`

use rowdrift::{Database, Diff};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let [_, source, target, table] = &Vec::from_iter(std::env::args())[..] else {
        anyhow::bail!("usage: stream SOURCE_URL TARGET_URL TABLE");
    };
    let (source, target) = (Database::new(source)?, Database::new(target)?);
    let mut run = Diff::new(source.table(table), target.table(table)).start();
    while let Some(row) = run.next().await {
        println!("{} {:?} {:?}", row.kind, row.key, row.columns);
    }
    // An error also ends the stream, so only the report can say that the tables are equal.
    println!("{}", run.finish().await?.outcome);
    Ok(())
}
