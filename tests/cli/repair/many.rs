//! One script for several tables.

use super::{Script, rows};
use crate::common::{Engine, Ran, rowdrift};
use crate::fixture::Shop;

/// The stale customer has an order, which the source has under its successor.
fn shop() -> Shop {
    let both = "create table customers (id int primary key, email text not null unique);
        create table orders (id int primary key, customer int not null references customers on delete cascade)";
    let shop = Shop::new(
        Engine::Sqlite,
        both,
        "insert into customers values (1, 'ann'); insert into orders values (10, 1)",
    );
    shop.source.execute("insert into customers values (2, 'ann'), (3, 'bob'); insert into orders values (10, 2), (11, 3); create table lost (id int)");
    shop
}

fn check(shop: &Shop, pairs: &[&str]) -> Ran {
    let (source, target) = (shop.source.url(), shop.target.url());
    let yaml = format!(
        "connections: {{shop: {{url: '{source}'}}, copy: {{url: '{target}'}}}}
pairs:
  - {{name: orders, source: {{connection: shop, table: orders}}, target: {{connection: copy, table: orders}}, recheck: 0s}}
  - {{name: customers, source: {{connection: shop, table: customers}}, target: {{connection: copy, table: customers}}, recheck: 0s}}
  - {{name: lost, source: {{connection: shop, table: lost}}, target: {{connection: copy, table: lost}}}}
  - {{name: back, source: {{connection: copy, table: orders}}, target: {{connection: shop, table: orders}}}}"
    );
    shop.write("rowdrift.yaml", &yaml);
    let mut command = rowdrift();
    command
        .current_dir(shop.path(""))
        .args(["check", "--repair-sql=repair.sql"]);
    Ran::of(command.args(pairs))
}

#[test]
fn a_whole_database_is_repaired_in_the_order_of_its_foreign_keys() {
    let shop = shop();
    let script = Script::for_all_tables(&shop, &[]).says(&["lost: the target lacks this table"]);
    assert_eq!(script.apply(&shop.target), [5, 0]);
    assert_eq!(
        rows(&shop.target, "select * from orders order by id"),
        "10,2 11,3"
    );
}

#[test]
fn check_writes_one_script_for_the_pairs_that_it_could_compare() {
    let shop = shop();
    let ran = check(&shop, &["orders", "customers", "lost"]).exits(2);
    let script = Script::of(&shop, &ran).says(&["lost: it could not be compared"]);
    assert_eq!(script.apply(&shop.target), [5, 0]);
    check(&shop, &["orders", "customers"]).exits(0);
    assert_eq!(shop.read("repair.sql"), "-- No row needs repair.\n");
}

#[test]
fn check_refuses_targets_in_two_databases_and_leaves_no_old_script() {
    let shop = shop();
    shop.write("repair.sql", "-- old");
    check(&shop, &[]).fails_with(&["one database", "orders and back", "name the pairs"]);
    assert_eq!(shop.files(), ["rowdrift.yaml"]);
}
