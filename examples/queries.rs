//! Compares two queries with a tolerance. It needs no server.
//!
//! `cargo run --example queries`

use rowdrift::{Database, Diff};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let empty = tempfile::NamedTempFile::new()?;
    let database = Database::new(&format!("sqlite://{}", empty.path().display()))?;
    let ledger = database.query("select 'EUR' currency, 10.004 total union select 'USD', 20.5");
    let mart = database.query("select 'EUR' currency, 10.0 amount union select 'USD', 25.5");
    let diff = Diff::new(ledger, mart)
        .key(["currency"])
        .rename("total", "amount")
        .tolerance("total", "0.01".parse()?);
    println!("{}", serde_json::to_string_pretty(&diff.run().await?)?);
    Ok(())
}
