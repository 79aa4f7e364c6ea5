//! Text files against typed columns: one notation for each column, found from its values.

use crate::common::{Engine, Scratch};
use crate::site::Site;

const NUMBERS: [&str; 4] = ["1234.5", "-5.25", "0", "1000000"];
const DATES: [&str; 4] = ["2024-01-15", "2024-02-01", "2024-01-02", "1999-12-31"];
const TIMES: [&str; 4] = [
    "2024-01-15 00:30:00",
    "2024-01-15 12:30:00",
    "2024-02-01 09:05:07",
    "2024-01-02 09:05:07",
];

/// A type, its values, and each notation of them.
const NOTATIONS: [(&str, [&str; 4], &[&str]); 4] = [
    (
        "decimal(12,2)",
        NUMBERS,
        &[
            "1,234.50|(5.25)|0.00|1,000,000.00",
            "1.234,50 €|-5,25 €|0,00 €|1.000.000,00 €",
            "$1,234.50|-$5.25| $-   |$1,000,000",
            "1'234.5|5.25-|+0|1.0E+06",
            "1\u{a0}234,5|−5,25|0|1\u{a0}000\u{a0}000",
        ],
    ),
    (
        "date",
        DATES,
        &[
            "15.01.2024|01.02.2024|02.01.2024|31.12.1999",
            "1/15/24|2/1/24|1/2/24|12/31/99",
            "15-Jan-2024|1-Feb-2024|2-Jan-2024|31-Dec-1999",
            "20240115|20240201|20240102|19991231",
            "45306|45323|45293|36525",
            "19737|19754|19724|10956",
        ],
    ),
    (
        "timestamp",
        TIMES,
        &[
            "1/15/2024 12:30 AM|1/15/2024 12:30 PM|2/1/2024 9:05:07 AM|1/2/2024 9:05:07 AM",
            "15.01.2024 00:30|15.01.2024 12:30|01.02.2024 09:05:07|02.01.2024 09:05:07",
            "45306.0208333333|45306.5208333333|45323.3785532407|45293.3785532407",
            "1705278600000|1705321800000|1706778307000|1704186307000",
        ],
    ),
    (
        "integer",
        ["1", "0", "7500", "-3"],
        &[
            "1.0|0.0|7500.0|-3.0",
            "yes|No|7,500|-3",
            "1|0|7 500|(3)",
            "1|0|7.500|-3",
        ],
    ),
];

fn table(declared: &str, values: &[&str]) -> Scratch {
    let rows = values
        .iter()
        .enumerate()
        .map(|(id, it)| format!("({id}, '{it}')"));
    let rows = Vec::from_iter(rows).join(",");
    Scratch::with(
        Engine::Sqlite,
        &format!(
            "create table t (id integer primary key, v {declared}); insert into t values {rows}"
        ),
    )
}

fn csv(cells: &[&str]) -> String {
    let rows = cells
        .iter()
        .enumerate()
        .map(|(id, it)| format!("{id},\"{it}\"\n"));
    format!("id,v\n{}", String::from_iter(rows))
}

#[test]
fn a_faithful_export_is_equal_and_any_one_changed_cell_is_found() {
    let (site, mut random) = (Site::new(), fastrand::Rng::with_seed(17));
    for (declared, values, notations) in NOTATIONS {
        let database = table(declared, &values.repeat(2));
        for notation in notations {
            let mut cells = Vec::from_iter(notation.split('|')).repeat(2);
            site.write("t.csv", csv(&cells));
            for key in ["id", "id,v"] {
                site.diff_with(database.url(), "t", "t.csv", &["-k", key])
                    .is_equal(8);
            }
            let at = random.usize(..8);
            cells[at] = cells[(at + random.usize(1..4)) % 8];
            site.write("t.csv", csv(&cells));
            for algorithm in ["stream", "hashdiff"] {
                let answer = site.diff_with(database.url(), "t", "t.csv", &["-a", algorithm]);
                answer.finds(&[&format!("changed {at} v")]);
            }
        }
    }
}

