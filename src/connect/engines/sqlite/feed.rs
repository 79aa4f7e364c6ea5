//! SQLite has no log, but says reliably whether a file was written at all.

use std::path::PathBuf;

use async_trait::async_trait;

use super::session::SqliteSession;
use crate::connect::sql::Session;
use crate::connect::{Feed, Followed, Lack, Scan};
use crate::model::Result;

pub(super) struct SqliteFeed {
    path: PathBuf,
    /// Versions can be compared only within one connection. It holds no lock in between.
    watcher: SqliteSession,
    version: Option<u64>,
}

impl SqliteFeed {
    pub(super) async fn open(path: PathBuf) -> Result<Self> {
        let mut watcher = SqliteSession::open(&path).await?;
        Ok(Self {
            version: watcher.data_version().await,
            watcher,
            path,
        })
    }

    pub(super) async fn was_written(&mut self) -> bool {
        self.version.is_none()
            || self.watcher.data_version().await != self.version
            || !self.watcher.is_current()
    }
}

#[async_trait]
impl Feed for SqliteFeed {
    async fn admit(&mut self, _: u64, _: &Scan) -> Result<Option<Lack>> {
        Ok(None)
    }

    async fn drain(&mut self, followed: &mut Followed) -> Result<()> {
        if self.was_written().await {
            *self = Self::open(self.path.clone()).await?;
            (followed.values_mut()).for_each(|it| it.doubt("the file was written"));
        }
        Ok(())
    }

    async fn close(self: Box<Self>) {
        Box::new(self.watcher).close().await;
    }
}
