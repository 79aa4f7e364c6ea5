//! The bytes of some columns of a row group, fetched a window at a time.

use std::fmt::Display;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use bytes::{Buf, Bytes};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use super::corrupt;
use crate::lake::Object;
use crate::lake::dataset::unreadable;
use crate::model::{Error, Result, lock};

/// What all the windows of one read may hold. A request to a store costs far more than one to a disk.
const LOCAL_BYTES: u64 = 1 << 18;
const REMOTE_BYTES: u64 = 8 << 20;
/// Columns that lie this close together are fetched in one request.
const SMALL_GAP: u64 = 64 << 10;

#[derive(Clone)]
pub(super) struct Pages(Arc<Chunks>);

struct Chunks {
    object: Object,
    /// Sorted by their place in the file.
    columns: Vec<ColumnChunk>,
    window: u64,
    /// The decoder turns errors into text, which would lose their kind.
    failure: OnceLock<Error>,
}

struct ColumnChunk {
    range: Range<u64>,
    /// The bytes last fetched, and where they start.
    held: Mutex<(u64, Bytes)>,
}

impl Pages {
    pub(super) fn new(object: &Object, mut ranges: Vec<Range<u64>>) -> Result<Self> {
        ranges.sort_by_key(|range| (range.start, range.end));
        let is_local = object.location.is_local();
        let all = if is_local { LOCAL_BYTES } else { REMOTE_BYTES };
        let window = (all / ranges.len().max(1) as u64).max(all / 16);
        let first = |range: &Range<u64>| range.start..range.end.min(range.start + window);
        let mut requests: Vec<Range<u64>> = Vec::new();
        for range in ranges.iter().map(first).filter(|_| !is_local) {
            match requests.last_mut() {
                Some(last)
                    if range.start <= last.end + SMALL_GAP && range.end - last.start <= all =>
                {
                    last.end = last.end.max(range.end);
                }
                _ => requests.push(range),
            }
        }
        let fetched = object.read_each(requests.clone())?;
        let chunk = |range: Range<u64>| {
            let at = requests
                .partition_point(|request| request.start <= range.start)
                .checked_sub(1);
            let held = at.map(|at| (requests[at].start, fetched[at].clone()));
            ColumnChunk {
                range,
                held: Mutex::new(held.unwrap_or_default()),
            }
        };
        Ok(Self(Arc::new(Chunks {
            object: object.clone(),
            columns: ranges.into_iter().map(chunk).collect(),
            window,
            failure: OnceLock::new(),
        })))
    }

    /// What an error of the decoder means: that fetching failed, or else that the file is corrupt.
    pub(super) fn failure(&self, error: impl Display) -> Error {
        let fetching = self.0.failure.get().cloned();
        fetching.unwrap_or_else(|| corrupt(error))
    }

    /// At least `length` bytes from `start` on.
    fn at_least(&self, start: u64, length: u64) -> Result<Bytes> {
        let Chunks {
            object,
            columns,
            window,
            failure,
        } = &*self.0;
        let at = columns
            .partition_point(|chunk| chunk.range.start <= start)
            .checked_sub(1);
        let chunk = at
            .map(|at| &columns[at])
            .filter(|chunk| start.saturating_add(length) <= chunk.range.end);
        let chunk = chunk.ok_or_else(|| unreadable("a page reaches past the end of its column"))?;
        let mut held = lock(&chunk.held);
        if start < held.0 || start + length > held.0 + held.1.len() as u64 {
            // The little extra is for the next page's header.
            let end = chunk.range.end.min(start + (length + 1024).max(*window));
            let fetched = object.read(start..end);
            let fetched = fetched.map_err(|error| failure.get_or_init(|| error).clone())?;
            *held = (start, fetched);
        }
        Ok(held.1.slice((start - held.0) as usize..))
    }
}

impl Length for Pages {
    fn len(&self) -> u64 {
        self.0.object.size
    }
}

impl ChunkReader for Pages {
    type T = Cursor;

    fn get_read(&self, start: u64) -> Result<Cursor, ParquetError> {
        Ok(Cursor {
            pages: self.clone(),
            end: start,
            ahead: Bytes::new(),
        })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        match self.at_least(start, length as u64) {
            Ok(bytes) => Ok(bytes.slice(..length)),
            Err(error) => Err(ParquetError::General(error.to_string())),
        }
    }
}

/// Reads on from some place, as the decoder does for a page's header.
pub(super) struct Cursor {
    pages: Pages,
    /// Where `ahead` ends.
    end: u64,
    ahead: Bytes,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ahead.is_empty() && !buffer.is_empty() {
            self.ahead = self.pages.at_least(self.end, 1).map_err(io::Error::other)?;
            self.end += self.ahead.len() as u64;
        }
        let length = buffer.len().min(self.ahead.len());
        self.ahead.copy_to_slice(&mut buffer[..length]);
        Ok(length)
    }
}
