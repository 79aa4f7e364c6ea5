//! A folder for each engine.

#[cfg(feature = "warehouses")]
pub(crate) mod adbc;
#[cfg(feature = "warehouses")]
pub(crate) mod clickhouse;
#[cfg(feature = "warehouses")]
pub(crate) mod duckdb;
pub(crate) mod mysql;
pub(crate) mod postgres;
#[cfg(feature = "warehouses")]
pub(crate) mod snowflake;
#[cfg(feature = "warehouses")]
pub(crate) mod spark;
pub(crate) mod sqlite;
#[cfg(feature = "warehouses")]
pub(crate) mod trino;
