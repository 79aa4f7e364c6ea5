//! `--cutover`, and `databases` in `check`.

use serde_json::json;

use super::{each, three};
use crate::common::{Engine, Scratch, assert_holds};
use crate::fixture::{Shop, diff};

fn database(settings: &str) -> String {
    format!(
        "databases: [{{name: shop, source: {{connection: source}}, target: {{connection: target}}, recheck: 0s, {settings}}}]"
    )
}

fn pair(table: &str, settings: &str) -> String {
    format!(
        "{{name: {table}, source: {{connection: source, table: {table}}}, target: {{connection: target, table: {table}}}, {settings}}}"
    )
}

#[test]
fn what_one_side_alone_has_is_no_go_until_it_is_named() {
    for (damage, named, flag) in [
        (
            "drop table coupons",
            "MISSING      coupons",
            "--exclude coupons",
        ),
        (
            "create table staging (id int)",
            "EXTRA        staging",
            "--exclude stag%",
        ),
        (
            "alter table orders drop note",
            "the column note: the target lacks it",
            "--ignore note",
        ),
        (
            "alter table orders add _at int",
            "the column _at: only the target has it",
            "--ignore _at",
        ),
    ] {
        let shop = three(damage);
        assert_holds(&shop.all("--cutover").exits(1).stdout, &[named, "No go: "]);
        assert_holds(
            &shop.all(&format!("--cutover {flag}")).exits(0).stdout,
            &["Go: ", " excluded)"],
        );
    }
}

#[test]
fn no_row_may_be_out_of_sight() {
    let shop = three("");
    assert_eq!(
        shop.all("--cutover --json --where id>0").exits(2).json()["go"],
        false
    );
    shop.all("--cutover --target-where id>0 --min-age 0s -t amount")
        .exits(0);
    shop.all("--cutover --source-where id<0 --target-where id<0")
        .exits(2);
    shop.all("--cutover --exit-zero")
        .fails_with(&["--exit-zero"]);
    shop.all("--cutover --recheck 1s")
        .fails_with(&["--recheck"]);
    shop.all("--explain").fails_with(&["one pair of tables"]);
    shop.check(&database(""), "--cutover --min-age 1s")
        .fails_with(&["no lag"]);
}

#[test]
fn a_lost_fraction_of_a_second_differs() {
    let table = |digits, time| {
        format!(
            "create table t (id int, at timestamp({digits})); insert into t values (1, '2024-01-01 00:00:{time}')"
        )
    };
    let [source, target] =
        [table(6, "01.25"), table(0, "01")].map(|sql| Scratch::with(Engine::Sqlite, &sql));
    let run = |flags: &[&str]| diff(&[&[source.url(), "t", target.url(), "t"], flags].concat());
    run(&[]).exits(0);
    assert_holds(
        &run(&["--cutover"]).exits(1).stdout,
        &["1 changed", "No go"],
    );
    run(&["--cutover", "--tolerance", "at=1s"]).exits(0);
}

#[test]
fn check_allows_no_slo_window_or_lag_at_a_cutover() {
    let both = "create table t (id int primary key, v int, at timestamp); insert into t values (1, 1, '2001-01-01'), (2, 2, '2001-01-01')";
    let shop = Shop::new(Engine::Sqlite, both, "update t set v = 0 where id = 1");
    let lenient = database(
        "update_column: at, max_age: 1d, min_age: 1h, slo: {max_difference: 60%, min_different_rows: 5}",
    );
    shop.check(&lenient, "").exits(0);
    let report = shop.check(&lenient, "--cutover --json").exits(1).json();
    assert_eq!(
        (&report["go"], &report["tables"][0]["rows"]["changed"]),
        (&json!(false), &json!(1))
    );
}

#[test]
fn pairs_that_are_written_out_must_name_every_table() {
    let pairs = format!(
        "pairs: [{}, {}]",
        pair("orders", ""),
        pair("InvoiceLine", "")
    );
    let shop = three("drop table coupons");
    shop.check(&pairs, "").exits(0);
    assert_holds(
        &shop.check(&pairs, "--cutover").exits(1).stdout,
        &["source:coupons: no pair compares it"],
    );
    assert_holds(
        &shop.check(&pairs, "--cutover orders").exits(0).stdout,
        &["(2 tables excluded)"],
    );
    shop.check(&pairs, "--cutover orders InvoiceLine").exits(1);
    shop.source.execute("drop table coupons");
    shop.check(&pairs, "--cutover").exits(0);
    shop.target.execute("create table copy as select * from orders; drop table orders; alter table copy rename to orders");
    shop.check(&pairs, "").exits(0);
    assert_holds(
        &shop.check(&pairs, "--cutover").exits(1).stdout,
        &["lacks the primary key on (id)", "amount takes NULL"],
    );
    shop.check(
        &pairs,
        "--cutover --waive orders:primary_key,order:not_null",
    )
    .exits(1);
    let waived = shop
        .all("--cutover --waive orders:primary_key --waive %:not_null")
        .exits(0);
    assert_holds(&waived.stdout, &["on (id) (waived)", "(3 findings waived)"]);
    shop.all("--cutover --waive orders:key")
        .fails_with(&["unknown kind `key`", "primary_key"]);
}

