//! Tables that another session rebuilds while a query waits for them.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::BoxFuture;
use sqlx::{AssertSqlSafe, Connection, MySqlConnection, PgConnection};
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use super::Scratch;
use crate::connect::Database;
use crate::diff::Diff;
use crate::model::Algorithm;

const RELOAD: &str =
    "begin; create table kept as table b; truncate b; insert into b table kept; drop table kept";

/// Tables `a` and `b` of ten rows, of which one differs.
async fn pair(engine: &str) -> Scratch {
    let scratch = Scratch::new(engine).await;
    let rows = Vec::from_iter((1..=10).map(|id| format!("({id}, 0)"))).join(", ");
    for table in ["{schema}.a", "{schema}.b"] {
        let sql = format!(
            "create table {table} (id int primary key, v int); insert into {table} values {rows}"
        );
        scratch.execute(&sql).await;
    }
    scratch
        .execute("update {schema}.b set v = 1 where id = 7")
        .await;
    scratch
}

fn server(name: &str) -> String {
    std::env::var(format!("ROWDRIFT_TEST_{name}_URL")).unwrap()
}

/// Runs the statements and keeps their locks. The result lets go once a query waits for them, or after a
/// while, since a query may also give up at once and come back.
async fn hold(engine: &str, schema: &str, sql: &str) -> BoxFuture<'static, ()> {
    macro_rules! hold {
        ($connection:ty, $server:literal, $enter:literal, $waiting:literal) => {{
            let mut session = <$connection>::connect(&server($server)).await.unwrap();
            let sql = AssertSqlSafe(format!("{} {schema}; {sql}", $enter));
            sqlx::raw_sql(sql).execute(&mut session).await.unwrap();
            let waiting = format!($waiting, schema);
            Box::pin(async move {
                let mut watcher = <$connection>::connect(&server($server)).await.unwrap();
                for _ in 0..30 {
                    let query = sqlx::raw_sql(AssertSqlSafe(waiting.clone()));
                    if !query.fetch_all(&mut watcher).await.unwrap().is_empty() {
                        break;
                    }
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
                sqlx::raw_sql("commit").execute(&mut session).await.unwrap();
                session.close().await.unwrap();
            })
        }};
    }
    match engine {
        "PostgreSQL" => hold!(
            PgConnection,
            "POSTGRES",
            "set search_path =",
            "select from pg_stat_activity where wait_event_type = 'Lock' and query like '%{}%'"
        ),
        _ => hold!(
            MySqlConnection,
            "MYSQL",
            "use",
            "select 1 from information_schema.processlist where state like '%metadata lock' and info like '%{}%'"
        ),
    }
}

