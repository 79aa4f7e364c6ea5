use chrono::TimeDelta;

use super::*;

async fn fresh() -> (Store, StateLocation, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let location = StateLocation::Sqlite(folder.path().join("not/yet/there/state.db"));
    (
        Store::acquire(&location).await.unwrap().unwrap(),
        location,
        folder,
    )
}

async fn count(store: &Store, table: &str) -> i64 {
    let rows = store
        .run(vec![Statement::new(format!(
            "SELECT COUNT(*) FROM {table}"
        ))])
        .await
        .unwrap();
    rows[0].integer(0).unwrap()
}

/// Each receiver is an id and a role.
async fn register(store: &Store, receivers: &[(&str, &str)]) {
    let any = crate::config::Config::with_alerts("[{type: pagerduty, routing_key: key}]");
    let receiver = |(id, role): &(&str, &str)| {
        let mut receiver = any.receivers[0].clone();
        (receiver.id, receiver.role) = (id.to_string(), role.to_string());
        receiver
    };
    store
        .register(&Vec::from_iter(receivers.iter().map(receiver)))
        .await
        .unwrap();
}

#[tokio::test]
async fn a_queue_follows_its_receiver_to_each_new_address_and_goes_to_no_other() {
    let (store, _, _folder) = fresh().await;
    let (mut batch, old) = (Batch::default(), Utc::now() - TimeDelta::days(40));
    batch.enqueue("typo", "orders", &"firing", old);
    store.commit(batch).await.unwrap();
    for (receivers, owner) in [
        (&[("typo", "first"), ("other", "second")][..], "typo"),
        (&[("other", "first")], "typo"),
        (&[("other", "second"), ("stranger", "third")], "typo"),
        (&[("wrong again", "first")], "wrong again"),
        (&[("right", "first")], "right"),
        (&[("typo", "first")], "typo"),
        (&[("right", "first")], "right"),
    ] {
        register(&store, receivers).await;
        for (id, _) in receivers {
            assert_eq!(
                store.queue_length(id).await.unwrap(),
                u64::from(*id == owner),
                "{receivers:?}"
            );
        }
    }
    for (wanted, left) in [("right", 1), ("other", 0)] {
        store
            .prune_queues(Utc::now(), |id| id == wanted)
            .await
            .unwrap();
        assert_eq!(count(&store, "rowdrift_outbox").await, left);
    }
}

#[tokio::test]
async fn the_store_has_one_holder_and_keeps_its_queue_in_order_for_the_next() {
    let (first, location, _folder) = fresh().await;
    register(&first, &[("slack", "team")]).await;
    let enqueue = |message: &str| {
        let mut batch = Batch::default();
        batch.enqueue("slack", "orders", &message, Utc::now());
        batch
    };
    first.commit(enqueue("firing")).await.unwrap();
    assert!(Store::acquire(&location).await.unwrap().is_none());

    first.close().await;
    assert!(first.commit(enqueue("too late")).await.is_err());
    let second = Store::acquire(&location).await.unwrap().unwrap();
    second.commit(enqueue("resolved")).await.unwrap();
    let queued = second.queued::<String>("slack", 10).await.unwrap();
    assert_eq!(
        queued
            .iter()
            .map(|queued| &queued.message)
            .collect::<Vec<_>>(),
        ["firing", "resolved"]
    );
}

#[tokio::test]
async fn damaged_messages_hold_up_none_behind_them() {
    let (store, _, _folder) = fresh().await;
    register(&store, &[("slack", "team")]).await;
    let rows = r#"INSERT INTO rowdrift_outbox (id, receiver, queued_at, message) VALUES (NULL, 'slack', 0, '"nameless"'), (1, 'slack', 0, '{'), (2, 'slack', 0, '"whole"'), (x'ff', 'slack', 0, '"garbled"')"#;
    store.run(vec![Statement::new(rows)]).await.unwrap();
    let queued = store.queued::<String>("slack", 3).await.unwrap();
    assert_eq!(
        Vec::from_iter(queued.iter().map(|it| &it.message)),
        ["whole"]
    );
    assert_eq!(count(&store, "rowdrift_damaged").await, 1);
}

