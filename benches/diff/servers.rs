//! The throwaway servers, and the database on each that holds the benchmark's tables.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use url::Url;

const DATABASE: &str = "rowdrift_bench";

#[derive(Clone)]
pub struct Servers {
    pub postgres: String,
    pub mariadb: String,
    postgres_bin: PathBuf,
}

impl Servers {
    pub fn from_environment() -> Result<Self> {
        let setting = |name| {
            std::env::var(name).with_context(|| format!("{name} is not set; run scripts/benchmark"))
        };
        let (postgres, mariadb) = (
            setting("ROWDRIFT_TEST_POSTGRES_URL")?,
            setting("ROWDRIFT_TEST_MYSQL_URL")?,
        );
        let bare = Self {
            postgres: format!("{postgres}/postgres"),
            mariadb,
            postgres_bin: setting("ROWDRIFT_TEST_POSTGRES_BIN")?.into(),
        };
        bare.on_mariadb(&format!(
            "create database if not exists {DATABASE} character set utf8mb4"
        ))?;
        Ok(Self {
            mariadb: format!("{}/{DATABASE}", bare.mariadb),
            ..bare.with_database(DATABASE)?
        })
    }

    /// The same servers with another PostgreSQL database, which is made if it is not there.
    pub fn with_database(&self, name: &str) -> Result<Self> {
        let exists = format!("select 1 from pg_database where datname = '{name}'");
        if self.on_postgres(&exists)?.is_empty() {
            self.on_postgres(&format!("create database {name}"))?;
        }
        Ok(Self {
            postgres: Url::parse(&self.postgres)?.join(name)?.into(),
            ..self.clone()
        })
    }

    pub fn postgres_tool(&self, name: &str) -> Command {
        Command::new(self.postgres_bin.join(name))
    }

    /// Runs each statement by itself, and returns what they print.
    pub fn on_postgres(&self, statements: &str) -> Result<String> {
        let mut psql = self.postgres_tool("psql");
        psql.args(["-XAtq", "-v", "ON_ERROR_STOP=1", &self.postgres]);
        output(
            psql.args(
                statements
                    .split(';')
                    .flat_map(|statement| ["-c", statement]),
            ),
        )
    }

    pub fn on_mariadb(&self, statements: &str) -> Result<String> {
        let url = Url::parse(&self.mariadb)?;
        let port = format!("-P{}", url.port().context("the MariaDB URL has no port")?);
        let mut client = Command::new("mariadb");
        client.args([
            "--no-defaults",
            "-N",
            "-h127.0.0.1",
            &port,
            "-uroot",
            "-e",
            statements,
        ]);
        output(client.args(url.path().strip_prefix('/')))
    }
}

/// What a command prints, if it succeeds.
pub fn output(command: &mut Command) -> Result<String> {
    let done = command
        .output()
        .with_context(|| format!("cannot run {:?}", command.get_program()))?;
    ensure!(
        done.status.success(),
        "{:?} failed: {}",
        command.get_program(),
        String::from_utf8_lossy(&done.stderr)
    );
    Ok(String::from_utf8(done.stdout)?)
}
