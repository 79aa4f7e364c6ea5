//! Iceberg tables as one side of a comparison.

use serde_json::{Value, json};

use crate::common::{Engine, Scratch};
use crate::fixture::{Catalog, Lake, on_each_catalog};
use crate::support::Daemon;

on_each_catalog!(a_table_is_read_at_any_version_with_its_deletes);

/// Every row at a version, as the report of a diff against no rows shows it.
fn rows(lake: &Lake, version: &str) -> Vec<Value> {
    let table = format!("{}{version}", lake.table);
    let words = [
        "diff", &lake.url, &table, &table, "-k", "id", "--report", "-",
    ];
    let report = lake.spawn(&[&words[..], &["--target-where", "false"]].concat());
    let report: Value = serde_json::from_str(&report.expect(1, &[])).unwrap();
    let mut rows = report["differences"].as_array().unwrap().clone();
    rows.sort_by_key(|row| row["key"][0].as_str().unwrap().parse::<i64>().unwrap());
    rows
}

fn ids(lake: &Lake, version: &str) -> String {
    let rows = rows(lake, version);
    Vec::from_iter(rows.iter().map(|row| row["key"][0].as_str().unwrap())).join(" ")
}

fn a_table_is_read_at_any_version_with_its_deletes(catalog: Catalog) {
    let lake = Lake::new(catalog, "");
    let first = lake.metadata()["current-snapshot-id"].to_string();
    lake.py("t.refer('tag', 'v1'), t.refer('branch', 'fill'), t.append(plays([9]), branch='fill'), t.append(plays([8]), wap='w')");
    // A key is deleted only from older files, and only in its own partition.
    lake.py(
        "t.delete_keys('nl', [2, 3, 4]), t.append(plays([4, 5, 6])), t.delete_positions('nl', [1])",
    );
    for (version, expected) in [
        ("", "1 3 4 6"),
        ("@v1", "1 2 3"),
        ("@fill", "1 2 3 9"),
        ("@wap:w", "1 2 3 8"),
        (&format!("@{first}"), "1 2 3"),
    ] {
        assert_eq!(ids(&lake, version), expected, "{version}");
    }
    let [old, new] = ["@v1", ""].map(|version| format!("{}#{}{version}", lake.url, lake.table));
    let report = lake.spawn(&["reconcile", &old, &new, "-k", "id", "--report", "-"]);
    let report: Value = serde_json::from_str(&report.expect(1, &[])).unwrap();
    let counts = ["unchanged", "missing", "extra"].map(|name| &report["rows"][name]);
    assert_eq!(counts, [2, 1, 2]);
    let unknown = format!("{}@v2", lake.table);
    let refused = lake.spawn(&["diff", &lake.url, &lake.table, &unknown]);
    refused.expect(2, &["no branch, tag or snapshot v2"]);
    let misspelt = lake.table.replace("plays", "playz");
    let refused = lake.spawn(&["diff", &lake.url, &lake.table, &misspelt]);
    refused.expect(2, &[&format!("did you mean {}?", lake.table)]);
}

#[test]
#[ignore = "needs PyIceberg"]
fn deletes_reach_every_batch_of_a_large_file() {
    let lake = Lake::empty(Catalog::Sqlite);
    lake.py("t.create(), t.append(plays(range(20000))), t.refer('tag', 'whole'), t.delete_positions('nl', [19999, 8192, 8191, 0, 0])");
    lake.py("t.load().update_spec().remove_field('country').commit(), t.delete_keys(None, [16384, None])");
    let diff = lake.spawn(&["diff", &lake.url, "plays@whole", "plays", "-c", "id"]);
    let mut lines = Vec::from_iter(diff.expect(1, &[]).lines().map(str::to_owned));
    lines.sort();
    assert_eq!(lines, ["- 0", "- 16384", "- 19999", "- 8191", "- 8192"]);
}

