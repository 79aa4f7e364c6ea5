//! The records of audits. Commands write them too, beside the daemon, so a journal takes no lock.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;

use super::backend::{Backend, Row, Statement};
use super::batch::json;
use super::damage::skip_damaged;
use super::{cannot_use, schema};
use crate::config::StateLocation;

/// A connection that has rested for longer may have been cut, by a firewall or a restart.
const LONGEST_REST: Duration = Duration::from_secs(10);

pub(crate) struct Journal {
    location: StateLocation,
    /// With the time of its last use.
    idle: Mutex<Option<(Backend, Instant)>>,
    step: AtomicI64,
}

/// What is written beside a record, in one transaction.
pub(crate) struct Event<'a> {
    pub audit: &'a str,
    /// Of two events with one id, the first is kept.
    pub id: String,
    /// The write that it is about.
    pub subject: String,
    pub time: DateTime<Utc>,
    /// Whether the write is held from now on. `None` leaves that as it is.
    pub holds: Option<bool>,
    /// What to add to which of the audit's totals.
    pub amounts: Vec<(&'static str, i64)>,
    /// What is approved from now on, by a name for its table and check.
    pub waivers: Vec<(String, serde_json::Value)>,
}

/// An event's place in the history: its time, and its number in its process.
pub(crate) type Place = (i64, i64);

#[derive(Clone, PartialEq)]
pub(crate) struct Total {
    pub audit: String,
    pub name: String,
    pub amount: i64,
    pub updated: DateTime<Utc>,
}

impl Journal {
    /// It connects when it is first used.
    pub fn new(location: &StateLocation) -> Self {
        Self {
            location: location.clone(),
            idle: Mutex::default(),
            step: AtomicI64::default(),
        }
    }

    pub async fn add(&self, event: Event<'_>, record: &impl Serialize) -> Result<()> {
        let (audit, subject, time) = (event.audit, event.subject.as_str(), event.time);
        let release = || {
            Statement::new("DELETE FROM rowdrift_wap_holds WHERE audit = $1 AND subject = $2")
                .bind(audit)
                .bind(subject)
        };
        let step = self.step.fetch_add(1, Relaxed);
        let sql = "INSERT INTO rowdrift_wap_events (audit, id, subject, recorded_at, step, detail) \
                   VALUES ($1, $2, $3, $4, $5, $6)";
        let insert = Statement::new(sql)
            .bind(audit)
            .bind(&*event.id)
            .bind(subject);
        let mut statements = vec![insert.bind(time).bind(step).bind(json(record))];
        statements.extend(event.holds.map(|holds| match holds {
            true => Statement::insert(
                "INSERT INTO rowdrift_wap_holds (audit, subject, held_at, detail)",
                vec![[audit.into(), subject.into(), time.into(), json(record)]],
                "ON CONFLICT (audit, subject) DO UPDATE SET detail = excluded.detail",
            ),
            false => release(),
        }));
        statements.extend(event.waivers.iter().map(|(check, detail)| {
            let row = [check.as_str().into(), time.into(), json(detail)];
            Statement::insert(
                "INSERT INTO rowdrift_wap_waivers (subject, recorded_at, detail)",
                vec![row],
                "",
            )
        }));
        // In one order, so that two writers cannot deadlock.
        let mut amounts = event.amounts.clone();
        amounts.sort_unstable();
        let add = |(name, amount): (&str, i64)| {
            Statement::insert(
                "INSERT INTO rowdrift_wap_totals (audit, name, amount, updated_at)",
                vec![[audit.into(), name.into(), amount.into(), time.into()]],
                "ON CONFLICT (audit, name) DO UPDATE SET \
                 amount = rowdrift_wap_totals.amount + excluded.amount, updated_at = excluded.updated_at",
            )
        };
        statements.extend(amounts.into_iter().map(add));
        let Err(error) = self.run(statements).await else {
            return Ok(());
        };
        let known =
            Statement::new("SELECT id FROM rowdrift_wap_events WHERE audit = $1 AND id = $2");
        match self.run(vec![known.bind(audit).bind(&*event.id)]).await {
            Ok(rows) if rows.is_empty() => Err(error),
            Ok(_) if event.holds == Some(false) => {
                // The daemon reads the holds again only when a total has changed.
                let statements = vec![release(), add(("repeated_releases", 1))];
                self.run(statements).await.map(drop)
            }
            Ok(_) => Ok(()),
            Err(_) => Err(error),
        }
    }

