//! Rows that a statement would take along, or take for another.

use super::faults::shop;
use super::{Script, on_each_engine, rows};
use crate::common::{Engine, Ran, Scratch};

on_each_engine!(
    a_mark_is_found_among_brackets_and_quotes,
    half_of_an_edit_is_not_applied,
    a_foreign_key_that_came_later_stops_the_script,
    a_generated_column_that_is_not_compared_breaks_no_constraint,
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

#[test]
fn without_a_key_a_row_stays_if_its_other_version_may_be_out_of_sight() {
    let both = "create table orders (who text, status text, updated_at timestamp); insert into orders values ('z', 'open', '2020-01-01 00:00:00')";
    let source = "insert into orders values ('a', 'closed', datetime('now')), ('b', 'open', datetime('now', '-1 hour'))";
    let edited = || {
        shop(
            Engine::Sqlite,
            both,
            source,
            "insert into orders values ('a', 'open', '2020-01-01 00:00:00')",
        )
    };
    let all = "select who, status from orders order by 1, 2";
    for flags in [
        &["-tupdated_at", "--min-age=5min"][..],
        &["-wstatus='open'"],
        &["--source-where=status='open'"],
    ] {
        let shop = edited();
        let script =
            Script::for_orders(&shop, flags).says(&["2 rows left out", "may hide half of an edit"]);
        script.apply(&shop.target);
        assert_eq!(rows(&shop.target, all), "a,open z,open");
    }
    let shop = edited();
    let script = Script::for_orders(&shop, &["-tupdated_at", "--max-age=2d"]);
    script
        .says(&["the old version of an inserted row may stay"])
        .apply(&shop.target);
    Script::for_orders(&shop, &[]).apply(&shop.target);
    assert_eq!(rows(&shop.target, all), "a,closed b,open z,open");
}

#[test]
#[ignore = "needs scripts/test-servers"]
fn a_row_that_a_policy_may_hide_in_the_source_stays() {
    let both =
        "create table orders (id int primary key, v int); insert into orders values (1, 1), (2, 2)";
    let policy = "alter table orders enable row level security; create policy first on orders using (id = 1)";
    let shop = shop(
        Engine::Postgres,
        both,
        policy,
        "update orders set v = 0 where id = 1",
    );
    let role = shop.source.name();
    (shop.source).execute(&format!(
        "create role {role} login in role pg_read_all_data"
    ));
    let reader = shop.source.url().replace("postgres@", &format!("{role}@"));
    let tables = [&reader, "orders", shop.target.url(), "orders"];
    let ran = Ran::of(
        (shop.bare_command().args(tables)).args(["--visible-rows-only", "--repair-sql=repair.sql"]),
    );
    shop.source.execute(&format!("drop role {role}"));
    let script = Script::of(&shop, &ran.exits(1)).says(&["(id=2): row-level security may hide it"]);
    assert_eq!(script.apply(&shop.target), [1, 0]);
    shop.diff(&[]).exits(0);
}

#[test]
fn a_full_text_index_is_left_to_its_application() {
    let both = "create virtual table orders using fts5(body); insert into orders (rowid, body) values (3, 'plum')";
    let shop = shop(
        Engine::Sqlite,
        both,
        "insert into orders (rowid, body) values (2, 'pear')",
        "select 1",
    );
    Script::for_orders(&shop, &[]).says(&["1 row left out", "the virtual table's module"]);
}

fn a_mark_is_found_among_brackets_and_quotes(engine: Engine) {
    let both =
        "create table orders (id int primary key, note varchar(20), deleted_at timestamp null)";
    let shop = shop(engine, both, "", "insert into orders values (1, 'x', null)");
    let filter = match engine {
        Engine::Mysql => r"(note <> 'it\'s' and (deleted_at is null)) # don't",
        Engine::Postgres => "(note <> $$it's and$$ and (deleted_at is null))",
        Engine::Sqlite => "([note] <> 'it''s' and ([deleted_at] is null))",
    };
    Script::for_orders(&shop, &["--ignore=deleted_at", "--target-where", filter])
        .apply(&shop.target);
    assert_eq!(
        rows(
            &shop.target,
            "select id from orders where deleted_at is not null"
        ),
        "1"
    );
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

/// As a client does that goes on after an error. Returns the errors.
fn force(script: &Script, target: &Scratch) -> String {
    let url = url::Url::parse(target.url()).unwrap();
    let mut client = std::process::Command::new("mariadb");
    client.args([
        "--no-defaults",
        "--force",
        "--protocol=tcp",
        "-u",
        url.username(),
        "-h",
        url.host_str().unwrap(),
    ]);
    client
        .arg(format!("--port={}", url.port().unwrap()))
        .arg(target.name());
    let mut file = tempfile::NamedTempFile::new().unwrap();
    std::io::Write::write_all(&mut file, script.sql.as_bytes()).unwrap();
    let output = client.stdin(file.reopen().unwrap()).output().unwrap();
    String::from_utf8(output.stderr).unwrap()
}

#[test]
#[ignore = "needs scripts/test-servers"]
fn a_mysql_client_that_goes_on_after_an_error_changes_nothing() {
    let shop = shop(
        Engine::Mysql,
        "create table orders (id int primary key, code varchar(9) not null unique, v int)",
        "insert into orders values (1, 'a', 9), (2, 'b', 0), (3, 'c', 0)",
        "insert into orders values (1, 'b', 0), (2, 'a', 0), (4, 'd', 0); create table log (id int) engine = myisam",
    );
    let script = Script::for_orders(&shop, &[]);
    for obstacle in [
        "alter table orders add constraint small check (v < 5)",
        "alter table orders drop constraint small; create trigger late after delete on orders for each row insert into log values (1)",
    ] {
        shop.target.execute(obstacle);
        assert!(force(&script, &shop.target).contains("ERROR"));
        assert_eq!(
            rows(&shop.target, "select code from orders order by id"),
            "b a d"
        );
    }
    assert_eq!(shop.target.value("select count(*) from log"), "0");
}

#[test]
#[ignore = "needs scripts/test-servers"]
fn a_move_between_partitions_wakes_nothing() {
    for (key, tie, named) in [
        (
            "r",
            "create table items (id int references a on delete cascade)",
            "the foreign key items_id_fkey",
        ),
        (
            "lower(r)",
            "create function f() returns trigger language plpgsql as 'begin return old; end';
            create trigger gone after delete on orders for each row execute function f()",
            "the trigger gone",
        ),
        ("r", "", ""),
    ] {
        let both = format!(
            "create table orders (id int, r text, v int) partition by list ({key});
            create table a partition of orders (primary key (id)) for values in ('a'); create table b partition of orders default"
        );
        let target = format!("insert into orders values (1, 'a', 0), (2, 'a', 0); {tie}");
        let shop = shop(
            Engine::Postgres,
            &both,
            "insert into orders values (1, 'b', 0), (2, 'a', 1)",
            &target,
        );
        let script = Script::for_orders(&shop, &["-kid"]).says(&[named]);
        assert_eq!(
            script.apply(&shop.target),
            [1 + usize::from(tie.is_empty()), 0]
        );
    }
}

fn a_generated_column_that_is_not_compared_breaks_no_constraint(engine: Engine) {
    let shop = shop(
        engine,
        "select 1",
        "create table orders (id int primary key, e varchar(9), v int); insert into orders values (1, 'B', 0), (2, 'C', 0), (3, 'D', 1)",
        "create table orders (id int primary key, e varchar(9), v int, g varchar(9) generated always as (lower(e)) stored unique);
        create table items (g varchar(9), foreign key (g) references orders (g) on update set null);
        insert into orders (id, e, v) values (1, 'A', 0), (2, 'B', 0), (3, 'D', 0); insert into items values ('a')",
    );
    let script =
        Script::for_orders(&shop, &[]).says(&["2 rows left out (id=1; id=2): the generated g"]);
    assert_eq!(script.apply(&shop.target), [1, 0]);
    assert_eq!(rows(&shop.target, "select g from items"), "a");
}

fn a_foreign_key_that_came_later_stops_the_script(engine: Engine) {
    let shop = shop(
        engine,
        "create table orders (id int primary key)",
        "",
        "insert into orders values (1)",
    );
    let script = Script::for_orders(&shop, &[]);
    shop.target.execute("create table items (id int, foreign key (id) references orders (id) on delete cascade); insert into items values (1)");
    let refusal = shop
        .target
        .try_execute(&script.sql)
        .unwrap_err()
        .to_string();
    assert!(refusal.contains("has a foreign key into it"), "{refusal}");
    assert_eq!(rows(&shop.target, "select id from items"), "1");
}

#[test]
#[ignore = "needs scripts/test-servers"]
fn a_foreign_key_does_not_stop_a_script_that_cannot_cascade() {
    let both = "create table orders (id int primary key, v int); insert into orders values (1, 1)";
    let shop = shop(
        Engine::Mysql,
        both,
        "update orders set v = 2",
        "create table items (id int, foreign key (id) references orders (id))",
    );
    let (target, name) = (&shop.target, shop.target.name());
    target.execute(&format!(
        "create user {name}; grant select on {name}.orders to {name}"
    ));
    let url = target.url().replace("root@", &format!("{name}@"));
    let mut command = shop.bare_command();
    let ran = Ran::of(command.args([
        shop.source.url(),
        "orders",
        &url,
        "orders",
        "--repair-sql=repair.sql",
    ]));
    target.execute(&format!("drop user {name}"));
    assert_eq!(Script::of(&shop, &ran.exits(1)).apply(target), [1, 0]);
}

#[test]
#[ignore = "needs scripts/test-servers"]
fn a_value_that_the_target_would_change_or_refuse_is_named() {
    use Engine::{Mysql, Postgres, Sqlite};
    let moments = ["'2020-01-01 10:00:00'", "'2020-01-01 10:00:00.4'"];
    for (engine, from, to, [fits, unfit]) in [
        (
            Postgres,
            "numeric(10,4)",
            "numeric(10,2)",
            ["1.23", "1.2345"],
        ),
        (Postgres, "numeric(10,2)", "numeric(4,2)", ["99.99", "100"]),
        (Postgres, "float8", "float4", ["1.5", "1.23456789012"]),
        (Postgres, "text", "varchar(3)", ["'äbc'", "'abc  '"]),
        (Postgres, "int", "int not null", ["1", "null"]),
        (Postgres, "timestamp(6)", "timestamp(0)", moments),
        (Mysql, "numeric(10,4)", "int", ["2", "1.5"]),
        (Mysql, "text", "enum('a','b')", ["'b'", "'2'"]),
        (
            Mysql,
            "text",
            "varchar(9) character set latin1",
            ["'é€'", "'😀'"],
        ),
        (
            Mysql,
            "timestamp",
            "timestamp not null",
            [moments[0], "null"],
        ),
        (Sqlite, "text", "integer", ["'7'", "'007'"]),
    ] {
        let mut shop = crate::fixture::Shop::equal();
        let source = format!(
            "create table orders (n int, v {from}); insert into orders values (1, {fits}), (2, {unfit})"
        );
        shop.source = Scratch::with(Postgres, &source);
        shop.target = Scratch::with(engine, &format!("create table orders (n int, v {to})"));
        let script =
            Script::for_orders(&shop, &[]).says(&["1 row left out", "cannot hold the value"]);
        assert_eq!(script.apply(&shop.target), [1, 0], "{to}");
        assert_eq!(script.apply(&shop.target), [0, 1], "{to}");
    }
}

fn half_of_an_edit_is_not_applied(engine: Engine) {
    let both = "create table parents (id int primary key); insert into parents values (1), (2), (3);
        create table orders (a int, b int, foreign key (b) references parents (id)); insert into orders values (1, 1)";
    let shop = shop(engine, both, "update orders set b = 2", "");
    let script = Script::for_orders(&shop, &[]);
    for (meanwhile, counts, left) in [
        ("update orders set b = 3", [0, 2], "1,3"),
        (
            "update orders set b = 1; delete from parents where id = 2",
            [0, 2],
            "1,1",
        ),
        ("insert into parents values (2)", [2, 0], "1,2"),
    ] {
        shop.target.execute(meanwhile);
        assert_eq!(script.apply(&shop.target), counts);
        assert_eq!(rows(&shop.target, "select * from orders"), left);
    }
}
