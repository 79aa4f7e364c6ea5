//! Parquet, CSV, JSON Lines, Delta and Iceberg as tables: datasets that stand still and are read in parts.

mod bounds;
mod csv_file;
mod dataset;
mod delta;
mod evolve;
mod files;
pub(crate) mod iceberg;
mod json_file;
mod parquet_file;
mod runtime;
mod spool;
mod sql;
mod storage;
mod text;

pub(crate) use bounds::Bounds;
pub(crate) use dataset::{
    BATCH_ROWS, Batches, Catalog, Dataset, Endpoint, Entry, not_found, stopped, unreadable,
};
pub(crate) use evolve::conform;
pub(crate) use files::{FileOptions, ParquetSet, files_of, folder, locate, open, takes_in};
pub(crate) use parquet_file::ParquetFile;
pub(crate) use runtime::{blocking, stoppable};
pub(crate) use sql::{Computed, Filter, is_row_by_row, query};
pub(crate) use storage::{Location, Object, Properties, Stores};
