//! On random schemas, a script makes the copy equal or says what it left, and harms no row.

use std::collections::{BTreeMap, BTreeSet};

use super::model::{Model, Rows, Table};
use super::{Script, on_each_engine};
use crate::common::{Engine, Scratch};
use crate::fixture::Shop;

const ROUNDS: u64 = 20;

/// Every row, by its table and id.
type Snapshot = BTreeMap<(String, String), Vec<Option<String>>>;

on_each_engine!(random_drift_is_repaired_or_named);

fn random_drift_is_repaired_or_named(engine: Engine) {
    let setting = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let first = setting("ROWDRIFT_TEST_SEED", 0);
    let (shop, mut totals) = (Shop::new(engine, "select 1", ""), [0; 3]);
    for seed in first..first + setting("ROWDRIFT_TEST_ROUNDS", ROUNDS) {
        println!("seed {seed}");
        let counts = try_one(&shop, &mut Model::new(engine, seed));
        totals = [0, 1, 2].map(|at| totals[at] + counts[at]);
    }
    println!("applied, skipped and left out: {totals:?}");
    assert!(totals.iter().all(|rows| *rows > 0), "{totals:?}");
}

/// Returns the rows that were applied, skipped and left out.
fn try_one(shop: &Shop, model: &mut Model) -> [usize; 3] {
    let (rows, target) = (model.rows(), &shop.target);
    let mut both = [model.drifted(&rows), rows];
    model.random.shuffle(&mut both);
    shop.source.execute(&model.sql(&both[0]));
    target.execute(&model.sql(&both[1]));
    // The last table may be one that nobody compares.
    let bystander = (model.random.u8(..4) == 0).then(|| model.tables.last().unwrap().name.clone());
    let flags = Vec::from_iter(bystander.iter().flat_map(|name| ["--exclude", name]));
    let (source, compared) = (snapshot(&shop.source, model), snapshot(target, model));
    let script = Script::for_all_tables(shop, &flags);
    let is_busy = model.random.bool();
    if is_busy {
        write_meanwhile(target, model, &both);
    }

    let before = snapshot(target, model);
    let [applied, skipped] = script.apply(target);
    let (after, sql) = (snapshot(target, model), &script.sql);
    let mut wrong = differing(&source, &compared);
    wrong.retain(|(table, _)| Some(table) != bystander.as_ref());
    let changed = differing(&before, &after);
    for row in &changed {
        assert!(wrong.contains(row), "{row:?} was not wrong\n{sql}");
        assert_eq!(
            before.get(row),
            compared.get(row),
            "{row:?} had changed\n{sql}"
        );
        assert_eq!(
            after.get(row),
            source.get(row),
            "{row:?} is not right\n{sql}"
        );
    }
    let left = left_out(&script);
    assert_eq!(
        [changed.len(), wrong.len()],
        [applied, applied + skipped + left],
        "{sql}"
    );
    assert!(is_busy || skipped == 0, "{sql}");
    let refers_to_ids = model
        .tables
        .iter()
        .flat_map(|it| &it.links)
        .all(|it| it.to == ["id"]);
    assert!(left == 0 || bystander.is_some() || !refers_to_ids, "{sql}");

    assert_eq!(script.apply(target), [0, applied + skipped], "{sql}");
    assert_eq!(snapshot(target, model), after, "{sql}");
    for table in &model.tables {
        assert_eq!(orphans(target, table), "0", "{}\n{sql}", table.name);
        target.execute(&next_insert(table, "next", 999));
    }
    [applied, skipped, left]
}

fn snapshot(database: &Scratch, model: &Model) -> Snapshot {
    let of_table = |table: &Table| {
        let (rows, name) = (
            database.rows(&format!("select * from {}", table.name)),
            table.name.clone(),
        );
        rows.into_iter()
            .map(move |row| ((name.clone(), row[0].clone().unwrap()), row))
    };
    model.tables.iter().flat_map(of_table).collect()
}

fn differing(a: &Snapshot, b: &Snapshot) -> BTreeSet<(String, String)> {
    let rows = a.keys().chain(b.keys());
    rows.filter(|row| a.get(*row) != b.get(*row))
        .cloned()
        .collect()
}

fn left_out(script: &Script) -> usize {
    let lines = script.remarks.lines().filter(|it| it.contains(" left out"));
    lines
        .map(|it| it.split(' ').nth(1).unwrap().parse::<usize>().unwrap())
        .sum()
}

/// What an application may do. The constraints refuse some of it.
fn write_meanwhile(target: &Scratch, model: &mut Model, [source, rows]: &[Rows; 2]) {
    for _ in 0..model.random.u8(1..6) {
        let at = model.random.usize(..rows.len());
        let (id, wanted, fresh) = (model.any(&rows[at]), model.any(&source[at]), model.fresh());
        let parent = model.any(&rows[model.tables[at].links[0].parent]);
        let (table, set) = (&model.tables[at], |cell: &str| {
            format!("update t{at} set {cell} where id = {id}")
        });
        let link = &table.links[0];
        let sql = match model.random.u8(..7) {
            0 => set("note = upper(note)"),
            1 => set(&format!(
                "note = {}",
                if model.engine == Engine::Mysql {
                    "concat(note, ' ')"
                } else {
                    "note || ' '"
                }
            )),
            // A row's first code follows its id.
            2 => set(&format!("code = 'c{}'", wanted + 1)),
            3 => format!("delete from t{at} where id = {id}"),
            4 if link.to == ["id"] => set(&format!("to0_id = {parent}")),
            _ => next_insert(table, &format!("c{fresh}"), fresh),
        };
        target.try_execute(&sql).ok();
    }
}

/// A row that takes its id from the counter, and its parents from the last row.
fn next_insert(table: &Table, code: &str, slot: u32) -> String {
    let links = table
        .links
        .iter()
        .enumerate()
        .flat_map(|(number, link)| link.columns(number));
    let (name, links) = (&table.name, Vec::from_iter(links).join(", "));
    format!(
        "insert into {name} (code, shelf, slot, {links}) select '{code}', 7, {slot}, {links} from {name} order by id desc limit 1"
    )
}

fn orphans(target: &Scratch, table: &Table) -> String {
    let tests = table.links.iter().enumerate().map(|(number, link)| {
        let (columns, to) = (link.columns(number).join(", "), link.to.join(", "));
        format!("({columns}) not in (select {to} from t{})", link.parent)
    });
    target.value(&format!(
        "select count(*) from {} where {}",
        table.name,
        Vec::from_iter(tests).join(" or ")
    ))
}
