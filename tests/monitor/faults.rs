//! Faults of the daemon's own: a state that is full or locked, and `kill -9`.

use std::process::Command;
use std::time::Duration;

use sqlx::{ConnectOptions, Connection};

use crate::common::{BINARY, Engine, Scratch, block_on};
use crate::support::*;

fn is_ready(daemon: &Daemon) -> bool {
    daemon.request("GET", "/-/ready", &[]).0 == 200
}

/// A result that cannot be stored is an error, and changes no figure.
fn assert_a_run_is_not_stored(site: &Site, daemon: &Daemon) {
    site.source.execute("delete from orders where id = 1");
    daemon.run("orders", "scheduled");
    daemon.assert_metrics(&[
        ("runs_total outcome=error", 1),
        ("hard_deletes", 0),
        ("leader", 1),
    ]);
}

fn assert_the_next_run_is_stored(site: &Site, daemon: Daemon, webhook: &Receiver) {
    daemon.run("orders", "scheduled");
    assert!(is_ready(&daemon));
    webhook.expect(&[("firing", BREACHED)]);
    drop(daemon);
    site.start().wait_for("hard_deletes_detected_total", 1);
}

/// Starts a daemon whose writes fail, as on a full disk, once [`limit_files_to`] says so.
fn start_with_limits(site: &Site) -> Daemon {
    let mut command = Command::new("env");
    command.args(["--ignore-signal=XFSZ", BINARY]);
    Daemon::start_as(command, &site.path("rowdrift.yaml")).after_runs(1)
}

fn limit_files_to(size: &str, daemon: &Daemon) {
    let words = [format!("--pid={}", daemon.id()), format!("--fsize={size}:")];
    let status = Command::new("prlimit").args(words).status();
    assert!(status.unwrap().success());
}

#[test]
#[ignore = "needs prlimit"]
fn a_reload_on_a_full_disk_takes_effect_once_there_is_room() {
    let site = Site::new();
    let daemon = start_with_limits(site.configure(&orders(""), ""));
    limit_files_to("0", &daemon);
    site.configure(&[pair("renamed", "orders", "")], "");
    wait_until("it to step down", || daemon.metric("leader") == Some(0.0));

    limit_files_to("unlimited", &daemon);
    daemon.wait_for_at_least("runs_total pair=renamed outcome=ok", 1);
    assert!(is_ready(&daemon));
}

#[test]
#[ignore = "needs prlimit"]
fn a_daemon_outlasts_a_disk_that_takes_neither_its_state_nor_its_log() {
    let (site, webhook) = (Site::new(), Receiver::webhook());
    let daemon = start_with_limits(site.configure(&orders(""), &webhook.as_only_webhook()));
    limit_files_to("0", &daemon);
    assert_a_run_is_not_stored(&site, &daemon);
    assert!(!is_ready(&daemon));

    limit_files_to("unlimited", &daemon);
    wait_until("it to be ready without a run", || is_ready(&daemon));
    assert_the_next_run_is_stored(&site, daemon, &webhook);
}

