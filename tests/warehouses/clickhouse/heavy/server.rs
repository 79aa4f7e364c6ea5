//! The HTTP interface of a real server: accounts, TLS, late exceptions and cancellation.

use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rowdrift::{Database, Diff, ErrorKind};
use tempfile::TempDir;

use crate::adbc::command::{interrupt, start};
use crate::clickhouse::{PASSWORD, counts, diff};
use crate::common::{Engine, Ran, Scratch, block_on, server_setting};

const SOURCE: &str = "create table t (id int primary key, amount numeric, note text, day date, at timestamptz);
    insert into t values (1, 1.5, E'é\\n', '1970-01-01', '1970-01-01 00:00Z'), (2, null, null, '2024-02-29', '2024-02-29 12:00Z'),
        (3, 3, 'c', '2024-02-29', '2024-02-29 12:00Z')";
/// It sends nothing, so the server does not notice that its client has left.
const ENDLESS: &str = "create view t as select number as id from system.numbers where sleep(0.1)";

/// A server this old lacks the setting, without which a view is refused.
const WITHOUT_FINAL: &str = "?final=false";

struct Server {
    process: Child,
    ports: [u16; 2],
    _folder: TempDir,
}

impl Server {
    fn with(statements: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let ports @ [plain, secure] = listeners.map(|it| it.local_addr().unwrap().port());
        let keys = PathBuf::from(server_setting("ROWDRIFT_TEST_CA")).with_file_name("server");
        let (keys, home) = (keys.display(), folder.path().display());
        let config = format!(
            "<yandex><logger><level>error</level><console>1</console></logger><path>{home}/</path>
            <listen_host>127.0.0.1</listen_host><http_port>{plain}</http_port><https_port>{secure}</https_port>
            <openSSL><server><certificateFile>{keys}.pem</certificateFile><privateKeyFile>{keys}.key</privateKeyFile>
            <verificationMode>none</verificationMode></server></openSSL><timezone>Asia/Tokyo</timezone>
            <mark_cache_size>67108864</mark_cache_size><users_config>users.xml</users_config></yandex>"
        );
        let cut = "<max_result_rows>1</max_result_rows><result_overflow_mode>break</result_overflow_mode>\
                   <max_block_size>1</max_block_size>";
        let (mut profiles, mut users) = (String::new(), String::new());
        for (name, profile) in [
            ("default", ""),
            ("reader", "<readonly>1</readonly>"),
            ("cut", cut),
            ("cut_reader", &format!("{cut}<readonly>1</readonly>")),
        ] {
            profiles += &format!("<{name}>{profile}</{name}>");
            users += &format!(
                "<{name}><password>{PASSWORD}</password><networks><ip>127.0.0.1</ip></networks>\
                 <profile>{name}</profile><quota>default</quota></{name}>"
            );
        }
        let users = format!(
            "<yandex><profiles>{profiles}</profiles><users>{users}</users><quotas><default/></quotas></yandex>"
        );
        std::fs::write(folder.path().join("config.xml"), config).unwrap();
        std::fs::write(folder.path().join("users.xml"), users).unwrap();
        let process = Command::new("/usr/sbin/clickhouse-server")
            .arg(format!("--config-file={home}/config.xml"))
            .current_dir(&folder)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        let server = Self {
            process: process.expect("apt install clickhouse-server"),
            ports,
            _folder: folder,
        };
        server.wait_for("select 1", "1\n");
        for sql in statements {
            assert_eq!(server.ask(sql).unwrap(), "");
        }
        server
    }

    fn shop() -> Self {
        Self::with(&[
            "create table t (id UInt64, amount Nullable(Decimal(12, 2)), note Nullable(String), day Date, at DateTime)
                engine = ReplacingMergeTree order by id",
            "insert into t values (1, 1.5, 'é\\n', 0, 0), (2, 2, 'old', 0, 0), (3, 3, '\\xff', '2024-02-29', 1709208000)",
            "insert into t values (2, null, null, '2024-02-29', 1709208000)",
        ])
    }

    fn ask(&self, sql: &str) -> reqwest::Result<String> {
        let request = reqwest::Client::new().post(format!("http://127.0.0.1:{}", self.ports[0]));
        let request = request.basic_auth("default", Some(PASSWORD));
        block_on(async { request.body(sql.to_owned()).send().await?.text().await })
    }

    #[track_caller]
    fn wait_for(&self, sql: &str, answer: &str) {
        let is_given = (0..600).any(|_| {
            std::thread::sleep(Duration::from_millis(100));
            self.ask(sql).is_ok_and(|it| it == answer)
        });
        assert!(is_given, "{sql}: {:?}", self.ask(sql));
    }

