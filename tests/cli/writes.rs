//! `--materialize-to-table`, the one flag that writes to a database.

use crate::common::{Engine, Scratch, assert_holds};
use crate::fixture::{DAMAGE, ORDERS, Shop, diff};

fn materializes(engine: Engine) {
    let copy = format!("{ORDERS}{DAMAGE}").replace("orders", "copy");
    let home = Scratch::with(engine, &format!("{ORDERS}{copy}"));
    let rows_written = |flags: &[&str]| {
        home.execute("drop table if exists found");
        let ran = diff(&[&[home.url(), "orders", "copy", "-m", "found"], flags].concat());
        assert_holds(&ran.exits(1).stderr, &["found"]);
        home.value("select count(*) from found")
    };
    assert_eq!(rows_written(&[]), "3");
    assert_eq!(
        home.value("select id_a from found where is_exclusive_a"),
        "3"
    );
    assert_eq!(
        home.value("select id_b from found where is_exclusive_b"),
        "5"
    );
    assert_eq!(rows_written(&["--materialize-all-rows"]), "5");
    assert_eq!(rows_written(&["--table-write-limit", "2"]), "2");

    let ran = diff(&[home.url(), "orders", "copy", "-m", "copy"]).exits(2);
    assert_holds(&ran.stderr, &["copy", "exists"]);
    assert_eq!(home.value("select count(status) from copy"), "4");
}

#[test]
fn differences_are_materialized_in_sqlite() {
    materializes(Engine::Sqlite);
}

#[test]
#[ignore = "needs scripts/test-servers"]
fn differences_are_materialized_in_postgres() {
    materializes(Engine::Postgres);
}

#[test]
#[ignore = "needs scripts/test-servers"]
fn differences_are_materialized_in_mysql() {
    materializes(Engine::Mysql);
}

#[test]
fn materializing_needs_both_tables_in_one_database() {
    Shop::damaged()
        .diff(&["-m", "found"])
        .fails_with(&["database"]);
}
