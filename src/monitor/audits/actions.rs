//! What a person does with a held write, through the daemon.

use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::tasks::log;
use crate::config::Audit;
use crate::model::lock;
use crate::monitor::Fleet;
use crate::wap::{Approval, Auditor, Outcome, Record, Write};

pub(crate) enum Action {
    Approve(Approval),
    Discard {
        reason: String,
        /// The snapshot that was seen held.
        snapshot: Option<String>,
    },
    /// Runs the checks again, and publishes the write if it passes.
    Check,
}

impl Fleet {
    /// Returns the record of an audit that still holds the write, or else its own audit's last.
    pub async fn act(
        self: &Arc<Self>,
        audit: Arc<Audit>,
        write: Write,
        by: Option<String>,
        action: Action,
    ) -> Result<Record> {
        // A task of its own, so that whoever hangs up does not take the decision back.
        let fleet = self.clone();
        let task = tokio::spawn(async move {
            let audits = &fleet.audits;
            // A second click waits, and then finds what the first has done.
            let turn = {
                let mut turns = lock(&audits.acting);
                turns.retain(|_, turn| Arc::strong_count(turn) > 1);
                turns.entry(write.clone()).or_default().clone()
            };
            let _turn = turn.lock().await;
            let record = act(&fleet, &audit, &write, by.as_deref(), action).await;
            // If this fails, so does the next look at the journal, which logs it.
            audits.refresh(&fleet.config(), &fleet.post).await.ok();
            record
        });
        task.await?
    }
}

async fn act(
    fleet: &Fleet,
    audit: &Audit,
    write: &Write,
    by: Option<&str>,
    action: Action,
) -> Result<Record> {
    let (config, journal) = (fleet.config(), &fleet.audits.journal);
    let auditor = Auditor::new(&config, journal, by, &log);
    let holds = Record::holds(journal, audit).await?;
    let Some((_, hold)) = holds.iter().find(|(_, hold)| hold.is_about(write)) else {
        let last = journal
            .events::<Record>(&audit.name, Some(&write.to_string()), None, 100)
            .await?;
        let last = last
            .into_iter()
            .map(|(_, it)| it)
            .find(|it| it.outcome != Outcome::Failed);
        let last = last.with_context(|| format!("{} does not hold {write}", audit.name))?;
        let by = last
            .by
            .as_ref()
            .map(|by| format!(" by {by}"))
            .unwrap_or_default();
        return match last.outcome {
            Outcome::Published => {
                let reason = format!("{write} was already published{by}");
                Ok(Record {
                    outcome: Outcome::Unchanged,
                    ..last
                }
                .because(reason))
            }
            outcome => bail!(
                "{write} is no longer held: it was already {}{by}",
                outcome.as_str().replace('_', " ")
            ),
        };
    };
    let hold = auditor.current_hold(audit, hold).await?;
    let records = match action {
        Action::Approve(approval) => auditor.approve(&[audit], write, &approval).await?,
        Action::Check => auditor.publish(&[audit], write).await?,
        Action::Discard { snapshot, .. } if snapshot.is_some() && snapshot != hold.snapshot => {
            bail!("{write} is no longer the snapshot that was held; look at it again")
        }
        Action::Discard { reason, .. } => auditor.discard(&[audit], write, Some(&reason)).await?,
    };
    let telling = records
        .into_iter()
        .min_by_key(|record| record.outcome != Outcome::Held);
    telling.context("it left no record")
}
