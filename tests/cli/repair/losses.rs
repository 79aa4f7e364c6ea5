//! Rows that a statement would take along, or take for another.

use super::faults::shop;
use super::{Script, rows};
use crate::common::Engine;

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
