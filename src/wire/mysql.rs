//! Connecting to MySQL and MariaDB. sqlx logs in; TLS, and the steps that rely on it, happen here.

use std::path::{Path, PathBuf};
use std::time::Duration;

use sqlx::mysql::{MySqlConnectOptions, MySqlSslMode};
use sqlx::{ConnectOptions, MySqlConnection};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::UnixStream;

use super::given::{ALIASES, Given, port};
use super::relay::{Door, Relayed};
use super::socket::{Keepalive, Route, Stream};
use super::tls::{Client, Mode, NOT_OFFERED, Tls, UNPROTECTED, failed};
use super::{refused, within};
use crate::secret::Secret;

/// The bit for TLS in the second byte of either side's capabilities.
const TLS_BIT: u8 = 0x08;
/// A request for TLS is so much of the login packet.
const TLS_REQUEST: usize = 32;
const CLEAR_PASSWORD: &[u8] = b"mysql_clear_password\0";

/// Where and how to connect.
pub(crate) struct MySqlServer {
    host: String,
    port: u16,
    socket: Option<PathBuf>,
    tls: Tls,
    keepalive: Keepalive,
    timeout: Duration,
    options: MySqlConnectOptions,
}

pub(super) struct Packet {
    pub number: u8,
    pub body: Vec<u8>,
}

