//! The state that publishing a write would give, and the commit that gives it.

use std::collections::HashSet;

use super::write_state::{RUN_PREFIX, hold_tag, rolled_back};
use super::{Auditor, Write};
use crate::lake::iceberg::{Commit, Draft, MAIN, Metadata, Snapshot, State, Table, cherry_pick};
use crate::model::Result;

/// All that an audit depends on. Its result counts only while this stays the same.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Basis {
    pub staged: i64,
    pub main: Option<i64>,
    schema: i32,
}

#[derive(Default)]
pub(super) struct Candidate {
    pub basis: Basis,
    pub published: State,
    pub state: State,
    /// Absent if main can simply move to the staged snapshot.
    copy: Option<Draft>,
}

impl Basis {
    pub(super) fn of(metadata: &Metadata, staged: &Snapshot) -> Self {
        Self {
            staged: staged.id,
            main: metadata.main(),
            schema: metadata.current_schema_id,
        }
    }
}

impl Candidate {
    /// The inner error says why the write can never be published on this main.
    ///
    /// `was_held` says that its checks held it, at a time when main was seen not to have it.
    pub(super) async fn new(
        table: &Table,
        write: &Write,
        staged: &Snapshot,
        was_held: bool,
    ) -> Result<Result<Self, String>> {
        let (metadata, main) = (&*table.metadata, table.metadata.main());
        let published = State::read(table, main).await?;
        let follows_main = match write {
            Write::Id(_) => staged.parent == main,
            Write::Branch(_) => main.is_none_or(|main| metadata.descends(Some(staged.id), main)),
        };
        let (state, copy) = if follows_main {
            let gone: HashSet<i64> = rolled_back(metadata).iter().map(|it| it.id).collect();
            let mut brought = metadata
                .lineage(Some(staged.id))
                .take_while(|it| Some(it.id) != main);
            if let Some(undone) = brought.find(|it| gone.contains(&it.id)) {
                let id = undone.id;
                return Ok(Err(format!(
                    "it would bring back snapshot {id}, which was rolled back"
                )));
            }
            (State::read(table, Some(staged.id)).await?, None)
        } else {
            if let Some(obstacle) = obstacle(metadata, write, staged, was_held) {
                return Ok(Err(obstacle));
            }
            let may_be_in_it = !history_reaches(metadata, staged);
            match cherry_pick(table, staged, &published, may_be_in_it).await? {
                Ok(copy) => (copy.state.clone(), Some(copy)),
                Err(refusal) => return Ok(Err(refusal)),
            }
        };
        Ok(Ok(Self {
            basis: Basis::of(metadata, staged),
            published,
            state,
            copy,
        }))
    }

    /// The snapshot that main would point to.
    pub(super) fn snapshot(&self) -> i64 {
        self.copy.as_ref().map_or(self.basis.staged, |copy| copy.id)
    }

    /// `table` must still have this candidate's basis.
    pub(super) async fn publication(&self, table: &Table, write: &Write) -> Result<Commit> {
        let commit = match &self.copy {
            Some(copy) => copy.stored(table).await?,
            None => Commit::default(),
        };
        let (metadata, tag) = (&table.metadata, hold_tag(write));
        let commit = commit.set_branch(metadata, MAIN, self.snapshot());
        let commit = commit.asserting(&tag).remove_ref(metadata, &tag);
        Ok(match write {
            Write::Branch(name) if name.starts_with(RUN_PREFIX) => {
                commit.remove_ref(metadata, name)
            }
            Write::Branch(name) => commit.asserting(name),
            Write::Id(_) => commit,
        })
    }

    /// Lets other tools read the state, as a snapshot that no ref points to.
    pub(super) async fn show(&self, auditor: &Auditor<'_>, table: &Table) -> Result<Table> {
        let Some(copy) = &self.copy else {
            return Ok(table.clone());
        };
        let add = |table: Table| async move { Ok(copy.stored(&table).await?.if_any()) };
        auditor.change(table, add).await?;
        table.reload().await
    }

    /// Undoes [`Candidate::show`], unless the snapshot has come into use.
    pub(super) async fn withdraw(&self, auditor: &Auditor<'_>, table: &Table) -> Result<()> {
        let Some(id) = self.copy.as_ref().map(|copy| copy.id) else {
            return Ok(());
        };
        let remove = |table: Table| async move {
            let metadata = &table.metadata;
            let mut heads = metadata.refs.values().map(|to| Some(to.snapshot));
            let is_used = heads.any(|head| metadata.descends(head, id));
            let unused = metadata.snapshot(id).filter(|_| !is_used);
            Ok(unused.map(|_| Commit::default().remove_snapshots([id])))
        };
        auditor.change(table, remove).await
    }
}

/// What rules out a cherry-pick before any manifest is read.
fn obstacle(
    metadata: &Metadata,
    write: &Write,
    staged: &Snapshot,
    was_held: bool,
) -> Option<String> {
    let has_left_main = |parent| {
        let mut lineage = metadata.main_lineage();
        !lineage.any(|snapshot| snapshot.id == parent || snapshot.parent == Some(parent))
    };
    let is_held = (metadata.head(&hold_tag(write))).is_some_and(|held| held.id == staged.id);
    let reason = if matches!(write, Write::Branch(_)) {
        "main has moved since the branch was made, and a branch is published only by fast-forward"
    } else if !history_reaches(metadata, staged) {
        if was_held && is_held {
            return None;
        }
        "main's history has expired past it, so nothing shows whether it has been published already"
    } else if staged.operation() == "overwrite" && staged.parent.is_some_and(has_left_main) {
        "it overwrites a state that is not an ancestor of main"
    } else {
        return None;
    };
    Some(reason.to_owned())
}

/// Whether main's snapshots since the write was staged are all still known.
///
/// That a snapshot has no parent proves nothing: PyIceberg clears the link when the parent expires.
fn history_reaches(metadata: &Metadata, staged: &Snapshot) -> bool {
    let Some(oldest) = metadata.main_lineage().last() else {
        return true;
    };
    let files = |name| oldest.number(name).unwrap_or(0);
    let began_empty = oldest.number("total-data-files") == Some(files("added-data-files"))
        && files("deleted-data-files") == 0;
    let none_is_gone = |(from, to): (i64, i64)| {
        let snapshots = metadata.snapshots.iter();
        let numbers = snapshots.filter_map(|it| it.sequence_number);
        from > 0 && numbers.filter(|n| (from..to).contains(n)).count() as i64 == to - from
    };
    oldest.order() < staged.order()
        || oldest
            .parent
            .map_or(began_empty, |parent| staged.parent == Some(parent))
        || (staged.sequence_number.zip(oldest.sequence_number)).is_some_and(none_is_gone)
}
