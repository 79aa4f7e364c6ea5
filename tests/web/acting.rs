//! What a person on call does on the pages.

use serde_json::json;

use crate::chromium::Chromium;
use crate::common::{Engine, Scratch};
use crate::http::get;
use crate::support::*;

const WHO_AND_WHY: [(&str, &str); 2] = [("by", "on-call"), ("reason", "a <b>known</b> reload")];
const FIRST: &str = "/pairs/flow.shop.raw";

/// A pipeline whose hops differ in their schedules and their lag.
fn flow(site: &Site, rest: &str) {
    site.target
        .execute("create table mart as select * from orders");
    let stages = "{name: shop, connection: source, table: orders}, \
        {name: raw, connection: target, table: orders, schedule: every 1h, sweep: '@yearly'}, \
        {name: reporting, connection: target, table: mart, min_age: 1d}";
    site.configure(
        &[],
        &format!("pipelines: [{{name: flow, key: id, stages: [{stages}]}}]\n{rest}"),
    );
}

fn restart(site: &Site, daemon: Daemon) -> Daemon {
    daemon.stop();
    let daemon = site.start();
    daemon.wait_for("leader", 1);
    daemon
}

/// While a run lasts, its notice can move what is to be clicked.
fn wait_for_calm(browser: &Chromium) {
    wait_until("the runs to end", || {
        browser.evaluate("document.getElementById('page').dataset.refresh") == "5"
    });
}