#[test]
fn check_finds_a_databases_tables_and_a_missing_one_is_a_breach() {
    let shop = three(
        "drop table coupons; alter table orders rename to sales; update sales set note = 'b'",
    );
    let yaml =
        database("ignore: [secret], overrides: {orders: {target: {table: sales}, ignore: [note]}}");
    let pairs = shop.check(&yaml, "--json").exits(1).json();
    assert_eq!(
        each(&pairs, "pair"),
        ["shop.coupons", "shop.invoice_line", "shop.orders"]
    );
    assert_eq!(pairs[0]["breaches"], json!(["the target lacks this table"]));
    assert_eq!(
        [&pairs[1]["breached"], &pairs[2]["breached"]],
        [false, false]
    );
    shop.check(&yaml, "shop.orders").exits(0);
    shop.check(&yaml, "shop").exits(1);
    shop.check(&yaml, "shop.ordres")
        .fails_with(&["did you mean `shop.orders`?"]);

    // What an override names must exist.
    let mistyped = shop
        .check(&yaml.replace("[note]", "[ntoe]"), "shop.orders")
        .exits(2);
    assert_holds(&mistyped.stderr, &["\"ntoe\" does not exist"]);
    let unused = database("tables: invoice_line, overrides: {invoices: {mask: secret}}");
    for mistyped in [&unused, &database("mask: secrte")] {
        let ran = shop.check(mistyped, "").exits(2);
        assert!(
            ran.stderr.contains("mask") && !ran.stdout.contains("invoice_line"),
            "{ran:?}"
        );
    }
    let unused = unused.replace("mask", "ignore");
    assert_holds(
        &shop.check(&unused, "").exits(0).stdout,
        &["invoices: it has an override"],
    );
    shop.check(&unused, "--cutover").exits(2);
    assert_holds(
        &shop.check(&database("exclude: '%'"), "").exits(2).stderr,
        &["leave no table"],
    );
}

#[test]
fn a_target_may_name_its_tables_by_a_pattern_even_in_the_same_database() {
    let shop = three("");
    shop.source.execute(
        "create table raw_orders as select * from orders; create table RAW_COUPONS (id int)",
    );
    let yaml = "databases: [{name: shop, source: {connection: source}, target: {connection: source, table: 'raw_{table}'}}]";
    let pairs = shop.check(yaml, "--json").exits(1).json();
    assert_eq!(
        each(&pairs, "pair"),
        ["shop.coupons", "shop.invoice_line", "shop.orders"]
    );
    assert_eq!(each(&pairs, "outcome"), ["equal", "different", "equal"]);
}

#[test]
fn a_bad_entry_is_refused_with_its_place() {
    let shop = three("");
    for (yaml, cause) in [
        (
            database("").replace("connection: target", "connection: target, table: raw"),
            "write {table} once",
        ),
        (
            database("").replace("connection: source", "connection: source, table: t"),
            "only the target takes `table`",
        ),
        (database("tables: []"), "`tables` is empty"),
        (database("discover: often"), "often"),
        (
            database("overrides: {t: {max_age: 1d}}"),
            "needs an update_column",
        ),
        (
            format!("{}\npairs: [{}]", database(""), pair("shop.t", "")),
            "shop.t on line 3 needs another",
        ),
    ] {
        shop.check(&yaml, "")
            .fails_with(&["rowdrift.yaml:2:", cause]);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_pair_beside_a_database_answers_for_its_own_schema() {
    let both = "create table t (id int); create schema billing; create table billing.inv (id int); create table billing.pay (id int);
        create sequence billing.numbers; create schema other; create table other.t (id int)";
    let shop = Shop::new(
        Engine::Postgres,
        both,
        "drop table billing.pay; drop schema other cascade",
    );
    shop.source.execute("select nextval('billing.numbers')");
    let yaml = database("")
        .replace("source}", "source, schema: public}")
        .replace("target}", "target, schema: public}");
    let report = shop
        .check(
            &format!("{yaml}\npairs: [{}]", pair("billing.inv", "")),
            "--cutover --json",
        )
        .exits(1)
        .json();
    assert_eq!(
        each(&report["not_compared"], "table"),
        ["source:billing.pay"]
    );
    assert_eq!(
        super::flaws(&report),
        ["sequence_behind source:billing.numbers"]
    );
}
