//! The status pages. They are drawn on the server, and work without their one small script.
//!
//! `layout` is the frame of every page, `view` what its address asks for, and `parts` what pages are built from.
//! Maud escapes whatever is spliced in, and `text::line` shows the characters that would hide or reorder it.

mod audits;
mod chart;
mod databases;
mod decisions;
mod differences;
mod holds;
mod layout;
mod messages;
mod overview;
mod pair;
mod parts;
mod past;
mod pipeline;
mod run;
mod runs;
mod search;
mod summary;
mod values;
mod view;

pub(super) use audits::audit;
pub(super) use messages::{problem, root_of, sign_in};
pub(super) use overview::overview;
pub(super) use pair::pair;
pub(super) use run::run;
