//! What only servers have: schemas, other databases, types of their own and passwords.

use serde_json::json;

use super::{Initialized, init, tables_named};
use crate::common::{Engine, Scratch, rowdrift, server_setting};
use crate::support::*;

#[test]
#[ignore = "needs PostgreSQL"]
fn schemas_pair_with_their_namesakes() {
    let create = |schemas: &[&str], tables: &[&str]| {
        let schemas = schemas.iter().map(|name| format!("create schema {name};"));
        let tables = tables.iter();
        let tables = tables.map(|name| format!("create table {name} (id int primary key);"));
        Scratch::with(Engine::Postgres, &String::from_iter(schemas.chain(tables)))
    };
    let site = Site::of(
        create(
            &["sales", "\"a.b\"", "eu", "us"],
            &[
                "orders",
                "sales.orders",
                "\"sales.orders\"",
                "\"a.b\".c",
                "users",
                "eu.tax",
                "us.tax",
            ],
        ),
        create(
            &["\"Sales\"", "\"a.b\"", "raw"],
            &[
                "orders",
                "\"Sales\".orders",
                "\"sales.orders\"",
                "\"a.b\".c",
                "raw.users",
                "tax",
            ],
        ),
    );
    let found = Initialized::at(&site);
    assert_eq!(
        found.tables(),
        [
            ["\"a.b\".c", "\"a.b\".c"],
            ["\"sales.orders\"", "\"sales.orders\""],
            ["orders", "orders"],
            ["sales.orders", "Sales.orders"],
        ]
    );
    assert_contains(
        &found.text,
        &[
            "eu.tax: several tables have such a name",
            "users: only in the source",
        ],
    );

    // Two schemas of one database: no table pairs with itself.
    let in_schema = |name| format!("{}?options=-c%20search_path%3D{name}", site.source.url());
    let (_, text, stderr) = init(&in_schema("eu"), &in_schema("us"));
    assert_contains(&stderr, &["1 pair, 0 left out"]);
    assert_contains(&text, &["name: tax"]);
}

#[test]
#[ignore = "needs MySQL"]
fn the_other_databases_of_a_server_are_not_paired() {
    let [source, target, _other] =
        [(); 3].map(|()| Scratch::with(Engine::Mysql, "create table t (id int primary key)"));
    let found = Initialized::at(&Site::of(source, target));
    assert_eq!(found.tables(), [["t", "t"]]);
    assert_contains(&found.stderr, &["1 pair, 0 left out"]);
}

#[test]
#[ignore = "needs PostgreSQL and MySQL"]
fn a_column_that_cannot_be_compared_is_ignored_and_named() {
    let site = Site::of(
        Scratch::with(
            Engine::Postgres,
            "create table t (id int primary key, \"at%\" point, at_home int)",
        ),
        Scratch::with(
            Engine::Mysql,
            "create table t (id int primary key, `at%` date, at_home int)",
        ),
    );
    let found = Initialized::at(&site);
    assert_eq!(found.pair("t")["ignore"], json!(["at%"]));
    assert_contains(
        &found.stderr,
        &["t: ignored at%, which is point in the source"],
    );
    assert_contains(
        &site.command("validate --connect").1,
        &["1 column compared"],
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_password_becomes_a_variable() {
    let tables = tables_named(&["t"]);
    let site = Site::of(
        Scratch::with(Engine::Postgres, &tables),
        Scratch::with(Engine::Sqlite, &tables),
    );
    let password = server_setting("ROWDRIFT_TEST_PASSWORD");
    let (_, place) = site.source.url().split_once('@').unwrap();
    for url in [
        format!("postgres://guarded:{password}@{place}"),
        format!("postgres://guarded@{place}?password={password}"),
    ] {
        let (status, text, stderr) = init(&url, site.target.url());
        assert_eq!(status, 0, "{stderr}");
        assert!(!text.contains(&password) && !stderr.contains(&password));
        assert!(!text.contains("TARGET_PASSWORD"));
        assert_contains(&stderr, &["set SOURCE_PASSWORD and run"]);
        let mut validate = rowdrift();
        validate
            .args(["validate", "--connect", "-c"])
            .arg(site.write(&text).path("rowdrift.yaml"))
            .env("SOURCE_PASSWORD", &password);
        assert_eq!(outcome(validate.output().unwrap()).0, 0);
    }
}
