//! Deciding on held writes in a browser.

use crate::chromium::Chromium;
use crate::common::{Engine, Scratch};
use crate::fixture::{Catalog, Lake};
use crate::support::{Daemon, assert_contains};

const WHO_AND_WHY: [(&str, &str); 2] = [("by", "on-call"), ("reason", "a replay")];

fn open(lake: &Lake, browser: &Chromium, audit: &str) -> Daemon {
    let daemon = Daemon::start(&lake.path("rowdrift.yaml"));
    daemon.wait_for("leader", 1);
    browser.open(&daemon, &format!("/audits/{audit}"));
    browser.sign_in("hush");
    daemon
}

/// On the oldest hold, in a tab that no longer keeps up.
fn press(browser: &Chromium, action: &str) {
    browser.freeze();
    browser.fill("#holds form", &WHO_AND_WHY);
    browser.click(&format!("#holds [data-key={action}]"));
}

fn offered(browser: &Chromium) -> String {
    let keys = "[...document.querySelectorAll('#holds form')].map(it => [...it.querySelectorAll('[data-key]')].map(it => it.dataset.key).join(' ')).join(', ')";
    browser.evaluate(keys).as_str().unwrap().to_owned()
}

fn assert_holds_are_decided_on(state: &str) {
    let (lake, browser) = (Lake::new(Catalog::Sqlite, ""), Chromium::start());
    lake.configure(
        "{unique: id}, {command: [test, '!', -e, closed]}",
        "",
        &format!("api_token: hush\n{state}"),
    );
    lake.py("t.refer('branch', 'fill'), t.append(plays([1]), branch='fill')");
    lake.py("[t.append(plays(ids), wap=name) for name, ids in dict(grows=[1, 4], late=[2], junk=[3], gated=[9]).items()]");
    lake.wap("audit plays --branch fill --publish", 1, &[]);
    for id in ["grows", "late", "junk"] {
        lake.publish(id, 1, &[]);
    }
    lake.touch("closed");
    lake.publish("gated", 1, &[]);
    std::fs::remove_file(lake.path("closed")).unwrap();
    lake.py("t.append(plays([4]))");

    let daemon = open(&lake, &browser, "plays");
    press(&browser, "approve");
    browser.wait_to_see("That was refused");
    assert!(offered(&browser).starts_with("discard, approve check discard"));
    press(&browser, "discard");
    browser.wait_to_see("is discarded");
    press(&browser, "approve");
    browser.wait_to_see("held again");
    assert_contains(&browser.text(), &["2 keys repeat"]);
    assert_eq!(browser.value_of("#holds [name=reason]"), "a replay");
    browser.click("#holds .primary");
    browser.wait_to_see("grows is published");

    browser.freeze();
    lake.wap(
        "approve plays --id late --by another --reason first",
        0,
        &[],
    );
    let before = lake.outcomes();
    press(&browser, "approve");
    browser.wait_to_see("already published by another");
    assert_eq!(lake.outcomes(), before);
    press(&browser, "discard");
    browser.wait_to_see("junk is discarded");
    browser.click("#holds [data-key=check]");
    browser.wait_to_see("gated is published");
    daemon.stop();

    browser.end_session();
    let _daemon = open(&lake, &browser, "plays");
    assert_contains(&browser.text(), &["Nothing held", "a replay", "discarded"]);
    lake.assert_ids(&[1, 1, 2, 2, 3, 4, 4, 9]);
}

#[test]
#[ignore = "needs PyIceberg, Chromium and chromedriver"]
fn held_writes_are_approved_discarded_and_checked_again() {
    assert_holds_are_decided_on("");
}

#[test]
#[ignore = "needs PyIceberg, Chromium, chromedriver and PostgreSQL"]
fn so_they_are_with_the_state_in_postgres() {
    let state = Scratch::new(Engine::Postgres);
    assert_holds_are_decided_on(&format!("state: {}", state.url()));
}

#[test]
#[ignore = "needs PyIceberg, Chromium and chromedriver"]
fn a_table_whose_partner_was_discarded_is_published_only_over_a_warning() {
    let (lake, browser) = (Lake::new(Catalog::Sqlite, ""), Chromium::start());
    let other = format!("{}_too", lake.table);
    lake.configure("{unique: id}", "", "api_token: hush");
    let yaml = std::fs::read_to_string(lake.path("rowdrift.yaml")).unwrap();
    let audit = format!(
        "audits:\n- {{name: other, table: {{connection: lake, table: {other}}}, checks: [{{unique: id}}]}}\n"
    );
    std::fs::write(
        lake.path("rowdrift.yaml"),
        yaml.replace("audits:\n", &audit),
    )
    .unwrap();
    lake.py("t.append(plays([1]), wap='w')");
    lake.py_on(
        &other,
        "t.create(), t.append(plays([1])), t.append(plays([2]), wap='w')",
    );
    lake.wap("audit plays other --id w --publish", 1, &[]);

    let _daemon = open(&lake, &browser, "other");
    assert_eq!(offered(&browser), "check discard");
    lake.wap(
        "discard plays --id w",
        0,
        &["other: id w held", "would be published alone"],
    );
    browser.wait_to_see("would be published alone");
    for _ in 0..2 {
        lake.wap(
            "audit other --id w --publish",
            1,
            &["would be published alone"],
        );
    }
    press(&browser, "approve");
    browser.wait_to_see("w is published");
    assert_eq!(lake.py_on(&other, "t.ids()"), serde_json::json!([1, 2]));
}

#[test]
#[ignore = "needs PyIceberg, Chromium and chromedriver"]
fn every_hold_can_be_reached_and_its_rows_fit_a_phone() {
    let (lake, browser) = (Lake::new(Catalog::Sqlite, ""), Chromium::start());
    lake.configure(
        "{sql: 'select * from added'}",
        "auto_publish: {schedule: every 1d}",
        "api_token: hush",
    );
    lake.py("[t.append(plays([n], 'x' * 90), wap=f's{n}') for n in range(21)]");
    browser.emulate(360, "dark");
    open(&lake, &browser, "plays").wait_for("wap_held_writes", 21);
    browser.end_session();
    let _daemon = open(&lake, &browser, "plays");
    browser.click("#holds .pager a");
    browser.wait_to_see("Held: id s20");
    let edge = "Math.max(...[...document.querySelectorAll('td')].map(it => it.getBoundingClientRect().right))";
    assert!(browser.evaluate(edge).as_f64().unwrap() <= 360.0);
}

#[test]
#[ignore = "needs PyIceberg, Chromium and chromedriver"]
fn a_stale_tab_discards_no_rows_that_it_did_not_show_and_a_dropped_table_offers_only_that() {
    let (lake, browser) = (Lake::new(Catalog::Sqlite, ""), Chromium::start());
    lake.configure("{unique: id}", "", "api_token: hush");
    lake.py("t.refer('branch', 'fill'), t.append(plays([1]), branch='fill')");
    lake.wap("audit plays --branch fill", 1, &[]);
    let _daemon = open(&lake, &browser, "plays");
    lake.py("t.append(plays([8]), branch='fill')");
    press(&browser, "discard");
    browser.wait_to_see("That was refused");
    assert_eq!(offered(&browser), "check discard");
    assert!(lake.refs().contains(&"fill".to_owned()));

    lake.py("t.catalog.drop_table(t.name)");
    press(&browser, "check");
    browser.wait_to_see("no longer in the catalog");
    assert_eq!(offered(&browser), "discard");
    press(&browser, "discard");
    browser.wait_to_see("Nothing held");
}
