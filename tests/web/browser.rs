//! The pages as a person uses them.

use serde_json::{Value, json};

use crate::chromium::Chromium;
use crate::common::{Engine, Scratch};
use crate::support::*;
use crate::{ODD_NAME, ODD_PATH, odd_pair};

const MARKUP: &str =
    r#""></code><img class=planted src=x onerror=alert(1)><script class=planted>alert(1)</script>"#;
const COLUMN: &str = "<u class=planted>";
const NO_COMPLAINT: [Value; 0] = [];

/// Markup in a key, a column's name and a value, and text that is too long or would turn the line around.
fn site_with_hostile_rows() -> Site {
    let table = format!(r#"create table notes (id text primary key, "{COLUMN}" text)"#);
    let site = Site::of(
        Scratch::with(Engine::Sqlite, &table),
        Scratch::with(Engine::Sqlite, &table),
    );
    site.source.execute(&format!(
        "insert into notes values ('{MARKUP}', '{MARKUP}'), ('long', '{}'), ('blank', '')",
        "w".repeat(900)
    ));
    site.target.execute(&format!(
        "insert into notes values ('{MARKUP}', 'txt.\u{202e}exe'), ('blank', null), ('deleted{MARKUP}', '&lt;')"
    ));
    site
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn hostile_text_stays_text_and_fits_every_screen_in_light_and_dark() {
    let site = site_with_hostile_rows();
    let pairs = [
        odd_pair(
            "notes",
            &format!("keep_values: true, labels: {{team: '{MARKUP}'}}"),
        ),
        pair("failing", &format!("'{COLUMN}'"), ""),
    ];
    let daemon = site.configure(&pairs, "").start().after_runs(2);
    let browser = Chromium::start();
    browser.open(&daemon, "/");
    assert_contains(&browser.text(), &[ODD_NAME, COLUMN]);
    browser.click(".pairs a");
    browser.wait_to_see("Differing columns");
    let keys = [format!("id={MARKUP}"), format!("id=deleted{MARKUP}")];
    assert_contains(
        &browser.text(),
        &[
            ODD_NAME,
            &keys[0],
            &keys[1],
            COLUMN,
            r"txt.\u{202e}exe",
            "&lt;",
            "NULL",
        ],
    );

    let mut backgrounds = Vec::new();
    for (width, scheme) in [(1280, "light"), (360, "dark")] {
        browser.emulate(width, scheme);
        for path in [
            "/",
            &format!("/pairs/{ODD_PATH}"),
            "/pairs/failing",
            "/?q=%22%3E%3Cp%20class=planted%3E",
        ] {
            browser.open(&daemon, path);
            let look = "[document.querySelectorAll('.planted').length, document.documentElement.scrollWidth]";
            let seen: [u32; 2] = serde_json::from_value(browser.evaluate(look)).unwrap();
            assert!(
                seen[0] == 0 && seen[1] <= width,
                "{path} at {width}: {seen:?}"
            );
        }
        backgrounds.push(browser.evaluate("getComputedStyle(document.body).backgroundColor"));
    }
    assert_ne!(backgrounds[0], backgrounds[1]);
    assert_eq!(browser.complaints(), NO_COMPLAINT);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_person_signs_in_asks_for_a_run_sees_its_result_arrive_and_signs_out() {
    let site = Site::new();
    let daemon = site
        .configure(&[odd_pair("orders", "")], "api_token: hush-hush")
        .start()
        .after_runs(1);
    let (browser, path) = (Chromium::start(), format!("/pairs/{ODD_PATH}"));
    browser.open(&daemon, &path);
    for (token, answer) in [
        ("guess", "That is not the token"),
        ("hush-hush", "Within SLO"),
    ] {
        browser.type_into("#token", token);
        browser.click("button");
        browser.wait_to_see(answer);
    }
    let url = format!("http://{}{path}", daemon.address);
    assert_eq!(
        browser.evaluate("[location.href, document.cookie]"),
        json!([url, ""])
    );
    browser.complaints();

    site.target
        .execute("update orders set amount = 0 where id <= 25");
    browser.click(".actions .primary");
    browser.wait_to_see("25 of 100 rows differ");
    assert_eq!(browser.evaluate("location.href"), url);
    assert_eq!(
        browser.evaluate("document.querySelectorAll('.chart .series, .chart .limit').length"),
        2
    );
    // While a run lasts, its notice can move the link.
    wait_until("the run to end", || {
        browser.evaluate("document.getElementById('page').dataset.refresh") == "5"
    });
    browser.click("#rows .pager a");
    browser.wait_to_see("21–25 of 25");
    assert_eq!(browser.complaints(), NO_COMPLAINT);

    browser.click("button.link");
    browser.wait_to_see("Enter the api_token");
    assert!(!daemon.log().contains("hush"));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn an_open_overview_filters_as_one_types_keeps_up_and_says_when_the_daemon_is_gone() {
    let site = Site::new();
    let pairs = [pair("apples", "orders", ""), pair("pears", "orders", "")];
    let daemon = site.configure(&pairs, "").start().after_runs(2);
    let browser = Chromium::start();
    browser.open(&daemon, "/");
    assert_contains(
        &browser.text(),
        &["All 2 pairs are within their SLO", "apples"],
    );
    browser.type_into("#search input", "pea");
    wait_until("the filter", || !browser.text().contains("apples"));

    site.target.execute("delete from orders where id = 1");
    daemon.run("pears", "scheduled");
    browser.wait_to_see("1 of 2 pairs breaches its SLO");
    assert_eq!(browser.evaluate("document.activeElement.value"), "pea");
    assert_eq!(browser.complaints(), NO_COMPLAINT);

    assert!(!browser.text().contains("does not answer"));
    daemon.stop();
    browser.wait_to_see("The daemon does not answer");
}
