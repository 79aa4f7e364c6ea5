//! What is particular to each warehouse. The suites of `tests/cases` check their answers.

mod adbc;
mod bigquery;
mod clickhouse;
#[path = "../common/mod.rs"]
mod common;
mod duckdb;
#[path = "../cases/hosts/mod.rs"]
mod hosts;
mod probe;
mod snowflake;
mod spark;
#[allow(dead_code, unused_imports, reason = "only the daemon is needed here")]
#[path = "../monitor/support/mod.rs"]
mod support;
mod trino;
