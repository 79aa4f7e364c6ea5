//! The public API.

use rowdrift::{Algorithm, Database, Diff, ErrorKind, Kind, Outcome};

use crate::common::Engine;
use crate::fixture::{DAMAGE, ORDERS, Shop};

fn databases(shop: &Shop) -> [Database; 2] {
    [&shop.source, &shop.target].map(|scratch| Database::new(scratch.url()).unwrap())
}

fn orders(shop: &Shop) -> Diff {
    let [source, target] = databases(shop);
    Diff::new(source.table("orders"), target.table("orders"))
}

#[tokio::test]
async fn the_stream_has_every_difference_whatever_the_samples() {
    let shop = Shop::ruined();
    let mut run = orders(&shop).samples(1).start();
    let mut changed = 0;
    while let Some(difference) = run.next().await {
        changed += u64::from(difference.kind == Kind::Changed);
    }
    assert_eq!(run.progress().differences(), 20_000);
    let report = run.finish().await.unwrap();
    assert_eq!((changed, report.rows.changed), (20_000, 20_000));
    assert_eq!(report.differences.len(), 1);
}

#[tokio::test]
async fn finishing_without_reading_the_stream_still_counts_every_row() {
    let shop = Shop::ruined();
    let report = orders(&shop).start().finish().await.unwrap();
    assert_eq!(report.outcome, Outcome::Different);
    assert_eq!(report.rows.changed, 20_000);
}

#[tokio::test]
async fn a_dropped_run_gives_its_connections_back() {
    let shop = Shop::ruined();
    let [source, target] = [&shop.source, &shop.target].map(|side| {
        Database::builder(side.url())
            .max_connections(1)
            .build()
            .unwrap()
    });
    let diff = Diff::new(source.table("orders"), target.table("orders"));
    assert!(diff.start().next().await.is_some());
    assert_eq!(diff.run().await.unwrap().rows.changed, 20_000);
}

#[tokio::test]
async fn a_stream_that_ends_in_an_error_reports_it_at_the_finish() {
    let shop = Shop::equal();
    shop.target.execute("drop table orders");
    let mut run = orders(&shop).start();
    assert!(run.next().await.is_none());
    assert_eq!(run.finish().await.unwrap_err().kind(), ErrorKind::NotFound);
}

#[test]
fn a_database_never_prints_its_password() {
    let builder = Database::builder("postgres://ann:hunter2@127.0.0.1/shop").password("hunter2");
    let shown = format!("{builder:?}");
    let database = builder.build().unwrap();
    let shown = format!(
        "{shown} {:?} {}",
        database.table("t"),
        database.redacted_url()
    );
    assert!(!shown.contains("hunter2"), "{shown}");
}

async fn compares_queries(engine: Engine) {
    let shop = Shop::new(engine, ORDERS, DAMAGE);
    let [source, target] = databases(&shop);
    let totals = "select status, count(*) as n, sum(amount) as total from orders group by status";
    for algorithm in [Algorithm::Auto, Algorithm::Hashdiff, Algorithm::Stream] {
        let (plain, decorated) = (totals, format!("{totals}; "));
        let diff = Diff::new(source.query(plain), target.query(decorated)).key(["status"]);
        let report = diff.algorithm(algorithm).run().await.unwrap();
        let mut found = Vec::from_iter(
            (report.differences.iter())
                .map(|row| (row.kind, row.key[0].as_deref(), row.columns.join(","))),
        );
        found.sort();
        let expected = [
            (Kind::Changed, Some("paid"), "total".to_owned()),
            (Kind::Missing, None, String::new()),
            (Kind::Extra, Some("new"), String::new()),
        ];
        assert_eq!(found, expected, "{algorithm}");

        let all = source.query("select * from orders -- every one");
        let against_table = Diff::new(all, source.table("orders")).algorithm(algorithm);
        assert_eq!(against_table.run().await.unwrap().rows.unchanged, 4);
    }
    let deleting = source.query("delete from orders returning id");
    assert!(
        Diff::new(deleting, target.table("orders"))
            .run()
            .await
            .is_err()
    );
    assert_eq!(shop.source.value("select count(*) from orders"), "4");
    tokio::join!(source.close(), target.close());
}

#[tokio::test]
async fn a_side_may_be_a_query_in_sqlite() {
    compares_queries(Engine::Sqlite).await;
}

#[tokio::test]
#[ignore = "needs scripts/test-servers"]
async fn a_side_may_be_a_query_in_postgres() {
    compares_queries(Engine::Postgres).await;
}

#[tokio::test]
#[ignore = "needs scripts/test-servers"]
async fn a_side_may_be_a_query_in_mysql() {
    compares_queries(Engine::Mysql).await;
}
