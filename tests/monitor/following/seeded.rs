//! Whatever is done to the tables, the feeds and the daemon, the ledger ends as a full comparison would.
//!
//! `ROWDRIFT_TEST_SEED` names the first history, and `ROWDRIFT_TEST_ROUNDS` how many there are.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::*;

const ROWS: u32 = 3_000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Writes,
    Truncate,
    Alter,
    Swap,
    Cascade,
    HugeTransaction,
    KillFeeds,
    KillDaemon,
    /// A write that is in no log, or is in it as a statement.
    Unlogged,
    Statement,
}

/// Also returns it with a part left out, as a faulty pipeline would apply it.
fn writes(random: &mut Rng, fresh: &mut u32) -> [String; 2] {
    let [mut all, mut some] = [String::new(), String::new()];
    for _ in 0..12 {
        let id = random.u32(1..=ROWS);
        *fresh += 1;
        let statement = match random.u8(..4) {
            0 => format!("insert into t (id, v) values ({fresh}, 0);"),
            1 => format!("delete from t where id = {id};"),
            2 => format!("update t set id = {fresh} where id = {id};"),
            _ => format!("update t set v = {fresh} where id between {id} and {id} + 2;"),
        };
        some += if random.u8(..4) > 0 { &statement } else { "" };
        all += &statement;
    }
    [all + "select 1", some + "select 1"]
}

fn differing(site: &Site) -> Vec<String> {
    let rows = |side: &Scratch| BTreeSet::from_iter(side.rows("select id, parent, v from t"));
    let (source, target) = (rows(&site.source), rows(&site.target));
    let ids = source
        .symmetric_difference(&target)
        .map(|row| row[0].clone().unwrap());
    Vec::from_iter(BTreeSet::from_iter(ids))
}

fn play(engine: Engine, seed: u64) {
    use Step::*;
    let (mut random, is_postgres) = (Rng::with_seed(seed), engine == Engine::Postgres);
    let parents = Vec::from_iter((0..100).map(|id| format!("({id})"))).join(",");
    let rows = Vec::from_iter((1..=ROWS).map(|id| format!("({id}, {}, 0)", id % 100))).join(",");
    let create = |name: &str| {
        format!(
            "create table {name} (id int primary key, parent int, v int, foreign key (parent) references p (id) on delete cascade on update cascade)"
        )
    };
    let sql = format!(
        "create table p (id int primary key); insert into p values {parents}; {}; insert into t values {rows}",
        create("t")
    );
    let Logged { site, _yard } = &Logged::published(engine, &sql);
    let mut daemon = site
        .configure(&[followed("t")], "")
        .start()
        .when_following();
    let mut steps = vec![
        Truncate,
        Alter,
        Swap,
        Cascade,
        HugeTransaction,
        KillFeeds,
        KillDaemon,
    ];
    steps.extend(if is_postgres {
        &[][..]
    } else {
        &[Unlogged, Statement]
    });
    random.shuffle(&mut steps);
    let mut fresh = ROWS;
    for step in steps.into_iter().flat_map(|step| [step, Writes]) {
        let (side, id) = (
            [&site.source, &site.target][random.usize(..2)],
            random.u32(1..90),
        );
        let (sweeps, lose) = (
            daemon.sweeps(),
            format!("update t set v = -1 - {id} where id between {id} and {id} + 9"),
        );
        match step {
            Writes => {
                let [all, some] = writes(&mut random, &mut fresh);
                side.execute(&format!("begin; {all}; commit"));
                [&site.source, &site.target].into_iter().find(|it| it.name() != side.name()).unwrap().execute(&some);
            }
            Truncate => side.execute(&format!(
                "create table kept as select id, parent, v from t where id % 100 <> {id}; truncate t; insert into t (id, parent, v) select * from kept; drop table kept"
            )),
            Alter if is_postgres => side.execute(&format!("alter table t alter v type bigint using v + (id % 200 = {id})::int")),
            Alter => side.execute(&format!("alter table t drop primary key, modify id bigint after v, add primary key (id); {lose}")),
            Swap => side.execute(&format!(
                "{}; insert into new select id, parent, v from t where id % 300 <> {id}; drop table t; alter table new rename to t", create("new")
            )),
            Cascade if random.bool() => side.execute(&format!("delete from p where id = {id}")),
            Cascade => side.execute(&format!("update p set id = 500 where id = {id}")),
            HugeTransaction => {
                site.source.execute("update t set v = v + 1");
                site.target.execute(&format!("update t set v = v + 1 where id % 100 <> {id}"));
            }
            KillFeeds if is_postgres => side.execute(&format!("select pg_terminate_backend(active_pid, 9000) from pg_replication_slots; {lose}")),
            KillFeeds => {
                for reader in side.rows("select id from information_schema.processlist where command like 'Binlog Dump%'").concat() {
                    side.try_execute(&format!("kill {}", reader.unwrap())).ok();
                }
                side.execute(&lose);
            }
            KillDaemon => {
                drop(daemon);
                side.execute(&lose);
                daemon = site.start();
            }
            Unlogged => {
                side.execute(&format!("set sql_log_bin = 0; {lose}"));
                daemon.run("t", "sweep");
            }
            Statement => side.execute(&format!("set binlog_format = 'STATEMENT'; {lose}")),
        }
        daemon.turn("t");
        daemon = daemon.when_following();
        daemon.wait_for("in_flight_rows", 0);
        assert_eq!(
            daemon.open_keys("t"),
            differing(site),
            "seed {seed}, after {step:?}"
        );
        if step == Writes || step == Cascade && is_postgres {
            assert_eq!(daemon.sweeps(), sweeps, "seed {seed}, after {step:?}");
        }
        daemon.assert_metrics(&[("following", 2)]);
    }
    drop(daemon);
    let left = match is_postgres {
        true => "select count(*) from pg_replication_slots",
        false => {
            "select count(*) from information_schema.processlist where command like 'Binlog Dump%'"
        }
    };
    wait_until("nothing to be left", || site.source.value(left) == "0");
}

#[test]
#[ignore = "needs PostgreSQL and MariaDB"]
fn the_ledger_ends_as_a_full_comparison_would() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let first: u64 = setting("ROWDRIFT_TEST_SEED", 0);
    std::thread::scope(|scope| {
        for engine in [Engine::Postgres, Engine::Mysql] {
            scope.spawn(move || {
                (first..first + setting("ROWDRIFT_TEST_ROUNDS", 1))
                    .for_each(|seed| play(engine, seed))
            });
        }
    });
}