#[test]
#[ignore = "needs PyIceberg"]
fn columns_of_each_type_are_found_by_id_after_the_schema_has_changed() {
    let lake = Lake::empty(Catalog::Sqlite);
    lake.py(
        "t.create(every_type(1).schema, by=()), t.append(every_type(1)), t.refer('tag', 'old')",
    );
    let mut expected = json!({
        "flag": "1", "small": "7", "ratio": "0.5", "price": "-19.99", "day": "2024-02-29",
        "local": "2024-02-29T01:02:03.000004Z", "instant": "2024-02-29T00:00:00Z",
        "bytes": "0x00ff", "token": "00000000-0000-0000-0000-000000000001",
        "place": r#"{"zip": 2611, "city": "Delft"}"#, "stops": r#"[{"at": 1}]"#, "tags": r#"{"a": 1}"#,
    });
    lake.py(
        "t.evolve(lambda s: s.rename_column('small', 'large').delete_column('flag').delete_column('place.zip')
            .rename_column('place.city', 'town').rename_column('stops.at', 'stop')),
         t.evolve(lambda s: s.add_column('flag', types.BooleanType()).add_column(('place', 'zip'), types.LongType())
            .update_column('large', types.LongType()).update_column('ratio', types.DoubleType())),
         t.append(t.row(id=2, large=2 ** 40))",
    );
    assert_eq!(rows(&lake, "@old")[0]["source"], expected);

    let columns = expected.as_object_mut().unwrap();
    columns.remove("small");
    columns.extend([
        ("large".into(), json!("7")),
        ("flag".into(), json!(null)),
        ("place".into(), json!(r#"{"zip": null, "town": "Delft"}"#)),
        ("stops".into(), json!(r#"[{"stop": 1}]"#)),
    ]);
    let now = rows(&lake, "");
    assert_eq!(now[0]["source"], expected);
    assert_eq!(now[1]["source"]["large"], "1099511627776");
}

#[test]
#[ignore = "needs PyIceberg"]
fn a_column_that_a_file_lacks_has_its_partition_s_value_or_its_default() {
    let lake = Lake::new(Catalog::Sqlite, "");
    lake.py("t.append_bare('fr', [4])");
    let mut metadata = lake.metadata();
    metadata["format-version"] = 3.into();
    metadata["schemas"][0]["fields"][2]["initial-default"] = 60.into();
    let location = lake.py("t.load().metadata_location.removeprefix('file://')");
    std::fs::write(location.as_str().unwrap(), metadata.to_string()).unwrap();

    let rows = rows(&lake, "");
    assert_eq!(rows[0]["source"]["seconds"], "1");
    let expected = json!({"country": "fr", "seconds": "60", "played_at": null});
    assert_eq!(rows[3]["source"], expected);
}

#[test]
#[ignore = "needs PyIceberg"]
fn a_file_without_ids_is_read_by_the_name_mapping_or_refused() {
    let lake = Lake::new(Catalog::Sqlite, "");
    lake.py(
        "t.adopt(plays([4], seconds=9)), t.evolve(lambda s: s.rename_column('seconds', 'length'))",
    );
    assert_eq!(rows(&lake, "")[3]["source"]["length"], "9");
    lake.py("t.load().transaction().remove_properties('schema.name-mapping.default').commit_transaction() and 0");
    let diff = || lake.spawn(&["diff", &lake.url, "plays", "plays@main"]);
    diff().expect(2, &["no field ids"]);

    let manifest = lake.py("t.load().current_snapshot().manifests(t.load().io)[0].manifest_path");
    let manifest = manifest.as_str().unwrap();
    std::fs::write(manifest.strip_prefix("file://").unwrap(), "Obj\x01").unwrap();
    diff().expect(2, &[manifest, "cannot be read"]);
}

#[test]
#[ignore = "needs PyIceberg"]
fn the_daemon_compares_a_database_with_the_table_as_it_is_at_each_run() {
    let shop = Scratch::with(
        Engine::Sqlite,
        "create table plays (id integer primary key, country text);
         insert into plays values (1, 'nl'), (2, 'nl'), (3, 'de'), (4, 'nl')",
    );
    let lake = Lake::new(Catalog::Sqlite, "");
    let pair = "{name: copy, source: {connection: shop, table: plays}, target: {connection: lake, table: plays}, recheck: 0s}";
    let rest = format!("  shop: {{url: '{}'}}\npairs: [{pair}]", shop.url());
    lake.configure("{unique: id}", "", &rest);
    let daemon = Daemon::start(&lake.path("rowdrift.yaml")).after_runs(1);
    daemon.assert_metrics(&[("different_rows kind=missing", 1)]);
    lake.py("t.append(plays([4]))");
    daemon.run("copy", "scheduled");
    daemon.assert_metrics(&[("different_rows", 0)]);
}

#[test]
#[ignore = "needs scripts/test-tools python"]
fn a_followed_table_gives_the_keys_in_which_two_snapshots_differ() {
    let lake = Lake::new(Catalog::Sqlite, "");
    lake.py("t.append(plays(range(10, 99), 'fr')), t.refer('tag', 'v1')");
    let side = |version| format!("{{connection: lake, table: 'plays{version}'}}");
    let (source, target) = (side("@v1"), side(""));
    let pairs = format!(
        "pairs: [{{name: p, source: {source}, target: {target}, follow: true, schedule: every 1d, recheck: 0s}}]"
    );
    lake.configure("{unique: id}", "", &pairs);
    let daemon = Daemon::start(&lake.path("rowdrift.yaml")).when_following();
    let sweeps = daemon.sweeps();
    assert_eq!(daemon.turn("p"), 0);
    lake.py("t.delete('id = 50'), t.delete_keys('de', [3]), t.delete_positions('nl', [0]), t.append(plays([4]))");
    assert_eq!((daemon.turn("p"), daemon.sweeps()), (4, sweeps));
    assert_eq!(daemon.open_keys("p"), ["1", "3", "4", "50"]);
    lake.py("t.evolve(lambda s: s.delete_column('seconds')), t.evolve(lambda s: s.add_column('seconds', types.IntegerType()).move_after('seconds', 'country'))");
    daemon.turn("p");
    assert!(daemon.open_keys("p").len() > 80);
}
