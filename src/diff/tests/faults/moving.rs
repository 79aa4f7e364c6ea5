//! Rows that move while their table is read in slices.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use tokio::runtime::Handle;

use super::aimed::leave;
use super::server::Server;
use super::site::{KEYS, Site};
use crate::diff::Diff;
use crate::model::Algorithm;

const ALGORITHMS: [Algorithm; 2] = [Algorithm::Stream, Algorithm::Hashdiff];
const EVERY_PASS: u32 = u32::MAX;
/// With room on every page, the last row lands on one of the first.
const MAKE_ROOM: [&str; 2] = ["alter table $t set (fillfactor = 100)", "vacuum $t"];
const MOVE_LAST_ROW: &str =
    "with gone as (delete from $t where id = '300' returning *) insert into $t select * from gone";

fn sql(site: &Site, template: &str) -> String {
    template.replace("$t", &format!("{}.t", site.account.name))
}

async fn change(site: &Site, templates: &[&str]) {
    for template in templates {
        site.account.server.change(&sql(site, template)).await;
    }
}

/// Rows 1 to 300 on both sides, until `damage` is done to the target.
async fn pair(server: &Arc<Server>, keys: [&str; 2], damage: &str) -> ([Site; 2], Diff) {
    let sites = [
        Site::new(server, keys[0], false).await,
        Site::new(server, keys[1], false).await,
    ];
    change(&sites[1], &[damage]).await;
    let diff = Diff::new(sites[0].table(), sites[1].table());
    (sites, diff.key(["id"]).threads(1))
}

/// Makes a change between the first two slices of one of the passes over the source.
/// Returns how many rows were unchanged, changed, missing and extra.
async fn run_with_change(diff: Diff, source: &Site, pass: u32, template: &str) -> [u64; 4] {
    let (server, statement) = (Arc::clone(&source.account.server), sql(source, template));
    let (passes, was_first) = (AtomicU32::new(0), AtomicBool::new(false));
    let was_made = Arc::new(AtomicBool::new(false));
    let made = Arc::clone(&was_made);
    let diff = diff.approve(move |query| {
        let has = |words: [&str; 2]| words.iter().any(|word| query.sql.contains(word));
        let (has_start, has_end) = (has(["ctid >= ", "` > "]), has(["ctid < ", "` <= "]));
        let is_slice =
            query.side == "source" && (has_start || has_end) && !query.sql.contains("OFFSET");
        let is_second = is_slice && was_first.swap(!has_start, Relaxed);
        if is_second && [passes.fetch_add(1, Relaxed), EVERY_PASS].contains(&pass) {
            Handle::current().block_on(server.change(&statement));
            made.store(true, Relaxed);
        }
        true
    });
    let rows = diff.run().await.unwrap().rows;
    assert!(was_made.load(Relaxed), "the source had no such pass");
    [rows.unchanged, rows.changed, rows.missing, rows.extra]
}

async fn assert_moved_to_the_first_page(site: &Site) {
    let page = sql(
        site,
        "select (ctid::text::point)[0] from $t where id = '300'",
    );
    assert_eq!(site.account.server.sql(&page).await, ["0"]);
}

pub async fn to_a_page_that_was_read(server: &Arc<Server>) {
    // Streaming, the checksums, the fetch of their dirty bucket, and the rescan that rechecks many keys.
    for (algorithm, pass, lost) in [
        (Algorithm::Stream, 0, 1),
        (Algorithm::Hashdiff, 0, 1),
        (Algorithm::Hashdiff, 1, 1),
        (Algorithm::Stream, 1, 100),
    ] {
        let damage = format!("delete from $t where id::int > 300 - {lost}");
        let (sites, diff) = pair(server, [KEYS[1]; 2], &damage).await;
        change(&sites[0], &MAKE_ROOM).await;
        let diff = diff.algorithm(algorithm).recheck(Duration::from_millis(1));
        let rows = run_with_change(diff, &sites[0], pass, MOVE_LAST_ROW).await;
        assert_moved_to_the_first_page(&sites[0]).await;
        assert_eq!(rows, [300 - lost, 0, lost, 0], "{algorithm:?}, pass {pass}");
        leave(sites).await;
    }
}

