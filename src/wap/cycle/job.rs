//! One audit's part in a cycle.
//!
//! A decision is recorded before the commit that carries it out. So a process that dies between
//! the two leaves no publication without its audit, and the next one completes the record.

use anyhow::{Context, Result, bail};
use chrono::Utc;

use super::Goal;
use super::partners::lost_partner;
use crate::config::Audit;
use crate::config::audit::Demand;
use crate::lake::iceberg::{Answer, Table};
use crate::wap::candidate::{Basis, Candidate};
use crate::wap::checks::{self, Approved, Subject};
use crate::wap::write_state::{WriteState, reached_main, unknown, write_state};
use crate::wap::{Auditor, CheckResult, Outcome, Record, Status, Write};

pub(super) struct Job<'a> {
    pub auditor: &'a Auditor<'a>,
    pub audit: &'a Audit,
    pub write: &'a Write,
    pub goal: Goal<'a>,
    pub table: Table,
    together_with: Vec<String>,
    /// The audits of the same write that would be left behind.
    lost: Vec<String>,
    /// As it was when the cycle began.
    pub hold: Option<Record>,
    audited: Option<Candidate>,
    /// The snapshots that our commits may have put on main.
    pub in_doubt: Vec<i64>,
    pub last: Option<Record>,
}

impl<'a> Job<'a> {
    pub(super) async fn new(
        auditor: &'a Auditor<'a>,
        audit: &'a Audit,
        mut together_with: Vec<String>,
        write: &'a Write,
        goal: Goal<'a>,
    ) -> Result<Self> {
        let hold = auditor.hold(audit, write).await?;
        let mut lost = auditor.lost_partners(audit, write, hold.as_ref()).await?;
        lost.retain(|name| !together_with.contains(name));
        together_with.extend(lost.iter().cloned());
        Ok(Self {
            table: auditor.staging_table(audit).await?,
            hold,
            lost,
            auditor,
            audit,
            write,
            goal,
            together_with,
            audited: None,
            in_doubt: Vec::new(),
            last: None,
        })
    }

    pub(super) fn outcome(&self) -> Option<Outcome> {
        self.last.as_ref().map(|record| record.outcome)
    }

    pub(super) fn record(&self, outcome: Outcome, staged: Option<i64>) -> Record {
        Record {
            snapshot: staged.map(|id| id.to_string()),
            together_with: self.together_with.clone(),
            ..(self.auditor).record(self.audit, &self.table, Some(self.write), outcome)
        }
    }

    /// This audit's records of a write, newest first.
    pub(super) async fn past(&self, write: &Write) -> Result<Vec<Record>> {
        self.auditor.past(self.audit, write).await
    }

    /// Whether the checks have run on the table as it was last loaded.
    fn is_audited(&self) -> bool {
        let (metadata, Some(audited)) = (&self.table.metadata, &self.audited) else {
            return false;
        };
        match write_state(metadata, self.write) {
            WriteState::Staged(staged) => audited.basis == Basis::of(metadata, staged),
            _ => false,
        }
    }

