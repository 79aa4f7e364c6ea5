//! `rowdrift run`.

use std::net::SocketAddr;

use super::config_file::ConfigFile;
use super::logging::LogArgs;
use super::{Verdict, signals};
use crate::config::{Config, listen_address};
use crate::monitor::Daemon;
use crate::web;

/// Monitor the configured pairs on their schedules, with status pages, metrics and alerts
///
/// The file is read again when it changes, on SIGHUP and on POST /-/reload. SIGTERM stops the daemon.
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    file: ConfigFile,

    /// Serve the pages and metrics here, whatever the file's `listen` says
    #[arg(long, value_name = "ADDR", env = "ROWDRIFT_LISTEN", value_parser = listen_address)]
    listen: Option<SocketAddr>,

    #[command(flatten)]
    logs: LogArgs,
}

pub(super) async fn execute(args: Args) -> anyhow::Result<Verdict> {
    #[cfg(target_os = "linux")]
    do_without_huge_pages();
    args.logs.start();
    let content = Config::read(&args.file.path)?;
    let config = Config::parse(&args.file.path, &content)?;
    let address = args.listen.unwrap_or(config.listen);
    let daemon = Daemon::new(config, content);
    let stop = signals::stop_token()?;
    signals::reload_on_hangup(&daemon)?;
    web::serve(&daemon, web::listen(address).await?, &stop).await?;
    tracing::info!("stopped");
    Ok(Verdict::Pass)
}

/// With huge pages, a daemon's memory creeps up to twice what it uses. Other commands are faster with them.
#[cfg(target_os = "linux")]
fn do_without_huge_pages() {
    if std::env::var_os("MIMALLOC_ALLOW_THP").is_none() {
        rustix::thread::disable_transparent_huge_pages(true).ok();
        // The allocator would otherwise give memory back only in steps of 2 MB.
        mimalloc::option_set(mimalloc::sys::mi_option_allow_thp, 0);
    }
}
