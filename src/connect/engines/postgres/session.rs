//! One connection to PostgreSQL.
//!
//! Behind PgBouncer in transaction mode, a prepared statement can return another client's rows,
//! and session settings go to whoever comes next. So nothing here is ever prepared, and every
//! query brings its settings along in a transaction of its own.

use std::time::Duration;

use async_trait::async_trait;
use futures::TryStreamExt;
use sqlx::postgres::{PgConnection, PgDatabaseError, PgRow};
use sqlx::{AssertSqlSafe, Column as _, Connection, Row};

use super::sql::{take_locks, text};
use super::{catalog, decode};
use crate::connect::sql::{
    LOCK_WAIT, Session, TextRow, Texts, Trace, hidden_rows, locked, translate, unreadable,
};
use crate::connect::{Context, RowSink};
use crate::model::{Column, Error, ErrorKind, Result};

/// Ends a query whose client was killed. Servers on some systems refuse the setting, and this returns no row.
const END_WITH_THE_CLIENT: &str = "SELECT WHERE CASE WHEN version() LIKE 'PostgreSQL %linux%' \
    THEN set_config('client_connection_check_interval', '1s', true) IS NULL END; ";

/// True for a session that waits for its client. Such a one takes no notice of being cancelled.
const WAITS: &str = "(state <> 'active' OR wait_event IS NOT DISTINCT FROM 'ClientWrite')";

/// A stricter default would date each query's snapshot from before it has its locks.
const READING: &str = "ISOLATION LEVEL READ COMMITTED, READ ONLY";

pub(super) struct PostgresSession {
    connection: PgConnection,
    /// A comment in front of each statement, by which it is found to be cancelled. The backend's
    /// id would not do, since behind a pooler that may be serving someone else by then.
    tag: String,
    settings: String,
    lock_wait: Duration,
    visible_rows_only: bool,
    groups_into_buckets: bool,
}

pub(super) fn error(error: sqlx::Error) -> Error {
    let refusal =
        (error.as_database_error()).and_then(|it| it.try_downcast_ref::<PgDatabaseError>());
    match refusal {
        Some(refusal) if refusal.code() == "55P03" => return locked("a table"),
        // The code is that of any missing privilege, and the message may be in any language.
        Some(refusal) if refusal.routine() == Some("check_enable_rls") => {
            let bypass =
                "give BYPASSRLS to the account, or to the owner of the view that reads the table";
            return hidden_rows(refusal.message(), bypass);
        }
        _ => {}
    }
    let is_passing = error.as_database_error().is_some_and(|error| {
        // The last is PgBouncer's way to say "too many connections".
        matches!(error.code().as_deref(), Some("53300" | "57P03"))
            || error.message().starts_with("no more connections allowed")
    });
    let error = translate(error, |error| {
        match error.code().as_deref().unwrap_or_default() {
            "57014" if !error.message().contains("user request") => ErrorKind::Timeout,
            "42501" | "28000" | "28P01" => ErrorKind::Denied,
            "42P01" | "42703" => ErrorKind::NotFound,
            // A standby ends queries that hold up its recovery.
            "40001" | "40P01" => ErrorKind::Connection,
            code if code.starts_with("08") || code.starts_with("57P") => ErrorKind::Connection,
            // The rows were taken so slowly that their transaction timed out.
            "25P03" => ErrorKind::Connection,
            _ => ErrorKind::Query,
        }
    });
    if is_passing { error.passing() } else { error }
}

impl PostgresSession {
    pub(super) fn new(connection: PgConnection, statement_timeout: Duration) -> Self {
        let millis = statement_timeout.as_millis();
        let settings = [
            &format!("statement_timeout = {millis}"),
            "idle_in_transaction_session_timeout = '1min'",
            "timezone = 'UTC'",
            "datestyle = 'ISO'",
            "intervalstyle = 'postgres'",
            "extra_float_digits = 3",
            "bytea_output = 'hex'",
            // Compiling a checksum takes longer than it saves on a chunk.
            "jit = off",
            // One connection is one core, or `max_connections` and `max_load` would mean little.
            "max_parallel_workers_per_gather = 0",
        ];
        let mut settings = settings
            .map(|setting| format!("SET LOCAL {setting}; "))
            .concat();
        if connection.server_version_num() >= Some(140_000) {
            settings += END_WITH_THE_CLIENT;
        }
        Self {
            connection,
            tag: format!("/* rowdrift {:016x} */", fastrand::u64(..)),
            settings,
            lock_wait: LOCK_WAIT.min(statement_timeout / 2),
            visible_rows_only: false,
            groups_into_buckets: false,
        }
    }

    /// With `row_security` off, a query that a policy would filter fails, wherever in it the table is read.
    fn read_settings(&self) -> String {
        format!(
            "{}SET LOCAL lock_timeout = {}; SET LOCAL row_security = {}; ",
            self.settings,
            self.lock_wait.as_millis(),
            self.visible_rows_only
        )
    }

    async fn send(&mut self, statements: &str) -> Result<Vec<PgRow>> {
        let sql = AssertSqlSafe(format!("{} {statements}", self.tag));
        sqlx::raw_sql(sql)
            .fetch_all(&mut self.connection)
            .await
            .map_err(error)
    }

    /// Several statements in one message are one transaction, and one round trip.
    async fn read(&mut self, sql: &str) -> Result<Vec<PgRow>> {
        // The planner would rather sort every row.
        let grouping = if self.groups_into_buckets {
            "SET LOCAL enable_sort = off; SET LOCAL work_mem = '16MB'; "
        } else {
            ""
        };
        let settings = self.read_settings();
        let statements = format!("SET TRANSACTION {READING}; {settings}{grouping}{sql}");
        self.send(&statements).await
    }
}

