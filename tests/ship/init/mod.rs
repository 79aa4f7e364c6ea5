//! `rowdrift init`, and what `validate` warns of.

mod capture;
mod database;
mod servers;

use serde_json::{Value, json};

use crate::common::{Engine, Scratch, rowdrift};
use crate::support::*;

struct Initialized {
    text: String,
    stderr: String,
    config: Value,
}

impl Initialized {
    /// Runs `init`, saves its output as the site's configuration, and requires that to be valid.
    fn at(site: &Site) -> Self {
        let (status, text, stderr) = init(site.source.url(), site.target.url());
        assert_eq!(status, 0, "{stderr}");
        let (status, _, errors) = site.write(&text).command("validate --connect");
        assert_eq!(status, 0, "{errors}\n{text}");
        Self {
            config: serde_saphyr::from_str(&text).unwrap(),
            text,
            stderr,
        }
    }

    fn pairs(&self) -> &[Value] {
        self.config["pairs"].as_array().unwrap()
    }

    fn pair(&self, name: &str) -> &Value {
        let pair = self.pairs().iter().find(|pair| pair["name"] == name);
        pair.unwrap_or_else(|| panic!("no pair {name} in:\n{}", self.text))
    }

    fn tables(&self) -> Vec<[&str; 2]> {
        let pairs = self.pairs().iter();
        pairs
            .map(|pair| ["source", "target"].map(|side| pair[side]["table"].as_str().unwrap()))
            .collect()
    }
}

fn init(source: &str, target: &str) -> (i32, String, String) {
    outcome(
        rowdrift()
            .args(["init", "--pairs", source, target])
            .output()
            .unwrap(),
    )
}

fn sqlite(source: &str, target: &str) -> Site {
    Site::of(
        Scratch::with(Engine::Sqlite, source),
        Scratch::with(Engine::Sqlite, target),
    )
}

/// Each table gets one row of its own, so a pair of the wrong two differs.
fn tables_named(names: &[&str]) -> String {
    let create = |(number, name): (usize, &&str)| {
        let name = format!("\"{}\"", name.replace('"', "\"\""));
        format!(
            "create table {name} ({name} int primary key); insert into {name} values ({number});"
        )
    };
    names.iter().enumerate().map(create).collect()
}

#[test]
fn tables_keys_and_update_columns_are_found_and_the_daemon_runs_them() {
    let site = sqlite(
        "create table invoice_line (invoice_id int, line int, price_changed_at timestamp, updated_at timestamp,
           primary key (invoice_id, line));
         create table people (n integer primary key autoincrement, nickname text, last_update date);
         create table events (at timestamp, what text); create table guessed (id int, v text);
         create table unsent (id int); create view recent as select 1 as id",
        "create table InvoiceLine (InvoiceId int, Line int, PriceChangedAt timestamp, UpdatedAt timestamp);
         create table people (n integer primary key autoincrement, last_update date);
         create table events (at timestamp, what text); create table guessed (id int, v text);
         create table staging (id int); create view recent as select 1 as id",
    );
    let found = Initialized::at(&site);
    assert_eq!(found.pairs().len(), 5);
    assert_eq!(
        *found.pair("invoice_line"),
        json!({
            "name": "invoice_line",
            "source": {"connection": "source", "table": "invoice_line"},
            "target": {"connection": "target", "table": "InvoiceLine"},
            "key": ["invoice_id", "line"],
            "update_column": "updated_at",
        })
    );
    assert_eq!(found.pair("events")["key"], Value::Null);
    assert_eq!(found.pair("people")["update_column"], Value::Null);
    let left_out = ["unsent: only in the source", "staging: only in the target"];
    assert_contains(&found.text, &left_out);
    assert_contains(&found.stderr, &left_out);
    assert_contains(&found.stderr, &["5 pairs, 2 left out"]);
    assert_contains(
        &found.text,
        &[
            "there is no key",
            "The key is a guess",
            "The target lacks [nickname]",
            "the key has no index in the target",
        ],
    );

    let daemon = site.start().after_runs(5);
    daemon.assert_metrics(&[
        ("runs_total outcome=ok", 5),
        ("slo_breached", 1),
        ("slo_breached pair=people", 1),
    ]);
}

#[test]
fn odd_names_stay_names() {
    let long = "é".repeat(150);
    let (long_a, long_b) = (format!("{long}a"), format!("{long}b"));
    let names = [
        "null",
        "No",
        "1e3",
        "~",
        " ",
        "-x",
        "...",
        "a b",
        "a_b",
        "a/b",
        "t",
        "main.t",
        "v1.2",
        "${HOME}",
        "$${x",
        "a: b #c",
        "x\npairs: []",
        "\"q\"",
        "it's",
        "`b`",
        "[a, b]",
        "100%",
        "注文",
        "\u{1b}[2J",
        &long_a,
        &long_b,
    ];
    let tables = tables_named(&names);
    let lonely = format!("{tables} create table \"y\nlisten: x\u{1b}\" (id int)");
    let site = sqlite(&lonely, &tables);
    let found = Initialized::at(&site);
    assert_eq!(found.pairs().len(), names.len(), "{}", found.text);
    assert_eq!(found.pair("a_b")["source"]["table"], "a_b");
    assert!(!(found.text + &found.stderr).contains('\u{1b}'));

    assert_eq!(site.command("check").0, 0);
    site.target.execute("delete from \"main.t\"");
    assert_eq!(site.command("check t").0, 0);
    assert_eq!(site.command("check main.t").0, 1);
}

