//! Files on a disk. Everything here blocks.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::time::SystemTime;

use bytes::Bytes;

use super::object::{absent, changed};
use crate::model::{Error, ErrorKind, Result};

/// What differs once a file has been written to or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    size: u64,
    modified: Option<SystemTime>,
    /// The inode and when it last changed, which a copy cannot set.
    inode: (u64, i64, i64),
}

impl Stamp {
    pub(super) fn of(file: &Metadata) -> Self {
        #[cfg(unix)]
        let inode = {
            use std::os::unix::fs::MetadataExt;
            (file.ino(), file.ctime(), file.ctime_nsec())
        };
        #[cfg(not(unix))]
        let inode = (0, 0, 0);
        Self {
            size: file.len(),
            modified: file.modified().ok(),
            inode,
        }
    }
}

pub(super) fn failure(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => absent(),
        io::ErrorKind::UnexpectedEof => Error::new(ErrorKind::Io, "the file is truncated"),
        _ => Error::new(ErrorKind::Io, error.to_string()),
    }
}

/// The file is opened each time, since a dataset may have more files than a process may keep open.
pub(super) fn read(path: &Path, range: Range<u64>, stamp: Option<Stamp>) -> Result<Bytes> {
    let mut file = File::open(path).map_err(failure)?;
    let length = range.end.saturating_sub(range.start);
    let mut bytes = Vec::with_capacity(length.min(1 << 28) as usize);
    file.seek(SeekFrom::Start(range.start)).map_err(failure)?;
    (&file)
        .take(length)
        .read_to_end(&mut bytes)
        .map_err(failure)?;
    let now = Stamp::of(&file.metadata().map_err(failure)?);
    if stamp.is_some_and(|stamp| stamp != now) {
        return Err(changed());
    }
    if bytes.len() as u64 != length {
        return Err(failure(io::ErrorKind::UnexpectedEof.into()));
    }
    Ok(bytes.into())
}

/// Readers see the old file or the whole new one, also after a crash.
pub(super) fn write(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = or_here(path.parent().unwrap_or(path));
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    draft.write_all(content)?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    #[cfg(unix)]
    File::open(folder)?.sync_all()?;
    Ok(())
}

pub(super) fn or_here(folder: &Path) -> &Path {
    if folder.as_os_str().is_empty() {
        Path::new(".")
    } else {
        folder
    }
}

/// The names in a folder, each with whether it is a folder or a link to one.
pub(super) fn entries(folder: &Path) -> Result<Vec<(String, bool)>> {
    let entry = |entry: io::Result<fs::DirEntry>| {
        let entry = entry.map_err(failure)?;
        let name = entry.file_name().to_string_lossy().into_owned();
        Ok((name, entry.path().is_dir()))
    };
    fs::read_dir(or_here(folder))
        .map_err(failure)?
        .map(entry)
        .collect()
}