#[test]
fn a_cell_in_another_notation_or_currency_is_changed() {
    let site = Site::new();
    for (declared, values, cells) in [
        ("real", ["1.5", "2.5", "1.234"], ["1,5", "2,5", "1.234"]),
        ("real", ["1", "2", "3"], ["$1", "$2", "€3"]),
        ("real", ["1", "2", "3"], ["1", "2", "3 USD"]),
        ("integer", ["1", "2", "7"], ["1", "2", "007"]),
        ("real", ["1", "2", "0"], ["1", "2", "N"]),
        (
            "date",
            ["2024-01-15", "2024-01-16", "2024-02-03"],
            ["15/01/2024", "16/01/2024", "02/03/2024"],
        ),
        (
            "date",
            ["2024-01-15", "2024-01-16", "2024-01-17"],
            ["15/01/2024", "16/01/2024", "01/17/2024"],
        ),
    ] {
        site.write("t.csv", csv(&cells));
        site.diff_with(table(declared, &values).url(), "t", "t.csv", &[])
            .finds(&["changed 2 v"]);
    }
}

#[test]
fn two_notations_that_fit_and_disagree_are_an_error_that_names_the_parameter() {
    for (declared, value, cell, wrong, right) in [
        (
            "date",
            "2024-02-01",
            "01/02/2024",
            "dates=month-first",
            "dates=day-first",
        ),
        ("real", "1.234", "1,234", "decimal=point", "decimal=comma"),
        ("integer", "1000", "1.000", "decimal=point", "decimal=comma"),
    ] {
        let (site, database) = (
            Site::with(&[("t.csv", &csv(&[cell]))]),
            table(declared, &[value]),
        );
        let diff = |name: &str| site.diff_with(database.url(), "t", name, &[]);
        diff("t.csv").fails(&["target: column \"v\"", wrong, right]);
        diff(&format!("t.csv?{right}")).is_equal(1);
        diff(&format!("t.csv?{wrong}")).finds(&["changed 0 v"]);
    }
}

#[test]
fn a_value_far_down_the_column_settles_its_notation() {
    let (mut values, mut cells) = (vec!["2024-02-01"; 20_000], vec!["02/01/2024"; 20_000]);
    values.push("2024-02-13");
    cells.push("02/13/2024");
    let site = Site::with(&[("t.csv", &csv(&cells))]);
    site.diff_with(table("date", &values).url(), "t", "t.csv", &[])
        .is_equal(20_001);
}

#[test]
fn a_difference_in_spelling_alone_comes_with_its_setting() {
    let site = Site::with(&[
        ("a.csv", "id,ok,at,n,s\n1,t,2024-01-15 08:30:00,1.50,a\n"),
        (
            "b.csv",
            "id,ok,at,n,s\n1,true,2024-01-15T08:30:00.000,1.5,b\n",
        ),
        (
            "keys.csv",
            "id,ok,at,n,s\n1.0,t,2024-01-15 08:30:00,1.50,a\n",
        ),
        ("thousands.csv", &csv(&["1.234"])),
        ("nothing.csv", "id,v\n0,\n"),
    ]);
    let settings = "--normalize ok=number --normalize at=instant --normalize n=number";
    let said = format!("only the spelling differs in ok, at, n; add {settings}");
    site.diff("a", "b", &[]).notes(&said);
    let printed = site.run(&["reconcile", "a.csv", "b.csv"]).stdout;
    assert!(
        printed.starts_with("cause:   at is only spelt otherwise") && printed.contains(&said),
        "{printed}"
    );
    site.diff("a", "b", &Vec::from_iter(settings.split(' ')))
        .finds(&["changed 1 s"]);
    site.diff("a", "keys", &[]).notes("--normalize id=number");
    site.diff_with(table("real", &["1234"]).url(), "t", "thousands", &[])
        .notes("?decimal=comma");
    site.diff_with(table("text", &[""]).url(), "t", "nothing", &[])
        .notes("?empty=text");
}

