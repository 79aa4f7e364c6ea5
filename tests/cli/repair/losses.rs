//! Rows that a statement would take along, or take for another.

use super::faults::shop;
use super::{Script, on_each_engine, rows};
use crate::common::Engine;

on_each_engine!(rows_that_only_look_alike_are_not_picked_from);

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
