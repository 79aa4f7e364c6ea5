//! The binlog of MySQL and MariaDB, read as a replica reads it. That leaves nothing on the server.

mod events;
mod logged;
mod rows;
mod statement;

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;

use super::session::{MySqlSession, error};
use crate::connect::sql::{Session, is_refusal, unreadable};
use crate::connect::{Feed, Followed, Lack, Scan};
use crate::model::{Error, ErrorKind, Result};
use crate::wire::Binlog;
use events::{Decoder, Position};
use logged::Table;

const SETTINGS: &str = "SELECT @@log_bin, @@global.binlog_format, @@log_slave_updates, \
    0 /*M! + @@log_bin_compress */, CURRENT_USER()";

/// So many groups of commits can be between the log and the tables, one in each stage.
const COMMIT_STAGES: u32 = 3;

pub(super) struct MySqlFeed {
    /// For all but the log itself.
    control: MySqlSession,
    /// Becomes the log's.
    spare: Option<MySqlSession>,
    log: Option<(Binlog, Decoder)>,
    tables: HashMap<u64, Table>,
    /// How often replication had been started when the feed first asked.
    replica_starts: Option<u64>,
}

/// Where the log ends, and who reads it.
struct Status {
    file: String,
    end: Position,
    account: String,
}

impl MySqlFeed {
    pub(super) fn new(control: MySqlSession, spare: MySqlSession) -> Self {
        Self {
            control,
            spare: Some(spare),
            log: None,
            tables: HashMap::new(),
            replica_starts: None,
        }
    }

    /// The settings can change at any time, and a replica can start.
    async fn status(&mut self) -> Result<Result<Status, Lack>> {
        let settings = self.control.texts(SETTINGS).await?.pop();
        let settings = settings.ok_or_else(|| unreadable("the log's settings"))?;
        let (mut faults, account) = (Vec::new(), account(settings.text(4)));
        if settings.text(1) != "ROW" {
            faults
                .push("the binlog holds statements: SET GLOBAL binlog_format = 'ROW';".to_owned());
        }
        if settings.is_true(3) {
            faults.push("the binlog is compressed: SET GLOBAL log_bin_compress = OFF;".to_owned());
        }
        if !settings.is_true(2) && self.is_replica().await? {
            faults.push(
                "a replica logs what it applies only if it is started with --log-slave-updates"
                    .to_owned(),
            );
        }
        let shown = match self.control.texts("SHOW MASTER STATUS").await {
            // From MySQL 8.4 on.
            Err(error) if error.kind() == ErrorKind::Query => {
                self.control.texts("SHOW BINARY LOG STATUS").await
            }
            shown => shown,
        };
        let shown = match shown {
            Err(error) if error.kind() == ErrorKind::Denied => {
                faults.push(grant(&account));
                None
            }
            shown => shown?.pop(),
        };
        if !settings.is_true(0) {
            faults.insert(
                0,
                "there is no binlog, unless the server is started with --log-bin".to_owned(),
            );
            return Ok(Err(Lack::NotSetUp(faults.join("\n"))));
        }
        let Some(row) = shown.filter(|_| faults.is_empty()) else {
            return Ok(Err(Lack::Fault(faults.join("\n"))));
        };
        if !(row.text(2).is_empty() && row.text(3).is_empty()) {
            let why = "binlog-do-db and binlog-ignore-db go by a session's database, so they can hide a TRUNCATE of any table";
            return Ok(Err(Lack::NotSetUp(why.to_owned())));
        }
        Ok(Ok(Status {
            end: Position::new(row.text(0), row.parse(1)?)?,
            file: row.text(0).to_owned(),
            account,
        }))
    }

    async fn is_replica(&mut self) -> Result<bool> {
        if !self.control.is_mariadb {
            return match self.control.replica_lag().await {
                Err(error) if is_refusal(&error) => Ok(true),
                lag => Ok(lag?.is_some()),
            };
        }
        // These take no privilege. It may have run only between two of these looks.
        let running = self.counter("^(slaves_running|wsrep_connected)$").await?;
        let starts = self.counter("^com_start_.*slave").await?;
        Ok(running > 0 || *self.replica_starts.get_or_insert(starts) != starts)
    }