#[test]
fn an_exact_name_wins_and_a_tie_is_not_guessed() {
    let site = sqlite(
        &tables_named(&["a_b", "ab", "c_d_e", "cd_e"]),
        &tables_named(&["ab", "A_B", "cde"]),
    );
    site.target
        .execute("create table f (id int, x_y int, xy_ int)");
    site.source.execute("create table f (id int, xy int)");
    let found = Initialized::at(&site);
    assert_eq!(found.tables(), [["a_b", "A_B"], ["ab", "ab"], ["f", "f"]]);
    assert_eq!(found.pair("f")["ignore"], json!(["xy"]));
    assert_contains(
        &found.text,
        &[
            "c_d_e: several tables have such a name; it may go with cde",
            "could be x_y or xy_",
        ],
    );
}

#[test]
fn a_large_table_gets_a_window_only_where_an_index_serves_it() {
    let tables = "
        create table a (id integer primary key, updated_at timestamp); create index i on a (updated_at);
        create table b (id integer primary key, updated_at timestamp);
        with recursive ids (id) as (select 1 union all select id + 1 from ids where id < 1100000)
        insert into a select id, null from ids; insert into b select * from a";
    let site = sqlite(tables, &tables.replace("1100000", "1"));
    let found = Initialized::at(&site);
    assert_eq!(found.pair("a")["max_age"], "1d");
    assert_eq!(found.pair("b")["max_age"], Value::Null);
    assert_contains(&found.text, &["each run reads all of it"]);
    assert_eq!(site.command("validate --connect").2, "");
}

#[test]
fn hundreds_of_tables_give_a_short_summary() {
    let tables = |count| {
        let create = |number| format!("create table t{number} (id integer primary key);");
        format!(
            "begin; {} commit",
            String::from_iter((0..count).map(create))
        )
    };
    let found = Initialized::at(&sqlite(&tables(340), &tables(300)));
    assert_eq!(found.pairs().len(), 300);
    assert_eq!(found.text.matches("only in the source").count(), 40);
    assert_contains(&found.stderr, &["and 30 more", "300 pairs, 40 left out"]);
}

#[test]
fn a_relative_path_works_from_wherever_the_file_is_saved() {
    let tables = tables_named(&["t"]);
    let site = sqlite(&tables, &tables);
    let source = site.source.url().strip_prefix("sqlite://").unwrap();
    std::fs::copy(source, site.path("${a}.db")).unwrap();
    let (_, text, _) = site.command(&format!("init sqlite://${{a}}.db {}", site.target.url()));
    std::fs::create_dir(site.path("etc")).unwrap();
    std::fs::write(site.path("etc/r.yaml"), text).unwrap();
    assert_eq!(site.command("validate --connect -c etc/r.yaml").0, 0);
}

#[test]
fn without_a_pair_nothing_is_printed() {
    let site = sqlite("create table a (x int)", "create table a (y int)");
    let source = site.source.url();
    let missing = format!("sqlite://{}", site.path("missing.db").display());
    for (target, cause) in [
        (site.target.url(), "no column in common"),
        (source, "the same database"),
        (&missing, "target: "),
        ("oracle://me:hunter2@db/shop", "target: oracle://"),
    ] {
        let (status, text, stderr) = init(source, target);
        assert_eq!((status, text.as_str()), (2, ""));
        assert_contains(&stderr, &[cause]);
        assert!(!stderr.contains("hunter2"));
    }
}

#[test]
fn validate_warns_of_missing_indexes_and_of_a_window_without_a_sweep() {
    let table = "create table t (id int, updated_at timestamp);";
    let indexes = "create index a on t (id); create index b on t (updated_at)";
    let site = sqlite(&format!("{table}{indexes}"), table);
    let window = "update_column: updated_at, max_age: 1d";
    site.configure(&[pair("t", "t", window)], "");
    let (status, _, warnings) = site.command("validate --connect");
    assert_eq!((status, warnings.lines().count()), (0, 3), "{warnings}");
    assert_contains(
        &warnings,
        &[
            "t has max_age but neither key_sweep nor sweep",
            "t: the key has no index in the target",
            "t: updated_at has no index in the target",
        ],
    );
    site.target.execute(indexes);
    site.configure(&[pair("t", "t", &format!("{window}, sweep: every 1d"))], "");
    assert_eq!(site.command("validate --connect").2, "");
}
