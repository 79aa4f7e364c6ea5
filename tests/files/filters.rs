//! Filters, windows and queries over files.

use chrono::{Duration, Utc};

use crate::site::Site;

const HEADER: &str = "id,Status,amount,paid,day";

fn orders() -> Site {
    let rows = "1,open,9.5,t,2024-01-05\n2,open,10.25,f,2024-02-01\n3,done,100,t,\n";
    let changed = "1,open,9.6,t,2024-01-05\n2,done,10.25,f,2024-02-01\n3,done,101,t,\n";
    Site::with(&[
        ("a.csv", &format!("{HEADER}\n{rows}")),
        ("b.csv", &format!("{HEADER}\n{changed}4,gone,1,f,\n")),
    ])
}

#[test]
fn untyped_text_takes_the_type_of_what_a_filter_compares_it_with() {
    let site = orders();
    let [one, two, three, four] = [
        "changed 1 amount",
        "changed 2 Status",
        "changed 3 amount",
        "extra 4",
    ];
    let cases: [(&str, &[&str]); 12] = [
        ("status = 'open'", &[one, two]),
        ("amount > 10", &[two, three]),
        ("amount between 9.55 and 10", &[one]),
        ("amount * 2 > 200.5", &[three]),
        ("id in (1, 4)", &[one, four]),
        ("id % 2 = 0", &[two, four]),
        ("not paid", &[two, four]),
        ("day >= date '2024-02-01'", &[two]),
        ("day < now() - interval '1 day'", &[one, two]),
        ("day is null -- undated", &[three, four]),
        ("lower(\"Status\") like 'g%'", &[four]),
        ("false", &[]),
    ];
    for (filter, found) in cases {
        println!("{filter}");
        site.diff("a", "b", &["--where", filter]).finds(found);
    }
    site.diff("a", "b", &["--target-where", "status <> 'done'"])
        .finds(&[one, "missing 2", "missing 3", four]);
}

#[test]
fn a_filter_reads_exponents_and_tells_long_integers_apart() {
    let site = Site::with(&[
        (
            "a.csv",
            "id,v\n9007199254740992,1e-30\n9007199254740993,-Infinity\n",
        ),
        ("b.csv", "id,v\n"),
    ]);
    site.diff("a", "b", &["--where", "v > 0"])
        .finds(&["missing 9007199254740992"]);
    site.diff("a", "b", &["--where", "id = 9007199254740993"])
        .finds(&["missing 9007199254740993"]);
}

#[test]
fn a_filter_that_does_not_fit_is_an_error() {
    let site = orders();
    for (filter, cause) in [
        ("colour = 1", "colour"),
        ("status > 1", "open"),
        ("id = 1 garbage", "garbage"),
        ("amount > id", "cast both"),
        ("id + 1", "true or false"),
    ] {
        site.diff("a", "b", &["--where", filter])
            .fails(&["the filter", cause]);
    }
}

#[test]
fn a_window_goes_by_the_key_and_finds_its_old_duplicates() {
    let ago = |minutes| (Utc::now() - Duration::minutes(minutes)).to_rfc3339();
    let (young, recent, old) = (ago(1), ago(120), ago(100_000));
    let source = format!("1,a,{young}\n2,a,{recent}\n3,a,{old}\n4,a,\n5,a,{recent}\n");
    let target = format!("1,b,{old}\n2,b,{old}\n3,b,{old}\n4,b,\n5,a,{recent}\n5,z,{old}\n");
    let site = Site::with(&[
        ("a.csv", &format!("id,v,at\n{source}")),
        ("b.csv", &format!("id,v,at\n{target}")),
    ]);
    let answer = site.diff(
        "a",
        "b",
        &["-t", "at", "--min-age", "1h", "--max-age", "1d"],
    );
    answer.finds(&["changed 2 at v", "changed 4 v", "extra 5"]);
    assert_eq!(answer.report()["rows"]["in_flight"], 1);
}

#[test]
fn a_query_joins_and_groups_the_tables_of_a_folder_and_only_reads() {
    let site = orders();
    site.write("totals.csv", "status,total\nopen,19.75\ndone,100.5\n");
    let check = |query: &str| {
        let config = format!(
            "connections: {{here: {{url: 'file://.'}}}}
pairs:
  - name: totals
    source: {{connection: here, query: \"{query}\"}}
    target: {{connection: here, table: totals}}
    key: [status]
    recheck: 0s"
        );
        site.write("rowdrift.yaml", config);
        site.run(&["check", "-c", "rowdrift.yaml", "--report", "-"])
    };
    let answer = check(
        "select a.status, sum(cast(a.amount as decimal(9, 2))) as total from a join b using (id) where a.id < 10 group by 1",
    );
    let rows = &answer.report()[0]["rows"];
    assert_eq!([&rows["unchanged"], &rows["changed"]], [1, 1], "{answer:?}");
    check("copy a to 'out.csv'").fails(&["one SELECT"]);
    assert!(!site.path("out.csv").exists());
}

#[test]
#[ignore = "needs scripts/test-tools python"]
fn every_algorithm_finds_the_same_rows_across_row_groups() {
    let site = Site::new();
    site.python(
        "
ids = list(range(60_000))
save('a.parquet', {'row_group_size': 10_000}, id=ids, v=[i % 7 for i in ids])
ids = [i for i in reversed(ids) if i != 9_999] + [70_000]
save('b.parquet', {'row_group_size': 7_000}, id=ids, v=[9 if i in (0, 59_999) else i % 7 for i in ids])",
    );
    let found = [
        "changed 0 v",
        "changed 59999 v",
        "missing 9999",
        "extra 70000",
    ];
    for algorithm in ["auto", "hashdiff", "joindiff"] {
        site.diff("a", "b", &["-a", algorithm]).finds(&found);
    }
    // The source's rows fail the filter, so they are looked up by key.
    site.diff("a", "b", &["--where", "v = 9"])
        .finds(&found[..2]);
}

#[test]
fn a_cast_that_drops_digits_is_not_optimized_away() {
    let site = Site::new();
    site.python(
        "
amount, seen = pa.array([Decimal('1.21')], pa.decimal128(9, 2)), [dt.datetime(2024, 1, 1, 0, 0, 0, 250000)]
save('a.parquet', id=[1], v=[0], amount=amount, seen=seen)
save('b.parquet', id=[1], v=[1], amount=amount, seen=seen)",
    );
    for filter in [
        "amount::int = 1",
        "try_cast(amount as bigint) <= 1",
        "amount::int in (1, 5, 7, 9)",
        "amount::decimal(5, 1) = 1.2::decimal(5, 1)",
        "seen::timestamp(0) = '2024-01-01 00:00:00'",
    ] {
        println!("{filter}");
        (site.diff("a", "b", &["--where", filter])).finds(&["changed 1 v"]);
    }
}
