//! What is shipped beside the binary, and the commands that set it up.

#[path = "../common/mod.rs"]
mod common;
#[allow(
    dead_code,
    unused_imports,
    reason = "it is the monitor's, and only a part is used"
)]
#[path = "../monitor/support/mod.rs"]
mod support;

mod chart;
mod compatibility;
mod configuration;
mod heavy;
mod init;
mod layout;
mod observing;
mod security;
mod tools;
