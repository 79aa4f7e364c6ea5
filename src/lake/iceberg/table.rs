//! A table as one load found it.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;

use super::{Answer, Commit, Identifier, Loaded, Metadata, Registry, Retries};
use crate::lake::Stores;
use crate::model::{Error, ErrorKind, Result};

/// Later versions number their rows, which a commit of ours would get wrong.
const NEWEST_WRITABLE_FORMAT: u8 = 2;

#[derive(Clone)]
pub(crate) struct Table {
    registry: Arc<dyn Registry>,
    name: Identifier,
    loaded: Arc<Loaded>,
    pub metadata: Arc<Metadata>,
}

impl Table {
    pub(super) fn new(registry: Arc<dyn Registry>, name: Identifier, loaded: Loaded) -> Self {
        Self {
            registry,
            name,
            metadata: Arc::clone(&loaded.metadata),
            loaded: Arc::new(loaded),
        }
    }

    pub(super) async fn load(registry: Arc<dyn Registry>, name: Identifier) -> Result<Self> {
        match registry.load(&name).await? {
            Some(loaded) => Ok(Self::new(registry, name, loaded)),
            None => Err(Error::new(
                ErrorKind::NotFound,
                format!("there is no table {name}"),
            )),
        }
    }

    /// The same table as it is now, and never another that has taken its name.
    pub(crate) async fn reload(&self) -> Result<Self> {
        let now = Self::load(Arc::clone(&self.registry), self.name.clone()).await?;
        if now.metadata.table_uuid != self.metadata.table_uuid {
            return Err(Error::invalid(format!(
                "{self} has been dropped and made anew"
            )));
        }
        Ok(now)
    }

    pub(crate) fn metadata_location(&self) -> Option<&str> {
        self.loaded.location.as_deref()
    }

    pub(super) fn stores(&self) -> &Stores {
        &self.loaded.stores
    }

    pub(super) async fn get(&self, url: &str) -> Result<Bytes> {
        self.stores().locate(url)?.get().await
    }

    pub(super) async fn put(&self, url: &str, content: Bytes) -> Result<()> {
        self.stores().locate(url)?.put(content).await
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        match self.metadata.format_version {
            version if version > NEWEST_WRITABLE_FORMAT => Err(Error::invalid(format!(
                "{self} has format version {version}, and rowdrift commits safely only to versions 1 and 2"
            ))),
            _ => Ok(()),
        }
    }

    /// One attempt. An error means that nothing was changed.
    pub(crate) async fn commit(&self, commit: &Commit) -> Result<Answer> {
        self.check_writable()?;
        let answer = self.registry.commit(&self.name, &self.loaded, commit);
        match answer.await {
            // Many servers call a sequence number that another commit has taken a bad request.
            Err(refusal) if refusal.kind() == ErrorKind::Query => match self.reload().await {
                Ok(now)
                    if now.metadata.last_sequence_number != self.metadata.last_sequence_number =>
                {
                    Ok(Answer::Conflict)
                }
                _ => Err(refusal),
            },
            answer => answer,
        }
    }

    /// Commits what `plan` asks for, planning again after each failure. It must ask for nothing once
    /// the table shows its change, since a commit whose answer was lost may have been made.
    pub(crate) async fn change<F>(&self, plan: impl Fn(Table) -> F) -> Result<()>
    where
        F: Future<Output = Result<Option<Commit>>>,
    {
        let (mut table, mut retries) = (self.clone(), Retries::new(&self.metadata));
        let mut answer = None;
        while let Some(commit) = plan(table.clone()).await? {
            if let Some(failed) = &answer {
                retries.spend(failed)?;
            }
            match table.commit(&commit).await? {
                Answer::Committed => break,
                failed => answer = Some(failed),
            }
            retries.pause().await;
            table = table.reload().await?;
        }
        Ok(())
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}
