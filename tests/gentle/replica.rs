//! `max_replica_lag`, on a real standby whose replay is paused.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use rowdrift::{Database, Outcome};
use tempfile::TempDir;

use crate::common::{Engine, server_setting};
use crate::{diff, eventually, pair};

const NOBODY: u32 = 65534;

/// A primary and its standby, each listening on a socket in one folder. They are not the shared
/// test server, whose backup would hold every other test's data.
struct Cluster(TempDir);

impl Cluster {
    fn tool(&self, name: &str, words: &[&str]) -> std::process::Output {
        let mut command =
            Command::new(Path::new(&server_setting("ROWDRIFT_TEST_POSTGRES_BIN")).join(name));
        // PostgreSQL refuses to run as root.
        if self.0.path().metadata().unwrap().uid() == NOBODY {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
            .args(words)
            .current_dir(self.0.path())
            .env("PGHOST", self.0.path())
            .env("PGUSER", "postgres")
            .output()
            .unwrap()
    }

    fn run(&self, name: &str, words: &[&str]) -> String {
        let done = self.tool(name, words);
        assert!(
            done.status.success(),
            "{name}: {}",
            String::from_utf8_lossy(&done.stderr)
        );
        String::from_utf8(done.stdout).unwrap().trim().to_owned()
    }

    fn start() -> Self {
        let cluster = Self(TempDir::new().unwrap());
        if cluster.0.path().metadata().unwrap().uid() == 0 {
            std::os::unix::fs::chown(cluster.0.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let start = |folder, port| {
            let options = format!(
                "-p {port} -k {} -c listen_addresses= -c fsync=off",
                cluster.0.path().display()
            );
            cluster.run(
                "pg_ctl",
                &["start", "-D", folder, "-l", "log", "-o", &options],
            );
        };
        cluster.run(
            "initdb",
            &[
                "-A",
                "trust",
                "-U",
                "postgres",
                "--no-sync",
                "--no-locale",
                "primary",
            ],
        );
        start("primary", 1);
        cluster.run(
            "pg_basebackup",
            &["-p", "1", "-D", "standby", "-R", "-c", "fast", "--no-sync"],
        );
        start("standby", 2);
        cluster
    }

    fn sql(&self, port: &str, sql: &str) -> String {
        self.run("psql", &["-XAt", "-p", port, "-c", sql])
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for folder in ["standby", "primary"] {
            self.tool("pg_ctl", &["stop", "-D", folder, "-m", "immediate"]);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_comparison_waits_for_a_lagging_standby() {
    let cluster = Cluster::start();
    cluster.sql("1", "create table a (id int primary key); create table b (like a including all); insert into a values (1)");
    eventually("the tables arrive", || {
        cluster.sql("2", "select to_regclass('b')") == "b"
    })
    .await;
    cluster.sql("2", "select pg_wal_replay_pause()");
    eventually("replay pauses", || {
        cluster.sql("2", "select pg_get_wal_replay_pause_state()") == "paused"
    })
    .await;
    cluster.sql("1", "insert into b values (1)");
    eventually("the standby lags", || {
        cluster.sql(
            "2",
            "select pg_last_wal_receive_lsn() > pg_last_wal_replay_lsn()",
        ) == "t"
    })
    .await;

    let url = format!(
        "postgres://postgres@/postgres?host={}&port=2",
        cluster.0.path().display()
    );
    assert_eq!(
        diff(&Database::new(&url).unwrap())
            .run()
            .await
            .unwrap()
            .outcome,
        Outcome::Different
    );
    let patient = Database::builder(&url)
        .max_replica_lag(Duration::from_millis(1))
        .build()
        .unwrap();
    let mut waiting = std::pin::pin!(diff(&patient).start().finish());
    assert!(
        tokio::time::timeout(Duration::from_secs(2), &mut waiting)
            .await
            .is_err()
    );
    cluster.sql("2", "select pg_wal_replay_resume()");
    assert_eq!(waiting.await.unwrap().outcome, Outcome::Equal);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and MySQL"]
async fn a_server_that_is_no_replica_does_not_lag() {
    for engine in [Engine::Postgres, Engine::Mysql] {
        let scratch = pair(engine, "int primary key", 10);
        let database = Database::builder(scratch.url())
            .max_replica_lag(Duration::ZERO)
            .build()
            .unwrap();
        assert_eq!(diff(&database).run().await.unwrap().rows.changed, 1);
    }
}