    #[track_caller]
    fn wait_until_reading(&self, is_so: bool) {
        let sql = "select count() > 0 from system.processes where query_id like 'rowdrift-%' and read_rows > 1000";
        self.wait_for(sql, if is_so { "1\n" } else { "0\n" });
    }

    fn url(&self, user: &str) -> String {
        format!("clickhouse://{user}:{PASSWORD}@127.0.0.1:{}", self.ports[0])
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn run(source: &str, target: &str, flags: &[&str]) -> Ran {
    let ran = Ran::of(diff(source, target).args(flags));
    assert!(!format!("{ran:?}").contains(PASSWORD), "{ran:#?}");
    ran
}

fn fault(url: &str, query: &str) -> ErrorKind {
    block_on(async {
        let database = Database::builder(url).statement_timeout(Duration::from_secs(2));
        let database = database.build().unwrap();
        let diff = Diff::new(database.query(query), database.query(query));
        let fault = diff.run().await.unwrap_err().kind();
        database.close().await;
        fault
    })
}

#[test]
#[ignore = "needs clickhouse-server and PostgreSQL"]
fn every_account_gets_the_whole_table_or_an_error() {
    let (source, server) = (Scratch::with(Engine::Postgres, SOURCE), Server::shop());
    for user in ["default", "reader"] {
        for flags in [&["--recheck=1s"][..], &["-a", "hashdiff"]] {
            let ran = run(source.url(), &server.url(user), flags);
            assert_eq!(counts(&ran), [1, 0, 0, 2], "{ran:#?}");
        }
    }
    run(source.url(), &server.url("cut"), &[]).fails_with(&["Limit for result exceeded"]);
    run(source.url(), &server.url("cut_reader"), &[])
        .fails_with(&["result_overflow_mode from 'break' to 'throw'"]);
}

#[test]
#[ignore = "needs clickhouse-server and PostgreSQL"]
fn a_certificate_must_be_of_a_trusted_authority_and_for_the_host() {
    let (source, server) = (Scratch::with(Engine::Postgres, SOURCE), Server::shop());
    let over_tls = |host: &str, parameter: &str| {
        let port = server.ports[1];
        let url = format!("clickhouse://reader:{PASSWORD}@{host}:{port}?{parameter}");
        run(source.url(), &url, &[])
    };
    let [ours, other] = ["CA", "OTHER_CA"].map(|name| {
        format!(
            "ca_cert={}",
            server_setting(&format!("ROWDRIFT_TEST_{name}"))
        )
    });
    assert_eq!(counts(&over_tls("127.0.0.1", &ours)), [1, 0, 0, 2]);
    over_tls("127.0.0.1", &other).fails_with(&["UnknownIssuer"]);
    over_tls("127.0.0.1", "secure=true").fails_with(&["UnknownIssuer"]);
    over_tls("localhost", &ours).fails_with(&["not valid for name"]);
}

#[test]
#[ignore = "needs clickhouse-server"]
fn an_exception_after_megabytes_of_rows_is_an_error() {
    let server = Server::with(&[
        "create view t as select number + throwIf(number = 300000) as id from numbers(400000)",
    ]);
    let source = Scratch::with(Engine::Sqlite, "create table t (id integer)");
    let url = server.url("default") + WITHOUT_FINAL;
    run(source.url(), &url, &["-a", "stream"]).fails_with(&["(code 395)"]);
}

#[test]
#[ignore = "needs clickhouse-server"]
fn errors_have_their_kinds() {
    let server = Server::with(&[]);
    let url = server.url("reader");
    let stranger = url.replace(PASSWORD, "wrong");
    assert_eq!(fault(&stranger, "select 1 as id"), ErrorKind::Denied);
    assert_eq!(fault(&url, "select id from nowhere"), ErrorKind::NotFound);
    assert_eq!(fault(&url, "select from from"), ErrorKind::Query);
}

#[test]
#[ignore = "needs clickhouse-server"]
fn a_query_ends_on_the_server_when_the_run_is_interrupted_or_times_out() {
    let server = Server::with(&[ENDLESS]);
    let url = server.url("reader") + WITHOUT_FINAL;
    let running = start(&mut diff(&url, &url));
    server.wait_until_reading(true);
    interrupt(running);
    server.wait_until_reading(false);

    assert_eq!(fault(&url, "select * from t"), ErrorKind::Timeout);
    server.wait_until_reading(false);
}
