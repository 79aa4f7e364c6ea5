//! `duckdb://`: its files, its locks, and the search with few queries.

use rowdrift::{Algorithm, Database, Diff, Report};

use crate::common::{Engine, Ran, Scratch, block_on, rowdrift};
use crate::hosts::Space;
use crate::hosts::duckdb::File;
use crate::support::{Site, pair};

fn diff(words: &[&str]) -> Ran {
    Ran::of(rowdrift().arg("diff").args(words))
}

fn report(words: &[&str]) -> Report {
    diff(&[words, &["--report=-"]].concat()).report()
}

fn counts(report: &Report) -> [u64; 4] {
    let rows = report.rows;
    [rows.changed, rows.missing, rows.extra, rows.unchanged]
}

#[test]
#[ignore = "needs scripts/test-tools python"]
fn a_file_is_neither_made_nor_changed() {
    let file = File::with("create sequence s; create table t as select 1 id");
    let before = std::fs::read(&file.path).unwrap();
    diff(&[file.url(), "t", "t"]).exits(0);
    diff(&[file.url(), "t", "t", "--where", "nextval('s') > 0"]).fails_with(&["read-only"]);
    assert!(std::fs::read(&file.path).unwrap() == before);

    let absent = file.url().replace("scratch.duckdb", "absent.duckdb");
    let writable = format!("{absent}&access_mode=read_write");
    diff(&[&writable, "t", "t"]).fails_with(&["absent.duckdb", "No such file"]);
}

#[test]
#[ignore = "needs scripts/test-tools python"]
fn a_writer_gets_the_file_between_two_runs() {
    let file = File::with("create table a as select 1 id; create table b as select 1 id");
    let database = Database::new(file.url()).unwrap();
    let diff = Diff::new(database.table("a"), database.table("b"));
    assert_eq!(counts(&block_on(diff.run()).unwrap()), [0, 0, 0, 1]);
    let has_written = (0..600).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(100));
        file.execute("insert into b values (2)").is_ok()
    });
    assert!(has_written);
    assert_eq!(counts(&block_on(diff.run()).unwrap()), [0, 0, 1, 1]);
}

#[test]
#[ignore = "needs scripts/test-tools python"]
fn two_urls_may_name_one_file() {
    let file = File::with("create table a as select 1 id; create table b as select 2 id");
    let twin = file.url().replace("/scratch.duckdb", "/./scratch.duckdb");
    assert_eq!(
        counts(&report(&[file.url(), "a", &twin, "b"])),
        [0, 1, 1, 0]
    );
}

#[test]
#[ignore = "needs scripts/test-tools python"]
fn a_join_can_leave_its_rows_in_a_table_of_a_writable_file() {
    let file = File::with(
        "create table a (k int primary key, v int); insert into a values (1, 1), (2, 2), (3, 3);
         create table b as select k, if(k = 2, 0, v) v from a",
    );
    let refused = diff(&[file.url(), "a", "b", "-m", "found"]).exits(2);
    assert!(refused.stderr.contains("read-only"));
    let writable = format!("{}&access_mode=read_write", file.url());
    diff(&[&writable, "a", "b", "-m", "found"]).exits(1);
    let check = "select error('wrong rows') where (select count(*) from found) <> 1";
    file.execute(check).unwrap();
}

