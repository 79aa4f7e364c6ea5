//! Rows that a policy hides from the account.

use rowdrift::{Algorithm, Database, Diff, ErrorKind, Outcome};

use crate::common::{Engine, Ran, Scratch, assert_holds, rowdrift};
use crate::{diff, pair};

/// A role of the scratch's name, to which a policy shows all of `a` but the row that differs.
struct Guarded(Scratch);

impl Guarded {
    fn new() -> Self {
        let scratch = pair(Engine::Postgres, "int primary key", 10);
        let role = scratch.name();
        scratch.execute(&format!(
            "create role {role} login; grant select on a, b to {role}; delete from b where id = 7;
             alter table a enable row level security; create policy most on a using (id <> 7)"
        ));
        Self(scratch)
    }

    fn url(&self) -> String {
        (self.0.url()).replace("postgres@", &format!("{}@", self.0.name()))
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        let sql = format!("drop owned by {0}; drop role {0}", self.0.name());
        self.0.try_execute(&sql).ok();
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn row_security_is_an_error_until_it_is_asked_for_or_bypassed() {
    let guarded = Guarded::new();
    let role = guarded.0.name();
    guarded.0.execute(&format!(
        "create view shown as table a; alter view shown owner to {role};
         create function rows_of_a() returns setof a language plpgsql as 'begin return query table a; end'"
    ));
    // Both kinds of run take turns on one session.
    let database = Database::builder(&guarded.url())
        .max_connections(1)
        .build()
        .unwrap();
    let sources = [
        database.table("a"),
        database.table("shown"),
        database.query("select * from a"),
        database.query("select * from rows_of_a()"),
    ];
    for source in sources {
        for algorithm in [Algorithm::Stream, Algorithm::Hashdiff, Algorithm::Joindiff] {
            let diff = Diff::new(source.clone(), database.table("b"))
                .key(["id"])
                .algorithm(algorithm);
            let error = diff.clone().run().await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Denied, "{error}");
            let told = [
                "row-level security",
                "\"a\"",
                "BYPASSRLS",
                "--visible-rows-only",
            ];
            assert_holds(&error.to_string(), &told);
            let report = diff.visible_rows_only().run().await.unwrap();
            assert_eq!((report.outcome, report.rows.unchanged), (Outcome::Equal, 9));
        }
    }
    guarded.0.execute(&format!("alter role {role} bypassrls"));
    assert_eq!(diff(&database).run().await.unwrap().rows.missing, 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn init_and_validate_say_why_such_a_table_cannot_be_compared() {
    let (guarded, copy) = (Guarded::new(), pair(Engine::Sqlite, "int primary key", 10));
    let proposal =
        Ran::of(rowdrift().args(["init", "--pairs", &guarded.url(), copy.url()])).exits(0);
    assert_holds(&proposal.stdout, &["table: b", "BYPASSRLS"]);
    assert!(!proposal.stdout.contains("table: a"), "{}", proposal.stdout);

    let file = tempfile::NamedTempFile::new().unwrap();
    let validate = |setting: &str| {
        let yaml = format!(
            "connections: {{db: {{url: '{}'}}}}
pairs: [{{name: p, source: {{connection: db, table: a}}, target: {{connection: db, table: b}}, {setting}}}]",
            guarded.url()
        );
        std::fs::write(&file, yaml).unwrap();
        Ran::of(
            rowdrift()
                .args(["validate", "--connect", "-c"])
                .arg(file.path()),
        )
    };
    let refused = validate("").exits(2);
    assert_holds(&(refused.stdout + &refused.stderr), &["BYPASSRLS"]);
    validate("visible_rows_only: true").exits(0);
}
