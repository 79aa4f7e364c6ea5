//! Sorting by key in bounded memory. What does not fit goes to temporary files.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::{Error, ErrorKind, Result, Value};

/// Tests spill after a few items, so that they cover the paths that otherwise need gigabytes.
const MEMORY: usize = if cfg!(test) { 1 << 10 } else { 4 << 20 };
const BLOCK: usize = if cfg!(test) { 1 << 8 } else { 32 << 10 };
/// So many runs are merged into one, which bounds the blocks in memory whatever the input's size.
const MOST_RUNS: usize = if cfg!(test) { 3 } else { 128 };

/// Something that sorts by a row's key.
pub(crate) trait Keyed: Serialize + DeserializeOwned {
    fn key(&self) -> &[Value];

    /// About how much memory it takes.
    fn weight(&self) -> usize;
}

/// Takes items in any order, and gives them back by key.
pub(crate) struct Sorter<T> {
    items: Vec<T>,
    weight: usize,
    count: u64,
    /// Each tier's runs are merged from those of the tier before.
    tiers: Vec<Tier>,
}

/// Sorted runs in one file, which has no name and so goes away with the process.
struct Tier {
    file: Arc<File>,
    /// Where each run ends.
    ends: Vec<u64>,
}

impl<T> Default for Sorter<T> {
    fn default() -> Self {
        Self {
            items: Vec::new(),
            weight: 0,
            count: 0,
            tiers: Vec::new(),
        }
    }
}

pub(crate) fn disk_error(error: io::Error) -> Error {
    Error::new(
        ErrorKind::Io,
        format!(
            "cannot keep rows in a temporary file in {}: {error}",
            std::env::temp_dir().display()
        ),
    )
}

impl<T: Keyed> Sorter<T> {
    pub(crate) fn len(&self) -> u64 {
        self.count
    }

    pub(crate) fn push(&mut self, item: T) -> Result<()> {
        self.count += 1;
        self.weight += item.weight();
        self.items.push(item);
        if self.weight >= MEMORY {
            self.spill().map_err(disk_error)
        } else {
            Ok(())
        }
    }

    fn take_sorted(&mut self) -> Vec<T> {
        self.weight = 0;
        self.items.sort_by(|a, b| a.key().cmp(b.key()));
        std::mem::take(&mut self.items)
    }

    fn spill(&mut self) -> io::Result<()> {
        let mut sorted = Sorted::new(vec![Cursor::in_memory(self.take_sorted())])?;
        for depth in 0.. {
            if depth == self.tiers.len() {
                self.tiers.push(Tier::new()?);
            }
            let tier = &mut self.tiers[depth];
            tier.append(&mut sorted)?;
            if tier.ends.len() < MOST_RUNS {
                break;
            }
            sorted = Sorted::new(std::mem::replace(tier, Tier::new()?).cursors().collect())?;
        }
        Ok(())
    }

    pub(crate) fn sorted(mut self) -> Result<Sorted<T>> {
        let last = Cursor::in_memory(self.take_sorted());
        let spilled = self.tiers.into_iter().flat_map(Tier::cursors);
        Sorted::new(spilled.chain([last]).collect()).map_err(disk_error)
    }
}

impl Tier {
    fn new() -> io::Result<Self> {
        Ok(Self {
            file: Arc::new(tempfile::tempfile()?),
            ends: Vec::new(),
        })
    }

    /// Writes a run as blocks, each with its length in front.
    fn append<T: Keyed>(&mut self, sorted: &mut Sorted<T>) -> io::Result<()> {
        let mut bytes = Vec::new();
        loop {
            let block = sorted.take_weighing(BLOCK)?;
            if block.is_empty() {
                self.ends.push(self.file.stream_position()?);
                return Ok(());
            }
            bytes.clear();
            bytes.extend([0; 8]);
            bytes = postcard::to_extend(&block, bytes).map_err(io::Error::other)?;
            let length = bytes.len() as u64 - 8;
            bytes[..8].copy_from_slice(&length.to_le_bytes());
            self.file.write_all(&bytes)?;
        }
    }

    fn cursors<T>(self) -> impl Iterator<Item = Cursor<T>> {
        self.ends.into_iter().scan(0, move |start, end| {
            Some(Cursor {
                block: Vec::new().into_iter(),
                rest: Some((Arc::clone(&self.file), std::mem::replace(start, end)..end)),
            })
        })
    }
}