    /// Runs the checks, unless they have run on just this state, and holds the write if they say so.
    pub(super) async fn audit(&mut self) -> Result<()> {
        if self.is_audited() {
            return Ok(());
        }
        self.forget_audit().await;
        let (table, write) = (self.table.clone(), self.write);
        let staged = match write_state(&table.metadata, write) {
            WriteState::Staged(staged) => staged,
            WriteState::Several(all) => {
                let ids = Vec::from_iter(all.iter().map(|snapshot| snapshot.id.to_string()));
                let reason = format!(
                    "the snapshots {} all have this id; a job that commits more than once must write to a branch",
                    ids.join(", ")
                );
                return self.refuse(all[all.len() - 1].id, reason).await;
            }
            _ => return Err(unknown(write, &table)),
        };
        let mut record = self.record(Outcome::Passed, Some(staged.id));
        let past = self.past(write).await?;
        let hold = self.approved_hold(&mut record, &past)?;
        let was_held = past.iter().any(|old| {
            old.outcome == Outcome::Held
                && old.snapshot == record.snapshot
                && !old.checks.is_empty()
        });
        if let Some(undone) = self.brings_back(staged).await? {
            let reason = format!("it would bring back snapshot {undone}, which was rolled back");
            return self.refuse(staged.id, reason).await;
        }
        let candidate = match Candidate::new(&table, write, staged, was_held).await? {
            Ok(candidate) => self.audited.insert(candidate),
            Err(reason) => return self.refuse(staged.id, reason).await,
        };
        let subject = Subject::new(self.auditor, self.audit, write, &table, candidate);
        let approved = hold.as_ref().map(|hold| Approved {
            hold,
            has_main_moved: hold.main != record.main,
        });
        record.checks = checks::run_all(&subject, approved).await?;
        for mut check in self.lost.iter().map(|name| lost_partner(name)) {
            if hold
                .iter()
                .flat_map(|hold| &hold.checks)
                .any(|seen| seen.digest == check.digest)
            {
                check.status = Status::Waived;
            }
            record.checks.push(check);
        }
        record.time = Utc::now();
        if record.checks.iter().any(CheckResult::holds) {
            record.reason = None;
            return self.hold(record, staged.id).await;
        }
        // A write on its way to main stays held until it is there, and one of several tables until all pass.
        let is_free = matches!(self.goal, Goal::Audit) && self.together_with.is_empty();
        let holds = is_free.then_some(false);
        // A catalog that refuses commits for a night would otherwise leave a record of each turn.
        let told = |it: &Record| (it.outcome, it.snapshot.clone(), it.main.clone());
        if !matches!(self.goal, Goal::Unattended) || past.first().map(told) != Some(told(&record)) {
            record = self.auditor.keep(record, holds).await?;
        }
        self.last = Some(record);
        Ok(())
    }

    /// For an approval, the hold that it is of, which must still be as the approver saw it.
    fn approved_hold(&self, record: &mut Record, past: &[Record]) -> Result<Option<Record>> {
        let (Goal::Approve(approval), write) = (self.goal, self.write) else {
            return Ok(None);
        };
        let hold = self.hold.as_ref().with_context(|| {
            let audit = &self.audit.name;
            format!("{audit} does not hold {write}, so there is nothing to approve; audit it first")
        })?;
        // What the approver has seen is of the audit that was named, and not of a partner that joined.
        let failures = hold.failures();
        let seen = Some(approval).filter(|_| !failures.is_empty() || hold.together_with.is_empty());
        let snapshot = seen.and_then(|seen| seen.snapshot.as_ref());
        if hold.snapshot != record.snapshot
            || snapshot.is_some_and(|id| Some(id) != record.snapshot.as_ref())
        {
            bail!("{write} is no longer the snapshot that was held; audit it again");
        }
        if (seen.and_then(|seen| seen.failures.as_ref())).is_some_and(|seen| *seen != failures) {
            bail!("other failures hold {write} by now; look at it again");
        }
        // Who does not say what they saw is taken to have seen their own last check, or else the first.
        let ends = [Outcome::Published, Outcome::Discarded, Outcome::RolledBack];
        let since_held = past.iter().take_while(|it| !ends.contains(&it.outcome));
        let mut held = since_held.filter(|it| it.outcome == Outcome::Held);
        let known = held
            .clone()
            .find(|it| it.by == record.by)
            .or(held.by_ref().last());
        let has_changed = known
            .is_some_and(|it| (&it.snapshot, it.failures()) != (&hold.snapshot, failures.clone()));
        if approval.failures.is_none() && has_changed && !failures.is_empty() {
            return Ok(None);
        }
        (record.outcome, record.reason) = (Outcome::Approved, Some(approval.reason.clone()));
        Ok(Some(hold.clone()))
    }

    async fn refuse(&mut self, staged: i64, reason: String) -> Result<()> {
        let reason = format!("it cannot be published to {}: {reason}", self.table);
        let record = self.record(Outcome::Failed, Some(staged)).refused(&reason);
        if matches!(self.goal, Goal::Unattended) {
            return self.hold(record, staged).await;
        }
        // Its hold says so from now on, so that nobody is offered to approve it.
        let (record, holds) = match self.hold.take() {
            Some(hold) if hold.snapshot == record.snapshot => (
                self.auditor.restate(hold, Outcome::Failed).refused(&reason),
                Some(true),
            ),
            hold => (record, hold.map(|_| true)),
        };
        self.auditor.store(&record, holds).await?;
        bail!("{}: {reason}", self.write)
    }