/// No snapshot lists the id of a savepoint, and a standby's lists no id at all.
pub async fn in_a_transaction_older_than_the_run(server: &Arc<Server>) {
    for algorithm in ALGORITHMS {
        let (sites, diff) = pair(server, [KEYS[1]; 2], "delete from $t where id = '300'").await;
        change(&sites[0], &MAKE_ROOM).await;
        let open = format!("begin; savepoint s; {MOVE_LAST_ROW}; prepare transaction 'open'");
        change(&sites[0], &[&open, "update $t set v = v where id = '150'"]).await;
        let diff = diff.algorithm(algorithm);
        let rows = run_with_change(diff, &sites[0], 0, "commit prepared 'open'").await;
        assert_moved_to_the_first_page(&sites[0]).await;
        assert_eq!(rows, [299, 0, 1, 0], "{algorithm:?}");
        leave(sites).await;
    }
}

pub async fn with_its_whole_table(server: &Arc<Server>) {
    let rewrite = "alter table $t set (fillfactor = 100); create index backward on $t ((-id::int)); cluster $t using backward";
    let reload = "truncate $t; insert into $t select generate_series(300, 1, -1), 1";
    for (algorithm, rebuild) in ALGORITHMS
        .iter()
        .flat_map(|it| [(*it, rewrite), (*it, reload)])
    {
        let (sites, diff) = pair(server, [KEYS[1]; 2], "delete from $t where id = '300'").await;
        let rows = run_with_change(diff.algorithm(algorithm), &sites[0], 0, rebuild).await;
        assert_eq!(rows, [299, 0, 1, 0], "{algorithm:?}, {rebuild}");
        leave(sites).await;
    }
}

pub async fn and_so_is_seen_as_often_as_its_duplicate(server: &Arc<Server>) {
    let keyless = "varchar(9)";
    for (algorithm, key) in ALGORITHMS
        .iter()
        .flat_map(|it| [(*it, KEYS[1]), (*it, keyless)])
    {
        let (sites, diff) = pair(server, [key, keyless], "insert into $t values ('1', 1)").await;
        let touch = "update $t set v = v where id = '1'";
        let rows = run_with_change(diff.algorithm(algorithm), &sites[0], 0, touch).await;
        assert_eq!(rows, [300, 0, 0, 1], "{algorithm:?}, {key}");
        leave(sites).await;
    }
}

pub async fn and_so_comes_twice_in_every_rescan(server: &Arc<Server>) {
    let damage = "delete from $t where id::int <= 100";
    let (sites, diff) = pair(server, [KEYS[1]; 2], damage).await;
    let diff = diff
        .algorithm(Algorithm::Stream)
        .recheck(Duration::from_millis(1));
    // Each pass finds another of these rows still on its first page.
    let touch = "update $t set v = v where ctid = (select min(ctid) from $t)";
    let rows = run_with_change(diff, &sites[0], EVERY_PASS, touch).await;
    assert_eq!(rows, [200, 0, 100, 0]);
    leave(sites).await;
}

pub async fn in_a_primary_key_that_is_not_compared(server: &Arc<Server>) {
    for algorithm in ALGORITHMS {
        let keys = ["varchar(9) not null unique"; 2];
        let (sites, diff) = pair(server, keys, "delete from $t where id = '99'").await;
        change(
            &sites[0],
            &["alter table $t add n int auto_increment primary key"],
        )
        .await;
        let diff = diff.algorithm(algorithm).ignore(["n"]);
        let rows =
            run_with_change(diff, &sites[0], 0, "update $t set n = -1 where id = '99'").await;
        assert_eq!(rows, [299, 0, 1, 0], "{algorithm:?}");
        leave(sites).await;
    }
}

pub async fn out_of_sight_of_dirty_reads(server: &Arc<Server>) {
    let (sites, diff) = pair(server, [KEYS[0]; 2], "delete from $t").await;
    let reloading = "set global transaction isolation level read uncommitted;
                     xa start 'open'; delete from $t; xa end 'open'; xa prepare 'open'";
    change(&sites[0], &[reloading]).await;
    assert_eq!(diff.run().await.unwrap().rows.missing, 300);
    server.change("xa rollback 'open'").await;
    leave(sites).await;
}
