//! Repeats a staged snapshot on top of a main that has moved, where that is sound.

use std::collections::HashSet;

use iceberg::spec::ManifestStatus;

use super::state::{Entry, Partition};
use super::{Draft, Snapshot, State, Table};
use crate::model::Result;

/// The snapshot that would publish `staged`, or the reason why there is none.
///
/// `published` is the state of main. `may_be_in_it` asks for a search through all of its files.
pub(crate) async fn cherry_pick(
    table: &Table,
    staged: &Snapshot,
    published: &State,
    may_be_in_it: bool,
) -> Result<Result<Draft, String>> {
    let replaces = match staged.operation() {
        "append" => false,
        "overwrite" if staged.property("replace-partitions") == Some("true") => true,
        other => {
            return Ok(Err(format!(
                "main has moved since it was staged, and its operation is {other}: only an append or a replacement of whole partitions can be published then"
            )));
        }
    };
    let state = State::read(table, Some(staged.id)).await?;
    let own = state.only(|manifest| manifest.listed.added_snapshot_id == staged.id);
    let mut own = own.entries(table).await?;
    own.retain(|entry| entry.snapshot == staged.id && entry.status() != ManifestStatus::Existing);
    let (added, removed): (Vec<Entry>, Vec<Entry>) = own.into_iter().partition(Entry::is_live);
    let removed_data = Vec::from_iter(removed.iter().filter(|file| file.is_data()).cloned());

    let promised = staged.number("added-data-files");
    if !added.iter().all(Entry::is_data)
        || !replaces && !removed_data.is_empty()
        || promised.is_some_and(|count| count != added.len() as i64)
    {
        return Ok(Err(
            "its manifests do not hold what its summary says, so it cannot be repeated on a main that has moved".to_owned(),
        ));
    }
    let mut copied = added.iter().chain(&removed_data);
    if let Err(cause) = copied.try_for_each(Entry::check_copyable) {
        return Ok(Err(format!("main has moved since it was staged: {cause}")));
    }
    if may_be_in_it {
        let paths: HashSet<&str> = added.iter().map(Entry::path).collect();
        let files = published.files(table).await?;
        if let Some(file) = files.iter().find(|file| paths.contains(file.path())) {
            return Ok(Err(format!("main has its file {} already", file.path())));
        }
    }
    if replaces {
        let only_on_main = published.files_beyond(&state, table).await?;
        if let Some(conflict) = conflict(&added, &removed, &only_on_main)? {
            return Ok(Err(conflict));
        }
    }
    // A manifest that the staged snapshot shares cannot hold a file that it removed.
    let affected = published.without(&state);
    let draft = Draft::new(table, staged, published, &affected, &added, &removed_data);
    draft.await.map(Ok)
}

/// What has happened on main to the partitions that a write replaces.
///
/// `only_on_main` is what the write removed and main still has, with all that main has gained.
fn conflict(added: &[Entry], removed: &[Entry], only_on_main: &[Entry]) -> Result<Option<String>> {
    let remaining: HashSet<&str> = only_on_main.iter().map(Entry::path).collect();
    let is_gone = |file: &&Entry| file.is_data() && !remaining.contains(file.path());
    if let Some(file) = removed.iter().find(is_gone) {
        return Ok(Some(format!(
            "it replaces {}, which has left main since",
            file.path()
        )));
    }
    let touched = || added.iter().chain(removed).filter(|file| file.is_data());
    let replaced: HashSet<Partition> = touched().map(Entry::partition).collect::<Result<_>>()?;
    let specs: HashSet<i32> = replaced.iter().map(|(spec, _)| *spec).collect();
    let removed: HashSet<&str> = removed.iter().map(Entry::path).collect();
    for file in only_on_main {
        // Under another spec, any file may hold or delete rows of a replaced partition.
        let overlaps =
            specs.iter().any(|spec| *spec != file.spec) || replaced.contains(&file.partition()?);
        if overlaps && !removed.contains(file.path()) {
            let kind = if file.is_data() { "data" } else { "delete" };
            return Ok(Some(format!(
                "a partition that it replaces has changed on main since, by the {kind} file {}",
                file.path()
            )));
        }
    }
    Ok(None)
}