#[async_trait]
impl Session for PostgresSession {
    fn prepare(&mut self, context: &Context) {
        self.visible_rows_only = context.visible_rows_only;
        self.groups_into_buckets = context.groups_into_buckets;
    }

    async fn texts(&mut self, sql: &str) -> Result<Texts> {
        let text_row = |row: &PgRow| {
            let cells = (0..row.len()).map(|at| row.try_get_unchecked(at).map_err(error));
            cells.collect::<Result<_>>().map(TextRow)
        };
        self.read(sql).await?.iter().map(text_row).collect()
    }

    async fn rows(&mut self, sql: &str, columns: &[&Column], sink: &mut RowSink) -> Result<()> {
        let (settings, locks) = (self.read_settings(), take_locks(sql));
        self.send(&format!("BEGIN {READING}; {settings}{locks}"))
            .await?;
        let copy = format!("{} COPY ({sql}) TO STDOUT (FORMAT binary)", self.tag);
        let mut messages = self.connection.copy_out_raw(&copy).await.map_err(error)?;
        let mut decoder = decode::Decoder::new(columns);
        while let Some(message) = messages.try_next().await.map_err(error)? {
            if let Some(row) = decoder.row(&message)?
                && sink.push(row, message.len())
            {
                sink.flush().await?;
            }
        }
        drop(messages);
        decoder.finish()?;
        self.send("COMMIT").await.map(drop)
    }

    async fn columns_of(&mut self, query: &str) -> Result<Vec<Column>> {
        // The driver shows a result's columns only on its rows, so the join makes one of NULLs.
        let rows = self.read(&format!("SELECT q.* FROM (SELECT) AS one LEFT JOIN (SELECT * FROM {query} LIMIT 0) AS q ON true")).await?;
        let mut declared = Vec::new();
        for (at, column) in rows.iter().flat_map(Row::columns).enumerate() {
            let oid = column.type_info().oid();
            let oid = oid.ok_or_else(|| unreadable("a column's type"))?.0;
            let table = column.relation_id().map_or(0, |oid| oid.0);
            let position = column.relation_attribute_no().unwrap_or(0);
            declared.push(format!(
                "({at}, {}::text, {oid}::oid, coalesce((SELECT atttypmod FROM pg_attribute \
                 WHERE attrelid = {table} AND attnum = {position} AND atttypid = {oid}), -1), false, false)",
                text(column.name()),
            ));
        }
        if declared.is_empty() {
            return Ok(Vec::new());
        }
        let query = catalog::columns_query(&format!("VALUES {}", declared.join(", ")));
        let columns = self.texts(&query).await?;
        columns.iter().map(catalog::column).collect()
    }

    async fn replica_lag(&mut self) -> Result<Option<Duration>> {
        // A standby that has replayed all it received is not behind, however old its last transaction is.
        let sql = "SELECT extract(epoch FROM now() - pg_last_xact_replay_timestamp()) \
                   WHERE pg_is_in_recovery() AND pg_last_wal_receive_lsn() > pg_last_wal_replay_lsn()";
        let rows = self.texts(sql).await?;
        let seconds = rows.first().and_then(|row| row.parse(0).ok());
        Ok(seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()))
    }

    async fn exclusive_locks(&mut self) -> Result<Texts> {
        let sql = "SELECT c.relname, l.granted, CASE WHEN pg_is_in_recovery() THEN 'the primary' \
              WHEN l.pid IS NULL THEN 'a prepared transaction' \
              ELSE 'process ' || l.pid || coalesce(' of user ' || a.usename, '') END \
            FROM pg_locks l JOIN pg_class c ON c.oid = l.relation JOIN pg_database d ON d.oid = l.database \
            LEFT JOIN pg_stat_activity a ON a.pid = l.pid \
            WHERE l.mode = 'AccessExclusiveLock' AND d.datname = current_database() AND c.relpersistence <> 't' \
            ORDER BY l.granted DESC, c.relkind IN ('i', 't')";
        self.texts(sql).await
    }

    async fn write(&mut self, statements: &[String]) -> Result<()> {
        self.send(&format!("{}{}", self.settings, statements.join(";\n")))
            .await
            .map(drop)
    }

    fn cancel_statement(&self) -> Option<String> {
        Some(format!(
            "SELECT CASE WHEN {WAITS} THEN pg_terminate_backend(pid) ELSE pg_cancel_backend(pid) END \
             FROM pg_stat_activity WHERE state <> 'idle' AND starts_with(query, {})",
            text(&self.tag)
        ))
    }

    fn trace(&self) -> Option<Trace> {
        let ours = format!("starts_with(query, {})", text(&self.tag));
        // A query that is not found may be running on another of several standbys, or be hidden from this
        // account. Only a session that has never had a query shows that one was lost on its way.
        Some(Trace {
            is_stranded: format!(
                "SELECT coalesce(bool_and({WAITS}) FILTER (WHERE {ours}), \
                   bool_or(pid = pg_backend_pid() AND state = 'active' AND NOT pg_is_in_recovery()) \
                   OR bool_or(query = '' AND state = 'idle' AND usename = session_user \
                     AND application_name = current_setting('application_name'))) \
                 FROM pg_stat_activity"
            ),
            end: format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {ours}"),
        })
    }

    fn is_cancelled_by_name(&self) -> bool {
        true
    }

    async fn close(self: Box<Self>) {
        let _ = self.connection.close().await;
    }
}
