//! Dropping a write that is staged, and taking back one that is published. No file is deleted.

use std::collections::HashSet;

use anyhow::{Context, Result, bail};

use super::watch::unpublished;
use super::write_state::{WriteState, hold_tag, is_main, rolled_back, unknown, write_state};
use super::{Auditor, Outcome, Record, Write};
use crate::config::Audit;
use crate::lake::iceberg::{Commit, MAIN, Metadata, Snapshot, Table};
use crate::model::{self, Error};
use crate::text::counted;

/// How far a rollback goes.
pub(crate) enum RollbackTo {
    /// To just before this write, which must be the last.
    Before(Write),
    Snapshot(i64),
}

impl Auditor<'_> {
    pub async fn discard(
        &self,
        audits: &[&Audit],
        write: &Write,
        reason: Option<&str>,
    ) -> Result<Vec<Record>> {
        if is_main(write) {
            bail!("main cannot be discarded");
        }
        let mut records = Vec::new();
        for audit in audits {
            let hold = self.hold(audit, write).await?;
            let mut record = match (self.table_if_any(audit).await?, &hold) {
                (Some(table), _) => self.remove(audit, &table, write, hold.is_some()).await?,
                (None, Some(hold)) => Record {
                    together_with: Vec::new(),
                    checks: Vec::new(),
                    ..self.restate(hold.clone(), Outcome::Discarded)
                },
                (None, None) => bail!("there is no table {}", audit.table),
            };
            record.reason = reason.map(str::to_owned);
            records.push(self.keep(record, Some(false)).await?);
            let mut partners = hold.map(|hold| hold.together_with).unwrap_or_default();
            partners.retain(|name| audits.iter().all(|it| it.name != *name));
            self.warn_partners(audit, write, &partners).await?;
        }
        Ok(records)
    }

    async fn remove(
        &self,
        audit: &Audit,
        table: &Table,
        write: &Write,
        is_held: bool,
    ) -> Result<Record> {
        table.check_writable()?;
        self.note_rollback(audit, table, write).await?;
        if !is_held && matches!(write_state(&table.metadata, write), WriteState::Absent) {
            return Err(unknown(write, table));
        }
        let plan = |table: Table| async move { discarding(&table.metadata, write) };
        self.change(table, plan).await?;
        Ok(Record {
            snapshot: unpublished(&table.metadata)
                .get(write)
                .map(|it| it.id.to_string()),
            ..self.record(audit, table, Some(write), Outcome::Discarded)
        })
    }

    pub async fn rollback(
        &self,
        audit: &Audit,
        to: &RollbackTo,
        reason: Option<&str>,
    ) -> Result<()> {
        let table = self.writable_table(audit).await?;
        let (metadata, main) = (&table.metadata, table.metadata.main());
        let mut record = self.record(audit, &table, None, Outcome::Unchanged);
        let target = match to {
            RollbackTo::Snapshot(id) => Some(*id).filter(|id| Some(*id) != main),
            RollbackTo::Before(write) => {
                record.write = Some(write.clone());
                self.note_rollback(audit, &table, write).await?;
                self.before(audit, &table, write).await?
            }
        };
        let Some(target) = target else {
            record.reason = Some("there is nothing to roll back".to_owned());
            (self.listener)(&record);
            return Ok(());
        };
        if !metadata.descends(main, target) {
            bail!("snapshot {target} is not an ancestor of main in {table}, or has expired");
        }
        // Like the commit itself, this fails before anything has changed.
        self.holds(audit).await?;
        let plan = |now: Table| async move {
            let back = Commit::default().set_branch(&now.metadata, MAIN, target);
            match now.metadata.main() {
                head if head == main => Ok(Some(back)),
                head if head == Some(target) => Ok(None),
                _ => Err(Error::invalid(
                    "main has moved during the rollback; see where it is now before trying again",
                )),
            }
        };
        self.change(&table, plan).await?;

        record.outcome = Outcome::RolledBack;
        (record.new_main, record.reason) = (Some(target.to_string()), reason.map(str::to_owned));
        // Each write gets a record, which keeps it from being published again.
        let undone = metadata.lineage(main).take_while(|it| it.id != target);
        let mut writes = Vec::from_iter(undone.filter_map(|snapshot| {
            let write = Write::Id(snapshot.write_id()?.to_owned());
            Some((Some(write), Some(snapshot.source().unwrap_or(snapshot.id))))
        }));
        if writes.is_empty() || matches!(record.write, Some(Write::Branch(_))) {
            writes.push((record.write.clone(), main));
        }
        for (write, snapshot) in writes {
            let record = Record {
                write,
                snapshot: snapshot.map(|id| id.to_string()),
                ..record.clone()
            };
            self.keep(record, None).await?;
        }
        Ok(())
    }

    /// Where main was before a write; `None` if the write has been rolled back already.
    async fn before(&self, audit: &Audit, table: &Table, write: &Write) -> Result<Option<i64>> {
        let metadata = &table.metadata;
        let past = self.past(audit, write).await?;
        let id = |text: &Option<String>| text.as_ref().and_then(|text| text.parse::<i64>().ok());
        let published = match (write, write_state(metadata, write)) {
            (Write::Id(_), WriteState::Published(snapshot)) => Some((snapshot.id, snapshot.parent)),
            (Write::Id(_), WriteState::RolledBack) => return Ok(None),
            (Write::Id(_), _) => None,
            // A fast-forward leaves no trace of where it began.
            (Write::Branch(_), _) => (past.iter())
                .find(|record| record.outcome == Outcome::Published)
                .and_then(|record| Some((id(&record.new_main)?, id(&record.main)))),
        };
        let (head, before) =
            published.with_context(|| format!("{write} has not been published to {table}"))?;
        let before = before.with_context(|| {
            format!("{table} has no snapshot from before {write} to go back to")
        })?;
        match metadata.main_lineage().position(|it| it.id == head) {
            None => Ok(None),
            Some(0) => Ok(Some(before)),
            Some(later) => bail!(
                "main has {} after {write}; to take back all of them too, use --to {before}",
                counted(later as u64, "snapshot", "snapshots")
            ),
        }
    }
}

