//! `rowdrift reconcile`, through the binary.

#[path = "../common/mod.rs"]
mod common;
mod duckdb;
mod fixture;
mod flags;
mod naive;
mod outputs;
mod properties;
mod running;
mod shapes;
mod table;
