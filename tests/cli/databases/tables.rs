//! Which tables are compared, and what becomes of the others.

use serde_json::json;

use super::{THREE, each, three};
use crate::common::{Engine, Scratch, assert_holds};
use crate::fixture::{Shop, diff};

#[test]
fn the_worst_comes_first_and_a_failure_stops_no_other_table() {
    assert_holds(
        &three("").all("").exits(0).stdout,
        &["Equal: 3 tables with 2 rows\n"],
    );
    let shop = three(
        "drop table coupons; update orders set amount = 11; alter table invoice_line rename to InvoiceLine;
         create table staging (id int)",
    );
    let lines = [
        "MISSING      coupons: the target lacks it",
        "DIFFERENT    orders: 1 changed, 0 missing, 0 extra of 1 row (100%)",
        "  columns: amount (1 row)",
        "  changed  id=1  amount: 10 -> 11",
        "extra        staging: only the target has it",
        "equal        invoice_line: no difference in 1 row",
        "Different: 1 table is missing, 1 table differs",
    ];
    assert_eq!(Vec::from_iter(shop.all("").exits(1).stdout.lines()), lines);

    shop.source.execute("create table odd (a int)");
    shop.target.execute("create table odd (b int)");
    let report = shop.all("--json --exit-zero").exits(2).json();
    assert_eq!(
        each(&report["tables"], "outcome"),
        ["different", "incomplete", "equal"]
    );
    assert_holds(
        each(&report["not_compared"], "reason")[0],
        &["no column in common"],
    );
    assert_eq!(
        shop.all("--json --tables odd,InvoiceLine").exits(2).json()["outcome"],
        "incomplete"
    );
}

#[test]
fn nothing_to_compare_is_never_equal() {
    let shop = three("");
    assert_holds(
        &shop.all("--tables ordres,coupons").exits(2).stdout,
        &["did you mean orders?"],
    );
    assert_holds(
        &shop.all("--exclude %").exits(2).stdout,
        &["no table is left"],
    );
    shop.all("--source-schema sales")
        .fails_with(&["no table in the schema"]);
    let (empty, source) = (Scratch::new(Engine::Sqlite), shop.source.url());
    diff(&[empty.url(), source]).fails_with(&["source: it lists no table"]);
    assert_holds(
        &diff(&[source, empty.url()]).exits(1).stdout,
        &["3 tables are missing"],
    );
    let alias = source.replace("/scratch_", "/./scratch_");
    diff(&[source, &alias]).fails_with(&["the same database"]);
}

#[test]
fn a_table_never_borrows_the_partner_of_another() {
    let both = "create table ab (id int); create table c_d (id int); create table cd_ (id int)";
    let shop = Shop::new(
        Engine::Sqlite,
        both,
        "drop table c_d; alter table cd_ rename to cd",
    );
    shop.source.execute("create table a_b (id int)");
    let report = shop.all("--json").exits(2).json();
    assert_eq!(report["missing_tables"], json!(["a_b"]));
    assert_eq!(each(&report["not_compared"], "table"), ["c_d", "cd_"]);
    let report = shop.all("--json --exclude a_b,c_d").exits(0).json();
    assert_eq!(each(&report["tables"], "table"), ["ab", "cd_"]);
}

#[test]
fn a_view_is_compared_where_both_sides_have_it() {
    let both = format!(
        "{THREE}; create view big as select * from orders; create virtual table words using fts5(text)"
    );
    let shop = Shop::new(
        Engine::Sqlite,
        &both,
        "drop view big; create view big as select * from orders where 0",
    );
    let report = shop.all("--json").exits(1).json();
    assert_eq!(
        each(&report["tables"], "table"),
        ["big", "coupons", "invoice_line", "orders", "words"]
    );
    shop.target.execute("drop view big");
    assert_holds(
        &shop.all("").exits(0).stdout,
        &["big: a view that only the source has"],
    );
    assert_eq!(
        shop.all("--cutover --json").exits(1).json()["missing_tables"],
        json!(["big"])
    );
}

#[test]
fn a_flag_that_names_a_column_applies_to_the_tables_that_have_it() {
    let shop =
        three("update orders set amount = 11, note = 'b'; update invoice_line set secret = 'x'");
    shop.all("--ignore note,secret --tolerance amount=1")
        .exits(0);
    let masked = shop.all("--mask secret").exits(1).stdout;
    assert_holds(&masked, &["*** -> ***"]);
    assert!(!masked.contains("hunter2"));
    shop.all("--mask secrte")
        .fails_with(&["the masked column \"secrte\""]);
    three("").all("--ignore ntoe").exits(2);
}

