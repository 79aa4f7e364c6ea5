//! What `diff` and `reconcile` share: the options, which cells are compared, and the counts of a report.

mod columns;
mod external_sort;
mod options;
mod row_layout;
mod row_pair;
mod totals;

pub(crate) use external_sort::{Keyed, Sorted, Sorter, disk_error};
pub(crate) use options::{Conflict, Options};
pub(crate) use row_layout::{RowLayout, not_compared};
pub(crate) use row_pair::RowPair;
pub(crate) use totals::Totals;
