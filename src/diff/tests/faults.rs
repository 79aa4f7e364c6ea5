//! Connections that break at any byte change how long a run takes, and never its answer.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::Scratch;
use crate::{Algorithm, Database, Diff, ErrorKind};

/// More than a server sends until it has answered a run's first query.
const GREETING: usize = 3000;

/// What a proxy will do.
#[derive(Default)]
struct Script {
    /// The bytes from the server that pass before each cut, the next last.
    gaps: Vec<usize>,
    /// After a cut, so many connections are refused, as during a restart.
    outage: usize,
    refusals_left: usize,
    cuts: usize,
}

impl Script {
    /// How many of these bytes pass, if the connection is cut among them.
    fn cut_within(&mut self, bytes: usize) -> Option<usize> {
        let gap = self.gaps.last_mut()?;
        if *gap > bytes {
            *gap -= bytes;
            return None;
        }
        (self.cuts, self.refusals_left) = (self.cuts + 1, self.outage);
        self.gaps.pop()
    }

    fn refuses(&mut self) -> bool {
        let left = self.refusals_left.checked_sub(1);
        self.refusals_left = left.unwrap_or(0);
        left.is_some()
    }
}

struct Proxy {
    url: Url,
    script: Arc<Mutex<Script>>,
    _task: AbortOnDropHandle<()>,
}

impl Proxy {
    async fn before(engine: &str) -> Self {
        let name = format!("ROWDRIFT_TEST_{}_URL", engine.to_uppercase());
        let mut url = Url::parse(&std::env::var(name).unwrap()).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = url.port().unwrap();
        url.set_port(Some(listener.local_addr().unwrap().port()))
            .unwrap();
        // TLS would notice each cut before the driver does.
        url.set_query(Some(match engine {
            "postgres" => "sslmode=disable",
            _ => "ssl-mode=disabled",
        }));
        let script = Arc::new(Mutex::new(Script::default()));
        let shared = Arc::clone(&script);
        let task = tokio::spawn(async move {
            let mut relays = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                if !shared.lock().unwrap().refuses() {
                    relays.spawn(relay(client, port, Arc::clone(&shared)));
                }
            }
        });
        Self {
            url,
            script,
            _task: AbortOnDropHandle::new(task),
        }
    }
}

async fn relay(
    mut client: TcpStream,
    port: u16,
    script: Arc<Mutex<Script>>,
) -> std::io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (client.split(), server.split());
    let answers = async {
        let mut bytes = [0; 4096];
        while let read @ 1.. = from_server.read(&mut bytes).await? {
            let cut = script.lock().unwrap().cut_within(read);
            to_client.write_all(&bytes[..cut.unwrap_or(read)]).await?;
            if cut.is_some() {
                break;
            }
        }
        Ok(())
    };
    tokio::select! {
        sent = tokio::io::copy(&mut from_client, &mut to_server) => sent.map(drop),
        answered = answers => answered,
    }
}

/// Of rows 1 to 300, the target lacks every 50th and has another `v` in every 7th.
async fn fill(scratch: &Scratch, name: &str, key: &str, is_target: bool) {
    let rows = (1..=300)
        .filter(|n| !is_target || n % 50 != 0)
        .map(|n| format!("('{n}', {})", u8::from(is_target && n % 7 == 0)));
    let rows = rows.collect::<Vec<_>>().join(", ");
    let create = format!("create table {{schema}}.{name} (id {key}, v int)");
    scratch
        .execute(&format!(
            "{create}; insert into {{schema}}.{name} values {rows}"
        ))
        .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MySQL"]
async fn a_run_outlasts_dropped_and_refused_connections() {
    let engines = ["postgres", "mysql"];
    let keys = ["int primary key", "varchar(9) primary key", "int"];
    let scratches = [
        Scratch::new(engines[0]).await,
        Scratch::new(engines[1]).await,
    ];
    for (at, key) in keys.iter().enumerate() {
        for scratch in &scratches {
            fill(scratch, &format!("source{at}"), key, false).await;
            fill(scratch, &format!("target{at}"), key, true).await;
        }
    }
    let rounds = std::env::var("ROWDRIFT_TEST_ROUNDS").map_or(24, |rounds| rounds.parse().unwrap());
    let mut cuts = 0;
    for seed in 0..rounds {
        let mut random = fastrand::Rng::with_seed(seed);
        let key = random.usize(..keys.len());
        let (mut proxies, mut tables) = (Vec::new(), Vec::new());
        for side in ["source", "target"] {
            let at = random.usize(..2);
            let proxy = Proxy::before(engines[at]).await;
            *proxy.script.lock().unwrap() = Script {
                gaps: vec![random.usize(..9000), GREETING + random.usize(..12_000)],
                outage: random.usize(..3),
                ..Script::default()
            };
            let database = Database::new(proxy.url.as_str()).unwrap();
            tables.push(database.table(format!("{}.{side}{key}", scratches[at].schema)));
            proxies.push(proxy);
        }
        let report = Diff::new(tables.remove(0), tables.remove(0))
            .key(["id"])
            .algorithm([Algorithm::Stream, Algorithm::Hashdiff][random.usize(..2)])
            .filter(["", "v >= 0"][random.usize(..2)])
            .recheck(Duration::from_millis(1))
            .run()
            .await;
        let rows = report
            .unwrap_or_else(|error| panic!("seed {seed}: {error}"))
            .rows;
        assert_eq!(
            (rows.unchanged, rows.changed, rows.missing, rows.extra),
            (252, 42, 6, 0),
            "seed {seed}"
        );
        cuts += proxies
            .iter()
            .map(|proxy| proxy.script.lock().unwrap().cuts as u64)
            .sum::<u64>();
    }
    assert!(cuts > rounds, "only {cuts} connections were cut");
    for scratch in scratches {
        scratch.remove().await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_server_that_stays_away_ends_the_run_with_an_error() {
    let (scratch, proxy) = (
        Scratch::new("postgres").await,
        Proxy::before("postgres").await,
    );
    fill(&scratch, "t", "int primary key", false).await;
    *proxy.script.lock().unwrap() = Script {
        gaps: vec![GREETING],
        outage: usize::MAX,
        ..Script::default()
    };
    // A second connection would outlive the cut, and carry the run to its end.
    let database = Database::builder(proxy.url.as_str())
        .max_connections(1)
        .statement_timeout(Duration::from_secs(3))
        .build()
        .unwrap();
    let diff = Diff::new(
        scratch.table("t"),
        database.table(format!("{}.t", scratch.schema)),
    );
    let error = diff.run().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Connection, "{error}");
    assert!(error.to_string().starts_with("target"), "{error}");
    scratch.remove().await;
}
