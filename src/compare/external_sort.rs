//! Sorting by key in bounded memory. What does not fit goes to temporary files.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::shelf::FileRange;
use crate::model::{Error, ErrorKind, Key, Result, Row, Value};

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
    /// The heaviest key of each run, summed. A merge holds one of each.
    key_weight: usize,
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
            if tier.ends.len() < MOST_RUNS && (tier.ends.len() < 3 || tier.key_weight < 4 * MEMORY)
            {
                break;
            }
            sorted = Sorted::new(std::mem::replace(tier, Tier::new()?).cursors().collect())?;
        }
        Ok(())
    }

    pub(crate) fn sorted(mut self) -> Result<Sorted<T>> {
        let last = Cursor::in_memory(self.take_sorted());
        let spilled = self.tiers.iter().flat_map(Tier::cursors);
        Sorted::new(spilled.chain([last]).collect()).map_err(disk_error)
    }

    /// The keys of the items that pass a test, in order.
    pub(crate) fn keys_where(&self, test: impl Fn(&T) -> bool) -> Result<Vec<Key>> {
        let key = |item: &T| test(item).then(|| Key(item.key().to_vec()));
        let mut keys = Vec::from_iter(self.items.iter().filter_map(key));
        let spilled = self.tiers.iter().flat_map(Tier::cursors);
        let mut spilled = Sorted::new(spilled.collect()).map_err(disk_error)?;
        while let Some(item) = spilled.next()? {
            keys.extend(key(&item));
        }
        keys.sort_unstable();
        Ok(keys)
    }
}

impl Tier {
    fn new() -> io::Result<Self> {
        Ok(Self {
            file: Arc::new(tempfile::tempfile()?),
            ends: Vec::new(),
            key_weight: 0,
        })
    }

    /// Writes a run as blocks. Each has its first key in front, so that a merge need not hold it before its turn.
    fn append<T: Keyed>(&mut self, sorted: &mut Sorted<T>) -> io::Result<()> {
        let (mut block, mut weight, mut heaviest_key) = (Vec::<T>::new(), 0, 0);
        loop {
            let next = sorted.pop()?;
            weight += next.as_ref().map_or(usize::MAX / 2, Keyed::weight);
            if let Some(first) = block.first().filter(|_| weight > BLOCK) {
                heaviest_key = heaviest_key.max(Value::weight(first.key()));
                self.write(first.key())?;
                self.write(&std::mem::take(&mut block))?;
                weight = next.as_ref().map_or(0, Keyed::weight);
            }
            match next {
                Some(item) => block.push(item),
                None => break,
            }
        }
        self.key_weight += heaviest_key;
        self.ends.push(self.file.stream_position()?);
        Ok(())
    }

    fn write(&mut self, value: &(impl Serialize + ?Sized)) -> io::Result<()> {
        let mut bytes = postcard::to_extend(value, vec![0; 8]).map_err(io::Error::other)?;
        let length = bytes.len() as u64 - 8;
        bytes[..8].copy_from_slice(&length.to_le_bytes());
        self.file.write_all(&bytes)
    }

    fn cursors<T>(&self) -> impl Iterator<Item = Cursor<T>> {
        self.ends.iter().scan(0, |start, &end| {
            Some(Cursor {
                rest: Some((Arc::clone(&self.file), std::mem::replace(start, end)..end)),
                ..Cursor::in_memory(Vec::new())
            })
        })
    }
}

/// A position in one run.
struct Cursor<T> {
    block: std::vec::IntoIter<T>,
    /// Set between two blocks.
    next_key: Option<Row>,
    rest: Option<(Arc<File>, Range<u64>)>,
}

impl<T> Cursor<T> {
    fn in_memory(items: Vec<T>) -> Self {
        Self {
            block: items.into_iter(),
            next_key: None,
            rest: None,
        }
    }

    /// What [`Tier::write`] wrote next, unless the run is at its end.
    fn read<V: DeserializeOwned>(&mut self) -> io::Result<Option<V>> {
        let Some((file, rest)) = self.rest.as_mut().filter(|(_, rest)| !rest.is_empty()) else {
            return Ok(None);
        };
        let (mut reader, mut length) = (FileRange(file, rest.clone()), [0; 8]);
        reader.read_exact(&mut length)?;
        let mut bytes = vec![0; u64::from_le_bytes(length) as usize];
        reader.read_exact(&mut bytes)?;
        *rest = reader.1;
        postcard::from_bytes(&bytes)
            .map(Some)
            .map_err(io::Error::other)
    }
}

impl<T: Keyed> Cursor<T> {
    fn next(&mut self) -> io::Result<Option<T>> {
        if self.next_key.take().is_some() {
            self.block = self.read::<Vec<T>>()?.unwrap_or_default().into_iter();
        }
        Ok(self.block.next())
    }

    /// Moves to the next block if this one is used up, and says whether there is an item.
    fn refill(&mut self) -> io::Result<bool> {
        if self.block.len() == 0 {
            self.next_key = self.read()?;
        }
        Ok(self.key().is_some())
    }

    fn key(&self) -> Option<&[Value]> {
        (self.block.as_slice().first().map(Keyed::key)).or(self.next_key.as_deref())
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
        let item = first.next()?;
        if !first.refill()? {
            PeekMut::pop(first);
        }
        Ok(item)
    }

    /// The next item, if its key passes the test.
    pub(crate) fn next_if(&mut self, test: impl FnOnce(&[Value]) -> bool) -> Result<Option<T>> {
        if self.peek().is_some_and(test) {
            self.pop().map_err(disk_error)
        } else {
            Ok(None)
        }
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
        let sevens = sorter.keys_where(|row| row[0] == Value::Int(7)).unwrap();
        assert_eq!(
            sevens.len(),
            rows.iter().filter(|row| row[0] == Value::Int(7)).count()
        );
        let mut sorted = sorter.sorted().unwrap();
        let mut sorted = Vec::from_iter(std::iter::from_fn(|| sorted.next().unwrap()));
        assert!(sorted.is_sorted_by_key(Keyed::key));
        sorted.sort();
        rows.sort();
        assert_eq!(sorted, rows);
    }

    #[test]
    fn a_merge_holds_no_large_item_before_its_turn() {
        let mut sorter = Sorter::default();
        for key in 0..20 {
            let width = if key % 2 == 0 { 1 } else { MEMORY / 100 + 1 };
            sorter.push(vec![Value::Int(key % 7); width]).unwrap();
        }
        let (mut sorted, mut count) = (sorter.sorted().unwrap(), 0);
        while sorted.next().unwrap().is_some() {
            assert!(
                (sorted.0.iter()).all(|run| run.block.as_slice().iter().all(|it| it.len() == 1))
            );
            count += 1;
        }
        assert_eq!(count, 20);
    }
}
