//! A slow link: 40 ms round trips, and 50 Mbit/s in each direction for all connections together.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::{Mutex, mpsc};
use tokio::time::{Instant, sleep_until};
use url::Url;

const ONE_WAY: Duration = Duration::from_millis(20);
const BYTES_PER_SECOND: f64 = 50e6 / 8.0;
const PACKET: usize = 16 << 10;
/// Enough to fill the link, and few enough that a sender is held back.
const PACKETS_UNDER_WAY: usize = 32;

/// When one direction of the link is next free.
type Wire = Arc<Mutex<Instant>>;

/// The URL of the same database at the far end of a link that lasts as long as the runtime.
pub fn behind_slow_link(runtime: &Runtime, url: &str) -> Result<String> {
    let mut url = Url::parse(url)?;
    let port = url.port().context("the URL has no port")?;
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
    url.set_port(Some(listener.local_addr()?.port()))
        .ok()
        .context("the URL takes no port")?;
    runtime.spawn(async move {
        let (up, down) = (
            Wire::new(Instant::now().into()),
            Wire::new(Instant::now().into()),
        );
        while let Ok((client, _)) = listener.accept().await {
            let server = TcpStream::connect(("127.0.0.1", port)).await?;
            client.set_nodelay(true)?;
            server.set_nodelay(true)?;
            let (client, server) = (client.into_split(), server.into_split());
            tokio::spawn(carry(client.0, server.1, Arc::clone(&up)));
            tokio::spawn(carry(server.0, client.1, Arc::clone(&down)));
        }
        std::io::Result::Ok(())
    });
    Ok(url.into())
}

async fn carry(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, wire: Wire) {
    let (sender, mut receiver) = mpsc::channel::<(Instant, Vec<u8>)>(PACKETS_UNDER_WAY);
    let sending = async move {
        let mut packet = vec![0; PACKET];
        while let Ok(length @ 1..) = from.read(&mut packet).await {
            let arrival = {
                let mut free = wire.lock().await;
                *free = Instant::now().max(*free)
                    + Duration::from_secs_f64(length as f64 / BYTES_PER_SECOND);
                *free + ONE_WAY
            };
            if sender
                .send((arrival, packet[..length].to_vec()))
                .await
                .is_err()
            {
                break;
            }
        }
    };
    let delivering = async move {
        while let Some((arrival, packet)) = receiver.recv().await {
            sleep_until(arrival).await;
            if to.write_all(&packet).await.is_err() {
                break;
            }
        }
    };
    tokio::join!(sending, delivering);
}
