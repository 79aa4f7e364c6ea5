//! One connection to MySQL or MariaDB.

use std::time::Duration;

use async_trait::async_trait;
use sqlx::mysql::{MySqlConnection, MySqlDatabaseError, MySqlRow};
use sqlx::{AssertSqlSafe, Column as _, Row, TypeInfo};

use super::sql::{quote, text};
use super::{catalog, decode};
use crate::connect::RowSink;
use crate::connect::sql::{
    LOCK_WAIT, Link, STOPPED, Session, TextRow, Texts, Trace, is_refusal, list, locked, translate,
    unreadable,
};
use crate::model::{Column, Error, ErrorKind, Result};
use crate::wire::{Answer, Relayed};

/// The server ends a session that is idle for so many seconds, which it is only if its connection has died.
const LONGEST_IDLE: u32 = if cfg!(test) { 3 } else { 120 };
const SERVER: &str = "CONCAT(@@hostname, ':', @@port)";
const LOCK_WAIT_TIMEOUT: u16 = 1205;

pub(super) struct MySqlSession {
    pub connection: Relayed<MySqlConnection>,
    /// A comment in front of each statement, by which it is found to be cancelled. The session's id would
    /// not do, since after a restart or a failover that is someone else's.
    tag: String,
    id: u64,
    /// Which of several servers behind one address this is.
    pub server: String,
    pub is_mariadb: bool,
    /// MySQL 9 fails to read `information_schema`'s list while any statement holds an emoji.
    process_list: &'static str,
    refused: Vec<&'static str>,
}

pub(super) fn error(error: sqlx::Error) -> Error {
    let refusal = error
        .as_database_error()
        .and_then(|it| it.try_downcast_ref());
    if refusal.map(MySqlDatabaseError::number) == Some(LOCK_WAIT_TIMEOUT) {
        return locked("a table");
    }
    // Too many connections: to the server, for any one user, and for this one.
    let is_passing = refusal.is_some_and(|it: &MySqlDatabaseError| {
        matches!(it.number(), 1040 | 1203)
            || it.number() == 1226 && it.message().contains("max_user_connections")
    });
    let error = translate(error, |error| {
        match error.try_downcast_ref().map(MySqlDatabaseError::number) {
            Some(1969 | 3024) => ErrorKind::Timeout,
            Some(1044 | 1045 | 1142 | 1143 | 1227 | 1345 | 1370 | 1698) => ErrorKind::Denied,
            Some(1054 | 1146) => ErrorKind::NotFound,
            Some(1053 | 1152 | 1158..=1161 | 1927 | 4031) => ErrorKind::Connection,
            _ => ErrorKind::Query,
        }
    });
    if is_passing { error.passing() } else { error }
}

impl MySqlSession {
    pub(super) async fn start(
        connection: Relayed<MySqlConnection>,
        statement_timeout: Duration,
    ) -> Result<Self> {
        let mut session = Self {
            connection,
            tag: format!("/* rowdrift {:016x} */", fastrand::u64(..)),
            id: 0,
            server: String::new(),
            is_mariadb: false,
            process_list: "information_schema.processlist",
            refused: Vec::new(),
        };
        // A server-wide `sql_select_limit` would cut results short without a word.
        let needed = "SET SESSION sql_select_limit = 18446744073709551615, autocommit = 1";
        let optional = optional_settings(statement_timeout);
        let all = Vec::from_iter(optional.iter().map(|(_, sql)| sql.as_str())).join("; ");
        let who = format!(
            "SELECT CONNECTION_ID(), {SERVER}, VERSION(), 0 /*!90000 + @@performance_schema */"
        );
        let rows = match session.texts(&format!("{needed}; {all}; {who}")).await {
            Err(error) if is_refusal(&error) => {
                session.send(needed).await?;
                for (name, statement) in optional {
                    match session.send(&statement).await {
                        Err(error) if is_refusal(&error) => session.refused.push(name),
                        answer => drop(answer?),
                    }
                }
                session.texts(&who).await?
            }
            rows => rows?,
        };
        let row = rows.first().ok_or_else(|| unreadable("a number"))?;
        (session.id, session.server) = (row.parse(0)?, row.text(1).to_owned());
        session.is_mariadb = row.text(2).contains("MariaDB");
        if row.text(3) == "1" {
            session.process_list = "performance_schema.processlist";
        }
        Ok(session)
    }

