//! The messages that wait for their receivers.
//!
//! They are queued under a digest of the receiver's address. When that address is corrected, the new one becomes the
//! heir of the old, and gets its messages too.

use std::collections::HashSet;

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use serde::de::DeserializeOwned;

use super::Store;
use super::backend::{Row, Statement};
use super::damage::{RecordTable, skip_damaged};
use crate::config::Receiver;

const OWN_AND_INHERITED: &str = "receiver IN (SELECT id FROM rowdrift_receivers WHERE heir = $1)";

/// A message that waits for its receiver.
pub(crate) struct Queued<T> {
    pub id: i64,
    pub message: T,
}

impl Store {
    /// Notes the receivers. One with a new address inherits from those that had its role, and are gone.
    pub async fn register(&self, receivers: &[Receiver]) -> Result<()> {
        let (heirs, mut statements) = (self.heirs().await?, Vec::new());
        let is_gone = |heir: &&String| receivers.iter().all(|it| it.id != **heir);
        for Receiver { id, role, .. } in receivers {
            for gone in heirs.iter().filter(is_gone).filter(|_| !heirs.contains(id)) {
                let sql = "UPDATE rowdrift_receivers SET heir = $1 WHERE heir = $2 \
                           AND heir IN (SELECT id FROM rowdrift_receivers WHERE role = $3)";
                statements.push(Statement::new(sql).bind(&**id).bind(&**gone).bind(&**role));
            }
            statements.push(Statement::insert(
                "INSERT INTO rowdrift_receivers (id, role, heir)",
                vec![[id, role, id].map(|text| text.as_str().into())],
                "ON CONFLICT (id) DO UPDATE SET role = excluded.role, heir = excluded.heir",
            ));
        }
        self.run(statements).await.map(drop)
    }

    async fn heirs(&self) -> Result<HashSet<String>> {
        let rows = self
            .run(vec![Statement::new("SELECT heir FROM rowdrift_receivers")])
            .await?;
        Ok(rows.iter().flat_map(|row| row.text(0)).collect())
    }

    /// A receiver's oldest messages.
    pub async fn queued<T: DeserializeOwned>(
        &self,
        receiver: &str,
        limit: usize,
    ) -> Result<Vec<Queued<T>>> {
        let table = RecordTable {
            table: "rowdrift_outbox",
            name: "CAST(id AS TEXT)",
            record: "message",
            condition: OWN_AND_INHERITED,
            owner: receiver,
        };
        let ending = format!("ORDER BY rowdrift_outbox.id LIMIT {limit}");
        let records = loop {
            let records = self.records(table, &ending, Ok).await?;
            if !records.has_moved_some {
                break records.readable;
            }
        };
        let queued = records.into_iter().map(|(id, message)| {
            let id = id.parse().context("a message has no number")?;
            Ok(Queued { id, message })
        });
        let mut queued = skip_damaged("rowdrift_outbox", receiver, queued);
        queued.sort_by_key(|queued| queued.id);
        Ok(queued)
    }

    pub async fn queue_length(&self, receiver: &str) -> Result<u64> {
        let sql = format!("SELECT COUNT(*) FROM rowdrift_outbox WHERE {OWN_AND_INHERITED}");
        let rows = self.run(vec![Statement::new(sql).bind(receiver)]).await?;
        Ok(rows
            .first()
            .context("the outbox has no count")?
            .integer(0)? as u64)
    }

    /// A receiver's newest messages about one pair or audit, each with the time at which it was queued.
    pub async fn queued_about<T: DeserializeOwned>(
        &self,
        receiver: &str,
        subject: &str,
        limit: usize,
    ) -> Result<Vec<(DateTime<Utc>, T)>> {
        let sql = format!(
            "SELECT queued_at, message FROM rowdrift_outbox WHERE {OWN_AND_INHERITED} AND subject = $2 \
             ORDER BY id DESC LIMIT {limit}"
        );
        let rows = self
            .run(vec![Statement::new(sql).bind(receiver).bind(subject)])
            .await?;
        let message = |row: &Row| Ok((row.time(0)?, row.json(1)?));
        Ok(skip_damaged(
            "rowdrift_outbox",
            receiver,
            rows.iter().map(message),
        ))
    }

    /// Deletes each queue that is not `wanted` and has had no message since `cutoff`. Never a part of one,
    /// which could leave a resolution without its alert.
    pub async fn prune_queues(
        &self,
        cutoff: DateTime<Utc>,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let idle = "SELECT receiver, COALESCE(MAX(heir), receiver) FROM rowdrift_outbox \
                    LEFT JOIN rowdrift_receivers ON receiver = rowdrift_receivers.id \
                    GROUP BY receiver HAVING MAX(queued_at) < $1";
        for row in self.run(vec![Statement::new(idle).bind(cutoff)]).await? {
            let (receiver, heir) = (row.text(0)?, row.text(1)?);
            if !wanted(&receiver) && !wanted(&heir) {
                let delete = Statement::new("DELETE FROM rowdrift_outbox WHERE receiver = $1");
                self.run(vec![delete.bind(&*receiver)]).await?;
            }
        }
        Ok(())
    }
}
