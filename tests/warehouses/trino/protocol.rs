//! Paging, trying again, cancelling and failing, against a stand-in for the coordinator.

use std::time::Duration;

use rowdrift::{Algorithm, Database, Diff, Error, ErrorKind, Outcome, Report};
use serde_json::json;

use super::mock::{Mock, Reply, fault, last, page, rows, status};
use crate::common::{Engine, Scratch, assert_holds};

const POST: &str = "POST /v1/statement";
/// The second key is no double.
const TABLE: &str = "create table t (id integer primary key, v text);
                     insert into t values (1, 'é\"'), (9007199254740993, null)";

fn first() -> Reply {
    rows(json!([[1, "é\""]]), "/2")
}

fn second() -> Reply {
    last(json!([[9007199254740993_i64, null]]))
}

fn queued() -> Reply {
    page(json!({"nextUri": "/1", "stats": {"state": "QUEUED"}}))
}

async fn compare(trino: &Database) -> Result<Report, Error> {
    let scratch = Scratch::with(Engine::Sqlite, TABLE);
    let source = Database::new(scratch.url()).unwrap().table("t");
    let diff = Diff::new(source, trino.table("t")).algorithm(Algorithm::Stream);
    diff.run().await
}

async fn assert_equal(url: &str) {
    let report = compare(&Database::new(url).unwrap()).await.unwrap();
    assert_eq!((report.outcome, report.rows.target), (Outcome::Equal, 2));
}

async fn failure(url: &str) -> Error {
    compare(&Database::new(url).unwrap()).await.unwrap_err()
}

#[tokio::test]
async fn pages_are_followed_to_the_last_and_every_request_describes_the_session() {
    let mock = Mock::new([queued(), first(), rows(json!(null), "/3?a=b"), second()]);
    let parameters = "client_tags=a,b&session_properties=c.x:1,2;y:z";
    assert_equal(&format!("{}?{parameters}", mock.url())).await;
    assert_eq!(mock.asked(), [POST, "GET /1", "GET /2", "GET /3?a=b"]);
    for head in mock.heads() {
        let headers = [
            "x-trino-user: me\r",
            "x-trino-catalog: c\r",
            "x-trino-schema: s\r",
            "x-trino-source: rowdrift\r",
            "x-trino-time-zone: UTC\r",
            "x-trino-client-capabilities: PARAMETRIC_DATETIME\r",
            "x-trino-client-tags: a,b\r",
            "x-trino-session: c.x=1%2C2,y=z\r",
        ];
        assert_holds(&head, &headers);
    }
}

#[tokio::test]
async fn text_that_comes_in_base64_is_compared_by_its_bytes() {
    // The text of the first row, and the same with a byte that is not UTF-8.
    for (encoded, changed) in [("w6ki", 0), ("w6ki/w==", 1)] {
        let first = rows(json!([[1, format!("\u{fffd}{encoded}")]]), "/2");
        let trino = Database::new(&Mock::new([first, second()]).url()).unwrap();
        assert_eq!(compare(&trino).await.unwrap().rows.changed, changed);
    }
}

#[tokio::test]
async fn a_busy_gateway_or_a_broken_page_is_asked_again_and_no_row_is_lost_or_doubled() {
    let mock = Mock::new([
        status(503, "", ""),
        queued(),
        status(429, "retry-after: 0", ""),
        status(502, "retry-after: Thu, 01 Jan 2015 00:00:00 GMT", ""),
        first(),
        status(504, "", "<html>"),
        Reply::Cut,
        second(),
    ]);
    assert_equal(&mock.url()).await;
    let [one, two] = ["GET /1", "GET /2"];
    assert_eq!(mock.asked(), [POST, POST, one, one, one, two, two, two]);
}

#[tokio::test]
async fn a_request_is_not_repeated_before_the_time_that_the_server_asks_for() {
    for asked in ["3600", "Fri, 01 Jan 2100 00:00:00 GMT"] {
        let busy = status(429, &format!("retry-after: {asked}"), "");
        let mock = Mock::new([queued(), busy, fault("GENERIC_USER_ERROR", "a new query")]);
        assert_holds(&failure(&mock.url()).await.to_string(), &["a new query"]);
        assert_eq!(mock.asked(), [POST, "GET /1", "DELETE /1", POST]);
    }
}

#[tokio::test]
async fn a_query_that_the_cluster_loses_halfway_starts_again() {
    for loss in [
        fault("REMOTE_HOST_GONE", "a worker is gone"),
        status(410, "", ""),
        page(json!({"stats": {"state": "RUNNING"}})),
    ] {
        let mock = Mock::new([first(), loss, first(), second()]);
        assert_equal(&mock.url()).await;
        assert_eq!(mock.asked().iter().filter(|it| *it == POST).count(), 2);
    }
}

