//! Blocks of bytes by partition: in memory while there is room, and then in a temporary file.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::disk_error;
use crate::model::Result;

const BUFFER: usize = 256 << 10;

/// One writer's blocks. Those of a partition come back in the order in which they were put.
pub(crate) struct Shelf {
    /// What it holds in memory, together with other shelves.
    all_held: Arc<AtomicUsize>,
    blocks: Vec<Vec<Vec<u8>>>,
    pub held: usize,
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
pub(crate) struct SpillFile(Option<Arc<File>>);

impl SpillFile {
    pub(crate) fn take(&mut self, shelf: &mut Shelf) -> Result<()> {
        if shelf.held > 0 {
            let spill = self.write(&mut shelf.blocks).map_err(disk_error)?;
            shelf.spills.push(spill);
            shelf
                .all_held
                .fetch_sub(std::mem::take(&mut shelf.held), Relaxed);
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
    pub(crate) fn new(all_held: &Arc<AtomicUsize>, partitions: usize) -> Self {
        Self {
            all_held: Arc::clone(all_held),
            blocks: vec![Vec::new(); partitions],
            held: 0,
            spills: Vec::new(),
        }
    }

    pub(crate) fn put(&mut self, partition: usize, block: Vec<u8>) {
        // The allocator rounds sizes up by as much as this.
        let weight = block.len() + block.len() / 8 + size_of::<Vec<u8>>();
        self.held += weight;
        self.all_held.fetch_add(weight, Relaxed);
        self.blocks[partition].push(block);
    }

    pub(crate) fn blocks(&self, partition: usize) -> impl Iterator<Item = Result<Cow<'_, [u8]>>> {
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
        self.all_held.fetch_sub(self.held, Relaxed);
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
pub(super) struct FileRange<'a>(pub &'a File, pub Range<u64>);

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
