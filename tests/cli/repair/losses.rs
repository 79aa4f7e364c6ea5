//! Rows that a statement would take along, or take for another.

use super::faults::shop;
use super::{Script, on_each_engine, rows};
use crate::common::Engine;

on_each_engine!(
    a_row_stays_if_its_replacement_is_left_out,
    rows_that_only_look_alike_are_not_picked_from
);

#[test]
#[ignore = "needs scripts/test-servers"]
fn an_inherited_row_is_repaired_once() {
    let shop = shop(
        Engine::Postgres,
        "create table orders (id int, v int); create table heir (x int) inherits (orders); insert into heir values (2, 2, 9)",
        "insert into heir values (3, 3, 3)",
        "insert into heir values (2, 2, 8)",
    );
    let script = Script::for_all_tables(&shop, &[])
        .says(&["orders: 1 row left out", "heir, which inherits from it"]);
    script.apply(&shop.target);
    shop.diff(&[]).exits(0);
    assert_eq!(rows(&shop.target, "select x from heir order by id"), "9 3");
}

fn rows_that_only_look_alike_are_not_picked_from(engine: Engine) {
    let both = "create table orders (tenant int, id int, v int); insert into orders values (8, 1, 5), (8, 2, 5)";
    let shop = shop(
        engine,
        both,
        "",
        "insert into orders values (9, 1, 5), (9, 2, 6), (9, 3, 5)",
    );
    for flags in [&["-kid", "-cv", "-wtenant=9"][..], &["--ignore=tenant"]] {
        let script =
            Script::for_orders(&shop, flags).says(&["may differ in tenant, which is not compared"]);
        script.apply(&shop.target);
        assert_eq!(
            rows(
                &shop.target,
                "select tenant from orders where id <> 2 order by 1"
            ),
            "8 9"
        );
        assert_eq!(
            rows(&shop.target, "select v from orders where tenant = 8"),
            "5 5"
        );
    }
}

fn a_row_stays_if_its_replacement_is_left_out(engine: Engine) {
    let parents = "create table parents (id int primary key); insert into parents values (1)";
    let plain = "create table orders (a int, b int); insert into orders values (1, 2)";
    for (source, target) in [
        (
            plain,
            "(a int, b int, own int not null); insert into orders values (1, 1, 7)",
        ),
        (
            plain,
            "(a int, b int, foreign key (b) references parents (id)); insert into orders values (1, 1)",
        ),
        (
            "create table orders (a int primary key, b int, c int); insert into orders values (2, 2, 5)",
            "(a int primary key, b int, c int unique, foreign key (b) references parents (id)); insert into orders values (1, 1, 5)",
        ),
    ] {
        let shop = shop(
            engine,
            parents,
            source,
            &format!("create table orders {target}"),
        );
        let script =
            Script::for_orders(&shop, &[]).says(&["a row that may replace it is left out"]);
        assert_eq!(script.apply(&shop.target), [0, 0]);
    }
}

#[test]
#[ignore = "needs scripts/test-servers"]
fn a_row_stays_if_a_collation_keeps_its_replacement_out() {
    let shop = shop(
        Engine::Mysql,
        "create table orders (k varchar(9) collate utf8mb4_general_ci primary key)",
        "insert into orders values ('José')",
        "insert into orders values ('Jose')",
    );
    let script = Script::for_orders(&shop, &[]).says(&["(k=Jose): a row that may replace it"]);
    assert_eq!(script.apply(&shop.target), [0, 0]);
}