fn assert_actions_hold(state: &str) {
    let (site, webhook, browser) = (Site::new(), Receiver::webhook(), Chromium::start());
    flow(&site, &format!("{state}\n{}", webhook.as_only_webhook()));
    let daemon = site.start().after_runs(3);
    site.target.execute("update orders set amount = 0 where id in (1, 2, 11); update orders set note = '' where id = 3");
    browser.open(&daemon, "/?q=flow");
    assert_contains(&browser.text(), &["reporting", "may lag 1d", "every 1h"]);
    browser.click(".pipeline button");
    browser.wait_to_see("Rows first go wrong at flow.shop.raw");
    daemon.wait_for("in_flight_rows pair=flow.raw.reporting", 4);
    daemon.wait_for("notifications_total outcome=sent", 1);
    browser.click(".pairs .name > a");
    browser.wait_to_see("Delivered");
    wait_for_calm(&browser);

    browser.click("#columns a");
    browser.wait_to_see("column amount");
    let file = browser.evaluate("download.pathname + download.search");
    assert_eq!(get(&daemon, file.as_str().unwrap()).body.lines().count(), 4);
    browser.type_into("#search input", "1");
    wait_until("the search", || !browser.text().contains("id=11"));
    browser.click("#rows [type=checkbox]");
    browser.click("#rows .more summary");
    browser.fill(
        "#accept",
        &[WHO_AND_WHY[0], WHO_AND_WHY[1], ("for", "soon")],
    );
    browser.click("#accept .primary");
    browser.wait_to_see("That was refused");
    assert_eq!(browser.value_of("#accept [name=reason]"), WHO_AND_WHY[1].1);
    browser.fill("#accept", &[("for", "30d")]);
    browser.click("#accept .primary");
    browser.wait_to_see("Accepted by on-call");

    browser.fill("#silence", &[WHO_AND_WHY[0], WHO_AND_WHY[1], ("for", "2h")]);
    browser.click("#silence button");
    browser.wait_to_see("No alert is sent");
    browser.click("#decisions .more summary");
    browser.fill(
        "#maintenance",
        &[
            WHO_AND_WHY[0],
            ("reason", "yearly"),
            ("schedule", "0 2 29 2 *"),
            ("for", "1s"),
            ("until", "90d"),
        ],
    );
    browser.click("#maintenance button");
    browser.wait_to_see("1s at 0 2 29 2 *");
    browser.click(".back");
    browser.wait_to_see("1 pair is silenced");
    assert_eq!(browser.evaluate("location.search"), "?q=flow");

    let daemon = restart(&site, daemon);
    daemon.assert_metrics(&[("silenced", 1), ("accepted_rows", 1), ("different_rows", 3)]);
    browser.open(&daemon, FIRST);
    assert_contains(
        &browser.text(),
        &[
            "No alert is sent",
            "1 row, ends in 29d",
            "0 2 29 2 *",
            WHO_AND_WHY[1].1,
        ],
    );
    browser.click("#rows .more summary");
    browser.fill("#accept", &[WHO_AND_WHY[0], WHO_AND_WHY[1], ("for", "1d")]);
    browser.click("#accept [name=all_seen]");
    browser.wait_to_see("How it ended: 4 rows were accepted");
    webhook.expect(&[("firing", BREACHED), ("resolved", BREACHED)]);
    for left in (0..4).rev() {
        browser.click("#decisions .events button");
        wait_until("it to end", || {
            browser.text().matches("ends in").count() == left && browser.text().contains("Settings")
        });
    }
    site.target
        .execute("update orders set amount = id * 10, note = 'note'");
    wait_for_calm(&browser);
    browser.click(".actions .primary");
    browser.wait_to_see("How it ended: it was repaired");

    let daemon = restart(&site, daemon);
    daemon.assert_metrics(&[("silenced", 0), ("accepted_rows", 0), ("slo_breached", 0)]);
    browser.open(&daemon, &format!("{FIRST}?key=11"));
    assert_contains(
        &browser.text(),
        &[
            "id=11",
            "4 of 100 rows differ",
            "it was repaired",
            "ended 20",
        ],
    );
    browser.click("#runs a");
    browser.wait_to_see("What it cost");
    assert_eq!(json!(browser.complaints()), json!([]));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_person_runs_a_pipeline_finds_accepts_and_silences_and_all_of_it_outlasts_a_restart() {
    assert_actions_hold("");
}

#[test]
#[ignore = "needs Chromium, chromedriver and PostgreSQL"]
fn all_of_it_holds_with_the_state_in_postgres() {
    let state = Scratch::new(Engine::Postgres);
    assert_actions_hold(&format!("state: {}", state.url()));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_cancelled_run_is_on_record_and_is_no_failure() {
    let (site, browser) = (Site::new(), Chromium::start());
    let endless = "with recursive n (id) as (select 1 union all select id + 1 from n) select id from n where id < 0";
    let pair = format!(
        "{{name: slow, key: id, source: {{connection: source, query: '{endless}'}}, target: {{connection: target, table: orders}}}}"
    );
    let daemon = site.configure(&[pair], "").start();
    browser.open(&daemon, "/pairs/slow");
    browser.wait_to_see("under way");
    browser.click(".progress button");
    browser.wait_to_see("Cancelled");
    daemon.assert_metrics(&[("runs_total outcome=cancelled", 1), ("runs_total", 1)]);
    assert_eq!(
        daemon.request("POST", "/api/v1/pairs/slow/cancel", &[]).0,
        409
    );
    browser.open(&restart(&site, daemon), "/pairs/slow");
    assert!(browser.text().contains("Cancelled") && !browser.text().contains("Failing"));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_refresh_keeps_the_focused_link_and_what_is_typed_even_when_the_session_ends() {
    let (site, browser) = (Site::new(), Chromium::start());
    let pairs = [
        pair("first", "orders", "where: id > 1"),
        pair("second", "orders", ""),
    ];
    let daemon = site
        .configure(&pairs, "api_token: hush")
        .start()
        .after_runs(2);
    let break_second = |id| {
        site.target
            .execute(&format!("delete from orders where id = {id}"));
        daemon.request(
            "POST",
            "/api/v1/pairs/second/run",
            &[("authorization", "Bearer hush")],
        );
    };
    browser.open(&daemon, "/");
    browser.sign_in("hush");
    browser.evaluate("document.querySelector('.pairs .name > a').focus()");
    break_second(1);
    browser.wait_to_see("1 of 2 pairs breaches");
    let names = "[document.querySelector('.pairs .name > a').text, document.activeElement.text]";
    assert_eq!(browser.evaluate(names), json!(["second", "first"]));

    browser.open(&daemon, "/pairs/second");
    browser.click("#rows .more summary");
    browser.fill("#accept", &[WHO_AND_WHY[0], WHO_AND_WHY[1], ("for", "1d")]);
    break_second(2);
    browser.wait_to_see("2 of 100 rows differ");
    browser.click("#accept [name=all_seen]");
    browser.wait_to_see("1 row accepted");

    // What is typed outlasts a search, and the button follows the list.
    break_second(3);
    browser.wait_to_see("2 of 100 rows differ");
    browser.click("#rows .more summary");
    browser.fill("#accept", &[WHO_AND_WHY[0], WHO_AND_WHY[1], ("for", "2d")]);
    for (key, seen) in [("77", "No difference matches"), ("3", "Accept all 1")] {
        browser.fill("#search", &[("key", key)]);
        browser.wait_to_see(seen);
    }
    browser.click("#accept [name=all_seen]");
    browser.wait_to_see("Accepted by on-call");
    daemon.assert_metrics(&[("accepted_rows", 2), ("different_rows", 1)]);

    browser.fill("#silence", &WHO_AND_WHY);
    browser.end_session();
    browser.sign_in("hush");
    assert_eq!(browser.value_of("#silence [name=reason]"), WHO_AND_WHY[1].1);
    browser.fill("#silence", &[("for", "2h")]);
    browser.freeze();
    browser.end_session();
    browser.click("#silence button");
    browser.sign_in("hush");
    assert_eq!(browser.value_of("#silence [name=for]"), "2h");
    daemon.assert_metrics(&[("silenced", 0)]);
}
