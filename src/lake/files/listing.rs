//! Which files a path, folder or glob means.

use std::sync::{Arc, Mutex};

use sha2::{Digest, Sha256};

use super::format::Format;
use super::glob::{Glob, is_glob};
use super::managed::{self, Managed};
use super::partition::{Partition, partition};
use crate::lake::{Location, Object, delta};
use crate::model::{Error, ErrorKind, Result, lock};

/// A file, and what the names of its folders say of its rows.
pub(super) struct Listed {
    pub object: Object,
    pub partition: Partition,
}

pub(super) enum Found {
    Files(Listing),
    /// Its log says which files count, so none are listed.
    Delta(delta::Table),
}

impl Found {
    /// A digest of the files, or of the table's log.
    pub(super) async fn version(&self) -> Result<Option<String>> {
        let versions: Option<String> = match self {
            Self::Files(listing) => listing.objects().map(Object::version).collect(),
            Self::Delta(table) => {
                let log = table.folder.join(delta::LOG)?;
                let files = log.find(Arc::new(|_: &str| true)).await?;
                files.iter().map(|(_, file)| file.version()).collect()
            }
        };
        Ok(versions.map(|it| hex::encode(Sha256::digest(it))))
    }
}

pub(super) struct Listing {
    pub files: Vec<Listed>,
    /// The user named this one file, so it is read whatever it is called.
    pub is_single: bool,
    pub notes: Vec<String>,
}

impl Listing {
    pub(super) fn objects(&self) -> impl Iterator<Item = &Object> {
        self.files.iter().map(|file| &file.object)
    }
}

/// Markers, checksums and drafts, by the rule of Hadoop and Spark.
pub(super) fn is_hidden(name: &str) -> bool {
    name.starts_with('.')
        || (name.starts_with('_') && !name.contains('='))
        || name.ends_with("_$folder$")
        || name.ends_with("._COPYING_")
}

/// What is at `pattern` below `root`. A name that exists is never taken for a glob or a version.
pub(super) async fn list(root: &Location, pattern: &str) -> Result<Found> {
    let literal = root.join(pattern)?;
    let single = |object| {
        Found::Files(Listing {
            files: vec![Listed {
                object,
                partition: Vec::new(),
            }],
            is_single: true,
            notes: Vec::new(),
        })
    };
    let marker = match literal.object().await {
        Ok(object) if object.size > 0 || literal.is_local() => return Ok(single(object)),
        // Some stores keep an empty object for each folder.
        Ok(object) => Some(object),
        // A store may also refuse to say that a key is absent.
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Denied) => None,
        Err(error) => return Err(error),
    };
    if let Some(table) = delta::Table::at(&literal).await? {
        return Ok(Found::Delta(table));
    }
    match (below(&literal, None).await, marker) {
        (Err(error), Some(object)) if error.kind() == ErrorKind::NotFound => Ok(single(object)),
        (Err(error), None) if error.kind() == ErrorKind::NotFound && is_glob(pattern) => {
            let listing = below(root, Some(Glob::new(pattern)?)).await?;
            if listing.files.is_empty() {
                return Err(Error::new(ErrorKind::NotFound, "no file matches").at(literal));
            }
            Ok(Found::Files(listing))
        }
        (Err(error), None) if error.kind() == ErrorKind::NotFound => {
            let table = delta::Table::version_at(&literal).await?;
            table.map(Found::Delta).ok_or(error)
        }
        (outcome, _) => outcome.map(Found::Files),
    }
}

async fn below(folder: &Location, glob: Option<Glob>) -> Result<Listing> {
    let seen = Arc::new(Mutex::new(Clues::default()));
    let (steps, clues) = (glob.clone(), Arc::clone(&seen));
    let wanted = move |path: &str| {
        let name = path.rsplit('/').next().unwrap_or(path);
        let is_on_the_way = steps
            .as_ref()
            .is_none_or(|glob| glob.may_lead_to_match(path));
        // A table's log lies beside the files that a glob picks from it.
        if is_on_the_way || managed::is_log(path) {
            lock(&clues).see(path, name);
        }
        (is_on_the_way || name == managed::ICEBERG_LOG) && !is_hidden(name)
    };
    let found = folder.find(Arc::new(wanted)).await?;
    let clues = *lock(&seen);
    if let Some(table) = clues.table {
        return Err(table.refusal(format!("{folder} holds {table}")));
    }
    if !clues.has_entries && glob.is_none() && !folder.is_local() {
        return Err(Error::new(ErrorKind::NotFound, "there is no such file or folder").at(folder));
    }
    let matches = |path: &str| glob.as_ref().is_none_or(|glob| glob.matches(path));
    let files = Vec::from_iter(found.into_iter().filter(|(path, _)| matches(path)));
    managed::refuse_parts(folder, files.iter().map(|(_, file)| &file.location)).await?;
    let unfinished = "_temporary was left out: a job is still writing here, or one failed";
    let hidden = "data files whose names start with _ were left out, as Spark leaves them out";
    let mut notes = Vec::new();
    notes.extend(clues.is_unfinished.then(|| unfinished.to_owned()));
    notes.extend(clues.has_hidden_data.then(|| hidden.to_owned()));
    let listed = |(path, object): (String, Object)| Listed {
        partition: partition(&path),
        object,
    };
    Ok(Listing {
        files: files.into_iter().map(listed).collect(),
        is_single: false,
        notes,
    })
}

/// What the names in a folder give away, the hidden ones too.
#[derive(Clone, Copy, Default)]
struct Clues {
    has_entries: bool,
    is_unfinished: bool,
    has_hidden_data: bool,
    table: Option<Managed>,
}

impl Clues {
    fn see(&mut self, path: &str, name: &str) {
        self.has_entries = true;
        self.has_hidden_data |=
            name.starts_with('_') && is_hidden(name) && Format::of_name(name).is_some();
        self.is_unfinished |= name == "_temporary";
        self.table = self
            .table
            .or(Managed::marked_by(name).filter(|_| managed::is_log(path)));
    }
}
