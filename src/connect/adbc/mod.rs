//! ADBC drivers: libraries that are found at run time and answer in Arrow.

mod connection;
mod driver;
mod errors;
mod python;
mod secrets;
mod session;
mod shim;
mod source;

pub(super) use connection::{Batches, Connection};
pub(super) use driver::Driver;
pub(super) use secrets::address;
pub(super) use session::AdbcSession;
pub(super) use source::{DriverDatabase, Login};
