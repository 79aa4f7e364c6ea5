//! pgbench's tables under PostgreSQL's logical replication, with a real Prometheus and Alertmanager.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::Instant;

use crate::common::{Engine, Scratch, block_on, server_setting};
use crate::support::*;

/// For how many seconds the proxy holds back what the source sends.
static LAG: AtomicU64 = AtomicU64::new(2);

fn pgbench(database: &Scratch, arguments: &str) -> Command {
    let mut command = Command::new(format!(
        "{}/pgbench",
        server_setting("ROWDRIFT_TEST_POSTGRES_BIN")
    ));
    command
        .args(arguments.split(' '))
        .arg(database.url())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    command
}

/// A subscription of a site's target to its source, which must go before the databases can.
struct Subscription<'a>(&'a Site);

impl<'a> Subscription<'a> {
    fn create(site: &'a Site, url: &str, publication: &str, copy_data: bool) -> Self {
        let slot = site.source.name();
        site.source.execute(&format!(
            "create publication everything for all tables {publication}"
        ));
        // Within one server, a subscription that creates its own slot waits for itself.
        site.source.execute(&format!(
            "select pg_create_logical_replication_slot('{slot}', 'pgoutput')"
        ));
        site.target.execute(&format!(
            "create subscription copy connection '{url}?sslmode=disable&gssencmode=disable' publication everything \
             with (create_slot = false, slot_name = '{slot}', copy_data = {copy_data})"
        ));
        let subscription = Self(site);
        let copying = "select count(*) from pg_subscription_rel where srsubstate not in ('s', 'r')";
        wait_until("the first copy", || site.target.value(copying) == "0");
        subscription
    }

    fn alter(&self, change: &str) {
        self.0
            .target
            .execute(&format!("alter subscription copy {change}"));
    }
}

impl Drop for Subscription<'_> {
    fn drop(&mut self) {
        let Site { source, target, .. } = self.0;
        self.alter("disable");
        self.alter("set (slot_name = none)");
        target.execute("drop subscription copy");
        let drop_slot = format!("select pg_drop_replication_slot('{}')", source.name());
        wait_until("the slot to be free", || {
            source.try_execute(&drop_slot).is_ok()
        });
    }
}

/// The URL of the database behind a proxy that holds back everything the server sends.
fn with_lag(database: &Scratch) -> String {
    let mut url = url::Url::parse(database.url()).unwrap();
    let server = ("127.0.0.1", url.port().unwrap());
    let listener = block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    url.set_port(Some(listener.local_addr().unwrap().port()))
        .unwrap();
    let accept = async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(relay(client, TcpStream::connect(server).await.unwrap()));
        }
    };
    block_on(async { drop(tokio::spawn(accept)) });
    url.into()
}

async fn relay(mut client: TcpStream, mut server: TcpStream) {
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (client.split(), server.split());
    let (hold, mut held) = tokio::sync::mpsc::unbounded_channel();
    let read = async {
        let mut buffer = vec![0; 65_536];
        while let Ok(length @ 1..) = from_server.read(&mut buffer).await {
            let lag = Duration::from_secs(LAG.load(Relaxed));
            hold.send((Instant::now() + lag, buffer[..length].to_vec()))
                .unwrap();
        }
    };
    let release = async {
        while let Some((due, bytes)) = held.recv().await {
            tokio::time::sleep_until(due).await;
            if to_client.write_all(&bytes).await.is_err() {
                return;
            }
        }
    };
    tokio::select! {
        () = read => {}
        () = release => {}
        _ = tokio::io::copy(&mut from_client, &mut to_server) => {}
    }
}

#[test]
#[ignore = "needs PostgreSQL and Prometheus"]
fn one_row_beyond_a_hundredth_of_a_percent_of_a_million_breaches_and_a_repair_resolves() {
    let (site, webhook) = (
        Site::of(
            Scratch::new(Engine::Postgres),
            Scratch::new(Engine::Postgres),
        ),
        Receiver::webhook(),
    );
    assert!(
        pgbench(&site.source, "-i -s 10")
            .status()
            .unwrap()
            .success()
    );
    assert!(
        pgbench(&site.target, "-i -I dtp")
            .status()
            .unwrap()
            .success()
    );
    let _subscription = Subscription::create(&site, site.source.url(), "", true);
    let pairs = [pair(
        "accounts",
        "pgbench_accounts",
        "slo: {max_difference: 0.01%}",
    )];
    let daemon = site
        .configure(&pairs, &webhook.as_only_webhook())
        .start()
        .after_runs(1);
    let prometheus = Server::prometheus(&daemon);
    let expect = |ratio: f64, breached: f64| {
        wait_until("Prometheus to have the ratio", || {
            prometheus.query("rowdrift_difference_ratio") == [ratio]
        });
        assert_eq!(prometheus.query("rowdrift_slo_breached"), [breached]);
        assert_eq!(prometheus.query("rowdrift_rows"), [1e6; 2]);
    };
    expect(0.0, 0.0);

    site.target
        .execute("update pgbench_accounts set abalance = 1 where aid % 10000 = 0");
    daemon.run("accounts", "scheduled");
    expect(0.0001, 0.0);
    webhook.expect(&[]);

    site.target
        .execute("update pgbench_accounts set abalance = 1 where aid = 1");
    daemon.run("accounts", "scheduled");
    expect(0.000_101, 1.0);
    webhook.expect(&[("firing", BREACHED)]);
    assert_promtool_accepts(&daemon.metrics());

    // Writing the rows again at the source makes replication itself repair them.
    site.source
        .execute("update pgbench_accounts set abalance = 2 where aid % 10000 = 0 or aid = 1");
    wait_until("the repair", || {
        site.target
            .value("select abalance from pgbench_accounts where aid = 1")
            == "2"
    });
    daemon.run("accounts", "scheduled");
    expect(0.0, 0.0);
    webhook.expect(&[("firing", BREACHED), ("resolved", BREACHED)]);
}