#[test]
#[ignore = "needs PostgreSQL and scripts/test-tools python"]
fn few_queries_find_the_differences_whatever_the_key() {
    for key in [
        "g",
        "g::bigint * 1000003",
        "g // 3",
        "nullif(g, 7)",
        "md5(g::text)",
        "md5(g::text)::uuid",
    ] {
        let select = format!("select {key} k, g v from generate_series(1, 60000) s (g)");
        let postgres = Scratch::with(
            Engine::Postgres,
            &format!(
                "create table t as {}; create index on t (k); analyze t",
                select.replace("//", "/")
            ),
        );
        let file = File::with(&format!(
            "create table t as {select}; update t set v = 0 where v in (1, 7, 30000);
             delete from t where v = 60000; insert into t select * from t where v = 500"
        ));
        let words = [postgres.url(), "t", file.url(), "t", "-kk", "--debug"];
        let ran = diff(&[&words[..], &["--report=-"]].concat());
        let report = ran.report();
        assert_eq!(counts(&report), [3, 1, 1, 59_996], "{key}");
        assert_eq!(report.cost.algorithm, Algorithm::Hashdiff, "{key}");
        assert!(report.cost.rows_fetched < 6000, "{key}: {:?}", report.cost);
        let is_query = |line: &&str| line.contains("side=target") && line.contains("sql=");
        let queries = ran.stderr.lines().filter(is_query).count();
        assert!((1..=16).contains(&queries), "{key}: {}", ran.stderr);
    }
}

/// A macro of the file's own hides the built-in function, as an engine of another version might differ.
#[test]
#[ignore = "needs PostgreSQL and scripts/test-tools python"]
fn a_server_that_hashes_wrongly_is_found_out_and_streamed() {
    let table = "create table t as select g id, g v from generate_series(1, 100) s (g)";
    let postgres = Scratch::with(Engine::Postgres, table);
    let blind = |function| format!("create macro {function}(text) as repeat('0', 64);");
    let file = File::with(&format!(
        "{table}; create table u as select id, if(id = 5, 0, v) v from t; {}{}",
        blind("md5"),
        blind("sha256")
    ));
    for source in [postgres.url(), file.url()] {
        let ran = diff(&[source, "t", file.url(), "u", "-ahashdiff", "--report=-"]);
        let report = ran.report();
        assert_eq!(counts(&report), [1, 0, 0, 99]);
        assert_eq!(report.cost.algorithm, Algorithm::Stream);
        assert!(ran.stderr.contains("failed the test of known values"));
    }
}

#[test]
#[ignore = "needs scripts/test-tools python"]
fn the_tag_of_a_union_counts() {
    let file = File::with(
        "create table a (id int, v union(credit int, debit int)); create table b as from a;
         insert into a values (1, union_value(credit := 5)), (2, union_value(debit := 5)), (3, null);
         insert into b values (1, union_value(debit := 5)), (2, union_value(debit := 5)), (3, null)",
    );
    assert_eq!(counts(&report(&[file.url(), "a", "b"])), [1, 0, 0, 2]);
}

#[test]
#[ignore = "needs scripts/test-tools python"]
fn a_field_that_is_named_like_a_type_is_json_like_any_other() {
    let file = File::with(
        r#"create table a as select 1 as id, {'VARIANT_ID': 7} as v;
           create table b as select 1 as id, '{"VARIANT_ID": 7}'::json as v"#,
    );
    assert_eq!(counts(&report(&[file.url(), "a", "b"])), [0, 0, 0, 1]);
}

#[test]
#[ignore = "needs scripts/test-tools python"]
fn null_is_not_json_null_inside_a_list_or_struct_also_in_parquet() {
    let file = File::with(
        r#"create table a (id int, l json[], s struct(j json, n int)); create table b as from a;
           insert into a values (1, ['null'], null), (2, null, {j: 'null', n: 1}), (3, ['null', null], null),
               (4, ['[null]', '"null"'], {j: '{"a": null}', n: 1});
           insert into b values (1, [null], null), (2, null, {j: null, n: 1}), (3, ['null', null], null),
               (4, ['[ null ]', '"null"'], {j: '{"a":null}', n: 1})"#,
    );
    for algorithm in ["-astream", "-ahashdiff", "-ajoindiff"] {
        assert_eq!(
            counts(&report(&[file.url(), "a", "b", algorithm])),
            [2, 0, 0, 2]
        );
    }
    let [a, b] = ["a", "b"].map(|table| {
        let path = file
            .path
            .replace("scratch.duckdb", &format!("{table}.parquet"));
        file.execute(&format!("copy {table} to '{path}'")).unwrap();
        path
    });
    let folder = format!("file://{}", file.path.replace("scratch.duckdb", ""));
    assert_eq!(counts(&report(&[&folder, "a", "b"])), [2, 0, 0, 2]);
    let reconciled = Ran::of(rowdrift().args(["reconcile", &a, &b, "--json"])).report();
    assert_eq!(counts(&reconciled), [2, 0, 0, 2]);
}