#[tokio::test]
async fn a_cluster_that_is_starting_or_full_is_waited_for_but_a_query_that_breaks_it_is_not() {
    let refusals = ["SERVER_STARTING_UP", "QUERY_QUEUE_FULL"].repeat(3);
    let refusals = refusals.into_iter().map(|name| fault(name, "not now"));
    assert_equal(&Mock::new(refusals.chain([first(), second()])).url()).await;

    let mock = Mock::new([fault("REMOTE_HOST_GONE", "a worker is gone")]);
    assert_eq!(failure(&mock.url()).await.kind(), ErrorKind::Connection);
    assert_eq!(mock.asked(), [POST; 4]);
}

#[tokio::test]
async fn a_failure_after_some_rows_gives_no_verdict_but_an_error_of_its_kind() {
    use ErrorKind::{Denied, NotFound, Query, Timeout};
    for (reply, kind, message) in [
        (fault("PERMISSION_DENIED", "No"), Denied, "): No"),
        (fault("TABLE_NOT_FOUND", "line 1:8: A"), NotFound, "): A"),
        (fault("EXCEEDED_TIME_LIMIT", "Slow"), Timeout, "Slow"),
        (fault("ADMINISTRATIVELY_KILLED", "Killed"), Query, "Killed"),
        (
            status(401, "", "Bad\nmore"),
            Denied,
            "401 Unauthorized: Bad",
        ),
        (status(500, "", "<html>"), Query, "HTTP 500"),
        (status(200, "", "<html>"), Query, "Trino's protocol"),
        (page(json!({})), Query, "Trino's protocol"),
        (last(json!([[2]])), Query, "2 columns"),
    ] {
        let mock = Mock::new([first(), reply]);
        let error = failure(&mock.url()).await;
        assert_eq!(error.kind(), kind, "{error}");
        assert_holds(&error.to_string(), &[message]);
    }
}

#[tokio::test]
async fn a_query_past_the_statement_timeout_is_cancelled() {
    let mock = Mock::new([queued(), first(), Reply::Silence]);
    let trino = Database::builder(&mock.url()).statement_timeout(Duration::from_secs(2));
    let error = compare(&trino.build().unwrap()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Timeout);
    assert_eq!(mock.asked()[..4], [POST, "GET /1", "GET /2", "DELETE /2"]);
}

#[tokio::test]
async fn the_query_of_a_dropped_run_is_cancelled() {
    let mock = Mock::new([queued(), Reply::Silence]);
    let trino = Database::new(&mock.url()).unwrap();
    let waiting = async {
        while mock.asked().len() < 2 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::select! {
        outcome = compare(&trino) => panic!("{outcome:?}"),
        () = waiting => {}
    }
    trino.close().await;
    assert_eq!(mock.asked(), [POST, "GET /1", "DELETE /1"]);
}

#[tokio::test]
async fn neither_a_link_nor_a_redirect_leads_to_another_server() {
    let other = Mock::new([second()]);
    let elsewhere = format!("http://{}/2", other.address);

    let linking = Mock::new([rows(json!([[1, "é\""]]), &elsewhere), second()]);
    assert_equal(&linking.url()).await;
    assert_eq!(linking.asked(), [POST, "GET /2"]);

    let redirecting = Mock::new([status(307, &format!("location: {elsewhere}"), "")]);
    let error = failure(&redirecting.url()).await.to_string();
    assert_holds(&error, &["redirects", "307"]);
    assert_eq!(other.heads(), [""; 0]);
}

#[tokio::test]
async fn a_password_that_is_also_a_word_of_the_url_is_not_given_away_by_hiding_it() {
    let url = Mock::new([second()]).url().replace("me@", "me:trino@");
    let error = failure(&url).await.to_string();
    assert!(
        error.contains("trino://me@") && !error.contains("***"),
        "{error}"
    );
}

#[tokio::test]
async fn a_server_without_tls_gets_no_request_that_has_a_secret() {
    let mock = Mock::new([second()]);
    for url in [
        mock.url().replace("me@", "me:hunter2@"),
        mock.url() + "?token=hunter2",
    ] {
        let error = failure(&url).await;
        assert_eq!(error.kind(), ErrorKind::Connection, "{error}");
        assert!(!error.to_string().contains("hunter2"), "{error}");
    }
    assert_eq!(mock.heads(), [""; 0]);
}

#[tokio::test]
async fn a_short_name_needs_a_catalog_and_a_certificate_needs_its_file() {
    let mock = Mock::new([second()]);
    for (url, complaint) in [
        (mock.url().replace("/c/s", ""), "CATALOG.SCHEMA.TABLE"),
        (mock.url() + "?cert=absent.pem", "absent.pem: "),
        (mock.url() + "?cert=Cargo.toml", "no certificate"),
    ] {
        let error = failure(&url).await;
        assert_eq!(error.kind(), ErrorKind::Invalid, "{error}");
        assert_holds(&error.to_string(), &[complaint]);
    }
}
