//! The real driver against `service.py`.

use super::service::{PASSWORD, Service};
use crate::adbc::command::{counts, exits, fails_with, interrupt, start};
use crate::common::{Engine, Ran, Scratch, server_setting};

#[test]
#[ignore = "needs scripts/test-tools drivers"]
fn a_whole_database_is_the_schema_in_its_url() {
    let service = Service::with(
        "create table kept (id int); insert into kept values (1);
         create schema other; create table other.lost (id int); insert into other.lost values (1)",
    );
    let source = Scratch::with(
        Engine::Sqlite,
        "create table kept (id int primary key); insert into kept values (1);
         create table lost (id int primary key); insert into lost values (1)",
    );
    let urls = [source.url(), &service.url(PASSWORD, ""), "--json"];
    let report = Ran::of(&mut service.desk.diff(&urls)).exits(1).json();
    assert_eq!(report["verdict"], "Different: 1 table is missing");
    assert_eq!(report["tables"][0]["outcome"], "equal");
}

#[test]
#[ignore = "needs PostgreSQL and scripts/test-tools drivers"]
fn each_type_equals_its_twin_in_postgresql_and_nothing_else() {
    let rows = |[bytes, json]: [&str; 2]| {
        let (bytes, json) = (
            |hex| bytes.replace('?', hex),
            |text| json.replace('?', text),
        );
        format!(
            "insert into t select 1, 9999999999999999999999999999999999999, 0.10000000000000000001,
                0.30000000000000004, true, 'é🙂''', {}, {}, '9999-12-31', '01:02:03.000004',
                '9999-12-31 23:59:59.999999', '2024-01-01 00:00:00+02:00', '1500-01-01 00:00:00+00:00';
            insert into t select 2, 9999999999999999999999999999999999998, 0.1,
                0.3, false, 'É🙂''', {}, {}, '1969-12-31', '01:02:03',
                '9999-12-31 23:59:59.999998', '2024-01-01 00:00:00+01:00', '1500-01-01 00:00:00.5+00:00';
            insert into t (id) values (3);",
            bytes("00ff"),
            json(r#"{"b": [1, null], "a": "é"}"#),
            bytes(""),
            json("null"),
        )
    };
    let service = Service::with(&format!(
        "create table t (id int, big number(37,0), n number(38,20), f float, b boolean, s varchar, y binary,
            j variant, d date, tm time, ntz timestamp_ntz, tz timestamp_tz, ltz timestamp_ltz); {}",
        rows(["to_binary('?', 'hex')", "parse_json('?')"])
    ));
    let postgres = Scratch::with(
        Engine::Postgres,
        &format!(
            "create table t (id int, big numeric, n numeric, f float8, b bool, s text, y bytea,
                j jsonb, d date, tm time, ntz timestamp, tz timestamptz, ltz timestamptz); {}
            create table swapped as table t; update swapped set id = 3 - id where id < 3",
            rows([r"'\x?'", "'?'"])
        ),
    );
    let diff = |table| service.diff(&["t", postgres.url(), table]);
    assert_eq!(counts(&mut diff("t")).0, [0, 0, 0, 3]);
    for column in "big n f b s y j d tm ntz tz ltz".split(' ') {
        let found = counts(diff("swapped").args(["-c", column])).0;
        assert_eq!(found, [2, 0, 0, 1], "{column}");
        // Rows that differ are looked up again, by this column.
        let flags = ["-k", column, "-c", "id", "--recheck", "1ms"];
        assert_eq!(
            counts(diff("swapped").args(flags)).0,
            [2, 0, 0, 1],
            "{column}"
        );
    }
    let elsewhere = counts(diff("t").args(["--source-timezone", "Europe/Amsterdam"]));
    assert_eq!(elsewhere.0, [2, 0, 0, 1]);
}

#[test]
#[ignore = "needs PostgreSQL and scripts/test-tools drivers"]
fn checksums_that_fail_the_test_of_known_values_are_not_used() {
    let service = Service::with(
        "create table orders as select row_number() over (order by 1) id, 'a' note
         from table(generator(rowcount => 30000))",
    );
    let postgres = Scratch::with(
        Engine::Postgres,
        "create table orders as select g id, case when g % 1000 = 0 then 'A' else 'a' end note
         from generate_series(2, 30000) g; alter table orders add primary key (id); analyze orders",
    );
    let words = [
        "shop.raw.orders",
        postgres.url(),
        "orders",
        "-a",
        "hashdiff",
    ];
    let (found, log) = counts(&mut service.diff(&words));
    assert_eq!(found, [30, 1, 0, 29_969]);
    assert!(log.contains("failed the test of known values"), "{log}");
}

#[test]
#[ignore = "needs PostgreSQL and scripts/test-tools drivers"]
fn floats_pass_the_test_of_known_values_and_checksums_that_are_cut_short_are_taken_again() {
    let service = Service::with(
        "create table t as select row_number() over (order by 1) id, (id / 10)::float f
         from table(generator(rowcount => 30000))",
    );
    let postgres = Scratch::with(
        Engine::Postgres,
        "create table t as select g id, (g / 10.0)::float8 f from generate_series(1, 30000) g;
         update t set f = 0.30000000000000004 where id = 3; alter table t add primary key (id); analyze t",
    );
    service.desk.write("checksums", "");
    service.fail(&["cut HASH(\"F\")"]);
    let (found, log) = counts(&mut service.diff(&["T", postgres.url(), "t", "-a", "hashdiff"]));
    assert_eq!(found, [1, 0, 0, 29_999]);
    assert!(!log.contains("known values"), "{log}");
    service.assert_all_faults_struck();
}