#[test]
fn the_largest_table_starts_first() {
    let rows = |table: &str, count| {
        format!(
            "create table {table} as with recursive g(id) as (select 1 union all select id + 1 from g where id < {count}) select * from g;"
        )
    };
    let shop = Shop::new(
        Engine::Sqlite,
        &(rows("a", 5) + &rows("b", 500) + &rows("c", 50)),
        "",
    );
    let log = shop.all("-j 1 -v").exits(0).stderr;
    let started = Vec::from_iter(
        log.lines()
            .filter_map(|line| Some(line.split_once("comparing ")?.1)),
    );
    assert_eq!(started, ["b", "c", "a"]);
}

#[test]
#[cfg(feature = "lake")]
fn a_folder_is_a_database() {
    let shop = three("");
    std::fs::create_dir_all(shop.path("out/InvoiceLine")).unwrap();
    shop.write("out/orders.csv", "id,amount,note\n1,10,a\n");
    shop.write("out/InvoiceLine/part-0.csv", "id,secret\n1,other\n");
    let run = |more: &[&str]| {
        crate::common::Ran::of(
            shop.bare_command()
                .args([shop.source.url(), "file://out"])
                .args(more),
        )
    };
    let report = run(&["--json"]).exits(1).json();
    assert_eq!(report["missing_tables"], json!(["coupons"]));
    assert_eq!(each(&report["tables"], "outcome"), ["different", "equal"]);
    shop.write("out/_migrations.csv", "id\n1\n");
    shop.write("out/_SUCCESS", "");
    shop.write("out/old.orc", "ORC");
    let report = run(&["--json"]).json();
    assert_eq!(report["extra_tables"], json!(["_migrations"]));
    assert_eq!(each(&report["not_compared"], "table"), ["old.orc"]);
    shop.write("out/coupons.json", "{\"id\": 1}\n");
    run(&["--report", "out/coupons.json"]).fails_with(&["among the files to compare"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn partitions_are_read_once_and_a_table_in_another_schema_is_no_copy() {
    let both = "
        create table events (id int, day int) partition by range (day);
        create schema old; create table old.events_1 partition of events for values from (0) to (10);
        create table events_2 partition of events for values from (10) to (20);
        insert into events values (1, 1), (2, 11); create table users (id int); create table old.tax (id int)";
    let shop = Shop::new(
        Engine::Postgres,
        both,
        "alter table events_2 rename to events_new",
    );
    let tables = |flags: &str| each(&shop.all(flags).exits(0).json()["tables"], "table").join(" ");
    assert_eq!(tables("--json --cutover"), "events old.tax users");
    assert_eq!(tables("--json --exclude events"), "old.tax users");
    assert_eq!(
        tables("--json --source-schema old --target-schema old"),
        "events_1 tax"
    );
    assert_eq!(tables("--json --tables events_1"), "old.events_1");
    shop.target.execute("alter table users set schema old");
    let report = shop.all("--json").exits(1).json();
    assert_eq!(
        [&report["missing_tables"], &report["extra_tables"]],
        [&json!(["users"]), &json!(["old.users"])]
    );

    // With no other table of its schema there, it may have been loaded anywhere.
    shop.target.execute("alter table events set schema old");
    assert_holds(
        &shop.all("").exits(0).stdout,
        &["only its name says that old.users is its copy"],
    );
    shop.all("--cutover").exits(2);

    let url = shop.source.url();
    shop.source.execute(
        "create schema new; create table new.tax (id int); insert into new.tax values (1)",
    );
    let ran = diff(&[url, url, "--source-schema=new", "--target-schema=old"]).exits(1);
    assert_holds(&ran.stdout, &["tax: 0 changed, 1 missing"]);
    diff(&[url, url, "--source-schema=new", "--target-schema=new"])
        .fails_with(&["the same database"]);
}

#[test]
#[ignore = "needs MySQL"]
fn tables_that_the_account_cannot_see_are_not_vouched_for() {
    let shop = Shop::new(
        Engine::Mysql,
        THREE,
        "drop table coupons; drop table invoice_line",
    );
    let user = &shop.source.name()[..20];
    shop.source.execute(&format!(
        "create user {user}; grant select on orders to {user}"
    ));
    let source = shop.source.url().replace("root@", &format!("{user}@"));
    let blind = diff(&[&source, shop.target.url()]);
    let yaml = format!(
        "connections: {{a: {{url: '{source}'}}, b: {{url: '{}'}}}}
pairs: [{{name: p, source: {{connection: a, table: orders}}, target: {{connection: b, table: orders}}}}]",
        shop.target.url()
    );
    shop.write("p.yaml", &yaml);
    let written = crate::common::Ran::of(
        crate::common::rowdrift()
            .args(["check", "--cutover", "-c"])
            .arg(shop.path("p.yaml")),
    );
    let named = diff(&[&source, shop.target.url(), "--tables=orders"]);
    shop.source.execute(&format!("drop user {user}"));
    assert_holds(
        &blind.exits(2).stdout,
        &["sees only the tables that it was granted"],
    );
    named.exits(0);
    written.exits(2);
}
