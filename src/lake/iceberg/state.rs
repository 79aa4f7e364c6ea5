//! The files of a snapshot, as its manifests list them.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use iceberg::spec::{
    self, DataContentType, DataFile, FormatVersion, Literal, ManifestContentType, ManifestFile,
    ManifestList, ManifestMetadata, ManifestStatus, PrimitiveLiteral,
};
use tokio::sync::OnceCell;

use super::Table;
use crate::lake::blocking;
use crate::lake::dataset::unreadable;
use crate::lake::runtime::contained;
use crate::model::Result;

const MANIFESTS_AT_ONCE: usize = 16;

/// Manifests are read when they are first needed, and then kept. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct State {
    pub(super) manifests: Vec<Arc<Manifest>>,
}

pub(super) struct Manifest {
    pub listed: ManifestFile,
    entries: OnceCell<Vec<Entry>>,
}

/// A data or delete file, with what it inherits from its manifest.
#[derive(Clone)]
pub(super) struct Entry {
    stored: spec::ManifestEntryRef,
    pub written_as: Arc<ManifestMetadata>,
    pub spec: i32,
    pub snapshot: i64,
    pub sequence: i64,
    pub file_sequence: i64,
}

/// A spec's id, and a value for each of its fields.
pub(super) type Partition = (i32, Vec<Option<PrimitiveLiteral>>);

impl Entry {
    pub(super) fn file(&self) -> &DataFile {
        &self.stored.data_file
    }

    pub(super) fn path(&self) -> &str {
        self.file().file_path()
    }

    pub(super) fn status(&self) -> ManifestStatus {
        self.stored.status
    }

    pub(super) fn is_live(&self) -> bool {
        self.stored.is_alive()
    }

    pub(super) fn is_data(&self) -> bool {
        self.file().content_type() == DataContentType::Data
    }

    pub(super) fn is_unpartitioned(&self) -> bool {
        self.written_as.partition_spec.is_unpartitioned()
    }

