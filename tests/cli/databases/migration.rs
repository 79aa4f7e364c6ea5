//! A migration by the real pgloader.

use std::process::Command;

use super::{cutover, flaws};
use crate::common::{Engine, Ran, Scratch, assert_holds};

const SHOP: &str = "
    create table author (id int unsigned auto_increment primary key, name varchar(40) not null, born year, active boolean not null default true,
        changed timestamp not null default current_timestamp on update current_timestamp, unique key (name));
    create table book (id smallint unsigned auto_increment primary key, author_id int unsigned not null, price decimal(6,2) default 9.99,
        cover enum('soft', 'hard') default 'soft', extras set('map', 'index'), blurb text, scan mediumblob, sold datetime not null,
        fulltext key (blurb), foreign key (author_id) references author (id) on update cascade);
    insert into author (name, born) values ('Ada', 1915), ('Bo', null), ('Cy', 2001); delete from author where name = 'Cy';
    insert into book values (7, 2, 5.5, 'hard', 'map,index', 'é', x'00ff', '2024-02-03 04:05:06')";

#[test]
#[ignore = "needs PostgreSQL, MariaDB and pgloader"]
fn pgloader_s_copy_gets_a_go_and_each_damage_a_no_go() {
    let (old, new) = (
        Scratch::with(Engine::Mysql, SHOP),
        Scratch::new(Engine::Postgres),
    );
    let loaded = Ran::of(Command::new("pgloader").args([old.url(), new.url()])).exits(0);
    let report = cutover(&old, &new).exits(0).json();
    assert_eq!(
        flaws(&report),
        ["default author", "index author"],
        "{}",
        loaded.stdout
    );
    assert_eq!(report["tables"][0]["rows"]["unchanged"], 2);

    for (damage, repair, named) in [
        (
            "alter table book rename to books",
            "alter table books rename to book",
            "\"missing_tables\": [\n    \"book\"",
        ),
        (
            "select setval('book_id_seq', 1)",
            "select setval('book_id_seq', 7)",
            "gives 2 next, but id has reached 7",
        ),
        (
            "alter table book alter sold drop not null",
            "alter table book alter sold set not null",
            "sold takes NULL",
        ),
        (
            "alter table book alter price type numeric(4,1)",
            "alter table book alter price type numeric(6,2)",
            "only numeric(4,1)",
        ),
    ] {
        new.execute(damage);
        assert_holds(&cutover(&old, &new).exits(1).stdout, &[named, "No go"]);
        new.execute(repair);
    }
    cutover(&old, &new).exits(0);
}
