//! Without a feed, `validate --connect` says what to do, and the daemon reads it all.

use super::*;

/// Does as `validate --connect` says of the source, and returns what it said.
pub(super) fn mend(site: &Site) -> String {
    let (status, said, errors) = site.command("validate --connect");
    assert_eq!(status, 0, "{errors}");
    for line in said
        .lines()
        .filter_map(|it| it.strip_prefix("    source: "))
    {
        if let Some((_, statement)) = line.split_once(": ").filter(|_| line.ends_with(';')) {
            site.source.execute(statement);
        }
    }
    said
}

pub(super) fn as_reader(site: &Site, administrator: &str) {
    let url = site.source.url().replace(administrator, "reader@");
    site.write(
        &site
            .yaml(&[followed("t")], "")
            .replace(site.source.url(), &url),
    );
}

fn falls_back_until_it_is_mended(site: &Site, statements: &[&str]) {
    let daemon = site.start().when_following();
    site.source.execute("delete from t where id = 1");
    daemon.turn("t");
    daemon.assert_metrics(&[
        ("following side=source", 0),
        ("following_fallback", 1),
        ("hard_deletes", 1),
    ]);
    assert_contains(
        &daemon.request("GET", "/pairs/t", &[]).1,
        &["falls back to a full pass", statements[0]],
    );

    assert_contains(&mend(site), statements);
    site.source.execute("delete from t where id = 2");
    daemon.turn("t");
    daemon.assert_metrics(&[
        ("following side=source", 1),
        ("following_fallback", 0),
        ("hard_deletes", 2),
    ]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_needs_a_role_and_a_whole_publication_of_tables_with_keys() {
    let Logged { site, _yard } = &Logged::new(Engine::Postgres, TABLE);
    site.source
        .execute("create role reader login in role pg_read_all_data");
    as_reader(site, "postgres@");
    falls_back_until_it_is_mended(
        site,
        &["ALTER ROLE reader REPLICATION;", "CREATE PUBLICATION"],
    );

    let more = "create table keyless (id int); create table deferred (id int primary key deferrable);
        create table filtered (id int primary key); create table listed (id int primary key, v int); create view seen as table t";
    site.source.execute(&format!(
        "{more}; alter publication rowdrift add table filtered where (id > 0), listed (id)"
    ));
    site.target.execute(more);
    let mut pairs = Vec::from(["keyless", "deferred", "filtered", "listed", "seen"].map(followed));
    pairs.push(pair("other_key", "t", "follow: true, key: v"));
    pairs.push(pair(
        "timed",
        "t",
        "follow: true, where: 'id < extract(second from now())'",
    ));
    let said = mend(site.configure(&pairs, ""));
    assert_eq!(
        said.matches("falls back to a full pass").count(),
        pairs.len(),
        "{said}"
    );
    assert_contains(
        &said,
        &[
            "do not publish it",
            "a row filter or a column list",
            "without the key column v",
            "holds `now`",
        ],
    );
    site.source.execute("insert into keyless values (1); insert into deferred values (1); delete from keyless; delete from deferred");

    site.source
        .execute("alter publication rowdrift set (publish = 'insert, update, truncate')");
    assert_contains(
        &mend(site.configure(&[followed("t")], "")),
        &["leaves out some operations"],
    );
}

#[test]
#[ignore = "needs MariaDB"]
fn the_binlog_needs_rows_and_a_grant() {
    let Logged { site, _yard } = &Logged::new(Engine::Mysql, TABLE);
    site.source.execute("create user reader@localhost; grant select on *.* to reader@localhost; set global binlog_format = 'MIXED'");
    as_reader(site, "root@");
    falls_back_until_it_is_mended(
        site,
        &[
            "GRANT REPLICATION SLAVE",
            "SET GLOBAL binlog_format = 'ROW';",
        ],
    );
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn no_slot_is_made_through_a_pooler() {
    let sql = format!("{TABLE}; create publication rowdrift for table t");
    let site = Site::of(
        Scratch::with(Engine::Postgres, &sql),
        Scratch::with(Engine::Sqlite, TABLE),
    );
    let yaml = site.yaml(&[followed("t")], "");
    site.write(&yaml.replace(site.source.url(), &site.source.pgbouncer_url()));
    assert_contains(
        &mend(&site),
        &["falls back to a full pass", "goes through a pooler"],
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_target_without_a_feed_gets_a_second_look_and_is_verified_by_sweeps_alone() {
    let rows = "create table t (id int primary key, v int); insert into t select g, 0 from generate_series(1, 99) g";
    let Logged { site, _yard } = &Logged::new(Engine::Postgres, rows);
    site.source
        .execute("create publication rowdrift for table t");
    let daemon = site
        .configure(&[followed("t")], "")
        .start()
        .when_following();
    let (sweeps, verified) = (daemon.sweeps(), daemon.json("t")["verified_up_to"].clone());
    site.source
        .execute("insert into t values (100, 0); delete from t where id = 100");
    daemon.turn("t");
    // The pipeline carries the insert a moment later, and loses the delete.
    site.target.execute("insert into t values (100, 0)");
    wait_until("the second look", || daemon.turn("t") > 0);
    assert_eq!(daemon.open_keys("t"), ["100"]);
    assert_eq!(
        (daemon.sweeps(), &daemon.json("t")["verified_up_to"]),
        (sweeps, &verified)
    );
    assert_contains(
        &daemon.request("GET", "/pairs/t", &[]).1,
        &["change in the target alone waits"],
    );
}
