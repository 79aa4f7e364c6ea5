//! The form in which a value is written, which a second comparison would not show.

use super::faults::shop;
use super::{Script, rows};
use crate::common::{Engine, Scratch};
use crate::fixture::Shop;

/// Repairs the target that `sql` makes, and returns what the script leaves out.
fn repaired(source: &str, (engine, sql): (Engine, &str)) -> (Shop, Script) {
    let mut shop = Shop::new(engine, sql, "select 1");
    shop.source = Scratch::with(Engine::Postgres, source);
    let script = Script::for_orders(&shop, &[]);
    script.apply(&shop.target);
    (shop, script)
}

#[test]
#[ignore = "needs scripts/test-servers"]
fn a_uuid_is_written_and_looked_for_as_the_column_has_them() {
    let [a, b] = ["a", "b"].map(|it| format!("{it}0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"));
    let source = format!(
        "create table orders (id uuid primary key); insert into orders values ('{a}'), ('{b}')"
    );
    type Form = fn(&str) -> String;
    let forms: [(&str, Form); 3] = [
        ("char(32) primary key", |it| it.replace('-', "")),
        ("varchar(40)", |it| it.replace('-', "")),
        ("varchar(36) primary key", str::to_uppercase),
    ];
    for engine in [Engine::Sqlite, Engine::Mysql] {
        for (column, form) in forms {
            let [a, b] = [form(&a), form(&b)];
            let target =
                format!("create table orders (id {column}); insert into orders values ('{a}')");
            let (shop, script) = repaired(&source, (engine, &target));
            assert_eq!(script.apply(&shop.target), [0, 1]);
            assert_eq!(
                rows(&shop.target, "select id from orders order by 1"),
                format!("{a} {b}")
            );
        }
        let (shop, _) = repaired(
            &source,
            (engine, "create table orders (id char(32) primary key)"),
        );
        assert_eq!(rows(&shop.target, "select length(id) from orders"), "32 32");
    }
}

#[test]
#[ignore = "needs scripts/test-servers"]
fn times_and_booleans_in_text_follow_the_rows_that_are_there() {
    let source = "create table orders (id int primary key, at timestamptz, paid boolean);
        insert into orders values (1, '2024-01-02 09:00Z', true), (2, '2024-01-02 03:00:00.5Z', false)";
    for (there, written) in [
        (
            "'2024-01-02 09:00:00', 'true'",
            "2024-01-02 03:00:00.5,false",
        ),
        (
            "'2024-01-02T09:00:00.000Z', 't'",
            "2024-01-02T03:00:00.500Z,f",
        ),
        (
            "'2024-01-02 09:00:00+00', '1'",
            "2024-01-02 03:00:00.5+00,0",
        ),
        (
            "'2024-01-02T11:00:00+02:00', 'True'",
            "2024-01-02T03:00:00.5+00:00,False",
        ),
    ] {
        let target = format!(
            "create table orders (id int primary key, at text, paid text); insert into orders values (1, {there})"
        );
        for engine in [Engine::Sqlite, Engine::Postgres] {
            let (shop, _) = repaired(source, (engine, &target));
            assert_eq!(
                rows(&shop.target, "select at, paid from orders where id = 2"),
                written
            );
            shop.diff(&[]).exits(0);
        }
    }
    let source = "create table orders (id int primary key, tags text[]); insert into orders values (1, '{a}'), (2, '{b}')";
    let target =
        "create table orders (id int primary key, tags text); insert into orders values (1, '{a}')";
    let (_, script) = repaired(source, (Engine::Postgres, target));
    script.says(&["the form in which the target stores tags is not known"]);
}

#[test]
fn within_sqlite_a_value_is_copied_unless_the_target_has_another_form() {
    let both = "create table orders (id integer primary key, at datetime, paid boolean)";
    let first = "insert into orders values (1, 1704164645000, 't')";
    let second = "insert into orders values (2, '2024-01-02T11:00:00+02:00', 'f')";
    for (source, target, written) in [
        (first, "select 1", "1704164645000,t"),
        (
            second,
            "insert into orders values (3, '2020-01-01T00:00:00-05:00', 't')",
            "2024-01-02T11:00:00+02:00,f",
        ),
        (
            first,
            "insert into orders values (3, '2020-01-01 00:00:00', 1)",
            "2024-01-02 03:04:05,1",
        ),
    ] {
        let shop = shop(Engine::Sqlite, both, source, target);
        Script::for_orders(&shop, &[]).apply(&shop.target);
        assert_eq!(
            rows(&shop.target, "select at || '', paid || '' from orders"),
            written
        );
    }
}

