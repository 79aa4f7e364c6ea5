//! A driver's database, which is open for as long as it has a connection.

use std::sync::{Arc, Mutex, MutexGuard};

use adbc_core::Driver as _;
use adbc_driver_manager::ManagedDatabase;

use super::errors::{Classify, translate};
use super::{Connection, Driver};
use crate::model::{Result, lock};
use crate::secret::Secret;

/// Where connections come from. DuckDB allows a process only one instance of a file, so they share it.
#[derive(Clone)]
pub(crate) struct DriverDatabase(Arc<Shared>);

struct Shared {
    driver: Driver,
    classify: Classify,
    opened: Mutex<Option<Arc<Opened>>>,
}

pub(super) struct Opened {
    pub database: ManagedDatabase,
    options: Vec<(String, Secret)>,
}

/// What a connection is made with.
#[derive(Default)]
pub(crate) struct Login {
    /// The driver's database options, in order.
    pub options: Vec<(String, Secret)>,
    /// Statements that run before any other.
    pub setup: Vec<String>,
    /// The driver's statement options, for each query.
    pub query_options: &'static [(&'static str, &'static str)],
}

impl Login {
    #[must_use]
    pub(crate) fn option(mut self, name: &str, value: &str) -> Self {
        self.options.push((name.to_owned(), value.into()));
        self
    }
}

impl DriverDatabase {
    /// Loads and opens nothing yet. `classify` knows the engine's errors by their text.
    pub(crate) fn new(driver: Driver, classify: Classify) -> Self {
        Self(Arc::new(Shared {
            driver,
            classify,
            opened: Mutex::default(),
        }))
    }

    pub(crate) async fn connect(&self, login: Login) -> Result<Connection> {
        let mut connection = Connection::open(self.clone(), login.options, self.0.classify).await?;
        connection.query_options = login.query_options;
        for statement in &login.setup {
            connection.execute(statement).await?;
        }
        Ok(connection)
    }

    /// Blocks. The database is opened anew if the options have changed, as with a rotated password.
    pub(super) fn acquire(&self, options: Vec<(String, Secret)>) -> Result<Arc<Opened>> {
        let mut driver = self.0.driver.load()?;
        let mut current = self.current();
        let is_same = |opened: &&Arc<Opened>| opened.options == options;
        if let Some(opened) = current.as_ref().filter(is_same) {
            return Ok(Arc::clone(opened));
        }
        let database = driver
            .new_database_with_opts(
                (options.iter()).map(|(name, value)| (name.as_str().into(), value.expose().into())),
            )
            .map_err(|error| translate(error, self.0.classify))?;
        Ok(Arc::clone(
            current.insert(Arc::new(Opened { database, options })),
        ))
    }

    /// Blocks. The last user closes the database, under the lock so that none is opened beside it.
    pub(super) fn release(&self, opened: Arc<Opened>) {
        let mut current = self.current();
        drop(opened);
        current.take_if(|opened| Arc::strong_count(opened) == 1);
    }

    fn current(&self) -> MutexGuard<'_, Option<Arc<Opened>>> {
        lock(&self.0.opened)
    }
}
