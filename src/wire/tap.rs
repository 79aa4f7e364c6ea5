//! Taking the rows of a result out of the relay. sqlx spends more on each row than a comparison does.
//!
//! sqlx still sends the query and gets every other message, so to it the result is empty, or an error.

use std::io;
use std::ops::Range;

use futures::FutureExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::relay::{BUFFER, Ends, Relay};

/// A MySQL packet of this length goes on in the next.
pub(super) const FULL_PACKET: usize = 0xff_ffff;

/// What the server sends next.
#[derive(Clone, Copy)]
pub(crate) enum Answer {
    /// PostgreSQL's `COPY`, whose messages say what they are.
    Copy,
    /// The start of a MySQL result.
    MySql,
    Columns(usize),
    /// Older servers mark the end of the columns.
    AfterColumns,
    Rows,
}

/// The relay of a connection, run by the reader of its rows. Dropping it leaves the rest to sqlx.
pub(crate) struct Tap<'a> {
    relay: &'a mut Relay,
    /// Gone once either end has left.
    ends: Option<Ends>,
    answer: Answer,
    /// From the server. What lies before `taken` is done with.
    buffer: Vec<u8>,
    taken: usize,
    for_client: Vec<u8>,
}

impl<'a> Tap<'a> {
    /// The connection must be idle.
    pub(super) async fn new(relay: &'a mut Relay, answer: Answer) -> Self {
        Self {
            ends: relay.stop().await,
            relay,
            answer,
            buffer: Vec::new(),
            taken: 0,
            for_client: Vec::new(),
        }
    }

    /// The next row, if it has arrived whole.
    #[inline]
    pub(crate) fn row(&mut self) -> Option<&[u8]> {
        loop {
            let start = self.taken;
            let (length, row) = match self.answer {
                Answer::Copy => copy_message(&self.buffer[start..])?,
                _ => mysql_message(&mut self.answer, &mut self.buffer[start..])?,
            };
            self.taken += length;
            match row {
                Some(row) => return Some(&self.buffer[start..][row]),
                None => self.for_client.extend(&self.buffer[start..self.taken]),
            }
        }
    }

    /// Waits for more from the server. If the connection is lost it never returns, and sqlx tells.
    pub(crate) async fn fill(&mut self) {
        if self.relay_some().await.is_err() {
            self.ends = None;
            std::future::pending().await
        }
    }

    async fn relay_some(&mut self) -> io::Result<()> {
        let closed = || io::Error::from(io::ErrorKind::UnexpectedEof);
        let Ends { client, server } = self.ends.as_mut().ok_or_else(closed)?;
        while !self.for_client.is_empty() {
            let written = client.write(&self.for_client).await?;
            self.for_client.drain(..written);
        }
        self.buffer.drain(..std::mem::take(&mut self.taken));
        self.buffer.reserve(BUFFER);
        let mut query = Vec::new();
        let (read, is_from_server) = tokio::select! {
            biased;
            read = server.read_buf(&mut self.buffer) => (read?, true),
            read = async { query.reserve(BUFFER / 8); client.read_buf(&mut query).await } => (read?, false),
        };
        match (read, is_from_server) {
            (0, _) => return Err(closed()),
            (_, false) => server.write_all(&query).await?,
            // TLS yields a small record at a time. An end or an error here comes again in the next call.
            (_, true) => {
                while self.buffer.len() < BUFFER
                    && let Some(Ok(1..)) = server.read_buf(&mut self.buffer).now_or_never()
                {
                }
            }
        }
        Ok(())
    }
}

impl Drop for Tap<'_> {
    fn drop(&mut self) {
        self.for_client.extend(&self.buffer[self.taken..]);
        if let Some(ends) = self.ends.take() {
            *self.relay = Relay::start(ends, std::mem::take(&mut self.for_client));
        }
    }
}

/// The length of the first message, and where its row is if it has one. `None` until all of it is there.
#[inline]
fn copy_message(bytes: &[u8]) -> Option<(usize, Option<Range<usize>>)> {
    let &[kind, a, b, c, d] = bytes.first_chunk()?;
    let length = 1 + u32::from_be_bytes([a, b, c, d]).max(4) as usize;
    (length <= bytes.len()).then(|| (length, (kind == b'd').then_some(5..length)))
}

