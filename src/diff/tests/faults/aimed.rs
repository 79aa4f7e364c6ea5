//! Faults that need their exact moment, or that show in more than the answer.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::sync::oneshot;

use super::fault::{Fault, Phase, is_about_sessions};
use super::proxy::{Choice, Fate, Trap};
use super::server::Server;
use super::site::{KEYS, Site, assert_right};
use super::{after, eventually};
use crate::connect::Database;
use crate::diff::{Diff, Materialize, Run};
use crate::model::{Algorithm, ErrorKind};

const CUT: Fate = Fate::Cut { refusals: 0 };

fn trap(skipped: usize, phase: Phase, after_bytes: usize, fate: Fate) -> Trap {
    Trap {
        is_for: after(skipped, phase),
        after_bytes,
        spring: async move { fate }.boxed(),
    }
}

/// Chooses the first request of a fetch, when that holds no lock yet.
fn before_a_fetch(skipped: usize) -> Choice {
    let mut seen = 0;
    Box::new(move |request| {
        let starts = request.is_some_and(|sql| sql.contains("BEGIN ") || sql.contains("`v`"));
        seen += usize::from(starts);
        starts && seen > skipped
    })
}

async fn pair(server: &Arc<Server>, key: &str) -> ([Site; 2], Diff) {
    let sites = [
        Site::new(server, key, false).await,
        Site::new(server, key, true).await,
    ];
    let diff = Diff::new(sites[0].table(), sites[1].table());
    (sites, diff.key(["id"]).algorithm(Algorithm::Stream))
}

pub async fn leave(sites: [Site; 2]) {
    for site in sites {
        site.leave().await;
    }
}

pub async fn a_slice_that_breaks_off_is_read_again_alone(server: &Arc<Server>) {
    let (sites, diff) = pair(server, KEYS[1]).await;
    let whole = diff.clone().run().await.unwrap().cost.rows_fetched;
    // More breaks than one chunk may have, each after some rows have been compared.
    for break_number in 0..6 {
        let bytes = server.either(450, 330);
        sites[0]
            .proxy
            .set(trap(break_number % 2, Phase::Fetch, bytes, CUT));
    }
    let report = diff.run().await.unwrap();
    assert_right(&report);
    let again = report.cost.rows_fetched - whole;
    assert!(
        (6 * 16..6 * 40).contains(&again),
        "{again} rows were read again"
    );
    leave(sites).await;
}

pub async fn the_session_of_a_hung_connection_is_ended(server: &Arc<Server>) {
    let (sites, diff) = pair(server, KEYS[0]).await;
    sites[0].proxy.set(trap(1, Phase::Fetch, 100, Fate::Hangs));
    assert_right(&diff.run().await.unwrap());
    sites[0].database.close().await;
    let none_is_left = async || sites[0].account.sessions(false).await.is_empty();
    eventually("the session ends", none_is_left).await;
    leave(sites).await;
}

pub async fn a_slow_query_is_waited_for_and_ended_when_its_connection_breaks(server: &Arc<Server>) {
    let (sites, _) = pair(server, KEYS[0]).await;
    let Site { account, proxy, .. } = &sites[0];
    let run = start_sleeping(&sites, Algorithm::Stream);
    let a_question_about_the_query = async || {
        let (asked, has_asked) = oneshot::channel();
        proxy.set(Trap {
            is_for: Box::new(|sql| sql.is_some_and(is_about_sessions)),
            after_bytes: 0,
            spring: async {
                asked.send(()).ok();
                Fate::GoesOn
            }
            .boxed(),
        });
        has_asked.await.unwrap();
    };
    let first = next_sleeper(server, "").await;
    a_question_about_the_query().await;
    a_question_about_the_query().await;
    assert_eq!(next_sleeper(server, "").await, first);

    proxy.cut_unknown_to_the_server(3);
    next_sleeper(server, &first).await;
    drop(run);
    eventually("it ends with its run", async || {
        account.sessions(true).await.is_empty()
    })
    .await;
    leave(sites).await;
}

/// A proxy's trap springs before or after the server's work on a query. These faults come in the midst of it.
pub async fn a_checksum_that_the_server_ends_is_sent_again(server: &Arc<Server>, faults: &[Fault]) {
    let (sites, _) = pair(server, KEYS[1]).await;
    let run = start_sleeping(&sites, Algorithm::Hashdiff);
    let mut sleeper = next_sleeper(server, "").await;
    for fault in faults {
        fault.strike(&sites[0].account).await;
        fault.mend(&sites[0].account).await;
        sleeper = next_sleeper(server, &sleeper).await;
    }
    drop(run);
    leave(sites).await;
}

