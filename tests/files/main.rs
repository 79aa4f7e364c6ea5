//! Parquet, CSV and JSON Lines files and Delta tables as connections, tested through the binary.

#[path = "../common/mod.rs"]
mod common;
#[allow(dead_code, unused_imports, reason = "only the daemon is needed here")]
#[path = "../monitor/support/mod.rs"]
mod monitor;

mod commands;
mod csv;
mod damage;
mod delta;
mod dumps;
mod exports;
mod filters;
mod folders;
mod footers;
mod heavy;
mod json;
mod notations;
mod pruning;
mod reshaped;
mod site;
mod stores;
mod writers;
mod zones;
