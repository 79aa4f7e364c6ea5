//! What is published how, and what is refused.

use serde_json::{Value, json};

use crate::fixture::{Catalog, Lake, on_each_catalog};

const CHECKS: &str = "{row_count: {min: 1}}, {unique: [id]}";

on_each_catalog!(
    appends_are_published_once_by_fast_forward_or_cherry_pick,
    replaced_partitions_are_published_unless_they_have_changed,
    deletes_are_published_only_while_main_stands_still,
    a_branch_is_published_together,
    a_rollback_takes_back_the_last_write_for_good,
);

fn head(lake: &Lake) -> Value {
    let metadata = lake.metadata();
    let mut snapshots = metadata["snapshots"].as_array().unwrap().iter();
    let head = snapshots.find(|it| it["snapshot-id"] == metadata["current-snapshot-id"]);
    head.unwrap().clone()
}

fn appends_are_published_once_by_fast_forward_or_cherry_pick(catalog: Catalog) {
    let lake = Lake::new(catalog, CHECKS);
    lake.py("t.append(plays([4]), wap='a'), t.append(plays([5], 'de'), plays([6], None), wap='b')");
    lake.wap("list", 0, &["id a", "id b", "staged"]);
    let before = lake.metadata();
    lake.wap("audit plays --id b", 0, &["id b passed", "5 rows"]);
    assert_eq!(lake.metadata(), before);

    lake.publish("a", 0, &["by fast-forward"]);
    lake.assert_ids(&[1, 2, 3, 4]);
    let first = head(&lake);
    assert_eq!(first["summary"]["wap.id"], "a");
    lake.publish("b", 0, &["by cherry-pick", "6 rows"]);
    let copy = head(&lake);
    assert_eq!(copy["parent-snapshot-id"], first["snapshot-id"]);
    assert_eq!(copy["sequence-number"], 4);
    assert_eq!(copy["summary"]["published-wap-id"], "b");
    assert_eq!(copy["summary"]["total-records"], "6");
    let source = copy["summary"]["source-snapshot-id"].as_str().unwrap();
    assert_eq!(lake.py(&format!("t.ids({source})")), json!([1, 2, 3, 5, 6]));
    let pruned = "t.load().scan('country is null').to_arrow()['id'].to_pylist()";
    assert_eq!(lake.py(pruned), json!([6]));

    let before = lake.metadata();
    for id in ["a", "b"] {
        lake.publish(id, 0, &["already published"]);
    }
    assert_eq!(lake.metadata(), before);
    lake.py("t.append(plays([9]), wap='b')");
    lake.publish("b", 0, &["already published", "stays staged"]);
    lake.wap("list", 0, &["id b"]);
    lake.py("t.append(plays([7])), t.delete('id = 5')");
    lake.assert_ids(&[1, 2, 3, 4, 6, 7]);
    let expected = [
        "b passed",
        "a passed",
        "a published",
        "b passed",
        "b published",
    ];
    assert_eq!(lake.outcomes(), expected);
}

fn replaced_partitions_are_published_unless_they_have_changed(catalog: Catalog) {
    let lake = Lake::new(catalog, CHECKS);
    lake.py("t.replace(plays([10]), 'nl'), t.replace(plays([11]), 'nl-too'), t.replace(plays([30], 'de'), 'de'), t.replace(plays([40], 'fr'), 'fr')");
    lake.publish("de", 0, &["by fast-forward"]);
    lake.py("t.append(plays([41], 'fr'))");
    lake.publish("nl", 0, &["by cherry-pick"]);
    lake.assert_ids(&[10, 30, 41]);
    assert_eq!(head(&lake)["summary"]["total-records"], "3");

    lake.py("t.replace(plays([31], 'de'), 'deleted-from'), t.delete_positions('de', [0])");
    let before = lake.metadata();
    lake.publish("nl-too", 2, &["has left main since"]);
    lake.publish("fr", 2, &["has changed on main since, by the data file"]);
    lake.publish("deleted-from", 2, &["by the delete file"]);
    assert_eq!(lake.metadata(), before);
    lake.py("t.append(plays([12]))");
    lake.assert_ids(&[10, 12, 41]);
}

