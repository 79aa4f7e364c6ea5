//! The ways in which plain statements would harm one table's target.

use super::{Script, counter, on_each_engine, rows};
use crate::common::{Engine, Ran, Scratch, assert_holds};
use crate::fixture::Shop;

on_each_engine!(
    a_delete_does_not_cascade,
    the_next_insert_gets_a_free_key,
    rows_that_refer_to_each_other_are_inserted_and_deleted,
    unique_values_rotate_together_or_not_at_all,
    a_row_that_changed_meanwhile_is_skipped,
    identical_rows_reach_their_number_once,
    a_soft_deleted_row_is_revived_and_a_stale_one_marked,
    a_row_of_another_tenant_stays,
    a_trigger_is_named,
    a_column_that_an_insert_omits_is_named,
);

pub(super) fn shop(engine: Engine, both: &str, source: &str, target: &str) -> Shop {
    let shop = Shop::new(engine, both, target);
    if !source.is_empty() {
        shop.source.execute(source);
    }
    shop
}

fn a_delete_does_not_cascade(engine: Engine) {
    let both = "create table orders (id int primary key);
        create table items (id int primary key, order_id int, foreign key (order_id) references orders (id) on delete cascade)";
    let shop = Shop::new(
        engine,
        both,
        "insert into orders values (1), (2), (3); insert into items values (10, 1)",
    );
    let script = Script::for_orders(&shop, &[])
        .says(&["orders: 1 row left out (id=1): rows of items that stay refer to it"]);
    shop.target.execute("insert into items values (20, 2)");
    assert_eq!(script.apply(&shop.target), [1, 1]);
    assert_eq!(
        rows(&shop.target, "select * from items order by id"),
        "10,1 20,2"
    );
    assert_eq!(
        rows(&shop.target, "select id from orders order by id"),
        "1 2"
    );
}

fn the_next_insert_gets_a_free_key(engine: Engine) {
    let both = format!(
        "create table orders (id {}, v int); insert into orders (v) values (1)",
        counter(engine)
    );
    let shop = shop(engine, &both, "insert into orders (v) values (2), (3)", "");
    assert_eq!(Script::for_orders(&shop, &[]).apply(&shop.target), [2, 0]);
    shop.target.execute("insert into orders (v) values (4)");
    assert_eq!(shop.target.value("select id from orders where v = 4"), "4");
}

#[test]
#[ignore = "needs scripts/test-servers"]
fn a_sequence_keeps_its_stride_and_never_goes_back() {
    for (settings, ids, next) in [
        ("increment 2", "(4), (8)", "9"),
        ("start 500", "(7)", "500"),
        ("increment -1", "(-5), (3)", "-6"),
    ] {
        let both = format!(
            "create sequence n {settings}; create table orders (id int primary key default nextval('n'))"
        );
        let shop = shop(
            Engine::Postgres,
            &both,
            &format!("insert into orders values {ids}"),
            "",
        );
        let script = Script::for_orders(&shop, &[]);
        shop.target
            .execute(&format!("set search_path = '';\n{}", script.sql));
        assert_eq!(shop.target.value("select nextval('n')"), next, "{settings}");
    }
}

fn rows_that_refer_to_each_other_are_inserted_and_deleted(engine: Engine) {
    let both = "create table orders (id int primary key, boss int, foreign key (boss) references orders (id))";
    let family = |n: u32| {
        format!(
            "insert into orders values ({n}1, null), ({n}2, null), ({n}3, null), ({n}4, null), ({n}5, null), ({n}6, null);
            update orders set boss = case id % 10 when 1 then id + 1 when 2 then id + 1 when 4 then id when 5 then id + 1 when 6 then id - 1 end"
        )
    };
    let shop = shop(engine, both, &family(1), &family(2));
    assert_eq!(Script::for_orders(&shop, &[]).apply(&shop.target), [12, 0]);
    shop.diff(&[]).exits(0);
}

