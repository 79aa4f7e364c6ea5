//! What `diff` and `reconcile` share: the options, which cells are compared, and the counts of a report.

mod columns;
mod external_sort;
#[cfg(feature = "lake")]
mod latest;
mod notes;
mod optional;
mod options;
mod row_layout;
mod row_pair;
mod shelf;
mod spelling;
mod studies;
mod totals;

use external_sort::disk_error;

pub(crate) use external_sort::{Keyed, Sorted, Sorter};
pub(crate) use options::{Conflict, Options};
pub(crate) use row_layout::RowLayout;
pub(crate) use row_pair::RowPair;
pub(crate) use shelf::{Shelf, SpillFile};
pub(crate) use studies::Studies;
pub(crate) use totals::Totals;
#[cfg(feature = "lake")]
pub(crate) use {latest::Latest, notes::not_compared};
