//! `reconcile` on Spark gives the local report.

use crate::common::Ran;
use crate::hosts::spark::SHARED;
use crate::spark::site::Site;

/// Without samples, nothing that Spark settled is judged again here.
const COUNTS_ONLY: [&str; 2] = ["--samples", "0"];

fn agrees_under_tolerances(site: &Site, amounts: &[&str]) {
    let url = SHARED.url();
    site.agrees(&url, &["--samples", "5", "--report", "rows.csv"]);
    for amount in amounts {
        let tolerances = site
            .columns
            .iter()
            .map(|it| format!("--tolerance={it}={amount}"));
        let tolerances = Vec::from_iter(tolerances);
        let flags = Vec::from_iter(tolerances.iter().map(String::as_str).chain(COUNTS_ONLY));
        site.agrees(&url, &flags);
    }
}

#[test]
#[ignore = "needs scripts/test-tools python spark, and Java"]
fn ordinary_types_are_settled_on_the_cluster_and_no_row_comes_back() {
    let site = Site::new(&["plain"]);
    let report = site.agrees(&SHARED.url(), &COUNTS_ONLY);
    assert_eq!(report["outcome"], "different");
    assert_eq!(report["cost"]["rows_fetched"], 0);
    assert_eq!(report["cost"]["queries"], 3);
    let report = site.agrees(&SHARED.url(), &["--samples", "4"]);
    assert!(report["cost"]["rows_fetched"].as_u64().unwrap() <= 40);
    assert_eq!(report["cost"]["queries"], 6);
}

#[test]
#[ignore = "needs scripts/test-tools python spark, and Java"]
fn causes_are_found_in_the_rows_that_the_cluster_sends() {
    let report = Site::new(&["faulty"]).agrees(&SHARED.url(), &[]);
    let texts = [0, 1].map(|at| report["causes"][at]["text"].as_str().unwrap());
    assert!(texts[0].contains("multiplied by 100 in the target in 4,900 rows (from a sample)"));
    assert!(texts[1].starts_with("100 missing rows have id 1,201 to 1,300"));
}

#[test]
#[ignore = "needs scripts/test-tools python spark, and Java"]
fn numbers_of_different_types_agree_with_and_without_a_tolerance() {
    agrees_under_tolerances(&Site::new(&["numbers"]), &["0.01", "1%"]);
}

#[test]
#[ignore = "needs scripts/test-tools python spark, and Java"]
fn times_of_different_precision_agree_with_and_without_a_tolerance() {
    agrees_under_tolerances(&Site::new(&["times"]), &["2s", "0s"]);
}

/// Equality is written twice: in Rust, and in SQL for Spark, whose "same" is final.
#[test]
#[ignore = "needs scripts/test-tools python spark, and Java"]
fn random_values_and_their_neighbours_are_judged_as_they_are_here() {
    let seed = std::env::var("ROWDRIFT_TEST_SEED").unwrap_or("0".into());
    for (family, tolerance) in [("numbers", "0.01"), ("times", "2s")] {
        let site = Site::new(&["near_misses", &seed, family]);
        let rows = &site.agrees(&SHARED.url(), &COUNTS_ONLY)["rows"];
        assert!(rows["changed"].as_u64() > Some(30) && rows["unchanged"].as_u64() > Some(30));
        agrees_under_tolerances(&site, &[tolerance]);
    }
}

#[test]
#[ignore = "needs scripts/test-tools python spark, and Java"]
fn documents_uuids_and_columns_of_nothing_agree() {
    agrees_under_tolerances(&Site::new(&["others"]), &[]);
}

#[test]
#[ignore = "needs scripts/test-tools python spark, and Java"]
fn repeated_and_null_keys_pair_as_they_do_here() {
    let (site, url) = (Site::new(&["repeats", "1"]), SHARED.url());
    let plain = ["-k", "region,number", "-c", "amount,note"];
    let report = site.agrees(&url, &[&plain[..], &COUNTS_ONLY].concat());
    assert_eq!(report["cost"]["rows_fetched"], 0);
    assert!(report["notes"].to_string().contains("duplicate rows"));
    for flags in [
        &plain[..],
        &[
            &plain[..],
            &["--samples=2", "--where=note = 'x' and amount > 1"],
        ]
        .concat(),
        &[&plain[..], &["--tolerance=amount=1"]].concat(),
        &["-k", "region,number", "-c", "tags,note"],
        &["-k", "region,number", "-c", "share", "--samples=7"],
        &["-c", "region,number,amount"],
    ] {
        site.agrees(&url, &[flags, &["--report", "rows.csv"]].concat());
    }
}

#[test]
#[ignore = "needs scripts/test-tools python spark, and Java"]
fn partitions_evolved_schemas_and_filters_agree() {
    let (site, url) = (Site::new(&["folders"]), SHARED.url());
    let report = site.agrees(&url, &["-k", "day,shop,id"]);
    assert_eq!(report["rows"]["missing"], 2);
    let filters = [
        "--where=total = 2 or id = 3",
        "--source-where=shop <> '100%' -- closed",
    ];
    site.agrees(&url, &[&["-k", "day,shop,id"], &filters[..]].concat());
    site.agrees(&url, &["-k", "Total,id"]);
}

#[test]
#[ignore = "needs scripts/test-tools python spark, and Java"]
fn an_empty_dataset_agrees_and_equals_itself() {
    let (site, url) = (Site::new(&["empty"]), SHARED.url());
    assert_eq!(site.agrees(&url, &[])["rows"]["extra"], 2);
    for name in ["old", "new"] {
        Ran::of(&mut site.reconcile(&[name, name, "--engine", &url])).exits(0);
    }
}

#[test]
#[ignore = "needs scripts/test-tools python spark, and Java"]
fn what_only_the_cluster_can_notice_is_an_error() {
    let (site, url) = (Site::new(&["unfit"]), SHARED.url());
    for (arguments, cause) in [
        (["text", "plain", "-kid"], r#"key column "id" holds text"#),
        (["rotten", "rotten", "-kid"], "FAILED_READ_FILE"),
        (["_hidden", "plain", "-kid"], "has 1 rows here, and 0"),
        (["plain", "plain", "--where=nothing > 1"], "`nothing`"),
    ] {
        Ran::of(site.reconcile(&arguments).args(["--engine", &url])).fails_with(&[cause]);
    }
}

#[test]
#[ignore = "needs scripts/test-tools python spark, and Java"]
fn a_stored_column_counts_over_its_folders_name_if_that_is_asked() {
    let arguments = [
        "stored?partitions=files",
        "plain",
        "--engine",
        &SHARED.url(),
    ];
    Ran::of(&mut Site::new(&["unfit"]).reconcile(&arguments)).exits(0);
}
