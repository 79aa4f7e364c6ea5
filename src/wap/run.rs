//! `wap run`: starts a writer under a fresh id, and then audits and publishes what it staged.

use std::ffi::OsString;
use std::process::Command;

use anyhow::{Context, Result, bail};
use tokio_util::sync::CancellationToken;

use super::process::Process;
use super::undo::discarding;
use super::write_state::{RUN_PREFIX, WriteState, write_state};
use super::{Auditor, Goal, Outcome, Record, Write};
use crate::config::Audit;
use crate::lake::iceberg::{Commit, Table};

pub(crate) struct Writer<'a> {
    /// The program and its arguments.
    pub command: &'a [OsString],
    pub uses_branch: bool,
    pub may_stage_nothing: bool,
    /// Whether its standard output must go to standard error, to leave ours to a report.
    pub is_quiet: bool,
}

impl Writer<'_> {
    async fn write(&self, write: &Write, stop: &CancellationToken) -> Result<()> {
        let (_, name) = write.parts();
        let mut words = self.command.iter().map(|word| match word.to_str() {
            Some(text) => text.replace("{wap_id}", name).into(),
            None => word.clone(),
        });
        let mut command = Command::new(words.next().context("there is no command")?);
        command.args(words);
        if self.is_quiet {
            command.stdout(std::io::stderr());
        }
        let mut process = Process::start(&mut command, write)?;
        let Some(status) = stop.run_until_cancelled(process.end()).await else {
            process.ask_to_stop();
            process.end().await?;
            bail!("the writer was interrupted");
        };
        match status? {
            status if status.success() => Ok(()),
            status => bail!("the writer ended with {status}"),
        }
    }
}

impl Auditor<'_> {
    pub async fn run(
        &self,
        audits: &[&Audit],
        writer: &Writer<'_>,
        stop: &CancellationToken,
    ) -> Result<Vec<Record>> {
        let time = chrono::Utc::now().format("%Y%m%d_%H%M%S");
        let name = format!("{RUN_PREFIX}{time}_{:08x}", fastrand::u32(..));
        let write = &match writer.uses_branch {
            true => Write::Branch(name),
            false => Write::Id(name),
        };
        let prepared = stop.run_until_cancelled(self.prepare(audits, write)).await;
        let tables = prepared.context("interrupted")??;
        let written = writer.write(write, stop).await;
        let finish = async {
            let staged = self
                .sort_out(audits, &tables, write, writer, written)
                .await?;
            let cycled = self.cycle(&staged, write, Goal::Publish).await;
            cycled.with_context(|| {
                format!("the writer is done, so audit or discard {write} before it runs again")
            })
        };
        if stop.is_cancelled() {
            return finish.await;
        }
        let finished = stop.run_until_cancelled(finish).await;
        finished
            .with_context(|| format!("interrupted; `wap list` shows whether {write} is staged"))?
    }

    /// Makes sure that the writer's work could be published, before it is done.
    async fn prepare(&self, audits: &[&Audit], write: &Write) -> Result<Vec<Table>> {
        let mut tables = Vec::new();
        for audit in audits {
            tables.push(self.staging_table(audit).await?);
            self.past(audit, write).await?;
        }
        let Write::Branch(name) = write else {
            return Ok(tables);
        };
        let branch = |table: Table| async move {
            let metadata = &table.metadata;
            let start = metadata.main().filter(|_| metadata.head(name).is_none());
            Ok(start.map(|main| Commit::default().set_branch(metadata, name, main)))
        };
        for table in &mut tables {
            self.change(table, branch).await?;
            *table = table.reload().await?;
        }
        Ok(tables)
    }

    /// The audits whose tables have something staged, unless the writer has gone wrong for any.
    async fn sort_out<'a>(
        &self,
        audits: &[&'a Audit],
        before: &[Table],
        write: &Write,
        writer: &Writer<'_>,
        written: Result<()>,
    ) -> Result<Vec<&'a Audit>> {
        let mut problem = written.err().map(|error| format!("{error:#}"));
        let (mut staged, mut tables) = (Vec::new(), Vec::new());
        for (&audit, before) in audits.iter().zip(before) {
            let table = before.reload().await?;
            let is_empty = match (write_state(&table.metadata, write), write) {
                (WriteState::Published(on_main), Write::Id(_)) => {
                    problem = Some(format!(
                        "the writer did not stage its write: snapshot {} is on main of {table}, unaudited",
                        on_main.id
                    ));
                    false
                }
                (WriteState::Absent | WriteState::Published(_), _) => true,
                _ => false,
            };
            let has_moved = table.metadata.main() != before.metadata.main();
            let hint = match has_moved {
                true => ", though main has moved meanwhile: see that the writer is given the id",
                false => "",
            };
            let nothing = is_empty.then(|| format!("the writer staged nothing in {table}{hint}"));
            match &nothing {
                None => staged.push(audit),
                Some(_) if writer.may_stage_nothing => {}
                Some(nothing) => drop(problem.get_or_insert_with(|| nothing.clone())),
            }
            tables.push((audit, table, nothing));
        }

        for (audit, table, nothing) in tables {
            let mut record = self.record(audit, &table, Some(write), Outcome::Unchanged);
            if problem.is_some() {
                (record.outcome, record.reason) = (Outcome::Failed, problem.clone());
                self.store(&record, None).await?;
            } else if nothing.is_some() {
                record.reason = nothing;
                (self.listener)(&record);
            } else {
                continue;
            }
            // Unlike a staged snapshot, a branch would never expire.
            if let Write::Branch(_) = write {
                let remove = |table: Table| async move { discarding(&table.metadata, write) };
                self.change(&table, remove).await?;
            }
        }
        match problem {
            Some(problem) => bail!("{problem}; rowdrift published nothing of {write}"),
            None => Ok(staged),
        }
    }
}
