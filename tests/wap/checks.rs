//! Each kind of check, passing and failing.

use serde_json::{Value, json};

use crate::common::{Engine, Scratch};
use crate::fixture::{Catalog, Lake};

/// Audits the write `w`, expects these statuses, and gives the checks' results.
#[track_caller]
fn audit(lake: &Lake, rest: &str, expected: &[(&str, &str)]) -> Vec<Value> {
    let checks = Vec::from_iter(expected.iter().map(|(check, _)| *check));
    lake.configure(&checks.join(", "), "samples: 2", rest);
    let (_, output) = lake.start("audit plays --id w").finish();
    let results = lake.history().pop().unwrap_or_else(|| panic!("{output}"));
    let results = results["checks"].as_array().unwrap().clone();
    let statuses = results.iter().map(|it| it["status"].as_str().unwrap());
    let found = Vec::from_iter(checks.into_iter().zip(statuses));
    assert_eq!(found, expected, "{output}");
    results
}

fn remove_data_files(lake: &Lake, country: &str) {
    let folder = format!("{}/data/country={country}", lake.table.replace('.', "/"));
    std::fs::remove_dir_all(lake.path(&folder)).unwrap();
}

#[test]
#[ignore = "needs PyIceberg"]
fn counts_and_nulls_are_answered_from_metadata_at_their_exact_limits() {
    let lake = Lake::new(Catalog::Sqlite, "");
    lake.py("t.append(plays([4])), t.replace(plays([5, 6], 'de'), 'w')");
    remove_data_files(&lake, "nl");
    remove_data_files(&lake, "de");
    let expected = [
        (
            "{row_count: {min: 5, max: 5, min_added: 2, max_change: 25%}}",
            "passed",
        ),
        ("{row_count: {min: 6}}", "failed"),
        ("{row_count: {max: 4}}", "failed"),
        ("{row_count: {min_added: 3}}", "failed"),
        ("{row_count: {max_change: 24.9%}}", "failed"),
        ("{not_null: [id, Country]}", "passed"),
        ("{unique: id}", "error"),
    ];
    audit(&lake, "", &expected);
    lake.publish("w", 2, &["held, because unique(id) could not run"]);
}

#[test]
#[ignore = "needs PyIceberg"]
fn deleted_rows_count_for_no_check() {
    let lake = Lake::empty(Catalog::Sqlite);
    lake.py("t.create(), t.append(plays([1, 2], hours_ago=3), plays([2], seconds=None))");
    lake.py(
        "t.append(plays([3, 4, 5], None, hours_ago=9)), t.delete_positions('nl', [2], wap='w')",
    );
    let results = audit(
        &lake,
        "",
        &[
            ("{not_null: [id, country]}", "failed"),
            ("{not_null: seconds}", "passed"),
            ("{unique: id}", "passed"),
            ("{unique: country}", "failed"),
            ("{unique: [country, seconds]}", "failed"),
            ("{row_count: {min: 5, max: 5}}", "passed"),
            ("{freshness: {column: played_at, max_age: 2h}}", "failed"),
            ("{freshness: {column: played_at, max_age: 4h}}", "passed"),
            ("{freshness: {column: id, max_age: 4h}}", "error"),
            ("{not_null: secnds}", "error"),
        ],
    );
    assert_eq!(results[0]["detail"], "3 NULL in country");
    let rows = results[0]["rows"].as_array().unwrap();
    assert_eq!(
        (rows.len(), &rows[0][0], &rows[0][1]),
        (2, &json!("3"), &json!(null))
    );
    assert_eq!(results[3]["rows"], json!([["nl", "2"]]));
    assert_eq!(
        results[4]["rows"],
        json!([[null, "1", "3"], ["nl", "1", "2"]])
    );
}

#[test]
#[ignore = "needs PyIceberg"]
fn changes_and_queries_see_both_states() {
    let lake = Lake::new(Catalog::Sqlite, "");
    lake.py("t.append(plays([9], 'fr')), t.replace(pa.concat_tables([plays([-2, -1, 0]), plays([2], seconds=-5)]), 'w')");
    let results = audit(
        &lake,
        "",
        &[
            ("{changes: {key: id, max_dropped: 0%}}", "failed"),
            (
                "{changes: {key: id, ignore: played_at, max_changed: 24%}}",
                "failed",
            ),
            (
                "{changes: {key: id, max_dropped: 25%, max_changed: 25%}}",
                "passed",
            ),
            (
                "{changes: {key: id, ignore: [played_at, seconds], max_changed: 0%}}",
                "passed",
            ),
            (
                "{sql: 'select id, seconds from staged where seconds < 0'}",
                "failed",
            ),
            (
                "{sql: 'select * from published where seconds < 0'}",
                "passed",
            ),
            ("{sql: 'select id from added order by id'}", "failed"),
            ("{sql: 'drop table staged'}", "error"),
        ],
    );
    assert_eq!(results[0]["rows"], json!([["1", "dropped"]]));
    assert_eq!(
        results[1]["rows"],
        json!([["2", "changed seconds: 1 → -5"]])
    );
    assert_eq!(results[4]["rows"], json!([["2", "-5"]]));
    assert_eq!(results[6]["detail"], "the query returned 4 rows");
    assert_eq!(results[6]["rows"], json!([["-2"], ["-1"]]));
}