    /// The sum of the status variables that match.
    async fn counter(&mut self, pattern: &str) -> Result<u64> {
        let show = format!("SHOW GLOBAL STATUS WHERE LOWER(variable_name) RLIKE '{pattern}'");
        let rows = self.control.texts(&show).await?;
        let values = rows.iter().map(|it| it.text(1));
        Ok(values
            .map(|it| it.parse().unwrap_or(u64::from(it == "ON")))
            .sum())
    }

    /// No query sees a logged commit while it waits for a semi-synchronous replica, which may be down.
    async fn wait_for_replicas(&mut self) -> Result<()> {
        let (mut before, mut groups) = (None, 0);
        while groups < COMMIT_STAGES && self.counter("^rpl_semi_sync_.*_wait_sessions$").await? > 0
        {
            let ended = self.counter("^rpl_semi_sync_.*_(yes|no)_tx$").await?;
            groups += u32::from(before.replace(ended).is_some_and(|it| it != ended));
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Ok(())
    }

    async fn start(&mut self, status: &Status) -> Result<()> {
        let mut session = self.spare.take().ok_or_else(|| lost("it was refused"))?;
        if session.server != self.control.server {
            return Err(lost("the address leads to more than one server"));
        }
        // Without heartbeats, the server would not notice that its reader is gone.
        let prepare = "SET @master_binlog_checksum = @@global.binlog_checksum, @source_binlog_checksum = @@global.binlog_checksum, \
            @master_heartbeat_period = 1000000000, @source_heartbeat_period = 1000000000, @mariadb_slave_capability = 4";
        session.texts(prepare).await?;
        let offset = u32::try_from(status.end.offset).map_err(|_| lost("its file is too large"))?;
        match Binlog::start(session.connection, &status.file, offset)
            .await
            .map_err(error)
        {
            Err(error) if error.kind() == ErrorKind::Denied => {
                Err(error.reworded(|_| grant(&status.account)))
            }
            log => {
                self.log = Some((log?, Decoder::new(status.end)));
                Ok(())
            }
        }
    }
}

/// `CURRENT_USER()` as a grant names it.
fn account(current: &str) -> String {
    let (user, host) = current.rsplit_once('@').unwrap_or((current, "%"));
    let quoted = [user, host].map(|it| format!("'{}'", it.replace('\'', "''")));
    quoted.join("@")
}

fn grant(account: &str) -> String {
    format!(
        "the account may not read the binlog: GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {account};"
    )
}

fn lost(why: &str) -> Error {
    Error::new(
        ErrorKind::Connection,
        format!("cannot read the binlog: {why}"),
    )
}

#[async_trait]
impl Feed for MySqlFeed {
    async fn admit(&mut self, id: u64, scan: &Scan) -> Result<Option<Lack>> {
        let status = match self.status().await? {
            Ok(status) => status,
            Err(lack) => return Ok(Some(lack)),
        };
        // The log starts before the table is read, so that it shows any DDL after that.
        let table = match Table::read(&mut self.control, scan, &status.account).await? {
            Ok(table) => table,
            Err(lack) => return Ok(Some(lack)),
        };
        if self.log.is_none() {
            self.start(&status).await?;
        }
        self.tables.insert(id, table);
        Ok(None)
    }

    async fn drain(&mut self, followed: &mut Followed) -> Result<()> {
        self.tables.retain(|id, _| followed.contains_key(id));
        let status = self.status().await?;
        let end = status.map_err(|lack| Error::invalid(lack.to_string()))?.end;
        let (log, decoder) = self
            .log
            .as_mut()
            .ok_or_else(|| lost("it was not started"))?;
        if end < decoder.position {
            return Err(lost("it was reset"));
        }
        let listeners = events::listeners(&self.tables);
        while decoder.position < end {
            let event = log.next_event().await.map_err(error)?;
            decoder.read(&event, &listeners, followed)?;
        }
        self.wait_for_replicas().await
    }

    /// A transaction is logged first, and then committed.
    fn runs_ahead(&self) -> bool {
        true
    }

    async fn close(self: Box<Self>) {
        for session in [self.control].into_iter().chain(self.spare) {
            Box::new(session).close().await;
        }
    }
}