#[test]
#[ignore = "needs scripts/test-tools drivers"]
fn a_login_takes_a_password_a_key_or_a_token_and_sets_up_the_session() {
    let mut service = Service::with("create table t (id int)");
    let diff = |password, parameters| {
        let url = service.url(password, parameters);
        (service.desk).diff(&[&url, "T", "T", "--statement-timeout", "90s", "-a", "stream"])
    };
    exits(&mut diff(PASSWORD, "&warehouse=SMALL&role=READER"), 0);
    exits(&mut diff("", "&key=plain.p8"), 0);
    exits(&mut diff(PASSWORD, "&private_key_file=locked.p8"), 0);
    exits(
        &mut diff("", "&key=locked.p8&private_key_passphrase=open%20sesame/7"),
        0,
    );
    exits(&mut diff("", "&token=open%20sesame/7"), 0);
    for (password, parameters, complaint) in [
        ("hunter2", "", "390100"),
        ("", "&token=hunter2", "390100"),
        ("", "&key=other.p8", "390100"),
        ("", "&key=locked.p8", "is encrypted"),
        ("hunter2", "&key=locked.p8", "private key"),
        ("", "&key=absent.p8", "absent.p8 cannot be read"),
        ("", "", "needs ?private_key_file"),
    ] {
        let printed = fails_with(&mut diff(password, parameters), complaint);
        assert!(!printed.contains("hunter2"), "{printed}");
    }

    let login = &service.wait_for("READER")["login"];
    assert_eq!(
        [&login["ACCOUNT_NAME"], &login["warehouse"]],
        ["org-a", "SMALL"]
    );
    for (name, value) in [
        ("QUERY_TAG", "rowdrift"),
        ("STATEMENT_TIMEOUT_IN_SECONDS", "90"),
        ("TIMEZONE", "UTC"),
        ("ROWS_PER_RESULTSET", "0"),
        ("TIME_OUTPUT_FORMAT", "HH24:MI:SS.FF9"),
        ("TIMESTAMP_NTZ_OUTPUT_FORMAT", "YYYY-MM-DD HH24:MI:SS.FF9"),
    ] {
        assert_eq!(login["SESSION_PARAMETERS"][name], value, "{login}");
    }
}

#[test]
#[ignore = "needs scripts/test-tools drivers"]
fn a_query_ends_at_the_servers_timeout_or_is_cancelled_from_another_session() {
    let mut service = Service::with("create table t (id int)");
    let diff = |filter| service.diff(&["T", "T", "-a", "stream", "--source-where", filter]);
    fails_with(&mut diff("'overdue' <> ''"), "statement timeout");
    let running = start(&mut diff("'endless' <> ''"));
    service.wait_for("'endless'");
    interrupt(running);
    drop(service.process.stdin.take());
    service.wait_for("SYSTEM$CANCEL_ALL_QUERIES(1065153872298)");
}

#[test]
#[ignore = "needs scripts/test-tools drivers"]
fn a_row_access_policy_is_an_error_unless_the_visible_rows_are_asked_for() {
    let service = Service::with("create table t (id int); create table guarded (id int)");
    let mut diff = service.diff(&["T", "GUARDED", "-a", "stream"]);
    fails_with(&mut diff, "row-level security");
    exits(diff.arg("--visible-rows-only"), 0);
}

#[test]
#[ignore = "needs the test servers' certificate and scripts/test-tools drivers"]
fn a_certificate_of_an_unknown_authority_is_refused() {
    let folder = server_setting("ROWDRIFT_TEST_SERVERS");
    let service = Service::start(&["pem", "key"].map(|kind| format!("{folder}/server.{kind}")));
    let url = service.url(PASSWORD, "").replace("&protocol=http", "");
    let mut diff = service.desk.diff(&[&url, "T", "T"]);
    diff.env("SSL_CERT_FILE", server_setting("ROWDRIFT_TEST_OTHER_CA"));
    fails_with(&mut diff, "unknown authority");
}

#[test]
#[ignore = "needs scripts/test-tools drivers"]
fn decimals_that_a_driver_misaligns_are_an_error_that_names_the_cause() {
    let service = Service::with(
        "create table t (a number(37,1), b number(37,1), c number(37,1));
         insert into t values (1, 2, 3), (null, null, null)",
    );
    let option = |name| format!("&adbc.snowflake.sql.{name}");
    let options = [
        "account=a",
        "db=shop",
        "schema=raw",
        "uri.protocol=http",
        "uri.host=127.0.0.1",
        &format!("uri.port={}", service.port),
        "client_option.disable_telemetry=true",
        "client_option.tls_skip_verify=true",
    ];
    let options = String::from_iter(options.map(option));
    let url = format!("adbc://snowflake?username=me&password={PASSWORD}{options}");
    let [source, target] =
        ["t", "raw.t"].map(|table| format!("{{connection: shop, query: 'select * from {table}'}}"));
    let pair =
        format!("{{name: t, source: {source}, target: {target}, key: [a], schedule: every 1h}}");
    let configuration = format!("connections: {{shop: {{url: '{url}'}}}}\npairs: [{pair}]");
    service.desk.write("rowdrift.yaml", &configuration);
    let printed = fails_with(
        &mut service.desk.run(&["check", "-c", "rowdrift.yaml"]),
        "not aligned",
    );
    assert!(!printed.contains("panicked"), "{printed}");
}
