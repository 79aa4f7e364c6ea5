//! What happens to the shop, and what is printed about it.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use console::style;
use serde_json::Value;
use tokio::sync::mpsc;

use super::shop::Shop;
use crate::config::RunKind;
use crate::monitor::{Daemon, Scope, Status};
use crate::text::thousands;

const TICK: Duration = Duration::from_millis(200);

/// Each step waits for what the daemon reports, so the story holds on a slow machine too.
pub(super) struct Story {
    daemon: Arc<Daemon>,
    shop: Shop,
    alerts: mpsc::UnboundedReceiver<Value>,
    runs_shown: u64,
    /// A verdict can change between runs.
    breach_shown: bool,
    firing: bool,
}

impl Story {
    pub(super) fn new(
        daemon: Arc<Daemon>,
        shop: Shop,
        alerts: mpsc::UnboundedReceiver<Value>,
    ) -> Self {
        Self {
            daemon,
            shop,
            alerts,
            runs_shown: 0,
            breach_shown: false,
            firing: false,
        }
    }

    pub(super) async fn tell(&mut self, once: bool) -> Result<()> {
        loop {
            say(
                "The copier runs a second behind. Rows that it has yet to copy are in flight, and raise no alarm.",
            )?;
            self.watch_runs(3).await?;

            say("A bad release: the copier now drops the cents of the amounts that it copies.")?;
            self.shop.copier_drops_cents = true;
            self.watch_until(|story, _| story.firing).await?;

            say(
                "The release is rolled back. Then a year-old order is deleted, and the copier does not notice.",
            )?;
            self.shop.copier_drops_cents = false;
            self.shop.delete_old_order().await?;
            let has_deletes =
                |status: &Status| status.figures().is_some_and(|it| it.hard_deletes > 0);
            self.watch_until(|_, status| has_deletes(status)).await?;
            self.watch_runs(1).await?;

            say("The copy is repaired.")?;
            self.shop.repair().await?;
            self.watch_until(|story, _| !story.firing).await?;
            self.watch_runs(1).await?;
            if once {
                return Ok(());
            }
            say("That was the whole story. It starts over; Ctrl-C stops it.")?;
        }
    }

    async fn watch_runs(&mut self, runs: u64) -> Result<()> {
        let last = self.runs_shown + runs;
        self.watch_until(|story, _| story.runs_shown >= last).await
    }

    async fn watch_until(&mut self, done: impl Fn(&Self, &Status) -> bool) -> Result<()> {
        loop {
            tokio::time::sleep(TICK).await;
            self.shop.trade().await?;
            let Some(status) = self.daemon.fleet().and_then(|fleet| fleet.status("orders")) else {
                continue;
            };
            let runs = status.run_counts(RunKind::Scheduled).finished();
            let now = (runs, status.is_breached() == Some(true));
            if (self.runs_shown, self.breach_shown) != now {
                (self.runs_shown, self.breach_shown) = now;
                show_run(&status)?;
            }
            while let Ok(webhook) = self.alerts.try_recv() {
                if webhook["commonLabels"]["alertname"] == "RowdriftSloBreached" {
                    self.firing = webhook["status"] == "firing";
                }
                show_alert(&webhook)?;
            }
            if done(self, &status) {
                return Ok(());
            }
        }
    }
}

fn say(text: &str) -> std::io::Result<()> {
    writeln!(std::io::stdout(), "\n{}", style(text).cyan().bold())
}

fn show_run(status: &Status) -> std::io::Result<()> {
    let Some(figures) = &status.state.figures else {
        return Ok(());
    };
    let verdict = if status.is_breached() == Some(true) {
        style("BREACHED").red().bold()
    } else {
        style("healthy ").green()
    };
    let describe = |scope: &Option<Scope>| match scope {
        Some(scope) => format!(
            "{} of {}",
            scope.different.rows.total(),
            thousands(scope.total())
        ),
        None => "not swept yet".to_owned(),
    };
    writeln!(
        std::io::stdout(),
        "  {}  {verdict}  differ today: {:9}  in all: {:13}  in flight: {:<3} hard deletes: {}",
        style(chrono::Local::now().format("%H:%M:%S")).dim(),
        describe(&figures.window),
        describe(&figures.full),
        figures.in_flight,
        figures.hard_deletes,
    )
}

fn show_alert(webhook: &Value) -> std::io::Result<()> {
    let mut out = std::io::stdout();
    let text = |name: &str| {
        webhook["commonAnnotations"][name]
            .as_str()
            .unwrap_or_default()
    };
    if webhook["status"] != "firing" {
        let label = style("webhook: resolved:").green().bold();
        return writeln!(out, "  {label} {}", text("resolution"));
    }
    let label = style("webhook: firing:").red().bold();
    writeln!(out, "  {label} {}", text("summary"))?;
    let details = text("description")
        .lines()
        .filter(|line| !line.starts_with("Breach:"));
    details
        .chain([text("command")])
        .try_for_each(|line| writeln!(out, "    {}", style(line).dim()))
}