pub(super) fn discarding(metadata: &Metadata, write: &Write) -> model::Result<Option<Commit>> {
    let tag = hold_tag(write);
    let commit = Commit::default().remove_ref(metadata, &tag);
    let id = match write {
        Write::Branch(name) if metadata.branch(name).is_some() => {
            // One with a wap.id would look staged once its branch is gone, and be published.
            let others = metadata
                .refs
                .iter()
                .filter(|(other, _)| ![name, &tag].contains(other));
            let heads = others.map(|(_, to)| to.snapshot);
            let heads = heads.chain(metadata.once_current().map(|it| it.id));
            let mut kept = HashSet::new();
            for head in heads {
                let mut lineage = metadata.lineage(Some(head));
                while lineage.next().is_some_and(|it| kept.insert(it.id)) {}
            }
            let own = metadata.lineage(metadata.head(name).map(|it| it.id));
            let own = own.filter(|it| it.wap_id().is_some() && !kept.contains(&it.id));
            let commit = commit.remove_ref(metadata, name);
            return Ok(commit.remove_snapshots(own.map(|it| it.id)).if_any());
        }
        Write::Branch(_) => return Ok(commit.if_any()),
        Write::Id(id) => id,
    };
    let is_published = matches!(write_state(metadata, write), WriteState::Published(_));
    if is_published && !unpublished(metadata).contains_key(write) {
        let message = format!("{write} is already published; `wap rollback` takes it back");
        return Err(Error::invalid(message));
    }
    // Of an id that was used again, only the later snapshots go.
    let on_main = metadata
        .main_lineage()
        .flat_map(|it| [Some(it.id), it.source()]);
    let on_main: HashSet<i64> = on_main.flatten().collect();
    let is_own =
        |snapshot: &&Snapshot| snapshot.write_id() == Some(id) && !on_main.contains(&snapshot.id);
    // A catalog drops a ref whose snapshot is removed, and says nothing.
    for (name, to) in metadata.refs.iter().filter(|(name, _)| **name != tag) {
        if metadata.lineage(Some(to.snapshot)).any(|it| is_own(&it)) {
            let message = format!("{write} is in use by the branch or tag {name}");
            return Err(Error::invalid(message));
        }
    }
    // Removing one that main once had would also cut main's log, which tells what was rolled back.
    let undone: HashSet<i64> = rolled_back(metadata).iter().map(|it| it.id).collect();
    let own = metadata.snapshots.iter().filter(is_own);
    let own = own.filter(|it| !undone.contains(&it.id));
    Ok(commit.remove_snapshots(own.map(|it| it.id)).if_any())
}
