//! The command line: a file or folder per command, and terminal output.

mod binding;
mod check;
mod completions;
mod config_file;
mod dbt;
mod decide;
mod demo;
mod diff;
mod init;
mod logging;
mod many;
mod progress;
#[cfg(feature = "lake")]
mod reconcile;
mod repair;
mod report;
mod run;
mod schema;
mod settings;
mod signals;
mod stdout;
mod url_parts;
mod validate;
#[cfg(feature = "lake")]
mod wap;

use std::io::Write;
use std::process::ExitCode;
use std::sync::LazyLock;

use clap::{Parser, Subcommand};

use crate::secret::Scrubber;
use crate::text;

/// Keeps passwords on the command line out of the errors and logs that quote it.
static OWN_SECRETS: LazyLock<Scrubber> = LazyLock::new(|| {
    let typed = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    Scrubber::of_words(typed.chain(binding::words()))
});

const EXAMPLES: &str = "\
Examples:
  rowdrift demo
  rowdrift diff postgres://reader@db/shop orders mysql://reader@copy/shop orders
  rowdrift run -c rowdrift.yaml

Exit status: 0 equal or within the SLO, 1 different or breached, 2 no verdict.";

/// Tells you whether your copies of a table still agree.
#[derive(Parser)]
#[command(name = "rowdrift", version, propagate_version = true, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    Run(run::Args),
    Check(check::Args),
    Silence(decide::Silence),
    Accept(decide::Accept),
    Validate(validate::Args),
    Init(init::Args),
    Schema(schema::Args),
    Diff(Box<diff::Args>),
    #[cfg(feature = "lake")]
    Reconcile(Box<reconcile::Args>),
    Dbt(Box<dbt::Args>),
    #[cfg(feature = "lake")]
    Wap(wap::Args),
    Completions(completions::Args),
}

/// What a command found. An error, which is exit status 2, is no verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verdict {
    /// Equal, or within the SLO: exit status 0.
    Pass,
    /// Different, or breached: exit status 1.
    Fail,
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    if binding::is_asked_for() {
        return binding::serve();
    }
    let complaint = match Cli::try_parse() {
        Ok(cli) => match execute(cli.command) {
            Ok(Verdict::Pass) => return ExitCode::SUCCESS,
            Ok(Verdict::Fail) => return ExitCode::from(1),
            Err(error) => format!("error: {error:#}"),
        },
        Err(usage) if usage.use_stderr() => usage.to_string(),
        Err(help) => help.exit(),
    };
    // A URL in the wrong place is quoted back as an unknown command, a bad value or a missing file.
    tell(OWN_SECRETS.scrub(complaint.trim_end()));
    ExitCode::from(2)
}

fn execute(command: Command) -> anyhow::Result<Verdict> {
    let runtime = tokio::runtime::Runtime::new()?;
    let verdict = runtime.block_on(async {
        match command {
            Command::Demo(args) => demo::execute(args).await,
            Command::Run(args) => run::execute(args).await,
            Command::Check(args) => check::execute(args).await,
            Command::Silence(args) => decide::silence(args).await,
            Command::Accept(args) => decide::accept(args).await,
            Command::Validate(args) => validate::execute(args).await,
            Command::Diff(args) => diff::execute(*args).await,
            Command::Dbt(args) => dbt::execute(*args).await,
            Command::Init(args) => init::execute(args).await,
            Command::Schema(args) => schema::execute(args).await,
            #[cfg(feature = "lake")]
            Command::Reconcile(args) => reconcile::execute(*args).await,
            #[cfg(feature = "lake")]
            Command::Wap(args) => wap::execute(args).await,
            Command::Completions(args) => completions::execute(args).await,
        }
    });
    // An interrupted command may leave a thread waiting on a prompt or a full pipe.
    runtime.shutdown_background();
    verdict
}

/// Who runs the command.
fn login() -> Option<String> {
    ["USER", "LOGNAME", "USERNAME"]
        .into_iter()
        .flat_map(std::env::var)
        .next()
}

/// Writes a message to stderr. Unlike `eprintln!`, it survives a closed pipe.
fn tell(message: impl AsRef<str>) {
    writeln!(std::io::stderr(), "{}", text::lines(message.as_ref())).ok();
}