fn unique_values_rotate_together_or_not_at_all(engine: Engine) {
    let both = "create table orders (id int primary key, code varchar(9) not null unique, v int)";
    let shop = shop(
        engine,
        both,
        "insert into orders values (1, 'a', 0), (2, 'b', 0), (3, 'c', 0)",
        "insert into orders values (1, 'b', 0), (2, 'c', 0), (3, 'a', 0)",
    );
    let script = Script::for_orders(&shop, &[]);
    shop.target.execute("update orders set v = 1 where id = 3");
    assert_eq!(script.apply(&shop.target), [0, 3]);
    assert_eq!(
        rows(&shop.target, "select code from orders order by id"),
        "b c a"
    );
    shop.target.execute("update orders set v = 0");
    assert_eq!(script.apply(&shop.target), [3, 0]);
    shop.diff(&[]).exits(0);
}

fn unique_expressions_and_conditions_are_kept(engine: Engine) {
    let both = "create table orders (id int primary key, email text not null, is_main boolean, owner int);
        create unique index by_email on orders (lower(email) desc); create unique index one_main on orders (owner) where is_main";
    let shop = shop(
        engine,
        both,
        "insert into orders values (1, 'A', true, 7), (2, 'b', false, 7), (3, 'c', false, 7)",
        "insert into orders values (1, 'B', false, 7), (2, 'a', true, 7)",
    );
    let script = Script::for_orders(&shop, &[]);
    shop.target
        .execute("insert into orders values (4, 'C', false, 7)");
    assert_eq!(script.apply(&shop.target), [2, 1]);
    assert_eq!(
        rows(&shop.target, "select email from orders order by id"),
        "A b C"
    );
}

#[test]
fn unique_expressions_and_conditions_are_kept_in_sqlite() {
    unique_expressions_and_conditions_are_kept(Engine::Sqlite);
}

#[test]
#[ignore = "needs scripts/test-servers"]
fn unique_expressions_and_conditions_are_kept_in_postgres() {
    unique_expressions_and_conditions_are_kept(Engine::Postgres);
}

fn a_row_that_changed_meanwhile_is_skipped(engine: Engine) {
    let both = "create table orders (id int primary key, v int, note text, ratio float, data json)";
    let long = "x".repeat(5000);
    let stale = |id: u32| {
        format!(
            r#"({id}, 0, '{}', 0.1, '{{"a": 1}}')"#,
            if id > 5 { &long } else { "note" }
        )
    };
    let stale = format!(
        "insert into orders values {}",
        Vec::from_iter((1..=7).map(stale)).join(", ")
    );
    let shop = shop(
        engine,
        &format!("{both}; {stale}"),
        "update orders set v = 1; delete from orders where id = 1; insert into orders (id) values (8)",
        "",
    );
    let script = Script::for_orders(&shop, &[]);
    shop.target.execute(
        r#"update orders set note = 'NOTE' where id = 1; update orders set note = 'note ' where id = 2;
        update orders set ratio = 0.1000001 where id = 3; update orders set data = '{"a": 2}' where id = 4;
        update orders set note = upper(note) where id = 6; insert into orders (id, v) values (8, 8)"#,
    );
    assert_eq!(script.apply(&shop.target), [2, 6]);
    assert_eq!(
        rows(&shop.target, "select v from orders order by id"),
        "0 0 0 0 1 0 1 8"
    );
}

fn identical_rows_reach_their_number_once(engine: Engine) {
    let shop = shop(
        engine,
        "create table orders (name varchar(9), ratio float)",
        "insert into orders values ('a', 0.1), ('b', 0.1), ('b', 0.1), ('b', 0.1), ('B', null)",
        "insert into orders values ('a', 0.1), ('a', 0.1), ('a', 0.1), ('b', 0.1), ('b', null)",
    );
    let script = Script::for_orders(&shop, &[]);
    assert_eq!(script.apply(&shop.target), [6, 0]);
    assert_eq!(script.apply(&shop.target), [0, 6]);
    shop.diff(&[]).exits(0);
}