#[test]
fn notations_are_found_between_two_files_too() {
    let site = Site::with(&[
        ("euros.csv", "id;v;at\n1;1,5 €;15.01.2024 10:00\n"),
        ("dollars.csv", "id,v,at\n1,$1.5,2024-01-15 10:00\n"),
        ("plain.csv", "id,v,at\n1,1.5,2024-01-15 09:00\n"),
        ("mixed.csv", "id;v;w\n0;1.234;2,5\n"),
    ]);
    let rules = ["--normalize=v=number", "--normalize=at=instant"];
    site.diff("euros", "dollars", &rules)
        .finds(&["changed 1 v"]);
    site.diff("euros", "dollars", &[])
        .notes("differs in at; add --normalize at=instant");
    site.diff(
        "euros",
        "plain",
        &[rules[0], "--source-timezone=Europe/Paris"],
    )
    .is_equal(1);
    assert!(
        !site
            .diff("euros", "dollars", &["--mask=v,at"])
            .stdout
            .contains("the spelling differs")
    );
    let table = Scratch::with(
        Engine::Sqlite,
        "create table t (id integer, v real, w real)",
    );
    site.diff_with(table.url(), "t", "mixed", &[])
        .fails(&["\"v\"", "decimal=comma"]);
}

#[test]
fn leading_zeros_do_not_count_in_a_partitions_name() {
    let site = Site::with(&[
        ("padded/month=01/0.csv", "id\n1\n"),
        ("plain/month=1/0.csv", "id\n1\n"),
        ("other/month=10/0.csv", "id\n1\n"),
    ]);
    site.diff("padded", "plain", &["-k", "month"]).is_equal(1);
    site.diff("padded", "other", &[])
        .finds(&["changed 1 month"]);
    for (declared, found) in [("integer", &[][..]), ("text", &["changed 1 month"])] {
        let table = format!(
            "create table t (id integer primary key, month {declared}); insert into t values (1, 1)"
        );
        site.diff_with(
            Scratch::with(Engine::Sqlite, &table).url(),
            "t",
            "padded",
            &[],
        )
        .finds(found);
    }
}

#[test]
#[ignore = "needs MySQL or MariaDB"]
fn an_export_of_zerofill_and_of_bits_is_equal() {
    let table = "create table t (id int(4) zerofill primary key, b bit(4)); insert into t values (1, 10), (2, 10), (3, 2)";
    let site = Site::with(&[("t.csv", "id,b\n0001,1010\n0002,10\n0003,0011\n")]);
    site.diff_with(Scratch::with(Engine::Mysql, table).url(), "t", "t", &[])
        .finds(&["changed 3 b"]);
}

#[test]
fn json_numbers_are_decimals_and_a_mixed_key_keeps_its_kinds() {
    let site = Site::with(&[
        ("plain.csv", "id,v\n1,1.50\n2,2.00\n"),
        (
            "numbers.jsonl",
            "{\"id\":1,\"v\":1.5}\n{\"id\":2,\"v\":2}\n",
        ),
        (
            "strings.jsonl",
            "{\"id\":1,\"v\":\"1.5\"}\n{\"id\":2,\"v\":\"2\"}\n",
        ),
        (
            "mixed.jsonl",
            "{\"id\":1,\"v\":\"1.5\"}\n{\"id\":2,\"v\":2}\n",
        ),
    ]);
    site.diff("plain", "numbers", &[]).is_equal(2);
    site.diff("strings", "mixed", &[]).finds(&["changed 2 v"]);
    site.run(&["reconcile", "strings.jsonl", "mixed.jsonl", "--json"])
        .finds(&["changed 2 v"]);
}