impl MySqlServer {
    /// The names that a URL's parameters may have.
    pub(crate) fn parameters() -> Vec<&'static str> {
        let own = "sslmode sslrootcert sslcert sslkey sslpassword sslcrl connect_timeout socket unix_socket charset";
        Vec::from_iter(own.split(' ').chain(ALIASES.map(|(alias, _)| alias)))
    }

    /// See [`Given::of_url`].
    pub(crate) fn new<'a>(
        place: &str,
        parameters: impl IntoIterator<Item = (&'a str, &'a str)>,
        folder: &Path,
    ) -> Result<Self, String> {
        let mut given = Given::of_url(place, parameters, folder);
        given.verify_by_default(&given.clone());
        let host = given.get("host").unwrap_or("localhost");
        if host.contains(',') {
            return Err("a MySQL URL names one host".to_owned());
        }
        let mut options = MySqlConnectOptions::new()
            .username(given.get("user").unwrap_or("root"))
            .ssl_mode(MySqlSslMode::Disabled)
            // Any other character set would turn different characters into the same question mark.
            .charset("utf8mb4")
            // The driver's additions to `sql_mode` would change what a user's filter means.
            .pipes_as_concat(false)
            .no_engine_substitution(false)
            .disable_statement_logging();
        if let Some(database) = given.get("dbname") {
            options = options.database(database);
        }
        Ok(Self {
            host: host.to_owned(),
            port: port(given.get("port").unwrap_or_default(), 3306)?,
            socket: given.path("socket").or(given.path("unix_socket")),
            tls: Tls::new(&given, Client::MySql)?,
            keepalive: Keepalive::new(&given)?,
            timeout: given.connect_timeout()?,
            options,
        })
    }

    pub(crate) async fn connect(
        &self,
        password: Option<&Secret>,
    ) -> sqlx::Result<Relayed<MySqlConnection>> {
        let (server, route) = self.dial().await?;
        let door = Door::open()?;
        let password = password.map(Secret::expose).unwrap_or_default();
        let mut options = self.options.clone().socket(door.path());
        if !password.is_empty() {
            options = options.password(password);
        }
        let greet = async |client: &mut UnixStream| {
            self.log_in(client, server, route.is_unix(), password).await
        };
        within(self.timeout, door.join(options.connect(), greet)).await
    }

    async fn dial(&self) -> sqlx::Result<(Stream, Route)> {
        let routes = match &self.socket {
            Some(path) => vec![Route::Unix(path.clone())],
            None => within(self.timeout, Route::to(&self.host, self.port)).await?,
        };
        let mut failure = refused("the host has no address");
        for route in routes {
            match within(self.timeout, async {
                Ok(route.dial(&self.keepalive).await?)
            })
            .await
            {
                Ok(server) => return Ok((server, route)),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    /// Passes packets both ways until the server has accepted or refused the login.
    async fn log_in(
        &self,
        client: &mut UnixStream,
        mut server: Stream,
        is_local: bool,
        password: &str,
    ) -> sqlx::Result<(Stream, String)> {
        let mut protection = UNPROTECTED.to_owned();
        let greeting = Packet::read(&mut server).await?;
        if greeting.body.starts_with(&[0xff]) {
            greeting.write(client).await?;
            return Ok((server, protection));
        }
        let is_encrypted = match (self.tls.mode, offers_tls(&greeting.body)?) {
            (Mode::Disable, _) => false,
            (Mode::Allow | Mode::Prefer, offered) => offered && !is_local,
            (_, true) => true,
            (_, false) => return Err(failed(NOT_OFFERED)),
        };
        let may_see_password = || match is_encrypted || is_local {
            true => Ok(()),
            false => Err(refused(
                "the server asks for the password as it is, which is sent only over TLS",
            )),
        };
        if greeting.body.ends_with(CLEAR_PASSWORD) {
            may_see_password()?;
        }
        greeting.write(client).await?;
        let mut answer = Packet::read(client).await?;
        if is_encrypted {
            if answer.body.len() < TLS_REQUEST {
                return Err(refused(
                    "the server's default way to log in is not supported",
                ));
            }
            answer.body[1] |= TLS_BIT;
            let (number, body) = (answer.number, answer.body[..TLS_REQUEST].to_vec());
            Packet { number, body }.write(&mut server).await?;
            answer.number += 1;
            let encrypted;
            (encrypted, protection) = self.tls.handshake(server, &self.host, None).await?;
            server = Box::new(encrypted);
        }
        answer.write(&mut server).await?;
        loop {
            let asked = Packet::read(&mut server).await?;
            let wants_password = match &asked.body[..] {
                [0xfe, plugin @ ..] if plugin.starts_with(CLEAR_PASSWORD) => {
                    may_see_password().map(|()| true)?
                }
                // Over TLS, and for an empty password, these plugins take no RSA, which sqlx would use.
                [0xfe, plugin @ ..] => {
                    (is_encrypted || password.is_empty())
                        && plugin.starts_with(b"sha256_password\0")
                }
                body => (is_encrypted || is_local) && body == [1, 4],
            };
            if wants_password {
                let (number, body) = (asked.number.wrapping_add(1), format!("{password}\0").into());
                Packet { number, body }.write(&mut server).await?;
                continue;
            }
            asked.write(client).await?;
            match &asked.body[..] {
                [0 | 0xff, ..] => return Ok((server, protection)),
                // The password was in the server's cache, and its verdict follows.
                [1, 3] => {}
                _ => Packet::read(client).await?.write(&mut server).await?,
            }
        }
    }
}

/// After the version come a connection id, the start of a nonce, a filler and the capabilities.
fn offers_tls(greeting: &[u8]) -> sqlx::Result<bool> {
    let version_end = greeting.iter().position(|byte| *byte == 0);
    let flags = version_end.and_then(|end| greeting.get(end + 15));
    let flags = flags.filter(|_| greeting[0] == 10);
    Ok(flags.ok_or_else(|| refused("the server does not speak MySQL's protocol"))? & TLS_BIT != 0)
}

impl Packet {
    async fn read(stream: &mut (impl AsyncRead + Unpin)) -> sqlx::Result<Self> {
        let [low, high, huge, number] = stream.read_u32().await?.to_be_bytes();
        if huge > 0 {
            return Err(refused("the server does not speak MySQL's protocol"));
        }
        let mut body = vec![0; u16::from_le_bytes([low, high]).into()];
        stream.read_exact(&mut body).await?;
        Ok(Self { number, body })
    }

    pub(super) async fn write(&self, stream: &mut (impl AsyncWrite + Unpin)) -> sqlx::Result<()> {
        let length = self.body.len().to_le_bytes();
        let packet = [&length[..3], &[self.number], &self.body].concat();
        Ok(stream.write_all(&packet).await?)
    }
}
