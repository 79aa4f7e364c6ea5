//! One connection to SQLite or PostgreSQL, and the lock that makes its holder the only daemon.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use chrono::{DateTime, Utc};
use serde::de::DeserializeOwned;
use sqlx::postgres::PgRow;
use sqlx::sqlite::{SqliteConnectOptions, SqliteRow, SqliteSynchronous};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, PgConnection, Row as _, SqliteConnection};
use tokio::time::timeout;

use crate::config::StateLocation;
use crate::wire::{PostgresServer, Relayed};

/// How long PostgreSQL may take to answer before the connection, and with it the lock, is given up.
const PATIENCE: Duration = Duration::from_secs(15);

/// A session that waits for a locked table outlives its client, and would keep the lock from every daemon.
const BEGIN_IN_POSTGRES: &str = "BEGIN; SET LOCAL lock_timeout = '5s'";

/// Makes the server free the lock of a daemon that vanished, and only well after that daemon's own
/// `PATIENCE` has run out. Going through `pg_settings` skips what an older server lacks.
const FREE_LOCK_WHEN_SILENT: &str = "SELECT set_config(name, wanted, false) FROM pg_settings JOIN (VALUES \
    ('idle_session_timeout', '30s'), ('idle_in_transaction_session_timeout', '30s'), ('tcp_keepalives_idle', '20'), \
    ('tcp_keepalives_interval', '5'), ('tcp_keepalives_count', '2')) AS settings (name, wanted) USING (name)";

/// The first number is "rowd" in ASCII. The second lets daemons in different schemas run side by side.
const TAKE_LOCK: &str = "SELECT pg_try_advisory_lock(1919907684, hashtext(COALESCE(current_schema(), '')))::int::bigint, \
    pg_backend_pid()::bigint";

/// A session can take its own lock again. Behind a pooler in transaction mode, two daemons would both succeed.
const LOCKS_ALREADY_HELD: &str =
    "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()";
const NEEDS_OWN_SESSION: &str =
    "the session is shared; connect directly, or through a pooler in session mode";

pub(super) enum Backend {
    /// The system frees the file lock when the process ends, however it ends.
    Sqlite {
        connection: SqliteConnection,
        _lock: Option<File>,
    },
    /// Writes share the session that holds the lock, so a daemon that has lost it cannot write.
    Postgres {
        connection: Relayed<PgConnection>,
        session: i64,
    },
    Closed,
}

/// SQL that both engines accept, with its parameters.
pub(super) struct Statement {
    sql: String,
    parameters: Vec<Parameter>,
}

pub(super) enum Parameter {
    Integer(Option<i64>),
    Text(String),
}

pub(super) enum Row {
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

/// The same code for either engine: written once as a generic function, its bounds would be longer than it is.
macro_rules! transact {
    ($connection:expr, $begin:expr, $statements:expr, $row:path) => {
        async {
            let mut transaction = $connection.begin_with($begin).await?;
            let mut rows = Vec::new();
            for statement in $statements {
                let mut query = sqlx::query(AssertSqlSafe(statement.sql)).persistent(false);
                for parameter in statement.parameters {
                    query = match parameter {
                        Parameter::Integer(integer) => query.bind(integer),
                        Parameter::Text(text) => query.bind(text),
                    };
                }
                rows = query.fetch_all(&mut *transaction).await?;
            }
            transaction.commit().await?;
            Ok::<_, sqlx::Error>(rows.into_iter().map($row).collect())
        }
    };
}

impl Backend {
    /// Connects without writing anything. `None` means that another daemon holds the lock.
    pub async fn acquire(location: &StateLocation) -> Result<Option<Self>> {
        match location {
            StateLocation::Sqlite(path) => Self::acquire_sqlite(path).await,
            StateLocation::Postgres(server) => Self::acquire_postgres(server).await,
        }
    }

    /// Connects without the lock, and so without the right to run.
    pub async fn connect(location: &StateLocation) -> Result<Self> {
        match location {
            StateLocation::Sqlite(path) => Self::connect_sqlite(path, None).await,
            StateLocation::Postgres(server) => {
                Self::connect_postgres(server, "rowdrift audits").await
            }
        }
    }

