//! Where a write stands, by the table's metadata, and what that makes of the write's records.

use std::collections::HashSet;

use anyhow::anyhow;

use super::{Outcome, Record, Write};
use crate::lake::iceberg::{MAIN, Metadata, Snapshot, Table};

/// How the ids and branches of `wap run` begin.
pub(super) const RUN_PREFIX: &str = "rowdrift_run_";

pub(super) enum WriteState<'a> {
    Absent,
    Staged(&'a Snapshot),
    /// Snapshots that share an id, oldest first.
    Several(Vec<&'a Snapshot>),
    /// The snapshot on main that is the write, or its copy.
    Published(&'a Snapshot),
    RolledBack,
}

pub(super) fn write_state<'a>(metadata: &'a Metadata, write: &'a Write) -> WriteState<'a> {
    let mut staged = match write {
        Write::Id(id) => Vec::from_iter(metadata.staged_as(id)),
        Write::Branch(name) => Vec::from_iter(metadata.branch(name)),
    };
    let is_it = |snapshot: &&Snapshot| match write {
        Write::Id(id) if snapshot.write_id() == Some(id) => true,
        _ => (staged.iter()).any(|own| own.id == snapshot.id || Some(own.id) == snapshot.source()),
    };
    if let Some(published) = metadata.main_lineage().find(is_it) {
        return WriteState::Published(published);
    }
    // A job that is run again after a rollback may well have its old id.
    let (gone, was_staged) = (rolled_back(metadata), !staged.is_empty());
    let is_gone = |id| gone.iter().any(|it| it.id == id || it.source() == Some(id));
    staged.retain(|snapshot| !is_gone(snapshot.id));
    match staged[..] {
        [] if was_staged => WriteState::RolledBack,
        [] => WriteState::Absent,
        [only] => WriteState::Staged(only),
        _ => WriteState::Several(staged),
    }
}

/// The snapshots that were part of main, and are no longer.
pub(super) fn rolled_back(metadata: &Metadata) -> Vec<&Snapshot> {
    let mut seen: HashSet<i64> = metadata.main_lineage().map(|it| it.id).collect();
    let mut gone = Vec::new();
    for head in metadata.once_current() {
        let lineage = metadata.lineage(Some(head.id));
        gone.extend(lineage.take_while(|snapshot| seen.insert(snapshot.id)));
    }
    gone
}

/// The snapshot of a record, if main has it. The commit that publishes a run's branch removes it.
pub(super) fn landed(metadata: &Metadata, record: &Record) -> Option<i64> {
    let snapshot = record.snapshot.as_ref()?.parse().ok()?;
    metadata.is_on_main(snapshot).then_some(snapshot)
}

/// Whether main has the snapshot of a record, or a copy of it. A name alone may have been used again.
pub(super) fn reached_main(metadata: &Metadata, record: &Record) -> bool {
    let staged = record.snapshot.as_ref().and_then(|id| id.parse().ok());
    let mut on_main = metadata.main_lineage();
    staged.is_some_and(|staged| on_main.any(|it| it.id == staged || it.source() == Some(staged)))
}

/// The last publication or rollback among a write's records. The table forgets what has expired.
pub(super) fn fate<'a>(metadata: &Metadata, past: &'a [Record]) -> Option<&'a Record> {
    let fates = [Outcome::Published, Outcome::RolledBack];
    let fate = past.iter().find(|record| fates.contains(&record.outcome));
    fate.filter(|record| record.table_uuid == metadata.table_uuid)
}

/// Whether a record is of a publication that no other tool has been seen to roll back.
pub(super) fn stands(metadata: &Metadata, fate: &Record) -> bool {
    let is_it = |snapshot: &&Snapshot| fate.new_main == Some(snapshot.id.to_string());
    fate.outcome == Outcome::Published && !rolled_back(metadata).iter().any(is_it)
}

/// The tag that keeps a held write from expiring. The commit that publishes it removes the tag.
pub(super) fn hold_tag(write: &Write) -> String {
    let (kind, name) = write.parts();
    format!("rowdrift_held_{kind}_{name}")
}

pub(super) fn is_main(write: &Write) -> bool {
    matches!(write, Write::Branch(name) if name == MAIN)
}

pub(super) fn unknown(write: &Write, table: &Table) -> anyhow::Error {
    match write {
        Write::Id(id) => anyhow!(
            "{table} has no snapshot with the wap.id {id}; it was never staged, or has been discarded or has expired"
        ),
        Write::Branch(name) => anyhow!("{table} has no branch {name}"),
    }
}
