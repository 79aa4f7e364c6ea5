//! Parquet, CSV and Iceberg as tables, and the columnar reconcile.

pub(crate) mod iceberg;
pub(crate) mod reconcile;
