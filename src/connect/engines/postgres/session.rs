//! One connection to PostgreSQL.
//!
//! Behind PgBouncer in transaction mode, a prepared statement can return another client's rows,
//! and session settings go to whoever comes next. So nothing here is ever prepared, and every
//! query brings its settings along in a transaction of its own.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_trait::async_trait;
use futures::TryStreamExt;
use sqlx::postgres::{PgConnection, PgRow};
use sqlx::{AssertSqlSafe, Column as _, Row};

use super::errors::error;
use super::learned::{Learned, WHICH_SERVER};
use super::settings::Purpose;
use super::sql::text;
use super::transaction::{READING, Watch, if_rebuilt, take_locks};
use super::{catalog, decode, lag, settings};
use crate::connect::sql::{
    LOCK_WAIT, Link, Session, TextRow, Texts, Trace, is_refusal, unreadable,
};
use crate::connect::{Context, RowSink};
use crate::model::{Column, ErrorKind, Packer, Result};
use crate::wire::{Answer, Relayed};

/// True for a session that waits for its client. Such a one takes no notice of being cancelled.
const WAITS: &str = "(state <> 'active' OR wait_event IS NOT DISTINCT FROM 'ClientWrite')";

pub(super) struct PostgresSession {
    connection: Relayed<PgConnection>,
    /// A comment in front of each statement, by which it is found to be cancelled. The backend's
    /// id would not do, since behind a pooler that may be serving someone else by then.
    tag: String,
    settings: String,
    bucket_settings: String,
    refused: Vec<&'static str>,
    learned: Arc<Learned>,
    lock_wait: Duration,
    visible_rows_only: bool,
    groups_into_buckets: bool,
    reads_unseen_tables: bool,
}

impl PostgresSession {
    /// Finds out which settings the server takes: all at once, as nearly every server does, or else one by one.
    pub(super) async fn start(
        connection: Relayed<PgConnection>,
        statement_timeout: Duration,
        learned: Arc<Learned>,
    ) -> Result<Self> {
        let optional = settings::optional(statement_timeout, connection.server_version_num());
        let mut session = Self {
            connection,
            tag: format!("/* rowdrift {:016x} */", fastrand::u64(..)),
            settings: settings::needed(),
            bucket_settings: String::new(),
            refused: Vec::new(),
            learned,
            lock_wait: LOCK_WAIT.min(statement_timeout / 2),
            visible_rows_only: false,
            groups_into_buckets: false,
            reads_unseen_tables: false,
        };
        let all = String::from_iter(optional.iter().map(|it| it.statement.as_str()));
        let takes_all = session.takes(&all).await?;
        for setting in optional {
            if !takes_all && !session.takes(&setting.statement).await? {
                session.refused.push(setting.name);
                continue;
            }
            match setting.purpose {
                Purpose::EveryQuery => session.settings += &setting.statement,
                Purpose::Buckets => session.bucket_settings += &setting.statement,
                Purpose::Trial => {}
            }
        }
        let lacks_sha256 = session.refused.contains(&settings::SHA256);
        session.learned.lacks_sha256.fetch_or(lacks_sha256, Relaxed);
        Ok(session)
    }

    /// A second statement makes it a transaction, outside of which a local setting draws a warning.
    async fn takes(&mut self, settings: &str) -> Result<bool> {
        match self.send(&format!("{settings}SELECT 1")).await {
            Err(error) if is_refusal(&error) => Ok(false),
            // It has just been given a very short timeout.
            Err(error) if error.kind() == ErrorKind::Timeout => Ok(true),
            answer => answer.map(|_| true),
        }
    }

    /// With `row_security` off, a query that a policy would filter fails, wherever in it the table is read.
    fn read_settings(&self) -> String {
        let grouping = match self.groups_into_buckets {
            true => self.bucket_settings.as_str(),
            false => "",
        };
        format!(
            "{}{grouping}SET LOCAL lock_timeout = {}; SET LOCAL row_security = {}; ",
            self.settings,
            self.lock_wait.as_millis(),
            self.visible_rows_only
        )
    }

    async fn send(&mut self, statements: &str) -> Result<Vec<PgRow>> {
        let sql = AssertSqlSafe(format!("{} {statements}", self.tag));
        sqlx::raw_sql(sql)
            .fetch_all(&mut *self.connection)
            .await
            .map_err(error)
    }

    /// For statements that start with [`Self::read_settings`]. A pooler may hand each transaction to another server.
    async fn open_with(&mut self, statements: &str) -> Result<Vec<PgRow>> {
        let mut rows = self.send(statements).await?;
        if self.settings.contains(WHICH_SERVER) && !rows.is_empty() {
            self.learned
                .note_server(rows.remove(0).try_get_unchecked(0).map_err(error)?);
        }
        Ok(rows)
    }

