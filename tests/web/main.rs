//! The status pages and the JSON API, tested through the binary.

#[path = "../common/mod.rs"]
mod common;
#[allow(
    dead_code,
    unused_imports,
    reason = "the daemon's own tests use the rest"
)]
#[path = "../monitor/support/mod.rs"]
mod support;

mod access;
mod acting;
mod api;
mod browser;
mod chromium;
mod http;
mod limits;
mod pages;
mod repair;

/// A pair's name with all that means something in a URL, in HTML or to a shell.
const ODD_NAME: &str = r#"a "b" <i>&c?d#e%41+é\"#;
const ODD_PATH: &str = "a%20%22b%22%20%3Ci%3E%26c%3Fd%23e%2541%2B%C3%A9%5C";

fn odd_pair(table: &str, settings: &str) -> String {
    support::pair(&format!("'{ODD_NAME}'"), table, settings)
}
