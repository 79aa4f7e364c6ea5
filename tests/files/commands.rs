//! Files in the commands and options that were made for databases.

use crate::common::{Engine, Scratch};
use crate::site::Site;

const ORDERS: &str = "id,v\n1,a\n2,b\n";

#[test]
fn init_pairs_a_database_with_a_folder_and_its_file_passes_validate_and_check() {
    let database = Scratch::with(
        Engine::Sqlite,
        "create table orders (id integer primary key, v text); insert into orders values (1, 'a'), (2, 'b');
         create table users (id integer primary key); insert into users values (1)",
    );
    let site = Site::with(&[("out/orders.csv", ORDERS), ("out/users/0.csv", "id\n1\n")]);
    let proposed = site.run(&["init", database.url(), "file://out"]);
    assert_eq!(proposed.status, 0, "{proposed:?}");
    site.write("elsewhere/rowdrift.yaml", proposed.stdout);
    let run = |args: &[&str]| site.run(&[args, &["-c", "elsewhere/rowdrift.yaml"]].concat());
    for args in [&["validate", "--connect"][..], &["check"]] {
        let answer = run(args);
        assert_eq!(answer.status, 0, "{answer:?}");
    }
    site.write("out/users/1.csv", "id\n2\n");
    assert_eq!(run(&["check", "--recheck", "0s"]).status, 1);
    std::fs::remove_file(site.path("out/orders.csv")).unwrap();
    let answer = run(&["validate", "--connect"]);
    let warning = "orders: the target lacks this table";
    assert!(answer.stderr.contains(warning), "{answer:?}");
}

#[test]
fn a_database_can_be_repaired_from_a_file_but_not_a_file_from_anything() {
    let database = Scratch::with(
        Engine::Sqlite,
        "create table orders (id integer primary key, v text); insert into orders values (1, 'x')",
    );
    let site = Site::with(&[("orders.csv", ORDERS)]);
    let args = ["diff", "file://.", "orders", database.url(), "orders"];
    let answer = site.run(&[&args[..], &["--repair-sql", "fix.sql"]].concat());
    assert_eq!(answer.status, 1, "{answer:?}");
    database.execute(&String::from_utf8(site.read("fix.sql")).unwrap());
    site.diff_with(database.url(), "orders", "orders", &[])
        .is_equal(2);
    for option in ["--repair-sql", "--materialize-to-table"] {
        site.diff("orders", "orders", &[option, "out"])
            .fails(&["needs a SQL database"]);
    }
}

#[test]
fn explain_shows_what_would_be_read() {
    let site = Site::with(&[("a.csv", ORDERS)]);
    let answer = site.run(&["diff", "file://.", "a", "a", "-w", "id > 1", "--explain"]);
    for part in ["a.csv", "read 1 of 1 parts", "filter: id > 1"] {
        assert!(answer.stdout.contains(part), "{answer:?}");
    }
}

#[test]
fn a_report_never_replaces_a_file_that_is_compared() {
    let site = Site::with(&[("Old_Rows.csv", ORDERS), ("new/0.csv", ORDERS)]);
    for (source, target, report) in [
        ("Old_Rows.csv", "new", "Old_Rows.csv"),
        ("oldrows", "new", "./Old_Rows.csv"),
        ("oldrows", "new", "new/0.csv"),
        ("oldrows", "n*/*.csv", "new/0.csv"),
    ] {
        site.run(&["diff", "file://.", source, target, "--report", report])
            .fails(&["was not replaced"]);
        assert_eq!(site.read(report), ORDERS.as_bytes());
    }
    for _ in 0..2 {
        let answer = site.run(&["diff", "file://.", "oldrows", "new", "--report", "r.csv"]);
        assert_eq!(answer.status, 0, "{answer:?}");
    }
}