#[tokio::test]
async fn retention_deletes_history_and_abandoned_pairs_but_no_open_difference() {
    let (store, _, _folder) = fresh().await;
    let now = Utc::now();
    let old = now - TimeDelta::days(40);
    let mut batch = Batch::default();
    for pair in ["watched", "abandoned"] {
        batch.save_pair(pair, &0, old);
        batch.save_run(pair, "scheduled", [old, old], "ok", &0);
        for (id, resolved_at) in [("open", None), ("old", Some(old)), ("recent", Some(now))] {
            let (first_seen, last_seen, confirmed_at) = (old, old, Some(old));
            let row = DifferenceRow {
                pair,
                id,
                kind: "extra",
                first_seen,
                last_seen,
                confirmed_at,
                resolved_at,
            };
            batch.save_difference(row, 0);
        }
    }
    for second in 0..MAX_RUNS_PER_PAIR + 5 {
        batch.save_run(
            "watched",
            "scheduled",
            [now - TimeDelta::seconds(second), now],
            "ok",
            &0,
        );
    }
    store.commit(batch).await.unwrap();

    store
        .prune(now - TimeDelta::days(30), |pair| pair == "watched")
        .await
        .unwrap();

    assert_eq!(
        store.pairs::<u8>().await.unwrap().readable,
        [("watched".to_owned(), 0)].into()
    );
    assert_eq!(
        store
            .unresolved::<u8>("watched", Ok)
            .await
            .unwrap()
            .readable,
        [("open".to_owned(), 0)].into()
    );
    assert_eq!(count(&store, "rowdrift_differences").await, 2);
    assert_eq!(count(&store, "rowdrift_runs").await, MAX_RUNS_PER_PAIR);
}

#[tokio::test]
async fn runs_that_start_in_one_millisecond_are_each_read_once() {
    let (store, _, _folder) = fresh().await;
    let at = |second| DateTime::from_timestamp(second, 0).unwrap();
    let mut batch = Batch::default();
    for second in 1..=3 {
        for run in ["scheduled", "key_sweep"] {
            batch.save_run("orders", run, [at(second); 2], "ok", &second);
        }
    }
    batch.save_run("other", "scheduled", [at(2); 2], "ok", &0);
    store.commit(batch).await.unwrap();

    let (mut read, mut after) = (Vec::new(), None);
    loop {
        let (since, limit) = (Some(at(2)), Some(1));
        let selection = RunSelection {
            after,
            since,
            limit,
        };
        let Some(run) = store.runs::<u8>("orders", selection).await.unwrap().pop() else {
            break;
        };
        read.push(format!("{} {}", run.detail, run.run));
        after = Some((run.started, run.run));
    }
    assert_eq!(
        read,
        ["3 scheduled", "3 key_sweep", "2 scheduled", "2 key_sweep"]
    );
}

#[tokio::test]
async fn a_hold_that_a_repeated_event_releases_changes_a_total() {
    let (_store, location, _folder) = fresh().await;
    let journal = Journal::new(&location);
    let add = async |id: &'static str, holds| {
        let event = journal::Event {
            waivers: Vec::new(),
            audit: "plays",
            id: id.to_owned(),
            subject: "id 7".to_owned(),
            time: DateTime::UNIX_EPOCH,
            holds: Some(holds),
            amounts: vec![(id, 1)],
        };
        journal.add(event, &0).await.unwrap();
        journal.totals().await.unwrap()
    };
    add("published", false).await;
    let while_held = add("held", true).await;
    let afterwards = add("published", false).await;

    assert!(journal.holds::<u8>("plays").await.unwrap().is_empty());
    assert!(afterwards != while_held && afterwards.starts_with(&while_held));
}
