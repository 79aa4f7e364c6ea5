//! Reading tables: the [`Connector`] trait, and a folder per engine.

#[cfg(feature = "warehouses")]
mod adbc;
mod address;
mod checksum;
mod connector;
mod context;
mod database;
mod engine;
pub(crate) mod engines;
mod feed;
#[cfg(feature = "lake")]
mod lake;
mod listing;
mod local;
mod retry;
mod scan;
mod side;
mod sink;
mod sql;
mod structure;
#[cfg(feature = "warehouses")]
mod warehouse;

pub use context::ExplainedQuery;
pub use database::{Database, DatabaseBuilder, Table};

pub(crate) use address::Secrets;
pub(crate) use address::postgres_server;
pub(crate) use checksum::{
    Bucket, Concatenation, Form, Grouping, HashFunction, Hashing, KeyHashes, Spelling,
};
pub(crate) use connector::{Connector, Estimate, Index, Mark, Relation, RowStats, TableInfo};
pub(crate) use context::{Context, QueryGate, RunSlot, Usage};
pub(crate) use engine::Engine;
pub(crate) use feed::{Changes, Feed, Followed, KeySet, Lack};
pub(crate) use listing::{TableKind, TableName};
pub(crate) use retry::restarting;
pub(crate) use scan::{Between, Field, KeyRange, Lookup, Scan, Selection, Slice, Written};
pub(crate) use side::SideOptions;
pub(crate) use sink::{Batches, RowSink};
pub(crate) use sql::{Cell, Edits, Grade, Memory, SqlConnector, Trial};
pub(crate) use structure::{
    Counter, Deferral, ForeignKey, Grammar, Key, Partition, Position, Reference, Structure, Term,
    Terms, Ties,
};

use address::Address;
#[cfg(feature = "warehouses")]
use connector::Partitioning;
use connector::Storage;
use database::ConnectionSettings;
use engine::UrlForm;
use retry::Backoff;
