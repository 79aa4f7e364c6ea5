//! One report for all tables, in each format.

use std::process::Command;

use serde_json::{Value, json};

use super::{each, three};
use crate::common::{Ran, assert_holds};
use crate::fixture::Shop;

const ALL_FORMATS: &str = "--report r.json --report r.html --report r.md --report r.xml";

fn damaged() -> Shop {
    let shop = three("drop table coupons; update orders set note = '<b>|&\u{1b}\u{ffff}'");
    shop.source
        .execute("create index by_note on orders (note); create table tmp_1 (id int)");
    shop
}

/// Each case as `class/name/result`, by an XML parser that is not ours.
fn junit_cases(shop: &Shop) -> Vec<String> {
    let script = "import sys, xml.etree.ElementTree as x
for c in x.parse(sys.argv[1]).iter('testcase'): print(c.get('classname'), c.get('name'), c[0].tag, sep='/')";
    let parsed = Ran::of(
        Command::new("python3")
            .args(["-c", script])
            .arg(shop.path("r.xml")),
    );
    parsed.exits(0).stdout.lines().map(str::to_owned).collect()
}

#[test]
fn each_format_has_the_verdict_the_findings_the_settings_and_the_time() {
    let shop = damaged();
    shop.all(&format!(
        "--cutover --exclude tmp_% --ignore secret {ALL_FORMATS}"
    ))
    .exits(1);
    let report: Value = serde_json::from_str(&shop.read("r.json")).unwrap();
    let verdict = "No go: 1 table is missing, 1 table differs";
    assert_eq!(
        [&report["format"], &report["outcome"], &report["verdict"]],
        [&json!(1), &json!("different"), &json!(verdict)]
    );
    assert_eq!(each(&report["tables"], "table"), ["orders", "invoice_line"]);
    assert_eq!(
        report["not_compared"],
        json!([
            {"table": "invoice_line", "column": "secret", "reason": "left out by a setting", "excluded": true},
            {"table": "tmp_1", "column": null, "reason": "excluded by tmp_%", "excluded": true},
        ])
    );
    assert_eq!(
        report["structure"],
        json!([{"table": "orders", "kind": "index", "text": "the target lacks the index on (note)", "counts": false, "waived": false}])
    );
    let started = report["started"].as_str().unwrap();
    for file in ["r.html", "r.md", "r.xml"] {
        let text = shop.read(file);
        assert_holds(
            &text,
            &[
                verdict,
                started,
                "coupons",
                "excluded by tmp",
                "the column secret",
                "index on (note)",
                "&lt;b&gt;",
            ],
        );
        assert!(!text.contains("<b>") && !text.contains('\u{1b}'), "{text}");
    }
    let cases = junit_cases(&shop);
    assert_eq!(
        cases[..2],
        ["tables/coupons/failure", "tables/orders/failure"]
    );
    assert!(
        cases[2..5].iter().all(|it| it.ends_with("/skipped")),
        "{cases:?}"
    );
    assert_eq!(cases[5..], ["tables/invoice_line/system-out"]);
}

#[test]
fn check_writes_them_too_and_its_json_stays_a_list() {
    let shop = damaged();
    let yaml = "databases: [{name: shop, source: {connection: source}, target: {connection: target}, recheck: 0s, exclude: tmp_1,
        slo: {max_difference: 100%}}]";
    shop.check(yaml, ALL_FORMATS).exits(1);
    assert!(shop.read("r.json").starts_with("[\n"));
    assert_holds(
        &shop.read("r.md"),
        &[
            "# Breached: 1 table is missing\n",
            "| ok | shop.orders | 1 changed",
        ],
    );
    assert_eq!(
        junit_cases(&shop)
            .iter()
            .filter(|it| it.ends_with("/failure"))
            .count(),
        1
    );
}

#[test]
fn one_table_is_a_single_case() {
    let shop = Shop::damaged();
    shop.diff(&["--report", "r.xml"]).exits(1);
    assert_eq!(junit_cases(&shop), ["tables/orders/failure"]);
}
