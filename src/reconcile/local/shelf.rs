//! Blocks of bytes by partition: in memory while there is room, and then in a temporary file.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::ops::Range;
use std::sync::Arc;

use super::cells::{Block, RawCells};
use super::memory::Memory;
use crate::compare::disk_error;
use crate::model::Result;

const BUFFER: usize = 256 << 10;

/// One writer's blocks. Those of a partition come back in the order in which they were put.
pub(super) struct Shelf {
    memory: Arc<Memory>,
    blocks: Vec<Vec<Vec<u8>>>,
    held: usize,
    spills: Vec<Spill>,
}

/// The blocks of one spill, partition by partition and each with its length in front.
struct Spill {
    file: Arc<File>,
    /// The place of a table of where each partition starts. In memory, those of a large spill
    /// would outgrow the limit.
    index: u64,
}

/// A file that has no name, and so goes away however the process ends. It is made on first use.
#[derive(Default)]
pub(super) struct SpillFile(Option<Arc<File>>);

impl SpillFile {
    /// Moves the shelves to disk if memory is full. A writer that has more to come waits until it
    /// has enough for a spill that is worth reading back.
    pub(super) fn relieve(&mut self, shelves: &mut [Shelf], is_last: bool) -> Result<()> {
        let Some(memory) = shelves.first().map(|shelf| &shelf.memory) else {
            return Ok(());
        };
        let held = || shelves.iter().map(|shelf| shelf.held).sum::<usize>();
        if memory.is_full() && (is_last || held() >= memory.for_each_thread() / 2) {
            shelves.iter_mut().try_for_each(|shelf| self.take(shelf))?;
        }
        Ok(())
    }

    pub(super) fn take(&mut self, shelf: &mut Shelf) -> Result<()> {
        if shelf.held > 0 {
            let spill = self.write(&mut shelf.blocks).map_err(disk_error)?;
            shelf.spills.push(spill);
            shelf.memory.release(std::mem::take(&mut shelf.held));
        }
        Ok(())
    }

    fn write(&mut self, partitions: &mut [Vec<Vec<u8>>]) -> io::Result<Spill> {
        let file = match &self.0 {
            Some(file) => file,
            None => self.0.insert(Arc::new(tempfile::tempfile()?)),
        };
        let mut out = BufWriter::with_capacity(BUFFER, &**file);
        let mut end = out.stream_position()?;
        let mut index = Vec::from(end.to_ne_bytes());
        for blocks in partitions {
            for block in std::mem::take(blocks) {
                out.write_all(&(block.len() as u64).to_ne_bytes())?;
                out.write_all(&block)?;
                end += 8 + block.len() as u64;
            }
            index.extend(end.to_ne_bytes());
        }
        out.write_all(&index)?;
        out.flush()?;
        Ok(Spill {
            file: Arc::clone(file),
            index: end,
        })
    }
}

impl Shelf {
    pub(super) fn new(memory: &Arc<Memory>, partitions: usize) -> Self {
        Self {
            memory: Arc::clone(memory),
            blocks: vec![Vec::new(); partitions],
            held: 0,
            spills: Vec::new(),
        }
    }

    pub(super) fn put(&mut self, partition: usize, block: Vec<u8>) {
        // The allocator rounds sizes up by as much as this.
        let weight = block.len() + block.len() / 8 + size_of::<Vec<u8>>();
        self.held += weight;
        self.memory.hold(weight);
        self.blocks[partition].push(block);
    }

    pub(super) fn blocks(&self, partition: usize) -> impl Iterator<Item = Result<Cow<'_, [u8]>>> {
        let on_disk = self.spills.iter().flat_map(move |spill| {
            let mut reader = None;
            std::iter::from_fn(move || spill.next_block(partition, &mut reader).transpose())
        });
        let in_memory = self.blocks[partition].iter();
        (on_disk.map(|block| block.map(Cow::Owned).map_err(disk_error)))
            .chain(in_memory.map(|block| Ok(Cow::Borrowed(&block[..]))))
    }
}

impl Drop for Shelf {
    fn drop(&mut self) {
        self.memory.release(self.held);
    }
}

impl Spill {
    fn next_block<'a>(
        &'a self,
        partition: usize,
        reader: &mut Option<BufReader<FileRange<'a>>>,
    ) -> io::Result<Option<Vec<u8>>> {
        let reader = match reader {
            Some(reader) => reader,
            None => {
                let (entry, mut ends) = (self.index + 8 * partition as u64, [[0; 8]; 2]);
                FileRange(&self.file, entry..entry + 16).read_exact(ends.as_flattened_mut())?;
                let [start, end] = ends.map(u64::from_ne_bytes);
                let capacity = BUFFER.min((end - start) as usize);
                let range = FileRange(&self.file, start..end);
                reader.insert(BufReader::with_capacity(capacity, range))
            }
        };
        if reader.buffer().is_empty() && reader.get_ref().1.is_empty() {
            return Ok(None);
        }
        let mut length = [0; 8];
        reader.read_exact(&mut length)?;
        let mut block = vec![0; u64::from_ne_bytes(length) as usize];
        reader.read_exact(&mut block)?;
        Ok(Some(block))
    }
}

/// A part of a file that other threads read too.
struct FileRange<'a>(&'a File, Range<u64>);

impl Read for FileRange<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self(file, rest) = self;
        let wanted = (rest.end - rest.start).min(buffer.len() as u64) as usize;
        #[cfg(unix)]
        let read = std::os::unix::fs::FileExt::read_at(*file, &mut buffer[..wanted], rest.start)?;
        #[cfg(windows)]
        let read =
            std::os::windows::fs::FileExt::seek_read(*file, &mut buffer[..wanted], rest.start)?;
        rest.start += read as u64;
        Ok(read)
    }
}

/// A column of one side, cut into partitions. A cell's position counts on through the shelves.
#[derive(Default)]
pub(super) struct Stock {
    pub shelves: Vec<Shelf>,
    pub varying: bool,
}

impl Stock {
    pub(super) fn new(varying: bool) -> Self {
        Self {
            shelves: Vec::new(),
            varying,
        }
    }

    pub(super) fn blocks(&self, partition: usize) -> impl Iterator<Item = Result<Cow<'_, [u8]>>> {
        (self.shelves.iter()).flat_map(move |shelf| shelf.blocks(partition))
    }

    /// Loads a whole partition, unless it weighs more than `most`.
    pub(super) fn load(&self, partition: usize, most: usize, cells: &mut RawCells) -> Result<bool> {
        cells.clear();
        cells.varying = self.varying;
        for block in self.blocks(partition) {
            let block = block?;
            if cells.weight() + block.len() > most {
                return Ok(false);
            }
            cells.append(&Block::new(&block));
        }
        Ok(true)
    }

    /// The cells at these rising positions, from the first on, until they weigh more than `most`.
    pub(super) fn select(
        &self,
        partition: usize,
        positions: &[u32],
        most: usize,
    ) -> Result<RawCells> {
        let (mut cells, mut start) = (RawCells::new(self.varying), 0);
        let mut positions = positions.iter().map(|at| *at as usize).peekable();
        let mut blocks = self.blocks(partition);
        while positions.peek().is_some()
            && let Some(block) = blocks.next().transpose()?
        {
            let block = Block::new(&block);
            while let Some(at) = positions.next_if(|at| *at < start + block.len()) {
                cells.push(block.get(at - start, self.varying));
                if cells.weight() > most {
                    return Ok(cells);
                }
            }
            start += block.len();
        }
        assert!(positions.peek().is_none(), "a partition has lost cells");
        Ok(cells)
    }
}
