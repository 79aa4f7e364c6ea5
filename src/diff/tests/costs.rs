//! What a run leaves unfetched, and that its answer is the same for it.

use std::sync::Arc;
use std::time::Duration;

use super::Scratch;
use crate::diff::Diff;
use crate::model::{Algorithm, Key, Outcome, Report, Value};

const LARGE: usize = 20_000;

/// Ten rows with large text and bytes. `b` is a copy of `a`.
async fn documents(engine: &str) -> Scratch {
    let (text, bytes, cast) = match engine {
        "postgres" => ("text", "bytea", "::bytea"),
        _ => ("longtext character set utf8mb4", "longblob", ""),
    };
    let rows = (0..10).map(|id| {
        let large = format!("{id}é{}", "x".repeat(LARGE));
        format!("({id}, 0, '{large}', '{large}'{cast})")
    });
    let (rows, scratch) = (Vec::from_iter(rows).join(", "), Scratch::new(engine).await);
    for name in ["a", "b"] {
        let table = format!("{{schema}}.{name}");
        let create = format!(
            "create table {table} (id integer primary key, v int, doc {text}, image {bytes})"
        );
        (scratch.execute(&format!("{create}; insert into {table} values {rows}"))).await;
    }
    scratch
}

#[tokio::test]
async fn a_large_value_is_fetched_only_if_it_is_shown() {
    for engines in [["postgres"; 2], ["mysql"; 2], ["postgres", "mysql"]] {
        let (source, target) = (documents(engines[0]).await, documents(engines[1]).await);
        target.execute("update {schema}.b set v = 1").await;
        let diff = Diff::new(source.table("a"), target.table("b"));
        let report = diff.run().await.unwrap();
        assert_eq!(report.rows.changed, 10, "{engines:?}");
        assert!(report.differences.iter().all(|it| it.columns == ["v"]));
        assert!(
            report.cost.bytes_fetched < LARGE as u64,
            "{engines:?}: {:?}",
            report.cost
        );

        let large = format!("3é{}", "x".repeat(LARGE - 1));
        let changes = format!(
            "update {{schema}}.b set v = 0; update {{schema}}.b set doc = '{large}y' where id = 3; delete from {{schema}}.b where id = 4"
        );
        target.execute(&changes).await;
        for algorithm in [Algorithm::Stream, Algorithm::Hashdiff] {
            for recheck in [0, 50].map(Duration::from_millis) {
                let report = diff
                    .clone()
                    .algorithm(algorithm)
                    .recheck(recheck)
                    .run()
                    .await
                    .unwrap();
                let [changed, missing] = &report.differences[..] else {
                    panic!("{engines:?}: {:?}", report.rows);
                };
                let [old, new, lost] = [&changed.source, &changed.target, &missing.source]
                    .map(|it| it.as_ref().unwrap()["doc"].clone().unwrap());
                assert!(
                    [old, new] == [format!("{large}x"), format!("{large}y")]
                        && lost.len() == LARGE + 3
                );
                assert_eq!(report.rows.unchanged, 8);
            }
        }
        source.remove().await;
        target.remove().await;
    }
}

#[tokio::test]
async fn a_row_has_one_digest_whether_or_not_its_large_values_were_fetched() {
    let scratch = documents("postgres").await;
    scratch
        .execute("update {schema}.b set v = 1 where id = 2")
        .await;
    let mut digests = Vec::new();
    for shows_whole_rows in [false, true] {
        let mut diff = Diff::new(scratch.table("a"), scratch.table("b"));
        diff.purpose.shows_whole_rows = shows_whole_rows;
        let finding = diff.start().next_finding().await.unwrap();
        assert_eq!(
            finding.suspect.rows.target[0][2].is_stand_in(),
            !shows_whole_rows
        );
        digests.push((finding.row_digest(), finding.difference_digest()));
    }
    assert_eq!(digests[0], digests[1]);
    scratch.remove().await;
}

async fn numbers(rows: u32, key: &str) -> (Scratch, Diff) {
    let scratch = Scratch::new("postgres").await;
    for name in ["a", "b"] {
        let numbers = format!(
            "select n as id, 0 as v, repeat('x', 150) as note from generate_series(1, {rows}) n"
        );
        let table = format!("{{schema}}.{name}");
        (scratch.execute(&format!(
            "create table {table} as {numbers}; alter table {table} {key}; analyze {table}"
        )))
        .await;
    }
    let diff = Diff::new(scratch.table("a"), scratch.table("b"));
    (scratch, diff)
}

#[tokio::test]
async fn open_keys_without_an_index_cost_one_scan_that_sends_only_their_rows() {
    let (scratch, mut diff) = numbers(1_000, "alter id set not null").await;
    scratch.execute("update {schema}.b set v = 1").await;
    diff.purpose.skips_search = true;
    let mut costs = Vec::new();
    for keys in [1, 35] {
        diff.purpose.watched = (1..=keys).map(|id| Key(vec![Value::Int(id)])).collect();
        let Report { rows, cost, .. } = diff.run().await.unwrap();
        assert_eq!(rows.changed, keys as u64);
        costs.push((cost.queries, cost.rows_fetched - 2 * rows.changed));
    }
    assert_eq!(costs[0], costs[1]);
    scratch.remove().await;
}

#[tokio::test]
async fn tables_that_agreed_get_one_sum_which_hides_no_later_difference() {
    for (rows, is_one_query) in [(300, true), (1_000, false)] {
        let (scratch, diff) = numbers(rows, "add primary key (id)").await;
        let mut diff = diff.algorithm(Algorithm::Hashdiff);
        diff.purpose.quiet_runs = Some(Arc::default());
        let (first, second) = (diff.run().await.unwrap(), diff.run().await.unwrap());
        assert_eq!((second.outcome, second.rows), (Outcome::Equal, first.rows));
        assert!(
            !is_one_query || second.cost.queries + 6 < first.cost.queries,
            "{:?}",
            second.cost
        );

        scratch
            .execute("update {schema}.b set v = 1 where id = 7")
            .await;
        let (missed, next) = (diff.run().await.unwrap(), diff.run().await.unwrap());
        assert_eq!(
            (missed.rows.changed, missed.rows.examined(), missed.rows),
            (1, rows.into(), next.rows)
        );
        assert!(next.cost.queries < missed.cost.queries);
        scratch.remove().await;
    }
}

#[tokio::test]
async fn stand_ins_reach_no_cause_and_do_not_lift_the_limit_on_one_key() {
    let scratch = Scratch::new("postgres").await;
    for (name, v) in [("a", "0"), ("b", "(n % 10 = 0)::int * n")] {
        let doc = "case when n % 10 = 0 then repeat('L', 20000) else 'small' end";
        let rows = format!(
            "select n as id, 1 as same, {v} as v, {doc} as doc from generate_series(1, 2000) n"
        );
        (scratch.execute(&format!("create table {{schema}}.{name} as {rows}"))).await;
    }
    let diff = Diff::new(scratch.table("a"), scratch.table("b"));
    let causes = format!("{:?}", diff.run().await.unwrap().causes);
    assert!(
        causes.contains("a large value") && !causes.contains(&Value::stand_in_mark()[..20]),
        "{causes}"
    );
    let error = diff.key(["same"]).run().await.unwrap_err();
    assert!(error.to_string().contains("share one key"), "{error}");
    scratch.remove().await;
}
