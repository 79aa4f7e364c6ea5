//! The comparison of two tables. It knows no engine by name.
//!
//! A run makes a [`plan`], [`split`]s the tables into chunks, [`search`]es each for suspects, and reads
//! again what is in doubt before it counts ([`confirm`]).

mod bookmark;
mod builder;
mod confirm;
mod explain;
mod log;
mod materialize;
mod plan;
mod reader;
mod run;
mod search;
mod split;
mod study;
mod suspect;
#[cfg(test)]
mod tests;
mod window;

pub use crate::connect::ExplainedQuery;
pub use builder::Diff;
pub use run::{Progress, Run};

pub(crate) use bookmark::Bookmark;
pub(crate) use builder::{Purpose, YoungRows};
pub(crate) use confirm::finding::Finding;
pub(crate) use confirm::lookout::Lookout;
pub(crate) use confirm::lookup::Rereader;
pub(crate) use materialize::Materialize;
pub(crate) use plan::{Inspection, Plan};
pub(crate) use reader::Reader;
pub(crate) use run::Event;
pub(crate) use search::QuietRuns;
pub(crate) use suspect::Loose;
