//! One connection to a SQLite file, and the decoding of its rows.

use std::path::Path;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use futures::TryStreamExt;
use sqlx::sqlite::{SqliteConnectOptions, SqliteConnection, SqliteRow};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Row, TypeInfo, ValueRef};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::catalog;
use crate::connect::RowSink;
use crate::connect::sql::{LOCK_WAIT, Session, TextRow, Texts, locked, translate};
use crate::model::{Column, ColumnType, Error, ErrorKind, Result, Value};

/// A write is not tried again, so it waits longer than a read.
const WRITER_LOCK_WAIT: Duration = Duration::from_secs(30);
/// The lowest byte of each code that means "database is locked".
const BUSY: u32 = 5;
const STEPS_BETWEEN_CHECKS: i32 = 10_000;

pub(super) struct SqliteSession {
    connection: SqliteConnection,
    options: SqliteConnectOptions,
    opened: Version,
    /// Interrupts a running query when the session is dropped.
    _interrupt: DropGuard,
}

/// What tells one state of a file from another.
#[derive(PartialEq)]
struct Version {
    modified: SystemTime,
    created: Option<SystemTime>,
    length: u64,
    #[cfg(unix)]
    inode: u64,
}

impl Version {
    fn of(path: &Path) -> std::io::Result<Self> {
        let file = path.metadata()?;
        Ok(Self {
            modified: file.modified()?,
            created: file.created().ok(),
            length: file.len(),
            #[cfg(unix)]
            inode: std::os::unix::fs::MetadataExt::ino(&file),
        })
    }
}

fn error(error: sqlx::Error) -> Error {
    let code = (error.as_database_error()).and_then(|error| error.code()?.parse::<u32>().ok());
    if code.is_some_and(|code| code & 0xff == BUSY) {
        return locked("the file");
    }
    translate(error, |error| {
        if error.message().starts_with("no such ") {
            ErrorKind::NotFound
        } else {
            ErrorKind::Query
        }
    })
}

impl SqliteSession {
    pub(super) async fn open(path: &Path) -> Result<Self> {
        // SQLite's own message does not say why a file cannot be opened.
        let opened = Version::of(path)
            .map_err(|error| Error::new(ErrorKind::Connection, error.to_string()))?;
        let options = SqliteConnectOptions::new()
            .filename(path)
            .busy_timeout(WRITER_LOCK_WAIT)
            .row_buffer_size(1024)
            .disable_statement_logging();
        let mut connection = options
            .clone()
            .read_only(true)
            .busy_timeout(LOCK_WAIT)
            .connect()
            .await
            .map_err(error)?;
        let dropped = CancellationToken::new();
        let interrupt = dropped.clone().drop_guard();
        connection
            .lock_handle()
            .await
            .map_err(error)?
            .set_progress_handler(STEPS_BETWEEN_CHECKS, move || !dropped.is_cancelled());
        Ok(Self {
            connection,
            options,
            opened,
            _interrupt: interrupt,
        })
    }

    /// Changes when another connection commits. `None` if that cannot be read, as while one does.
    pub(super) async fn data_version(&mut self) -> Option<u64> {
        let rows = self.texts("PRAGMA data_version").await.ok()?;
        rows.first()?.parse(0).ok()
    }
}

/// A cell as it is stored, and its length.
fn stored(row: &SqliteRow, at: usize, padded: bool) -> Result<(Value, usize), sqlx::Error> {
    let raw = row.try_get_raw(at)?;
    if raw.is_null() {
        return Ok((Value::Null, 1));
    }
    Ok(match raw.type_info().name() {
        "INTEGER" => (Value::Int(row.try_get_unchecked(at)?), 8),
        "REAL" => (Value::float64(row.try_get_unchecked(at)?), 8),
        "BLOB" => row
            .try_get_unchecked(at)
            .map(|bytes: &[u8]| (Value::Bytes(bytes.to_vec()), bytes.len()))?,
        // Asking for text first converts from a UTF-16 database; bytes that are no text are kept as they are.
        _ => match row.try_get_unchecked::<&str, _>(at) {
            Ok(text) if padded => (Value::Text(text.trim_end_matches(' ').into()), text.len()),
            Ok(text) => (Value::Text(text.into()), text.len()),
            Err(_) => row
                .try_get_unchecked(at)
                .map(|bytes: &[u8]| (Value::text(bytes), bytes.len()))?,
        },
    })
}

#[async_trait]
impl Session for SqliteSession {
    async fn texts(&mut self, sql: &str) -> Result<Texts> {
        let rows = sqlx::raw_sql(AssertSqlSafe(sql))
            .fetch_all(&mut self.connection)
            .await
            .map_err(error)?;
        let cells = |row: &SqliteRow| {
            (0..row.len())
                .map(|at| Ok(stored(row, at, false)?.0.shown()))
                .collect::<Result<_, _>>()
        };
        rows.iter()
            .map(|row| cells(row).map(TextRow).map_err(error))
            .collect()
    }

    async fn rows(&mut self, sql: &str, columns: &[&Column], sink: &mut RowSink) -> Result<()> {
        let mut rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch(&mut self.connection);
        while let Some(sent) = rows.try_next().await.map_err(error)? {
            let (mut row, mut length) = (Vec::with_capacity(columns.len()), 0);
            for (at, column) in columns.iter().enumerate() {
                let (value, bytes) =
                    stored(&sent, at, column.kind == ColumnType::Text { padded: true })
                        .map_err(error)?;
                row.push(value);
                length += bytes;
            }
            if sink.push(row, length)? {
                sink.flush().await?;
            }
        }
        Ok(())
    }

    async fn columns_of(&mut self, query: &str) -> Result<Vec<Column>> {
        // A temporary view lives outside the file, and shows the types that the query's tables declare.
        let view = "rowdrift_described";
        let described = self
            .texts(&format!(
                "DROP VIEW IF EXISTS temp.{view}; CREATE TEMP VIEW {view} AS SELECT * FROM {query}; {}",
                catalog::columns_query(view)
            ))
            .await?;
        Ok(described.iter().map(catalog::column).collect())
    }

    async fn write(&mut self, statements: &[String]) -> Result<()> {
        let mut writer = self.options.connect().await.map_err(error)?;
        let script = format!("BEGIN; {}; COMMIT", statements.join(";\n"));
        sqlx::raw_sql(AssertSqlSafe(script))
            .execute(&mut writer)
            .await
            .map_err(error)?;
        writer.close().await.map_err(error)
    }

    /// A file may be replaced, and an open connection would go on reading the old one.
    fn is_current(&self) -> bool {
        Version::of(self.options.get_filename()).is_ok_and(|now| now == self.opened)
    }

    /// Dropping the session interrupts its query, whereas closing would wait for it.
    async fn abandon(self: Box<Self>) {}

    async fn close(self: Box<Self>) {
        let _ = self.connection.close().await;
    }
}
