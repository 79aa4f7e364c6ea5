//! Scratch databases and the binary under test. `scripts/test-servers` starts the servers.
//!
//! Everything here blocks, and may be called from plain and from async tests alike.

#![allow(
    dead_code,
    unused_imports,
    reason = "each test binary uses its own part of this module"
)]

mod own;
mod ran;

use std::{fmt, path::PathBuf, process::Command, sync::LazyLock};

use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, Row,
    mysql::{MySqlConnectOptions, MySqlSslMode},
    postgres::{PgConnectOptions, PgSslMode},
    sqlite::SqliteConnectOptions,
};
use tempfile::TempDir;
use tokio::runtime::Runtime;

pub use own::{Yard, free_port};
pub use ran::{Ran, assert_holds};

/// The path of the `rowdrift` binary.
pub const BINARY: &str = env!("CARGO_BIN_EXE_rowdrift");

/// The binary, untouched by the log and colour settings of whoever runs the tests.
pub fn rowdrift() -> Command {
    let mut command = Command::new(BINARY);
    for name in ["RUST_LOG", "ROWDRIFT_LOG", "CLICOLOR_FORCE", "PGPASSWORD"] {
        command.env_remove(name);
    }
    command
}

/// A variable that `scripts/test-servers` exports. A test that needs a server fails without one.
pub fn server_setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| {
        panic!("{name} is not set: use `scripts/test-servers run cargo test -- --include-ignored`")
    })
}

/// The folder into which `scripts/test-tools PACKAGE` installed. A test that needs it fails without it.
pub fn tool_folder(package: &str) -> PathBuf {
    let default = concat!(env!("CARGO_MANIFEST_DIR"), "/target/tools");
    let tools = std::env::var_os("ROWDRIFT_TEST_TOOLS").unwrap_or(default.into());
    let folder = PathBuf::from(tools).join(package);
    assert!(folder.is_dir(), "run `scripts/test-tools {package}`");
    std::path::absolute(folder).unwrap()
}

/// A program in a [`tool_folder`].
pub fn tool(package: &str, program: &str) -> PathBuf {
    let path = tool_folder(package).join("bin").join(program);
    assert!(path.exists(), "run `scripts/test-tools {package}`");
    path
}

/// Runs a future on a thread of its own, so that the caller may be inside a runtime or not.
pub fn block_on<T: Send>(future: impl Future<Output = T> + Send) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    std::thread::scope(|scope| scope.spawn(|| RUNTIME.block_on(future)).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// A kind of database. `Mysql` is whichever of MySQL and MariaDB was started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    Postgres,
    Mysql,
    Sqlite,
}

impl Engine {
    pub const ALL: [Self; 3] = [Self::Postgres, Self::Mysql, Self::Sqlite];

    pub fn needs_server(self) -> bool {
        self != Self::Sqlite
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Postgres => "postgres",
            Self::Mysql => "mysql",
            Self::Sqlite => "sqlite",
        })
    }
}

/// A new, empty database, which is dropped with this value.
pub struct Scratch {
    engine: Engine,
    /// Its server's URL, if it has one.
    server: String,
    name: String,
    url: String,
    _folder: Option<TempDir>,
}

impl Scratch {
    pub fn new(engine: Engine) -> Self {
        let server = engine.needs_server().then(|| server_url(engine));
        Self::on(engine, server.unwrap_or_default())
    }

    /// On a server of the test's own.
    pub fn on(engine: Engine, server: String) -> Self {
        let name = format!("scratch_{:016x}", fastrand::u64(..));
        let mut folder = None;
        let url = if engine.needs_server() {
            let options = match engine {
                Engine::Mysql => " character set utf8mb4",
                _ => "",
            };
            administer(engine, &server, &format!("create database {name}{options}")).unwrap();
            format!("{server}/{name}")
        } else {
            let path = folder.insert(TempDir::new().unwrap()).path();
            let path = path.join(format!("{name}.db"));
            std::fs::File::create(&path).unwrap();
            format!("sqlite://{}", path.display())
        };
        Self {
            engine,
            server,
            name,
            url,
            _folder: folder,
        }
    }

    /// A new database that `sql` has filled.
    #[track_caller]
    pub fn with(engine: Engine, sql: &str) -> Self {
        let scratch = Self::new(engine);
        scratch.execute(sql);
        scratch
    }

    pub fn engine(&self) -> Engine {
        self.engine
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// The URL of this PostgreSQL database behind PgBouncer in transaction mode.
    pub fn pgbouncer_url(&self) -> String {
        assert_eq!(self.engine, Engine::Postgres);
        let pooler = server_setting("ROWDRIFT_TEST_PGBOUNCER_URL");
        format!("{pooler}/{}", self.name)
    }

    /// Runs statements, separated by semicolons, in one new session.
    #[track_caller]
    pub fn execute(&self, sql: &str) {
        self.rows(sql);
    }

    pub fn try_execute(&self, sql: &str) -> sqlx::Result<()> {
        block_on(fetch(self.engine, &self.url, sql)).map(drop)
    }

    /// The rows of a query, each cell in the engine's own text form.
    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<Vec<Option<String>>> {
        match block_on(fetch(self.engine, &self.url, sql)) {
            Ok(rows) => rows,
            Err(error) => panic!("{}: {error}\nin: {sql:.2000}", self.engine),
        }
    }

    /// The first cell of a query, which must exist and not be NULL.
    #[track_caller]
    pub fn value(&self, sql: &str) -> String {
        let cell = self.rows(sql).into_iter().flatten().next().flatten();
        cell.unwrap_or_else(|| panic!("no value from: {sql}"))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let sql = match self.engine {
            Engine::Postgres => format!("drop database {} with (force)", self.name),
            Engine::Mysql => format!("drop database {}", self.name),
            Engine::Sqlite => return,
        };
        if let Err(error) = administer(self.engine, &self.server, &sql) {
            eprintln!("could not drop {}: {error}", self.name);
        }
    }
}

fn server_url(engine: Engine) -> String {
    server_setting(&format!("ROWDRIFT_TEST_{engine}_URL").to_uppercase())
}

fn administer(engine: Engine, server: &str, sql: &str) -> sqlx::Result<()> {
    let database = match engine {
        Engine::Postgres => "/postgres",
        _ => "",
    };
    block_on(fetch(engine, &format!("{server}{database}"), sql)).map(drop)
}

async fn fetch(engine: Engine, url: &str, sql: &str) -> sqlx::Result<Vec<Vec<Option<String>>>> {
    // sqlx's three connection types share no trait that covers all of this.
    macro_rules! fetch_with {
        ($options:expr) => {{
            let mut connection = $options.connect().await?;
            let query = sqlx::raw_sql(AssertSqlSafe(sql.to_owned()));
            let rows = query.fetch_all(&mut connection).await;
            connection.close().await.ok();
            rows?
                .iter()
                .map(|row| (0..row.len()).map(|i| row.try_get_unchecked(i)).collect())
                .collect()
        }};
    }
    match engine {
        Engine::Postgres => {
            let options: PgConnectOptions = url.parse()?;
            fetch_with!(options.ssl_mode(PgSslMode::Disable))
        }
        Engine::Mysql => {
            let options: MySqlConnectOptions = url.parse()?;
            let options = options.ssl_mode(MySqlSslMode::Disabled);
            fetch_with!(options.pipes_as_concat(false))
        }
        Engine::Sqlite => fetch_with!(url.parse::<SqliteConnectOptions>()?),
    }
}