fn deletes_are_published_only_while_main_stands_still(catalog: Catalog) {
    let lake = Lake::new(catalog, CHECKS);
    lake.py("t.delete_positions('nl', [0], wap='position'), t.delete('id = 2', wap='late'), t.append(plays([1]), wap='again')");
    lake.publish("position", 0, &["by fast-forward", "2 rows"]);
    lake.assert_ids(&[2, 3]);
    lake.publish("late", 2, &["main has moved", "overwrite"]);
    lake.publish("again", 0, &["by cherry-pick", "3 rows"]);
    lake.py("t.delete('id = 3', wap='file')");
    lake.publish("file", 0, &["by fast-forward"]);
    lake.assert_ids(&[1, 2]);
}

fn a_branch_is_published_together(catalog: Catalog) {
    let lake = Lake::new(catalog, CHECKS);
    lake.py("t.refer('branch', 'fill'), t.refer('branch', 'stale'), t.append(plays([9]), branch='stale')");
    lake.py("t.load().dynamic_partition_overwrite(plays([4]), branch='fill'), t.append(plays([5], 'fr'), branch='fill')");
    lake.assert_ids(&[1, 2, 3]);
    lake.wap(
        "audit plays --branch fill --publish",
        0,
        &["by fast-forward"],
    );
    lake.assert_ids(&[3, 4, 5]);
    lake.wap(
        "audit plays --branch fill --publish",
        0,
        &["already published"],
    );
    lake.wap(
        "audit plays --branch stale --publish",
        2,
        &["only by fast-forward"],
    );
    lake.wap("discard plays --branch stale", 0, &["discarded"]);
    assert_eq!(lake.refs(), ["fill", "main"]);
    lake.wap("rollback plays --branch fill", 0, &["rolled back"]);
    lake.assert_ids(&[1, 2, 3]);
}

fn a_rollback_takes_back_the_last_write_for_good(catalog: Catalog) {
    let lake = Lake::new(catalog, CHECKS);
    let first = head(&lake)["snapshot-id"].to_string();
    lake.py("[t.append(plays([n]), wap=f'w{n}') for n in (4, 5, 6)]");
    for id in ["w4", "w5", "w6"] {
        lake.publish(id, 0, &[]);
    }
    lake.wap("rollback plays --id w4", 2, &["2 snapshots after", &first]);
    lake.wap("rollback plays --id w6 --reason wrong", 0, &["rolled back"]);
    lake.wap("rollback plays --id w6", 0, &["nothing to roll back"]);
    lake.assert_ids(&[1, 2, 3, 4, 5]);
    let record = lake.history().pop().unwrap();
    assert_eq!([&record["by"], &record["reason"]], ["ada", "wrong"]);
    lake.wap("rollback plays --to 7", 2, &["not an ancestor"]);
    lake.wap(
        &format!("rollback plays --to {first}"),
        0,
        &["id w4", "id w5"],
    );
    for id in ["w4", "w6"] {
        lake.publish(id, 2, &["is not published twice"]);
    }
    lake.py("t.append(plays([7]))");
    lake.py("t.append(plays([8]), wap='w4')");
    lake.publish("w4", 0, &["by fast-forward"]);
    lake.assert_ids(&[1, 2, 3, 7, 8]);
}

#[test]
#[ignore = "needs PyIceberg"]
fn the_first_writes_to_a_table_of_version_1_are_published() {
    let lake = Lake::empty(Catalog::Sqlite);
    lake.py(
        "t.create(by=(), version=1), t.append(plays([1]), wap='a'), t.append(plays([2]), wap='b')",
    );
    lake.configure("{row_count: {max_change: 100%}}", "", "");
    lake.publish("b", 0, &["by fast-forward"]);
    lake.publish("a", 0, &["by cherry-pick"]);
    lake.py("t.append(plays([3]))");
    lake.assert_ids(&[1, 2, 3]);
}

#[test]
#[ignore = "needs PyIceberg"]
fn a_copy_keeps_partitions_of_each_type() {
    let lake = Lake::empty(Catalog::Sqlite);
    lake.py("t.create(every_type(1).schema, by=('flag', 'small', 'price', 'day', 'local', 'instant', 'bytes'))");
    lake.py("t.append(every_type(2), wap='a'), t.append(every_type(1))");
    lake.configure(CHECKS, "", "");
    lake.publish("a", 0, &["by cherry-pick"]);
    lake.assert_ids(&[1, 2]);
    let partitions = "len({task.file.partition for task in t.load().scan().plan_files()})";
    assert_eq!(lake.py(partitions), 1);
}

