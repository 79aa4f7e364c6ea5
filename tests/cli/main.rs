//! `rowdrift diff` and the library, as their users meet them. SQLite serves wherever it can.

mod arguments;
mod causes;
#[path = "../common/mod.rs"]
mod common;
mod conf;
mod connections;
mod copies;
mod databases;
mod fixture;
mod library;
mod output;
mod parity;
mod passwords;
mod refusals;
mod repair;
mod reports;
#[cfg(unix)]
mod running;
#[cfg(target_os = "linux")]
mod terminal;
mod writes;
