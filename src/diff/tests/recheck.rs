//! Rows that change between looks. The run gives up its slot when it begins to watch.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;

use super::Scratch;
use crate::diff::Diff;
use crate::model::{Key, Outcome, Report, Value};

async fn differing_tables() -> (Scratch, Diff) {
    let scratch = Scratch::new("sqlite").await;
    scratch
        .execute(
            "create table a (id integer primary key, v int); insert into a values (1, 0), (2, 5);
             create table b (id integer primary key, v int); insert into b values (1, 0), (2, 0)",
        )
        .await;
    let diff = Diff::new(scratch.table("a"), scratch.table("b"));
    (scratch, diff)
}

/// Keeps running `change` for as long as the suspects are watched.
async fn with_change_during_the_watch(change: &str, recheck: Duration) -> Report {
    let (scratch, diff) = differing_tables().await;
    with_change(&scratch, diff.recheck(recheck), change).await
}

async fn with_change(scratch: &Scratch, diff: Diff, change: &str) -> Report {
    let slots = Arc::new(Semaphore::new(1));
    let slot = Arc::clone(&slots).acquire_owned().await.unwrap();
    let finished = tokio::spawn(diff.start_in(slot).finish());
    drop(slots.acquire().await);
    while !finished.is_finished() {
        scratch.execute(change).await;
    }
    finished.await.unwrap().unwrap()
}

const LONG: Duration = Duration::from_secs(3_600);
const SHORT: Duration = Duration::from_secs(1);

#[tokio::test]
async fn a_row_that_arrives_is_unchanged_without_the_rest_of_the_wait() {
    let report = with_change_during_the_watch("update b set v = 5 where id = 2", LONG).await;
    assert_eq!((report.outcome, report.rows.unchanged), (Outcome::Equal, 2));
}

#[tokio::test]
async fn a_difference_stands_if_only_the_source_moves() {
    let report = with_change_during_the_watch("update a set v = v + 1 where id = 2", SHORT).await;
    assert_eq!((report.rows.changed, report.rows.unverified), (1, 0));
}

#[tokio::test]
async fn a_target_that_keeps_moving_is_unverified_and_leaves_no_verdict() {
    let report = with_change_during_the_watch("update b set v = v - 1 where id = 2", SHORT).await;
    assert_eq!(
        (report.outcome, report.rows.changed, report.rows.unverified),
        (Outcome::Incomplete, 0, 1)
    );
    assert!(
        report
            .notes
            .contains(&"the unverified rows last differed in v".to_owned())
    );
}

#[tokio::test]
async fn a_row_that_leaves_both_sides_is_not_counted() {
    let change = "delete from a where id = 2; delete from b where id = 2";
    let report = with_change_during_the_watch(change, LONG).await;
    assert_eq!(
        (report.outcome, report.rows.source, report.rows.target),
        (Outcome::Equal, 1, 1)
    );
}

#[tokio::test]
async fn a_keyless_row_that_changes_again_before_the_target_has_it_is_unverified() {
    let scratch = Scratch::new("sqlite").await;
    let tables = "create table a (v int); insert into a values (0), (1); create table b as select * from a; update b set v = -1 where v = 1";
    scratch.execute(tables).await;
    let diff = Diff::new(scratch.table("a"), scratch.table("b"));
    let change = "update a set v = v + 1 where v > 0; update b set v = v - 1 where v < 0";
    let report = with_change(&scratch, diff.recheck(SHORT), change).await;
    assert_eq!(
        (report.outcome, report.rows.unverified),
        (Outcome::Incomplete, 1)
    );
}

#[tokio::test]
async fn a_watched_key_is_compared_in_full_by_a_key_sweep_but_not_counted() {
    let (_scratch, mut diff) = differing_tables().await;
    let key = |id| Key(vec![Value::Int(id)]);
    diff.purpose.keys_only = true;
    diff.purpose.watched = [key(1), key(2), key(3)].into();
    let mut run = diff.start();
    let finding = run.next_finding().await.unwrap();
    assert_eq!(
        (
            finding.key(),
            finding.in_scan(),
            finding.columns().collect()
        ),
        (key(2), false, vec!["v"])
    );
    assert!(run.next_finding().await.is_none());
    assert_eq!(run.finish().await.unwrap().rows.different(), 0);
}
