//! A side without a server. Its version says whether it has changed, and the files that two snapshots of an Iceberg or
//! Delta table do not share say where.

use std::collections::HashSet;

use chrono::{DateTime, Utc};

use super::most_keys;
use crate::compare::Sorter;
use crate::connect::{Changes, Field, Lack, Scan, Selection, Slice, Table};
use crate::diff::{Loose, Plan, Reader};
use crate::model::{Key, Result, Row, Side, Sides};

/// Comparing two snapshots pays while they share most of their files, or have only so many.
const FEW_FILES: usize = 16;

pub(super) struct Files {
    table: Table,
    version: Option<String>,
    /// It reads all that is stored, as of that version or a later one.
    reader: Reader,
    pub changes: Changes,
}

impl Files {
    pub(super) async fn open(plan: &Plan, side: Side) -> Result<Self, Lack> {
        let table = plan.tables[side].clone();
        let version = table.version().await?;
        if version.is_none() {
            return Err(Lack::Inherent(
                "its store gives its files no ETag".to_owned(),
            ));
        }
        Ok(Self {
            reader: snapshot(&table, &plan.readers[side]).await?,
            changes: Changes::up_to(most_keys(plan)),
            table,
            version,
        })
    }

    pub(super) async fn catch_up(&mut self) -> Result<DateTime<Utc>> {
        let (now, version) = (Utc::now(), self.table.version().await?);
        if version.is_some() && version == self.version {
            return Ok(now);
        }
        if self.reader.scan.table.files().is_none() {
            self.changes.doubt("its files have changed");
        } else {
            let later = snapshot(&self.table, &self.reader).await?;
            if let Err(error) = self.compare_with(&later).await {
                (self.changes).doubt(format!(
                    "its last snapshot cannot be compared with the one before: {error}"
                ));
            }
            self.reader = later;
        }
        self.version = version;
        Ok(now)
    }

    /// A file that is rewritten holds many rows that stay as they were, so rows are compared and not only listed.
    async fn compare_with(&mut self, later: &Reader) -> Result<()> {
        let readers = Sides::new(&self.reader, later);
        let snapshots = readers.map(|it| it.scan.table.files()).both();
        let Some(snapshots) = snapshots.filter(|it| it.source.0 == it.target.0) else {
            self.changes.alter();
            return Ok(());
        };
        let files = snapshots.map(|(_, files)| files);
        let unshared = Sides::from_fn(|side| {
            let others = HashSet::<_>::from_iter(&files[side.other()]);
            Vec::from_iter((0..files[side].len()).filter(|at| !others.contains(&files[side][*at])))
        });
        if unshared.iter().map(Vec::len).sum::<usize>() > FEW_FILES.max(files.target.len()) {
            self.changes.doubt("most of its files have changed");
            return Ok(());
        }
        let (mut rows, key_width) = (Sorter::default(), later.scan.key_width);
        for side in Side::BOTH {
            for slice in unshared[side].iter().map(|at| Slice::of_part(*at)) {
                let selection = Selection {
                    slice: Some(&slice),
                    ..Selection::default()
                };
                let keep = |row| rows.push(Loose::new(side, row, key_width));
                readers[side].each_row(&selection, keep).await?;
            }
        }
        let mut rows = rows.sorted()?;
        while let Some(key) = rows.peek().map(<[_]>::to_vec) {
            let mut versions = Sides::<Vec<Row>>::default();
            while let Some(Loose { side, row, .. }) = rows.next_if(|next| next == key)? {
                versions[side].push(row);
            }
            Side::BOTH
                .into_iter()
                .for_each(|side| versions[side].sort_unstable());
            self.changes.added_rows += versions.target.len() as i64 - versions.source.len() as i64;
            if versions.source != versions.target {
                self.changes.add(Key(key));
            }
            tokio::task::consume_budget().await;
        }
        Ok(())
    }
}

/// A reader of the key as it is compared, and then of every column of every entry, whatever the filters.
async fn snapshot(table: &Table, like: &Reader) -> Result<Reader> {
    let mut stored = table.describe(&like.context).await?;
    stored.latest_by.clear();
    let columns = stored.columns.iter().cloned().map(Field::plain);
    let fields = like.scan.key().iter().cloned().chain(columns).collect();
    let scan = Scan {
        key_width: like.scan.key_width,
        ..Scan::of(stored, fields)
    };
    Ok(Reader::unestimated(
        like.database.clone(),
        scan,
        like.context.clone(),
    ))
}
