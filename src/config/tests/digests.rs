//! The expected digests are those that version 0.1.0 stored. Never edit them.

use super::*;

const AUDIT: &str = r#"
connections: {a: {url: 'sqlite://a.db'}, lake: {url: 'iceberg+sqlite://c.db'}}
audits:
  - name: plays
    table: {connection: lake, table: music.plays}
    checks:
      - row_count: {min: 1}
      - {row_count: {min: 1, max: 9, min_added: 2, max_change: 0.5%}, name: "é \"\t", blocking: false}
      - not_null: [a, b]
      - unique: [id]
      - freshness: {column: at, max_age: 1500ms}
      - matches: {connection: a, table: t}
      - matches:
          {connection: a, query: "select 'x'\n", key: [id], columns: [a%], ignore: [b], rename: {c: d},
           tolerance: {a: 0.50, b: 0, c: 1e30, d: 0.1%, e: 2s}, where: id > 0, update_column: at,
           min_age: 5m, max_age: 1d, max_difference: 0.01%}
      - changes: {key: [id], ignore: [a], max_dropped: 0%}
      - sql: select 1
      - command: [./check.sh, --strict]
"#;

fn digests(yaml: &str) -> Vec<String> {
    let config = parse(yaml).unwrap();
    Vec::from_iter(config.audits[0].checks.iter().map(|check| check.digest(3)))
}

#[test]
fn every_kind_of_check_keeps_the_digest_that_its_waivers_were_stored_under() {
    assert_eq!(
        digests(AUDIT).join(" "),
        "820f9990a8aeba8c a1e1da77f8c86fac c8a39773929bcb83 7ca823f3e606b45c c0ef216e031baa74 \
         8524a36cf2582432 15fe56f715eaf93f 2bc2930111f36e40 133243aacb847f86 7e3ef8e8e5747827"
    );
}

#[test]
fn a_setting_that_came_later_changes_the_digest_where_it_is_set() {
    let with = |setting| digests(&AUDIT.replace("table: t}", &format!("table: t, {setting}}}")));
    assert_eq!(with("visible_rows_only: false"), digests(AUDIT));
    assert_ne!(with("visible_rows_only: true"), digests(AUDIT));
}