/// Has the rebuild under way as each query of the target first arrives.
async fn assert_right_despite(scratch: &Scratch, rebuild: &'static str, diff: Diff) {
    let (engine, schema) = (scratch.database.engine().name, scratch.schema.clone());
    let committing = Arc::new(Mutex::new(None::<JoinHandle<()>>));
    let (latest, seen) = (Arc::clone(&committing), Mutex::new(HashSet::new()));
    let diff = diff.key(["id"]).threads(1).approve(move |query| {
        if query.side == "target" && seen.lock().unwrap().insert(query.sql.to_owned()) {
            let (runtime, mut latest) = (Handle::current(), latest.lock().unwrap());
            if let Some(previous) = latest.take() {
                runtime.block_on(previous).unwrap();
            }
            *latest = Some(runtime.spawn(runtime.block_on(hold(engine, &schema, rebuild))));
        }
        true
    });
    let rows = diff.run().await.unwrap().rows;
    let last = committing.lock().unwrap().take();
    last.unwrap().await.unwrap();
    let counts = [rows.unchanged, rows.changed, rows.missing, rows.extra];
    assert_eq!(counts, [9, 1, 0, 0], "{rebuild}");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn a_table_that_was_just_rebuilt_does_not_read_as_empty() {
    let scratch = pair("postgres").await;
    // Under this default even a plain SELECT has its snapshot before its lock.
    let strict = server("POSTGRES") + "?options=-c%20default_transaction_isolation%3Dserializable";
    let swap = "begin; create table next (like b including all); insert into next table b; drop table b; alter table next rename to b";
    let rewrite = "begin; alter table b add noise float default random(); alter table b drop noise";
    for (url, rebuild) in [
        (&strict, swap),
        (&strict, rewrite),
        (&server("PGBOUNCER"), RELOAD),
    ] {
        let database = Database::new(url).unwrap();
        let table = |name| database.table(format!("{}.{name}", scratch.schema));
        for algorithm in [Algorithm::Stream, Algorithm::Hashdiff, Algorithm::Joindiff] {
            let diff = Diff::new(table("a"), table("b")).algorithm(algorithm);
            assert_right_despite(&scratch, rebuild, diff.recheck(Duration::from_millis(1))).await;
        }
    }
    scratch.remove().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn nor_does_one_behind_a_view_a_query_a_function_or_its_parent() {
    let scratch = pair("postgres").await;
    let schema = &scratch.schema;
    let fronts = "begin; create view shown as table b;
        create function rows_of_b() returns setof b stable language plpgsql set search_path from current
            as 'begin return query table b; end';
        create table parent (like b) partition by range (id); alter table parent attach partition b default";
    hold("PostgreSQL", schema, fronts).await.await;
    for target in [
        scratch.table("shown"),
        scratch.table("parent"),
        (scratch.database).query(format!("select * from {schema}.b -- all")),
        (scratch.database).query(format!("select * from {schema}.rows_of_b()")),
    ] {
        for algorithm in [Algorithm::Stream, Algorithm::Hashdiff] {
            let diff = Diff::new(scratch.table("a"), target.clone()).algorithm(algorithm);
            assert_right_despite(&scratch, RELOAD, diff).await;
        }
    }
    scratch.remove().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn one_behind_a_foreign_table_does_not_equal_an_empty_table() {
    let scratch = pair("postgres").await;
    let (schema, port) = (
        scratch.schema.clone(),
        url::Url::parse(&server("POSTGRES"))
            .unwrap()
            .port()
            .unwrap(),
    );
    let front = format!(
        "create extension postgres_fdw; delete from a;
         create server {schema} foreign data wrapper postgres_fdw options (host '127.0.0.1', port '{port}');
         create user mapping for current_user server {schema} options (user 'postgres');
         create foreign table far (id int, v int) server {schema} options (table_name 'b')"
    );
    hold("PostgreSQL", &schema, &front).await.await;
    let let_go = hold("PostgreSQL", &schema, RELOAD).await;
    let comparing = Diff::new(scratch.table("a"), scratch.table("far")).start();
    let mut watcher = PgConnection::connect(&server("POSTGRES")).await.unwrap();
    let waits = format!(
        "select from pg_stat_activity where wait_event_type = 'Lock' and query like 'DECLARE%{schema}%'"
    );
    let asked = std::time::Instant::now();
    while sqlx::raw_sql(AssertSqlSafe(waits.clone()))
        .fetch_all(&mut watcher)
        .await
        .unwrap()
        .is_empty()
    {
        assert!(asked.elapsed().as_secs() < 60, "no query reached the table");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    let_go.await;
    assert_eq!(comparing.finish().await.unwrap().rows.extra, 10);
    scratch.remove().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn nor_does_one_that_is_rebuilt_just_before_a_function_opens_it() {
    let scratch = pair("postgres").await;
    let (schema, gate) = (&scratch.schema, fastrand::u32(..));
    // It stands still, with its snapshot taken, for as long as the gate is shut.
    let function = format!(
        "create function rows_of_b() returns setof b stable language plpgsql set search_path from current as 'begin
           while not pg_try_advisory_xact_lock_shared({gate}) loop perform pg_sleep(0.01); end loop;
           return query table b; end'"
    );
    hold("PostgreSQL", schema, &function).await.await;
    let mut session = PgConnection::connect(&server("POSTGRES")).await.unwrap();
    let mut run = async |sql: String| {
        let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut session);
        rows.await.unwrap().len()
    };
    let stands_still = format!(
        "select from pg_stat_activity where wait_event = 'PgSleep' and query like '%{schema}%'"
    );
    for algorithm in [Algorithm::Stream, Algorithm::Hashdiff] {
        run(format!(
            "set search_path = {schema}; select pg_advisory_lock({gate})"
        ))
        .await;
        let target = (scratch.database).query(format!("select * from {schema}.rows_of_b()"));
        let diff = Diff::new(scratch.table("a"), target).key(["id"]);
        let comparing = diff.algorithm(algorithm).start();
        while run(stands_still.clone()).await == 0 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        run(format!(
            "{RELOAD}; commit; select pg_advisory_unlock({gate})"
        ))
        .await;
        let rows = comparing.finish().await.unwrap().rows;
        assert_eq!([rows.unchanged, rows.changed, rows.missing], [9, 1, 0]);
    }
    scratch.remove().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn nor_does_one_that_is_filled_and_swapped_in_behind_a_function_that_catches_errors() {
    let scratch = pair("postgres").await;
    let schema = &scratch.schema;
    let set_up = "create table spare (like b); create table parent (like b) partition by range (id);
        create function rows_of(name text) returns setof a stable language plpgsql set search_path from current
            as 'begin return query execute ''table '' || name; exception when others then return; end'";
    hold("PostgreSQL", schema, set_up).await.await;
    // Each can be repeated, and leaves every table in its file.
    let renaming = "begin; delete from spare; insert into spare table b;
        alter table b rename to old; alter table spare rename to b; alter table old rename to spare";
    let exchanging = "begin; do $$ declare
          shown regclass := (select inhrelid from pg_inherits where inhparent = 'parent'::regclass);
          other text := case shown when 'one'::regclass then 'two' else 'one' end;
        begin execute format('delete from %s; insert into %1$s table b;
          alter table parent detach partition %s; alter table parent attach partition %1$s default', other, shown); end $$";
    let repointing = "begin; do $$ declare
          other text := case when pg_get_viewdef('front') like '%left_one%' then 'right_one' else 'left_one' end;
        begin execute format('delete from %s; insert into %1$s table b; create or replace view front as table %1$s', other); end $$";
    let fronts = "create table one as table b; create table two (like a); alter table one alter id set not null;
        alter table parent attach partition one default;
        create table left_one as table b; create table right_one (like b); create view front as table left_one";
    hold("PostgreSQL", schema, fronts).await.await;
    for (name, change) in [
        ("b", "begin; lock b"),
        ("b", renaming),
        ("parent", exchanging),
        ("front", repointing),
    ] {
        let target = (scratch.database).query(format!("select * from {schema}.rows_of('{name}')"));
        for algorithm in [Algorithm::Stream, Algorithm::Hashdiff] {
            let diff = Diff::new(scratch.table("a"), target.clone()).algorithm(algorithm);
            assert_right_despite(&scratch, change, diff).await;
        }
    }
    scratch.remove().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn nor_does_one_whose_function_or_policy_is_replaced_with_its_rows() {
    let scratch = pair("postgres").await;
    let schema = &scratch.schema;
    let set_up = "create table loads as select *, 0 as load from b;
        create function chosen() returns setof b stable language sql as 'select id, v from loads';
        alter table loads enable row level security; create policy newest on loads using (true);
        create function shown() returns setof b stable language plpgsql
            set search_path from current set row_security = on set role = pg_read_all_data
            as 'begin perform from b; return query select * from chosen(); end'";
    let policy = "begin; lock b; update loads set load = load + 1; do $$ begin
        execute format('alter policy newest on loads using (load >= %s)', (select max(load) from loads)); end $$";
    let function = "begin; lock b; update loads set load = load + 1; do $$ begin
        execute format('create or replace function chosen() returns setof b stable language sql
            as ''select id, v from loads where load >= %s''', (select max(load) from loads)); end $$";
    hold("PostgreSQL", schema, set_up).await.await;
    let target = (scratch.database).query(format!("select * from {schema}.shown()"));
    for change in [policy, function] {
        for algorithm in [Algorithm::Stream, Algorithm::Hashdiff] {
            let diff = Diff::new(scratch.table("a"), target.clone()).algorithm(algorithm);
            assert_right_despite(&scratch, change, diff).await;
        }
    }
    scratch.remove().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs MySQL"]
async fn nor_does_one_in_mysql() {
    let scratch = pair("mysql").await;
    scratch
        .execute("create table {schema}.kept as select * from {schema}.b")
        .await;
    for rebuild in [
        "lock tables b write, kept read; truncate b; insert into b select * from kept",
        "lock tables b write; alter table b force",
    ] {
        for algorithm in [Algorithm::Stream, Algorithm::Hashdiff] {
            let diff = Diff::new(scratch.table("a"), scratch.table("b")).algorithm(algorithm);
            assert_right_despite(&scratch, rebuild, diff).await;
        }
    }
    scratch.remove().await;
}
