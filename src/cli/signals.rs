//! The signals that stop and reload.

use std::io;
use std::sync::Arc;

#[cfg(unix)]
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::monitor::Daemon;

/// Cancelled by SIGTERM, Ctrl-C or the death of a caller in Python. A second signal does not wait for the clean stop.
pub(super) fn stop_token() -> io::Result<CancellationToken> {
    #[cfg(unix)]
    let (mut interrupt, mut terminate) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    );
    #[cfg(windows)]
    let (mut interrupt, mut terminate) = (
        tokio::signal::windows::ctrl_c()?,
        tokio::signal::windows::ctrl_close()?,
    );

    let token = super::binding::GIVEN_UP.child_token();
    let stop = token.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            if stop.is_cancelled() {
                std::process::exit(2);
            }
            tracing::info!("stopping");
            stop.cancel();
        }
    });
    Ok(token)
}

#[cfg(unix)]
pub(super) fn reload_on_hangup(daemon: &Arc<Daemon>) -> io::Result<()> {
    let (mut hangup, daemon) = (signal(SignalKind::hangup())?, daemon.clone());
    tokio::spawn(async move {
        while hangup.recv().await.is_some() {
            // A reload logs its own failure.
            daemon.reload().await.ok();
        }
    });
    Ok(())
}

#[cfg(not(unix))]
pub(super) fn reload_on_hangup(_daemon: &Arc<Daemon>) -> io::Result<()> {
    Ok(())
}
