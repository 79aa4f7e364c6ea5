//! Tells you whether two copies of a table still agree.
//!
//! Name two tables, in the same database or in different engines, and run a [`Diff`]:
//!
//! ```no_run
//! use rowdrift::{Database, Diff};
//!
//! # async fn example() -> rowdrift::Result<()> {
//! let shop = Database::new("postgres://reader@localhost/shop")?;
//! let copy = Database::new("mysql://reader@localhost/shop")?;
//! let mut run = Diff::new(shop.table("orders"), copy.table("orders")).start();
//! while let Some(difference) = run.next().await {
//!     println!("{} {:?} {:?}", difference.kind, difference.key, difference.columns);
//! }
//! println!("{}", run.finish().await?.outcome);
//! # Ok(())
//! # }
//! ```
//!
//! [`Diff::run`] returns the [`Report`] alone. Both need a Tokio runtime.
// A smaller build leaves shared code unused. The full one finds what nothing uses.
#![cfg_attr(
    not(all(feature = "lake", feature = "warehouses")),
    allow(dead_code, unused_imports)
)]

mod alert;
#[cfg(any(feature = "lake", feature = "warehouses"))]
mod arrow;
mod changes;
#[doc(hidden)]
pub mod cli;
mod compare;
mod config;
mod connect;
mod diagnose;
mod diff;
mod discover;
#[cfg(feature = "lake")]
mod lake;
mod model;
mod monitor;
#[cfg(test)]
mod properties;
#[cfg(feature = "lake")]
mod reconcile;
mod repair;
mod secret;
mod store;
mod text;
mod verdict;
mod wap;
mod web;
mod wire;

pub use connect::{Database, DatabaseBuilder, Table};
pub use diff::{Diff, ExplainedQuery, Progress, Run};
pub use model::{
    Algorithm, Cause, CauseKind, Cells, ColumnCounts, Cost, Difference, Error, ErrorKind, Kind,
    Normalization, Outcome, Report, Result, RetypedColumn, RowCounts, Tolerance, Window, parse_age,
};
