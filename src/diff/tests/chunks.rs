//! Every way of cutting and searching a table gives the answer of a naive diff.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use super::Scratch;
use crate::connect::Between;
use crate::diff::confirm::{Confirmation, tally::Tally};
use crate::diff::suspect::{Examined, Suspect};
use crate::diff::{Diff, Event, Plan, Progress};
use crate::model::{Algorithm, Kind, RowCounts, Value};

/// Columns `a`, `b`, `v` and `n`.
type Row = (Option<i64>, String, i64, Option<i64>);
type Found = Vec<(Vec<Option<String>>, Kind)>;

struct Shape {
    key: &'static [&'static str],
    constraint: &'static str,
    a: fn(i64) -> Option<i64>,
}

const SHAPES: [Shape; 10] = [
    Shape {
        key: &["a"],
        constraint: ", primary key (a)",
        a: |n| Some(n - 100),
    },
    Shape {
        key: &["a"],
        constraint: ", primary key (a)",
        a: |n| Some((n - 150).pow(7)),
    },
    Shape {
        key: &["a", "b"],
        constraint: ", primary key (a, b)",
        a: |n| Some(if n % 9 == 0 { n } else { 7 }),
    },
    Shape {
        key: &["a", "v", "b"],
        constraint: ", unique (a, v, b)",
        a: |n| (n % 40 != 0).then_some(if n % 9 == 0 { n } else { 7 }),
    },
    Shape {
        key: &["a", "n"],
        constraint: ", primary key (a, n)",
        a: |n| Some([i64::MIN, 0, 0, i64::MAX, n][n as usize % 5]),
    },
    Shape {
        key: &["a", "n"],
        constraint: ", unique (a, n)",
        a: |n| Some(n.min(200) / 25),
    },
    Shape {
        key: &["b"],
        constraint: ", primary key (b)",
        a: Some,
    },
    Shape {
        key: &["b", "a"],
        constraint: ", primary key (b, a)",
        a: Some,
    },
    Shape {
        key: &["a"],
        constraint: ", unique (a, b)",
        a: |n| (n % 20 != 0).then_some(n / 3),
    },
    Shape {
        key: &["a"],
        constraint: "",
        a: |n| (n % 50 != 0).then_some(n / 2),
    },
];

fn tables(shape: &Shape, random: &mut fastrand::Rng) -> [Vec<Row>; 2] {
    let rate = [0.01, 0.1, 0.9][random.usize(..3)];
    let [mut source, mut target] = [Vec::new(), Vec::new()];
    for n in 0..400 {
        let row = (
            (shape.a)(n),
            format!("{}{n}", ["a", "B", "_", "é"][n as usize % 4]),
            n % 5,
            (n % 30 != 0 || shape.constraint.contains("primary")).then_some(n),
        );
        let fate = if random.f64() < rate {
            random.u8(..3)
        } else {
            3
        };
        source.extend((fate != 0).then(|| row.clone()));
        target.extend((fate != 1).then(|| (row.0, row.1, row.2 + i64::from(fate == 2), row.3)));
    }
    random.shuffle(&mut target);
    [source, target]
}

/// The differences and the number of unchanged rows among the keys with a row whose `v` is at least `least`.
fn naive(shape: &Shape, tables: &[Vec<Row>; 2], least: i64) -> (Found, u64) {
    let mut by_key = BTreeMap::<_, [BTreeSet<&Row>; 2]>::new();
    for (side, rows) in tables.iter().enumerate() {
        for row in rows {
            let part = |name: &&str| match *name {
                "a" => row.0.map(|a| a.to_string()),
                "b" => Some(row.1.clone()),
                "v" => Some(row.2.to_string()),
                _ => row.3.map(|n| n.to_string()),
            };
            by_key
                .entry(shape.key.iter().map(part).collect::<Vec<_>>())
                .or_default()[side]
                .insert(row);
        }
    }
    by_key.retain(|_, sides| sides.iter().flatten().any(|row| row.2 >= least));
    let (mut found, mut unchanged) = (Vec::new(), 0);
    for (key, [source, target]) in by_key {
        let same = source.intersection(&target).count();
        let (old, new) = (source.len() - same, target.len() - same);
        unchanged += same as u64;
        for (kind, rows) in [
            (Kind::Changed, old.min(new)),
            (Kind::Missing, old.saturating_sub(new)),
            (Kind::Extra, new.saturating_sub(old)),
        ] {
            found.extend(std::iter::repeat_n((key.clone(), kind), rows));
        }
    }
    (found, unchanged)
}