fn a_soft_deleted_row_is_revived_and_a_stale_one_marked(engine: Engine) {
    for (column, filter, [alive, deleted]) in [
        (
            "deleted_at timestamp null",
            "deleted_at is null",
            ["null", "'2024-01-01 00:00:00'"],
        ),
        (
            "is_deleted boolean not null",
            "not is_deleted",
            ["false", "true"],
        ),
        (
            "__deleted varchar(5)",
            "__deleted = 'false'",
            ["'false'", "'true'"],
        ),
        (
            "__deleted text",
            "__deleted IS NULL OR lower(__deleted) NOT IN ('true', 't', '1')",
            ["null", "'true'"],
        ),
    ] {
        let target = format!(
            "create table orders (id int primary key, v int, {column});
            insert into orders values (1, 0, {deleted}), (3, 3, {alive}), (4, 4, {deleted})"
        );
        let source = "create table orders (id int primary key, v int); insert into orders values (1, 1), (2, 2)";
        let (shop, flags) = (
            shop(engine, "select 1", source, &target),
            ["--target-where", filter],
        );
        let script = Script::for_orders(&shop, &flags);
        assert_eq!(
            (script.apply(&shop.target), &*script.remarks),
            ([3, 0], ""),
            "{filter}"
        );
        assert_eq!(script.apply(&shop.target), [0, 3]);
        shop.diff(&flags).exits(0);
        assert_eq!(
            rows(&shop.target, "select v from orders order by id"),
            "1 2 3 4"
        );
    }
}

fn a_row_of_another_tenant_stays(engine: Engine) {
    let shop = shop(
        engine,
        "select 1",
        "create table orders (id int primary key, v int); insert into orders values (1, 1), (2, 2), (3, 3)",
        "create table orders (id int primary key, v int, tenant int not null, deleted int);
        insert into orders values (1, 0, 8, 1), (3, 0, 7, 0)",
    );
    let unclear = Script::for_orders(&shop, &["--target-where", "tenant % 2 = 1"]);
    unclear.says(&[
        "2 rows left out",
        "what the target's filter means by tenant is not known",
    ]);
    let script = Script::for_orders(&shop, &["--target-where", "tenant = 7 and deleted = 0"]);
    let script = script.says(&["1 row left out (id=1): another row has the same id"]);
    assert_eq!(script.apply(&shop.target), [2, 0]);
    assert_eq!(
        rows(&shop.target, "select * from orders order by id"),
        "1,0,8,1 2,2,7,0 3,3,7,0"
    );
}

#[test]
fn a_mark_of_unknown_form_leaves_rows_out() {
    let shop = Shop::damaged();
    shop.target.execute("alter table orders add deleted_at bigint default 0; alter table orders add delete_protected int default 0");
    for filter in ["deleted_at = 0", "not delete_protected"] {
        let script = Script::for_orders(&shop, &["--target-where", filter]);
        script.says(&["2 rows left out (id=3; id=5): what the target's filter means"]);
    }
}

#[test]
fn rows_that_the_filter_hides_under_a_repaired_key_stay() {
    let shop = shop(
        Engine::Sqlite,
        "create table orders (id int, v int, region text)",
        "insert into orders values (1, 1, 'eu'), (3, 3, 'us')",
        "insert into orders values (1, 2, 'eu'), (1, 2, 'us'), (2, 2, 'eu'), (2, 2, 'us')",
    );
    let script = Script::for_orders(&shop, &["--target-where", "region = 'eu'"]);
    let script = script.says(&["(id=3): the target's filter would hide the source's row"]);
    assert_eq!(script.apply(&shop.target), [2, 0]);
    assert_eq!(
        rows(&shop.target, "select * from orders order by 1, 2"),
        "1,1,eu 1,2,us 2,2,us"
    );
}

fn a_trigger_is_named(engine: Engine) {
    let trigger = match engine {
        Engine::Postgres => {
            "create function undo() returns trigger language plpgsql as 'begin return old; end';
            create trigger keeper before update of v on orders for each row execute function undo()"
        }
        Engine::Mysql => {
            "create trigger keeper before update on orders for each row set new.v = old.v"
        }
        Engine::Sqlite => {
            "create trigger keeper after update of v on orders begin update orders set v = old.v where id = old.id; end"
        }
    };
    let both = "create table orders (id int primary key, v int); insert into orders values (1, 1)";
    let shop = shop(
        engine,
        both,
        "update orders set v = 2; insert into orders values (2, 2)",
        trigger,
    );
    let script = Script::for_orders(&shop, &[])
        .says(&["1 row left out (id=1): the trigger keeper would interfere with the UPDATE"]);
    assert_eq!(script.apply(&shop.target), [1, 0]);
}

