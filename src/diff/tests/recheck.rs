//! Rows that change between looks. The run's slot tells when it waits, and holds it there.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;

use super::Scratch;
use crate::model::{Key, Value};
use crate::{Diff, Outcome, Report};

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

/// Runs `change` during every wait, and returns the report and the number of waits.
async fn with_change_in_each_wait(change: &str) -> (Report, u32) {
    let (scratch, diff) = differing_tables().await;
    let slots = Arc::new(Semaphore::new(1));
    let run = diff
        .recheck(Duration::from_millis(1))
        .start_in(Arc::clone(&slots).acquire_owned().await.unwrap());
    let finished = tokio::spawn(run.finish());
    for waits in 0.. {
        let slot = slots.acquire().await.unwrap();
        // A run that has given up its slot keeps hold of the semaphore only if it will be back.
        if Arc::strong_count(&slots) == 1 {
            return (finished.await.unwrap().unwrap(), waits);
        }
        scratch.execute(change).await;
        drop(slot);
    }
    unreachable!()
}

#[tokio::test]
async fn a_row_that_arrives_during_the_wait_is_unchanged() {
    let (report, waits) = with_change_in_each_wait("update b set v = 5 where id = 2").await;
    assert_eq!(
        (report.outcome, report.rows.unchanged, waits),
        (Outcome::Equal, 2, 1)
    );
}

#[tokio::test]
async fn a_difference_stands_if_only_the_source_moves() {
    let (report, waits) = with_change_in_each_wait("update a set v = v + 1 where id = 2").await;
    assert_eq!(
        (report.rows.changed, report.rows.in_flight, waits),
        (1, 0, 1)
    );
}

#[tokio::test]
async fn a_target_that_keeps_moving_is_in_flight_after_three_waits() {
    let (report, waits) = with_change_in_each_wait("update b set v = v + 1 where id = 2").await;
    assert_eq!(
        (report.rows.changed, report.rows.in_flight, waits),
        (0, 1, 3)
    );
}

#[tokio::test]
async fn a_row_that_leaves_both_sides_is_not_counted() {
    let (report, _) =
        with_change_in_each_wait("delete from a where id = 2; delete from b where id = 2").await;
    assert_eq!(
        (report.outcome, report.rows.source, report.rows.target),
        (Outcome::Equal, 1, 1)
    );
}

#[tokio::test]
async fn a_watched_key_is_compared_in_full_by_a_key_sweep_but_not_counted() {
    let (_scratch, diff) = differing_tables().await;
    let key = |id| Key(vec![Value::Int(id)]);
    let mut run = diff.keys_only().watch(vec![key(1), key(2), key(3)]).start();
    let finding = run.next_finding().await.unwrap();
    assert_eq!(
        (finding.key(), finding.in_scan(), finding.columns()),
        (key(2), false, vec!["v".to_owned()])
    );
    assert!(run.next_finding().await.is_none());
    assert_eq!(run.finish().await.unwrap().rows.different(), 0);
}
