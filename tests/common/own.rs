//! Servers of a test's own, for what would disturb the shared ones.

use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use tempfile::TempDir;

use super::{Ran, server_setting};

const NOBODY: u32 = 65534;

/// A folder in which servers run. As root that is done as `nobody`, since PostgreSQL refuses otherwise.
pub struct Yard {
    folder: TempDir,
    clusters: Vec<String>,
    children: Vec<Child>,
}

impl Yard {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        if folder.path().metadata().unwrap().uid() == 0 {
            std::os::unix::fs::chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let (clusters, children) = Default::default();
        Self {
            folder,
            clusters,
            children,
        }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    fn shell(&self, script: &str) -> Command {
        let mut command = Command::new("bash");
        if self.path().metadata().unwrap().uid() == NOBODY {
            command.uid(NOBODY).gid(NOBODY);
        }
        let [postgres, mysql] =
            ["ROWDRIFT_TEST_POSTGRES_BIN", "ROWDRIFT_TEST_MYSQL_BIN"].map(server_setting);
        let path = format!("{postgres}:{mysql}:{}", std::env::var("PATH").unwrap());
        command.args(["-ec", script]).current_dir(self.path());
        command.env("PATH", path).env("HOME", self.path());
        command.env("PGHOST", self.path()).env("PGUSER", "postgres");
        command
    }

    /// Runs a script here, with the servers' programs on its path.
    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        let ran = Ran::of(&mut self.shell(script)).exits(0);
        ran.stdout.trim().to_owned()
    }

    /// Makes a cluster in the folder `name`, unless one is there, and returns the port on which it has started.
    pub fn postgres(&mut self, name: &str) -> u16 {
        let port = free_port();
        self.clusters.push(name.to_owned());
        self.run(&format!(
            "[ -d {name} ] || initdb -A trust -U postgres --no-sync --no-locale -E UTF8 {name}
             pg_ctl start -D {name} -l {name}.log -o \"-p {port} -k $PWD -c listen_addresses=127.0.0.1 -c fsync=off\""
        ));
        port
    }

    #[track_caller]
    pub fn psql(&self, port: u16, sql: &str) -> String {
        self.run(&format!(
            "psql -XAtq -v ON_ERROR_STOP=1 -p {port} <<'SQL'\n{sql}\nSQL"
        ))
    }

    /// Starts MariaDB or MySQL with the user `root`, and returns its port.
    pub fn mysql(&mut self, options: &str) -> u16 {
        let port = free_port();
        let script = format!(
            "own=\"--no-defaults --datadir=$PWD/mysql --tmpdir=$PWD --loose-innodb-log-file-size=4M\"
             if server=$(command -v \"$ROWDRIFT_TEST_MYSQL_BIN/mariadbd\"); then
               mariadb-install-db $own --auth-root-authentication-method=normal --skip-test-db
             else server='mysqld'; mysqld $own --initialize-insecure; own+=' --mysqlx=OFF'; fi
             exec $server $own --bind-address=127.0.0.1 --port={port} --socket=$PWD/mysql.sock {options}"
        );
        let mut server = self.shell(&script);
        let mut server = server
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert_eq!(server.try_wait().unwrap(), None, "the server has ended");
            std::thread::sleep(Duration::from_millis(50));
        }
        self.children.push(server);
        port
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.path().join(name)
    }
}

impl Drop for Yard {
    fn drop(&mut self) {
        for name in &self.clusters {
            self.shell(&format!("pg_ctl stop -D {name} -m immediate"))
                .output()
                .ok();
        }
        for child in &mut self.children {
            child.kill().and_then(|()| child.wait()).ok();
        }
    }
}

/// One on which nothing listens. It is below the range from which outgoing connections get theirs.
pub fn free_port() -> u16 {
    let ports = std::iter::repeat_with(|| fastrand::u16(12_000..20_000));
    let mut free = ports.filter(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok());
    free.next().unwrap()
}
