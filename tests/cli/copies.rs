//! Masks, queries in brackets, and the settings for copies in a TOML file.

use crate::common::{Engine, Ran, Scratch, assert_holds, rowdrift};
use crate::fixture::Shop;

const USERS: &str = "create table orders (id int primary key, api_password text, name text);
    insert into orders values (1, 'secret-1', 'Ann'), (2, 'secret-2', ' Bob ')";

#[test]
fn a_masked_column_is_compared_and_only_the_repair_script_holds_it() {
    let damage = "update orders set api_password = 'secret-3' where id = 1; update orders set id = 4 where id = 2";
    let shop = Shop::new(Engine::Sqlite, USERS, damage);
    let reports = ["r.csv", "r.html", "r.json", "r.md"];
    for more in [&["--debug"][..], &["--json"], &["-k", "id,api_password"]] {
        let mut flags = [
            &["--mask", "%password%", "--repair-sql", "repair.sql"],
            more,
        ]
        .concat();
        flags.extend(reports.iter().flat_map(|it| ["--report", it]));
        let ran = shop.diff(&flags).exits(1);
        assert_holds(&ran.stdout, &["***"]);
        for text in reports
            .map(|it| shop.read(it))
            .iter()
            .chain([&ran.stdout, &ran.stderr])
        {
            assert!(!text.contains("secret-"), "{text}");
        }
        assert_holds(
            &shop.read("repair.sql"),
            &["holds the values of the masked api_password", "'secret-1'"],
        );
    }
    shop.diff(&["--mask", "api_pasword"])
        .fails_with(&["did you mean api_password"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_failing_query_does_not_quote_a_masked_value() {
    let shop = Shop::new(Engine::Postgres, USERS, "select 1");
    let query = "(select id, api_password::int as api_password from orders)";
    let places = [shop.source.url(), "orders", shop.target.url(), query];
    let ran = Ran::of(shop.bare_command().args(places).arg("--mask=api_password")).exits(2);
    assert_holds(&ran.stderr, &["may quote a masked value"]);
    assert!(!ran.stderr.contains("secret-"), "{}", ran.stderr);
}

#[test]
fn a_repair_writes_what_the_source_stores_and_not_what_a_rule_made_of_it() {
    let shop = Shop::new(Engine::Sqlite, USERS, "delete from orders where id = 2");
    shop.diff(&[
        "--normalize",
        "name=trim,lower",
        "--repair-sql",
        "repair.sql",
    ])
    .exits(1);
    assert_holds(&shop.read("repair.sql"), &["' Bob '"]);
}

#[test]
fn a_query_in_brackets_stands_for_a_table() {
    let shop = Shop::damaged();
    let query = "(select id, amount from orders where id < 3 and 'https://a' <> '')";
    let places = [shop.source.url(), query, shop.target.url(), query];
    let ran = Ran::of(shop.bare_command().args(places)).exits(1);
    assert_eq!(ran.sorted_lines(), ["+ 1, 2", "- 1, 1.5"]);
}

#[test]
fn a_toml_file_gives_rules_and_expressions_by_column() {
    let shop = Shop::new(
        Engine::Sqlite,
        USERS,
        "update orders set name = upper(trim(name)), api_password = length(api_password)",
    );
    let (source, target) = (shop.source.url(), shop.target.url());
    shop.write("a.toml", &format!(
        "[run.default]\n1 = {{database = '{source}', table = 'orders'}}\n2 = {{database = '{target}', table = 'orders'}}\n\
         normalize = {{name = ['trim', 'lower']}}\nsource_expression = {{api_password = 'length(api_password)'}}\n"
    ));
    Ran::of(shop.bare_command().args(["--conf", "a.toml"])).exits(0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_lookup_by_key_ranks_only_that_keys_entries() {
    let log = "create table orders (id int, v int, seq int); create index on orders (id);
        insert into orders select n % 1000, n, n from generate_series(1, 50000) n; analyze orders";
    let shop = Shop::new(
        Engine::Postgres,
        log,
        "update orders set v = 0 where seq = 50000",
    );
    let flags = [
        "--source-latest-by=seq",
        "--target-latest-by=seq",
        "--recheck=1ms",
        "--debug",
    ];
    let ran = shop.diff(&flags).exits(1);
    assert_holds(
        &ran.stderr.replace('\\', ""),
        &[r#"AS rowdrift_rank FROM "public"."orders" WHERE (("id""#],
    );
}

#[test]
#[ignore = "needs PostgreSQL and MySQL"]
fn a_filter_hides_no_duplicate_that_has_kept_its_padding() {
    let source = "create table t (id char(4) primary key, v int); insert into t values ('ab', 1)";
    let source = Scratch::with(Engine::Postgres, source);
    for (engine, text) in [
        (Engine::Postgres, "varchar(4)"),
        (Engine::Mysql, "varchar(4)"),
        (Engine::Mysql, "varchar(4) character set ascii"),
    ] {
        let target = format!(
            "create table t (id {text}, v int); insert into t values ('ab', 1), ('ab  ', 2)"
        );
        let target = Scratch::with(engine, &target);
        let arguments = [
            "diff",
            source.url(),
            "t",
            target.url(),
            "t",
            "--where=v = 1",
            "--report=-",
        ];
        let ran = Ran::of(rowdrift().args(arguments)).exits(1);
        assert_holds(&ran.stdout, &[r#""extra": 1"#]);
    }
}
