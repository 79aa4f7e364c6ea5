//! `rowdrift schema`.

use super::Verdict;
use super::stdout::Stdout;
use crate::config::json_schema;

/// Print the JSON Schema of the configuration file, for editors and linters
#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) async fn execute(_: Args) -> anyhow::Result<Verdict> {
    Stdout::default().print(json_schema()).await?;
    Ok(Verdict::Pass)
}
