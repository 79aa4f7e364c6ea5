//! Rivals, lost answers and `kill -9`: nothing is lost, doubled or published unaudited.

use sqlx::{ConnectOptions, Connection};

use crate::common::block_on;
use crate::fixture::{Catalog, Fault, GATE, Lake, Proxy, on_each_catalog, s3_parameters};
use crate::support::wait_until;

on_each_catalog!(
    publishers_of_one_id_that_race_publish_it_once,
    publishers_that_race_audit_what_the_winner_left,
);

/// Starts publishers, and lets them commit only when all have audited the same main.
fn race(lake: &Lake, ids: &[&str]) -> Vec<i32> {
    let start = |id| lake.start(&format!("audit plays --id {id} --publish"));
    let rivals = Vec::from_iter(ids.iter().map(start));
    lake.wait_at_gate(ids.len());
    lake.touch("open");
    let mut statuses = Vec::from_iter(rivals.into_iter().map(|rival| {
        let (status, output) = rival.finish();
        assert_ne!(status, 2, "{output}");
        status
    }));
    statuses.sort();
    statuses
}

fn publishers_of_one_id_that_race_publish_it_once(catalog: Catalog) {
    let lake = Lake::new(catalog, GATE);
    lake.py("t.append(plays([5]), wap='a'), t.append(plays([4]))");
    assert_eq!(race(&lake, &["a", "a"]), [0, 0]);
    lake.assert_ids(&[1, 2, 3, 4, 5]);
    let mut outcomes = lake.outcomes();
    outcomes.sort();
    assert_eq!(outcomes, ["a passed", "a passed", "a published"]);
}

fn publishers_that_race_audit_what_the_winner_left(catalog: Catalog) {
    let lake = Lake::new(catalog, &format!("{{unique: id}}, {GATE}"));
    lake.py("t.append(plays([4]), wap='a'), t.append(plays([4]), wap='b'), t.append(plays([5]), wap='c')");
    assert_eq!(race(&lake, &["a", "b", "c"]), [0, 0, 1]);
    lake.assert_ids(&[1, 2, 3, 4, 5]);
}

#[test]
#[ignore = "needs PyIceberg and PostgreSQL"]
fn publishers_race_safely_with_catalog_and_state_in_postgres() {
    let lake = Lake::new(Catalog::Postgres, "");
    let state = format!("state: {}", lake.database.as_ref().unwrap().url());
    lake.configure(&format!("{{unique: id}}, {GATE}"), "", &state);
    lake.py("t.append(plays([4]), wap='a'), t.append(plays([4]), wap='b'), t.append(plays([5]), wap='c')");
    assert_eq!(race(&lake, &["a", "b", "c", "c"]), [0, 0, 0, 1]);
    lake.assert_ids(&[1, 2, 3, 4, 5]);
    let published = lake.outcomes().into_iter();
    assert_eq!(published.filter(|it| it.ends_with("published")).count(), 2);
}

/// Has the write `w` to cherry-pick, behind a proxy.
fn behind_proxy() -> (Lake, Proxy) {
    let (mut lake, proxy) = (Lake::new(Catalog::Rest, ""), Proxy::start());
    lake.url = format!("iceberg+http://{}?{}", proxy.address, s3_parameters());
    lake.configure("{row_count: {min: 1}}", "", "");
    lake.py("t.append(plays([5]), wap='w'), t.append(plays([4]))");
    (lake, proxy)
}

#[test]
#[ignore = "needs PyIceberg and SeaweedFS"]
fn a_commit_whose_answer_is_lost_is_found_out_and_not_doubled() {
    for (faults, commits) in [
        (&[Fault::LoseReply(502)][..], 1),
        (
            &[
                Fault::Refuse(503),
                Fault::Refuse(409),
                Fault::LoseReply(500),
            ],
            3,
        ),
        (&[Fault::Delay], 2),
        (&[Fault::Forget], 2),
    ] {
        let (lake, proxy) = behind_proxy();
        proxy.fail(faults);
        lake.publish("w", 0, &["published by cherry-pick"]);
        assert_eq!(proxy.script().commits, commits);
        lake.assert_ids(&[1, 2, 3, 4, 5]);
        assert_eq!(lake.outcomes(), ["w passed", "w published"]);
    }
}

