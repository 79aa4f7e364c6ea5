//! One side of a comparison under fault: a table, an account that reads it, and a proxy in between.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use super::eventually;
use super::proxy::Proxy;
use super::server::Server;
use crate::connect::{Database, Table};
use crate::model::{Kind, Report};

pub const KEYS: [&str; 3] = ["int primary key", "varchar(9) primary key", "int"];

/// What faults are done to.
#[derive(Clone)]
pub struct Account {
    pub server: Arc<Server>,
    /// Also the name of its schema, which holds the table `t`.
    pub name: String,
}

pub struct Site {
    pub account: Account,
    pub proxy: Proxy,
    pub database: Database,
}

/// Of rows 1 to 300, the target lacks every 50th and has another `v` in every 7th.
#[track_caller]
pub fn assert_right(report: &Report) {
    let rows = &report.rows;
    let counts = [rows.unchanged, rows.changed, rows.missing, rows.extra];
    assert_eq!(counts, [252, 42, 6, 0]);
    for difference in &report.differences {
        let id: u32 = difference.key[0].as_ref().unwrap().parse().unwrap();
        let step = if difference.kind == Kind::Missing {
            50
        } else {
            7
        };
        assert_eq!(id % step, 0, "{difference:?}");
    }
    let keys = HashSet::<_>::from_iter(report.differences.iter().map(|it| &it.key));
    assert!(report.truncated || keys.len() == 48, "{keys:?}");
}

impl Site {
    pub async fn new(server: &Arc<Server>, key: &str, is_target: bool) -> Self {
        let name = format!("reader_{:016x}", fastrand::u64(..));
        let rows = (1..=300).filter(|n| !is_target || n % 50 != 0);
        let rows = rows.map(|n| format!("('{n}', {})", 1 + u8::from(is_target && n % 7 == 0)));
        let rows = Vec::from_iter(rows).join(", ");
        // Pages of few rows make many slices.
        let (options, rest) = server.either(
            (
                "with (fillfactor = 10)",
                format!(
                    "analyze {name}.t; create user {name} password 'old';
                     grant usage on schema {name} to {name}; grant select on {name}.t to {name}"
                ),
            ),
            (
                "",
                format!("create user {name}@localhost identified by 'old'; grant select on {name}.* to {name}@localhost"),
            ),
        );
        server
            .change(&format!(
                "create schema {name}; create table {name}.t (id {key}, v int) {options};
                 insert into {name}.t values {rows}; {rest}"
            ))
            .await;
        let account = Account {
            server: Arc::clone(server),
            name,
        };
        account.write_password("old");
        let name = &account.name;
        let url = server.either(
            format!("postgres://{name}@127.0.0.1/postgres"),
            format!("mysql://{name}@127.0.0.1"),
        );
        let proxy = Proxy::before(&url, Some(server.socket())).await;
        let database = Database::builder(proxy.url.as_str())
            .password_file(server.path(name))
            .statement_timeout(Duration::from_mins(10));
        Self {
            database: database.build().unwrap(),
            account,
            proxy,
        }
    }

    pub fn table(&self) -> Table {
        self.database.table(format!("{}.t", self.account.name))
    }

    /// Closes the database, and holds the server's own list of sessions against that.
    pub async fn leave(self) {
        let Self {
            account,
            proxy,
            database,
        } = self;
        proxy.disarm();
        database.close().await;
        eventually("the client's connections close", async || {
            proxy.clients() == 0
        })
        .await;
        // The server has not heard that a hung connection is closed, so rowdrift must have ended its work.
        eventually("the queries end", async || {
            account.sessions(true).await.is_empty()
        })
        .await;
        drop(proxy);
        eventually("the sessions end", async || {
            account.sessions(false).await.is_empty()
        })
        .await;
        let cascade = account.server.either("cascade", "");
        account
            .server
            .change(&format!("drop schema {} {cascade}", account.name))
            .await;
    }
}

impl Account {
    pub fn write_password(&self, password: &str) {
        let next = self.server.path(&format!("{}.next", self.name));
        std::fs::write(&next, password).unwrap();
        std::fs::rename(next, self.server.path(&self.name)).unwrap();
    }

    pub async fn alter(&self, postgres: &str, mariadb: &str) {
        let Self { server, name } = self;
        let (host, change) = server.either(("", postgres), ("@localhost", mariadb));
        server
            .change(&format!("alter user {name}{host} {change}"))
            .await;
    }

    /// The ids of its sessions, or of those `at_work`: in a query, or holding a lock.
    pub async fn sessions(&self, at_work: bool) -> Vec<String> {
        let (list, working) = self.server.either(
            (
                "pid from pg_stat_activity where usename",
                "state in ('active', 'idle in transaction')",
            ),
            (
                "id from information_schema.processlist where user",
                "info is not null",
            ),
        );
        let condition = if at_work { working } else { "true" };
        let sql = format!("select {list} = '{}' and {condition}", self.name);
        self.server.sql(&sql).await
    }

    pub async fn end_sessions(&self) {
        for id in self.sessions(false).await {
            let kill = (self.server).either(
                format!("select pg_terminate_backend({id})"),
                format!("kill {id}"),
            );
            // It may have ended meanwhile.
            self.server.try_sql(&kill).await.ok();
        }
    }
}