#[test]
#[ignore = "needs scripts/test-servers"]
fn a_document_and_a_number_keep_the_source_s_text() {
    let document = r#"{"z": 10.00, "a": 2}"#;
    for (engine, columns, read) in [
        (
            Engine::Postgres,
            "a json, b jsonb, n numeric",
            "a::text, b ->> 'z', n::text",
        ),
        (
            Engine::Sqlite,
            "a json, b json, n text",
            "a, substr(b, 7, 5), n",
        ),
    ] {
        let both = format!("create table orders (id int primary key, {columns})");
        let source = format!("insert into orders values (1, '{document}', '{document}', '10.00')");
        let shop = shop(engine, &both, &source, "select 1");
        Script::for_orders(&shop, &[]).apply(&shop.target);
        assert_eq!(
            rows(&shop.target, &format!("select {read} from orders")),
            format!("{document},10.00,10.00")
        );
    }
}

#[test]
#[ignore = "needs scripts/test-servers"]
fn a_value_beyond_an_engine_s_own_limit_is_left_out_alone() {
    for (engine, column, fits, beyond) in [
        (
            Engine::Mysql,
            "timestamp null",
            "'2024-01-01Z'::timestamptz",
            "'2099-12-31Z'",
        ),
        (
            Engine::Mysql,
            "timestamp null",
            "'1970-01-01 00:00:01Z'::timestamptz",
            "'1970-01-01Z'",
        ),
        (
            Engine::Mysql,
            "text character set utf8mb4",
            "repeat('e', 40000)",
            "repeat('é', 40000)",
        ),
        (Engine::Mysql, "char(5)", "'a'::text", "'b '"),
        (Engine::Postgres, "char(5)", "'a    '::text", "'b '"),
        (
            Engine::Postgres,
            "varchar(19)",
            "null::timestamp",
            "'2024-01-01'",
        ),
        (Engine::Postgres, "jsonb", "'{}'::text", "'{oops'"),
        (
            Engine::Postgres,
            "jsonb",
            r#"'"\\u0000"'::json"#,
            r#"'"\u0000"'"#,
        ),
        (
            Engine::Sqlite,
            "decimal(30,10)",
            "19.99",
            "123456789.0123456789",
        ),
    ] {
        let source = format!(
            "create table orders as select * from (values (1, {fits}), (2, {beyond})) as rows (id, v)"
        );
        let target = format!("create table orders (id int primary key, v {column})");
        let (shop, script) = repaired(&source, (engine, &target));
        script.says(&["1 row left out (id=2)", "cannot hold the value"]);
        assert_eq!(rows(&shop.target, "select id from orders"), "1");
    }
}

#[test]
#[ignore = "needs scripts/test-servers"]
fn a_document_in_mysql_is_copied_as_it_is_stored() {
    let source = r#"insert into orders values (1, '{"z": 1.0, "a": 2}')"#;
    let shop = shop(
        Engine::Mysql,
        "create table orders (id int primary key, a json)",
        source,
        "select 1",
    );
    Script::for_orders(&shop, &[]).apply(&shop.target);
    let read = "select hex(cast(a as char)) from orders";
    assert_eq!(rows(&shop.target, read), rows(&shop.source, read));
}

#[test]
#[ignore = "needs scripts/test-servers"]
fn an_empty_foreign_key_takes_its_parent_s_form() {
    let id = "a0eebc999c0b4ef8bb6d6bb9bd380a11";
    let source = format!(
        "create table orders (id int primary key, buyer uuid); insert into orders values (1, '{id}')"
    );
    for (engine, column, parent) in [
        (Engine::Sqlite, "blob", format!("x'{id}'")),
        (Engine::Sqlite, "text", format!("'{id}'")),
        (Engine::Mysql, "varchar(36)", format!("'{id}'")),
    ] {
        let target = format!(
            "create table buyers (code {column} primary key); insert into buyers values ({parent});
             create table orders (id int primary key, buyer {column}, foreign key (buyer) references buyers (code))"
        );
        let (shop, _) = repaired(&source, (engine, &target));
        assert_eq!(
            rows(
                &shop.target,
                "select id from orders join buyers on buyer = code"
            ),
            "1"
        );
    }
}

#[test]
#[ignore = "needs scripts/test-servers"]
fn one_document_does_not_double_a_wide_table_s_columns() {
    let columns = String::from_iter((0..900).map(|at| format!(", c{at} int")));
    let both = format!("create table orders (id int primary key, a jsonb{columns})");
    let shop = shop(
        Engine::Postgres,
        &both,
        "insert into orders (id, a) values (1, '{}')",
        "select 1",
    );
    assert_eq!(Script::for_orders(&shop, &[]).apply(&shop.target), [1, 0]);
}

#[test]
fn a_mark_is_on_the_target_s_clock() {
    let both = "create table orders (id integer primary key, deleted_at datetime)";
    let shop = shop(
        Engine::Sqlite,
        both,
        "",
        "insert into orders values (1, null)",
    );
    let flags = [
        "--target-where=deleted_at is null",
        "--ignore=deleted_at",
        "--target-timezone=Asia/Tokyo",
    ];
    Script::for_orders(&shop, &flags).apply(&shop.target);
    let hours = "select cast(round((julianday(deleted_at) - julianday()) * 24) as int) from orders";
    assert_eq!(rows(&shop.target, hours), "9");
}
