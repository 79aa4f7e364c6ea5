//! Standard output that neither blocks the runtime nor panics.

use std::io::{ErrorKind, Write};

use anyhow::Context;
use indicatif::ProgressBar;

/// Writes on another thread, so that a signal is heard while a pager is not reading.
#[derive(Default)]
pub(super) struct Stdout {
    closed: bool,
    bar: Option<ProgressBar>,
}

impl Stdout {
    /// Output that makes room for itself on the terminal that shows `bar`.
    pub(super) fn beside(bar: ProgressBar) -> Self {
        let bar = console::user_attended().then_some(bar);
        Self { closed: false, bar }
    }

    /// Whether the reader has gone, as `head` does. That is no error, and changes no verdict.
    pub(super) fn is_closed(&self) -> bool {
        self.closed
    }

    pub(super) async fn print(&mut self, text: String) -> anyhow::Result<()> {
        if self.closed || text.is_empty() || super::binding::is_on() {
            return Ok(());
        }
        let bar = self.bar.clone();
        let write = move || {
            let mut out = std::io::stdout().lock();
            out.write_all(text.as_bytes())?;
            out.flush()
        };
        let written = tokio::task::spawn_blocking(move || match bar {
            Some(bar) => bar.suspend(write),
            None => write(),
        });
        match written.await? {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => self.closed = true,
            other => other.context("cannot write to standard output")?,
        }
        Ok(())
    }
}

/// For a command that prints once.
pub(super) async fn print(text: String) -> anyhow::Result<()> {
    Stdout::default().print(text).await
}
