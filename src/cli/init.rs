//! `rowdrift init`.

use super::Verdict;

#[derive(clap::Args)]
#[command(hide = true)]
pub(super) struct Args {}

pub(super) async fn execute(_: Args) -> anyhow::Result<Verdict> {
    anyhow::bail!("init is not built yet")
}
