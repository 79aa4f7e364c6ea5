//! Expressions, rules, change logs and masks on files, where `diff` and `reconcile` must agree.

use crate::site::{Answer, Site};

fn both(
    site: &Site,
    source: &str,
    target: &str,
    more: &[&str],
    check: impl Fn(&Answer) -> &Answer,
) {
    for algorithm in ["stream", "hashdiff"] {
        check(&site.diff(
            source,
            target,
            &[more, &["-a", algorithm, "--recheck", "1ms"]].concat(),
        ));
    }
    check(&site.run(&[&["reconcile", source, target, "--json"], more].concat()));
}

#[test]
fn a_log_in_files_is_ranked_by_number_and_then_filtered() {
    let site = Site::with(&[
        ("table.csv", "id,v\n1,b\n3,c\n4,d\n5,e\n"),
        (
            "log/0.csv",
            "id,v,op,seq,got\n1,b,u,10,1\n2,x,c,1,2\n3,c,c,2,3\n4,d,c,3,4\n5,e,c,4,5\n",
        ),
        (
            "log/1.csv",
            "id,v,op,seq,got\n1,a,c,9,6\n2,,d,5,7\n3,x,u,6,8\n4,d,c,3,9\n5,x,c,4,10\n",
        ),
    ]);
    let flags = ["--target-latest-by", "seq", "--target-where", "op <> 'd'"];
    both(&site, "table.csv", "log", &flags, |it| {
        it.finds(&["changed 3 v", "extra 5"])
    });
}

#[test]
fn text_that_may_not_sort_as_it_was_written_orders_no_log() {
    for (older, newer, is_ordered) in [
        ("2024-01-01T10:00:00Z", "2024-01-01 10:00:00.5", true),
        ("bin.000009", "bin.000010", true),
        ("00000009", "0000000A", true),
        ("", "9", true),
        ("9.5", "10", true),
        ("0009", "10", true),
        ("2024-01-01T10:00:00Z", "1800000000", false),
        ("31.12.2023", "15.01.2024", false),
        ("0/FFFFFF", "1/000028", false),
        ("NULL", "1", false),
    ] {
        let log = format!("id,v,seq\n1,new,{newer}\n1,old,{older}\n");
        let site = Site::with(&[("a.csv", "id,v\n1,old\n"), ("b.csv", &log)]);
        both(
            &site,
            "a.csv",
            "b.csv",
            &["--target-latest-by=seq"],
            |it| match is_ordered {
                true => it.finds(&["changed 1 v"]),
                false => it.fails(&["\"seq\" holds values that may not sort"]),
            },
        );
    }
}

#[test]
fn an_engines_error_does_not_quote_a_masked_value() {
    let site = Site::with(&[("a.csv", "id,s\n1,secret\n")]);
    let flags = ["--mask=s", "--source-expression=s=cast(s as int)"];
    both(&site, "a.csv", "a.csv", &flags, |it| {
        assert!(!it.stderr.contains("secret"), "{it:?}");
        it.fails(&["without the mask"])
    });
}

#[test]
fn an_expression_stands_in_for_a_column_of_a_file() {
    let site = Site::with(&[
        ("a.csv", "id,email\n1,a\n2,b\n3,gone\n"),
        (
            "b.csv",
            "id,email\n101,0cc175b9c0f1b6a831c399e269772661\n102,b\n",
        ),
    ]);
    let flags = [
        "--source-expression=email=md5(email)",
        "--source-where=email <> 'gone'",
        "--target-expression=id=cast(id as int) - 100",
    ];
    both(&site, "a.csv", "b.csv", &flags, |it| {
        it.finds(&["changed 2 email"])
    });
}

#[test]
fn rules_hold_in_keys_and_values() {
    let site = Site::with(&[
        ("a.csv", "id,v\n Ann,\"\"\nbob,\" \"\nCy,x\n"),
        ("b.csv", "id,v\nann,\nBOB ,\ncy,\n"),
    ]);
    let flags = ["--normalize=%=trim,lower", "--normalize=v=empty_as_null"];
    both(&site, "a.csv", "b.csv", &flags, |it| {
        it.finds(&["changed cy v"])
    });
}

#[test]
#[ignore = "needs Python with PyArrow"]
fn counts_lengths_of_time_and_nested_times_meet_in_parquet() {
    let site = Site::new();
    site.python(
        "t = [dt.datetime(2024, 1, day, 1, 2, 3, 456789) for day in (1, 2, 3)]
ms = [int((it - dt.datetime(1970, 1, 1)) / dt.timedelta(milliseconds=1)) for it in t]
save('a.parquet', id=[1, 2, 3], at=t, took=[dt.timedelta(hours=26)] * 3, all=[[it] for it in t], f=pa.array([[0.1]] * 3, pa.list_(pa.float32())))
save('b.parquet', id=[1, 2, 3], at=[ms[0], ms[1] // 1000, ms[2]], took=['P1DT2H', 'PT26H', 'P1M'], all=[[ms[0]], [ms[1]], [ms[1]]], f=[[0.10000000149011612], [0.1], [0.100000001]])",
    );
    both(&site, "a.parquet", "b.parquet", &[], |it| {
        it.finds(&["changed 2 at", "changed 3 took all f"])
    });
}

#[test]
fn a_masked_value_is_in_no_output_of_reconcile() {
    let site = Site::with(&[
        ("a.csv", "id,pay\n1,70001\n2,70002\n"),
        ("b.csv", "id,pay\n1,77001\n3,70003\n"),
    ]);
    for key in ["id", "id,pay"] {
        let reports = ["r.csv", "r.html", "r.json", "r.md"];
        let mut args = vec!["reconcile", "a.csv", "b.csv", "--mask", "pay", "-k", key];
        args.extend(reports.iter().flat_map(|it| ["--report", it]));
        let answer = site.run(&args);
        assert_eq!(answer.status, 1, "{answer:?}");
        let written = reports.map(|it| String::from_utf8(site.read(it)).unwrap());
        for text in written.iter().chain([&answer.stdout]) {
            assert!(text.replace('\\', "").contains("***"), "{text}");
            assert!(
                ["70001", "77001", "70002", "70003", "7000\""]
                    .iter()
                    .all(|it| !text.contains(it)),
                "{text}"
            );
        }
    }
}