#[test]
#[ignore = "needs scripts/test-tools python"]
fn columns_of_two_collations_are_checksummed_by_their_bytes() {
    let file = File::with(
        "create table a (id int, v varchar collate nocase, w varchar collate noaccent); insert into a values (1, 'a', 'é');
         create table b as from a; update b set v = 'A'",
    );
    diff(&[file.url(), "a", "a", "--algorithm=hashdiff"]).exits(0);
    diff(&[file.url(), "a", "b", "--algorithm=hashdiff"]).exits(1);
}

#[test]
#[ignore = "needs scripts/test-tools python"]
fn nested_timestamps_without_a_zone_are_read_in_their_sides_zone() {
    let file = File::with(
        "create table a as select 1 id, [timestamp '2024-01-01'] v; create table b as select id, v::timestamptz[] v from a",
    );
    diff(&[file.url(), "a", "a"]).exits(0);
    diff(&[file.url(), "a", "b"]).exits(0);
    diff(&[file.url(), "a", "b", "--source-timezone=Europe/Berlin"]).exits(1);
}

#[test]
#[ignore = "needs scripts/test-tools python"]
fn a_cutover_names_what_a_copy_of_a_file_lost() {
    let schema = "create sequence ids;
        create table customer (id int primary key default nextval('ids'), email text not null unique);
        create table orders (id bigint primary key, customer_id int references customer (id), amount decimal(9,2) check (amount > 0));
        insert into customer (email) values ('a'), ('b'); insert into orders values (1, 2, 3)";
    let source = File::with(schema);
    let cutover = |target: &File| diff(&[source.url(), target.url(), "--cutover", "--json"]);
    cutover(&File::with(schema)).exits(0);
    for (kind, whole, damaged) in [
        ("unique", " unique", ""),
        ("not_null", " not null", ""),
        ("foreign_key", " references customer (id)", ""),
        ("check", "amount > 0", "amount >= 0"),
        ("narrower_type", "bigint", "smallint"),
        (
            "sequence_behind",
            "(email) values ('a'), ('b')",
            "values (1, 'a'), (2, 'b')",
        ),
    ] {
        let target = File::with(&schema.replace(whole, damaged));
        let report = cutover(&target).exits(1).json();
        let findings = report["structure"].as_array().unwrap();
        let kinds = Vec::from_iter(findings.iter().map(|it| &it["kind"]));
        assert_eq!(kinds, [kind], "{report:#}");
    }
}

#[test]
#[ignore = "needs scripts/test-tools python"]
fn a_turn_in_which_nothing_changed_succeeds_without_a_query() {
    let table = "create table t (id int primary key, at_ timestamp); insert into t values (1, '2020-01-01')";
    let (file, site) = (File::with(table), Site::new());
    site.source.execute(table);
    let settings = "follow: true, schedule: every 1s, update_column: at_, max_age: 1d";
    let yaml = site.yaml(&[pair("t", "t", settings)], "");
    let daemon = site
        .write(&yaml.replace(site.target.url(), file.url()))
        .start()
        .when_following();
    let [queries, turns] = [
        "queries_total connection=target",
        "runs_total run=scheduled outcome=ok",
    ];
    let before = [queries, turns].map(|it| daemon.metric(it).unwrap());
    daemon.wait_for_at_least(turns, before[1] + 2.0);
    assert_eq!(daemon.metric(queries), Some(before[0]));
    assert_eq!(daemon.json("t")["status"], "ok");
}
