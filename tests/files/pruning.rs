//! A filter or a window reads only the files that it needs. The others are spoilt here, so that reading one fails.

use crate::site::Site;

/// Ten rows for each of six days up to today, with keys that rise. `copy` lacks key 52, and has key 51 changed.
const DAYS: &str = "
import glob, pyarrow.compute as pc
today = dt.datetime.now(dt.timezone.utc)
def rows(is_copy, more=[]):
    all = [(n, n // 10) for n in range(60) if not (is_copy and n == 52)] + more
    times = [today - dt.timedelta(days=3 * (5 - day)) for _, day in all]
    return pa.table({'id': [n for n, _ in all], 'name': [f'k{n:02}' for n, _ in all], 'tenant': [1] * len(all), 'number': pa.array([Decimal(n) for n, _ in all], pa.decimal128(12, 0)),
        'age': [5 - day for _, day in all],
        'v': [int(is_copy and n == 51) for n, _ in all], 'at': pa.array(times, pa.timestamp('us', 'UTC'))})
def old_files(folder):
    return [it for it in glob.glob(folder + '/**/*.parquet', recursive=True) if pc.max(pq.ParquetFile(it).read()['id']).as_py() < 50]
pq.write_table(rows(False), 'source.parquet')
";

const ICEBERG: &str = "
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.transforms import DayTransform
catalog = SqlCatalog('default', uri='sqlite:///catalog.db', warehouse='file://' + os.getcwd())
catalog.create_namespace('n')
def write(name, data, properties={}):
    table = catalog.create_table('n.' + name, data.schema, properties=properties)
    with table.update_spec() as spec:
        spec.add_field('at', DayTransform(), 'day')
    table.append(data)
";

#[track_caller]
fn check_the_last_day(site: &Site, url: &str, table: &str, filters: &[&str]) {
    let window = ["-t", "at", "--max-age", "1d"];
    let narrowings = filters
        .iter()
        .map(|it| vec!["--where", it])
        .chain([window.to_vec()]);
    for narrowing in narrowings {
        let is_delta = site.path("copy/_delta_log").exists();
        let keys = [
            ("id", ""),
            ("name", "k"),
            ("tenant,id", "1 "),
            ("number", ""),
        ];
        for (key, prefix) in keys
            .into_iter()
            .filter(|(key, _)| !is_delta || *key != "number")
        {
            let args = [&["-k", key], &narrowing[..]].concat();
            let answer = site.diff_with(url, table, "source.parquet", &args);
            answer.finds(&[
                &format!("changed {prefix}51 v"),
                &format!("extra {prefix}52"),
            ]);
            assert_eq!(answer.report()["rows"]["unchanged"], 8, "{args:?}");
        }
    }
    assert_eq!(site.diff_with(url, table, "source.parquet", &[]).status, 2);
}

const FILTERS: [&str; 3] = [
    "age = 0",
    "at >= now() - interval '12 hours'",
    "id between 50 and 70",
];

#[test]
fn other_partitions_of_a_folder_cost_only_their_footers() {
    let site = Site::new();
    site.python(&format!(
        "{DAYS}
pq.write_to_dataset(rows(True), 'copy', partition_cols=['age'])
for path in old_files('copy'):
    data = open(path, 'rb').read()
    pages = len(data) - 8 - int.from_bytes(data[-8:-4], 'little')
    open(path, 'wb').write(b'\\xff' * pages + data[pages:])"
    ));
    check_the_last_day(&site, "file://.", "copy", &FILTERS);
}

#[test]
fn other_partitions_of_a_delta_table_are_not_opened() {
    let site = Site::new();
    site.python(&format!(
        "{DAYS}
import deltalake
deltalake.write_deltalake('copy', rows(True), partition_by=['age'])
for path in old_files('copy'): os.remove(path)"
    ));
    check_the_last_day(&site, "file://.", "copy", &FILTERS);
}

#[test]
fn other_partitions_of_an_iceberg_table_are_not_opened() {
    let site = Site::new();
    site.python(&format!(
        "{DAYS}{ICEBERG}
write('copy', rows(True))
write('bare', rows(True), {{'write.metadata.metrics.column.at': 'none'}})
for path in old_files('n*'): os.remove(path)"
    ));
    check_the_last_day(&site, "iceberg+sqlite://catalog.db", "n.copy", &FILTERS);
    check_the_last_day(
        &site,
        "iceberg+sqlite://catalog.db",
        "n.bare",
        &FILTERS[1..2],
    );
}

#[test]
fn a_key_of_the_last_day_is_still_found_in_an_old_partition() {
    let site = Site::new();
    site.python(&format!(
        "{DAYS}
pq.write_to_dataset(rows(True, [(52, 1), (53, 2)]), 'copy', partition_cols=['age'])"
    ));
    for narrowing in [
        &["--where", "age = 0"][..],
        &["-t", "at", "--max-age", "1d"],
    ] {
        let answer = site.diff(
            "source.parquet",
            "copy",
            &[&["--ignore", "name"], narrowing].concat(),
        );
        let rows = &answer.report()["rows"];
        let counts =
            ["changed", "missing", "extra", "unchanged"].map(|it| rows[it].as_u64().unwrap());
        assert_eq!(counts, [2, 0, 1, 8], "{narrowing:?}");
    }
}

#[test]
fn a_row_without_a_time_keeps_its_old_file_in_the_window() {
    let site = Site::new();
    site.python(
        "
times = pa.array([dt.datetime(2020, 1, 1), None], pa.timestamp('us'))
save('a.parquet', id=[1, 2], v=[0, 0], at=times)
save('b.parquet', id=[1, 2], v=[1, 1], at=times)",
    );
    (site.diff("a", "b", &["-t", "at", "--max-age", "1d"])).finds(&["changed 2 v"]);
}

#[test]
fn a_reading_that_the_clock_skipped_keeps_its_file_in_the_window() {
    let site = Site::new();
    site.python(
        "
times = pa.array([dt.datetime(2026, 3, 29, *time) for time in [(1, 0), (2, 45), (3, 0)]], pa.timestamp('us'))
save('a.parquet', id=[1, 2, 3], v=[0] * 3, at=times)
save('b.parquet', id=[1, 2, 3], v=[1] * 3, at=times)",
    );
    let cutoff = chrono::DateTime::parse_from_rfc3339("2026-03-29T01:20:00Z").unwrap();
    let age = format!(
        "--max-age={}s",
        (chrono::Utc::now() - cutoff.to_utc()).num_seconds()
    );
    let zones = [
        "--source-timezone=Europe/Berlin",
        "--target-timezone=Europe/Berlin",
    ];
    (site.diff("a", "b", &["-t", "at", &age, zones[0], zones[1]])).finds(&["changed 2 v"]);
}

#[test]
fn text_that_pyiceberg_left_out_of_its_bounds_is_found() {
    let site = Site::new();
    site.python(&format!(
        "{ICEBERG}
rows = pa.table({{'id': [1, 2, 3, 4], 'c': ['a', 'b', 'z' * 5000, 'y']}})
catalog.create_table('n.t', rows.schema, properties={{'write.parquet.row-group-limit': '2'}}).append(rows)
pq.write_table(rows[:3], 'short.parquet')"
    ));
    let answer = site.diff_with(
        "iceberg+sqlite://catalog.db",
        "n.t",
        "short",
        &["--where", "c = 'y'"],
    );
    answer.finds(&["missing 4"]);
}
