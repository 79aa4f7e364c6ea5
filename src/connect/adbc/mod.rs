//! ADBC drivers: libraries that are found at run time and answer in Arrow.

mod connection;
mod database;
mod driver;
mod errors;
mod python;
mod session;
mod shim;

pub(super) use connection::{Batches, Connection};
pub(super) use database::{DriverDatabase, Login};
pub(super) use driver::Driver;
pub(super) use session::AdbcSession;
