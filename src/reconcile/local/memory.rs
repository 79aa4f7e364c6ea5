//! How much memory a run may use, and how that is shared out.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::compare::{Shelf, SpillFile};
use crate::model::Result;

/// Assumed where the system does not say how much memory it has.
const UNKNOWN_MACHINE: u64 = 4 << 30;
/// A thread needs about this much to read a file and work on a partition.
const PER_THREAD: usize = 128 << 20;
/// Each thread may keep some temporary files open, and a process is often allowed only 1,024.
const MOST_THREADS: usize = 48;

/// Half of the limit holds blocks, a quarter is the threads' to work in, and the rest is left to
/// the readers.
pub(crate) struct Memory {
    limit: usize,
    pub threads: usize,
    held: Arc<AtomicUsize>,
}

impl Memory {
    pub(crate) fn new(limit: u64, threads: Option<usize>) -> Self {
        let limit = usize::try_from(limit).unwrap_or(usize::MAX);
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            limit,
            threads: threads
                .unwrap_or(cores.min((limit / PER_THREAD).max(2)))
                .clamp(1, MOST_THREADS),
            held: Arc::default(),
        }
    }

    pub(crate) fn for_blocks(&self) -> usize {
        self.limit / 2
    }

    pub(crate) fn for_each_thread(&self) -> usize {
        (self.limit / 4 / self.threads).max(1)
    }

    pub(crate) fn held(&self) -> usize {
        self.held.load(Relaxed)
    }

    pub(crate) fn shelf(&self, partitions: usize) -> Shelf {
        Shelf::new(&self.held, partitions)
    }

    /// Moves the shelves to disk if memory is full. A writer that has more to come waits until it
    /// has enough for a spill that is worth reading back.
    pub(crate) fn relieve(
        &self,
        file: &mut SpillFile,
        shelves: &mut [Shelf],
        is_last: bool,
    ) -> Result<()> {
        let held = || shelves.iter().map(|shelf| shelf.held).sum::<usize>();
        if self.held() > self.for_blocks() && (is_last || held() >= self.for_each_thread() / 2) {
            shelves.iter_mut().try_for_each(|shelf| file.take(shelf))?;
        }
        Ok(())
    }
}

/// Half of the memory that is available, or that this process's control groups allow.
pub(crate) fn default_limit() -> u64 {
    allowed(|path| fs::read_to_string(path).ok()) / 2
}

fn allowed(read: impl Fn(&Path) -> Option<String>) -> u64 {
    let machine = read(Path::new("/proc/meminfo")).and_then(|text| {
        let line = (text.lines()).find_map(|line| line.strip_prefix("MemAvailable:"))?;
        Some(line.split_whitespace().next()?.parse::<u64>().ok()? << 10)
    });
    let mut allowed = machine.unwrap_or(UNKNOWN_MACHINE);
    let groups = read(Path::new("/proc/self/cgroup")).unwrap_or_default();
    for line in groups.lines() {
        let (root, files, group): (_, &[_], _) = match Vec::from_iter(line.splitn(3, ':'))[..] {
            [_, "", group] => ("/sys/fs/cgroup", &["memory.max", "memory.high"], group),
            [_, names, group] if names.split(',').any(|name| name == "memory") => {
                ("/sys/fs/cgroup/memory", &["memory.limit_in_bytes"], group)
            }
            _ => continue,
        };
        // A parent's limit binds too, and a container sees its own group as the root.
        for group in Path::new(group.trim_start_matches('/')).ancestors() {
            let limits = files.iter().filter_map(|file| {
                let text = read(&Path::new(root).join(group).join(file))?;
                text.trim().parse().ok()
            });
            allowed = limits.fold(allowed, u64::min);
        }
    }
    allowed
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on(files: &[(&str, &str)]) -> u64 {
        allowed(|path| {
            let machine = ("/proc/meminfo", "MemTotal: 16 kB\nMemAvailable:   8 kB\n");
            let mut all = files.iter().chain([&machine]);
            Some(all.find(|(name, _)| Path::new(name) == path)?.1.to_owned())
        })
    }

    #[test]
    fn the_tightest_control_group_sets_the_limit() {
        assert_eq!(on(&[]), 8192);
        let version_2 = [
            ("/proc/self/cgroup", "0::/jobs/7\n"),
            ("/sys/fs/cgroup/jobs/7/memory.max", "max\n"),
            ("/sys/fs/cgroup/jobs/memory.max", "3000\n"),
        ];
        assert_eq!(on(&version_2), 3000);
        let version_1 = [
            ("/proc/self/cgroup", "5:cpu:/a\n4:memory:/docker/abc\n"),
            ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "2000\n"),
        ];
        assert_eq!(on(&version_1), 2000);
    }
}
