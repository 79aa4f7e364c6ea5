//! One schema as each engine would write it, and each way of losing a part of it.

use super::{cutover, flaws};
use crate::common::{Engine, Scratch, assert_holds};
use crate::fixture::diff;

const POSTGRES: &str = "
    create domain quantity as integer not null check (value between 1 and 99);
    create table customer (id serial primary key, email varchar(80) not null unique, \"key\" text,
        is_vip boolean not null default false, joined timestamp(3) default now());
    create table order_line (order_id int, line smallint, customer_id int references customer on delete cascade,
        state varchar(8) default 'new' check (state in ('new', 'it''s paid')), price numeric(9,2) check (price > -1.50),
        count quantity, primary key (order_id, line));
    create index on order_line (state, price);";

const MYSQL: &str = "
    create table Customer (Id int auto_increment primary key, Email varchar(80) not null, `Key` text comment 'unique, (primary',
        IsVip boolean not null default 0, Joined datetime(3) default current_timestamp(3), unique key `check` (Email));
    create table OrderLine (OrderId int, Line smallint, CustomerId int,
        State varchar(8) default 'new', Price decimal(9,2) check (Price > -1.5), Count int not null check (Count >= 1 and Count <= 99),
        primary key (Line, OrderId), key (State, Price, Count), constraint known check (State in ('it\\'s paid', 'new')),
        foreign key (CustomerId) references Customer (Id) on delete cascade on update restrict);
    create index by_state on OrderLine (State, Price);";

const SQLITE: &str = "
    create table [customer] (id integer primary key autoincrement, -- references nothing, and is not unique (
        email varchar(80) not null, key text, is_vip boolean not null default false, joined timestamp(3) default current_timestamp);
    create unique index by_email on customer (email desc);
    create table \"order_line\" (order_id int, line smallint, customer_id integer references CUSTOMER on delete cascade,
        state varchar(8) default 'new' check (state in ('new', 'it''s paid')), price numeric(9,2) constraint cheap check(price>-1.5),
        count int not null, check (count between 1 and 99), primary key (order_id, line));
    create index by_state on order_line (state, price);";

fn schema(engine: Engine) -> String {
    let (tables, [customer, line]) = match engine {
        Engine::Postgres => (POSTGRES, ["customer", "order_line"]),
        Engine::Mysql => (MYSQL, ["Customer", "OrderLine"]),
        Engine::Sqlite => (SQLITE, ["customer", "order_line"]),
    };
    format!(
        "{tables} insert into {customer} (email, joined) values ('a', null), ('b', null); insert into {line} values (1, 1, 2, 'new', 1, 1)"
    )
}

#[test]
#[ignore = "needs PostgreSQL and MySQL"]
fn a_faithful_copy_in_any_engine_has_no_finding_that_counts() {
    let databases =
        Engine::ALL.map(|engine| [(); 2].map(|()| Scratch::with(engine, &schema(engine))));
    for [source, _] in &databases {
        for [_, target] in &databases {
            let flaws = flaws(&cutover(source, target).exits(0).json());
            // MySQL ignores an email's case, and has an index more and one for its foreign key.
            let expected: &[&str] =
                match source.engine() == Engine::Mysql && target.engine() != Engine::Mysql {
                    true => &["index Customer", "index OrderLine", "index OrderLine"],
                    false => &[],
                };
            assert_eq!(
                flaws,
                expected,
                "{} to {}",
                source.engine(),
                target.engine()
            );
        }
    }
}

/// Each damage replaces some text of the target's schema, or else follows it.
fn assert_found(source: Engine, target: Engine, damages: &[(&str, &str, &str)]) {
    let source = Scratch::with(source, &schema(source));
    for (old, new, flaw) in damages {
        let sql = match old.is_empty() {
            true => format!("{}; {new}", schema(target)),
            false => schema(target).replacen(old, new, 1),
        };
        assert_ne!(sql, schema(target), "{old}");
        let counts = !flaw.starts_with("default") && !flaw.starts_with("index") && !flaw.is_empty();
        let report = cutover(&source, &Scratch::with(target, &sql))
            .exits(counts.into())
            .json();
        assert_eq!(
            flaws(&report).join(", "),
            *flaw,
            "{old} -> {new}: {:#}",
            report["structure"]
        );
    }
}

#[test]
fn each_loss_in_sqlite_is_named() {
    let damages = [
        (
            ", primary key (order_id, line)",
            "",
            "primary_key order_line, not_null order_line, not_null order_line",
        ),
        ("create unique index", "create index", "unique customer"),
        ("(email desc)", "(email) where is_vip", "unique customer"),
        ("(email desc)", "(email) where email is not null", ""),
        ("(email desc)", "(email, id)", "unique customer"),
        (
            " references CUSTOMER on delete cascade",
            "",
            "foreign_key order_line",
        ),
        (
            " on delete cascade",
            " on delete set default",
            "foreign_key order_line",
        ),
        ("price>-1.5", "price>=-1.5", "check order_line"),
        ("between 1 and 99", "between 1 and 999", "check order_line"),
        ("count int not null", "count int", "not_null order_line"),
        (
            "count int not null",
            "count int check (count is not null)",
            "",
        ),
        (" autoincrement", "", ""),
        ("default 'new'", "default 'old'", "default order_line"),
        ("(state, price)", "(price, state)", "index order_line"),
    ];
    assert_found(Engine::Sqlite, Engine::Sqlite, &damages);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn each_loss_in_postgres_is_named() {
    let identity =
        "alter table customer alter id drop default, alter id add generated by default as identity";
    let elsewhere = "create table other as table customer; alter table other add primary key (id); alter extension plpgsql add table other;
        alter table order_line drop constraint order_line_customer_id_fkey, add foreign key (customer_id) references other on delete cascade";
    let damages = [
        (
            "",
            "select setval('customer_id_seq', 2, false)",
            "sequence_behind customer",
        ),
        ("", "select setval('customer_id_seq', 3, false)", ""),
        (
            "",
            "alter sequence customer_id_seq increment -1",
            "sequence_behind customer",
        ),
        ("", identity, "sequence_behind customer"),
        (
            "",
            "alter sequence customer_id_seq maxvalue 2",
            "sequence_behind customer",
        ),
        (
            "",
            "alter table customer alter id set default 0",
            "sequence_behind customer",
        ),
        (
            "",
            "alter table order_line set unlogged",
            "unlogged order_line",
        ),
        ("", &format!("{identity} (start 3)"), ""),
        (
            "",
            "alter table customer alter id drop default",
            "sequence_behind customer",
        ),
        (
            "primary key (order_id, line));",
            "unique (order_id, line)); alter table order_line alter line set not null, alter order_id set not null;",
            "",
        ),
        (
            "",
            "alter table order_line drop constraint order_line_pkey",
            "primary_key order_line",
        ),
        (
            "",
            "alter table order_line disable trigger all",
            "foreign_key order_line",
        ),
        ("", elsewhere, "foreign_key order_line"),
        (
            "",
            "alter domain quantity drop constraint quantity_check",
            "check order_line",
        ),
        (
            "",
            "alter domain quantity drop not null",
            "not_null order_line",
        ),
        (
            "",
            "alter table customer alter joined drop default",
            "default customer",
        ),
    ];
    assert_found(Engine::Sqlite, Engine::Postgres, &damages);
}

#[test]
#[ignore = "needs PostgreSQL and MySQL"]
fn each_loss_in_mysql_is_named() {
    let damages = [
        (
            "",
            "alter table OrderLine drop primary key",
            "primary_key order_line",
        ),
        (", unique key `check`", ", key `check`", "unique customer"),
        (
            "on delete cascade",
            "on delete set null",
            "foreign_key order_line",
        ),
        (
            "",
            "alter table OrderLine drop constraint known",
            "check order_line",
        ),
        (
            "",
            "set foreign_key_checks = 0; alter table Customer modify Id int",
            "sequence_behind customer",
        ),
        ("Count int not null", "Count int", "not_null order_line"),
    ];
    assert_found(Engine::Postgres, Engine::Mysql, &damages);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_free_sequence_must_be_as_far_as_the_source_s_and_one_that_cannot_be_read_is_no_go() {
    let both = "create table t (id serial primary key); insert into t default values; create sequence hibernate;";
    let source = Scratch::with(
        Engine::Postgres,
        &format!("{both} select setval('hibernate', 50)"),
    );
    let target = Scratch::with(Engine::Postgres, both);
    assert_eq!(
        flaws(&cutover(&source, &target).exits(1).json()),
        ["sequence_behind hibernate"]
    );
    diff(&[source.url(), target.url()]).exits(0);
    target.execute("select setval('hibernate', 50)");
    cutover(&source, &target).exits(0);
    assert_eq!(target.value("select nextval('hibernate')"), "51");

    let role = target.name();
    target.execute(&format!(
        "create role {role} login; grant select on t to {role}"
    ));
    let reader = target.url().replace("postgres@", &format!("{role}@"));
    let [blind, rows_alone] =
        ["--cutover", "--stats"].map(|flag| diff(&[source.url(), &reader, flag]));
    target.execute(&format!("drop owned by {role}; drop role {role}"));
    assert_holds(
        &blind.exits(2).stdout,
        &[
            "t: target: the sequence of id: ",
            "permission denied",
            "No go",
        ],
    );
    rows_alone.exits(0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_server_that_denies_the_full_listing_still_has_its_sequences_checked() {
    let both = "create table t (id serial primary key); create sequence hibernate";
    let [source, target] = [both; 2].map(|sql| Scratch::with(Engine::Postgres, sql));
    let role = source.name();
    source.execute(&format!(
        "create role {role} login in role pg_read_all_data; revoke execute on function pg_stat_get_live_tuples from public"
    ));
    let reader = source.url().replace("postgres@", &format!("{role}@"));
    let run = || diff(&[&reader, target.url(), "--cutover", "--json"]);
    let even = run();
    source.execute("select setval('hibernate', 50)");
    let behind = run();
    source.execute(&format!("drop role {role}"));
    even.exits(0);
    assert_eq!(
        flaws(&behind.exits(1).json()),
        ["sequence_behind hibernate"]
    );
}

#[test]
#[ignore = "needs MySQL"]
fn an_account_that_may_only_read_sees_the_constraints() {
    let source = Scratch::with(Engine::Mysql, &schema(Engine::Mysql));
    let target = Scratch::with(
        Engine::Mysql,
        &schema(Engine::Mysql).replace("on delete cascade", ""),
    );
    let (user, name) = (&source.name()[..20], source.name());
    source.execute(&format!(
        "create user {user}; grant select on {name}.* to {user}"
    ));
    let reader = source.url().replace("root@", &format!("{user}@"));
    let ran = diff(&[&reader, target.url(), "--cutover", "--json"]);
    source.execute(&format!("drop user {user}"));
    assert_eq!(flaws(&ran.exits(1).json()), ["foreign_key OrderLine"]);
}