#[test]
#[ignore = "needs PyIceberg and PostgreSQL"]
fn the_state_to_be_published_is_diffed_against_its_source() {
    let shop = Scratch::with(
        Engine::Postgres,
        "create table plays (id bigint primary key, country text, seconds int);
         insert into plays values (1, 'nl', 1), (2, 'nl', 1), (3, 'de', 1), (4, 'nl', 1), (5, 'nl', 2);
         create view wider as select *, 1 as lost from plays",
    );
    let lake = Lake::new(Catalog::Sqlite, "");
    lake.py("t.append(plays([5]), wap='w'), t.append(plays([4]))");
    let results = audit(
        &lake,
        &format!("  shop: {{url: '{}'}}", shop.url()),
        &[
            ("{matches: {connection: shop, table: plays}}", "failed"),
            (
                "{matches: {connection: shop, table: plays, max_difference: 20%}}",
                "passed",
            ),
            (
                "{matches: {connection: shop, table: plays, where: 'id < 5'}}",
                "passed",
            ),
            (
                "{matches: {connection: shop, query: 'select id from plays', key: id}}",
                "passed",
            ),
            (
                "{matches: {connection: shop, table: wider, ignore: seconds}}",
                "failed",
            ),
            ("{matches: {connection: shop, table: nothing}}", "error"),
            (
                "{matches: {connection: shop, query: 'select id, upper(country) as country from plays', key: id}}",
                "failed",
            ),
        ],
    );
    assert_eq!(results[0]["rows"], json!([["5", "changed seconds: 2 → 1"]]));
    let detail = results.last().unwrap()["detail"].as_str().unwrap();
    assert!(
        detail.contains("; cause: country differs only in upper and lower case in 5 rows"),
        "{detail}"
    );
}

#[test]
#[ignore = "needs PyIceberg and PostgreSQL"]
fn only_a_young_source_row_that_the_write_lacks_or_has_older_is_excused() {
    let shop = Scratch::with(
        Engine::Postgres,
        "create table plays (id bigint primary key, seconds int, played_at timestamptz);
         insert into plays values (11, 1, '2020-01-01Z'), (12, 2, now()), (13, 1, now()), (14, 2, '2020-01-01Z')",
    );
    let lake = Lake::new(Catalog::Sqlite, "");
    lake.py("t.append(pa.concat_tables([plays([11, 14, 15]), plays([12], hours_ago=5)]), wap='w')");
    let check = |ids: &str| {
        format!(
            "{{matches: {{connection: shop, table: plays, ignore: played_at, update_column: played_at, min_age: 1h, where: 'id in ({ids})'}}}}"
        )
    };
    let results = audit(
        &lake,
        &format!("  shop: {{url: '{}'}}", shop.url()),
        &[
            (&check("11, 12, 13"), "passed"),
            (&check("12, 13"), "failed"),
            (&check("11, 14"), "failed"),
            (&check("11, 15"), "failed"),
        ],
    );
    let detail = |at: usize| results[at]["detail"].as_str().unwrap();
    assert!(detail(0).contains("2 more are excused"), "{}", detail(0));
    assert!(
        detail(1).ends_with("no row was seen equal"),
        "{}",
        detail(1)
    );
}

#[test]
#[ignore = "needs PyIceberg"]
fn a_command_can_read_the_very_snapshot_that_is_published() {
    let lake = Lake::new(Catalog::Sqlite, "");
    lake.py("t.append(plays([5]), wap='w'), t.append(plays([4]))");
    let results = audit(
        &lake,
        "",
        &[
            (
                "{command: [sh, -c, 'echo 1; echo $ROWDRIFT_WAP_ID; echo $ROWDRIFT_AUDIT >&2; exit 3']}",
                "failed",
            ),
            ("{command: ./absent}", "error"),
        ],
    );
    assert_eq!(results[0]["rows"], json!([["w"], ["plays"]]));
    assert_eq!(lake.py("len(t.load().snapshots())"), 3);
    lake.configure("{command: [sleep, 600]}", "timeout: 1s", "");
    lake.publish("w", 2, &["passed its timeout of 1s"]);

    let script = format!(
        "echo $ROWDRIFT_SNAPSHOT_ID >seen; {} diff {} $ROWDRIFT_TABLE@$ROWDRIFT_PUBLISHED_SNAPSHOT_ID $ROWDRIFT_TABLE@$ROWDRIFT_SNAPSHOT_ID -c country >rows; exit 0",
        crate::common::BINARY,
        lake.url
    );
    lake.configure(&format!("{{command: [sh, -c, '{script}']}}"), "", "");
    lake.publish("w", 0, &["by cherry-pick"]);
    let read = |name| std::fs::read_to_string(lake.path(name)).unwrap();
    assert_eq!(
        read("seen").trim(),
        lake.metadata()["current-snapshot-id"].to_string()
    );
    assert_eq!(read("rows"), "+ 5, nl\n");
    lake.assert_ids(&[1, 2, 3, 4, 5]);
}

#[test]
#[ignore = "needs PyIceberg"]
fn a_check_that_is_not_blocking_warns_and_is_kept() {
    let checks = "{unique: id, blocking: false, name: doubles}, {sql: nonsense, blocking: false}";
    let lake = Lake::new(Catalog::Sqlite, checks);
    lake.configure(checks, "samples: 0", "");
    lake.py("t.append(plays([1]), wap='w')");
    lake.publish("w", 0, &["warning", "published"]);
    lake.assert_ids(&[1, 1, 2, 3]);
    lake.wap("history", 0, &["doubles: warning; sql(nonsense): warning"]);
    assert_eq!(lake.history()[0]["checks"][0]["rows"], json!([]));
}

#[test]
#[ignore = "needs PyIceberg"]
fn a_row_far_in_the_future_is_not_fresh() {
    let lake = Lake::new(Catalog::Sqlite, "");
    lake.py("t.append(plays([4], hours_ago=-5), wap='w')");
    let expected = [
        ("{freshness: {column: played_at, max_age: 2h}}", "failed"),
        ("{freshness: {column: played_at, max_age: 6h}}", "passed"),
    ];
    let results = audit(&lake, "", &expected);
    assert!(results[0]["detail"].to_string().contains("in the future"));
}
