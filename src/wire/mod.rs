//! Reaching PostgreSQL and MySQL as their own clients do.
//!
//! sqlx cannot be handed a connection, and its own TLS trusts more and accepts less than `psql` does. So this
//! folder dials, verifies and logs in, and sqlx then speaks to the server through a relay inside the process.

mod binlog;
mod given;
mod mysql;
mod postgres;
mod relay;
mod socket;
mod tap;
mod tls;

use std::time::Duration;

use crate::model::format_age;

pub(crate) use binlog::Binlog;
pub(crate) use mysql::MySqlServer;
pub(crate) use postgres::PostgresServer;
pub(crate) use relay::Relayed;
pub(crate) use tap::{Answer, Tap};

/// The time for one address to answer and log in, unless the URL gives a `connect_timeout`.
pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = sqlx::Result<T>>,
) -> sqlx::Result<T> {
    let silent = || std::io::Error::other(format!("no answer within {}", format_age(limit)));
    (tokio::time::timeout(limit, work).await).unwrap_or_else(|_| Err(silent().into()))
}

/// A setting that cannot be used.
fn unusable(cause: impl Into<String>) -> sqlx::Error {
    sqlx::Error::Configuration(cause.into().into())
}

/// The server asks for something that must not be done, or makes no sense.
fn refused(cause: impl Into<String>) -> sqlx::Error {
    sqlx::Error::Protocol(cause.into())
}

/// An error as one plain sentence. sqlx's own wording repeats the cause, or hides it behind its kind.
pub(crate) fn cause(error: &sqlx::Error) -> String {
    match error {
        sqlx::Error::Database(error) => error.message().replace('\n', " "),
        sqlx::Error::Io(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => {
            "the server closed the connection".to_owned()
        }
        sqlx::Error::Io(error) => error.to_string(),
        sqlx::Error::Tls(error) => format!("TLS failed: {error}"),
        sqlx::Error::Configuration(error) => error.to_string(),
        sqlx::Error::Protocol(cause) | sqlx::Error::InvalidArgument(cause) => cause.clone(),
        other => other.to_string(),
    }
}
