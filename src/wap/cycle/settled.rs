//! Whether a job has anything left to do, by the table and by the records.

use anyhow::{Result, bail};

use super::Goal;
use super::job::Job;
use crate::lake::iceberg::Snapshot;
use crate::wap::write_state::{
    WriteState, fate, landed, reached_main, stands, unknown, write_state,
};
use crate::wap::{Outcome, Record, Write};

impl Job<'_> {
    /// Fails if there is no such write, or if it must never be published.
    pub(super) async fn is_published(&mut self) -> Result<bool> {
        if let Some(Outcome::Published | Outcome::Unchanged) = self.outcome() {
            return Ok(true);
        }
        let (table, write) = (self.table.clone(), self.write);
        self.auditor
            .note_rollback(self.audit, &table, write)
            .await?;
        let (metadata, past) = (&*table.metadata, self.past(write).await?);
        let fate = fate(metadata, &past);
        let is_same = |id: i64| fate.is_some_and(|it| it.snapshot == Some(id.to_string()));
        let is_on_record = fate.is_some_and(|fate| stands(metadata, fate));
        let published = match write_state(metadata, write) {
            WriteState::Published(snapshot) => Some(snapshot),
            WriteState::Absent if is_on_record => None,
            WriteState::Absent => match past.first().and_then(|last| landed(metadata, last)) {
                Some(id) => metadata.snapshot(id),
                None => return Err(unknown(write, &table)),
            },
            WriteState::Staged(staged) if is_same(staged.id) => return Err(self.not_twice()),
            WriteState::RolledBack => return Err(self.not_twice()),
            // The name of a branch may be used again, and an id only after a rollback.
            _ if is_on_record && matches!(write, Write::Id(_)) => None,
            WriteState::Staged(_) | WriteState::Several(_) => return Ok(false),
        };
        let is_other = |hold: &&Record| hold.refused && !reached_main(metadata, hold);
        if let (Goal::Approve(_), Some(hold)) = (self.goal, self.hold.as_ref().filter(is_other)) {
            bail!("{write}: {}", hold.explanation());
        }
        let mut reason = format!("it is already published to {table}");
        if let Some(snapshot) = published {
            if self.in_doubt.contains(&snapshot.id) {
                self.published_as(snapshot.id).await?;
                return Ok(true);
            }
            reason += &format!(", as snapshot {}", snapshot.id);
            let is_audit_of_it =
                |it: &Record| it.outcome != Outcome::Failed && reached_main(metadata, it);
            if !past.iter().any(is_audit_of_it) {
                self.accept_unaudited(snapshot).await?;
                reason += ", with no audit on record";
            }
            self.auditor
                .note_published(self.audit, &table, write, snapshot.id)
                .await?;
        }
        if let Write::Id(id) = write {
            let source = published.and_then(Snapshot::source);
            for other in metadata.staged_as(id).filter(|it| Some(it.id) != source) {
                if !metadata.is_on_main(other.id) {
                    reason += &format!("; snapshot {} has the same id and stays staged", other.id);
                }
            }
        }
        let record = self.record(Outcome::Unchanged, None).because(reason);
        (self.auditor.listener)(&record);
        self.last = Some(record);
        Ok(true)
    }

    /// A snapshot under a branch that the records know as rolled back. Expiry makes the table forget that.
    pub(super) async fn brings_back(&self, head: &Snapshot) -> Result<Option<i64>> {
        let metadata = &self.table.metadata;
        let main = metadata.main();
        if matches!(self.write, Write::Id(_))
            || main.is_some_and(|main| !metadata.descends(Some(head.id), main))
        {
            return Ok(None);
        }
        let brought = metadata.lineage(Some(head.id));
        for snapshot in Vec::from_iter(brought.take_while(|it| Some(it.id) != main)) {
            let Some(id) = snapshot.write_id() else {
                continue;
            };
            let staged = Some(snapshot.source().unwrap_or(snapshot.id).to_string());
            let is_undone =
                |it: &Record| it.outcome == Outcome::RolledBack && it.snapshot == staged;
            let past = self.past(&Write::Id(id.to_owned())).await?;
            if past.iter().any(is_undone) {
                return Ok(Some(snapshot.id));
            }
        }
        Ok(None)
    }

    fn not_twice(&self) -> anyhow::Error {
        let Self { write, table, .. } = self;
        anyhow::anyhow!(
            "{write} was published to {table} before, and is not published twice; if it was rolled back, stage its rows anew"
        )
    }

    /// Another tool or another state may have published it, which is no failure. Bypassing the stage is.
    async fn accept_unaudited(&self, snapshot: &Snapshot) -> Result<()> {
        let Self { write, table, .. } = self;
        if snapshot.source().is_none() && table.metadata.went_straight_to_main(snapshot) {
            let reason = match write {
                Write::Id(_) => format!("it was written straight to main of {table}, unaudited"),
                Write::Branch(_) => {
                    format!("nothing was written to it that is not on main of {table}")
                }
            };
            let record = self.record(Outcome::Failed, Some(snapshot.id));
            self.auditor.store(&record.because(&reason), None).await?;
            bail!("{write}: {reason}");
        }
        if matches!(self.goal, Goal::Audit) {
            bail!(
                "{write} is on main of {table} with no audit on record, and it is too late for one"
            );
        }
        Ok(())
    }
}
