//! The counts beside those of DuckDB's full outer join, on datasets that DuckDB generates.

use serde_json::json;

use crate::fixture::Folder;

/// Each column's name and its value for the number `N`.
const COLUMNS: [(&str, &str); 14] = [
    ("small", "(N % 251 - 125)::tinyint"),
    ("short", "(N % 60000)::usmallint"),
    ("big", "hash(N)"),
    ("single", "(N / 7)::float"),
    (
        "wide",
        "case N % 50 when 0 then 'nan'::double when 1 then -0.0 when 2 then 0.0 else N / 3 end",
    ),
    ("price", "(N / 100)::decimal(12, 2)"),
    ("huge", "(N::hugeint * 1e20::hugeint)::decimal(38, 4)"),
    ("flag", "N % 2 = 0"),
    ("label", "repeat('é', (N % 20)::int)"),
    ("raw", "unhex(md5(N::varchar))"),
    ("token", "md5(N::varchar)::uuid"),
    ("day", "date '1960-01-01' + (N % 30000)::int"),
    ("moment", "timestamp '2024-01-01' + to_microseconds(N)"),
    ("nested", "{'a': [N, null], 'b': N % 3 = 0}"),
];

/// The new side is shuffled, in Hive partitions. It drops, adds and changes rows.
fn generate(folder: &Folder, key: &str) {
    let side = |range: &str, edit: &str| {
        let columns = COLUMNS.iter().enumerate().map(|(at, (name, value))| {
            let n = format!("(i + {})", edit.replace('@', &at.to_string()));
            let value = value.replace('N', &n);
            format!("case when {n} % 11 <> 0 then {value} end as {name}")
        });
        let columns = Vec::from_iter(columns).join(", ");
        format!("select {key}, {columns}, i % 3 as shard from {range} t(i)")
    };
    let (old, new) = (
        side("range(30000)", "0"),
        side("range(200, 30100)", "(hash(i, @) % 97 <= @)::int"),
    );
    folder.duckdb(&format!(
        "copy ({old}) to 'old.parquet' (row_group_size 4096);
         copy ({new} order by hash(i)) to 'new' (format parquet, partition_by shard, compression zstd)"
    ));
}

fn check(key: &str, names: &[&str]) {
    let folder = Folder::new();
    generate(&folder, key);
    let on = Vec::from_iter(
        names
            .iter()
            .map(|name| format!("o.{name} is not distinct from n.{name}")),
    );
    let compared = Vec::from_iter(COLUMNS.iter().map(|(name, _)| *name).chain(["shard"]));
    let differs = Vec::from_iter(
        compared
            .iter()
            .map(|name| format!("o.{name} is distinct from n.{name}")),
    );
    let count = |condition: &str| format!("count(*) filter (o.here and n.here and ({condition}))");
    let columns = compared.iter().zip(&differs).map(|(name, differs)| {
        let nulls = ["o", "n"].map(|side| count(&format!("{differs} and {side}.{name} is null")));
        format!("[{}, {}]", count(differs), nulls.join(", "))
    });
    let expected = folder.duckdb(&format!(
        "select count(o.here), count(n.here), {}, count(*) filter (n.here is null), count(*) filter (o.here is null), [{}]
         from (select *, true as here from 'old.parquet') o
         full join (select *, true as here from 'new/*/*.parquet') n on {}",
        count(&differs.join(" or ")),
        Vec::from_iter(columns).join(", "),
        on.join(" and "),
    ));
    for flags in ["", "--memory-limit 1MB -j 3"] {
        let words = format!("old.parquet new -k {} --json {flags}", names.join(","));
        let report = folder.reconcile(&words).exits(1).report();
        let columns = (report.columns.iter())
            .map(|it| json!([it.mismatching, it.null_in_source, it.null_in_target]));
        let (rows, columns) = (report.rows, Vec::from_iter(columns));
        let found = json!([[
            rows.source,
            rows.target,
            rows.changed,
            rows.missing,
            rows.extra,
            columns
        ]]);
        assert_eq!(found, expected, "{flags}");
        assert!(
            report.columns[..COLUMNS.len()]
                .iter()
                .all(|column| column.mismatching > 0)
        );
    }
}

#[test]
#[ignore = "needs DuckDB"]
fn counts_by_an_integer_key_equal_duckdbs() {
    check("nullif(i, 777) as id", &["id"]);
}

#[test]
#[ignore = "needs DuckDB"]
fn counts_by_a_composite_key_equal_duckdbs() {
    check(
        "nullif('t' || i % 7, 't0') as tenant, i // 7 as number",
        &["tenant", "number"],
    );
}

#[test]
#[ignore = "needs DuckDB"]
fn duckdb_reads_the_output_folder() {
    let folder = Folder::orders();
    folder.both("--output out").exits(1);
    let rows = folder.duckdb("select * from 'out/*.parquet' where field_name = 'new_records'");
    assert_eq!(rows, json!([["new_records", 2, 0, 33.333]]));
    let names = folder.duckdb(
        "select list(column_name || ' ' || column_type) from (describe from 'out/*.parquet')",
    );
    let expected = [
        "field_name VARCHAR",
        "matching_record_count BIGINT",
        "mismatch_record_count BIGINT",
        "matching_record_percentage DOUBLE",
    ];
    assert_eq!(names, json!([[expected]]));
}
