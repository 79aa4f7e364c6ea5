//! Under `cfg(test)` chunks hold tens of rows and memory a few, so these small tables take the
//! paths that otherwise need millions: many chunks, slices, spills and rescans.

mod chunks;
mod costs;
mod faults;
#[cfg(feature = "lake")]
mod files;
mod rebuilt;
mod recheck;

use tempfile::TempDir;

use crate::connect::{Context, Database, Table};
use crate::model::Side;

/// A schema or file of its own.
struct Scratch {
    database: Database,
    schema: String,
    _folder: TempDir,
}

impl Scratch {
    async fn new(engine: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let server = |name| std::env::var(name).expect("the test servers are not running");
        let mut schema = format!("scratch_{:016x}", fastrand::u64(..));
        let url = match engine {
            "postgres" => server("ROWDRIFT_TEST_POSTGRES_URL"),
            "mysql" => server("ROWDRIFT_TEST_MYSQL_URL"),
            _ => {
                schema = "main".to_owned();
                std::fs::write(folder.path().join("t.db"), "").unwrap();
                format!("sqlite://{}/t.db", folder.path().display())
            }
        };
        let scratch = Self {
            database: Database::new(&url).unwrap(),
            schema,
            _folder: folder,
        };
        if engine != "sqlite" {
            scratch.execute("create schema {schema}").await;
        }
        scratch
    }

    async fn execute(&self, sql: &str) {
        let statements: Vec<String> = sql
            .split(';')
            .map(|statement| statement.replace("{schema}", &self.schema))
            .collect();
        let context = Context::new(Side::Source, None);
        self.database
            .connector()
            .sql("writing")
            .unwrap()
            .write(&context, &statements)
            .await
            .unwrap();
    }

    fn table(&self, name: &str) -> Table {
        self.database.table(format!("{}.{name}", self.schema))
    }

    async fn remove(self) {
        match self.database.engine().name {
            "PostgreSQL" => self.execute("drop schema {schema} cascade").await,
            "MySQL" => self.execute("drop schema {schema}").await,
            _ => {}
        }
        self.database.close().await;
    }
}