    /// Holds a write that has passed, because another of its tables has not.
    pub(super) async fn wait_for(&mut self, audit: &str) -> Result<()> {
        let staged = self.audited.as_ref().map(|audited| audited.basis.staged);
        let Some(staged) = staged.filter(|_| self.outcome() != Some(Outcome::Held)) else {
            return Ok(());
        };
        // With what has been waived, so that the next approval need not waive it again.
        let last = self.last.take().context("a write was not audited")?;
        let reason = format!("it is published together with {audit}, which is held");
        self.hold(
            self.auditor.restate(last, Outcome::Held).because(reason),
            staged,
        )
        .await
    }

    /// Ends the hold of a write that has passed, now that its other tables have too.
    pub(super) async fn release(&self) -> Result<()> {
        let last = self
            .last
            .as_ref()
            .filter(|_| !self.together_with.is_empty());
        let (Some(last), Some(_)) = (last, self.auditor.hold(self.audit, self.write).await?) else {
            return Ok(());
        };
        let record = Record {
            time: Utc::now(),
            reason: Some("all of its tables have passed".to_owned()),
            checks: Vec::new(),
            ..last.clone()
        };
        self.auditor.store(&record, Some(false)).await
    }

    async fn hold(&mut self, mut record: Record, staged: i64) -> Result<()> {
        record.outcome = Outcome::Held;
        // The checks may have taken hours.
        if let Ok(Table { metadata, .. }) = self.table.reload().await
            && (metadata.snapshot(staged).is_none() || reached_main(&metadata, &record))
        {
            bail!(
                "{} failed its checks, but was published or discarded while they ran",
                self.write
            );
        }
        let told = |it: &Record| (it.snapshot.clone(), it.reason.clone(), it.failures());
        // A source that is down for a night would otherwise leave a record of each turn.
        let is_no_news = matches!(self.goal, Goal::Unattended)
            && self.hold.as_ref().map(told) == Some(told(&record));
        if !is_no_news {
            record = self.auditor.keep(record, Some(true)).await?;
        }
        let record = self.last.insert(record);
        self.auditor
            .protect(&self.table, record, self.write, staged)
            .await
    }

    /// One attempt to make main the state that was audited.
    pub(super) async fn publish(&mut self) -> Result<Answer> {
        let (auditor, table) = (self.auditor, self.table.clone());
        let Some((answer, snapshot)) = auditor.in_turn(&table, self.commit()).await? else {
            return Ok(Answer::Conflict);
        };
        if let Answer::Conflict = answer {
            return Ok(answer);
        }
        self.in_doubt.push(snapshot);
        if let Answer::Committed = answer {
            // Where a catalog's commits are not atomic, a writer's may have replaced ours.
            let is_lost = |now: Table| !now.metadata.is_on_main(snapshot);
            if table.reload().await.is_ok_and(is_lost) {
                return Ok(Answer::Conflict);
            }
            self.published_as(snapshot).await?;
        }
        Ok(answer)
    }

    /// Loads the table again, and says whether its audit no longer counts.
    pub(super) async fn has_moved(&mut self) -> Result<bool> {
        self.table = self.table.reload().await?;
        Ok(!self.is_audited())
    }

    /// The answer and main's new snapshot; `None` if the table has moved since the audit.
    async fn commit(&mut self) -> Result<Option<(Answer, i64)>> {
        let has_moved = self.has_moved().await?;
        let Some(audited) = self.audited.as_ref().filter(|_| !has_moved) else {
            return Ok(None);
        };
        let commit = audited.publication(&self.table, self.write).await?;
        let answer = self.table.commit(&commit).await?;
        Ok(Some((answer, audited.snapshot())))
    }

    pub(super) async fn published_as(&mut self, snapshot: i64) -> Result<()> {
        self.audited = None;
        let decision = self.last.take().context("a write was not audited")?;
        let kept = self
            .auditor
            .keep(decision.published_as(snapshot), Some(false));
        let unrecorded = "the write is published, but not on record; running this again records it";
        self.last = Some(kept.await.context(unrecorded)?);
        Ok(())
    }

    /// Removes the snapshot that was added for a command to read. One that stays behind expires.
    pub(super) async fn forget_audit(&mut self) {
        let mut checks = self.audit.checks.iter();
        let was_shown = checks.any(|check| matches!(check.demand, Demand::Command(_)));
        if let Some(audited) = self.audited.take().filter(|_| was_shown)
            && let Err(error) = audited.withdraw(self.auditor, &self.table).await
        {
            tracing::warn!("an unpublished snapshot stays in {}: {error}", self.table);
        }
    }
}
