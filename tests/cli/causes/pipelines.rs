//! What real pipelines do with their default settings.

use std::process::Command;

use super::{assert_causes, diagnosed};
use crate::common::{Engine, Ran, Scratch};

#[test]
#[ignore = "needs PostgreSQL, MariaDB and pgloader"]
fn pgloader_s_faults_are_named() {
    let old = Scratch::with(
        Engine::Mysql,
        "create table orders (id int primary key, weight float, level tinyint(1), note text, sold datetime);
         insert into orders with recursive n (i) as (select 1 union all select i + 1 from n where i < 600)
         select i, if(i % 7 = 0, 1234567.75 + i * 13, i / 4), if(i % 11 = 0, 2, i % 2),
             concat('note', if(i % 13 = 0, char(0), ''), i), '2024-01-01' + interval i * 7919 % 600 hour from n",
    );
    let new = Scratch::new(Engine::Postgres);
    Ran::of(Command::new("pgloader").args([old.url(), new.url()])).exits(0);
    let report = diagnosed(&old, &new, &[]);
    assert_causes(
        &report,
        &[
            ("rounded", 85, "weight is rounded to 6 significant digits"),
            ("wrapped", 54, "level is true in place of a number"),
            ("characters_removed", 46, "note has lost its NUL characters"),
        ],
    );
    assert_eq!(report.unexplained_rows, 0);
}

mod heavy {
    use std::process::Child;
    use std::time::{Duration, Instant};

    use super::*;
    use crate::common::{Yard, tool};

    struct Running(Child);

    impl Drop for Running {
        fn drop(&mut self) {
            self.0.kill().and_then(|()| self.0.wait()).ok();
        }
    }

    #[test]
    #[ignore = "needs PostgreSQL, Java and Debezium"]
    fn debezium_s_faults_are_named() {
        // Its slot would keep a database of the shared server from being dropped.
        let mut yard = Yard::new();
        yard.run("initdb -A trust -U postgres --no-sync --no-locale -E UTF8 shop; echo wal_level = logical >> shop/postgresql.conf");
        let port = yard.postgres("shop");
        yard.psql(
            port,
            "create table orders (id int primary key, status text default 'new', amount numeric(9,2), rate numeric, body text, visits int);
             alter table orders alter body set storage external;
             insert into orders select i, case when i % 9 > 0 then 'paid' end, i * 1.5, i / 8.0, repeat(md5(i::text), 100), 0 from generate_series(1, 300) i",
        );
        let copy = Scratch::with(
            Engine::Postgres,
            "create table orders (id int primary key, status text, amount text, rate text, body text, visits int)",
        );
        let source = format!("postgresql://postgres@127.0.0.1:{port}/postgres");
        let mut debezium = Command::new(tool("debezium", "python"));
        debezium.args([
            concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/causes/sink.py"),
            &source,
            copy.url(),
        ]);
        let log = std::fs::File::create(yard.file("debezium.log")).unwrap();
        debezium.stdout(log.try_clone().unwrap()).stderr(log);
        let mut debezium = Running(debezium.current_dir(yard.path()).spawn().unwrap());
        let mut wait_for = |rows: &str, condition: &str| {
            let started = Instant::now();
            while copy.value(&format!("select count(*) from orders where {condition}")) != rows {
                let is_running = debezium.0.try_wait().unwrap().is_none();
                assert!(
                    is_running && started.elapsed().as_secs() < 180,
                    "{}",
                    yard.run("cat debezium.log")
                );
                std::thread::sleep(Duration::from_millis(200));
            }
        };
        wait_for("300", "true");
        yard.psql(
            port,
            "delete from orders where id % 10 = 3; update orders set visits = 1 where id % 10 = 0",
        );
        wait_for("30", "visits = 1");

        let report =
            crate::fixture::diff(&[&source, "orders", copy.url(), "orders", "--report", "-"])
                .report();
        assert_causes(
            &report,
            &[
                ("encoding", 270, "amount holds the number's bytes in Base64"),
                ("encoding", 270, "rate holds the number's bytes in Base64"),
                ("null_replaced", 30, "status is \"new\" in place of NULL"),
                ("constant", 30, "body holds Debezium's placeholder"),
                ("hard_deletes", 30, "only the target has 30 rows"),
            ],
        );
        assert_eq!(report.unexplained_rows, 0);
    }
}