/// The same for MySQL. A row of several packets is joined where it lies.
#[inline]
fn mysql_message(answer: &mut Answer, bytes: &mut [u8]) -> Option<(usize, Option<Range<usize>>)> {
    let (mut length, mut body, mut part) = (0, 0, FULL_PACKET);
    while part == FULL_PACKET {
        part = u32::from_le_bytes(*bytes[length..].first_chunk()?) as usize & FULL_PACKET;
        (length, body) = (length + 4 + part, body + part);
        bytes.get(..length)?;
    }
    // Only a row's first cell can make a packet with the end's mark so long.
    *answer = match (*answer, &bytes[4..length]) {
        (_, [0xff, ..]) | (Answer::MySql, [0, ..]) => Answer::MySql,
        (Answer::MySql, [0xfc, low, high, ..]) => {
            Answer::Columns(u16::from_le_bytes([*low, *high]).into())
        }
        (Answer::MySql, [count, ..]) => Answer::Columns((*count).into()),
        (Answer::Columns(..=1), _) => Answer::AfterColumns,
        (Answer::Columns(left), _) => Answer::Columns(left - 1),
        (Answer::AfterColumns, [0xfe, _, _, _, _]) => Answer::Rows,
        (_, [0xfe, ..]) if body < FULL_PACKET => Answer::MySql,
        _ => {
            for packet in 1..=body / FULL_PACKET {
                let start = 4 + packet * (4 + FULL_PACKET);
                bytes.copy_within(
                    start..length.min(start + FULL_PACKET),
                    4 + packet * FULL_PACKET,
                );
            }
            *answer = Answer::Rows;
            return Some((length, Some(4..4 + body)));
        }
    };
    Some((length, None))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rows among packets with these bodies, which arrive a part at a time.
    fn rows(bodies: &[&[u8]]) -> Vec<Vec<u8>> {
        let (mut answer, mut rows) = (Answer::MySql, Vec::new());
        for body in bodies {
            let last = (body.len() % FULL_PACKET == 0).then_some(&[][..]);
            let packet = |part: &[u8]| [&(part.len() as u32).to_le_bytes(), part].concat();
            let mut bytes =
                Vec::from_iter(body.chunks(FULL_PACKET).chain(last).map(packet)).concat();
            let whole = bytes.len();
            for part in [0, 3, whole / 2, whole - 1] {
                assert_eq!(mysql_message(&mut answer, &mut bytes[..part]), None);
            }
            let (length, row) = mysql_message(&mut answer, &mut bytes).unwrap();
            assert_eq!(length, whole);
            rows.extend(row.map(|row| bytes[row].to_vec()));
        }
        assert!(matches!(answer, Answer::MySql));
        rows
    }

    #[test]
    fn only_rows_are_taken_whichever_way_the_server_ends_its_columns() {
        let (column, mark, end) = (
            &b"\x03def"[..],
            &[0xfe, 0, 0, 2, 0][..],
            &[0xfe, 0, 0, 2, 0, 0, 0][..],
        );
        let (empty, null) = (&[0][..], &[0xfb][..]);
        assert_eq!(rows(&[&[1], column, empty, null, end]), [empty, null]);
        assert_eq!(rows(&[&[1], column, mark, empty, mark]), [empty]);
        assert_eq!(rows(&[&[1], column, null, b"\xff\x25\x05killed"]), [null]);
        assert!(rows(&[&[2], column, column, end]).is_empty());
        assert!(rows(&[&[1], column, mark, mark]).is_empty());
        let wide = [&[&[0xfc, 44, 1][..]][..], &[column; 300], &[null, end]].concat();
        assert_eq!(rows(&wide), [null]);
    }

    #[test]
    fn a_row_of_several_packets_is_joined_even_if_it_starts_like_the_end() {
        for length in [FULL_PACKET, 2 * FULL_PACKET + 9] {
            let mut row = b"\xfe123456".repeat(length / 7 + 1);
            row.truncate(length);
            assert!(rows(&[&[1], b"\x03def", &row, &[0xfe, 0, 0, 2, 0, 0, 0]]) == [row]);
        }
    }
}
