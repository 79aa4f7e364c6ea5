//! Accounts that have the grants of the manual, and no others.

use serde_json::Value;

use super::{SERVERS, damaged_site, run, url_for};
use crate::common::{Engine, Scratch};
use crate::support::*;

/// The manual's SQL that starts with this comment, for a database and an account of the scratch's name.
fn grants(comment: &str, scratch: &Scratch) -> String {
    let manual = std::fs::read_to_string("docs/security.md").unwrap();
    let (_, rest) = manual.split_once(&format!("-- {comment}\n")).unwrap();
    let statements = rest.lines().take_while(|line| line.ends_with(';'));
    let sql = String::from_iter(statements);
    let name = scratch.name();
    sql.replace("rowdrift", name).replace("shop", name)
}

/// It is dropped with this value.
struct Account<'a>(&'a Scratch);

impl Account<'_> {
    fn url(&self) -> String {
        url_for(&format!("{}:SECRET", self.0.name()), self.0)
    }
}

impl Drop for Account<'_> {
    fn drop(&mut self) {
        let name = self.0.name();
        let sql = match self.0.engine() {
            Engine::Postgres => format!("drop owned by {name} cascade; drop role {name}"),
            _ => format!("drop user {name}"),
        };
        self.0.try_execute(&sql).ok();
    }
}

fn reader(scratch: &Scratch) -> Account<'_> {
    let name = scratch.name();
    let sql = match scratch.engine() {
        Engine::Postgres => format!(
            "revoke all on database {name} from public; revoke all on schema public from public; {}",
            grants("PostgreSQL", scratch)
        ),
        _ if scratch.value("select version()").contains("MariaDB") => {
            grants("MySQL and MariaDB", scratch) + &grants("MariaDB, for max_replica_lag", scratch)
        }
        _ => grants("MySQL and MariaDB", scratch) + &grants("MySQL, for max_replica_lag", scratch),
    };
    scratch.execute(&sql);
    Account(scratch)
}

#[test]
#[ignore = "needs scripts/test-servers"]
fn a_reader_can_diff_in_every_way_and_write_nothing() {
    for engine in SERVERS {
        let site = damaged_site(engine, engine);
        site.target.execute(
            "create table twin (id int primary key, amount int);
             insert into twin values (1, 10), (2, 20), (3, 30);
             create view seen as select * from twin",
        );
        let accounts = [&site.source, &site.target].map(reader);
        let [source, target] = accounts.each_ref().map(Account::url);
        let two_databases = ["diff", &source, "orders", &target, "orders"];
        let one_database = ["diff", &target, "twin", "orders"];
        for (tables, flags) in [
            (
                &two_databases[..],
                "-a auto --recheck 1ms --repair-sql r.sql",
            ),
            (&two_databases, "-a hashdiff --bisection-threshold 1"),
            (&two_databases, "-a stream --max-replica-lag 1m"),
            (&one_database, "-a joindiff"),
            (&["diff", &target, "seen", "orders"], "-k id"),
        ] {
            let flags = Vec::from_iter(flags.split(' ').chain(["--report=-"]));
            let (report, _) = run(&site, &[tables, &flags].concat(), 1);
            let report: Value = serde_json::from_str(&report).unwrap();
            let rows = ["changed", "missing", "unchanged"].map(|kind| &report["rows"][kind]);
            assert_eq!(rows, [1, 1, 1], "{engine} {flags:?}");
            assert!(!report["notes"].to_string().contains("account"), "{report}");
        }
        run(&site, &[&two_databases[..], &["--explain"]].concat(), 0);

        let (_, refusal) = run(&site, &[&one_database[..], &["-m", "found"]].concat(), 2);
        assert_contains(&refusal, &["denied"]);
    }
}

#[test]
#[ignore = "needs scripts/test-servers"]
fn readers_and_the_owner_of_one_schema_are_enough_for_the_daemon() {
    let site = damaged_site(Engine::Postgres, Engine::Mysql);
    let accounts = [&site.source, &site.target].map(reader);
    let [source, target] = accounts.each_ref().map(Account::url);
    let (proposal, _) = run(&site, &["init", "--pairs", &source, &target], 0);
    assert_contains(&proposal, &["table: orders", "key: [id]"]);

    let state = Scratch::new(Engine::Postgres);
    state.execute(&grants("PostgreSQL, for the state", &state));
    let owner = Account(&state);
    let pairs = orders("key_sweep: every 1d");
    let yaml = (site.yaml(&pairs, &format!("state: {}", owner.url())))
        .replace(site.source.url(), &source)
        .replace(site.target.url(), &target)
        .replace("'}", "', max_replica_lag: 1m}");
    site.write(&yaml);
    assert_eq!(run(&site, &["validate", "--connect"], 0).1, "");
    run(&site, &["check"], 1);
    let daemon = site.start().after_runs(2);
    daemon.assert_metrics(&[("runs_total outcome=ok", 2), ("slo_breached", 1)]);
    daemon.stop();
    let runs = format!("select count(*) from {}.rowdrift_runs", state.name());
    assert_eq!(state.value(&runs), "2");
}
