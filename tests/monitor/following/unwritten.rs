//! What changes a verdict although no log names a row that differs.

use super::*;

#[test]
#[ignore = "needs PostgreSQL"]
fn a_type_a_search_path_and_soft_deletes_each_call_for_a_pass() {
    let tables = "create type point2 as (a int, b int); create table typed (id int primary key, p point2[]);
        insert into typed values (1, array[(1, 2)::point2]);
        create table shadowed (id int primary key); insert into shadowed values (1);
        create table soft as select g id, false gone from generate_series(1, 100) g; alter table soft add primary key (id)";
    let Logged { site, _yard } = &Logged::published(Engine::Postgres, tables);
    let soft = "follow: true, where: not gone, slo: {min_rows: 99}";
    let pairs = [
        followed("typed"),
        followed("shadowed"),
        pair("soft", "soft", soft),
    ];
    let daemon = site.configure(&pairs, "").start().when_following();
    daemon.assert_metrics(&[("following", 6), ("slo_breached", 0)]);

    site.target.execute("alter type point2 add attribute c int");
    site.target
        .execute("create schema postgres; create table postgres.shadowed (id int primary key)");
    for side in [&site.source, &site.target] {
        side.execute("update soft set gone = true where id <= 2");
    }
    for name in ["typed", "shadowed", "soft"] {
        daemon.turn(name);
        daemon.wait_for(&format!("slo_breached pair={name}"), 1);
    }
}
