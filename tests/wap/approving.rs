//! What an approval covers.

use serde_json::json;

use crate::common::{Engine, Scratch};
use crate::fixture::{Catalog, Lake};

fn approve(lake: &Lake, id: &str, status: i32, says: &[&str]) {
    lake.wap(
        &format!("approve plays --id {id} --by on-call --reason known"),
        status,
        says,
    );
}

#[test]
#[ignore = "needs PyIceberg"]
fn a_failure_that_grew_since_it_was_seen_holds_the_write_again_and_one_that_did_not_does_not() {
    let count = "{command: [sh, -c, 'cat count; exit 1']}";
    for (check, staged, harmless, harmful, grown) in [
        (
            "{unique: id}",
            "plays([1, 4])",
            "plays([5])",
            "plays([4])",
            "2 keys repeat",
        ),
        (
            "{unique: id}",
            "plays([1])",
            "plays([5])",
            "plays([1])",
            "1 key repeats",
        ),
        (
            "{not_null: country}",
            "plays([4], None)",
            "plays([5])",
            "plays([6], None)",
            "2 NULL",
        ),
        (
            "{row_count: {max: 3}}",
            "plays([4])",
            "",
            "plays([6])",
            "5 rows",
        ),
        ("{row_count: {min: 9}}", "plays([4])", "plays([5])", "", ""),
        (
            "{sql: 'select sum(seconds) from staged'}",
            "plays([4])",
            "plays([5], seconds=0)",
            "plays([6])",
            "1 row",
        ),
        (
            "{freshness: {column: played_at, max_age: 1h}}",
            "plays([4], hours_ago=-5)",
            "plays([5])",
            "plays([6], hours_ago=-9)",
            "future",
        ),
        (
            count,
            "plays([4])",
            "plays([5])",
            "plays([66])",
            "exited with 1",
        ),
    ] {
        for (meanwhile, is_worse) in [(harmless, false), (harmful, true)]
            .into_iter()
            .filter(|it| !it.0.is_empty())
        {
            let lake = Lake::new(Catalog::Sqlite, check);
            std::fs::write(lake.path("count"), "1 bad row").unwrap();
            lake.py(&format!("t.append({staged}, wap='w')"));
            lake.publish("w", 1, &[]);
            lake.py(&format!("t.append({meanwhile})"));
            if is_worse {
                std::fs::write(lake.path("count"), "2 bad rows").unwrap();
                approve(&lake, "w", 1, &["held", grown]);
            }
            approve(
                &lake,
                "w",
                0,
                &["waived", "published", if is_worse { grown } else { "" }],
            );
        }
    }
}

#[test]
#[ignore = "needs PyIceberg"]
fn approved_rows_hold_no_later_write_for_as_long_as_they_are_published() {
    for (check, bad, worse) in [
        (
            "{not_null: country}",
            "plays([4], None)",
            "plays([9], None)",
        ),
        (
            "{not_null: country}",
            "plays(range(100, 1200), None)",
            "plays([9], None)",
        ),
        ("{unique: id}", "plays([1])", "plays([1])"),
        (
            "{unique: id}",
            "plays([*range(100, 1200)] * 2)",
            "plays([9999, 9999])",
        ),
        (
            "{sql: 'select seconds from staged where seconds < 0'}",
            "plays([4], seconds=-1)",
            "plays([9], seconds=-1)",
        ),
    ] {
        let lake = Lake::new(Catalog::Sqlite, check);
        lake.py(&format!("t.append({bad}, wap='bad')"));
        lake.publish("bad", 1, &[]);
        approve(&lake, "bad", 0, &[]);
        lake.py(&format!(
            "t.append(plays([5]), wap='clean'), t.append({worse}, wap='worse')"
        ));
        lake.publish("clean", 0, &["approved before"]);
        lake.publish("worse", 1, &[]);
        assert_eq!(
            lake.history().last().unwrap()["checks"][0]["rows"]
                .as_array()
                .unwrap()
                .len(),
            1,
            "{check}"
        );

        lake.wap("rollback plays --id clean", 0, &[]);
        lake.wap("rollback plays --id bad", 0, &[]);
        lake.py(&format!("t.append({bad}, wap='again')"));
        lake.publish("again", 1, &[]);
    }
}

#[test]
#[ignore = "needs PyIceberg"]
fn no_approval_is_passed_on_to_rows_that_nobody_saw() {
    for check in [
        "{sql: 'select id from staged group by id having count(*) > 1'}",
        "{sql: 'select id from staged where id = 1 limit 1'}",
        "{sql: 'select id from added'}",
    ] {
        let lake = Lake::new(Catalog::Sqlite, check);
        lake.py("t.append(plays([1]), wap='first'), t.append(plays([1]), wap='second')");
        lake.publish("first", 1, &[]);
        approve(&lake, "first", 0, &[]);
        lake.publish("second", 1, &[]);
    }
    let lake = Lake::new(Catalog::Sqlite, "{unique: id}");
    lake.py("t.append(plays([1])), t.append(plays([4]), wap='clean')");
    lake.publish("clean", 1, &[]);
}