/// Starts a run whose first query of the source's rows sleeps for an hour.
fn start_sleeping([source, target]: &[Site; 2], algorithm: Algorithm) -> Run {
    let sleep = (source.account.server).either("pg_sleep(3600 + v) is null", "sleep(3600 + v) = 1");
    let diff = Diff::new(source.table().filter(sleep), target.table());
    diff.algorithm(algorithm).threads(1).start()
}

/// Waits until exactly one query sleeps, and not the `previous` one. Returns the tag of its connection.
async fn next_sleeper(server: &Server, previous: &str) -> String {
    let sleepers = server.either(
        "select left(query, 32) from pg_stat_activity where wait_event = 'PgSleep'",
        "select left(info, 32) from information_schema.processlist where state = 'User sleep'",
    );
    let found = RefCell::new(Vec::new());
    eventually("one new query sleeps", async || {
        found.replace(server.sql(sleepers).await);
        matches!(&found.borrow()[..], [only] if only != previous)
    })
    .await;
    found.take().remove(0)
}

pub async fn a_type_that_is_changed_and_changed_back_is_read_right(server: &Arc<Server>) {
    let (sites, diff) = pair(server, KEYS[0]).await;
    for kind in ["real", "int"] {
        let account = sites[1].account.clone();
        sites[1].proxy.set(Trap {
            is_for: before_a_fetch(0),
            after_bytes: 0,
            spring: async move {
                let sql = format!("alter table {}.t alter v type {kind}", account.name);
                account.server.change(&sql).await;
                Fate::GoesOn
            }
            .boxed(),
        });
    }
    assert_right(&diff.threads(1).run().await.unwrap());
    leave(sites).await;
}

pub async fn only_a_change_to_a_compared_column_is_an_error(server: &Arc<Server>) {
    let retype = server.either("alter v type real", "modify v float");
    for (change, is_error) in [("add w int", false), (retype, true)] {
        let (sites, diff) = pair(server, KEYS[0]).await;
        let account = sites[1].account.clone();
        sites[1].proxy.set(Trap {
            is_for: before_a_fetch(1),
            after_bytes: 0,
            spring: async move {
                let sql = format!("alter table {}.t {change}", account.name);
                account.server.change(&sql).await;
                Fate::GoesOn
            }
            .boxed(),
        });
        match diff.run().await {
            Ok(report) if is_error => panic!("no error, and {:?}", report.rows),
            Ok(report) => assert_right(&report),
            Err(error) => assert!(
                is_error && error.to_string().contains("column \"v\" was altered"),
                "{error}"
            ),
        }
        leave(sites).await;
    }
}

pub async fn equal_rows_that_break_off_are_materialized_once(server: &Arc<Server>) {
    let site = Site::new(server, KEYS[0], false).await;
    let name = &site.account.name;
    server
        .change(&format!("grant create on schema {name} to {name}"))
        .await;
    site.proxy.set(Trap {
        is_for: Box::new(|sql| sql.is_some_and(|sql| sql.contains("LIMIT 999"))),
        ..trap(0, Phase::Fetch, 2_000, CUT)
    });
    let into = Materialize {
        table: format!("{name}.result"),
        all_rows: true,
        limit: 999,
    };
    let mut diff = Diff::new(site.table(), site.table()).algorithm(Algorithm::Joindiff);
    diff.purpose.materialize = Some(into);
    let report = diff.run().await.unwrap();
    assert!(report.cost.rows_fetched > 300, "nothing broke off");
    assert_eq!(
        server
            .sql(&format!("select count(*) from {name}.result"))
            .await,
        ["300"]
    );
    site.leave().await;
}

pub async fn a_server_that_stays_away_ends_the_run_with_an_error(server: &Arc<Server>) {
    let (sites, _) = pair(server, KEYS[0]).await;
    let Site { account, proxy, .. } = &sites[1];
    proxy.set(trap(
        1,
        Phase::Catalog,
        0,
        Fate::Cut {
            refusals: usize::MAX,
        },
    ));
    let impatient = Database::builder(proxy.url.as_str()).password("old");
    let impatient = impatient
        .statement_timeout(Duration::from_secs(3))
        .build()
        .unwrap();
    let diff = Diff::new(
        sites[0].table(),
        impatient.table(format!("{}.t", account.name)),
    );
    let error = diff.run().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Connection, "{error}");
    assert!(error.to_string().starts_with("target"), "{error}");
    leave(sites).await;
}
