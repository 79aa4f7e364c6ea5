//! The stream of a binlog's events, on a connection that sqlx has logged in.

use sqlx::MySqlConnection;
use tokio::io::{AsyncReadExt, BufReader};

use super::mysql::Packet;
use super::socket::Stream;
use super::tap::FULL_PACKET;
use super::{Relayed, refused};

const DUMP: u8 = 0x12;
const LARGEST_EVENT: usize = 64 << 20;
const NOT_ALLOWED: [u16; 2] = [1045, 1227];

pub(crate) struct Binlog(BufReader<Stream>);

impl Binlog {
    pub(crate) async fn start(
        connection: Relayed<MySqlConnection>,
        file: &str,
        offset: u32,
    ) -> sqlx::Result<Self> {
        let mut server = connection.into_stream().await?;
        // A reader with the id of a replica would put that replica out, and people choose small ones.
        let id = fastrand::u32(1 << 31..);
        let parts = [
            &[DUMP][..],
            &offset.to_le_bytes(),
            &[0; 2],
            &id.to_le_bytes(),
            file.as_bytes(),
        ];
        let body = parts.concat();
        Packet { number: 0, body }.write(&mut server).await?;
        let mut log = Self(BufReader::with_capacity(64 << 10, server));
        // The first only repeats where the log starts, unless it is a refusal.
        log.next_event().await.map(|_| log)
    }

    pub(crate) async fn next_event(&mut self) -> sqlx::Result<Vec<u8>> {
        let (mut body, mut length) = (Vec::new(), FULL_PACKET);
        while length == FULL_PACKET {
            let start = body.len();
            length = (self.0.read_u32_le().await? & 0xff_ffff) as usize;
            if start + length > LARGEST_EVENT {
                return Err(refused("the binlog has an event of more than 64 MiB"));
            }
            body.resize(start + length, 0);
            self.0.read_exact(&mut body[start..]).await?;
        }
        match body[..] {
            [0, ..] => Ok(body.split_off(1)),
            [0xff, low, high, ref rest @ ..] => {
                let message = String::from_utf8_lossy(rest.get(6..).unwrap_or_default());
                Err(
                    match NOT_ALLOWED.contains(&u16::from_le_bytes([low, high])) {
                        true => sqlx::Error::InvalidArgument(message.into_owned()),
                        false => refused(message),
                    },
                )
            }
            _ => Err(refused("the server has ended the binlog")),
        }
    }
}
