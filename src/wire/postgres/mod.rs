//! Connecting to PostgreSQL as libpq does.

mod login;
mod settings;
mod sources;

use std::path::Path;
use std::sync::LazyLock;

use bytes::BytesMut;
use postgres_protocol::message::frontend;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use sqlx::{ConnectOptions, PgConnection, Row};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use super::given::{ALIASES, Given};
use super::relay::{Door, Relayed};
use super::socket::{Route, Stream};
use super::tls::{Mode, NOT_OFFERED, UNPROTECTED, failed, warn_once};
use super::{cause, refused, unusable, within};
use crate::secret::Secret;
use login::{NOT_POSTGRES, Verdict, read_framed};
use settings::{Host, Settings};

/// Where and how to connect, as far as the URL says. The rest is looked up at each connect.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PostgresServer(Given);

/// A login that has ended, well or badly.
struct Attempt {
    server: Stream,
    verdict: Verdict,
    protection: Option<String>,
}

impl PostgresServer {
    /// The names that a URL's parameters may have.
    pub(crate) fn parameters() -> Vec<&'static str> {
        let own = sources::PARAMETERS.iter().chain(&ALIASES).map(|it| it.0);
        Vec::from_iter(
            own.chain(["ssl", "requiressl", "replication"])
                .chain(sources::IDLE_PARAMETERS.split(' ')),
        )
    }

    /// See [`Given::of_url`].
    pub(crate) fn new<'a>(
        place: &str,
        parameters: impl IntoIterator<Item = (&'a str, &'a str)>,
        folder: &Path,
    ) -> Result<Self, String> {
        let given = Given::of_url(place, parameters, folder);
        Settings::new(&given, "")?;
        Ok(Self(given))
    }

    /// One of the URL's settings, by libpq's name.
    #[cfg(test)]
    pub(crate) fn get(&self, name: &str) -> &str {
        self.0.get(name).unwrap_or_default()
    }

    /// Tries each host until one will do. `application` is the session's name, unless the URL gives one.
    pub(crate) async fn connect(
        &self,
        password: Option<&Secret>,
        application: &str,
    ) -> sqlx::Result<Relayed<PgConnection>> {
        let mut given = self.0.clone();
        if let Some(password) = password.map(Secret::expose).filter(|it| !it.is_empty()) {
            given.set("password", password);
        }
        sources::complete(&mut given).map_err(unusable)?;
        given.verify_by_default(&self.0);
        let mut settings = Settings::new(&given, application).map_err(unusable)?;
        if settings.is_shuffled {
            // One order for the whole process, or a query would be cancelled on another server than its own.
            static ORDER: LazyLock<u64> = LazyLock::new(|| fastrand::u64(..));
            fastrand::Rng::with_seed(*ORDER).shuffle(&mut settings.hosts);
        }
        let roles = match settings.role {
            "prefer-standby" => vec!["standby", "any"],
            role => vec![role],
        };
        let mut failures = Vec::new();
        for role in roles {
            failures.clear();
            for host in &settings.hosts {
                match reach(&settings, host, role).await {
                    Ok(connection) => return Ok(connection),
                    Err(error) if settings.hosts.len() == 1 && role == settings.role => {
                        return Err(error);
                    }
                    Err(error) if is_final(&error) => return Err(error),
                    Err(error) => {
                        failures.push(format!("{}:{}: {}", host.name, host.port, cause(&error)))
                    }
                }
            }
        }
        Err(refused(failures.join("; ")))
    }
}

/// A server that has refused the login itself ends the search, unless it is only starting or stopping.
fn is_final(error: &sqlx::Error) -> bool {
    match error {
        sqlx::Error::Database(error) => error.code().as_deref() != Some("57P03"),
        error => matches!(error, sqlx::Error::InvalidArgument(_)),
    }
}

async fn reach(
    settings: &Settings,
    host: &Host,
    role: &str,
) -> sqlx::Result<Relayed<PgConnection>> {
    let mut failure = None;
    for route in within(settings.timeout, host.routes()).await? {
        let connecting = async {
            let attempt = log_in(settings, host, &route).await?;
            in_role(hand_over(attempt).await?, role).await
        };
        match within(settings.timeout, connecting).await {
            // `localhost` has two addresses, and a server that answered says more than one that is not there.
            Err(sqlx::Error::Io(_)) if failure.is_some() => {}
            Err(error) if !is_final(&error) => failure = Some(error),
            outcome => return outcome,
        }
    }
    Err(failure.unwrap_or_else(|| refused("the host has no address")))
}