    async fn acquire_sqlite(path: &Path) -> Result<Option<Self>> {
        make_folder_of(path)?;
        // Two spellings of one file must meet at one lock.
        let lock_path = path
            .canonicalize()
            .unwrap_or_else(|_| path.to_owned())
            .with_added_extension("lock");
        let lock = File::options().create(true).append(true).open(lock_path)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error.into()),
        }
        Self::connect_sqlite(path, Some(lock)).await.map(Some)
    }

    async fn connect_sqlite(path: &Path, lock: Option<File>) -> Result<Self> {
        make_folder_of(path)?;
        let options = SqliteConnectOptions::new()
            .filename(path)
            .create_if_missing(true)
            // Values that are no longer to be kept must leave the file too.
            .pragma("secure_delete", "on")
            .synchronous(SqliteSynchronous::Normal);
        Ok(Self::Sqlite {
            connection: options.connect().await.map_err(plain)?,
            _lock: lock,
        })
    }

    async fn connect_postgres(server: &PostgresServer, name: &str) -> Result<Self> {
        Ok(Self::Postgres {
            connection: server.connect(None, name).await.map_err(plain)?,
            session: 0,
        })
    }

    async fn acquire_postgres(server: &PostgresServer) -> Result<Option<Self>> {
        let mut backend = Self::connect_postgres(server, "rowdrift state").await?;
        if backend.finds(Statement::new(LOCKS_ALREADY_HELD)).await? {
            bail!(NEEDS_OWN_SESSION);
        }
        let statements = [FREE_LOCK_WHEN_SILENT, TAKE_LOCK].map(Statement::new);
        let rows = backend.run(statements).await?;
        match (rows.first(), &mut backend) {
            (Some(row), Self::Postgres { session, .. }) if row.integer(0)? == 1 => {
                *session = row.integer(1)?;
                Ok(Some(backend))
            }
            _ => {
                backend.close().await;
                Ok(None)
            }
        }
    }

    /// Runs the statements in one transaction, and returns the rows of the last.
    pub async fn run(
        &mut self,
        statements: impl IntoIterator<Item = Statement, IntoIter: Send> + Send,
    ) -> Result<Vec<Row>> {
        match self {
            Self::Sqlite { connection, .. } => {
                transact!(connection, "BEGIN", statements, Row::Sqlite)
                    .await
                    .map_err(plain)
            }
            Self::Postgres { connection, .. } => {
                let transaction =
                    transact!(connection, BEGIN_IN_POSTGRES, statements, Row::Postgres);
                let error = match timeout(PATIENCE, transaction).await {
                    Ok(Ok(rows)) => return Ok(rows),
                    Ok(Err(refusal @ sqlx::Error::Database(_))) => return Err(plain(refusal)),
                    Ok(Err(broken)) => plain(broken),
                    Err(_) => anyhow!("the server did not answer"),
                };
                // The transaction may or may not have committed. Only loading the state anew can tell.
                *self = Self::Closed;
                Err(error)
            }
            Self::Closed => bail!("the connection is closed"),
        }
    }

    pub async fn confirm_lock(&mut self) -> Result<()> {
        let session = match self {
            Self::Sqlite { .. } => return Ok(()),
            Self::Postgres { session, .. } => *session,
            Self::Closed => bail!("the connection is closed"),
        };
        let own = Statement::new("SELECT pg_backend_pid()::bigint");
        let rows = self.run(vec![own]).await?;
        if rows.first().map(|row| row.integer(0)).transpose()? != Some(session) {
            bail!(NEEDS_OWN_SESSION);
        }
        Ok(())
    }

    pub async fn has_table(&mut self, name: &str) -> Result<bool> {
        let sql = match self {
            Self::Sqlite { .. } => "SELECT 1 FROM sqlite_master WHERE name = $1",
            _ => "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = $1",
        };
        self.finds(Statement::new(sql).bind(name)).await
    }

    async fn finds(&mut self, query: Statement) -> Result<bool> {
        Ok(!self.run(vec![query]).await?.is_empty())
    }

    /// Lets people read a SQLite file while the daemon writes. It changes the file, so it is a step of its own.
    pub async fn allow_readers(&mut self) -> Result<()> {
        if let Self::Sqlite { connection, .. } = self {
            sqlx::query("PRAGMA journal_mode = WAL")
                .execute(connection)
                .await
                .map_err(plain)?;
        }
        Ok(())
    }

    pub fn is_closed(&self) -> bool {
        matches!(self, Self::Closed)
    }

    pub async fn close(&mut self) {
        // A failure to say goodbye changes nothing: every transaction has ended.
        match std::mem::replace(self, Self::Closed) {
            Self::Sqlite { connection, _lock } => drop(connection.close().await),
            Self::Postgres { connection, .. } => drop(timeout(PATIENCE, connection.close()).await),
            Self::Closed => {}
        }
    }
}

fn make_folder_of(path: &Path) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), std::fs::create_dir_all)
}

fn plain(error: sqlx::Error) -> anyhow::Error {
    anyhow!(crate::wire::cause(&error))
}

impl Statement {
    pub fn new(sql: impl Into<String>) -> Self {
        Self {
            sql: sql.into(),
            parameters: Vec::new(),
        }
    }

    pub fn bind(mut self, parameter: impl Into<Parameter>) -> Self {
        self.parameters.push(parameter.into());
        self
    }

    /// `{insert} VALUES (...), (...) {ending}`.
    pub fn insert<const N: usize>(insert: &str, rows: Vec<[Parameter; N]>, ending: &str) -> Self {
        let row = |row: usize| {
            let places: Vec<String> = (1..=N)
                .map(|column| format!("${}", row * N + column))
                .collect();
            format!("({})", places.join(", "))
        };
        let values: Vec<String> = (0..rows.len()).map(row).collect();
        let sql = format!("{insert} VALUES {} {ending}", values.join(", "));
        Self {
            sql,
            parameters: rows.into_iter().flatten().collect(),
        }
    }
}

impl From<i64> for Parameter {
    fn from(integer: i64) -> Self {
        Self::Integer(Some(integer))
    }
}

impl From<&str> for Parameter {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<DateTime<Utc>> for Parameter {
    fn from(time: DateTime<Utc>) -> Self {
        Some(time).into()
    }
}

impl From<Option<DateTime<Utc>>> for Parameter {
    fn from(time: Option<DateTime<Utc>>) -> Self {
        Self::Integer(time.map(|time| time.timestamp_millis()))
    }
}

impl Row {
    pub fn integer(&self, column: usize) -> Result<i64> {
        Ok(match self {
            Self::Sqlite(row) => row.try_get(column)?,
            Self::Postgres(row) => row.try_get(column)?,
        })
    }

    pub fn time(&self, column: usize) -> Result<DateTime<Utc>> {
        DateTime::from_timestamp_millis(self.integer(column)?)
            .context("a time in the state is damaged")
    }

    pub fn text(&self, column: usize) -> Result<String> {
        Ok(match self {
            Self::Sqlite(row) => row.try_get(column)?,
            Self::Postgres(row) => row.try_get(column)?,
        })
    }

    pub fn json<T: DeserializeOwned>(&self, column: usize) -> Result<T> {
        serde_json::from_str(&self.text(column)?).context("a record in the state is damaged")
    }
}
