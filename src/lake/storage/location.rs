//! Where a file or folder is, and what can be done there. Errors name the place.

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use futures::TryStreamExt;
use object_store::path::Path as Key;
use object_store::{ObjectStore, ObjectStoreExt};

use super::object::absent;
use super::{Object, cloud, local};
use crate::lake::runtime::{blocking, request};
use crate::model::{Error, ErrorKind, Result};

/// The place of a file or folder, which need not exist. It displays without secrets.
#[derive(Clone)]
pub(crate) struct Location(pub(super) Place);

#[derive(Clone)]
pub(super) enum Place {
    Local(PathBuf),
    Remote {
        store: Arc<dyn ObjectStore>,
        /// The URL of the bucket.
        root: Arc<str>,
        key: Key,
    },
}

/// Says of a path below a folder whether it, or anything below it, is wanted.
type Wanted = dyn Fn(&str) -> bool + Send + Sync;

impl Location {
    pub(crate) fn local(path: impl Into<PathBuf>) -> Self {
        Self(Place::Local(path.into()))
    }

    /// The path, if this is on a disk.
    pub(crate) fn path(&self) -> Option<&Path> {
        match &self.0 {
            Place::Local(path) => Some(path),
            Place::Remote { .. } => None,
        }
    }

    pub(crate) fn is_local(&self) -> bool {
        self.path().is_some()
    }

    /// The last part of the path.
    pub(crate) fn name(&self) -> &str {
        match &self.0 {
            Place::Local(path) => path.file_name().and_then(|name| name.to_str()),
            Place::Remote { key, .. } => key.filename(),
        }
        .unwrap_or_default()
    }

    /// The folder that this is in, going by the path alone.
    pub(crate) fn parent(&self) -> Option<Self> {
        match &self.0 {
            Place::Local(path) => path.parent().map(Self::local),
            Place::Remote { store, root, key } => {
                let mut parts = Vec::from_iter(key.parts());
                parts.pop()?;
                Some(Self(Place::Remote {
                    store: Arc::clone(store),
                    root: Arc::clone(root),
                    key: Key::from_iter(parts),
                }))
            }
        }
    }

    pub(crate) fn join(&self, below: &str) -> Result<Self> {
        match &self.0 {
            _ if below.is_empty() => Ok(self.clone()),
            Place::Local(path) => Ok(Self::local(path.join(below))),
            Place::Remote { store, root, key } => Ok(Self(Place::Remote {
                store: Arc::clone(store),
                root: Arc::clone(root),
                key: Key::parse(format!("{key}/{below}"))
                    .map_err(|error| Error::invalid(error.to_string()).at(root))?,
            })),
        }
    }

    /// Does one thing or the other, as this is on a disk or in a store.
    async fn either<T, F>(
        &self,
        on_disk: impl FnOnce(&Path) -> Result<T> + Send + 'static,
        in_store: impl FnOnce(Arc<dyn ObjectStore>, Key) -> F,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = object_store::Result<T>> + Send + 'static,
    {
        match self.0.clone() {
            Place::Local(path) => blocking(move || on_disk(&path)).await,
            Place::Remote { store, key, .. } => {
                let answer = in_store(store, key);
                request(async { answer.await.map_err(cloud::failure) }).await
            }
        }
        .map_err(|error| error.at(self))
    }

    pub(crate) async fn get(&self) -> Result<Bytes> {
        self.either(
            |path| fs::read(path).map(Bytes::from).map_err(local::failure),
            |store, key| async move { store.get(&key).await?.bytes().await },
        )
        .await
    }

    /// Writes the whole file or nothing, and makes the folders that it needs.
    pub(crate) async fn put(&self, content: Bytes) -> Result<()> {
        let same = content.clone();
        self.either(
            move |path| local::write(path, &same).map_err(local::failure),
            |store, key| async move { store.put(&key, content.into()).await.map(drop) },
        )
        .await
    }

    /// Deleting what is not there succeeds.
    pub(crate) async fn delete(&self) -> Result<()> {
        let deleted = self.either(
            |path| fs::remove_file(path).map_err(local::failure),
            |store, key| async move { store.delete(&key).await },
        );
        match deleted.await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }

    /// The file that is here now. A folder counts as not found.
    pub(crate) async fn object(&self) -> Result<Object> {
        if !self.is_local() && self.name().is_empty() {
            return Err(absent().at(self));
        }
        let (here, same) = (self.clone(), self.clone());
        self.either(
            move |path| same.on_disk(path),
            |store, key| async move { Ok(Object::in_store(here, store.head(&key).await?)) },
        )
        .await
    }

    fn on_disk(&self, path: &Path) -> Result<Object> {
        match fs::metadata(path).map_err(local::failure)? {
            file if file.is_file() => Ok(Object::on_disk(self.clone(), &file)),
            file if file.is_dir() => Err(absent()),
            _ => Err(Error::invalid(
                "a pipe or device cannot be compared; save it to a file first",
            )),
        }
    }

    /// The names directly in this folder, sorted, each with whether it is a folder.
    pub(crate) async fn entries(&self) -> Result<Vec<(String, bool)>> {
        let in_store = |store: Arc<dyn ObjectStore>, key| async move {
            let found = store.list_with_delimiter(Some(&key)).await?;
            let folders = found.common_prefixes.into_iter().map(|key| (key, true));
            let files = found.objects.into_iter().map(|file| (file.location, false));
            let below = folders.chain(files).filter(|(found, _)| *found != key);
            Ok(below
                .map(|(key, is_folder)| (key.filename().unwrap_or_default().to_owned(), is_folder))
                .collect())
        };
        let mut entries = self.either(local::entries, in_store).await?;
        entries.sort();
        Ok(entries)
    }

    /// The wanted files below this folder, sorted, each with its path from here.
    pub(crate) async fn find(&self, wanted: Arc<Wanted>) -> Result<Vec<(String, Object)>> {
        let (here, mut files) = (self.clone(), Vec::new());
        if let Place::Remote { store, key, .. } = self.0.clone() {
            let skipped = key.as_ref().len();
            let listing = request(async move {
                let files = store.list(Some(&key)).try_collect::<Vec<_>>();
                files.await.map_err(cloud::failure)
            });
            for file in listing.await.map_err(|error| error.at(self))? {
                let path = file.location.as_ref().get(skipped..).unwrap_or_default();
                let path = path.trim_start_matches('/').to_owned();
                let mut steps = path.match_indices('/').map(|(at, _)| &path[..at]);
                if !path.is_empty() && steps.all(|folder| wanted(folder)) && wanted(&path) {
                    let location = self.join(&path)?;
                    files.push((path, Object::in_store(location, file)));
                }
            }
        } else {
            files = blocking(move || here.walk("", &*wanted)).await?;
        }
        files.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(files)
    }

    fn walk(&self, prefix: &str, wanted: &Wanted) -> Result<Vec<(String, Object)>> {
        let (mut files, folder) = (Vec::new(), self.path().unwrap_or(Path::new("")));
        for (name, is_folder) in local::entries(folder).map_err(|error| error.at(self))? {
            let (path, below) = (format!("{prefix}{name}"), self.join(&name)?);
            if !wanted(&path) {
                continue;
            }
            if is_folder {
                files.extend(below.walk(&format!("{path}/"), wanted)?);
            } else {
                let file = below.on_disk(&folder.join(name));
                files.push((path, file.map_err(|error| error.at(&below))?));
            }
        }
        Ok(files)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Place::Local(path) => local::or_here(path).display().fmt(f),
            Place::Remote { root, key, .. } => write!(f, "{root}/{key}"),
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