#[test]
#[ignore = "needs PyIceberg and SeaweedFS"]
fn a_commit_is_tried_five_times_and_a_refused_one_once() {
    let (lake, proxy) = behind_proxy();
    for (status, commits, complaint) in [
        (409, 5, "other commits came first"),
        (503, 5, "id w may be published"),
        (403, 1, "403"),
    ] {
        proxy.fail(&[Fault::Refuse(status); 9]);
        lake.publish("w", 2, &[complaint]);
        assert_eq!(proxy.script().commits, commits);
    }
    lake.assert_ids(&[1, 2, 3, 4]);
}

#[test]
#[ignore = "needs PyIceberg and SeaweedFS"]
fn a_publisher_that_is_killed_around_its_commit_is_completed_by_the_next() {
    let (lake, proxy) = behind_proxy();
    for (fault, ids) in [
        (Fault::HangBefore, &[1, 2, 3, 4][..]),
        (Fault::HangAfter, &[1, 2, 3, 4, 5]),
    ] {
        proxy.fail(&[fault]);
        let publisher = lake.start("audit plays --id w --publish");
        proxy.wait_for_hang();
        drop(publisher);
        lake.assert_ids(ids);
    }
    assert_eq!(lake.outcomes(), ["w passed", "w passed"]);
    lake.publish("w", 0, &["already published"]);
    assert_eq!(lake.outcomes(), ["w passed", "w passed", "w published"]);
    lake.py("t.append(plays([6]))");
    lake.assert_ids(&[1, 2, 3, 4, 5, 6]);
}

#[test]
#[ignore = "needs PyIceberg"]
fn a_publisher_that_is_killed_after_writing_its_metadata_has_changed_nothing() {
    let lake = Lake::new(Catalog::Sqlite, "{row_count: {min: 1}}");
    lake.py("t.append(plays([5]), wap='w'), t.append(plays([4]))");
    let folder = lake.path(&format!("{}/metadata", lake.table.replace('.', "/")));
    let versions = || {
        let names = std::fs::read_dir(&folder).unwrap().flatten();
        let names = names.map(|file| file.file_name().into_string().unwrap());
        names.filter(|name| name.ends_with(".json")).count()
    };
    let (before, metadata) = (versions(), lake.metadata());
    let options = sqlx::sqlite::SqliteConnectOptions::new().filename(lake.path("catalog.db"));
    let lock = block_on(async {
        let mut connection = options.connect().await.unwrap();
        let begin = sqlx::raw_sql("begin immediate").execute(&mut connection);
        begin.await.unwrap();
        connection
    });
    let publisher = lake.start("audit plays --id w --publish");
    wait_until("the next metadata file", || versions() > before);
    drop(publisher);
    block_on(lock.close()).unwrap();

    assert_eq!(lake.metadata(), metadata);
    lake.publish("w", 0, &["by cherry-pick"]);
    lake.assert_ids(&[1, 2, 3, 4, 5]);
}

#[test]
#[ignore = "needs PyIceberg"]
fn a_branch_that_grows_during_its_audit_is_audited_again() {
    let lake = Lake::new(Catalog::Sqlite, &format!("{{unique: id}}, {GATE}"));
    lake.py("t.refer('branch', 'fill'), t.append(plays([4]), branch='fill')");
    let publisher = lake.start("audit plays --branch fill --publish");
    lake.wait_at_gate(1);
    lake.py("t.append(plays([4]), branch='fill')");
    lake.touch("open");
    publisher.expect(1, &["1 key repeats"]);
    lake.assert_ids(&[1, 2, 3]);
}
