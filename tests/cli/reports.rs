//! `--report`, in each format.

use serde_json::json;

use crate::common::{Engine, assert_holds};
use crate::fixture::{ORDERS, Shop};

#[test]
fn the_json_report_has_its_documented_shape() {
    let flags = ["--report", "-", "-c", "amount", "-a", "stream"];
    let mut report = Shop::damaged().diff(&flags).exits(1).json();
    let cost = report.as_object_mut().unwrap().remove("cost").unwrap();
    let differences = report["differences"].as_array_mut().unwrap();
    differences.sort_by_key(|row| row["key"].to_string());
    let expected = json!({
        "format": 1,
        "outcome": "different",
        "key": ["id"],
        "rows": {"source": 4, "target": 4, "unchanged": 2, "changed": 1, "missing": 1, "extra": 1, "in_flight": 0, "unverified": 0},
        "difference_ratio": 0.6,
        "causes": [],
        "unexplained_rows": 3,
        "columns": [{"name": "amount", "matching": 2, "mismatching": 1}],
        "absent_columns": [],
        "window": {"min_age_cutoff": null, "max_age_cutoff": null},
        "differences": [
            {"kind": "changed", "key": ["1"], "columns": ["amount"], "source": {"amount": "1.5"}, "target": {"amount": "2"}},
            {"kind": "missing", "key": ["3"], "source": {"amount": "30"}},
            {"kind": "extra", "key": ["5"], "target": {"amount": "50"}}
        ],
        "truncated": false,
        "notes": []
    });
    assert_eq!(report, expected);
    assert_eq!(cost["algorithm"], "stream");
    for figure in ["seconds", "queries", "rows_fetched", "bytes_fetched"] {
        assert!(cost[figure].as_f64().unwrap() > 0.0, "{cost}");
    }
}

#[test]
fn samples_limit_the_json_report_but_not_csv_or_stdout() {
    let shop = Shop::ruined();
    let ran = shop.diff(&[
        "--report=r.json",
        "--report=r.csv",
        "--report=r.md",
        "--samples=7",
    ]);
    assert_eq!(ran.exits(1).stdout.lines().count(), 40_000);
    assert_eq!(shop.read("r.csv").lines().count(), 20_001);
    assert_holds(&shop.read("r.md"), &["the first 7 of 20,000"]);
    let report: serde_json::Value = serde_json::from_str(&shop.read("r.json")).unwrap();
    assert_eq!(report["differences"].as_array().unwrap().len(), 7);
    assert_eq!(report["truncated"], true);
    assert_eq!(report["rows"]["changed"], 20_000);
}

#[test]
fn csv_has_a_line_for_each_differing_row() {
    let shop = Shop::damaged();
    shop.diff(&["--report", "r.CSV", "--ignore", "updated_at"])
        .exits(1);
    let text = shop.read("r.CSV");
    let mut lines = Vec::from_iter(text.lines());
    lines[1..].sort_unstable();
    assert_eq!(
        lines,
        [
            "kind,id,columns,source.status,target.status,source.amount,target.amount",
            "changed,1,amount,paid,paid,1.5,2",
            "extra,5,,,new,,50",
            "missing,3,,NULL,,30,",
        ]
    );
}

#[test]
fn csv_is_a_header_alone_only_for_equal_tables() {
    let header = "kind,id,columns,source.status,target.status\n";
    let shop = Shop::equal();
    let flags = ["--report", "r.csv", "-c", "status"];
    shop.diff(&flags).exits(0);
    assert_eq!(shop.read("r.csv"), header);

    let shop = Shop::new(Engine::Sqlite, ORDERS, "alter table orders drop amount");
    shop.diff(&[&flags[..], &["-c", "amount"]].concat())
        .exits(1);
    assert_eq!(shop.read("r.csv"), format!("{header}absent,,amount,,\n"));
}

#[test]
fn text_in_csv_never_becomes_a_formula() {
    let both = r#"create table orders ("=key" text primary key, "+note" text); insert into orders values ('@a', '-5')"#;
    let shop = Shop::new(
        Engine::Sqlite,
        both,
        r#"update orders set "+note" = '=1+1,"x"'"#,
    );
    shop.diff(&["--report", "r.csv"]).exits(1);
    assert_eq!(
        shop.read("r.csv"),
        "kind,'=key,columns,source.+note,target.+note\nchanged,'@a,'+note,-5,\"'=1+1,\"\"x\"\"\"\n"
    );
}

#[test]
fn markdown_and_html_show_the_verdict_and_the_values() {
    let shop = Shop::damaged();
    shop.diff(&["--report", "r.md", "--report", "r.html"])
        .exits(1);
    let headline = "Different: 3 of 5 rows (60%)";
    let row = "| changed | 1 | amount | 1.5 | 2 |";
    assert_holds(
        &shop.read("r.md"),
        &[headline, row, "| amount | 1 | 33.3% |"],
    );
    let cell = r#"<code class="source">1.5</code>"#;
    assert_holds(&shop.read("r.html"), &[headline, cell]);
}

#[test]
fn text_in_markdown_and_html_stays_text() {
    let shop = Shop::with_note("<b>|*a*\n[l](u) &amp;");
    shop.diff(&["--report", "r.md", "--report", "r.html"])
        .exits(1);
    let markdown = r"| x | &lt;b&gt;\|\*a\*\\n\[l\](u) &amp;amp; |";
    assert_holds(&shop.read("r.md"), &[markdown]);
    assert_holds(
        &shop.read("r.html"),
        &[r">&lt;b&gt;|*a*\n[l](u) &amp;amp;<"],
    );
}

#[test]
fn a_failed_run_leaves_no_report_old_or_new() {
    let shop = Shop::equal();
    let outputs = ["--report=r.json", "--report=r.csv", "--repair-sql=r.sql"];
    for failure in ["--where=nonesuch", "--max-age=1d", "--conf=gone.toml"] {
        shop.diff(&outputs).exits(0);
        assert_eq!(shop.files().len(), 3);
        shop.diff(&[&outputs[..], &[failure]].concat()).exits(2);
        assert!(shop.files().is_empty(), "{failure}: {:?}", shop.files());
    }
}

#[test]
fn a_report_that_cannot_be_written_fails_before_any_row() {
    (Shop::damaged().diff(&["--report", "gone/r.json"])).fails_with(&["cannot write gone/r.json"]);
}

#[test]
#[cfg(unix)]
fn a_report_is_written_through_a_link() {
    let shop = Shop::equal();
    shop.write("real.json", "old");
    std::os::unix::fs::symlink("real.json", shop.path("link.json")).unwrap();
    shop.diff(&["--report", "link.json"]).exits(0);
    assert!(shop.path("link.json").is_symlink());
    assert_holds(&shop.read("real.json"), &[r#""outcome": "equal""#]);
}
