//! Which rows of a slice have been handed on, so that a slice that broke off can be read again alone.
//!
//! The second read may find other rows, in another order. So rows are known by a hash, not by their number.

use std::hash::BuildHasher;
use std::io::{self, Read, Seek, Write};
use std::sync::{Mutex, MutexGuard};

use foldhash::quality::RandomState;
use hashbrown::HashMap;
use tempfile::SpooledTempFile;

use crate::model::{Error, ErrorKind, Packed, PackedRow, Result, lock};

/// A read's hashes beyond so many bytes go to a temporary file.
const MEMORY: usize = if cfg!(test) { 1 << 7 } else { 1 << 20 };
/// A view is one slice, however large. Its hashes must fit in memory to be of use.
const MOST_ROWS: usize = if cfg!(test) { 200 } else { 5_000_000 };

/// What the reads that broke off have handed on, over all slices of one side.
pub(crate) struct Delivered {
    /// The width of a unique key. Without one, a row is known by all of its cells.
    key_width: Option<usize>,
    hasher: RandomState,
    /// How many rows of each hash are still to come a second time. `None` once that is not known.
    repeats: Mutex<Option<HashMap<u64, u32>>>,
}

/// The hashes of one read's rows.
pub(crate) struct Receipt {
    /// `None` if they were not kept, which matters only if the read breaks off.
    hashes: Option<SpooledTempFile>,
    pub rows: usize,
}

impl Receipt {
    /// Without `has_hashes`, a read that breaks off after its first rows calls for a new start.
    pub(crate) fn new(has_hashes: bool) -> Self {
        Self {
            hashes: has_hashes.then(|| SpooledTempFile::new(MEMORY)),
            rows: 0,
        }
    }
}

impl Delivered {
    pub(crate) fn new(key_width: Option<usize>) -> Self {
        Self {
            key_width,
            hasher: RandomState::default(),
            repeats: Mutex::new(Some(HashMap::new())),
        }
    }

    fn repeats(&self) -> MutexGuard<'_, Option<HashMap<u64, u32>>> {
        lock(&self.repeats)
    }

    /// Whether the whole table must be read again, so that further slices would be read in vain.
    pub(crate) fn has_lost_track(&self) -> bool {
        self.repeats().is_none()
    }

    /// Notes the rows of a batch, and takes out those that have been handed on before.
    pub(crate) fn sift(&self, batch: &mut Packed, receipt: &mut Receipt) {
        if receipt.hashes.is_none() && self.repeats().as_ref().is_none_or(HashMap::is_empty) {
            receipt.rows += batch.rows().count();
            return;
        }
        let hash = |row: PackedRow<'_>| {
            (self.hasher).hash_one(self.key_width.map_or(row, |it| row.first(it)))
        };
        let hashes = Vec::from_iter(batch.rows().map(|row| hash(row).to_le_bytes()));
        receipt.rows += hashes.len();
        receipt.hashes.take_if(|file| {
            receipt.rows > MOST_ROWS || file.write_all(hashes.as_flattened()).is_err()
        });
        let mut repeats = self.repeats();
        let Some(repeats) = repeats.as_mut().filter(|repeats| !repeats.is_empty()) else {
            return;
        };
        let mut hashes = hashes.into_iter().map(u64::from_le_bytes);
        batch.retain(|_| {
            let repeat = hashes.next().and_then(|hash| repeats.remove_entry(&hash));
            repeats.extend(
                repeat
                    .filter(|(_, left)| *left > 1)
                    .map(|(hash, left)| (hash, left - 1)),
            );
            repeat.is_none()
        });
        repeats.shrink_to(2 * repeats.len());
    }

    /// The read broke off, so its rows will come again.
    pub(crate) fn expect_again(&self, receipt: Receipt) {
        let read = |mut file: SpooledTempFile| {
            let mut bytes = Vec::new();
            file.rewind()?;
            file.read_to_end(&mut bytes)?;
            io::Result::Ok(bytes)
        };
        let mut repeats = self.repeats();
        match (receipt.hashes.map(read), repeats.as_mut()) {
            (Some(Ok(bytes)), Some(repeats)) => {
                for hash in bytes.as_chunks().0 {
                    *repeats.entry(u64::from_le_bytes(*hash)).or_default() += 1;
                }
            }
            _ if receipt.rows == 0 => {}
            _ => *repeats = None,
        }
    }

    /// Fails if a row may have been handed on twice. Without a unique key, that is so when one did not come
    /// again: it may have come in a newer version.
    pub(crate) fn finish(&self) -> Result<()> {
        match &*self.repeats() {
            Some(repeats) if repeats.is_empty() || self.key_width.is_some() => Ok(()),
            _ => Err(Error::new(
                ErrorKind::Connection,
                "the rows broke off, and could not be taken up where they ended",
            )
            .cut_short()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Value;

    /// Returns the rows that are handed on.
    fn read(delivered: &Delivered, rows: &[[i64; 2]], breaks_off: bool) -> Packed {
        let (mut batch, mut receipt) = (batch(rows), Receipt::new(true));
        delivered.sift(&mut batch, &mut receipt);
        if breaks_off {
            delivered.expect_again(receipt);
        }
        batch
    }

    fn batch(rows: &[[i64; 2]]) -> Packed {
        Packed::from_iter(rows.iter().map(|row| row.map(Value::Int)))
    }

    #[test]
    fn a_unique_key_is_handed_on_once_whatever_happens_to_its_row() {
        let delivered = Delivered::new(Some(1));
        read(&delivered, &[[1, 0], [2, 0], [3, 0]], true);
        assert_eq!(read(&delivered, &[[4, 0], [2, 9]], true), batch(&[[4, 0]]));
        let last = read(&delivered, &[[5, 0], [2, 8], [4, 0], [1, 0]], false);
        assert_eq!(last, batch(&[[5, 0]]));
        assert!(delivered.finish().is_ok());
    }

    #[test]
    fn twin_rows_are_counted_and_a_changed_one_calls_for_a_new_start() {
        let delivered = Delivered::new(None);
        read(&delivered, &[[1, 0], [1, 0]], true);
        assert_eq!(read(&delivered, &[[1, 0]; 3], false), batch(&[[1, 0]]));
        assert!(delivered.finish().is_ok());

        read(&delivered, &[[2, 0]], true);
        read(&delivered, &[[2, 9]], false);
        assert!(delivered.finish().unwrap_err().is_cut_short());
    }

    #[test]
    fn too_many_rows_call_for_a_new_start_only_if_they_break_off() {
        let (delivered, rows) = (Delivered::new(Some(1)), [[1, 0]; MOST_ROWS + 1]);
        read(&delivered, &rows, false);
        assert!(delivered.finish().is_ok());
        read(&delivered, &rows, true);
        assert!(delivered.finish().unwrap_err().is_cut_short());
    }

    #[test]
    fn a_read_without_hashes_calls_for_a_new_start_if_it_breaks_off_after_a_row() {
        for (rows, can_go_on) in [(&[][..], true), (&[[1, 0]], false)] {
            let (delivered, mut receipt) = (Delivered::new(None), Receipt::new(false));
            delivered.sift(&mut batch(rows), &mut receipt);
            delivered.expect_again(receipt);
            assert_eq!(delivered.finish().is_ok(), can_go_on);
        }
    }
}
