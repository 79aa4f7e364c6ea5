//! A PostgreSQL table against its exports.

use crate::common::{Engine, Scratch};
use crate::monitor::Daemon;
use crate::site::Site;

const EXPORTS: [&str; 2] = ["orders.parquet", "orders.csv"];

/// Order `n` was updated `n` hours ago.
fn exported() -> (Scratch, Site) {
    let database = Scratch::with(
        Engine::Postgres,
        r#"create table orders (id int primary key, status text, amount numeric(12, 2), ratio float8, paid bool,
               token uuid, doc jsonb, raw bytea, day date, noon time, local timestamp, updated_at timestamptz);
           insert into orders select n, (array['open', 'done', '', null, E'a,"b"\n'])[n % 5 + 1], n * 1.25, n / 7.0, n % 2 = 0,
               md5(n::text)::uuid, jsonb_build_object('n', n), decode(md5(n::text), 'hex'), date '2024-01-01' + n,
               '12:00:00.5', timestamp '2024-03-31 02:30:00.000001', now() - n * interval '1 hour'
           from generate_series(1, 200) as n"#,
    );
    let site = Site::new();
    export(&database, &site);
    (database, site)
}

fn export(database: &Scratch, site: &Site) {
    site.python(&format!(
        r#"
import psycopg2
cursor = psycopg2.connect('{}').cursor()
cursor.execute("set timezone = 'Asia/Kolkata'")
with open('orders.csv', 'wb') as file:
    cursor.copy_expert('copy orders to stdout (format csv, header)', file)
cursor.execute("""select id, status, amount, ratio, paid, token::text, doc::text, raw, day, noon, local, updated_at
                  from orders order by id desc""")
save('orders.parquet', {{'row_group_size': 64}}, **dict(zip([c.name for c in cursor.description], zip(*cursor))))"#,
        database.url()
    ));
}

#[test]
#[ignore = "needs PostgreSQL, and scripts/test-tools python"]
fn a_table_equals_its_exports_until_it_changes() {
    let (database, site) = exported();
    let diff = |export, more: &[&str]| site.diff_with(database.url(), "orders", export, more);
    for export in EXPORTS {
        diff(export, &[]).is_equal(200);
        diff(export, &["-a", "hashdiff"]).is_equal(200);
    }
    database.execute(
        "update orders set status = null where id = 2;
         update orders set status = 'done', amount = amount + 0.01 where id = 5;
         update orders set raw = 'x', local = local + interval '1 microsecond' where id = 101;
         delete from orders where id = 150;
         insert into orders (id, updated_at) values (201, now())",
    );
    let [nulled, closed, old, deleted, added] = [
        "changed 2 status",
        "changed 5 status amount",
        "changed 101 raw local",
        "extra 150",
        "missing 201",
    ];
    let all = [nulled, closed, old, deleted, added];
    let window = ["-t", "updated_at", "--max-age", "1d"];
    for export in EXPORTS {
        diff(export, &[]).finds(&all);
        diff(export, &["-a", "hashdiff"]).finds(&all);
        diff(export, &["-w", "status = 'open' and amount < 100"]).finds(&[closed]);
        diff(export, &["-w", "day > '2024-03-01' and not paid"]).finds(&[old]);
        diff(export, &["-w", "updated_at < now() - interval '5 days'"]).finds(&[deleted]);
        diff(export, &["--target-where", "id <> 150"]).finds(&[nulled, closed, old, added]);
        diff(export, &window).finds(&[nulled, closed, added]);
        diff(export, &[&window[..], &["--min-age", "3h"]].concat()).finds(&[nulled, closed]);
    }
}

#[test]
#[ignore = "needs PostgreSQL, and scripts/test-tools python"]
fn the_daemon_reads_the_files_anew_in_each_run() {
    let (database, site) = exported();
    let pair = |name| {
        format!(
            "  - {{name: {name}, source: {{connection: shop, table: orders}}, target: {{connection: out, table: orders.{name}}}}}\n"
        )
    };
    let config = format!(
        "connections: {{shop: {{url: '{}'}}, out: {{url: 'file://.'}}}}
defaults: {{schedule: every 1d, recheck: 0s, update_column: updated_at, max_age: 1d, where: 'id > 1'}}
pairs:\n{}{}",
        database.url(),
        pair("parquet"),
        pair("csv")
    );
    site.write("rowdrift.yaml", config);
    let daemon = Daemon::start(&site.path("rowdrift.yaml")).after_runs(2);
    let changed = || {
        ["parquet", "csv"].map(|pair| {
            daemon.run(pair, "scheduled");
            daemon.metric(&format!(
                "different_rows pair={pair} scope=window kind=changed"
            ))
        })
    };
    assert_eq!(changed(), [Some(0.0); 2]);
    database.execute("update orders set amount = 0 where id in (1, 2, 3, 100)");
    assert_eq!(changed(), [Some(2.0); 2]);
    site.write("orders.parquet", "PAR1");
    assert_eq!(changed(), [Some(2.0); 2]);
    daemon.assert_metrics(&[("runs_total outcome=error", 1)]);
    assert!(
        daemon
            .log()
            .contains("orders.parquet: the file is truncated")
    );
    export(&database, &site);
    assert_eq!(changed(), [Some(0.0); 2]);
    daemon.stop();
}

#[test]
fn large_values_that_an_export_has_too_stay_in_the_server() {
    let site = Site::new();
    let table = "create table t as select n as id, 0 as v, repeat('é' || n, 20000) as doc, repeat('x', 50000)::bytea as image \
                 from generate_series(1, 9) n";
    let server = Scratch::with(Engine::Postgres, table);
    site.python(
        "ids = range(1, 10)
save('t.parquet', id=ids, v=[int(n == 2) for n in ids], doc=[f'é{n}' * (20000 - (n == 5)) for n in ids], image=[b'x' * 50000] * 9)",
    );
    let answer = site.diff_with(server.url(), "t", "t", &[]);
    let report = answer.finds(&["changed 2 v", "changed 5 doc"]).report();
    assert!(report["differences"][1]["source"]["doc"] == "é5".repeat(20_000));
    // The file's nine rows, and the one that is shown from each side.
    assert!(report["cost"]["bytes_fetched"].as_u64().unwrap() < 12 * 110_000);
}
