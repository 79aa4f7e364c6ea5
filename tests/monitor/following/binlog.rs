//! What a binlog shows too early, in another form, or not at all.

use super::lacking::{as_reader, mend};
use super::*;

#[test]
#[ignore = "needs MariaDB"]
fn a_commit_that_waits_for_a_replica_is_looked_up_once_it_can_be_seen() {
    let Logged { site, _yard } = &Logged::new(Engine::Mysql, TABLE);
    let daemon = site
        .configure(&[followed("t")], "")
        .start()
        .when_following();
    let source = &site.source;
    source.execute(
        "set global rpl_semi_sync_master_wait_point = AFTER_SYNC, rpl_semi_sync_master_timeout = 4000, rpl_semi_sync_master_enabled = 1",
    );
    let sweeps = daemon.sweeps();
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| source.execute("update t set v = 1 where id = 2"));
        while !writer.is_finished() {
            daemon.turn("t");
        }
    });
    wait_until("the row", || {
        daemon.turn("t");
        daemon.open_keys("t") == ["2"]
    });
    assert_eq!(daemon.sweeps(), sweeps);
}

#[test]
#[ignore = "needs MariaDB"]
fn a_cascade_is_noticed_from_a_versioned_table_and_never_hides_behind_a_grant() {
    let tables = "create table top (id int primary key) with system versioning;
        create table middle (id int primary key, foreign key (id) references top (id) on delete cascade);
        create table t (id int primary key, foreign key (id) references middle (id) on delete cascade);
        insert into top values (1), (2); insert into middle values (1), (2); insert into t values (1), (2)";
    let Logged { site, _yard } = &Logged::new(Engine::Mysql, tables);
    site.source.execute(
        "create user reader@localhost; grant select on t to reader@localhost;
         grant replication slave, replication client on *.* to reader@localhost",
    );
    as_reader(site, "root@");
    assert_contains(&mend(site), &["GRANT SELECT ON", "`middle`"]);
    assert_contains(&mend(site), &["GRANT SELECT ON", "`top`"]);
    let daemon = site.start().when_following();
    site.source.execute("delete from top where id = 1");
    daemon.turn("t");
    daemon.assert_metrics(&[("following_fallback", 0), ("hard_deletes", 1)]);
}

#[test]
#[ignore = "needs MariaDB"]
fn a_replica_that_logs_nothing_is_a_gap_however_briefly_it_ran() {
    let Logged { site, _yard } = &Logged::new(Engine::Mysql, TABLE);
    let daemon = site
        .configure(&[followed("t")], "")
        .start()
        .when_following();
    // Its primary is this server, whose own events it would skip, so the write stands in for what it applies.
    let port = site.source.value("select @@port");
    site.source.execute(&format!(
        "change master to master_host = '127.0.0.1', master_port = {port}; start slave sql_thread; stop slave;
         set sql_log_bin = 0; delete from t where id = 1"
    ));
    daemon.turn("t");
    assert_eq!(daemon.open_keys("t"), ["1"]);
}

#[test]
#[ignore = "needs MariaDB"]
fn a_binlog_with_any_filter_is_not_followed() {
    let mut yard = Yard::new();
    let port = yard.mysql("--log-bin=log --binlog-format=ROW --binlog-ignore-db=mysql");
    let [source, target] =
        [(); 2].map(|()| Scratch::on(Engine::Mysql, format!("mysql://root@127.0.0.1:{port}")));
    source.execute(TABLE);
    target.execute(TABLE);
    assert_contains(
        &mend(Site::of(source, target).configure(&[followed("t")], "")),
        &["falls back to a full pass", "can hide a TRUNCATE"],
    );
}
