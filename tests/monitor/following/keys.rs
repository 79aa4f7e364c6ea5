//! A key that a feed misreads is in neither table, and so would look equal.

use super::*;

/// Each type with values, the first of which is also given to a second key column.
fn finds_each_key(engine: Engine, types: &[(&str, &[&str])], extra: &str) {
    let create = |(at, (kind, _)): (usize, &(&str, _))| {
        format!("create table t{at} ({extra}, k {kind}, n int, v int, primary key (n, k))")
    };
    let tables = Vec::from_iter(types.iter().enumerate().map(create));
    let Logged { site, _yard } = &Logged::published(engine, &tables.join("; "));
    // Many rows, so that a few more call for no new count.
    let mut fill = String::new();
    for (at, (_, values)) in types.iter().enumerate() {
        let rows = Vec::from_iter((1..=99).map(|n| format!("({}, {n}, 0)", values[0])));
        fill += &format!("insert into t{at} (k, n, v) values {};", rows.join(", "));
    }
    site.source.execute(&fill);
    site.target.execute(&fill);
    let pairs = Vec::from_iter((0..types.len()).map(|at| {
        pair(
            &format!("t{at}"),
            &format!("t{at}"),
            "follow: true, columns: v",
        )
    }));
    let daemon = site.configure(&pairs, "").start().when_following();
    let sweeps = daemon.sweeps();
    for (at, (kind, values)) in types.iter().enumerate() {
        let (name, rows) = (
            format!("t{at}"),
            Vec::from_iter(values.iter().map(|it| format!("({it}, 0, 0)"))),
        );
        site.source.execute(&format!(
            "insert into {name} (k, n, v) values {}",
            rows.join(", ")
        ));
        site.target.execute(&format!(
            "update {name} set n = -1 where n = 1; delete from {name} where n = 2"
        ));
        daemon.turn(&name);
        assert_eq!(daemon.open_keys(&name).len(), values.len() + 3, "{kind}");
        assert_eq!(daemon.sweeps(), sweeps, "{kind}");
    }
    daemon.assert_metrics(&[("following", 2 * types.len() as u32)]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_gives_each_kind_of_key() {
    let long = "(select string_agg(md5(g::text), '') from generate_series(1, 70) g)";
    let types: [(&str, &[&str]); 12] = [
        ("bigint", &["-9223372036854775808", "7"]),
        ("numeric(30, 4)", &["1.5", "-0.0001", "100"]),
        ("boolean", &["true", "false"]),
        ("text", &[long, "'é '", "''", "E'a\\n''\\\\'"]),
        ("char(5)", &["'a b'", "''"]),
        ("uuid", &["'0A0B0C0D-0000-4000-8000-00000000000F'"]),
        ("bytea", &["'\\x00ff00'", "''"]),
        ("date", &["'2024-02-29'", "'infinity'", "'0044-03-15 BC'"]),
        ("timestamp", &["'2024-03-31 02:30:00.12'", "'-infinity'"]),
        ("timestamptz", &["'2024-01-01 00:00:00.000001+05:30'"]),
        ("time", &["'24:00'", "'01:02:03.4'"]),
        ("real", &["0.1", "'NaN'", "-1e30"]),
    ];
    finds_each_key(Engine::Postgres, &types, "j jsonb default '{}', a int[]");
}

#[test]
#[ignore = "needs MariaDB"]
fn the_binlog_gives_each_kind_of_key_behind_columns_of_every_kind() {
    let types: [(&str, &[&str]); 14] = [
        ("tinyint unsigned", &["255", "0"]),
        ("mediumint", &["-8388608", "-1", "8388607"]),
        ("mediumint unsigned", &["16777215"]),
        ("int unsigned", &["4294967295"]),
        ("bigint unsigned", &["18446744073709551615", "1"]),
        (
            "decimal(30, 4)",
            &["1.5", "-0.0001", "0", "12345678901234567890"],
        ),
        ("varchar(300)", &["'é😀 '", "''"]),
        ("char(100)", &["'a b'", "''"]),
        ("varchar(9) character set latin1", &["'é€'"]),
        ("binary(4)", &["x'00ff0000'", "x'00000000'"]),
        ("varbinary(4)", &["x'ff00'"]),
        ("date", &["'2024-02-29'", "'1000-01-01'"]),
        (
            "datetime(3)",
            &["'2024-03-31 02:30:00.12'", "'9999-12-31 23:59:59'"],
        ),
        (
            "timestamp(6) default '2001-01-01'",
            &["'2024-01-01 00:00:00.000001'", "'2038-01-01'"],
        ),
    ];
    let uuid: (_, &[_]) = (
        "uuid",
        &[
            "'123e4567-e89b-12d3-a456-426655440000'",
            "'f47ac10b-58cc-4372-a567-0e02b2c3d400'",
        ],
    );
    let is_mariadb = crate::common::server_setting("ROWDRIFT_TEST_MYSQL_BIN") + "/mariadbd";
    let types = Vec::from_iter(
        types
            .into_iter()
            .chain(std::fs::exists(is_mariadb).unwrap().then_some(uuid)),
    );
    let others = "a time(2) default '-01:02:03.4', b json default ('{\"a\": [1]}'), c enum('x', 'y') default 'y', \
        d set('x', 'y') default 'y', e bit(11) default 5, f year default 2024, g double default 1, h blob default ('abc'), \
        i point default (point(1, 2)), l int as (v + 1), m float";
    finds_each_key(Engine::Mysql, &types, others);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn only_keys_within_the_filter_count_and_each_partition_is_heard() {
    let sql = "create table t (id int primary key, v int) partition by range (id);
        create table low partition of t for values from (0) to (500);
        create table high (v int, id int not null); alter table t attach partition high default;
        insert into t select g, 0 from generate_series(1, 999) g;
        create publication rowdrift for table t with (publish_via_partition_root)";
    let Logged { site, _yard } = &Logged::new(Engine::Postgres, sql);
    let pairs = [
        pair("t", "t", "follow: true, where: 'v < 5 -- small'"),
        followed("high"),
    ];
    site.source.execute("update t set v = 9 where id = 1");
    site.target.execute("update t set v = 8 where id = 1");
    let daemon = site.configure(&pairs, "").start().when_following();
    let sweeps = daemon.sweeps();
    site.source.execute("update t set v = 7 where id in (1, 2); update t set id = 1000 where id = 3; insert into t values (1001, 9)");
    daemon.turn("t");
    daemon.turn("high");
    assert_eq!(daemon.open_keys("t"), ["1000", "2", "3"]);
    assert_eq!(daemon.open_keys("high"), ["1000", "1001"]);
    assert_eq!(daemon.sweeps(), sweeps);
    assert_eq!(
        site.source
            .value("select count(*) from pg_replication_slots"),
        "2"
    );

    // The log shows neither.
    site.source.execute("truncate low");
    daemon.turn("t");
    daemon.wait_for("different_rows pair=t kind=extra", 498);
    site.target.execute("alter table t detach partition low");
    daemon.turn("t");
    daemon.wait_for("different_rows pair=t kind=extra", 0);
}
