//! `validate`, `check` and `demo`.

use serde_json::{Value, json};

use crate::common::rowdrift;
use crate::support::*;

#[test]
fn a_bad_file_stops_every_command_with_its_line_and_cause() {
    let site = Site::new();
    site.configure(&orders(""), "max_concurent_runs: 2");
    let complaint = "error: rowdrift.yaml:6:1: unknown key `max_concurent_runs`; did you mean `max_concurrent_runs`?\n";
    for command in ["validate", "check", "run"] {
        assert_eq!(
            site.command(command),
            (2, String::new(), complaint.to_owned())
        );
    }
}

#[test]
fn validate_looks_at_the_tables_only_when_asked() {
    let site = Site::new();
    site.target.execute("alter table orders drop column note");
    site.configure(
        &[
            pair("orders", "orders", ""),
            pair("lost", "no_such_table", ""),
        ],
        "",
    );
    assert_eq!(site.command("validate").0, 0);

    let (status, stdout, stderr) = site.command("validate --connect");
    assert_eq!(status, 2);
    assert_contains(&stdout, &["key: id"]);
    assert_contains(
        &stderr,
        &[
            "warning: orders: the target lacks the column note",
            "error: lost:",
            "no_such_table",
        ],
    );
}

#[test]
fn check_judges_by_the_slo_shows_the_rows_and_writes_no_state() {
    let site = Site::new();
    site.configure(&orders("slo: {max_difference: 1%}"), "");
    site.target
        .execute("update orders set amount = 1 where id = 7");
    assert_eq!(site.command("check").0, 0);

    site.source.execute("delete from orders where id = 9");
    let (status, stdout, _) = site.command("check orders");
    assert_eq!(status, 1);
    assert_contains(
        &stdout,
        &[
            "BREACHED orders",
            "1 more than the 1% allowed",
            "id=7  amount: 70 -> 1",
            "extra    id=9",
        ],
    );
    assert!(!site.path("rowdrift.db").exists());
    assert_contains(&site.command("check order").2, &["did you mean `orders`?"]);
}

#[test]
fn check_counts_each_column_s_rows_and_says_each_note_once() {
    let site = Site::new();
    site.target.execute(
        "update orders set note = 'x' where id <= 30; update orders set amount = 1 where id = 7;
         alter table orders add column synced int; alter table orders add column batch int",
    );
    let names = ["a", "b", "c", "d", "e", "f"];
    let ignored = ["note, batch", "synced", "batch", "batch", "batch", "batch"];
    let pairs = names.iter().zip(ignored);
    let pairs = pairs.map(|(name, ignored)| pair(name, "orders", &format!("ignore: [{ignored}]")));
    site.configure(&Vec::from_iter(pairs), "");
    let stdout = site.command("check --samples 0").1;
    let lines =
        |label: &str| Vec::from_iter(stdout.lines().filter_map(|it| it.strip_prefix(label)));
    let (one, both) = ("amount (1 row)", "note (30 rows), amount (1 row)");
    assert_eq!(lines("  columns: "), [one, both, both, both, both, both]);
    assert_eq!(
        lines("note: "),
        [
            "a, c, d and 2 more pairs: synced is only in the target and was not compared",
            "b: batch is only in the target and was not compared",
        ]
    );
    assert_eq!(stdout.matches("only in the target").count(), 2);
}

#[test]
fn check_takes_whole_tables_unless_told_and_allows_lag_unless_told() {
    let site = Site::new();
    site.configure(
        &orders("update_column: updated_at, min_age: 10m, max_age: 1d, sweep: '@daily', slo: {min_rows: 90}"),
        "",
    );
    site.source
        .execute("update orders set amount = 1, updated_at = datetime('now') where id = 99");
    // One row of a hundred is within the default `max_unverified`, but one of the window's fifty is not.
    let status = |arguments: &str| site.command(&format!("check --wait 0s{arguments}")).0;
    assert_eq!(["", " --window", " --min-age 0s"].map(status), [0, 2, 1]);

    site.target
        .execute("update orders set amount = 1 where id = 99");
    site.source.execute(
        "update orders set updated_at = null where id = 99; delete from orders where id = 1",
    );
    site.target
        .execute("update orders set updated_at = null where id = 99");
    assert_eq!([" --window", ""].map(status), [0, 1]);
}

#[test]
fn check_watches_young_rows_until_they_arrive_or_are_late_or_its_wait_is_over() {
    let site = Site::new();
    site.configure(&orders("update_column: updated_at, min_age: 1h"), "");
    let write = "update orders set amount = 1, updated_at = '{now}' where id <= 10";
    let write = write.replace("{now}", &chrono::Utc::now().format("%F %T").to_string());
    site.source.execute(&write);

    let (status, stdout, stderr) = site.command("check --wait 4s");
    assert_eq!(status, 2);
    assert_contains(
        &stdout,
        &[
            "UNVERIFIED orders",
            "10 of 100 rows are unverified (10%)",
            "0 of 1 pair",
        ],
    );
    assert_contains(
        &stderr,
        &[
            "orders: 10 rows still in flight after 3s",
            "1 of 1 pair could not be verified",
        ],
    );
    let reports: Value = serde_json::from_str(&site.command("check --wait 0s --json").1).unwrap();
    assert_eq!(
        json!([
            reports[0]["outcome"],
            reports[0]["breached"],
            reports[0]["rows"]["unverified"]
        ]),
        json!(["incomplete", null, 10])
    );

    std::thread::scope(|scope| {
        let check = scope.spawn(|| site.command("check"));
        std::thread::sleep(std::time::Duration::from_secs(1));
        site.target.execute(&write);
        assert_eq!(check.join().unwrap().0, 0);
    });

    site.source.execute(
        "update orders set amount = 2, updated_at = strftime('%Y-%m-%d %H:%M:%f') where id <= 10",
    );
    let (status, stdout, _) = site.command("check --min-age 2s");
    assert_eq!(status, 1);
    assert_contains(&stdout, &["10 changed"]);
}

#[test]
fn a_pair_that_cannot_be_compared_leaves_check_without_a_verdict() {
    let site = Site::new();
    site.configure(
        &[
            pair("orders", "orders", "slo: {min_rows: 101}"),
            pair("lost", "no_such_table", ""),
        ],
        "",
    );
    let (status, stdout, _) = site.command("check --report -");
    let reports: Vec<Value> = serde_json::from_str(&stdout).unwrap();
    let verdicts: Value = reports
        .iter()
        .map(|report| json!([report["pair"], report["outcome"], report["breached"]]))
        .collect();
    assert_eq!(
        (status, verdicts),
        (
            2,
            json!([["orders", "equal", true], ["lost", "incomplete", null]])
        )
    );
}

#[test]
fn the_demo_goes_from_healthy_to_breached_to_a_hard_delete_to_recovery() {
    let mut command = rowdrift();
    let (status, stdout, stderr) = outcome(
        command
            .args(["demo", "--once", "--listen=127.0.0.1:0"])
            .output()
            .unwrap(),
    );
    assert_eq!((status, stderr.as_str()), (0, ""));
    [
        "status pages   http://127.0.0.1:",
        "healthy",
        "BREACHED",
        "webhook: firing",
        "Cause: amount is cut to whole numbers",
        "hard deletes: 1",
        "webhook: resolved",
        "healthy",
    ]
    .iter()
    .fold(stdout.as_str(), |rest, step| {
        rest.split_once(step)
            .unwrap_or_else(|| panic!("no {step} in its place in:\n{stdout}"))
            .1
    });
}
