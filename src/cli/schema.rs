//! `rowdrift schema`.

use super::Verdict;
use super::stdout::print;
use crate::config::json_schema;

/// Print the JSON Schema of the configuration file, for editors and linters
#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) async fn execute(_: Args) -> anyhow::Result<Verdict> {
    print(json_schema()).await?;
    Ok(Verdict::Pass)
}
