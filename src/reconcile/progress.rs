//! How far a run has come.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use crate::model::lock;

/// What a run is busy with.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Stage {
    #[default]
    Keys,
    /// So many of the columns outside the key are done.
    Columns(usize),
    /// The rows of repeated keys, and those that are listed.
    WholeRows,
    /// Spark is doing this.
    #[cfg(feature = "warehouses")]
    OnSpark(&'static str),
}

/// A live view of a run. Clones show the same run.
#[derive(Clone, Default)]
pub(crate) struct ReconcileProgress(Arc<Gauges>);

#[derive(Default)]
struct Gauges {
    stage: Mutex<Stage>,
    cells: AtomicU64,
    /// Zero while it is unknown.
    expected: AtomicU64,
    bytes: AtomicU64,
}

impl ReconcileProgress {
    pub(crate) fn stage(&self) -> Stage {
        *lock(&self.0.stage)
    }

    pub(crate) fn cells_read(&self) -> u64 {
        self.0.cells.load(Relaxed)
    }

    pub(crate) fn cells_expected(&self) -> Option<u64> {
        Some(self.0.expected.load(Relaxed)).filter(|cells| *cells > 0)
    }

    pub(crate) fn bytes_read(&self) -> u64 {
        self.0.bytes.load(Relaxed)
    }

    pub(crate) fn enter(&self, stage: Stage) {
        *lock(&self.0.stage) = stage;
    }

    pub(crate) fn add(&self, cells: usize, bytes: usize) {
        self.0.cells.fetch_add(cells as u64, Relaxed);
        self.0.bytes.fetch_add(bytes as u64, Relaxed);
    }

    /// Says how many cells are still to be read, if that is known.
    pub(crate) fn expect(&self, more: Option<u64>) {
        let all = more.map_or(0, |more| self.cells_read() + more);
        self.0.expected.store(all, Relaxed);
    }
}