/// `allow` and `prefer` try the other way if the first one fails.
async fn log_in(settings: &Settings, host: &Host, route: &Route) -> sqlx::Result<Attempt> {
    let mode = if route.is_unix() {
        Mode::Disable
    } else {
        settings.tls.mode
    };
    let first = attempt(settings, host, route, mode).await;
    let other = match (mode, &first) {
        (Mode::Allow, Ok(it)) if it.verdict.is_turned_away() => Mode::Require,
        (Mode::Prefer, Ok(it)) if it.verdict.is_turned_away() && it.protection.is_some() => {
            Mode::Disable
        }
        (Mode::Prefer, Err(sqlx::Error::Tls(_) | sqlx::Error::Configuration(_))) => Mode::Disable,
        _ => return first,
    };
    match attempt(settings, host, route, other).await {
        Ok(second) if !second.verdict.is_turned_away() => {
            if let Err(error) = &first {
                warn_once(format!(
                    "{} is reached without TLS: {}",
                    host.name,
                    cause(error)
                ));
            }
            Ok(second)
        }
        _ => first,
    }
}

async fn attempt(
    settings: &Settings,
    host: &Host,
    route: &Route,
    mode: Mode,
) -> sqlx::Result<Attempt> {
    let mut server = route.dial(&settings.keepalive).await?;
    let (mut protection, mut certificate) = (None, None);
    if mode >= Mode::Prefer && (settings.is_direct || offers_tls(&mut server).await?) {
        let protocol = Some(&b"\x0apostgresql"[..]);
        let (encrypted, how) = settings.tls.handshake(server, &host.name, protocol).await?;
        (protection, certificate) = (Some(how), encrypted.ssl().peer_certificate());
        server = Box::new(encrypted);
    } else if mode >= Mode::Require {
        return Err(failed(NOT_OFFERED));
    }
    let password = settings.password_for(host);
    let verdict = settings
        .login
        .run(&mut server, password.as_ref(), certificate)
        .await?;
    Ok(Attempt {
        server,
        verdict,
        protection,
    })
}

/// Reads one byte and no more, since what follows it must not pass for encrypted.
async fn offers_tls(server: &mut Stream) -> sqlx::Result<bool> {
    let mut request = BytesMut::new();
    frontend::ssl_request(&mut request);
    server.write_all(&request).await?;
    match server.read_u8().await? {
        b'S' => Ok(true),
        b'N' => Ok(false),
        b'E' => Err(refused("the server cannot take a connection")),
        _ => Err(refused(NOT_POSTGRES)),
    }
}

/// sqlx asks to log in, and gets the verdict of the login that was made.
async fn hand_over(mut attempt: Attempt) -> sqlx::Result<Relayed<PgConnection>> {
    let door = Door::open()?;
    let options = PgConnectOptions::new_without_pgpass()
        .socket(&door.folder)
        .port(5432)
        .ssl_mode(PgSslMode::Disable)
        .disable_statement_logging();
    let mut process = None;
    let named = &mut process;
    let greet = async move |client: &mut UnixStream| {
        read_framed(client).await?;
        let (mut kind, mut messages) = (attempt.verdict.0[0], attempt.verdict.0);
        while !b"EKZ".contains(&kind) {
            kind = attempt.server.read_u8().await?;
            let frame = read_framed(&mut attempt.server).await?;
            *named = (frame[4..].first_chunk().filter(|_| kind == b'K'))
                .map(|it| i32::from_be_bytes(*it));
            messages.extend([kind].into_iter().chain(frame));
        }
        client.write_all(&messages).await?;
        Ok((
            attempt.server,
            attempt.protection.unwrap_or(UNPROTECTED.to_owned()),
        ))
    };
    let mut connection = door.join(options.connect(), greet).await?;
    connection.process = process;
    Ok(connection)
}

async fn in_role(
    mut connection: Relayed<PgConnection>,
    role: &str,
) -> sqlx::Result<Relayed<PgConnection>> {
    let question = match role {
        "any" => return Ok(connection),
        "primary" | "standby" => {
            "SELECT CASE WHEN pg_is_in_recovery() THEN 'standby' ELSE 'primary' END"
        }
        _ => {
            "SELECT CASE current_setting('transaction_read_only') WHEN 'on' THEN 'read-only' ELSE 'read-write' END"
        }
    };
    let answer = sqlx::raw_sql(question).fetch_one(&mut *connection).await?;
    let found: String = answer.try_get_unchecked(0)?;
    if found == role {
        return Ok(connection);
    }
    connection.close().await;
    Err(refused(format!(
        "the server is {found}, and target_session_attrs asks for {role}"
    )))
}