    fn tagged(&self, sql: &str) -> AssertSqlSafe<String> {
        AssertSqlSafe(format!("{} {sql}", self.tag))
    }

    /// True in the process list for this session's query.
    fn is_ours(&self) -> String {
        format!("info LIKE '{}%'", self.tag)
    }

    async fn send(&mut self, sql: &str) -> Result<Vec<MySqlRow>> {
        sqlx::raw_sql(self.tagged(sql))
            .fetch_all(&mut *self.connection)
            .await
            .map_err(error)
    }
}

/// Each with its name. TiDB, Vitess and proxies refuse some.
fn optional_settings(timeout: Duration) -> [(&'static str, String); 7] {
    let set = |name, value: u64| (name, format!("SET SESSION {name} = {value}"));
    let transaction = |name| (name, format!("SET SESSION TRANSACTION {name}"));
    // Only MariaDB reads a /*M! comment, and it skips those that name MySQL 5.7 or later.
    let limit = format!(
        "SET SESSION autocommit = 1 /*M! , max_statement_time = {} */ /*!50708 , max_execution_time = {} */",
        timeout.as_secs_f64(),
        timeout.as_millis(),
    );
    [
        set("sql_auto_is_null", 0),
        set("group_concat_max_len", 16 << 20),
        set("wait_timeout", LONGEST_IDLE.into()),
        set("lock_wait_timeout", LOCK_WAIT.as_secs()),
        ("a statement timeout", limit),
        // READ UNCOMMITTED would show a table empty that one transaction reloads.
        transaction("ISOLATION LEVEL REPEATABLE READ"),
        transaction("READ ONLY"),
    ]
}

fn cell(row: &MySqlRow, at: usize) -> Result<Option<&[u8]>> {
    row.try_get_unchecked(at).map_err(error)
}

fn text_row(row: &MySqlRow) -> Result<TextRow> {
    let text = |at| Ok(cell(row, at)?.map(|bytes| String::from_utf8_lossy(bytes).into_owned()));
    (0..row.len()).map(text).collect::<Result<_>>().map(TextRow)
}

#[async_trait]
impl Session for MySqlSession {
    async fn texts(&mut self, sql: &str) -> Result<Texts> {
        let rows = self.send(sql).await?;
        // MariaDB's catalog leaves out a table that is locked, with only a warning.
        if rows.is_empty() && sql.contains("information_schema") {
            for warning in self.send("SHOW WARNINGS").await? {
                if text_row(&warning)?.parse(1).ok() == Some(LOCK_WAIT_TIMEOUT) {
                    return Err(locked("a table"));
                }
            }
        }
        rows.iter().map(text_row).collect()
    }

    async fn rows(&mut self, sql: &str, columns: &[&Column], sink: &mut RowSink) -> Result<()> {
        let sql = self.tagged(sql);
        let (connection, tap) = self.connection.tap(Answer::MySql).await;
        let query = sqlx::raw_sql(sql).fetch_all(connection);
        let take = |sink: &mut RowSink, row: &[u8]| {
            sink.pack(|cells| decode::pack(columns, row, cells).map(|()| 4 + row.len()))
        };
        let missed = sink.drain(tap, query, take).await?.map_err(error)?;
        missed
            .is_empty()
            .then_some(())
            .ok_or_else(|| unreadable("a row"))
    }

    async fn columns_of(&mut self, query: &str) -> Result<Vec<Column>> {
        // The driver shows a result's columns only on its rows, so the join makes one of NULLs.
        let nulls = format!(
            "FROM (SELECT 1) AS one LEFT JOIN (SELECT * FROM {query} LIMIT 0) AS q ON TRUE"
        );
        let rows = self.send(&format!("SELECT q.* {nulls}")).await?;
        let sent: Vec<(&str, String)> = rows
            .iter()
            .flat_map(Row::columns)
            .map(|column| (column.name(), column.type_info().name().to_lowercase()))
            .collect();
        // It shows neither collations nor fractions of a second, so the server is asked for those.
        let questions = sent.iter().map(|(name, kind)| match kind.as_str() {
            "datetime" | "timestamp" => format!(
                "CAST(IFNULL(q.{}, TIMESTAMP '2000-01-01 00:00:00') AS CHAR)",
                quote(name)
            ),
            "time" => format!("CAST(IFNULL(q.{}, TIME '00:00:00') AS CHAR)", quote(name)),
            _ => format!("COLLATION(q.{})", quote(name)),
        });
        let query = format!("SELECT {} {nulls}", list(questions));
        let answers = self.texts(&query).await?.into_iter().next();
        let answers = answers.ok_or_else(|| unreadable("a query's columns"))?;
        let column = |(at, (name, kind)): (usize, &(&str, String))| {
            let answer = answers.text(at);
            let is_string = ["binary", "blob", "char", "text"]
                .iter()
                .any(|word| kind.contains(word));
            let data_type = match kind.trim_end_matches(" unsigned") {
                _ if is_string && answer == "binary" => "varbinary",
                "char" | "binary" => "char",
                _ if is_string => "varchar",
                "boolean" => "tinyint",
                "null" => "varchar",
                other => other,
            };
            let digits = answer
                .split_once('.')
                .map_or(0, |(_, fraction)| fraction.len() as u8);
            let collation = Some(answer).filter(|answer| is_string && *answer != "binary");
            catalog::column(name, data_type, Some(digits), collation)
        };
        Ok(sent.iter().enumerate().map(column).collect())
    }

    async fn replica_lag(&mut self) -> Result<Option<Duration>> {
        let (statement, grant) = match self.is_mariadb {
            true => ("SHOW ALL SLAVES STATUS", "SLAVE MONITOR"),
            false => ("SHOW REPLICA STATUS", "REPLICATION CLIENT"),
        };
        let channels = match self.send(statement).await {
            // Before MySQL 8.0.22.
            Err(error) if error.kind() == ErrorKind::Query => self.send("SHOW SLAVE STATUS").await,
            channels => channels,
        };
        let channels = channels.map_err(|error| match error.kind() {
            ErrorKind::Denied => {
                error.reworded(|_| format!("the account needs GRANT {grant} ON *.*"))
            }
            _ => error,
        })?;
        let mut longest = None;
        for channel in channels {
            let mut names = channel.columns().iter().map(|column| column.name());
            let at = names.position(|name| name.starts_with("Seconds_Behind_"));
            let at = at.ok_or_else(|| unreadable("a replica's status"))?;
            let seconds = text_row(&channel)?.parse(at);
            longest = longest.max(Some(seconds.map_or(STOPPED, Duration::from_secs)));
        }
        Ok(longest)
    }

    fn link(&self) -> Option<Link> {
        Some(Link {
            protection: self.connection.protection.clone(),
            refused: self.refused.clone(),
        })
    }

    async fn exclusive_locks(&mut self) -> Result<Texts> {
        let sql = "SELECT l.object_name, l.lock_status = 'GRANTED', \
              CONCAT_WS(' of user ', CONCAT('connection ', t.processlist_id), t.processlist_user) \
            FROM performance_schema.metadata_locks l JOIN performance_schema.threads t ON t.thread_id = l.owner_thread_id \
            WHERE l.object_type = 'TABLE' AND l.lock_type IN ('EXCLUSIVE', 'SHARED_NO_READ_WRITE') \
            ORDER BY l.object_schema = DATABASE() DESC, 2 DESC";
        self.texts(sql).await
    }

    async fn write(&mut self, statements: &[String]) -> Result<()> {
        self.send("SET SESSION lock_wait_timeout = DEFAULT; SET SESSION TRANSACTION READ WRITE")
            .await?;
        for statement in statements {
            self.send(statement).await?;
        }
        Ok(())
    }

    fn cancel_statement(&self) -> Option<String> {
        Some(format!(
            "SET @cancel = COALESCE((SELECT CONCAT('KILL ', id) FROM {} \
             WHERE {} LIMIT 1), 'DO 0'); PREPARE cancel FROM @cancel; EXECUTE cancel",
            self.process_list,
            self.is_ours()
        ))
    }

    fn trace(&self) -> Option<Trace> {
        Some(Trace {
            is_stranded: format!(
                "SELECT CAST({SERVER} AS BINARY) = CAST({} AS BINARY) AND NOT EXISTS (SELECT 1 FROM {} \
                 WHERE ({} OR id = {} AND id <> CONNECTION_ID()) AND command <> 'Sleep' \
                 AND COALESCE(state, '') NOT IN ('Writing to net', 'Sending to client'))",
                text(&self.server),
                self.process_list,
                self.is_ours(),
                self.id,
            ),
            end: self.cancel_statement()?,
        })
    }

    fn is_cancelled_by_name(&self) -> bool {
        true
    }

    async fn close(self: Box<Self>) {
        self.connection.close().await;
    }
}