async fn fill(scratch: &Scratch, name: &str, shape: &Shape, rows: &[Row]) {
    let integer = if scratch.schema == "main" {
        "integer"
    } else {
        "bigint"
    };
    let literal = |number: &Option<i64>| number.map_or("null".to_owned(), |n| n.to_string());
    let values: Vec<String> = rows
        .iter()
        .map(|(a, b, v, n)| format!("({}, '{b}', {v}, {})", literal(a), literal(n)))
        .collect();
    // A low fill factor spreads even a few rows over enough pages to be sliced.
    let options = if scratch.database.engine().name == "PostgreSQL" {
        " with (fillfactor = 10)"
    } else {
        ""
    };
    let (constraint, values) = (shape.constraint, values.join(", "));
    let create = format!(
        "create table {{schema}}.{name} (a {integer}, b varchar(9), v int, n int{constraint}){options}"
    );
    scratch
        .execute(&format!(
            "{create}; insert into {{schema}}.{name} values {values}"
        ))
        .await;
}

/// Ends the run at every second bookmark, and goes on with another. Also returns how often it did.
async fn with_restarts(mut diff: Diff) -> (Found, RowCounts, u32) {
    (diff.purpose.stores_keys, diff.purpose.was_cut_short) = (true, true);
    let (mut findings, mut restarts) = (BTreeMap::new(), 0);
    'runs: loop {
        let (mut run, mut bookmarks) = (diff.start(), 0);
        while let Some(event) = run.next_event().await {
            match event {
                Event::Found(finding) => {
                    let rows = finding.differences().map(|row| (row.key, row.kind));
                    findings.insert(finding.key(), Vec::from_iter(rows));
                }
                Event::Reached(bookmark) if bookmarks == 1 => {
                    let stored = serde_json::to_string(&bookmark).unwrap();
                    diff.purpose.bookmark = serde_json::from_str(&stored).unwrap();
                    restarts += 1;
                    continue 'runs;
                }
                Event::Reached(_) => bookmarks += 1,
            }
        }
        let mut found: Found = findings.into_values().flatten().collect();
        found.sort();
        return (found, run.finish().await.unwrap().rows, restarts);
    }
}

#[tokio::test]
async fn a_range_counts_a_key_that_the_source_has_gained_in_it_and_leaves_others_to_theirs() {
    let scratch = Scratch::new("sqlite").await;
    for (name, v) in [("source", 1), ("target", 2)] {
        scratch.execute(&format!(
            "create table {name} (id text primary key, v int); insert into {name} values ('here', {v}), ('there', {v})"
        )).await;
    }
    let diff = Diff::new(scratch.table("source"), scratch.table("target"));
    let plan = Arc::new(Plan::new(diff).await.unwrap());
    let (listener, mut events) = tokio::sync::mpsc::channel(9);
    let mut tally = Tally::new(Arc::clone(&plan), Progress::default(), listener);
    // The search saw neither key in the source.
    let text = |it: &str| Value::Text(it.into());
    let mut examined = Examined {
        value_range: Some(Between {
            after: None,
            up_to: Some(text("m")),
        }),
        ..Examined::default()
    };
    for key in ["here", "there"] {
        examined
            .suspects
            .push(Suspect::new(vec![text(key)]))
            .unwrap();
    }
    let mut confirmation = Confirmation::new(&plan, &mut tally).await.unwrap();
    confirmation.take(examined).await.unwrap();
    let found = events.try_recv().unwrap();
    assert!(matches!(&found[..], [Event::Found(it)] if it.key().0 == [text("here")]));
}

