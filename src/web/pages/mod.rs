//! The status pages. They are drawn on the server, and work without their one small script.
//!
//! `layout` is the frame of every page, and `parts` what pages are built from. Maud escapes whatever is spliced
//! in, and `text::line` shows the characters that would hide or reorder it.

mod audits;
mod chart;
mod differences;
mod layout;
mod messages;
mod overview;
mod pair;
mod parts;
mod pipeline;
mod runs;
mod summary;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub(super) use audits::audit;
pub(super) use messages::{problem, root_of, sign_in};
pub(super) use overview::overview;
pub(super) use pair::pair;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// A pair's page, from the root.
pub(super) fn path_of(pair: &str) -> String {
    format!("pairs/{}", utf8_percent_encode(pair, RESERVED))
}

pub(super) fn path_of_audit(audit: &str) -> String {
    format!("audits/{}", utf8_percent_encode(audit, RESERVED))
}

/// The query string of a link to the same page. Empty values are left out.
fn link_with(parameters: &[(&str, &str)]) -> String {
    let given = parameters.iter().filter(|(_, value)| !value.is_empty());
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    format!("?{}", query.extend_pairs(given).finish())
}
