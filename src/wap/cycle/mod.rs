//! Audits one write to one or more tables, and publishes or holds it.

mod job;
mod partners;
mod settled;

use anyhow::{Result, bail};

use super::write_state::is_main;
use super::{Approval, Auditor, Outcome, Record, Write};
use crate::config::Audit;
use crate::lake::iceberg::{Answer, Retries};
use job::Job;

#[derive(Clone, Copy)]
pub(crate) enum Goal<'a> {
    Audit,
    Publish,
    Approve(&'a Approval),
    /// As `Publish`, but nobody would read a refusal, so that holds the write too.
    Unattended,
}

impl Auditor<'_> {
    /// Publishes a held write in spite of the checks that held it.
    pub async fn approve(
        &self,
        audits: &[&Audit],
        write: &Write,
        approval: &Approval,
    ) -> Result<Vec<Record>> {
        self.cycle(audits, write, Goal::Approve(approval)).await
    }

    /// Publishes a write if it passes.
    pub async fn publish(&self, audits: &[&Audit], write: &Write) -> Result<Vec<Record>> {
        self.cycle(audits, write, Goal::Publish).await
    }

    /// Gives each audit's last record. No table is published to unless the write passes for all.
    pub async fn cycle(
        &self,
        audits: &[&Audit],
        write: &Write,
        goal: Goal<'_>,
    ) -> Result<Vec<Record>> {
        if is_main(write) {
            bail!("main is what is published; name the branch that was written to");
        }
        let mut audits = audits.to_vec();
        self.add_partners(&mut audits, write, goal).await?;
        let mut jobs = Vec::new();
        for audit in &audits {
            let others = audits.iter().filter(|other| other.name != audit.name);
            let others = others.map(|other| other.name.clone()).collect();
            jobs.push(Job::new(self, audit, others, write, goal).await?);
        }
        let result = drive(&mut jobs, goal).await;
        for job in &mut jobs {
            job.forget_audit().await;
        }
        let in_doubt =
            |job: &&Job| !job.in_doubt.is_empty() && job.outcome() != Some(Outcome::Published);
        result.map_err(|error| match jobs.iter().find(in_doubt) {
            Some(job) => error.context(format!(
                "{write} may be published to {}; `wap audit --publish` finds out, and completes it",
                job.table
            )),
            None => error,
        })?;
        Ok(jobs.into_iter().filter_map(|job| job.last).collect())
    }
}

async fn drive(jobs: &mut [Job<'_>], goal: Goal<'_>) -> Result<()> {
    let Some(mut retries) = jobs.first().map(|job| Retries::new(&job.table.metadata)) else {
        return Ok(());
    };
    let mut failure = None;
    loop {
        let mut open = Vec::new();
        for job in jobs.iter_mut() {
            if !job.is_published().await? {
                open.push(job);
            }
        }
        if let Some(failure) = failure.take().filter(|_| !open.is_empty()) {
            retries.spend(&failure)?;
        }
        for job in &mut open {
            job.audit().await?;
        }
        let held = open.iter().find(|job| job.outcome() == Some(Outcome::Held));
        if let Some(held) = held.map(|job| job.audit.name.clone()) {
            for job in open {
                job.wait_for(&held).await?;
            }
            return Ok(());
        }
        if matches!(goal, Goal::Audit) {
            for job in open {
                job.release().await?;
            }
            return Ok(());
        }

        failure = publish(&mut open).await?;
        if failure.is_none() {
            return Ok(());
        }
        retries.pause().await;
        for job in open {
            job.table = job.table.reload().await?;
        }
    }
}

/// Stops at the first commit that is not known to be made, and gives its answer.
async fn publish(jobs: &mut [&mut Job<'_>]) -> Result<Option<Answer>> {
    // The checks may have taken hours. A table that has moved must be seen before another is out.
    for job in jobs.iter_mut().skip(1) {
        if job.has_moved().await? {
            return Ok(Some(Answer::Conflict));
        }
    }
    for job in jobs {
        match job.publish().await? {
            Answer::Committed => {}
            failed => return Ok(Some(failed)),
        }
    }
    Ok(None)
}
