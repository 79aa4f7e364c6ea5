//! The comparison of two datasets, column by column and in bounded memory.
//!
//! Both ways to run it, [`local`] and on Spark, start from one [`plan`] and end in one [`report`].

mod gap;
mod local;
mod plan;
mod progress;
mod report;
mod retyped;
mod samples;
#[cfg(feature = "warehouses")]
mod spark;

use std::sync::Arc;

use chrono_tz::Tz;
use tokio_util::sync::CancellationToken;

pub(crate) use self::progress::{ReconcileProgress, Stage};

use self::plan::Plan;
use crate::compare::{Options, RowPair};
use crate::connect::SideOptions;
use crate::lake::{Dataset, stoppable};
use crate::model::{Difference, Error, Report, Result, Sides};

/// One side of a [`Reconcile`].
pub(crate) struct Input {
    pub dataset: Arc<dyn Dataset>,
    /// The zone of timestamps that carry none.
    pub zone: Tz,
    pub options: SideOptions,
}

/// Takes each differing row, in the order of the keys. An error ends the run.
pub(crate) type Listener<'a> = &'a mut dyn FnMut(&RowPair<'_>) -> Result<()>;

/// A comparison of two datasets, with the answer that [`crate::Diff`] would give.
pub(crate) struct Reconcile {
    plan: Plan,
    memory_limit: Option<u64>,
    progress: ReconcileProgress,
    #[cfg(feature = "warehouses")]
    cluster: Option<spark::Cluster>,
}

impl Reconcile {
    /// Pairs the columns. It heeds the settings for the key, the columns and their rules, the filter,
    /// the samples and the threads.
    pub(crate) async fn new(inputs: Sides<Input>, options: &Options) -> Result<Self> {
        let options = options.clone();
        Ok(Self {
            plan: stoppable(move |stop| Plan::new(&inputs, &options, stop)).await?,
            memory_limit: None,
            progress: ReconcileProgress::default(),
            #[cfg(feature = "warehouses")]
            cluster: None,
        })
    }

    /// The bytes past which it spills to disk. The default is half of what the process may use.
    pub(crate) fn memory_limit(self, memory_limit: Option<u64>) -> Self {
        Self {
            memory_limit,
            ..self
        }
    }

    pub(crate) fn progress(&self) -> ReconcileProgress {
        self.progress.clone()
    }

    /// What messages call the two datasets.
    pub(crate) fn labels(&self) -> Sides<String> {
        Sides::from_fn(|side| self.plan.readers[side].dataset.label().to_owned())
    }

    /// Whether a run starts work elsewhere, which it must be given the time to end.
    pub(crate) fn is_remote(&self) -> bool {
        #[cfg(feature = "warehouses")]
        if self.cluster.is_some() {
            return true;
        }
        false
    }

    /// The compared columns, key first.
    pub(crate) fn columns(&self) -> Vec<String> {
        self.plan.layout.names(0..self.plan.layout.compared_width)
    }

    pub(crate) fn key_width(&self) -> usize {
        self.plan.layout.key_width
    }

    /// A row that a listener was given, as a report shows it.
    pub(crate) fn difference(&self, row: &RowPair<'_>) -> Difference {
        row.difference(&self.plan.layout)
    }

    /// Blocks until there is a report. A listener costs a second read of the parts that differ.
    pub(crate) fn run(
        &self,
        stop: &CancellationToken,
        listener: Option<Listener<'_>>,
    ) -> Result<Report> {
        let screened = |error: Error| error.screened(self.plan.hides_errors);
        let layout = &self.plan.layout;
        let mut masking = listener.map(|listener| {
            move |row: &RowPair<'_>| {
                if layout.masked.is_empty() {
                    return listener(row);
                }
                let [source, target] =
                    [row.source, row.target].map(|it| Some(layout.shown_row(it?)));
                listener(&RowPair {
                    source: source.as_deref(),
                    target: target.as_deref(),
                    ..*row
                })
            }
        });
        let listener = masking.as_mut().map(|it| it as Listener<'_>);
        #[cfg(feature = "warehouses")]
        if let Some(cluster) = &self.cluster {
            return cluster
                .run(&self.plan, &self.progress, stop, listener)
                .map_err(screened);
        }
        local::run(
            &self.plan,
            self.memory_limit,
            &self.progress,
            stop,
            listener,
        )
        .map_err(screened)
    }
}