    /// Numbers are widened, since a column's type may have been between two manifests.
    pub(super) fn partition(&self) -> Result<Partition> {
        // Writers escape such a name in Avro, where the decoder then finds NULL under it.
        let is_plain = |name: &str| {
            !name.starts_with(|c: char| c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let fields = self.written_as.partition_spec.fields();
        if let Some(field) = fields.iter().find(|field| !is_plain(&field.name)) {
            return Err(unreadable(format!(
                "the partition field {:?} cannot be read: its name has more than letters, digits and _",
                field.name
            )));
        }
        let widen = |value: Option<&Literal>| match value?.as_primitive_literal()? {
            PrimitiveLiteral::Int(number) => Some(PrimitiveLiteral::Long(number.into())),
            PrimitiveLiteral::Float(number) => {
                Some(PrimitiveLiteral::Double(f64::from(number.0).into()))
            }
            other => Some(other),
        };
        let values = self.file().partition().iter().map(widen);
        Ok((self.spec, values.collect()))
    }

    /// Fails if its partition cannot be written into another manifest.
    pub(super) fn check_copyable(&self) -> Result<()> {
        // The encoder would store it as text, which other readers refuse.
        let is_uuid = |value: &PrimitiveLiteral| matches!(value, PrimitiveLiteral::UInt128(_));
        if self.partition()?.1.iter().flatten().any(is_uuid) {
            return Err(unreadable("cannot write a manifest with a UUID partition"));
        }
        Ok(())
    }
}

impl Manifest {
    /// One that is not stored yet.
    pub(super) fn drafted(listed: ManifestFile, content: &Bytes) -> Result<Self> {
        let entries = OnceCell::from(decode(&listed, content)?);
        Ok(Self { listed, entries })
    }

    pub(super) async fn entries(&self, table: &Table) -> Result<&[Entry]> {
        let read = async || {
            if self.listed.key_metadata.is_some() {
                return Err(unreadable("encrypted tables cannot be read"));
            }
            let content = table.get(&self.listed.manifest_path).await?;
            let listed = self.listed.clone();
            blocking(move || decode(&listed, &content)).await
        };
        Ok(self.entries.get_or_try_init(read).await?)
    }

    /// Unless the list says that it has none.
    pub(super) fn has_live_files(&self) -> bool {
        self.listed.has_added_files() || self.listed.has_existing_files()
    }
}

fn decode(listed: &ManifestFile, content: &[u8]) -> Result<Vec<Entry>> {
    let damaged = |cause: String| unreadable(cause).at(&listed.manifest_path);
    let manifest = contained(|| spec::Manifest::parse_avro(content).map_err(unreadable));
    let (entries, metadata) = manifest
        .map_err(|error| damaged(format!("the manifest cannot be read: {error}")))?
        .into_parts();
    // Avro cut off between two blocks reads without an error.
    let counts = [
        listed.added_files_count,
        listed.existing_files_count,
        listed.deleted_files_count,
    ];
    let promised: Option<u64> = counts.into_iter().map(|count| count.map(u64::from)).sum();
    if promised.is_some_and(|count| count > entries.len() as u64) {
        return Err(damaged("the manifest is truncated".to_owned()));
    }
    let written_as = Arc::new(metadata);
    let entry = |stored: spec::ManifestEntryRef| {
        let inherits = stored.status == ManifestStatus::Added || listed.sequence_number == 0;
        let sequence = match stored.sequence_number {
            Some(number) => number,
            None if inherits || !stored.is_alive() => listed.sequence_number,
            None => return Err(damaged("a file has no sequence number".to_owned())),
        };
        Ok(Entry {
            written_as: Arc::clone(&written_as),
            spec: listed.partition_spec_id,
            snapshot: stored.snapshot_id.unwrap_or(listed.added_snapshot_id),
            sequence,
            file_sequence: stored.file_sequence_number.unwrap_or(sequence),
            stored,
        })
    };
    entries.into_iter().map(entry).collect()
}

impl State {
    /// The files of a snapshot. Without one the table is empty.
    pub(crate) async fn read(table: &Table, snapshot: Option<i64>) -> Result<Self> {
        let Some(id) = snapshot else {
            return Ok(Self::default());
        };
        let snapshot = table.metadata.snapshot(id);
        let url = snapshot
            .and_then(|snapshot| snapshot.manifest_list.as_ref())
            .ok_or_else(|| unreadable(format!("snapshot {id} has no manifest list")))?;
        let content = table.get(url).await?;
        let version = match table.metadata.format_version {
            1 => FormatVersion::V1,
            2 => FormatVersion::V2,
            _ => FormatVersion::V3,
        };
        let parse = move || ManifestList::parse_with_version(&content, version).map_err(unreadable);
        let list = blocking(move || contained(parse)).await;
        let list = list.map_err(|error| error.at(format!("{url}: the list cannot be read")))?;
        let manifests = list.consume_entries().into_iter().map(|listed| {
            let entries = OnceCell::new();
            Arc::new(Manifest { listed, entries })
        });
        Ok(Self {
            manifests: manifests.collect(),
        })
    }

    pub(super) fn only(&self, keep: impl Fn(&Manifest) -> bool) -> Self {
        let kept = self.manifests.iter().filter(|manifest| keep(manifest));
        Self {
            manifests: kept.cloned().collect(),
        }
    }

    /// The manifests that `other` does not share.
    pub(super) fn without(&self, other: &Self) -> Self {
        let theirs = other.manifests.iter();
        let theirs: HashSet<&str> = theirs.map(|one| &*one.listed.manifest_path).collect();
        self.only(|manifest| !theirs.contains(&*manifest.listed.manifest_path))
    }

    /// Every entry, those of removed files too.
    pub(super) async fn entries(&self, table: &Table) -> Result<Vec<Entry>> {
        let reads = self.manifests.iter();
        let reads = Vec::from_iter(reads.map(|manifest| manifest.entries(table)));
        let all: Vec<&[Entry]> = stream::iter(reads)
            .buffered(MANIFESTS_AT_ONCE)
            .try_collect()
            .await?;
        Ok(all.concat())
    }

    pub(super) async fn files(&self, table: &Table) -> Result<Vec<Entry>> {
        let mut files = self.only(Manifest::has_live_files).entries(table).await?;
        files.retain(Entry::is_live);
        Ok(files)
    }

    /// The files that `other` lacks. It reads only the manifests in which the two differ.
    pub(super) async fn files_beyond(&self, other: &Self, table: &Table) -> Result<Vec<Entry>> {
        let theirs = other.without(self).files(table).await?;
        let theirs: HashSet<&str> = theirs.iter().map(Entry::path).collect();
        let mut ours = self.without(other).files(table).await?;
        ours.retain(|file| !theirs.contains(file.path()));
        Ok(ours)
    }

    /// The rows in the data files that `other` lacks.
    pub(crate) async fn rows_beyond(&self, other: &Self, table: &Table) -> Result<u64> {
        let files = self.files_beyond(other, table).await?;
        let data = files.iter().filter(|file| file.is_data());
        Ok(data.map(|file| file.file().record_count()).sum())
    }

    /// The number of rows, if the manifest list alone gives it exactly.
    pub(crate) fn listed_rows(&self) -> Option<u64> {
        let live = self.manifests.iter().filter(|one| one.has_live_files());
        live.map(|manifest| match &manifest.listed {
            listed if listed.content == ManifestContentType::Deletes => None,
            listed => listed
                .added_rows_count?
                .checked_add(listed.existing_rows_count?),
        })
        .sum()
    }
}