fn a_daemon_outlasts_a_locked_state<C: ConnectOptions>(state: Scratch, lock: &'static str)
where
    C::Connection: Sized,
{
    let (site, webhook) = (Site::new(), Receiver::webhook());
    let rest = format!("state: '{}'\n{}", state.url(), webhook.as_only_webhook());
    let daemon = site.configure(&orders(""), &rest).start().after_runs(1);
    let options = C::from_url(&state.url().parse().unwrap()).unwrap();
    let mut holder = block_on(options.connect()).unwrap();
    let transaction = block_on(holder.begin_with(lock)).unwrap();
    assert_a_run_is_not_stored(&site, &daemon);

    block_on(transaction.rollback()).unwrap();
    assert_the_next_run_is_stored(&site, daemon, &webhook);
    block_on(holder.close()).unwrap();
}

#[test]
fn a_daemon_outlasts_a_locked_state_in_sqlite() {
    let state = Scratch::new(Engine::Sqlite);
    a_daemon_outlasts_a_locked_state::<sqlx::sqlite::SqliteConnectOptions>(
        state,
        "begin immediate",
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_daemon_outlasts_a_locked_state_in_postgres() {
    let (state, lock) = (
        Scratch::new(Engine::Postgres),
        "begin; lock rowdrift_differences",
    );
    a_daemon_outlasts_a_locked_state::<sqlx::postgres::PgConnectOptions>(state, lock);
}

#[test]
fn kills_at_seeded_moments_store_each_result_whole_or_not_at_all() {
    let (site, webhook) = (Site::new(), Receiver::webhook());
    let rounds: u32 = std::env::var("ROWDRIFT_TEST_ROUNDS").map_or(12, |it| it.parse().unwrap());
    site.configure(&orders(""), &webhook.as_only_webhook());
    let (mut random, mut stored) = (fastrand::Rng::with_seed(0), 0);
    let mut delay = Duration::from_millis(30);
    let figure = "select json_extract(state, '$.hard_deletes_detected') || '' from rowdrift_pairs";
    for round in 1..=rounds {
        (site.target).execute(&format!("insert into orders (id) values (1000 + {round})"));
        let daemon = site.start();
        daemon.request("POST", "/api/v1/pairs/orders/run", &[]);
        std::thread::sleep(delay.mul_f64(0.5 + random.f64()));
        drop(daemon);

        assert_eq!(site.query_state("pragma integrity_check"), ["ok"]);
        let counted = site.query_state(figure);
        assert_eq!(
            site.query_state(
                "select count(*) || '' from rowdrift_differences where confirmed_at is not null"
            ),
            counted
        );
        let was_stored = counted == [round.to_string()];
        stored += u32::from(was_stored);
        // The kills close in on the moment of the commit, however fast the machine is.
        delay = delay
            .mul_f64(if was_stored { 0.7 } else { 1.4 })
            .min(Duration::from_secs(2));
    }
    println!("of {rounds} kills, {stored} came after the result was stored");
    let daemon = site.start();
    daemon.run("orders", "scheduled");
    daemon.assert_metrics(&[
        ("hard_deletes", rounds),
        ("hard_deletes_detected_total", rounds),
    ]);
    // One that was sent right before a kill is sent again, as is one that has grown. All are the same alert.
    let mut bodies = webhook.wait_for(1);
    bodies
        .dedup_by_key(|body| ["status", "startsAt"].map(|field| body["alerts"][0][field].clone()));
    assert_eq!(bodies.len(), 1, "{bodies:?}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_ends_the_query_of_a_daemon_that_was_killed() {
    let table = "create table orders (id int primary key); insert into orders values (1)";
    let [source, target] = [(); 2].map(|()| Scratch::with(Engine::Postgres, table));
    let site = Site::of(source, target);
    let daemon = site
        .configure(&orders("where: pg_sleep(3600 + id) is null"), "")
        .start();
    let sleepers = "select count(*) from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'";
    wait_until("the query", || site.source.value(sleepers) != "0");
    drop(daemon);
    wait_until("its end", || site.source.value(sleepers) == "0");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_run_that_waits_for_a_lock_leaves_its_slot_to_the_other_pairs() {
    let tables = "create table locked (id int primary key); create table free (id int primary key)";
    let [source, target] = [(); 2].map(|()| Scratch::with(Engine::Postgres, tables));
    let site = Site::of(source, target);
    let mut holder = block_on(sqlx::PgConnection::connect(site.target.url())).unwrap();
    block_on(sqlx::raw_sql("begin; lock locked").execute(&mut holder)).unwrap();
    let pairs = ["locked", "free"].map(|name| pair(name, name, ""));
    let daemon = site.configure(&pairs, "max_concurrent_runs: 1").start();

    daemon.wait_for("runs_total pair=free outcome=ok", 1);
    daemon.assert_metrics(&[("runs_total pair=locked", 0)]);
    block_on(holder.close()).unwrap();
    daemon.wait_for("runs_total pair=locked outcome=ok", 1);
}
