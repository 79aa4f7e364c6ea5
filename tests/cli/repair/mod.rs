//! `--repair-sql`: what a script does when it is applied, and what it says that it leaves.

mod faults;
mod forms;
mod losses;
mod many;
mod model;
mod property;

use crate::common::{Engine, Ran, Scratch, assert_holds};
use crate::fixture::Shop;

/// Makes a test for each engine of a function that takes one.
macro_rules! on_each_engine {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            use crate::common::Engine;

            #[test]
            fn sqlite() {
                super::$test(Engine::Sqlite);
            }

            #[test]
            #[ignore = "needs scripts/test-servers"]
            fn postgres() {
                super::$test(Engine::Postgres);
            }

            #[test]
            #[ignore = "needs scripts/test-servers"]
            fn mysql() {
                super::$test(Engine::Mysql);
            }
        }
    )+};
}
use on_each_engine;

/// A script, and what the terminal said of it.
struct Script {
    sql: String,
    remarks: String,
}

impl Script {
    /// Whatever the terminal says is left out stands at the top of the script too.
    fn of(shop: &Shop, ran: &Ran) -> Self {
        let (sql, mut remarks) = (shop.read("repair.sql"), String::new());
        let top = sql.split("\n\n").next().unwrap();
        for remark in ran
            .stderr
            .lines()
            .filter_map(|it| it.strip_prefix("repair: "))
        {
            assert_holds(top, &[remark]);
            remarks += &format!("{remark}\n");
        }
        Self { sql, remarks }
    }

    /// For the table `orders`.
    fn for_orders(shop: &Shop, flags: &[&str]) -> Self {
        Self::of(
            shop,
            &shop
                .diff(&[flags, &["--repair-sql=repair.sql"]].concat())
                .exits(1),
        )
    }

    fn for_all_tables(shop: &Shop, flags: &[&str]) -> Self {
        let mut command = shop.bare_command();
        command.args([
            shop.source.url(),
            shop.target.url(),
            "--repair-sql=repair.sql",
        ]);
        let ran = Ran::of(command.args(flags));
        assert!(matches!(ran.status, Some(0 | 1)), "{ran:#?}");
        Self::of(shop, &ran)
    }

    /// Returns how many rows it says that it changed and skipped.
    #[track_caller]
    fn apply(&self, target: &Scratch) -> [usize; 2] {
        let counts = target.rows(&self.sql).pop();
        [0, 1].map(|at| {
            counts
                .as_ref()
                .map_or(0, |row| row[at].as_ref().unwrap().parse().unwrap())
        })
    }

    #[track_caller]
    fn says(self, parts: &[&str]) -> Self {
        assert_holds(&self.remarks, parts);
        self
    }
}

/// Rows between spaces, and cells between commas.
#[track_caller]
fn rows(database: &Scratch, query: &str) -> String {
    let cells = |row: Vec<Option<String>>| {
        Vec::from_iter(row.into_iter().map(Option::unwrap_or_default)).join(",")
    };
    Vec::from_iter(database.rows(query).into_iter().map(cells)).join(" ")
}

/// A key that the engine numbers.
fn counter(engine: Engine) -> &'static str {
    match engine {
        Engine::Postgres => "int generated always as identity primary key",
        Engine::Mysql => "int auto_increment primary key",
        Engine::Sqlite => "integer primary key autoincrement",
    }
}

#[test]
fn repair_statements_are_written_and_not_run() {
    let shop = Shop::damaged();
    let script = Script::for_orders(&shop, &[]);
    shop.diff(&[]).exits(1);
    assert_eq!(script.apply(&shop.target), [3, 0]);
    shop.diff(&[]).exits(0);
}

#[test]
fn a_slip_of_the_path_does_not_replace_a_database() {
    let shop = Shop::damaged();
    let file = shop.target.url().replace("sqlite://", "");
    (shop.diff(&["--repair-sql", &file])).fails_with(&["is a database"]);
    assert_eq!(shop.target.value("select count(*) from orders"), "4");
}