#[test]
#[ignore = "needs PyIceberg"]
fn what_cannot_be_published_safely_is_refused_and_changes_nothing() {
    let lake = Lake::new(Catalog::Sqlite, CHECKS);
    lake.py("t.append(plays([4]), wap='twice'), t.append(plays([5]), wap='twice'), t.append(plays([6]), wap='a')");
    let before = lake.metadata();
    lake.publish("nothing", 2, &["no snapshot with the wap.id nothing"]);
    lake.publish("twice", 2, &["all have this id", "branch"]);
    lake.wap(
        "audit plays --branch main",
        2,
        &["main is what is published"],
    );
    lake.wap("audit plays --branch none", 2, &["no branch none"]);
    lake.wap("audit play --id a", 2, &["did you mean `plays`?"]);
    lake.wap("discard plays --id nothing", 2, &["no snapshot"]);
    lake.wap(
        "approve plays --id a --by b --reason c",
        2,
        &["does not hold"],
    );
    assert_eq!(lake.metadata(), before);

    let location = lake.py("t.load().metadata_location");
    let path = location.as_str().unwrap().strip_prefix("file://").unwrap();
    for (pointer, value, complaint) in [
        (
            "/properties/write.wap.enabled",
            json!("false"),
            "write.wap.enabled=true",
        ),
        ("/format-version", json!(3), "format version 3"),
        ("/format-version", json!(4), "format version 4"),
    ] {
        let mut edited = before.clone();
        *edited.pointer_mut(pointer).unwrap() = value;
        std::fs::write(path, edited.to_string()).unwrap();
        lake.publish("a", 2, &[complaint]);
        lake.wap("run plays -- touch started", 2, &[complaint]);
    }
    std::fs::write(path, before.to_string()).unwrap();
    assert_eq!(lake.py("t.load().metadata_location"), location);
    assert!(!lake.path("started").exists());
    assert_eq!(lake.outcomes(), ["twice failed"]);
}

on_each_catalog!(a_write_that_was_never_staged_is_no_success);

fn a_write_that_was_never_staged_is_no_success(catalog: Catalog) {
    let lake = Lake::new(catalog, CHECKS);
    lake.py("t.refer('branch', 'ignored'), t.load().append(plays([4]), {'wap.id': 'direct'}), t.append(plays([5]), wap='a')");
    lake.publish("direct", 2, &["written straight to main"]);
    lake.wap(
        "audit plays --branch ignored --publish",
        2,
        &["nothing was written to it"],
    );
    assert_eq!(lake.outcomes(), ["direct failed", "ignored failed"]);

    lake.publish("a", 0, &["by fast-forward"]);
    lake.configure(CHECKS, "", "state: sqlite://another.db");
    lake.publish("a", 0, &["already published", "no audit on record"]);
    lake.wap("audit plays --id a", 2, &["no audit on record"]);
}

#[test]
#[ignore = "needs PyIceberg"]
fn a_branch_brings_back_neither_a_rolled_back_write_nor_its_own_once_discarded() {
    let lake = Lake::new(Catalog::Sqlite, CHECKS);
    lake.py("t.append(plays([666]), wap='bad')");
    lake.publish("bad", 0, &[]);
    lake.py("t.refer('branch', 'fill'), t.load().append(plays([4]), {'wap.id': 'inner'}, 'fill')");
    lake.wap("rollback plays --id bad", 0, &[]);
    lake.wap(
        "audit plays --branch fill --publish",
        2,
        &["would bring back snapshot"],
    );
    lake.wap("discard plays --branch fill", 0, &[]);
    lake.wap("list", 0, &["Nothing is staged"]);
    lake.assert_ids(&[1, 2, 3]);
}

#[test]
#[ignore = "needs PyIceberg"]
fn a_partition_that_cannot_be_copied_is_a_refusal_on_record() {
    let lake = Lake::empty(Catalog::Sqlite);
    lake.py("t.create(by=()), t.load().update_spec().add_field('country', 'truncate[1]', 'first letter').commit()");
    lake.py("t.append(plays([2]), wap='a'), t.append(plays([1]))");
    lake.configure("{row_count: {min: 1}}", "", "");
    lake.publish("a", 2, &["main has moved", "first letter"]);
    assert_eq!(lake.outcomes(), ["a failed"]);
}