fn assert_promtool_accepts(metrics: &str) {
    let mut promtool = Command::new("promtool")
        .args(["check", "metrics"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    promtool
        .stdin
        .take()
        .unwrap()
        .write_all(metrics.as_bytes())
        .unwrap();
    assert!(promtool.wait().unwrap().success());
}

/// It takes five minutes.
mod heavy {
    use super::*;

    #[test]
    #[ignore = "needs PostgreSQL and Alertmanager"]
    fn lag_under_full_load_never_breaches_but_a_stop_a_lost_delete_and_a_growing_lag_do() {
        let site = Site::of(
            Scratch::new(Engine::Postgres),
            Scratch::new(Engine::Postgres),
        );
        for side in [&site.source, &site.target] {
            assert!(pgbench(side, "-i").status().unwrap().success());
            side.execute(
            "alter table pgbench_accounts add updated_at timestamptz default current_date - 366;
             insert into pgbench_accounts (aid) values (0);
             create index on pgbench_accounts (updated_at);
             create function touch() returns trigger language plpgsql as 'begin new.updated_at = now(); return new; end';
             create trigger touch before update on pgbench_accounts for each row execute function touch()",
        );
        }
        let subscription = Subscription::create(
            &site,
            &with_lag(&site.source),
            "with (publish = 'insert, update')",
            false,
        );
        site.source
            .execute("update pgbench_branches set bbalance = 1");
        wait_until("replication to start", || {
            site.target.value("select bbalance from pgbench_branches") == "1"
        });

        // The one branch is written by every transaction, and so is never read equal.
        let alertmanager = Server::alertmanager();
        let pairs = [
            pair(
                "accounts",
                "pgbench_accounts",
                "min_age: 20s, update_column: updated_at, max_age: 25s, key_sweep: every 1d",
            ),
            pair(
                "branches",
                "pgbench_branches",
                "min_age: 20s, schedule: every 1s, slo: {stale_after: 1h}",
            ),
        ];
        site.configure(
            &pairs,
            &format!(
                "alerts: [{{type: alertmanager, url: '{}'}}]",
                alertmanager.url
            ),
        );
        let daemon = site.start();
        daemon.wait_for("runs_total pair=accounts outcome=ok", 2);
        let load = Process(pgbench(&site.source, "-n -T 3600").spawn().unwrap());

        let runs: u32 = std::env::var("ROWDRIFT_TEST_ROUNDS").map_or(20, |it| it.parse().unwrap());
        let mut runs_with_rows_in_flight = 0;
        for _ in 0..runs {
            daemon.run("accounts", "scheduled");
            daemon.assert_metrics(&[("different_rows", 0), ("runs_total outcome=error", 0)]);
            runs_with_rows_in_flight +=
                u32::from(daemon.metric("in_flight_rows pair=accounts") > Some(0.0));
        }
        assert!(
            runs_with_rows_in_flight * 10 >= runs * 9,
            "only {runs_with_rows_in_flight} runs met any lag"
        );
        // The branch may be unverified, which is a warning.
        let fired = daemon.logged("alert firing");
        assert!(!Value::from(fired).to_string().contains(BREACHED));

        let run_until_alerts = |count: usize| {
            wait_for(&format!("{count} alerts"), || {
                daemon.run("accounts", "scheduled");
                let mut alerts = alertmanager.alerts();
                alerts.retain(|alert| alert["labels"]["alertname"] == BREACHED);
                Some(alerts).filter(|alerts| alerts.len() == count)
            })
        };
        subscription.alter("disable");
        run_until_alerts(2);
        subscription.alter("enable");
        run_until_alerts(0);
        drop(load);

        site.source
            .execute("delete from pgbench_accounts where aid = 0");
        daemon.run("accounts", "key_sweep");
        assert_contains(
            &run_until_alerts(1)[0]["annotations"].to_string(),
            &["aid=0 (hard delete"],
        );
        site.target
            .execute("delete from pgbench_accounts where aid = 0");
        run_until_alerts(0);
        daemon.assert_metrics(&[("hard_deletes_detected_total", 1)]);

        // Replication never stops, but falls behind by half a second in each.
        let _load = Process(pgbench(&site.source, "-n -T 3600").spawn().unwrap());
        let start = Instant::now();
        wait_until("the accounts to breach", || {
            LAG.store(2 + start.elapsed().as_secs() / 2, Relaxed);
            daemon.run("accounts", "scheduled");
            daemon.metric("slo_breached pair=accounts") == Some(1.0)
        });
        assert!(LAG.load(Relaxed) >= 15, "it breached at a lag of {LAG:?}");
        assert!(daemon.metric("observed_lag_seconds pair=accounts") >= Some(20.0));
    }
}
