//! Cells of one column as plain words or bytes, and the blocks in which they are kept.

use arrow::datatypes::ToByteSlice;

/// A run of cells. A NULL has one fixed word, or no bytes, besides its flag.
#[derive(Default)]
pub(crate) struct RawCells {
    /// Each cell, or where each ends in `bytes` if they vary in length.
    pub words: Vec<u64>,
    pub bytes: Vec<u8>,
    /// 1 for a NULL. It may end before the cells do, and is empty where none is NULL.
    pub nulls: Vec<u8>,
    pub varying: bool,
}

impl RawCells {
    pub(crate) fn new(varying: bool) -> Self {
        Self {
            varying,
            ..Self::default()
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.words.len()
    }

    pub(crate) fn weight(&self) -> usize {
        8 * self.words.len() + self.bytes.len() + self.nulls.len()
    }

    pub(crate) fn clear(&mut self) {
        self.words.clear();
        self.bytes.clear();
        self.nulls.clear();
    }

    #[inline]
    pub(crate) fn is_null(&self, at: usize) -> bool {
        self.nulls.get(at) == Some(&1)
    }

    #[inline]
    pub(crate) fn bytes(&self, at: usize) -> &[u8] {
        let start = at.checked_sub(1).map_or(0, |before| self.words[before]);
        &self.bytes[start as usize..self.words[at] as usize]
    }

    #[inline]
    pub(crate) fn get(&self, at: usize) -> Cell<'_> {
        let (word, bytes) = if self.varying {
            (0, self.bytes(at))
        } else {
            (self.words[at], &[][..])
        };
        let present = !self.is_null(at);
        Cell {
            present,
            word,
            bytes,
        }
    }

    #[inline]
    pub(crate) fn push_bytes(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        self.words.push(self.bytes.len() as u64);
    }

    #[inline]
    pub(crate) fn push(&mut self, cell: Cell<'_>) {
        if !cell.present {
            self.nulls.resize(self.len(), 0);
            self.nulls.push(1);
        }
        if self.varying {
            self.push_bytes(cell.bytes);
        } else {
            self.words.push(cell.word);
        }
    }

    /// The cells at these positions.
    pub(crate) fn pick(&self, positions: impl Iterator<Item = usize>) -> Self {
        let mut picked = Self::new(self.varying);
        picked.words.reserve(positions.size_hint().0);
        positions.for_each(|at| picked.push(self.get(at)));
        picked
    }

    /// Words that share their upper half, as small numbers and the ends of texts do, are stored without it.
    pub(crate) fn to_block(&self) -> Vec<u8> {
        let base = self.words.first().map_or(0, |first| first >> 32 << 32);
        let is_narrow = self
            .words
            .iter()
            .fold(0, |spread, word| spread | word ^ base)
            >> 32
            == 0;
        let header = [
            self.len() as u64,
            self.nulls.len() as u64,
            base | u64::from(is_narrow),
        ];
        let narrow = Vec::from_iter(
            self.words
                .iter()
                .take(self.len() * usize::from(is_narrow))
                .map(|it| *it as u32),
        );
        let words = if is_narrow {
            narrow.to_byte_slice()
        } else {
            self.words.to_byte_slice()
        };
        [header.to_byte_slice(), words, &self.nulls, &self.bytes].concat()
    }

    /// Adds the cells of a block.
    pub(crate) fn append(&mut self, block: &[u8]) {
        let (header, rest) = block.split_at(24);
        let [cells, nulls, base] = [0, 1, 2].map(|at| u64::from_ne_bytes(header.as_chunks().0[at]));
        let (is_narrow, before) = (base & 1 == 1, self.len());
        let (words, rest) = rest.split_at(cells as usize * if is_narrow { 4 } else { 8 });
        let (nulls, bytes) = rest.split_at(nulls as usize);
        let start = self.bytes.len() as u64;
        match is_narrow {
            true => (self.words).extend(
                words
                    .as_chunks()
                    .0
                    .iter()
                    .map(|it| (base - 1 + start) + u64::from(u32::from_ne_bytes(*it))),
            ),
            false => (self.words).extend(
                words
                    .as_chunks()
                    .0
                    .iter()
                    .map(|it| start + u64::from_ne_bytes(*it)),
            ),
        }
        if !nulls.is_empty() {
            self.nulls.resize(before, 0);
            self.nulls.extend_from_slice(nulls);
        }
        self.bytes.extend_from_slice(bytes);
    }

    /// Holds the cells of a block in place of its own.
    pub(crate) fn load(&mut self, block: &[u8]) {
        self.clear();
        self.append(block);
    }
}

/// One cell. NULL sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Cell<'a> {
    pub present: bool,
    pub word: u64,
    pub bytes: &'a [u8],
}

/// A set of positions, which takes no memory while it is empty.
#[derive(Default)]
pub(crate) struct Marks(Vec<u64>);

impl Marks {
    #[inline]
    pub(crate) fn set(&mut self, at: usize) {
        if self.0.len() <= at / 64 {
            self.0.resize(at / 64 + 1, 0);
        }
        self.0[at / 64] |= 1 << (at % 64);
    }

    #[inline]
    pub(crate) fn has(&self, at: usize) -> bool {
        (self.0.get(at / 64)).is_some_and(|word| word >> (at % 64) & 1 == 1)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn count(&self) -> u64 {
        self.0.iter().map(|word| u64::from(word.count_ones())).sum()
    }
}
