//! What every operation needs: the tables, the journal, and who acts.

use std::any::Any;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use chrono::Utc;

use super::write_state::{fate, reached_main, stands};
use super::{CheckResult, Outcome, Record, Write, checks, totals};
use crate::config::{Audit, Config};
use crate::lake::iceberg::{Commit, Iceberg, Table};
use crate::model;
use crate::store::{Event, Journal, in_turn};

pub(crate) struct Auditor<'a> {
    pub(super) config: &'a Config,
    pub(super) journal: &'a Journal,
    by: Option<&'a str>,
    /// Hears of each record as it is made, so also of those that precede an error.
    pub(super) listener: &'a (dyn Fn(&Record) + Sync),
}

impl<'a> Auditor<'a> {
    pub fn new(
        config: &'a Config,
        journal: &'a Journal,
        by: Option<&'a str>,
        listener: &'a (dyn Fn(&Record) + Sync),
    ) -> Self {
        Self {
            config,
            journal,
            by,
            listener,
        }
    }

    pub(super) async fn table(&self, audit: &Audit) -> Result<Table> {
        let catalog = self.config.connections[&audit.connection]
            .database
            .catalog();
        let catalog = catalog.and_then(|it| (it as Arc<dyn Any + Send + Sync>).downcast().ok());
        let catalog: Arc<Iceberg> = catalog.context("the connection is no Iceberg catalog")?;
        Ok(catalog.table(&audit.table).await?)
    }

    /// The table, if writes to it can be staged and published.
    pub(super) async fn staging_table(&self, audit: &Audit) -> Result<Table> {
        let table = self.table(audit).await?;
        table.check_writable()?;
        let enabled = table.metadata.property("write.wap.enabled");
        if !enabled.is_some_and(|enabled| enabled.eq_ignore_ascii_case("true")) {
            bail!(
                "{table} lacks the property write.wap.enabled=true, without which Spark writes straight to main"
            );
        }
        Ok(table)
    }

    /// Runs a commit to the table while no other process with this state does. A catalog should
    /// refuse the second of two commits at once, but SeaweedFS 4.18 acknowledges both and keeps one.
    pub(super) async fn in_turn<T>(&self, table: &Table, commit: impl Future<Output = T>) -> T {
        let uuid = table.metadata.table_uuid.as_deref();
        in_turn(&self.config.state, uuid.unwrap_or_default(), commit).await
    }

    /// [`Table::change`], in turn and from the table as it is now.
    pub(super) async fn change<F>(
        &self,
        table: &Table,
        plan: impl Fn(Table) -> F,
    ) -> model::Result<()>
    where
        F: Future<Output = model::Result<Option<Commit>>>,
    {
        let change = async { table.reload().await?.change(plan).await };
        self.in_turn(table, change).await
    }

    /// Tries the checks against the table's columns. It reads no rows, and starts no command.
    pub async fn inspect(&self, audit: &Audit) -> Result<()> {
        let table = self.staging_table(audit).await?;
        Ok(checks::inspect(self, audit, &table).await?)
    }

    pub(super) fn record(
        &self,
        audit: &Audit,
        table: &Table,
        write: Option<&Write>,
        outcome: Outcome,
    ) -> Record {
        Record {
            time: Utc::now(),
            audit: audit.name.clone(),
            table: table.to_string(),
            table_uuid: table.metadata.table_uuid.clone(),
            write: write.cloned(),
            outcome,
            snapshot: None,
            main: table.metadata.main().map(|id| id.to_string()),
            new_main: None,
            by: self.by.map(str::to_owned),
            reason: None,
            together_with: Vec::new(),
            checks: Vec::new(),
        }
    }

    /// `holds` says whether the write is held from now on, if that changes.
    pub(super) async fn keep(&self, record: Record, holds: Option<bool>) -> Result<Record> {
        let kept = self.store(&record, holds).await;
        (self.listener)(&record);
        kept.map(|()| record)
    }

    pub(super) async fn store(&self, record: &Record, holds: Option<bool>) -> Result<()> {
        let subject = record.subject();
        let id = match (record.outcome, &record.new_main) {
            // A rival, or the successor of a process that died, reports the same publication.
            (Outcome::Published, Some(snapshot)) => format!("{snapshot} {subject}"),
            _ => uuid::Uuid::new_v4().to_string(),
        };
        let checks = record.checks.iter();
        let seconds: f64 = checks.clone().map(|check| check.seconds).sum();
        let warnings = checks.filter(|check| CheckResult::warns(check)).count();
        let event = Event {
            audit: &record.audit,
            id,
            subject,
            time: record.time,
            holds,
            amounts: vec![
                (record.outcome.as_str(), 1),
                (totals::WARNINGS, warnings as i64),
                (totals::CHECK_MILLISECONDS, (seconds * 1e3).round() as i64),
            ],
        };
        self.journal.add(event, record).await
    }

    /// Completes the record of a write that the table shows as published.
    pub(super) async fn note_published(
        &self,
        audit: &Audit,
        table: &Table,
        write: &Write,
        snapshot: i64,
    ) -> Result<()> {
        let undecided = [Outcome::Passed, Outcome::Approved, Outcome::Held];
        let mut past = self.past(audit, write).await?.into_iter();
        let last = past.find(|record| record.outcome != Outcome::Failed);
        // A rival may have held it after the publication was recorded.
        if let Some(last) = last
            .as_ref()
            .filter(|last| last.outcome == Outcome::Published)
            && self.hold(audit, write).await?.is_some()
        {
            return self.store(last, Some(false)).await;
        }
        let is_open = |last: &Record| {
            undecided.contains(&last.outcome) && reached_main(&table.metadata, last)
        };
        let Some(mut last) = last.filter(is_open) else {
            return Ok(());
        };
        if last.outcome == Outcome::Held {
            (last.by, last.reason) = (None, Some("it was found on main while held".to_owned()));
        }
        self.store(&last.published_as(snapshot), Some(false)).await
    }

    /// Records a rollback that only the table shows, which forgets it when the snapshot expires.
    pub(super) async fn note_rollback(
        &self,
        audit: &Audit,
        table: &Table,
        write: &Write,
    ) -> Result<()> {
        let past = self.past(audit, write).await?;
        let is_undone =
            |it: &&Record| it.outcome == Outcome::Published && !stands(&table.metadata, it);
        let Some(published) = fate(&table.metadata, &past).filter(is_undone) else {
            return Ok(());
        };
        let record = Record {
            snapshot: published.snapshot.clone(),
            by: None,
            reason: Some("it was found rolled back".to_owned()),
            ..self.record(audit, table, Some(write), Outcome::RolledBack)
        };
        self.store(&record, None).await
    }

    /// A write's records, newest first.
    pub(super) async fn past(&self, audit: &Audit, write: &Write) -> Result<Vec<Record>> {
        let subject = write.to_string();
        let events = self.journal.events(&audit.name, Some(&subject), None, 100);
        Ok(Vec::from_iter(events.await?.into_iter().map(|(_, it)| it)))
    }

    pub(super) async fn holds(&self, audit: &Audit) -> Result<Vec<Record>> {
        let holds = self.journal.holds(&audit.name).await?;
        Ok(holds.into_iter().map(|(_, record)| record).collect())
    }

    pub(super) async fn hold(&self, audit: &Audit, write: &Write) -> Result<Option<Record>> {
        let mut holds = self.holds(audit).await?.into_iter();
        Ok(holds.find(|hold| hold.write.as_ref() == Some(write)))
    }
}
