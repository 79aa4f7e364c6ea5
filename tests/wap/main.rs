//! Iceberg tables and write-audit-publish, through the binary. PyIceberg stages, and reads back.

#[path = "../common/mod.rs"]
mod common;
#[allow(
    dead_code,
    unused_imports,
    reason = "it is the monitor's, and only a part is used"
)]
#[path = "../monitor/support/mod.rs"]
mod support;

mod catalogs;
mod checks;
mod configuration;
mod daemon;
mod expiry;
mod faults;
mod fixture;
mod heavy;
mod holding;
mod publishing;
mod reading;
mod running;