fn a_column_that_an_insert_omits_is_named(engine: Engine) {
    let both = "create table orders (id int primary key, note text, total int not null)";
    let shop = shop(engine, both, "insert into orders values (1, 'x', 5)", "");
    Script::for_orders(&shop, &["--ignore=total"])
        .says(&["1 row left out (id=1): total needs a value"]);
    let script = Script::for_orders(&shop, &["--ignore=note"])
        .says(&["get the default for what is not compared: note"]);
    assert_eq!(script.apply(&shop.target), [1, 0]);
}

#[test]
fn a_log_an_expression_and_a_view_are_named() {
    let shop = Shop::damaged();
    let log = Script::for_orders(&shop, &["-k", "id", "--target-latest-by", "updated_at"]);
    assert_eq!(
        log.says(&["3 rows left out", "change log"])
            .apply(&shop.target),
        [0, 0]
    );
    let expression = Script::for_orders(&shop, &["--target-expression", "amount=amount + 0"]);
    assert_eq!(
        expression
            .says(&["2 rows left out", "amount is behind an expression"])
            .apply(&shop.target),
        [1, 0]
    );
    shop.target
        .execute("alter table orders rename to t; create view orders as select * from t");
    Script::for_orders(&shop, &[]).says(&["2 rows left out", "a view"]);
}

#[test]
#[ignore = "needs scripts/test-servers"]
fn values_are_written_in_the_form_of_the_target() {
    let mut shop = Shop::equal();
    shop.source = Scratch::with(
        Engine::Postgres,
        "create table orders (id int primary key, made timestamptz, tags text[]);
        insert into orders values (1, '2024-01-01Z', '{a}'), (2, '2024-01-02Z', '{b,a}'), (3, '2024-01-03Z', '{}')",
    );
    shop.target = Scratch::with(
        Engine::Mysql,
        "create table orders (id int primary key, made bigint, tags set('a', 'b'));
        insert into orders values (1, 1704067200000, 'a'), (2, 1704067200000, 'b')",
    );
    assert_eq!(Script::for_orders(&shop, &[]).apply(&shop.target), [2, 0]);
    let written = rows(
        &shop.target,
        "select made, tags from orders where id > 1 order by id",
    );
    assert_eq!(written, "1704153600000,a,b 1704240000000,");
}

#[test]
#[ignore = "needs scripts/test-servers"]
fn what_mysql_hides_from_a_reader_does_no_harm() {
    let both = "create table orders (id int primary key)";
    let shop = Shop::new(Engine::Mysql, both, "insert into orders values (1)");
    let (target, name) = (&shop.target, shop.target.name());
    let grant = |what| {
        target.execute(&format!(
            "create user if not exists {name}; grant select on {name}.{what} to {name}"
        ))
    };
    let as_reader = || {
        let url = target.url().replace("root@", &format!("{name}@"));
        let mut command = shop.bare_command();
        command.args([
            shop.source.url(),
            "orders",
            &url,
            "orders",
            "--repair-sql=repair.sql",
        ]);
        Script::of(&shop, &Ran::of(&mut command).exits(1))
    };
    grant("orders");
    as_reader().says(&[
        "1 row left out",
        "cannot see which tables refer to this one",
    ]);

    grant("*");
    let elsewhere = format!(
        "create table items (id int, foreign key (id) references {name}.orders (id) on delete cascade); insert into items values (1)"
    );
    let elsewhere = Scratch::with(Engine::Mysql, &elsewhere);
    let refusal = target
        .try_execute(&as_reader().sql)
        .unwrap_err()
        .to_string();
    assert_holds(&refusal, &["orders has a foreign key into it"]);
    assert_eq!(elsewhere.value("select count(*) from items"), "1");
    drop(elsewhere);

    target.execute("create trigger keeper before delete on orders for each row set @seen = 1");
    let script = as_reader();
    let refusal = target
        .try_execute(&script.sql)
        .err()
        .map_or(script.remarks, |it| it.to_string());
    assert_holds(&refusal, &["trigger"]);
    assert_eq!(target.value("select count(*) from orders"), "1");
    target.execute(&format!("drop user {name}"));
}
