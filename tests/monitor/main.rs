//! The daemon and its commands, tested through the binary.

#[path = "../common/mod.rs"]
mod common;
mod support;

mod alerts;
mod causes;
mod change_log;
mod clock;
mod commands;
mod databases;
mod faults;
mod following;
mod in_flight;
mod on_call;
mod reload;
mod replication;
mod resuming;
mod running;
mod state;
mod upgrade;