#[test]
fn the_report_of_a_check_replaces_no_configuration_database_or_parquet_file() {
    let site = Site::with(&[
        ("a.csv", ORDERS),
        ("b.csv", ORDERS),
        ("state", "SQLite format 3\0 and its pages"),
        ("rows", "PAR1 and its pages"),
        (
            "rowdrift.yaml",
            "connections: {here: {url: 'file://.'}}
pairs: [{name: p, source: {connection: here, table: a}, target: {connection: here, table: b}}]",
        ),
    ]);
    for path in ["rowdrift.yaml", "state", "rows"] {
        let before = site.read(path);
        site.run(&["check", "--report", path])
            .fails(&["was not replaced"]);
        assert_eq!(site.read(path), before);
    }
    for _ in 0..2 {
        assert_eq!(site.run(&["check", "--report", "r.json"]).status, 0);
    }
}

#[test]
fn a_report_never_replaces_an_input_that_links_lead_to() {
    let site = Site::with(&[("kept/0.csv", ORDERS), ("in/old.csv", ORDERS)]);
    for (link, to) in [
        ("in/folder", "../kept"),
        ("in/file.csv", "../kept/0.csv"),
        ("hop/0.csv", "../kept/0.csv"),
        ("in/twice", "../hop"),
    ] {
        std::fs::create_dir_all(site.path(link).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(to, site.path(link)).unwrap();
    }
    let diff = |table| site.run(&["diff", "file://in", "old", table, "--report", "kept/0.csv"]);
    for table in [
        "folder/*.csv",
        "fol*",
        "fi*.csv",
        "**/0.csv",
        "twice",
        "tw*/*",
    ] {
        diff(table).fails(&["was not replaced"]);
        assert_eq!(site.read("kept/0.csv"), ORDERS.as_bytes());
    }
    assert_eq!(diff("ol*.csv").status, 0);
}

#[test]
#[ignore = "needs scripts/test-tools python"]
fn an_output_never_replaces_a_duckdb_file() {
    let site = Site::with(&[("a.csv", ORDERS)]);
    site.python(
        "import duckdb; duckdb.connect('shop.db').execute('create table t (id int)').close()",
    );
    site.run(&["diff", "file://.", "a", "a", "--repair-sql", "shop.db"])
        .fails(&["shop.db is a database"]);
}

#[test]
fn a_report_neither_costs_a_mistyped_table_its_file_nor_joins_a_compared_folder() {
    let site = Site::with(&[("old/0.csv", ORDERS), ("new.csv", ORDERS)]);
    for (url, table, report, cause) in [
        (".", "new.csv", "new.csv", "starts with its engine"),
        ("file://.", "nwe.csv", "new.csv", "nwe.csv"),
        (
            "file://.",
            "new",
            "old/diff.csv",
            "would be, among the files",
        ),
    ] {
        site.run(&["diff", url, "old", table, "--report", report])
            .fails(&[cause]);
        assert_eq!(site.read("new.csv"), ORDERS.as_bytes());
    }
}

#[test]
fn check_replaces_only_its_own_report_and_does_so_even_if_it_fails() {
    let yaml = "connections: {files: {url: 'file://.'}}
pairs: [{name: p, source: {connection: files, table: a.tsv}, target: {connection: files, table: b.tsv}}]";
    let rows = "id\tv\n1\t2\n";
    let site = Site::with(&[("a.tsv", rows), ("b.tsv", rows), ("rowdrift.yaml", yaml)]);
    site.run(&["check", "--report=a.tsv"])
        .fails(&["was not replaced"]);
    for _ in 0..2 {
        assert_eq!(site.run(&["check", "--report=last"]).status, 0);
    }
    site.run(&["check", "misspelt", "--report=last"])
        .fails(&["no pair named"]);
    assert_eq!(site.read("last"), b"");
}

#[test]
fn the_keys_beside_a_filepath_say_how_its_files_are_read() {
    let conf = "[database.d]\ndriver = 'file'\nfilepath = '.'\nheader = false
[run.r]\n1.database = 'd'\n1.table = 'a'\n2.database = 'd'\n2.table = 'a'";
    let site = Site::with(&[("a.csv", "x,y\nz,w\n"), ("conf.toml", conf)]);
    site.run(&["diff", "--conf=conf.toml", "--run=r", "--report=-"])
        .is_equal(2);
}
