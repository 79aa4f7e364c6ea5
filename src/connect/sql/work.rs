//! The kinds of request that a session serves.

use std::time::Duration;

use super::{Session, Texts};
use crate::connect::RowSink;
use crate::connect::sink::Pulse;
use crate::model::{Column, Result};

/// What to do on a session.
pub(super) enum Work<'a> {
    Texts(&'a str, &'a mut Texts),
    Rows(&'a str, &'a [&'a Column], &'a mut RowSink),
    Columns(&'a str, &'a mut Vec<Column>),
    Lag(&'a mut Option<Duration>),
    Locks(&'a mut Texts),
    Write(&'a [String]),
}

impl Work<'_> {
    pub(super) async fn on(&mut self, session: &mut dyn Session) -> Result<()> {
        match self {
            Self::Texts(sql, texts) => **texts = session.texts(sql).await?,
            Self::Rows(sql, columns, sink) => session.rows(sql, columns, sink).await?,
            Self::Columns(query, columns) => **columns = session.columns_of(query).await?,
            Self::Lag(lag) => **lag = session.replica_lag().await?,
            Self::Locks(locks) => **locks = session.exclusive_locks().await?,
            Self::Write(statements) => session.write(statements).await?,
        }
        Ok(())
    }

    pub(super) fn query(&self) -> &str {
        match self {
            Self::Texts(sql, _) | Self::Rows(sql, ..) | Self::Columns(sql, _) => sql,
            _ => "",
        }
    }

    pub(super) fn pulse(&self) -> Pulse {
        match self {
            Self::Rows(_, _, sink) => sink.pulse.clone(),
            _ => Pulse::default(),
        }
    }

    /// Rows and bytes so far.
    pub(super) fn received(&self) -> (u64, u64) {
        match self {
            Self::Rows(_, _, sink) => sink.received(),
            Self::Texts(_, texts) => {
                let cells = texts.iter().flat_map(|row| &row.0).flatten();
                (0, cells.map(|cell| cell.len() as u64).sum())
            }
            _ => (0, 0),
        }
    }
}