    /// Several statements in one message are one transaction, and one round trip.
    async fn read(&mut self, sql: &str) -> Result<Vec<PgRow>> {
        if !self.reads_unseen_tables {
            let settings = self.read_settings();
            return self
                .open_with(&format!("SET TRANSACTION {READING}; {settings}{sql}"))
                .await;
        }
        let rows = self.open_with(&(self.begin(sql) + sql)).await?;
        self.commit().await.map(|()| rows)
    }

    fn watch(&self) -> Option<Watch> {
        (Watch::BEST_FIRST.into_iter())
            .find(|watch| self.reads_unseen_tables && !self.refused.contains(&watch.needs()))
    }

    /// With its locks taken, a query that is not checked must wait for no other, whose holder may be rebuilding.
    /// One that is checked must wait without a limit, since a function could catch that error and return nothing.
    fn begin(&self, sql: &str) -> String {
        let then = match self.watch() {
            Some(watch) => &format!("SET LOCAL lock_timeout = 0; {}", watch.start()),
            None => "SET LOCAL lock_timeout = 1",
        };
        format!(
            "BEGIN {READING}; {}{}; {then}; ",
            self.read_settings(),
            take_locks(sql)
        )
    }

    async fn commit(&mut self) -> Result<()> {
        let ending = match self.watch() {
            Some(watch) => &format!("{}; COMMIT", watch.check().join("; ")),
            None => "COMMIT",
        };
        self.send(ending).await.map(drop).map_err(if_rebuilt)
    }

    async fn copy(&mut self, sql: &str, columns: &[&Column], sink: &mut RowSink) -> Result<()> {
        let copy = format!("{} COPY ({sql}) TO STDOUT (FORMAT binary)", self.tag);
        let (connection, tap) = self.connection.tap(Answer::Copy).await;
        let query = async {
            let mut rest = match connection.copy_out_raw(&copy).await.map_err(error) {
                // The server has already taken the query itself, for its locks. sqlx has lost its place in this
                // connection's answers, so the pool must try again on another.
                Err(error) if is_refusal(&error) => {
                    self.learned.refuses_copy.store(true, Relaxed);
                    return Err(error
                        .at("COPY was refused, so a plain query follows")
                        .passing());
                }
                rest => rest?,
            };
            (rest.try_next().await.map_err(error)?).map_or(Ok(()), |_| Err(unreadable("a row")))
        };
        let mut decoder = decode::Decoder::new(columns);
        let take = |sink: &mut RowSink, message: &[u8]| match decoder.cells_of(message)? {
            Some(row) => sink.pack(|cells| decoder.pack(row, cells).map(|()| message.len())),
            None => Ok(false),
        };
        sink.drain(tap, query, take).await??;
        decoder.finish()
    }

    /// The same cells from a plain query. Inside a transaction, an unnamed statement is safe behind a pooler.
    async fn select(&mut self, sql: &str, columns: &[&Column], sink: &mut RowSink) -> Result<()> {
        let query = sqlx::query(AssertSqlSafe(format!("{} {sql}", self.tag)));
        let mut rows = query.persistent(false).fetch(&mut *self.connection);
        let mut decoder = decode::Decoder::new(columns);
        while let Some(sent) = rows.try_next().await.map_err(error)? {
            let pack = |cells: &mut Packer<'_>| {
                let mut length = 2;
                for (at, column) in columns.iter().enumerate() {
                    let bytes: Option<&[u8]> = sent.try_get_unchecked(at).map_err(error)?;
                    length += 4 + bytes.map_or(0, <[u8]>::len);
                    decoder.pack_cell(column, bytes, cells)?;
                }
                Ok(length)
            };
            if sink.pack(pack)? {
                sink.flush().await?;
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Session for PostgresSession {
    fn prepare(&mut self, context: &Context) {
        self.visible_rows_only = context.visible_rows_only;
        self.groups_into_buckets = context.groups_into_buckets;
        self.reads_unseen_tables = context.reads_unseen_tables;
    }

    async fn texts(&mut self, sql: &str) -> Result<Texts> {
        let text_row = |row: &PgRow| {
            let cells = (0..row.len()).map(|at| row.try_get_unchecked(at).map_err(error));
            cells.collect::<Result<_>>().map(TextRow)
        };
        self.read(sql).await?.iter().map(text_row).collect()
    }

    async fn rows(&mut self, sql: &str, columns: &[&Column], sink: &mut RowSink) -> Result<()> {
        self.open_with(&self.begin(sql)).await?;
        match self.learned.refuses_copy.load(Relaxed) {
            true => self.select(sql, columns, sink).await?,
            false => self.copy(sql, columns, sink).await?,
        }
        self.commit().await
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
        lag::of(self).await
    }

    fn link(&self) -> Option<Link> {
        let copy = self.learned.refuses_copy.load(Relaxed).then_some("COPY");
        Some(Link {
            protection: self.connection.protection.clone(),
            refused: self.refused.iter().copied().chain(copy).collect(),
        })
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
        self.connection.close().await;
    }
}
