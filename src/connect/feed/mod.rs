//! What an engine's change log offers: the keys that were written. It only says where to look.

mod changes;

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use async_trait::async_trait;

use super::{Database, Field, Scan, Usage};
use crate::model::{Error, Result};

pub(crate) use changes::{Changes, KeySet};

/// What each followed table has gathered, by the number under which it was admitted.
pub(crate) type Followed = HashMap<u64, Changes>;

/// One database's log, on a connection of its own. After an error it is not used again.
#[async_trait]
pub(crate) trait Feed: Send {
    /// Every later change of this table will be drained, unless something is lacking.
    async fn admit(&mut self, id: u64, scan: &Scan) -> Result<Option<Lack>>;

    /// Reads the log to its end, and forgets the tables that are not `followed`.
    async fn drain(&mut self, followed: &mut Followed) -> Result<()>;

    /// Whether a table was altered in a way that the log does not show.
    async fn is_altered(&mut self, _id: u64) -> Result<bool> {
        Ok(false)
    }

    /// Whether the log may show a write before queries do.
    fn runs_ahead(&self) -> bool {
        false
    }

    async fn close(self: Box<Self>);
}

/// Why a table's changes are not known, with what to do about it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Lack {
    /// No setting would help.
    Inherent(String),
    /// Nobody has asked the server for them.
    NotSetUp(String),
    Fault(String),
}

impl Lack {
    /// Unless the log holds each part of the key in a form that `is_readable`.
    pub(super) fn of_key(scan: &Scan, is_readable: impl Fn(&Field) -> bool) -> Option<Self> {
        scan.key().iter().find_map(|field| {
            let column = &field.column;
            let why = match column.expression {
                Some(_) => "is an expression".to_owned(),
                None if is_readable(field) => return None,
                None => format!("is {}", column.declaration()),
            };
            Some(Self::Inherent(format!(
                "the key column {:?} {why}, which cannot be read from the log",
                column.name
            )))
        })
    }
}

impl From<Error> for Lack {
    fn from(error: Error) -> Self {
        Self::Fault(error.to_string())
    }
}

impl fmt::Display for Lack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Inherent(why) | Self::NotSetUp(why) | Self::Fault(why)) = self;
        f.write_str(why)
    }
}

impl Database {
    pub(crate) async fn feed(&self) -> Result<Box<dyn Feed>> {
        self.connector().sql("a feed")?.feed().await
    }

    /// Counts the work of its feed with that of its queries.
    pub(crate) fn charge(&self, took: Duration) {
        self.settings.meter.add(Usage::of_query(took, 0, 0));
    }
}