/// A position in one run.
struct Cursor<T> {
    block: std::vec::IntoIter<T>,
    rest: Option<(Arc<File>, Range<u64>)>,
}

impl<T: Keyed> Cursor<T> {
    fn in_memory(items: Vec<T>) -> Self {
        Self {
            block: items.into_iter(),
            rest: None,
        }
    }

    /// Reads the next block if this one is used up, and says whether there is an item.
    fn refill(&mut self) -> io::Result<bool> {
        if self.block.len() == 0
            && let Some((file, rest)) = &mut self.rest
            && !rest.is_empty()
        {
            let mut length = [0; 8];
            file.seek(SeekFrom::Start(rest.start))?;
            file.read_exact(&mut length)?;
            let mut bytes = vec![0; u64::from_le_bytes(length) as usize];
            file.read_exact(&mut bytes)?;
            rest.start += 8 + bytes.len() as u64;
            self.block = postcard::from_bytes::<Vec<T>>(&bytes)
                .map_err(io::Error::other)?
                .into_iter();
        }
        Ok(self.block.len() > 0)
    }

    fn key(&self) -> Option<&[Value]> {
        self.block.as_slice().first().map(Keyed::key)
    }
}

/// The lowest key is the greatest, since that is what a heap gives first.
impl<T: Keyed> Ord for Cursor<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        other.key().cmp(&self.key())
    }
}

impl<T: Keyed> PartialOrd for Cursor<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T: Keyed> PartialEq for Cursor<T> {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl<T: Keyed> Eq for Cursor<T> {}

/// A sorter's items, in the order of their keys.
pub(crate) struct Sorted<T>(BinaryHeap<Cursor<T>>);

impl<T: Keyed> Sorted<T> {
    fn new(cursors: Vec<Cursor<T>>) -> io::Result<Self> {
        let mut heap = BinaryHeap::new();
        for mut cursor in cursors {
            if cursor.refill()? {
                heap.push(cursor);
            }
        }
        Ok(Self(heap))
    }

    fn pop(&mut self) -> io::Result<Option<T>> {
        let Some(mut first) = self.0.peek_mut() else {
            return Ok(None);
        };
        let item = first.block.next();
        if !first.refill()? {
            PeekMut::pop(first);
        }
        Ok(item)
    }

    fn take_weighing(&mut self, most: usize) -> io::Result<Vec<T>> {
        let (mut items, mut weight) = (Vec::new(), 0);
        while weight < most
            && let Some(item) = self.pop()?
        {
            weight += item.weight();
            items.push(item);
        }
        Ok(items)
    }

    /// The next item, if its key passes the test.
    pub(crate) fn next_if(&mut self, test: impl FnOnce(&[Value]) -> bool) -> Result<Option<T>> {
        if self.peek().is_some_and(test) {
            self.pop().map_err(disk_error)
        } else {
            Ok(None)
        }
    }

    /// The next items, up to about this much memory; `None` at the end.
    pub(crate) fn next_batch(&mut self, weight: usize) -> Result<Option<Vec<T>>> {
        Ok(Some(self.take_weighing(weight).map_err(disk_error)?).filter(|items| !items.is_empty()))
    }

    /// The key of the next item.
    pub(crate) fn peek(&self) -> Option<&[Value]> {
        self.0.peek().and_then(Cursor::key)
    }

    pub(crate) fn next(&mut self) -> Result<Option<T>> {
        self.pop().map_err(disk_error)
    }

    pub(crate) fn merge(&mut self, mut other: Self) {
        self.0.append(&mut other.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Keyed for Vec<Value> {
        fn key(&self) -> &[Value] {
            &self[..1]
        }

        fn weight(&self) -> usize {
            100 * self.len()
        }
    }

    #[test]
    fn items_come_back_whole_and_in_order_through_several_levels() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut rows: Vec<Vec<Value>> = (0..2000)
            .map(|at| {
                vec![
                    Value::Int(random.i64(0..500)),
                    Value::Text(at.to_string().into()),
                ]
            })
            .collect();
        let mut sorter = Sorter::default();
        for row in &rows {
            sorter.push(row.clone()).unwrap();
        }
        assert!(sorter.tiers.len() > 3);
        let mut sorted = sorter
            .sorted()
            .unwrap()
            .next_batch(usize::MAX)
            .unwrap()
            .unwrap();
        assert!(sorted.is_sorted_by_key(Keyed::key));
        sorted.sort();
        rows.sort();
        assert_eq!(sorted, rows);
    }
}
