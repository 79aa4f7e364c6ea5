//! A Delta table in each command, against PostgreSQL and on S3.

use crate::common::{Engine, Scratch, server_setting};
use crate::monitor::Daemon;
use crate::site::Site;

/// A table, and version 0 of its copy in `lake/orders`.
fn copied() -> (Scratch, Site) {
    let database = Scratch::with(
        Engine::Postgres,
        "create table orders (id int primary key, status text, amount numeric(12, 2), day date, at timestamptz);
         insert into orders select n, (array['open', 'a/b c%', null])[n % 3 + 1], n * 1.25,
             date '2024-01-01' + n, timestamptz '2024-03-31 00:30:00.000001Z' + n * interval '1 hour'
         from generate_series(1, 300) as n",
    );
    let site = Site::with_delta(&format!(
        "
import psycopg2
cursor = psycopg2.connect('{}').cursor()
cursor.execute('select * from orders')
columns = dict(zip([c.name for c in cursor.description], zip(*cursor)))
write('lake/orders', {{'partition_by': ['status']}}, **columns)",
        database.url()
    ));
    (database, site)
}

#[test]
#[ignore = "needs PostgreSQL, and scripts/test-tools python"]
fn postgres_against_an_updated_table_finds_exactly_the_planted_differences() {
    let (database, site) = copied();
    database.execute("update orders set amount = 0 where id = 9; delete from orders where id = 10");
    site.delta(
        "
table = DeltaTable('lake/orders')
table.update({'amount': '0'}, predicate='id in (5, 9)')
table.update({'status': \"'open'\"}, predicate='id = 2')
table.delete('id in (10, 150)')
write('lake/orders', {'schema_mode': 'merge'}, id=[301])
DeltaTable('lake/orders').optimize.compact()",
    );
    let diff = |table, more: &[&str]| site.diff_with(database.url(), "orders", table, more);
    let planted = [
        "changed 2 status",
        "changed 5 amount",
        "missing 150",
        "extra 301",
    ];
    diff("lake/orders", &[])
        .finds(&planted)
        .notes("lake/orders was read at version 5");
    diff("lake/orders", &["-a", "hashdiff"]).finds(&planted);
    // A recheck reads only the files whose bounds hold a suspect's key.
    diff("lake/orders", &["--recheck", "200ms"]).finds(&planted);
    diff("lake/orders", &["-w", "status = 'open' and id < 100"]).finds(&planted[..1]);
    diff("lake/orders@0", &[]).finds(&["changed 9 amount", "extra 10"]);
    site.run(&["reconcile", "lake/orders@1", "lake/orders@v3", "--json"])
        .finds(&["changed 2 status", "missing 10", "missing 150"]);
}

#[test]
#[ignore = "needs PostgreSQL, and scripts/test-tools python"]
fn init_pairs_a_table_and_the_daemon_sees_each_new_version() {
    let (database, site) = copied();
    for url in ["file://lake", "file://lake/orders"] {
        let proposed = site.run(&["init", database.url(), url]);
        site.write("rowdrift.yaml", proposed.stdout);
        let checked = site.run(&["check"]);
        assert_eq!(checked.status, 0, "{checked:?}");
    }
    let config = format!(
        "connections: {{shop: {{url: '{}'}}, lake: {{url: 'file://lake'}}}}
defaults: {{schedule: every 1d, recheck: 0s}}
pairs:
  - {{name: latest, source: {{connection: shop, table: orders}}, target: {{connection: lake, table: orders}}}}
  - {{name: first, source: {{connection: shop, table: orders}}, target: {{connection: lake, table: orders@0}}}}",
        database.url()
    );
    site.write("rowdrift.yaml", config);
    let daemon = Daemon::start(&site.path("rowdrift.yaml")).after_runs(2);
    let changed = || {
        ["latest", "first"].map(|pair| {
            daemon.run(pair, "scheduled");
            daemon.metric(&format!("different_rows pair={pair} kind=changed"))
        })
    };
    database.execute("update orders set amount = 0 where id < 3");
    assert_eq!(changed(), [Some(2.0), Some(2.0)]);
    site.delta("DeltaTable('lake/orders').update({'amount': '0'}, predicate='id < 3')");
    assert_eq!(changed(), [Some(0.0), Some(2.0)]);
    daemon.stop();
}

#[test]
#[ignore = "needs scripts/test-tools python"]
fn a_table_is_named_as_other_folders_are_and_nothing_is_written_into_it() {
    let site = Site::with_delta(
        "
write('Old_Orders', id=[1, 2]); write('Old_Orders', id=[3])
shutil.copytree('Old_Orders', 'a%20b #@1')
save('first.parquet', id=[1, 2]); save('Old_Orders@1/0.parquet', id=[1, 2])",
    );
    for (url, table) in [
        ("file://.", "oldorders@0"),
        ("file://.", "Old_Orders@1"),
        ("file://.", "a%20b #@1@0"),
        ("file://Old_Orders", ".@0"),
        ("file://Old_Orders", "old_orders@0"),
        ("file://Old_Orders@0", "."),
    ] {
        site.diff_with(url, table, "first", &[]).is_equal(2);
    }
    site.diff("Old_Orders@yesterday", "first", &[])
        .fails(&["version is a number"]);
    site.diff("first@0", "first", &[]).fails(&["no such file"]);
    let commit = "Old_Orders/_delta_log/00000000000000000000.json";
    let before = site.read(commit);
    for command in [&["diff", "file://."][..], &["reconcile"]] {
        site.run(
            &[
                command,
                &["Old_Orders@0", "first.parquet", "--report", commit],
            ]
            .concat(),
        )
        .fails(&["compare"]);
        assert_eq!(site.read(commit), before);
    }
    #[cfg(feature = "warehouses")]
    site.run(&[
        "reconcile",
        "Old_Orders",
        "first.parquet",
        "--engine=sc://127.0.0.1:1",
    ])
    .fails(&["is a Delta table; leave out --engine"]);
}

#[test]
#[ignore = "needs SeaweedFS, and scripts/test-tools python"]
fn a_table_on_s3_is_read_as_a_local_one_is() {
    let [endpoint, key, secret] = ["ENDPOINT", "ACCESS_KEY", "SECRET_KEY"]
        .map(|name| server_setting(&format!("ROWDRIFT_TEST_S3_{name}")));
    let folder = format!("files/{:x}", fastrand::u64(..));
    let site = Site::with_delta(&format!(
        "
import pyarrow.fs
s3 = pa.fs.S3FileSystem(endpoint_override='{endpoint}', access_key='{key}', secret_key='{secret}', region='us-east-1')
os.environ.update(AWS_ENDPOINT_URL='{endpoint}', AWS_ACCESS_KEY_ID='{key}', AWS_SECRET_ACCESS_KEY='{secret}',
                  AWS_REGION='us-east-1', AWS_ALLOW_HTTP='true')
columns = dict(id=[1, 2, 3, 4], city=['São Paulo', 'a/b+c%', None, 'a/b+c%'])
save('local.parquet', **columns)
write('s3://{folder}/t', {{'partition_by': ['city']}}, **columns)
DeltaTable('s3://{folder}/t').create_checkpoint()
DeltaTable('s3://{folder}/t').delete('id = 2')

os.mkdir('first'); pa.fs.copy_files('{folder}/t', os.path.abspath('first'), source_filesystem=s3)
files = [{{**file, 'path': 's3://{folder}/t/' + file['path']}} for file in actions('first', 'add')[:3]]
next(it for it in files if it['partitionValues']['city'] is None)['deletionVector'] = stored_vectors('clone', [0])[0]
commit('clone', features('deletionVectors'), altered('first'), *[{{'add': file}} for file in files])
pa.fs.copy_files(os.path.abspath('clone'), '{folder}/clone', destination_filesystem=s3)"
    ));
    let url =
        format!("s3://{folder}?endpoint={endpoint}&access_key_id={key}&secret_access_key={secret}");
    let diff = |table| site.diff_with(&url, table, "local", &[]);
    diff("t@0").is_equal(4);
    diff("t").finds(&["extra 2"]);
    diff("clone").finds(&["extra 3"]);
    diff("t@2").fails(&["there is no version 2: the latest is 1"]);
    site.run(&[
        "reconcile",
        "local.parquet",
        &url.replace('?', "/t@1?"),
        "--json",
    ])
    .finds(&["missing 2"]);
}

#[test]
#[ignore = "needs scripts/test-tools python"]
fn a_followed_table_is_read_only_in_the_files_that_changed() {
    let site = Site::with_delta(
        "
for name in 'a', 'b':
    write(name, id=list(range(100)), v=[0] * 100); write(name, id=list(range(100, 200)), v=[0] * 100)
save('plain/0.parquet', id=list(range(200)), v=[0] * 200)",
    );
    let pair = |target: &str| {
        format!(
            "{{name: {target}, source: {{connection: lake, table: a}}, target: {{connection: lake, table: {target}}}}}"
        )
    };
    let config = |target| {
        format!(
            "connections: {{lake: {{url: 'file://.'}}}}\ndefaults: {{follow: true, schedule: every 1d, recheck: 0s}}\npairs: [{}]",
            pair(target)
        )
    };
    site.write("rowdrift.yaml", config("plain"));
    let daemon = Daemon::start(&site.path("rowdrift.yaml")).when_following();
    let sweeps = daemon.sweeps();
    assert_eq!((daemon.turn("plain"), daemon.sweeps()), (0, sweeps));
    site.delta("save('plain/1.parquet', id=[7], v=[0])");
    daemon.turn("plain");
    assert_eq!(daemon.open_keys("plain"), ["7"]);
    daemon.stop();

    site.write("rowdrift.yaml", config("b"));
    let daemon = Daemon::start(&site.path("rowdrift.yaml")).when_following();
    let sweeps = daemon.sweeps();
    site.delta(
        "
DeltaTable('a').delete('id in (150, 151)'); DeltaTable('b').delete('id = 150'); write('b', id=[160, 300], v=[0, 0])
for name in 'a', 'b':
    first = [it for it in actions(name, 'add') if json.loads(it['stats'])['maxValues']['id'] == 99]
    os.remove(f'{name}/{first[0][\"path\"]}')",
    );
    assert_eq!((daemon.turn("b"), daemon.sweeps()), (5, sweeps));
    assert_eq!(daemon.open_keys("b"), ["151", "160", "300"]);
}