#[test]
#[ignore = "needs PyIceberg"]
fn a_row_that_was_approved_as_unlike_its_source_holds_no_later_write_unless_it_changes() {
    let rows = "create table plays (id integer primary key, seconds integer); insert into plays values (1, 1), (2, 1), (3, 1), (4, 7)";
    let (shop, lake) = (
        Scratch::with(Engine::Sqlite, rows),
        Lake::new(Catalog::Sqlite, ""),
    );
    lake.configure(
        "{matches: {connection: shop, table: plays}}",
        "",
        &format!("  shop: {{url: '{}'}}", shop.url()),
    );
    lake.py("t.append(plays([4]), wap='a'), t.append(plays([5]), wap='b'), t.append(plays([6]), wap='c')");
    lake.publish("a", 1, &[]);
    approve(&lake, "a", 0, &[]);
    shop.execute("insert into plays values (5, 1)");
    lake.publish("b", 0, &["approved before"]);
    shop.execute("insert into plays values (6, 1); update plays set seconds = 8 where id = 4");
    lake.publish("c", 1, &[]);
    assert_eq!(
        lake.history().last().unwrap()["checks"][0]["rows"],
        json!([["4", "changed seconds: 8 → 1"]])
    );
}

#[test]
#[ignore = "needs PyIceberg"]
fn an_approved_row_in_the_future_neither_holds_later_writes_nor_hides_that_they_are_old() {
    let lake = Lake::empty(Catalog::Sqlite);
    lake.configure("{freshness: {column: played_at, max_age: 1h}}", "", "");
    lake.py("t.create(), t.append(plays([1], hours_ago=5)), t.append(plays([2], hours_ago=-99), wap='ahead')");
    lake.publish("ahead", 1, &["in the future"]);
    approve(&lake, "ahead", 0, &[]);
    lake.py("t.append(plays([3], hours_ago=5.5), wap='old'), t.append(plays([4]), wap='fresh'), t.append(plays([5], hours_ago=-9), wap='more')");
    lake.publish("old", 1, &["the newest of the others is 5h"]);
    lake.publish("fresh", 0, &["approved before"]);
    lake.publish("more", 1, &[]);
    lake.py("t.replace(pa.concat_tables([plays([6]), plays([7], hours_ago=-50)]), 'swap')");
    lake.publish("swap", 1, &[]);
}

#[test]
#[ignore = "needs PyIceberg"]
fn an_approval_outlasts_a_later_one_and_does_not_pass_to_a_row_that_replaces_its_own() {
    let lake = Lake::new(
        Catalog::Sqlite,
        "{sql: 'select seconds from staged where seconds < 0'}",
    );
    for (id, write) in [
        ("x", "t.append(plays([4], seconds=-1), wap='x')"),
        ("y", "t.replace(plays([5], seconds=-2), 'y')"),
    ] {
        lake.py(write);
        lake.publish(id, 1, &[]);
        approve(&lake, id, 0, &[]);
    }
    lake.wap("rollback plays --id y", 0, &[]);
    lake.py("t.append(plays([6]), wap='clean')");
    lake.publish("clean", 0, &[]);
    lake.py("t.replace(plays([77], seconds=-1), 'swap')");
    lake.publish("swap", 1, &[]);
}

#[test]
#[ignore = "needs PyIceberg"]
fn the_same_rows_are_a_worse_failure_of_a_smaller_table() {
    let lake = Lake::new(Catalog::Sqlite, "{row_count: {max_change: 1%}}");
    lake.py("t.append(plays([4]), wap='w')");
    lake.publish("w", 1, &["33.3%"]);
    lake.py("t.delete('id = 3')");
    approve(&lake, "w", 1, &["50%"]);
}

#[test]
#[ignore = "needs PyIceberg"]
fn a_failure_that_somebody_else_has_found_since_is_shown_before_it_is_waived() {
    let lake = Lake::new(Catalog::Sqlite, "{command: ./audit}");
    lake.py("t.append(plays([4]), wap='w')");
    lake.publish("w", 2, &["could not run"]);
    std::os::unix::fs::symlink("/bin/false", lake.path("audit")).unwrap();
    lake.publish("w", 1, &[]);
    lake.publish("w", 1, &[]);
    approve(&lake, "w", 1, &["exited with 1"]);
    approve(&lake, "w", 0, &[]);
}
