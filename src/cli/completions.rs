//! `rowdrift completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use super::stdout::print;
use super::{Cli, Verdict};

const EXAMPLES: &str = "\
Examples:
  rowdrift completions bash > ~/.local/share/bash-completion/completions/rowdrift
  rowdrift completions zsh > ~/.zfunc/_rowdrift
  rowdrift completions fish > ~/.config/fish/completions/rowdrift.fish";

/// Print a script that completes commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The shell to print it for
    shell: Shell,
}

pub(super) async fn execute(args: Args) -> anyhow::Result<Verdict> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "rowdrift", &mut script);
    print(String::from_utf8(script)?).await?;
    Ok(Verdict::Pass)
}