    /// An audit's records, or those of one write, newest first.
    pub async fn events<T: DeserializeOwned>(
        &self,
        audit: &str,
        subject: Option<&str>,
        before: Option<Place>,
        limit: usize,
    ) -> Result<Vec<(Place, T)>> {
        let (time, step) = before.unwrap_or((i64::MAX, 0));
        let statement = Statement::new(format!(
            "SELECT recorded_at, step, detail FROM rowdrift_wap_events \
             WHERE audit = $1 AND recorded_at <= $2 AND (recorded_at < $2 OR step < $3) {} \
             ORDER BY recorded_at DESC, step DESC LIMIT $4",
            subject.map_or("", |_| "AND subject = $5")
        ));
        let statement = statement.bind(audit).bind(time).bind(step);
        let statement = statement.bind(i64::try_from(limit).unwrap_or(i64::MAX));
        let statement = subject.into_iter().fold(statement, Statement::bind);
        let event = |row: &Row| Ok(((row.integer(0)?, row.integer(1)?), row.json(2)?));
        self.run(vec![statement]).await?.iter().map(event).collect()
    }

    /// Each held write, oldest first: since when it is held, its subject, and the record that last held it,
    /// unless that is damaged.
    pub async fn holds<T: DeserializeOwned>(
        &self,
        audit: &str,
    ) -> Result<Vec<(DateTime<Utc>, String, Option<T>)>> {
        let sql = "SELECT held_at, subject, detail FROM rowdrift_wap_holds WHERE audit = $1 ORDER BY held_at, subject";
        let rows = self.run(vec![Statement::new(sql).bind(audit)]).await?;
        let hold = |row: &Row| {
            Ok((
                row.time(0).unwrap_or_default(),
                row.text(1)?,
                row.json(2).ok(),
            ))
        };
        Ok(skip_damaged(
            "rowdrift_wap_holds",
            audit,
            rows.iter().map(hold),
        ))
    }

    /// The latest [`Event::waivers`] of a check.
    pub async fn waivers<T: DeserializeOwned>(&self, check: &str) -> Result<Vec<T>> {
        let sql = "SELECT detail FROM rowdrift_wap_waivers WHERE subject = $1 ORDER BY recorded_at DESC LIMIT 100";
        let rows = self.run(vec![Statement::new(sql).bind(check)]).await?;
        Ok(skip_damaged(
            "rowdrift_wap_waivers",
            check,
            rows.iter().map(|row| row.json(0)),
        ))
    }

    /// Every event changes one of them.
    pub async fn totals(&self) -> Result<Vec<Total>> {
        let sql =
            "SELECT audit, name, amount, updated_at FROM rowdrift_wap_totals ORDER BY audit, name";
        let total = |row: &Row| {
            Ok(Total {
                audit: row.text(0)?,
                name: row.text(1)?,
                amount: row.integer(2)?,
                updated: row.time(3)?,
            })
        };
        let rows = self.run(vec![Statement::new(sql)]).await?;
        rows.iter().map(total).collect()
    }

    pub async fn close(&self) {
        if let Some((mut backend, _)) = self.idle.lock().await.take() {
            backend.close().await;
        }
    }

    /// The connection is put back only after a success, so none is ever left in mid-transaction.
    pub(super) async fn run(&self, statements: Vec<Statement>) -> Result<Vec<Row>> {
        let mut idle = self.idle.lock().await;
        let run = async {
            let mut backend = match idle.take() {
                Some((backend, used)) if used.elapsed() < LONGEST_REST => backend,
                _ => {
                    let mut backend = Backend::connect(&self.location).await?;
                    schema::migrate(&mut backend).await?;
                    backend
                }
            };
            let rows = backend.run(statements).await?;
            *idle = Some((backend, Instant::now()));
            anyhow::Ok(rows)
        };
        run.await.with_context(|| cannot_use(&self.location))
    }
}
