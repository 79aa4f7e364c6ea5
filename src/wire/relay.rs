//! Joins sqlx to a server that is already dialled, through a socket that only this process may use.

use std::io;
use std::ops::{Deref, DerefMut};
use std::path::PathBuf;

use futures::FutureExt;
use sqlx::Connection;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::socket::Stream;
use super::tap::{Answer, Tap};

/// PostgreSQL's driver takes only the folder of a socket, and adds this name.
const SOCKET_NAME: &str = ".s.PGSQL.5432";
pub(super) const BUFFER: usize = 128 << 10;

/// A connection of sqlx with its relay. Dropping it closes both.
pub(crate) struct Relayed<C> {
    connection: C,
    relay: Relay,
    /// PostgreSQL's process, as the login named it. A pooler names one of its own making.
    pub process: Option<i32>,
    /// How it is protected, for people.
    pub protection: String,
}

pub(super) struct Ends {
    pub client: UnixStream,
    pub server: Stream,
}

/// The task that passes bytes both ways.
pub(super) struct Relay {
    task: Option<AbortOnDropHandle<Option<Ends>>>,
    stop: CancellationToken,
}

impl Relay {
    /// `unread` has come from the server already. Nothing starts in a runtime that is being shut down.
    pub fn start(ends: Ends, unread: Vec<u8>) -> Self {
        let stop = CancellationToken::new();
        let task = Handle::try_current().map(|it| it.spawn(relay(ends, unread, stop.clone())));
        let task = task.ok().map(AbortOnDropHandle::new);
        Self { task, stop }
    }

    /// `None` if either end has left.
    pub async fn stop(&mut self) -> Option<Ends> {
        self.stop.cancel();
        self.ended().await
    }

    async fn ended(&mut self) -> Option<Ends> {
        self.task.take()?.await.ok()?
    }
}

/// Where sqlx is told to connect.
pub(super) struct Door {
    listener: UnixListener,
    pub folder: PathBuf,
    _on_disk: Option<tempfile::TempDir>,
}

impl Door {
    pub fn open() -> io::Result<Self> {
        // Linux has sockets without a file, so a container needs no folder that it can write to.
        let on_disk = (!cfg!(target_os = "linux")).then(tempfile::tempdir);
        let on_disk = on_disk.transpose()?;
        let folder = match &on_disk {
            Some(folder) => folder.path().to_owned(),
            None => format!("\0rowdrift-{:032x}", fastrand::u128(..)).into(),
        };
        Ok(Self {
            listener: UnixListener::bind(folder.join(SOCKET_NAME))?,
            folder,
            _on_disk: on_disk,
        })
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join(SOCKET_NAME)
    }

    /// Runs sqlx's own `connect`. `greet` takes it through the login, and returns the server with its protection.
    pub async fn join<C>(
        self,
        connect: impl Future<Output = sqlx::Result<C>>,
        greet: impl AsyncFnOnce(&mut UnixStream) -> sqlx::Result<(Stream, String)>,
    ) -> sqlx::Result<Relayed<C>> {
        let start_relay = async {
            let mut client = self.accept().await?;
            let (server, protection) = greet(&mut client).await?;
            Ok((
                Relay::start(Ends { client, server }, Vec::new()),
                protection,
            ))
        };
        let (connection, (relay, protection)) = tokio::try_join!(biased; connect, start_relay)?;
        Ok(Relayed {
            connection,
            relay,
            process: None,
            protection,
        })
    }

    /// Another process would get a session without logging in.
    async fn accept(&self) -> io::Result<UnixStream> {
        loop {
            let (client, _) = self.listener.accept().await?;
            if client.peer_cred()?.pid() == i32::try_from(std::process::id()).ok() {
                return Ok(client);
            }
        }
    }
}

/// When either side leaves, the other sees its connection closed.
async fn relay(ends: Ends, unread: Vec<u8>, stop: CancellationToken) -> Option<Ends> {
    let Ends { mut client, server } = ends;
    client.write_all(&unread).await.ok()?;
    let (from_client, to_client) = client.split();
    let (mut from_server, mut to_server) = tokio::io::split(server);
    let is_stopped = tokio::select! {
        biased;
        () = stop.cancelled() => true,
        _ = pass_on(&mut from_server, to_client) => false,
        _ = pass_on(from_client, &mut to_server) => false,
    };
    if !is_stopped {
        to_server.shutdown().now_or_never();
    }
    let server = from_server.unsplit(to_server);
    is_stopped.then_some(Ends { client, server })
}

/// Takes all that has arrived before it writes, since TLS yields a small record at a time.
async fn pass_on(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let mut buffer = vec![0; BUFFER];
    loop {
        let (mut filled, mut last) = (0, Some(from.read(&mut buffer).await));
        while let Some(Ok(count @ 1..)) = last {
            filled += count;
            last = (filled < BUFFER)
                .then(|| from.read(&mut buffer[filled..]).now_or_never())
                .flatten();
        }
        to.write_all(&buffer[..filled]).await?;
        if let Some(end) = last {
            return end.map(drop);
        }
    }
}

impl<C: Connection> Relayed<C> {
    /// Waits until the goodbye has left, or the server would log a lost client when this process ends.
    pub(crate) async fn close(mut self) {
        if self.connection.close().await.is_ok() {
            self.relay.ended().await;
        }
    }

    /// For one query on an idle connection, whose rows then come through the tap.
    pub(crate) async fn tap(&mut self, answer: Answer) -> (&mut C, Tap<'_>) {
        (
            &mut self.connection,
            Tap::new(&mut self.relay, answer).await,
        )
    }

    /// The server of an idle connection, for a protocol that sqlx does not speak.
    pub(super) async fn into_stream(mut self) -> io::Result<Stream> {
        let server = self.relay.stop().await.map(|ends| ends.server);
        server.ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
    }
}

impl<C> Deref for Relayed<C> {
    type Target = C;

    fn deref(&self) -> &C {
        &self.connection
    }
}

impl<C> DerefMut for Relayed<C> {
    fn deref_mut(&mut self) -> &mut C {
        &mut self.connection
    }
}