async fn check(engines: [&str; 2]) {
    let scratches = [
        Scratch::new(engines[0]).await,
        Scratch::new(engines[1]).await,
    ];
    let is_one_database = engines[0] == engines[1];
    let homes = [&scratches[0], &scratches[usize::from(!is_one_database)]];
    for (seed, shape) in SHAPES.iter().cycle().take(SHAPES.len() + 3).enumerate() {
        let tables = tables(shape, &mut fastrand::Rng::with_seed(seed as u64));
        let names = [format!("source{seed}"), format!("target{seed}")];
        for side in 0..2 {
            fill(homes[side], &names[side], shape, &tables[side]).await;
        }
        let diff = Diff::new(homes[0].table(&names[0]), homes[1].table(&names[1]))
            .key(shape.key.iter().copied());
        let hashdiff = diff.clone().algorithm(Algorithm::Hashdiff);
        let mut ways = vec![
            (0, diff.clone().algorithm(Algorithm::Stream)),
            (0, diff.clone().threads(1).recheck(Duration::from_millis(1))),
            (0, hashdiff.clone()),
            (
                0,
                hashdiff.clone().bisection_factor(3).bisection_threshold(2),
            ),
        ];
        ways.extend(is_one_database.then(|| (0, diff.clone().algorithm(Algorithm::Joindiff))));
        ways.push((3, hashdiff.filter("v >= 3")));
        let (least, way) = &ways[[0, 2, ways.len() - 1][seed % 3]];
        let (found, rows, restarts) = with_restarts(way.clone()).await;
        let expected = naive(shape, &tables, *least);
        assert_eq!(found, expected.0, "seed {seed}, with restarts");
        // A key with rows on both sides of a filter may be counted by two runs.
        assert!(
            (rows.unchanged, rows.different()) == (expected.1, found.len() as u64) || *least > 0,
            "seed {seed}: {rows:?}, {}",
            expected.1
        );
        // Keys with one column are spread evenly, so that there are many chunks.
        let is_cut = shape.key.len() == 1 && shape.constraint.contains("primary");
        assert!(restarts > 0 || !is_cut || *least > 0, "seed {seed}");
        for (way, (least, diff)) in ways.into_iter().enumerate() {
            let report = diff.run().await.unwrap();
            let mut found: Found = report
                .differences
                .into_iter()
                .map(|row| (row.key, row.kind))
                .collect();
            found.sort();
            assert_eq!(
                (found, report.rows.unchanged),
                naive(shape, &tables, least),
                "seed {seed}, way {way}"
            );
        }
    }
    for scratch in scratches {
        scratch.remove().await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_value_with_most_of_the_rows_is_cut_by_the_next_column() {
    let scratch = Scratch::new("postgres").await;
    scratch
        .execute(
            "create table {schema}.a as select 7 as tenant, id, 0 as v from generate_series(1, 2000) as id;
             create table {schema}.b as select tenant, id, (id = 1234)::int as v from {schema}.a;
             alter table {schema}.a add primary key (tenant, id);
             alter table {schema}.b add primary key (tenant, id); analyze {schema}.a, {schema}.b",
        )
        .await;
    let diff = Diff::new(scratch.table("a"), scratch.table("b")).algorithm(Algorithm::Hashdiff);
    let report = diff.run().await.unwrap();
    assert_eq!((report.rows.changed, report.rows.unchanged), (1, 1999));
    // No chunk has more than 80 rows, and only the one that differs is fetched.
    assert!(report.cost.queries > 2 * 2000 / 80, "{:?}", report.cost);
    assert!(report.cost.rows_fetched <= 2 * 80, "{:?}", report.cost);
    scratch.remove().await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MySQL"]
async fn one_digest_for_a_bucket_tells_rows_apart_and_fetches_no_equal_one() {
    let scratches = [Scratch::new("postgres").await, Scratch::new("mysql").await];
    let equal = "(1, 'a,', 1), (2, null, 23), (3, 'é', null)";
    let unequal = [
        "(1, 'a,', 23), (2, null, 1), (3, 'é', null)",
        "(1, 'a,', 12), (2, null, 3), (3, 'é', null)",
        "(1, 'a,', 1), (2, '', 23), (3, 'é', null)",
        "(1, 'a,', 1), (2, null, 23), (3, 'é', 0)",
    ];
    for (at, rows) in [equal].into_iter().chain(unequal).enumerate() {
        for (scratch, rows) in scratches.iter().zip([equal, rows]) {
            let create =
                format!("create table {{schema}}.t{at} (id int primary key, t varchar(9), v int)");
            let insert = format!("insert into {{schema}}.t{at} values {rows}");
            scratch.execute(&format!("{create}; {insert}")).await;
        }
        let [source, target] = scratches
            .each_ref()
            .map(|scratch| scratch.table(&format!("t{at}")));
        let diff = Diff::new(source, target).algorithm(Algorithm::Hashdiff);
        let queries = diff.clone().explain().await.unwrap();
        assert!(
            queries
                .iter()
                .any(|query| query.sql.contains("GROUP_CONCAT"))
        );
        let report = diff.run().await.unwrap();
        assert_eq!(report.rows.changed, [0, 2, 2, 1, 1][at], "{rows}");
        assert_eq!(report.cost.rows_fetched == 0, at == 0, "{rows}");
    }
    for scratch in scratches {
        scratch.remove().await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MySQL"]
async fn a_row_that_moves_to_a_later_slice_is_no_difference() {
    let [moving, still] = [Scratch::new("postgres").await, Scratch::new("mysql").await];
    let shape = SHAPES.iter().find(|shape| shape.key == ["b"]).unwrap();
    let rows = Vec::from_iter((0..400).map(|n| (Some(n), format!("{n:03}"), 0, None)));
    for scratch in [&moving, &still] {
        fill(scratch, "t", shape, &rows).await;
    }
    moving.execute("analyze {schema}.t").await;
    let diff = Diff::new(moving.table("t"), still.table("t")).algorithm(Algorithm::Stream);
    let (moving, slices) = (Arc::new(moving), Arc::new(AtomicU32::new(0)));
    let (mover, counter) = (Arc::clone(&moving), Arc::clone(&slices));
    let diff = diff.approve(move |query| {
        if query.sql.contains("ctid") && counter.fetch_add(1, Relaxed) == 1 {
            let again = "delete from {schema}.t where a = 0; insert into {schema}.t values (0, '000', 0, null)";
            tokio::runtime::Handle::current().block_on(mover.execute(again));
        }
        true
    });
    let report = diff.run().await.unwrap();
    assert!(slices.load(Relaxed) > 2);
    assert_eq!(report.differences.len(), 0, "{:?}", report.differences);
    moving.execute("drop schema {schema} cascade").await;
    still.remove().await;
}

#[tokio::test]
async fn a_sqlite_row_that_gets_an_earlier_id_is_still_found() {
    for algorithm in [Algorithm::Stream, Algorithm::Hashdiff] {
        let [moving, still] = [Scratch::new("sqlite").await, Scratch::new("sqlite").await];
        let shape = SHAPES.iter().find(|shape| shape.key == ["b"]).unwrap();
        let rows = Vec::from_iter((0..400).map(|n| (Some(n), format!("{n:03}"), 0, None)));
        fill(&moving, "t", shape, &rows).await;
        fill(&still, "t", shape, &rows[..399]).await;
        // In this mode a commit leaves the file itself as it was.
        moving
            .execute("commit; pragma journal_mode = wal; begin")
            .await;
        let diff = Diff::new(moving.table("t"), still.table("t")).algorithm(algorithm);
        let slices = Arc::new(AtomicU32::new(0));
        let counter = Arc::clone(&slices);
        let diff = diff.threads(1).approve(move |query| {
            let is_slice = query.side == "source" && query.sql.contains("_rowid_");
            if is_slice && counter.fetch_add(1, Relaxed) == 1 {
                let update = "update t set rowid = 0 where b = '399'";
                tokio::runtime::Handle::current().block_on(moving.execute(update));
            }
            true
        });
        let rows = diff.run().await.unwrap().rows;
        assert!(slices.load(Relaxed) > 2);
        assert_eq!((rows.unchanged, rows.missing, rows.extra), (399, 1, 0));
    }
}

#[tokio::test]
async fn sqlite_tables_are_searched_in_pieces() {
    check(["sqlite", "sqlite"]).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_tables_are_searched_in_pieces() {
    check(["postgres", "postgres"]).await;
}

#[tokio::test]
#[ignore = "needs MySQL"]
async fn mysql_tables_are_searched_in_pieces() {
    check(["mysql", "mysql"]).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MySQL"]
async fn tables_of_different_engines_are_searched_in_pieces() {
    check(["postgres", "mysql"]).await;
    check(["sqlite", "postgres"]).await;
}
